//! Copies a matrix while changing its type, into or out of the type of the accumulator.

use std::marker::PhantomData;

use bytemuck::Pod;
use half::{bf16, f16};

use super::{Call, KernelFn};
use crate::simd::portable::Portable;
use crate::simd::{Kernel, Target};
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
    BF16, F32, bf16 => f32, |x| f32::from_bits(u32::from(x.to_bits()) << 16);
    F32, BF16, f32 => bf16, bf16::from_f32;
    I8, I32, i8 => i32, i32::from;
    U8 | Bool, I32, u8 => i32, i32::from;
}

conversions! { rare:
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

trait Cast<D: Pod>: Pod {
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

struct Converter<T, S, D>(PhantomData<(T, S, D)>);

impl<T: Target, S: Cast<D>, D: Pod> Kernel for Converter<T, S, D> {
    type Call = Call;

    #[inline(always)]
    unsafe fn run(call: &Call, a: *const u8, _: *const u8, c: *mut u8) {
        let (rows, columns, from, to) = call.along_destination(size_of::<D>());
        let mut outer = (a, a, c);
        for _ in 0..call.outer.count {
            let mut inner = outer;
            for _ in 0..call.inner.count {
                for row in 0..rows as isize {
                    let (a, c) = (inner.0.offset(row * from.row), inner.2.offset(row * to.row));
                    line::<T, S, D>(columns, a, from.column, c, to.column);
                }
                inner = call.inner.advance(inner);
            }
            outer = call.outer.advance(outer);
        }
    }
}

#[inline(always)]
unsafe fn line<T: Target, S: Cast<D>, D: Pod>(count: usize, a: *const u8, from: isize, c: *mut u8, to: isize) {
    if count < 8 || to != size_of::<D>() as isize {
        for index in 0..count as isize {
            c.offset(index * to)
                .cast::<D>()
                .write_unaligned(a.offset(index * from).cast::<S>().read_unaligned().cast());
        }
        return;
    }
    for group in 0..count.div_ceil(8) {
        let start = (group * 8).min(count - 8) as isize;
        let mut values = [S::zeroed(); 8];
        if from == size_of::<S>() as isize {
            values = a.cast::<S>().offset(start).cast::<[S; 8]>().read_unaligned();
        } else {
            for index in 0..8 {
                values[index] = a.offset((start + index as isize) * from).cast::<S>().read_unaligned();
            }
        }
        c.offset(start * to).cast::<[D; 8]>().write_unaligned(S::cast_eight::<T>(values));
    }
}
