//! The element-wise ops of StableHLO and CHLO.

use super::node::OpNode;
use crate::import::Result;
use crate::import::xla_common::syntax::Attribute;
use crate::ir::{Emitter, Op, Value, expand};
use crate::tensor::{BinaryOp, Comparison, Relation, Scalar, UnaryOp};

const RELATIONS: &[(&str, Relation)] = &[
    ("EQ", Relation::Equal),
    ("NE", Relation::NotEqual),
    ("LT", Relation::Less),
    ("LE", Relation::LessOrEqual),
    ("GT", Relation::Greater),
    ("GE", Relation::GreaterOrEqual),
];

/// The IR's own op of this name, if there is one for the node's operands.
pub(super) fn native(emitter: &mut Emitter, node: &OpNode<'_>, name: &str) -> Option<Value> {
    match node.operands[..] {
        [x] => UnaryOp::named(name)
            .filter(|op| op.result_type(emitter.element(x)).is_some())
            .map(|op| emitter.unary(op, x)),
        [x, y] if emitter.shape(x) == emitter.shape(y) => BinaryOp::named(name)
            .filter(|op| op.result_type(emitter.element(x)).is_some())
            .map(|op| emitter.binary(op, x, y)),
        _ => None,
    }
}

/// Returns `None` if `kind` is not an element-wise op.
pub(super) fn translate(emitter: &mut Emitter, node: &OpNode<'_>, kind: &str) -> Result<Option<Value>> {
    if let Some(name) = kind.strip_prefix("chlo.broadcast_") {
        let operands = node.operands.iter().map(|&operand| broadcast(emitter, node, operand)).collect::<Result<_>>()?;
        return translate(emitter, &node.with_operands(operands), name);
    }
    let name = kind.strip_prefix("chlo.").unwrap_or(kind);
    let op = match name {
        _ if let Some(op) = BinaryOp::named(name) => Op::Binary(op),
        _ if let Some(op) = UnaryOp::named(name) => Op::Unary(op),
        "compare" => Op::Compare(Comparison {
            relation: node.choice("comparison_direction", RELATIONS)?,
            total_order: node.optional("compare_type", Attribute::text)? == Some("TOTALORDER"),
        }),
        "fma" => Op::Fma,
        "reduce_precision" => {
            // No type has more bits than this, so more mean the same.
            let bits = |name| node.natural(name).map(|bits| bits.min(64) as u32);
            Op::ReducePrecision { exponent_bits: bits("exponent_bits")?, mantissa_bits: bits("mantissa_bits")? }
        }
        _ => return composed(emitter, node, name),
    };
    Ok(Some(emitter.one(op, &node.operands, node.shape()?.clone())))
}

/// The ops that the IR lacks. Returns `None` if `name` is not one of them.
fn composed(emitter: &mut Emitter, node: &OpNode<'_>, name: &str) -> Result<Option<Value>> {
    let only_operand = || node.operands().map(|[x]| x);
    Ok(Some(match name {
        "select" => expand::elementwise::select(emitter, node.operands()?, node.shape()?.dims())?,
        "clamp" => expand::elementwise::clamp(emitter, node.operands()?, node.shape()?.dims())?,
        "exp2" => expand::elementwise::exp2(emitter, only_operand()?)?,
        "square" => expand::elementwise::square(emitter, only_operand()?)?,
        "conj" => expand::elementwise::conjugate(emitter, only_operand()?),
        "is_inf" => expand::elementwise::is_infinite(emitter, only_operand()?)?,
        "is_pos_inf" => expand::elementwise::equals(emitter, only_operand()?, f64::INFINITY)?,
        "is_neg_inf" => expand::elementwise::equals(emitter, only_operand()?, f64::NEG_INFINITY)?,
        "constant_like" => {
            let shape = node.shape()?;
            let value = node.required("value", |value| match value.integer() {
                Some(integer) => Some(Scalar::from_integer(shape.element_type(), integer.into())),
                None => Some(Scalar::from_float(shape.element_type(), value.float()?)),
            })?;
            emitter.splat(value, shape.dims())?
        }
        _ => return Ok(None),
    }))
}

/// Broadcasts an operand to the result's dimensions, as NumPy does unless the node names the dimensions.
fn broadcast(emitter: &mut Emitter, node: &OpNode<'_>, operand: Value) -> Result<Value> {
    let (dims, rank, named) = (node.shape()?.dims(), emitter.shape(operand).rank(), node.dims("broadcast_dimensions")?);
    if named.len() == rank && rank < dims.len() {
        emitter.broadcast(operand, dims, &named)
    } else {
        expand::broadcast::trailing(emitter, operand, dims)
    }
}
