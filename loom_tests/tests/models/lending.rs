//! Parallel loops and nested runs, which a task lends to other threads from its stack.

use std::sync::Mutex;
use std::time::Duration;

use thunkrt::tasks::{Task, TaskGraph};
use thunkrt::{Pool, RunError, RunErrorKind, Spin};

use crate::support::{Meeting, Probe, build, model, options, pool};

const HEAVY: Duration = Duration::from_millis(1);

#[test]
fn each_chunk_runs_once_between_the_task_s_own_accesses() {
    model(2, || {
        let chunks = [(); 2].map(|()| Probe::default());
        let mut graph = TaskGraph::new();
        graph.task("loops", (), |(), task| {
            for round in 1..=2 {
                task.parallel_for(2, HEAVY, |range, _| chunks[range].iter().for_each(Probe::bump))?;
                assert!(chunks.iter().all(|chunk| chunk.get() == round));
            }
            Ok(())
        });
        build(graph, &pool(2)).run(&()).unwrap();
    });
}

#[test]
fn a_share_publishes_its_loop_without_help_from_a_fence() {
    model(2, || {
        Pool::interleave_fences();
        let (chunks, mut graph) = ([(); 2].map(|()| Probe::default()), TaskGraph::new());
        graph.task("loop", (), move |(), task| {
            task.parallel_for(2, HEAVY, |range, _| chunks[range].iter().for_each(Probe::bump))?;
            chunks.iter().for_each(Probe::bump);
            Ok(())
        });
        loom::future::block_on(build(graph, &pool(2)).start(())).1.unwrap();
    });
}

#[test]
fn a_sleeping_worker_comes_for_a_loop() {
    model(2, || {
        let (both, mut graph) = (Meeting::of(2), TaskGraph::new());
        graph.task("loop", (), move |(), task| task.parallel_for(2, HEAVY, |_, _| both.attend()));
        build(graph, &pool(2)).run(&()).unwrap();
    });
}

#[test]
fn a_chunk_s_error_reaches_the_loop_s_owner() {
    model(2, || {
        let mut graph = TaskGraph::new();
        graph.task("loop", (), |(), task| task.try_parallel_for(2, HEAVY, |_, _| Err(RunError::new("no"))));
        assert_eq!(build(graph, &pool(2)).run(&()).unwrap_err().to_string(), "loop: no");
    });
}

#[test]
fn a_seat_s_scratch_space_passes_from_worker_to_worker() {
    model(1, || {
        let scratch = [(); 2].map(|()| Probe::default());
        let mut graph = TaskGraph::new();
        // The second task runs beside the loop's owner, so nothing but the seat orders its use of the scratch space.
        let sources = [(); 2].map(|()| graph.task("scratch", (), |(), task| scratch[task.participant()].bump()));
        let looping = graph.task("loop", (), |(), task| task.parallel_for(2, HEAVY, |_, seat| scratch[seat].bump()));
        graph.edge(sources[0], looping);
        let mut runner = build(graph, &pool(3));
        runner.set_options(options().worker_limit(2));
        runner.run(&()).unwrap();
    });
}

#[test]
fn a_nested_run_gets_help_from_the_outer_run_s_threads() {
    model(2, || {
        let pool = pool(2);
        let mut inner = TaskGraph::new();
        Meeting::of(2).add_to(&mut inner, 2);
        let mut inner = build(inner, &pool);
        let mut outer = TaskGraph::new();
        outer.task("nest", (), move |(), task| inner.run_within(task.as_parent(), &()));
        build(outer, &pool).run(&()).unwrap();
    });
}

/// Seats three threads in one run, where they go on spinning, and lowers the limit to two for the next. That run has three
/// tasks, which each call `body` with their number.
fn with_lowered_limit(body: impl Fn(usize, &Task<'_, bool>) -> Result<(), RunError> + Sync) {
    let (everyone, body, mut graph) = (&Meeting::of(3), &body, TaskGraph::<bool>::new());
    for number in 0..3 {
        graph.task("task", (), move |(), task| {
            if *task.context() {
                return body(number, task);
            }
            everyone.attend();
            Ok(())
        });
    }
    let mut runner = graph.build(&Pool::builder().threads(3).spin(Spin::Always).build().unwrap()).unwrap();
    for (limit, is_lowered) in [(3, false), (2, true)] {
        runner.set_options(options().worker_limit(limit));
        runner.run(&is_lowered).unwrap();
    }
}

/// Gives the worker in the seat above the limit its chance.
fn check_seat(seat: usize) {
    assert!(seat < 2);
    (0..4).for_each(|_| loom::thread::yield_now());
}

#[test]
fn a_lowered_limit_keeps_a_worker_that_kept_its_seat_out_of_a_loop() {
    model(0, || {
        // The other thread within the limit is kept busy, so the loop has room for a helper.
        let [before, after] = [(); 2].map(|()| Meeting::of(2));
        with_lowered_limit(|number, task| {
            if number < 2 {
                before.attend();
                task.parallel_for(2 * number, HEAVY, |_, seat| check_seat(seat))?;
                after.attend();
            }
            Ok(())
        });
    });
}

#[test]
fn a_lowered_limit_keeps_a_worker_that_kept_its_seat_from_stealing() {
    model(0, || {
        with_lowered_limit(|_, task| {
            check_seat(task.participant());
            Ok(())
        });
    });
}

#[test]
fn helpers_that_crowd_into_a_loop_each_run_their_own_chunks() {
    model(1, || {
        let (chunks, mut graph) = ([(); 3].map(|()| Probe::default()), TaskGraph::new());
        graph.task("loop", (), |(), task| {
            task.parallel_for(3, HEAVY, |range, _| chunks[range].iter().for_each(Probe::bump))?;
            assert!(chunks.iter().all(|chunk| chunk.get() == 1));
            Ok(())
        });
        build(graph, &pool(3)).run(&()).unwrap();
    });
}

#[test]
fn a_cancel_reaches_a_nested_run_that_is_asleep() {
    model(3, || {
        let (pool, kept) = (pool(1), Mutex::new(None));
        let mut outer = TaskGraph::new();
        outer.task("nest", (), |(), task| {
            // Built here, its run slot is new to the cancelling thread.
            let mut inner = TaskGraph::new();
            inner.deferred_task("never", (), |handle, _| *kept.lock().unwrap() = Some(handle));
            build(inner, &pool).run_within(task.as_parent(), &())
        });
        let mut outer = build(outer, &pool);
        let canceller = outer.canceller();
        let cancelling = loom::thread::spawn(move || canceller.cancel());
        assert_eq!(outer.run(&()).unwrap_err().kind(), RunErrorKind::Cancelled);
        cancelling.join().unwrap();
    });
}
