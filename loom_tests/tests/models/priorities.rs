//! A worker leaves a run for a more urgent one, and what it held is not lost (P10).

use thunkrt::tasks::{TaskGraph, TaskId};
use thunkrt::{Pool, RunOptions};

use crate::support::{Meeting, Probe, build, counted, model, options, pool};

/// Starts a background run, which `finish` completes after its first task. While a worker is in that task, the caller
/// blocks on a run that needs the worker. The tasks that `finish` returns must not start until that run is over.
fn interrupt(
    pool: &Pool,
    options: RunOptions,
    finish: impl FnOnce(&mut TaskGraph<'static>, TaskId) -> Vec<(TaskId, Probe)>,
) {
    let [began, may_end, urgent] = [(); 3].map(|()| Meeting::of(2));
    let (mut background, in_first) = (TaskGraph::new(), (began.clone(), may_end.clone()));
    let first = background.task("first", (), move |(), _| {
        in_first.0.arrive();
        in_first.1.attend();
    });
    let (later, done) = (finish(&mut background, first), Meeting::of(2));
    let last = done.add_to(&mut background, 1)[0];
    later.iter().for_each(|(task, _)| background.edge(*task, last));
    let mut background = background.build(pool).unwrap();
    background.set_options(options);
    let background = background.start(());
    began.attend();

    let mut graph = TaskGraph::new();
    graph.task("release", (), |(), _| {
        may_end.arrive();
        urgent.attend();
    });
    graph.task("check", (), |(), _| {
        assert!(later.iter().all(|(_, runs)| runs.get() == 0));
        urgent.arrive();
    });
    build(graph, pool).run(&()).unwrap();
    // Nobody has polled the background run, so only the worker can have gone back to it.
    done.attend();
    assert!(later.iter().all(|(_, runs)| runs.get() == 1));
    drop(background);
}

#[test]
fn a_worker_leaves_its_offers_for_an_urgent_run_and_comes_back_to_them() {
    model(1, || interrupt(&pool(2), options(), |graph, _| (0..3).map(|_| counted(graph, &[])).collect()));
}

#[test]
fn a_worker_that_offers_more_keeps_what_was_left_in_its_seat() {
    model(1, || {
        interrupt(&pool(2), options(), |graph, _| {
            let forks = [(); 2].map(|()| counted(graph, &[]));
            [0, 0, 1, 1].map(|fork| counted(graph, &[&forks[fork]])).into()
        });
    });
}

#[test]
fn a_worker_leaves_a_plain_loop_for_an_urgent_run() {
    model(1, || {
        interrupt(&pool(2), RunOptions::default().measure_costs(false), |graph, first| {
            let second = counted(graph, &[]);
            graph.edge(first, second.0);
            vec![second]
        });
    });
}

#[test]
fn a_worker_that_leaves_makes_the_decrements_that_it_had_put_off() {
    model(1, || {
        interrupt(&pool(2), options(), |graph, first| {
            let [left, right] = [(); 2].map(|()| counted(graph, &[]));
            let join = counted(graph, &[&left, &right]);
            graph.edge(first, join.0);
            vec![left, right, join]
        });
    });
}
