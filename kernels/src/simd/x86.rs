//! AVX2 and AVX-512: `wide` vectors whose arithmetic is cast to the instructions that default flags leave out.

#![allow(unsafe_op_in_unsafe_fn, reason = "each body is intrinsics under its trait's one contract")]

use std::arch::x86_64::*;

use bytemuck::{Pod, Zeroable};
use half::{bf16, f16};
use wide::{f32x4, f32x8, f32x16, f64x2, f64x4, f64x8, i32x8, i32x16};

use super::portable::{On, Portable};
use super::{Kernel, Target, Transpose, Vector};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Avx2;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Avx512;

/// Reinterprets one vector as another of its size. Unlike `bytemuck`'s, it costs no call in a debug build.
#[inline(always)]
pub(super) unsafe fn cast<A: Copy, B: Copy>(vector: A) -> B {
    union Both<A: Copy, B: Copy> {
        from: A,
        to: B,
    }
    const { assert!(size_of::<A>() == size_of::<B>()) };
    Both { from: vector }.to
}

impl Target for Avx2 {
    const REGISTERS: usize = 16;

    #[target_feature(enable = "avx2,fma,f16c")]
    unsafe fn enter<K: Kernel>(call: &K::Call, a: *const u8, b: *const u8, c: *mut u8) {
        K::run(call, a, b, c);
    }

    #[inline(always)]
    unsafe fn widen_halves(halves: [f16; 8]) -> [f32; 8] {
        cast(_mm256_cvtph_ps(cast(halves)))
    }

    #[inline(always)]
    unsafe fn widen_brain_floats(values: [bf16; 8]) -> [f32; 8] {
        cast(_mm256_slli_epi32::<16>(_mm256_cvtepu16_epi32(cast(values))))
    }

    #[inline(always)]
    unsafe fn widen_signed_bytes(bytes: [i8; 8]) -> [i32; 8] {
        cast(_mm256_cvtepi8_epi32(_mm_cvtsi64_si128(cast(bytes))))
    }

    #[inline(always)]
    unsafe fn signed_bytes_to_floats(bytes: [i8; 8]) -> [f32; 8] {
        cast(_mm256_cvtepi32_ps(cast(Self::widen_signed_bytes(bytes))))
    }

    #[inline(always)]
    unsafe fn widen_bytes(bytes: [u8; 8]) -> [i32; 8] {
        cast(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(cast(bytes))))
    }

    #[inline(always)]
    unsafe fn narrow_to_halves(singles: [f32; 8]) -> [f16; 8] {
        cast(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(cast(singles)))
    }
}

impl Target for Avx512 {
    const REGISTERS: usize = 32;

    #[target_feature(enable = "avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl")]
    unsafe fn enter<K: Kernel>(call: &K::Call, a: *const u8, b: *const u8, c: *mut u8) {
        K::run(call, a, b, c);
    }
}

impl Avx2 {
    #[inline(always)]
    unsafe fn load_words(from: *const u8, words: usize) -> __m256i {
        let mask = _mm256_cmpgt_epi32(_mm256_set1_epi32(words as i32), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
        _mm256_maskload_epi32(from.cast(), mask)
    }

    /// A masked store takes about 20 cycles on AMD's cores, so this stores a piece for each bit of the count.
    #[inline(always)]
    unsafe fn store_words(vector: __m256i, mut to: *mut u8, words: usize) {
        let mut rest = _mm256_castsi256_si128(vector);
        if words & 4 != 0 {
            _mm_storeu_si128(to.cast(), rest);
            (rest, to) = (_mm256_extracti128_si256::<1>(vector), to.add(16));
        }
        if words & 2 != 0 {
            _mm_storeu_si64(to, rest);
            (rest, to) = (_mm_unpackhi_epi64(rest, rest), to.add(8));
        }
        if words & 1 != 0 {
            _mm_storeu_si32(to, rest);
        }
    }
}

impl Avx512 {
    #[inline(always)]
    unsafe fn load_words(from: *const u8, words: usize) -> __m512i {
        _mm512_maskz_loadu_epi32(((1u32 << words) - 1) as u16, from.cast())
    }

    #[inline(always)]
    unsafe fn store_words(vector: __m512i, to: *mut u8, words: usize) {
        _mm512_mask_storeu_epi32(to.cast(), ((1u32 << words) - 1) as u16, vector);
    }
}

macro_rules! vector {
    ($target:ident, $wide:ty, $scalar:ty, $splat:ident, $add:ident, $mul:ident,
     |$a:ident, $b:ident, $sum:ident| $mul_add:expr, |$x:ident| $rectify:expr
     $(, swap $swap:expr, sum |$vectors:ident| $sum_each:expr)?) => {
        impl Vector for On<$target, $wide> {
            type Target = $target;
            type Scalar = $scalar;

            #[inline(always)]
            unsafe fn splat(value: $scalar) -> Self {
                cast($splat(value))
            }

            #[inline(always)]
            unsafe fn add(self, other: Self) -> Self {
                cast($add(cast(self), cast(other)))
            }

            #[inline(always)]
            unsafe fn mul(self, other: Self) -> Self {
                cast($mul(cast(self), cast(other)))
            }

            #[inline(always)]
            unsafe fn mul_add(self, factor: Self, sum: Self) -> Self {
                let ($a, $b, $sum) = (cast(self), cast(factor), cast(sum));
                cast($mul_add)
            }

            #[inline(always)]
            unsafe fn rectify(self) -> Self {
                let $x = cast(self);
                cast($rectify)
            }

            #[inline(always)]
            unsafe fn load_first(from: *const u8, count: usize) -> Self {
                cast($target::load_words(from, count * size_of::<$scalar>() / 4))
            }

            #[inline(always)]
            unsafe fn store_first(self, to: *mut u8, count: usize) {
                $target::store_words(cast(self), to, count * size_of::<$scalar>() / 4);
            }

            $(
            #[inline(always)]
            unsafe fn swap_pairs(self) -> Self {
                cast($swap(cast(self)))
            }

            #[inline(always)]
            unsafe fn sum_each($vectors: [Self; 4]) -> [$scalar; 4] {
                $sum_each
            }
            )?
        }
    };
}

vector! {
    Avx2, f32x8, f32, _mm256_set1_ps, _mm256_add_ps, _mm256_mul_ps,
    |a, b, sum| _mm256_fmadd_ps(a, b, sum),
    |x| _mm256_andnot_ps(_mm256_cmp_ps::<_CMP_LE_OQ>(x, _mm256_setzero_ps()), x),
    swap _mm256_permute_ps::<0b10_11_00_01>,
    sum |vectors| sum_singles(cast(vectors))
}
vector! {
    Avx2, f64x4, f64, _mm256_set1_pd, _mm256_add_pd, _mm256_mul_pd,
    |a, b, sum| _mm256_fmadd_pd(a, b, sum),
    |x| _mm256_andnot_pd(_mm256_cmp_pd::<_CMP_LE_OQ>(x, _mm256_setzero_pd()), x),
    swap _mm256_permute_pd::<0b0101>,
    sum |vectors| sum_doubles(cast(vectors))
}
vector! {
    Avx2, i32x8, i32, _mm256_set1_epi32, _mm256_add_epi32, _mm256_mullo_epi32,
    |a, b, sum| _mm256_add_epi32(_mm256_mullo_epi32(a, b), sum),
    |x| _mm256_max_epi32(x, _mm256_setzero_si256())
}
vector! {
    Avx512, f32x16, f32, _mm512_set1_ps, _mm512_add_ps, _mm512_mul_ps,
    |a, b, sum| _mm512_fmadd_ps(a, b, sum),
    |x| _mm512_maskz_mov_ps(_mm512_cmp_ps_mask::<_CMP_NLE_UQ>(x, _mm512_setzero_ps()), x),
    swap _mm512_permute_ps::<0b10_11_00_01>,
    sum |vectors| sum_singles(cast(fold_halves::<On<Avx2, f32x8>>(cast(vectors))))
}
vector! {
    Avx512, f64x8, f64, _mm512_set1_pd, _mm512_add_pd, _mm512_mul_pd,
    |a, b, sum| _mm512_fmadd_pd(a, b, sum),
    |x| _mm512_maskz_mov_pd(_mm512_cmp_pd_mask::<_CMP_NLE_UQ>(x, _mm512_setzero_pd()), x),
    swap _mm512_permute_pd::<0b0101_0101>,
    sum |vectors| sum_doubles(cast(fold_halves::<On<Avx2, f64x4>>(cast(vectors))))
}
vector! {
    Avx512, i32x16, i32, _mm512_set1_epi32, _mm512_add_epi32, _mm512_mullo_epi32,
    |a, b, sum| _mm512_add_epi32(_mm512_mullo_epi32(a, b), sum),
    |x| _mm512_max_epi32(x, _mm512_setzero_si512())
}

macro_rules! bits {
    ($($target:ident, $wide:ty: $and:ident, $or:ident, $shift:ident;)*) => {$(
        #[cfg(feature = "internals")]
        impl super::Bits for On<$target, $wide> {
            #[inline(always)]
            unsafe fn and(self, other: Self) -> Self {
                cast($and(cast(self), cast(other)))
            }

            #[inline(always)]
            unsafe fn or(self, other: Self) -> Self {
                cast($or(cast(self), cast(other)))
            }

            #[inline(always)]
            unsafe fn upper_half(self) -> Self {
                cast($shift::<16>(cast(self)))
            }
        }
    )*};
}

bits! {
    Avx2, f32x8: _mm256_and_si256, _mm256_or_si256, _mm256_srli_epi32;
    Avx512, f32x16: _mm512_and_si512, _mm512_or_si512, _mm512_srli_epi32;
}

#[inline(always)]
unsafe fn fold_halves<V: Vector>([a, b, c, d]: [[V; 2]; 4]) -> [V; 4] {
    [a[0].add(a[1]), b[0].add(b[1]), c[0].add(c[1]), d[0].add(d[1])]
}

#[inline(always)]
unsafe fn sum_singles([a, b, c, d]: [__m256; 4]) -> [f32; 4] {
    let ab = _mm256_add_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
    let cd = _mm256_add_ps(_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
    let all = _mm256_add_ps(_mm256_shuffle_ps::<0x44>(ab, cd), _mm256_shuffle_ps::<0xee>(ab, cd));
    cast(_mm_add_ps(_mm256_castps256_ps128(all), _mm256_extractf128_ps::<1>(all)))
}

#[inline(always)]
unsafe fn sum_doubles([a, b, c, d]: [__m256d; 4]) -> [f64; 4] {
    let ab = _mm256_add_pd(_mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b));
    let cd = _mm256_add_pd(_mm256_unpacklo_pd(c, d), _mm256_unpackhi_pd(c, d));
    cast(_mm256_add_pd(_mm256_blend_pd::<0b1100>(ab, cd), _mm256_permute2f128_pd::<0x21>(ab, cd)))
}

/// Two halves of a vector, from two rows. Loading them so saves the shuffles that would cross the halves.
#[inline(always)]
unsafe fn load_halves(low: *const u8, to_high: isize) -> __m256 {
    _mm256_loadu2_m128(low.offset(to_high).cast(), low.cast())
}

impl Transpose for On<Avx2, f32x8> {
    const SIDE: usize = 8;
    type Smaller = On<Portable, f32x4>;

    #[inline(always)]
    unsafe fn transpose(from: *const u8, from_stride: isize, to: *mut u8, to_stride: isize) {
        for half in 0..2 {
            let (from, to) = (from.offset(16 * half), to.offset(4 * half * to_stride));
            let a = load_halves(from, 4 * from_stride);
            let b = load_halves(from.offset(from_stride), 4 * from_stride);
            let c = load_halves(from.offset(2 * from_stride), 4 * from_stride);
            let d = load_halves(from.offset(3 * from_stride), 4 * from_stride);
            let (ab_low, ab_high) = (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
            let (cd_low, cd_high) = (_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
            _mm256_storeu_ps(to.cast(), _mm256_shuffle_ps::<0x44>(ab_low, cd_low));
            _mm256_storeu_ps(to.offset(to_stride).cast(), _mm256_shuffle_ps::<0xee>(ab_low, cd_low));
            _mm256_storeu_ps(to.offset(2 * to_stride).cast(), _mm256_shuffle_ps::<0x44>(ab_high, cd_high));
            _mm256_storeu_ps(to.offset(3 * to_stride).cast(), _mm256_shuffle_ps::<0xee>(ab_high, cd_high));
        }
    }
}

impl Transpose for On<Avx2, f64x4> {
    const SIDE: usize = 4;
    type Smaller = On<Portable, f64x2>;

    #[inline(always)]
    unsafe fn transpose(from: *const u8, from_stride: isize, to: *mut u8, to_stride: isize) {
        for half in 0..2 {
            let (from, to) = (from.offset(16 * half), to.offset(2 * half * to_stride));
            let a = _mm256_castps_pd(load_halves(from, 2 * from_stride));
            let b = _mm256_castps_pd(load_halves(from.offset(from_stride), 2 * from_stride));
            _mm256_storeu_pd(to.cast(), _mm256_unpacklo_pd(a, b));
            _mm256_storeu_pd(to.offset(to_stride).cast(), _mm256_unpackhi_pd(a, b));
        }
    }
}
