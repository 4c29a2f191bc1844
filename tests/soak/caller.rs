//! What one calling thread does, over and over.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use thunkrt::{Canceller, Live, Pool, RunError, RunErrorKind, Runner, Swappable};

use crate::model::{self, MOST_NESTED, Model, random_options};
use crate::programs::{Behaviour, Export, Recurrence};
use crate::support::{Foreign, Random, block_on};

/// More runners than a caller ever has at once.
pub const MOST_RUNNERS: usize = 8 * (1 + MOST_NESTED);

/// The runs of one graph, and of one program, between two changes of activity.
const GRAPH_RUNS: usize = 16;
const PROGRAM_RUNS: usize = 6;

macro_rules! events {
    ($($name:ident)*) => {
        #[derive(Clone, Copy, Debug)]
        enum Event { $($name),* }

        impl Event {
            const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}
events!(GraphRun ProgramRun Success Error Panic Cancel MissedDeadline DroppedHandle DroppedFuture GraphSwap ProgramSwap Steal);

/// How often each kind of event has happened.
#[derive(Default)]
pub struct Tally([AtomicU64; Event::ALL.len()]);

impl Tally {
    fn add(&self, event: Event, count: usize) {
        self.0[event as usize].fetch_add(count as u64, Relaxed);
    }

    /// Steals aside, which a short soak on one core can do without.
    pub fn assert_everything_happened(&self) {
        let happened = self.0[..Event::Steal as usize].iter().all(|count| count.load(Relaxed) > 0);
        assert!(happened, "something never happened: {self}");
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(Event::ALL.iter().zip(&self.0)).finish()
    }
}

pub struct Shared {
    pub pool: Pool,
    pub tally: Tally,
    exports: [Export; Export::ALL.len()],
    /// Completes handles and cancels runs.
    device: Foreign,
    /// Builds and publishes the runners of hot swaps.
    control: Foreign,
}

impl Shared {
    pub fn new(pool: Pool) -> Self {
        let (device, control) = (Foreign::start(), Foreign::start());
        Self { pool, tally: Tally::default(), exports: Export::ALL.map(Export::load), device, control }
    }

    /// Waits until the foreign threads have let go of everything.
    pub fn settle(&self) {
        [&self.control, &self.device].into_iter().for_each(|thread| thread.send(|| ()).recv().unwrap());
    }
}

/// Something from outside that may stop one run.
enum Threat {
    None,
    Deadline(Instant),
    Cancel(mpsc::Receiver<Canceller>),
}

impl Threat {
    fn deadline(&self) -> Option<Instant> {
        if let Self::Deadline(deadline) = self { Some(*deadline) } else { None }
    }

    /// Keeps a late cancel from the next run, and gives the error that this one may have had.
    fn end(self) -> Option<RunErrorKind> {
        match self {
            Self::None => None,
            Self::Deadline(_) => Some(RunErrorKind::DeadlineMissed),
            Self::Cancel(sent) => {
                sent.recv().unwrap().reset();
                Some(RunErrorKind::Cancelled)
            }
        }
    }
}

/// Calls `run` with the runner in use, while `control` builds and publishes a second. That is in use from halfway at
/// the latest, and is returned.
fn across_a_swap<R: Swappable>(
    control: &Foreign,
    first: R,
    second: impl FnOnce() -> R + Send + 'static,
    runs: usize,
    mut run: impl FnMut(&mut R),
) -> R {
    let (mut live, mut publisher) = Live::new(first);
    let published = control.send(move || publisher.publish(second()).map(|()| publisher));
    (0..runs / 2).for_each(|_| run(live.current()));
    let publisher = published.recv().unwrap().unwrap();
    (0..runs / 2).for_each(|_| run(live.current()));
    control.send(move || drop(publisher));
    assert_eq!(live.swaps(), 1);
    live.into_inner()
}

pub struct Caller<'a> {
    shared: &'a Shared,
    random: Random,
    progress: &'a AtomicU64,
    /// These last for the whole soak, so that anything that a runner accumulates shows.
    graph: Option<(Model, model::Runner)>,
    exports: Vec<Runner>,
}

impl<'a> Caller<'a> {
    pub fn new(shared: &'a Shared, seed: u64, progress: &'a AtomicU64) -> Self {
        let model = Model::new(seed);
        let runner = model.build(&shared.pool, &shared.device);
        let exports = shared.exports.iter().map(|export| export.executable.runner(&shared.pool).unwrap()).collect();
        Self { shared, random: Random(seed << 32), progress, graph: Some((model, runner)), exports }
    }

    /// Does everything at least once.
    pub fn run_until(&mut self, stop: &AtomicBool) {
        self.swap_programs();
        loop {
            self.run_lasting_graph();
            self.run_exports();
            self.swap_graphs();
            if stop.load(Relaxed) {
                return;
            }
            // Compiling takes far longer than any run.
            if self.random.below(8) == 0 {
                self.swap_programs();
            }
        }
    }

    fn threaten(&mut self, canceller: Canceller) -> Threat {
        match self.random.below(6) {
            0 => Threat::Deadline(Instant::now() + Duration::from_micros(1 << self.random.below(13))),
            1 => Threat::Cancel(self.shared.device.send(move || {
                canceller.cancel();
                canceller
            })),
            _ => Threat::None,
        }
    }

    fn count(&self, run: Event, result: &Result<(), RunError>) {
        let outcome = match result.as_ref().map_err(RunError::kind) {
            Ok(()) => Event::Success,
            Err(RunErrorKind::Panicked) => Event::Panic,
            Err(RunErrorKind::Cancelled) => Event::Cancel,
            Err(RunErrorKind::DeadlineMissed) => Event::MissedDeadline,
            Err(RunErrorKind::Abandoned) => Event::DroppedHandle,
            Err(_) => Event::Error,
        };
        [run, outcome].into_iter().for_each(|event| self.shared.tally.add(event, 1));
        self.progress.fetch_add(1, Relaxed);
    }

    fn check_graph(
        &self,
        (model, runner): (&Model, &model::Runner),
        trial: &model::Trial,
        result: &Result<(), RunError>,
        threat: Threat,
    ) {
        model.check(runner, trial, result, threat.end());
        self.shared.tally.add(Event::Steal, model.steals(trial));
        self.count(Event::GraphRun, result);
    }

    fn prepare_graph(&mut self, model: &Model, runner: &mut model::Runner) -> (Arc<model::Trial>, Threat) {
        let (trial, threat) = (model.trial(runner, &mut self.random), self.threaten(runner.canceller()));
        threat.deadline().into_iter().for_each(|deadline| runner.set_deadline(deadline));
        (trial, threat)
    }

    fn run_graph(&mut self, model: &Model, runner: &mut model::Runner) {
        let (trial, threat) = self.prepare_graph(model, runner);
        let result = runner.run(&trial);
        self.check_graph((model, runner), &trial, &result, threat);
    }

    fn run_lasting_graph(&mut self) {
        let (model, mut runner) = self.graph.take().unwrap();
        for _ in 0..GRAPH_RUNS / 2 {
            self.run_graph(&model, &mut runner);
            let result;
            let (trial, threat) = self.prepare_graph(&model, &mut runner);
            (runner, result) = block_on(runner.start(Arc::clone(&trial)));
            self.check_graph((&model, &runner), &trial, &result, threat);
        }
        self.graph = Some((model, runner));
    }

    /// Runs a new graph while another is published, then that one, whose last run is dropped unfinished.
    fn swap_graphs(&mut self) {
        let models = Arc::new([(); 2].map(|()| Model::new(self.random.below(1 << 40) as u64)));
        let Shared { pool, device, control, tally, .. } = self.shared;
        let first = models[0].build(pool, device);
        let (mut state, task_of_first) = (model::contents(&first), first.find_task("0"));
        let (second, pool, device) = (Arc::clone(&models), pool.clone(), device.clone());
        let second = move || second[1].build(&pool, &device);
        let mut runner = across_a_swap(control, first, second, GRAPH_RUNS, |runner| {
            assert_eq!(model::contents(runner), state, "a swap lost the buffers");
            self.run_graph(&models[usize::from(runner.find_task("0") != task_of_first)], runner);
            state = model::contents(runner);
        });
        tally.add(Event::GraphSwap, 1);

        let trial = models[1].trial(&mut runner, &mut self.random);
        let future = runner.start(Arc::clone(&trial));
        (0..self.random.below(3)).for_each(|_| std::thread::yield_now());
        drop(future);
        models[1].check_tasks(&trial, false);
        tally.add(Event::DroppedFuture, 1);
    }

    fn prepare_program(&mut self, runner: &mut Runner) -> Threat {
        runner.set_options(random_options(&mut self.random));
        let threat = self.threaten(runner.canceller());
        threat.deadline().into_iter().for_each(|deadline| runner.set_deadline(deadline));
        threat
    }

    /// Gives whether the run succeeded, having checked that it failed only as it might have.
    fn judge_program(&self, result: &Result<(), RunError>, expected: Option<RunErrorKind>, threat: Threat) -> bool {
        let (found, stop) = (result.as_ref().err().map(RunError::kind), threat.end());
        assert!(found == expected || (found.is_some() && found == stop), "{result:?}, not {expected:?}");
        self.count(Event::ProgramRun, result);
        found.is_none()
    }

    fn run_exports(&mut self) {
        for (export, mut runner) in self.shared.exports.iter().zip(std::mem::take(&mut self.exports)) {
            for started in [false, false, true] {
                runner.set_inputs(&export.inputs).unwrap();
                let result;
                let threat = self.prepare_program(&mut runner);
                if started {
                    (runner, result) = block_on(runner.start());
                } else {
                    result = runner.run();
                }
                if self.judge_program(&result, None, threat) {
                    export.check(&runner);
                }
            }
            self.exports.push(runner);
        }
    }

    /// Runs a recurrence while another is compiled and published, and then that one from the state that it inherits.
    fn swap_programs(&mut self) {
        let recurrences = [(); 2].map(|()| Recurrence { gain: 2 + self.random.below(100) as u32 });
        let Shared { pool, device, control, tally, .. } = self.shared;
        let (mut runner, mut state) = (recurrences[0].runner(pool, device), Recurrence::first_state());
        runner.input_mut(0).unwrap().copy_from_slice(&state);
        let (pool, device) = (pool.clone(), device.clone());
        let first = runner.executable().clone();
        let second = move || recurrences[1].runner(&pool, &device);
        across_a_swap(control, runner, second, PROGRAM_RUNS, |runner| {
            let version = usize::from(!std::ptr::eq(runner.executable().signature(), first.signature()));
            let behaviour = self.random.pick(&[&Behaviour::ALL[..], &Behaviour::ALL[..2]]);
            let behaviour = self.random.pick(behaviour);
            runner.input_mut(1).unwrap()[0] = behaviour as i32;
            let threat = self.prepare_program(runner);
            if self.judge_program(&runner.run(), behaviour.error(), threat) {
                let sorted;
                [state, sorted] = recurrences[version].results(&state, behaviour);
                assert!(runner.output::<f32>(1).unwrap() == sorted, "a recurrence's square is wrong");
            }
            assert!(runner.input::<f32>(0).unwrap() == state, "a recurrence's state is wrong");
        });
        tally.add(Event::ProgramSwap, 1);
    }
}
