//! The controls of a run and of a pool's waiting.

#![forbid(unsafe_code)]

use std::time::Duration;

use super::policy::constants::DEFAULT_SPIN;

/// Whether a graph's nodes are shared between threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// Share a graph if its costs say that this is faster, and otherwise run it as a plain loop.
    #[default]
    Auto,
    /// Run the nodes in order on one thread. Parallel loops are still shared.
    Plain,
    /// Always track dependencies and hand work over.
    Graph,
}

/// The order in which a thread takes the ready nodes that it holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReadyOrder {
    /// A successor of the node just finished, and otherwise the oldest.
    #[default]
    Fifo,
    /// A successor of the node just finished, and otherwise the newest.
    Lifo,
    /// The node with the most descendants.
    Descendants,
    /// The node with the costliest path ahead of it.
    CriticalPath,
}

/// Which run a pool's workers help first.
///
/// Among runs of one priority, one that a thread blocks on goes before one that was started. A worker leaves a run for a
/// more urgent one between two tasks, or two pieces of a loop that it is helping with. The thread that waits for a run
/// works on it whatever its priority.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Priority {
    /// Background work.
    Low,
    /// The usual.
    #[default]
    Normal,
    /// Work whose deadline comes before all other.
    High,
}

/// How long a thread with nothing to do looks for work before it sleeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Spin {
    /// Sleep at once.
    None,
    /// A worker spins this long, and up to 40 times as long while the run that it is helping goes on. A thread that
    /// waits for its own run spins 8 times as long. A worker that is called at a steady rate also wakes by itself at
    /// least this long before the next call is due, and does not spin after the run if each call brings just one.
    For(Duration),
    /// Never sleep. Runs then make no system call, and each worker uses a whole core for as long as the pool lives.
    Always,
}

impl Default for Spin {
    /// 25 µs: about what it costs to be woken.
    fn default() -> Self {
        Self::For(DEFAULT_SPIN)
    }
}

/// How a runner runs its graph.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct RunOptions {
    pub(super) mode: Mode,
    pub(super) priority: Priority,
    pub(super) ready_order: ReadyOrder,
    pub(super) split_threshold: usize,
    pub(super) worker_limit: usize,
    pub(super) timeout: Option<Duration>,
    pub(super) report_deadline_only: bool,
    pub(super) keep_going: bool,
    pub(super) measure_costs: bool,
}

impl Default for RunOptions {
    fn default() -> Self {
        Self {
            mode: Mode::Auto,
            priority: Priority::Normal,
            ready_order: ReadyOrder::Fifo,
            split_threshold: usize::MAX,
            worker_limit: usize::MAX,
            timeout: None,
            report_deadline_only: false,
            keep_going: false,
            measure_costs: true,
        }
    }
}

impl RunOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Forces a plain loop or dependency tracking. The default is [`Mode::Auto`].
    pub fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// Says which runs the workers help first. The default is [`Priority::Normal`]. A nested run has that of the
    /// outermost.
    pub fn priority(self, priority: Priority) -> Self {
        Self { priority, ..self }
    }

    /// Chooses the ready queue. The default is [`ReadyOrder::Fifo`].
    pub fn ready_order(self, ready_order: ReadyOrder) -> Self {
        Self { ready_order, ..self }
    }

    /// Makes a thread offer half of its ready nodes whenever it holds more than this many, however cheap they are.
    /// By default only cost decides.
    pub fn split_threshold(self, split_threshold: usize) -> Self {
        Self { split_threshold, ..self }
    }

    /// The most threads that may work on the run at once, with its loops and nested runs. The caller counts, and
    /// always works, so 0 means 1. By default it is the whole pool.
    pub fn worker_limit(self, threads: usize) -> Self {
        Self { worker_limit: threads.max(1), ..self }
    }

    /// Gives each run a deadline this long after its start.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Lets a late run finish and succeed. The runner's `overrun` then tells how late it was.
    pub fn report_deadline_only(self, report_deadline_only: bool) -> Self {
        Self { report_deadline_only, ..self }
    }

    /// After a task fails, runs every task that does not depend on it. The run still returns the first error.
    pub fn keep_going(self, keep_going: bool) -> Self {
        Self { keep_going, ..self }
    }

    /// Whether runs look at the clock, to learn what each node costs and to share nodes that prove heavier than that,
    /// which is the default. If not, hints alone decide, and a node without one counts as heavy.
    pub fn measure_costs(self, measure_costs: bool) -> Self {
        Self { measure_costs, ..self }
    }
}
