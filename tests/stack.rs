//! A run takes little stack whatever its program, and loading takes next to none of the caller's.
#![cfg(feature = "compiler")]

use std::hint::black_box;

use thunkrt::compile::{ComputationBuilder, Operand, PhaseCompiler};
use thunkrt::graph::{Graphviz, Renderer};
use thunkrt::tensor::{ElementType, Shape};
use thunkrt::thunk::{self, Step, ThunkSequence};
use thunkrt::{CompileOptions, Executable, Limit, Limits, Mode, Pool, Program, RunOptions, Runner};

/// What the manual promises of a run in an optimised build.
const RUN_BYTES: usize = 32 << 10;

const PAINTED_BYTES: usize = 1 << 20;
const PAINT: u8 = 0xa5;

/// Returns the lowest address of some stack that it has painted and given back.
#[inline(never)]
fn paint() -> usize {
    let mut painted = [PAINT; PAINTED_BYTES];
    black_box(&mut painted).as_ptr().expose_provenance()
}

#[inline(never)]
fn call(work: &mut dyn FnMut()) {
    work();
}

/// How far below this call `work` wrote to the thread's stack.
fn stack_of(mut work: impl FnMut()) -> usize {
    let lowest = paint();
    call(black_box(&mut work));
    // SAFETY: the bytes lie in this thread's stack, which stays mapped, and `paint` has initialised them.
    let byte = |at: usize| unsafe { std::ptr::with_exposed_provenance::<u8>(lowest + at).read_volatile() };
    let mut untouched = 0;
    while untouched < PAINTED_BYTES && byte(untouched) == PAINT {
        untouched += 1;
    }
    PAINTED_BYTES - untouched
}

/// Holds a run to the promise, or in an unoptimised build to taking at most `allowance` more than a small program.
#[track_caller]
fn assert_bounded(large: usize, small: usize, allowance: usize) {
    println!("{large} bytes of stack, and {small} for the small program");
    assert!(large <= if cfg!(debug_assertions) { small + allowance } else { RUN_BYTES }, "{large} against {small}");
}

fn stack_of_run(runner: &mut Runner) -> usize {
    stack_of(|| runner.run().unwrap())
}

fn widest() -> Limits {
    Limits::new().with(Limit::Nesting, u64::MAX)
}

fn deepest() -> usize {
    widest().get(Limit::Nesting) as usize
}

#[test]
fn the_measure_sees_a_large_frame() {
    assert!((40_000..PAINTED_BYTES).contains(&stack_of(|| _ = black_box(&mut [1_u8; 40_000]))));
}

/// A loop of three trips that carries `width` numbers, and replaces each with the sum of two others.
fn wide_loop(width: usize) -> String {
    let list = |item: &dyn Fn(usize) -> String| (0..width).map(item).collect::<Vec<_>>().join(", ");
    let sum = |k: usize| format!("%n{k} = stablehlo.add %v{}, %v{} : F\n", (k + 1) % width, (3 * k + 2) % width);
    format!(
        "func.func @main(%x: F, %trips: I) -> F {{
           %zero = stablehlo.constant dense<0> : I
           %one = stablehlo.constant dense<1> : I
           %r:{} = stablehlo.while(%i = %zero, {}) : I, {types} cond {{
             %go = stablehlo.compare LT, %i, %trips : (I, I) -> tensor<i1>
             stablehlo.return %go : tensor<i1> }} do {{
             %j = stablehlo.add %i, %one : I
             {} stablehlo.return %j, {} : I, {types} }}
           return %r#1 : F }}",
        width + 1,
        list(&|k| format!("%v{k} = %x")),
        (0..width).map(sum).collect::<String>(),
        list(&|k| format!("%n{k}")),
        types = list(&|_| "F".to_owned()),
    )
    .replace('F', "tensor<f64>")
    .replace('I', "tensor<i32>")
}

#[test]
fn a_loop_with_more_state_than_a_frame_can_hold_takes_little_stack() {
    let [small, large] = [4, 1500].map(|width| {
        let mut runner = Executable::from_bytes(wide_loop(width).as_bytes()).unwrap().runner(&Pool::inline()).unwrap();
        runner.input_mut(0).unwrap()[0] = 1.5_f64;
        runner.input_mut(1).unwrap()[0] = 3;
        let stack = stack_of_run(&mut runner);
        assert_eq!(runner.output::<f64>(0).unwrap(), [12.0]);
        stack
    });
    assert_bounded(large, small, RUN_BYTES / 2);
}

/// Loops in loops, each of which goes on until the innermost has added `%end`. It does `also` there too.
fn nested_loops(depth: usize, also: &str) -> String {
    let mut text = format!("{also}\n%r{depth} = stablehlo.add %i{depth}, %end : I\n");
    for level in (0..depth).rev() {
        let inner = level + 1;
        text = format!(
            "%r{level} = stablehlo.while(%i{inner} = %i{level}) : I cond {{
               %go = stablehlo.compare LT, %i{inner}, %end : (I, I) -> tensor<i1>
               stablehlo.return %go : tensor<i1> }} do {{\n{text} stablehlo.return %r{inner} : I }}\n"
        );
    }
    format!("func.func @main(%i0: I, %end: I) -> I {{\n{text} return %r0 : I }}").replace('I', "tensor<i32>")
}

/// No region can hold it, so each loop around it is a thunk.
const CUSTOM_CALL: &str = "stablehlo.custom_call @nothing() {has_side_effect = true} : () -> ()";

fn options() -> CompileOptions {
    CompileOptions::new().custom_call("nothing", |_, _| Ok(Step::Done))
}

#[test]
fn the_deepest_loops_take_no_more_stack_than_shallow_ones() {
    for (also, native_code) in [("", true), ("", false), (CUSTOM_CALL, false)] {
        let executables = [10, deepest()].map(|depth| {
            let program = Program::parse_with(nested_loops(depth, also).as_bytes(), widest()).unwrap();
            program.compile(&options().native_code(native_code)).unwrap()
        });
        for mode in [Mode::Auto, Mode::Plain, Mode::Graph] {
            let [small, large] = executables.each_ref().map(|executable| {
                let mut runner = executable.runner(&Pool::inline()).unwrap();
                runner.set_options(RunOptions::new().mode(mode));
                runner.input_mut(1).unwrap()[0] = 7;
                let stack = stack_of_run(&mut runner);
                assert_eq!(runner.output::<i32>(0).unwrap(), [7]);
                stack
            });
            assert_bounded(large, small, 4 << 10);
        }
    }
}

#[test]
#[cfg_attr(debug_assertions, ignore = "kernels keep to the bound only when they are optimised")]
fn every_kernel_keeps_to_the_bound() {
    let tests = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
    let fixtures =
        std::fs::read_dir(tests.join("fixtures")).unwrap().map(|entry| entry.unwrap().path().join("program.mlir"));
    let (pool, mut measured) = (Pool::builder().threads(2).build().unwrap(), 0);
    for path in fixtures.chain([tests.join("saved/tour.mlir")]) {
        for native_code in [true, false] {
            let options = CompileOptions::new().native_code(native_code).custom_call("scale", |_, _| Ok(Step::Done));
            // Some fixtures are there to be refused.
            let compiled = Program::read(&path).and_then(|program| program.compile(&options));
            let Ok(executable) = compiled else { continue };
            let mut runner = executable.runner(&pool).unwrap();
            runner.set_options(RunOptions::new().timeout(std::time::Duration::from_secs(1)));
            let stack = stack_of(|| _ = runner.run());
            assert!(stack <= RUN_BYTES, "{} takes {stack} bytes", path.display());
            measured += 1;
        }
    }
    assert!(measured >= 20);
}

/// Less than musl gives a thread, and far less than any of these passes would take.
const LOADING_BYTES: usize = 64 << 10;

#[track_caller]
fn shallow<T>(work: impl FnOnce() -> T) -> T {
    let (mut work, mut result) = (Some(work), None);
    let stack = stack_of(|| result = work.take().map(|work| work()));
    assert!(stack <= LOADING_BYTES, "it took {stack} bytes of the caller's stack");
    result.unwrap()
}

#[test]
fn nothing_that_is_done_to_the_deepest_program_needs_the_callers_stack() {
    let (text, options) = (nested_loops(deepest(), CUSTOM_CALL), options().native_code(false));
    let parsed = shallow(|| Program::parse_with(text.as_bytes(), widest())).unwrap();
    let copy = shallow(|| parsed.clone());
    let lowered = shallow(|| PhaseCompiler::standard().run(copy, &["inline", "lower"], &options)).unwrap();
    for program in [parsed, lowered] {
        assert!(shallow(|| program.to_string()).contains("while"));
        let bytes = shallow(|| program.to_bytes()).unwrap();
        shallow(|| drop(program));
        let resumed = shallow(|| Program::parse_with(&bytes, widest())).unwrap();
        let executable = shallow(|| resumed.compile(&options)).unwrap();

        let mut saved = Vec::new();
        shallow(|| executable.write_to(&mut saved)).unwrap();
        shallow(|| drop(Program::parse_with(&saved, widest()).unwrap()));
        let picture = shallow(|| executable.picture()).unwrap();
        assert_eq!(shallow(|| picture.clone().render()), shallow(|| Graphviz.render(&picture)));
        assert!(!shallow(|| picture.critical_path()).is_empty());
        shallow(|| drop(picture));

        let (runner, thunks) = (shallow(|| executable.runner(&Pool::inline())).unwrap(), executable.thunks().clone());
        shallow(|| drop((executable, runner)));
        shallow(|| drop(thunks));
    }
}

#[test]
fn programs_built_in_rust_need_no_more() {
    fn nest(builder: &mut ComputationBuilder, test: Operand, x: Operand, depth: usize) -> Vec<Operand> {
        match depth {
            0 => vec![builder.negate(x)],
            _ => builder.conditional(test, |builder| nest(builder, test, x, depth - 1), |_| vec![x]),
        }
    }
    let mut builder = ComputationBuilder::new("branches");
    let [test, x] = [("test", ElementType::Bool), ("x", ElementType::F32)]
        .map(|(name, element)| builder.input(name, Shape::scalar(element)));
    let y = nest(&mut builder, test, x, deepest() - 1)[0];
    let computation = shallow(|| builder.build(&[("y", y)])).unwrap();
    shallow(|| drop(computation.clone()));
    shallow(|| Program::from(computation).compile(&options().native_code(false)).map(drop)).unwrap();

    let mut thunks = ThunkSequence::new();
    for _ in 0..256 {
        let inner = std::mem::take(&mut thunks);
        thunks.push("call", thunk::call(inner));
    }
    let executable = shallow(|| Executable::builder("calls").build(thunks)).unwrap();
    shallow(|| executable.runner(&Pool::inline()).unwrap().run()).unwrap();
    shallow(|| drop(executable));
}
