//! Links a top-k.

#![forbid(unsafe_code)]

use std::sync::Arc;

use thunkrt_kernels::top_k::TopK;

use crate::codegen::Routine;
use crate::diagnostic::Diagnostic;
use crate::tensor::Shape;

pub(super) fn link(input: &Shape, values: &Shape) -> Result<Arc<dyn Routine>, Diagnostic> {
    let last = input.rank() - 1;
    let (rows, len, k) = (input.dims()[..last].iter().product(), input.dims()[last], values.dims()[last]);
    let routine = TopK::new(input.element_type(), rows, len, k);
    Ok(Arc::new(routine.map_err(|error| Diagnostic::new(format!("top-k: {error}")))?))
}
