//! Sums of products: dense and sparse dots, convolution and the Fourier transform.

use std::f64::consts::TAU;

use num_complex::Complex64;

use super::array::{Array, assemble, indices, others, pick, position};
use super::movement::under_window;
use super::scalar::{complex, convert, from_complex, integer};
use crate::ops::packed_dot::{PANEL, WORD};
use crate::ops::{ConvolutionDimensions, DotDimensions, FftKind};
use crate::tensor::{Dims, ElementType, Scalar, Shape};

/// Sums in the widest type of the kind that the operands or the result need, and converts only the sum.
fn sum_of_products(operands: [&Array; 2], result: ElementType, pairs: impl Iterator<Item = [Scalar; 2]>) -> Scalar {
    let types = [operands[0].shape.element_type(), operands[1].shape.element_type(), result];
    let widened = |factor| complex(convert(factor, ElementType::C128));
    let sum = if types.iter().any(|element| element.is_complex()) {
        from_complex(ElementType::C128, pairs.map(|[a, b]| widened(a) * widened(b)).sum())
    } else if types.iter().any(|element| element.is_float()) {
        Scalar::from_float(ElementType::F64, pairs.fold(0.0, |sum, [a, b]| sum + widened(a).re * widened(b).re))
    } else {
        let sum = pairs.fold(0, |sum, [a, b]| integer(a).wrapping_mul(integer(b)).wrapping_add(sum));
        Scalar::from_integer(ElementType::I64, sum)
    };
    convert(sum, result)
}

pub(super) fn dot(lhs: &Array, rhs: &Array, dimensions: &DotDimensions, shape: &Shape) -> Array {
    let DotDimensions { lhs_batch, rhs_batch, lhs_contracting, rhs_contracting } = dimensions;
    let (lhs_rank, rhs_rank, contracted) = (lhs.shape.rank(), rhs.shape.rank(), pick(lhs.dims(), lhs_contracting));
    let (lhs_free, rhs_free) =
        (others(lhs_rank, &[lhs_batch, lhs_contracting]), others(rhs_rank, &[rhs_batch, rhs_contracting]));
    Array::by_index(shape, |index| {
        let (batch, free) = index.split_at(lhs_batch.len());
        let (row, column) = free.split_at(lhs_free.len());
        let pairs = indices(&contracted).map(|k| {
            [
                lhs.at(&assemble(lhs_rank, &[(lhs_batch, batch), (&lhs_free, row), (lhs_contracting, &k)])),
                rhs.at(&assemble(rhs_rank, &[(rhs_batch, batch), (&rhs_free, column), (rhs_contracting, &k)])),
            ]
        });
        sum_of_products([lhs, rhs], shape.element_type(), pairs)
    })
}

pub(super) fn sparse(operands: &[Array], shape: &Shape) -> Array {
    let [values, starts, positions, dense] = operands else { unreachable!("the shape rule asks for four operands") };
    let start = |row: usize| integer(starts.elements[row]).clamp(0, values.elements.len() as i128) as usize;
    Array::by_index(shape, |index| {
        let pairs = (start(index[0])..start(index[0] + 1)).filter_map(|entry| {
            let mut at = index.clone();
            at[0] = usize::try_from(integer(positions.elements[entry])).ok().filter(|&row| row < dense.dims()[0])?;
            Some([values.elements[entry], dense.at(&at)])
        });
        sum_of_products([values, dense], shape.element_type(), pairs)
    })
}

pub(super) fn packed_dot(operands: &[Array], shape: &Shape) -> Array {
    let [lhs, codes, scales, zeros] = [0, 1, 2, 3].map(|position| &operands[position]);
    let (depth, blocks) = (lhs.dims()[1], scales.dims()[1]);
    Array::by_index(shape, |index| {
        let (panel, lane) = (index[1] / PANEL, index[1] % PANEL);
        let pairs = (0..depth).map(|k| {
            let code = integer(codes.at(&[panel, k / WORD, lane])) >> (4 * (k % WORD)) & 15;
            let block = position(scales.dims(), &[panel, k / (depth / blocks), lane]);
            let steps = code - integer(zeros.elements[block % zeros.elements.len()]);
            let weight = steps as f64 * complex(scales.elements[block]).re;
            [lhs.at(&[index[0], k]), Scalar::from_float(ElementType::F64, weight)]
        });
        sum_of_products([lhs, scales], shape.element_type(), pairs)
    })
}

pub(super) fn convolution(input: &Array, kernel: &Array, dimensions: &ConvolutionDimensions, shape: &Shape) -> Array {
    let ConvolutionDimensions { window, feature_groups, batch_groups, .. } = dimensions;
    let (rank, kernel_dims) = (shape.rank(), pick(kernel.dims(), &dimensions.kernel));
    let (spatial, batches) = (pick(input.dims(), &dimensions.input[2..]), shape.dims()[dimensions.output[0]]);
    Array::by_index(shape, |index| {
        let output = pick(&index, &dimensions.output);
        let group = |groups: &usize| output[1] / (kernel_dims[0] / groups);
        let pairs = indices(&kernel_dims[1..]).map(|tap| {
            let (feature, offset) = (tap[0], &tap[1..]);
            let leading = [group(batch_groups) * batches + output[0], group(feature_groups) * kernel_dims[1] + feature];
            let source = under_window(window, &spatial, &output[2..], offset).map(|at| {
                input.at(&assemble(rank, &[(&dimensions.input[..2], &leading), (&dimensions.input[2..], &at)]))
            });
            let flipped = window.iter().zip(offset).map(|(w, &at)| if w.reversed { w.size - 1 - at } else { at });
            let weight: Dims = [output[1], feature].into_iter().chain(flipped).collect();
            [
                source.unwrap_or(Scalar::zero(shape.element_type())),
                kernel.at(&assemble(rank, &[(&dimensions.kernel, &weight)])),
            ]
        });
        sum_of_products([input, kernel], shape.element_type(), pairs)
    })
}

pub(super) fn fft(input: &Array, kind: FftKind, lengths: &[usize], shape: &Shape) -> Array {
    let (first, last) = (shape.rank() - lengths.len(), shape.rank() - 1);
    let inverse = matches!(kind, FftKind::Inverse | FftKind::ComplexToReal);
    let mut dims = Dims::from_slice(input.dims());
    let mut values: Vec<Complex64> = input.elements.iter().map(|&scalar| complex(scalar)).collect();
    for (dimension, &len) in (first..).zip(lengths) {
        let mut next_dims = dims.clone();
        next_dims[dimension] = shape.dims()[dimension];
        let transform = |mut index: Dims| {
            let frequency = index[dimension];
            let term = |step: usize| {
                // The half of a real signal's spectrum that is not stored mirrors the other.
                let is_mirrored = dimension == last && step >= dims[dimension];
                index[dimension] = if is_mirrored { len - step } else { step };
                let value = values[position(&dims, &index)];
                let angle = TAU * (frequency * step % len) as f64 / len as f64;
                (if is_mirrored { value.conj() } else { value }) * Complex64::cis(if inverse { angle } else { -angle })
            };
            (0..len).map(term).sum::<Complex64>() / if inverse { len as f64 } else { 1.0 }
        };
        values = indices(&next_dims).map(transform).collect();
        dims = next_dims;
    }
    Array::by_position(shape, |position| from_complex(shape.element_type(), values[position]))
}
