//! Lowers the operations that put their operands at known places in a larger result: pad and concatenate.

use crate::compiler::lower::builder::{DraftId, PlanBuilder, Request};
use crate::compiler::lower::draft::Index;
use crate::ir::{Instruction, Value};
use crate::plan::{BufferId, StoreMode};
use crate::tensor::{Dims, Strides, row_major_strides};

/// Neighbouring parts of a concatenation that have one such size share a nest, and so whatever they are computed from,
/// as the components of a vector product do. A larger part may be a plain copy, which a kernel does faster.
const SHARING_ELEMENTS: std::ops::RangeInclusive<usize> = 2..=4096;

/// Each store of a nest takes a register for its address.
const MOST_SHARING_PARTS: usize = 6;

pub(in crate::compiler::lower) fn lower_pad(
    builder: &mut PlanBuilder,
    pad: &Instruction,
    low: &[i64],
    interior: &[usize],
    result: BufferId,
) -> Vec<DraftId> {
    let (from, dims) = (builder.shape(pad.operands[0]).dims(), builder.shape(pad.results[0]).dims());
    let (from_units, units) = (row_major_strides(from), row_major_strides(dims));
    let (mut extents, mut steps, mut starts, mut source_offset) = (Dims::new(), Strides::new(), Dims::new(), 0);
    for dim in 0..dims.len() {
        let (low, step) = (i128::from(low[dim]), interior[dim] as i128 + 1);
        // The first element that lands at or after a position of the result.
        let first_from = |position: i128| (position - low + step - 1).div_euclid(step).clamp(0, from[dim] as i128);
        let (first, end) = (first_from(0), first_from(dims[dim] as i128));
        if first == end {
            return builder.fill_with(result, dims, pad.operands[1]).into_iter().collect();
        }
        extents.push((end - first) as usize);
        steps.push(if end - first > 1 { step as i64 * units[dim] } else { 0 });
        starts.push((low + first * step) as usize);
        source_offset += first as i64 * from_units[dim];
    }
    let offset_of = |starts: &[usize]| starts.iter().zip(&units).map(|(&start, unit)| start as i64 * unit).sum();
    let mut nests = Vec::new();
    if interior.iter().any(|&gap| gap > 0) {
        nests.extend(builder.fill_with(result, dims, pad.operands[1]));
    } else {
        // Two margins for each dimension, inside those of the dimensions before it.
        for (dim, is_high) in (0..dims.len()).flat_map(|dim| [(dim, false), (dim, true)]) {
            let span = if is_high { starts[dim] + extents[dim]..dims[dim] } else { 0..starts[dim] };
            let margin = [&extents[..dim], &[span.len()], &dims[dim + 1..]].concat();
            let offset = offset_of(&[&starts[..dim], &[span.start]].concat());
            nests.extend(copy_box(builder, &margin, (pad.operands[1], 0, &[]), (result, offset, &units)));
        }
    }
    nests.extend(copy_box(
        builder,
        &extents,
        (pad.operands[0], source_offset, &from_units),
        (result, offset_of(&starts), &steps),
    ));
    nests
}

/// A nest that copies a box from a value to a buffer. Each side has an offset and strides; missing ones are zero.
fn copy_box(
    builder: &mut PlanBuilder,
    extents: &[usize],
    from: (Value, i64, &[i64]),
    to: (BufferId, i64, &[i64]),
) -> Option<DraftId> {
    let draft = builder.new_draft(extents, 0)?;
    add_copy(builder, draft, from, to);
    Some(draft)
}

fn add_copy(builder: &mut PlanBuilder, draft: DraftId, from: (Value, i64, &[i64]), to: (BufferId, i64, &[i64])) {
    let at = builder.draft(draft).point();
    let [source, target] = [(from.1, from.2), (to.1, to.2)]
        .map(|(offset, strides)| builder.draft(draft).sum(offset, at.iter().zip(strides.iter().copied())));
    let value = builder.request(draft, from.0, source);
    builder.draft(draft).store(to.0, target, value, StoreMode::Assign);
}

pub(in crate::compiler::lower) fn lower_concatenate(
    builder: &mut PlanBuilder,
    joined: &Instruction,
    dimension: usize,
    result: BufferId,
) -> Vec<DraftId> {
    let units = row_major_strides(builder.shape(joined.results[0]).dims());
    let (mut nests, mut start) = (Vec::new(), 0);
    let shapes: Vec<_> = joined.operands.iter().map(|&part| (part, builder.shape(part))).collect();
    let alike = shapes.chunk_by(|(_, one), (_, other)| one == other && SHARING_ELEMENTS.contains(&one.len()));
    for parts in alike.flat_map(|parts| parts.chunks(MOST_SHARING_PARTS)) {
        let dims = parts[0].1.dims();
        let draft = builder.new_draft(dims, 0);
        for &(part, _) in parts {
            if let Some(draft) = draft {
                let to = (result, start * units[dimension], &units[..]);
                add_copy(builder, draft, (part, 0, &row_major_strides(dims)), to);
            }
            start += dims[dimension] as i64;
        }
        nests.extend(draft);
    }
    nests
}

/// The operand of a concatenation that holds all that a request reads, if one does, and where.
pub(in crate::compiler::lower) fn concatenated_part(
    builder: &mut PlanBuilder,
    joined: &Instruction,
    dimension: usize,
    request: &Request,
) -> Option<(Value, Index)> {
    let dims = builder.shape(joined.results[0]).dims();
    let mut at = builder.draft(request.draft).coordinates(&request.index, dims)?;
    let (mut low, mut high) = builder.draft(request.draft).bounds(&at[dimension]);
    for &part in &joined.operands {
        let dims = builder.shape(part).dims();
        let size = dims[dimension] as i64;
        if low < size {
            return (high < size).then(|| (part, builder.draft(request.draft).flatten(&at, dims)));
        }
        (low, high, at[dimension].position.offset) = (low - size, high - size, at[dimension].position.offset - size);
    }
    None
}
