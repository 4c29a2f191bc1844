//! Random graphs, with late completions, loops, failures, cancels and wrong costs, against running in order.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use thunkrt::tasks::{Task, TaskGraph};
use thunkrt::{Canceller, Mode, Pool, ReadyOrder, RunError, RunErrorKind, RunOptions, Spin};

use crate::events::block_on;
use crate::support::{Random, build};

const LEN: usize = 60;
const NOT_RUN: u64 = 0;

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Quick,
    Slow,
    Loop,
    Late,
}

struct Operation {
    /// Parts of different buffers.
    read: (usize, Range<usize>),
    write: (usize, Range<usize>),
    style: Style,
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

/// What goes wrong in one run, and what its tasks saw.
struct Trial {
    fails: Option<usize>,
    cancels: Option<usize>,
    digests: Vec<AtomicU64>,
    threads: Vec<AtomicUsize>,
}

impl Trial {
    fn begin(&self, id: usize, read: &[u64], write: &[u64]) -> Result<u64, RunError> {
        let digest = digest(id, read, write);
        assert_eq!(self.digests[id].swap(digest, Relaxed), NOT_RUN, "task {id} ran twice");
        if self.fails == Some(id) { Err(RunError::new("injected")) } else { Ok(digest) }
    }
}

fn random_options(random: &mut Random) -> RunOptions {
    RunOptions::default()
        .mode(random.pick(&[Mode::Auto, Mode::Auto, Mode::Graph, Mode::Graph, Mode::Plain]))
        .ready_order(random.pick(&[
            ReadyOrder::Fifo,
            ReadyOrder::Lifo,
            ReadyOrder::Descendants,
            ReadyOrder::CriticalPath,
        ]))
        .split_threshold(random.pick(&[0, 2, usize::MAX]))
        .worker_limit(random.pick(&[2, 5, 16, 16]))
        .measure_costs(random.below(2) == 0)
}

/// Returns how often a task that one worker made ready was run by another.
fn check(seed: u64, pool: &Pool, foreign: &mpsc::Sender<Box<dyn FnOnce() + Send>>) -> usize {
    let mut random = Random::new(seed);
    let operation = |random: &mut Random| {
        let (buffer, style) =
            (random.below(3), random.pick(&[Style::Quick, Style::Quick, Style::Slow, Style::Loop, Style::Late]));
        Operation { read: (buffer, random.range(LEN, 16)), write: ((buffer + 1) % 3, random.range(LEN, 8)), style }
    };
    let operations: Vec<_> = (0..=random.below(80)).map(|_| operation(&mut random)).collect();
    let count = operations.len();
    let predecessors =
        |id: usize| (0..id).filter(|&earlier| operations[earlier].conflicts_with(&operations[id])).collect();
    let predecessors: Vec<Vec<_>> = (0..count).map(predecessors).collect();

    let canceller = Arc::new(OnceLock::<Canceller>::new());
    let mut graph = TaskGraph::<Arc<Trial>>::new();
    let buffers = [(); 3].map(|()| graph.buffer("data", [1_u64; LEN]));
    for (id, Operation { read, write, style }) in operations.iter().enumerate() {
        let uses = (buffers[read.0].read().range(read.1.clone()), buffers[write.0].write().range(write.1.clone()));
        let (style, foreign, canceller) = (*style, foreign.clone(), Arc::clone(&canceller));
        let arrive = move |task: &Task<'_, Arc<Trial>>| {
            task.context().threads[id].store(task.participant(), Relaxed);
            if task.context().cancels == Some(id) {
                canceller.get().unwrap().cancel();
            }
        };
        let task = if style == Style::Late {
            graph.deferred_task("late", uses, move |mut handle, task| {
                arrive(task);
                let trial = Arc::clone(task.context());
                let finish =
                    move || match handle.access(|(read, write)| trial.begin(id, read, write).map(|x| write.fill(x))) {
                        Some(Err(error)) => handle.fail(error),
                        _ => handle.complete(),
                    };
                foreign.send(Box::new(finish)).unwrap();
            })
        } else {
            graph.task("prompt", uses, move |(read, write), task| {
                arrive(task);
                let digest = task.context().begin(id, read, write)?;
                if style == Style::Slow {
                    std::thread::sleep(Duration::from_micros(30));
                }
                task.parallel_chunks(write, 1, if style == Style::Loop { 100_000 } else { 0 }, |_, piece| {
                    piece.fill(digest)
                })
            })
        };
        if let Some(nanoseconds) = random.pick(&[None, Some(0), Some(300), Some(1_000_000)]) {
            graph.cost_hint(task, Duration::from_nanos(nanoseconds));
        }
    }
    let keep_going = random.below(3) == 0;
    let mut runner = build(graph, pool, random_options(&mut random).keep_going(keep_going));
    canceller.set(runner.canceller()).unwrap();

    let mut steals = 0;
    for _ in 0..6 {
        let mut expected = buffers.map(|buffer| runner.buffer(buffer).unwrap().to_vec());
        let (culprit, fault) = (Some(random.below(count)), random.below(4));
        let trial = Arc::new(Trial {
            fails: culprit.filter(|_| fault == 0),
            cancels: culprit.filter(|_| fault == 1),
            digests: (0..count).map(|_| AtomicU64::new(NOT_RUN)).collect(),
            threads: (0..count).map(|_| AtomicUsize::new(0)).collect(),
        });
        let result;
        (result, runner) = match random.below(4) {
            0 => Some(block_on(runner.start(Arc::clone(&trial)))).map(|(runner, result)| (result, runner)).unwrap(),
            _ => (runner.run(&trial), runner),
        };
        let kind = [Some(RunErrorKind::Failed), Some(RunErrorKind::Cancelled), None, None][fault];
        assert_eq!(result.as_ref().err().map(RunError::kind), kind, "seed {seed}: {result:?}");

        let must_finish = fault > 1 || (fault == 0 && keep_going);
        let mut blocked = vec![false; count];
        for (id, Operation { read, write, .. }) in operations.iter().enumerate() {
            let seen = trial.digests[id].load(Relaxed);
            let may_run = !predecessors[id].iter().any(|&earlier| blocked[earlier]);
            assert!(if may_run { seen != NOT_RUN || !must_finish } else { seen == NOT_RUN }, "seed {seed}, task {id}");
            blocked[id] = seen == NOT_RUN || trial.fails == Some(id);
            if seen != NOT_RUN {
                let in_order = digest(id, &expected[read.0][read.1.clone()], &expected[write.0][write.1.clone()]);
                assert_eq!(seen, in_order, "seed {seed}, task {id}");
            }
            if !blocked[id] {
                expected[write.0][write.1.clone()].fill(seen);
            }
            let thread = |id: usize| trial.threads[id].load(Relaxed);
            if let [only] = predecessors[id][..] {
                let on_two_workers = thread(only) != thread(id) && thread(only).min(thread(id)) > 0;
                steals += usize::from(on_two_workers && operations[only].style != Style::Late);
            }
        }
        if must_finish {
            assert_eq!(buffers.map(|buffer| runner.buffer(buffer).unwrap().to_vec()), expected, "seed {seed}");
        }
    }
    steals
}

/// `THUNKRT_SEEDS` sets the number of graphs for each pool size.
#[test]
fn random_graphs_match_running_in_order() {
    let seeds = std::env::var("THUNKRT_SEEDS").map_or(12, |seeds| seeds.parse().unwrap());
    let (foreign, jobs) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
    let completer = std::thread::spawn(move || jobs.into_iter().for_each(|job| job()));
    let mut steals = 0;
    for threads in 1..=16 {
        let spin = if threads % 2 == 0 { Spin::default() } else { Spin::None };
        let pool = Pool::builder().threads(threads).spin(spin).build().unwrap();
        steals += (0..seeds).map(|seed| check(seed * 16 + threads as u64, &pool, &foreign)).sum::<usize>();
    }
    assert!(steals > 0, "no worker ever took work from another");
    drop(foreign);
    completer.join().unwrap();
}
