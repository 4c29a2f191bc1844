//! Safe code that is careless or perverse. Misuse that does not compile is in `src/thunk/misuse.rs`.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};

use thunkrt::thunk::{self, *};
use thunkrt::{RunError, RunErrorKind};

use crate::support::*;

/// Fails, and then counts its recovery and panics in it.
struct Inconsolable(Arc<AtomicUsize>);

impl Thunk for Inconsolable {
    type State = ();

    fn kind(&self) -> ThunkKind {
        ThunkKind::Fail
    }

    fn declare(&self, _: &mut Declaration) {}

    fn execute(&self, (): &mut (), _: ThunkContext<'_>) -> Result<Step, RunError> {
        Err(RunError::new("no"))
    }

    fn recover(&self, (): &mut (), _: &FailedRun<'_>) {
        self.0.fetch_add(1, SeqCst);
        panic!("never");
    }
}

#[test]
fn a_panic_in_one_recovery_does_not_skip_the_others() {
    let (recoveries, mut thunks) = (Arc::new(AtomicUsize::new(0)), ThunkSequence::new());
    thunks.push("first", Inconsolable(recoveries.clone())).push("second", Inconsolable(recoveries.clone()));
    assert_eq!(runner(builder(), thunks, 1).run().unwrap_err().kind(), RunErrorKind::Failed);
    assert_eq!(recoveries.load(SeqCst), 2);
}

#[test]
fn buffers_of_another_builder_must_fit_this_one() {
    let mut other = builder();
    let [first, second] = [(); 2].map(|()| other.temporary(shape::<f32>(&[64])));
    let attempt = |lay_out: fn(&mut thunkrt::ExecutableBuilder)| {
        let mut program = builder();
        lay_out(&mut program);
        program.build(only(thunk::copy(&first, &second).unwrap()))
    };
    refused(attempt(|_| ()), "there is no allocation 0");
    refused(attempt(|program| drop([(); 2].map(|()| program.temporary(shape::<u8>(&[64]))))), "overrun allocation");
    refused(attempt(|program| drop([(); 2].map(|()| program.input("x", shape::<f32>(&[64]))))), "is written");
}

#[test]
fn a_handle_cannot_reach_a_caller_s_slice_after_its_run() {
    let mut program = builder();
    let (output, (handles, kept)) = (program.output("y", shape::<i32>(&[4])), mpsc::channel());
    let keeps_and_fails = handler(&[], &[&output], move |context| {
        handles.send(context.defer()).unwrap();
        Err(RunError::new("it gave up"))
    });
    let mut runner = runner(program, only(keeps_and_fails), 2);
    refused(runner.bind().output(0, &mut [0; 4]).unwrap().run(), "it gave up");
    let mut handle = kept.recv().unwrap();
    assert!(handle.access(|_, _| ()).is_none());
    drop(runner);
    assert!(handle.access(|_, _| ()).is_none());
    handle.complete();
}

#[test]
fn a_leaked_binding_lends_nothing_to_the_next_run() {
    let mut program = builder();
    let (x, y) = (program.input("x", shape::<i32>(&[2])), program.output("y", shape::<i32>(&[2])));
    let mut runner = run(program, thunk::copy(&x, &y), &[tensor(&[2], &[1, 2])]);
    let (input, mut output) = (vec![3, 4], vec![0, 0]);
    runner.bind().input(0, &input).unwrap().output(0, &mut output).unwrap().run().unwrap();
    output.fill(0);
    let _unrun = std::mem::ManuallyDrop::new(runner.bind().input(0, &input).unwrap().output(0, &mut output).unwrap());
    drop(input);
    let (runner, result) = block_on(runner.start());
    result.unwrap();
    assert_eq!((runner.output::<i32>(0).unwrap(), &output[..]), (&[1, 2][..], &[0, 0][..]));
}

#[test]
fn a_step_that_the_thunk_has_not_earned_fails_the_run() {
    for (step, message) in [(Step::Pending, "did not defer"), (Step::Enter(u32::MAX), "no nested graph")] {
        refused(runner(builder(), only(handler(&[], &[], move |_| Ok(step))), 2).run(), message);
    }
}
