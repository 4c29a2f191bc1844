//! A value has one rounding wherever it is computed, and long reductions do not drift.

use thunkrt::tensor::Tensor;
use thunkrt::{CompileOptions, Pool, Program};

/// The results of a function, given from its parameter list on, with and without native code. `T<…>` stands for
/// `tensor<…>`, and `$` for `stablehlo.`. One thread and two must give the same bits.
pub(crate) fn results(function: &str, inputs: &[Tensor]) -> [Vec<Vec<f64>>; 2] {
    let text = format!("func.func @main{}", function.replace("T<", "tensor<").replace('$', "stablehlo."));
    [true, false].map(|native| {
        let program = Program::parse(text.as_bytes()).unwrap_or_else(|error| panic!("{error}\n{text}"));
        let count = program.signature().outputs().len();
        let executable = program.compile(&CompileOptions::new().native_code(native)).unwrap();
        let [alone, shared] = [1, 2].map(|threads| {
            let mut runner = executable.runner(&Pool::builder().threads(threads).build().unwrap()).unwrap();
            runner.set_inputs(inputs).unwrap();
            runner.run().unwrap();
            (0..count).map(|index| runner.output_tensor(index).unwrap()).collect::<Vec<_>>()
        });
        assert!(alone.iter().zip(&shared).all(|(a, b)| a.bytes() == b.bytes()), "threads changed the bits of {text}");
        alone.iter().map(|tensor| super::floats(tensor).unwrap().0).collect()
    })
}

fn tensor(dims: &[usize], value: impl Fn(usize) -> f32) -> Tensor {
    Tensor::from_slice(dims, &(0..dims.iter().product()).map(value).collect::<Vec<_>>()).unwrap()
}

fn type_of(dims: &[usize], element: &str) -> String {
    format!("T<{}{element}>", dims.iter().map(|dim| format!("{dim}x")).collect::<String>())
}

#[track_caller]
fn assert_near(actual: &[f64], exact: impl Fn(usize) -> f64, share: f64, what: &str) {
    assert!(!actual.is_empty());
    for (at, value) in actual.iter().enumerate() {
        assert!((value - exact(at)).abs() <= share * exact(at).abs(), "{what}: {value} at {at}, not {}", exact(at));
    }
}

/// The sizes are those of scalar code, of a stored product, and of one that is computed again in each of its users.
#[test]
fn a_product_less_its_own_maximum_is_zero() {
    for n in [2, 20, 150] {
        let function = format!(
            "(%a: T<{n}xf32>, %b: T<{n}xf32>) -> T<{n}x{n}xf32> {{
              %rows = $broadcast_in_dim %a, dims = [0] : (T<{n}xf32>) -> T<{n}x{n}xf32>
              %columns = $broadcast_in_dim %b, dims = [1] : (T<{n}xf32>) -> T<{n}x{n}xf32>
              %scores = $multiply %rows, %columns : T<{n}x{n}xf32>
              %again = $multiply %rows, %columns : T<{n}x{n}xf32>
              %low = $constant dense<0xFF800000> : T<f32>
              %most = $reduce(%scores init: %low) applies $maximum across dimensions = [1]
                : (T<{n}x{n}xf32>, T<f32>) -> T<{n}xf32>
              %spread = $broadcast_in_dim %most, dims = [0] : (T<{n}xf32>) -> T<{n}x{n}xf32>
              %shifted = $subtract %again, %spread : T<{n}x{n}xf32>
              return %shifted : T<{n}x{n}xf32> }}"
        );
        for outputs in results(&function, &[tensor(&[n], |row| 1e20 + 3e17 * row as f32), tensor(&[n], |_| 0.3)]) {
            assert_near(&outputs[0], |_| 0.0, 0.0, "a shifted score");
        }
    }
}

/// One user of `a * b + c` also needs `a * b` at other points, and the other does not.
#[test]
fn a_sum_that_is_computed_twice_has_the_same_bits() {
    let function = "(%a: T<150xf32>, %b: T<150xf32>) -> (T<150x150xf32>, T<150x150xf32>) {
      %rows = $broadcast_in_dim %a, dims = [0] : (T<150xf32>) -> T<150x150xf32>
      %columns = $broadcast_in_dim %b, dims = [1] : (T<150xf32>) -> T<150x150xf32>
      %product = $multiply %rows, %columns : T<150x150xf32>
      %sum = $subtract %product, %rows : T<150x150xf32>
      %plain = $abs %sum : T<150x150xf32>
      %negated = $negate %sum : T<150x150xf32>
      %size = $abs %negated : T<150x150xf32>
      %mixed = $minimum %size, %product : T<150x150xf32>
      return %plain, %mixed : T<150x150xf32>, T<150x150xf32> }";
    let inputs = [tensor(&[150], |row| 1.7 + row as f32), tensor(&[150], |column| 1.0001 + 1e-4 * column as f32)];
    for outputs in results(function, &inputs) {
        assert_near(&outputs[1], |at| outputs[0][at], 0.0, "the second copy");
    }
}

const TENTH: f64 = 0.1_f32 as f64;

#[test]
fn long_sums_do_not_drift_along_any_axis() {
    let cases: [(&[usize], &[usize]); 9] = [
        (&[32, 96], &[0]),
        (&[301, 83], &[0]),
        (&[3_000_017], &[0]),
        (&[3, 200_003], &[1]),
        (&[70_001, 3], &[0]),
        (&[5003, 37], &[0]),
        (&[129, 64], &[0]),
        (&[2100, 2, 70], &[0, 2]),
        (&[67, 3, 4099], &[0, 2]),
    ];
    for (dims, reduced) in cases {
        let kept: Vec<usize> = (0..dims.len()).filter(|dim| !reduced.contains(dim)).map(|dim| dims[dim]).collect();
        let (from, to) = (type_of(dims, "f32"), type_of(&kept, "f32"));
        let function = format!(
            "(%x: {from}) -> {to} {{
              %one = $constant dense<1.0> : T<f32>
              %sum = $reduce(%x init: %one) applies $add across dimensions = {reduced:?} : ({from}, T<f32>) -> {to}
              return %sum : {to} }}"
        );
        let terms: usize = reduced.iter().map(|&dim| dims[dim]).product();
        for outputs in results(&function, &[tensor(dims, |_| 0.1)]) {
            assert_near(&outputs[0], |_| 1.0 + TENTH * terms as f64, 2e-6, &from);
        }
    }
}

/// The region composes the maps `x -> x * scale + shift`, so it notices terms that are out of order.
const COMPOSE: &str = "({
  ^bb0(%scale: T<f32>, %shift: T<f32>, %next_scale: T<f32>, %next_shift: T<f32>):
    %both = $multiply %scale, %next_scale : T<f32>
    %scaled = $multiply %shift, %next_scale : T<f32>
    %moved = $add %scaled, %next_shift : T<f32>
    $return %both, %moved : T<f32>, T<f32> })";

/// The scales are 1 but for one doubling, a third of the way along each line.
fn maps(dims: &[usize], along: usize) -> [Tensor; 2] {
    let unit: usize = dims[along + 1..].iter().product();
    [tensor(dims, |at| if at / unit % dims[along] == dims[along] / 3 { 2.0 } else { 1.0 }), tensor(dims, |_| 0.1)]
}

/// The shift that the maps in a range of a line come to.
fn composed(range: std::ops::Range<usize>, length: usize) -> f64 {
    let doubled = if range.contains(&(length / 3)) { length / 3 - range.start } else { 0 };
    TENTH * (range.len() + doubled) as f64
}

#[test]
fn a_long_reduction_with_its_own_region_keeps_its_order_and_does_not_drift() {
    for (dims, along) in [(&[100_003][..], 0), (&[3, 2051], 1), (&[65, 5], 0), (&[4096, 2], 0)] {
        let mut kept = dims.to_vec();
        let length = kept.remove(along);
        let (from, to) = (type_of(dims, "f32"), type_of(&kept, "f32"));
        let function = format!(
            r#"(%scales: {from}, %shifts: {from}) -> {to} {{
              %one = $constant dense<1.0> : T<f32>
              %r:2 = "$reduce"(%scales, %shifts, %one, %one) {COMPOSE} {{dimensions = array<i64: {along}>}}
                : ({from}, {from}, T<f32>, T<f32>) -> ({to}, {to})
              return %r#1 : {to} }}"#
        );
        for outputs in results(&function, &maps(dims, along)) {
            assert_near(&outputs[0], |_| 2.0 + composed(0..length, length), 2e-6, &from);
        }
    }
}

/// The attributes of a running reduction.
fn running_window(dims: &[usize], along: usize, backwards: bool) -> String {
    let sizes: Vec<usize> = (0..dims.len()).map(|dim| if dim == along { dims[dim] } else { 1 }).collect();
    let padding: Vec<[usize; 2]> =
        sizes.iter().map(|size| if backwards { [0, size - 1] } else { [size - 1, 0] }).collect();
    let sizes = sizes.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
    format!("{{window_dimensions = array<i64: {sizes}>, padding = dense<{padding:?}> : T<{}x2xi64>}}", dims.len())
}

/// The part of its line that each element of a running reduction covers.
fn covered(dims: &[usize], along: usize, backwards: bool, at: usize) -> std::ops::Range<usize> {
    let number = at / dims[along + 1..].iter().product::<usize>() % dims[along];
    if backwards { number..dims[along] } else { 0..number + 1 }
}

const LINES: [(&[usize], usize, bool); 5] =
    [(&[20_011], 0, false), (&[4096], 0, true), (&[3, 2111], 1, true), (&[2113, 5], 0, false), (&[2, 65, 9], 1, false)];

#[test]
fn running_sums_do_not_drift() {
    for (element, share) in [("f32", 1e-7), ("f64", 4e-15)] {
        for (dims, along, backwards) in LINES {
            let (given, all) = (type_of(dims, "f32"), type_of(dims, element));
            let function = format!(
                r#"(%x: {given}) -> {all} {{
                  %zero = $constant dense<0.0> : T<{element}>
                  %ones = $convert %x : ({given}) -> {all}
                  %tenth = $constant dense<0.1> : {all}
                  %terms = $multiply %ones, %tenth : {all}
                  %sums = "$reduce_window"(%terms, %zero) ({{
                    ^bb0(%a: T<{element}>, %b: T<{element}>):
                      %sum = $add %a, %b : T<{element}>
                      $return %sum : T<{element}> }}) {} : ({all}, T<{element}>) -> {all}
                  return %sums : {all} }}"#,
                running_window(dims, along, backwards)
            );
            let tenth = if element == "f32" { TENTH } else { 0.1 };
            for outputs in results(&function, &[tensor(dims, |_| 1.0)]) {
                assert_near(&outputs[0], |at| tenth * covered(dims, along, backwards, at).len() as f64, share, &all);
            }
        }
    }
}

#[test]
fn a_running_reduction_with_its_own_region_keeps_its_order_and_does_not_drift() {
    for (dims, along, backwards) in LINES {
        let all = type_of(dims, "f32");
        let function = format!(
            r#"(%scales: {all}, %shifts: {all}) -> {all} {{
              %one = $constant dense<1.0> : T<f32>
              %zero = $constant dense<0.0> : T<f32>
              %r:2 = "$reduce_window"(%scales, %shifts, %one, %zero) {COMPOSE} {}
                : ({all}, {all}, T<f32>, T<f32>) -> ({all}, {all})
              return %r#1 : {all} }}"#,
            running_window(dims, along, backwards)
        );
        for outputs in results(&function, &maps(dims, along)) {
            assert_near(&outputs[0], |at| composed(covered(dims, along, backwards, at), dims[along]), 3e-6, &all);
        }
    }
}
