//! Safe code that is careless or perverse. Misuse that does not compile is in `src/thunk/misuse.rs`.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};

use thunkrt::thunk::{self, *};
use thunkrt::{Error, Executable, RunError, RunErrorKind, Runner, RunnerOptions};

use crate::collectives::own_values;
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

/// Wraps a thunk, leaves its calls to a closure, and never passes `recover` on. It nests one empty sequence.
struct Careless<T, F>(T, F);

impl<T: Thunk, F> Thunk for Careless<T, F>
where
    F: Fn(&T, &mut T::State, ThunkContext<'_>) -> Result<Step, RunError> + Send + Sync + 'static,
{
    type State = T::State;

    fn kind(&self) -> ThunkKind {
        self.0.kind()
    }

    fn declare(&self, declaration: &mut Declaration) {
        self.0.declare(declaration);
        declaration.nest("detour", &ThunkSequence::new());
    }

    fn prepare(&self, device: &Device) -> Result<T::State, Error> {
        self.0.prepare(device)
    }

    fn execute(&self, state: &mut T::State, context: ThunkContext<'_>) -> Result<Step, RunError> {
        self.1(&self.0, state, context)
    }
}

fn gather(source: &Buffer, result: &Buffer) -> impl Thunk + use<> {
    thunk::all_gather(Groups::all(GroupMode::CrossReplica), source, result).unwrap()
}

/// Two replicas gather their own values, through a collective that `execute` is in charge of.
fn careless_gather<T: Thunk>(
    gather: impl Fn(&Buffer, &Buffer) -> T,
    execute: impl Fn(&T, &mut T::State, ThunkContext<'_>) -> Result<Step, RunError> + Send + Sync + 'static,
) -> Executable {
    let mut program = builder();
    let (own, all) = (program.temporary(shape::<i32>(&[1])), program.output("all", shape::<i32>(&[2])));
    let mut thunks = only(own_values(&own));
    thunks.push("gather", Careless(gather(&own, &all), execute));
    program.devices(2, 1);
    program.build(thunks).unwrap()
}

fn assert_gathers(runner: &mut Runner) {
    runner.run().unwrap();
    assert_eq!([0, 1].map(|device| runner.output_on::<i32>(device, 0).unwrap()), [[0, 100]; 2]);
}

#[test]
fn a_collective_works_after_a_failure_whatever_its_wrapper_did() {
    const FAULTS: usize = 6;
    let fault = Arc::new(AtomicUsize::new(0));
    let chosen = fault.clone();
    let executable = careless_gather(gather, move |inner, state, context| {
        match (chosen.load(SeqCst), context.device().ordinal(), context.entry()) {
            (0, 1, Entry::Start) | (1, 1, Entry::Completed) => Err(RunError::new("it gave up")),
            // It skips the collective, runs it twice, and then ignores its wait.
            (2, 1, _) => Ok(Step::Done),
            (3, 1, Entry::Completed) => inner.execute(state, context).map(|_| Step::Enter(0)),
            (4, 1, Entry::Completed) => Ok(Step::Done),
            // It gives the collective no `Entry::Start`.
            (5, 1, Entry::Start) => Ok(Step::Enter(0)),
            _ => inner.execute(state, context),
        }
    });
    for threads in [1, 2] {
        let mut runner = executable.runner(&pool(threads)).unwrap();
        for number in (0..FAULTS).cycle().take(10 * FAULTS) {
            fault.store(number, SeqCst);
            match number {
                0 | 1 => drop(refused(runner.run(), "it gave up")),
                2 | 3 => drop(refused(runner.run(), "parted ways")),
                4 => {
                    runner.run().unwrap();
                    refused(runner.run(), "started again before it had finished");
                }
                _ => assert_gathers(&mut runner),
            }
            fault.store(FAULTS, SeqCst);
            assert_gathers(&mut runner);
        }
    }
}

#[test]
fn a_collective_s_state_is_of_no_use_on_another_device_or_runner() {
    // The first call steals its own state, and every later one tries that.
    let stolen = Mutex::new(None);
    let executable = careless_gather(gather, move |inner, state, context| match &mut *stolen.lock().unwrap() {
        Some(stolen) => inner.execute(stolen, context),
        empty => inner.execute(empty.insert(std::mem::take(state)), context),
    });
    let [mut first, mut second] = [(); 2].map(|()| executable.runner(&pool(1)).unwrap());
    refused(first.run(), "not prepared for its device");
    refused(second.run(), "not prepared for its device");

    let blank = careless_gather(gather, |inner, _, context| inner.execute(&mut Default::default(), context));
    refused(blank.runner(&pool(1)).unwrap().run(), "not prepared for its device");
}

#[test]
fn a_collective_cannot_be_prepared_once_its_runner_exists() {
    let runner = careless_gather(gather, Thunk::execute).runner(&pool(1)).unwrap();
    let [own, all] = [1, 2].map(|len| builder().temporary(shape::<i32>(&[len])));
    refused(gather(&own, &all).prepare(&runner.devices()[0]), "only while its runner is being made");
}

/// Claims these devices, and counts the rounds that are abandoned. No round can start.
#[derive(Clone)]
struct Unplugged(Vec<u32>, Arc<AtomicUsize>);

impl Communicator for Unplugged {
    fn local_devices(&self, _: &DeviceAssignment) -> Result<Vec<u32>, Error> {
        Ok(self.0.clone())
    }

    fn connect(&self, _: &Route) -> Result<Box<dyn Exchange>, Error> {
        Ok(Box::new(self.clone()))
    }
}

impl Exchange for Unplugged {
    fn start(&mut self, _: &[u8]) -> Result<(), RunError> {
        Err(RunError::new("unplugged"))
    }

    fn advance(&mut self, _: &ThunkContext<'_>) -> Result<Step, RunError> {
        unreachable!("no round starts")
    }

    fn received(&self, _: usize) -> &[u8] {
        unreachable!("no round starts")
    }

    fn abandon(&mut self) {
        self.1.fetch_add(1, SeqCst);
        panic!("never");
    }
}

#[test]
fn a_communicator_is_checked_and_hears_of_every_failure() {
    let (executable, abandoned) = (careless_gather(gather, Thunk::execute), Arc::new(AtomicUsize::new(0)));
    let runner = |devices: &[u32]| {
        let options = RunnerOptions::new().communicator(Unplugged(devices.to_vec(), abandoned.clone()));
        executable.runner_with(&pool(1), options)
    };
    refused(runner(&[1, 1]), "device 1 twice");
    refused(runner(&[0, 1]).unwrap().run(), "unplugged");
    assert_eq!(abandoned.load(SeqCst), 2);
}
