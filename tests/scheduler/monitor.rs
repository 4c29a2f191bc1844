//! Monitors: what they count, and who can read them when. Their arithmetic has unit tests.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use thunkrt::tasks::{GraphRunner, TaskGraph};
use thunkrt::{Live, Monitor, Pool, RunError, RunErrorKind, RunOptions};

use crate::real_time::heap_use;
use crate::support::{block_on, build, in_every_setting, pool};

/// A runner whose run fails if it is given `true`.
fn runner(pool: &Pool, options: RunOptions, monitor: Option<&Monitor>) -> GraphRunner<'static, bool> {
    let mut graph = TaskGraph::<bool>::new();
    graph.task("other", (), |(), _| ());
    graph.task("fails", (), |(), task| if *task.context() { Err(RunError::new("asked to")) } else { Ok(()) });
    let mut runner = build(graph, pool, options);
    runner.set_monitor(monitor.cloned());
    runner
}

/// The runs, the missed deadlines and the failures.
fn counts(monitor: &Monitor) -> [u64; 3] {
    let latencies = monitor.latencies();
    [latencies.runs(), latencies.missed_deadlines(), latencies.failures()]
}

fn past() -> Instant {
    Instant::now() - Duration::from_millis(1)
}

#[test]
fn every_way_for_a_run_to_end_is_counted_without_the_heap() {
    in_every_setting(|pool, options| {
        let monitor = Monitor::new();
        let mut runner = runner(pool, options.clone(), Some(&monitor));
        let canceller = runner.canceller();
        let runs = || {
            (0..50).for_each(|_| runner.run(&false).unwrap());
            assert_eq!(runner.run(&true).unwrap_err().kind(), RunErrorKind::Failed);
            canceller.cancel();
            assert_eq!(runner.run(&false).unwrap_err().kind(), RunErrorKind::Cancelled);
            runner.set_deadline(past());
            assert_eq!(runner.run(&false).unwrap_err().kind(), RunErrorKind::DeadlineMissed);
            runner.set_deadline(Instant::now() + Duration::from_secs(3600));
            runner.run(&false).unwrap();
        };
        assert_eq!(heap_use(runs), (0, 0));
        assert_eq!(counts(&monitor), [54, 1, 3]);

        runner.set_options(options.report_deadline_only(true));
        runner.set_deadline(past());
        runner.run(&false).unwrap();
        assert_eq!(counts(&monitor), [55, 2, 3]);
    });
}

#[test]
fn it_counts_from_when_it_is_set_until_it_is_taken_away() {
    let (monitor, mut runner) = (Monitor::new(), runner(&Pool::inline(), RunOptions::default(), None));
    for monitor in [None, Some(monitor.clone()), None] {
        runner.set_monitor(monitor);
        (0..10).for_each(|_| runner.run(&false).unwrap());
    }
    assert_eq!(counts(&monitor), [10, 0, 0]);
}

#[test]
fn a_run_s_time_lies_between_its_task_s_and_its_caller_s() {
    let (monitor, mut graph) = (Monitor::new(), TaskGraph::<()>::new());
    let inside = graph.buffer("inside", [Duration::ZERO]);
    graph.task("sleep", inside.write(), |inside, _| {
        let began = Instant::now();
        thread::sleep(Duration::from_millis(1));
        inside[0] = began.elapsed();
    });
    let mut runner = graph.build(&Pool::inline()).unwrap();
    runner.set_monitor(Some(monitor.clone()));
    let began = Instant::now();
    runner.run(&()).unwrap();
    assert!((runner.buffer(inside).unwrap()[0]..=began.elapsed()).contains(&monitor.latencies().max()));
}

#[test]
fn started_runs_count_and_refused_or_dropped_ones_do_not() {
    let (monitor, pool) = (Monitor::new(), pool(2));
    let (runner, result) = block_on(runner(&pool, RunOptions::default(), Some(&monitor)).start(true));
    assert!(result.is_err());
    drop(runner.start(false));

    let mut graph = TaskGraph::<()>::new();
    graph.input::<u8>("never bound", 1);
    let mut runner = graph.build(&pool).unwrap();
    runner.set_monitor(Some(monitor.clone()));
    assert_eq!(runner.run(&()).unwrap_err().kind(), RunErrorKind::Invalid);
    assert_eq!(block_on(runner.start(())).1.unwrap_err().kind(), RunErrorKind::Invalid);
    assert_eq!(counts(&monitor), [1, 0, 1]);
}

#[test]
fn a_nested_run_misses_the_deadline_of_the_run_around_it() {
    let (monitor, pool, mut graph) = (Monitor::new(), Pool::inline(), TaskGraph::<()>::new());
    let mut inner = runner(&pool, RunOptions::default(), Some(&monitor));
    let late = graph.buffer("late", [false]);
    graph.task("outer", late.write(), move |late, task| {
        while !task.should_stop() {
            thread::yield_now();
        }
        late[0] = inner.run_within(task.as_parent(), &false).is_err();
    });
    let mut outer = build(graph, &pool, RunOptions::default().timeout(Duration::from_millis(5)));
    // A busy machine may let the deadline pass before the task starts.
    while !outer.buffer(late).unwrap()[0] {
        outer.run(&()).unwrap_err();
    }
    assert_eq!(counts(&monitor), [1, 1, 1]);
}

#[test]
fn a_hot_swap_keeps_the_monitor_unless_the_new_runner_has_its_own() {
    let ([first, second], pool) = ([(); 2].map(|()| Monitor::new()), Pool::inline());
    let new = |monitor| runner(&pool, RunOptions::default(), monitor);
    let (mut live, mut publisher) = Live::new(new(Some(&first)));
    live.current().run(&false).unwrap();
    // The offer with the second monitor is replaced before it is taken up, and passes it on.
    for offers in [vec![None], vec![Some(&second), None], vec![None]] {
        offers.into_iter().for_each(|monitor| publisher.publish(new(monitor)).unwrap());
        assert_eq!(heap_use(|| live.current().run(&false).unwrap()), (0, 0));
    }
    assert_eq!([counts(&first), counts(&second)], [[2, 0, 0]; 2]);
}

#[test]
fn runners_on_several_threads_share_a_monitor_while_another_reads_it() {
    const RUNS: u64 = 20_000;
    let (monitor, is_done) = (Monitor::new(), AtomicBool::new(false));
    let fail_late = || {
        let mut runner = runner(&Pool::inline(), RunOptions::default(), Some(&monitor));
        for _ in 0..RUNS {
            runner.set_deadline(past());
            runner.run(&false).unwrap_err();
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            let mut before = 0;
            while !is_done.load(Relaxed) {
                let [runs, missed, failed] = counts(&monitor);
                assert!(before <= runs && missed <= runs && failed <= missed, "{runs} {missed} {failed}");
                before = runs;
            }
        });
        let writers = [scope.spawn(fail_late), scope.spawn(fail_late)].map(|writer| writer.join());
        is_done.store(true, Relaxed);
        assert!(writers.iter().all(Result::is_ok));
    });
    assert_eq!(counts(&monitor), [2 * RUNS; 3]);
}
