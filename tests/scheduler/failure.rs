//! A failure is a value, and the runner works on after it.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use thunkrt::tasks::{Task, TaskGraph};
use thunkrt::{Pool, RunError, RunErrorKind};

use crate::support::{Meeting, build, eager, in_every_setting, pool};

type Fault = fn(&Task<'_, bool>) -> Result<(), RunError>;

#[test]
fn errors_and_panics_name_their_task_and_stop_its_successors() {
    let faults: [(Fault, _, &str); 5] = [
        (|_| Err(RunError::new("fixed")), RunErrorKind::Failed, "faulty: fixed"),
        (
            |_| Err(RunError::from_error(std::fmt::Error)),
            RunErrorKind::Failed,
            "faulty: an error occurred when formatting an argument",
        ),
        (|_| panic!("plain"), RunErrorKind::Panicked, "faulty: panicked: plain"),
        (
            |task| task.parallel_for(9, Duration::from_secs(1), |_, _| panic!("chunk {}", 1 + 1)),
            RunErrorKind::Panicked,
            "faulty: panicked: chunk 2",
        ),
        (
            |task| task.try_parallel_for(9, Duration::from_secs(1), |_, _| Err(RunError::new("chunk"))),
            RunErrorKind::Failed,
            "faulty: chunk",
        ),
    ];
    in_every_setting(|pool, options| {
        for (fault, kind, message) in faults {
            let mut graph = TaskGraph::<bool>::new();
            let count = graph.buffer("count", [0]);
            let beside = graph.task("beside", (), |(), _| ());
            graph.task("faulty", count.write(), move |_, task| if *task.context() { fault(task) } else { Ok(()) });
            let after = graph.task("after", count.write(), |count, _| count[0] += 1);
            graph.edge(beside, after);
            let mut runner = build(graph, pool, options.clone());
            for runs in 0..2 {
                let error = runner.run(&true).unwrap_err();
                assert_eq!((error.kind(), error.place(), &*error.to_string()), (kind, Some("faulty"), message));
                assert_eq!(runner.buffer(count).unwrap(), [runs]);
                runner.run(&false).unwrap();
            }
        }
    });
}

#[test]
fn an_error_keeps_its_cause_or_cuts_its_text_between_characters() {
    assert!(RunError::from_error(std::fmt::Error).cause().unwrap().is::<std::fmt::Error>());
    assert_eq!(RunError::formatted(format_args!("x{}y", "é".repeat(60))).to_string(), format!("x{}", "é".repeat(46)));
    assert!(size_of::<RunError>() <= 128);
}

#[test]
fn independent_branches_can_finish_after_an_error() {
    in_every_setting(|pool, options| {
        let mut graph = TaskGraph::new();
        let [broken, sound] = ["broken", "sound"].map(|name| graph.buffer(name, [0]));
        graph.task("fail", broken.write(), |_, _| Err(RunError::new("no")));
        for buffer in [broken, sound, sound] {
            graph.task("add", buffer.write(), |count, _| count[0] += 1);
        }
        let mut runner = build(graph, pool, options.keep_going(true));
        (0..2).for_each(|_| assert_eq!(runner.run(&()).unwrap_err().place(), Some("fail")));
        assert_eq!([broken, sound].map(|buffer| runner.buffer(buffer).unwrap()[0]), [0, 4]);
    });
}

#[test]
fn an_error_is_returned_only_when_the_other_tasks_have_let_go() {
    let (both, mut graph) = (Meeting::of(2), TaskGraph::new());
    let late = graph.output::<u8>("late", 1);
    graph.task("fail", (), |(), _| {
        both.attend();
        Err(RunError::new("no"))
    });
    graph.task("slow", late.write(), |late, task| {
        both.attend();
        while !task.should_stop() {
            std::thread::yield_now();
        }
        std::thread::sleep(Duration::from_millis(20));
        late[0] = 1;
    });
    let mut written = [0];
    let error = build(graph, &pool(2), eager()).bind().output(late, &mut written).unwrap().run(&()).unwrap_err();
    assert_eq!((error.place(), written), (Some("fail"), [1]));
}

/// A task that runs a nested graph, whose task runs a loop of which each chunk calls `chunk`.
fn deeply<'env>(pools: [&Pool; 2], chunk: impl Fn(thunkrt::StopSignal<'_>) + Send + Sync + 'env) -> TaskGraph<'env> {
    let mut inner = TaskGraph::new();
    inner.task("loop", (), move |(), task| {
        let stop = task.stop_signal();
        task.parallel_for(1000, Duration::from_secs(1000), |chunks, _| chunks.for_each(|_| chunk(stop)))
    });
    let (mut inner, mut outer) = (inner.build(pools[1]).unwrap(), TaskGraph::new());
    outer.task("nest", (), move |(), task| inner.run_within(task.as_parent(), &()));
    outer
}

#[test]
fn a_cancel_from_another_thread_reaches_into_nested_runs_and_loops() {
    in_every_setting(|pool, options| {
        for inner_pool in [pool, &Pool::inline()] {
            let (started, chunks) = (Meeting::of(2), AtomicU32::new(0));
            let graph = deeply([pool, inner_pool], |stop| {
                if chunks.fetch_add(1, Relaxed) == 0 {
                    started.attend();
                }
                while !stop.should_stop() {
                    std::thread::yield_now();
                }
            });
            let mut runner = build(graph, pool, options.clone());
            let canceller = runner.canceller();
            std::thread::scope(|scope| {
                scope.spawn(|| (started.attend(), canceller.cancel()));
                assert_eq!(runner.run(&()).unwrap_err().kind(), RunErrorKind::Cancelled);
            });
            assert!(chunks.load(Relaxed) as usize <= pool.threads());
        }
    });
}

#[test]
fn a_deadline_reaches_into_nested_runs_and_loops() {
    in_every_setting(|pool, options| {
        let chunks = AtomicU32::new(0);
        let graph = deeply([pool, pool], |_| {
            chunks.fetch_add(1, Relaxed);
            std::thread::sleep(Duration::from_millis(2));
        });
        let mut runner = build(graph, pool, options.timeout(Duration::from_millis(5)));
        assert_eq!(runner.run(&()).unwrap_err().kind(), RunErrorKind::DeadlineMissed);
        assert!(runner.overrun().is_some() && chunks.load(Relaxed) < 20);
    });
}

#[test]
fn a_deadline_ends_a_wait_for_a_handle_and_binds_one_run() {
    in_every_setting(|pool, options| {
        let kept = Mutex::new(Vec::new());
        let mut graph = TaskGraph::<bool>::new();
        graph.deferred_task("never", (), |handle, task| match task.context() {
            true => kept.lock().unwrap().push(handle),
            false => handle.complete(),
        });
        let mut runner = build(graph, pool, options);
        runner.set_deadline(Instant::now() + Duration::from_millis(5));
        assert_eq!(runner.run(&true).unwrap_err().to_string(), "the run missed its deadline");
        assert!(kept.lock().unwrap().iter().all(|handle| handle.is_revoked()));
        runner.run(&false).unwrap();
        assert_eq!(runner.overrun(), None);
    });
}

#[test]
fn a_deadline_can_be_reported_only() {
    in_every_setting(|pool, options| {
        let mut graph = TaskGraph::new();
        let count = graph.buffer("count", [0]);
        graph.task("add", count.write(), |count, _| count[0] += 1);
        let mut runner = build(graph, pool, options.report_deadline_only(true));
        runner.set_deadline(Instant::now() - Duration::from_millis(7));
        runner.run(&()).unwrap();
        assert!(runner.overrun().unwrap() >= Duration::from_millis(7));
        assert_eq!(runner.buffer(count).unwrap(), [1]);
    });
}

#[test]
fn a_cancel_between_runs_stops_the_next_unless_it_is_reset() {
    in_every_setting(|pool, options| {
        let mut graph = TaskGraph::new();
        let count = graph.buffer("count", [0]);
        graph.task("add", count.write(), |count, _| count[0] += 1);
        let mut runner = build(graph, pool, options);
        let canceller = runner.canceller();
        canceller.cancel();
        assert_eq!(runner.run(&()).unwrap_err().kind(), RunErrorKind::Cancelled);
        runner.run(&()).unwrap();
        canceller.cancel();
        canceller.reset();
        runner.run(&()).unwrap();
        assert_eq!(runner.buffer(count).unwrap(), [2]);
        drop(runner);
        canceller.cancel();
    });
}
