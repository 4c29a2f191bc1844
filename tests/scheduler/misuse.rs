//! Safe code that is careless or perverse. Misuse that does not compile is in `src/sched/tasks/misuse.rs`.

use std::panic::resume_unwind;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Wake, Waker};
use std::thread::{self, ThreadId};
use std::time::Duration;

use thunkrt::tasks::{GraphRunner, Task, TaskGraph};
use thunkrt::{HostJob, Pool, RunError, RunErrorKind, RunFuture, TaskRunner};

use crate::support::{Meeting, build, eager, in_every_setting, pool};

/// Takes a value anywhere, and gives it back only on its own thread, as the `send_wrapper` crate soundly does.
struct SameThread<T>(T, ThreadId);

// SAFETY: no other thread reaches the value, and it has no destructor.
unsafe impl<T: Copy> Sync for SameThread<T> {}

impl<T: Copy> SameThread<T> {
    fn new(value: T) -> Self {
        Self(value, thread::current().id())
    }

    fn get(&self) -> Option<T> {
        (thread::current().id() == self.1).then_some(self.0)
    }
}

/// Uses a task's thread for a loop and for a nested run, each of which would be shared.
fn use_again(task: &Task<'_, ()>, pool: &Pool) {
    let count = AtomicUsize::new(0);
    task.parallel_for(8, Duration::from_millis(1), |chunks, _| _ = count.fetch_add(chunks.len(), SeqCst)).unwrap();
    let mut graph = TaskGraph::new();
    for _ in 0..8 {
        graph.task("count", (), |(), _| _ = count.fetch_add(1, SeqCst));
    }
    build(graph, pool, eager()).run_within(task.as_parent(), &()).unwrap();
    assert_eq!(count.into_inner(), 16);
}

/// Two threads come here. The one that owns `task` uses it again, while the other stays inside what the task lent.
fn meet_and_use_again(task: &SameThread<&Task<'_, ()>>, both: &Meeting, helper_left: &AtomicBool, pool: &Pool) {
    both.attend();
    task.get().into_iter().for_each(|task| use_again(task, pool));
    both.attend();
    if task.get().is_none() {
        (0..100).for_each(|_| thread::yield_now());
        helper_left.store(true, SeqCst);
    }
}

#[test]
fn a_task_may_be_used_again_from_inside_its_own_loop_or_nested_run() {
    let pool = pool(2);
    for in_loop in [true, false] {
        let mut graph = TaskGraph::new();
        graph.task("outer", (), |(), task| {
            let (smuggled, both, helper_left) = (SameThread::new(task), Meeting::of(2), AtomicBool::new(false));
            let part = || meet_and_use_again(&smuggled, &both, &helper_left, &pool);
            if in_loop {
                task.parallel_for(2, Duration::from_millis(1), |_, _| part()).unwrap();
            } else {
                let mut nested = TaskGraph::new();
                (0..2).for_each(|_| _ = nested.task("part", (), |(), _| part()));
                build(nested, &pool, eager()).run_within(task.as_parent(), &()).unwrap();
            }
            assert!(helper_left.load(SeqCst), "a helper outlived what it was lent");
        });
        let mut runner = build(graph, &pool, eager());
        (0..10).for_each(|_| runner.run(&()).unwrap());
    }
}

/// Panics with another of its kind when it is dropped.
#[derive(Debug)]
struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        resume_unwind(Box::new(Self));
    }
}

impl std::fmt::Display for Bomb {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a bomb")
    }
}

impl std::error::Error for Bomb {}

#[test]
fn payloads_and_discarded_errors_may_panic_as_they_are_dropped() {
    in_every_setting(|pool, options| {
        let mut graph = TaskGraph::new();
        let first = graph.task::<_, (), _>("payload", (), |(), _| resume_unwind(Box::new(Bomb)));
        let second = graph.deferred_task("never", (), |handle, _| drop(handle));
        graph.edge(first, second);
        graph.task("payload", (), |(), task| {
            task.parallel_for(9, Duration::from_millis(1), |_, _| resume_unwind(Box::new(Bomb)))
        });
        let mut runner = build(graph, pool, options.keep_going(true));
        (0..2).for_each(|_| assert_eq!(runner.run(&()).unwrap_err().kind(), RunErrorKind::Panicked));
    });

    let (both, mut graph) = (Meeting::of(2), TaskGraph::new());
    graph.task("errors", (), |(), task| {
        task.try_parallel_for(2, Duration::from_millis(1), |_, _| {
            both.attend();
            Err(RunError::from_error(Bomb))
        })
    });
    let kept = build(graph, &pool(2), eager()).run(&()).unwrap_err();
    assert_eq!(kept.to_string(), "errors: a bomb");
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| drop(kept))).map_err(std::mem::forget).is_err());
}

/// Sends when it is dropped.
struct Farewell(mpsc::Sender<()>);

impl Drop for Farewell {
    fn drop(&mut self) {
        self.0.send(()).unwrap();
    }
}

#[test]
fn a_waker_may_drop_the_future_that_it_wakes() {
    /// The task of an executor that has shut down.
    #[derive(Default)]
    struct Orphan(Mutex<Option<RunFuture<GraphRunner<'static, Farewell>>>>);

    impl Wake for Orphan {
        fn wake(self: Arc<Self>) {
            drop(self.0.lock().unwrap().take());
        }
    }

    // Failing a handle stops the run, and wakes its future while the handle still keeps the run from ending.
    let (handles, handle) = mpsc::channel();
    let mut graph = TaskGraph::new();
    graph.deferred_task("wait", (), move |handle, _| handles.send(handle).unwrap());
    let (farewell, runner_dropped) = mpsc::channel();
    let mut future = graph.build(&Pool::inline()).unwrap().start(Farewell(farewell));
    let orphan = Arc::new(Orphan::default());
    assert!(Pin::new(&mut future).poll(&mut Context::from_waker(&Waker::from(orphan.clone()))).is_pending());
    *orphan.0.lock().unwrap() = Some(future);
    handle.recv().unwrap().fail(RunError::new("the device is gone"));
    runner_dropped.recv().unwrap();
}

#[test]
fn a_canceller_cannot_withdraw_the_cancel_of_a_dropped_future() {
    let (handles, kept) = mpsc::channel();
    for _ in 0..300 {
        let (mut graph, handles) = (TaskGraph::new(), handles.clone());
        graph.deferred_task("wait for ever", (), move |handle, _| handles.send(handle).unwrap());
        let mut runner = graph.build(&Pool::inline()).unwrap();
        let (canceller, both, dropped) = (runner.canceller(), Meeting::of(2), AtomicBool::new(false));
        let mut future = runner.start(());
        assert!(Pin::new(&mut future).poll(&mut Context::from_waker(Waker::noop())).is_pending());
        thread::scope(|scope| {
            scope.spawn(|| {
                both.attend();
                while !dropped.load(SeqCst) {
                    canceller.reset();
                }
            });
            both.attend();
            drop(future);
            dropped.store(true, SeqCst);
        });
        assert!(kept.recv().unwrap().is_revoked());
    }
}

/// A host that overstates its threads, keeps every job, and panics in all else.
struct Hoarder(Arc<Mutex<Vec<HostJob>>>);

impl TaskRunner for Hoarder {
    fn threads(&self) -> usize {
        1000
    }

    fn spawn(&self, job: HostJob) {
        self.0.lock().unwrap().push(job);
        resume_unwind(Box::new(Bomb));
    }

    fn current_worker(&self) -> Option<usize> {
        resume_unwind(Box::new(Bomb))
    }
}

#[test]
fn a_host_may_run_a_job_inside_a_later_run_or_after_the_pool_has_gone() {
    let jobs = Arc::new(Mutex::new(Vec::new()));
    let run_jobs = || {
        let taken = std::mem::take(&mut *jobs.lock().unwrap());
        taken.into_iter().map(HostJob::run).count()
    };
    let pool = Pool::builder().task_runner(Hoarder(jobs.clone())).build().unwrap();
    for runs_jobs in [false, true, false] {
        let mut graph = TaskGraph::new();
        let counts = graph.buffer("counts", [0; 6]);
        for index in 0..6 {
            graph.task("add", counts.write().range(index..index + 1), move |count, _| {
                count[0] += 1;
                runs_jobs.then(run_jobs);
            });
        }
        let mut runner = build(graph, &pool, eager());
        (0..2).for_each(|_| runner.run(&()).unwrap());
        assert_eq!(runner.buffer(counts).unwrap(), [2; 6]);
    }
    drop(pool);
    assert!(run_jobs() > 0);
}
