//! Criterion benchmarks of building graphs, ready queues, waking, parallel loops and runs.

mod support;

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use criterion::{BenchmarkId, Criterion, Throughput};
use support::{Random, compute};
use thunkrt::graph::{ExecutionGraph, Resource, ResourceKind, ResourceUse};
use thunkrt::tasks::{GraphRunner, TaskGraph};
use thunkrt::{Mode, Pool, ReadyOrder, RunOptions, Spin};

fn two_threads(spin: Spin) -> Pool {
    Pool::builder().threads(2).spin(spin).build().unwrap()
}

fn prepare<'env>(graph: TaskGraph<'env>, pool: &Pool, options: RunOptions) -> GraphRunner<'env> {
    let mut runner = graph.build(pool).unwrap();
    runner.set_options(options);
    runner
}

fn tracked() -> RunOptions {
    RunOptions::default().mode(Mode::Graph)
}

fn building(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("build");
    for count in [100, 10_000] {
        let operations = support::arena_operations(count);
        group.throughput(Throughput::Elements(count as u64));
        group.bench_function(BenchmarkId::new("graph", count), |b| b.iter(|| ExecutionGraph::new(&operations)));
        let graph = ExecutionGraph::new(&operations).unwrap();
        group.bench_function(BenchmarkId::new("priorities", count), |b| b.iter(|| graph.priorities()));
    }
}

/// Empty independent tasks: each is pushed and popped, and with a threshold of 0 the queue is split as well.
fn queues(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("queue");
    for order in [ReadyOrder::Fifo, ReadyOrder::Lifo, ReadyOrder::Descendants, ReadyOrder::CriticalPath] {
        for (name, pool, threshold) in [("pop", Pool::inline(), usize::MAX), ("split", two_threads(Spin::Always), 0)] {
            for count in [16, 1024] {
                let mut graph = TaskGraph::new();
                for _ in 0..count {
                    graph.task("", (), |(), _| ());
                }
                let mut runner = prepare(graph, &pool, tracked().ready_order(order).split_threshold(threshold));
                group.throughput(Throughput::Elements(count));
                group.bench_function(format!("{order:?}/{name}/{count}"), |b| b.iter(|| runner.run(&()).unwrap()));
            }
        }
    }
}

/// A run whose first task spins until a worker has started the second.
fn waking(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("wake");
    for (name, spin, rest) in [("spinning", Spin::Always, 0), ("parked", Spin::None, 100)] {
        let arrived = AtomicBool::new(false);
        let mut graph = TaskGraph::new();
        graph.task("wait", (), |(), _| {
            while !arrived.swap(false, Relaxed) {
                std::hint::spin_loop();
            }
        });
        graph.task("arrive", (), |(), _| arrived.store(true, Relaxed));
        let mut runner = prepare(graph, &two_threads(spin), tracked().measure_costs(false));
        let mut timed_run = |_| {
            std::thread::sleep(Duration::from_micros(rest));
            let start = Instant::now();
            runner.run(&()).unwrap();
            start.elapsed()
        };
        group.bench_function(name, |b| b.iter_custom(|runs| (0..runs).map(&mut timed_run).sum()));
    }
}

/// One task with a loop of 16 chunks.
fn loops(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("loop");
    for micros in [0, 5, 50] {
        for threads in [1, 2] {
            let mut graph = TaskGraph::new();
            graph.task("", (), |(), task| {
                task.parallel_for(16, Duration::from_micros(micros.max(5).into()), |chunks, _| {
                    compute(chunks.len() as u32 * 40 * micros)
                })
            });
            let mut runner = prepare(graph, &two_threads(Spin::default()), RunOptions::default().worker_limit(threads));
            group.bench_function(format!("{micros}us/{threads}"), |b| b.iter(|| runner.run(&()).unwrap()));
        }
    }
}

/// XLA's benchmark graph: each task adds a random slice of one buffer into a random slice of another.
fn random_adds(count: usize, token: bool, late: bool) -> TaskGraph<'static> {
    let (mut graph, mut random) = (TaskGraph::new(), Random(7));
    let (source, sums) = (graph.buffer("source", [1_i32; 1024]), graph.buffer("sums", [0_i32; 1024]));
    let token = token.then_some(ResourceUse::write(Resource::new(ResourceKind::Token, 0)));
    fn add((source, sums, _): (&[i32], &mut [i32], Option<()>)) {
        sums.iter_mut().zip(source).for_each(|(sum, term)| *sum = sum.wrapping_add(*term));
    }
    for _ in 0..count {
        let [from, to] =
            [(); 2].map(|()| random.below(1024)).map(|start| start..1024.min(start + 32 + random.below(33)));
        let uses = (source.read().range(from), sums.write().range(to), token);
        if late {
            graph.deferred_task("", uses, |mut handle, _| {
                rayon::spawn(move || {
                    handle.access(add);
                    handle.complete();
                });
            });
        } else {
            graph.task("", uses, |views, _| add(views));
        }
    }
    graph
}

fn runs(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("random_add");
    let (inline, pool) = (Pool::inline(), two_threads(Spin::default()));
    for count in [1, 8, 64, 512] {
        group.throughput(Throughput::Elements(count as u64));
        let create = || black_box(random_adds(count, false, false).build(&inline));
        group.bench_function(BenchmarkId::new("create", count), |b| b.iter(create));
        for (name, graph, pool, options) in [
            ("sequential", random_adds(count, true, false), &inline, RunOptions::default()),
            ("sync", random_adds(count, false, false), &inline, tracked()),
            ("auto", random_adds(count, false, false), &pool, RunOptions::default()),
            ("async", random_adds(count, false, true), &pool, tracked()),
        ] {
            let mut runner = prepare(graph, pool, options);
            group.bench_function(BenchmarkId::new(name, count), |b| b.iter(|| runner.run(&()).unwrap()));
        }
    }
}

fn main() {
    let brief =
        Criterion::default().warm_up_time(Duration::from_millis(100)).measurement_time(Duration::from_millis(400));
    let mut criterion = brief.sample_size(20).nresamples(2000).configure_from_args();
    [building, queues, waking, loops, runs].into_iter().for_each(|group| group(&mut criterion));
    criterion.final_summary();
}
