//! The instruction sets that `wide` reaches with default build flags.

use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable};
use wide::{f32x4, f32x16, f64x2, f64x8, i32x4, i32x16, i64x2};

use super::{Target, Transpose, Vector};

/// A `wide` vector, and the target whose instructions work on it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct On<T, W>(pub W, pub PhantomData<T>);

impl<T, W> On<T, W> {
    #[inline(always)]
    pub fn new(vector: W) -> Self {
        Self(vector, PhantomData)
    }
}

/// Plain `wide`, planned for so many registers, with or without its `mul_add`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Wide<const REGISTERS: usize, const FUSED: bool>(());

impl<const REGISTERS: usize, const FUSED: bool> Target for Wide<REGISTERS, FUSED> {
    const REGISTERS: usize = REGISTERS;
}

pub(crate) type Portable = Wide<16, false>;
pub(crate) type Portable512 = Wide<32, false>;
#[cfg(target_arch = "aarch64")]
pub(crate) type Neon = Wide<32, true>;

macro_rules! vectors {
    ($($wide:ty: $scalar:ty, $mul_add:expr;)*) => {$(
        impl<const REGISTERS: usize, const FUSED: bool> Vector for On<Wide<REGISTERS, FUSED>, $wide> {
            type Target = Wide<REGISTERS, FUSED>;
            type Scalar = $scalar;

            #[inline(always)]
            unsafe fn splat(value: $scalar) -> Self {
                Self::new(<$wide>::splat(value))
            }

            #[inline(always)]
            unsafe fn add(self, other: Self) -> Self {
                Self::new(self.0 + other.0)
            }

            #[inline(always)]
            unsafe fn mul(self, other: Self) -> Self {
                Self::new(self.0 * other.0)
            }

            #[inline(always)]
            unsafe fn mul_add(self, factor: Self, sum: Self) -> Self {
                Self::new(if FUSED { $mul_add(self.0, factor.0, sum.0) } else { self.0 * factor.0 + sum.0 })
            }

            #[inline(always)]
            unsafe fn rectify(self) -> Self {
                Self::new(self.0 & !self.0.simd_le(<$wide>::zeroed()))
            }
        }
    )*};
}

vectors! {
    f32x4: f32, f32x4::mul_add;
    f32x16: f32, f32x16::mul_add;
    f64x2: f64, f64x2::mul_add;
    f64x8: f64, f64x8::mul_add;
    i32x4: i32, |a, b, sum| a * b + sum;
    i32x16: i32, |a, b, sum| a * b + sum;
    i64x2: i64, |a, b, sum| a * b + sum;
}

macro_rules! transposes {
    ($($wide:ty: $side:literal),*) => {$(
        impl Transpose for On<Portable, $wide> {
            const SIDE: usize = $side;
            type Smaller = Self;

            #[inline(always)]
            unsafe fn transpose(from: *const u8, from_stride: isize, to: *mut u8, to_stride: isize) {
                let mut rows = [<$wide>::zeroed(); $side];
                // SAFETY: the caller has a whole square at each place.
                unsafe {
                    for (index, row) in rows.iter_mut().enumerate() {
                        *row = Self::load(from.offset(index as isize * from_stride)).0;
                    }
                    for (index, column) in <$wide>::transpose(rows).into_iter().enumerate() {
                        Self::new(column).store(to.offset(index as isize * to_stride));
                    }
                }
            }
        }
    )*};
}

transposes!(f32x4: 4, f64x2: 2);
