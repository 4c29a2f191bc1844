//! What the models share.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::time::Duration;

use loom::cell::UnsafeCell;
use loom::sync::{Condvar, Mutex};
use thunkrt::tasks::{GraphRunner, TaskGraph, TaskId};
use thunkrt::{Mode, Pool, RunOptions, Spin};

std::thread_local! {
    /// A model that fails leaks these, since they cannot be dropped outside it.
    static POOLS: RefCell<ManuallyDrop<Vec<Pool>>> = RefCell::default();
}

/// Explores every schedule with at most `preemptions` of them, unless `LOOM_MAX_PREEMPTIONS` says otherwise.
pub fn model(preemptions: usize, body: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.max_branches = 20_000;
    builder.check(move || {
        Pool::set_clock(0);
        body();
        // Shutting down has a model of its own, and would multiply the schedules of every other.
        loom::stop_exploring();
        drop(ManuallyDrop::into_inner(POOLS.take()));
    });
}

/// A pool that lasts until the model ends.
pub fn pool(threads: usize) -> Pool {
    let pool = passing_pool(threads);
    POOLS.with_borrow_mut(|pools| pools.push(pool.clone()));
    pool
}

/// A pool that goes with its last handle.
pub fn passing_pool(threads: usize) -> Pool {
    Pool::builder().threads(threads).spin(Spin::None).build().unwrap()
}

/// Makes the clock, which otherwise stands at zero, show that a millisecond has passed.
pub fn take_long() {
    Pool::set_clock(1_000_000);
}

pub fn hint(graph: &mut TaskGraph<'_>, tasks: &[TaskId], microseconds: u64) {
    tasks.iter().for_each(|&task| graph.cost_hint(task, Duration::from_micros(microseconds)));
}

/// Shares everything, and never looks at the clock.
pub fn options() -> RunOptions {
    RunOptions::default().mode(Mode::Graph).measure_costs(false)
}

pub fn build<'env>(graph: TaskGraph<'env>, pool: &Pool) -> GraphRunner<'env> {
    let mut runner = graph.build(pool).unwrap();
    runner.set_options(options());
    runner
}

/// A count in plain memory. loom fails the model if two accesses to it are not ordered.
#[derive(Clone, Default)]
pub struct Probe(Arc<Count>);

#[derive(Default)]
struct Count(UnsafeCell<u32>);

// SAFETY: loom runs one thread at a time, and reports any race.
unsafe impl Sync for Count {}

impl Probe {
    pub fn bump(&self) {
        // SAFETY: loom runs one thread at a time, and fails the model if this write races.
        self.0.0.with_mut(|count| unsafe { *count += 1 });
    }

    pub fn get(&self) -> u32 {
        // SAFETY: loom runs one thread at a time, and fails the model if this read races.
        self.0.0.with(|count| unsafe { *count })
    }
}

/// Adds a task that follows `after`, checks that those have run once more than it has, and counts its own runs.
pub fn counted(graph: &mut TaskGraph<'_>, after: &[&(TaskId, Probe)]) -> (TaskId, Probe) {
    let (runs, earlier) = (Probe::default(), after.iter().map(|(_, probe)| probe.clone()).collect::<Vec<_>>());
    let own = runs.clone();
    let task = graph.task("counted", (), move |(), _| {
        own.bump();
        assert!(earlier.iter().all(|probe| probe.get() == own.get()));
    });
    after.iter().for_each(|(earlier, _)| graph.edge(*earlier, task));
    (task, runs)
}

/// Blocks each thread until a number of them have arrived.
#[derive(Clone)]
pub struct Meeting(Arc<(Mutex<usize>, Condvar)>);

impl Meeting {
    pub fn of(threads: usize) -> Self {
        Self(Arc::new((Mutex::new(threads), Condvar::new())))
    }

    /// Arrives without waiting.
    pub fn arrive(&self) {
        *self.0.0.lock().unwrap() -= 1;
        self.0.1.notify_all();
    }

    pub fn attend(&self) {
        self.arrive();
        let mut missing = self.0.0.lock().unwrap();
        while *missing > 0 {
            missing = self.0.1.wait(missing).unwrap();
        }
    }

    /// Like `add_to`, for a model that has shown all it is for once they have met, and explores no further.
    pub fn add_goal_to(&self, graph: &mut TaskGraph<'_>, tasks: usize) -> Vec<TaskId> {
        let add = |meeting: Self| {
            graph.task("meet", (), move |(), _| {
                meeting.attend();
                loom::skip_branch();
            })
        };
        std::iter::repeat_n(self.clone(), tasks).map(add).collect()
    }

    /// Adds `tasks` tasks that each attend.
    pub fn add_to(&self, graph: &mut TaskGraph<'_>, tasks: usize) -> Vec<TaskId> {
        let add = |meeting: Self| graph.task("meet", (), move |(), _| meeting.attend());
        std::iter::repeat_n(self.clone(), tasks).map(add).collect()
    }
}
