//! Feeds that are part of a program.

use thunkrt::tensor::Tensor;
use thunkrt::{CompileOptions, Executable, Live, Pool, Program};

/// Writes `%n` to row `%n` of a cache, shifts it into a history, and counts it up.
const TEXT: &str = r#"func.func @main(%cache: tensor<512x64xi32> loc("cache"), %history: tensor<4xi32> loc("history"),
    %n: tensor<i32> loc("n")) -> (tensor<512x64xi32>, tensor<4xi32>, tensor<i32>) {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %row = stablehlo.broadcast_in_dim %n, dims = [] : (tensor<i32>) -> tensor<1x64xi32>
  %written = stablehlo.dynamic_update_slice %cache, %row, %n, %zero
    : (tensor<512x64xi32>, tensor<1x64xi32>, tensor<i32>, tensor<i32>) -> tensor<512x64xi32>
  %kept = stablehlo.slice %history [1:4] : (tensor<4xi32>) -> tensor<3xi32>
  %last = stablehlo.reshape %n : (tensor<i32>) -> tensor<1xi32>
  %shifted = stablehlo.concatenate %kept, %last, dim = 0 : (tensor<3xi32>, tensor<1xi32>) -> tensor<4xi32>
  %next = stablehlo.add %n, %one : tensor<i32>
  return %written, %shifted, %next : tensor<512x64xi32>, tensor<4xi32>, tensor<i32>
}"#;

fn program() -> Program {
    Program::parse(TEXT.as_bytes()).unwrap()
}

fn feeds() -> CompileOptions {
    CompileOptions::new().feed_back(0, "cache").feed_back(1, "history").feed_back(2, 2)
}

fn saved(executable: &Executable) -> Program {
    let mut file = Vec::new();
    executable.write_to(&mut file).unwrap();
    Program::parse(&file).unwrap()
}

#[test]
fn every_runner_carries_the_state_whether_the_feeds_were_compiled_saved_or_added_later() {
    let compiled = program().compile(&feeds()).unwrap();
    let reloaded = saved(&compiled).compile(&CompileOptions::new()).unwrap();
    let added = saved(&program().compile(&CompileOptions::new()).unwrap()).compile(&feeds()).unwrap();
    for executable in [compiled, reloaded, added] {
        let fed_by: Vec<_> = executable.signature().inputs().iter().map(|port| port.fed_by()).collect();
        assert_eq!(fed_by, [Some(0), Some(1), Some(2)]);
        let mut runner = executable.runner(&Pool::inline()).unwrap();
        (0..3).for_each(|_| runner.run().unwrap());
        runner.canceller().cancel();
        runner.run().unwrap_err();
        (0..3).for_each(|_| runner.run().unwrap());
        assert_eq!(runner.output::<i32>(1).unwrap(), [2, 3, 4, 5]);
        let firsts: Vec<_> = runner.output::<i32>(0).unwrap().iter().copied().step_by(64).take(7).collect();
        assert_eq!(firsts, [0, 1, 2, 3, 4, 5, 0]);
    }
}

#[test]
fn a_cache_that_is_updated_in_slices_stays_where_it_is() {
    let executable = program().compile(&feeds()).unwrap();
    let donated: Vec<_> = executable.signature().inputs().iter().map(|port| port.is_donated()).collect();
    assert_eq!(donated, [true, false, false]);
    // Nothing has room for a second copy of the cache, so no run can make one.
    let memory = executable.memory();
    assert!(memory.outputs() + memory.temporaries() + memory.backups() < 4096, "{memory:?}");
}

#[test]
fn so_does_one_that_is_updated_in_a_loop_but_not_one_that_is_computed_whole() {
    let is_donated = |update: &str| {
        let text = format!(
            "func.func @main(%cache: tensor<4096xi32>, %n: tensor<i32>) -> tensor<4096xi32> {{
               %one = stablehlo.constant dense<1> : tensor<i32>
               %r:2 = stablehlo.while(%i = %one, %c = %cache) : tensor<i32>, tensor<4096xi32> cond {{
                 %go = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
                 stablehlo.return %go : tensor<i1> }} do {{
                 %j = stablehlo.add %i, %one : tensor<i32>
                 %v = stablehlo.reshape %i : (tensor<i32>) -> tensor<1xi32>
                 %d = {update}
                 stablehlo.return %j, %d : tensor<i32>, tensor<4096xi32> }}
               return %r#1 : tensor<4096xi32> }}"
        );
        let program = Program::parse(text.as_bytes()).unwrap();
        program.compile(&CompileOptions::new().feed_back(0, 0)).unwrap().signature().inputs()[0].is_donated()
    };
    let slice = "stablehlo.dynamic_update_slice %c, %v, %i : (tensor<4096xi32>, tensor<1xi32>, tensor<i32>) -> tensor<4096xi32>";
    assert!(is_donated(slice) && !is_donated("stablehlo.multiply %c, %c : tensor<4096xi32>"));
}

#[test]
fn a_feed_that_does_not_fit_is_refused() {
    let zero = || Tensor::from_slice(&[], &[0_i32]).unwrap();
    let cases = [
        (program(), CompileOptions::new().feed_back(1, "cache"), "i32[4] is not i32[512,64]"),
        (program(), CompileOptions::new().feed_back(3, "cache"), "no result 3"),
        (program(), CompileOptions::new().feed_back(0, "state"), "no argument named `state`"),
        (program(), feeds().freeze("n", zero()), "is frozen"),
        (saved(&program().compile(&feeds()).unwrap()), CompileOptions::new().freeze("n", zero()), "is fed back"),
    ];
    for (program, options, expected) in cases {
        let error = program.compile(&options).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

/// A history of `rows` rows of 300 takes in `step` copies of `%x` at one end, and its first column is returned too.
/// Joining comes before cutting, as exporters write it.
fn history(rows: usize, step: usize, is_new_last: bool) -> Program {
    let [whole, new, joined, column] = [300, step, 300 + step, 1].map(|len| format!("tensor<{rows}x{len}xi32>"));
    let (parts, types, start) = match is_new_last {
        true => ("%history, %new", format!("{whole}, {new}"), step),
        false => ("%new, %history", format!("{new}, {whole}"), 0),
    };
    let text = format!(
        "func.func @main(%history: {whole}, %x: tensor<i32>) -> ({whole}, {column}) {{
           %new = stablehlo.broadcast_in_dim %x, dims = [] : (tensor<i32>) -> {new}
           %joined = stablehlo.concatenate {parts}, dim = 1 : ({types}) -> {joined}
           %next = stablehlo.slice %joined [0:{rows}, {start}:{}] : ({joined}) -> {whole}
           %first = stablehlo.slice %history [0:{rows}, 0:1] : ({whole}) -> {column}
           return %next, %first : {whole}, {column} }}",
        start + 300
    );
    Program::parse(text.as_bytes()).unwrap()
}

#[test]
fn a_shifted_cache_slides_through_failures_edits_loans_and_swaps() {
    for (rows, step, is_new_last) in [(4, 1, true), (5, 7, true), (4, 7, false), (64, 50, true)] {
        let compile = |options| history(rows, step, is_new_last).compile(&options).unwrap();
        let (sliding, copying) = (compile(CompileOptions::new().feed_back(0, 0)), compile(CompileOptions::new()));
        assert_eq!(sliding.memory().inputs(), copying.memory().inputs() + rows * 300 * size_of::<i32>());
        let runner = |executable: &Executable| {
            let mut runner = executable.runner(&Pool::inline()).unwrap();
            runner.feed_back(0, 0).unwrap();
            runner
        };
        let reloaded = saved(&sliding).compile(&CompileOptions::new()).unwrap();
        let ((mut live, mut publisher), mut expected) = (Live::new(runner(&sliding)), vec![0; rows * 300]);
        // It goes round the ring more than once.
        for x in 1..=(4 * rows * 300 / step).min(3000) as i32 {
            match x % 1000 {
                5 | 25 => publisher.publish(runner(&reloaded)).unwrap(),
                15 => publisher.publish(runner(&copying)).unwrap(),
                35 | 700 => {
                    expected.iter_mut().zip(x..).for_each(|(element, number)| *element = -number);
                    live.current().input_mut::<i32>(0).unwrap().copy_from_slice(&expected);
                }
                45 => {
                    live.current().canceller().cancel();
                    live.current().run().unwrap_err();
                }
                _ => {}
            }
            let firsts: Vec<i32> = expected.iter().copied().step_by(300).collect();
            for row in expected.chunks_mut(300) {
                row.rotate_left(if is_new_last { step } else { 300 - step });
                row[if is_new_last { 300 - step } else { 0 }..][..step].fill(x);
            }
            let (runner, mut lent) = (live.current(), vec![0; rows * 300]);
            runner.input_mut::<i32>(1).unwrap()[0] = x;
            if x % 3 == 0 {
                runner.bind().output(0, &mut lent).unwrap().run().unwrap();
                assert_eq!(lent, expected);
            } else {
                runner.run().unwrap();
            }
            assert!(
                runner.input::<i32>(0).unwrap() == expected && runner.output::<i32>(0).unwrap() == expected,
                "run {x}"
            );
            assert_eq!(runner.output::<i32>(1).unwrap(), firsts);
        }
    }
}

#[test]
fn a_shifted_cache_is_not_copied() {
    let delay_line =
        "func.func @main(%line: tensor<4000xi32>, %x: tensor<2xi32>) -> (tensor<4000xi32>, tensor<2xi32>) {
        %late = stablehlo.slice %line [0:2] : (tensor<4000xi32>) -> tensor<2xi32>
        %kept = stablehlo.slice %line [2:4000] : (tensor<4000xi32>) -> tensor<3998xi32>
        %next = stablehlo.concatenate %kept, %x, dim = 0 : (tensor<3998xi32>, tensor<2xi32>) -> tensor<4000xi32>
        return %next, %late : tensor<4000xi32>, tensor<2xi32> }";
    for (program, delay) in [(history(64, 2, true), 150), (Program::parse(delay_line.as_bytes()).unwrap(), 2000)] {
        let mut runner =
            program.compile(&CompileOptions::new().feed_back(0, 0)).unwrap().runner(&Pool::inline()).unwrap();
        let before = runner.input::<i32>(0).unwrap().as_ptr();
        for run in 1..5000 {
            runner.input_mut::<i32>(1).unwrap().fill(run);
            runner.run().unwrap();
            assert_eq!(runner.output::<i32>(1).unwrap()[1], (run - delay).max(0));
            assert!(run > 9 || runner.input::<i32>(0).unwrap().as_ptr() == before.wrapping_add(2 * run as usize));
        }
    }
}
