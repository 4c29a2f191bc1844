//! Kinds added through the `Thunk` trait, well made or not.

use std::time::Duration;

use thunkrt::tensor::Slice;
use thunkrt::thunk::{
    self, Buffer, Declaration, Device, Entry, FailedRun, Step, Thunk, ThunkContext, ThunkKind, ThunkSequence,
};
use thunkrt::{Error, ErrorKind, RunError, RunErrorKind};

use crate::support::*;

/// Runs its body twice, and then writes how often it has finished and failed, counting from 10 times its replica.
struct Twice {
    body: ThunkSequence,
    counts: Buffer,
}

#[derive(Default)]
struct Counts {
    trips: u8,
    runs: [i32; 2],
}

impl Thunk for Twice {
    type State = Counts;

    fn kind(&self) -> ThunkKind {
        ThunkKind::Other("twice")
    }

    fn declare(&self, declaration: &mut Declaration) {
        declaration.write(&self.counts).nest("body", &self.body).cost(Duration::from_nanos(5));
    }

    fn prepare(&self, device: &Device) -> Result<Counts, Error> {
        match device.replica() {
            replica @ 0..2 => Ok(Counts { trips: 0, runs: [10 * replica as i32; 2] }),
            _ => Err(Error::new(ErrorKind::Unavailable, "two replicas at most")),
        }
    }

    fn execute(&self, state: &mut Counts, mut context: ThunkContext<'_>) -> Result<Step, RunError> {
        state.trips = if context.entry() == Entry::Start { 0 } else { state.trips + 1 };
        if state.trips < 2 {
            return Ok(Step::Enter(0));
        }
        state.runs[0] += 1;
        context.buffers().1.get(0)?.copy_from_slice(&state.runs);
        Ok(Step::Done)
    }

    fn recover(&self, state: &mut Counts, run: &FailedRun<'_>) {
        state.runs[1] += i32::from(run.error().kind() == RunErrorKind::Cancelled);
    }
}

#[test]
fn a_new_kind_nests_sequences_and_has_a_state_for_each_device_of_each_runner() {
    let build = |replicas| {
        let mut program = builder();
        let (counts, x) = (program.output("counts", shape::<i32>(&[2])), program.in_place("x", shape::<i32>(&[])));
        program.devices(replicas, 1);
        program.build(only(Twice { body: only(add(&x, 3)), counts })).unwrap()
    };
    refused(build(3).runner(&pool(1)), "op: two replicas at most");
    let executable = build(2);
    assert_eq!(executable.thunks()[0].kind().to_string(), "twice");
    for _ in 0..2 {
        let mut runner = executable.runner(&pool(2)).unwrap();
        runner.canceller().cancel();
        runner.run().unwrap_err();
        runner.input_mut("x").unwrap()[0] = 1;
        (0..2).for_each(|_| runner.run().unwrap());
        assert_eq!([0, 1].map(|device| runner.output_on::<i32>(device, 0).unwrap()), [[2, 1], [12, 11]]);
        assert_eq!(runner.output_on::<i32>(1, "x").unwrap(), [13]);
    }
}

#[test]
fn a_thunk_gets_views_of_only_what_it_declared() {
    let mut program = builder();
    let (x, y) = (program.input("x", shape::<f32>(&[2])), program.output("y", shape::<i32>(&[4])));
    let probe = compute(&[&x], &[&y.elements(0..1).unwrap(), &y.elements(1..4).unwrap()], |reads, mut writes| {
        refused(reads.get::<f32>(1), "there is no read 1: the thunk has 1");
        refused(reads.get::<i32>(0), "read 0 holds f32, not i32");
        refused(writes.bytes(2), "there is no write 2");
        let (mut first, mut rest) = writes.split_at(1);
        refused(first.bytes(1), "there is no write 1");
        let (head, tail) = (first.get::<i32>(0)?, rest.get::<i32>(0)?);
        (head[0], tail[2]) = (tail.len() as i32, head.len() as i32);
        Ok(())
    });
    assert_eq!(run(program, Ok(probe), &[tensor(&[2], &[0_f32; 2])]).output::<i32>(0).unwrap(), [3, 0, 0, 1]);
}

#[test]
fn declarations_that_cannot_be_honoured_are_refused() {
    let refusal = |reads: &[(usize, usize)], writes: &[(usize, usize)], expected| {
        let mut program = builder();
        program.temporary(shape::<u8>(&[16]));
        program.constant(tensor(&[16], &[0_u8; 16]));
        let buffer =
            |&(allocation, offset): &_| Buffer::new(Slice::new(allocation, offset, 8), shape::<u8>(&[8])).unwrap();
        let [reads, writes] = [reads, writes].map(|places| places.iter().map(buffer).collect::<Vec<_>>());
        let thunk = compute(&Vec::from_iter(&reads), &Vec::from_iter(&writes), |_, _| Ok(()));
        assert_eq!(refused(program.build(only(thunk::call(only(thunk)))), expected).kind(), ErrorKind::Thunk);
    };
    refusal(&[], &[(0, 0), (0, 0)], "writes 0 and 1 overlap");
    refusal(&[(0, 4)], &[(0, 0)], "read 0 overlaps write 0");
    refusal(&[(0, 9)], &[], "8 bytes at offset 9 overrun allocation 0");
    refusal(&[(2, 0)], &[], "there is no allocation 2");
    refusal(&[], &[(1, 0)], "allocation 1 is written");
}

/// Declares one thunk and runs another.
struct Mixed<A, B>(A, B);

impl<A: Thunk, B: Thunk> Thunk for Mixed<A, B> {
    type State = B::State;

    fn kind(&self) -> ThunkKind {
        self.0.kind()
    }

    fn declare(&self, declaration: &mut Declaration) {
        self.0.declare(declaration);
    }

    fn execute(&self, state: &mut B::State, context: ThunkContext<'_>) -> Result<Step, RunError> {
        self.1.execute(state, context)
    }
}

#[test]
fn a_built_in_kernel_does_not_run_on_another_thunks_buffers() {
    let mut program = builder();
    let [a, b, large, other] = [1, 1, 9_999, 9_999].map(|len| program.temporary(shape::<f32>(&[len])));
    let mixed = Mixed(thunk::copy(&a, &b).unwrap(), thunk::copy(&large, &other).unwrap());
    assert_eq!(runner(program, only(mixed), 1).run().unwrap_err().kind(), RunErrorKind::Invalid);
}

#[test]
fn chunks_get_disjoint_shares_and_a_panic_is_an_error() {
    let mut program = builder();
    let (doomed, y) = (program.input("doomed", shape::<u64>(&[])), program.output("y", shape::<u64>(&[10])));
    let number = handler(&[&doomed], &[&y], |mut context| {
        context.parallel_for(4, Duration::from_millis(1), |chunk, reads, mut writes| {
            assert!(reads.get::<u64>(0)? != [chunk as u64], "a chunk gave up");
            writes.get::<u64>(0)?.fill(chunk as u64);
            Ok(())
        })?;
        Ok(Step::Done)
    });
    let mut runner = runner(program, only(number), 3);
    assert_eq!(refused(runner.run(), "a chunk gave up").kind(), RunErrorKind::Panicked);
    runner.input_mut::<u64>(0).unwrap()[0] = 9;
    runner.run().unwrap();
    assert_eq!(runner.output::<u64>(0).unwrap(), [0, 0, 1, 1, 1, 2, 2, 3, 3, 3]);
}
