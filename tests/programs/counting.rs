//! Counted loops, in either direction, run as often as their conditions say and see the right counters.

use thunkrt::tensor::Tensor;
use thunkrt::{CompileOptions, Pool, Program, evaluate_reference};

/// A loop that reverses a vector and adds its two counters to it on each trip. The second counter wraps round.
fn program(element: &str, [first, step, limit]: [i64; 3], test: &str, length: usize) -> String {
    let (one, all) = (format!("tensor<{element}>"), format!("tensor<{length}xi32>"));
    let (op, size) = if step < 0 { ("subtract", -step) } else { ("add", step) };
    format!(
        "func.func @main(%start: {all}, %other: tensor<i8>) -> ({one}, tensor<i8>, {all}) {{
          %first = $constant dense<{first}> : {one}
          %step = $constant dense<{size}> : {one}
          %limit = $constant dense<{limit}> : {one}
          %jump = $constant dense<37> : tensor<i8>
          %r:3 = $while(%i = %first, %j = %other, %x = %start) : {one}, tensor<i8>, {all} cond {{
            %more = $compare {test} : ({one}, {one}) -> tensor<i1>
            $return %more : tensor<i1>
          }} do {{
            %next_i = ${op} %i, %step : {one}
            %next_j = $add %jump, %j : tensor<i8>
            %a = $convert %i : ({one}) -> tensor<i32>
            %b = $convert %next_j : (tensor<i8>) -> tensor<i32>
            %both = $multiply %a, %b : tensor<i32>
            %spread = $broadcast_in_dim %both, dims = [] : (tensor<i32>) -> {all}
            %turned = $reverse %x, dims = [0] : {all}
            %mixed = $xor %turned, %spread : {all}
            %y = $add %mixed, %spread : {all}
            $return %next_i, %next_j, %y : {one}, tensor<i8>, {all}
          }}
          return %r#0, %r#1, %r#2 : {one}, tensor<i8>, {all} }}"
    )
    .replace('$', "stablehlo.")
}

fn check(text: &str, length: usize, is_counted: bool) {
    let start: Vec<i32> = (0..length as i32).collect();
    let inputs = [Tensor::from_slice(&[length], &start).unwrap(), Tensor::from_slice(&[], &[100_i8]).unwrap()];
    let expected = evaluate_reference(text.as_bytes(), &inputs).unwrap();
    let (program, compiler) = (Program::parse(text.as_bytes()).unwrap(), thunkrt::compile::PhaseCompiler::standard());
    let simplified = compiler.run(program.clone(), &["inline", "simplify"], &CompileOptions::new()).unwrap();
    assert_eq!(!simplified.to_string().contains("= while"), is_counted, "{simplified}");
    for native in [false, true] {
        let executable = program.clone().compile(&CompileOptions::new().native_code(native)).unwrap();
        let mut runner = executable.runner(&Pool::inline()).unwrap();
        runner.set_inputs(&inputs).unwrap();
        runner.run().unwrap();
        for (index, expected) in expected.iter().enumerate() {
            assert!(runner.output_tensor(index).unwrap().bytes() == expected.bytes(), "result {index} of {text}");
        }
    }
}

#[test]
fn every_way_of_counting_gives_the_right_trips() {
    let cases = [
        ("i32", [0, 1, 21], "LT, %i, %limit", true),
        ("i32", [-5, 3, 40], "LE, %i, %limit", true),
        ("i64", [3, 2, 30], "GT, %limit, %i", true),
        ("i32", [20, -1, 0], "GT, %i, %limit", true),
        ("i16", [50, -4, -2], "GE, %i, %limit", true),
        ("i64", [12, -1, -1], "LT, %limit, %i", true),
        ("ui32", [30, -3, 0], "NE, %i, %limit", true),
        ("i32", [7, 1, 3], "LT, %i, %limit", true),
        ("i32", [3, -1, 0], "GT, %i, %limit", true),
        // These end only because their counters wrap round.
        ("i8", [100, 3, 0], "GT, %i, %limit", false),
        ("ui8", [250, 1, 10], "NE, %i, %limit", false),
        ("ui8", [0, 7, 253], "LT, %i, %limit", false),
    ];
    for (element, numbers, test, is_counted) in cases {
        // A short state is in registers, and a longer one alternates between two buffers.
        for length in [3, 40] {
            check(&program(element, numbers, test, length), length, is_counted);
        }
    }
}

/// The body is too long for a region, so the loop is a thunk.
#[test]
fn a_loop_of_large_steps_counts_too() {
    check(&program("i32", [9, -1, 0], "GT, %i, %limit", 60_000), 60_000, true);
}
