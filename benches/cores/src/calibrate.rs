//! Measures the simulator's prices on this machine, between its first core and its last.

use std::hint::{black_box, spin_loop};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicUsize, fence};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use core_affinity::CoreId;

use crate::measure::median;
use crate::support::{Random, compute};

const SAMPLES: usize = 51;
/// A sample reads this many lines, as a scan of a run's seats does.
const LINES: usize = 64;
/// A core that has been idle for this long has gone to sleep, as between the blocks of an audio callback.
const IDLE: Duration = Duration::from_millis(1);

/// A word that is too far from any other for a prefetcher to fetch both.
#[derive(Default)]
#[repr(align(256))]
struct Line(AtomicUsize);

type Lines = [Line; LINES];

impl Line {
    fn wait_for(&self, value: usize) {
        while self.0.load(Acquire) != value {}
    }
}

/// Two cores to measure between, if the machine has as many.
pub fn two_cores() -> Option<[CoreId; 2]> {
    let all = core_affinity::get_core_ids().filter(|cores| cores.len() > 1)?;
    Some([all[0], all[all.len() - 1]])
}

/// In the form that the simulator reads.
fn list(prices: &[(&str, f64)]) -> String {
    prices.iter().map(|(name, price)| format!("{name}={:.1}", price.max(0.1))).collect::<Vec<_>>().join(",")
}

/// The prices that do not depend on how far apart the cores are.
pub fn fixed_prices(cores: [CoreId; 2]) -> String {
    let word = Line::default();
    let (wake_call, wake_latency) = wake(cores);
    list(&[
        ("hit", repeated(|| _ = black_box(black_box(&word).0.load(Relaxed)))),
        ("update", repeated(|| _ = black_box(&word).0.fetch_add(1, AcqRel))),
        ("fence", repeated(|| fence(black_box(SeqCst)))),
        ("pause", repeated(spin_loop)),
        ("clock", repeated(|| _ = black_box(Instant::now()))),
        ("system_call", repeated(thread::yield_now)),
        ("wake_call", wake_call),
        ("wake_latency", wake_latency),
        ("oversleep", median((0..21).map(|_| nanoseconds(|| thread::sleep(IDLE)))) - IDLE.as_nanos() as f64),
    ])
}

/// What it takes to move a line between the cores. A virtual machine's host changes this from moment to moment.
pub struct Distance {
    read_miss: f64,
    scan_miss: f64,
    /// What a miss adds to a computation that does not depend on it.
    exposed: f64,
    message: f64,
}

impl Distance {
    pub fn measure(cores: [CoreId; 2]) -> Self {
        let chase = |lines: &Lines| _ = black_box((0..LINES).fold(0, |index, _| lines[index].0.load(Relaxed)));
        let scan = |lines: &Lines| _ = black_box(lines.iter().any(|line| line.0.load(Relaxed) == LINES));
        let among_work = |lines: &Lines| {
            // The triangular numbers reach every line once, in an order that no prefetcher follows.
            for index in (0..LINES).map(|step| step * (step + 1) / 2 % LINES) {
                compute(black_box(600));
                black_box(lines[index].0.load(Relaxed));
            }
        };
        Self {
            read_miss: miss_time(cores, chase),
            scan_miss: miss_time(cores, scan),
            exposed: miss_time(cores, among_work),
            message: message(cores),
        }
    }

    pub fn is_like(&self, other: &Self) -> bool {
        let pairs = [(self.read_miss, other.read_miss), (self.message, other.message)];
        pairs.iter().all(|(ours, theirs)| (0.75..1.33).contains(&(ours / theirs)))
    }

    pub fn prices(&self) -> String {
        // A message takes one write miss and one read miss.
        let write_miss = (self.message - self.read_miss).max(self.scan_miss);
        list(&[
            ("read_miss", self.read_miss),
            ("scan_miss", self.scan_miss),
            ("run_ahead", self.read_miss - self.exposed),
            ("write_miss", write_miss),
        ])
    }
}

fn nanoseconds(action: impl FnOnce()) -> f64 {
    let began = Instant::now();
    action();
    began.elapsed().as_nanos() as f64
}

/// The time of one `action` among many.
fn repeated(mut action: impl FnMut()) -> f64 {
    const TIMES: usize = 1000;
    median((0..21).map(|_| nanoseconds(|| (0..TIMES).for_each(|_| action())))) / TIMES as f64
}

/// Runs `first` and `second` at once, each on its core. The first is given the second's thread.
fn on_two_cores<R: Send>(
    cores: [CoreId; 2],
    first: impl FnOnce(&Thread) -> R + Send,
    second: impl FnOnce() + Send,
) -> R {
    let pin = |core| assert!(core_affinity::set_for_current(core), "cannot pin a thread");
    thread::scope(|scope| {
        let second = scope.spawn(|| {
            pin(cores[1]);
            second();
        });
        let first = scope.spawn(move || {
            pin(cores[0]);
            first(second.thread())
        });
        first.join().expect("the measurement does not panic")
    })
}

/// The time from a store on one core until a spinning load on the other sees it.
fn message(cores: [CoreId; 2]) -> f64 {
    const TRIPS: usize = 20;
    let (there, back) = (Line::default(), Line::default());
    let trip = |number| {
        there.0.store(number, Release);
        back.wait_for(number);
    };
    let sample = |sample| nanoseconds(|| (1..=TRIPS).for_each(|number| trip(sample * TRIPS + number)));
    let answer = |number| {
        there.wait_for(number);
        back.0.store(number, Release);
    };
    on_two_cores(cores, |_| median((0..SAMPLES).map(sample)), || (1..=SAMPLES * TRIPS).for_each(answer))
        / (2 * TRIPS) as f64
}

/// How much longer `read` takes for each line if the other core has written them. Each holds the index of another.
fn miss_time(cores: [CoreId; 2], read: impl Fn(&Lines) + Sync) -> f64 {
    let (lines, turn) = ([(); LINES].map(|()| Line::default()), Line::default());
    let write = || {
        let (mut next, mut random): (Vec<_>, _) = ((0..LINES).collect(), Random(1));
        for sample in 0..SAMPLES {
            // Sattolo's shuffle of the identity is one cycle through all the lines.
            next.sort_unstable();
            (1..LINES).rev().for_each(|last| next.swap(last, random.below(last)));
            turn.wait_for(2 * sample);
            lines.iter().zip(&next).for_each(|(line, &next)| line.0.store(next, Relaxed));
            turn.0.store(2 * sample + 1, Release);
        }
    };
    let sample = |sample| {
        turn.wait_for(2 * sample + 1);
        let time = (nanoseconds(|| read(&lines)) - nanoseconds(|| read(&lines))) / LINES as f64;
        turn.0.store(2 * sample + 2, Release);
        time
    };
    on_two_cores(cores, |_| median((0..SAMPLES).map(sample)), write)
}

/// What waking a thread takes for the waker, and how long it is until the thread runs.
fn wake(cores: [CoreId; 2]) -> (f64, f64) {
    let (called, answered) = (Line::default(), Line::default());
    let sleep = || {
        for number in 1..=SAMPLES {
            while called.0.load(Acquire) != number {
                thread::park();
            }
            answered.0.store(number, Release);
        }
    };
    let call = |sleeper: &Thread, number| {
        let idle_since = Instant::now();
        while idle_since.elapsed() < IDLE {}
        called.0.store(number, Release);
        let call = nanoseconds(|| sleeper.unpark());
        (call, call + nanoseconds(|| answered.wait_for(number)))
    };
    let times: Vec<_> =
        on_two_cores(cores, |sleeper| (1..=SAMPLES).map(|number| call(sleeper, number)).collect(), sleep);
    (median(times.iter().map(|time| time.0)), median(times.iter().map(|time| time.1)))
}
