//! No wake-up is lost. The tasks here wait for one another, so they finish only if a sleeping thread comes.

use thunkrt::tasks::TaskGraph;
use thunkrt::{HostJob, Pool, Spin, TaskRunner};

use crate::support::{Meeting, build, counted, model, options, pool};

fn meeting(tasks: usize) -> TaskGraph<'static> {
    let mut graph = TaskGraph::new();
    Meeting::of(tasks).add_to(&mut graph, tasks);
    graph
}

#[test]
fn a_worker_that_is_parking_comes_for_an_offer() {
    model(3, || build(meeting(2), &pool(2)).run(&()).unwrap());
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
            everyone.add_to(&mut graph, 1);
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
    model(3, || drop(pool(3)));
}
