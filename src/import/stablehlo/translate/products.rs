//! Dot and convolution.

use super::node::{OpNode, constant_sizes, natural};
use super::window;
use crate::diagnostic::Diagnostic;
use crate::diagnostic::limits::MOST_RANK;
use crate::import::Result;
use crate::import::stablehlo::text::attribute::CONVOLUTION_ROLES;
use crate::ir::{Emitter, Op, Value, ensure};
use crate::ops::{ConvolutionDimensions, DotDimensions};
use crate::tensor::Dims;

pub(super) fn dot(emitter: &mut Emitter, node: &OpNode<'_>) -> Result<Value> {
    let (operands, dimensions) = dot_parts(emitter, node)?;
    Ok(emitter.one(Op::Dot(Box::new(dimensions)), &operands, node.shape()?.clone()))
}

pub(super) fn dot_parts(emitter: &Emitter, node: &OpNode<'_>) -> Result<([Value; 2], DotDimensions)> {
    let [lhs, rhs] = node.operands()?;
    let mut dimensions = DotDimensions {
        lhs_batch: node.dims("lhs_batching_dimensions")?,
        rhs_batch: node.dims("rhs_batching_dimensions")?,
        lhs_contracting: node.dims("lhs_contracting_dimensions")?,
        rhs_contracting: node.dims("rhs_contracting_dimensions")?,
    };
    if node.operation.kind == "dot" {
        dimensions.lhs_contracting.push(emitter.shape(lhs).rank().saturating_sub(1));
        dimensions.rhs_contracting.push(0);
    }
    Ok(([lhs, rhs], dimensions))
}

pub(super) fn convolution(emitter: &mut Emitter, node: &OpNode<'_>) -> Result<Value> {
    let (operands, dimensions) = convolution_parts(emitter, node)?;
    Ok(emitter.one(Op::Convolution(Box::new(dimensions)), &operands, node.shape()?.clone()))
}

pub(super) fn convolution_parts(emitter: &Emitter, node: &OpNode<'_>) -> Result<([Value; 2], ConvolutionDimensions)> {
    let (operands, padding) = match node.operation.kind {
        "convolution" => (node.operands()?, None),
        _ => {
            let [input, kernel, padding] = node.operands()?;
            ([input, kernel], Some(constant_sizes(emitter, padding)?))
        }
    };
    let [input, kernel, output] = CONVOLUTION_ROLES.map(|(_, [first, second, spatial])| {
        let special = [node.natural(first)?, node.natural(second)?];
        Ok::<Dims, Diagnostic>(special.into_iter().chain(node.dims(spatial)?).collect())
    });
    let (input, kernel, output) = (input?, kernel?, output?);
    ensure!(kernel.len() <= MOST_RANK, "it has too many spatial dimensions");
    let sizes = kernel[2..].iter().map(|&dimension| emitter.dim(operands[1], dimension)).collect::<Result<Dims>>()?;
    let window = window::read(node, &sizes, ["lhs_dilation", "rhs_dilation"], padding)?;
    let count = |name| natural(node.integer_or(name, 1)?, name);
    let (feature_groups, batch_groups) = (count("feature_group_count")?, count("batch_group_count")?);
    let dimensions = ConvolutionDimensions { input, kernel, output, window, feature_groups, batch_groups };
    Ok((operands, dimensions))
}
