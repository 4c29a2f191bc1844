//! The element-wise ops, on one element.

use std::cmp::Ordering;

use num_complex::Complex64;

use super::special;
use crate::tensor::{BinaryOp, Comparison, ElementType, Relation, Scalar, SmallFloat, UnaryOp};

pub(super) fn integer(x: Scalar) -> i128 {
    x.integer().expect("the module was verified")
}

fn float(x: Scalar) -> f64 {
    x.float().expect("the module was verified")
}

/// The value of a real or a complex floating-point number.
pub(super) fn complex(x: Scalar) -> Complex64 {
    let (part, bytes) = (x.element_type().real(), x.to_bytes());
    Complex64::new(float(Scalar::from_bytes(part, &bytes)), float(Scalar::from_bytes(part, &bytes[part.size()..])))
}

/// A real type takes the real part.
pub(super) fn from_complex(element: ElementType, z: Complex64) -> Scalar {
    let part = element.real();
    Scalar::from_bits(element, from_float(part, z.re).bits() | from_float(part, z.im).bits() << (8 * part.size()))
}

fn from_float(element: ElementType, x: f64) -> Scalar {
    // Rounding to an odd `f32` first keeps the second rounding, to 16 bits, from meeting a false tie.
    let near = x as f32;
    let is_exact = f64::from(near) == x || !near.is_finite() || near.to_bits() % 2 == 1;
    let odd = if is_exact {
        near
    } else if f64::from(near) < x {
        near.next_up()
    } else {
        near.next_down()
    };
    Scalar::from_float(element, if element.size() == 2 { odd.into() } else { x })
}

fn width(element: ElementType) -> u32 {
    element.bits()
}

fn sign_bit(element: ElementType) -> u128 {
    1 << (width(element) - 1)
}

pub(super) fn convert(x: Scalar, to: ElementType) -> Scalar {
    match x.integer() {
        _ if x.element_type() == to => x,
        Some(value) if to.real() == ElementType::F32 => from_complex(to, f64::from(value as f32).into()),
        Some(value) if to.real().is_float() => from_complex(to, (value as f64).into()),
        Some(value) => Scalar::from_integer(to, value),
        None if to == ElementType::Bool => Scalar::from_bits(to, (complex(x).re != 0.0).into()),
        None if to.is_integer() => {
            let lowest = if to.is_signed() { -(sign_bit(to) as i128) } else { 0 };
            Scalar::from_integer(to, (complex(x).re as i128).clamp(lowest, lowest + (1 << width(to)) - 1))
        }
        None => from_complex(to, complex(x)),
    }
}

/// A small float as an `f32`, whose sign bit means what it usually does. Any other number stays as it is.
fn regular(x: Scalar) -> Scalar {
    if SmallFloat::of(x.element_type()).is_some() { convert(x, ElementType::F32) } else { x }
}

pub(super) fn unary(op: UnaryOp, x: Scalar, to: ElementType) -> Scalar {
    use UnaryOp::*;
    let element = x.element_type();
    match (op, x.integer()) {
        (Abs | Negate, _) if regular(x) != x => convert(unary(op, regular(x), ElementType::F32), to),
        (Not, Some(value)) if element == ElementType::Bool => Scalar::from_integer(to, 1 - value),
        (Not, Some(value)) => Scalar::from_integer(to, !value),
        (Abs, Some(value)) => Scalar::from_integer(to, value.abs()),
        (Negate, Some(value)) => Scalar::from_integer(to, -value),
        (Sign, Some(value)) => Scalar::from_integer(to, value.signum()),
        (PopCount, _) => Scalar::from_bits(to, x.bits().count_ones().into()),
        (CountLeadingZeros, _) => Scalar::from_bits(to, (x.bits().leading_zeros() - (128 - width(to))).into()),
        _ if element.is_complex() => from_complex(to, complex_unary(op, complex(x))),
        (Abs, _) => Scalar::from_bits(to, x.bits() & !sign_bit(to)),
        (Negate, _) => Scalar::from_bits(to, x.bits() ^ sign_bit(to)),
        (Real, _) => x,
        (IsFinite, _) => Scalar::from_bits(to, float(x).is_finite().into()),
        _ => from_float(to, real_unary(op, float(x))),
    }
}

fn real_unary(op: UnaryOp, x: f64) -> f64 {
    use UnaryOp::*;
    match op {
        Acos => x.acos(),
        Acosh => libm::acosh(x),
        Asin => x.asin(),
        Asinh => libm::asinh(x),
        Atan => x.atan(),
        Atanh => libm::atanh(x),
        BesselI1e => special::bessel_i1e(x),
        Cbrt => x.cbrt(),
        Ceil => x.ceil(),
        Cos => x.cos(),
        Cosh => x.cosh(),
        Digamma => special::digamma(x),
        Erf => libm::erf(x),
        ErfInv => special::erf_inv(x),
        Erfc => libm::erfc(x),
        Exp => x.exp(),
        Expm1 => x.exp_m1(),
        Floor => x.floor(),
        Imag => 0.0,
        Lgamma => libm::lgamma(x),
        Log => x.ln(),
        Log1p => x.ln_1p(),
        Log2 => x.log2(),
        Logistic if x < 0.0 => x.exp() / (1.0 + x.exp()),
        Logistic => 1.0 / (1.0 + (-x).exp()),
        RoundAway => x.round(),
        RoundEven => x.round_ties_even(),
        Rsqrt => 1.0 / x.sqrt(),
        Sign if x == 0.0 => x,
        Sign => x.signum(),
        Sin => x.sin(),
        Sinh => x.sinh(),
        Sqrt => x.sqrt(),
        Tan => x.tan(),
        Tanh => x.tanh(),
        Abs | CountLeadingZeros | IsFinite | Negate | Not | PopCount | Real => unreachable!("{op:?} works on bits"),
    }
}

fn complex_unary(op: UnaryOp, z: Complex64) -> Complex64 {
    use UnaryOp::*;
    let (one, i) = (Complex64::ONE, Complex64::I);
    // Beyond this, the hyperbolic tangent is ±1 to double precision, and its usual formula overflows.
    let tanh = |z: Complex64| if z.re.abs() > 300.0 { z.re.signum().into() } else { z.tanh() };
    // The logarithm that defines it cancels in the left half-plane.
    let asinh = |z: Complex64| if z.re < 0.0 { -(-z).asinh() } else { z.asinh() };
    match op {
        Abs => z.norm().into(),
        Acos => std::f64::consts::FRAC_PI_2 + i * asinh(i * z),
        Acosh => z.acosh(),
        Asin => -i * asinh(i * z),
        Asinh => asinh(z),
        Atan => z.atan(),
        Atanh => z.atanh(),
        Cbrt => z.cbrt(),
        Cos => z.cos(),
        Cosh => z.cosh(),
        Exp => z.exp(),
        Expm1 => Complex64::new(z.re.exp_m1() * z.im.cos() - 2.0 * (z.im / 2.0).sin().powi(2), z.exp().im),
        Imag => z.im.into(),
        Log => z.ln(),
        Log1p if z.norm() < 0.5 => Complex64::new((2.0 * z.re + z.norm_sqr()).ln_1p() / 2.0, (one + z).arg()),
        Log1p => Complex64::new(1.0 + z.re, z.im).ln(),
        Log2 => Complex64::new(z.norm().log2(), z.arg() / std::f64::consts::LN_2),
        Logistic => one.fdiv(one + (-z).exp()),
        Negate => -z,
        Real => z,
        Rsqrt => one.fdiv(z.sqrt()),
        Sign if z == Complex64::ZERO => z,
        Sign => z / z.norm(),
        Sin => z.sin(),
        Sinh => z.sinh(),
        Sqrt => z.sqrt(),
        Tan => -i * tanh(i * z),
        Tanh => tanh(z),
        _ => unreachable!("{op:?} is not defined on complex numbers"),
    }
}

pub(super) fn binary(op: BinaryOp, x: Scalar, y: Scalar, to: ElementType) -> Scalar {
    use BinaryOp::*;
    match op {
        Complex => Scalar::from_bits(to, x.bits() | y.bits() << width(to.real())),
        Maximum | Minimum => match order(x, y, false) {
            None if complex(x).is_nan() => x,
            None => y,
            // The total order tells the two zeros apart.
            Some(_) if (order(x, y, !to.is_complex()) == Some(Ordering::Less)) == (op == Maximum) => y,
            Some(_) => x,
        },
        NextAfter => next_after(x, y),
        // A result that is too small for `f32` becomes zero there, and so NaN.
        _ if to == ElementType::F8E8M0FNU => convert(binary(op, regular(x), regular(y), ElementType::F32), to),
        _ if to.is_complex() => from_complex(to, complex_binary(op, complex(x), complex(y))),
        _ if to.is_float() => from_float(to, real_binary(op, float(x), float(y))),
        _ => Scalar::from_integer(to, integer_binary(op, x, y)),
    }
}

fn integer_binary(op: BinaryOp, x: Scalar, y: Scalar) -> i128 {
    use BinaryOp::*;
    let (a, b, width) = (integer(x), integer(y), width(x.element_type()));
    let shift = y.bits().min(width.into()) as u32;
    match op {
        Add => a + b,
        Subtract => a - b,
        Multiply => a.wrapping_mul(b),
        MultiplyHigh => a.wrapping_mul(b) >> width,
        Divide => a.checked_div(b).unwrap_or(-1),
        Remainder => a.checked_rem(b).unwrap_or(a),
        Power if b < 0 && a.abs() != 1 => 0,
        Power => (0..64)
            .rev()
            .fold(1, |power: i128, bit| power.wrapping_mul(power).wrapping_mul(if b >> bit & 1 == 1 { a } else { 1 })),
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        ShiftLeft => a << shift,
        ShiftRightLogical => (x.bits() >> shift) as i128,
        ShiftRightArithmetic => (a << (128 - width)) >> (128 - width) >> shift,
        _ => unreachable!("{op:?} is not defined on integers"),
    }
}

fn real_binary(op: BinaryOp, x: f64, y: f64) -> f64 {
    use BinaryOp::*;
    match op {
        Add => x + y,
        Subtract => x - y,
        Multiply => x * y,
        Divide => x / y,
        Remainder => x % y,
        Power => x.powf(y),
        Atan2 => x.atan2(y),
        Polygamma => special::polygamma(x, y),
        Zeta => special::zeta(x, y),
        _ => unreachable!("{op:?} is not defined on floats"),
    }
}

fn complex_binary(op: BinaryOp, x: Complex64, y: Complex64) -> Complex64 {
    use BinaryOp::*;
    match op {
        Add => x + y,
        Subtract => x - y,
        Multiply => x * y,
        Divide => x.fdiv(y),
        Power if x == Complex64::ZERO && y.re > 0.0 => x,
        Power => x.powc(y),
        Atan2 => -Complex64::I * (y + Complex64::I * x).fdiv((x * x + y * y).sqrt()).ln(),
        _ => unreachable!("{op:?} is not defined on complex numbers"),
    }
}

fn next_after(x: Scalar, towards: Scalar) -> Scalar {
    let (element, from, to) = (x.element_type(), float(x), float(towards));
    match from.partial_cmp(&to) {
        None => from_float(element, f64::NAN),
        Some(Ordering::Equal) => towards,
        // The code below the least negative number's would be −0, which some formats lack.
        _ if from < to && x.bits() == sign_bit(element) | 1 && from < 0.0 => from_float(element, -0.0),
        _ if from == 0.0 => Scalar::from_bits(element, towards.bits() & sign_bit(element) | 1),
        _ => Scalar::from_bits(element, if (from < to) == (from > 0.0) { x.bits() + 1 } else { x.bits() - 1 }),
    }
}

pub(super) fn order(x: Scalar, y: Scalar, total: bool) -> Option<Ordering> {
    // A format with no sign has no sign bit to order by.
    let is_unsigned = SmallFloat::of(x.element_type()).is_some_and(SmallFloat::is_exponent_only);
    let (x, y) = if is_unsigned { (regular(x), regular(y)) } else { (x, y) };
    let element = x.element_type();
    let rank = |x: Scalar| {
        if x.bits() & sign_bit(element) == 0 { x.bits() as i128 } else { -1 - (x.bits() ^ sign_bit(element)) as i128 }
    };
    let is_lowest = |x: Scalar| x.bits() == sign_bit(element) && float(x).is_nan();
    match (x.integer(), y.integer()) {
        (Some(a), Some(b)) => Some(a.cmp(&b)),
        // The code of −0 may be a NaN, which comes first.
        _ if total && element.is_float() && [x, y].into_iter().any(is_lowest) => Some(is_lowest(y).cmp(&is_lowest(x))),
        _ if total && element.is_float() => Some(rank(x).cmp(&rank(y))),
        _ => (complex(x).re, complex(x).im).partial_cmp(&(complex(y).re, complex(y).im)),
    }
}

pub(super) fn compare(comparison: Comparison, x: Scalar, y: Scalar) -> bool {
    let order = order(x, y, comparison.total_order);
    match comparison.relation {
        Relation::Equal => order.is_some_and(Ordering::is_eq),
        Relation::NotEqual => order.is_none_or(Ordering::is_ne),
        Relation::Less => order.is_some_and(Ordering::is_lt),
        Relation::LessOrEqual => order.is_some_and(Ordering::is_le),
        Relation::Greater => order.is_some_and(Ordering::is_gt),
        Relation::GreaterOrEqual => order.is_some_and(Ordering::is_ge),
    }
}

pub(super) fn fma(x: Scalar, y: Scalar, z: Scalar) -> Scalar {
    let [a, b, c] = [x, y, z].map(float);
    match x.element_type() {
        ElementType::F32 => from_float(ElementType::F32, (a as f32).mul_add(b as f32, c as f32).into()),
        element => from_float(element, a.mul_add(b, c)),
    }
}

/// Rounds to even, then overflows to infinity or flushes to zero if the exponent is narrower than the type's.
pub(super) fn reduce_precision(x: Scalar, exponent_bits: u32, mantissa_bits: u32) -> Scalar {
    let element = x.element_type();
    let own_mantissa: u32 = match element {
        ElementType::F16 => 10,
        ElementType::BF16 => 7,
        ElementType::F32 => 23,
        ElementType::F64 => 52,
        _ => return convert(reduce_precision(regular(x), exponent_bits, mantissa_bits), element),
    };
    if float(x).is_nan() {
        return x;
    }
    let (sign, unit) = (x.bits() & sign_bit(element), 1 << own_mantissa.saturating_sub(mantissa_bits));
    let (units, rest) = ((x.bits() ^ sign) / unit, (x.bits() ^ sign) % unit);
    let rounds_up = 2 * rest > unit || 2 * rest == unit && units % 2 == 1;
    let rounded = Scalar::from_bits(element, sign | ((units + u128::from(rounds_up)) * unit));
    if exponent_bits >= width(element) - 1 - own_mantissa {
        return rounded;
    }
    let (value, bias) = (float(rounded), (1 << (exponent_bits - 1)) - 1);
    match value.abs() {
        size if size >= 2f64.powi(bias + 1) => from_float(element, f64::INFINITY.copysign(value)),
        size if size < 2f64.powi(1 - bias) => Scalar::from_bits(element, sign),
        _ => rounded,
    }
}
