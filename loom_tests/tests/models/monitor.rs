//! A monitor's counts agree with each other, whenever they are read.

use std::time::{Duration, Instant};

use thunkrt::tasks::{GraphRunner, TaskGraph};
use thunkrt::{Monitor, Pool, RunError};

use crate::support::{build, model, options};

/// Reads the monitor of one run on another thread, while the run ends.
fn read_during(prepare: fn(&mut GraphRunner<'_>), fails: bool) {
    model(3, move || {
        let mut graph = TaskGraph::new();
        graph.task("task", (), move |(), _| {
            // The run must take a time that the clock can see.
            std::thread::sleep(Duration::from_nanos(1));
            if fails { Err(RunError::new("asked to")) } else { Ok(()) }
        });
        let (monitor, mut runner) = (Monitor::new(), build(graph, &Pool::inline()));
        runner.set_monitor(Some(monitor.clone()));
        prepare(&mut runner);
        let reader = loom::thread::spawn(move || monitor.latencies());
        assert_eq!(runner.run(&()).is_err(), fails);
        let seen = reader.join().unwrap();
        assert!(seen.failures() <= seen.runs() && seen.missed_deadlines() <= seen.runs(), "{seen:?}");
        assert!(seen.runs() == 0 || !seen.max().is_zero(), "{seen:?}");
    });
}

#[test]
fn a_failure_is_never_read_without_its_run() {
    read_during(|_| (), true);
}

#[test]
fn a_missed_deadline_is_never_read_without_its_run() {
    let be_late = |runner: &mut GraphRunner<'_>| {
        runner.set_options(options().report_deadline_only(true));
        runner.set_deadline(Instant::now());
    };
    read_during(be_late, false);
}
