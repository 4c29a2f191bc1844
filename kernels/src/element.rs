//! The element types of tensors, as run-time tags and as Rust types.

use std::fmt;

use half::{bf16, f16};
use num_complex::Complex;

use crate::small_float::SmallFloat;

/// The type of a tensor's elements.
///
/// The [small](Self::is_small) types take a byte for each element, as in NumPy. The element is in its low bits, and the
/// others are ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[cfg_attr(feature = "internals", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum ElementType {
    /// A predicate, stored as one byte that is 0 or 1.
    Bool,
    /// `i8`.
    I8,
    /// `i16`.
    I16,
    /// `i32`.
    I32,
    /// `i64`.
    I64,
    /// `u8`.
    U8,
    /// `u16`.
    U16,
    /// `u32`.
    U32,
    /// `u64`.
    U64,
    /// IEEE half precision.
    F16,
    /// The upper half of an `f32`.
    BF16,
    /// `f32`.
    F32,
    /// `f64`.
    F64,
    /// Two `f32`, the real part first.
    C64,
    /// Two `f64`, the real part first.
    C128,
    /// A signed integer of 2 bits.
    I2,
    /// A signed integer of 4 bits.
    I4,
    /// An unsigned integer of 2 bits.
    U2,
    /// An unsigned integer of 4 bits.
    U4,
    /// A float of 4 bits that reaches 6, with no infinity and no NaN.
    F4E2M1FN,
    /// A float of 6 bits that reaches 7.5, with no infinity and no NaN.
    F6E2M3FN,
    /// A float of 6 bits that reaches 28, with no infinity and no NaN.
    F6E3M2FN,
    /// A float of 8 bits that reaches 15.5.
    F8E3M4,
    /// A float of 8 bits that reaches 240.
    F8E4M3,
    /// A float of 8 bits that reaches 448, with no infinity.
    F8E4M3FN,
    /// A float of 8 bits that reaches 240, with no infinity and no −0.
    F8E4M3FNUZ,
    /// A float of 8 bits that reaches 30, with no infinity and no −0.
    F8E4M3B11FNUZ,
    /// A float of 8 bits that reaches 57,344: the upper half of an `f16`.
    F8E5M2,
    /// A float of 8 bits that reaches 57,344, with no infinity and no −0.
    F8E5M2FNUZ,
    /// A power of two from 2⁻¹²⁷ to 2¹²⁷, or NaN.
    F8E8M0FNU,
}

impl ElementType {
    /// Every element type.
    pub const ALL: &[Self] = {
        use ElementType::*;
        &[
            Bool,
            I8,
            I16,
            I32,
            I64,
            U8,
            U16,
            U32,
            U64,
            F16,
            BF16,
            F32,
            F64,
            C64,
            C128,
            I2,
            I4,
            U2,
            U4,
            F4E2M1FN,
            F6E2M3FN,
            F6E3M2FN,
            F8E3M4,
            F8E4M3,
            F8E4M3FN,
            F8E4M3FNUZ,
            F8E4M3B11FNUZ,
            F8E5M2,
            F8E5M2FNUZ,
            F8E8M0FNU,
        ]
    };

    /// The size of one element in bytes.
    pub const fn size(self) -> usize {
        match self {
            Self::I16 | Self::U16 | Self::F16 | Self::BF16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 | Self::C64 => 8,
            Self::C128 => 16,
            _ => 1,
        }
    }

    /// How many bits of its [size](Self::size) an element uses. A predicate counts as a whole byte.
    pub const fn bits(self) -> u32 {
        match (self, SmallFloat::of(self)) {
            (Self::I2 | Self::U2, _) => 2,
            (Self::I4 | Self::U4, _) => 4,
            (_, Some(format)) => format.bits(),
            _ => 8 * self.size() as u32,
        }
    }

    /// Whether this is a float of 8 bits or fewer, or an integer of fewer than 8. Rust has no such types, so their
    /// elements are viewed as `u8`.
    pub const fn is_small(self) -> bool {
        matches!(self, Self::I2 | Self::I4 | Self::U2 | Self::U4) || SmallFloat::of(self).is_some()
    }

    /// The number that a byte stands for, if the type is [small](Self::is_small).
    ///
    /// ```
    /// use thunkrt_kernels::ElementType::{F8E4M3FN, I4};
    ///
    /// assert_eq!(I4.decode(0x0d), Some(-3.0));
    /// assert_eq!(F8E4M3FN.encode(1.1).and_then(|byte| F8E4M3FN.decode(byte)), Some(1.125));
    /// ```
    pub fn decode(self, byte: u8) -> Option<f64> {
        let spare = self.is_small().then(|| 8 - self.bits())?;
        Some(match SmallFloat::of(self) {
            Some(format) => format.decode(byte),
            None if self.is_signed() => ((byte << spare) as i8 >> spare).into(),
            None => (byte << spare >> spare).into(),
        })
    }

    /// The byte for a number, if the type is [small](Self::is_small). It converts as a program does: a float is rounded
    /// to the nearest, and an integer is truncated and saturates.
    pub fn encode(self, number: f64) -> Option<u8> {
        let mask = self.is_small().then(|| u8::MAX >> (8 - self.bits()))?;
        Some(match SmallFloat::of(self) {
            Some(format) => format.encode(number),
            None if self.is_signed() => (number as i8).clamp(!(mask / 2) as i8, (mask / 2) as i8) as u8 & mask,
            None => (number as u8).min(mask),
        })
    }

    /// Whether this is a signed integer type.
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::I2 | Self::I4 | Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Whether this is an unsigned integer type. `Bool` is not.
    pub const fn is_unsigned(self) -> bool {
        matches!(self, Self::U2 | Self::U4 | Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    /// Whether this is a signed or unsigned integer type.
    pub const fn is_integer(self) -> bool {
        self.is_signed() || self.is_unsigned()
    }

    /// Whether this is a real floating-point type.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64) || SmallFloat::of(self).is_some()
    }

    /// Whether this is a complex type.
    pub const fn is_complex(self) -> bool {
        matches!(self, Self::C64 | Self::C128)
    }

    /// The type of a complex number's parts. Any other type gives itself.
    pub const fn real(self) -> Self {
        match self {
            Self::C64 => Self::F32,
            Self::C128 => Self::F64,
            other => other,
        }
    }

    /// The short name that messages use, such as `f32`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::I8 => "i8",
            Self::I16 => "i16",
            Self::I32 => "i32",
            Self::I64 => "i64",
            Self::U8 => "u8",
            Self::U16 => "u16",
            Self::U32 => "u32",
            Self::U64 => "u64",
            Self::F16 => "f16",
            Self::BF16 => "bf16",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::C64 => "complex64",
            Self::C128 => "complex128",
            Self::I2 => "i2",
            Self::I4 => "i4",
            Self::U2 => "u2",
            Self::U4 => "u4",
            Self::F4E2M1FN => "f4e2m1fn",
            Self::F6E2M3FN => "f6e2m3fn",
            Self::F6E3M2FN => "f6e3m2fn",
            Self::F8E3M4 => "f8e3m4",
            Self::F8E4M3 => "f8e4m3",
            Self::F8E4M3FN => "f8e4m3fn",
            Self::F8E4M3FNUZ => "f8e4m3fnuz",
            Self::F8E4M3B11FNUZ => "f8e4m3b11fnuz",
            Self::F8E5M2 => "f8e5m2",
            Self::F8E5M2FNUZ => "f8e5m2fnuz",
            Self::F8E8M0FNU => "f8e8m0fnu",
        }
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A Rust type that holds one element of a tensor. Predicates and the small types are viewed as `u8`.
pub trait Element: bytemuck::Pod + Send + Sync + sealed::Sealed {
    /// The run-time tag of this type.
    const TYPE: ElementType;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! elements {
    ($($rust:ty => $tag:ident),* $(,)?) => {$(
        impl sealed::Sealed for $rust {}
        impl Element for $rust {
            const TYPE: ElementType = ElementType::$tag;
        }
    )*};
}

elements! {
    i8 => I8, i16 => I16, i32 => I32, i64 => I64, u8 => U8, u16 => U16, u32 => U32, u64 => U64,
    f16 => F16, bf16 => BF16, f32 => F32, f64 => F64, Complex<f32> => C64, Complex<f64> => C128,
}
