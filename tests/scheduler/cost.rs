//! Work is shared by its cost. `src/sched/policy` tests the policy itself, with made-up times.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use thunkrt::RunOptions;
use thunkrt::tasks::TaskGraph;

use crate::support::{Meeting, build, eventually, pool};

#[test]
fn four_heavy_tasks_run_side_by_side_from_the_first_run() {
    let (everyone, mut graph) = (Meeting::of(4), TaskGraph::new());
    for _ in 0..4 {
        graph.task("heavy", (), |(), _| {
            everyone.attend();
            std::thread::sleep(Duration::from_millis(1));
        });
    }
    graph.build(&pool(4)).unwrap().run(&()).unwrap();
}

#[test]
fn tasks_that_are_hinted_to_be_cheap_stay_on_the_caller() {
    let mut graph = TaskGraph::new();
    for _ in 0..100 {
        let task = graph.task("cheap", (), |(), task| assert_eq!(task.participant(), 0));
        graph.cost_hint(task, Duration::from_nanos(5));
    }
    let mut runner = build(graph, &pool(3), RunOptions::default().measure_costs(false));
    (0..200).for_each(|_| runner.run(&()).unwrap());
}

#[test]
fn timing_finds_out_when_the_work_changes() {
    let (shared, mut graph) = (AtomicBool::new(false), TaskGraph::<Duration>::new());
    let tasks = [(); 2].map(|()| {
        graph.task("varying", (), |(), task| {
            shared.fetch_or(task.participant() > 0, Relaxed);
            if !task.context().is_zero() {
                std::thread::sleep(*task.context());
            }
        })
    });
    let mut runner = graph.build(&pool(2)).unwrap();
    assert_eq!(runner.cost(tasks[0]), None);
    let heavy = Duration::from_millis(2);
    for _ in 0..2 {
        // A busy machine can only make tasks seem dearer, so these loops wait rather than count.
        eventually("a low cost", || {
            runner.run(&Duration::ZERO).unwrap();
            tasks.iter().all(|&task| runner.cost(task).is_some_and(|cost| cost <= heavy / 100))
        });
        (0..20).for_each(|_| runner.run(&Duration::ZERO).unwrap());
        (0..12).for_each(|_| runner.run(&heavy).unwrap());
        assert!(runner.cost(tasks[0]).unwrap() >= heavy / 2);
        shared.store(false, Relaxed);
        eventually("sharing", || {
            runner.run(&heavy).unwrap();
            shared.load(Relaxed)
        });
    }
}

#[test]
fn a_cost_never_falls_below_its_hint() {
    let mut graph = TaskGraph::new();
    let tasks = [(); 2].map(|()| graph.task("quiet", (), |(), _| ()));
    graph.cost_hint(tasks[0], Duration::from_micros(300));
    let mut runner = graph.build(&pool(2)).unwrap();
    (0..2000).for_each(|_| runner.run(&()).unwrap());
    assert!(runner.cost(tasks[0]).unwrap() >= Duration::from_micros(300));
    assert!(runner.cost(tasks[1]).is_some());
}
