//! Sorts, by a plain key or by a comparator.

use std::ops::Range;
use std::sync::Arc;

use thunkrt_kernels::sort::{Order, Sort};

use crate::Error;
use crate::codegen::{Memory, Routine, Scratch, Stage};
use crate::tensor::{Element, ElementType};
use crate::thunk::internals::one_step::check_apart;
use crate::thunk::views::is_viewed_as;
use crate::thunk::{Buffer, CodeThunk, Thunk, ThunkKind};

/// Which end of a sorted line the least key goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SortDirection {
    /// The least comes first.
    Ascending,
    /// The greatest comes first.
    Descending,
}

/// Sorts each line along `dimension` in place by the first operand, and gives the others the same permutation.
///
/// Floats are in their total order: −NaN, −∞, …, −0, +0, …, +∞, +NaN. The sort is stable, which also serves when
/// stability is not needed. A negative dimension counts from the end.
///
/// # Errors
///
/// If there is no operand or no such dimension, the operands differ in dimensions or layout or overlap, or the key is
/// complex.
pub fn sort(operands: &[Buffer], dimension: isize, direction: SortDirection) -> Result<impl Thunk + use<>, Error> {
    sort_thunk(operands, dimension, Order::Key { descending: direction == SortDirection::Descending })
}

/// As [`sort`], in the order that `comes_first` gives. If that is not a strict weak order, each line still ends up as
/// some permutation of itself.
///
/// # Errors
///
/// As for [`sort`], but any element type serves.
pub fn sort_by<F>(operands: &[Buffer], dimension: isize, comes_first: F) -> Result<impl Thunk + use<F>, Error>
where
    F: Fn(&Comparands<'_>) -> bool + Send + Sync + 'static,
{
    sort_thunk(
        operands,
        dimension,
        Order::Comparator(Arc::new(Comparator { elements: elements(operands), comes_first })),
    )
}

fn elements(operands: &[Buffer]) -> Vec<ElementType> {
    operands.iter().map(|operand| operand.shape().element_type()).collect()
}

fn sort_thunk(operands: &[Buffer], dimension: isize, order: Order) -> Result<CodeThunk, Error> {
    let first = operands.first().ok_or_else(|| Error::thunk("a sort needs at least one operand"))?;
    let differs = |other: &Buffer| (other.shape().dims(), other.layout()) != (first.shape().dims(), first.layout());
    if let Some(index) = operands.iter().position(differs) {
        return Err(Error::thunk(format!(
            "operand {index} of the sort differs from the first in dimensions or layout"
        )));
    }
    let rank = first.shape().rank();
    let axis = if dimension < 0 { rank.checked_add_signed(dimension) } else { Some(dimension.unsigned_abs()) };
    let Some(axis) = axis.filter(|&axis| axis < rank) else {
        return Err(Error::thunk(format!("{} has no dimension {dimension} to sort", first.shape())));
    };
    check_apart(ThunkKind::Sort, &[], operands)?;
    let routine = Sort::new(&elements(operands), first.in_order_of(first)?.shape().dims(), first.depth_of(axis), order)
        .map_err(|error| Error::thunk(format!("cannot sort: {error}")))?;
    Ok(CodeThunk::of_routine(ThunkKind::Sort, Arc::new(routine), &[], operands))
}

/// Two positions of a line that is being sorted.
#[derive(Debug)]
pub struct Comparands<'a> {
    elements: &'a [ElementType],
    /// The left and the right element of each operand in turn.
    pointers: &'a [*mut u8],
}

impl Comparands<'_> {
    /// The left and the right element of an operand. Predicates are viewed as `u8`.
    ///
    /// # Panics
    ///
    /// If there is no such operand, or its elements are not `T`. That fails the run.
    #[inline]
    pub fn get<T: Element>(&self, operand: usize) -> (T, T) {
        let element = self.elements[operand];
        assert!(is_viewed_as::<T>(element), "operand {operand} of the sort holds {element}, not {}", T::TYPE);
        // SAFETY: each of these points at one element of this type, which nobody writes during the comparison.
        let read = |side: usize| unsafe { self.pointers[2 * operand + side].cast::<T>().read_unaligned() };
        (read(0), read(1))
    }
}

struct Comparator<F> {
    elements: Vec<ElementType>,
    comes_first: F,
}

impl<F: Fn(&Comparands<'_>) -> bool + Send + Sync> Routine for Comparator<F> {
    fn stages(&self) -> &[Stage] {
        &[Stage { chunks: 1, nanoseconds: 5 }]
    }

    fn scratch(&self) -> Scratch {
        Scratch::default()
    }

    unsafe fn run(&self, _: usize, _: Range<usize>, memory: Memory) {
        let count = 2 * self.elements.len();
        // SAFETY: a sort gives its comparator two pointers for each operand, and then one to a byte for the answer.
        unsafe {
            let pointers = std::slice::from_raw_parts(memory.buffers, count);
            **memory.buffers.add(count) =
                u8::from((self.comes_first)(&Comparands { elements: &self.elements, pointers }));
        }
    }
}
