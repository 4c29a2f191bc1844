//! Named values and element types.

use thunkrt::tensor::ElementType;

use super::{Header, Lent, List, Text};
use crate::error::{Code, Error, Result};

/// The members of `PJRT_Buffer_Type`, which numbers them from 1. Those that thunkrt lacks are under JAX's names.
#[rustfmt::skip]
const ELEMENT_TYPES: [std::result::Result<ElementType, &str>; 33] = {
    use ElementType::*;
    [
        Ok(Bool), Ok(I8), Ok(I16), Ok(I32), Ok(I64), Ok(U8), Ok(U16), Ok(U32), Ok(U64), Ok(F16), Ok(F32), Ok(F64),
        Ok(BF16), Ok(C64), Ok(C128), Ok(F8E5M2), Ok(F8E4M3FN), Ok(F8E4M3B11FNUZ), Ok(F8E5M2FNUZ), Ok(F8E4M3FNUZ),
        Ok(I4), Ok(U4), Err("token"), Ok(I2), Ok(U2), Ok(F8E4M3), Ok(F8E3M4), Ok(F8E8M0FNU), Ok(F4E2M1FN),
        Err("int1"), Err("uint1"), Ok(F6E2M3FN), Ok(F6E3M2FN),
    ]
};

pub fn element_type(code: i32) -> Result<ElementType> {
    let name = match ELEMENT_TYPES.get((code as usize).wrapping_sub(1)) {
        Some(&Ok(element)) => return Ok(element),
        Some(&Err(name)) => name.to_owned(),
        None => format!("number {code}"),
    };
    Err(Error::new(Code::Unimplemented, format!("thunkrt does not support the element type {name}")))
}

/// The `PJRT_Buffer_Type`, which is `INVALID` for a type that it lacks.
pub fn type_code(element: ElementType) -> i32 {
    ELEMENT_TYPES.iter().position(|&known| known == Ok(element)).map_or(0, |index| index as i32 + 1)
}

#[repr(C)]
pub struct NamedValue {
    header: Header,
    name: Text,
    kind: i32,
    value: Value,
    value_size: usize,
}

// SAFETY: the values that are made here point only at constants.
unsafe impl Sync for NamedValue {}

#[repr(C)]
union Value {
    integer: i64,
    integers: Lent<i64>,
    text: *const u8,
}

/// A [`NamedValue`] from the caller.
#[repr(C)]
pub struct Setting {
    header: Header,
    name: List<u8>,
    kind: i32,
    value: Value,
    value_size: usize,
}

impl Setting {
    pub fn name(&self) -> &str {
        str::from_utf8(self.name.get()).unwrap_or_default()
    }

    pub fn integer(&self) -> Option<i64> {
        match self.kind {
            // SAFETY: the kind says which field is set.
            NamedValue::INT64 => Some(unsafe { self.value.integer }),
            _ => None,
        }
    }

    pub fn text(&self) -> Option<&str> {
        if self.kind != NamedValue::STRING {
            return None;
        }
        // SAFETY: the kind says which field is set, and the caller's string lasts as long as its setting.
        str::from_utf8(unsafe { super::slice_or_empty(self.value.text, self.value_size) }).ok()
    }
}

impl NamedValue {
    const STRING: i32 = 0;
    const INT64: i32 = 1;
    const INT64_LIST: i32 = 2;

    const fn new(name: &'static str, kind: i32, value: Value, value_size: usize) -> Self {
        Self { header: Header::of::<Self>(), name: Text::new(name.as_bytes()), kind, value, value_size }
    }

    pub const fn integer(name: &'static str, integer: i64) -> Self {
        Self::new(name, Self::INT64, Value { integer }, 1)
    }

    pub const fn integers(name: &'static str, values: &'static [i64]) -> Self {
        Self::new(name, Self::INT64_LIST, Value { integers: Lent::new(values.as_ptr()) }, values.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_element_type_has_a_code_and_the_others_are_named() {
        for &element in ElementType::ALL {
            assert_eq!(element_type(type_code(element)).unwrap(), element);
        }
        assert!(element_type(30).unwrap_err().to_string().ends_with(" int1"));
        assert!(element_type(0).unwrap_err().to_string().ends_with("number 0"));
        assert!(element_type(-1).unwrap_err().to_string().ends_with("number -1"));
    }
}
