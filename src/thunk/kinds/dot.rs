//! Matrix products.

#![forbid(unsafe_code)]

use crate::Error;
use crate::ops;
use crate::plan::{self, Epilogue, Work};
use crate::thunk::internals::one_step::OneStep;
use crate::thunk::{Buffer, Thunk};

/// Which dimensions of a dot's operands pair up. The result has the batch dimensions, then the left operand's other
/// ones, then the right's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DotDimensions(pub(in crate::thunk) ops::DotDimensions);

impl DotDimensions {
    /// No pairs yet, which is an outer product.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a pair of dimensions to sum over. A plain matrix product is `contract(1, 0)`.
    #[must_use]
    pub fn contract(mut self, lhs: usize, rhs: usize) -> Self {
        self.0.lhs_contracting.push(lhs);
        self.0.rhs_contracting.push(rhs);
        self
    }

    /// Adds a pair of batch dimensions.
    #[must_use]
    pub fn batch(mut self, lhs: usize, rhs: usize) -> Self {
        self.0.lhs_batch.push(lhs);
        self.0.rhs_batch.push(rhs);
        self
    }

    /// The contracted dimensions of the left operand and of the right.
    pub fn contracted(&self) -> [&[usize]; 2] {
        [&self.0.lhs_contracting, &self.0.rhs_contracting]
    }

    /// The batch dimensions of the left operand and of the right.
    pub fn batched(&self) -> [&[usize]; 2] {
        [&self.0.lhs_batch, &self.0.rhs_batch]
    }
}

/// Multiplies tensors of any rank and layout, as StableHLO's `dot_general` does.
///
/// The operands have one element type. So has the output, or `i32` for 8-bit operands, or `f32` for 16-bit floats.
///
/// # Errors
///
/// If the types, the paired sizes or the output's shape do not agree, or the output overlaps an operand.
pub fn dot(
    lhs: &Buffer,
    rhs: &Buffer,
    output: &Buffer,
    dimensions: DotDimensions,
) -> Result<impl Thunk + use<>, Error> {
    let mut step = OneStep::default();
    let [lhs, rhs, output] = [lhs, rhs, output].map(|buffer| step.view(buffer));
    step.link(Work::Dot(Box::new(plan::Dot {
        lhs,
        rhs,
        output,
        dimensions: dimensions.0,
        epilogue: Epilogue::default(),
    })))
}
