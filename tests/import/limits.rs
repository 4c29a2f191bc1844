//! A small file cannot ask for much memory, stack or time, and each limit can be changed.

use thunkrt::{CompileOptions, Error, ErrorKind, Executable, Limit, Limits, Program};

use crate::refusals::{assert_says, with_body};
use crate::run;

fn compile_under(program: impl AsRef<[u8]>, limits: Limits) -> Result<Executable, Error> {
    Program::parse_with(program.as_ref(), limits)?.compile(&CompileOptions::new())
}

/// Loops in loops, each of which counts up to the argument.
fn nested_loops(depth: usize) -> String {
    let open = |n: usize| {
        format!(
            "%r{n} = stablehlo.while(%i{next} = %i{n}) : tensor<i32> cond {{
            %c = stablehlo.compare LT, %i{next}, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>
            stablehlo.return %c : tensor<i1> }} do {{\n",
            next = n + 1
        )
    };
    let close = |n: usize| format!("stablehlo.return %r{} : tensor<i32> }}\n", n + 1);
    format!(
        "func.func @main(%i0: tensor<i32>, %end: tensor<i32>) -> tensor<i32> {{
        {}%r{depth} = stablehlo.add %i{depth}, %end : tensor<i32>\n{}return %r0 : tensor<i32> }}",
        (0..depth).map(open).collect::<String>(),
        (0..depth).rev().map(close).collect::<String>()
    )
}

fn negation(type_: &str) -> String {
    format!("func.func @main(%x: {type_}) -> {type_} {{ %y = stablehlo.negate %x : {type_} return %y : {type_} }}")
}

#[test]
fn each_limit_holds_exactly_for_text_and_for_saved_executables() {
    let cases = [
        (Limit::Nesting, 5, nested_loops(5)),
        (Limit::Rank, 40, negation(&format!("tensor<{}f32>", "1x".repeat(40)))),
        (Limit::TensorBytes, 32 << 30, negation("tensor<8x1073741824xf32>")),
        (Limit::ArenaBytes, 24, negation("tensor<3xf32>").replace("negate %x", "add %x, %x")),
    ];
    for (limit, needed, text) in cases {
        let under = |value| Limits::new().with(Limit::ArenaBytes, u64::MAX).with(limit, value);
        // The arena also holds a kernel's scratch space.
        let enough = if limit == Limit::ArenaBytes { 1 << 20 } else { needed };
        let mut saved = Vec::new();
        compile_under(&text, under(enough)).unwrap().write_to(&mut saved).unwrap();
        compile_under(&saved, under(enough)).unwrap();
        for file in [text.as_bytes(), &saved] {
            let error = compile_under(file, under(needed - 1)).unwrap_err();
            let is_bytes = matches!(limit, Limit::TensorBytes | Limit::ArenaBytes);
            assert_eq!(error.kind(), if is_bytes { ErrorKind::Memory } else { ErrorKind::Program }, "{error}");
            assert!(!error.messages().is_empty(), "{error}");
            let message = error.to_string();
            let parts = [format!("limit {limit}={}", needed - 1), format!("--limit {limit}="), format!("{limit:?}")];
            assert!(parts.iter().all(|part| message.contains(part)), "{message}");
        }
    }
    let under = |value| compile_under(chain(10, 2), Limits::new().with(Limit::Operations, value));
    assert!(under(2047).is_ok() && under(2046).unwrap_err().to_string().contains("limit operations=2046"));
}

#[test]
fn the_defaults_refuse_what_no_machine_holds() {
    assert_says(negation("tensor<1000000x1000000xf32>"), &["1:1", "4000000000000 bytes", "tensor-bytes=16GiB"]);
    let replicated =
        format!("module attributes {{mhlo.num_replicas = 4096}} {{ {} }}", negation("tensor<9999999xf32>"));
    assert_says(replicated, &["arena-bytes=64GiB"]);
}

#[test]
fn a_list_of_limits_is_read_or_says_what_is_wrong() {
    let limits = Limits::new().with(Limit::TensorBytes, 3 << 40).with(Limit::Nesting, 7);
    assert_eq!(Limits::new().with_list(" tensor-bytes = 3 TiB, nesting=7,").unwrap(), limits);
    assert_eq!(limits.with(Limit::Rank, 1000).get(Limit::Rank), 48);
    let faults =
        [("rank", "NAME=VALUE"), ("depth=1", "nesting, rank"), ("rank=49", "48 at most"), ("rank=-1", "whole")];
    for (list, cause) in faults.into_iter().chain([("arena-bytes=99999999TiB", "whole")]) {
        assert!(Limits::new().with_list(list).unwrap_err().to_string().contains(cause), "{list}");
    }
}

#[test]
fn no_nesting_overflows_the_stack() {
    let deep = |open: &str| open.repeat(100_000);
    let programs = [
        with_body(&deep("\"stablehlo.case\"(%x) ({")),
        format!("func.func @main(%x: {}", deep("tuple<")),
        format!("func.func @main(%x: {}", deep("() -> (")),
        format!("#a = {}", deep("[{a = ")),
        format!("#a = loc({}", deep("\"name\"(")),
        format!("HloModule m\nENTRY e {{ a = {}", deep("(")),
    ];
    programs.iter().for_each(|program| assert_says(program, &["levels deep"]));
    assert_says(with_body(&format!("%y = stablehlo.iota dim = 0 : tensor<{}f32>", deep("1x"))), &["limit rank=48"]);
}

/// A chain of functions, each of which calls the next `calls` times.
fn chain(len: usize, calls: usize) -> String {
    let function = |n: usize| {
        format!(
            "func.func private @f{n}() {{\n{}return\n}}\n",
            format!("call @f{}() : () -> ()\n", n + 1).repeat(calls)
        )
    };
    with_body("call @f0() : () -> ()")
        + &(0..len).map(function).collect::<String>()
        + &format!("func.func private @f{len}() {{ return }}")
}

#[test]
fn calls_that_would_never_finish_inlining_are_refused() {
    assert_says(with_body("call @main(%x) : (tensor<2x3xf32>) -> ()"), &["2:1", "calls itself"]);
    assert_says(chain(5_000, 1), &["levels deep"]);
    assert_says(chain(60, 2), &["once its calls are inlined"]);
}

#[test]
fn sharing_cannot_make_a_small_file_huge() {
    let doubling = |line: fn(usize) -> String| (1..60).map(line).collect::<String>();
    let aliases = doubling(|n| format!("#a{n} = #stablehlo.dot<x = #a{0}, y = #a{0}>\n", n - 1));
    assert_says(aliases, &["the aliases stand for more than"]);
    assert_says((1..50_000).map(|n| format!("#a{n} = [#a{}]\n", n - 1)).collect::<String>(), &["aliases nest"]);

    let computations = doubling(|n| {
        format!(
            "c{n} {{ p = s32[] parameter(0) ROOT r = s32[] conditional(p, p, p), branch_computations={{c{0}, c{0}}} }}\n",
            n - 1
        )
    });
    let shared =
        format!("HloModule m\nc0 {{ p = s32[] parameter(0) }}\n{}", computations.replace("c59 ", "ENTRY c59 "));
    assert_says(shared, &["limit operations="]);

    let map = "\"stablehlo.map\"() ({\n".repeat(60) + &"stablehlo.return }) : () -> tensor<f32>\n".repeat(60);
    assert_says(with_body(&map), &["limit operations="]);

    let heavy =
        "stablehlo.custom_call @f() {backend_config = {data = dense<0> : tensor<50000xi8>}} : () -> () return }";
    assert_says(chain(12, 2).replace("{ return }", &format!("{{ {heavy}")), &["limit operations="]);
    let long = "%y = \"stablehlo.reverse\"(%x) {dimensions = dense<0> : tensor<9999xi64>} : (T) -> T";
    assert_says(with_body(&long.replace('T', "tensor<2x3xf32>")), &["lists 9999 dimensions"]);
    let groups = vec!["dense<0> : tensor<9999xi64>"; 100].join(", ");
    let wide = format!("%y = \"stablehlo.collective_broadcast\"(%x) {{replica_groups = [{groups}]}} : (T) -> T");
    assert_says(with_body(&wide.replace('T', "tensor<2x3xf32>")), &["`replica_groups` is not of the right kind"]);
}

#[test]
fn the_deepest_nesting_that_can_be_allowed_runs_on_a_default_stack() {
    let limits = Limits::new().with(Limit::Nesting, u64::MAX);
    let executable = compile_under(nested_loops(limits.get(Limit::Nesting) as usize), limits).unwrap();
    let mut saved = Vec::new();
    executable.write_to(&mut saved).unwrap();
    let [zero, one] = [0, 1].map(|value: i32| thunkrt::tensor::Tensor::from_slice(&[], &[value]).unwrap());
    assert_eq!(run(&compile_under(saved, limits).unwrap(), &[zero, one.clone()]).unwrap(), [one]);
}

#[test]
fn constants_that_take_too_long_to_fold_are_left_to_the_run() {
    let endless = nested_loops(1).replace("compare LT", "compare GE").replace(
        "(%i0: tensor<i32>, %end: tensor<i32>) -> tensor<i32> {",
        "() -> tensor<i32> { %i0 = stablehlo.constant dense<0> : tensor<i32> %end = stablehlo.constant dense<0> : tensor<i32>",
    );
    let endless = endless.replace("add %i1, %end", "multiply %i1, %i1");
    compile_under(endless, Limits::new().with(Limit::Operations, 50_000)).unwrap();
    let long = "func.func @main() -> tensor<f32> {
        %0 = stablehlo.iota dim = 0 : tensor<2000000000xf32>
        %1 = stablehlo.dot_general %0, %0, contracting_dims = [0] x [0] : (T, T) -> tensor<f32>
        return %1 : tensor<f32> }";
    let executable =
        compile_under(long.replace('T', "tensor<2000000000xf32>"), Limits::new().with(Limit::Operations, 50_000));
    assert!(executable.unwrap().thunks().iter().any(|thunk| thunk.cost() > Some(std::time::Duration::from_millis(10))));
}
