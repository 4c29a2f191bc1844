//! Turns element-wise instructions, and regions made of them, into a nest's nodes.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::compiler::analysis::{is_view, splat};
use crate::compiler::lower::builder::{DraftId, PlanBuilder};
use crate::compiler::lower::draft::Index;
use crate::diagnostic::Diagnostic;
use crate::ir::{Block, Op, Value};
use crate::plan::{Expr, NodeId};

/// The expression for one element, if the op is element-wise.
pub(in crate::compiler) fn elementwise_expr(op: &Op, operands: &[NodeId]) -> Option<Expr> {
    Some(match *op {
        Op::Unary(op) => Expr::Unary(op, operands[0]),
        Op::Binary(op) => Expr::Binary(op, operands[0], operands[1]),
        Op::Compare(comparison) => Expr::Compare(comparison, operands[0], operands[1]),
        Op::Select => Expr::Select(operands[0], operands[1], operands[2]),
        Op::Fma => Expr::Fma(operands[0], operands[1], operands[2]),
        Op::MultiplyAdd(signs) => Expr::MultiplyAdd(signs, operands[0], operands[1], operands[2]),
        Op::Convert | Op::Barrier => Expr::Convert(operands[0]),
        Op::Bitcast => Expr::Bitcast(operands[0]),
        Op::ReducePrecision { exponent_bits, mantissa_bits } => {
            Expr::ReducePrecision { operand: operands[0], exponent_bits, mantissa_bits }
        }
        _ => return None,
    })
}

/// Applies a region to scalars.
pub(in crate::compiler::lower) fn apply_region(
    builder: &mut PlanBuilder,
    draft: DraftId,
    region: &Block,
    arguments: &[NodeId],
) -> Result<Vec<NodeId>, Diagnostic> {
    let known = region.parameters.iter().copied().zip(arguments.iter().copied()).collect();
    evaluate_region(builder, draft, region, known, &region.results)
}

/// The nodes for some of a region's values. Instructions that need an unknown parameter are passed over.
pub(in crate::compiler::lower) fn evaluate_region(
    builder: &mut PlanBuilder,
    draft: DraftId,
    region: &Block,
    mut known: FxHashMap<Value, NodeId>,
    wanted: &[Value],
) -> Result<Vec<NodeId>, Diagnostic> {
    let node_of = |builder: &mut PlanBuilder, known: &FxHashMap<Value, NodeId>, value: Value| {
        let is_outer = builder.facts().get(value).depth <= builder.depth();
        known.get(&value).copied().or_else(|| is_outer.then(|| builder.request(draft, value, Index::default())))
    };
    for instruction in &region.instructions {
        let (op, values) = (&instruction.op, instruction.operands.iter().chain(&instruction.results));
        let refusal = || {
            let message =
                format!("`{}` cannot be used here: this region may only compute on single elements", op.name());
            Diagnostic::at(&instruction.place, message)
        };
        if values.into_iter().any(|&value| builder.shape(value).len() != 1) || instruction.results.len() != 1 {
            return Err(refusal());
        }
        let operands = instruction.operands.iter().map(|&operand| node_of(builder, &known, operand));
        let Some(operands) = operands.collect::<Option<SmallVec<[NodeId; 3]>>>() else { continue };
        let node = if is_view(op) {
            operands[0]
        } else {
            let expr = splat(op).map(Expr::Constant).or_else(|| elementwise_expr(op, &operands)).ok_or_else(refusal)?;
            let element = builder.shape(instruction.results[0]).element_type();
            builder.draft(draft).push(element, expr)
        };
        known.insert(instruction.results[0], node);
    }
    let nodes: Option<Vec<NodeId>> = wanted.iter().map(|&value| node_of(builder, &known, value)).collect();
    nodes.ok_or_else(|| Diagnostic::new("a region's result depends on a parameter that it was not given"))
}
