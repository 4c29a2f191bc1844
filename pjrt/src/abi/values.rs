//! Named values and element types.

use thunkrt::tensor::ElementType;

use super::{Header, Lent, List, Text};
use crate::error::{Code, Error, Result};

/// The types that thunkrt has, in the order of `PJRT_Buffer_Type`, which numbers them from 1.
const ELEMENT_TYPES: [ElementType; 15] = {
    use ElementType::*;
    [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, F32, F64, BF16, C64, C128]
};

/// The rest of `PJRT_Buffer_Type`, under JAX's names.
const OTHER_TYPES: &str = "float8_e5m2 float8_e4m3fn float8_e4m3b11fnuz float8_e5m2fnuz float8_e4m3fnuz int4 uint4 token \
    int2 uint2 float8_e4m3 float8_e3m4 float8_e8m0fnu float4_e2m1fn int1 uint1 float6_e2m3fn float6_e3m2fn";

pub fn element_type(code: i32) -> Result<ElementType> {
    let index = (code as usize).wrapping_sub(1);
    ELEMENT_TYPES.get(index).copied().ok_or_else(|| {
        let name = OTHER_TYPES.split(' ').nth(index - ELEMENT_TYPES.len());
        let name = name.map_or_else(|| format!("number {code}"), str::to_owned);
        Error::new(Code::Unimplemented, format!("thunkrt does not support the element type {name}"))
    })
}

/// The `PJRT_Buffer_Type`, which is `INVALID` for a type that it lacks.
pub fn type_code(element: ElementType) -> i32 {
    ELEMENT_TYPES.iter().position(|&known| known == element).map_or(0, |index| index as i32 + 1)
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
        assert!(element_type(21).unwrap_err().to_string().ends_with(" int4"));
        assert!(element_type(0).unwrap_err().to_string().ends_with("number 0"));
        assert!(element_type(-1).unwrap_err().to_string().ends_with("number -1"));
    }
}
