//! Copies a matrix while changing its type, into or out of the type of the accumulator.

use std::marker::PhantomData;

use bytemuck::Pod;
use half::{bf16, f16};

use super::inner::Inner;
use super::row::Sweep;
use super::{Call, KernelFn, entry};
use crate::simd::portable::Portable;
use crate::simd::{Kernel, Target, Vector, opaque};
use crate::{ElementType, Isa};

/// A predicate's byte.
type Bool = [u8; 1];

/// The kernel that converts `a` to `c`. There is one from each type to every accumulator that can hold it, and back.
pub(crate) fn converter(isa: Isa, from: ElementType, to: ElementType) -> Option<KernelFn> {
    match isa {
        #[cfg(target_arch = "x86_64")]
        Isa::Avx2 | Isa::Avx512 => common::<crate::simd::x86::Avx2>(from, to),
        _ => common::<Portable>(from, to),
    }
    .or_else(|| rare::<Portable>(from, to))
}

macro_rules! conversions {
    ($name:ident: $($($from_tag:ident)|+, $to_tag:pat, $from:ty => $to:ty, $cast:expr $(, $eight:ident)?;)*) => {
        $(impl Cast<$to> for $from {
            #[inline(always)]
            fn cast(self) -> $to {
                let cast: fn($from) -> $to = $cast;
                cast(self)
            }

            $(#[inline(always)]
            unsafe fn cast_eight<T: Target>(values: [Self; 8]) -> [$to; 8] {
                T::$eight(values)
            })?
        })*

        fn $name<T: Target>(from: ElementType, to: ElementType) -> Option<KernelFn> {
            use ElementType::*;
            match (from, to) {
                $(($($from_tag)|+, $to_tag) => Some(T::enter::<Converter<T, $from, $to>>),)*
                _ => None,
            }
        }
    };
}

conversions! { common:
    F16, F32, f16 => f32, f16::to_f32, widen_halves;
    F32, F16, f32 => f16, f16::from_f32, narrow_to_halves;
    BF16, F32, bf16 => f32, |x| f32::from_bits(u32::from(x.to_bits()) << 16), widen_brain_floats;
    F32, BF16, f32 => bf16, round_to_bf16;
    I8, I32, i8 => i32, i32::from, widen_signed_bytes;
    U8 | Bool, I32, u8 => i32, i32::from, widen_bytes;
    I8, F32, i8 => f32, f32::from, signed_bytes_to_floats;
}

conversions! { rare:
    U8, F32, u8 => f32, f32::from;
    I16, I32, i16 => i32, i32::from;
    U16, I32, u16 => i32, i32::from;
    I32, Bool, i32 => self::Bool, |x| [u8::from(x != 0)];
    I32, I8 | U8, i32 => u8, |x| x as u8;
    I32, I16 | U16, i32 => u16, |x| x as u16;
    I8, I64, i8 => i64, i64::from;
    U8 | Bool, I64, u8 => i64, i64::from;
    I16, I64, i16 => i64, i64::from;
    U16, I64, u16 => i64, i64::from;
    I32, I64, i32 => i64, i64::from;
    U32, I64, u32 => i64, i64::from;
    I64, Bool, i64 => self::Bool, |x| [u8::from(x != 0)];
    F16, F64, f16 => f64, f16::to_f64;
    BF16, F64, bf16 => f64, bf16::to_f64;
    F32, F64, f32 => f64, f64::from;
    C64, C128, [f32; 2] => [f64; 2], |x| x.map(f64::from);
}

/// To nearest, and ties to even. Unlike `half`'s, it has no branch, so it vectorises.
#[inline(always)]
fn round_to_bf16(value: f32) -> bf16 {
    let bits = value.to_bits();
    let rounded = if value.is_nan() { bits | 1 << 22 } else { bits.wrapping_add(0x7fff + (bits >> 16 & 1)) };
    bf16::from_bits((rounded >> 16) as u16)
}

pub(super) trait Cast<D: Pod>: Pod {
    fn cast(self) -> D;

    #[inline(always)]
    unsafe fn cast_eight<T: Target>(values: [Self; 8]) -> [D; 8] {
        let mut results = [D::zeroed(); 8];
        for index in 0..8 {
            results[index] = values[index].cast();
        }
        results
    }
}

/// How a kernel loads vectors of `b`. Positions and counts are in scalars.
pub(super) trait Source<V: Vector> {
    /// What one lane loads.
    const BYTES: usize = size_of::<V::Scalar>();
    /// Whether `b` is as [`super::narrow`] packs it, and whether its panels then end with offsets.
    const NARROW: bool = false;
    const OFFSETS: bool = false;

    unsafe fn load(row: *const u8, at: usize) -> V;
    /// Like [`Vector::load_first`].
    unsafe fn load_first(row: *const u8, at: usize, count: usize) -> V;

    /// Every lane of `factor` is the same.
    #[inline(always)]
    unsafe fn mul_add(factor: V, loaded: V, sum: V) -> V {
        factor.uniform_mul_add(loaded, sum)
    }
}

/// A matrix of the accumulator's own type.
pub(super) struct Same;

impl<V: Vector> Source<V> for Same {
    #[inline(always)]
    unsafe fn load(row: *const u8, at: usize) -> V {
        V::load(row.add(at * size_of::<V::Scalar>()))
    }

    #[inline(always)]
    unsafe fn load_first(row: *const u8, at: usize, count: usize) -> V {
        V::load_first(row.add(at * size_of::<V::Scalar>()), count)
    }
}

/// A matrix of a narrower type, for vectors of eight lanes.
#[cfg(target_arch = "x86_64")]
struct Widened<S>(PhantomData<S>);

#[cfg(target_arch = "x86_64")]
impl<V: Vector, S: Cast<V::Scalar>> Source<V> for Widened<S> {
    const BYTES: usize = size_of::<S>();

    #[inline(always)]
    unsafe fn load(row: *const u8, at: usize) -> V {
        const { assert!(V::LANES == 8) };
        V::load(S::cast_eight::<V::Target>(row.cast::<S>().add(at).cast::<[S; 8]>().read_unaligned()).as_ptr().cast())
    }

    #[inline(always)]
    unsafe fn load_first(row: *const u8, at: usize, count: usize) -> V {
        let mut values = [S::zeroed(); 8];
        for index in 0..7 {
            if index < count {
                values[index] = row.cast::<S>().add(at + index).read_unaligned();
            }
        }
        Self::load(values.as_ptr().cast(), 0)
    }
}

/// A matrix of signed bytes, for vectors of floats of any width.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
struct Bytes<N>(PhantomData<N>);

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
impl<N: crate::simd::narrow::Narrow> Source<N::Vector> for Bytes<N> {
    const BYTES: usize = 1;

    #[inline(always)]
    unsafe fn load(row: *const u8, at: usize) -> N::Vector {
        N::load(row.add(at))
    }

    #[inline(always)]
    unsafe fn load_first(row: *const u8, at: usize, count: usize) -> N::Vector {
        let mut bytes = [0; 16];
        for index in 0..N::Vector::LANES - 1 {
            if index < count {
                bytes[index] = *row.add(at + index);
            }
        }
        N::load(bytes.as_ptr())
    }
}

/// The kernels for one row against a matrix of a narrower type, which they widen as they load. Such a product is bound
/// by memory, so packing would double its time. Only bytes arrive fast enough for the widest vectors to gain.
#[derive(Clone, Copy)]
pub(crate) struct Widening {
    pub sweep: KernelFn,
    pub inner: KernelFn,
}

impl Widening {
    pub fn get(isa: Isa, from: ElementType, to: ElementType) -> Option<Self> {
        #[cfg(target_arch = "aarch64")]
        use crate::simd::{narrow::Floats, neon::Neon};
        #[cfg(target_arch = "x86_64")]
        use {
            crate::simd::{narrow::Floats, portable::On, x86::Avx2, x86::Avx512},
            wide::{f32x8, i32x8},
        };
        match (isa, from, to) {
            #[cfg(target_arch = "aarch64")]
            (Isa::Neon, ElementType::I8, ElementType::F32) => Some(Self::new::<_, Bytes<Floats<Neon>>>()),
            #[cfg(target_arch = "x86_64")]
            (Isa::Avx512, ElementType::I8, ElementType::F32) => Some(Self::new::<_, Bytes<Floats<Avx512>>>()),
            #[cfg(target_arch = "x86_64")]
            (Isa::Avx2 | Isa::Avx512, ..) => match (from, to) {
                (ElementType::F16, ElementType::F32) => Some(Self::new::<On<Avx2, f32x8>, Widened<f16>>()),
                (ElementType::BF16, ElementType::F32) => Some(Self::new::<On<Avx2, f32x8>, Widened<bf16>>()),
                (ElementType::I8, ElementType::F32) => Some(Self::new::<On<Avx2, f32x8>, Widened<i8>>()),
                (ElementType::I8, ElementType::I32) => Some(Self::new::<On<Avx2, i32x8>, Widened<i8>>()),
                (ElementType::U8, ElementType::I32) => Some(Self::new::<On<Avx2, i32x8>, Widened<u8>>()),
                _ => None,
            },
            _ => None,
        }
    }

    #[allow(dead_code, reason = "other architectures")]
    fn new<V: Vector, S: Source<V>>() -> Self {
        Self { sweep: entry::<V, Sweep<V, 1, S>>(), inner: entry::<V, Inner<V, 1, 1, S>>() }
    }
}

struct Converter<T, S, D>(PhantomData<(T, S, D)>);

impl<T: Target, S: Cast<D>, D: Pod> Kernel for Converter<T, S, D> {
    type Call = Call;

    #[inline(always)]
    unsafe fn run(call: &Call, a: *const u8, _: *const u8, c: *mut u8) {
        let (rows, columns, from, to) = call.along_destination(size_of::<D>());
        macro_rules! each_row {
            (|$a:ident, $c:ident| $body:block) => {
                each_repeat!(call, a, c, |a, c| for row in 0..rows as isize {
                    let ($a, $c) = (a.offset(row * from.row), c.offset(row * to.row));
                    $body
                })
            };
        }
        // Eight at a time, of which the last may overlap those before.
        let put = |c: *mut u8, start: usize| c.cast::<D>().add(start).cast::<[D; 8]>();
        if columns < 8 || to.column != size_of::<D>() as isize {
            each_row!(|a, c| {
                for column in 0..columns as isize {
                    let value = a.offset(column * from.column).cast::<S>().read_unaligned();
                    c.offset(column * to.column).cast::<D>().write_unaligned(value.cast());
                }
            })
        } else if from.column == size_of::<S>() as isize {
            let get = |a: *const u8, start: usize| a.cast::<S>().add(start).cast::<[S; 8]>().read_unaligned();
            each_row!(|a, c| {
                for group in 0..(columns - 1) / 8 {
                    // Hiding the index stops the optimiser from vectorising across groups, with gathers.
                    let start = opaque(8 * group as isize) as usize;
                    put(c, start).write_unaligned(S::cast_eight::<T>(get(a, start)));
                }
                put(c, columns - 8).write_unaligned(S::cast_eight::<T>(get(a, columns - 8)));
            })
        } else {
            each_row!(|a, c| {
                for group in 0..columns.div_ceil(8) {
                    let (start, mut values) = ((group * 8).min(columns - 8), [S::zeroed(); 8]);
                    for index in 0..8 {
                        values[index] = a.offset((start + index) as isize * from.column).cast::<S>().read_unaligned();
                    }
                    put(c, start).write_unaligned(S::cast_eight::<T>(values));
                }
            })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bf16_rounds_as_half_does() {
        for bits in
            (0..=0xffff).flat_map(|high: u32| [0, 1, 0x7fff, 0x8000, 0x8001, 0xffff].map(|low| high << 16 | low))
        {
            let value = f32::from_bits(bits);
            assert_eq!(round_to_bf16(value).to_bits(), bf16::from_f32(value).to_bits(), "{bits:#x}");
        }
    }
}
