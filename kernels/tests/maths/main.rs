//! The error of the vector maths over its whole range, against a wider reference.
//!
//! `THUNKRT_MATHS_SAMPLES` sets the number of arguments for each function, and `--nocapture` shows the errors.

mod edges;
#[path = "../../../tests/support/random.rs"]
mod random;
mod wide_reference;

use random::Random;
use thunkrt_kernels::map::{Arguments, BLOCK, Kind, Map, Operation};
use thunkrt_kernels::ops::{BinaryOp, UnaryOp};
use thunkrt_kernels::{ElementType, Isa};
use wide_reference::Wide;

/// Each function, with a range where it is interesting and its bounds in ulps for `f32` and `f64`.
const FUNCTIONS: [(Kind, f64, [f64; 2]); 27] = [
    (Kind::Unary(UnaryOp::Sinh), 750.0, [2.5, 2.5]),
    (Kind::Unary(UnaryOp::Cosh), 750.0, [2.5, 2.5]),
    (Kind::Unary(UnaryOp::Asinh), 30.0, [2.5, 2.5]),
    (Kind::Unary(UnaryOp::Acosh), 30.0, [3.0, 3.0]),
    (Kind::Unary(UnaryOp::Atanh), 1.0, [2.5, 2.5]),
    (Kind::Unary(UnaryOp::Lgamma), 30.0, [8.0, 8.0]),
    (Kind::Unary(UnaryOp::Digamma), 30.0, [12.0, 12.0]),
    (Kind::Unary(UnaryOp::Tan), 2e5, [3.5, 3.5]),
    (Kind::Unary(UnaryOp::Asin), 1.0, [2.5, 2.5]),
    (Kind::Unary(UnaryOp::Acos), 1.0, [1.5, 1.5]),
    (Kind::Unary(UnaryOp::Atan), 30.0, [2.0, 2.0]),
    (Kind::Binary(BinaryOp::Atan2), 30.0, [2.5, 2.5]),
    (Kind::Binary(BinaryOp::Remainder), 1e4, [0.0, 0.0]),
    (Kind::Unary(UnaryOp::Exp), 750.0, [1.5, 1.5]),
    (Kind::Unary(UnaryOp::Expm1), 750.0, [2.0, 2.0]),
    (Kind::Unary(UnaryOp::Log), 4.0, [1.5, 1.5]),
    (Kind::Unary(UnaryOp::Log1p), 4.0, [2.0, 2.0]),
    (Kind::Unary(UnaryOp::Log2), 4.0, [1.5, 1.5]),
    (Kind::Unary(UnaryOp::Tanh), 22.0, [3.0, 3.0]),
    (Kind::Unary(UnaryOp::Logistic), 750.0, [3.0, 3.0]),
    (Kind::Unary(UnaryOp::Sin), 2e5, [2.0, 2.0]),
    (Kind::Unary(UnaryOp::Cos), 2e5, [2.0, 2.0]),
    (Kind::Unary(UnaryOp::Erf), 7.0, [1.5, 1.5]),
    (Kind::Unary(UnaryOp::Erfc), 28.0, [3.5, 3.5]),
    (Kind::Unary(UnaryOp::ErfInv), 1.0, [3.5, 3.5]),
    (Kind::Unary(UnaryOp::Rsqrt), 4.0, [2.0, 2.0]),
    (Kind::Binary(BinaryOp::Power), 4.0, [2.0, 2.0]),
];

const DIGAMMA: Kind = Kind::Unary(UnaryOp::Digamma);

const EDGES: [f64; 16] = [
    0.0,
    5e-324,
    1e-310,
    1e-45,
    1e-40,
    1e-30,
    0.5,
    1.0,
    2.0,
    3.0,
    88.72,
    709.78,
    3.4e38,
    1.7e308,
    f64::INFINITY,
    f64::NAN,
];

impl Random {
    /// From −1 to 1.
    fn unit(&mut self) -> f64 {
        self.bits() as i64 as f64 / i64::MAX as f64
    }

    fn argument(&mut self, range: f64, double: bool) -> f64 {
        match self.bits() % 8 {
            0 if double => f64::from_bits(self.bits()),
            0 => f32::from_bits(self.bits() as u32).into(),
            1 => self.unit().signum() * (1.0 - self.unit().powi(9)),
            2 => (self.unit() * range).round() * std::f64::consts::FRAC_PI_2,
            3 | 4 => self.unit() * range.min(2.0),
            _ => self.unit().powi(3) * range,
        }
    }
}

fn arguments(kind: Kind, range: f64, double: bool) -> Vec<[f64; 2]> {
    let samples = std::env::var("THUNKRT_MATHS_SAMPLES").map_or(1500, |count| count.parse().expect("a count"));
    let mut random = Random(0x2545_f491_4f6c_dd1d);
    let edges = || EDGES.into_iter().flat_map(|edge| [edge, -edge]);
    let mut pairs: Vec<[f64; 2]> =
        edges().flat_map(|x| edges().take(kind.arity().pow(5)).map(move |y| [x, y])).collect();
    while pairs.len() < samples + 1024 * (kind.arity() - 1) || !pairs.len().is_multiple_of(BLOCK) {
        let x = random.argument(range, double);
        if kind != Kind::Binary(BinaryOp::Power) {
            pairs.push([x, random.argument(range, double)]);
            continue;
        }
        // An exponent that takes the power anywhere in the range of the type.
        let y = random.unit() * if double { 750.0 } else { 105.0 } / x.abs().ln();
        pairs.push([x, if x < 0.0 { y.round() } else { y }]);
    }
    // The reflection to negative arguments has a test of its own.
    pairs.iter_mut().filter(|_| kind == DIGAMMA).for_each(|pair| pair[0] = pair[0].abs());
    pairs.iter().map(|pair| pair.map(|value| if double { value } else { f64::from(value as f32) })).collect()
}

/// Runs the vector kernel, and checks that the scalar function gives the same bits.
fn results(operation: Operation, pairs: &[[f64; 2]]) -> Vec<f64> {
    let size = operation.operand.size();
    let encode = |value: f64| if size == 8 { value.to_bits() } else { (value as f32).to_bits().into() };
    let decode = |bits: u64| if size == 8 { f64::from_bits(bits) } else { f32::from_bits(bits as u32).into() };
    let [a, b, mut out] = [0, 1, 0].map(|side| {
        let bytes: Vec<u8> =
            pairs.iter().flat_map(|pair| encode(pair[side]).to_le_bytes().into_iter().take(size)).collect();
        bytes.chunks(8).map(bytemuck::pod_read_unaligned).collect::<Vec<u64>>()
    });
    let inputs = [&a, &b, &b].map(|words| words.as_ptr().cast());
    let arguments = Arguments { out: out.as_mut_ptr().cast(), inputs, masks: [usize::MAX; 3], count: pairs.len() };
    // SAFETY: the three buffers are apart and aligned, and hold a whole number of blocks.
    unsafe { Map::new(operation).run(&arguments) };
    let check = |(index, pair): (usize, &[f64; 2])| {
        let vector = decode(out[index * size / 8] >> (index * size % 8 * 8));
        let scalar = decode(operation.evaluate([encode(pair[0]).into(), encode(pair[1]).into(), 0]) as u64);
        assert!(
            vector.to_bits() == scalar.to_bits() || vector.is_nan() && scalar.is_nan(),
            "{operation:?} of {pair:?}"
        );
        vector
    };
    pairs.iter().enumerate().map(check).collect()
}

/// The last place is that of `least`, if the result is smaller.
fn ulps(actual: f64, exact: Wide, double: bool, least: f64) -> f64 {
    let nearest = if double { exact.nearest() } else { f64::from(exact.nearest() as f32) };
    if !nearest.is_finite() || !actual.is_finite() || (nearest == 0.0 && actual == 0.0) {
        let same = actual.to_bits() == nearest.to_bits() || actual.is_nan() && nearest.is_nan();
        return if same { 0.0 } else { f64::INFINITY };
    }
    let size = nearest.abs().max(least);
    let ulp = if double { size - size.next_down() } else { (size as f32 - (size as f32).next_down()).into() };
    exact.distance(actual, ulp)
}

#[test]
fn every_vectorised_function_in_the_table_of_ops_has_a_bound() {
    let unary = UnaryOp::ALL.iter().copied().map(Kind::Unary);
    for kind in unary.chain(BinaryOp::ALL.iter().copied().map(Kind::Binary)) {
        let needs_bound = kind.cost().is_maths_function() && kind.cost().is_vectorised;
        assert!(!needs_bound || FUNCTIONS.iter().any(|&(listed, ..)| listed == kind), "{kind:?}");
    }
}

#[test]
fn every_function_is_within_its_bound() {
    let mut failures = Vec::new();
    for (kind, range, bounds) in FUNCTIONS {
        for (element, bound) in [ElementType::F32, ElementType::F64].into_iter().zip(bounds) {
            let double = element == ElementType::F64;
            let pairs = arguments(kind, range, double);
            let exact: Vec<Wide> = pairs.iter().map(|&[x, y]| wide_reference::evaluate(kind, x, y, double)).collect();
            for isa in [Isa::detect(), Isa::Portable] {
                let actual = results(Operation { kind, operand: element, result: element, isa }, &pairs);
                let least = if kind == DIGAMMA { 1.0 } else { 0.0 };
                let errors = actual.iter().zip(&exact).map(|(&actual, &exact)| ulps(actual, exact, double, least));
                let (error, pair) = errors.zip(&pairs).max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
                let report = format!("{kind:?} {element} {isa}: {error:.2} ulps at {:?}", &pair[..kind.arity()]);
                println!("{report}");
                failures.extend((error > bound || error.is_nan()).then_some(report));
            }
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn every_power_of_two_and_its_logarithm_are_exact() {
    for (element, exponents) in [(ElementType::F32, -149..128), (ElementType::F64, -1074..1024)] {
        let count = exponents.len().next_multiple_of(BLOCK);
        let (exponents, powers): (Vec<_>, Vec<_>) =
            exponents.cycle().take(count).map(|n| (f64::from(n), libm::ldexp(1.0, n))).unzip();
        for isa in [Isa::detect(), Isa::Portable] {
            let apply =
                |kind, pairs: Vec<_>| results(Operation { kind, operand: element, result: element, isa }, &pairs);
            assert_eq!(apply(Kind::Unary(UnaryOp::Log2), powers.iter().map(|&x| [x, x]).collect()), exponents);
            assert_eq!(apply(Kind::Binary(BinaryOp::Power), exponents.iter().map(|&n| [2.0, n]).collect()), powers);
        }
    }
}
