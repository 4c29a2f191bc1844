//! Links a product with 4-bit weights.

#![forbid(unsafe_code)]

use std::sync::Arc;

use thunkrt_kernels::Isa;
use thunkrt_kernels::packed_dot::PackedDot;

use crate::codegen::Routine;
use crate::diagnostic::Diagnostic;
use crate::ops::packed_dot::sizes;
use crate::plan::LibraryCall;

pub(crate) fn link(call: &LibraryCall, isa: Isa) -> Result<Arc<dyn Routine>, Diagnostic> {
    let [operands, results] =
        [&call.operands, &call.results].map(|views| views.iter().map(|view| &view.shape).collect::<Vec<_>>());
    Ok(Arc::new(PackedDot::new(sizes(&operands, &results)?, isa)))
}
