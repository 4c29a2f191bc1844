//! Sends each operation to its translation. One that is a single instruction with plain attributes is translated here.

use smallvec::smallvec;

use super::node::OpNode;
use super::walk::Translation;
use super::{
    calls, collective, custom_call, elementwise, indexing, linalg, movement, normalisation, precision, products,
    random, regions, shard_map, top_k,
};
use crate::diagnostic::Diagnostic;
use crate::import::Result;
use crate::import::xla_common::syntax::Attribute;
use crate::ir::{Emitter, Op, Value, Values, ensure, expand};
use crate::ops::{External, FftKind, LibraryOp};
use crate::tensor::{ElementType, Scalar};

const FFT_KINDS: &[(&str, FftKind)] = &[
    ("FFT", FftKind::Forward),
    ("IFFT", FftKind::Inverse),
    ("RFFT", FftKind::RealToComplex),
    ("IRFFT", FftKind::ComplexToReal),
];

/// Only the ops with regions or callees are here, because this function is on the stack once for each level of nesting.
pub(super) fn translate<'p>(translation: &mut Translation<'p>, node: &OpNode<'p>) -> Result<Values> {
    if node.operation.kind != "call" {
        translation.platform.note_use(node, &node.operands);
    }
    match node.operation.kind {
        "while" => regions::while_loop(translation, node),
        _ if let Some(branch) = translation.platform.branch(&translation.emitter, node) => {
            translation.inline(&node.operation.regions[branch], &[])
        }
        "case" | "if" => regions::case(translation, node),
        "reduce" | "reduce_window" => regions::reduce(translation, node),
        "scatter" => regions::scatter(translation, node),
        "select_and_scatter" => regions::select_and_scatter(translation, node),
        "sort" => regions::sort(translation, node),
        "map" => regions::map(translation, node),
        "all_reduce" | "reduce_scatter" => collective::translate(translation, node),
        "sdy.manual_computation" => shard_map::manual_computation(translation, node),
        "sdy.named_computation" | "async_start" => translation.inline(node.region()?, &node.operands),
        _ => {
            let results = match node.operation.kind {
                "call" => calls::call(translation, node),
                "composite" => calls::composite(translation, node),
                "custom_call" => custom_call::translate(translation, node),
                _ => op_without_regions(translation, node),
            }?;
            ensure!(node.operation.regions.is_empty(), "it takes no regions");
            Ok(results)
        }
    }
}

#[inline(never)]
fn op_without_regions<'p>(translation: &mut Translation<'p>, node: &OpNode<'p>) -> Result<Values> {
    let emitter = &mut translation.emitter;
    let op = match node.operation.kind {
        "constant" | "chlo.constant" | "sdy.constant" | "arith.constant" => {
            let dense = |value: &'p Attribute<'p>| {
                if let Attribute::Dense(shape, data) = value { Some((shape, data)) } else { None }
            };
            let (shape, data) = node.required("value", dense)?;
            return Ok(smallvec![emitter.one(Op::Constant(data.clone()), &node.operands, shape.clone())]);
        }
        "broadcast_in_dim" => Op::Broadcast { dimensions: node.dims("broadcast_dimensions")? },
        "reshape" => Op::Reshape,
        "convert" => Op::Convert,
        "iota" => Op::Iota { dimension: node.natural("iota_dimension")? },
        "transpose" => Op::Transpose { permutation: node.dims("permutation")? },
        "reverse" => Op::Reverse { dimensions: node.dims("dimensions")? },
        "concatenate" => Op::Concatenate { dimension: node.natural("dimension")? },
        "dynamic_update_slice" => Op::DynamicUpdateSlice,
        "dynamic_slice" => {
            ensure!(node.shape()?.dims() == &node.dims("slice_sizes")?[..], "the result must have the slice's sizes");
            Op::DynamicSlice
        }
        "fft" => {
            Op::Library(LibraryOp::Fft { kind: node.choice("fft_type", FFT_KINDS)?, lengths: node.dims("fft_length")? })
        }
        "broadcast" => {
            let (added, dims) = (node.dims("broadcast_sizes")?, node.shape()?.dims());
            ensure!(dims.starts_with(&added), "the result must start with the broadcast sizes");
            Op::Broadcast { dimensions: (added.len()..dims.len()).collect() }
        }
        "dynamic_broadcast_in_dim" => {
            return movement::with_stated_sizes(
                emitter,
                node,
                Op::Broadcast { dimensions: node.dims("broadcast_dimensions")? },
                1,
            );
        }
        "dynamic_reshape" => return movement::with_stated_sizes(emitter, node, Op::Reshape, 1),
        "dynamic_iota" => {
            return movement::with_stated_sizes(
                emitter,
                node,
                Op::Iota { dimension: node.natural("iota_dimension")? },
                0,
            );
        }
        "replica_id" => Op::external(External::ReplicaId, false),
        "partition_id" => {
            translation.partitioning.note_partition_id();
            Op::external(External::PartitionId, false)
        }
        "infeed" => Op::external(External::Infeed, true),
        "outfeed" => Op::external(External::Outfeed, true),
        "tuple"
        | "after_all"
        | "async_done"
        | "create_token"
        | "unrealized_conversion_cast"
        | "sdy.sharding_constraint"
        | "sdy.reshard"
        | "sdy.propagation_barrier"
        | "sdy.data_flow_edge"
        | "copy" => return Ok(node.operands.clone()),
        "sdy.sharding_group" => return Ok(Values::new()),
        "get_tuple_element" => return movement::tuple_element(node),
        "optimization_barrier" => {
            let barrier = |&operand| emitter.retyped(Op::Barrier, &[operand], emitter.element(operand));
            return Ok(node.operands.iter().map(barrier).collect());
        }
        "chlo.top_k" | "topk" => {
            return top_k::exact(emitter, node, node.natural("k")?, node.integer_or("largest", 1)? != 0);
        }
        "rng_bit_generator" => return random::rng_bit_generator(emitter, node),
        "batch_norm_inference" | "batch_norm_training" | "batch_norm_grad" => {
            return normalisation::batch_norm(emitter, node);
        }
        "all_gather" | "all_to_all" | "collective_permute" | "collective_broadcast" | "cross-replica-sum" => {
            return collective::translate(translation, node);
        }
        _ => return Ok(smallvec![single_result(emitter, node)?]),
    };
    Ok(node.emit(emitter, op))
}

fn single_result(emitter: &mut Emitter, node: &OpNode<'_>) -> Result<Value> {
    match node.operation.kind {
        "slice" => movement::slice(emitter, node),
        "real_dynamic_slice" => movement::real_dynamic_slice(emitter, node),
        "pad" | "dynamic_pad" => movement::pad(emitter, node),
        "bitcast_convert" => expand::elementwise::bitcast(emitter, node.operands::<1>()?[0], node.shape()?),
        "get_dimension_size" => {
            let len = emitter.dim(node.first_operand()?, node.natural("dimension")?)?;
            emitter.splat(Scalar::from_integer(ElementType::I32, len as i128), &[])
        }
        "gather" | "dynamic_gather" => indexing::gather(emitter, node),
        "dot_general" | "dot" => precision::dot_by_algorithm(emitter, node, products::dot),
        "convolution" | "dynamic_conv" => {
            precision::check_levels(node)?;
            products::convolution(emitter, node)
        }
        "cholesky" => linalg::cholesky(emitter, node),
        "triangular_solve" => linalg::triangular_solve(emitter, node),
        "rng" => random::rng(emitter, node),
        kind => {
            if matches!(kind, "compare" | "chlo.broadcast_compare") {
                precision::check_comparison(node, emitter.element(node.first_operand()?))?;
            }
            precision::within_accuracy(emitter, node, |emitter, node| {
                elementwise::translate(emitter, node, kind)?.ok_or_else(|| Diagnostic::new(refusal(kind)))
            })
        }
    }
}

fn refusal(kind: &str) -> &'static str {
    match kind {
        "send" | "recv" => {
            "XLA does not run this on a CPU either: use `collective_permute`, arguments and results, or infeed and outfeed"
        }
        "collective_reduce" => "XLA does not run this on a CPU either: use `all_reduce`",
        "uniform_quantize" | "uniform_dequantize" => "quantised types are not supported: apply the scales explicitly",
        "bitcast" => "this is HLO that XLA has compiled and laid out: save `lower(...).as_text(\"hlo\")` instead",
        "set_dimension_size" => "dynamic shapes are not supported: export with fixed sizes",
        "einsum" | "unary_einsum" | "torch_index_select" => "this op is obsolete: use `dot_general` or `gather`",
        _ if kind.starts_with("sdy.") => "automatic partitioning is not supported: use `jax.shard_map`",
        _ => {
            "this op is not supported: export for the CPU with `jax.export`, or replace it with a custom call and register a handler"
        }
    }
}
