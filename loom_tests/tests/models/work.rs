//! Each node runs once, after its predecessors, and sees their writes.

use loom::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use thunkrt::tasks::TaskGraph;
use thunkrt::{Live, Pool, RunError, RunErrorKind};

use crate::support::{Probe, build, counted, model, options, passing_pool, pool};

#[test]
fn counters_release_a_join_once() {
    model(3, || {
        let mut graph = TaskGraph::new();
        let fork = counted(&mut graph, &[]);
        let [left, right] = [(); 2].map(|()| counted(&mut graph, &[&fork]));
        let join = counted(&mut graph, &[&left, &right]);
        build(graph, &pool(2)).run(&()).unwrap();
        assert_eq!(join.1.get(), 1);
    });
}

#[test]
fn deferred_decrements_release_a_wide_join_once() {
    model(2, || {
        let mut graph = TaskGraph::new();
        let sources = [(); 3].map(|()| counted(&mut graph, &[]));
        let join = counted(&mut graph, &sources.each_ref());
        build(graph, &pool(2)).run(&()).unwrap();
        assert_eq!(join.1.get(), 1);
    });
}

#[test]
fn decrements_of_two_wide_joins_are_both_made() {
    model(1, || {
        let mut graph = TaskGraph::new();
        let sources = [(); 3].map(|()| counted(&mut graph, &[]));
        let joins = [(); 2].map(|()| counted(&mut graph, &sources.each_ref()));
        build(graph, &pool(2)).run(&()).unwrap();
        assert!(joins.iter().all(|(_, runs)| runs.get() == 1));
    });
}

#[test]
fn an_offered_batch_goes_to_its_owner_or_to_a_thief() {
    model(2, || {
        let mut graph = TaskGraph::new();
        let tasks = [(); 4].map(|()| counted(&mut graph, &[]));
        build(graph, &pool(2)).run(&()).unwrap();
        assert!(tasks.iter().all(|(_, runs)| runs.get() == 1));
    });
}

#[test]
fn a_fork_s_siblings_each_go_to_one_thread() {
    model(2, || {
        let mut graph = TaskGraph::new();
        let fork = counted(&mut graph, &[]);
        let branches = [(); 3].map(|()| counted(&mut graph, &[&fork]));
        build(graph, &pool(2)).run(&()).unwrap();
        assert!(branches.iter().all(|(_, runs)| runs.get() == 1));
    });
}

#[test]
fn a_linked_list_of_ready_nodes_passes_whole_to_a_thief() {
    model(2, || {
        let mut graph = TaskGraph::new();
        let [left, right] = [(); 2].map(|()| counted(&mut graph, &[]));
        let joins = [(); 4].map(|()| counted(&mut graph, &[&left, &right]));
        build(graph, &pool(2)).run(&()).unwrap();
        assert!(joins.iter().all(|(_, runs)| runs.get() == 1));
    });
}

#[test]
fn offers_and_tokens_publish_their_writes_without_help_from_a_fence() {
    model(2, || {
        Pool::interleave_fences();
        let mut graph = TaskGraph::new();
        let fork = counted(&mut graph, &[]);
        let tasks = [(); 2].map(|()| counted(&mut graph, &[&fork]));
        let (_runner, result) = loom::future::block_on(build(graph, &pool(2)).start(()));
        assert!(result.is_ok() && tasks.iter().all(|(_, runs)| runs.get() == 1));
    });
}

#[test]
fn a_runner_is_reused_and_dropped_straight_after_a_run() {
    model(2, || {
        let pool = pool(2);
        for runs in [2, 1] {
            let mut graph = TaskGraph::new();
            let [left, right] = [(); 2].map(|()| counted(&mut graph, &[]));
            let join = counted(&mut graph, &[&left, &right]);
            let mut runner = build(graph, &pool);
            (0..runs).for_each(|_| runner.run(&()).unwrap());
            assert_eq!(join.1.get(), runs);
        }
    });
}

#[test]
fn the_worker_limit_is_exact() {
    model(1, || {
        let (inside, seats) = (AtomicUsize::new(0), [(); 2].map(|()| Probe::default()));
        let mut graph = TaskGraph::new();
        for _ in 0..3 {
            graph.task("limited", (), |(), task| {
                assert!(inside.fetch_add(1, Relaxed) < 2);
                seats[task.participant()].bump();
                inside.fetch_sub(1, Relaxed);
            });
        }
        let mut runner = build(graph, &pool(3));
        runner.set_options(options().worker_limit(2));
        runner.run(&()).unwrap();
        assert_eq!(seats[0].get() + seats[1].get(), 3);
    });
}

#[test]
fn a_lowered_limit_binds_a_worker_that_kept_its_seat() {
    model(2, || {
        let mut graph = TaskGraph::<usize>::new();
        for _ in 0..2 {
            graph.deferred_task("limited", (), |handle, task| {
                assert!(task.participant() < *task.context());
                handle.complete();
            });
        }
        let mut runner = graph.build(&pool(2)).unwrap();
        for limit in [2, 1] {
            runner.set_options(options().worker_limit(limit));
            runner.run(&limit).unwrap();
        }
    });
}

#[test]
fn one_of_two_errors_is_reported_and_the_next_run_is_whole() {
    model(2, || {
        let mut graph = TaskGraph::<bool>::new();
        let runs = [(); 3].map(|()| Probe::default());
        let tasks = runs.clone().map(|runs| {
            graph.task("fallible", (), move |(), task| {
                runs.bump();
                if *task.context() { Err(RunError::new("no")) } else { Ok(()) }
            })
        });
        graph.edge(tasks[0], tasks[2]);
        graph.edge(tasks[1], tasks[2]);
        let mut runner = graph.build(&pool(2)).unwrap();
        runner.set_options(options());
        assert_eq!(runner.run(&true).unwrap_err().to_string(), "fallible: no");
        let before = runs.each_ref().map(Probe::get);
        assert_eq!(before[2], 0);
        runner.run(&false).unwrap();
        assert_eq!(runs.each_ref().map(Probe::get), before.map(|runs| runs + 1));
    });
}

#[test]
fn a_cancel_stops_exactly_one_run() {
    model(2, || {
        let mut graph = TaskGraph::new();
        let tasks = [(); 2].map(|()| counted(&mut graph, &[]));
        let mut runner = build(graph, &pool(1));
        let canceller = runner.canceller();
        let cancelling = loom::thread::spawn(move || canceller.cancel());
        let first = runner.run(&());
        cancelling.join().unwrap();
        assert_eq!(first.err().xor(runner.run(&()).err()).map(|error| error.kind()), Some(RunErrorKind::Cancelled));
        assert!(tasks.iter().all(|(_, runs)| (1..=2).contains(&runs.get())));
    });
}

#[test]
fn a_slot_is_freed_only_after_a_canceller_has_left_it() {
    Pool::check_frees();
    model(3, || {
        let mut runner = build(TaskGraph::new(), &passing_pool(1));
        let canceller = runner.canceller();
        let cancelling = loom::thread::spawn(move || canceller.cancel());
        drop(runner);
        cancelling.join().unwrap();
    });
}

#[test]
fn a_slot_is_freed_only_after_a_worker_has_left_it() {
    Pool::check_frees();
    model(2, || {
        let pool = pool(2);
        let (idle, mut graph) = (build(TaskGraph::new(), &pool), TaskGraph::new());
        counted(&mut graph, &[]);
        drop(loom::future::block_on(build(graph, &pool).start(())));
        // Dropping a runner frees the slots that were still in use when theirs went.
        drop(idle);
    });
}

#[test]
fn a_swap_moves_state_to_whichever_runner_is_taken_up() {
    model(3, || {
        let pool = pool(1);
        let counter = || {
            let mut graph = TaskGraph::new();
            let count = graph.buffer("count", [0_u32]);
            graph.task("count", count.write(), |count, _| count[0] += 1);
            build(graph, &pool)
        };
        let (mut live, mut publisher) = Live::new(counter());
        let running = loom::thread::spawn(move || {
            (0..2).for_each(|_| live.current().run(&()).unwrap());
            live.into_inner()
        });
        (0..2).for_each(|_| publisher.publish(counter()).unwrap());
        publisher.collect();
        let runner = running.join().unwrap();
        assert_eq!(runner.buffer(runner.find_buffer::<u32, _>("count").unwrap()).unwrap(), [2]);
    });
}

#[test]
fn a_cancel_during_a_swap_stops_exactly_one_run() {
    for canceller in 0..2 {
        model(3, move || {
            let mut runners = [(); 2].map(|()| build(TaskGraph::new(), &pool(1)));
            let canceller = runners.each_mut().map(|runner| runner.canceller())[canceller].clone();
            let [old, new] = runners;
            let (mut live, mut publisher) = Live::new(old);
            publisher.publish(new).unwrap();
            let cancelling = loom::thread::spawn(move || canceller.cancel());
            let first = live.current().run(&());
            publisher.collect();
            cancelling.join().unwrap();
            let failed = first.err().xor(live.current().run(&()).err());
            assert_eq!(failed.map(|error| error.kind()), Some(RunErrorKind::Cancelled));
        });
    }
}

#[test]
fn a_cancel_wakes_the_driver_of_a_runner_that_is_newer_than_the_canceller() {
    model(3, || {
        let mut old = build(TaskGraph::new(), &pool(1));
        let canceller = old.canceller();
        let (mut live, mut publisher) = Live::new(old);
        let cancelling = loom::thread::spawn(move || canceller.cancel());
        let (mut graph, mut handles) = (TaskGraph::new(), Vec::new());
        graph.deferred_task("never", (), move |handle, _| handles.push(handle));
        publisher.publish(build(graph, &pool(1))).unwrap();
        assert_eq!(live.current().run(&()).unwrap_err().kind(), RunErrorKind::Cancelled);
        cancelling.join().unwrap();
    });
}
