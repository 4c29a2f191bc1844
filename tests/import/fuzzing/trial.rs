//! Takes any bytes as far as they will go: through the importer, the compiler and the linker, and through one run.

use std::time::{Duration, Instant};

use thunkrt::tensor::{Dimension, ElementType, Shape, Tensor};
use thunkrt::thunk::ThunkSequence;
use thunkrt::{CompileOptions, Error, Executable, Limit, Limits, Pool, Program, evaluate_reference};

use super::Random;

/// A thunk sees the deadline only between chunks, so one that is estimated to take longer than this is not run.
const MAX_COST: Duration = Duration::from_millis(1);

const DEADLINE: Duration = Duration::from_millis(30);

/// How far a file got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reached {
    Refused,
    Parsed,
    Compiled,
    Ran,
}

fn tight_limits() -> Limits {
    Limits::new()
        .with(Limit::Nesting, 24)
        .with(Limit::TensorBytes, 256 << 10)
        .with(Limit::ArenaBytes, 2 << 20)
        .with(Limit::Operations, 8 << 10)
}

/// Gives every open dimension one length, or leaves it to follow from the others if its name is a formula.
fn with_sizes(mut options: CompileOptions, program: &Program, len: usize) -> CompileOptions {
    let length = |dimension: &Dimension| match dimension {
        Dimension::Fixed(fixed) => Some(*fixed),
        Dimension::Named(name) if name.contains(['*', '+']) => None,
        _ => Some(len),
    };
    for (input, port) in program.signature().inputs().iter().enumerate() {
        if let Some(dims) = port.dimensions().unwrap_or_default().iter().map(length).collect::<Option<Vec<_>>>() {
            options = options.shape(input, &dims);
        }
    }
    options
}

/// Errors are fine. It panics if the library does, if a compiled plan cannot be loaded again, or on a wrong result.
pub fn trial(file: &[u8]) -> Reached {
    let Ok(program) = Program::parse_with(file, tight_limits()) else { return Reached::Refused };
    let (listing, is_module) = (program.to_string(), program.phases().is_empty() && !program.is_open());
    let mut random = Random(crc32fast::hash(file).into());
    let mut options = CompileOptions::new().native_code(random.below(3) != 0).fold_constants(random.below(3) != 0);
    if program.is_open() {
        options = with_sizes(options, &program, 1 + random.below(4));
    }
    let Ok(executable) = program.compile(&options) else { return Reached::Parsed };

    let mut saved = Vec::new();
    executable.write_to(&mut saved).unwrap();
    let roomy = Limits::new().with(Limit::Rank, u64::MAX).with(Limit::TensorBytes, u64::MAX);
    Program::parse_with(&saved, roomy).expect("what is compiled can be loaded");
    if executable.device_count() > 16 || !is_cheap(executable.thunks()) {
        return Reached::Compiled;
    }

    let inputs: Vec<_> =
        executable.signature().inputs().iter().map(|port| awkward(port.shape(), &mut random)).collect();
    let Ok(outputs) = run(&executable, &inputs) else { return Reached::Compiled };
    if is_module
        && has_one_answer(&listing)
        && let Ok(expected) = evaluate_reference(file, &inputs)
    {
        assert!(outputs == expected, "the results are not those of the reference interpreter");
    }
    Reached::Ran
}

fn is_cheap(thunks: &ThunkSequence) -> bool {
    thunks.iter().all(|thunk| match thunk.nested() {
        [] => thunk.cost().is_none_or(|cost| cost <= MAX_COST),
        nested => nested.iter().all(|(_, thunks)| is_cheap(thunks)),
    })
}

/// Whether nothing in a module rounds, depends on the order of a region's calls, or might never end.
fn has_one_answer(listing: &str) -> bool {
    let doubtful = ["f16[", "f32[", "f64[", "complex", "reduce", "scatter", "sort", "while"];
    !doubtful.iter().any(|word| listing.contains(word))
}

/// Elements that are small, or at the edges of their type.
fn awkward(shape: &Shape, random: &mut Random) -> Tensor {
    const FLOATS: [f32; 10] = [0.0, -0.0, 1.0, -1.0, 0.5, 3.0, 1e-40, 3e38, f32::INFINITY, f32::NAN];
    let (element, mut tensor) = (shape.element_type().real(), Tensor::zeros(shape.clone()).unwrap());
    let choices = random.pick(&[6, FLOATS.len()]);
    for bytes in tensor.bytes_mut().chunks_exact_mut(element.size()) {
        let float = FLOATS[random.below(choices)];
        let bits = match element {
            ElementType::Bool => random.below(2) as u64,
            ElementType::F32 => float.to_bits().into(),
            ElementType::F64 => f64::from(float).to_bits(),
            ElementType::F16 | ElementType::BF16 => (float.to_bits() >> 16).into(),
            _ => random.number_near(2) as u64,
        };
        bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]);
    }
    tensor
}

/// Runs on tensors of our own, since the fuzzers' allocator puts each between pages that fault.
fn run(executable: &Executable, inputs: &[Tensor]) -> Result<Vec<Tensor>, Error> {
    let (signature, mut runner) = (executable.signature(), executable.runner(&Pool::inline())?);
    let mut outputs: Vec<_> =
        signature.outputs().iter().map(|port| Tensor::zeros(port.shape().clone()).unwrap()).collect();
    runner.set_deadline(Instant::now() + DEADLINE);
    if signature.inputs().iter().any(|port| port.is_donated()) {
        for (number, input) in inputs.iter().enumerate().filter(|(number, _)| !signature.inputs()[*number].is_frozen())
        {
            runner.set_input(number, input)?;
        }
        runner.run()?;
        return (0..outputs.len()).map(|number| runner.output_tensor(number)).collect();
    }
    let mut binding = runner.bind();
    for (number, input) in inputs.iter().enumerate().filter(|(number, _)| !signature.inputs()[*number].is_frozen()) {
        binding = binding.input_bytes(number, input.bytes())?;
    }
    for (number, output) in outputs.iter_mut().enumerate() {
        binding = binding.output_bytes(number, output.bytes_mut())?;
    }
    binding.run()?;
    Ok(outputs)
}
