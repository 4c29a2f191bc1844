//! Call, conditional, while and fail.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use thunkrt::graph::{Access, ExecutionGraph, Operation, Uses};
use thunkrt::thunk::{self, Buffer, Step, Thunk, ThunkInfo, ThunkKind, ThunkSequence};
use thunkrt::{Mode, RunErrorKind, RunOptions};

use crate::support::*;

fn below(counter: &Buffer, limit: i32, flag: &Buffer) -> impl Thunk + use<> {
    compute(&[counter], &[flag], move |reads, mut writes| {
        writes.get::<u8>(0)?[0] = u8::from(reads.get::<i32>(0)?[0] < limit);
        Ok(())
    })
}

#[test]
fn a_call_runs_its_sequence_and_declares_its_uses() {
    let mut program = builder();
    let x = program.in_place("x", shape::<i32>(&[4]));
    let mut body = only(add(&x.elements(0..2).unwrap(), 1));
    body.push("second", add(&x.elements(2..4).unwrap(), 2));
    let mut thunks = ThunkSequence::new();
    thunks.push(ThunkInfo::new("outer").in_module("module", 7), thunk::call(body));

    let (call, mut uses) = (&thunks[0], Uses::default());
    assert_eq!((call.info().op(), call.info().module(), call.info().module_id()), ("outer", "module", 7));
    assert_eq!((call.kind(), call.nested()[0].1.len()), (ThunkKind::Call, 2));
    call.uses(&mut uses);
    assert_eq!(
        uses.buffers().iter().map(|one| (one.range(), one.access())).collect::<Vec<_>>(),
        [(0..16, Access::Write)]
    );

    let mut runner = runner(program, thunks, 2);
    runner.run().unwrap();
    assert_eq!(runner.output::<i32>(0).unwrap(), [1, 1, 2, 2]);
}

#[test]
fn a_predicate_takes_the_first_branch_when_true() {
    let mut program = builder();
    let (selector, x) = (program.input("selector", predicate()), program.in_place("x", shape::<i32>(&[])));
    let thunks = only(thunk::conditional(&selector, vec![only(add(&x, 1)), only(add(&x, 100))]).unwrap());
    let mut runner = runner(program, thunks, 1);
    for (byte, total) in [(1, 1), (0, 101), (255, 102)] {
        runner.input_mut::<u8>(0).unwrap()[0] = byte;
        runner.run().unwrap();
        assert_eq!(runner.output::<i32>(0).unwrap(), [total]);
    }
}

#[test]
fn an_index_out_of_range_on_either_side_takes_the_last_branch() {
    let mut program = builder();
    let (selector, x) = (program.input("selector", shape::<i32>(&[])), program.in_place("x", shape::<i32>(&[])));
    let branches = (0..3).map(|branch| only(add(&x, branch))).collect();
    let mut runner = runner(program, only(thunk::conditional(&selector, branches).unwrap()), 1);
    for (index, taken) in [(0, 0), (1, 1), (2, 2), (3, 2), (-1, 2), (i32::MIN, 2)] {
        runner.set_inputs(&[tensor(&[], &[index]), tensor(&[], &[0])]).unwrap();
        runner.run().unwrap();
        assert_eq!(runner.output::<i32>(0).unwrap(), [taken]);
    }
}

#[test]
fn selectors_and_flags_are_checked_when_built() {
    let mut program = builder();
    let (wide, flag, index) =
        (program.temporary(shape::<i64>(&[])), program.temporary(predicate()), program.temporary(shape::<i32>(&[])));
    refused(thunk::conditional(&wide, vec![ThunkSequence::new()]), "one bool or i32, not i64[]");
    refused(thunk::conditional(&flag, vec![ThunkSequence::new()]), "cannot have 1 branches");
    refused(thunk::conditional(&index, Vec::new()), "cannot have 0 branches");
    refused(thunk::while_loop(&index, ThunkSequence::new(), ThunkSequence::new(), None), "flag must be one bool");
}

#[test]
fn a_branch_that_is_not_taken_still_orders_its_conditional() {
    let mut program = builder();
    let (selector, x) = (program.temporary(predicate()), program.temporary(shape::<i32>(&[])));
    let mut thunks = only(thunk::conditional(&selector, vec![ThunkSequence::new(), only(add(&x, 1))]).unwrap());
    thunks.push("after", add(&x, 1));
    assert_eq!(ExecutionGraph::new(&thunks).unwrap().edge_count(), 1);
}

#[test]
fn a_known_trip_count_ignores_the_condition() {
    for trips in [100, 0] {
        let mut program = builder();
        let (flag, x) = (program.temporary(predicate()), program.in_place("x", shape::<i32>(&[])));
        let repeat = thunk::while_loop(&flag, only(thunk::fail("the condition ran")), only(add(&x, 1)), Some(trips));
        assert_eq!(run(program, repeat, &[tensor(&[], &[0])]).output::<i32>(0).unwrap(), [trips as i32]);
    }
}

#[test]
fn a_long_loop_keeps_its_stack_in_every_mode() {
    for mode in [Mode::Plain, Mode::Graph] {
        let mut program = builder();
        let (flag, x) = (program.temporary(predicate()), program.in_place("x", shape::<i32>(&[])));
        let late = handler(&[], &[&x], |context| {
            let mut deferred = context.defer();
            deferred.access(|_, mut writes| writes.get::<i32>(0).map(|x| x[0] += 1)).transpose()?;
            deferred.complete();
            Ok(Step::Pending)
        });
        let repeat = thunk::while_loop(&flag, only(below(&x, 30_000, &flag)), only(late), None).unwrap();
        let mut runner = runner(program, only(repeat), 1);
        runner.set_options(RunOptions::default().mode(mode));
        let small_stack = std::thread::Builder::new().stack_size(256 << 10);
        let runner = small_stack.spawn(move || runner.run().map(|()| runner)).unwrap().join().unwrap().unwrap();
        assert_eq!(runner.output::<i32>(0).unwrap(), [30_000]);
    }
}

#[test]
fn a_body_of_independent_writes_has_its_own_graph_and_shares_the_worker_limit() {
    for (bytes, limit) in [(2 << 10, 1), (128 << 10, 1), (128 << 10, 2)] {
        let (mut program, mut body) = (builder(), ThunkSequence::new());
        let (inside, most) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
        for index in 0..10 {
            let x = program.in_place(&format!("x{index}"), shape::<i32>(&[bytes / 4]));
            let (inside, most) = (inside.clone(), most.clone());
            let count = move |_: thunk::Reads<'_>, mut writes: thunk::Writes<'_>| {
                most.fetch_max(inside.fetch_add(1, SeqCst) + 1, SeqCst);
                writes.get::<i32>(0)?.iter_mut().for_each(|x| *x += 1);
                inside.fetch_sub(1, SeqCst);
                Ok(())
            };
            body.push("write", compute(&[], &[&x], count));
        }
        assert_eq!(ExecutionGraph::new(&body).unwrap().sources().len(), 10);
        let repeat = thunk::while_loop(&program.temporary(predicate()), ThunkSequence::new(), body, Some(5));
        let mut runner = runner(program, only(repeat.unwrap()), 4);
        runner.set_options(RunOptions::default().worker_limit(limit));
        runner.run().unwrap();
        assert!((0..10).all(|index| runner.output::<i32>(index).unwrap().iter().all(|&x| x == 5)));
        assert!(most.load(SeqCst) <= limit);
    }
}

#[test]
fn an_error_ends_a_loop_and_keeps_its_whole_message() {
    let mut program = builder();
    let (flag, message) = (program.temporary(predicate()), "a long explanation ".repeat(20));
    let mut body = ThunkSequence::new();
    body.push("check", thunk::fail(&message));
    let repeat = thunk::while_loop(&flag, ThunkSequence::new(), body, Some(u64::MAX)).unwrap();
    assert_eq!(runner(program, only(repeat), 2).run().unwrap_err().to_string(), format!("check: {message}"));
}

#[test]
fn an_endless_loop_meets_its_deadline_and_the_runner_works_on() {
    let mut program = builder();
    let flag = program.input("flag", predicate());
    let repeat = thunk::while_loop(&flag, ThunkSequence::new(), ThunkSequence::new(), None).unwrap();
    let mut runner = runner(program, only(repeat), 2);
    runner.input_mut::<u8>(0).unwrap()[0] = 1;
    runner.set_deadline(std::time::Instant::now() + Duration::from_millis(2));
    assert_eq!(runner.run().unwrap_err().kind(), RunErrorKind::DeadlineMissed);
    assert!(runner.overrun().is_some());
    runner.input_mut::<u8>(0).unwrap()[0] = 0;
    runner.run().unwrap();
}

#[test]
fn sequences_that_nest_too_deep_are_refused() {
    let deep = (0..300).fold(ThunkSequence::new(), |inner, _| only(thunk::call(inner)));
    refused(builder().build(deep), "nested more than 256 deep");
}
