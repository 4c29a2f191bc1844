//! The tensor programs of the soak, and what each must give.

use std::path::Path;
use std::time::Duration;

use thunkrt::tensor::Tensor;
use thunkrt::thunk::{Attributes, Reads, Step, ThunkContext, Writes};
use thunkrt::{CompileOptions, Executable, Pool, Port, Program, RunError, RunErrorKind, Runner};

use crate::model::panic_quietly;
use crate::support::Foreign;

/// A program from JAX. On any pool it must give the bits that it gives on one thread, which other tests compare with
/// JAX's results.
pub struct Export {
    pub executable: Executable,
    pub inputs: Vec<Tensor>,
    expected: Vec<Tensor>,
}

impl Export {
    /// Between them they have loops, branches, every library kernel, and collectives between four devices.
    pub const ALL: [(&str, &str); 4] =
        [("tour", "mlir"), ("linear_algebra", "hlo"), ("collectives", "mlir"), ("training_step_4", "mlir")];

    pub fn load((name, form): (&str, &str)) -> Self {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name);
        let executable = Executable::load(folder.join(format!("program.{form}"))).unwrap();
        let bytes = std::fs::read(folder.join("inputs.bin")).unwrap();
        let mut rest = &bytes[..];
        let input = |port: &Port| {
            Tensor::from_bytes(port.shape().clone(), rest.split_off(..port.shape().byte_len()).unwrap()).unwrap()
        };
        let inputs: Vec<_> = executable.signature().inputs().iter().map(input).collect();
        let mut runner = executable.runner(&Pool::inline()).unwrap();
        runner.set_inputs(&inputs).unwrap();
        runner.run().unwrap();
        let expected = (0..executable.signature().outputs().len()).map(|index| runner.output_tensor(index).unwrap());
        Self { expected: expected.collect(), executable, inputs }
    }

    pub fn check(&self, runner: &Runner) {
        for (index, expected) in self.expected.iter().enumerate() {
            assert!(runner.output_bytes(index).unwrap() == expected.bytes(), "{:?}: result {index}", self.executable);
        }
    }
}

/// The side of a recurrence's state, large enough for its product to be shared between threads.
const SIDE: usize = 72;
const MODULUS: u32 = 17;
const TRIPS: u32 = 50;

/// What the custom call of a recurrence does.
#[derive(Clone, Copy)]
pub enum Behaviour {
    Chunks,
    Late,
    Error,
    Panic,
    DroppedHandle,
}

impl Behaviour {
    pub const ALL: [Self; 5] = [Self::Chunks, Self::Late, Self::Error, Self::Panic, Self::DroppedHandle];

    pub fn error(self) -> Option<RunErrorKind> {
        match self {
            Self::Chunks | Self::Late => None,
            Self::Error => Some(RunErrorKind::Failed),
            Self::Panic => Some(RunErrorKind::Panicked),
            Self::DroppedHandle => Some(RunErrorKind::Abandoned),
        }
    }
}

fn triple(reads: Reads<'_>, mut writes: Writes<'_>) -> Result<(), RunError> {
    let source = &reads.get::<f32>(0)?[writes.range(0)?];
    writes.get::<f32>(0)?.iter_mut().zip(source).for_each(|(target, source)| *target = 3.0 * source);
    Ok(())
}

fn handle(mut context: ThunkContext<'_>, foreign: &Foreign) -> Result<Step, RunError> {
    let cost = Duration::from_micros(100);
    match Behaviour::ALL[context.buffers().0.get::<i32>(1)?[0] as usize] {
        Behaviour::Chunks => context.parallel_for(8, cost, |_, reads, writes| triple(reads, writes))?,
        Behaviour::Panic => context.parallel_for(8, cost, |_, _, _| panic_quietly())?,
        Behaviour::Error => return Err(RunError::new("injected")),
        late => {
            let mut handle = context.defer();
            foreign.send(move || {
                if matches!(late, Behaviour::Late) {
                    handle.access(triple).transpose().unwrap();
                    handle.complete();
                }
            });
            return Ok(Step::Pending);
        }
    }
    Ok(Step::Done)
}

/// A program whose state is fed back: a product beside a custom call and a scalar loop, then a sort. Its numbers are
/// small and whole, so plain integers give the exact results.
#[derive(Clone, Copy)]
pub struct Recurrence {
    pub gain: u32,
}

impl Recurrence {
    pub fn first_state() -> Vec<f32> {
        (0..SIDE * SIDE).map(|index| (index * index / 7 % MODULUS as usize) as f32).collect()
    }

    /// Its inputs are the state and a [`Behaviour`].
    pub fn runner(self, pool: &Pool, foreign: &Foreign) -> Runner {
        let (gain, matrix) = (self.gain, format!("tensor<{SIDE}x{SIDE}xf32>"));
        let text = format!(
            r#"func.func @main(%state: {matrix}, %behaviour: tensor<i32>) -> ({matrix}, {matrix}) {{
              %square = stablehlo.dot_general %state, %state, contracting_dims = [1] x [0] : ({matrix}, {matrix}) -> {matrix}
              %turned = stablehlo.transpose %state, dims = [1, 0] : ({matrix}) -> {matrix}
              %tripled = stablehlo.custom_call @triple(%turned, %behaviour) : ({matrix}, tensor<i32>) -> {matrix}
              %zero = stablehlo.constant dense<0> : tensor<i32>
              %one = stablehlo.constant dense<1> : tensor<i32>
              %trips = stablehlo.constant dense<{TRIPS}> : tensor<i32>
              %gain = stablehlo.constant dense<{gain}> : tensor<i32>
              %prime = stablehlo.constant dense<1009> : tensor<i32>
              %loop:2 = stablehlo.while(%trip = %zero, %hash = %behaviour) : tensor<i32>, tensor<i32> cond {{
                %more = stablehlo.compare LT, %trip, %trips : (tensor<i32>, tensor<i32>) -> tensor<i1>
                stablehlo.return %more : tensor<i1>
              }} do {{
                %scaled = stablehlo.multiply %hash, %gain : tensor<i32>
                %moved = stablehlo.add %scaled, %trip : tensor<i32>
                %mixed = stablehlo.remainder %moved, %prime : tensor<i32>
                %next = stablehlo.add %trip, %one : tensor<i32>
                stablehlo.return %next, %mixed : tensor<i32>, tensor<i32>
              }}
              %real = stablehlo.convert %loop#1 : (tensor<i32>) -> tensor<f32>
              %offset = stablehlo.broadcast_in_dim %real, dims = [] : (tensor<f32>) -> {matrix}
              %modulus = stablehlo.constant dense<{MODULUS}.0> : {matrix}
              %partial = stablehlo.add %square, %tripled : {matrix}
              %sum = stablehlo.add %partial, %offset : {matrix}
              %new = stablehlo.remainder %sum, %modulus : {matrix}
              %sorted = "stablehlo.sort"(%square) <{{dimension = 1 : i64}}> ({{
                ^bb0(%left: tensor<f32>, %right: tensor<f32>):
                %less = stablehlo.compare LT, %left, %right, TOTALORDER : (tensor<f32>, tensor<f32>) -> tensor<i1>
                stablehlo.return %less : tensor<i1>
              }}) : ({matrix}) -> {matrix}
              return %new, %sorted : {matrix}, {matrix}
            }}"#
        );
        let foreign = foreign.clone();
        let options = CompileOptions::new()
            .native_code(!gain.is_multiple_of(4))
            .custom_call("triple", move |context, _: &Attributes| handle(context, &foreign));
        let mut runner = Program::parse(text.as_bytes()).unwrap().compile(&options).unwrap().runner(pool).unwrap();
        runner.feed_back(0, 0).unwrap();
        runner
    }

    /// The next state, and the sorted rows of this one's square.
    pub fn results(self, state: &[f32], behaviour: Behaviour) -> [Vec<f32>; 2] {
        let offset = (0..TRIPS).fold(behaviour as u32, |hash, trip| (hash * self.gain + trip) % 1009);
        let whole: Vec<u32> = state.iter().map(|&value| value as u32).collect();
        let mut square = vec![0; SIDE * SIDE];
        for (sums, row) in square.chunks_mut(SIDE).zip(whole.chunks(SIDE)) {
            for (factor, other) in row.iter().zip(whole.chunks(SIDE)) {
                sums.iter_mut().zip(other).for_each(|(sum, value)| *sum += factor * value);
            }
        }
        let next = |index: usize| (square[index] + 3 * whole[index % SIDE * SIDE + index / SIDE] + offset) % MODULUS;
        let next = (0..SIDE * SIDE).map(next).collect();
        square.chunks_mut(SIDE).for_each(<[u32]>::sort_unstable);
        [next, square].map(|values: Vec<u32>| values.into_iter().map(|value| value as f32).collect())
    }
}
