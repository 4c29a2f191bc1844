//! Adapters from the plan's descriptions to the precompiled kernels. Each checks its shapes and types, since thunks
//! built by hand and saved files come this way too.

pub(super) mod convolution;
pub(super) mod copy;
pub(super) mod dot;
pub(super) mod fft;
pub(super) mod linalg;
pub(super) mod sort;

use std::fmt::Display;

use crate::plan::{Diagnostic, View};
use crate::tensor::{ElementType, Shape};

fn expect_dense(role: impl Display, view: &View) -> Result<(), Diagnostic> {
    if view.is_dense() { Ok(()) } else { Err(Diagnostic::new(format!("{role} must be dense and row-major"))) }
}

/// Checks that a view is dense, with this type and these dimensions.
fn expect_shape(role: impl Display, view: &View, element: ElementType, dims: &[usize]) -> Result<(), Diagnostic> {
    let expected = Shape::new(element, dims)?;
    if view.shape != expected {
        return Err(Diagnostic::new(format!("{role} must be {expected}, not {}", view.shape)));
    }
    expect_dense(role, view)
}
