//! Help that nothing can hold up, and what many runners leave behind.

use std::sync::{Arc, Mutex};

use thunkrt::tasks::TaskGraph;
use thunkrt::{RunErrorKind, RunOptions};

use crate::real_time::heap_use;
use crate::support::{Meeting, build, eager, pool};

#[test]
#[cfg(target_os = "linux")]
fn a_worker_that_cannot_run_does_not_keep_the_others_from_being_called() {
    use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
    use std::time::Duration;

    use crate::support::{Slog, eventually};

    static FIRST_WORKER: AtomicU64 = AtomicU64::new(0);
    static IS_STUCK: AtomicBool = AtomicBool::new(false);
    extern "C" fn stick(_: i32) {
        IS_STUCK.store(true, Relaxed);
        while IS_STUCK.load(Relaxed) {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    for as_loop in [false, true] {
        let note_first = |worker| {
            if worker == 1 {
                // SAFETY: it has no precondition.
                FIRST_WORKER.store(unsafe { libc::pthread_self() } as _, Relaxed);
            }
            Ok(())
        };
        let pool = thunkrt::Pool::builder().threads(3).on_thread_start(note_first).build().unwrap();
        // Whether the signal finds the worker asleep or still spinning, a caller will count on it.
        std::thread::sleep(Duration::from_millis(5));
        // SAFETY: the handler only sleeps and uses atomics, no other test uses the signal, and the worker is alive.
        unsafe {
            libc::signal(libc::SIGUSR1, stick as *const () as _);
            libc::pthread_kill(FIRST_WORKER.load(Relaxed) as _, libc::SIGUSR1);
        }
        eventually("the signal", || IS_STUCK.load(Relaxed));
        let (slog, mut graph) = (Slog::default(), TaskGraph::new());
        for _ in 0..if as_loop { 1 } else { 200 } {
            graph.task("slog", (), |(), task| {
                let chunks = if as_loop { 200 } else { 1 };
                task.parallel_for(chunks, Duration::from_millis(200), |_, participant| slog.work(participant))
            });
        }
        build(graph, &pool, eager().worker_limit(2)).run(&()).unwrap();
        IS_STUCK.store(false, Relaxed);
        assert!(slog.is_helped(), "as a loop: {as_loop}");
    }
}

#[test]
fn a_backlog_of_runs_is_served_oldest_first() {
    let (pool, gate, order) = (pool(2), Arc::new(Meeting::of(2)), Arc::new(Mutex::new(Vec::new())));
    let start = |body: Box<dyn Fn() + Send>| {
        let mut graph = TaskGraph::new();
        graph.task("body", (), move |(), _| body());
        graph.build(&pool).unwrap().start(())
    };
    let attend = |times| {
        let gate = Arc::clone(&gate);
        start(Box::new(move || (0..times).for_each(|_| gate.attend())))
    };
    let _busy = attend(2);
    gate.attend();
    let note = |run| {
        let order = Arc::clone(&order);
        start(Box::new(move || order.lock().unwrap().push(run)))
    };
    let _runs = ((0..500).map(note).collect::<Vec<_>>(), attend(1));
    (0..2).for_each(|_| gate.attend());
    assert!(order.lock().unwrap().iter().copied().eq(0..500));
}

#[test]
fn runners_that_are_dropped_leave_no_memory_with_their_pool() {
    let pool = pool(4);
    let (allocations, frees) = heap_use(|| {
        drop((0..1000).map(|_| TaskGraph::<()>::new().build(&pool).unwrap()).collect::<Vec<_>>());
    });
    // The list of retired slots keeps its one block.
    assert_eq!(allocations - frees, 1);
}

#[test]
fn a_deeply_nested_run_sees_a_cancel_of_any_run_around_it() {
    for (pool, cancelled) in [(pool(1), 0), (pool(2), 3), (pool(2), 7)] {
        let (canceller, mut graph) = (Mutex::new(None::<thunkrt::Canceller>), TaskGraph::new());
        graph.task("leaf", (), |(), task| {
            assert!(!task.should_stop() && !task.should_stop());
            canceller.lock().unwrap().as_ref().unwrap().cancel();
            assert!(task.should_stop());
        });
        let mut runner = graph.build(&pool).unwrap();
        for level in 0..8 {
            let mut graph = TaskGraph::new();
            graph.task("level", (), move |(), task| runner.run_within(task.as_parent(), &()));
            runner = build(graph, &pool, RunOptions::default());
            if level == cancelled {
                *canceller.lock().unwrap() = Some(runner.canceller());
            }
        }
        (0..2).for_each(|_| assert_eq!(runner.run(&()).unwrap_err().kind(), RunErrorKind::Cancelled));
    }
}
