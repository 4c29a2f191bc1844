//! Adapters from the plan's descriptions to the precompiled kernels.
//!
//! The linker has applied the op's shape rule before it calls one, so the adapters take the shapes as they find them.

#![forbid(unsafe_code)]

pub(super) mod convolution;
pub(super) mod copy;
pub(super) mod dot;
pub(super) mod fft;
pub(super) mod linalg;
pub(super) mod packed_dot;
pub(super) mod sort;
pub(super) mod sparse;
mod top_k;

use std::sync::Arc;

use crate::codegen::{Linker, Routine};
use crate::diagnostic::Diagnostic;
use crate::ops::LibraryOp;
use crate::plan::{LibraryCall, View};

pub(super) fn link(linker: &Linker<'_>, call: &LibraryCall) -> Result<Arc<dyn Routine>, Diagnostic> {
    let LibraryCall { op, operands, results } = call;
    match op {
        LibraryOp::TopK => top_k::link(&operands[0].shape, &results[0].shape),
        LibraryOp::PackedDot => linker.parts.packed_dot()?(call, linker.isa),
        LibraryOp::Fft { kind, lengths } => linker.parts.fft()?(*kind, lengths, &operands[0].shape),
        LibraryOp::Linalg(op) => linker.parts.linalg()?(*op, operands, linker.isa),
        LibraryOp::SparseProduct => linker.parts.sparse()?(operands, linker.isa),
    }
}

/// A view's strides as the kernels take them.
fn unsigned_strides(view: &View) -> Result<Vec<usize>, Diagnostic> {
    let strides: Vec<_> = view.strides.iter().map_while(|&stride| usize::try_from(stride).ok()).collect();
    if strides.len() != view.shape.rank() {
        return Err(Diagnostic::new(format!("{:?} are not strides of {}", view.strides, view.shape)));
    }
    Ok(strides)
}
