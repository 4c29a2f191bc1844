//! Recognises the windowed reductions that are running ones, such as `cumsum`, and so take linear time.

use super::legalize::Splats;
use crate::compiler::analysis::combiner;
use crate::diagnostic::Diagnostic;
use crate::ir::{Emitter, Instruction, Op, Values};
use crate::ops::{LONGEST_CHAIN, WindowDimension};
use crate::tensor::{BinaryOp, Dims, Scalar, Shape, Strides};

/// Whether it makes no difference how often a reduction takes in `value`, so long as it does once.
fn is_neutral(op: BinaryOp, value: Scalar) -> bool {
    match op {
        BinaryOp::And | BinaryOp::Or | BinaryOp::Maximum | BinaryOp::Minimum => true,
        BinaryOp::Add | BinaryOp::Xor => value.bits() == 0 || value == Scalar::identity(op, value.element_type()),
        BinaryOp::Multiply => value == Scalar::identity(op, value.element_type()),
        _ => false,
    }
}

/// Whether each result of a reduction with a window of this size can be made from the one before.
pub(super) fn can_run_on(reduce: &Instruction, splats: &Splats, size: usize) -> bool {
    // A region of the program's own has to start from its identity, or the result is not defined. A short window keeps
    // its padding all the same, which gives XLA's result for a program that breaks the rule.
    let initial = splats.get(&reduce.operands[1]);
    combiner(&reduce.regions[0])
        .map_or(size > LONGEST_CHAIN, |op| initial.is_some_and(|&initial| is_neutral(op, initial)))
}

/// The one dimension that a window slides along, if it moves by single elements.
fn sliding_dimension(window: &[WindowDimension]) -> Option<usize> {
    let dimension = window.iter().position(|axis| axis.size > 1)?;
    let steps_by_one = |axis: &WindowDimension| (axis.stride, axis.input_dilation, axis.window_dilation) == (1, 1, 1);
    let others_untouched =
        window.iter().enumerate().all(|(dim, axis)| dim == dimension || (axis.size == 1 && axis.padding == (0, 0)));
    (others_untouched && window.iter().all(steps_by_one)).then_some(dimension)
}

/// If a window is that of a running reduction such as `cumsum`: its dimension, and whether it runs backwards.
/// No other window is left with padding.
pub(in crate::compiler) fn running_dimension(window: &[WindowDimension], dims: &[usize]) -> Option<(usize, bool)> {
    let dimension = sliding_dimension(window)?;
    let (axis, reach) = (window[dimension], dims[dimension] as i64 - 1);
    let covers = axis.size == dims[dimension] && [(reach, 0), (0, reach)].contains(&axis.padding);
    covers.then_some((dimension, axis.padding.0 == 0))
}

/// Makes a plain running reduction of one whose long windows all reach one end of the operands, such as a sum that starts
/// at zero. It pads the operands, and returns the slices that must follow it.
pub(super) fn align_running_window(
    out: &mut Emitter,
    reduce: &mut Instruction,
    splats: &Splats,
) -> Result<Vec<Instruction>, Diagnostic> {
    let Op::ReduceWindow(window) = &reduce.op else { return Ok(Vec::new()) };
    let (mut window, mut dims) = (window.clone(), out.dims(reduce.results[0]));
    let is_plain = running_dimension(&window, &out.dims(reduce.operands[0])).is_some();
    let Some(dimension) = sliding_dimension(&window).filter(|_| !is_plain) else { return Ok(Vec::new()) };
    let (WindowDimension { size, padding: (low, high), .. }, count) = (window[dimension], dims[dimension]);
    if size.min(count) <= LONGEST_CHAIN || low.max(high) < count as i64 - 1 || !can_run_on(reduce, splats, size) {
        return Ok(Vec::new());
    }
    // The shortest window ends this many elements before the operand begins. If it holds several, those are cut off.
    let backwards = low < high;
    let lead = low.max(high) - (size as i64 - 1);
    let extra = lead.min(0).unsigned_abs() as usize;
    dims[dimension] += extra;
    let mut starts = Strides::from_elem(0, dims.len());
    starts[dimension] = if backwards { low } else { lead.max(0) };
    let pad = Op::Pad { low: starts, interior: Dims::from_elem(0, dims.len()) };
    let (operands, initials) = reduce.operands.split_at_mut(reduce.results.len());
    for (operand, &initial) in operands.iter_mut().zip(&*initials) {
        *operand = out.resized(pad.clone(), &[*operand, initial], &dims)?;
    }
    let reach = dims[dimension] as i64 - 1;
    (window[dimension].size, window[dimension].padding) =
        (dims[dimension], if backwards { (0, reach) } else { (reach, 0) });
    reduce.op = Op::ReduceWindow(window);

    let mut starts = Dims::from_elem(0, dims.len());
    starts[dimension] = if backwards { 0 } else { extra };
    let slice = Op::Slice { starts, strides: Dims::from_elem(1, dims.len()) };
    let cut = |result: &mut _| {
        let whole = out.parameter(Shape::new(out.element(*result), &dims)?);
        let (operands, results) =
            (Values::from_slice(&[whole]), Values::from_slice(&[std::mem::replace(result, whole)]));
        Ok(Instruction { op: slice.clone(), operands, results, regions: Vec::new(), place: out.place.clone() })
    };
    reduce.results.iter_mut().map(cut).collect()
}
