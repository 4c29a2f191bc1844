//! Tasks that finish later, and runs that are started without waiting.

use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use thunkrt::graph::{Resource, ResourceKind, ResourceUse};
use thunkrt::tasks::TaskGraph;
use thunkrt::{Pool, RunError, RunErrorKind};

use crate::support::{Meeting, block_on, build, eager, in_every_setting, pool};

#[test]
fn scheduling_successors_start_meanwhile_and_the_run_resumes_off_the_foreign_thread() {
    in_every_setting(|pool, options| {
        let ((send, handles), started) = (mpsc::channel(), Meeting::of(2));
        let communicator = ResourceUse::write(Resource::new(ResourceKind::Communicator, 0));
        let mut graph = TaskGraph::new();
        let data = graph.buffer("data", [None]);
        graph.deferred_task("late", (data.write(), communicator), |handle, _| send.send(handle).unwrap());
        graph.task("meanwhile", communicator, |(), _| started.attend());
        graph.task("after", data.read(), |data, _| assert_ne!(data[0].unwrap(), thread::current().id()));
        let mut runner = build(graph, pool, options);
        thread::scope(|scope| {
            let started = &started;
            scope.spawn(move || {
                let mut handle = handles.recv().unwrap();
                started.attend();
                handle.access(|(data, ())| data[0] = Some(thread::current().id())).unwrap();
                handle.complete();
            });
            runner.run(&()).unwrap();
        });
    });
}

#[test]
fn a_handle_that_fails_or_is_dropped_fails_its_task() {
    in_every_setting(|pool, options| {
        let mut graph = TaskGraph::<bool>::new();
        graph.deferred_task("late", (), |handle, task| {
            let fail = *task.context();
            thread::spawn(move || fail.then(|| handle.fail(RunError::new("no"))));
        });
        let mut runner = build(graph, pool, options);
        assert_eq!(runner.run(&true).unwrap_err().to_string(), "late: no");
        let error = runner.run(&false).unwrap_err();
        assert_eq!((error.kind(), error.place()), (RunErrorKind::Abandoned, Some("late")));
    });
}

#[test]
fn a_deferring_task_s_own_error_is_the_one_reported() {
    let mut graph = TaskGraph::new();
    graph.deferred_task("late", (), |_handle, _| Err(RunError::new("the device is gone")));
    assert_eq!(build(graph, &Pool::inline(), eager()).run(&()).unwrap_err().to_string(), "late: the device is gone");
    let mut graph = TaskGraph::new();
    graph.deferred_task("late", (), |_handle, _| -> () { panic!("lost") });
    assert_eq!(build(graph, &Pool::inline(), eager()).run(&()).unwrap_err().to_string(), "late: panicked: lost");
}

#[test]
fn a_handle_from_a_failed_run_cannot_touch_a_later_run_or_a_dropped_runner() {
    let handles = Mutex::new(Vec::new());
    let mut graph = TaskGraph::<bool>::new();
    let data = graph.buffer("data", [0]);
    let late = graph.deferred_task("late", data.write(), |handle, _| handles.lock().unwrap().push(handle));
    let next = graph.task("next", (), |(), task| {
        if *task.context() {
            return Err(RunError::new("no"));
        }
        let mut handles = handles.lock().unwrap();
        let mut stale = handles.remove(0);
        assert!(stale.is_revoked() && stale.access(|data| data[0] = 1).is_none());
        stale.fail(RunError::new("stale"));
        handles.remove(0).complete();
        Ok(())
    });
    graph.scheduling_edge(late, next);
    let mut runner = build(graph, &pool(2), eager());
    runner.run(&true).unwrap_err();
    runner.run(&false).unwrap();
    runner.run(&true).unwrap_err();
    assert_eq!(runner.buffer(data).unwrap(), [0]);
    drop(runner);
    assert!(handles.lock().unwrap()[0].access(|data| data[0] = 1).is_none());
}

#[test]
fn a_started_run_goes_on_without_being_polled_and_gives_its_runner_back() {
    let (send, finished) = mpsc::channel();
    let mut graph = TaskGraph::<i32>::new();
    let total = graph.buffer("total", [0]);
    graph.deferred_task("late", total.write(), |handle, _| drop(thread::spawn(|| handle.complete())));
    graph.task("add", total.write(), move |total, task| {
        total[0] += task.context();
        send.send(()).unwrap();
    });
    let mut runner = graph.build(&pool(2)).unwrap();
    for term in [3, 4] {
        let future = runner.start(term);
        finished.recv().unwrap();
        let result;
        (runner, result) = block_on(future);
        result.unwrap();
    }
    runner.run(&5).unwrap();
    assert_eq!(runner.buffer(total).unwrap(), [12]);
}

#[test]
fn polling_drives_a_run_that_has_no_worker() {
    let mut graph = TaskGraph::new();
    let count = graph.buffer("count", [0]);
    graph.deferred_task("late", count.write(), |handle, _| drop(thread::spawn(|| handle.complete())));
    graph.task("add", count.write(), |count, _| count[0] += 1);
    let (runner, result) = block_on(graph.build(&Pool::inline()).unwrap().start(()));
    assert_eq!((result.is_ok(), runner.buffer(count).unwrap()), (true, &[1][..]));
}

#[test]
fn a_run_that_needs_slices_cannot_be_started() {
    let mut graph = TaskGraph::new();
    let input = graph.input::<u8>("in", 1);
    let (mut runner, result) = block_on(graph.build(&pool(2)).unwrap().start(()));
    assert_eq!(result.unwrap_err().kind(), RunErrorKind::Invalid);
    runner.bind().input(input, &[]).unwrap().run(&()).unwrap();
}

#[test]
fn a_future_may_be_dropped_or_leaked_while_its_task_runs() {
    for leak in [false, true] {
        let (running, (send, finished)) = (Arc::new(Meeting::of(2)), mpsc::channel());
        let mut graph = TaskGraph::<Arc<Meeting>>::new();
        let data = graph.buffer("data", vec![7; 100]);
        graph.task("long", data.write(), move |data, task| {
            task.context().attend();
            if leak {
                task.context().attend();
            }
            while !leak && !task.should_stop() {
                thread::yield_now();
            }
            send.send(data.iter().sum::<i32>()).unwrap();
        });
        // The runner holds the only handle to the pool.
        let future = graph.build(&pool(2)).unwrap().start(Arc::clone(&running));
        running.attend();
        if leak {
            std::mem::forget(future);
            running.attend();
            assert_eq!(finished.recv(), Ok(700));
        } else {
            drop(future);
            assert_eq!((finished.try_recv(), Arc::strong_count(&running)), (Ok(700), 1));
        }
    }
}
