//! Conversions between element types.

use crate::diagnostic::ensure;
use crate::import::Result;
use crate::import::onnx::node::{Node, missing};
use crate::ir::expand::formula::Term;
use crate::ir::{Emitter, Op, Value};
use crate::tensor::ElementType::{Bool, F32, F64, I32, I64, U8};
use crate::tensor::{ElementType, SmallFloat, UnaryOp};

pub(super) fn cast(e: &mut Emitter, n: &Node<'_>, to: Option<ElementType>) -> Result<Value> {
    let (x, to, saturates) = (n.input(0)?, to.ok_or_else(|| missing("to"))?, n.flag("saturate", true)?);
    // What is added to a mantissa of 52 bits before it is dropped.
    let rounding = n.choice("round_mode", &[("up", (1_i64 << 52) - 1), ("down", 0), ("nearest", 1 << 51)])?;
    match SmallFloat::of(to) {
        Some(format) if format.is_exponent_only() => to_power_of_two(e, x, (to, format), rounding, saturates),
        Some(_) => to_small_float(e, x, to, saturates),
        // In ONNX's reference and its tests, a float wraps round on its way to a small integer.
        None if to.is_small() => e.compute(x.to(I32).to(to)),
        None => Ok(e.convert(x, to)),
    }
}

/// If it `saturates`, a number that is too large becomes the greatest, and not infinity or NaN.
pub(super) fn to_small_float(e: &mut Emitter, x: Value, to: ElementType, saturates: bool) -> Result<Value> {
    let Some(format) = SmallFloat::of(to).filter(|_| saturates) else { return Ok(e.convert(x, to)) };
    let (greatest, wide) =
        (format.decode(format.greatest()), e.convert(x, if e.element(x) == F64 { F64 } else { F32 }));
    // A maximum would not keep the sign of a NaN.
    e.compute(wide.above(greatest).choose(greatest, wide.below(-greatest).choose(-greatest, wide)).to(to))
}

/// Rounds the size of a number. Zero becomes the least power, and infinity NaN.
fn to_power_of_two(
    e: &mut Emitter,
    x: Value,
    (to, format): (ElementType, SmallFloat),
    rounding: i64,
    saturates: bool,
) -> Result<Value> {
    let size = e.compute(x.to(F64).apply(UnaryOp::Abs))?;
    let bits = e.retyped(Op::Bitcast, &[size], I64);
    let most = i32::from(if saturates { format.greatest() } else { format.nan() });
    let code = (((bits + rounding) >> 52) - (1023 - format.bias)).at_least(0).at_most(most);
    let byte = e.compute(size.apply(UnaryOp::IsFinite).choose(code, i32::from(format.nan())).to(U8))?;
    Ok(e.retyped(Op::Bitcast, &[byte], to))
}

pub(super) fn bit_cast(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let (x, to) = (n.input(0)?, n.element("to")?.ok_or_else(|| missing("to"))?);
    let from = e.element(x);
    ensure!(from.bits() == to.bits(), "{from} and {to} have different sizes");
    // A predicate is stored as a byte that is 0 or 1.
    Ok(if from == Bool || to == Bool { e.convert(x, to) } else { e.retyped(Op::Bitcast, &[x], to) })
}
