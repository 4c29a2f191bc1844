//! Programs in every form, good and bad, from bytes to results.
#![cfg(feature = "compiler")]

mod attributes;
mod builder;
mod damage;
mod expansions;
mod exports;
mod fuzzing;
mod limits;
#[cfg(feature = "onnx")]
mod onnx;
mod open_shapes;
mod refusals;
mod spelling;

use std::path::{Path, PathBuf};

use thunkrt::tensor::{ElementType, Tensor};
use thunkrt::{CompileOptions, Error, Executable, Pool, Port, Program};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn read(name: &str) -> Vec<u8> {
    std::fs::read(fixture(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}

/// Cuts a fixture's `inputs.bin` or `results.bin` into a tensor for each port.
fn tensors(name: &str, ports: &[Port]) -> Vec<Tensor> {
    let bytes = read(name);
    let mut rest = &bytes[..];
    let tensor = |port: &Port| {
        Tensor::from_bytes(port.shape().clone(), rest.split_off(..port.shape().byte_len()).unwrap()).unwrap()
    };
    let tensors = ports.iter().map(tensor).collect();
    assert!(rest.is_empty(), "{name} holds more than the program has ports for");
    tensors
}

fn run(executable: &Executable, inputs: &[Tensor]) -> Result<Vec<Tensor>, Error> {
    let mut runner = executable.runner(&Pool::builder().threads(1).build()?)?;
    runner.set_inputs(inputs)?;
    runner.run()?;
    (0..executable.signature().outputs().len()).map(|output| runner.output_tensor(output)).collect()
}

fn compile(program: &[u8]) -> Result<Executable, Error> {
    Program::parse(program)?.compile(&CompileOptions::new())
}

/// The first result of a program whose arguments and results are all of `f32`.
#[track_caller]
fn first_result(program: impl AsRef<[u8]>, arguments: &[&[f32]]) -> Vec<f32> {
    let executable = compile(program.as_ref()).unwrap();
    let tensor = |(port, values): (&Port, &&[f32])| Tensor::from_slice(port.shape().dims(), values).unwrap();
    let inputs: Vec<_> = executable.signature().inputs().iter().zip(arguments).map(tensor).collect();
    run(&executable, &inputs).unwrap()[0].bytes().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
}

fn refusal(program: impl AsRef<[u8]>) -> String {
    compile(program.as_ref()).expect_err("the program should be refused").to_string()
}

/// Single-precision results may differ by rounding. All others must be equal.
#[track_caller]
fn assert_close(actual: &[Tensor], expected: &[Tensor], what: &str) {
    assert_eq!(actual.len(), expected.len(), "{what}");
    for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert_eq!(actual.shape(), expected.shape(), "result {index} of {what}");
        if actual.shape().element_type().real() != ElementType::F32 {
            assert_eq!(actual.bytes(), expected.bytes(), "result {index} of {what}");
            continue;
        }
        let floats =
            |tensor: &Tensor| tensor.bytes().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect::<Vec<_>>();
        let (actual, expected) = (floats(actual), floats(expected));
        let is_close =
            |(a, b): (&f32, &f32)| a == b || a.is_nan() && b.is_nan() || (a - b).abs() <= 2e-5 * b.abs().max(1.0);
        assert!(actual.iter().zip(&expected).all(is_close), "result {index} of {what}: {actual:?} is not {expected:?}");
    }
}
