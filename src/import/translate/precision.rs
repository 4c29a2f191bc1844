//! What a program may ask of the precision of a product, a maths function or a comparison.

use super::{Node, Translator};
use crate::diagnostic::Diagnostic;
use crate::import::Result;
use crate::import::syntax::{Attribute, Type};
use crate::ir::{Op, Value, ensure};
use crate::tensor::ElementType::{self, BF16, C64, C128, F16, F32, F64};
use crate::tensor::Shape;

/// No function that may state an accuracy errs by more ulps than this.
const MOST_ULPS: f64 = 4.0;

/// Every level allows the full precision of the types, which is what a product gets.
pub(super) fn check_levels(node: &Node<'_>) -> Result<()> {
    for level in node.optional("precision_config", Attribute::list)?.unwrap_or_default() {
        let level = level.text().unwrap_or("?");
        ensure!(matches!(level, "DEFAULT" | "HIGH" | "HIGHEST"), "`{level}` is not a known `precision_config`");
    }
    Ok(())
}

/// Refuses a `compare_type` that would read the operands as another type than theirs.
pub(super) fn check_comparison(node: &Node<'_>, element: ElementType) -> Result<()> {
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

fn widest(element: ElementType) -> ElementType {
    match element {
        F16 | BF16 | F32 => F64,
        C64 => C128,
        other => other,
    }
}

impl<'p> Translator<'p> {
    /// A product, by its `algorithm` if it has one. A sum may be more precise than that asks, and never less.
    pub(super) fn dot_by_algorithm(&mut self, node: &Node<'p>) -> Result<Value> {
        check_levels(node)?;
        let mut is_split = false;
        for count in ["lhs_component_count", "rhs_component_count", "num_primitive_operations"] {
            is_split |= node.integer_or(count, 1)? > 1;
        }
        let mut rounded = Node { operation: node.operation, operands: Default::default(), shapes: node.shapes.clone() };
        for (operand, name) in node.operands::<2>()?.into_iter().zip(["lhs_precision_type", "rhs_precision_type"]) {
            // Several narrow products stand in for one of the operands' own type, which is used instead.
            rounded.operands.push(match node.optional(name, type_name)? {
                Some(precision) if !is_split => self.round_to(operand, &precision, name)?,
                _ => operand,
            });
        }
        match node.optional("accumulation_type", type_name)?.as_deref() {
            Some("f64") => self.in_double_precision(&rounded, Self::dot),
            None | Some("f16" | "bf16" | "f32") => self.dot(&rounded),
            Some(other) => Err(Diagnostic::new(format!("the `accumulation_type` {other} is not supported"))),
        }
    }

    /// Rounds to the values of the type named `precision`, and keeps the operand's own type.
    fn round_to(&mut self, operand: Value, precision: &str, attribute: &str) -> Result<Value> {
        let element = self.emitter.element(operand);
        if !element.is_float() {
            return Ok(operand);
        }
        let narrow = match precision {
            "f64" => return Ok(operand),
            "f32" if element != F64 => return Ok(operand),
            "f32" => F32,
            "f16" => F16,
            "bf16" => BF16,
            "tf32" => {
                let rounding = Op::ReducePrecision { exponent_bits: 8, mantissa_bits: 10 };
                return Ok(self.emitter.retyped(rounding, &[operand], element));
            }
            _ => return Err(Diagnostic::new(format!("its `{attribute}` is not supported: {precision}"))),
        };
        let narrowed = self.emitter.convert(operand, narrow);
        Ok(self.emitter.convert(narrowed, element))
    }

    /// An element-wise op, within its `result_accuracy` if it has one.
    pub(super) fn within_accuracy(
        &mut self,
        node: &Node<'p>,
        translate: impl FnOnce(&mut Self, &Node<'p>) -> Result<Value>,
    ) -> Result<Value> {
        let Some(mode) = node.optional("mode", Attribute::text)? else { return translate(self, node) };
        let bound = |name| node.optional(name, Attribute::float).map(Option::unwrap_or_default);
        let (absolute, relative, ulps) = (bound("atol")?, bound("rtol")?, bound("ulps")?);
        ensure!(matches!(mode, "DEFAULT" | "HIGHEST" | "TOLERANCE"), "`{mode}` is not a known `result_accuracy`");
        // Each function has one implementation, which is thus the most accurate too.
        if mode != "TOLERANCE" || ulps >= MOST_ULPS {
            return translate(self, node);
        }
        let element = node.shape()?.element_type();
        // A square root is correctly rounded, and so, nearly always, is a result that is computed in a wider type.
        let is_met = widest(element) != element
            || node.operation.kind == "sqrt" && element == F64
            || absolute.max(relative) >= MOST_ULPS * f64::EPSILON;
        ensure!(is_met, "its `result_accuracy` cannot be met: allow {MOST_ULPS} ulps for {element}");
        self.in_double_precision(node, translate)
    }

    fn in_double_precision(
        &mut self,
        node: &Node<'p>,
        translate: impl FnOnce(&mut Self, &Node<'p>) -> Result<Value>,
    ) -> Result<Value> {
        let (shape, emitter) = (node.shape()?, &mut self.emitter);
        let operands = node.operands.iter().map(|&operand| emitter.convert(operand, widest(emitter.element(operand))));
        let shapes = [Shape::new(widest(shape.element_type()), shape.dims())?].into_iter().collect();
        let wide = Node { operation: node.operation, operands: operands.collect(), shapes };
        let result = translate(self, &wide)?;
        Ok(self.emitter.convert(result, shape.element_type()))
    }
}
