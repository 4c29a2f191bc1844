//! Seeded random programs give the same results compiled as on the reference interpreter.
//!
//! `THUNKRT_SEEDS=1000..5000` chooses other seeds. A failure prints its seed and the smallest part of the program that
//! still fails. `THUNKRT_KEEP_PROGRAMS=FOLDER` writes some of the programs there, as seeds for the fuzzers.
#![cfg(feature = "compiler")]

mod arithmetic;
mod attention;
mod batches;
mod complex;
mod constants;
mod control;
mod counting;
mod generator;
mod indices;
mod movement;
mod networks;
#[path = "../support/random.rs"]
mod random;
mod recurrences;
mod reductions;
mod rounding;
mod scalars;
mod scans;
mod small_types;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use thunkrt::tensor::{ElementType, Tensor};
use thunkrt::{CompileOptions, Error, Pool, Program, evaluate_reference};

use self::generator::{Case, Output, generate};

fn seeds() -> Range<u64> {
    let parse =
        |text: String| text.split_once("..").and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
    std::env::var("THUNKRT_SEEDS").map_or(0..200, |text| parse(text).expect("THUNKRT_SEEDS is a range such as 0..100"))
}

/// The small types have tests of their own, which take every value.
fn usual_types() -> Vec<ElementType> {
    ElementType::ALL.iter().copied().filter(|element| !element.is_small()).collect()
}

#[derive(Clone, Copy, Debug)]
struct Setting {
    native_code: bool,
    fold_constants: bool,
    /// Freezing an input makes it a constant.
    freeze_odd_inputs: bool,
    threads: usize,
}

const SETTINGS: [Setting; 4] = [
    Setting { native_code: false, fold_constants: false, freeze_odd_inputs: false, threads: 1 },
    Setting { native_code: true, fold_constants: true, freeze_odd_inputs: false, threads: 2 },
    Setting { native_code: true, fold_constants: false, freeze_odd_inputs: false, threads: 1 },
    Setting { native_code: false, fold_constants: true, freeze_odd_inputs: true, threads: 2 },
];

/// The results of two runs. Before the second, only the inputs that the first may overwrite are set again.
fn run_twice(case: &Case, setting: Setting, pools: &[Pool]) -> Result<[Vec<Tensor>; 2], Error> {
    let program = Program::parse(case.text.as_bytes())?;
    let mut options = CompileOptions::new().native_code(setting.native_code).fold_constants(setting.fold_constants);
    let donated: Vec<bool> = program.signature().inputs().iter().map(|input| input.is_donated()).collect();
    for index in (1..donated.len()).step_by(2).filter(|&index| setting.freeze_odd_inputs && !donated[index]) {
        options = options.freeze(index, case.inputs[index].clone());
    }
    let mut runner = program.compile(&options)?.runner(&pools[setting.threads - 1])?;
    runner.set_inputs(&case.inputs)?;
    let mut run = || {
        (0..donated.len())
            .filter(|&index| donated[index])
            .try_for_each(|index| runner.set_input(index, &case.inputs[index]))?;
        runner.run()?;
        (0..case.outputs.len()).map(|index| runner.output_tensor(index)).collect::<Result<Vec<_>, Error>>()
    };
    let began = Instant::now();
    let results = [run()?, run()?];

    // Wherever a deadline stops a third run, the inputs are as they were.
    let half_a_run = began.elapsed() / 4;
    runner.set_inputs(&case.inputs)?;
    runner.set_deadline(Instant::now() + half_a_run);
    if donated.contains(&true) && runner.run().is_err() {
        runner.run()?;
        for (index, expected) in results[1].iter().enumerate() {
            assert!(runner.output_bytes(index)? == expected.bytes(), "a failed run changed result {index}");
        }
    }
    Ok(results)
}

/// The real numbers of a floating-point tensor, with the gap between 1 and the next of its type.
fn floats(tensor: &Tensor) -> Option<(Vec<f64>, f64)> {
    let bytes = tensor.bytes();
    let halves = bytes.as_chunks().0.iter().copied();
    Some(match tensor.shape().element_type().real() {
        ElementType::F16 => (halves.map(|bits| half::f16::from_le_bytes(bits).into()).collect(), 0.5f64.powi(10)),
        ElementType::BF16 => (halves.map(|bits| half::bf16::from_le_bytes(bits).into()).collect(), 0.5f64.powi(7)),
        ElementType::F32 => {
            (bytes.as_chunks().0.iter().map(|&bits| f32::from_le_bytes(bits).into()).collect(), f32::EPSILON.into())
        }
        ElementType::F64 => (bytes.as_chunks().0.iter().map(|&bits| f64::from_le_bytes(bits)).collect(), f64::EPSILON),
        _ => return None,
    })
}

fn difference(output: &Output, actual: &Tensor, expected: &Tensor) -> Option<String> {
    let (name, shape) = (&output.name, expected.shape());
    if actual.shape() != shape {
        return Some(format!("{name} is {}, not {shape}", actual.shape()));
    }
    let (Some((actual, _)), Some((expected, epsilon))) = (floats(actual), floats(expected)) else {
        let [actual, expected] = [actual, expected].map(|tensor| tensor.bytes().chunks(shape.element_type().size()));
        let (position, (a, b)) = actual.zip(expected).enumerate().find(|(_, (a, b))| a != b)?;
        return Some(format!("element {position} of {name}: {shape} has the bytes {a:?}, not {b:?}"));
    };
    let largest =
        expected.iter().filter(|value| value.is_finite()).fold(1.0, |largest, value| value.abs().max(largest));
    let tolerance = if output.is_rounded { (64.0 * epsilon).min(0.03) * largest } else { 0.0 };
    let agree = |a: f64, b: f64| a == b || a.is_nan() && b.is_nan() || (a - b).abs() <= tolerance;
    let position = (0..expected.len()).find(|&position| !agree(actual[position], expected[position]))?;
    Some(format!("number {position} of {name}: {shape} is {}, not {}", actual[position], expected[position]))
}

fn fault(case: &Case, settings: &[Setting], pools: &[Pool]) -> Option<(Setting, String)> {
    let expected =
        evaluate_reference(case.text.as_bytes(), &case.inputs).unwrap_or_else(|error| panic!("{error}{}", case.text));
    settings.iter().find_map(|&setting| {
        let message = match catch_unwind(AssertUnwindSafe(|| run_twice(case, setting, pools))) {
            Ok(Ok(runs)) => (1..).zip(runs).find_map(|(run, actual)| {
                let differs = |index: usize| difference(&case.outputs[index], &actual[index], &expected[index]);
                (0..actual.len()).find_map(differs).map(|message| format!("in run {run}, {message}"))
            })?,
            Ok(Err(error)) => error.to_string(),
            Err(_) => "it panicked".to_owned(),
        };
        Some((setting, message))
    })
}

/// Leaves out each output, and what only it needs, if the program still fails without it.
fn report(seed: u64, setting: Setting, pools: &[Pool]) -> String {
    let mut dropped = Vec::new();
    for output in generate(seed, None).outputs.iter().rev() {
        dropped.push(output.name.clone());
        if fault(&generate(seed, Some(&dropped)), &[setting], pools).is_none() {
            dropped.pop();
        }
    }
    [generate(seed, Some(&dropped)), generate(seed, None)]
        .iter()
        .find_map(|case| {
            Some(format!("seed {seed}, {setting:?}: {}\n{}", fault(case, &[setting], pools)?.1, case.text))
        })
        .unwrap_or_else(|| format!("seed {seed}, {setting:?}: it fails only sometimes"))
}

#[test]
fn compiled_programs_agree_with_the_reference_interpreter() {
    let pools = [1, 2].map(|threads| Pool::builder().threads(threads).build().unwrap());
    let failures = seeds().filter_map(|seed| {
        let (setting, _) = fault(&generate(seed, None), &SETTINGS, &pools)?;
        println!("{}", report(seed, setting, &pools));
        Some(seed)
    });
    let failed: Vec<u64> = failures.take(20).collect();
    assert!(failed.is_empty(), "the programs of these seeds, printed above, went wrong: {failed:?}");
}

#[test]
fn the_programs_use_every_kind_of_op_and_type() {
    let texts: Vec<String> = (0..400).map(|seed| generate(seed, None).text).collect();
    if let Some(folder) = std::env::var_os("THUNKRT_KEEP_PROGRAMS").map(std::path::PathBuf::from) {
        (0..).zip(&texts).for_each(|(seed, text)| std::fs::write(folder.join(format!("{seed}.mlir")), text).unwrap());
    }
    let all: String = texts.iter().map(|text| Program::parse(text.as_bytes()).unwrap().to_string()).collect();
    let ops = "constant iota add compare select fma convert reduce_precision barrier bitcast broadcast reshape transpose \
        reverse slice dynamic_slice dynamic_update_slice concatenate pad gather scatter reduce reduce_window \
        select_and_scatter dot convolution sort top_k fft cholesky triangular_solve while case call";
    for op in ops.split_whitespace() {
        assert!(all.contains(&format!("= {op} ")), "no program has a `{op}`");
    }
    assert!(usual_types().iter().all(|element| all.contains(&format!(" {element}["))));
}
