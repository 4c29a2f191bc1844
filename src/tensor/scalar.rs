//! One element of any type.

use std::fmt;

use half::{bf16, f16};

use super::{BinaryOp, ElementType, SmallFloat};

const _: () = assert!(cfg!(target_endian = "little"), "tensors are little-endian");

/// An element with its type. Two are equal when their bits are.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Scalar {
    element: ElementType,
    /// Zero beyond the bits of the element.
    bytes: [u8; 16],
}

impl Scalar {
    /// Reads the element at the start of `bytes`.
    pub(crate) fn from_bytes(element: ElementType, bytes: &[u8]) -> Self {
        let mut scalar = Self::zero(element);
        scalar.bytes[..element.size()].copy_from_slice(&bytes[..element.size()]);
        scalar.bytes[0] &= u8::MAX >> 8_u32.saturating_sub(element.bits());
        scalar
    }

    /// Keeps as many low bits as the element has.
    pub(crate) fn from_bits(element: ElementType, bits: u128) -> Self {
        Self::from_bytes(element, &bits.to_le_bytes())
    }

    pub(crate) fn zero(element: ElementType) -> Self {
        Self { element, bytes: [0; 16] }
    }

    /// `value` in any type: wrapped into an integer, rounded into a float, or compared with zero for a predicate.
    pub(crate) fn from_integer(element: ElementType, value: i128) -> Self {
        match element {
            ElementType::Bool => Self::from_bits(element, u128::from(value != 0)),
            _ if element.is_integer() => Self::from_bits(element, value as u128),
            _ => Self::from_float(element, value as f64),
        }
    }

    /// `value` in any type. It is the real part of a complex number.
    pub(crate) fn from_float(element: ElementType, value: f64) -> Self {
        let bits = match element.real() {
            ElementType::F16 => f16::from_f64(value).to_bits().into(),
            ElementType::BF16 => bf16::from_f64(value).to_bits().into(),
            ElementType::F32 => (value as f32).to_bits().into(),
            ElementType::F64 => value.to_bits().into(),
            _ => match SmallFloat::of(element) {
                Some(format) => format.encode(value).into(),
                None => return Self::from_integer(element, value as i128),
            },
        };
        Self::from_bits(element, bits)
    }

    /// The value that leaves anything unchanged under a reduction. A small float may have none, so widen it first.
    pub(crate) fn identity(op: BinaryOp, element: ElementType) -> Self {
        let bits = element.bits();
        let fractional = element.real().is_float();
        match op {
            BinaryOp::Add if fractional => Self::both_parts(element, -0.0),
            BinaryOp::Maximum if fractional => Self::both_parts(element, f64::NEG_INFINITY),
            BinaryOp::Minimum if fractional => Self::both_parts(element, f64::INFINITY),
            BinaryOp::Maximum if element.is_signed() => Self::from_bits(element, 1 << (bits - 1)),
            BinaryOp::Minimum if element.is_signed() => Self::from_bits(element, (1 << (bits - 1)) - 1),
            BinaryOp::Minimum | BinaryOp::And => Self::from_integer(element, -1),
            BinaryOp::Multiply => Self::from_integer(element, 1),
            BinaryOp::Add | BinaryOp::Maximum | BinaryOp::Or | BinaryOp::Xor => Self::zero(element),
            _ => {
                assert!(!op.is_reduction(), "the reduction `{}` needs an identity", op.name());
                Self::zero(element)
            }
        }
    }

    fn both_parts(element: ElementType, value: f64) -> Self {
        let part = Self::from_float(element.real(), value).bits();
        Self::from_bits(element, part | part << (8 * element.real().size()))
    }

    pub(crate) fn element_type(self) -> ElementType {
        self.element
    }

    /// The element's bytes, followed by zeros.
    pub(crate) fn to_bytes(self) -> [u8; 16] {
        self.bytes
    }

    pub(crate) fn bits(self) -> u128 {
        u128::from_le_bytes(self.bytes)
    }

    /// The value of an integer or a predicate.
    pub(crate) fn integer(self) -> Option<i128> {
        let spare = 128 - self.element.bits();
        match self.element {
            element if element.is_signed() => Some((self.bits() << spare) as i128 >> spare),
            element if element.real().is_float() => None,
            _ => Some(self.bits() as i128),
        }
    }

    /// The value of a real floating-point number.
    pub(crate) fn float(self) -> Option<f64> {
        match self.element {
            ElementType::F16 => Some(f16::from_bits(self.bits() as u16).to_f64()),
            ElementType::BF16 => Some(bf16::from_bits(self.bits() as u16).to_f64()),
            ElementType::F32 => Some(f32::from_bits(self.bits() as u32).into()),
            ElementType::F64 => Some(f64::from_bits(self.bits() as u64)),
            other => SmallFloat::of(other).map(|format| format.decode(self.bytes[0])),
        }
    }

    /// The reciprocal of a float that is a power of two, if its type can hold it. A subnormal one will not do, since a
    /// thread may flush it to zero.
    #[cfg(any(feature = "compiler", feature = "jit"))]
    pub(crate) fn exact_reciprocal(self) -> Option<Self> {
        let value = self.float().filter(|value| value.is_normal() && value.to_bits() << 12 == 0)?;
        let reciprocal = Self::from_float(self.element, value.recip());
        let least = if self.element == ElementType::F64 { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() };
        (reciprocal.float() == Some(value.recip()) && value.recip().abs() >= least).then_some(reciprocal)
    }
}

impl fmt::Debug for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.integer(), self.float()) {
            (Some(integer), _) => write!(f, "{integer}"),
            (_, Some(float)) if self.element != ElementType::F64 => write!(f, "{:?}", float as f32),
            (_, Some(float)) => write!(f, "{float:?}"),
            _ => {
                let part = self.element.real();
                let [real, imaginary] = [0, part.size()].map(|start| Self::from_bytes(part, &self.bytes[start..]));
                write!(f, "({real:?}, {imaginary:?})")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_wrap_and_keep_their_sign() {
        assert_eq!(Scalar::from_integer(ElementType::I8, 200).integer(), Some(-56));
        assert_eq!(Scalar::from_integer(ElementType::U64, -1).integer(), Some(u64::MAX.into()));
    }

    #[test]
    fn identities_are_the_extremes_of_their_types() {
        assert_eq!(Scalar::identity(BinaryOp::Maximum, ElementType::I16).integer(), Some(-32768));
        assert_eq!(Scalar::identity(BinaryOp::Minimum, ElementType::U8).integer(), Some(255));
        assert_eq!(Scalar::identity(BinaryOp::And, ElementType::Bool).integer(), Some(1));
        assert_eq!(format!("{:?}", Scalar::identity(BinaryOp::Add, ElementType::C64)), "(-0.0, -0.0)");
    }
}
