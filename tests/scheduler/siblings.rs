//! Tasks that were made in a loop, which the scheduler holds, hands over and calls in bulk.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use thunkrt::tasks::TaskGraph;
use thunkrt::{Canceller, Mode, Pool, RunError, RunErrorKind, RunOptions};

use crate::support::{block_on, build, in_every_setting};

fn counts(runs: &[AtomicUsize]) -> Vec<usize> {
    runs.iter().map(|runs| runs.swap(0, Relaxed)).collect()
}

#[test]
fn every_branch_of_forks_of_any_width_runs_once_and_in_its_turn() {
    in_every_setting(|pool, options| {
        let widths = [1, 3, 4, 5, 64, 301];
        let done: Vec<_> = widths.iter().map(|_| AtomicUsize::new(0)).collect();
        let mut graph = TaskGraph::new();
        // The forks are side by side, so a thread can meet one while it holds the branches of another.
        for (&width, done) in widths.iter().zip(&done) {
            let fork = graph.task("fork", (), move |(), _| assert_eq!(done.swap(1, Relaxed), 0));
            let join = graph.task("join", (), move |(), _| assert_eq!(done.fetch_add(1, Relaxed), width + 1));
            for _ in 0..width {
                let branch = graph.task("branch", (), move |(), _| assert!(done.fetch_add(1, Relaxed) >= 1));
                graph.edge(fork, branch);
                graph.edge(branch, join);
            }
        }
        let mut runner = build(graph, pool, options);
        for _ in 0..20 {
            runner.run(&()).unwrap();
            assert_eq!(counts(&done), widths.map(|width| width + 2));
        }
    });
}

#[derive(Clone, Copy, PartialEq)]
enum Mishap {
    None,
    Error,
    Panic,
    Cancel,
}

#[test]
fn a_plain_loop_over_tasks_of_one_type_stops_at_the_task_that_says_so() {
    let (runs, canceller) = ([(); 6].map(|()| AtomicUsize::new(0)), OnceLock::<Canceller>::new());
    let mut graph = TaskGraph::<Mishap>::new();
    for (index, runs) in runs.iter().enumerate() {
        let canceller = &canceller;
        graph.task(&format!("task {index}"), (), move |(), task| {
            runs.fetch_add(1, Relaxed);
            match if index == 3 { *task.context() } else { Mishap::None } {
                Mishap::None => {}
                Mishap::Error => return Err(RunError::new("no")),
                Mishap::Panic => std::panic::resume_unwind(Box::new("no")),
                Mishap::Cancel => canceller.get().unwrap().cancel(),
            }
            Ok(())
        });
    }
    let mut runner = build(graph, &Pool::inline(), RunOptions::default().mode(Mode::Plain));
    canceller.set(runner.canceller()).unwrap();
    for mishap in [Mishap::Error, Mishap::Panic, Mishap::Cancel] {
        let error = runner.run(&mishap).unwrap_err();
        match mishap {
            Mishap::Cancel => assert_eq!(error.kind(), RunErrorKind::Cancelled),
            _ => assert!(error.to_string().starts_with("task 3: "), "{error}"),
        }
        assert_eq!(counts(&runs), [1, 1, 1, 1, 0, 0]);
        runner.run(&Mishap::None).unwrap();
        assert_eq!(counts(&runs), [1; 6]);
    }
}

#[test]
fn skips_hold_for_one_run_however_it_is_started() {
    static RUNS: [AtomicUsize; 6] = [const { AtomicUsize::new(0) }; 6];
    in_every_setting(|pool, options| {
        let mut graph = TaskGraph::new();
        let tasks: Vec<_> =
            RUNS.iter().map(|runs| graph.task("count", (), move |(), _| _ = runs.fetch_add(1, Relaxed))).collect();
        let mut runner = build(graph, pool, options);
        for waits in [true, false, true] {
            [2, 3, 2, 5].into_iter().for_each(|task| runner.skip(tasks[task]).unwrap());
            for expected in [[1, 1, 0, 0, 1, 0], [1; 6]] {
                if waits {
                    runner.run(&()).unwrap();
                } else {
                    let result;
                    (runner, result) = block_on(runner.start(()));
                    result.unwrap();
                }
                assert_eq!(counts(&RUNS), expected);
            }
        }
    });
}
