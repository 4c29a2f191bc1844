//! Reference values: the standard library's `f64` functions for `f32`, and series in double-double arithmetic for
//! `f64`.

use std::f64::consts::{FRAC_2_SQRT_PI, FRAC_PI_2, LN_2, PI};
use std::ops::{Add, Div, Mul, Neg, Sub};

use thunkrt_kernels::map::Kind;
use thunkrt_kernels::ops::BinaryOp::{Atan2, Power, Remainder};
use thunkrt_kernels::ops::UnaryOp::{self, *};

/// The sum of a float and a much smaller one.
#[derive(Clone, Copy, Debug)]
pub struct Wide(f64, f64);

const ONE: Wide = Wide(1.0, 0.0);
const WIDE_LN_2: Wide = Wide(LN_2, 2.319_046_813_846_299_6e-17);
const TWO_OVER_ROOT_PI: Wide = Wide(FRAC_2_SQRT_PI, 1.533_545_961_316_588e-17);

fn wide(value: f64) -> Wide {
    Wide(value, 0.0)
}

fn sum(a: f64, b: f64) -> Wide {
    let total = a + b;
    let part = total - a;
    Wide(total, (a - (total - part)) + (b - part))
}

impl Add for Wide {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let (high, low) = (sum(self.0, other.0), sum(self.1, other.1));
        let partial = sum(high.0, high.1 + low.0);
        sum(partial.0, partial.1 + low.1)
    }
}

impl Neg for Wide {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0, -self.1)
    }
}

impl Sub for Wide {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Wide {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let high = self.0 * other.0;
        sum(high, self.0.mul_add(other.0, -high) + self.0 * other.1 + self.1 * other.0)
    }
}

impl Div for Wide {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        let rough = self.0 / other.0;
        sum(rough, (self - other * wide(rough)).0 / other.0)
    }
}

impl Wide {
    pub fn nearest(self) -> f64 {
        self.0
    }

    /// How far `value` is from this, in multiples of `unit`.
    pub fn distance(self, value: f64, unit: f64) -> f64 {
        ((value - self.0) / unit - self.1 / unit).abs()
    }
}

/// Sums a series from its first term and the ratio of term `k` to the one before.
fn series(first: Wide, ratio: impl Fn(f64) -> Wide) -> Wide {
    let (mut total, mut term, mut k) = (first, first, 1.0);
    while term.0.abs() > 1e-26 * total.0.abs() {
        term = term * ratio(k);
        total = total + term;
        k += 1.0;
    }
    total
}

fn exp(x: Wide) -> Wide {
    let n = (x.0 / LN_2).round();
    let r = x - WIDE_LN_2 * wide(n);
    let Wide(high, low) = series(ONE, |k| r / wide(k));
    Wide(libm::scalbn(high, n as i32), libm::scalbn(low, n as i32))
}

fn expm1(x: Wide) -> Wide {
    if x.0.abs() < 0.5 { series(x, |k| x / wide(k + 1.0)) } else { exp(x) - ONE }
}

/// A step of Newton's method from the float result.
fn log1p(x: Wide) -> Wide {
    let rough = wide(x.0.ln_1p());
    rough + (x - expm1(rough)) / exp(rough)
}

fn log(x: f64) -> Wide {
    let (fraction, exponent) = if (0.5..2.0).contains(&x) { (x, 0) } else { libm::frexp(x) };
    log1p(wide(fraction - 1.0)) + WIDE_LN_2 * wide(exponent.into())
}

fn sin(x: f64, quarters: f64) -> Wide {
    let n = (x / FRAC_PI_2).round();
    let parts = [FRAC_PI_2, 6.123_233_995_736_766e-17, -1.497_384_904_859_169_8e-33];
    let r = parts.into_iter().fold(wide(x), |r, part| r - wide(n) * wide(part));
    let turn = (n + quarters).rem_euclid(4.0);
    let odd = 1.0 - turn % 2.0;
    let value = series(if odd == 1.0 { r } else { ONE }, |k| -r * r / wide((2.0 * k + odd) * (2.0 * k + odd - 1.0)));
    if turn < 2.0 { value } else { -value }
}

/// Corrects the angle of a point by the small angle that is left when the point is turned back.
fn angle(estimate: f64, rise: f64, run: f64) -> Wide {
    let (sine, cosine, rise, run) = (sin(estimate, 0.0), sin(estimate, 1.0), wide(rise), wide(run));
    wide(estimate) + (rise * cosine - run * sine) / (run * cosine + rise * sine)
}

fn erf(x: Wide) -> Wide {
    if x.0.abs() > 2.0 {
        let sign = wide(x.0.signum());
        return sign * (ONE - erfc(sign * x));
    }
    TWO_OVER_ROOT_PI * exp(-x * x) * series(x, |k| x * x / wide(k + 0.5))
}

fn erfc(x: Wide) -> Wide {
    if x.0 <= 2.0 {
        return ONE - erf(x);
    }
    let fraction = (1..100).rev().fold(x, |tail, k| x + wide(f64::from(k) / 2.0) / tail);
    TWO_OVER_ROOT_PI / (fraction + fraction) * exp(-x * x)
}

/// The function and its derivative, by Stirling's series 40 further on.
fn log_gamma(x: f64) -> [Wide; 2] {
    const BERNOULLI: [(f64, f64); 7] =
        [(1.0, 6.0), (-1.0, 30.0), (1.0, 42.0), (-1.0, 30.0), (5.0, 66.0), (-691.0, 2730.0), (7.0, 6.0)];
    let wide_log = |z: Wide| log(z.0) + wide(z.1 / z.0);
    let (z, half) = (sum(x, 40.0), wide(0.5));
    let root_of_two_pi = (WIDE_LN_2 + wide_log(Wide(PI, 1.224_646_799_147_353_2e-16))) * half;
    let (mut value, mut slope) = ((z - half) * wide_log(z) - z + root_of_two_pi, wide_log(z) - half / z);
    let mut power = ONE;
    for (order, (above, below)) in (1..).map(|k| f64::from(2 * k)).zip(BERNOULLI) {
        power = power / (z * z);
        let term = power * wide(above) / wide(below * order);
        (value, slope) = (value + term * z / wide(order - 1.0), slope - term);
    }
    let skipped = (0..40).map(|k| sum(x, k.into()));
    skipped.fold([value, slope], |[value, slope], z| [value - wide_log(z), slope - ONE / z])
}

fn sinh(x: Wide) -> Wide {
    (expm1(x) - expm1(-x)) * wide(0.5)
}

fn cosh(x: Wide) -> Wide {
    (exp(x) + exp(-x)) * wide(0.5)
}

/// By bisection.
fn rough_erf_inv(x: f64) -> f64 {
    if x.abs() >= 1.0 || x == 0.0 || x.is_nan() {
        return x / (1.0 - x.abs()).sqrt();
    }
    let too_large = |y: f64| if x.abs() < 0.5 { libm::erf(y) > x.abs() } else { libm::erfc(y) < 1.0 - x.abs() };
    let bits = (0..63).rev().fold(0, |bits: u64, bit| {
        let trial = f64::from_bits(bits | 1 << bit);
        if trial > 10.0 || too_large(trial) { bits } else { trial.to_bits() }
    });
    f64::from_bits(bits).copysign(x)
}

fn rough(op: UnaryOp, x: f64) -> f64 {
    match op {
        Exp => x.exp(),
        Expm1 => x.exp_m1(),
        Log => x.ln(),
        Log1p => x.ln_1p(),
        Log2 => x.log2(),
        Tanh => x.tanh(),
        Logistic if x < 0.0 => x.exp() / (1.0 + x.exp()),
        Logistic => 1.0 / (1.0 + (-x).exp()),
        Sin => x.sin(),
        Cos => x.cos(),
        Tan => x.tan(),
        Asin => x.asin(),
        Acos => x.acos(),
        Atan => x.atan(),
        Sinh => x.sinh(),
        Cosh => x.cosh(),
        Asinh => libm::asinh(x),
        Acosh if x < 1.0 => f64::NAN,
        Acosh => libm::acosh(x),
        Atanh => libm::atanh(x),
        Lgamma => libm::lgamma(x),
        Digamma if x < 1e-100 => -1.0 / x,
        Digamma if x < 1e100 => log_gamma(x)[1].0,
        Digamma => x.ln(),
        Erf => libm::erf(x),
        Erfc => libm::erfc(x),
        ErfInv => rough_erf_inv(x),
        Rsqrt => 1.0 / x.sqrt(),
        _ => unreachable!("{op:?} has no reference"),
    }
}

/// Where a series would leave the range of `f64` or lose its precision, the `f64` result stands.
pub fn evaluate(kind: Kind, x: f64, y: f64, double: bool) -> Wide {
    let estimate = match kind {
        Kind::Unary(op) => rough(op, x),
        Kind::Binary(Atan2) => x.atan2(y),
        Kind::Binary(Remainder) => x % y,
        _ => x.powf(y),
    };
    let moderate = |value: f64| (1e-290..1e290).contains(&value.abs());
    if !double || !moderate(estimate) || !moderate(x) {
        return wide(estimate);
    }
    let (rough, argument) = (wide(estimate), wide(x));
    match kind {
        Kind::Unary(Log) => log(x),
        Kind::Unary(Log1p) => log1p(argument),
        Kind::Unary(Log2) => log(x) / WIDE_LN_2,
        Kind::Unary(Rsqrt) => rough + rough * (ONE - rough * argument * rough) * wide(0.5),
        Kind::Unary(Sin | Cos) if x.abs() < 1e10 => sin(x, f64::from(kind == Kind::Unary(Cos))),
        Kind::Unary(Tan) if x.abs() < 1e10 => sin(x, 0.0) / sin(x, 1.0),
        Kind::Unary(Asin) if x.abs() < 1.0 => rough + (argument - sin(estimate, 0.0)) / sin(estimate, 1.0),
        Kind::Unary(Acos) if x.abs() < 1.0 => rough - (argument - sin(estimate, 1.0)) / sin(estimate, 0.0),
        Kind::Unary(Atan) => angle(estimate, x, 1.0),
        Kind::Binary(Atan2) if moderate(y) => angle(estimate, x, y),
        Kind::Unary(Asinh) => rough + (argument - sinh(rough)) / cosh(rough),
        Kind::Unary(Acosh) => rough + (argument - cosh(rough)) / sinh(rough),
        Kind::Unary(Atanh) => (log1p(argument) - log1p(-argument)) * wide(0.5),
        Kind::Unary(Lgamma) if x > 0.0 && x < 1e100 && estimate.abs() > 1e-6 => log_gamma(x)[0],
        Kind::Unary(Digamma) if x < 1e100 => log_gamma(x)[1],
        Kind::Unary(_) if x.abs() > 700.0 => rough,
        Kind::Unary(Sinh) => sinh(argument),
        Kind::Unary(Cosh) => cosh(argument),
        Kind::Unary(Exp) => exp(argument),
        Kind::Unary(Expm1) => expm1(argument),
        Kind::Unary(Tanh) if x.abs() < 100.0 => expm1(wide(2.0 * x)) / (exp(wide(2.0 * x)) + ONE),
        Kind::Unary(Logistic) => ONE / (ONE + exp(-argument)),
        Kind::Unary(Erf) => erf(argument),
        Kind::Unary(Erfc) => erfc(argument),
        Kind::Unary(ErfInv) => rough + (argument - erf(rough)) / (TWO_OVER_ROOT_PI * exp(-rough * rough)),
        Kind::Binary(Power) if moderate(y) => exp(log(x.abs()) * wide(y)) * wide(estimate.signum()),
        _ => rough,
    }
}
