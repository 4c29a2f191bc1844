//! The `.safetensors` format.

use std::io::{Read, Write};

use anyhow::{Context, Result};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use thunkrt::Limits;
use thunkrt::tensor::{ElementType, Shape, Tensor};

use super::{Array, Borrowed, NotNumbers, Stored};

const TYPES: [(ElementType, Dtype); 19] = [
    (ElementType::Bool, Dtype::BOOL),
    (ElementType::I8, Dtype::I8),
    (ElementType::I16, Dtype::I16),
    (ElementType::I32, Dtype::I32),
    (ElementType::I64, Dtype::I64),
    (ElementType::U8, Dtype::U8),
    (ElementType::U16, Dtype::U16),
    (ElementType::U32, Dtype::U32),
    (ElementType::U64, Dtype::U64),
    (ElementType::F16, Dtype::F16),
    (ElementType::BF16, Dtype::BF16),
    (ElementType::F32, Dtype::F32),
    (ElementType::F64, Dtype::F64),
    (ElementType::C64, Dtype::C64),
    (ElementType::F8E4M3FN, Dtype::F8_E4M3),
    (ElementType::F8E4M3FNUZ, Dtype::F8_E4M3FNUZ),
    (ElementType::F8E5M2, Dtype::F8_E5M2),
    (ElementType::F8E5M2FNUZ, Dtype::F8_E5M2FNUZ),
    (ElementType::F8E8M0FNU, Dtype::F8_E8M0),
];

pub fn read(file: &mut dyn Read, limits: &Limits) -> Result<Vec<Array>> {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let mut views =
        SafeTensors::deserialize(&bytes).context("the .safetensors file is truncated or damaged")?.tensors();
    views.sort_by(|a, b| a.0.cmp(&b.0));
    let array = |(name, view): (String, TensorView<'_>)| {
        let Some(&(element, _)) = TYPES.iter().find(|(_, dtype)| *dtype == view.dtype()) else {
            let reason = NotNumbers(format!("the type {} is not supported", view.dtype()));
            return Ok(Array { tensor: Err(reason), name: Some(name) });
        };
        let shape = Shape::new(element, view.shape())?;
        limits.check_shape(&shape).with_context(|| name.clone())?;
        Ok(Array { tensor: Ok(Stored::Typed(Tensor::from_bytes(shape, view.data())?)), name: Some(name) })
    };
    views.into_iter().map(array).collect()
}

pub fn write(target: &mut dyn Write, arrays: &[Borrowed<'_>]) -> Result<()> {
    let mut views = Vec::new();
    for (number, Borrowed { name, shape, bytes }) in arrays.iter().enumerate() {
        let known = TYPES.iter().find(|(element, _)| *element == shape.element_type());
        let &(_, dtype) =
            known.with_context(|| format!(".safetensors cannot hold result {number}, {shape}: use .npz"))?;
        views.push((name, TensorView::new(dtype, shape.dims().to_vec(), bytes)?));
    }
    Ok(target.write_all(&safetensors::serialize(views, None)?)?)
}
