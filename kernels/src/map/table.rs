//! Which operations have a vector kernel. Each entry costs compile time, so rare ones are left out.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use num_complex::Complex;

use super::blocks::{BLOCK, Block, BlockFunction, Kernel, compile, fused_lanes, lanes};
use super::functions::{Vectorise, call_binary, call_unary};
use super::{Kind, Operation};
use crate::ElementType::*;
use crate::maths::{self, Real};
use crate::ops::BinaryOp::*;
use crate::ops::UnaryOp::{self, Abs, Ceil, Floor, Imag, IsFinite, Negate, Not, RoundEven, Rsqrt, Sign, Sqrt};
use crate::ops::{Comparison, Relation};

/// A kernel from a closure of one or two operands of one type.
macro_rules! of {
    ($operation:ident, $type:ty, |$a:ident| $body:expr) => {
        lanes($operation.isa, |$a: $type, (), ()| $body)
    };
    ($operation:ident, $type:ty, |$a:ident, $b:ident| $body:expr) => {
        lanes($operation.isa, |$a: $type, $b: $type, ()| $body)
    };
}

/// What depends on the size of an integer alone.
macro_rules! bits {
    ($op:ident, $type:ty) => {
        match $op.kind {
            Kind::Binary(Add) => of!($op, $type, |a, b| a.wrapping_add(b)),
            Kind::Binary(Subtract) => of!($op, $type, |a, b| a.wrapping_sub(b)),
            Kind::Binary(Multiply) => of!($op, $type, |a, b| a.wrapping_mul(b)),
            Kind::Binary(And) => of!($op, $type, |a, b| a & b),
            Kind::Binary(Or) => of!($op, $type, |a, b| a | b),
            Kind::Binary(Xor) => of!($op, $type, |a, b| a ^ b),
            Kind::Binary(ShiftLeft) => of!($op, $type, |a, b| if b < <$type>::BITS.into() { a << b } else { 0 }),
            Kind::Binary(ShiftRightLogical) => {
                of!($op, $type, |a, b| if b < <$type>::BITS.into() { a >> b } else { 0 })
            }
            Kind::Binary(ShiftRightArithmetic) => {
                of!($op, $type, |a, b| a.cast_signed() >> b.min((<$type>::BITS - 1).into()))
            }
            Kind::Unary(Not) => of!($op, $type, |a| !a),
            Kind::Unary(Negate) => of!($op, $type, |a| a.wrapping_neg()),
            Kind::Compare(Comparison { relation: Relation::Equal, .. }) => of!($op, $type, |a, b| u8::from(a == b)),
            Kind::Compare(Comparison { relation: Relation::NotEqual, .. }) => of!($op, $type, |a, b| u8::from(a != b)),
            _ => None,
        }
    };
}

/// What depends on an integer's sign. Callers swap the operands of the other two orderings.
macro_rules! integer {
    ($op:ident, $type:ty) => {
        match $op.kind {
            Kind::Binary(Maximum) => of!($op, $type, |a, b| a.max(b)),
            Kind::Binary(Minimum) => of!($op, $type, |a, b| a.min(b)),
            Kind::Binary(Divide) => of!($op, $type, |a, b| if b == 0 { !0 } else { a.wrapping_div(b) }),
            Kind::Binary(Remainder) => of!($op, $type, |a, b| if b == 0 { a } else { a.wrapping_rem(b) }),
            Kind::Compare(Comparison { relation: Relation::Less, .. }) => of!($op, $type, |a, b| u8::from(a < b)),
            Kind::Compare(Comparison { relation: Relation::LessOrEqual, .. }) => {
                of!($op, $type, |a, b| u8::from(a <= b))
            }
            Kind::Unary(Abs) if $op.operand == I32 => of!($op, i32, |a| a.wrapping_abs()),
            Kind::Unary(Sign) if $op.operand == I32 => of!($op, i32, |a| a.signum()),
            _ => None,
        }
    };
}

macro_rules! float {
    ($op:ident, $type:ty) => {
        match $op.kind {
            Kind::Binary(Add) => of!($op, $type, |a, b| a + b),
            Kind::Binary(Subtract) => of!($op, $type, |a, b| a - b),
            Kind::Binary(Multiply) => of!($op, $type, |a, b| a * b),
            Kind::Binary(Divide) => of!($op, $type, |a, b| a / b),
            Kind::Binary(Maximum) => of!($op, $type, |a, b| a.greater(b)),
            Kind::Binary(Minimum) => of!($op, $type, |a, b| a.lesser(b)),
            Kind::Binary(crate::ops::BinaryOp::Complex) => of!($op, $type, |a, b| [a, b]),
            Kind::Binary(op) if let Some(Some(kernel)) = maths::visit_binary(op, Vectorise::<$type>::new($op)) => {
                Some(kernel)
            }
            Kind::Binary(op) => maths::binary::<$type>(op, $op.isa).map(|_| call_binary::<$type> as Kernel),
            Kind::Unary(Abs) => of!($op, $type, |a| a.abs()),
            Kind::Unary(Negate) => of!($op, $type, |a| -a),
            Kind::Unary(Sqrt) => of!($op, $type, |a| a.sqrt()),
            Kind::Unary(Rsqrt) => of!($op, $type, |a| 1.0 / a.sqrt()),
            Kind::Unary(Sign) => of!($op, $type, |a| if a == 0.0 { a } else { a.signum() }),
            Kind::Unary(IsFinite) => of!($op, $type, |a| u8::from(a.is_finite())),
            Kind::Unary(Floor) => fused_lanes($op.isa, |a: $type, (), ()| a.floor()),
            Kind::Unary(Ceil) => fused_lanes($op.isa, |a: $type, (), ()| a.ceil()),
            Kind::Unary(RoundEven) => fused_lanes($op.isa, |a: $type, (), ()| a.round_ties_even()),
            Kind::Unary(op) if let Some(Some(kernel)) = maths::visit_unary(op, Vectorise::<$type>::new($op)) => {
                Some(kernel)
            }
            Kind::Unary(op) => maths::unary::<$type>(op, $op.isa).map(|_| call_unary::<$type> as Kernel),
            Kind::Fma => fused_lanes($op.isa, |a: $type, b, c| a.mul_add(b, c)),
            Kind::FusedSubtract => fused_lanes($op.isa, |a: $type, b, c: $type| a.mul_add(b, -c)),
            Kind::FusedSubtractFrom => fused_lanes($op.isa, |a: $type, b, c| (-a).mul_add(b, c)),
            Kind::Compare(Comparison { relation, total_order: false }) => match relation {
                Relation::Equal => of!($op, $type, |a, b| u8::from(a == b)),
                Relation::NotEqual => of!($op, $type, |a, b| u8::from(a != b)),
                Relation::Less => of!($op, $type, |a, b| u8::from(a < b)),
                Relation::LessOrEqual => of!($op, $type, |a, b| u8::from(a <= b)),
                Relation::Greater | Relation::GreaterOrEqual => None,
            },
            _ => None,
        }
    };
}

macro_rules! complex {
    ($op:ident, $part:ty) => {
        match $op.kind {
            Kind::Binary(Add) => of!($op, Complex<$part>, |a, b| a + b),
            Kind::Binary(Subtract) => of!($op, Complex<$part>, |a, b| a - b),
            Kind::Binary(Multiply) => of!($op, Complex<$part>, |a, b| a * b),
            Kind::Unary(UnaryOp::Real) => of!($op, Complex<$part>, |a| a.re),
            Kind::Unary(Imag) => of!($op, Complex<$part>, |a| a.im),
            Kind::Unary(Abs) if $op.operand == C64 => of!($op, Complex<f32>, |a| maths::modulus(a)),
            _ => None,
        }
    };
}

pub(super) fn kernel(op: &Operation) -> Option<Kernel> {
    match (op.kind, op.operand) {
        (Kind::Convert, _) => conversion(op),
        (Kind::Select, element) => match element.size() {
            1 => lanes(op.isa, |test: u8, a: u8, b| if test != 0 { a } else { b }),
            2 => lanes(op.isa, |test: u8, a: u16, b| if test != 0 { a } else { b }),
            4 => lanes(op.isa, |test: u8, a: u32, b| if test != 0 { a } else { b }),
            8 => lanes(op.isa, |test: u8, a: u64, b| if test != 0 { a } else { b }),
            _ => None,
        },
        (Kind::Binary(And | Multiply | Minimum), Bool) => of!(op, u8, |a, b| a & b),
        (Kind::Binary(Or | Add | Maximum), Bool) => of!(op, u8, |a, b| a | b),
        (Kind::Binary(Xor) | Kind::Compare(Comparison { relation: Relation::NotEqual, .. }), Bool) => {
            of!(op, u8, |a, b| a ^ b)
        }
        (Kind::Unary(Not), Bool) => of!(op, u8, |a| a ^ 1),
        (_, I32 | U32) => {
            bits!(op, u32).or_else(|| if op.operand == I32 { integer!(op, i32) } else { integer!(op, u32) })
        }
        (_, I64 | U64) => {
            bits!(op, u64).or_else(|| if op.operand == I64 { integer!(op, i64) } else { integer!(op, u64) })
        }
        (_, F32) => float!(op, f32),
        (_, F64) => float!(op, f64),
        (_, C64) => complex!(op, f32),
        (_, C128) => complex!(op, f64),
        _ => None,
    }
}

fn conversion(op: &Operation) -> Option<Kernel> {
    macro_rules! casts {
        ($($from:pat, $source:ty => [$($to:pat, $target:ty);+])*) => {
            match (op.operand, op.result) {
                $($(($from, $to) => of!(op, $source, |a| a as $target),)+)*
                _ => None,
            }
        };
    }
    match (op.operand, op.result) {
        (I8 | U8, Bool) => of!(op, u8, |a| u8::from(a != 0)),
        (I32 | U32, Bool) => of!(op, u32, |a| u8::from(a != 0)),
        (F32, Bool) => of!(op, f32, |a| u8::from(a != 0.0)),
        (BF16, F32) => of!(op, u16, |a| u32::from(a) << 16),
        (F32, BF16) => of!(op, f32, |a| bf16::from_f32(a)),
        (F16, F32) => Some(compile::<_, FromHalf>(op.isa)),
        (F32, F16) => Some(compile::<_, ToHalf>(op.isa)),
        _ => casts! {
            Bool | U8, u8 => [I32 | U32, u32; F32, f32]
            I8, i8 => [I32 | U32, i32]
            U16, u16 => [I32 | U32, u32]
            I16, i16 => [I32 | U32, i32]
            I32 | U32, u32 => [I8 | U8, u8; I16 | U16, u16]
            I32, i32 => [I64 | U64, i64; F32, f32; F64, f64]
            U32, u32 => [I64 | U64, u64; F32, f32; F64, f64]
            I64 | U64, u64 => [I32 | U32, u32]
            I64, i64 => [F32, f32; F64, f64]
            F32, f32 => [I32, i32; F64, f64]
            F64, f64 => [I32, i32; I64, i64; F32, f32]
        },
    }
}

struct FromHalf;

impl BlockFunction for FromHalf {
    type A = f16;
    type B = ();
    type C = ();
    type Out = f32;

    #[inline(always)]
    fn call(a: Block<f16>, _: Block<()>, _: Block<()>) -> Block<f32> {
        let mut out = [0.0; BLOCK];
        a.convert_to_f32_slice(&mut out);
        out
    }
}

struct ToHalf;

impl BlockFunction for ToHalf {
    type A = f32;
    type B = ();
    type C = ();
    type Out = f16;

    #[inline(always)]
    fn call(a: Block<f32>, _: Block<()>, _: Block<()>) -> Block<f16> {
        let mut out = [f16::ZERO; BLOCK];
        out.convert_from_f32_slice(&a);
        out
    }
}
