//! The custom calls that take sizes as operands: assertions, and the ops that StableHLO has only for fixed sizes.

use super::shapes::{sizes, window_counts};
use crate::diagnostic::Diagnostic;
use crate::import::Result;
use crate::import::stablehlo::translate::node::{OpNode, constant_sizes, natural};
use crate::import::stablehlo::translate::platform::known_scalar;
use crate::import::stablehlo::translate::walk::Translation;
use crate::import::stablehlo::translate::{random, window};
use crate::import::xla_common::syntax::Attribute;
use crate::ir::{Emitter, Op, Value, Values, ensure, expand};
use crate::ops::WindowDimension;
use crate::tensor::Dims;

/// Lists the operands that give the sizes of a call's results, one for each. They come last.
const SHAPE_OPERANDS: &str = "indices_of_shape_operands";

/// Returns `None` if the target is not one of these.
pub(in crate::import::stablehlo::translate) fn translate<'p>(
    translation: &mut Translation<'p>,
    node: &OpNode<'p>,
    target: &str,
) -> Result<Option<Values>> {
    let computations = node.optional("called_computations", Attribute::list)?.unwrap_or_default();
    let (is_polymorphic, emitter) = (translation.is_polymorphic(), &mut translation.emitter);
    Ok(Some(match target {
        // Only the walk of a polymorphic program notices a reducer that calls itself.
        "stablehlo.dynamic_reduce_window" if is_polymorphic => {
            let (operands, window) = windowed(emitter, node)?;
            let name = computations.first().and_then(Attribute::text).unwrap_or_default();
            let reducer = translation.block(&translation.callees.function(name)?.regions[0])?;
            translation.emitter.push(Op::ReduceWindow(window), operands, node.shapes.iter().cloned(), vec![reducer])
        }
        _ if !computations.is_empty() => return Ok(None),
        "shape_assertion" => {
            if let Some(message) = failed_assertion(emitter, node)? {
                return Err(translation.abandon(Diagnostic::new(message)));
            }
            Values::new()
        }
        "stablehlo.dynamic_top_k" => {
            let [input, k] = node.operands()?;
            expand::sorting::top_k(emitter, input, natural(scalar(emitter, k)?, "k")?, true)?
        }
        "stablehlo.dynamic_rng_bit_generator" => {
            let [state, _] = node.operands()?;
            random::rng_bit_generator(emitter, &node.with_operands(Values::from_slice(&[state])))?
        }
        _ => return Ok(None),
    }))
}

/// `None` if the call's translation works its shapes out itself.
pub(super) fn dims_of_results(emitter: &Emitter, node: &OpNode<'_>) -> Result<Option<Vec<Dims>>> {
    let shape_operands = &node.operands[own_operands(node)?.len()..];
    if !shape_operands.is_empty() {
        return shape_operands.iter().map(|&operand| sizes(emitter, operand)).collect::<Result<_>>().map(Some);
    }
    Ok(Some(match node.text("call_target_name")? {
        "stablehlo.dynamic_top_k" => return Ok(None),
        "stablehlo.dynamic_rng_bit_generator" => {
            let [state, shape] = node.operands()?;
            vec![emitter.dims(state), sizes(emitter, shape)?]
        }
        "stablehlo.dynamic_reduce_window" => {
            let (_, window) = windowed(emitter, node)?;
            vec![window_counts(&emitter.dims(node.operands[0]), &window)?; node.shapes.len()]
        }
        "stablehlo.dynamic_approx_top_k" => {
            return Err(Diagnostic::new("`approx_max_k` with a symbolic `k` is not supported: use `top_k`"));
        }
        "Sharding" | "LayoutConstraint" | "annotate_device_placement" => vec![emitter.dims(node.first_operand()?)],
        target if target.starts_with("mhlo.") && node.shapes.len() == 1 => vec![emitter.dims(node.first_operand()?)],
        _ => {
            return Err(Diagnostic::new(format!(
                "the sizes of its results are not known, as it has no `{SHAPE_OPERANDS}`"
            )));
        }
    }))
}

/// The operands of any custom call, without those that only give the sizes of its results.
pub(in crate::import::stablehlo::translate) fn own_operands<'n>(node: &'n OpNode<'_>) -> Result<&'n [Value]> {
    let listed = node.optional(SHAPE_OPERANDS, Attribute::integers)?.unwrap_or_default();
    let count = node.operation.operands.len();
    let first = count.saturating_sub(listed.len());
    let are_last = listed.iter().copied().eq(first as i64..count as i64)
        && node.operands_as_written().skip(first).all(|tensors| tensors.len() == 1);
    ensure!(are_last, "`{SHAPE_OPERANDS}` must list the last operands");
    Ok(&node.operands[..node.operands.len() - listed.len()])
}

fn scalar(emitter: &Emitter, value: Value) -> Result<i64> {
    known_scalar(emitter, value).ok_or_else(|| Diagnostic::new("its operands must follow from the shapes alone"))
}

/// The message of an assertion that does not hold, with its other operands in place of `{0}`, `{1}` and so on.
fn failed_assertion(emitter: &Emitter, node: &OpNode<'_>) -> Result<Option<String>> {
    /// JAX passes no more, and each could make the message longer.
    const MOST_VALUES: usize = 32;
    let mut message = node.text("error_message")?.to_owned();
    if scalar(emitter, node.first_operand()?)? != 0 {
        return Ok(None);
    }
    for (position, &value) in node.operands[1..].iter().enumerate().take(MOST_VALUES) {
        message = message.replace(&format!("{{{position}}}"), &scalar(emitter, value)?.to_string());
    }
    Ok(Some(message))
}

/// The inputs and initial values of a reduction over windows, and the window that its other five operands describe.
fn windowed<'n>(emitter: &Emitter, node: &'n OpNode<'_>) -> Result<(&'n [Value], Vec<WindowDimension>)> {
    let Some((operands, &[lengths, strides, input_dilations, window_dilations, padding])) =
        node.operands.split_last_chunk().filter(|(operands, _)| !operands.is_empty())
    else {
        return Err(Diagnostic::new("it takes inputs, initial values, and five operands for the window"));
    };
    let steps = [sizes(emitter, strides)?, sizes(emitter, input_dilations)?, sizes(emitter, window_dilations)?];
    Ok((operands, window::assemble(&sizes(emitter, lengths)?, steps, &constant_sizes(emitter, padding)?)?))
}
