//! Matrix products of any rank.

use super::shapes::are_dimensions;
use crate::diagnostic::{Diagnostic, ensure};
use crate::tensor::{Dims, Shape};

/// As in `dot_general`. The result's dimensions are the batch, then the left's free ones, then the right's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "compiler", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct DotDimensions {
    pub lhs_batch: Dims,
    pub rhs_batch: Dims,
    pub lhs_contracting: Dims,
    pub rhs_contracting: Dims,
}

impl DotDimensions {
    /// The shape rule. The element types are the kernel's to check, since the IR allows more of them than a plan does.
    pub(crate) fn check(&self, lhs: &Shape, rhs: &Shape, result: &Shape) -> Result<(), Diagnostic> {
        let [batch, contracted, rows] = sizes_by_role(lhs, &self.lhs_batch, &self.lhs_contracting)?;
        let [rhs_batch, rhs_contracted, columns] = sizes_by_role(rhs, &self.rhs_batch, &self.rhs_contracting)?;
        ensure!(batch == rhs_batch, "the batching dimensions have sizes {batch:?} and {rhs_batch:?}");
        ensure!(
            contracted == rhs_contracted,
            "the contracting dimensions have sizes {contracted:?} and {rhs_contracted:?}"
        );
        let dims: Dims = batch.into_iter().chain(rows).chain(columns).collect();
        ensure!(result.dims() == &dims[..], "the result should be {}", Shape::new(result.element_type(), &dims)?);
        Ok(())
    }

    /// How many products each element of the result sums.
    pub(crate) fn depth(&self, lhs: &Shape) -> usize {
        let contracted = self.lhs_contracting.iter().filter_map(|&dimension| lhs.dims().get(dimension));
        contracted.fold(1, |depth, &size| size.saturating_mul(depth))
    }
}

/// The sizes of an operand's batch dimensions, of its contracting ones, and of the rest.
fn sizes_by_role(operand: &Shape, batch: &Dims, contracting: &Dims) -> Result<[Dims; 3], Diagnostic> {
    let distinct = are_dimensions(batch.iter().chain(contracting), operand.rank());
    ensure!(distinct, "the batching and contracting dimensions must be distinct dimensions of {operand}");
    let is_free = |dimension: &usize| !batch.contains(dimension) && !contracting.contains(dimension);
    let free: Dims = (0..operand.rank()).filter(is_free).collect();
    let sizes = |dimensions: &Dims| dimensions.iter().map(|&dimension| operand.dims()[dimension]).collect();
    Ok([batch, contracting, &free].map(sizes))
}

/// About how long a dot or a convolution takes on one thread, if each element of `result` sums `depth` products.
/// `bytes` is the size of all that it reads and writes.
pub(crate) fn product_nanoseconds([lhs, result]: [&Shape; 2], depth: usize, bytes: u64, vector_bytes: usize) -> u64 {
    // In a nanosecond a core does about four vectors of multiply-adds, or moves 64 bytes. A lane takes two bytes or more at once.
    let depth = if lhs.element_type().size() == 1 { depth.div_ceil(2) } else { depth };
    (result.byte_len() as u64).saturating_mul(depth as u64) / (4 * vector_bytes as u64) + bytes / 64 + 10
}

/// What a dot or a convolution can apply to its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Activation {
    /// The maximum with zero, which keeps NaN.
    Relu,
}
