//! Eight callers share a pool of sixteen workers. They run closure graphs and tensor programs, with failures, panics,
//! cancels, deadlines and hot swaps, and check every result. A hang fails the test, and so does growth in memory.
//!
//! `THUNKRT_SOAK_SECONDS=600` makes it last that long. With `--nocapture` it reports after each lap.
#![cfg(feature = "compiler")]

mod caller;
mod memory;
#[path = "../scheduler/model.rs"]
mod model;
mod programs;
mod spinning;
#[path = "../scheduler/support.rs"]
#[expect(dead_code, reason = "the scheduler's tests use the rest")]
mod support;

use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, ScopedJoinHandle};
use std::time::{Duration, Instant};

use thunkrt::tasks::TaskGraph;

use self::caller::{Caller, Shared};
use self::memory::Usage;

const CALLERS: usize = 8;
const WORKERS: usize = 16;

const FEWEST_LAPS: u32 = 4;
const LONGEST_LAP: Duration = Duration::from_secs(30);

/// A caller that finishes no run in this time has hung.
const PATIENCE: Duration = Duration::from_secs(180);

/// Each test here watches the whole process, so they take turns.
fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Counts the time for which the process has been allowed to run. A suspension counts as one late tick.
#[derive(Default)]
struct Clock(Duration);

impl Clock {
    const TICK: Duration = Duration::from_millis(50);

    fn tick(&mut self) -> Duration {
        let began = Instant::now();
        thread::sleep(Self::TICK);
        self.0 += began.elapsed().min(4 * Self::TICK);
        self.0
    }
}

/// Lets the callers run until the clock shows `end`, and watches them until they have stopped.
fn lap(callers: &mut [Caller<'_>], progress: &[AtomicU64], clock: &mut Clock, end: Duration) {
    let stop = AtomicBool::new(false);
    thread::scope(|scope| {
        let threads: Vec<_> = callers.iter_mut().map(|caller| scope.spawn(|| caller.run_until(&stop))).collect();
        let mut last_seen = vec![(u64::MAX, clock.0); threads.len()];
        while !threads.iter().all(ScopedJoinHandle::is_finished) {
            let now = clock.tick();
            stop.store(now >= end || threads.iter().any(ScopedJoinHandle::is_finished), Relaxed);
            for (number, (thread, (runs, since))) in threads.iter().zip(&mut last_seen).enumerate() {
                if std::mem::replace(runs, progress[number].load(Relaxed)) != *runs {
                    *since = now;
                } else if now - *since > PATIENCE && !thread.is_finished() {
                    // A panic would wait for the thread. An abort also leaves the stacks in a core file.
                    let _ = writeln!(std::io::stderr(), "caller {number} has hung after {runs} runs");
                    std::process::abort();
                }
            }
        }
        threads.into_iter().for_each(|thread| thread.join().unwrap());
    });
}

#[test]
fn many_callers_get_right_results_in_steady_memory() {
    let _turn = alone();
    let seconds = std::env::var("THUNKRT_SOAK_SECONDS").map_or(4, |text| text.parse().expect("a number of seconds"));
    let length = Duration::from_secs(seconds);
    let laps = FEWEST_LAPS.max(length.div_duration_f64(LONGEST_LAP) as u32);

    let shared = Shared::new(support::pool(1 + WORKERS));
    // A pool keeps a little for each runner of the most that it has had at once. That peak is reached here, by design
    // and not by chance in some late lap.
    let most_runners = CALLERS * caller::MOST_RUNNERS;
    drop((0..most_runners).map(|_| TaskGraph::<()>::new().build(&shared.pool).unwrap()).collect::<Vec<_>>());
    let progress = [const { AtomicU64::new(0) }; CALLERS];
    let mut callers: Vec<_> = (0..).zip(&progress).map(|(seed, runs)| Caller::new(&shared, seed, runs)).collect();

    let (mut clock, mut usages) = (Clock::default(), Vec::with_capacity(laps as usize));
    for number in 1..=laps {
        lap(&mut callers, &progress, &mut clock, length * number / laps);
        shared.settle();
        usages.push(Usage::now());
        println!("{:.0} s: {}; {}", clock.0.as_secs_f64(), shared.tally, usages[usages.len() - 1]);
    }
    shared.tally.assert_everything_happened();
    // The first laps fill caches and free lists.
    usages[usages.len() - 1].assert_no_growth_since(&usages[usages.len() / 4]);
}
