//! Sorts custom calls into those that are built in and those that need a handler.

use smallvec::smallvec;

use super::audit::refuse_unread;
use super::config::CallConfig;
use super::node::OpNode;
use super::polymorphic::custom_calls;
use super::walk::Translation;
use super::{collective, elementwise, handler, lapack, layouts, shard_map, top_k};
use crate::diagnostic::Diagnostic;
use crate::import::Result;
use crate::import::xla_common::syntax::{Attribute, Type};
use crate::ir::{Op, Values, ensure};
use crate::ops::{Alias, External, LibraryOp, LinalgOp};
use crate::tensor::{Scalar, UnaryOp};

/// How the targets that JAX calls on GPUs and TPUs begin.
const ACCELERATOR_PREFIXES: &[&str] = &[
    "cu_cholesky_update",
    "cu_lu_pivots",
    "cu_threefry",
    "cusolver",
    "cublas",
    "cusparse",
    "__cudnn",
    "__gpu$",
    "hip_cholesky_update",
    "hip_lu_pivots",
    "hip_threefry",
    "hipsolver",
    "hipblas",
    "mosaic_gpu",
    "tpu_custom_call",
];

pub(super) fn translate<'p>(translation: &mut Translation<'p>, node: &OpNode<'p>) -> Result<Values> {
    let target = node.text("call_target_name")?;
    if let Some(results) = custom_calls::translate(translation, node, target)? {
        return Ok(results);
    }
    let node = &node.with_operands(Values::from_slice(custom_calls::own_operands(node)?));
    let translated = CallConfig::of(node).and_then(|config| match built_in(translation, node, target, &config)? {
        Some(results) => refuse_unread(target, config.fields().unread()).map(|()| results),
        None => call_handler(translation, node, target, &config),
    });
    translated.map_err(|fault| fault.within(format_args!("`{target}`")))
}

fn call_handler<'p>(
    translation: &mut Translation<'p>,
    node: &OpNode<'p>,
    target: &str,
    config: &CallConfig<'p>,
) -> Result<Values> {
    let is_foreign = ACCELERATOR_PREFIXES.iter().any(|prefix| target.starts_with(prefix));
    ensure!(!is_foreign, "the program was lowered for a GPU or a TPU: export it with `platforms=[\"cpu\"]`");
    let need = format!("the custom call `{target}` is not built in: register a handler for it, or replace it");
    translation.report.add_need(Diagnostic::at(&translation.emitter.place, need));
    let is_ordered = node.flag("has_side_effect")? || node.operand_types().any(|type_| *type_ == Type::Token);
    let mut attributes = handler::attributes(node, config.fields())?;
    attributes.extend(Alias::attribute(&handler::aliases(&translation.emitter, node)?));
    let convention = Some(handler::convention(&translation.emitter, node)?);
    let call = External::CustomCall { target: target.to_owned(), attributes, convention };
    Ok(node.emit(&mut translation.emitter, Op::external(call, is_ordered)))
}

/// Returns `None` if the target needs a handler.
#[inline(never)]
fn built_in<'p>(
    translation: &mut Translation<'p>,
    node: &OpNode<'p>,
    target: &str,
    config: &CallConfig<'p>,
) -> Result<Option<Values>> {
    if let Some(results) = collective::asynchronous(translation, node, target)? {
        return Ok(Some(results));
    }
    let Translation { emitter, callees, partitioning, platform, .. } = translation;
    let computations = node.optional("called_computations", Attribute::list)?.unwrap_or_default();
    // XLA gives its own `TopK` the comparison that the op stands for.
    ensure!(
        computations.is_empty() || matches!(target, "ApproxTopK" | "PartialReduce" | "TopK" | "CustomSPMDPartitioning"),
        "`called_computations` is not supported: a handler cannot call back into the program"
    );
    platform.note_target(target);
    let results = match target {
        "Sharding" => {
            let tiling = node.optional("mhlo.sharding", Attribute::text)?.unwrap_or_default();
            partitioning.note_tiling(node.operation.results.start, tiling);
            Ok(node.operands.clone())
        }
        "LayoutConstraint"
        | "annotate_device_placement"
        | "MoveToHost"
        | "MoveToDevice"
        | "xla.sdy.FuncResultSharding"
        | "xla.sdy.PropagationBarrier" => Ok(node.operands.clone()),
        "xla.sdy.ShardingGroup" | "InspectSharding" | "dce_sink" if node.shapes.is_empty() => Ok(Values::new()),
        "InspectSharding" => Ok(node.operands.clone()),
        "xla.sdy.GlobalToLocalShape" => shard_map::take_shards(emitter, partitioning, node, &node.operands),
        "xla.sdy.LocalToGlobalShape" => shard_map::join_shards(emitter, partitioning, node, &node.operands),
        "SPMDFullToShardShape" => {
            let tiling = node.operation.operands.first().and_then(|&global| partitioning.tiling_of(global));
            shard_map::cross_tiling(emitter, partitioning, node, tiling.unwrap_or_default(), true)
        }
        "SPMDShardToFullShape" => {
            shard_map::cross_tiling(emitter, partitioning, node, node.text("mhlo.sharding")?, false)
        }
        "CustomSPMDPartitioning" => {
            Err(Diagnostic::new("automatic partitioning is not supported: use `jax.shard_map`"))
        }
        "AllocateBuffer" => {
            Ok(smallvec![emitter.splat(Scalar::zero(node.shape()?.element_type()), node.shape()?.dims())?])
        }
        "mhlo.topk" | "TopK" => {
            let k = node.shapes.first().and_then(|values| values.dims().last().copied()).unwrap_or(0);
            top_k::exact(emitter, node, k, config.integer("largest") != Ok(0))
        }
        "ApproxTopK" | "PartialReduce" => top_k::approximate(emitter, callees, node, config),
        "xla_ffi_python_cpu_callback"
        | "xla_ffi_partitioned_python_cpu_callback"
        | "xla_buffer_python_cpu_callback" => {
            let (index, aliases) = (config.integer("index")? as u64, handler::aliases(emitter, node)?.into());
            Ok(node.emit(emitter, Op::Callback { index, aliases }))
        }
        "cpu_lgamma_ffi" => Ok(node.emit(emitter, Op::Unary(UnaryOp::Lgamma))),
        "cpu_digamma_ffi" => Ok(node.emit(emitter, Op::Unary(UnaryOp::Digamma))),
        "tridiagonal_solve_perturbed_ffi" => lapack::call(emitter, node, LinalgOp::PerturbedTridiagonalSolve),
        "cpu_csr_sparse_dense_ffi" => layouts::call(emitter, node, LibraryOp::SparseProduct, false),
        _ if let Some(routine) = target.strip_prefix("lapack_").or(target.strip_prefix("blas_")) => {
            return lapack::translate(emitter, node, routine, config);
        }
        _ if let Some(result) =
            target.strip_prefix("mhlo.").and_then(|name| elementwise::native(emitter, node, name)) =>
        {
            Ok(smallvec![result])
        }
        _ => return Ok(None),
    };
    results.map(Some)
}
