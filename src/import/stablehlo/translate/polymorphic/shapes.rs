//! The dimensions of an op's results, where its types leave some open. The verifier checks them afterwards.

use super::custom_calls;
use crate::diagnostic::Diagnostic;
use crate::import::Result;
use crate::import::stablehlo::translate::node::{OpNode, constant_sizes, naturals};
use crate::import::stablehlo::translate::{indexing, products, window};
use crate::ir::{Emitter, Gather, Op, Value, ensure, known_integers};
use crate::ops::WindowDimension;
use crate::tensor::{BinaryOp, Dims, Shape};

/// Replaces the shapes of a node's results, in which each open dimension has a stand-in.
pub(in crate::import::stablehlo::translate) fn infer(emitter: &Emitter, node: &mut OpNode<'_>) -> Result<()> {
    let Some(results) = dims_of_results(emitter, node)? else { return Ok(()) };
    ensure!(results.len() == node.shapes.len(), "it has {} results, not {}", results.len(), node.shapes.len());
    for (shape, dims) in node.shapes.iter_mut().zip(results) {
        *shape = Shape::new(shape.element_type(), &dims)?;
    }
    Ok(())
}

/// `None` if the op's translation works its shapes out itself.
fn dims_of_results(emitter: &Emitter, node: &OpNode<'_>) -> Result<Option<Vec<Dims>>> {
    let operand = |position: usize| {
        node.operands.get(position).copied().ok_or_else(|| Diagnostic::new(format!("it lacks operand {position}")))
    };
    let dims = |position| operand(position).map(|operand| emitter.dims(operand));
    let of_each = match node.operation.kind {
        "call" | "composite" | "case" | "if" | "tuple" | "get_tuple_element" | "optimization_barrier" => {
            return Ok(None);
        }
        "slice" | "pad" | "dynamic_pad" | "chlo.top_k" => return Ok(None),
        "while" => return Ok(Some(node.operands.iter().map(|&operand| emitter.dims(operand)).collect())),
        "custom_call" => return custom_calls::dims_of_results(emitter, node),
        "dynamic_broadcast_in_dim" | "dynamic_reshape" => sizes(emitter, operand(1)?)?,
        "dynamic_iota" => sizes(emitter, operand(0)?)?,
        "rng" => sizes(emitter, operand(2)?)?,
        "broadcast" => node.dims("broadcast_sizes")?.into_iter().chain(dims(0)?).collect(),
        "transpose" => lengths(emitter, operand(0)?, &node.dims("permutation")?)?,
        "concatenate" => concatenated(emitter, node)?,
        "real_dynamic_slice" => sliced(emitter, node.operands()?)?,
        "reduce" => without(dims(0)?, &node.dims("dimensions")?),
        "reduce_window" => window_counts(&dims(0)?, &window::pooling(node)?)?,
        "dot_general" | "dot" => product(emitter, node)?,
        "convolution" | "dynamic_conv" => convolved(emitter, node)?,
        "gather" | "dynamic_gather" => gathered(emitter, node)?,
        "scatter" | "select_and_scatter" | "dynamic_update_slice" => dims(0)?,
        "triangular_solve" => dims(1)?,
        // Only the last dimensions differ from the operand's, and the type states those.
        "fft" | "bitcast_convert" => {
            let (from, stated) = (dims(0)?, node.shape()?.dims());
            let kept = match node.operation.kind {
                "fft" => stated.len().saturating_sub(node.dims("fft_length")?.len()),
                _ => stated.len().min(from.len()),
            };
            from.iter().take(kept).chain(&stated[kept..]).copied().collect()
        }
        // The other ops keep their operands' dimensions. A predicate or a bound may be a scalar.
        _ => {
            let all = node.operands.iter().map(|&operand| emitter.dims(operand));
            all.max_by_key(Dims::len).ok_or_else(|| Diagnostic::new("the sizes of its result are not known"))?
        }
    };
    Ok(Some(vec![of_each; node.shapes.len()]))
}

pub(super) fn sizes(emitter: &Emitter, value: Value) -> Result<Dims> {
    let sizes = constant_sizes(emitter, value)?;
    naturals(&sizes, "its sizes").map_err(|_| Diagnostic::new(format!("its sizes come to {sizes:?} with these shapes")))
}

pub(super) fn window_counts(dims: &[usize], window: &[WindowDimension]) -> Result<Dims> {
    dims.iter().zip(window).map(|(&len, window)| window.positions(len)).collect()
}

fn lengths(emitter: &Emitter, value: Value, dimensions: &[usize]) -> Result<Dims> {
    dimensions.iter().map(|&dimension| emitter.dim(value, dimension)).collect()
}

fn without(dims: Dims, dropped: &[usize]) -> Dims {
    dims.into_iter().enumerate().filter(|(dimension, _)| !dropped.contains(dimension)).map(|(_, len)| len).collect()
}

fn concatenated(emitter: &Emitter, node: &OpNode<'_>) -> Result<Dims> {
    let (mut dims, dimension, mut total) = (emitter.dims(node.first_operand()?), node.natural("dimension")?, 0_usize);
    for &operand in &node.operands {
        total = total.saturating_add(emitter.dim(operand, dimension)?);
    }
    dims[dimension] = total;
    Ok(dims)
}

/// If the starts are known only at run time, JAX writes the limits as the starts plus the sizes.
fn sliced(emitter: &Emitter, [_, starts, limits, strides]: [Value; 4]) -> Result<Dims> {
    if let (Some(starts), Some(limits)) = (known_integers(emitter, starts), known_integers(emitter, limits)) {
        let ranges = starts.into_iter().zip(limits).zip(sizes(emitter, strides)?);
        let len = |((start, limit), stride): ((i64, i64), usize)| {
            usize::try_from(limit.saturating_sub(start)).unwrap_or(0).div_ceil(stride.max(1))
        };
        return Ok(ranges.map(len).collect());
    }
    let sum = emitter.definition(limits).filter(|limits| limits.op == Op::Binary(BinaryOp::Add));
    match sum.map(|sum| &sum.operands[..]) {
        Some(&[first, added] | &[added, first]) if first == starts => sizes(emitter, added),
        _ => Err(Diagnostic::new("the size of the slice depends on data: give it a size that is known when loading")),
    }
}

fn product(emitter: &Emitter, node: &OpNode<'_>) -> Result<Dims> {
    let ([lhs, rhs], roles) = products::dot_parts(emitter, node)?;
    let mut dims = lengths(emitter, lhs, &roles.lhs_batch)?;
    dims.extend(without(emitter.dims(lhs), &[&roles.lhs_batch[..], &roles.lhs_contracting].concat()));
    dims.extend(without(emitter.dims(rhs), &[&roles.rhs_batch[..], &roles.rhs_contracting].concat()));
    Ok(dims)
}

fn convolved(emitter: &Emitter, node: &OpNode<'_>) -> Result<Dims> {
    let ([input, kernel], roles) = products::convolution_parts(emitter, node)?;
    let input = lengths(emitter, input, &roles.input)?;
    let mut by_role = Dims::from_slice(&[input[0] / roles.batch_groups.max(1), emitter.dim(kernel, roles.kernel[0])?]);
    by_role.extend(window_counts(&input[2..], &roles.window)?);
    let mut placed: Vec<_> = roles.output.iter().zip(by_role).collect();
    placed.sort_unstable();
    Ok(placed.into_iter().map(|(_, len)| len).collect())
}

fn gathered(emitter: &Emitter, node: &OpNode<'_>) -> Result<Dims> {
    let ([_, indices], Gather { indexing, slice_sizes }) = indexing::gather_parts(emitter, node)?;
    let mut dims = without(emitter.dims(indices), &[indexing.index_vector_dim]);
    let window = without(slice_sizes, &[&indexing.collapsed_dims[..], &indexing.operand_batching_dims].concat());
    for (&dimension, len) in indexing.window_dims.iter().zip(window) {
        dims.insert(dimension.min(dims.len()), len);
    }
    Ok(dims)
}
