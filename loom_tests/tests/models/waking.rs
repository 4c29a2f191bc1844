//! No wake-up is lost. The tasks here wait for one another, so they finish only if a sleeping thread comes.

use std::sync::Mutex;
use std::time::Duration;

use thunkrt::tasks::TaskGraph;
use thunkrt::{HostJob, Pool, Spin, TaskRunner};

use crate::support::{Meeting, build, counted, hint, model, options, passing_pool, pool};

fn meeting(tasks: usize) -> TaskGraph<'static> {
    let mut graph = TaskGraph::new();
    Meeting::of(tasks).add_goal_to(&mut graph, tasks);
    graph
}

#[test]
fn a_worker_that_is_parking_comes_for_an_offer() {
    model(3, || build(meeting(2), &pool(2)).run(&()).unwrap());
}

#[test]
fn a_worker_comes_for_half_of_a_queue() {
    model(2, || {
        let mut graph = TaskGraph::new();
        let tasks = Meeting::of(2).add_goal_to(&mut graph, 2);
        hint(&mut graph, &tasks, 0);
        let mut runner = graph.build(&pool(2)).unwrap();
        runner.set_options(options().split_threshold(0));
        runner.run(&()).unwrap();
    });
}

#[test]
fn a_worker_that_is_leaving_comes_back_for_an_offer() {
    model(2, || {
        let mut graph = TaskGraph::new();
        let first = [(); 2].map(|()| counted(&mut graph, &[]));
        let join = counted(&mut graph, &first.each_ref());
        // Whichever thread finishes the join offers one of these, so this wakes the caller too.
        Meeting::of(2).add_to(&mut graph, 2).into_iter().for_each(|task| graph.edge(join.0, task));
        build(graph, &pool(2)).run(&()).unwrap();
    });
}

#[test]
fn a_worker_that_takes_work_calls_the_next() {
    model(1, || build(meeting(3), &pool(3)).run(&()).unwrap());
}

/// Two tasks that meet, and then three. They are so short that a thread calls for only one more, so each that comes has to
/// call the next. Schedules are explored from the first meeting on.
fn relay() -> TaskGraph<'static> {
    loom::stop_exploring();
    let (mut graph, both) = (TaskGraph::new(), Meeting::of(2));
    let other = both.add_to(&mut graph, 1)[0];
    let exploring = graph.task("meet", (), move |(), _| {
        both.attend();
        loom::explore();
    });
    let (first, second) = ([other, exploring], Meeting::of(3).add_goal_to(&mut graph, 3));
    first.iter().for_each(|&earlier| second.iter().for_each(|&later| graph.edge(earlier, later)));
    hint(&mut graph, &first, 4);
    hint(&mut graph, &second, 12);
    graph
}

#[test]
fn a_worker_or_a_driver_that_was_called_alone_passes_the_call_on() {
    model(1, || build(relay(), &pool(3)).run(&()).unwrap());
}

#[test]
fn a_request_that_woke_nobody_does_not_stand_in_for_one_that_must() {
    model(2, || {
        let (both, mut graph) = (Meeting::of(2), TaskGraph::new());
        let looping = graph
            .task("loop", (), move |(), task| task.parallel_for(2, Duration::from_millis(1), |_, _| both.attend()));
        let other = counted(&mut graph, &[]).0;
        hint(&mut graph, &[looping, other], 4);
        build(graph, &pool(2)).run(&()).unwrap();
    });
}

#[test]
fn a_worker_that_is_woken_before_a_quiet_request_is_posted_is_woken_again() {
    model(1, || {
        let (both, handle, thread) = (Meeting::of(2), Mutex::new(None), Mutex::new(None));
        let mut graph = TaskGraph::new();
        let late = graph.deferred_task("late", (), |own, _| *handle.lock().unwrap() = Some(own));
        let complete = graph.task("complete", (), |(), _| {
            let handle = handle.lock().unwrap().take().unwrap();
            let completing = loom::thread::spawn(move || handle.complete());
            *thread.lock().unwrap() = Some(completing);
        });
        // The caller offers `small` before it waits, which is not worth a wake-up. The completion releases `heavy`, which is.
        let waits = both.add_goal_to(&mut graph, 1)[0];
        let small = counted(&mut graph, &[]).0;
        let heavy = both.add_to(&mut graph, 1)[0];
        graph.edge(late, heavy);
        hint(&mut graph, &[late, complete, small], 0);
        hint(&mut graph, &[waits], 4);
        hint(&mut graph, &[heavy], 1000);
        build(graph, &pool(2)).run(&()).unwrap();
        thread.into_inner().unwrap().unwrap().join().unwrap();
    });
}

#[test]
fn a_searching_worker_that_takes_another_request_wakes_one_for_ours() {
    model(1, || {
        let (pool, end, mut other) = (pool(3), Meeting::of(2), TaskGraph::new());
        end.add_to(&mut other, 1);
        let other = build(other, &pool).start(());
        build(meeting(2), &pool).run(&()).unwrap();
        end.attend();
        drop(other);
    });
}

#[test]
fn a_raised_limit_is_seen_by_the_holder_of_an_old_request() {
    model(2, || {
        let second = Meeting::of(2);
        let mut graph = TaskGraph::<bool>::new();
        for _ in 0..2 {
            graph.task("maybe meet", (), |(), task| task.context().then(|| second.attend()).unwrap_or(()));
        }
        let mut runner = graph.build(&pool(2)).unwrap();
        for (limit, meet) in [(2, false), (1, false), (2, true)] {
            runner.set_options(options().worker_limit(limit));
            runner.run(&meet).unwrap();
        }
    });
}

#[test]
fn one_worker_answers_the_requests_of_three_runs() {
    model(1, || {
        let (pool, everyone) = (pool(2), [(); 3].map(|()| Meeting::of(2)));
        let runs = everyone.each_ref().map(|meeting| {
            let (mut graph, meeting) = (TaskGraph::new(), meeting.clone());
            graph.task("arrive", (), move |(), _| meeting.arrive());
            build(graph, &pool).start(())
        });
        everyone.iter().for_each(Meeting::attend);
        drop(runs);
    });
}

#[test]
fn requests_that_one_worker_took_together_reach_another() {
    model(1, || {
        let (pool, everyone) = (pool(3), Meeting::of(3));
        let runs = [(); 2].map(|()| {
            let mut graph = TaskGraph::new();
            everyone.add_goal_to(&mut graph, 1);
            build(graph, &pool).start(())
        });
        everyone.attend();
        drop(runs);
    });
}

#[test]
fn a_host_s_thread_comes_for_an_offer() {
    struct Host;

    impl TaskRunner for Host {
        fn threads(&self) -> usize {
            1
        }

        fn spawn(&self, job: HostJob) {
            loom::thread::spawn(|| job.run());
        }

        fn current_worker(&self) -> Option<usize> {
            None
        }
    }

    model(3, || {
        build(meeting(2), &Pool::builder().task_runner(Host).spin(Spin::None).build().unwrap()).run(&()).unwrap()
    });
}

#[test]
fn shutdown_ends_workers_wherever_they_are() {
    model(3, || drop(passing_pool(3)));
}
