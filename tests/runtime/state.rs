//! The donated inputs of compiled programs survive failed runs, at the cost of what each run writes.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::{Duration, Instant};

use thunkrt::tensor::Tensor;
use thunkrt::thunk::Step;
use thunkrt::{CompileOptions, Executable, Live, Program, RunError, Runner, RunnerOptions, evaluate_reference};

use crate::support::*;

const ROWS: usize = 512;
const COLUMNS: usize = 64;
const STATE_BYTES: usize = 4 * ROWS * COLUMNS;

/// A program that makes `%new` of the donated `%state` and of `%n`. With `checked`, a custom call then looks at it.
pub fn text(update: &str, checked: bool) -> String {
    let check = "stablehlo.custom_call @check(%new) {has_side_effect = true} : (STATE) -> ()";
    format!(
        "func.func @main(%state: STATE {{tf.aliasing_output = 0 : i32}}, %n: INT) -> STATE {{
           %zero = stablehlo.constant dense<0> : INT
           %one = stablehlo.constant dense<1> : INT
           %seven = stablehlo.constant dense<7> : INT
           {update}
           {}
           return %new : STATE }}",
        if checked { check } else { "" }
    )
    .replace("STATE", &format!("tensor<{ROWS}x{COLUMNS}xi32>"))
    .replace("ROW", &format!("tensor<1x{COLUMNS}xi32>"))
    .replace("INT", "tensor<i32>")
}

/// Adds `%n` to row `at` of `from`.
fn bump_row(from: &str, at: &str, to: &str) -> String {
    format!(
        "{to}_old = stablehlo.dynamic_slice {from}, {at}, %zero, sizes = [1, {COLUMNS}] : (STATE, INT, INT) -> ROW
         {to}_by = stablehlo.broadcast_in_dim %n, dims = [] : (INT) -> ROW
         {to}_row = stablehlo.add {to}_old, {to}_by : ROW
         {to} = stablehlo.dynamic_update_slice {from}, {to}_row, {at}, %zero : (STATE, ROW, INT, INT) -> STATE\n"
    )
}

/// Repeats a body that makes `%next` of `%s` and `%i`, while `%i` is less than `end`.
fn repeat(end: &str, body: &str) -> String {
    format!(
        "%count, %new = stablehlo.while(%i = %zero, %s = %state) : INT, STATE cond {{
           %go = stablehlo.compare LT, %i, {end} : (INT, INT) -> tensor<i1>
           stablehlo.return %go : tensor<i1> }} do {{
           {body}
           %j = stablehlo.add %i, %one : INT
           stablehlo.return %j, %next : INT, STATE }}"
    )
}

/// Combines five rows with others, of which two are the same and some may be out of range.
fn scatter(combine: &str) -> String {
    format!(
        "%steps = stablehlo.constant dense<[[0], [3], [0], [-4], [100]]> : tensor<5x1xi32>
         %first = stablehlo.broadcast_in_dim %n, dims = [] : (INT) -> tensor<5x1xi32>
         %at = stablehlo.add %first, %steps : tensor<5x1xi32>
         %rows = stablehlo.iota dim = 1 : tensor<5x{COLUMNS}xi32>
         %new = \"stablehlo.scatter\"(%state, %at, %rows) ({{ ^bb0(%a: INT, %b: INT):
           %c = stablehlo.{combine} %a, %b : INT
           stablehlo.return %c : INT }}) {{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1],
           inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}}
           : (STATE, tensor<5x1xi32>, tensor<5x{COLUMNS}xi32>) -> STATE"
    )
}

fn bump_all(from: &str, to: &str) -> String {
    format!(
        "%by = stablehlo.broadcast_in_dim %n, dims = [] : (INT) -> STATE\n{to} = stablehlo.add {from}, %by : STATE\n"
    )
}

fn if_n_is_odd(taken: &str) -> String {
    format!(
        "%odd = stablehlo.and %n, %one : INT
         %new = \"stablehlo.case\"(%odd) ({{ stablehlo.return %state : STATE }},
           {{ {taken} stablehlo.return %taken : STATE }}) : (INT) -> STATE"
    )
}

/// Updates whose every run writes a few slices.
pub fn slice_updates() -> Vec<String> {
    let column = format!(
        "%column = stablehlo.broadcast_in_dim %n, dims = [] : (INT) -> tensor<{ROWS}x1xi32>
         %new = stablehlo.dynamic_update_slice %state, %column, %zero, %n : (STATE, tensor<{ROWS}x1xi32>, INT, INT) -> STATE"
    );
    let overlapping = "%at = stablehlo.and %i, %one : INT\n".to_owned() + &bump_row("%s", "%at", "%next");
    vec![
        bump_row("%state", "%n", "%new"),
        bump_row("%state", "%seven", "%new"),
        bump_row("%state", "%n", "%half") + &bump_row("%half", "%seven", "%new"),
        column,
        scatter("add"),
        scatter("subtract"),
        repeat("%seven", &overlapping),
        if_n_is_odd(&bump_row("%state", "%n", "%taken")),
    ]
}

/// Updates that write everything, or may.
pub fn large_updates() -> Vec<String> {
    let by_row_sums = format!(
        "%sums = stablehlo.reduce(%state init: %n) applies stablehlo.add across dimensions = [1]
           : (STATE, INT) -> tensor<{ROWS}xi32>
         %by = stablehlo.broadcast_in_dim %sums, dims = [0] : (tensor<{ROWS}xi32>) -> STATE
         %new = stablehlo.xor %state, %by : STATE"
    );
    vec![
        bump_all("%state", "%new"),
        by_row_sums,
        "%new = stablehlo.reverse %state, dims = [0] : STATE".to_owned(),
        bump_all("%state", "%half") + &bump_row("%half", "%n", "%new"),
        bump_row("%state", "%n", "%half") + &bump_all("%half", "%new"),
        repeat("%seven", &bump_all("%s", "%next")),
        repeat("%n", &bump_row("%s", "%i", "%next")),
        if_n_is_odd(&bump_all("%state", "%taken")),
    ]
}

/// What the custom call does, once the update is complete.
const PASS: u8 = 0;
pub const FAIL: u8 = 1;
const PANIC: u8 = 2;
const DAWDLE: u8 = 3;

const PATIENCE: Duration = Duration::from_millis(20);

pub fn compile(program: &[u8], native_code: bool) -> (Executable, Arc<AtomicU8>) {
    let order = Arc::new(AtomicU8::new(PASS));
    let given = order.clone();
    let options = CompileOptions::new().native_code(native_code).custom_call("check", move |_, _| {
        match given.swap(PASS, Relaxed) {
            FAIL => return Err(RunError::new("told to")),
            PANIC => std::panic::resume_unwind(Box::new("told to")),
            DAWDLE => std::thread::sleep(2 * PATIENCE),
            _ => {}
        }
        Ok(Step::Done)
    });
    (Program::parse(program).unwrap().compile(&options).unwrap(), order)
}

fn initial() -> Vec<i32> {
    (0..(ROWS * COLUMNS) as i32).map(|index| index.wrapping_mul(0x3779_b97f)).collect()
}

fn updated(update: &str, state: &[i32], n: i32) -> Vec<i32> {
    let arguments = [tensor(&[ROWS, COLUMNS], state), tensor(&[], &[n])];
    let results: Vec<Tensor> = evaluate_reference(text(update, false).as_bytes(), &arguments).unwrap();
    results[0].bytes().as_chunks().0.iter().map(|&bytes| i32::from_ne_bytes(bytes)).collect()
}

#[track_caller]
fn assert_state(runner: &Runner, expected: &[i32], update: &str) {
    assert!(runner.input::<i32>(0).unwrap() == expected, "the state is wrong after {update}");
}

#[test]
fn every_kind_of_update_survives_every_kind_of_failure() {
    let pool = pool(2);
    for update in slice_updates().into_iter().chain(large_updates()) {
        // The last count fills the log of a loop whose trips are not known ahead.
        let counts = [3, 2, 135];
        let mut states = vec![initial()];
        counts.iter().for_each(|&n| states.push(updated(&update, states.last().unwrap(), n)));

        let (native, order) = compile(text(&update, true).as_bytes(), true);
        let mut saved = Vec::new();
        native.write_to(&mut saved).unwrap();
        for (executable, order) in [(native, order), compile(&saved, false)] {
            let mut runner = executable.runner(&pool).unwrap();
            let mut frugal = executable.runner_with(&pool, RunnerOptions::new().keep_donated(false)).unwrap();
            let mut own = initial();
            runner.input_mut(0).unwrap().copy_from_slice(&own);
            frugal.input_mut(0).unwrap().copy_from_slice(&own);
            for ((n, failure), pair) in counts.into_iter().zip([PANIC, DAWDLE, FAIL]).zip(states.windows(2)) {
                runner.input_mut(1).unwrap()[0] = n;
                order.store(failure, Relaxed);
                if failure == DAWDLE {
                    runner.set_deadline(Instant::now() + PATIENCE);
                }
                runner.run().unwrap_err();
                assert_state(&runner, &pair[0], &update);

                order.store(FAIL, Relaxed);
                refused(runner.bind().in_place(0, &mut own).unwrap().run(), "told to");
                assert!(own == pair[0], "the caller's slice is wrong after {update}");
                runner.bind().in_place(0, &mut own).unwrap().run().unwrap();
                assert_state(&runner, &pair[0], &update);

                runner.run().unwrap();
                frugal.input_mut(1).unwrap()[0] = n;
                frugal.run().unwrap();
                for found in [&own[..], runner.output(0).unwrap(), runner.input(0).unwrap(), frugal.output(0).unwrap()]
                {
                    assert!(found == pair[1], "the result is wrong for {update}");
                }
            }
        }
    }
}

#[test]
fn a_slice_update_keeps_its_slice_and_not_a_copy() {
    for update in slice_updates() {
        let memory = compile(text(&update, false).as_bytes(), false).0.memory();
        assert!((1..STATE_BYTES / 8).contains(&memory.backups()), "{memory:?} for {update}");
        assert_eq!(memory.inputs(), STATE_BYTES + 4);
    }
}

#[test]
fn a_whole_update_alternates_between_two_buffers_with_no_further_step() {
    let update = text(&bump_all("%state", "%new"), false);
    let executable = compile(update.as_bytes(), true).0;
    assert_eq!((executable.thunks().len(), executable.memory().backups()), (1, STATE_BYTES));
    for (keeps, buffers) in [(true, 2), (false, 1)] {
        let mut runner = executable.runner_with(&pool(1), RunnerOptions::new().keep_donated(keeps)).unwrap();
        let addresses = [(); 4].map(|()| {
            runner.run().unwrap();
            runner.input::<i32>(0).unwrap().as_ptr()
        });
        assert_eq!(std::collections::BTreeSet::from(addresses).len(), buffers);
    }
}

#[test]
fn a_loop_that_is_stopped_midway_is_undone() {
    let body = "%at = stablehlo.and %i, %seven : INT\n".to_owned() + &bump_row("%s", "%at", "%next");
    for native_code in [false, true] {
        let mut runner = compile(text(&repeat("%n", &body), false).as_bytes(), native_code).0.runner(&pool(1)).unwrap();
        runner.input_mut(0).unwrap().copy_from_slice(&initial());
        runner.input_mut(1).unwrap()[0] = i32::MAX;
        let canceller = runner.canceller();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(PATIENCE);
                canceller.cancel();
            });
            refused(runner.run(), "cancel");
        });
        assert_state(&runner, &initial(), "a cancel");
    }
}

#[test]
fn state_survives_on_several_devices_in_a_started_run_and_across_a_swap() {
    for update in [bump_all("%state", "%new"), bump_row("%state", "%n", "%new")] {
        let replicated = format!("module attributes {{mhlo.num_replicas = 2 : i32}} {{ {} }}", text(&update, true));
        let (executable, order) = compile(replicated.as_bytes(), true);
        let mut runner = executable.runner(&pool(2)).unwrap();
        runner.input_mut(0).unwrap().copy_from_slice(&initial());
        runner.input_mut(1).unwrap()[0] = 5;
        runner.run().unwrap();
        let once = updated(&update, &initial(), 5);
        order.store(FAIL, Relaxed);
        let (runner, result) = block_on(runner.start());
        refused(result, "told to");

        let (mut live, mut publisher) = Live::new(runner);
        let mut next = executable.runner(&pool(2)).unwrap();
        next.input_mut(1).unwrap()[0] = 5;
        publisher.publish(next).unwrap();
        order.store(FAIL, Relaxed);
        refused(live.current().run(), "told to");
        assert_state(live.current(), &once, &update);
        live.current().run().unwrap();
        let twice = updated(&update, &once, 5);
        for device in 0..2 {
            assert!(live.current().output_on::<i32>(device, 0).unwrap() == twice, "device {device}, {update}");
        }
    }
}
