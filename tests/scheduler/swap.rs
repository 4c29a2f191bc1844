//! Replacing a graph under a running loop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use thunkrt::tasks::{GraphRunner, Output, TaskGraph};
use thunkrt::{Live, Pool, ReadyOrder, RunErrorKind, RunOptions};

use crate::real_time::heap_use;
use crate::support::{Foreign, pool};

/// Reports the runs so far, counted in a buffer and in a closure, and then its version twice.
fn version(pool: &Pool, version: u64) -> (GraphRunner<'static>, Output<u64>) {
    let mut graph = TaskGraph::new();
    let report = graph.output::<u64>("report", 4);
    if version % 2 == 1 {
        let extra = graph.buffer("extra", [0_u8]);
        graph.task("inserted", extra.write(), |_, _| ());
    }
    let (runs, mut own_runs) = (graph.buffer("runs", [0_u64]), Box::new(0));
    graph.task("count", (runs.write(), report.write().range(0..1)), |(runs, report), _| {
        runs[0] += 1;
        report[0] = runs[0];
    });
    graph.kept_task("count again", report.write().range(1..2), move |report, _| {
        *own_runs += 1;
        report[0] = *own_runs;
    });
    for field in [2, 3] {
        graph.task("version", report.write().range(field..field + 1), move |report, _| report[0] = version);
    }
    (graph.build(pool).unwrap(), report)
}

#[test]
fn ten_thousand_swaps_tear_nothing_and_keep_the_running_thread_off_the_heap() {
    let pool = pool(2);
    let (first, report) = version(&pool, 0);
    let (mut live, mut publisher) = Live::new(first);
    let (done, mut sound) = (AtomicBool::new(false), true);
    std::thread::scope(|scope| {
        let control = scope.spawn(|| {
            for number in 1..=10_000 {
                publisher.publish(version(&pool, number).0).unwrap();
                while publisher.is_pending() {
                    std::thread::sleep(Duration::from_micros(10));
                }
            }
            done.store(true, Relaxed);
        });
        live.current();
        let used = heap_use(|| {
            for runs in (1..).take_while(|_| !control.is_finished()) {
                let mut found = [0; 4];
                live.current().bind().output(report, &mut found).unwrap().run(&()).unwrap();
                sound &= found == [runs, runs, live.swaps(), live.swaps()];
            }
        });
        assert_eq!(used, (0, 0));
    });
    assert_eq!((sound, done.into_inner(), live.swaps()), (true, true, 10_000));
}

#[test]
fn state_is_moved_to_the_latest_offer_and_the_rest_are_dropped_by_the_publisher() {
    let (pool, alive) = (pool(2), Arc::new(()));
    let make = |tail_len: usize, hint| {
        let (mut graph, alive) = (TaskGraph::<()>::new(), Arc::clone(&alive));
        let tail = graph.buffer("tail", vec![0_u8; tail_len]);
        let task = graph.task("reverb", tail.write(), move |_, _| _ = &alive);
        graph.task("beside", (), |(), _| ());
        if hint {
            graph.cost_hint(task, Duration::from_micros(123));
        }
        (graph.build(&pool).unwrap(), tail, task)
    };
    let (first, first_tail, _) = make(9, true);
    let address = first.buffer(first_tail).unwrap().as_ptr();
    let (mut live, mut publisher) = Live::new(first);
    let (last, tail, task) = make(9, false);
    publisher.publish(make(5, false).0).unwrap();
    publisher.publish(last).unwrap();
    assert_eq!((publisher.is_pending(), Arc::strong_count(&alive)), (true, 3));
    assert_eq!(live.current().buffer(tail).unwrap().as_ptr(), address);
    assert_eq!(live.current().cost(task), Some(Duration::from_micros(123)));
    assert_eq!((live.swaps(), Arc::strong_count(&alive)), (1, 3));
    publisher.collect();
    assert_eq!(Arc::strong_count(&alive), 2);

    // A buffer of another length starts afresh.
    let (shorter, tail, _) = make(5, false);
    publisher.publish(shorter).unwrap();
    assert_eq!(live.current().buffer(tail).unwrap().len(), 5);
    publisher.publish(make(5, false).0).unwrap();
    drop(publisher);
    live.current().run(&()).unwrap();
    assert_eq!((live.swaps(), Arc::strong_count(&alive)), (2, 2));
}

#[test]
fn another_signature_is_refused_when_it_is_published() {
    let (mut live, mut publisher) = Live::new(version(&Pool::inline(), 0).0);
    let mut graph = TaskGraph::new();
    graph.input::<f32>("report", 4);
    assert_eq!(
        publisher.publish(graph.build(&Pool::inline()).unwrap()).unwrap_err().to_string(),
        "cannot swap: the new graph has (input `report` of at most 4 f32), \
         but the running one has (output `report` of at most 4 u64)"
    );
    live.current();
    assert_eq!(live.swaps(), 0);
}

fn one_task(pool: &Pool) -> GraphRunner<'static> {
    let mut graph = TaskGraph::new();
    let runs = graph.buffer("runs", [0_u32]);
    graph.task("count", runs.write(), |runs, _| runs[0] += 1);
    graph.build(pool).unwrap()
}

fn failure(live: &mut Live<GraphRunner<'static>>) -> Option<RunErrorKind> {
    live.current().run(&()).err().map(|error| error.kind())
}

#[test]
fn options_deadline_skips_and_trace_carry_over_without_the_heap() {
    let pool = pool(2);
    let (mut live, mut publisher) = Live::new(one_task(&pool));
    let options = RunOptions::new().ready_order(ReadyOrder::Descendants).timeout(Duration::from_secs(1000));
    let runner = live.current();
    runner.start_trace(8);
    runner.run(&()).unwrap();
    runner.set_options(options.clone());
    runner.set_deadline(Instant::now());
    let _canceller = runner.canceller();
    publisher.publish(one_task(&pool)).unwrap();
    assert_eq!(heap_use(|| assert_eq!(failure(&mut live), Some(RunErrorKind::DeadlineMissed))), (0, 0));
    assert_eq!((failure(&mut live), live.current().options()), (None, &options));
    let trace = live.current().finish_trace();
    assert_eq!(trace.events().iter().map(|event| event.name()).collect::<Vec<_>>(), [None, Some("count")]);

    // Options of its own win, even the defaults, and even if the runner that had them is never taken up.
    let task = live.current().find_task("count").unwrap();
    live.current().skip(task).unwrap();
    let mut with_defaults = one_task(&pool);
    with_defaults.set_options(RunOptions::new());
    publisher.publish(with_defaults).unwrap();
    publisher.publish(one_task(&pool)).unwrap();
    assert_eq!(heap_use(|| assert_eq!(failure(&mut live), None)), (0, 0));
    let runner = live.current();
    assert_eq!(runner.options(), &RunOptions::new());
    assert_eq!(runner.buffer::<u32>(runner.find_buffer("runs").unwrap()).unwrap(), [2]);
}

#[test]
fn every_canceller_of_every_runner_goes_on_working() {
    let mut first = one_task(&Pool::inline());
    let mut cancellers = vec![first.canceller()];
    let (mut live, mut publisher) = Live::new(first);
    for round in 0..30 {
        // Some offers are withdrawn, and some have no canceller.
        for _ in 0..=round % 3 {
            let mut next = one_task(&Pool::inline());
            if round % 4 != 0 {
                cancellers.push(next.canceller());
            }
            publisher.publish(next).unwrap();
        }
        // A cancel from before the swap stops the first run after it.
        cancellers[if round % 2 == 0 { 0 } else { cancellers.len() - 1 }].cancel();
        assert_eq!([failure(&mut live), failure(&mut live)], [Some(RunErrorKind::Cancelled), None]);
        publisher.collect();
        for canceller in &cancellers {
            canceller.cancel();
            assert_eq!(failure(&mut live), Some(RunErrorKind::Cancelled));
            cancellers[0].cancel();
            canceller.reset();
            assert_eq!(failure(&mut live), None);
        }
    }
    drop((live, publisher));
    cancellers.iter().for_each(thunkrt::Canceller::cancel);
}

#[test]
fn an_old_canceller_wakes_the_new_runner_s_sleeping_caller() {
    let mut first = one_task(&Pool::inline());
    let canceller = first.canceller();
    let (mut live, mut publisher) = Live::new(first);
    let (foreign, mut graph) = (Foreign::start(), TaskGraph::new());
    graph.deferred_task("never", (), move |handle, _| {
        let canceller = canceller.clone();
        foreign.send(move || {
            std::thread::sleep(Duration::from_millis(20));
            canceller.cancel();
            let patience = Instant::now() + Duration::from_secs(120);
            while !handle.is_revoked() {
                if Instant::now() > patience {
                    return handle.fail(thunkrt::RunError::new("the caller slept on"));
                }
                std::thread::sleep(Duration::from_millis(1));
            }
        });
    });
    publisher.publish(graph.build(&Pool::inline()).unwrap()).unwrap();
    assert_eq!(failure(&mut live), Some(RunErrorKind::Cancelled));
}

#[test]
fn state_whose_name_occurs_twice_is_refused_when_it_is_published() {
    let make = |buffers: usize, kept: usize| {
        let mut graph = TaskGraph::<()>::new();
        let count = graph.buffer("count", [0]);
        (0..buffers).for_each(|_| _ = graph.buffer("tail", [0.0]));
        graph.task("filter", (), |(), _| ());
        for mut runs in vec![0; kept] {
            graph.kept_task("filter", count.write(), move |count, _| {
                runs += 1;
                count[0] = runs;
            });
        }
        graph.build(&Pool::inline()).unwrap()
    };
    let refusal = |old, new| Live::new(old).1.publish(new).unwrap_err().to_string();
    assert_eq!(
        refusal(make(1, 1), make(2, 1)),
        "cannot swap: the new graph has two buffers named `tail`, whose state would be lost"
    );
    assert!(refusal(make(2, 1), make(1, 1)).contains("the running graph has two buffers"));
    assert!(refusal(make(1, 2), make(1, 2)).contains("two kept tasks named `filter`"));

    // A task without state may share a kept task's name.
    let (mut live, mut publisher) = Live::new(make(2, 1));
    live.current().run(&()).unwrap();
    publisher.publish(make(0, 1)).unwrap();
    let runner = live.current();
    runner.run(&()).unwrap();
    assert_eq!(runner.buffer::<i32>(runner.find_buffer("count").unwrap()).unwrap(), [2]);
}
