//! Links a matrix product.

#![forbid(unsafe_code)]

use std::sync::Arc;

use thunkrt_kernels::{Activation, Dot, DotDimensions, Layout, ProductError, ProductOptions};

use crate::codegen::{Linker, Routine};
use crate::diagnostic::Diagnostic;
use crate::ops;
use crate::plan::{self, Epilogue, View};

/// `Dot::new`, or a planner that knows fewer types.
type Planner = fn(&Layout, &Layout, &Layout, &DotDimensions, &ProductOptions<'_>) -> Result<Dot, ProductError>;

pub(crate) fn link(linker: &Linker<'_>, dot: &plan::Dot, planner: Planner) -> Result<Arc<dyn Routine>, Diagnostic> {
    let ops::DotDimensions { lhs_batch, rhs_batch, lhs_contracting, rhs_contracting } = &dot.dimensions;
    let mut dimensions = DotDimensions::new();
    for (&lhs, &rhs) in lhs_batch.iter().zip(rhs_batch) {
        dimensions = dimensions.batch(lhs, rhs);
    }
    for (&lhs, &rhs) in lhs_contracting.iter().zip(rhs_contracting) {
        dimensions = dimensions.contract(lhs, rhs);
    }
    let options = options(linker, [&dot.lhs, &dot.rhs], &dot.epilogue)?;
    let routine = planner(&layout(&dot.lhs)?, &layout(&dot.rhs)?, &layout(&dot.output)?, &dimensions, &options);
    Ok(Arc::new(routine.map_err(|error| Diagnostic::new(format!("cannot plan this dot: {error}")))?))
}

pub(super) fn layout(view: &View) -> Result<Layout, Diagnostic> {
    let strides = super::unsigned_strides(view)?;
    Ok(Layout::strided(view.shape.element_type(), view.shape.dims(), &strides))
}

pub(super) fn options<'plan>(
    linker: &Linker<'plan>,
    operands: [&View; 2],
    epilogue: &Epilogue,
) -> Result<ProductOptions<'plan>, Diagnostic> {
    let (elements, constants) = (
        operands.map(|view| view.shape.element_type()),
        operands.map(|view| linker.constant(view).filter(|_| linker.packs_constants)),
    );
    let mut options = ProductOptions::new().isa(linker.isa).constant_bytes(elements, constants);
    if let Some(scale) = epilogue.scale {
        options =
            options.scale(scale.float().ok_or_else(|| Diagnostic::new("the scale of a product must be a real float"))?);
    }
    if let Some(bias) = &epilogue.bias {
        options = options.bias(layout(bias)?);
    }
    Ok(match epilogue.activation {
        Some(ops::Activation::Relu) => options.activation(Activation::Relu),
        None => options,
    })
}
