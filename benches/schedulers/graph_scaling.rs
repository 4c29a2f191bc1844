//! Compares building graphs of a million and of 100,000 operations, and fails above 15 times the time or the memory.
//! An argument selects the cases whose name contains it.

mod support;

use std::hint::black_box;
use std::process::ExitCode;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use support::{BYTES, COUNTING, PEAK_BYTES, Random};
use thunkrt::Pool;
use thunkrt::graph::{BufferUse, ExecutionGraph, Uses};
use thunkrt::tasks::TaskGraph;

#[global_allocator]
static ALLOCATOR: support::Counting = support::Counting;

const SIZES: [usize; 2] = [100_000, 1_000_000];

/// Each operation writes a new slice of one allocation, and reads two of the latest thousand.
fn growing_operations(count: usize) -> Vec<Uses> {
    let mut random = Random(2);
    let operation = |index: usize| {
        let mut uses = Uses::default();
        for earlier in [(); 2].map(|()| index.saturating_sub(1 + random.below(1000))) {
            uses.buffer(BufferUse::read(0, earlier..earlier + 1));
        }
        uses.buffer(BufferUse::write(0, index..index + 1));
        uses
    };
    (0..count).map(operation).collect()
}

fn closure_graph(count: usize) {
    let (mut graph, mut random) = (TaskGraph::<()>::new(), Random(3));
    let buffers: Vec<_> = (0..1000).map(|_| graph.buffer("", [0_u32])).collect();
    for index in 0..count {
        let [first, second] = [(); 2].map(|()| buffers[(index + 999 - random.below(64)) % 1000].read());
        graph.task("", (first, second, buffers[index % 1000].write()), |(a, b, sum), _| sum[0] = a[0] + b[0]);
    }
    black_box(graph.build(&Pool::inline()).unwrap());
}

/// `build` is given an index into `SIZES`.
fn compare(name: &str, build: impl Fn(usize)) -> bool {
    if std::env::args().skip(1).any(|filter| !filter.starts_with("--") && !name.contains(&filter)) {
        return true;
    }
    let seconds = |size| {
        let start = Instant::now();
        build(size);
        start.elapsed().as_secs_f64()
    };
    let mut pairs = [(); 9].map(|()| [seconds(0), seconds(1)]);
    pairs.sort_by(|a, b| (a[1] / a[0]).total_cmp(&(b[1] / b[0])));
    let [small, large] = pairs[4];
    let [small_bytes, large_bytes] = [0, 1].map(|size| {
        BYTES.store(0, Relaxed);
        PEAK_BYTES.store(0, Relaxed);
        COUNTING.store(true, Relaxed);
        build(size);
        COUNTING.store(false, Relaxed);
        PEAK_BYTES.load(Relaxed) as f64
    });
    let (time, memory) = (large / small, large_bytes / small_bytes);
    println!(
        "{name}: a million take {large:.2} s and {:.0} MB, which is {time:.1} and {memory:.1} times what 100,000 take",
        large_bytes / 1e6
    );
    time <= 15.0 && memory <= 15.0
}

fn main() -> ExitCode {
    let operations = |name, make: fn(usize) -> Vec<Uses>| {
        let lists = SIZES.map(make);
        compare(name, |size| drop(black_box(ExecutionGraph::new(&lists[size]).unwrap())))
    };
    let linear = operations("reused arena", support::arena_operations)
        & operations("growing arena", growing_operations)
        & compare("closure graph and runner", |size| closure_graph(SIZES[size]));
    if linear { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
