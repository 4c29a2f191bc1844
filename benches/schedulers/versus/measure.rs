//! Checks and times one peer on one graph.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::Settings;
use crate::shapes::Shape;
use crate::support::{ALLOCATIONS, COUNTING, compute, percentile};

const WORKS: [(&str, u32); 4] = [("empty", 0), ("100ns", 64), ("1us", 640), ("10us", 6400)];
const CHECKING: u32 = u32::MAX;

static ITERATIONS: AtomicU32 = AtomicU32::new(0);
static VISITED: Mutex<Vec<usize>> = Mutex::new(Vec::new());

/// The work of every node of every peer.
#[inline(never)]
pub fn node(id: usize) {
    match ITERATIONS.load(Relaxed) {
        0 => {}
        CHECKING => note_visit(id),
        iterations => compute(iterations),
    }
}

#[cold]
#[inline(never)]
fn note_visit(id: usize) {
    VISITED.lock().unwrap().push(id);
}

fn check(shape: &Shape, run: &mut dyn FnMut()) {
    ITERATIONS.store(CHECKING, Relaxed);
    for _ in 0..20 {
        run();
        let visited = std::mem::take(&mut *VISITED.lock().unwrap());
        let mut done = vec![false; shape.predecessors.len()];
        for &id in &visited {
            assert!(!done[id] && shape.predecessors[id].iter().all(|&from| done[from]), "node {id} ran out of turn");
            done[id] = true;
        }
        assert_eq!(visited.len(), done.len(), "a node did not run");
    }
}

fn process_cpu_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes only `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &raw mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The median and 99th percentile of a run, the CPU time for each, and the CPU time afterwards.
fn round(paced: bool, run: &mut impl FnMut()) -> [u64; 4] {
    let warm_up = Instant::now();
    while warm_up.elapsed() < Duration::from_millis(10) {
        run();
    }
    let mut samples = vec![1; 100_000];
    let (cpu_before, start) = (process_cpu_ns(), Instant::now());
    let mut runs = 0;
    for sample in &mut samples[..if paced { 1000 } else { 100_000 }] {
        runs += 1;
        if paced {
            std::thread::sleep(Duration::from_millis(runs).saturating_sub(start.elapsed()));
        }
        let before = Instant::now();
        run();
        let after = Instant::now();
        *sample = (after - before).as_nanos() as u64;
        if !paced && runs >= 100 && after - start >= Duration::from_millis(100) {
            break;
        }
    }
    let cpu_after = process_cpu_ns();
    if paced {
        std::thread::sleep(Duration::from_millis(200));
    }
    let idle = process_cpu_ns() - cpu_after;
    let samples = &mut samples[..runs as usize];
    [percentile(samples, 50), percentile(samples, 99), (cpu_after - cpu_before) / runs, idle]
}

pub struct Peer<'a> {
    pub name: &'a str,
    pub version: &'a str,
    pub settings: &'a Settings,
}

impl Peer<'_> {
    /// Prints a line for each node size. If the peer has several `ways` of running a graph, each is
    /// tried, and the fastest is timed.
    pub fn measure(&self, shape: &Shape, ways: usize, mut run: impl FnMut(usize)) {
        (0..ways).for_each(|way| check(shape, &mut || run(way)));
        let paced = (shape.name == "forkjoin").then_some((WORKS[2], true));
        for ((work, iterations), paced) in WORKS.into_iter().map(|work| (work, false)).chain(paced) {
            let mode = if paced { "paced" } else { "hot" };
            if !self.settings.wants("--work", work) || !self.settings.wants("--mode", mode) {
                continue;
            }
            ITERATIONS.store(iterations, Relaxed);
            let way = if ways > 1 { fastest(ways, &mut run) } else { 0 };
            let rounds: Vec<_> = (0..self.settings.rounds).map(|_| round(paced, &mut || run(way))).collect();
            let [p50, p99, cpu, idle] = [0, 1, 2, 3]
                .map(|field| percentile(&mut rounds.iter().map(|round| round[field]).collect::<Vec<_>>(), 50));
            COUNTING.store(true, Relaxed);
            (0..10).for_each(|_| run(way));
            COUNTING.store(false, Relaxed);
            let allocations = ALLOCATIONS.swap(0, Relaxed) as f64 / 10.0;
            let idle = if paced { format!(r#","idle_cpu_ns":{idle}"#) } else { String::new() };
            println!(
                concat!(
                    r#"{{"peer":"{}","version":"{}","shape":"{}","work":"{}","mode":"{}","pinned":{},"#,
                    r#""p50_ns":{},"p99_ns":{},"cpu_ns":{},"new_per_run":{:.1}{}}}"#
                ),
                self.name, self.version, shape.name, work, mode, self.settings.pin, p50, p99, cpu, allocations, idle
            );
        }
    }
}

fn fastest(ways: usize, run: &mut dyn FnMut(usize)) -> usize {
    let mut times = vec![Vec::new(); ways];
    let start = Instant::now();
    while times[0].len() < 5 || start.elapsed() < Duration::from_millis(20) {
        for (way, times) in times.iter_mut().enumerate() {
            let before = Instant::now();
            run(way);
            times.push(before.elapsed().as_nanos() as u64);
        }
    }
    (0..ways).min_by_key(|&way| percentile(&mut times[way], 50)).expect("there is a way")
}
