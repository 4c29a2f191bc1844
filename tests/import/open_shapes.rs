//! Programs whose shapes are fixed when they are loaded.

use thunkrt::compile::PhaseCompiler;
use thunkrt::tensor::Dimension;
use thunkrt::{ErrorKind, Limit, Limits};

use super::*;

fn network() -> Program {
    Program::read(fixture("symbolic/network.exported")).unwrap()
}

#[track_caller]
fn assert_refused(program: Program, options: CompileOptions, parts: &[&str]) -> ErrorKind {
    let error = program.compile(&options).unwrap_err();
    assert!(parts.iter().all(|part| error.to_string().contains(part)), "{error}");
    error.kind()
}

#[test]
fn symbolic_exports_give_the_results_of_jax() {
    let options = CompileOptions::new;
    let cases = [
        ("network", options().dimension("b", 3)),
        ("network", options().shape("x", &[3, 4])),
        ("network", options().shape(1, &[6])),
        ("sequence", options().dimension("t", 5).dimension("n", 2)),
    ];
    for (name, options) in cases {
        for form in ["exported", "mlir"] {
            let program = Program::read(fixture(&format!("symbolic/{name}.{form}"))).unwrap();
            let executable = program.compile(&options).unwrap();
            let inputs = tensors(&format!("symbolic/{name}.inputs.bin"), executable.signature().inputs());
            let expected = tensors(&format!("symbolic/{name}.results.bin"), executable.signature().outputs());
            assert_close(&run(&executable, &inputs).unwrap(), &expected, name);
        }
    }
}

#[test]
fn an_open_program_shows_what_it_declares() {
    let (program, named) = (network(), |name: &str| Dimension::Named(name.to_owned()));
    let signature = program.signature();
    assert!(program.is_open() && signature.inputs()[0].is_open());
    assert_eq!(signature.inputs()[0].dimensions(), Some(vec![named("b"), Dimension::Fixed(4)]));
    assert_eq!(signature.inputs()[1].to_string(), "pairs: f32[2*b]");
    assert_eq!(signature.outputs()[0].dimensions(), Some(vec![Dimension::Unknown, Dimension::Fixed(3)]));
    assert!(Program::parse(&program.to_bytes().unwrap()).unwrap().is_open());
}

#[test]
fn sizes_that_are_missing_unknown_or_in_conflict_are_refused() {
    let options = CompileOptions::new;
    let missing = ["x: f32[b,4]", "pairs: f32[2*b]", "--dim b=N", "--shape x=N,4", "CompileOptions::dimension"];
    assert_eq!(assert_refused(network(), options(), &missing), ErrorKind::Argument);
    assert_refused(network(), options().dimension("batch", 3), &["no dimension `batch`", "`b`"]);
    assert_refused(network(), options().shape("y", &[3]), &["no argument named `y`"]);
    assert_refused(network(), options().shape("x", &[3, 5]), &["cannot have the shape [3, 5]"]);
    assert_refused(network(), options().shape("x", &[3, 4]).dimension("b", 2), &["`b` is 3", "but 2"]);
    assert_refused(network(), options().shape("x", &[3, 4]).shape("x", &[2, 4]), &["two shapes"]);
    assert_eq!(assert_refused(network(), options().dimension("b", 1 << 40), &["tensor-bytes"]), ErrorKind::Memory);

    let fixed = || Program::read("examples/policy.mlir").unwrap();
    fixed().compile(&options().shape("observation", &[12])).unwrap();
    assert_refused(fixed(), options().shape("observation", &[2, 12]), &["expected f32[12]"]);
    assert_refused(fixed(), options().dimension("b", 3), &["no dimension `b`"]);
}

#[test]
fn the_assertions_of_an_export_are_checked() {
    let options = CompileOptions::new;
    assert_refused(network(), options().dimension("b", 1), &["b >= 2", "'b' = 1"]);
    let error = network().compile(&options().shape("x", &[3, 4]).shape("pairs", &[8])).unwrap_err();
    assert!(error.messages().len() == 1 && error.to_string().contains("inconsistency"), "{error}");
}

#[test]
fn a_frozen_input_gives_its_shape() {
    let pairs = Tensor::from_slice(&[8], &[0_f32; 8]).unwrap();
    let executable = network().compile(&CompileOptions::new().freeze("pairs", pairs)).unwrap();
    let [x, pairs] = executable.signature().inputs() else { panic!() };
    assert!(x.shape().dims() == [4, 4] && !x.is_open() && pairs.is_frozen());
}

#[test]
fn a_partial_program_remembers_its_dimensions() {
    let options = CompileOptions::new().dimension("b", 3);
    let partial = PhaseCompiler::standard().run(network(), &["inline"], &options).unwrap();
    let resumed = Program::parse(&partial.to_bytes().unwrap()).unwrap();
    assert_eq!(resumed.clone().compile(&options).unwrap().signature().inputs()[1].shape().dims(), [6]);
    assert_refused(resumed, CompileOptions::new().dimension("b", 4), &["fixed to 3"]);
}

#[test]
fn inlined_calls_are_held_to_the_limits() {
    let function = |name: &str, callee: &str| {
        format!(
            "func.func @{name}(%x: tensor<?xf32>) -> tensor<?xf32> {{
               %y = call @{callee}(%x) : (tensor<?xf32>) -> tensor<?xf32>
               %z = call @{callee}(%y) : (tensor<?xf32>) -> tensor<?xf32>
               return %z : tensor<?xf32> }}\n"
        )
    };
    let (limits, options) = (Limits::new().with(Limit::Operations, 10_000), CompileOptions::new().shape(0, &[2]));
    let recursive = Program::parse(function("main", "main").as_bytes()).unwrap();
    assert_refused(recursive, options.clone(), &["nesting"]);
    let mut doubling = function("main", "f0");
    doubling.extend((0..60).map(|level| function(&format!("f{level}"), &format!("f{}", level + 1))));
    doubling += "func.func @f60(%x: tensor<?xf32>) -> tensor<?xf32> { return %x : tensor<?xf32> }";
    assert_refused(Program::parse_with(doubling.as_bytes(), limits).unwrap(), options, &["operations"]);
}

#[test]
fn a_size_that_depends_on_data_is_refused() {
    let text = "func.func @main(%x: tensor<?xf32>, %n: tensor<1xi32>) -> tensor<?xf32> {
        %y = stablehlo.dynamic_iota %n, dim = 0 : (tensor<1xi32>) -> tensor<?xf32>
        return %y : tensor<?xf32> }";
    let program = Program::parse(text.as_bytes()).unwrap();
    assert_refused(program.clone(), CompileOptions::new(), &["axis 0 is open", "--shape 0=N"]);
    assert_refused(program, CompileOptions::new().shape(0, &[2]), &["dynamic_iota", "must be constants"]);
}
