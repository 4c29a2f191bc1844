//! Element types, and views that check them.

use std::ffi::c_void;
use std::fmt::Display;
use std::mem::MaybeUninit;

use thunkrt::tensor::{ElementType, Shape};

use crate::chosen;
use crate::status::Failure;

/// The type of a tensor's elements. A predicate is one byte, and a complex number has its real part first.
/// An element of fewer than 8 bits takes the low bits of a byte.
#[derive(Clone, Copy)]
#[repr(C)]
#[allow(clippy::enum_variant_names, reason = "C has one namespace for all constants")]
pub enum Type {
    ThunkrtBool = 0,
    ThunkrtI8 = 1,
    ThunkrtI16 = 2,
    ThunkrtI32 = 3,
    ThunkrtI64 = 4,
    ThunkrtU8 = 5,
    ThunkrtU16 = 6,
    ThunkrtU32 = 7,
    ThunkrtU64 = 8,
    ThunkrtF16 = 9,
    ThunkrtBf16 = 10,
    ThunkrtF32 = 11,
    ThunkrtF64 = 12,
    ThunkrtComplex64 = 13,
    ThunkrtComplex128 = 14,
    ThunkrtI2 = 15,
    ThunkrtI4 = 16,
    ThunkrtU2 = 17,
    ThunkrtU4 = 18,
    ThunkrtF4e2m1fn = 19,
    ThunkrtF6e2m3fn = 20,
    ThunkrtF6e3m2fn = 21,
    ThunkrtF8e3m4 = 22,
    ThunkrtF8e4m3 = 23,
    ThunkrtF8e4m3fn = 24,
    ThunkrtF8e4m3fnuz = 25,
    ThunkrtF8e4m3b11fnuz = 26,
    ThunkrtF8e5m2 = 27,
    ThunkrtF8e5m2fnuz = 28,
    ThunkrtF8e8m0fnu = 29,
}

/// In the order of their numbers.
const TYPES: [(Type, ElementType); 30] = [
    (Type::ThunkrtBool, ElementType::Bool),
    (Type::ThunkrtI8, ElementType::I8),
    (Type::ThunkrtI16, ElementType::I16),
    (Type::ThunkrtI32, ElementType::I32),
    (Type::ThunkrtI64, ElementType::I64),
    (Type::ThunkrtU8, ElementType::U8),
    (Type::ThunkrtU16, ElementType::U16),
    (Type::ThunkrtU32, ElementType::U32),
    (Type::ThunkrtU64, ElementType::U64),
    (Type::ThunkrtF16, ElementType::F16),
    (Type::ThunkrtBf16, ElementType::BF16),
    (Type::ThunkrtF32, ElementType::F32),
    (Type::ThunkrtF64, ElementType::F64),
    (Type::ThunkrtComplex64, ElementType::C64),
    (Type::ThunkrtComplex128, ElementType::C128),
    (Type::ThunkrtI2, ElementType::I2),
    (Type::ThunkrtI4, ElementType::I4),
    (Type::ThunkrtU2, ElementType::U2),
    (Type::ThunkrtU4, ElementType::U4),
    (Type::ThunkrtF4e2m1fn, ElementType::F4E2M1FN),
    (Type::ThunkrtF6e2m3fn, ElementType::F6E2M3FN),
    (Type::ThunkrtF6e3m2fn, ElementType::F6E3M2FN),
    (Type::ThunkrtF8e3m4, ElementType::F8E3M4),
    (Type::ThunkrtF8e4m3, ElementType::F8E4M3),
    (Type::ThunkrtF8e4m3fn, ElementType::F8E4M3FN),
    (Type::ThunkrtF8e4m3fnuz, ElementType::F8E4M3FNUZ),
    (Type::ThunkrtF8e4m3b11fnuz, ElementType::F8E4M3B11FNUZ),
    (Type::ThunkrtF8e5m2, ElementType::F8E5M2),
    (Type::ThunkrtF8e5m2fnuz, ElementType::F8E5M2FNUZ),
    (Type::ThunkrtF8e8m0fnu, ElementType::F8E8M0FNU),
];

impl Type {
    pub(crate) fn of(element: ElementType) -> Result<Self, Failure> {
        let found = TYPES.iter().find(|(_, known)| *known == element).map(|&(ours, _)| ours);
        found.ok_or_else(|| Failure::argument(format_args!("the C interface has no type for {element}")))
    }
}

/// A tensor in the library's memory. The function that gives it says for how long it lasts, and whether it may be written.
#[repr(C)]
pub struct View {
    pub data: *mut c_void,
    /// How many elements there are.
    pub count: usize,
    pub rank: usize,
    /// Outermost first.
    pub dims: *const usize,
}

/// The element type that C asks for.
///
/// # Safety
///
/// `wanted` is initialised.
pub unsafe fn element_type(wanted: MaybeUninit<Type>) -> Result<ElementType, Failure> {
    // SAFETY: the caller vouches for it.
    Ok(unsafe { chosen(wanted, &TYPES, "element_type") }?.1)
}

/// Checks that a tensor, which messages call `what`, has the element type that C asks for.
///
/// # Safety
///
/// `wanted` is initialised.
pub unsafe fn check_type(element: ElementType, wanted: MaybeUninit<Type>, what: impl Display) -> Result<(), Failure> {
    // SAFETY: the caller vouches for it.
    let wanted = unsafe { element_type(wanted) }?;
    if wanted != element {
        return Err(Failure::argument(format_args!("{what} has elements of type {element}, not {wanted}")));
    }
    Ok(())
}

impl View {
    pub(crate) fn new(shape: &Shape, data: *mut u8) -> Self {
        Self { data: data.cast(), count: shape.len(), rank: shape.rank(), dims: shape.dims().as_ptr() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_element_type_is_listed_at_its_number() {
        assert!(TYPES.iter().enumerate().all(|(number, &(ours, _))| ours as usize == number));
        assert!(ElementType::ALL.iter().all(|&element| Type::of(element).is_ok()));
    }
}
