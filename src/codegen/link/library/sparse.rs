//! Links a sparse product.

#![forbid(unsafe_code)]

use std::sync::Arc;

use thunkrt_kernels::Isa;
use thunkrt_kernels::sparse::{Sizes, SparseProduct};

use crate::codegen::Routine;
use crate::diagnostic::Diagnostic;
use crate::plan::View;

pub(crate) fn link(operands: &[View], isa: Isa) -> Result<Arc<dyn Routine>, Diagnostic> {
    let [values, starts, dense] = [0, 1, 3].map(|operand| &operands[operand].shape);
    let (depth, columns) = (dense.dims()[0], dense.dims().get(1).copied().unwrap_or(1));
    let sizes = Sizes { rows: starts.dims()[0] - 1, depth, entries: values.dims()[0], columns };
    let element = values.element_type();
    let routine = SparseProduct::new(element, starts.element_type(), sizes, isa);
    Ok(Arc::new(routine.ok_or_else(|| Diagnostic::new(format!("there is no sparse product of {element}")))?))
}
