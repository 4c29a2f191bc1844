use crate::tensor::Tensor;
use crate::{CompileOptions, Executable, Pool, Program, thunk};

/// Written by the first release. It is never written again: every later release has to run it.
fn format_1() -> &'static [u8] {
    std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/saved/format-1.thunkrt")).unwrap().leak()
}

fn tour_input() -> Tensor {
    let elements: Vec<_> = (0..144).map(|index| (index * index % 31) as f32 / 16.0 - 1.0).collect();
    Tensor::from_slice(&[12, 12], &elements).unwrap()
}

/// With the handler that the tour calls.
fn options() -> CompileOptions {
    CompileOptions::new().custom_call("scale", |mut context, attributes| {
        assert!(attributes.boolean("on")? && attributes.text("unit")? == "m" && attributes.get("more").is_some());
        let factor = attributes.float("factor")? as f32 * attributes.integer("times")? as f32;
        let (reads, mut writes) = context.buffers();
        writes.get::<f32>(0)?.iter_mut().zip(reads.get::<f32>(0)?).for_each(|(y, x)| *y = factor * x);
        Ok(thunk::Step::Done)
    })
}

fn load(file: &[u8]) -> Executable {
    Program::parse(file).unwrap().compile(&options()).unwrap()
}

fn run_tour(executable: &Executable) -> Vec<f32> {
    let (mut runner, mut pair) = (executable.runner(&Pool::inline()).unwrap(), [0_f32; 2]);
    runner.set_inputs(&[tour_input()]).unwrap();
    assert!(runner.infeed(0).unwrap().try_send(&[0_f32, 0.5]).unwrap());
    runner.run().unwrap();
    assert!(runner.outfeed(0).unwrap().try_receive(&mut pair).unwrap());
    assert!((pair[0] - 0.817_574_5).abs() < 1e-6 && (pair[1] - 0.5).abs() < 1e-6, "{pair:?}");
    runner.output::<f32>(0).unwrap().to_vec()
}

#[test]
fn a_file_of_format_1_gives_the_results_of_jax() {
    let expected: Vec<f32> =
        include_str!("../../../../tests/saved/tour.txt").lines().map(|line| line.parse().unwrap()).collect();
    let found = run_tour(&load(format_1()));
    assert_eq!(found.len(), expected.len());
    assert!(found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-4 * (1.0 + b.abs())), "{found:?}");
}

#[test]
fn a_file_of_format_2_runs_its_loop_and_its_logarithm() {
    let file = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/saved/format-2.thunkrt")).unwrap();
    let (mut runner, x) = (load(&file).runner(&Pool::inline()).unwrap(), 3_f32);
    runner.input_mut::<f32>(0).unwrap()[0] = x;
    runner.run().unwrap();
    let expected = (1..=20).rev().fold(x, |state, count| count as f32 - ((state / 2.0 + count as f32) / 2.0 - x) * x);
    assert!((runner.output::<f32>(0).unwrap()[0] - expected).abs() < 1e-4, "{expected}");
    assert_eq!(runner.output::<f32>(1).unwrap(), [13.0]);
    assert_eq!(runner.input::<f32>(0).unwrap(), runner.output::<f32>(0).unwrap(), "the result is fed back");
}

#[test]
fn a_file_of_format_3_runs_its_linear_algebra() {
    let file = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/saved/format-3-linalg.thunkrt")).unwrap();
    let mut runner = load(&file).runner(&Pool::inline()).unwrap();
    runner.input_mut::<f32>(0).unwrap().copy_from_slice(&[1.0, 0.0, 0.0, 3.0, 2.0, 0.0, 4.0, 0.0, 2.0]);
    runner.run().unwrap();
    let expected: [&[f32]; 5] = [
        &[2.0, 2.0, 1.0],
        &[1.0, 0.0, 0.0, -5.0, 2.0, 0.0, 0.5, 0.0, 2.0],
        &[-5.0, 0.0],
        &[1.0, 0.0, 0.0, 1.5, 1.0, 0.0, 1.0, 0.0, 0.5],
        &[9.0, 0.0, 4.0, 0.0, 0.0, 0.0, 12.0, 8.0, 0.0],
    ];
    for (output, expected) in expected.into_iter().enumerate() {
        let found = runner.output::<f32>(output).unwrap();
        assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5), "{output}: {found:?}");
    }
}

#[test]
fn a_file_of_format_3_converts_to_every_small_type_and_multiplies_by_packed_weights() {
    let file = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/saved/format-3-small-types.thunkrt")).unwrap();
    let executable = load(&file);
    let mut runner = executable.runner(&Pool::inline()).unwrap();
    runner.input_mut::<f32>(0).unwrap().fill(1.0);
    runner.run().unwrap();
    // Each column holds the numbers from −8 to 7, eight times over.
    assert_eq!(runner.output::<f32>(0).unwrap(), [-64.0; 64]);
    for (index, port) in executable.signature().outputs().iter().enumerate().skip(1) {
        assert_eq!(port.shape().element_type().decode(runner.output::<u8>(index).unwrap()[0]), Some(1.0), "{port}");
    }
}

#[test]
fn a_file_of_format_3_knows_the_scopes_of_its_steps() {
    let file = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/saved/format-3.thunkrt")).unwrap();
    let mut runner = load(&file).runner(&Pool::inline()).unwrap();
    runner.input_mut::<f32>(0).unwrap().fill(-3.0);
    runner.set_profiling(true);
    runner.run().unwrap();
    assert_eq!(runner.output::<f32>(0).unwrap(), [9.0; 4]);
    assert_eq!(runner.profile()[0].info().stack().collect::<Vec<_>>(), ["control", "limit", "norm"]);
}

#[test]
fn a_handler_in_rust_sees_the_typed_call_of_format_3_in_plain_numbers_and_rows() {
    let file = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/saved/format-3-calls.thunkrt")).unwrap();
    let mut runner = load(&file).runner(&Pool::inline()).unwrap();
    runner.input_mut::<f32>(0).unwrap().copy_from_slice(&[2.0, 4.0, 6.0, 8.0]);
    runner.run().unwrap();
    assert_eq!(runner.output::<f32>(0).unwrap(), [-3.0, -6.0, -9.0, -12.0]);
}

#[cfg(feature = "compiler")]
#[test]
fn saving_keeps_the_bits_and_the_frozen_inputs() {
    let program = Program::parse(include_bytes!("../../../../tests/saved/tour.mlir")).unwrap();
    for (options, frozen) in [(options(), false), (options().freeze(0, tour_input()), true)] {
        let (original, mut file) = (program.clone().compile(&options).unwrap(), Vec::new());
        original.write_to(&mut file).unwrap();
        let loaded = load(&file);
        assert_eq!((loaded.signature(), loaded.signature().inputs()[0].is_frozen()), (original.signature(), frozen));
        assert_eq!(run_tour(&loaded), run_tour(&original));
    }
}
