//! Lowers running reductions, such as `cumsum`, in linear time and without drift.
//!
//! A short or exact one makes each element from the one before. A long sum or product in single precision does too, but
//! carries its total in double precision. Any other long one is cut into blocks: each block is scanned by itself, then
//! the blocks' last elements are scanned where they lie, and then each block takes in the total of those before it.

use smallvec::smallvec;

use super::elementwise::apply_region;
use super::reduce::{Drafted, Terms, assign_all, terms_at};
use crate::compiler::analysis::{combiner, region_rounds};
use crate::compiler::lower::builder::{DraftId, PlanBuilder};
use crate::compiler::lower::draft::Index;
use crate::diagnostic::Diagnostic;
use crate::ir::Instruction;
use crate::ops::{BLOCK_TERMS, LONGEST_CHAIN};
use crate::plan::{BufferId, Expr, NodeId};
use crate::tensor::{ALIGNMENT, BinaryOp, Dims, ElementType, Shape, Strides, row_major_strides};

/// Evenly spaced elements along the scanned dimension, in the order in which they are scanned.
#[derive(Clone, Copy)]
struct Line {
    first: i64,
    step: i64,
    length: usize,
}

impl Line {
    fn at(self, number: usize) -> i64 {
        self.first + self.step * number as i64
    }
}

/// An axis of a nest: its extent, and how many elements of a line a step along it passes.
type Axis = (usize, i64);

struct Scan<'a> {
    reduce: &'a Instruction,
    results: &'a [BufferId],
    backwards: bool,
    /// The dimensions that are not scanned. They are the innermost axes of every nest.
    extents: Dims,
    strides: Strides,
    /// If the rows are taken a few at a time: how many bands of them there are, and their distance. It is the outermost axis.
    bands: Option<(usize, i64)>,
    nests: Vec<DraftId>,
}

/// So many rows fit in the ways of a set of the first cache, however far apart they are, and the CPU fetches each ahead.
const BAND_ROWS: usize = 8;

/// Rows of up to this size are over so soon that a band would spend its time on starting.
const SHORT_ROW_BYTES: usize = 2 * ALIGNMENT;

impl Scan<'_> {
    /// The extents of a nest that has these axes along the scanned dimension.
    fn axes(&self, extents: &[usize]) -> Dims {
        self.bands.iter().map(|(count, _)| count).chain(extents).chain(&self.extents).copied().collect()
    }
}

pub(super) fn lower_scan(
    builder: &mut PlanBuilder,
    reduce: &Instruction,
    dimension: usize,
    backwards: bool,
    results: &[BufferId],
) -> Drafted {
    let shape = builder.shape(reduce.results[0]);
    let (mut extents, mut strides) = (Dims::from(shape.dims()), row_major_strides(shape.dims()));
    let (length, unit) = (extents.remove(dimension), strides.remove(dimension));
    let (first, step) = if backwards { ((length as i64 - 1) * unit, -unit) } else { (0, unit) };
    let line = Line { first, step, length };
    let mut scan = Scan { reduce, results, backwards, extents, strides, bands: None, nests: Vec::new() };

    // Each step touches a line of every row, and uses only a part of it.
    let (row, size) = (length * unit as usize, shape.element_type().size());
    let rows = shape.len().checked_div(row).unwrap_or(0);
    if rows <= BAND_ROWS || unit as usize * size >= ALIGNMENT || row * size <= SHORT_ROW_BYTES {
        return scan_rows(builder, &mut scan, line).map(|()| scan.nests);
    }
    for (start, count, height) in [(0, rows / BAND_ROWS, BAND_ROWS), (rows - rows % BAND_ROWS, 1, rows % BAND_ROWS)] {
        (scan.extents, scan.strides) = (smallvec![height, unit as usize], smallvec![row as i64, 1]);
        scan.bands = Some((count, (BAND_ROWS * row) as i64));
        scan_rows(builder, &mut scan, Line { first: first + (start * row) as i64, ..line })?;
    }
    Ok(scan.nests)
}

fn scan_rows(builder: &mut PlanBuilder, scan: &mut Scan, line: Line) -> Result<(), Diagnostic> {
    let Scan { reduce, results, .. } = *scan;
    let wide = match builder.shape(reduce.results[0]).element_type() {
        ElementType::F32 => Some(ElementType::F64),
        ElementType::C64 => Some(ElementType::C128),
        _ => None,
    };
    match (combiner(&reduce.regions[0]), wide) {
        (Some(op), Some(wide)) if would_drift(builder, scan, line) => scan_widely(builder, scan, line, op, wide),
        _ => {
            if let Some(draft) = scan_nest(builder, scan, &[], 0) {
                let here = scan_position(builder, draft, scan, line.first, &[]);
                let initials = reduce.operands[results.len()..].iter();
                let initials = initials.map(|&initial| builder.request(draft, initial, Index::default())).collect();
                extend_total(builder, draft, scan, initials, &Terms::Operands, &here)?;
            }
            scan_line(builder, scan, line, &Terms::Operands)
        }
    }
}

fn would_drift(builder: &PlanBuilder, scan: &Scan, line: Line) -> bool {
    line.length > LONGEST_CHAIN && region_rounds(builder.function(), &scan.reduce.regions[0])
}

/// Scans with a total in a wider type. A running sum of terms of one sign then stays sorted, as a search needs.
fn scan_widely(
    builder: &mut PlanBuilder,
    scan: &mut Scan,
    line: Line,
    op: BinaryOp,
    wide: ElementType,
) -> Result<(), Diagnostic> {
    let (operand, initial) = (scan.reduce.operands[0], scan.reduce.operands[1]);
    let dims = scan.axes(&[]);
    let (narrow, totals) = (builder.shape(operand).element_type(), builder.temporary(&Shape::new(wide, &dims)?));
    scan.nests.extend(builder.fill(totals, &dims, |builder, draft, _| {
        let initial = builder.request(draft, initial, Index::default());
        builder.draft(draft).push(wide, Expr::Convert(initial))
    }));
    let Some(id) = scan_nest(builder, scan, &[line.length], 1) else { return Ok(()) };
    let here = scan_position(builder, id, scan, line.first, &[line.step]);
    let term = builder.request(id, operand, here.clone());
    let draft = builder.draft(id);
    let mut point = draft.point();
    point.remove(usize::from(scan.bands.is_some()));
    let slot = draft.flatten(&point, &dims);
    let (total, term) =
        (draft.push(wide, Expr::Load(slot.clone().within(totals))), draft.push(wide, Expr::Convert(term)));
    let total = draft.push(wide, Expr::Binary(op, total, term));
    let rounded = draft.push(narrow, Expr::Convert(total));
    assign_all(builder, id, &[totals], &slot, vec![total]);
    assign_all(builder, id, scan.results, &here, vec![rounded]);
    Ok(())
}

/// Fills in a line of the results whose first element is there already.
fn scan_line(builder: &mut PlanBuilder, scan: &mut Scan, line: Line, terms: &Terms) -> Result<(), Diagnostic> {
    let mut done = 1;
    if would_drift(builder, scan, line) {
        let (blocks, across) = (line.length / BLOCK_TERMS, line.step * BLOCK_TERMS as i64);
        scan_blocks(builder, scan, line, terms)?;
        let (ends, stored) = (
            Line { first: line.at(BLOCK_TERMS - 1), step: across, length: blocks },
            Terms::Stored(scan.results.into()),
        );
        scan_line(builder, scan, ends, &stored)?;
        if let Some(draft) = scan_nest(builder, scan, &[blocks - 1, BLOCK_TERMS - 1], 0) {
            let before = scan_position(builder, draft, scan, ends.first, &[across, 0]);
            let here = scan_position(builder, draft, scan, line.at(BLOCK_TERMS), &[across, line.step]);
            let total = builder.load_results(draft, scan.reduce, scan.results, &before);
            extend_total(builder, draft, scan, total, &stored, &here)?;
        }
        done = blocks * BLOCK_TERMS;
    }
    follow_on(builder, scan, line, done, &[(line.length - done, 1)], 1, terms)
}

/// Scans each whole block of a line by itself.
fn scan_blocks(builder: &mut PlanBuilder, scan: &mut Scan, line: Line, terms: &Terms) -> Result<(), Diagnostic> {
    let blocks = line.length / BLOCK_TERMS;
    if let Terms::Operands = terms
        && let Some(draft) = scan_nest(builder, scan, &[blocks - 1], 0)
    {
        let here = scan_position(builder, draft, scan, line.at(BLOCK_TERMS), &[line.step * BLOCK_TERMS as i64]);
        let first = terms_at(builder, draft, scan.reduce, terms, &here);
        assign_all(builder, draft, scan.results, &here, first);
    }
    let (within, across) = ((BLOCK_TERMS - 1, 1), (blocks, BLOCK_TERMS as i64));
    // One operation is cheaper than the memory that it reads, so it keeps to the order of memory. A longer region
    // gains more from having a block in each lane of a vector.
    match combiner(&scan.reduce.regions[0]) {
        Some(_) => follow_on(builder, scan, line, 1, &[across, within], 2, terms),
        None => follow_on(builder, scan, line, 1, &[within, across], 1, terms),
    }
}

/// Makes elements of a line, from number `start` on, each from the one before it.
fn follow_on(
    builder: &mut PlanBuilder,
    scan: &mut Scan,
    line: Line,
    start: usize,
    axes: &[Axis],
    ordered: usize,
    terms: &Terms,
) -> Result<(), Diagnostic> {
    let (extents, steps): (Dims, Strides) = axes.iter().map(|&(extent, passed)| (extent, passed * line.step)).unzip();
    let Some(draft) = scan_nest(builder, scan, &extents, ordered) else { return Ok(()) };
    let [before, here] = [start - 1, start].map(|number| scan_position(builder, draft, scan, line.at(number), &steps));
    let total = builder.load_results(draft, scan.reduce, scan.results, &before);
    extend_total(builder, draft, scan, total, terms, &here)
}

/// Stores a total combined with the term at a position. The region always sees the lower index first.
fn extend_total(
    builder: &mut PlanBuilder,
    draft: DraftId,
    scan: &Scan,
    total: Vec<NodeId>,
    terms: &Terms,
    here: &Index,
) -> Result<(), Diagnostic> {
    let term = terms_at(builder, draft, scan.reduce, terms, here);
    let arguments = if scan.backwards { [term, total] } else { [total, term] }.concat();
    let values = apply_region(builder, draft, &scan.reduce.regions[0], &arguments)?;
    assign_all(builder, draft, scan.results, here, values);
    Ok(())
}

/// A new nest with these axes, and then those that are not scanned.
fn scan_nest(builder: &mut PlanBuilder, scan: &mut Scan, extents: &[usize], ordered: usize) -> Option<DraftId> {
    let draft = builder.new_draft(&scan.axes(extents), ordered + usize::from(ordered > 0 && scan.bands.is_some()))?;
    scan.nests.push(draft);
    Some(draft)
}

/// The position that starts at `first`, and moves by `steps` along the axes that [`scan_nest`] was given.
fn scan_position(builder: &mut PlanBuilder, draft: DraftId, scan: &Scan, first: i64, steps: &[i64]) -> Index {
    let draft = builder.draft(draft);
    let strides = scan.bands.iter().map(|(_, distance)| distance).chain(steps).chain(&scan.strides);
    draft.sum(first, draft.point().iter().zip(strides.copied()))
}
