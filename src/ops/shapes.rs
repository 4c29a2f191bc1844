//! What the shape rules have in common.

use smallvec::SmallVec;

use crate::diagnostic::{Diagnostic, ensure};
use crate::tensor::{ElementType, Shape};

/// Whether these are distinct dimensions of a tensor of this rank.
pub(crate) fn are_dimensions<'a>(dimensions: impl IntoIterator<Item = &'a usize>, rank: usize) -> bool {
    let mut seen = SmallVec::<[bool; 16]>::from_elem(false, rank);
    dimensions.into_iter().all(|&dimension| dimension < rank && !std::mem::replace(&mut seen[dimension], true))
}

/// Shapes for a message, with commas between them.
pub(crate) fn list<'a>(shapes: impl IntoIterator<Item = &'a Shape>) -> String {
    shapes.into_iter().map(Shape::to_string).collect::<Vec<_>>().join(", ")
}

/// Checks that a tensor has this type and these dimensions. `role` names it in the message.
pub(crate) fn expect_shape(role: &str, found: &Shape, element: ElementType, dims: &[usize]) -> Result<(), Diagnostic> {
    let fits = found.element_type() == element && found.dims() == dims;
    ensure!(fits, "{role} must be {}, not {found}", Shape::new(element, dims)?);
    Ok(())
}

/// The complex type of the same precision, for the ops that take single and double precision only.
pub(super) fn complex_of(element: ElementType) -> Result<ElementType, Diagnostic> {
    match element.real() {
        ElementType::F32 => Ok(ElementType::C64),
        ElementType::F64 => Ok(ElementType::C128),
        _ => Err(Diagnostic::new(format!("it is not defined on {element}: convert to f32 or f64"))),
    }
}
