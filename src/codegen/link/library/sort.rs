//! Links a sort.

#![forbid(unsafe_code)]

use std::sync::Arc;

use thunkrt_kernels::sort;

use crate::codegen::link::Tiered;
use crate::codegen::{Linker, Tier};
use crate::diagnostic::Diagnostic;
use crate::plan::{Nest, Sort, SortOrder};
use crate::tensor::ElementType;

pub(crate) fn link(linker: &mut Linker<'_>, sort: &Sort) -> Result<Tiered, Diagnostic> {
    let dims = sort.operands[0].shape.dims();
    let elements: Vec<_> = sort.operands.iter().map(|operand| operand.shape.element_type()).collect();
    let (order, tier) = match &sort.order {
        &SortOrder::Key { descending } => (sort::Order::Key { descending }, Tier::Kernel),
        SortOrder::Comparator(nest) => {
            check_comparator(nest, &elements)?;
            let (comparator, tier) = linker.nest(nest)?;
            (sort::Order::Comparator(comparator), tier)
        }
    };
    let routine = sort::Sort::new(&elements, dims, sort.dimension, order);
    Ok((Arc::new(routine.map_err(|error| Diagnostic::new(format!("cannot sort: {error}")))?), tier))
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
