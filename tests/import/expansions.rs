//! Ops that JAX seldom emits, and that the importer writes in terms of others.

use thunkrt::evaluate_reference;

use crate::{assert_close, compile, run};

/// Each constant is `name = values : type`, where the type leaves out `tensor<>`.
fn constants(lines: &str) -> String {
    let constant = |line: &str| {
        let (name, rest) = line.split_once(" = ").unwrap();
        let (values, type_) = rest.rsplit_once(" : ").unwrap();
        format!("%{} = stablehlo.constant dense<{values}> : tensor<{type_}>\n", name.trim())
    };
    lines.split(';').map(constant).collect()
}

/// Checks that `body`, after the constants `given`, defines the values that `expected` lists.
#[track_caller]
fn check(given: &str, body: &str, expected: &str) {
    let (names, types): (Vec<_>, Vec<_>) = constants(expected)
        .lines()
        .map(|line| (line.split(' ').next().unwrap().to_owned(), line.rsplit(' ').next().unwrap().to_owned()))
        .unzip();
    let (names, types) = (names.join(", "), types.join(", "));
    let program =
        |body: String| format!("func.func @main() -> ({types}) {{\n{body}\nreturn {names} : {types}\n}}").into_bytes();
    let expected = evaluate_reference(&program(constants(expected)), &[]).unwrap();
    let program = program(constants(given) + body);
    assert_close(&evaluate_reference(&program, &[]).unwrap(), &expected, "the reference interpreter");
    assert_close(&run(&compile(&program).unwrap(), &[]).unwrap(), &expected, "the compiled program");
}

#[test]
fn batch_normalisation_and_its_gradient() {
    check(
        "x = [[1.0], [3.0], [5.0], [7.0]] : 4x1xf32; scale = [2.0] : 1xf32; offset = [1.0] : 1xf32;
         upstream = [[1.0], [0.0], [0.0], [0.0]] : 4x1xf32",
        r#"%y, %mean, %variance = "stablehlo.batch_norm_training"(%x, %scale, %offset) {epsilon = 11.0 : f32, feature_index = 1}
             : (tensor<4x1xf32>, tensor<1xf32>, tensor<1xf32>) -> (tensor<4x1xf32>, tensor<1xf32>, tensor<1xf32>)
           %dx, %dscale, %doffset = "stablehlo.batch_norm_grad"(%x, %scale, %mean, %variance, %upstream)
             {epsilon = 11.0 : f32, feature_index = 1}
             : (tensor<4x1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<4x1xf32>)
             -> (tensor<4x1xf32>, tensor<1xf32>, tensor<1xf32>)"#,
        "y = [[-0.5], [0.5], [1.5], [2.5]] : 4x1xf32; mean = 4.0 : 1xf32; variance = 5.0 : 1xf32;
         dx = [[0.3046875], [-0.1484375], [-0.1015625], [-0.0546875]] : 4x1xf32; dscale = -0.75 : 1xf32; doffset = 1.0 : 1xf32",
    );
}

#[test]
fn cholesky_clears_the_other_triangle_and_gives_nan_for_an_indefinite_matrix() {
    check(
        "a = [[[4.0, 99.0], [2.0, 10.0]], [[1.0, 0.0], [2.0, 1.0]]] : 2x2x2xf32",
        "%l = stablehlo.cholesky %a, lower = true : tensor<2x2x2xf32>",
        "l = [[[2.0, 0.0], [1.0, 3.0]], [[0x7FC00000, 0.0], [0x7FC00000, 0x7FC00000]]] : 2x2x2xf32",
    );
}

#[test]
fn a_map_takes_any_region() {
    let map = |region| {
        let body = format!(
            r#"%y = "stablehlo.map"(%x) ({{ ^bb0(%e: tensor<i32>): {region}
                 stablehlo.return %r : tensor<i32> }}) {{dimensions = array<i64: 0>}} : (tensor<3xi32>) -> tensor<3xi32>"#
        );
        check(
            "x = [1, 2, 3] : 3xi32; k = 10 : i32; table = [0, 10, 20, 30] : 4xi32",
            &body,
            "y = [10, 20, 30] : 3xi32",
        );
    };
    map("%r = stablehlo.multiply %e, %k : tensor<i32>");
    map("%s = stablehlo.dynamic_slice %table, %e, sizes = [1] : (tensor<4xi32>, tensor<i32>) -> tensor<1xi32>
         %r = stablehlo.reshape %s : (tensor<1xi32>) -> tensor<i32>");
}

#[test]
fn a_region_may_be_wider_than_its_inputs() {
    check(
        "x = [100, 100, 100] : 3xi8; zero = 0 : i8",
        "%y = stablehlo.reduce(%x init: %zero) across dimensions = [0] : (tensor<3xi8>, tensor<i8>) -> tensor<i32>
           reducer(%a: tensor<i32>, %b: tensor<i32>) {
             %sum = stablehlo.add %a, %b : tensor<i32>
             stablehlo.return %sum : tensor<i32>
           }",
        "y = 300 : i32",
    );
}

#[test]
fn dynamic_ops_take_sizes_that_are_computed_from_constants() {
    check(
        "x = [1, 2] : 2xi32; fill = 9 : i32; one = [1] : 1xi32",
        "%len = stablehlo.get_dimension_size %x, dim = 0 : (tensor<2xi32>) -> tensor<i32>
         %two = stablehlo.reshape %len : (tensor<i32>) -> tensor<1xi32>
         %none = stablehlo.subtract %one, %one : tensor<1xi32>
         %y = stablehlo.dynamic_pad %x, %fill, %two, %none, %one
           : (tensor<2xi32>, tensor<i32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<5xi32>",
        "y = [9, 9, 1, 9, 2] : 5xi32",
    );
}

#[test]
fn tuples_and_tokens_pass_through_loops() {
    let state = "tuple<!stablehlo.token, tuple<tensor<i32>>>";
    let count = |name| {
        format!(
            "%inner_{name} = stablehlo.get_tuple_element %{name}[1] : ({state}) -> tuple<tensor<i32>>
             %n = stablehlo.get_tuple_element %inner_{name}[0] : (tuple<tensor<i32>>) -> tensor<i32>"
        )
    };
    let pack = |name, n| {
        format!(
            "%wrapped_{name} = stablehlo.tuple %{n} : tuple<tensor<i32>>\n%{name} = stablehlo.tuple %token, %wrapped_{name} : {state}"
        )
    };
    let (first, next, current, last) = (pack("first", "one"), pack("next", "doubled"), count("s"), count("last"));
    let body = format!(
        "%token = stablehlo.after_all : !stablehlo.token
         {first}
         %last = stablehlo.while(%s = %first) : {state} cond {{
           {current}
           %more = stablehlo.compare LT, %n, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>
           stablehlo.return %more : tensor<i1>
         }} do {{
           {current}
           %doubled = stablehlo.add %n, %n : tensor<i32>
           {next}
           stablehlo.return %next : {state}
         }}
         {last}"
    );
    check("one = 1 : i32; limit = 20 : i32", &body, "n = 32 : i32");
}

#[test]
fn predicates_are_bits_to_a_bitcast() {
    check(
        "x = 5 : ui8",
        "%bits = stablehlo.bitcast_convert %x : (tensor<ui8>) -> tensor<8xi1>
         %back = stablehlo.bitcast_convert %bits : (tensor<8xi1>) -> tensor<i8>",
        "bits = [1, 0, 1, 0, 0, 0, 0, 0] : 8xi1; back = 5 : i8",
    );
}

#[test]
fn chlo_broadcasts_and_squares() {
    check(
        "x = [[1.0], [2.0]] : 2x1xf32; y = [10.0, 20.0] : 2xf32; z = (3.0, 2.0) : complex<f32>",
        "%sum = chlo.broadcast_add %x, %y : (tensor<2x1xf32>, tensor<2xf32>) -> tensor<2x2xf32>
         %square = chlo.square %z : tensor<complex<f32>> -> tensor<complex<f32>>",
        "sum = [[11.0, 21.0], [12.0, 22.0]] : 2x2xf32; square = (5.0, 12.0) : complex<f32>",
    );
}

#[test]
fn rng_draws_from_its_distribution() {
    let sample = |distribution: &str| {
        let program = format!(
            "func.func @main() -> tensor<4000xf32> {{ {}
               %y = stablehlo.rng %a, %b, %shape, distribution = {distribution}
                 : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> tensor<4000xf32>
               return %y : tensor<4000xf32> }}",
            constants("a = 1.0 : f32; b = 3.0 : f32; shape = [4000] : 1xi64")
        );
        let values = run(&compile(program.as_bytes()).unwrap(), &[]).unwrap()[0].elements::<f32>().unwrap().to_vec();
        let mean = values.iter().sum::<f32>() / 4000.0;
        (mean, (values.iter().map(|value| (value - mean).powi(2)).sum::<f32>() / 4000.0).sqrt(), values)
    };
    let (mean, deviation, values) = sample("UNIFORM");
    assert!((mean - 2.0).abs() < 0.05 && (deviation - 0.577).abs() < 0.03, "{mean} ± {deviation}");
    assert!(values.iter().all(|value| (1.0..3.0).contains(value)));
    let (mean, deviation, _) = sample("NORMAL");
    assert!((mean - 1.0).abs() < 0.2 && (deviation - 3.0).abs() < 0.2, "{mean} ± {deviation}");
}

#[test]
fn a_batch_of_halves_may_be_larger_than_the_largest_half() {
    check(
        "pair = [[260.0], [252.0]] : 2x1xf16; scale = [2.0] : 1xf16; offset = [1.0] : 1xf16",
        r#"%x = stablehlo.broadcast_in_dim %pair, dims = [1, 2] : (tensor<2x1xf16>) -> tensor<33000x2x1xf16>
           %y, %mean, %variance = "stablehlo.batch_norm_training"(%x, %scale, %offset) {epsilon = 0.0 : f32, feature_index = 2}
             : (tensor<33000x2x1xf16>, tensor<1xf16>, tensor<1xf16>) -> (tensor<33000x2x1xf16>, tensor<1xf16>, tensor<1xf16>)
           %first = stablehlo.slice %y [0:1, 0:2, 0:1] : (tensor<33000x2x1xf16>) -> tensor<1x2x1xf16>"#,
        "first = [[[3.0], [-1.0]]] : 1x2x1xf16; mean = 256.0 : 1xf16; variance = 16.0 : 1xf16",
    );
}

#[test]
fn a_product_converts_its_sum_and_not_its_operands() {
    for (types, lhs, rhs, sum) in [
        (["f32", "f32", "f16"], "131072.0, 0.0", "0.0001220703125, 1.0", "16.0"),
        (["f32", "f32", "bf16"], "1025.0, -1024.0", "1.0, 1.0", "1.0"),
        (["f64", "f64", "f32"], "1.0e50, 1.0", "1.0e-50, 1.0", "2.0"),
        (["bf16", "bf16", "f16"], "131072.0, 0.0", "0.0001220703125, 1.0", "16.0"),
        (["f16", "f16", "bf16"], "1025.0, -1024.0", "1.0, 1.0", "1.0"),
        (["f32", "f16", "f16"], "131072.0, 0.0", "0.25, 1.0", "32768.0"),
        (["i32", "i32", "f16"], "100000, -99999", "1, 1", "1.0"),
        (["i8", "f16", "f16"], "100, -3", "0.5, 1.0", "47.0"),
        (["f32", "f32", "i32"], "0.5, 1.5", "5.0, 5.0", "10"),
        (["f16", "f16", "i8"], "100.0, 100.0", "1.0, 1.0", "127"),
        (["i32", "i32", "i8"], "300, 1", "1, 1", "45"),
        (["i8", "ui8", "i32"], "-1, 1", "200, 1", "-199"),
        (["i32", "i32", "i1"], "1, -1", "1, 1", "false"),
        (["complex<f32>", "complex<f32>", "f32"], "(0.0, 1.0), (1.0, 0.0)", "(0.0, 1.0), (3.0, 0.0)", "2.0"),
        (["f64", "f64", "complex<f32>"], "1.0e50, 1.0", "1.0e-50, 3.0", "(4.0, 0.0)"),
    ] {
        // The small product becomes a nest, and the others go to the kernels.
        let [a, b, c] = types;
        let body = format!(
            "%small = stablehlo.dot_general %a, %b, contracting_dims = [0] x [0] : (tensor<2x{a}>, tensor<2x{b}>) -> tensor<{c}>
             %rows = stablehlo.broadcast_in_dim %a, dims = [1] : (tensor<2x{a}>) -> tensor<9x2x{a}>
             %columns = stablehlo.broadcast_in_dim %b, dims = [0] : (tensor<2x{b}>) -> tensor<2x9x{b}>
             %large = stablehlo.dot %rows, %columns : (tensor<9x2x{a}>, tensor<2x9x{b}>) -> tensor<9x9x{c}>
             %convolved = stablehlo.convolution(%rows, %columns) dim_numbers = [b, f]x[i, o]->[b, f], window = {{}}
               {{batch_group_count = 1 : i64, feature_group_count = 1 : i64}}
               : (tensor<9x2x{a}>, tensor<2x9x{b}>) -> tensor<9x9x{c}>"
        );
        check(
            &format!("a = [{lhs}] : 2x{a}; b = [{rhs}] : 2x{b}"),
            &body,
            &format!("small = {sum} : {c}; large = {sum} : 9x9x{c}; convolved = {sum} : 9x9x{c}"),
        );
    }
}

#[test]
fn functions_are_exact_at_their_special_points() {
    for (op, type_, x, y) in [
        ("stablehlo.log2", "4xf64", "[536870912.0, 0.125, 1.0, 0.0]", "[29.0, -3.0, 0.0, 0xFFF0000000000000]"),
        ("stablehlo.log2", "3xbf16", "[8192.0, 32768.0, 0.03125]", "[13.0, 15.0, -5.0]"),
        (
            "stablehlo.log2",
            "2xcomplex<f64>",
            "[(536870912.0, 0.0), (0.0, 0.0)]",
            "[(29.0, 0.0), (0xFFF0000000000000, 0.0)]",
        ),
        ("stablehlo.exp2", "3xf64", "[29.0, -3.0, 0xFFF0000000000000]", "[536870912.0, 0.125, 0.0]"),
        ("chlo.digamma", "2xf64", "[0.0, -0.0]", "[0xFFF0000000000000, 0x7FF0000000000000]"),
    ] {
        let body = format!(r#"%y = "{op}"(%x) : (tensor<{type_}>) -> tensor<{type_}>"#);
        check(&format!("x = {x} : {type_}"), &body, &format!("y = {y} : {type_}"));
    }
}

#[test]
fn nan_survives_a_format_with_no_mantissa() {
    check(
        "x = [0x7FC00000, 0xFFFFFFFF, 1.75] : 3xf32",
        "%y = stablehlo.reduce_precision %x, format = e8m0 : tensor<3xf32>",
        "y = [0x7FC00000, 0x7FC00000, 2.0] : 3xf32",
    );
}
