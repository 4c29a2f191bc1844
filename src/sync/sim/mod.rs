//! A simulated machine with many cores, on which the shipped scheduler runs under `cfg(thunkrt_sim)`.
//!
//! Each thread is a coroutine with a core and a virtual clock of its own, and the one whose clock is earliest runs. An
//! access to shared memory moves its thread's clock by what the cache line costs to fetch. So a simulation takes one
//! real thread, and gives the same times on every host. `docs/many-cores.md` says what the model leaves out.
//!
//! This is for the project's own benchmarks, and is not a stable interface.

pub(crate) mod atomic;
mod cache;
pub(crate) mod futex;
mod machine;
pub(crate) mod thread;
mod time;

use std::panic::Location;
use std::time::Duration;

pub(crate) use cache::Access;
pub(crate) use machine::touch;
pub use machine::{MAX_CORES, run};
pub use time::Instant;

/// Virtual time is counted in these, since an access that hits the cache takes less than a nanosecond.
type Picoseconds = u64;

fn picoseconds(nanoseconds: f64) -> Picoseconds {
    (nanoseconds * 1e3) as Picoseconds
}

/// What each thing takes on the simulated machine, in nanoseconds.
#[derive(Clone, Copy, Debug)]
pub struct Prices {
    /// An access to a line that the core has, with the instructions around it.
    pub hit: f64,
    /// Reading a line that another core has written.
    pub read_miss: f64,
    /// The same in a loop over many lines, whose misses overlap. A line also serves one reader in this time.
    pub scan_miss: f64,
    /// How much of a read miss is hidden if it follows a computation, whose end the core runs ahead of.
    pub run_ahead: f64,
    /// Taking a line from the cores that have it, to write it.
    pub write_miss: f64,
    /// A read-modify-write of a line that the core has.
    pub update: f64,
    /// A `SeqCst` fence with no store to wait for.
    pub fence: f64,
    /// One turn of a busy wait.
    pub pause: f64,
    /// A reading of the clock.
    pub clock: f64,
    /// A system call that neither sleeps nor wakes a thread.
    pub system_call: f64,
    /// The call that wakes a sleeping thread, for the thread that makes it.
    pub wake_call: f64,
    /// From the start of that call until the woken thread runs.
    pub wake_latency: f64,
    /// By how much a sleep outlasts its timeout.
    pub oversleep: f64,
}

/// The time that threads have waited for cache lines at one place in the source.
#[derive(Clone, Copy, Debug)]
pub struct Stall {
    /// The access.
    pub place: &'static Location<'static>,
    /// How often it had to fetch its line.
    pub misses: u64,
    /// The time until the lines came, over all cores.
    pub time: Duration,
}

/// Keeps this thread's core busy with a task's own work.
pub fn compute(nanoseconds: f64) {
    wait(nanoseconds);
    machine::with(|machine| machine.cache.run_ahead(machine.current, nanoseconds));
}

/// Lets time pass, with nothing overlapping it.
pub fn wait(nanoseconds: f64) {
    machine::with(|machine| machine.spend(picoseconds(nanoseconds)));
    // What the caller does next may be seen by other threads, so those that are behind must catch up first.
    machine::wait_for_turn();
}

/// The stalls since the last call, the longest first.
pub fn take_stalls() -> Vec<Stall> {
    machine::with(|machine| machine.cache.take_stalls())
}

/// One turn of a busy wait.
pub(crate) fn pause() {
    wait(machine::with(|machine| machine.prices.pause));
}
