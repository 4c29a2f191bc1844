//! What a program may ask of the precision of a product, a maths function or a comparison.

use smallvec::smallvec;

use super::node::OpNode;
use crate::diagnostic::Diagnostic;
use crate::import::Result;
use crate::import::xla_common::syntax::{Attribute, Type};
use crate::ir::{Emitter, Value, Values, ensure, expand};
use crate::tensor::ElementType;
use crate::tensor::ElementType::{BF16, F16, F32, F64};

/// No function that may state an accuracy errs by more ulps than this.
const MOST_ULPS: f64 = 4.0;

/// Every level allows the full precision of the types, which is what a product gets.
pub(super) fn check_levels(node: &OpNode<'_>) -> Result<()> {
    for level in node.optional("precision_config", Attribute::list)?.unwrap_or_default() {
        let level = level.text().unwrap_or("?");
        ensure!(matches!(level, "DEFAULT" | "HIGH" | "HIGHEST"), "`{level}` is not a known `precision_config`");
    }
    Ok(())
}

/// Refuses a `compare_type` that would read the operands as another type than theirs.
pub(super) fn check_comparison(node: &OpNode<'_>, element: ElementType) -> Result<()> {
    let stated = node.optional("compare_type", Attribute::text)?.unwrap_or("NOTYPE");
    let fits = match stated {
        "NOTYPE" | "TOTALORDER" => true,
        "FLOAT" => !element.is_integer(),
        "SIGNED" => !element.is_unsigned(),
        "UNSIGNED" => element.is_unsigned() || element == ElementType::Bool,
        _ => false,
    };
    ensure!(fits, "the `compare_type` {stated} is not supported for {element}");
    Ok(())
}

fn type_name(attribute: &Attribute<'_>) -> Option<String> {
    match attribute {
        Attribute::Type(Type::Element(element)) => Some(element.to_string()),
        Attribute::Type(other) => Some(other.to_string()),
        other => other.text().map(str::to_owned),
    }
}

/// A product, by its `algorithm` if it has one. A sum may be more precise than that asks, and never less.
pub(super) fn dot_by_algorithm(
    emitter: &mut Emitter,
    node: &OpNode<'_>,
    translate: impl FnOnce(&mut Emitter, &OpNode<'_>) -> Result<Value>,
) -> Result<Value> {
    check_levels(node)?;
    let mut is_split = false;
    for count in ["lhs_component_count", "rhs_component_count", "num_primitive_operations"] {
        is_split |= node.integer_or(count, 1)? > 1;
    }
    let mut rounded = node.with_operands(Values::new());
    for (operand, name) in node.operands::<2>()?.into_iter().zip(["lhs_precision_type", "rhs_precision_type"]) {
        // An algorithm of several narrow products imitates one product in the operands' own type, so that is used.
        rounded.operands.push(match node.optional(name, type_name)? {
            Some(precision) if !is_split => round_to(emitter, operand, &precision, name)?,
            _ => operand,
        });
    }
    match node.optional("accumulation_type", type_name)?.as_deref() {
        Some("f64") => in_double_precision(emitter, &rounded, translate),
        None | Some("f16" | "bf16" | "f32") => translate(emitter, &rounded),
        Some(other) => Err(Diagnostic::new(format!("the `accumulation_type` {other} is not supported"))),
    }
}

/// Rounds to the values of the type named `precision`, and keeps the operand's own type.
fn round_to(emitter: &mut Emitter, operand: Value, precision: &str, attribute: &str) -> Result<Value> {
    let element = emitter.element(operand);
    if !element.is_float() {
        return Ok(operand);
    }
    let narrow = match precision {
        "f64" => return Ok(operand),
        "f32" if element != F64 => return Ok(operand),
        "f32" => F32,
        "f16" => F16,
        "bf16" => BF16,
        "tf32" => return Ok(expand::precision::round_to_tf32(emitter, operand)),
        _ => match Type::other_element(precision) {
            Type::Element(small) => small,
            _ => return Err(Diagnostic::new(format!("its `{attribute}` is not supported: {precision}"))),
        },
    };
    Ok(expand::precision::round_to(emitter, operand, narrow))
}

/// An element-wise op, within its `result_accuracy` if it has one.
pub(super) fn within_accuracy(
    emitter: &mut Emitter,
    node: &OpNode<'_>,
    translate: impl FnOnce(&mut Emitter, &OpNode<'_>) -> Result<Value>,
) -> Result<Value> {
    let Some(mode) = node.optional("mode", Attribute::text)? else { return translate(emitter, node) };
    let bound = |name| node.optional(name, Attribute::float).map(Option::unwrap_or_default);
    let (absolute, relative, ulps) = (bound("atol")?, bound("rtol")?, bound("ulps")?);
    ensure!(matches!(mode, "DEFAULT" | "HIGHEST" | "TOLERANCE"), "`{mode}` is not a known `result_accuracy`");
    // Each function has one implementation, which is thus the most accurate too.
    if mode != "TOLERANCE" || ulps >= MOST_ULPS {
        return translate(emitter, node);
    }
    let element = node.shape()?.element_type();
    // A square root is correctly rounded, and so, nearly always, is a result that is computed in a wider type.
    let is_met = expand::precision::widest(element) != element
        || node.operation.kind == "sqrt" && element == F64
        || absolute.max(relative) >= MOST_ULPS * f64::EPSILON;
    ensure!(is_met, "its `result_accuracy` cannot be met: allow {MOST_ULPS} ulps for {element}");
    in_double_precision(emitter, node, translate)
}

fn in_double_precision(
    emitter: &mut Emitter,
    node: &OpNode<'_>,
    translate: impl FnOnce(&mut Emitter, &OpNode<'_>) -> Result<Value>,
) -> Result<Value> {
    expand::precision::in_double_precision(emitter, &node.operands, node.shape()?, |emitter, operands, shape| {
        translate(emitter, &OpNode { operands, shapes: smallvec![shape], ..*node })
    })
}
