//! NumPy's default types are twice as wide as JAX's, and JAX narrows such arrays when a function is called.

use std::fmt::Display;

use anyhow::{Result, bail, ensure};
use thunkrt::tensor::{Element, ElementType, Shape, Tensor};

use super::element_at;

/// Converts an array to `wanted` if JAX would, and else leaves it as it is. A warning starts with `what`.
pub fn narrow(wide: Tensor, wanted: ElementType, what: &str) -> Result<Tensor> {
    match (wide.shape().element_type(), wanted) {
        (ElementType::F64, ElementType::F32) | (ElementType::C128, ElementType::C64) => floats(&wide, wanted, what),
        (ElementType::I64, ElementType::I32) => integers::<i64, i32>(&wide),
        (ElementType::U64, ElementType::U32) => integers::<u64, u32>(&wide),
        _ => Ok(wide),
    }
}

/// Takes opaque bytes as elements of the type that is wanted, if NumPy saves that type so.
pub fn from_opaque(bytes: &Tensor, wanted: ElementType) -> Result<Tensor> {
    ensure!(wanted.is_small(), "expected {wanted}, found the dtype V1, as which NumPy saves types such as int4");
    Ok(Tensor::from_bytes(Shape::new(wanted, bytes.shape().dims())?, bytes.bytes())?)
}

fn floats(wide: &Tensor, wanted: ElementType, what: &str) -> Result<Tensor> {
    let dims = wide.shape().dims();
    let mut narrow = Tensor::zeros(Shape::new(wanted, dims)?)?;
    let (from, to) = (bytemuck::cast_slice::<_, f64>(wide.bytes()), bytemuck::cast_slice_mut(narrow.bytes_mut()));
    for (to, &from) in to.iter_mut().zip(from) {
        *to = from as f32;
    }
    // A huge bound often stands for none at all, so this is no error, here as in JAX.
    if let Some(part) = from.iter().zip(&*to).position(|(from, to)| from.is_finite() && to.is_infinite()) {
        let place = element_at(dims, if wanted.is_complex() { part / 2 } else { part });
        eprintln!("warning: {what}: {place} is {:e}, which is infinite in {wanted}", from[part]);
    }
    Ok(narrow)
}

fn integers<Wide: Element + Display, Narrow: Element + TryFrom<Wide>>(wide: &Tensor) -> Result<Tensor> {
    let dims = wide.shape().dims();
    let mut narrow = Tensor::zeros(Shape::new(Narrow::TYPE, dims)?)?;
    for (position, (to, &from)) in narrow.elements_mut()?.iter_mut().zip(wide.elements::<Wide>()?).enumerate() {
        let Ok(value) = Narrow::try_from(from) else {
            bail!("{} is {from}, which does not fit in {}", element_at(dims, position), Narrow::TYPE);
        };
        *to = value;
    }
    Ok(narrow)
}
