//! Multiply-adds whose second factor is stored as bytes.
//!
//! A lane of 32 bits sums the products of a *group* of neighbouring steps of depth at once. Every integer sum is exact
//! until it wraps, which rules out `vpmaddubsw`: it saturates at 16 bits.

#![allow(unsafe_op_in_unsafe_fn, reason = "each body is intrinsics under its trait's one contract")]

use std::marker::PhantomData;

use bytemuck::cast;
use wide::{f32x4, i16x8, i32x4, u8x16};

use super::portable::{On, Portable};
use super::{Target, Vector};

/// A way to multiply by bytes. Every method needs a CPU that supports the target.
pub(crate) trait Narrow {
    type Target: Target;
    type Vector: Vector;
    /// The bytes that belong to each lane.
    const GROUP: usize;

    /// Loads a group of bytes for each lane.
    unsafe fn load(from: *const u8) -> Self::Vector;

    /// Adds to each lane of `sum` the products of its group in `factors`, whose lanes are all the same, and in what [`Self::load`] gave.
    #[inline(always)]
    unsafe fn mul_add(factors: Self::Vector, loaded: Self::Vector, sum: Self::Vector) -> Self::Vector {
        factors.uniform_mul_add(loaded, sum)
    }
}

/// Four bytes, `SIGNED` or not, against four others: of the other signedness on x86, and of the same on Arm.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(crate) struct Quads<T, const SIGNED: bool>(PhantomData<T>);

/// Two bytes, widened as they are loaded, against two integers of 16 bits.
pub(crate) struct Pairs<T, const SIGNED: bool>(PhantomData<T>);

/// One signed byte, converted as it is loaded, against an `f32`.
pub(crate) struct Floats<T>(PhantomData<T>);

impl<const SIGNED: bool> Narrow for Pairs<Portable, SIGNED> {
    type Target = Portable;
    type Vector = On<Portable, i32x4>;
    const GROUP: usize = 2;

    #[inline(always)]
    unsafe fn load(from: *const u8) -> Self::Vector {
        let bytes: u8x16 = cast([from.cast::<u64>().read_unaligned(), 0]);
        // Each byte fills both halves of its 16 bits, so a shift extends it.
        let doubled: i16x8 = cast(bytes.interleave_low(bytes));
        cast(if SIGNED { doubled >> 8 } else { doubled & i16x8::splat(0xff) })
    }

    #[inline(always)]
    unsafe fn mul_add(factors: Self::Vector, loaded: Self::Vector, sum: Self::Vector) -> Self::Vector {
        On::new(cast::<_, i16x8>(factors).dot(cast(loaded)) + sum.0)
    }
}

impl Narrow for Floats<Portable> {
    type Target = Portable;
    type Vector = On<Portable, f32x4>;
    const GROUP: usize = 1;

    #[inline(always)]
    unsafe fn load(from: *const u8) -> Self::Vector {
        cast(from.cast::<[i8; 4]>().read().map(f32::from))
    }
}

#[cfg(target_arch = "x86_64")]
pub(crate) mod x86 {
    use std::arch::is_x86_feature_detected as has;
    use std::arch::x86_64::*;

    use wide::{f32x8, f32x16, i32x8, i32x16};

    use super::{Floats, Narrow, On, Pairs, Quads, Target, Vector};
    use crate::simd::Kernel;
    use crate::simd::x86::{Avx2, Avx512, cast};

    macro_rules! quads {
        ($target:ident: $base:ty, $wide:ty, $feature:tt, $features:literal, $dot:ident) => {
            pub(crate) struct $target;

            impl $target {
                /// Whether a CPU that has the base set has this one too.
                pub fn is_supported() -> bool {
                    has!($feature)
                }
            }

            impl Target for $target {
                const REGISTERS: usize = <$base>::REGISTERS;

                #[target_feature(enable = $features)]
                unsafe fn enter<K: Kernel>(call: &K::Call, a: *const u8, b: *const u8, c: *mut u8) {
                    K::run(call, a, b, c);
                }
            }

            impl<const SIGNED: bool> Narrow for Quads<$target, SIGNED> {
                type Target = $target;
                type Vector = On<$base, $wide>;
                const GROUP: usize = 4;

                #[inline(always)]
                unsafe fn load(from: *const u8) -> Self::Vector {
                    Vector::load(from)
                }

                #[inline(always)]
                unsafe fn mul_add(factors: Self::Vector, loaded: Self::Vector, sum: Self::Vector) -> Self::Vector {
                    let (unsigned, signed) = if SIGNED { (factors, loaded) } else { (loaded, factors) };
                    cast($dot(cast(sum), cast(unsigned), cast(signed)))
                }
            }
        };
    }

    quads!(AvxVnni: Avx2, i32x8, "avxvnni", "avx2,fma,f16c,avxvnni", _mm256_dpbusd_avx_epi32);
    quads!(
        Avx512Vnni: Avx512, i32x16, "avx512vnni", "avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni",
        _mm512_dpbusd_epi32
    );

    impl<const SIGNED: bool> Narrow for Pairs<Avx2, SIGNED> {
        type Target = Avx2;
        type Vector = On<Avx2, i32x8>;
        const GROUP: usize = 2;

        #[inline(always)]
        unsafe fn load(from: *const u8) -> Self::Vector {
            let bytes = _mm_loadu_si128(from.cast());
            cast(if SIGNED { _mm256_cvtepi8_epi16(bytes) } else { _mm256_cvtepu8_epi16(bytes) })
        }

        #[inline(always)]
        unsafe fn mul_add(factors: Self::Vector, loaded: Self::Vector, sum: Self::Vector) -> Self::Vector {
            cast(_mm256_add_epi32(_mm256_madd_epi16(cast(factors), cast(loaded)), cast(sum)))
        }
    }

    impl Narrow for Floats<Avx2> {
        type Target = Avx2;
        type Vector = On<Avx2, f32x8>;
        const GROUP: usize = 1;

        #[inline(always)]
        unsafe fn load(from: *const u8) -> Self::Vector {
            cast(_mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadu_si64(from))))
        }
    }

    impl Narrow for Floats<Avx512> {
        type Target = Avx512;
        type Vector = On<Avx512, f32x16>;
        const GROUP: usize = 1;

        #[inline(always)]
        unsafe fn load(from: *const u8) -> Self::Vector {
            cast(_mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm_loadu_si128(from.cast()))))
        }
    }
}
