//! Lowers running reductions, such as `cumsum`, in linear time and without drift.
//!
//! A short or exact one makes each element from the one before. A long sum or product in single precision does too, but
//! carries its total in double precision. Any other long one is cut into blocks: each block is scanned by itself, then
//! the blocks' last elements are scanned where they lie, and then each block takes in the total of those before it.

use super::draft::Index;
use super::reduce::{Nests, Terms};
use super::{DraftId, Lowering};
use crate::compiler::analysis::{combiner, region_rounds};
use crate::diagnostic::Diagnostic;
use crate::ir::Instruction;
use crate::ops::{BLOCK_TERMS, LONGEST_CHAIN};
use crate::plan::{BufferId, Expr, NodeId};
use crate::tensor::{BinaryOp, Dims, ElementType, Shape, Strides, row_major_strides};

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
    nests: Vec<DraftId>,
}

impl Lowering<'_> {
    pub(super) fn scan(
        &mut self,
        reduce: &Instruction,
        dimension: usize,
        backwards: bool,
        results: &[BufferId],
    ) -> Nests {
        let shape = self.shape(reduce.results[0]);
        let (mut extents, mut strides) = (Dims::from(shape.dims()), row_major_strides(shape.dims()));
        let (length, unit) = (extents.remove(dimension), strides.remove(dimension));
        let (first, step) = if backwards { ((length as i64 - 1) * unit, -unit) } else { (0, unit) };
        let line = Line { first, step, length };
        let mut scan = Scan { reduce, results, backwards, extents, strides, nests: Vec::new() };

        let wide = match shape.element_type() {
            ElementType::F32 => Some(ElementType::F64),
            ElementType::C64 => Some(ElementType::C128),
            _ => None,
        };
        match (combiner(&reduce.regions[0]), wide) {
            (Some(op), Some(wide)) if self.would_drift(&scan, line) => self.scan_widely(&mut scan, line, op, wide)?,
            _ => {
                if let Some(draft) = self.scan_nest(&mut scan, &[], 0) {
                    let here = self.position(draft, &scan, line.first, &[]);
                    let initials = reduce.operands[results.len()..].iter();
                    let initials = initials.map(|&initial| self.request(draft, initial, Index::default())).collect();
                    self.extend_total(draft, &scan, initials, &Terms::Operands, &here)?;
                }
                self.scan_line(&mut scan, line, &Terms::Operands)?;
            }
        }
        Ok(scan.nests)
    }

    fn would_drift(&self, scan: &Scan, line: Line) -> bool {
        line.length > LONGEST_CHAIN && region_rounds(self.function, &scan.reduce.regions[0])
    }

    /// Scans with a total in a wider type. A running sum of terms of one sign then stays sorted, as a search needs.
    fn scan_widely(&mut self, scan: &mut Scan, line: Line, op: BinaryOp, wide: ElementType) -> Result<(), Diagnostic> {
        let (operand, initial) = (scan.reduce.operands[0], scan.reduce.operands[1]);
        let (narrow, totals) = (self.shape(operand).element_type(), self.temporary(&Shape::new(wide, &scan.extents)?));
        scan.nests.extend(self.fill(totals, &scan.extents, |lowering, draft, _| {
            let initial = lowering.request(draft, initial, Index::default());
            lowering.draft(draft).push(wide, Expr::Convert(initial))
        }));
        let Some(id) = self.scan_nest(scan, &[line.length], 1) else { return Ok(()) };
        let here = self.position(id, scan, line.first, &[line.step]);
        let term = self.request(id, operand, here.clone());
        let draft = self.draft(id);
        let slot = draft.flatten(&draft.point()[1..], &scan.extents);
        let (total, term) =
            (draft.push(wide, Expr::Load(slot.clone().within(totals))), draft.push(wide, Expr::Convert(term)));
        let total = draft.push(wide, Expr::Binary(op, total, term));
        let rounded = draft.push(narrow, Expr::Convert(total));
        self.assign(id, &[totals], &slot, vec![total]);
        self.assign(id, scan.results, &here, vec![rounded]);
        Ok(())
    }

    /// Fills in a line of the results whose first element is there already.
    fn scan_line(&mut self, scan: &mut Scan, line: Line, terms: &Terms) -> Result<(), Diagnostic> {
        let mut done = 1;
        if self.would_drift(scan, line) {
            let (blocks, across) = (line.length / BLOCK_TERMS, line.step * BLOCK_TERMS as i64);
            self.scan_blocks(scan, line, terms)?;
            let (ends, stored) = (
                Line { first: line.at(BLOCK_TERMS - 1), step: across, length: blocks },
                Terms::Stored(scan.results.into()),
            );
            self.scan_line(scan, ends, &stored)?;
            if let Some(draft) = self.scan_nest(scan, &[blocks - 1, BLOCK_TERMS - 1], 0) {
                let before = self.position(draft, scan, ends.first, &[across, 0]);
                let here = self.position(draft, scan, line.at(BLOCK_TERMS), &[across, line.step]);
                let total = self.load_results(draft, scan.reduce, scan.results, &before);
                self.extend_total(draft, scan, total, &stored, &here)?;
            }
            done = blocks * BLOCK_TERMS;
        }
        self.follow_on(scan, line, done, &[(line.length - done, 1)], 1, terms)
    }

    /// Scans each whole block of a line by itself.
    fn scan_blocks(&mut self, scan: &mut Scan, line: Line, terms: &Terms) -> Result<(), Diagnostic> {
        let blocks = line.length / BLOCK_TERMS;
        if let Terms::Operands = terms
            && let Some(draft) = self.scan_nest(scan, &[blocks - 1], 0)
        {
            let here = self.position(draft, scan, line.at(BLOCK_TERMS), &[line.step * BLOCK_TERMS as i64]);
            let first = self.terms_at(draft, scan.reduce, terms, &here);
            self.assign(draft, scan.results, &here, first);
        }
        let (within, across) = ((BLOCK_TERMS - 1, 1), (blocks, BLOCK_TERMS as i64));
        // One operation is cheaper than the memory that it reads, so it keeps to the order of memory. A longer region
        // gains more from having a block in each lane of a vector.
        match combiner(&scan.reduce.regions[0]) {
            Some(_) => self.follow_on(scan, line, 1, &[across, within], 2, terms),
            None => self.follow_on(scan, line, 1, &[within, across], 1, terms),
        }
    }

    /// Makes elements of a line, from number `start` on, each from the one before it.
    fn follow_on(
        &mut self,
        scan: &mut Scan,
        line: Line,
        start: usize,
        axes: &[Axis],
        ordered: usize,
        terms: &Terms,
    ) -> Result<(), Diagnostic> {
        let (extents, steps): (Dims, Strides) =
            axes.iter().map(|&(extent, passed)| (extent, passed * line.step)).unzip();
        let Some(draft) = self.scan_nest(scan, &extents, ordered) else { return Ok(()) };
        let [before, here] = [start - 1, start].map(|number| self.position(draft, scan, line.at(number), &steps));
        let total = self.load_results(draft, scan.reduce, scan.results, &before);
        self.extend_total(draft, scan, total, terms, &here)
    }

    /// Stores a total combined with the term at a position. The region always sees the lower index first.
    fn extend_total(
        &mut self,
        draft: DraftId,
        scan: &Scan,
        total: Vec<NodeId>,
        terms: &Terms,
        here: &Index,
    ) -> Result<(), Diagnostic> {
        let term = self.terms_at(draft, scan.reduce, terms, here);
        let arguments = if scan.backwards { [term, total] } else { [total, term] }.concat();
        let values = self.apply(draft, &scan.reduce.regions[0], &arguments)?;
        self.assign(draft, scan.results, here, values);
        Ok(())
    }

    /// A new nest with these axes, and then those that are not scanned.
    fn scan_nest(&mut self, scan: &mut Scan, extents: &[usize], ordered: usize) -> Option<DraftId> {
        let draft = self.new_draft(&[extents, &scan.extents].concat(), ordered)?;
        scan.nests.push(draft);
        Some(draft)
    }

    /// The position that starts at `first`, and moves by `steps` along the axes that [`Self::scan_nest`] was given.
    fn position(&mut self, draft: DraftId, scan: &Scan, first: i64, steps: &[i64]) -> Index {
        let draft = self.draft(draft);
        draft.sum(first, draft.point().iter().zip(steps.iter().chain(&scan.strides).copied()))
    }
}
