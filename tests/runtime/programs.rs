//! Loading programs with options, and the ways of running and watching them.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use thunkrt::tasks::TaskGraph;
use thunkrt::thunk::{Step, ThunkKind};
use thunkrt::{CompileOptions, Error, ErrorKind, Executable, Program, RunErrorKind, RunOptions};

use crate::support::*;

/// `x * w + 1`
pub const AFFINE: &str = r#"module @affine {
  func.func public @main(%x: tensor<2xf32> loc("x"), %w: tensor<2xf32> loc("w")) -> (tensor<2xf32> {jax.result_info = "y"}) {
    %one = stablehlo.constant dense<1.0> : tensor<2xf32>
    %product = stablehlo.multiply %x, %w : tensor<2xf32>
    %y = stablehlo.add %product, %one : tensor<2xf32>
    return %y : tensor<2xf32>
  }
}"#;

/// Counts for as long as its input is true.
pub const SPIN: &str = "func.func @main(%go: tensor<i1>) -> tensor<i64> {
  %zero = stablehlo.constant dense<0> : tensor<i64>
  %one = stablehlo.constant dense<1> : tensor<i64>
  %count = stablehlo.while(%i = %zero) : tensor<i64> cond {
    stablehlo.return %go : tensor<i1>
  } do {
    %next = stablehlo.add %i, %one : tensor<i64>
    stablehlo.return %next : tensor<i64>
  }
  return %count : tensor<i64>
}";

pub fn compile(text: &str, options: &CompileOptions) -> Result<Executable, Error> {
    Program::parse_named("test.mlir", text.as_bytes())?.compile(options)
}

/// The first output for the first input `[2, 3]`.
pub fn apply(executable: &Executable) -> [f32; 2] {
    let (mut runner, mut y) = (executable.runner(&pool(1)).unwrap(), [0.; 2]);
    runner.bind().input(0, &[2_f32, 3.]).unwrap().output(0, &mut y).unwrap().run().unwrap();
    y
}

#[test]
fn a_frozen_input_keeps_its_place_and_its_value_under_every_option() {
    let w = tensor(&[2], &[10_f32, 100.]);
    let mut saved = Vec::new();
    compile(AFFINE, &CompileOptions::new()).unwrap().write_to(&mut saved).unwrap();
    for (bytes, native, fold) in
        [(AFFINE.as_bytes(), true, true), (AFFINE.as_bytes(), false, false), (&saved, true, true)]
    {
        let options = CompileOptions::new().freeze("w", w.clone()).native_code(native).fold_constants(fold);
        let executable = Program::parse(bytes).unwrap().compile(&options).unwrap();
        assert_eq!(apply(&executable), [21., 301.]);
        assert_eq!(
            executable.signature().inputs().iter().map(|port| port.is_frozen()).collect::<Vec<_>>(),
            [false, true]
        );

        let mut runner = executable.runner(&pool(1)).unwrap();
        assert_eq!(runner.input::<f32>("w").unwrap(), [10., 100.]);
        runner.set_inputs(&[w.clone(), w.clone()]).unwrap();
        refused(runner.input_mut::<f32>("w"), "argument 1 (w) is frozen");
        refused(runner.set_input("w", &tensor(&[2], &[0_f32; 2])), "frozen to another value");
    }
    let freeze = |key, value| compile(AFFINE, &CompileOptions::new().freeze(1, w.clone()).freeze(key, value));
    refused(freeze("w", w.clone()), "frozen twice");
    refused(freeze("v", w.clone()), "no argument named `v`");
    refused(freeze("x", tensor(&[2], &[0_f64; 2])), "expected f32[2], found f64[2]. NumPy defaults to float64");
}

#[test]
fn every_unknown_custom_call_is_listed_with_its_place_until_it_has_a_handler() {
    let text = "func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
      %y = stablehlo.custom_call @shift(%x) {api_version = 4 : i32, backend_config = {by = 0.5 : f32}} : (tensor<2xf32>) -> tensor<2xf32>
      %z = stablehlo.custom_call @swap(%y) : (tensor<2xf32>) -> tensor<2xf32>
      return %z : tensor<2xf32>
    }";
    let error = refused(compile(text, &CompileOptions::new()), "test.mlir:2:");
    assert_eq!(error.kind(), ErrorKind::Program);
    assert_eq!(error.messages().iter().map(|message| message.line()).collect::<Vec<_>>(), [Some(2), Some(3)]);
    assert!(error.messages()[1].text().contains("`swap` has no handler"));

    let shift = CompileOptions::new().custom_call("shift", |mut context, attributes| {
        let (by, (reads, mut writes)) = (attributes.float("by")? as f32, context.buffers());
        writes.get::<f32>(0)?.iter_mut().zip(reads.get::<f32>(0)?).for_each(|(y, x)| *y = x + by);
        Ok(Step::Done)
    });
    let both = shift.custom_call("swap", |mut context, _| {
        let (reads, mut writes) = context.buffers();
        writes.get::<f32>(0)?.iter_mut().zip(reads.get::<f32>(0)?.iter().rev()).for_each(|(z, y)| *z = *y);
        Ok(Step::Done)
    });
    assert_eq!(apply(&compile(text, &both).unwrap()), [3.5, 2.5]);
}

#[test]
fn python_callbacks_are_refused_dropped_warned_of_or_bound() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/callbacks/program.debug.mlir");
    let load = |options: CompileOptions| Program::read(path)?.compile(&options);
    refused(load(CompileOptions::new()), "callback 0 cannot run without Python");

    let executable = load(CompileOptions::new().drop_callbacks(true)).unwrap();
    assert!(
        matches!(executable.warnings(), [warning] if warning.text().contains("callback 1") && warning.file() == Some(path))
    );
    let mut runner = executable.runner(&pool(1)).unwrap();
    runner.run().unwrap();
    runner.input_mut::<f32>("x").unwrap()[0] = 101.;
    assert!(refused(runner.run(), "reached Python callback 1").to_string().contains("export.py:"));

    let printed = Arc::new(Mutex::new(Vec::new()));
    let log = printed.clone();
    let print = CompileOptions::new().callback(0, move |mut context, _| {
        log.lock().unwrap().extend_from_slice(context.buffers().0.get::<f32>(0)?);
        Ok(Step::Done)
    });
    let both = print.callback(1, |mut context, _| {
        context.buffers().1.get::<f32>(0)?.fill(-1.);
        Ok(Step::Done)
    });
    let mut runner = load(both).unwrap().runner(&pool(1)).unwrap();
    runner.bind().input("x", &[101_f32, 2.]).unwrap().run().unwrap();
    assert!(runner.executable().warnings().is_empty());
    assert_eq!((runner.output::<f32>(0).unwrap(), &printed.lock().unwrap()[..]), (&[-1.; 2][..], &[101., 2.][..]));
}

#[test]
fn a_missing_file_is_named() {
    assert_eq!(refused(Executable::load("no/such.mlir"), "no/such.mlir: ").kind(), ErrorKind::Io);
}

#[test]
fn a_compiled_loop_can_be_timed_out_cancelled_or_dropped() {
    for native in [true, false] {
        let mut runner = compile(SPIN, &CompileOptions::new().native_code(native)).unwrap().runner(&pool(2)).unwrap();
        runner.input_mut::<u8>(0).unwrap()[0] = 1;
        runner.set_options(RunOptions::default().timeout(Duration::from_millis(2)));
        assert_eq!(runner.run().unwrap_err().kind(), RunErrorKind::DeadlineMissed);
        runner.set_options(RunOptions::default());

        let canceller = runner.canceller();
        let started = runner.start();
        canceller.cancel();
        let (mut runner, result) = block_on(started);
        assert_eq!(result.unwrap_err().kind(), RunErrorKind::Cancelled);

        runner.input_mut::<u8>(0).unwrap()[0] = 0;
        let (mut runner, result) = block_on(runner.start());
        result.unwrap();
        assert_eq!(runner.output::<i64>(0).unwrap(), [0]);
        runner.input_mut::<u8>(0).unwrap()[0] = 1;
        drop(runner.start());
    }
}

#[test]
fn a_program_runs_inside_a_closure_task_under_its_deadline() {
    let pool = pool(2);
    let [mut affine, mut spin] =
        [AFFINE, SPIN].map(|text| compile(text, &CompileOptions::new()).unwrap().runner(&pool).unwrap());
    let mut graph = TaskGraph::<bool>::new();
    let (x, y) = (graph.buffer("x", [2_f32, 3.]), graph.buffer("y", [0_f32; 2]));
    graph.task("programs", (x.read(), y.write()), |(x, y), task| -> Result<(), thunkrt::RunError> {
        affine.bind().input("x", x)?.input("w", x)?.output("y", y)?.run_within(task.as_parent())?;
        spin.input_mut(0)?[0] = u8::from(*task.context());
        spin.run_within(task.as_parent())
    });
    let mut runner = graph.build(&pool).unwrap();
    runner.run(&false).unwrap();
    assert_eq!(runner.buffer(y).unwrap(), [5., 10.]);
    runner.set_options(RunOptions::default().timeout(Duration::from_millis(2)));
    assert_eq!(runner.run(&true).unwrap_err().kind(), RunErrorKind::DeadlineMissed);
}

#[test]
fn profiles_traces_and_pictures_name_each_thunk() {
    let mut program = builder();
    let (x, mut body) = (program.in_place("x", shape::<i32>(&[])), thunkrt::thunk::ThunkSequence::new());
    body.push(thunkrt::thunk::ThunkInfo::new("step").in_module("counter", 7), add(&x, 1));
    let repeat = thunkrt::thunk::while_loop(&program.temporary(predicate()), Default::default(), body, Some(3));
    let mut thunks = only(repeat.unwrap());
    thunks.push("last", add(&x, 1));
    let mut runner = runner(program, thunks, 1);
    runner.run().unwrap();
    assert!(runner.profile().is_empty());

    runner.set_profiling(true);
    runner.start_trace(100);
    (0..2).for_each(|_| runner.run().unwrap());
    let profile = runner.profile();
    let rows: Vec<_> = profile.iter().map(|row| (row.info().op(), row.kind(), row.depth(), row.calls())).collect();
    assert_eq!(
        rows,
        [("op", ThunkKind::While, 0, 2), ("step", ThunkKind::CustomCall, 1, 6), ("last", ThunkKind::CustomCall, 0, 2)]
    );
    let trace = runner.finish_trace();
    assert_eq!(
        trace.events().iter().filter(|event| event.name() == Some("step (custom-call) in counter #7")).count(),
        6
    );
    let picture = runner.executable().picture().unwrap().render();
    assert!(picture.contains("op-while-body trip_count=3") && picture.contains("custom-call"), "{picture}");
}

#[test]
fn compiled_thunks_carry_their_module_and_their_kernel_arguments() {
    let [first, second] = [(); 2].map(|()| compile(AFFINE, &CompileOptions::new()).unwrap());
    let thunk = &first.thunks()[0];
    assert_eq!((thunk.kind(), thunk.info().module()), (ThunkKind::Kernel, "affine"));
    assert_ne!(thunk.info().module_id(), second.thunks()[0].info().module_id());
    assert_eq!(thunk.kernel_arguments().unwrap().output_flags().collect::<Vec<_>>(), [false, false, true]);
    assert_eq!((first.memory().inputs(), first.memory().outputs()), (16, 8));
}

#[test]
fn the_compiler_emits_each_kind_from_the_ops_that_call_for_it() {
    fn kinds(thunks: &thunkrt::thunk::ThunkSequence) -> Vec<ThunkKind> {
        let nested = thunks.iter().flat_map(|thunk| thunk.nested()).flat_map(|(_, nested)| kinds(nested));
        thunks.iter().map(|thunk| thunk.kind()).chain(nested).collect()
    }
    let text = r#"func.func @main(%x: $matrix, %index: tensor<i32>, %go: tensor<i1>, %image: $image, %filter: tensor<3x64x64xf32>)
        -> ($matrix, $matrix, $image, tensor<512x8xf32>, tensor<512x257xcomplex<f32>>, tensor<4xf32>) {
      %looped = stablehlo.while(%y = %x) : $matrix cond {
        stablehlo.return %go : tensor<i1>
      } do {
        %next = "stablehlo.case"(%index) ({
          %square = stablehlo.dot_general %y, %y, contracting_dims = [1] x [0] : ($matrix, $matrix) -> $matrix
          stablehlo.return %square : $matrix
        }, {
          %flipped = stablehlo.transpose %y, dims = [1, 0] : ($matrix) -> $matrix
          stablehlo.return %flipped : $matrix
        }) : (tensor<i32>) -> $matrix
        stablehlo.return %next : $matrix
      }
      %sorted = "stablehlo.sort"(%x) ({
        ^bb0(%a: tensor<f32>, %b: tensor<f32>):
          %less = stablehlo.compare LT, %a, %b, TOTALORDER : (tensor<f32>, tensor<f32>) -> tensor<i1>
          stablehlo.return %less : tensor<i1>
      }) {dimension = 1 : i64, is_stable = true} : ($matrix) -> $matrix
      %filtered = stablehlo.convolution(%image, %filter) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f],
        window = {pad = [[1, 1]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
        : ($image, tensor<3x64x64xf32>) -> $image
      %top:2 = "chlo.top_k"(%x) {k = 8 : i64} : ($matrix) -> (tensor<512x8xf32>, tensor<512x8xi32>)
      %spectrum = stablehlo.fft %x, type = RFFT, length = [512] : ($matrix) -> tensor<512x257xcomplex<f32>>
      %low = stablehlo.constant dense<0.0> : tensor<f32>
      %high = stablehlo.constant dense<1.0> : tensor<f32>
      %dims = stablehlo.constant dense<[4]> : tensor<1xi64>
      %noise = stablehlo.rng %low, %high, %dims, distribution = UNIFORM
        : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> tensor<4xf32>
      return %looped, %sorted, %filtered, %top#0, %spectrum, %noise
        : $matrix, $matrix, $image, tensor<512x8xf32>, tensor<512x257xcomplex<f32>>, tensor<4xf32>
    }"#;
    let text = text.replace("$matrix", "tensor<512x512xf32>").replace("$image", "tensor<4x512x64xf32>");
    let found = kinds(compile(&text, &CompileOptions::new()).unwrap().thunks());
    use ThunkKind::*;
    for kind in [While, Conditional, Dot, Copy, Sort, Convolution, TopK, Fft, RngState, Kernel] {
        assert!(found.contains(&kind), "no {kind} in {found:?}");
    }
}
