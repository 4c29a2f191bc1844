//! ONNX's element types, sizes and axes, and what a graph declares of its inputs and outputs.

use super::proto::{self, ValueInfo};
use crate::diagnostic::{Diagnostic, ensure};
use crate::import::{DeclaredPort, Dimension, Result};
use crate::tensor::{Dims, ElementType};

pub(super) fn element(code: i64) -> Result<ElementType> {
    use ElementType::*;
    let refusal = match code {
        1 => return Ok(F32),
        2 => return Ok(U8),
        3 => return Ok(I8),
        4 => return Ok(U16),
        5 => return Ok(I16),
        6 => return Ok(I32),
        7 => return Ok(I64),
        9 => return Ok(Bool),
        10 => return Ok(F16),
        11 => return Ok(F64),
        12 => return Ok(U32),
        13 => return Ok(U64),
        16 => return Ok(BF16),
        17..=22 => return Ok([F8E4M3FN, F8E4M3FNUZ, F8E5M2, F8E5M2FNUZ, U4, I4][code as usize - 17]),
        23..=28 => return Ok([F4E2M1FN, F8E8M0FNU, U2, I2, F6E2M3FN, F6E3M2FN][code as usize - 23]),
        8 => "strings are not supported: turn text into numbers before the model",
        14 | 15 => "complex tensors are not supported: keep the two parts along a last axis, as `DFT` does",
        _ => return Err(Diagnostic::new(format!("there is no element type {code}"))),
    };
    Err(Diagnostic::new(refusal))
}

/// A length, a stride or a count. Each is small enough that the product of two cannot overflow.
pub(super) fn size(number: i64) -> Result<usize> {
    ensure!((0..=i32::MAX.into()).contains(&number), "expected a size from 0 to {}, found {number}", i32::MAX);
    Ok(number as usize)
}

pub(super) fn sizes(numbers: &[i64]) -> Result<Dims> {
    numbers.iter().copied().map(size).collect()
}

/// A negative axis counts from the end.
pub(super) fn axis(number: i64, rank: usize) -> Result<usize> {
    ensure!((-(rank as i64)..rank as i64).contains(&number), "there is no axis {number} among {rank} axes");
    Ok(number.rem_euclid(rank as i64) as usize)
}

/// Axes that must differ from each other.
pub(super) fn axes(numbers: &[i64], rank: usize) -> Result<Dims> {
    let axes = numbers.iter().map(|&number| axis(number, rank)).collect::<Result<Dims>>()?;
    let mut seen = vec![false; rank];
    ensure!(!axes.iter().any(|&axis| std::mem::replace(&mut seen[axis], true)), "{numbers:?} names an axis twice");
    Ok(axes)
}

pub(super) fn port(info: &ValueInfo) -> Result<DeclaredPort> {
    let Some(tensor) = info.kind.as_ref().and_then(|kind| kind.tensor_type.as_ref()) else {
        return Err(Diagnostic::new("sequences, maps and optionals are not supported: make it a plain tensor"));
    };
    // Some exporters write −1 or `?` for a length that they do not know.
    let dimension = |given: &proto::Dimension| match given.dim_value.map(usize::try_from) {
        Some(Ok(len)) => Dimension::Fixed(len),
        _ if matches!(&*given.dim_param, "" | "?" | "-1" | "None") => Dimension::Unknown,
        _ => Dimension::Named(given.dim_param.clone()),
    };
    let dims = tensor.shape.as_ref().map(|shape| shape.dim.iter().map(dimension).collect());
    Ok(DeclaredPort { name: Some(info.name.clone()), element: element(tensor.elem_type.into())?, dims })
}
