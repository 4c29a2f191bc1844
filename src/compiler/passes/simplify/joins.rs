//! Reads the parts of a concatenation in place of the whole. A streaming model joins a long cache to a few new
//! samples, and then uses little of the result.

use smallvec::smallvec;

use super::Simplifier;
use super::arithmetic::Simpler;
use crate::ir::{Instruction, Op, Value, Values};
use crate::ops::{ConvolutionDimensions, WindowDimension};
use crate::tensor::{Dims, Shape};

/// Each tap of a dilated window becomes a slice, so there must be few.
const MOST_TAPS: usize = 8;

/// How many times longer than what a tap reads the gap to the next must be.
const LEAST_GAP: usize = 4;

impl Simplifier<'_> {
    /// A slice of a concatenation, as a concatenation of the slices of at most `most_parts` of its parts.
    pub(super) fn slice_of_parts(&mut self, op: &Op, whole: Value, dims: &[usize], most_parts: usize) -> Simpler {
        let (Op::Slice { starts, strides }, Some(&Instruction { op: Op::Concatenate { dimension }, ref operands, .. })) =
            (op, self.definition(whole))
        else {
            return Ok(None);
        };
        let (start, stride) = (starts[dimension], strides[dimension]);
        let taken_before = |position: usize| position.saturating_sub(start).div_ceil(stride).min(dims[dimension]);
        let (mut pieces, mut offset) = (Vec::new(), 0);
        for &part in operands {
            let end = offset + self.shape(part).dims()[dimension];
            let taken = taken_before(offset)..taken_before(end);
            pieces.extend((!taken.is_empty()).then(|| (part, start + taken.start * stride - offset, taken.len())));
            offset = end;
        }
        if !(1..=most_parts).contains(&pieces.len()) {
            return Ok(None);
        }
        let mut slices = Values::new();
        for (part, first, len) in pieces {
            let (mut starts, mut dims) = (starts.clone(), Dims::from_slice(dims));
            (starts[dimension], dims[dimension]) = (first, len);
            slices.push(self.rearrange(Op::Slice { starts, strides: strides.clone() }, &[part], &dims)?);
        }
        self.rearrange(Op::Concatenate { dimension }, &slices, dims).map(Some)
    }

    /// Gives a widely dilated convolution of a concatenation only the stretches that its taps read.
    pub(super) fn without_gaps(&mut self, roles: &ConvolutionDimensions, operands: &[Value], shape: &Shape) -> Simpler {
        let Some(&Instruction { op: Op::Concatenate { dimension }, .. }) = self.definition(operands[0]) else {
            return Ok(None);
        };
        let Some(axis) = roles.input[2..].iter().position(|&dim| dim == dimension).filter(|_| !shape.is_empty()) else {
            return Ok(None);
        };
        let WindowDimension { size, stride, padding, input_dilation, window_dilation, .. } = roles.window[axis];
        let stretch = (shape.dims()[roles.output[2 + axis]] - 1).saturating_mul(stride).saturating_add(1);
        let is_plain = (padding, input_dilation) == ((0, 0), 1) && (2..=MOST_TAPS).contains(&size);
        if !is_plain || window_dilation / LEAST_GAP < stretch {
            return Ok(None);
        }
        let (mut dims, mut stretches) = (Dims::from_slice(self.shape(operands[0]).dims()), Values::new());
        dims[dimension] = stretch;
        for tap in 0..size {
            let mut starts: Dims = smallvec![0; dims.len()];
            starts[dimension] = tap * window_dilation;
            stretches.push(self.slice(operands[0], starts, &dims)?);
        }
        dims[dimension] *= size;
        let (input, mut roles) = (self.rearrange(Op::Concatenate { dimension }, &stretches, &dims)?, roles.clone());
        roles.window[axis].window_dilation = stretch;
        self.emit(Op::Convolution(Box::new(roles)), &[input, operands[1]], shape.clone()).map(Some)
    }
}
