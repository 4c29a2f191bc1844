//! Functions of a complex number. The inverse functions follow Kahan's "Branch cuts for complex elementary
//! functions", so the sign of a zero chooses the side of a cut.

use std::f64::consts::LN_2;

use libm::{atan2, cos, cosh, hypot, sin, sinh};
use num_complex::Complex64 as Complex;

use super::special::pow;
use crate::ElementType;
use crate::ops::{BinaryOp, UnaryOp};

const ONE: Complex = Complex::new(1.0, 0.0);

/// Above this size, adding 1 changes nothing and squaring may overflow.
const HUGE: f64 = 1e150;

/// Up to this size, a whole exponent is applied by multiplying.
const SMALL_EXPONENT: f64 = 64.0;

/// A NaN in one part does not hide the size of the other.
fn is_huge(z: Complex) -> bool {
    z.re.abs() > HUGE || z.im.abs() > HUGE
}

/// A real result is the real part of what is returned.
pub(crate) fn unary(op: UnaryOp, z: Complex) -> Complex {
    match op {
        UnaryOp::Abs => hypot(z.re, z.im).into(),
        UnaryOp::Real => z.re.into(),
        UnaryOp::Imag => z.im.into(),
        UnaryOp::Negate => -z,
        UnaryOp::Sign if z == Complex::ZERO => z,
        UnaryOp::Sign => z / hypot(z.re, z.im),
        UnaryOp::Exp => exp(z),
        UnaryOp::Expm1 => expm1(z),
        UnaryOp::Log => log(z),
        UnaryOp::Log1p => log1p(z),
        UnaryOp::Log2 => log2(z),
        UnaryOp::Logistic => divide(ONE, ONE + exp(-z)),
        UnaryOp::Sqrt => sqrt(z),
        UnaryOp::Rsqrt => rsqrt(z),
        UnaryOp::Cbrt => polar(libm::cbrt(hypot(z.re, z.im)), atan2(z.im, z.re) / 3.0),
        UnaryOp::Sinh => hyperbolic_sine(z),
        UnaryOp::Cosh => hyperbolic_cosine(z),
        UnaryOp::Tanh => tanh(z),
        UnaryOp::Sin => rotated(hyperbolic_sine, z),
        UnaryOp::Cos => hyperbolic_cosine(Complex::new(-z.im, z.re)),
        UnaryOp::Tan => rotated(tanh, z),
        UnaryOp::Asin => asin(z),
        UnaryOp::Acos => acos(z),
        UnaryOp::Atan => rotated(atanh, z),
        UnaryOp::Asinh => rotated(asin, z),
        UnaryOp::Acosh => {
            let angle = acos(z);
            Complex::new(angle.im.abs(), angle.re.copysign(z.im))
        }
        UnaryOp::Atanh => atanh(z),
        _ => no_definition(op.name(), op.result_type(ElementType::C128)),
    }
}

pub(crate) fn binary(op: BinaryOp, a: Complex, b: Complex) -> Complex {
    match op {
        BinaryOp::Add => a + b,
        BinaryOp::Subtract => a - b,
        BinaryOp::Multiply => a * b,
        BinaryOp::Divide => divide(a, b),
        BinaryOp::Power => power(a, b),
        BinaryOp::Maximum | BinaryOp::Minimum => match (a.re, a.im).partial_cmp(&(b.re, b.im)) {
            Some(order) if order.is_gt() == (op == BinaryOp::Maximum) => a,
            None if a.is_nan() => a,
            _ => b,
        },
        BinaryOp::Atan2 => {
            let angle = log(divide(b + Complex::new(-a.im, a.re), sqrt(a * a + b * b)));
            Complex::new(angle.im, -angle.re)
        }
        _ => no_definition(op.name(), op.result_type(ElementType::C128)),
    }
}

/// `-i f(i z)`.
fn rotated(function: fn(Complex) -> Complex, z: Complex) -> Complex {
    let result = function(Complex::new(-z.im, z.re));
    Complex::new(result.im, -result.re)
}

/// A product in which an exact zero outweighs an overflow.
fn scale(size: f64, factor: f64) -> f64 {
    if factor == 0.0 { factor * 1_f64.copysign(size) } else { size * factor }
}

fn polar(size: f64, angle: f64) -> Complex {
    if size == 0.0 && !angle.is_finite() {
        return Complex::ZERO;
    }
    Complex::new(size * cos(angle), scale(size, sin(angle)))
}

/// Smith's method, which overflows only where the result does.
fn divide(a: Complex, b: Complex) -> Complex {
    if b == Complex::ZERO {
        a * f64::INFINITY.copysign(b.re)
    } else if b.is_infinite() && a.is_finite() {
        Complex::ZERO
    } else if b.re.abs() >= b.im.abs() {
        let ratio = b.im / b.re;
        Complex::new(a.re + a.im * ratio, a.im - a.re * ratio) / (b.re + b.im * ratio)
    } else {
        let ratio = b.re / b.im;
        Complex::new(a.re * ratio + a.im, a.im * ratio - a.re) / (b.re * ratio + b.im)
    }
}

fn exp(z: Complex) -> Complex {
    if z.re > 700.0 {
        let half = libm::exp(0.5 * z.re);
        let part = polar(half, z.im);
        return Complex::new(part.re * half, scale(half, part.im));
    }
    polar(libm::exp(z.re), z.im)
}

fn expm1(z: Complex) -> Complex {
    if z.re.abs() > 1.0 {
        return exp(z) - 1.0;
    }
    let half = sin(0.5 * z.im);
    Complex::new(libm::expm1(z.re) * cos(z.im) - 2.0 * half * half, libm::exp(z.re) * sin(z.im))
}

fn log(z: Complex) -> Complex {
    let (large, small) = (z.re.abs().max(z.im.abs()), z.re.abs().min(z.im.abs()));
    let size = if (0.5..2.0).contains(&large) && !z.is_nan() {
        0.5 * libm::log1p(libm::fma(small, small, (large - 1.0) * (large + 1.0)))
    } else if large > HUGE {
        libm::log(hypot(0.5 * z.re, 0.5 * z.im)) + LN_2
    } else {
        libm::log(hypot(z.re, z.im))
    };
    Complex::new(size, atan2(z.im, z.re))
}

/// On the axes it is the real function, which is exact at powers of two.
fn log2(z: Complex) -> Complex {
    let natural = log(z);
    let size = if z.re == 0.0 || z.im == 0.0 { libm::log2(z.l1_norm()) } else { natural.re / LN_2 };
    Complex::new(size, natural.im / LN_2)
}

fn log1p(z: Complex) -> Complex {
    if z.re.abs() < 0.5 && z.im.abs() < 1.0 {
        let excess = libm::fma(z.re, z.re, libm::fma(z.im, z.im, 2.0 * z.re));
        return Complex::new(0.5 * libm::log1p(excess), atan2(z.im, 1.0 + z.re));
    }
    log(z + 1.0)
}

fn sqrt(z: Complex) -> Complex {
    if z.im.is_infinite() {
        return Complex::new(f64::INFINITY, z.im);
    }
    if z == Complex::ZERO {
        return Complex::new(0.0, z.im);
    }
    let factor = if is_huge(z) { 0.5 } else { 4.0 };
    let scaled = z * (factor * factor);
    let large = (0.5 * (scaled.re.abs() + hypot(scaled.re, scaled.im))).sqrt() / factor;
    let small = z.im.abs() / (2.0 * large);
    if z.re >= 0.0 { Complex::new(large, small.copysign(z.im)) } else { Complex::new(small, large.copysign(z.im)) }
}

fn rsqrt(z: Complex) -> Complex {
    let inverse = if z.re.is_infinite() || z.im.is_infinite() { Complex::ZERO } else { divide(ONE, sqrt(z)) };
    Complex::new(inverse.re.abs(), inverse.im.copysign(-z.im))
}

/// By repeated squaring, so that `i²` is exactly −1. `None` if that leaves the range.
fn whole_power(base: Complex, exponent: i32) -> Option<Complex> {
    let square = |z: Complex| Complex::new((z.re - z.im) * (z.re + z.im), 2.0 * (z.re * z.im));
    let count = exponent.unsigned_abs();
    let step = |power, bit: u32| if count >> bit & 1 == 1 { square(power) * base } else { square(power) };
    let power = (0..count.ilog2()).rev().fold(base, step);
    match exponent {
        1 | 2 if !power.is_nan() => Some(power),
        _ if !power.l1_norm().is_normal() => None,
        ..=-1 => Some(divide(ONE, power)),
        _ => Some(power),
    }
}

fn power(base: Complex, exponent: Complex) -> Complex {
    if exponent == Complex::ZERO || base == ONE {
        return ONE;
    }
    if base == Complex::ZERO && exponent.re > 0.0 {
        return Complex::ZERO;
    }
    let is_small_and_whole = exponent.im == 0.0 && exponent.re.fract() == 0.0 && exponent.re.abs() <= SMALL_EXPONENT;
    if is_small_and_whole && let Some(power) = whole_power(base, exponent.re as i32) {
        return power;
    }
    let (size, logarithm) = (hypot(base.re, base.im), log(base));
    let angle = scale(exponent.re, logarithm.im) + scale(logarithm.re, exponent.im);
    // The product of the two factors is the more accurate, unless one of them leaves the range.
    let decay = scale(exponent.im, logarithm.im);
    let direct = pow(size, exponent.re) * libm::exp(-decay);
    if direct.is_normal() {
        return polar(direct, angle);
    }
    exp(Complex::new(exponent.re * logarithm.re - decay, angle))
}

fn hyperbolic_sine(z: Complex) -> Complex {
    Complex::new(sinh(z.re) * cos(z.im), scale(cosh(z.re), sin(z.im)))
}

fn hyperbolic_cosine(z: Complex) -> Complex {
    Complex::new(cosh(z.re) * cos(z.im), scale(sinh(z.re), sin(z.im)))
}

fn tanh(z: Complex) -> Complex {
    if z.re.abs() > 22.0 {
        let turn = if z.im.is_finite() { sin(z.im) * cos(z.im) } else { 0.0 };
        return Complex::new(1_f64.copysign(z.re), 4.0 * turn * libm::exp(-2.0 * z.re.abs()));
    }
    let (tangent, sine) = (libm::tan(z.im), sinh(z.re));
    let secant_squared = 1.0 + tangent * tangent;
    Complex::new(secant_squared * cosh(z.re) * sine, tangent) / (1.0 + secant_squared * sine * sine)
}

/// `√(1 - z)` and `√(1 + z)`.
fn roots(z: Complex) -> (Complex, Complex) {
    (sqrt(Complex::new(1.0 - z.re, -z.im)), sqrt(z + 1.0))
}

fn asin(z: Complex) -> Complex {
    if is_huge(z) {
        return Complex::new(atan2(z.re, z.im.abs()), (log(z).re + LN_2).copysign(z.im));
    }
    let (below, above) = roots(z);
    Complex::new(atan2(z.re, (below * above).re), libm::asinh((below.conj() * above).im))
}

fn acos(z: Complex) -> Complex {
    if is_huge(z) {
        return Complex::new(atan2(z.im.abs(), z.re), (log(z).re + LN_2).copysign(-z.im));
    }
    let (below, above) = roots(z);
    Complex::new(2.0 * atan2(below.re, above.re), libm::asinh((above.conj() * below).im))
}

fn atanh(z: Complex) -> Complex {
    if is_huge(z) {
        let real = if z.re.is_infinite() || z.im.is_infinite() { 0.0 } else { divide(ONE, z).re };
        let angle = if real.is_nan() || z.im.is_nan() { f64::NAN } else { std::f64::consts::FRAC_PI_2 };
        return Complex::new(real.copysign(z.re), angle.copysign(z.im));
    }
    let (x, y) = (z.re.abs(), z.im);
    let real = 0.25 * libm::log1p(4.0 * x / ((1.0 - x) * (1.0 - x) + y * y));
    Complex::new(real.copysign(z.re), 0.5 * atan2(2.0 * y, (1.0 - x) * (1.0 + x) - y * y))
}

/// The arbitrary result of an op that takes no complex numbers. If the table gives it a result, code is missing.
fn no_definition(op: &str, result: Option<ElementType>) -> Complex {
    assert!(result.is_none(), "the table of ops lets `{op}` take complex numbers, but it is not defined on them");
    Complex::new(f64::NAN, f64::NAN)
}
