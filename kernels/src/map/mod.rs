//! Element-wise operations, folds and strided moves: the kernels of the vector interpreter.
//!
//! [`Operation::evaluate`] defines every operation on every type. The common ones also have a vector kernel that
//! gives the same bits, NaN payloads aside.

mod blocks;
mod element;
mod fold;
mod functions;
mod moves;
mod table;

pub use blocks::{Arguments, BLOCK, Map};
pub use fold::{Along, BLOCK_TERMS, Fold, LONGEST_CHAIN};
pub use moves::{Grid, Place, gather, scatter};

use crate::ops::{BinaryOp, Comparison, Cost, UnaryOp};
use crate::{ElementType, Isa};

/// What an [`Operation`] computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Kind {
    /// An operation of one operand.
    Unary(UnaryOp),
    /// An operation of two operands.
    Binary(BinaryOp),
    /// A comparison of two operands.
    Compare(Comparison),
    /// The second operand where the first, a predicate, is true, and else the third.
    Select,
    /// `a * b + c`, rounded once.
    Fma,
    /// `a * b - c`, rounded once.
    FusedSubtract,
    /// `c - a * b`, rounded once.
    FusedSubtractFrom,
    /// As Rust's `as`. A predicate is `!= 0`, and a real number takes a complex one's real part.
    Convert,
    /// The same bits.
    Bitcast,
    /// Rounds to a narrower float, and keeps the type.
    ReducePrecision {
        /// The width of the narrower exponent.
        exponent_bits: u32,
        /// The width of the narrower mantissa.
        mantissa_bits: u32,
    },
}

impl Kind {
    /// The number of operands.
    pub fn arity(self) -> usize {
        match self {
            Self::Unary(_) | Self::Convert | Self::Bitcast | Self::ReducePrecision { .. } => 1,
            Self::Binary(_) | Self::Compare(_) => 2,
            Self::Select | Self::Fma | Self::FusedSubtract | Self::FusedSubtractFrom => 3,
        }
    }

    /// What it costs on real floats.
    pub fn cost(self) -> Cost {
        match self {
            Self::Unary(op) => op.cost(),
            Self::Binary(op) => op.cost(),
            Self::ReducePrecision { .. } => Cost::SCALAR_BITS,
            Self::Compare(_) | Self::Select | Self::Convert | Self::Bitcast => Cost::TRIVIAL,
            Self::Fma | Self::FusedSubtract | Self::FusedSubtractFrom => Cost::TRIVIAL,
        }
    }
}

/// An element-wise operation with its types. If they do not suit it, the results are arbitrary or it panics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operation {
    /// What is computed.
    pub kind: Kind,
    /// The type of the operands, a selection's predicate aside.
    pub operand: ElementType,
    /// The type of the result.
    pub result: ElementType,
    /// The instruction set, on which the last bits of the maths functions depend.
    pub isa: Isa,
}

impl Operation {
    fn operand_size(&self, position: usize) -> usize {
        if self.kind == Kind::Select && position == 0 { 1 } else { self.operand.size() }
    }
}

/// [`Operation::evaluate`] on elements in memory.
///
/// # Safety
///
/// `out` can be written as one result, and as many of `a`, `b` and `c` as the operation takes can be read as its
/// operands. None needs to be aligned, and they may overlap.
unsafe fn apply(operation: &Operation, out: *mut u8, a: *const u8, b: *const u8, c: *const u8) {
    let mut operands = [0; 3];
    for (position, source) in [a, b, c].into_iter().enumerate().take(operation.kind.arity()) {
        // SAFETY: the caller vouches for an element of this size.
        operands[position] = unsafe {
            match operation.operand_size(position) {
                1 => source.read().into(),
                2 => source.cast::<u16>().read_unaligned().into(),
                4 => source.cast::<u32>().read_unaligned().into(),
                8 => source.cast::<u64>().read_unaligned().into(),
                _ => source.cast::<u128>().read_unaligned(),
            }
        };
    }
    let bits = operation.evaluate(operands);
    // SAFETY: the caller vouches for an element of this size.
    unsafe {
        match operation.result.size() {
            1 => out.write(bits as u8),
            2 => out.cast::<u16>().write_unaligned(bits as u16),
            4 => out.cast::<u32>().write_unaligned(bits as u32),
            8 => out.cast::<u64>().write_unaligned(bits as u64),
            _ => out.cast::<u128>().write_unaligned(bits),
        }
    }
}
