//! Parallel loops and nested runs.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use thunkrt::tasks::{GraphRunner, Task, TaskGraph};
use thunkrt::{Pool, RunError};

use crate::support::{Meeting, build, eager, pool};

const HEAVY: Duration = Duration::from_secs(1);

fn in_task(pool: &Pool, mut body: impl FnMut(&Task<'_, ()>) -> Result<(), RunError> + Send) {
    let mut graph = TaskGraph::new();
    graph.task("loop", (), |(), task| body(task));
    graph.build(pool).unwrap().run(&()).unwrap();
}

#[test]
fn every_element_is_visited_once_by_a_thread_with_an_index_of_its_own() {
    for threads in [1, 2, 7] {
        let busy: Vec<_> = (0..threads).map(|_| AtomicBool::new(false)).collect();
        in_task(&pool(threads), |task| {
            for (len, cost) in [0, 1, 2, 13, 1000]
                .into_iter()
                .flat_map(|len| [Duration::ZERO, Duration::from_micros(5), HEAVY, Duration::MAX].map(|c| (len, c)))
            {
                let mut data = vec![0; len];
                task.parallel_chunks(&mut data, 3, cost, |first, piece| {
                    piece.iter_mut().zip(first..).for_each(|(element, index)| *element += index + 1);
                })?;
                assert!(data.into_iter().eq(1..=len));
                task.parallel_for(len, cost, |_, participant| {
                    assert!(!busy[participant].swap(true, Relaxed));
                    std::thread::yield_now();
                    busy[participant].store(false, Relaxed);
                })?;
            }
            Ok(())
        });
    }
}

#[test]
fn a_loop_may_have_more_chunks_than_fit_in_32_bits() {
    let covered = AtomicUsize::new(0);
    let count = |chunks: std::ops::Range<usize>, _| _ = covered.fetch_add(chunks.len(), Relaxed);
    in_task(&pool(2), |task| task.parallel_for(usize::MAX, Duration::from_millis(1), count));
    assert_eq!(covered.into_inner(), usize::MAX);
}

#[test]
fn a_loop_that_is_cheap_or_alone_is_one_range() {
    for (threads, cost) in [(4, Duration::from_micros(1)), (1, HEAVY)] {
        let ranges = Mutex::new(Vec::new());
        in_task(&pool(threads), |task| {
            task.parallel_for(64, cost, |range, _| ranges.lock().unwrap().push((range.start, range.end)))
        });
        assert_eq!(ranges.into_inner().unwrap(), [(0, 64)]);
    }
}

#[test]
fn each_thread_starts_every_loop_on_the_same_part() {
    let everyone = Meeting::of(3);
    in_task(&pool(3), |task| {
        (0..10).try_for_each(|_| {
            let begun = [const { AtomicBool::new(false) }; 3];
            task.parallel_for(30, HEAVY, |range, participant| {
                if !begun[participant].swap(true, Relaxed) {
                    everyone.attend();
                    assert_eq!(range.start, 10 * participant);
                }
            })
        })
    });
}

/// A tree of nested runs whose 2^depth leaves each call `leaf`.
fn nested<'env>(pool: &Pool, depth: u32, leaf: &'env (dyn Fn() + Sync)) -> GraphRunner<'env> {
    let mut graph = TaskGraph::new();
    for _ in 0..2 {
        let mut inner = (depth > 1).then(|| nested(pool, depth - 1, leaf));
        graph.task("level", (), move |(), task| match &mut inner {
            Some(inner) => inner.run_within(task.as_parent(), &()),
            None => task.parallel_for(1, HEAVY, |_, _| leaf()),
        });
    }
    build(graph, pool, eager())
}

#[test]
fn nested_runs_finish_on_any_pool_and_can_use_all_of_it() {
    for threads in [1, 2, 3] {
        let leaves = AtomicUsize::new(0);
        let count = || _ = leaves.fetch_add(1, Relaxed);
        let mut runner = nested(&pool(threads), 4, &count);
        (0..20).for_each(|_| runner.run(&()).unwrap());
        assert_eq!(leaves.load(Relaxed), 20 * 16);
    }
    let everyone = Meeting::of(8);
    nested(&pool(8), 3, &|| everyone.attend()).run(&()).unwrap();
}

#[test]
fn the_worker_limit_is_exact_through_nested_runs() {
    let pool = pool(6);
    for limit in [1, 2, 3] {
        let (inside, most) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let leaf = || {
            most.fetch_max(inside.fetch_add(1, Relaxed) + 1, Relaxed);
            std::thread::sleep(std::time::Duration::from_micros(300));
            inside.fetch_sub(1, Relaxed);
        };
        let mut runner = nested(&pool, 3, &leaf);
        // Workers that the first run brought in must not help the later ones.
        runner.run(&()).unwrap();
        most.store(0, Relaxed);
        runner.set_options(eager().worker_limit(limit));
        for run in 0.. {
            runner.run(&()).unwrap();
            if run >= 5 && most.load(Relaxed) >= limit {
                break;
            }
        }
        assert_eq!(most.load(Relaxed), limit);
    }
}
