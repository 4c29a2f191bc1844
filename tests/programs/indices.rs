//! No index in the data reaches outside a buffer, whatever its type and however the program runs.
//!
//! Every input and output lies between margins. A stray load gives a wrong result, and a stray store spoils a margin.

use thunkrt::tensor::ElementType::{self, *};
use thunkrt::tensor::{Shape, Tensor};
use thunkrt::{CompileOptions, Pool, Program, evaluate_reference};

use crate::generator::like;

const MARGIN: usize = 4096;
const FILLER: u8 = 0xA5;
const ROWS: usize = 7;

/// A few results are computed by Cranelift's code, and many by the vector code or, without either, the interpreter.
const SIZES: [usize; 2] = [2, 35];

/// The rows on each side of the ends, and the numbers on each side of every power of two that wraps some address.
fn extremes() -> Vec<i128> {
    let edges =
        [0, ROWS as i128].into_iter().chain([7, 8, 15, 16, 28, 29, 30, 31, 32, 33, 60, 61, 62, 63].map(|n| 1 << n));
    edges.flat_map(|edge| [edge - 1, edge, edge + 1, -edge]).collect()
}

fn tensor(element: ElementType, dims: &[usize], value: impl Fn(usize) -> i128) -> Tensor {
    let shape = Shape::new(element, dims).unwrap();
    let bytes: Vec<_> =
        (0..shape.len()).flat_map(|at| value(at).to_le_bytes().into_iter().take(element.size())).collect();
    Tensor::from_bytes(shape, &bytes).unwrap()
}

fn framed(bytes: &[u8]) -> Tensor {
    let all = [&[FILLER; MARGIN], bytes, &[FILLER; MARGIN]].concat();
    Tensor::from_slice(&[all.len()], &all).unwrap()
}

/// Runs a program with each extreme in each place of its inputs, both with native code and without.
fn check(text: &str, inputs: impl Fn(&dyn Fn(usize) -> i128) -> Vec<Tensor>) {
    let mut runners = [true, false].map(|native| {
        let options = CompileOptions::new().native_code(native);
        Program::parse(text.as_bytes()).unwrap().compile(&options).unwrap().runner(&Pool::inline()).unwrap()
    });
    let extremes = extremes();
    for first in 0..extremes.len() {
        let inputs = inputs(&|at| extremes[(first + at) % extremes.len()]);
        let expected = evaluate_reference(text.as_bytes(), &inputs).unwrap();
        let inputs: Vec<_> = inputs.iter().map(|input| framed(input.bytes())).collect();
        for (runner, way) in runners.iter_mut().zip(["native", "interpreted"]) {
            let mut outputs: Vec<_> = expected.iter().map(|output| framed(&vec![0; output.bytes().len()])).collect();
            let (mut binding, inside) = (runner.bind(), |framed: &Tensor| MARGIN..framed.bytes().len() - MARGIN);
            for (number, input) in inputs.iter().enumerate() {
                binding = binding.input_bytes(number, &input.bytes()[inside(input)]).unwrap();
            }
            for (number, output) in outputs.iter_mut().enumerate() {
                let inside = inside(output);
                binding = binding.output_bytes(number, &mut output.bytes_mut()[inside]).unwrap();
            }
            binding.run().unwrap();
            let wrong = outputs.iter().zip(&expected).position(|(found, expected)| *found != framed(expected.bytes()));
            assert_eq!(wrong, None, "a result is wrong when {way}, from the index {}:\n{text}", extremes[first]);
        }
    }
}

/// Checks a body on `%x: X` of [`ROWS`] rows, `%i: I` of `count` indices, and `%u: U` with a row for each index.
/// `E` is an element, `R` a row, and `J` one index. The body returns `%y`, whose type is `result`.
fn check_indexed(body: &str, result: &str) {
    for (index, element) in [I8, I16, I32, I64, U8, U16, U32, U64].into_iter().zip([I32, I64, I32, I8].iter().cycle()) {
        for (count, width) in [(SIZES[0], 1), (SIZES[1], 1), (1, SIZES[1])] {
            let dims: [&[usize]; 3] = [&[ROWS, width], &[count], &[count, width]];
            let text =
                format!("func.func @main(%x: $X, %i: $I, %u: $U) -> {result} {{\n{body}\nreturn %y : {result} }}");
            let types = [("$X", *element, dims[0]), ("$I", index, dims[1]), ("$U", *element, dims[2])];
            let others =
                [("$E", *element, &[][..]), ("$R", *element, &[1, width]), ("$J", index, &[]), ("$K", index, &[1])];
            let text = types
                .iter()
                .chain(&others)
                .fold(text.replace("$W", &width.to_string()), |text, (name, element, dims)| {
                    text.replace(name, &like(*element, dims).type_())
                });
            let counting = |dims, from| tensor(*element, dims, |at| from + at as i128);
            check(&text, |extreme| vec![counting(dims[0], 1), tensor(index, dims[1], extreme), counting(dims[2], 50)]);
        }
    }
}

const FIRST_INDEX: &str = "%k = stablehlo.slice %i [0:1] : ($I) -> $K\n%j = stablehlo.reshape %k : ($K) -> $J";

#[test]
fn a_gather_clamps_its_indices() {
    let body = r#"%y = "stablehlo.gather"(%x, %i) {slice_sizes = array<i64: 1, $W>, dimension_numbers = #stablehlo.gather<
        offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>} : ($X, $I) -> $U"#;
    check_indexed(body, "$U");
}

#[test]
fn a_scatter_drops_what_is_out_of_range() {
    // A reduction is a scatter of its own kind, and any other region takes its updates in turn.
    for op in ["add", "subtract"] {
        let body = format!(
            r#"%y = "stablehlo.scatter"(%x, %i, %u) ({{ ^bb0(%a: $E, %b: $E):
                %c = stablehlo.{op} %a, %b : $E
                stablehlo.return %c : $E
            }}) {{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0],
                scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}} : ($X, $I, $U) -> $X"#
        );
        check_indexed(&body, "$X");
    }
}

#[test]
fn a_dynamic_slice_clamps_its_start() {
    let slice = "%y = stablehlo.dynamic_slice %x, %j, %j, sizes = [1, $W] : ($X, $J, $J) -> $R";
    check_indexed(&format!("{FIRST_INDEX}\n{slice}"), "$R");
}

#[test]
fn a_dynamic_update_clamps_its_start() {
    let update = "%r = stablehlo.slice %u [0:1, 0:$W] : ($U) -> $R
        %y = stablehlo.dynamic_update_slice %x, %r, %j, %j : ($X, $R, $J, $J) -> $X";
    check_indexed(&format!("{FIRST_INDEX}\n{update}"), "$X");
}

#[test]
fn an_index_that_is_computed_loses_its_clamp_only_where_it_cannot_stray() {
    let limits = [1, 2, ROWS as i128 - 1, ROWS as i128, ROWS as i128 + 1, 29, -3];
    let ops = ["remainder", "and", "minimum", "maximum", "divide", "shift_right_logical", "shift_right_arithmetic"];
    for (op, limit) in ops.into_iter().flat_map(|op| limits.map(|limit| (op, limit))) {
        let text = format!(
            "func.func @main(%x: $X, %i: $J, %u: $R) -> ($X, $R) {{
            %zero = stablehlo.constant dense<0> : $J
            %limit = stablehlo.constant dense<{limit}> : $J
            %k = stablehlo.{op} %i, %limit : $J
            %is_negative = stablehlo.compare LT, %k, %zero : ($J, $J) -> tensor<i1>
            %wrapped = stablehlo.add %k, %limit : $J
            %j = stablehlo.select %is_negative, %wrapped, %k : tensor<i1>, $J
            %r = stablehlo.dynamic_slice %x, %k, sizes = [1] : ($X, $J) -> $R
            %y = stablehlo.dynamic_update_slice %x, %u, %j : ($X, $R, $J) -> $X
            return %y, %r : $X, $R }}"
        );
        let text = text.replace("$X", &like(I32, &[ROWS]).type_()).replace("$R", "tensor<1xi32>");
        let [x, u] = [(ROWS, 1), (1, 50)].map(|(len, from)| tensor(I32, &[len], |at| from + at as i128));
        check(&text.replace("$J", "tensor<i32>"), |extreme| vec![x.clone(), tensor(I32, &[], extreme), u.clone()]);
    }
}

#[test]
fn a_counter_that_passes_the_end_or_wraps_is_clamped() {
    // Twelve trips from each start, by each step.
    for (start, step) in [(0, 1), (1, 1), (-1, 1), (11, -1), (10, -1), (0, 2), (5, 127), (120, 1), (3, 0)] {
        let text = format!(
            "func.func @main(%x: $X, %u: $R) -> $X {{
            %zero = stablehlo.constant dense<0> : $N
            %one = stablehlo.constant dense<1> : $N
            %end = stablehlo.constant dense<12> : $N
            %start = stablehlo.constant dense<{start}> : $J
            %step = stablehlo.constant dense<{step}> : $J
            %loop:3 = stablehlo.while(%n = %zero, %j = %start, %y = %x) : $N, $J, $X cond {{
              %more = stablehlo.compare LT, %n, %end : ($N, $N) -> tensor<i1>
              stablehlo.return %more : tensor<i1>
            }} do {{
              %old = stablehlo.dynamic_slice %y, %j, sizes = [1] : ($X, $J) -> $R
              %new = stablehlo.add %old, %u : $R
              %z = stablehlo.dynamic_update_slice %y, %new, %j : ($X, $R, $J) -> $X
              %m = stablehlo.add %n, %one : $N
              %k = stablehlo.add %j, %step : $J
              stablehlo.return %m, %k, %z : $N, $J, $X
            }}
            return %loop#2 : $X }}"
        );
        let types = [("$X", "12xi32"), ("$R", "1xi32"), ("$N", "i32"), ("$J", "i8")];
        let text = types.iter().fold(text, |text, (name, inside)| text.replace(name, &format!("tensor<{inside}>")));
        check(&text, |extreme| vec![tensor(I32, &[12], |at| at as i128), tensor(I32, &[1], extreme)]);
    }
}

#[test]
fn a_case_out_of_range_takes_the_last_branch() {
    // The large branches are thunks of their own, and the small ones are in a region.
    for len in [SIZES[0], 20_000] {
        let branch = |op| format!("{{ %{op} = stablehlo.{op} %x : $X\nstablehlo.return %{op} : $X }}");
        let text = format!(
            "func.func @main(%i: tensor<i32>, %x: $X) -> $X {{
            %y = \"stablehlo.case\"(%i) ({}) : (tensor<i32>) -> $X
            return %y : $X }}",
            ["negate", "not", "popcnt"].map(branch).join(", ")
        );
        let x = tensor(I32, &[len], |at| at as i128 + 5);
        check(&text.replace("$X", &like(I32, &[len]).type_()), |extreme| vec![tensor(I32, &[], extreme), x.clone()]);
    }
}

#[test]
fn top_k_gives_positions_in_its_row_whatever_the_values() {
    for (element, len) in [(I32, 3), (F32, 3), (F32, 300), (F64, 300), (U8, 300)] {
        let types = [like(element, &[len]), like(element, &[3]), like(I32, &[3])].map(|value| value.type_());
        let [x, values, positions] = &types;
        let text = format!(
            "func.func @main(%x: {x}) -> {positions} {{
            %v, %p = chlo.top_k(%x, k = 3) : {x} -> ({values}, {positions})
            return %p : {positions} }}"
        );
        // As floats, these bits are NaNs of both signs, zeros and subnormals.
        check(&text, |extreme| vec![tensor(element, &[len], extreme)]);
    }
}

#[test]
fn pivots_that_are_given_only_mark_columns() {
    let text = "func.func @main(%a: $A, %p: $P) -> $P {
        %q:3 = stablehlo.custom_call @lapack_dgeqp3_ffi(%a, %p) : ($A, $P) -> ($A, $P, tensor<3xf64>)
        return %q#1 : $P }";
    let a = Tensor::from_slice(&[3, 3], &[1.0_f64, 20.0, 3.0, 0.5, 1.0, 70.0, 2.0, 9.0, 4.0]).unwrap();
    let text = text.replace("$A", "tensor<3x3xf64>").replace("$P", "tensor<3xi32>");
    check(&text, |extreme| vec![a.clone(), tensor(I32, &[3], extreme)]);
}
