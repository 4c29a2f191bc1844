//! Refuses each attribute that its translation did not read, unless it is listed here as making no difference.

use super::partitioning::Partitioning;
use super::report::Report;
use crate::diagnostic::Diagnostic;
use crate::import::Result;
use crate::import::xla_common::syntax::{Attribute, Operation, is_annotation};

/// Stands for the owner of an attribute of a function's argument or result.
const PORT: &str = "port";

/// Whether the results are the same with this attribute and without it. `owner` is the kind of an op, or the target of
/// a custom call for the fields of its configuration.
fn is_harmless(owner: &str, name: &str) -> bool {
    match (owner, name) {
        // These look like annotations, but change what a program computes or takes.
        (_, "mhlo.spmd_parameters_shardings" | "mhlo.spmd_output_sharding" | "mhlo.literal") => false,
        _ if is_annotation(name) => true,

        // Promises about the operands, which the general method does not need.
        ("gather" | "dynamic_gather" | "scatter", "indices_are_sorted") | ("scatter", "unique_indices") => true,
        ("dynamic_broadcast_in_dim", "known_expanding_dimensions" | "known_nonexpanding_dimensions") => true,
        // The types or the operands state these too.
        ("map", "dimensions") | ("reshape", "inferred_dimension") | ("outfeed", "outfeed_shape") => true,
        ("convolution", "window_dimensions") | ("dynamic_conv", "padding") => true,
        ("mhlo.topk" | "TopK", "k") | ("ApproxTopK" | "PartialReduce", "top_k") => true,
        // Equal elements always keep their order.
        ("chlo.top_k" | "topk" | "mhlo.topk" | "TopK", "is_stable") => true,
        // These say how rough an approximation may be, and the answer is exact.
        (
            "ApproxTopK" | "PartialReduce",
            "recall_target" | "aggregate_to_topk" | "is_fallback" | "reduction_input_size_override",
        ) => true,
        // These let a product be less precise than it is.
        ("dot_general", "allow_imprecise_accumulation") => true,
        // The decomposition or the computation that is called defines the result.
        ("composite", "version" | "composite_attributes" | "decomposition") => true,
        ("call", "kind" | "is_composite" | "output_to_operand_aliasing") => true,
        // The type of a channel tells devices from the host, which only `send` and `recv` can reach.
        (
            "all_gather"
            | "all_reduce"
            | "all_to_all"
            | "reduce_scatter"
            | "collective_permute"
            | "collective_broadcast",
            "type",
        ) => true,
        // There is one queue each way, and the specification leaves the meaning of these to the implementation.
        ("infeed", "infeed_config") | ("outfeed", "outfeed_config") => true,

        // A layout says where elements lie in memory, and every op is given them by index. A call that needs a
        // handler records its own.
        (_, "layout" | "result_layout" | "source_layout" | "xla_shape" | "constrain_layout") => true,
        ("custom_call", "operand_layouts" | "result_layouts" | "result_tilings") => true,
        ("module", "entry_computation_layout") => true,
        // The handler that is registered decides how it is called.
        ("custom_call", "api_version") => true,
        // These are read for a handler. A built-in target has no effect but its results, and writes all of them.
        ("custom_call", "has_side_effect" | "output_operand_aliases") => true,

        // Outside a map every device computes whole tensors, however they would be spread, partial sums included.
        ("sdy.sharding_constraint" | "sdy.reshard" | "sdy.data_flow_edge", "sharding") | ("copy", "domain") => true,
        ("sdy.named_computation", "name" | "in_shardings" | "out_shardings") => true,
        ("sdy.propagation_barrier", "allowed_direction") | ("sdy.sharding_group", "group_id") => true,
        ("module", "allow_spmd_sharding_propagation_to_parameters" | "allow_spmd_sharding_propagation_to_output") => {
            true
        }
        (PORT, "parameter_replication") => true,

        // Advice to XLA on when and how to run an op. Ops with effects keep the order of the text.
        (_, "control-predecessors" | "schedule" | "custom_call_schedule" | "execution_thread" | "backend_config") => {
            true
        }
        ("copy", "cross_program_prefetch_index") | ("module", "is_scheduled" | "alias_passthrough_params") => true,
        ("func" | "call", "no_inline") => true,
        // The attributes in these lists are checked one by one, where the function is defined.
        ("func" | "call", "arg_attrs" | "res_attrs") => true,
        // Names and records for people.
        (_, "statistics" | "origin") | ("module" | "func" | "sdy.mesh", "sym_name" | "sym_visibility") => true,
        _ => false,
    }
}

/// Refuses the attributes among `unread` that could make a difference.
pub(super) fn refuse_unread<'a>(owner: &str, unread: impl Iterator<Item = &'a str>) -> Result<()> {
    let names: Vec<_> = unread.filter(|name| !is_harmless(owner, name)).take(8).collect();
    let subject = match names[..] {
        [] => return Ok(()),
        [name] => format!("the attribute `{name}` is"),
        _ => format!("the attributes `{}` are", names.join("`, `")),
    };
    Err(Diagnostic::new(format!("{subject} not supported here, and could change the results")))
}

/// Checks an operation once it has been translated.
pub(super) fn operation<'p>(partitioning: &mut Partitioning<'p>, operation: &'p Operation<'p>) -> Result<()> {
    for (name, value) in operation.attributes.iter() {
        partitioning.note_sharding(name, value);
    }
    refuse_unread(operation.kind, operation.attributes.unread())
}

/// Checks a module, its meshes, and the arguments and results of its functions, which HLO also uses as regions.
pub(super) fn module<'p>(
    partitioning: &mut Partitioning<'p>,
    report: &mut Report<'_>,
    module: &'p Operation<'p>,
    contents: &'p [Operation<'p>],
) {
    for operation in contents.iter().chain([module]) {
        let checked = match operation.kind {
            "func" => ports(partitioning, operation),
            // A mesh is read by the shardings that name it, if there are any.
            "sdy.mesh" => refuse_unread("sdy.mesh", operation.attributes.unread().filter(|name| *name != "mesh")),
            "module" => self::operation(partitioning, operation),
            _ => Ok(()),
        };
        if let Err(fault) = checked {
            report.add_at(operation, fault.within(format_args!("`{}`", operation.name)));
        }
    }
}

/// Checks the attributes of a function's arguments and results. All count as unread, because those that the signature
/// reads are annotations, which pass anyway.
fn ports<'p>(partitioning: &mut Partitioning<'p>, function: &'p Operation<'p>) -> Result<()> {
    let lists = ["arg_attrs", "res_attrs"].map(|list| function.get(list).map_or(&[][..], Attribute::items));
    for port in lists.into_iter().flatten() {
        for (name, value) in port.fields() {
            partitioning.note_sharding(name, value);
        }
        refuse_unread(PORT, port.fields().iter().map(|(name, _)| *name))?;
    }
    Ok(())
}
