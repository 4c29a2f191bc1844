//! An operation with a constant operand is compiled in a way of its own, and gives what the plain one does.

use thunkrt::tensor::ElementType::{self, *};
use thunkrt::tensor::{Shape, Tensor};
use thunkrt::{CompileOptions, Pool, Program, evaluate_reference};

use crate::floats;
use crate::generator::like;
use crate::random::Random;

/// Runs a body on each of `inputs` by itself, in scalar code, and on all of them at once, in vectors. The body makes
/// `%y` from `%x`; both have the type `$X`, with `$R` for a part and `$P` for a predicate. The reference comes last.
pub fn results(body: &str, inputs: &Tensor) -> [Tensor; 3] {
    let (element, len) = (inputs.shape().element_type(), inputs.shape().len());
    let [all, row, one] = [&[len][..], &[1], &[]].map(|dims| like(element, dims).type_());
    let typed = |dims: &[usize]| {
        let types = [("$X", element), ("$R", element.real()), ("$P", Bool)];
        types.iter().fold(body.to_owned(), |body, &(name, element)| body.replace(name, &like(element, dims).type_()))
    };
    let at_once = format!("func.func @main(%x: {all}) -> {all} {{\n{}\nreturn %y : {all} }}", typed(&[len]));
    // A loop that tests for inequality has no known length, so the work stays in it.
    let one_by_one = format!(
        "func.func @main(%all: {all}) -> {all} {{
          %first = stablehlo.constant dense<0> : tensor<i32>
          %step = stablehlo.constant dense<1> : tensor<i32>
          %end = stablehlo.constant dense<{len}> : tensor<i32>
          %loop:2 = stablehlo.while(%i = %first, %done = %all) : tensor<i32>, {all} cond {{
            %more = stablehlo.compare NE, %i, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>
            stablehlo.return %more : tensor<i1>
          }} do {{
            %in = stablehlo.dynamic_slice %all, %i, sizes = [1] : ({all}, tensor<i32>) -> {row}
            %x = stablehlo.reshape %in : ({row}) -> {one}
            {}
            %out = stablehlo.reshape %y : ({one}) -> {row}
            %next = stablehlo.dynamic_update_slice %done, %out, %i : ({all}, {row}, tensor<i32>) -> {all}
            %j = stablehlo.add %i, %step : tensor<i32>
            stablehlo.return %j, %next : tensor<i32>, {all}
          }}
          return %loop#1 : {all}
        }}",
        typed(&[])
    );
    let inputs = std::slice::from_ref(inputs);
    let run = |text: &str| {
        let executable = Program::parse(text.as_bytes()).unwrap().compile(&CompileOptions::new()).unwrap();
        let mut runner = executable.runner(&Pool::inline()).unwrap();
        runner.set_inputs(inputs).unwrap();
        runner.run().unwrap();
        runner.output_tensor(0).unwrap()
    };
    [run(&one_by_one), run(&at_once), evaluate_reference(at_once.as_bytes(), inputs).unwrap().remove(0)]
}

/// To the bit, but for which NaN it is.
fn assert_exact(body: &str, inputs: &Tensor) {
    let bits = |tensor: &Tensor| match floats(tensor) {
        Some((numbers, _)) => {
            numbers.iter().map(|&x| if x.is_nan() { vec![] } else { x.to_le_bytes().into() }).collect()
        }
        None => tensor.bytes().chunks(tensor.shape().element_type().size()).map(Vec::from).collect::<Vec<_>>(),
    };
    let [scalar, vector, expected] = results(body, inputs).map(|tensor| bits(&tensor));
    for (way, found) in [("scalar", scalar), ("vector", vector)] {
        let wrong = (0..found.len()).find(|&at| found[at] != expected[at]).map(|at| bits(inputs).swap_remove(at));
        assert_eq!(wrong, None, "{way} code is wrong for that {}:\n{body}", inputs.shape().element_type());
    }
}

fn tensor(element: ElementType, bits: impl Iterator<Item = u64>) -> Tensor {
    let bytes: Vec<u8> = bits.flat_map(|bits| bits.to_le_bytes().into_iter().take(element.size())).collect();
    Tensor::from_bytes(Shape::new(element, &[bytes.len() / element.size()]).unwrap(), &bytes).unwrap()
}

fn float_bits(element: ElementType, number: f64) -> u64 {
    if element == F32 { (number as f32).to_bits().into() } else { number.to_bits() }
}

fn constant(name: &str, element: ElementType, number: f64) -> String {
    let digits = 2 * element.size();
    format!("%{name} = stablehlo.constant dense<0x{:0digits$X}> : $X", float_bits(element, number))
}

fn range(element: ElementType) -> (i128, i128) {
    let width = element.size() * 8;
    if element.is_unsigned() { (0, (1 << width) - 1) } else { (-1 << (width - 1), (1 << (width - 1)) - 1) }
}

/// The neighbours of the multiples that are nearest to zero, to the ends of the type and to random numbers.
fn dividends(element: ElementType, divisor: i128) -> Tensor {
    let ((low, high), mut random) = (range(element), Random(7));
    let scattered = (0..8).map(|_| low + i128::from(random.bits()) % (high - low));
    let near = [low, 0, divisor, -divisor, high].into_iter().chain(scattered);
    let centres = near.flat_map(|number| [number, number - number.checked_rem(divisor).unwrap_or(0)]);
    tensor(element, centres.flat_map(|centre| [-1, 0, 1].map(|offset| (centre + offset) as u64)))
}

#[test]
fn integers_are_divided_by_constants() {
    for element in [I8, U8, I16, I32, U32, I64, U64] {
        let (low, high) = range(element);
        let divisors = [low, low + 1, -7, -4, -1, 0, 1, 2, 3, 7, 10, 64, 641, high / 2 + 1, high / 2 + 2, high];
        for divisor in divisors.into_iter().filter(|divisor| (low..=high).contains(divisor)) {
            // The second dividend is known to be small and positive.
            let body = format!(
                "%d = stablehlo.constant dense<{divisor}> : $X
                %q = stablehlo.divide %x, %d : $X
                %r = stablehlo.remainder %x, %d : $X
                %m = stablehlo.constant dense<127> : $X
                %small = stablehlo.and %x, %m : $X
                %sq = stablehlo.divide %small, %d : $X
                %sr = stablehlo.remainder %small, %d : $X
                %a = stablehlo.multiply %q, %m : $X
                %b = stablehlo.multiply %sq, %m : $X
                %c = stablehlo.add %a, %r : $X
                %e = stablehlo.add %b, %sr : $X
                %f = stablehlo.multiply %e, %m : $X
                %y = stablehlo.add %c, %f : $X"
            );
            assert_exact(&body, &dividends(element, divisor));
        }
    }
}

#[test]
fn remainders_and_quotients_are_floored_as_jax_spells_it() {
    let compare = |name, relation, a, b| format!("%{name} = stablehlo.compare {relation}, %{a}, %{b} : ($X, $X) -> $P");
    let remainder = [
        compare("below", "LT", "r", "zero"),
        compare("descends", "LT", "d", "zero"),
        "%differ = stablehlo.compare NE, %below, %descends : ($P, $P) -> $P
        %plain = stablehlo.add %r, %zero : $X
        %corrected = stablehlo.add %r, %d : $X"
            .to_owned(),
    ];
    let quotient = [
        "%sx = stablehlo.sign %x : $X\n%sd = stablehlo.sign %d : $X".to_owned(),
        compare("differ", "NE", "sx", "sd"),
        "%plain = stablehlo.divide %x, %d : $X
        %one = stablehlo.constant dense<1> : $X
        %corrected = stablehlo.subtract %plain, %one : $X"
            .to_owned(),
    ];
    for (element, parts) in [(I8, &remainder), (U32, &remainder), (I64, &remainder), (I8, &quotient), (I32, &quotient)]
    {
        for divisor in [-8, -3, 1, 2, 10, 64].into_iter().filter(|&divisor| divisor >= range(element).0) {
            let body = format!(
                "%d = stablehlo.constant dense<{divisor}> : $X
                %zero = stablehlo.constant dense<0> : $X
                %r = stablehlo.remainder %x, %d : $X
                {}
                {}
                %corrects = stablehlo.and %differ, %inexact : $P
                %y = stablehlo.select %corrects, %corrected, %plain : $P, $X",
                compare("inexact", "NE", "r", "zero"),
                parts.join("\n")
            );
            assert_exact(&body, &dividends(element, divisor));
        }
    }
}

const INFINITY: f64 = f64::INFINITY;
const SPECIAL: [f64; 12] = [f64::NAN, -f64::NAN, INFINITY, -INFINITY, 0.0, -0.0, 1.0, -1.0, 0.1, -2.5, 1e-40, 3e30];

fn special_and(element: ElementType, more: impl Iterator<Item = f64>) -> Tensor {
    tensor(element, SPECIAL.into_iter().chain(more).map(|number| float_bits(element, number)))
}

#[test]
fn extremes_and_remainders_of_floats_keep_their_signs_and_nans() {
    for (element, number) in [F32, F64].into_iter().flat_map(|element| SPECIAL.map(|number| (element, number))) {
        // Some of these multiples round to just below the true ones.
        let inputs = special_and(element, (1..30).map(|factor| f64::from(factor).powi(5) * number));
        // A barrier hides that it is a constant.
        for other in ["%c", "%hidden"] {
            for op in ["minimum", "maximum", "remainder"] {
                let body = format!(
                    "{}\n%hidden = stablehlo.optimization_barrier %c : $X\n%y = stablehlo.{op} %x, {other} : $X",
                    constant("c", element, number)
                );
                assert_exact(&body, &inputs);
            }
        }
    }
}

#[test]
fn halves_are_rounded_away_from_zero() {
    for (element, mantissa) in [(F32, 23), (F64, 52)] {
        let (step, whole) = (0.5_f64.powi(mantissa), 2_f64.powi(mantissa));
        let sizes = [0.5 - step / 4.0, 0.5, 1.5 - step, 1.5, 2.5, whole - 0.5, whole + 1.0];
        let inputs = special_and(element, sizes.into_iter().flat_map(|size| [size, -size]));
        assert_exact("%y = stablehlo.round_nearest_afz %x : $X", &inputs);
    }
}

#[test]
fn a_search_puts_nan_last_and_takes_the_zeros_for_equal() {
    let canonical = |name: &str| {
        format!(
            "%z{name} = stablehlo.compare EQ, %{name}, %zero : ($X, $X) -> $P
            %s{name} = stablehlo.select %z{name}, %zero, %{name} : $P, $X
            %n{name} = stablehlo.compare NE, %{name}, %{name} : ($X, $X) -> $P
            %k{name} = stablehlo.select %n{name}, %nan, %s{name} : $P, $X"
        )
    };
    for (number, relation) in SPECIAL[..8].iter().flat_map(|&number| [(number, "LT"), (number, "LE")]) {
        for operands in ["%kx, %kc", "%kx, %khidden", "%khidden, %kx", "%x, %khidden"] {
            let constants = [("zero", 0.0), ("one", 1.0), ("nan", f64::NAN), ("c", number)];
            let body = format!(
                "{}\n%hidden = stablehlo.optimization_barrier %c : $X\n{}
                %holds = stablehlo.compare {relation}, {operands}, TOTALORDER : ($X, $X) -> $P
                %y = stablehlo.select %holds, %one, %zero : $P, $X",
                constants.map(|(name, number)| constant(name, F32, number)).join("\n"),
                ["x", "c", "hidden"].map(canonical).join("\n")
            );
            assert_exact(&body, &special_and(F32, (0..30).map(f64::from)));
        }
    }
}

#[test]
fn powers_with_a_constant_operand_are_accurate() {
    let exponents = [0.5, -1.0, -0.2, 1.0 / 3.0, 1.5, -1.5, 2.4, 3.999, -3.7, 1e-9, 3.0, 7.5].map(|y| (y, "%x, %c"));
    let bases = [10.0, 2.0, 0.99, 1.0, 1e-40].map(|x| (x, "%c, %x"));
    for element in [F32, F64] {
        let (mut random, least) =
            (Random(3), if element == F32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE });
        let scattered = (-150..150).flat_map(|scale| [scale, scale / 30, scale * 7]);
        let scattered =
            scattered.map(|scale| 2_f64.powi(scale) * (1.0 + (random.bits() >> 11) as f64 / 2_f64.powi(53)));
        let inputs = special_and(element, scattered.chain([4.0, 8.0, 0.25]));
        for (number, operands) in exponents.into_iter().chain(bases) {
            let body = format!("{}\n%y = stablehlo.power {operands} : $X", constant("c", element, number));
            let [scalar, vector, (expected, epsilon)] = results(&body, &inputs).map(|tensor| floats(&tensor).unwrap());
            // The reference is itself rounded, so this is a neighbour of it for the tables, and one further for vectors.
            for (found, ulps) in [(scalar.0, if operands == "%x, %c" { 1.0 } else { 2.0 }), (vector.0, 2.0)] {
                for (at, (&found, &expected)) in found.iter().zip(&expected).enumerate() {
                    let ulp = epsilon * f64::from_bits(expected.abs().max(least).to_bits() >> 52 << 52);
                    let is_close = expected.is_finite() && expected != 0.0 && (found - expected).abs() <= ulps * ulp;
                    let is_same = found.to_bits() == expected.to_bits() || found.is_nan() && expected.is_nan();
                    assert!(is_close || is_same, "{element} {at}: {found:e}, not {expected:e}, in\n{body}");
                }
            }
        }
    }
}
