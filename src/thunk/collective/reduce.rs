//! The element-wise reductions of collectives.

use bytemuck::Pod;
use half::{bf16, f16};
use num_complex::Complex;

use crate::Error;
use crate::tensor::{BinaryOp, ElementType};

/// Combines the elements of the second slice into those of the first, which is aligned for them.
pub(super) type Fold = fn(&mut [u8], &[u8]);

/// How a collective combines elements. Ranks are folded in ascending order, so the result is reproducible.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduction {
    /// The sum. Integers wrap, and for predicates it is "or".
    Sum,
    /// The product. Integers wrap, and for predicates it is "and".
    Product,
    /// The minimum, which is NaN if any element is. It does not take complex numbers.
    Minimum,
    /// The maximum, which is NaN if any element is. It does not take complex numbers.
    Maximum,
    /// The bitwise "and" of integers or predicates.
    And,
    /// The bitwise "or" of integers or predicates.
    Or,
    /// The bitwise "exclusive or" of integers or predicates.
    Xor,
}

fn each<T: Pod>(target: &mut [u8], source: &[u8], combine: impl Fn(T, T) -> T) {
    for (total, part) in bytemuck::cast_slice_mut(target).iter_mut().zip(source.chunks_exact(size_of::<T>())) {
        *total = combine(*total, bytemuck::pod_read_unaligned(part));
    }
}

macro_rules! fold {
    ($element:ty, $combine:expr) => {
        Some((|target, source| each::<$element>(target, source, $combine)) as Fold)
    };
}

macro_rules! integers {
    ($reduction:expr, $element:ty) => {
        match $reduction {
            Self::Sum => fold!($element, <$element>::wrapping_add),
            Self::Product => fold!($element, <$element>::wrapping_mul),
            Self::Minimum => fold!($element, Ord::min),
            Self::Maximum => fold!($element, Ord::max),
            Self::And => fold!(u8, |a, b| a & b),
            Self::Or => fold!(u8, |a, b| a | b),
            Self::Xor => fold!(u8, |a, b| a ^ b),
        }
    };
}

macro_rules! numbers {
    ($reduction:expr, $element:ty) => {
        match $reduction {
            Self::Sum => fold!($element, |a, b| a + b),
            Self::Product => fold!($element, |a, b| a * b),
            _ => None,
        }
    };
}

macro_rules! floats {
    ($reduction:expr, $element:ty) => {
        match $reduction {
            Self::Minimum => {
                fold!($element, |a, b| if a.is_nan() || (!b.is_nan() && a.total_cmp(&b).is_le()) { a } else { b })
            }
            Self::Maximum => {
                fold!($element, |a, b| if a.is_nan() || (!b.is_nan() && a.total_cmp(&b).is_ge()) { a } else { b })
            }
            other => numbers!(other, $element),
        }
    };
}

impl Reduction {
    pub(super) fn of_op(op: BinaryOp) -> Result<Self, Error> {
        Ok(match op {
            BinaryOp::Add => Self::Sum,
            BinaryOp::Multiply => Self::Product,
            BinaryOp::Minimum => Self::Minimum,
            BinaryOp::Maximum => Self::Maximum,
            BinaryOp::And => Self::And,
            BinaryOp::Or => Self::Or,
            BinaryOp::Xor => Self::Xor,
            _ => return Err(Error::thunk(format!("a collective cannot reduce with {op:?}"))),
        })
    }

    pub(super) fn fold(self, element: ElementType) -> Result<Fold, Error> {
        let fold = match element {
            ElementType::Bool => match self {
                Self::Sum | Self::Maximum | Self::Or => fold!(u8, |a, b| u8::from(a | b != 0)),
                Self::Product | Self::Minimum | Self::And => fold!(u8, |a, b| u8::from(a != 0 && b != 0)),
                Self::Xor => fold!(u8, |a, b| u8::from((a != 0) != (b != 0))),
            },
            ElementType::I8 => integers!(self, i8),
            ElementType::I16 => integers!(self, i16),
            ElementType::I32 => integers!(self, i32),
            ElementType::I64 => integers!(self, i64),
            ElementType::U8 => integers!(self, u8),
            ElementType::U16 => integers!(self, u16),
            ElementType::U32 => integers!(self, u32),
            ElementType::U64 => integers!(self, u64),
            ElementType::F16 => floats!(self, f16),
            ElementType::BF16 => floats!(self, bf16),
            ElementType::F32 => floats!(self, f32),
            ElementType::F64 => floats!(self, f64),
            ElementType::C64 => numbers!(self, Complex<f32>),
            ElementType::C128 => numbers!(self, Complex<f64>),
            _ => None,
        };
        fold.ok_or_else(|| Error::thunk(format!("a collective cannot reduce {element} with {self:?}")))
    }
}
