//! Links a copy.

use std::sync::Arc;

use thunkrt_kernels::transpose::StridedCopy;

use crate::codegen::{Linker, Routine};
use crate::plan::{Diagnostic, View};

pub(crate) fn link(linker: &Linker<'_>, source: &View, target: &View) -> Result<Arc<dyn Routine>, Diagnostic> {
    let shape = &source.shape;
    if *shape != target.shape {
        return Err(Diagnostic::new(format!("cannot copy {shape} to {}: the shapes differ", target.shape)));
    }
    if !target.is_dense() {
        return Err(Diagnostic::new("the target of a copy must be dense and row-major"));
    }
    let strides: Vec<_> = source.strides.iter().map_while(|&stride| usize::try_from(stride).ok()).collect();
    if strides.len() != shape.rank() {
        return Err(Diagnostic::new(format!("{:?} are not strides of {shape}", source.strides)));
    }
    let copy = StridedCopy::new(shape.element_type(), shape.dims(), &strides, linker.isa);
    Ok(Arc::new(copy.map_err(|error| Diagnostic::new(error.to_string()))?))
}
