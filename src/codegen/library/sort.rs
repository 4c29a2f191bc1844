//! Links a sort or a top-k.

use std::sync::Arc;

use thunkrt_kernels::{sort, top_k};

use super::{expect_dense, expect_shape};
use crate::codegen::{Linker, Routine};
use crate::plan::{Diagnostic, Nest, Sort, SortOrder, TopK};
use crate::tensor::{Dims, ElementType};

pub(crate) fn link(linker: &mut Linker<'_>, sort: &Sort) -> Result<Arc<dyn Routine>, Diagnostic> {
    let dims = sort.operands.first().map_or(&[][..], |first| first.shape.dims());
    let elements: Vec<_> = sort.operands.iter().map(|operand| operand.shape.element_type()).collect();
    for (number, operand) in sort.operands.iter().enumerate() {
        expect_shape(format_args!("operand {number} of a sort"), operand, elements[number], dims)?;
    }
    let order = match &sort.order {
        &SortOrder::Key { descending } => sort::Order::Key { descending },
        SortOrder::Comparator(nest) => {
            check_comparator(nest, &elements)?;
            sort::Order::Comparator(crate::codegen::nest::link(nest, linker)?)
        }
    };
    let routine = sort::Sort::new(&elements, dims, sort.dimension, order);
    Ok(Arc::new(routine.map_err(|error| Diagnostic::new(format!("cannot sort: {error}")))?))
}

/// Each of a comparator's slots holds one element, and only the last may be written.
fn check_comparator(nest: &Nest, operands: &[ElementType]) -> Result<(), Diagnostic> {
    let reads_elements = nest.loads().all(|(access, element)| {
        operands.get(access.slot / 2) == Some(&element) && access.span(&nest.extents, element) == (0..element.size())
    });
    let writes_answer = nest.stores.iter().all(|store| {
        let element = nest.element_of(store.value);
        (store.target.slot, element) == (2 * operands.len(), ElementType::Bool)
            && store.target.span(&nest.extents, element) == (0..1)
    });
    if nest.points() == 1 && reads_elements && writes_answer {
        return Ok(());
    }
    Err(Diagnostic::new("a sort's comparator must read two elements of each operand and write one predicate"))
}

pub(crate) fn link_top_k(top: &TopK) -> Result<Arc<dyn Routine>, Diagnostic> {
    let element = top.input.shape.element_type();
    let Some((&len, batch)) = top.input.shape.dims().split_last() else {
        return Err(Diagnostic::new("the operand of a top-k needs at least one dimension"));
    };
    let k = top.values.shape.dims().last().copied().unwrap_or(1);
    let dims: Dims = batch.iter().copied().chain([k]).collect();
    expect_dense("the operand of a top-k", &top.input)?;
    expect_shape("the values of a top-k", &top.values, element, &dims)?;
    expect_shape("the positions of a top-k", &top.indices, ElementType::I32, &dims)?;
    let routine = top_k::TopK::new(element, batch.iter().product(), len, k);
    Ok(Arc::new(routine.map_err(|error| Diagnostic::new(format!("top-k: {error}")))?))
}
