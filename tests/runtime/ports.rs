//! Inputs and outputs: names, the caller's slices, donation and feeding back.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use proptest::prelude::*;
use thunkrt::tensor::Slice;
use thunkrt::thunk::{self, Buffer, ThunkSequence};
use thunkrt::{ErrorKind, RunError, Runner, RunnerOptions};

use crate::support::*;

/// `y = x + 1`, followed by an error if `fails` is set. It notes the addresses of `x` and `y`.
fn increment(donated: bool) -> (Runner, Arc<[AtomicUsize; 2]>) {
    increment_with(donated, RunnerOptions::new())
}

fn increment_with(donated: bool, options: RunnerOptions) -> (Runner, Arc<[AtomicUsize; 2]>) {
    let (mut program, pair, addresses) = (builder(), shape::<i32>(&[2]), Arc::<[AtomicUsize; 2]>::default());
    let x = if donated { program.in_place("x", pair.clone()) } else { program.input("x", pair.clone()) };
    let (y, log) = (if donated { x.clone() } else { program.output("y", pair) }, addresses.clone());
    let fails = program.input("fails", predicate());
    let step = compute(&[&x, &fails], &[&y], move |reads, mut writes| {
        let y = writes.get::<i32>(0)?;
        if !donated {
            y.copy_from_slice(reads.get(0)?);
            log[0].store(reads.bytes(0)?.as_ptr().addr(), Relaxed);
        }
        log[1].store(y.as_ptr().addr(), Relaxed);
        y.iter_mut().for_each(|y| *y += 1);
        if reads.bytes(1)? == [0] { Ok(()) } else { Err(RunError::new("told to")) }
    });
    (program.build(only(step)).unwrap().runner_with(&pool(1), options).unwrap(), addresses)
}

fn fail_once(runner: &mut Runner) {
    runner.input_mut::<u8>("fails").unwrap()[0] = 1;
    refused(runner.run(), "told to");
    runner.input_mut::<u8>("fails").unwrap()[0] = 0;
}

#[test]
fn wrong_counts_names_types_and_shapes_say_what_was_expected() {
    let (mut runner, _) = increment(false);
    let error =
        refused(runner.set_inputs(&[]), "expected 2 arguments, found 0: the program takes (x: i32[2], fails: bool[])");
    assert!(error.to_string().contains("keep_unused=True") && error.kind() == ErrorKind::Argument);
    refused(runner.set_input(0, &tensor(&[1, 2], &[0; 2])), "argument 0 (x): expected i32[2], found i32[1,2]");
    refused(runner.set_input("x", &tensor(&[2], &[0_i64; 2])), "array.astype(numpy.int32)");
    refused(runner.input_mut::<f32>("x"), "argument 0 (x): expected elements of i32, found f32");
    refused(runner.input_mut::<i32>("z"), "no argument named `z`: the program has (x: i32[2], fails");
    refused(runner.output::<i32>(1), "there is no result 1");
    refused(runner.bind().input("x", &[0; 3]), "argument 0 (x): expected 2 elements, found 3");
    refused(runner.bind().output_bytes("y", &mut [0; 3]), "result 0 (y): expected 8 bytes, found 3");
    refused(runner.bind().in_place("x", &mut [0; 2]), "is not donated");
    refused(runner.executable().output::<u8>("y"), "expected elements of i32");

    refused(runner.set_inputs(&[tensor(&[2], &[7; 2]), tensor(&[], &[0])]), "argument 1 (fails)");
    assert_eq!(runner.input::<i32>(0).unwrap(), [0, 0], "a refusal changes nothing");
}

#[test]
fn outputs_can_be_read_only_after_a_good_run() {
    let (mut runner, _) = increment(false);
    let (x, y) = (runner.executable().input::<i32>("x").unwrap(), runner.executable().output::<i32>("y").unwrap());
    assert_eq!(runner.output(y).unwrap_err().kind(), ErrorKind::Unavailable);
    runner.input_mut(x).unwrap().copy_from_slice(&[1, 2]);
    runner.run().unwrap();
    assert_eq!(runner.output(y).unwrap(), [2, 3]);
    fail_once(&mut runner);
    refused(runner.output(y), "result 0 (y) is not available");
    assert_eq!(runner.input(x).unwrap(), [1, 2]);
}

#[test]
fn a_run_works_on_the_callers_own_slices_and_then_forgets_them() {
    let (mut runner, addresses) = increment(false);
    runner.input_mut(0).unwrap().copy_from_slice(&[50, 60]);
    for x in [vec![1, 2], vec![3, 4]] {
        let mut y = vec![0; 2];
        runner.bind().input(0, &x).unwrap().output(0, &mut y).unwrap().run().unwrap();
        assert_eq!(y, [x[0] + 1, x[1] + 1]);
        assert_eq!(addresses.each_ref().map(|address| address.load(Relaxed)), [x.as_ptr().addr(), y.as_ptr().addr()]);
        refused(runner.output::<i32>(0), "the caller's own slice");
    }
    let mut untouched = [0; 2];
    let _ = runner.bind().output(0, &mut untouched).unwrap();
    runner.run().unwrap();
    assert_eq!((runner.output::<i32>(0).unwrap(), untouched), (&[51, 61][..], [0; 2]));
}

#[test]
fn lazy_ports_serve_as_any_others() {
    const LEN: usize = 5_000;
    let (mut program, vector) = (builder(), shape::<i32>(&[LEN]));
    let (x, y, z) =
        (program.input("x", vector.clone()), program.output("y", vector.clone()), program.in_place("z", vector));
    let mut thunks = only(thunk::copy(&x, &y).unwrap());
    thunks.push("add", add(&z, 1));
    program.devices(2, 1);
    let options = RunnerOptions::new().lazy_ports(true);
    let mut runner = program.build(thunks).unwrap().runner_with(&pool(1), options).unwrap();
    runner.input_mut("x").unwrap().fill(7);
    runner.run().unwrap();
    for device in 0..2 {
        assert_eq!(["y", "z"].map(|name| runner.output_on::<i32>(device, name).unwrap()), [[7; LEN], [1; LEN]]);
    }
}

#[test]
fn misaligned_bytes_are_copied() {
    let (mut runner, _) = increment(false);
    let (mut x, mut y) = (tensor(&[9], &[0_u8; 9]), tensor(&[9], &[0_u8; 9]));
    x.bytes_mut()[1] = 4;
    let binding = runner.bind().input_bytes(0, &x.bytes()[1..]).unwrap();
    binding.output_bytes(0, &mut y.bytes_mut()[1..]).unwrap().run().unwrap();
    assert_eq!(y.bytes(), [0, 5, 0, 0, 0, 1, 0, 0, 0]);
}

#[test]
fn a_donated_input_is_updated_in_place_and_survives_a_failure() {
    let (mut runner, addresses) = increment(true);
    (0..3).for_each(|_| runner.run().unwrap());
    assert_eq!((runner.input::<i32>(0).unwrap(), runner.output::<i32>(0).unwrap()), (&[3; 2][..], &[3; 2][..]));

    let (mut own, mut copy) = ([10, 20], [0; 2]);
    runner.bind().in_place(0, &mut own).unwrap().run().unwrap();
    assert_eq!((own, addresses[1].load(Relaxed)), ([11, 21], own.as_ptr().addr()));
    runner.bind().input(0, &own).unwrap().output(0, &mut copy).unwrap().run().unwrap();
    assert_eq!((own, copy), ([11, 21], [12, 22]));

    fail_once(&mut runner);
    assert_eq!(runner.input::<i32>(0).unwrap(), [12, 22]);
    refused(runner.bind().in_place(0, &mut own).unwrap().input("fails", &[1_u8]).unwrap().run(), "told to");
    assert_eq!(own, [11, 21]);
    runner.run().unwrap();
    assert_eq!(runner.output::<i32>(0).unwrap(), [13, 23]);
}

#[test]
fn only_the_parts_that_thunks_write_are_copied() {
    let (mut program, mut thunks) = (builder(), ThunkSequence::new());
    let state = program.in_place("state", shape::<i32>(&[1000]));
    for first in [10, 12, 500] {
        let slice = Slice::new(state.slice().allocation(), 4 * first, 16);
        thunks.push("add", add(&Buffer::new(slice, shape::<i32>(&[4])).unwrap(), 1));
    }
    thunks.push("fail", thunk::fail("too late"));
    let mut runner = runner(program, thunks, 1);
    assert_eq!(runner.executable().memory().backups(), 4 * (6 + 4));
    let before = Vec::from_iter(0..1000);
    runner.input_mut(0).unwrap().copy_from_slice(&before);
    refused(runner.run(), "too late");
    assert_eq!(runner.input::<i32>(0).unwrap(), before);
}

#[test]
fn a_failed_run_takes_back_the_random_numbers_that_it_drew() {
    let draws = |fail_between: bool| {
        let (mut program, mut thunks) = (builder(), ThunkSequence::new());
        let (fails, drawn) = (program.input("fails", predicate()), program.output("drawn", shape::<u64>(&[2])));
        thunks.push("draw", thunk::rng_state(&drawn, 5).unwrap());
        let check =
            |reads: thunk::Reads<'_>| if reads.bytes(0)? == [0] { Ok(()) } else { Err(RunError::new("told to")) };
        thunks.push("check", compute(&[&fails, &drawn], &[], move |reads, _| check(reads)));
        let mut runner = runner(program, thunks, 1);
        [(); 3].map(|()| {
            if fail_between {
                fail_once(&mut runner);
            }
            runner.run().unwrap();
            runner.output::<u64>(0).unwrap()[0]
        })
    };
    let undisturbed = draws(false);
    assert_eq!(undisturbed[2], undisturbed[0] + 10);
    assert_eq!(draws(true), undisturbed);
}

#[test]
fn a_runner_that_keeps_nothing_loses_a_donated_input_in_a_failure() {
    let (mut runner, _) = increment_with(true, RunnerOptions::new().keep_donated(false));
    fail_once(&mut runner);
    refused(runner.input::<i32>(0), "must be set again");
    refused(runner.run(), "argument 0 was donated");
    let (mut runner, result) = block_on(runner.start());
    refused(result, "argument 0 was donated");
    // The deadline is the refused run's, and not the next one's.
    runner.set_deadline(std::time::Instant::now());
    refused(runner.run(), "argument 0 was donated");
    runner.input_mut(0).unwrap().fill(7);
    runner.run().unwrap();
    assert_eq!(runner.output::<i32>(0).unwrap(), [8; 2]);
}

#[test]
fn fed_back_state_is_that_of_the_last_good_run() {
    for (donated, keeps) in [(false, true), (true, true), (true, false)] {
        let (mut runner, addresses) = increment_with(donated, RunnerOptions::new().keep_donated(keeps));
        runner.input_mut(0).unwrap().copy_from_slice(&[10, 20]);
        runner.feed_back(0, "x").unwrap();
        runner.run().unwrap();
        assert_eq!(runner.input::<i32>(0).unwrap().as_ptr().addr(), addresses[1].load(Relaxed), "no copy");
        fail_once(&mut runner);
        assert_eq!(runner.input::<i32>(0).unwrap(), [11, 21]);
        let mut copy = [0; 2];
        runner.bind().output(0, &mut copy).unwrap().run().unwrap();
        runner.run().unwrap();
        assert_eq!((copy, runner.output::<i32>(0).unwrap()), ([12, 22], &[13, 23][..]));
        refused(runner.feed_back(0, "fails"), "expected bool[], found i32[2]");
    }
}

#[test]
fn any_wiring_of_results_to_arguments_matches_copying_by_hand() {
    const PORTS: usize = 4;
    let wirings = (Just(Vec::from_iter(0..PORTS)).prop_shuffle(), any::<[bool; PORTS]>(), any::<[bool; PORTS]>());
    seeded(64, wirings, |(sources, fed, donated)| {
        let (mut program, mut thunks) = (builder(), ThunkSequence::new());
        for (port, donated) in donated.into_iter().enumerate() {
            let (name, scalar) = (port.to_string(), shape::<i32>(&[]));
            let x =
                if donated { program.in_place(&name, scalar.clone()) } else { program.input(&name, scalar.clone()) };
            let y = if donated { x.clone() } else { program.output(&name, scalar) };
            thunks.push("copy", thunk::copy(&x, &y).unwrap()).push("add", add(&y, 10_i32.pow(port as u32)));
        }
        let (mut runner, mut model) = (runner(program, thunks, 1), [0; PORTS]);
        (0..PORTS).filter(|&port| fed[port]).for_each(|port| runner.feed_back(sources[port], port).unwrap());
        for _ in 0..5 {
            runner.run().unwrap();
            let results: [i32; PORTS] = std::array::from_fn(|port| model[port] + 10_i32.pow(port as u32));
            assert_eq!(std::array::from_fn(|port| runner.output::<i32>(port).unwrap()[0]), results);
            for port in 0..PORTS {
                let gave_away = (0..PORTS).any(|other| fed[other] && sources[other] == port);
                match (fed[port], donated[port]) {
                    (true, _) => model[port] = results[sources[port]],
                    (false, true) if gave_away => {
                        refused(runner.input::<i32>(port), "must be set again");
                        runner.input_mut(port).unwrap()[0] = model[port];
                    }
                    (false, true) => model[port] = results[port],
                    (false, false) => {}
                }
            }
        }
    });
}

#[test]
fn a_port_is_part_of_one_feed_at_most() {
    let mut program = builder();
    for name in ["a", "b"] {
        program.input(name, shape::<f32>(&[2]));
        program.output(name, shape::<f32>(&[2]));
    }
    let mut runner = runner(program, ThunkSequence::new(), 1);
    (0..2).for_each(|_| runner.feed_back("a", "a").unwrap());
    refused(runner.feed_back("a", "b"), "already feeds another argument");
    refused(runner.feed_back("b", "a"), "already fed by another result");
}

#[test]
fn a_runner_that_needs_more_memory_than_there_is_is_refused() {
    let mut program = builder();
    for _ in 0..100_000 {
        program.temporary(shape::<u8>(&[1 << 48]));
    }
    assert_eq!(program.build(ThunkSequence::new()).unwrap().runner(&pool(1)).unwrap_err().kind(), ErrorKind::Memory);
}

#[cfg(feature = "compiler")]
#[test]
fn a_runner_feeds_back_a_whole_tree() {
    let tracker = thunkrt::Executable::from_bytes(include_bytes!("../../examples/tracker.mlir")).unwrap();
    let mut runner = tracker.runner(&thunkrt::Pool::inline()).unwrap();
    refused(runner.feed_back("error", "state"), "has no counterpart");
    runner.feed_back("state", "state").unwrap();
    runner.input_mut::<f32>("speed").unwrap().fill(2.0);
    (0..3).for_each(|_| runner.run().unwrap());
    assert_eq!(runner.input_bytes("state.position").unwrap(), 6.0_f32.to_ne_bytes().repeat(2));
}
