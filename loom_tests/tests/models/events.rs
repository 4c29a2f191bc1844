//! Tasks that finish later, and runs that are polled.

use std::sync::Mutex;

use loom::thread::{self, JoinHandle};
use thunkrt::tasks::{Deferred, TaskGraph, TaskId};
use thunkrt::{Pool, RunError, RunErrorKind};

use crate::support::{Meeting, Probe, build, counted, model, options, pool};

/// Foreign threads. No loom operation happens under the lock.
#[derive(Clone, Default)]
struct Foreign(std::sync::Arc<Mutex<Vec<JoinHandle<()>>>>);

impl Foreign {
    /// Adds a task whose handle a new thread uses to count a run, and then gives to `finish`.
    fn task(
        &self,
        graph: &mut TaskGraph<'_>,
        finish: impl Fn(Deferred<()>) + Clone + Send + 'static,
    ) -> (TaskId, Probe) {
        let (threads, runs) = (self.clone(), Probe::default());
        let own = runs.clone();
        let task = graph.deferred_task("late", (), move |mut handle, _| {
            let (own, finish) = (own.clone(), finish.clone());
            let thread = thread::spawn(move || {
                handle.access(|()| own.bump());
                finish(handle);
            });
            threads.0.lock().unwrap().push(thread);
        });
        (task, runs)
    }

    fn join(&self) {
        let threads = std::mem::take(&mut *self.0.lock().unwrap());
        threads.into_iter().for_each(|thread| thread.join().unwrap());
    }
}

#[test]
fn a_completion_resumes_the_waiting_caller() {
    model(3, || {
        let (mut graph, foreign) = (TaskGraph::new(), Foreign::default());
        let late = foreign.task(&mut graph, Deferred::complete);
        let next = counted(&mut graph, &[&late]);
        build(graph, &pool(1)).run(&()).unwrap();
        assert_eq!(next.1.get(), 1);
        foreign.join();
    });
}

#[test]
fn a_completion_publishes_its_writes_without_help_from_a_fence() {
    model(2, || {
        Pool::interleave_fences();
        let (mut graph, foreign) = (TaskGraph::new(), Foreign::default());
        let late = foreign.task(&mut graph, Deferred::complete);
        counted(&mut graph, &[&late]);
        build(graph, &pool(1)).run(&()).unwrap();
        foreign.join();
    });
}

#[test]
fn two_completions_are_both_delivered() {
    model(2, || {
        let (mut graph, foreign) = (TaskGraph::new(), Foreign::default());
        let late = [(); 2].map(|()| foreign.task(&mut graph, Deferred::complete));
        let next = counted(&mut graph, &late.each_ref());
        let mut runner = build(graph, &pool(1));
        // The plain loop hands over to the counters.
        runner.set_options(options().mode(thunkrt::Mode::Plain));
        runner.run(&()).unwrap();
        assert_eq!(next.1.get(), 1);
        foreign.join();
    });
}

#[test]
fn a_scheduling_successor_starts_while_its_predecessor_is_pending() {
    model(2, || {
        let (mut graph, foreign, both) = (TaskGraph::new(), Foreign::default(), Meeting::of(2));
        let (started, waits) = (both.clone(), both);
        let late = foreign.task(&mut graph, move |handle| {
            waits.attend();
            handle.complete();
        });
        let successor = graph.task("successor", (), move |(), _| started.arrive());
        graph.scheduling_edge(late.0, successor);
        build(graph, &pool(2)).run(&()).unwrap();
        assert_eq!(late.1.get(), 1);
        foreign.join();
    });
}

#[test]
fn a_failed_handle_stops_its_successors() {
    model(3, || {
        let (mut graph, foreign) = (TaskGraph::new(), Foreign::default());
        let late = foreign.task(&mut graph, |handle| handle.fail(RunError::new("no")));
        let next = counted(&mut graph, &[&late]);
        assert_eq!(build(graph, &pool(1)).run(&()).unwrap_err().to_string(), "late: no");
        assert_eq!((late.1.get(), next.1.get()), (1, 0));
        foreign.join();
    });
}

#[test]
fn a_failed_run_waits_for_a_handle_s_access_and_refuses_later_ones() {
    model(3, || {
        let (mut graph, foreign) = (TaskGraph::new(), Foreign::default());
        let late = foreign.task(&mut graph, Deferred::complete);
        graph.task("fail", (), |(), _| Err(RunError::new("no")));
        build(graph, &pool(1)).run(&()).unwrap_err();
        late.1.bump();
        foreign.join();
    });
}

#[test]
fn a_cancel_revokes_a_handle_that_is_being_made() {
    model(2, || {
        let kept = Mutex::new(None);
        let mut graph = TaskGraph::new();
        counted(&mut graph, &[]);
        graph.deferred_task("never", (), |handle, _| *kept.lock().unwrap() = Some(handle));
        let mut runner = build(graph, &pool(2));
        let canceller = runner.canceller();
        let cancelling = thread::spawn(move || canceller.cancel());
        assert_eq!(runner.run(&()).unwrap_err().kind(), RunErrorKind::Cancelled);
        cancelling.join().unwrap();
    });
}

#[test]
fn a_future_is_woken_when_a_worker_ends_its_run() {
    model(3, || {
        let mut graph = TaskGraph::new();
        let task = counted(&mut graph, &[]);
        loom::future::block_on(build(graph, &pool(2)).start(())).1.unwrap();
        assert_eq!(task.1.get(), 1);
    });
}

#[test]
fn a_future_is_woken_by_a_completion() {
    model(3, || {
        let (mut graph, foreign) = (TaskGraph::new(), Foreign::default());
        let late = foreign.task(&mut graph, Deferred::complete);
        loom::future::block_on(build(graph, &pool(1)).start(())).1.unwrap();
        assert_eq!(late.1.get(), 1);
        foreign.join();
    });
}

#[test]
fn a_dropped_future_waits_for_its_running_task() {
    model(3, || {
        let (mut graph, pool) = (TaskGraph::new(), pool(2));
        let task = counted(&mut graph, &[]);
        drop(build(graph, &pool).start(()));
        task.1.bump();
    });
}

#[test]
fn a_failure_on_a_worker_wakes_a_driver_that_waits_for_a_handle() {
    model(2, || {
        let (mut graph, mut handles) = (TaskGraph::new(), Vec::new());
        graph.deferred_task("never", (), move |handle, _| handles.push(handle));
        graph.task("failing", (), |(), _| Err(RunError::new("no")));
        assert_eq!(build(graph, &pool(2)).run(&()).unwrap_err().to_string(), "failing: no");
    });
}
