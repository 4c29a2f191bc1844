//! The instruction sets that `wide` reaches with default build flags.

use std::marker::PhantomData;
use std::ops::{Add, Mul};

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

/// Plain `wide`, planned for so many registers.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Wide<const REGISTERS: usize>(());

impl<const REGISTERS: usize> Target for Wide<REGISTERS> {
    const REGISTERS: usize = REGISTERS;
}

pub(crate) type Portable = Wide<16>;
pub(crate) type Portable512 = Wide<32>;

/// The arithmetic of a [`Vector`], by `wide`'s operators.
macro_rules! operators {
    ($wide:ty, $scalar:ty, $mul_add:expr) => {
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
            Self::new($mul_add(self.0, factor.0, sum.0))
        }

        #[inline(always)]
        unsafe fn rectify(self) -> Self {
            Self::new(self.0 & !self.0.simd_le(<$wide>::zeroed()))
        }
    };
}
#[cfg(target_arch = "aarch64")]
pub(super) use operators;

#[inline(always)]
pub(super) fn unfused<W: Add<Output = W> + Mul<Output = W>>(a: W, b: W, sum: W) -> W {
    a * b + sum
}

macro_rules! vectors {
    ($($wide:ty: $scalar:ty),*) => {$(
        impl<const REGISTERS: usize> Vector for On<Wide<REGISTERS>, $wide> {
            type Target = Wide<REGISTERS>;
            type Scalar = $scalar;

            operators!($wide, $scalar, unfused);
        }
    )*};
}

vectors!(f32x4: f32, f32x16: f32, f64x2: f64, f64x8: f64, i32x4: i32, i32x16: i32, i64x2: i64);

macro_rules! bits {
    ($($(#[$condition:meta])? $target:ty, $wide:ty: $words:ty;)*) => {$(
        $(#[$condition])?
        #[cfg(feature = "internals")]
        impl super::Bits for On<$target, $wide> {
            #[inline(always)]
            unsafe fn and(self, other: Self) -> Self {
                Self::new(self.0 & other.0)
            }

            #[inline(always)]
            unsafe fn or(self, other: Self) -> Self {
                Self::new(self.0 | other.0)
            }

            #[inline(always)]
            unsafe fn upper_half(self) -> Self {
                Self::new(bytemuck::cast(bytemuck::cast::<_, $words>(self.0) >> 16_u32))
            }
        }
    )*};
}

bits! {
    Portable, f32x4: wide::u32x4;
    Portable512, f32x16: wide::u32x16;
    #[cfg(target_arch = "aarch64")]
    super::neon::Neon, f32x4: wide::u32x4;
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
