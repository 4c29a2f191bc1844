//! Replacing a graph under a running loop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use thunkrt::tasks::{GraphRunner, Output, TaskGraph};
use thunkrt::{Live, Pool};

use crate::real_time::heap_use;
use crate::support::pool;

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
