//! The element-wise ops of StableHLO and CHLO.

use super::Node;
use crate::import::Result;
use crate::import::syntax::Attribute;
use crate::ir::{Emitter, Op, Value, ensure};
use crate::tensor::{BinaryOp, Comparison, Dims, ElementType, Relation, Scalar, UnaryOp};

const RELATIONS: &[(&str, Relation)] = &[
    ("EQ", Relation::Equal),
    ("NE", Relation::NotEqual),
    ("LT", Relation::Less),
    ("LE", Relation::LessOrEqual),
    ("GT", Relation::Greater),
    ("GE", Relation::GreaterOrEqual),
];

/// The IR's own op of this name, if there is one for the node's operands.
pub(super) fn native(emitter: &mut Emitter, node: &Node<'_>, name: &str) -> Option<Value> {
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
pub(super) fn translate(emitter: &mut Emitter, node: &Node<'_>, kind: &str) -> Result<Option<Value>> {
    if let Some(name) = kind.strip_prefix("chlo.broadcast_") {
        let operands = node.operands.iter().map(|&operand| broadcast(emitter, node, operand)).collect::<Result<_>>()?;
        return translate(emitter, &Node { operation: node.operation, operands, shapes: node.shapes.clone() }, name);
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
        _ => return expand(emitter, node, name),
    };
    Ok(Some(emitter.one(op, &node.operands, node.shape()?.clone())))
}

fn expand(emitter: &mut Emitter, node: &Node<'_>, name: &str) -> Result<Option<Value>> {
    Ok(Some(match name {
        "select" => {
            let [predicate, on_true, on_false] = node.operands()?;
            let predicate = emitter.spread(predicate, node.shape()?.dims())?;
            emitter.select(predicate, on_true, on_false)
        }
        "clamp" => {
            let ([low, x, high], dims) = (node.operands()?, node.shape()?.dims());
            let (low, high) = (emitter.spread(low, dims)?, emitter.spread(high, dims)?);
            let raised = emitter.binary(BinaryOp::Maximum, x, low);
            emitter.binary(BinaryOp::Minimum, raised, high)
        }
        "exp2" => {
            let [x] = node.operands()?;
            let two = emitter.float_like(x, 2.0)?;
            emitter.binary(BinaryOp::Power, two, x)
        }
        "square" => square(emitter, node.operands::<1>()?[0])?,
        "conj" => {
            let [x] = node.operands()?;
            if !emitter.element(x).is_complex() {
                return Ok(Some(x));
            }
            let [real, imaginary] = [UnaryOp::Real, UnaryOp::Imag].map(|part| emitter.unary(part, x));
            let negated = emitter.unary(UnaryOp::Negate, imaginary);
            emitter.binary(BinaryOp::Complex, real, negated)
        }
        "is_inf" | "is_pos_inf" | "is_neg_inf" => {
            let [x] = node.operands()?;
            let x = if name == "is_inf" { emitter.unary(UnaryOp::Abs, x) } else { x };
            let infinity =
                emitter.float_like(x, if name == "is_neg_inf" { f64::NEG_INFINITY } else { f64::INFINITY })?;
            emitter.compare(Relation::Equal, x, infinity)
        }
        "constant_like" => {
            let shape = node.shape()?;
            let value = node.required("value", |value| match *value {
                Attribute::Float(float) => Some(Scalar::from_float(shape.element_type(), float)),
                _ => Some(Scalar::from_integer(shape.element_type(), value.integer()?.into())),
            })?;
            emitter.splat(value, shape.dims())?
        }
        _ => return Ok(None),
    }))
}

/// The real part of a complex square is factored, so that it does not cancel or overflow needlessly.
fn square(emitter: &mut Emitter, x: Value) -> Result<Value> {
    if !emitter.element(x).is_complex() {
        return Ok(emitter.binary(BinaryOp::Multiply, x, x));
    }
    let [a, b] = [UnaryOp::Real, UnaryOp::Imag].map(|part| emitter.unary(part, x));
    let [difference, sum, product] =
        [BinaryOp::Subtract, BinaryOp::Add, BinaryOp::Multiply].map(|op| emitter.binary(op, a, b));
    let real = emitter.binary(BinaryOp::Multiply, difference, sum);
    let [size_a, size_b] = [a, b].map(|part| emitter.unary(UnaryOp::Abs, part));
    let (equal, finite) = (emitter.compare(Relation::Equal, size_a, size_b), emitter.unary(UnaryOp::IsFinite, a));
    let (cancels, zero) = (emitter.binary(BinaryOp::And, equal, finite), emitter.float_like(a, 0.0)?);
    let (real, imaginary) = (emitter.select(cancels, zero, real), emitter.binary(BinaryOp::Add, product, product));
    Ok(emitter.binary(BinaryOp::Complex, real, imaginary))
}

/// Broadcasts an operand to the result's dimensions, as NumPy does unless the node names the dimensions.
fn broadcast(emitter: &mut Emitter, node: &Node<'_>, operand: Value) -> Result<Value> {
    let (dims, rank, named) = (node.shape()?.dims(), emitter.shape(operand).rank(), node.dims("broadcast_dimensions")?);
    ensure!(rank <= dims.len(), "an operand has more dimensions than the result");
    let dimensions: Dims =
        if named.len() == rank && rank < dims.len() { named } else { (dims.len() - rank..dims.len()).collect() };
    emitter.broadcast(operand, dims, &dimensions)
}

/// The unsigned type of the same size, or `u64` for a larger one.
pub(super) fn unsigned(element: ElementType) -> ElementType {
    [ElementType::U8, ElementType::U16, ElementType::U32, ElementType::U64][element.size().min(8).ilog2() as usize]
}

/// A predicate counts as one bit here, although it is stored in a byte.
pub(super) fn bitcast(emitter: &mut Emitter, node: &Node<'_>) -> Result<Value> {
    let ([x], result) = (node.operands()?, node.shape()?);
    let operand = emitter.shape(x).clone();
    let packs = operand.element_type() == ElementType::Bool;
    if packs == (result.element_type() == ElementType::Bool) {
        return Ok(emitter.one(Op::Bitcast, &[x], result.clone()));
    }
    let (bits, words) = if packs { (&operand, result) } else { (result, &operand) };
    let word = unsigned(words.element_type());
    ensure!(bits.dims() == [words.dims(), &[8 * word.size()]].concat(), "{bits} does not hold the bits of {words}");
    let positions = emitter.iota(word, bits.dims(), words.rank())?;
    if packs {
        let wide = emitter.convert(x, word);
        let placed = emitter.binary(BinaryOp::ShiftLeft, wide, positions);
        let packed = emitter.reduce(BinaryOp::Or, placed, &[words.rank()])?;
        return Ok(emitter.one(Op::Bitcast, &[packed], result.clone()));
    }
    let packed = emitter.retyped(Op::Bitcast, &[x], word);
    let copies = emitter.broadcast(packed, bits.dims(), &(0..words.rank()).collect::<Dims>())?;
    let shifted = emitter.binary(BinaryOp::ShiftRightLogical, copies, positions);
    let lowest = emitter.with_integer(BinaryOp::And, shifted, 1)?;
    Ok(emitter.convert(lowest, ElementType::Bool))
}
