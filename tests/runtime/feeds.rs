//! Infeed and outfeed.

use std::pin::Pin;
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use thunkrt::graph::{ExecutionGraph, Resource, ResourceKind};
use thunkrt::thunk::{self, ThunkSequence};
use thunkrt::{ErrorKind, RunErrorKind, Runner, RunnerOptions};

use crate::support::*;

/// Takes two numbers, adds 1 to each and gives them back, `trips` times.
fn echo(trips: u64, threads: usize) -> Runner {
    let mut program = builder();
    let x = [program.temporary(shape::<i32>(&[2]))];
    let mut body = only(thunk::infeed(&x));
    body.push("add", add(&x[0], 1)).push("out", thunk::outfeed(&x));
    let repeat = thunk::while_loop(&program.temporary(predicate()), ThunkSequence::new(), body, Some(trips)).unwrap();
    program.build(only(repeat)).unwrap().runner_with(&pool(threads), RunnerOptions::new().feed_depth(2)).unwrap()
}

#[test]
fn a_stream_passes_through_bounded_queues_in_order() {
    const COUNT: i32 = 2_000;
    for threads in [1, 2] {
        let mut runner = echo(COUNT as u64, threads);
        let (mut infeed, mut outfeed) = (runner.infeed(0).unwrap(), runner.outfeed(0).unwrap());
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let (mut sent, mut received, mut pair) = (0, 0, [0; 2]);
                while received < COUNT {
                    if sent < COUNT && infeed.try_send(&[sent, -sent]).unwrap() {
                        sent += 1;
                    } else if outfeed.try_receive(&mut pair).unwrap() {
                        assert_eq!(pair, [received + 1, 1 - received]);
                        received += 1;
                    } else {
                        std::thread::yield_now();
                    }
                }
            });
            runner.run().unwrap();
        });
    }
}

#[test]
fn waiting_blocks_no_thread() {
    let mut runner = echo(3, 1);
    let (mut infeed, mut outfeed) = (runner.infeed(0).unwrap(), runner.outfeed(0).unwrap());
    let (mut run, mut context) = (runner.start(), Context::from_waker(Waker::noop()));
    assert!(Pin::new(&mut run).poll(&mut context).is_pending());
    assert_eq!([1, 2, 3].map(|value| infeed.try_send(&[value; 2]).unwrap()), [true, true, false]);
    assert!(Pin::new(&mut run).poll(&mut context).is_pending());
    assert!(infeed.try_send(&[3; 2]).unwrap());
    assert!(Pin::new(&mut run).poll(&mut context).is_pending(), "the outfeed is full");

    assert_eq!(outfeed.peek(), Some((thunkrt::tensor::ElementType::I32, 2)));
    refused(outfeed.try_receive(&mut [0_f32; 2]), "holds 2 of i32, not 2 of f32");
    assert!(outfeed.try_receive(&mut [0; 2]).unwrap());
    let (runner, result) = block_on(run);
    result.unwrap();
    assert!(!outfeed.is_closed());
    drop(runner);
    assert!(outfeed.is_closed() && infeed.is_closed());
}

#[test]
fn a_wait_ends_at_the_deadline_and_the_next_run_works() {
    let mut runner = echo(1, 2);
    let (mut infeed, mut outfeed, mut pair) = (runner.infeed(0).unwrap(), runner.outfeed(0).unwrap(), [0; 2]);
    for _ in 0..2 {
        runner.set_deadline(Instant::now() + Duration::from_millis(2));
        assert_eq!(runner.run().unwrap_err().kind(), RunErrorKind::DeadlineMissed);
    }
    assert!(infeed.try_send(&[4, 5]).unwrap());
    runner.run().unwrap();
    assert!(outfeed.try_receive(&mut pair).unwrap());
    assert_eq!(pair, [5, 6]);
}

#[test]
fn an_entry_that_does_not_fit_fails_one_run_only() {
    let mut runner = echo(1, 1);
    let mut infeed = runner.infeed(0).unwrap();
    refused(infeed.try_send(&[0; 3]), "at most 8 bytes, not 12");
    refused(infeed.try_send_all(&vec![tensor(&[], &[0]); 3]), "holds 2 buffers, not 3");
    assert!(infeed.try_send_all(&[tensor(&[1], &[0]), tensor(&[2], &[0_f32; 2])]).unwrap());
    refused(runner.run(), "is i32[2], but the host sent 1 of i32");
    refused(runner.run(), "the host sent 2 of f32");
    assert!(infeed.try_send(&[0; 2]).unwrap());
    runner.run().unwrap();
}

/// Writes the digits that `takes` infeeds bring on each of `trips` trips as one number, and then fails if told to.
fn digits(takes: usize, trips: u64) -> Runner {
    let mut program = builder();
    let (fails, number) = (program.input("fails", predicate()), program.output("number", shape::<i32>(&[])));
    let (digit, mut body) = ([program.temporary(shape::<i32>(&[]))], ThunkSequence::new());
    for _ in 0..takes {
        let append = compute(&[&digit[0]], &[&number], |reads, mut writes| {
            let number = &mut writes.get::<i32>(0)?[0];
            *number = 10 * *number + reads.get::<i32>(0)?[0];
            Ok(())
        });
        body.push("in", thunk::infeed(&digit)).push("append", append);
    }
    let mut thunks = only(compute(&[], &[&number], |_, mut writes| writes.get::<i32>(0).map(|number| number.fill(0))));
    thunks.push("loop", thunk::while_loop(&fails, ThunkSequence::new(), body, Some(trips)).unwrap());
    let check = compute(&[&fails, &number], &[], |reads, _| match reads.bytes(0)? {
        [0] => Ok(()),
        _ => Err(thunkrt::RunError::new("told to")),
    });
    thunks.push("check", check);
    program.build(thunks).unwrap().runner_with(&pool(1), RunnerOptions::new().feed_depth(2)).unwrap()
}

/// Runs once, and sends the next of `entries` whenever there is room, also after the run.
fn run_fed(
    runner: Runner,
    infeed: &mut thunk::Infeed,
    entries: &mut std::ops::RangeFrom<i32>,
) -> (Runner, Option<i32>) {
    let mut run = runner.start();
    loop {
        let polled = Pin::new(&mut run).poll(&mut Context::from_waker(Waker::noop()));
        while infeed.try_send(&[entries.start % 10]).unwrap() {
            entries.start += 1;
        }
        if let std::task::Poll::Ready((runner, result)) = polled {
            let number = result.ok().map(|()| runner.output::<i32>("number").unwrap()[0]);
            return (runner, number);
        }
    }
}

#[test]
fn a_failed_run_gives_back_the_entries_that_it_took() {
    // A loop of three takes more than the queue can keep, so the entries of its failed runs are spent.
    let cases = [(1, 1, [1, 2, 3]), (1, 2, [12, 34, 56]), (3, 1, [123, 456, 789]), (1, 3, [123, 12, 901])];
    for (takes, trips, numbers) in cases {
        let mut runner = digits(takes, trips);
        let (mut infeed, mut entries) = (runner.infeed(0).unwrap(), 1..);
        for number in numbers {
            for (fails, expected) in [(0, Some(number)), (1, None), (1, None)] {
                runner.input_mut::<u8>("fails").unwrap()[0] = fails;
                let found;
                (runner, found) = run_fed(runner, &mut infeed, &mut entries);
                assert_eq!(found, expected, "{takes} takes on each of {trips} trips");
            }
        }
    }
}

#[test]
fn a_stream_that_is_stopped_neither_repeats_nor_loses_an_entry() {
    let mut runner = echo(u64::MAX, 1);
    let (mut infeed, mut outfeed) = (runner.infeed(0).unwrap(), runner.outfeed(0).unwrap());
    let (canceller, mut sent, mut received, mut pair) = (runner.canceller(), 0, Vec::new(), [0; 2]);
    // It is stopped while it waits for an entry, and while it holds one that the outfeed has no room for.
    for count in [1, 3, 0, 2, 0] {
        let mut run = runner.start();
        for _ in 0..count {
            assert!(infeed.try_send(&[sent; 2]).unwrap());
            sent += 1;
            assert!(Pin::new(&mut run).poll(&mut Context::from_waker(Waker::noop())).is_pending());
        }
        assert!(Pin::new(&mut run).poll(&mut Context::from_waker(Waker::noop())).is_pending());
        canceller.cancel();
        runner = block_on(run).0;
        while outfeed.try_receive(&mut pair).unwrap() {
            received.push(pair[0]);
        }
    }
    assert_eq!(received, [1, 2, 3, 4, 5, 6]);
}

#[test]
fn a_wait_that_nobody_can_end_is_an_error() {
    let mut runner = echo(1, 1);
    refused(runner.run(), "no handle");
    let infeed = runner.infeed(0).unwrap();
    assert_eq!(refused(runner.infeed(0), "already has a handle").kind(), ErrorKind::Unavailable);
    let mut run = runner.start();
    assert!(Pin::new(&mut run).poll(&mut Context::from_waker(Waker::noop())).is_pending());
    drop(infeed);
    refused(block_on(run).1, "no handle");
    refused(self::runner(builder(), ThunkSequence::new(), 1).outfeed(0), "has no outfeed");
}

#[test]
fn feeds_keep_their_order_and_tokens_order_them_against_each_other() {
    let mut program = builder();
    let [a, b, c] = [(); 3].map(|()| [program.temporary(shape::<i32>(&[]))]);
    let edges = |tokens: &[Resource]| {
        let mut thunks = only(thunk::infeed(&a));
        thunks.push("in", thunk::ordered(thunk::infeed(&b), &[], tokens));
        thunks.push("out", thunk::ordered(thunk::outfeed(&c), tokens, &[]));
        ExecutionGraph::new(&thunks).unwrap().edge_count()
    };
    assert_eq!((edges(&[]), edges(&[Resource::new(ResourceKind::Token, 0)])), (1, 2));
}

#[cfg(feature = "compiler")]
#[test]
fn stablehlo_feeds_become_feed_thunks() {
    let text = r#"func.func @main(%token: !stablehlo.token) -> !stablehlo.token {
        %x:3 = "stablehlo.infeed"(%token) {infeed_config = ""}
            : (!stablehlo.token) -> (tensor<2xf32>, tensor<2xf32>, !stablehlo.token)
        %y = stablehlo.subtract %x#0, %x#1 : tensor<2xf32>
        %done = "stablehlo.outfeed"(%y, %x#2) {outfeed_config = ""} : (tensor<2xf32>, !stablehlo.token) -> !stablehlo.token
        return %done : !stablehlo.token
    }"#;
    let mut runner = thunkrt::Executable::from_bytes(text.as_bytes()).unwrap().runner(&pool(1)).unwrap();
    assert!(runner.infeed(0).unwrap().try_send_all(&[tensor(&[2], &[5_f32, 7.]), tensor(&[2], &[1_f32, 2.])]).unwrap());
    runner.run().unwrap();
    let mut difference = [0_f32; 2];
    assert!(runner.outfeed(0).unwrap().try_receive(&mut difference).unwrap());
    assert_eq!(difference, [4., 5.]);
}
