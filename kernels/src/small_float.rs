//! The floats of 8 bits or fewer: one table of their formats, and the conversions of single numbers that follow from it.

#![forbid(unsafe_code)]

use crate::ElementType;

/// Which codes of a format stand for no finite number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Specials {
    /// As in IEEE 754, the greatest exponent holds the infinities and the NaNs.
    Ieee,
    /// The greatest magnitude is NaN, and there is no infinity.
    GreatestIsNan,
    /// The code of −0 is the one NaN, and there is no infinity.
    NegativeZeroIsNan,
    /// None do, so a number that is too large becomes the greatest.
    None,
}

/// A sign bit, an exponent and a mantissa, in that order.
///
/// A format with no mantissa holds powers of two and nothing else: it has no sign, no zero and no subnormals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SmallFloat {
    /// The width of the exponent.
    pub exponent_bits: u32,
    /// The width of the mantissa, without the leading 1.
    pub mantissa_bits: u32,
    /// The stored exponent of 1.
    pub bias: i32,
    /// Its infinities and NaNs.
    pub specials: Specials,
}

impl SmallFloat {
    /// The format of a type, if it is a float of 8 bits or fewer.
    pub const fn of(element: ElementType) -> Option<Self> {
        let (exponent_bits, mantissa_bits, bias, specials) = match element {
            ElementType::F4E2M1FN => (2, 1, 1, Specials::None),
            ElementType::F6E2M3FN => (2, 3, 1, Specials::None),
            ElementType::F6E3M2FN => (3, 2, 3, Specials::None),
            ElementType::F8E3M4 => (3, 4, 3, Specials::Ieee),
            ElementType::F8E4M3 => (4, 3, 7, Specials::Ieee),
            ElementType::F8E4M3FN => (4, 3, 7, Specials::GreatestIsNan),
            ElementType::F8E4M3FNUZ => (4, 3, 8, Specials::NegativeZeroIsNan),
            ElementType::F8E4M3B11FNUZ => (4, 3, 11, Specials::NegativeZeroIsNan),
            ElementType::F8E5M2 => (5, 2, 15, Specials::Ieee),
            ElementType::F8E5M2FNUZ => (5, 2, 16, Specials::NegativeZeroIsNan),
            ElementType::F8E8M0FNU => (8, 0, 127, Specials::GreatestIsNan),
            _ => return None,
        };
        Some(Self { exponent_bits, mantissa_bits, bias, specials })
    }

    /// Whether it holds positive powers of two and nothing else.
    pub const fn is_exponent_only(self) -> bool {
        self.mantissa_bits == 0
    }

    /// The width of a code.
    pub const fn bits(self) -> u32 {
        !self.is_exponent_only() as u32 + self.exponent_bits + self.mantissa_bits
    }

    /// The bits of the exponent and the mantissa.
    pub const fn magnitude_mask(self) -> u8 {
        u8::MAX >> (8 - self.exponent_bits - self.mantissa_bits)
    }

    /// The sign bit, or zero if there is none.
    pub const fn sign_mask(self) -> u8 {
        self.magnitude_mask().wrapping_add(1)
    }

    /// The code of the greatest finite number.
    pub const fn greatest(self) -> u8 {
        match self.specials {
            Specials::Ieee => self.magnitude_mask() - (1 << self.mantissa_bits),
            Specials::GreatestIsNan => self.magnitude_mask() - 1,
            Specials::NegativeZeroIsNan | Specials::None => self.magnitude_mask(),
        }
    }

    /// The code that a positive number becomes if it is too large: infinity, or else NaN, or else the greatest.
    pub const fn overflow(self) -> u8 {
        self.greatest() + !matches!(self.specials, Specials::None) as u8
    }

    /// The code that a positive NaN becomes. As on XLA, that is −0 in a format that has no NaN.
    pub const fn nan(self) -> u8 {
        match self.specials {
            Specials::Ieee => self.overflow() | 1 << (self.mantissa_bits - 1),
            Specials::GreatestIsNan | Specials::NegativeZeroIsNan => self.overflow(),
            Specials::None => self.sign_mask(),
        }
    }

    /// The number that a code stands for. Bits above the format's are ignored.
    pub fn decode(self, code: u8) -> f64 {
        let (magnitude, is_negative) = (code & self.magnitude_mask(), code & self.sign_mask() != 0);
        let size = match self.specials {
            Specials::NegativeZeroIsNan if is_negative && magnitude == 0 => return f64::NAN,
            Specials::Ieee if magnitude == self.overflow() => f64::INFINITY,
            _ if magnitude > self.greatest() => f64::NAN,
            _ => self.size_of(magnitude),
        };
        if is_negative { -size } else { size }
    }

    /// The value of an exponent and a mantissa, as if no code were special.
    fn size_of(self, magnitude: u8) -> f64 {
        let (exponent, one) = (i32::from(magnitude >> self.mantissa_bits), 1 << self.mantissa_bits);
        let is_subnormal = exponent == 0 && !self.is_exponent_only();
        let (units, exponent) = if is_subnormal { (magnitude, 1) } else { (one + magnitude % one, exponent) };
        let unit = f64::from_bits(((1023 + exponent - self.bias - self.mantissa_bits as i32) as u64) << 52);
        f64::from(units) * unit
    }

    /// The code of the nearest number. A tie goes to the even code, or upwards if there is no mantissa.
    pub fn encode(self, value: f64) -> u8 {
        if self.is_exponent_only() && value <= 0.0 {
            return self.nan();
        }
        let rounds_above = |magnitude: &u8| {
            let middle = (self.size_of(*magnitude) + self.size_of(magnitude + 1)) / 2.0;
            value.abs() > middle || value.abs() == middle && (magnitude % 2 == 1 || self.is_exponent_only())
        };
        let nearest = || (0..self.overflow()).find(|magnitude| !rounds_above(magnitude)).unwrap_or(self.overflow());
        let magnitude = if value.is_nan() { self.nan() } else { nearest() };
        let has_sign = magnitude != 0 || self.specials != Specials::NegativeZeroIsNan;
        if value.is_sign_negative() && has_sign { magnitude | self.sign_mask() } else { magnitude }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ElementType::*;

    #[test]
    fn the_ranges_are_the_published_ones() {
        let ranges = [
            (F4E2M1FN, 0.5, 6.0),
            (F6E2M3FN, 0.125, 7.5),
            (F6E3M2FN, 0.0625, 28.0),
            (F8E3M4, 0.5f64.powi(6), 15.5),
            (F8E4M3, 0.5f64.powi(9), 240.0),
            (F8E4M3FN, 0.5f64.powi(9), 448.0),
            (F8E4M3FNUZ, 0.5f64.powi(10), 240.0),
            (F8E4M3B11FNUZ, 0.5f64.powi(13), 30.0),
            (F8E5M2, 0.5f64.powi(16), 57344.0),
            (F8E5M2FNUZ, 0.5f64.powi(17), 57344.0),
            (F8E8M0FNU, 0.5f64.powi(126), 2f64.powi(127)),
        ];
        for (element, of_code_1, greatest) in ranges {
            let format = SmallFloat::of(element).unwrap();
            assert_eq!([1, format.greatest()].map(|code| format.decode(code)), [of_code_1, greatest], "{element}");
            for code in (0..=u8::MAX >> (8 - format.bits())).filter(|&code| !format.decode(code).is_nan()) {
                assert_eq!(format.encode(format.decode(code)), code, "{element}");
            }
        }
    }
}
