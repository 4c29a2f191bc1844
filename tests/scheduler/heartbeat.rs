//! Work that proves heavier than forecast gets help in the same run.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use thunkrt::tasks::{GraphRunner, Task, TaskGraph};
use thunkrt::{Mode, RunOptions};

use crate::support::{Slog, build, pool};

/// A run is silent unless it is given work.
type Block = Option<Slog>;

fn play(task: &Task<'_, Block>) {
    if let Some(slog) = task.context() {
        slog.work(task.participant());
    }
}

/// Enough for the costs to have been learnt, and for any forecast to be that sharing does not pay.
const SILENT_RUNS: usize = 200;

fn is_helped_after_silence(runner: &mut GraphRunner<'_, Block>) -> bool {
    (0..SILENT_RUNS).for_each(|_| runner.run(&None).unwrap());
    let heavy = Some(Slog::default());
    runner.run(&heavy).unwrap();
    heavy.is_some_and(|slog| slog.is_helped())
}

#[test]
fn the_first_heavy_run_after_a_silence_gets_help_wherever_its_heavy_tasks_begin() {
    for (mode, silent) in [(Mode::Auto, 0), (Mode::Auto, 40), (Mode::Graph, 0), (Mode::Graph, 40)] {
        let mut graph = TaskGraph::new();
        (0..silent).for_each(|_| _ = graph.task("silent", (), |(), _| ()));
        (0..400).for_each(|_| _ = graph.task("track", (), |(), task| play(task)));
        let mut runner = build(graph, &pool(2), RunOptions::default().mode(mode));
        assert!(is_helped_after_silence(&mut runner), "{mode:?} after {silent}");
    }
}

#[test]
fn so_does_a_heavy_run_of_a_group() {
    let mut graph = TaskGraph::new();
    graph.group_if(
        "on",
        (),
        |(), _| true,
        |graph| {
            (0..200).for_each(|_| _ = graph.task("track", (), |(), task| play(task)));
        },
    );
    assert!(is_helped_after_silence(&mut graph.build(&pool(2)).unwrap()));
}

#[test]
fn a_task_does_not_wait_behind_a_group_that_repeats_for_longer_than_it_used_to() {
    let (has_run, mut graph) = (AtomicBool::new(false), TaskGraph::<bool>::new());
    let goes_on = |waits: bool| waits && !has_run.load(Relaxed);
    graph.group_while(
        "wait",
        (),
        |(), task| goes_on(*task.context()),
        |graph| {
            graph.task("trip", (), |(), task| {
                assert!(task.trip() < 100_000, "the other task never ran");
                std::thread::sleep(Duration::from_micros(500));
            });
        },
    );
    graph.task("other", (), |(), task| has_run.store(*task.context(), Relaxed));
    let mut runner = graph.build(&pool(2)).unwrap();
    (0..SILENT_RUNS).for_each(|_| runner.run(&false).unwrap());
    runner.run(&true).unwrap();
}

/// Whether a loop of 512 heavy chunks that is said to cost `cost` gets help, in each of `runs` runs.
fn loops_are_helped(cost: Duration, runs: usize) -> Vec<bool> {
    let mut graph = TaskGraph::<Slog>::new();
    graph.task("loop", (), move |(), task| {
        let slog = task.context();
        // A long range counts as a few chunks, which keeps the test short.
        task.parallel_for(512, cost, |range, participant| range.take(16).for_each(|_| slog.work(participant)))
    });
    let mut runner = graph.build(&pool(2)).unwrap();
    let run = |_| {
        let slog = Slog::default();
        // By now the worker is asleep, and the stated cost is not worth waking it.
        std::thread::sleep(Duration::from_millis(5));
        runner.run(&slog).unwrap();
        slog.is_helped()
    };
    (0..runs).map(run).collect()
}

#[test]
fn a_loop_that_is_heavier_than_it_is_said_to_be_gets_help() {
    assert_eq!(loops_are_helped(Duration::from_micros(5), 1), [true]);
}

#[test]
fn a_loop_that_is_said_to_be_cheap_is_one_range_only_until_it_has_proved_heavy() {
    assert_eq!(loops_are_helped(Duration::ZERO, 3), [false, true, true]);
}
