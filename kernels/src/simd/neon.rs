//! NEON: 32 registers, and multiply-adds that take one factor from a lane.
//!
//! A tile multiplies by one scalar of `a` at a time. Loading that into every lane would take a turn of the very pipes
//! that multiply, and an addition for its address. The optimiser prefers that form, so the by-lane one is assembly.

#![allow(clippy::missing_transmute_annotations, reason = "every vector is 16 plain bytes")]
#![allow(unsafe_op_in_unsafe_fn, reason = "each body is intrinsics under its trait's one contract")]

use std::arch::aarch64::*;
use std::arch::asm;

use bytemuck::{Pod, Zeroable, cast};
use wide::{f32x4, f64x2, i32x4};

use super::narrow::{Floats, Narrow, Quads};
use super::portable::{On, unfused};
use super::{Target, Vector};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Neon;

impl Target for Neon {
    const REGISTERS: usize = 32;
    /// The optimiser would load the scalars of two steps as a pair, and spill sums to make room for them.
    const UNROLLS: bool = false;
}

/// One instruction that adds to `sum` the products of `vector` with the first lane of `uniform`, seen as `$lanes`.
macro_rules! by_lane {
    ($instruction:expr, $uniform:expr => $lanes:ty, $vector:expr, $sum:expr) => {{
        let (factor, vector) = (cast::<_, $lanes>($uniform)[0], std::mem::transmute::<_, uint8x16_t>($vector));
        let mut sum = std::mem::transmute::<_, uint8x16_t>($sum);
        asm!($instruction, inout(vreg) sum, in(vreg) vector, in(vreg) factor, options(pure, nomem, nostack, preserves_flags));
        std::mem::transmute::<uint8x16_t, _>(sum)
    }};
}

macro_rules! vectors {
    ($($wide:ty: $scalar:ty, $mul_add:expr, $lanes:tt $instruction:literal;)*) => {$(
        impl Vector for On<Neon, $wide> {
            type Target = Neon;
            type Scalar = $scalar;

            super::portable::operators!($wide, $scalar, $mul_add);

            #[inline(always)]
            unsafe fn uniform_mul_add(self, factor: Self, sum: Self) -> Self {
                by_lane!($instruction, self => $lanes, factor, sum)
            }
        }
    )*};
}

vectors! {
    f32x4: f32, f32x4::mul_add, [f32; 4] "fmla {0:v}.4s, {1:v}.4s, {2:v}.s[0]";
    f64x2: f64, f64x2::mul_add, [f64; 2] "fmla {0:v}.2d, {1:v}.2d, {2:v}.d[0]";
    i32x4: i32, unfused, [f32; 4] "mla {0:v}.4s, {1:v}.4s, {2:v}.s[0]";
}

/// NEON with the dot-product instructions, which multiply bytes of like signedness.
pub(crate) struct DotProduct;

impl DotProduct {
    pub fn is_supported() -> bool {
        std::arch::is_aarch64_feature_detected!("dotprod")
    }
}

/// The assembly enables the instructions itself, so no function needs a further feature.
impl<const SIGNED: bool> Narrow for Quads<DotProduct, SIGNED> {
    type Target = Neon;
    type Vector = On<Neon, i32x4>;
    const GROUP: usize = 4;

    #[inline(always)]
    unsafe fn load(from: *const u8) -> Self::Vector {
        Vector::load(from)
    }

    #[inline(always)]
    unsafe fn mul_add(factors: Self::Vector, loaded: Self::Vector, sum: Self::Vector) -> Self::Vector {
        if SIGNED {
            by_lane!(".arch_extension dotprod\nsdot {0:v}.4s, {1:v}.16b, {2:v}.4b[0]", factors => [f32; 4], loaded, sum)
        } else {
            by_lane!(".arch_extension dotprod\nudot {0:v}.4s, {1:v}.16b, {2:v}.4b[0]", factors => [f32; 4], loaded, sum)
        }
    }
}

impl Narrow for Floats<Neon> {
    type Target = Neon;
    type Vector = On<Neon, f32x4>;
    const GROUP: usize = 1;

    #[inline(always)]
    unsafe fn load(from: *const u8) -> Self::Vector {
        let bytes = vcreate_s8(from.cast::<u32>().read_unaligned().into());
        std::mem::transmute::<float32x4_t, _>(vcvtq_f32_s32(vmovl_s16(vget_low_s16(vmovl_s8(bytes)))))
    }
}
