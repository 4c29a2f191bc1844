//! The operators that compute each element from those at the same position.

use crate::diagnostic::ensure;
use crate::import::Result;
use crate::import::onnx::node::Node;
use crate::import::onnx::node::missing;
use crate::ir::expand::activation;
use crate::ir::expand::formula::{Formula, Term};
use crate::ir::{Emitter, Value};
use crate::tensor::{BinaryOp, ElementType, Relation, UnaryOp};

pub(super) fn unary(e: &mut Emitter, n: &Node<'_>, op: UnaryOp) -> Result<Value> {
    let x = n.input(0)?;
    let element = e.element(x);
    // A few of the functions of floats take integers too, and truncate their result.
    if element.is_integer() && op == UnaryOp::Erf {
        return e.compute(x.to(ElementType::F64).apply(op).to(element));
    }
    Ok(e.unary(op, x))
}

pub(super) fn binary(e: &mut Emitter, n: &Node<'_>, op: BinaryOp) -> Result<Value> {
    e.compute(n.input(0)?.combine(op, n.input(1)?))
}

pub(super) fn compare(e: &mut Emitter, n: &Node<'_>, relation: Relation) -> Result<Value> {
    e.compute(n.input(0)?.is(relation, n.input(1)?))
}

pub(super) fn fold(e: &mut Emitter, n: &Node<'_>, op: BinaryOp) -> Result<Value> {
    n.inputs_from(1)?.into_iter().try_fold(n.input(0)?, |total, x| e.compute(total.combine(op, x)))
}

pub(super) fn mean(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let total = fold(e, n, BinaryOp::Add)?;
    e.compute(total / n.inputs_from(0)?.len())
}

pub(super) fn bit_shift(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    n.text("direction")?.ok_or_else(|| missing("direction"))?;
    let is_signed = e.element(n.input(0)?).is_signed();
    let right = if is_signed { BinaryOp::ShiftRightArithmetic } else { BinaryOp::ShiftRightLogical };
    binary(e, n, n.choice("direction", &[("LEFT", BinaryOp::ShiftLeft), ("RIGHT", right)])?)
}

pub(super) fn clip(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let mut x = n.input(0)?.formula();
    if n.opset < 11 {
        return e.compute(x.at_least(n.float("min", f32::MIN)?).at_most(n.float("max", f32::MAX)?));
    }
    for (index, op) in [(1, BinaryOp::Maximum), (2, BinaryOp::Minimum)] {
        if let Some(bound) = n.optional(index) {
            x = x.combine(op, e.reshape(bound, &[])?);
        }
    }
    e.compute(x)
}

pub(super) fn dropout(e: &mut Emitter, n: &Node<'_>) -> Result<Vec<Value>> {
    // Nothing is dropped unless the model is training.
    n.without_effect(&["ratio", "seed"]);
    let (x, ratio) = (n.input(0)?, n.optional(1));
    if n.known_int(e, 2)?.is_some_and(|training| training != 0) {
        let drops = ratio.is_none() || n.known_float(e, 1, "ratio")? != 0.0;
        ensure!(!drops, "it drops at random while training: export the model in evaluation mode");
    }
    let mask = if n.opset < 10 { e.element(x) } else { ElementType::Bool };
    Ok(vec![x, e.filled(mask, 1.0, &e.dims(x))?])
}

pub(super) fn is_infinite(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let x = n.input(0)?;
    ensure!(e.element(x).is_float(), "it takes floats");
    // Nothing equals NaN, so it stands for an infinity that is not sought.
    let positive = if n.flag("detect_positive", true)? { f64::INFINITY } else { f64::NAN };
    let negative = if n.flag("detect_negative", true)? { f64::NEG_INFINITY } else { f64::NAN };
    e.compute(x.equals(positive) | x.equals(negative))
}

pub(super) fn modulo(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let [x, y] = n.inputs()?;
    let rest = e.compute(x % y)?;
    if n.flag("fmod", false)? || e.element(x).is_unsigned() {
        return Ok(rest);
    }
    // The result has the sign of the divisor, even when it is zero.
    let zero = y.apply(UnaryOp::Sign) * 0.0;
    e.compute(rest.equals(0).choose(zero, rest.below(0).differs(y.below(0)).choose(rest + y, rest)))
}

pub(super) fn power(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let [x, y] = n.inputs()?;
    let (base, exponent) = (e.element(x), e.element(y));
    let common = match (base.is_float(), exponent.is_float()) {
        _ if base == exponent => base,
        (false, false) => ElementType::I64,
        (true, _) if base != ElementType::F64 && exponent != ElementType::F64 => ElementType::F32,
        _ => ElementType::F64,
    };
    e.compute(x.to(common).combine(BinaryOp::Power, y.to(common)).to(base))
}

pub(super) fn gelu(n: &Node<'_>) -> Result<Formula> {
    Ok(activation::gelu(n.input(0)?, n.choice("approximate", &[("none", false), ("tanh", true)])?))
}

pub(super) fn hard_sigmoid(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    e.compute(activation::hard_sigmoid(n.input(0)?, n.float("alpha", 0.2)?, n.float("beta", 0.5)?))
}

pub(super) fn selu(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    e.compute(activation::elu(n.input(0)?, n.float("alpha", 1.673_263_2)?) * n.float("gamma", 1.050_701)?)
}

pub(super) fn shrink(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let (given, bias, threshold) = (n.input(0)?, n.float("bias", 0.0)?, n.float("lambd", 0.5)?);
    let (element, x) = (e.element(given), as_float(e, given));
    e.compute(x.below(-threshold).choose(x + bias, x.above(threshold).choose(x - bias, 0)).to(element))
}

/// Converts integers to `f64`, and leaves floats as they are.
pub(super) fn as_float(e: &mut Emitter, x: Value) -> Value {
    if e.element(x).is_float() { x } else { e.convert(x, ElementType::F64) }
}
