//! Links a copy.

use std::sync::Arc;

use thunkrt_kernels::transpose::StridedCopy;

use crate::codegen::{Linker, Routine};
use crate::plan::{Diagnostic, View};

pub(crate) fn link(linker: &Linker<'_>, source: &View, target: &View) -> Result<Arc<dyn Routine>, Diagnostic> {
    let shape = &source.shape;
    super::expect_shape("the target of this copy", target, shape.element_type(), shape.dims())?;
    let strides: Vec<_> = source.strides.iter().map_while(|&stride| usize::try_from(stride).ok()).collect();
    if strides.len() != shape.rank() {
        return Err(Diagnostic::new(format!("{:?} are not strides of {shape}", source.strides)));
    }
    let copy = StridedCopy::new(shape.element_type(), shape.dims(), &strides, linker.isa);
    Ok(Arc::new(copy.map_err(|error| Diagnostic::new(error.to_string()))?))
}
