//! Links a copy.

#![forbid(unsafe_code)]

use std::sync::Arc;

use thunkrt_kernels::transpose::StridedCopy;

use crate::codegen::{Linker, Routine};
use crate::diagnostic::Diagnostic;
use crate::plan::View;

pub(crate) fn link(linker: &Linker<'_>, source: &View) -> Result<Arc<dyn Routine>, Diagnostic> {
    let shape = &source.shape;
    let strides = super::unsigned_strides(source)?;
    let copy = StridedCopy::new(shape.element_type(), shape.dims(), &strides, linker.isa);
    Ok(Arc::new(copy.map_err(|error| Diagnostic::new(error.to_string()))?))
}
