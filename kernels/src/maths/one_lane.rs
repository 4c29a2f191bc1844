//! The maths functions on plain floats. A loop over these is what the compiler turns into a vector kernel.

use std::marker::PhantomData;

use super::{Fallback, Lanes};

/// One lane of `T`.
pub struct OneLane<T> {
    /// Whether an escape is only noted, so that the code has no branch.
    postpones: bool,
    /// Whether a result is wrong, because its escape was postponed.
    pub(crate) escaped: bool,
    float: PhantomData<T>,
}

impl<T> OneLane<T> {
    #[inline(always)]
    pub(crate) fn new(postpones: bool) -> Self {
        Self { postpones, escaped: false, float: PhantomData }
    }
}

macro_rules! methods {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(&mut self, $($argument: $type),*) -> $result {
            $body
        }
    )*};
}

macro_rules! one_lane {
    ($float:ty, $bits:ty, $field:ident) => {
        impl Lanes for OneLane<$float> {
            type Float = $float;
            type Bits = $bits;
            type Mask = bool;

            #[inline(always)]
            fn is_double(&self) -> bool {
                size_of::<$float>() == 8
            }

            methods! {
                constant(value: f64) -> $float = value as $float;
                add(a: $float, b: $float) -> $float = a + b;
                sub(a: $float, b: $float) -> $float = a - b;
                mul(a: $float, b: $float) -> $float = a * b;
                div(a: $float, b: $float) -> $float = a / b;
                fma(a: $float, b: $float, c: $float) -> $float = a.mul_add(b, c);
                fnma(a: $float, b: $float, c: $float) -> $float = (-a).mul_add(b, c);
                sqrt(a: $float) -> $float = a.sqrt();
                abs(a: $float) -> $float = a.abs();
                min(a: $float, b: $float) -> $float = if a < b { a } else { b };
                max(a: $float, b: $float) -> $float = if a > b { a } else { b };
                less(a: $float, b: $float) -> bool = a < b;
                equal(a: $float, b: $float) -> bool = a == b;
                select(mask: bool, yes: $float, no: $float) -> $float = if mask { yes } else { no };
                bits(a: $float) -> $bits = a.to_bits();
                float(a: $bits) -> $float = <$float>::from_bits(a);
                integer(value: u64) -> $bits = value as $bits;
                and(a: $bits, b: $bits) -> $bits = a & b;
                xor(a: $bits, b: $bits) -> $bits = a ^ b;
                add_bits(a: $bits, b: $bits) -> $bits = a.wrapping_add(b);
                sub_bits(a: $bits, b: $bits) -> $bits = a.wrapping_sub(b);
                shift_left(a: $bits, count: u32) -> $bits = a << count;
                shift_right(a: $bits, count: u32) -> $bits = a >> count;
            }

            #[inline(always)]
            fn escape(&mut self, usual: bool, value: $float, fallback: Fallback, [a, b]: [$float; 2]) -> $float {
                self.escaped |= !usual;
                if self.postpones || usual { value } else { (fallback.$field)(a, b) }
            }
        }
    };
}

one_lane!(f32, u32, single);
one_lane!(f64, u64, double);
