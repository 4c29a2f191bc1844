//! The functions of complex numbers that are spelled out in real operations agree with the kernels, at the edges too.

use thunkrt::tensor::ElementType::{self, *};
use thunkrt::tensor::{Shape, Tensor};
use thunkrt_kernels::Isa;
use thunkrt_kernels::map::{Kind, Operation};
use thunkrt_kernels::ops::{BinaryOp, UnaryOp};

use crate::constants::results;
use crate::floats;
use crate::generator::like;

/// Every pair of these parts, as bits.
fn numbers(element: ElementType, parts: &[f64]) -> Vec<u128> {
    let bits = |part: f64| if element == C64 { (part as f32).to_bits().into() } else { u128::from(part.to_bits()) };
    parts.iter().flat_map(|&re| parts.iter().map(move |&im| bits(re) | bits(im) << (4 * element.size()))).collect()
}

fn tensor(element: ElementType, numbers: &[u128]) -> Tensor {
    let bytes: Vec<u8> = numbers.iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(element.size())).collect();
    Tensor::from_bytes(Shape::new(element, &[numbers.len()]).unwrap(), &bytes).unwrap()
}

/// `body` is as for [`results`]. The kernel of `kind` is given each input and `other`.
fn check(element: ElementType, body: &str, kind: Kind, other: u128) {
    // The exponential of the first overflows, though its parts need not. The squares of the others leave the range.
    let [large, huge, tiny] = if element == C64 { [88.9, 1e30, 1e-30] } else { [710.0, 1e300, 1e-300] };
    let ordinary = [0.0, -0.0, 0.8, -3.0, 4.0, -1000.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    let inputs = numbers(element, &[&ordinary[..], &[large, huge, tiny]].concat());
    let result = if kind == Kind::Unary(UnaryOp::Abs) { element.real() } else { element };
    let operation = Operation { kind, operand: element, result, isa: Isa::current() };
    let expected: Vec<_> = inputs.iter().map(|&input| operation.evaluate([input, other, 0])).collect();
    let (inputs, (expected, epsilon)) = (tensor(element, &inputs), floats(&tensor(element, &expected)).unwrap());
    let least = if element == C64 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
    for found in &results(body, &inputs)[..2] {
        let (found, inputs) = (floats(found).unwrap().0, floats(&inputs).unwrap().0);
        for ((found, expected), input) in found.chunks(2).zip(expected.chunks(2)).zip(inputs.chunks(2)) {
            let larger =
                expected.iter().filter(|part| part.is_finite()).fold(least, |larger, part| part.abs().max(larger));
            let agree =
                |(&a, &b): (&f64, &f64)| a == b || a.is_nan() && b.is_nan() || (a - b).abs() <= 2.0 * epsilon * larger;
            assert!(
                found.iter().zip(expected).all(agree),
                "{element} {input:?}: {found:?}, not {expected:?}, in {body}"
            );
        }
    }
}

#[test]
fn the_exponential_and_the_size_agree() {
    for element in [C64, C128] {
        check(element, "%y = stablehlo.exponential %x : $X", Kind::Unary(UnaryOp::Exp), 0);
        let size = "%size = stablehlo.abs %x : ($X) -> $R\n%y = stablehlo.convert %size : ($R) -> $X";
        check(element, size, Kind::Unary(UnaryOp::Abs), 0);
    }
}

#[test]
fn the_logarithm_and_the_root_agree() {
    for element in [C64, C128] {
        check(element, "%y = stablehlo.log %x : $X", Kind::Unary(UnaryOp::Log), 0);
        check(element, "%y = stablehlo.sqrt %x : $X", Kind::Unary(UnaryOp::Sqrt), 0);
    }
}

#[test]
fn the_logarithm_and_the_root_of_a_subnormal_number_keep_their_digits() {
    let (part, angle) = (f64::from_bits(3), std::f64::consts::FRAC_PI_4);
    let (logarithm, root) = (part.ln() + 2_f64.ln() / 2.0, part.sqrt() * 2_f64.powf(0.25));
    for (op, expected) in
        [("log", [logarithm, angle]), ("sqrt", [(angle / 2.0).cos(), (angle / 2.0).sin()].map(|x| x * root))]
    {
        let inputs = tensor(C128, &numbers(C128, &[part]).repeat(40));
        for found in &results(&format!("%y = stablehlo.{op} %x : $X"), &inputs)[..2] {
            let found = floats(found).unwrap().0;
            assert!(found.iter().zip(expected).all(|(a, b)| (a / b - 1.0).abs() < 1e-14), "{op}: {found:?}");
        }
    }
}

#[test]
fn quotients_agree() {
    for element in [C64, C128] {
        for divisor in numbers(element, &[0.0, -0.0, 0.7, -1e25, f64::INFINITY, f64::NAN]) {
            let digits: String = tensor(element, &[divisor]).bytes().iter().map(|byte| format!("{byte:02X}")).collect();
            let scalar = like(element, &[]).type_();
            let body = format!(
                "%c = stablehlo.constant dense<\"0x{digits}\"> : {scalar}
                %d = stablehlo.broadcast_in_dim %c, dims = [] : ({scalar}) -> $X
                %y = stablehlo.divide %x, %d : $X"
            );
            check(element, &body, Kind::Binary(BinaryOp::Divide), divisor);
        }
    }
}
