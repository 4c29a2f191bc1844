//! The one-element definition of each operation, which every kernel is compared with, against known values.

#![allow(clippy::approx_constant, reason = "the expected values are as mpmath prints them")]

use thunkrt_kernels::ElementType::{self, *};
use thunkrt_kernels::Isa;
use thunkrt_kernels::map::{Kind, Operation};
use thunkrt_kernels::ops::BinaryOp::*;
use thunkrt_kernels::ops::UnaryOp::*;
use thunkrt_kernels::ops::{Comparison, Relation};

fn evaluate(kind: Kind, operand: ElementType, result: ElementType, [a, b]: [u128; 2]) -> u128 {
    Operation { kind, operand, result, isa: Isa::detect() }.evaluate([a, b, 0])
}

fn single(value: f32) -> u128 {
    value.to_bits().into()
}

fn double(value: f64) -> u128 {
    value.to_bits().into()
}

#[test]
fn integers_follow_the_specification() {
    let cases: [(_, _, [i128; 3]); 18] = [
        (Divide, I8, [7, 0, -1]),
        (Divide, U8, [7, 0, 255]),
        (Divide, I8, [-128, -1, -128]),
        (Divide, I32, [-7, 2, -3]),
        (Remainder, I8, [7, 0, 7]),
        (Remainder, I8, [-128, -1, 0]),
        (Remainder, I64, [-7, 2, -1]),
        (ShiftLeft, I32, [1, 32, 0]),
        (ShiftLeft, I32, [1, -1, 0]),
        (ShiftRightLogical, I8, [-128, 7, 1]),
        (ShiftRightArithmetic, I16, [-5, 99, -1]),
        (ShiftRightArithmetic, U8, [128, 1, 192]),
        (Power, I32, [2, -1, 0]),
        (Power, I32, [-1, -3, -1]),
        (Power, U8, [3, 6, 217]),
        (MultiplyHigh, U64, [-1, -1, -2]),
        (MultiplyHigh, I8, [-128, 2, -1]),
        (Add, Bool, [1, 1, 1]),
    ];
    for (op, element, values) in cases {
        let [a, b, expected] = values.map(|value| value as u128 & (u128::MAX >> (128 - 8 * element.size())));
        assert_eq!(evaluate(Kind::Binary(op), element, element, [a, b]), expected, "{op:?} {element} {values:?}");
    }
    assert_eq!(evaluate(Kind::Unary(CountLeadingZeros), I16, I16, [1, 0]), 15);
}

#[test]
fn floats_keep_nans_and_the_signs_of_zeros() {
    for [a, b] in [[0.0, -0.0], [-0.0, 0.0]] {
        assert_eq!(evaluate(Kind::Binary(Maximum), F32, F32, [single(a), single(b)]), single(0.0));
        assert_eq!(evaluate(Kind::Binary(Minimum), F32, F32, [single(a), single(b)]), single(-0.0));
    }
    for (op, pair) in [Maximum, Minimum].into_iter().flat_map(|op| [(op, [f32::NAN, 1.0]), (op, [1.0, f32::NAN])]) {
        assert!(f32::from_bits(evaluate(Kind::Binary(op), F32, F32, pair.map(single)) as u32).is_nan());
    }
    let less = |total_order| Kind::Compare(Comparison { relation: Relation::Less, total_order });
    for pair in [[-0.0, 0.0], [f32::INFINITY, f32::NAN], [-f32::NAN, f32::NEG_INFINITY]] {
        assert_eq!([false, true].map(|total| evaluate(less(total), F32, Bool, pair.map(single))), [0, 1]);
    }
    assert_eq!(evaluate(Kind::Unary(Sign), F32, F32, [single(-0.0), 0]), single(-0.0));
    assert_eq!(evaluate(Kind::Binary(NextAfter), BF16, BF16, [0, 0xbf80]), 0x8001);
}

#[test]
fn conversions_saturate_and_round_once() {
    let cases = [
        (F32, I8, single(300.0), 127),
        (F32, U16, single(-3.0), 0),
        (F32, I32, single(f32::NAN), 0),
        (F64, U64, double(1e30), u64::MAX.into()),
        (F32, Bool, single(f32::NAN), 1),
        (I8, U32, 0xff, u32::MAX.into()),
        // Just above a tie, which rounding to `f32` first would make it.
        (F64, F16, double(1.0 + 1.0 / 2048.0 + 1e-12), 0x3c01),
        (C64, F64, single(2.0) | single(3.0) << 32, double(2.0)),
    ];
    for (from, to, value, expected) in cases {
        assert_eq!(evaluate(Kind::Convert, from, to, [value, 0]), expected, "{from} to {to}");
    }
    let half = Kind::ReducePrecision { exponent_bits: 5, mantissa_bits: 10 };
    for (value, expected) in [(65519.0, 65504.0), (65520.0, f32::INFINITY), (-1e-6, -0.0), (2049.0, 2048.0)] {
        assert_eq!(evaluate(half, F32, F32, [single(value), 0]), single(expected));
    }
    let powers = Kind::ReducePrecision { exponent_bits: 8, mantissa_bits: 0 };
    assert_eq!(evaluate(powers, F32, F32, [single(f32::NAN), 0]), single(f32::NAN));
}

#[test]
fn special_functions_match_mpmath() {
    let cases: [(Kind, [f64; 2], f64); _] = [
        (Kind::Unary(Digamma), [0.001, 0.0], -1000.5755719318103),
        (Kind::Unary(Digamma), [2.5, 0.0], 0.7031566406452432),
        (Kind::Unary(Digamma), [40.0, 0.0], 3.676327374034843),
        (Kind::Unary(Digamma), [-3.3, 0.0], 3.620353460592126),
        (Kind::Unary(BesselI1e), [-0.5, 0.0], -0.1564208031848717),
        (Kind::Unary(BesselI1e), [7.0, 0.0], 0.14228923470959867),
        (Kind::Unary(BesselI1e), [21.5, 0.0], 0.08451467663832556),
        (Kind::Unary(BesselI1e), [23.0, 0.0], 0.08180975947714232),
        (Kind::Unary(BesselI1e), [900.0, 0.0], 0.013292533222590655),
        (Kind::Unary(Lgamma), [-2.5, 0.0], -0.056243716497674054),
        (Kind::Binary(Zeta), [2.5, 1.0], 1.341487257250917),
        (Kind::Binary(Zeta), [1.5, 0.25], 10.213055360466601),
        (Kind::Binary(Zeta), [30.0, 2.0], 9.313274324196682e-10),
        (Kind::Binary(Zeta), [4294967296.0, 0.9999998819828033], 1.3652117789706662e+220),
        (Kind::Binary(Zeta), [4.0, -2.25], 259.7425038647857),
        (Kind::Binary(Zeta), [3.0, -2.25], -61.94847488703008),
        (Kind::Binary(Polygamma), [1.0, 0.75], 2.5418796476716063),
        (Kind::Binary(Polygamma), [4.0, 3.5], -0.06799599950673137),
    ];
    for (kind, operands, expected) in cases {
        let actual = f64::from_bits(evaluate(kind, F64, F64, operands.map(double)) as u64);
        assert!((actual / expected - 1.0).abs() < 1e-14, "{kind:?} of {operands:?} is {actual}, not {expected}");
    }
}

#[test]
fn a_complex_power_is_accurate_for_a_huge_exponent_and_a_base_near_one() {
    let operands = [[1.0000001180171967, 0.0], [4294967296.0, 0.0]].map(bytemuck::cast::<[f64; 2], _>);
    let [real, imaginary]: [f64; 2] = bytemuck::cast(evaluate(Kind::Binary(Power), C128, C128, operands));
    assert!((real / 1.3651301136847346e+220 - 1.0).abs() < 1e-15 && imaginary == 0.0, "{real}, {imaginary}");
}

#[test]
fn complex_functions_match_mpmath() {
    const Z: [f64; 2] = [-1.25, 0.75];
    let cases: [(Kind, [f64; 2], [f64; 2]); _] = [
        (Kind::Unary(Acos), Z, [2.4825346177633842, -1.0317185344477802]),
        (Kind::Unary(Acosh), Z, [1.0317185344477802, 2.4825346177633842]),
        (Kind::Unary(Asin), Z, [-0.9117382909684877, 1.0317185344477802]),
        (Kind::Unary(Asinh), Z, [-1.1323936316053083, 0.4532761776387939]),
        (Kind::Unary(Atan), Z, [-0.9968251264639186, 0.2614921387956719]),
        (Kind::Unary(Atanh), Z, [-0.5493061443340549, 1.1071487177940904]),
        (Kind::Unary(Cbrt), Z, [0.7336904208583991, 0.8644878030774887]),
        (Kind::Unary(Cos), Z, [0.4082425918779688, 0.7803659308458533]),
        (Kind::Unary(Cosh), Z, [1.3817387306342588, -1.0919301355539746]),
        (Kind::Unary(Exp), Z, [0.20963237074155633, 0.19529277447251722]),
        (Kind::Unary(Expm1), Z, [-0.7903676292584437, 0.19529277447251722]),
        (Kind::Unary(Log), Z, [0.3768859011881901, 2.601173153319209]),
        (Kind::Unary(Log1p), Z, [-0.2350018146228678, 1.892546881191539]),
        (Kind::Unary(Logistic), Z, [0.19430340684287356, 0.13007813519759717]),
        (Kind::Unary(Rsqrt), Z, [0.2210871394409773, -0.7981947239513935]),
        (Kind::Unary(Sign), Z, [-0.8574929257125442, 0.5144957554275265]),
        (Kind::Unary(Sin), Z, [-1.2286345240950955, 0.2592948545511628]),
        (Kind::Unary(Sinh), Z, [-1.1721063598927026, 1.2872229100264918]),
        (Kind::Unary(Sqrt), Z, [0.32228711866232346, 1.1635587595199748]),
        (Kind::Unary(Tan), Z, [-0.3857959526097507, 1.3726075705337832]),
        (Kind::Unary(Tanh), Z, [-0.9753632850312356, 0.16080778591620642]),
        (Kind::Binary(Divide), Z, [-0.5, -0.5]),
        (Kind::Binary(Power), Z, [187.38809858987437, 114.06898113112085]),
        (Kind::Unary(Expm1), [1e-12, 1e-09], [9.999995000005e-13, 1.0000000000010001e-09]),
        (Kind::Unary(Log1p), [1e-12, 1e-09], [1.0000004999995e-12, 9.99999999999e-10]),
        (Kind::Unary(Sqrt), [-1e+308, 1e+308], [4.5508986056222734e+153, 1.09868411346781e+154]),
        (Kind::Unary(Asin), [1e+200, 1e+200], [0.7853981633974483, 461.55673936964905]),
        // The sign of a zero chooses the side of a branch cut.
        (Kind::Unary(Log), [-2.0, -0.0], [2_f64.ln(), -std::f64::consts::PI]),
    ];
    for (kind, operand, expected) in cases {
        let actual: [f64; 2] = bytemuck::cast(evaluate(kind, C128, C128, [operand, [0.5, -2.0]].map(bytemuck::cast)));
        let close = (0..2).all(|part| (actual[part] / expected[part] - 1.0).abs() < 1e-14);
        assert!(close, "{kind:?} of {operand:?} is {actual:?}, not {expected:?}");
    }
}

#[test]
fn complex_functions_are_exact_at_their_special_points() {
    use std::f64::consts::FRAC_PI_2;
    const INFINITY: f64 = f64::INFINITY;
    const NAN: f64 = f64::NAN;
    let check = |kind: Kind, operands: [[f64; 2]; 2], expected: [f64; 2]| {
        let actual: [f64; 2] = bytemuck::cast(evaluate(kind, C128, C128, operands.map(bytemuck::cast)));
        // Printing tells the zeros apart, and not the NaNs.
        assert_eq!(format!("{actual:?}"), format!("{expected:?}"), "{kind:?} of {operands:?}");
    };
    for (op, z, expected) in [
        (Rsqrt, [4.0, 0.0], [0.5, -0.0]),
        (Rsqrt, [INFINITY, 1.0], [0.0, -0.0]),
        (Sqrt, [1.7e308, NAN], [NAN, NAN]),
        (Acosh, [INFINITY, NAN], [INFINITY, NAN]),
        (Acos, [NAN, INFINITY], [NAN, -INFINITY]),
        (Atanh, [-1.0, INFINITY], [-0.0, FRAC_PI_2]),
        (Atanh, [INFINITY, NAN], [0.0, NAN]),
        (Log2, [0.125, -0.0], [-3.0, -0.0]),
    ] {
        check(Kind::Unary(op), [z, z], expected);
    }
    for (base, exponent, expected) in [
        ([0.0, 1.0], [2.0, 0.0], [-1.0, 0.0]),
        ([1.0, 2.0], [5.0, 0.0], [41.0, -38.0]),
        ([1.0, 1.0], [-3.0, 0.0], [-0.25, -0.25]),
        ([INFINITY, 1.0], [1.0, 0.0], [INFINITY, 1.0]),
        ([1.0, 1e200], [2.0, 0.0], [-INFINITY, 2e200]),
        ([2.0, 0.0], [-INFINITY, INFINITY], [0.0, 0.0]),
    ] {
        check(Kind::Binary(Power), [base, exponent], expected);
    }
}
