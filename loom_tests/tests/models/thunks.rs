//! The protocols of feeds and of collectives in one process.

use loom::thread;
use thunkrt::tensor::{ElementType, Shape};
use thunkrt::thunk::{self, Buffer, GroupMode, Groups, Reduction, ThunkSequence};
use thunkrt::{Executable, ExecutableBuilder, Runner, RunnerOptions};

use crate::support::{model, options, pool};

/// A program with one number, which is updated in place.
fn program() -> (ExecutableBuilder, [Buffer; 1]) {
    let mut program = Executable::builder("model");
    let x = program.in_place("x", Shape::scalar(ElementType::I32));
    (program, [x])
}

fn runner(program: ExecutableBuilder, thunks: ThunkSequence, threads: usize) -> Runner {
    let executable = program.build(thunks).unwrap();
    let mut runner = executable.runner_with(&pool(threads), RunnerOptions::new().feed_depth(1)).unwrap();
    runner.set_options(options());
    runner
}

#[test]
fn an_infeed_is_woken_by_a_send() {
    model(3, || {
        let ((program, x), mut thunks) = (program(), ThunkSequence::new());
        thunks.push("in", thunk::infeed(&x));
        let mut runner = runner(program, thunks, 1);
        let mut infeed = runner.infeed(0).unwrap();
        // The handle outlives the run, since dropping it would wake the thunk too.
        let host = thread::spawn(move || (infeed.try_send(&[7]).unwrap(), infeed));
        runner.run().unwrap();
        assert_eq!(runner.output::<i32>(0).unwrap(), [7]);
        assert!(host.join().unwrap().0);
    });
}

#[test]
fn a_full_outfeed_is_woken_by_a_receive() {
    model(3, || {
        let ((program, x), mut thunks) = (program(), ThunkSequence::new());
        thunks.push("out", thunk::outfeed(&x));
        let mut runner = runner(program, thunks, 1);
        let (mut outfeed, mut received) = (runner.outfeed(0).unwrap(), [0]);
        runner.input_mut(0).unwrap()[0] = 1;
        runner.run().unwrap();
        let host = thread::spawn(move || (outfeed.try_receive(&mut received).unwrap(), received, outfeed));
        runner.input_mut(0).unwrap()[0] = 2;
        runner.run().unwrap();
        assert!(matches!(host.join().unwrap(), (true, [1], _)));
    });
}

#[test]
fn a_wait_ends_when_the_host_leaves() {
    model(3, || {
        let ((program, x), mut thunks) = (program(), ThunkSequence::new());
        thunks.push("in", thunk::infeed(&x));
        let mut runner = runner(program, thunks, 1);
        let infeed = runner.infeed(0).unwrap();
        let host = thread::spawn(move || drop(infeed));
        runner.run().unwrap_err();
        host.join().unwrap();
    });
}

#[test]
fn a_device_that_is_a_round_ahead_overwrites_nothing() {
    model(2, || {
        let ((mut program, [x]), mut body, mut thunks) = (program(), ThunkSequence::new(), ThunkSequence::new());
        body.push("sum", thunk::all_reduce(Groups::all(GroupMode::CrossReplica), Reduction::Sum, &x, &x).unwrap());
        let flag = program.temporary(Shape::scalar(ElementType::Bool));
        thunks.push("repeat", thunk::while_loop(&flag, ThunkSequence::new(), body, Some(2)).unwrap());
        program.devices(2, 1);
        let mut runner = runner(program, thunks, 2);
        runner.input_mut(0).unwrap()[0] = 1;
        runner.run().unwrap();
        assert_eq!([0, 1].map(|device| runner.output_on::<i32>(device, 0).unwrap()[0]), [4, 4]);
    });
}

#[test]
fn devices_that_part_ways_end_the_run() {
    model(2, || {
        let ((mut program, [x]), mut join, mut thunks) = (program(), ThunkSequence::new(), ThunkSequence::new());
        join.push("sum", thunk::all_reduce(Groups::all(GroupMode::CrossReplica), Reduction::Sum, &x, &x).unwrap());
        thunks.push("replica", thunk::replica_id(&x).unwrap());
        thunks.push("branch", thunk::conditional(&x, vec![ThunkSequence::new(), join]).unwrap());
        program.devices(2, 1);
        let error = runner(program, thunks, 2).run().unwrap_err();
        assert!(error.to_string().ends_with("device 1 waits in this collective for device 0"), "{error}");
    });
}
