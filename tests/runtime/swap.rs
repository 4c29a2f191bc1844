//! A hot swap keeps all that the new runner was not given itself, and does so without the heap.

use std::time::{Duration, Instant};

use thunkrt::thunk::{self, ThunkSequence};
use thunkrt::{Executable, Live, Monitor, ReadyOrder, RunErrorKind, RunOptions, Runner};

use crate::real_time::Watched;
use crate::support::*;

/// Copies each input to the output of the same name. The second is large enough to be moved by a swap, not copied.
fn copies(devices: usize) -> Executable {
    let (mut program, mut thunks) = (builder(), ThunkSequence::new());
    for (name, len) in [("gain", 1), ("weights", 1 << 15)] {
        let (input, output) = (program.input(name, shape::<i32>(&[len])), program.output(name, shape::<i32>(&[len])));
        thunks.push(name, thunk::copy(&input, &output).unwrap());
    }
    program.devices(devices, 1);
    program.build(thunks).unwrap()
}

fn set(runner: &mut Runner, name: &str, value: i32) {
    runner.input_mut::<i32>(name).unwrap().fill(value);
}

#[test]
fn inputs_that_were_set_once_last_until_a_new_runner_brings_its_own() {
    for devices in [1, 2] {
        let (watched, program) = (Watched::new(1), copies(devices));
        let fresh = || program.runner(&watched.pool).unwrap();
        let run = |live: &mut Live<Runner>| {
            assert_eq!(watched.allocations(|| live.current().run().unwrap()), 0);
            [0, 1].map(|output| *live.current().output_on::<i32>(devices - 1, output).unwrap().last().unwrap())
        };
        let (mut live, mut publisher) = Live::new(fresh());
        set(live.current(), "gain", 3);
        set(live.current(), "weights", 4);
        let weights = live.current().input::<i32>("weights").unwrap().as_ptr();
        for _ in 0..3 {
            publisher.publish(fresh()).unwrap();
            assert_eq!(run(&mut live), [3, 4]);
        }
        assert_eq!(live.current().input::<i32>("weights").unwrap().as_ptr(), weights);

        let mut retrained = fresh();
        set(&mut retrained, "weights", 0);
        publisher.publish(retrained).unwrap();
        assert_eq!(run(&mut live), [3, 0]);

        // This offer is never taken up, but its value is.
        let mut louder = fresh();
        set(&mut louder, "gain", 9);
        publisher.publish(louder).unwrap();
        publisher.publish(fresh()).unwrap();
        assert_eq!(run(&mut live), [9, 0]);
    }
}

#[test]
fn the_timeout_the_cancellers_and_profiling_carry_over() {
    let (watched, program) = (Watched::new(2), copies(1));
    let fresh = || program.runner(&watched.pool).unwrap();
    let (mut live, mut publisher) = Live::new(fresh());
    let mut cancellers = vec![live.current().canceller()];
    live.current().set_options(RunOptions::new().timeout(Duration::ZERO).ready_order(ReadyOrder::Descendants));
    live.current().set_profiling(true);
    for _ in 0..3 {
        let mut next = fresh();
        cancellers.push(next.canceller());
        publisher.publish(next).unwrap();
        let late = || assert_eq!(live.current().run().unwrap_err().kind(), RunErrorKind::DeadlineMissed);
        assert_eq!(watched.allocations(late), 0);
    }
    let mut patient = fresh();
    patient.set_options(RunOptions::new());
    publisher.publish(patient).unwrap();
    for canceller in cancellers {
        live.current().run().unwrap();
        canceller.cancel();
        assert_eq!(live.current().run().unwrap_err().kind(), RunErrorKind::Cancelled);
    }
    assert_eq!(live.current().profile().len(), 2);
}

#[test]
fn feeds_keep_their_handles_and_their_entries() {
    let (watched, mut program) = (Watched::new(1), builder());
    let value = [program.temporary(shape::<i32>(&[1]))];
    let mut thunks = only(thunk::infeed(&value));
    thunks.push("out", thunk::outfeed(&value));
    let program = program.build(thunks).unwrap();
    let (mut live, mut publisher) = Live::new(program.runner(&watched.pool).unwrap());
    let (mut infeed, mut outfeed) = (live.current().infeed(0).unwrap(), live.current().outfeed(0).unwrap());
    assert!((1..=3).all(|value| infeed.try_send(&[value]).unwrap()));
    for _ in 0..3 {
        publisher.publish(program.runner(&watched.pool).unwrap()).unwrap();
        assert_eq!(watched.allocations(|| live.current().run().unwrap()), 0);
    }
    for expected in 1..=3 {
        let mut found = [0];
        assert!(outfeed.try_receive(&mut found).unwrap() && found == [expected]);
    }

    let mut connected = program.runner(&watched.pool).unwrap();
    let mut own = connected.infeed(0).unwrap();
    assert!(own.try_send(&[7]).unwrap());
    publisher.publish(connected).unwrap();
    live.current().run().unwrap();
    publisher.collect();
    assert!(infeed.is_closed() && !own.is_closed() && outfeed.peek().is_some());
}

#[test]
fn a_feed_back_that_was_made_on_the_runner_in_use_is_not_lost() {
    let fresh = || copies(1).runner(&pool(1)).unwrap();
    let (mut live, mut publisher) = Live::new(fresh());
    live.current().feed_back("gain", "gain").unwrap();
    refused(publisher.publish(fresh()), "does not feed it back");
}

#[test]
fn a_binding_that_is_refused_uses_up_the_deadline() {
    let mut runner = copies(1).runner(&pool(1)).unwrap();
    let refusals: [fn(&mut Runner) -> bool; 5] = [
        |runner| runner.bind().input("missing", &[1]).is_err(),
        |runner| runner.bind().input("gain", &[1.0_f32]).is_err(),
        |runner| runner.bind().input("gain", &[1, 2]).is_err(),
        |runner| runner.bind().output_bytes("gain", &mut [0]).is_err(),
        |runner| runner.bind().in_place("gain", &mut [1]).is_err(),
    ];
    for is_refused in refusals {
        runner.set_deadline(Instant::now());
        assert!(is_refused(&mut runner));
        runner.run().unwrap();
    }
}

#[test]
fn a_monitor_counts_a_program_s_runs_across_a_swap() {
    let (watched, program, monitor) = (Watched::new(2), copies(1), Monitor::new());
    let (mut live, mut publisher) = Live::new(program.runner(&watched.pool).unwrap());
    live.current().set_monitor(Some(monitor.clone()));
    for _ in 0..2 {
        let runs = || {
            (0..20).for_each(|_| live.current().run().unwrap());
            live.current().set_deadline(Instant::now());
            assert_eq!(live.current().run().unwrap_err().kind(), RunErrorKind::DeadlineMissed);
        };
        assert_eq!(watched.allocations(runs), 0);
        publisher.publish(program.runner(&watched.pool).unwrap()).unwrap();
    }
    let latencies = monitor.latencies();
    assert_eq!([latencies.runs(), latencies.missed_deadlines(), latencies.failures()], [42, 2, 2]);
}
