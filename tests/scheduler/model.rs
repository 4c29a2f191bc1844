//! A random graph, with late completions, loops, nested runs and wrong costs, and what running it in order would give.

use std::ops::Range;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use thunkrt::tasks::{GraphRunner, Task, TaskGraph, kind};
use thunkrt::{Canceller, Mode, Pool, ReadyOrder, RunError, RunErrorKind, RunOptions};

use crate::support::{Foreign, Random, build, eager};

const BUFFERS: [&str; 3] = ["first", "second", "third"];
const LEN: usize = 60;
const LONGEST_WRITE: usize = 8;
const NOT_RUN: u64 = 0;

/// A graph has no more runners nested in its tasks than this.
pub const MOST_NESTED: usize = 4;

pub type Runner = GraphRunner<'static, Arc<Trial>>;

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Quick,
    Slow,
    Loop,
    Nested,
    Late,
}

struct Operation {
    /// Parts of different buffers.
    read: (usize, Range<usize>),
    write: (usize, Range<usize>),
    style: Style,
    hint: Option<Duration>,
}

impl Operation {
    fn conflicts_with(&self, other: &Self) -> bool {
        let overlap = |a: &(usize, Range<usize>), b: &(usize, Range<usize>)| {
            a.0 == b.0 && a.1.start.max(b.1.start) < a.1.end.min(b.1.end)
        };
        overlap(&self.write, &other.write) || overlap(&self.write, &other.read) || overlap(&self.read, &other.write)
    }
}

/// A digest of all that an operation sees, which is never `NOT_RUN`.
fn digest(id: usize, read: &[u64], write: &[u64]) -> u64 {
    read.iter()
        .chain(write)
        .fold(id as u64, |hash, value| (hash ^ value).wrapping_mul(0x0100_0000_01b3).rotate_left(23))
        | 1
}

/// What one task of a run does wrong.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Error,
    /// A task that completes late drops its handle instead.
    Panic,
    Cancel,
}

/// What goes wrong in one run, and what its tasks saw.
pub struct Trial {
    fault: Option<(Fault, usize)>,
    canceller: Canceller,
    before: [Vec<u64>; 3],
    digests: Vec<AtomicU64>,
    threads: Vec<AtomicUsize>,
}

impl Trial {
    fn arrive(task: &Task<'_, Arc<Self>>, id: usize) {
        let trial = task.context();
        trial.threads[id].store(task.participant(), Relaxed);
        if trial.fault == Some((Fault::Cancel, id)) {
            trial.canceller.cancel();
        }
    }

    /// Notes what a task sees. Gives what it is to write, or nothing if it is to panic.
    fn begin(&self, id: usize, read: &[u64], write: &[u64]) -> Result<Option<u64>, RunError> {
        let digest = digest(id, read, write);
        assert_eq!(self.digests[id].swap(digest, Relaxed), NOT_RUN, "task {id} ran twice");
        match self.fault {
            Some((Fault::Error, culprit)) if culprit == id => Err(RunError::new("injected")),
            fault => Ok(Some(digest).filter(|_| fault != Some((Fault::Panic, id)))),
        }
    }
}

/// Panics without the message that the panic hook would print.
pub fn panic_quietly() -> ! {
    resume_unwind(Box::new("injected"))
}

pub fn random_options(random: &mut Random) -> RunOptions {
    let orders = [ReadyOrder::Fifo, ReadyOrder::Lifo, ReadyOrder::Descendants, ReadyOrder::CriticalPath];
    RunOptions::default()
        .mode(random.pick(&[Mode::Auto, Mode::Auto, Mode::Graph, Mode::Graph, Mode::Plain]))
        .ready_order(random.pick(&orders))
        .split_threshold(random.pick(&[0, 2, usize::MAX]))
        .worker_limit(random.pick(&[2, 5, usize::MAX, usize::MAX]))
        .measure_costs(random.below(2) == 0)
}

/// The buffers of any model's runner. A hot swap passes them on.
pub fn contents(runner: &Runner) -> [Vec<u64>; 3] {
    BUFFERS.map(|name| runner.buffer(runner.find_buffer::<u64, kind::Owned>(name).unwrap()).unwrap().to_vec())
}

type Fill = Box<dyn FnMut(&Task<'_, Arc<Trial>>, &mut [u64], u64) -> Result<(), RunError> + Send>;

/// How a task that finishes at once fills what it writes.
fn filler(style: Style, pool: &Pool) -> Fill {
    if style == Style::Nested {
        let mut graph = TaskGraph::<u64>::new();
        let part = graph.output::<u64>("part", LONGEST_WRITE);
        for start in (0..LONGEST_WRITE).step_by(2) {
            graph.task("pair", part.write().range(start..start + 2), |pair, task| pair.fill(*task.context()));
        }
        let mut nested = build(graph, pool, eager());
        return Box::new(move |task, write, digest| {
            nested.bind().output(part, write)?.run_within(task.as_parent(), &digest)
        });
    }
    Box::new(move |task, write, digest| {
        if style == Style::Slow {
            std::thread::sleep(Duration::from_micros(30));
        }
        task.parallel_chunks(write, 1, Duration::from_micros(if style == Style::Loop { 100 } else { 0 }), |_, piece| {
            piece.fill(digest)
        })
    })
}

pub struct Model {
    seed: u64,
    operations: Vec<Operation>,
    predecessors: Vec<Vec<usize>>,
    options: RunOptions,
    keep_going: bool,
}

impl Model {
    pub fn new(seed: u64) -> Self {
        let (mut random, mut nested) = (Random(seed), 0);
        let count = 1 + random.below(80);
        let operation = |_| {
            let styles = [Style::Quick, Style::Quick, Style::Slow, Style::Loop, Style::Late, Style::Nested];
            let (buffer, style) = (random.below(3), random.pick(&styles[..5 + usize::from(nested < MOST_NESTED)]));
            nested += usize::from(style == Style::Nested);
            Operation {
                read: (buffer, random.range(LEN, 16)),
                write: ((buffer + 1) % 3, random.range(LEN, LONGEST_WRITE)),
                style,
                hint: random.pick(&[None, Some(0), Some(300), Some(1_000_000)]).map(Duration::from_nanos),
            }
        };
        let operations: Vec<_> = (0..count).map(operation).collect();
        let predecessors =
            |id: usize| (0..id).filter(|&earlier| operations[earlier].conflicts_with(&operations[id])).collect();
        let (predecessors, keep_going) = ((0..count).map(predecessors).collect(), random.below(3) == 0);
        Self { seed, operations, predecessors, options: random_options(&mut random).keep_going(keep_going), keep_going }
    }

    /// Late tasks are completed on `foreign`.
    pub fn build(&self, pool: &Pool, foreign: &Foreign) -> Runner {
        let mut graph = TaskGraph::<Arc<Trial>>::new();
        let buffers = BUFFERS.map(|name| graph.buffer(name, [1_u64; LEN]));
        for (id, Operation { read, write, style, hint }) in self.operations.iter().enumerate() {
            let uses = (buffers[read.0].read().range(read.1.clone()), buffers[write.0].write().range(write.1.clone()));
            let task = if *style == Style::Late {
                let foreign = foreign.clone();
                graph.deferred_task(&id.to_string(), uses, move |mut handle, task| {
                    Trial::arrive(task, id);
                    let trial = Arc::clone(task.context());
                    foreign.send(move || {
                        let filled = handle
                            .access(|(read, write)| Ok(trial.begin(id, read, write)?.map(|value| write.fill(value))));
                        match filled {
                            Some(Ok(None)) => drop(handle),
                            Some(Err(error)) => handle.fail(error),
                            _ => handle.complete(),
                        }
                    });
                })
            } else {
                let mut fill = filler(*style, pool);
                graph.task(&id.to_string(), uses, move |(read, write), task| {
                    Trial::arrive(task, id);
                    match task.context().begin(id, read, write)? {
                        Some(value) => fill(task, write, value),
                        None => task.parallel_for(4, Duration::from_micros(100), |_, _| panic_quietly()),
                    }
                })
            };
            hint.iter().for_each(|&hint| graph.cost_hint(task, hint));
        }
        build(graph, pool, self.options.clone())
    }

    /// The context of the runner's next run, in which half the time some task has a fault.
    pub fn trial(&self, runner: &mut Runner, random: &mut Random) -> Arc<Trial> {
        let count = self.operations.len();
        let fault = random.pick(&[None, None, None, Some(Fault::Error), Some(Fault::Panic), Some(Fault::Cancel)]);
        Arc::new(Trial {
            fault: fault.map(|fault| (fault, random.below(count))),
            canceller: runner.canceller(),
            before: contents(runner),
            digests: (0..count).map(|_| AtomicU64::new(NOT_RUN)).collect(),
            threads: (0..count).map(|_| AtomicUsize::new(0)).collect(),
        })
    }

    /// Checks a run that something outside may have stopped with an error of the kind `stop`.
    pub fn check(&self, runner: &Runner, trial: &Trial, result: &Result<(), RunError>, stop: Option<RunErrorKind>) {
        let expected = trial.fault.map(|(fault, id)| match fault {
            Fault::Error => RunErrorKind::Failed,
            Fault::Panic if self.operations[id].style == Style::Late => RunErrorKind::Abandoned,
            Fault::Panic => RunErrorKind::Panicked,
            Fault::Cancel => RunErrorKind::Cancelled,
        });
        let (found, seed) = (result.as_ref().err().map(RunError::kind), self.seed);
        assert!(found == expected || (found.is_some() && found == stop), "seed {seed}: {result:?}, not {expected:?}");
        let finished = found.is_none() || (self.keep_going && stop.is_none() && found != Some(RunErrorKind::Cancelled));
        let in_order = self.check_tasks(trial, finished);
        assert!(!finished || contents(runner) == in_order, "seed {seed}: the buffers are wrong");
    }

    /// Checks that each task that ran was allowed to and saw what it would have in order, and with `finished` that
    /// every other followed a failure. Gives what the buffers would then hold.
    pub fn check_tasks(&self, trial: &Trial, finished: bool) -> [Vec<u64>; 3] {
        let (mut buffers, mut blocked) = (trial.before.clone(), vec![false; self.operations.len()]);
        for (id, Operation { read, write, .. }) in self.operations.iter().enumerate() {
            let (seen, seed) = (trial.digests[id].load(Relaxed), self.seed);
            let may_run = !self.predecessors[id].iter().any(|&earlier| blocked[earlier]);
            assert!(if may_run { seen != NOT_RUN || !finished } else { seen == NOT_RUN }, "seed {seed}, task {id}");
            if seen != NOT_RUN {
                let in_order = digest(id, &buffers[read.0][read.1.clone()], &buffers[write.0][write.1.clone()]);
                assert_eq!(seen, in_order, "seed {seed}, task {id}");
            }
            let failed = matches!(trial.fault, Some((Fault::Error | Fault::Panic, culprit)) if culprit == id);
            blocked[id] = seen == NOT_RUN || failed;
            if !blocked[id] {
                buffers[write.0][write.1.clone()].fill(seen);
            }
        }
        buffers
    }

    /// How often a task that one worker made ready was run by another.
    pub fn steals(&self, trial: &Trial) -> usize {
        let thread = |id: usize| trial.threads[id].load(Relaxed);
        let was_stolen = |(id, predecessors): &(usize, &Vec<usize>)| match predecessors[..] {
            [only] if self.operations[only].style != Style::Late => {
                thread(only) != thread(*id) && thread(only).min(thread(*id)) > 0
            }
            _ => false,
        };
        self.predecessors.iter().enumerate().filter(was_stolen).count()
    }
}
