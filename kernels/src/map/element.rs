//! Every operation on one element of any type, held as its bits.

use std::cmp::Ordering;

use half::{bf16, f16};
use num_complex::{Complex32, Complex64};

use super::{Kind, Operation};
use crate::ElementType::{self, *};
use crate::maths::{self, complex};
use crate::ops::{BinaryOp, Comparison, Relation, UnaryOp};
use crate::small_float::SmallFloat;

impl Operation {
    /// The result for one element. Operands and result are bits, with zeros beyond the size of their type. The small types
    /// are only converted, selected and reinterpreted.
    pub fn evaluate(&self, [a, b, c]: [u128; 3]) -> u128 {
        let element = self.operand;
        let bits = match self.kind {
            Kind::Unary(op) if element.is_float() => self.float_unary(op, a),
            Kind::Unary(UnaryOp::Abs) if element == C64 => maths::modulus(bytemuck::cast(a as u64)).to_bits().into(),
            Kind::Unary(op) if element.is_complex() => {
                from_complex(self.result, complex::unary(op, to_complex(element, a)))
            }
            Kind::Unary(op) => integer_unary(op, element, a),
            Kind::Binary(op) if element.is_float() => self.float_binary(op, a, b),
            Kind::Binary(BinaryOp::Multiply) if element == C64 => {
                let [a, b] = [a, b].map(|bits| bytemuck::cast::<u64, Complex32>(bits as u64));
                bytemuck::cast::<Complex32, u64>(a * b).into()
            }
            Kind::Binary(op) if element.is_complex() => {
                from_complex(element, complex::binary(op, to_complex(element, a), to_complex(element, b)))
            }
            Kind::Binary(op) => integer_binary(op, element, a, b),
            Kind::Compare(comparison) => compare(comparison, element, a, b).into(),
            Kind::Select if a != 0 => b,
            Kind::Select => c,
            Kind::Fma => fma(element, a, b, c),
            Kind::FusedSubtract => fma(element, a, b, c ^ sign_bit(element)),
            Kind::FusedSubtractFrom => fma(element, a ^ sign_bit(element), b, c),
            Kind::Convert => convert(element, self.result, a),
            Kind::Bitcast => a,
            Kind::ReducePrecision { exponent_bits, mantissa_bits } => {
                reduce_precision(element, a, exponent_bits, mantissa_bits)
            }
        };
        bits & (u128::MAX >> (128 - width(self.result)))
    }

    fn float_unary(&self, op: UnaryOp, a: u128) -> u128 {
        let x = to_float(self.operand, a);
        let result = match op {
            UnaryOp::IsFinite => return x.is_finite().into(),
            UnaryOp::Abs => return a & !sign_bit(self.operand),
            UnaryOp::Negate => return a ^ sign_bit(self.operand),
            _ if self.operand == F64 => maths::unary(op, self.isa).map(|function| function(x)),
            _ => maths::unary(op, self.isa).map(|function| function(x as f32).into()),
        };
        from_float(self.operand, result.unwrap_or(f64::NAN))
    }

    fn float_binary(&self, op: BinaryOp, a: u128, b: u128) -> u128 {
        let (x, y) = (to_float(self.operand, a), to_float(self.operand, b));
        let result = match op {
            BinaryOp::Complex => return a | b << width(self.operand),
            BinaryOp::NextAfter => match x.partial_cmp(&y) {
                None => None,
                Some(Ordering::Equal) => return b,
                Some(_) if x == 0.0 => return b & sign_bit(self.operand) | 1,
                Some(order) => return if order.is_lt() == (x > 0.0) { a + 1 } else { a - 1 },
            },
            _ if self.operand == F64 => maths::binary(op, self.isa).map(|function| function(x, y)),
            _ => maths::binary(op, self.isa).map(|function| function(x as f32, y as f32).into()),
        };
        from_float(self.operand, result.unwrap_or(f64::NAN))
    }
}

fn width(element: ElementType) -> u32 {
    element.bits()
}

fn sign_bit(element: ElementType) -> u128 {
    1 << (width(element) - 1)
}

fn sign_extend(element: ElementType, bits: u128) -> i128 {
    let spare = 128 - width(element);
    (bits << spare) as i128 >> spare
}

fn to_integer(element: ElementType, bits: u128) -> i128 {
    if element.is_signed() { sign_extend(element, bits) } else { bits as i128 }
}

fn to_float(element: ElementType, bits: u128) -> f64 {
    match element {
        F16 => f16::from_bits(bits as u16).to_f64(),
        BF16 => bf16::from_bits(bits as u16).to_f64(),
        F32 => f32::from_bits(bits as u32).into(),
        F64 => f64::from_bits(bits as u64),
        _ => small_float(element).decode(bits as u8),
    }
}

fn from_float(element: ElementType, value: f64) -> u128 {
    match element {
        F16 => f16::from_f32(round_to_odd(value)).to_bits().into(),
        BF16 => bf16::from_f32(round_to_odd(value)).to_bits().into(),
        F32 => (value as f32).to_bits().into(),
        F64 => value.to_bits().into(),
        _ => small_float(element).encode(value).into(),
    }
}

fn small_float(element: ElementType) -> SmallFloat {
    SmallFloat::of(element).unwrap_or_else(|| unreachable!("{element} is no real float"))
}

/// Narrows so that rounding again, to fewer bits, gives what rounding once would.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    match f64::from(nearest).abs().partial_cmp(&value.abs()) {
        Some(Ordering::Less) => f32::from_bits(nearest.to_bits() | 1),
        Some(Ordering::Greater) => f32::from_bits((nearest.to_bits() - 1) | 1),
        _ => nearest,
    }
}

fn to_complex(element: ElementType, bits: u128) -> Complex64 {
    let part = element.real();
    Complex64::new(to_float(part, bits), to_float(part, bits >> width(part)))
}

/// For a real type, the caller drops the imaginary part with the other spare bits.
fn from_complex(element: ElementType, value: Complex64) -> u128 {
    let part = element.real();
    from_float(part, value.re) | from_float(part, value.im) << width(part)
}

/// The arbitrary result of an op on a type that it does not take. If the table gives it a result, code is missing.
fn no_definition(op: &str, result: Option<ElementType>) -> u128 {
    assert!(result.is_none(), "the table of ops lets `{op}` take integers, but it is not defined on them");
    0
}

fn integer_unary(op: UnaryOp, element: ElementType, a: u128) -> u128 {
    let x = to_integer(element, a);
    match op {
        UnaryOp::Abs => x.unsigned_abs(),
        UnaryOp::Negate => a.wrapping_neg(),
        UnaryOp::Sign => x.signum() as u128,
        UnaryOp::Not if element == Bool => (a == 0).into(),
        UnaryOp::Not => !a,
        UnaryOp::PopCount => a.count_ones().into(),
        UnaryOp::CountLeadingZeros => a.leading_zeros().wrapping_sub(128 - width(element)).into(),
        _ => no_definition(op.name(), op.result_type(element)),
    }
}

fn integer_binary(op: BinaryOp, element: ElementType, a: u128, b: u128) -> u128 {
    let (x, y) = (to_integer(element, a), to_integer(element, b));
    let shift = b.min(width(element).into()) as u32;
    match op {
        BinaryOp::Add if element == Bool => a | b,
        BinaryOp::Add => a.wrapping_add(b),
        BinaryOp::Subtract => a.wrapping_sub(b),
        BinaryOp::Multiply => a.wrapping_mul(b),
        BinaryOp::MultiplyHigh => (x.wrapping_mul(y) >> width(element)) as u128,
        BinaryOp::Divide => x.checked_div(y).unwrap_or(-1) as u128,
        BinaryOp::Remainder => x.checked_rem(y).unwrap_or(x) as u128,
        BinaryOp::Power if y < 0 && x.abs() != 1 => 0,
        BinaryOp::Power => (0..128 - b.leading_zeros())
            .rev()
            .fold(1, |power: u128, bit| power.wrapping_mul(power).wrapping_mul(if b >> bit & 1 == 1 { a } else { 1 })),
        BinaryOp::Maximum => x.max(y) as u128,
        BinaryOp::Minimum => x.min(y) as u128,
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
        BinaryOp::ShiftLeft => a << shift,
        BinaryOp::ShiftRightLogical => a >> shift,
        BinaryOp::ShiftRightArithmetic => (sign_extend(element, a) >> shift) as u128,
        _ => no_definition(op.name(), op.result_type(element)),
    }
}

fn compare(comparison: Comparison, element: ElementType, a: u128, b: u128) -> bool {
    let order = if element.is_complex() {
        let (x, y) = (to_complex(element, a), to_complex(element, b));
        (x.re, x.im).partial_cmp(&(y.re, y.im))
    } else if !element.is_float() {
        Some(to_integer(element, a).cmp(&to_integer(element, b)))
    } else if comparison.total_order {
        let sign = sign_bit(element);
        let rank = |bits: u128| if bits & sign == 0 { bits as i128 } else { !(bits ^ sign) as i128 };
        Some(rank(a).cmp(&rank(b)))
    } else {
        to_float(element, a).partial_cmp(&to_float(element, b))
    };
    match comparison.relation {
        Relation::Equal => order.is_some_and(Ordering::is_eq),
        Relation::NotEqual => order.is_none_or(Ordering::is_ne),
        Relation::Less => order.is_some_and(Ordering::is_lt),
        Relation::LessOrEqual => order.is_some_and(Ordering::is_le),
        Relation::Greater => order.is_some_and(Ordering::is_gt),
        Relation::GreaterOrEqual => order.is_some_and(Ordering::is_ge),
    }
}

fn fma(element: ElementType, a: u128, b: u128, c: u128) -> u128 {
    let [a, b, c] = [a, b, c].map(|bits| to_float(element, bits));
    let result = if element == F32 { (a as f32).mul_add(b as f32, c as f32).into() } else { a.mul_add(b, c) };
    from_float(element, result)
}

fn convert(from: ElementType, to: ElementType, a: u128) -> u128 {
    if from == to {
        return a;
    }
    if !from.real().is_float() {
        let value = to_integer(from, a);
        return match to.real() {
            Bool => (value != 0).into(),
            F32 => (value as f32).to_bits().into(),
            float if float.is_float() => from_float(float, value as f64),
            _ => value as u128,
        };
    }
    let value = if from.is_complex() { to_complex(from, a) } else { to_float(from, a).into() };
    match to {
        Bool => (value.re != 0.0).into(),
        _ if to.is_integer() => {
            let lowest = if to.is_signed() { -(sign_bit(to) as i128) } else { 0 };
            (value.re as i128).clamp(lowest, lowest + ((1 << width(to)) - 1)) as u128
        }
        _ => from_complex(to, value),
    }
}

fn reduce_precision(element: ElementType, mut bits: u128, exponent_bits: u32, mantissa_bits: u32) -> u128 {
    if to_float(element, bits).is_nan() {
        return bits;
    }
    let mantissa = match element {
        F16 => 10,
        BF16 => 7,
        F32 => 23,
        F64 => 52,
        _ => small_float(element).mantissa_bits,
    };
    let exponent = width(element).saturating_sub(mantissa + 1);
    if mantissa_bits < mantissa {
        let dropped = mantissa - mantissa_bits;
        bits = (bits + (1 << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped << dropped;
    }
    if exponent_bits < exponent {
        let bias = |bits: u32| (1_u128 << bits.saturating_sub(1)) - 1;
        let (sign, field) = (bits & sign_bit(element), (bits & !sign_bit(element)) >> mantissa);
        if field > bias(exponent) + bias(exponent_bits) {
            return sign | ((1 << exponent) - 1) << mantissa;
        }
        if field <= bias(exponent) - bias(exponent_bits) {
            return sign;
        }
    }
    bits
}
