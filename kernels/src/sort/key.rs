//! Every real type's order, as the order of a signed integer of its width.

use std::ops::{BitAnd, BitXor};

use crate::ElementType;

/// The bits of a key.
pub(crate) trait Word: bytemuck::Pod + Ord + BitAnd<Output = Self> + BitXor<Output = Self> + Into<i64> {
    /// The low bits of `bits`.
    fn truncate(bits: i64) -> Self;

    /// All ones if the top bit is set, else zero.
    fn sign_mask(self) -> Self;

    /// An unsigned number of the same width, in the same order.
    fn rank(self) -> u64 {
        (self.into() as u64).wrapping_add(1 << (8 * size_of::<Self>() - 1))
    }
}

macro_rules! words {
    ($($word:ty),*) => {$(
        impl Word for $word {
            fn truncate(bits: i64) -> Self {
                bits as Self
            }

            fn sign_mask(self) -> Self {
                self >> (Self::BITS - 1)
            }
        }
    )*};
}

words!(i8, i16, i32, i64);

/// Maps elements to words that ascend in the order asked for. Floats are in their total order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Encoding {
    /// The bits that a set sign bit inverts.
    magnitude: i64,
    /// The bits that are always inverted.
    flip: i64,
}

impl Encoding {
    /// `None` for complex numbers, which have no order, and for the small types, which are widened first.
    pub(crate) fn new(element: ElementType, descending: bool) -> Option<Self> {
        if element.is_complex() || element.is_small() {
            return None;
        }
        let sign = -1_i64 << (8 * element.size() - 1);
        let flip = if element.is_signed() || element.is_float() { 0 } else { sign };
        Some(Self {
            magnitude: if element.is_float() { !sign } else { 0 },
            flip: if descending { !flip } else { flip },
        })
    }

    #[inline(always)]
    pub(crate) fn encode<W: Word>(self, bits: W) -> W {
        bits ^ (bits.sign_mask() & W::truncate(self.magnitude)) ^ W::truncate(self.flip)
    }
}
