//! Finds the fed-back inputs that the program only shifts along, and takes the copy that shifts them out of the plan.
//!
//! Shifting along any axis moves every element that stays by the same number of bytes. So a runner can move the
//! input's address instead, and then copy in the new elements, which are all that the program still writes.

use std::borrow::Cow;
use std::ops::Range;

use crate::plan::{Affine, BufferId, Expr, Node, Plan, Step, Store, StoreMode, Work};

/// Copying less than this costs no more than moving an address.
const LEAST_BYTES: usize = 4 << 10;

/// A runner copies each row's new bytes twice, with a call each time, so a row must keep far more than that.
const LEAST_KEPT_BYTES: usize = 256;
const LEAST_KEPT_FOR_EACH_NEW: usize = 4;

/// How an input differs from the output that feeds it, in bytes.
#[derive(Clone)]
pub(in crate::runtime) struct Slide {
    /// The input's position.
    pub input: usize,
    /// The distance between rows, and the part of each that is new.
    pub row: usize,
    pub new: Range<usize>,
    /// Where in the input the output starts, if the input is taken as a ring.
    pub shift: usize,
    /// What the ring takes beyond the input's own size, as it is written out twice.
    pub extra_bytes: usize,
}

pub(in crate::runtime) fn remove_shifts(plan: &mut Cow<'_, Plan>) -> Vec<Slide> {
    let mut slides = Vec::new();
    // A runner moves only its first device's state.
    let inputs = if plan.devices.replicas * plan.devices.partitions == 1 { plan.signature.parameters.len() } else { 0 };
    for input in 0..inputs {
        if let Some((position, slide)) = find(plan, input) {
            remove_step(&mut plan.to_mut().steps, position, &mut 0);
            slides.push(slide);
        }
    }
    slides
}

/// The work that runs exactly once, in order.
fn straight_line(steps: &[Step]) -> impl Iterator<Item = &Work> {
    let within = steps.iter().flat_map(|step| match &step.work {
        Work::Region(region) => &region.steps[..],
        _ => std::slice::from_ref(step),
    });
    within.map(|step| &step.work)
}

/// Removes the work at a position of [`straight_line`].
fn remove_step(steps: &mut Vec<Step>, position: usize, seen: &mut usize) {
    steps.retain_mut(|step| match &mut step.work {
        Work::Region(region) => {
            remove_step(&mut region.steps, position, seen);
            !region.steps.is_empty()
        }
        _ => std::mem::replace(seen, *seen + 1) != position,
    });
}

/// A box of a buffer's elements that a step reads or writes.
struct Touch<'a> {
    buffer: BufferId,
    extents: &'a [usize],
    /// `None` if it depends on data.
    position: Option<Affine>,
    element: usize,
}

/// What a work touches without its nested steps. Reads come first.
fn touches(work: &Work) -> impl Iterator<Item = Touch<'_>> {
    let in_nests = work.nests().flat_map(|(nest, buffers)| {
        nest.accesses().map(|(access, element, _)| {
            let position = access.indirect.is_empty().then(|| access.position.clone());
            Touch { buffer: buffers[access.slot], extents: &nest.extents, position, element: element.size() }
        })
    });
    in_nests.chain(work.views().into_iter().map(|(view, _)| {
        let position = Some(Affine { offset: view.offset as i64, strides: view.strides.clone() });
        Touch { buffer: view.buffer, extents: view.shape.dims(), position, element: view.shape.element_type().size() }
    }))
}

/// The step that shifts an input into its output, if nothing else touches those elements of the output.
fn find(plan: &Plan, input: usize) -> Option<(usize, Slide)> {
    let (port, results) = (&plan.signature.parameters[input], &plan.signature.results);
    let (source, target, size) = (port.allocation, results.get(port.fed_by?)?.allocation, port.shape.byte_len());
    let is_donated = |allocation| results.iter().any(|result| result.allocation == allocation);
    if size < LEAST_BYTES || is_donated(source) || plan.signature.parameters.iter().any(|it| it.allocation == target) {
        return None;
    }
    let slice = |buffer: BufferId| plan.buffers[buffer.index()];
    let fills = |buffer: BufferId, allocation| slice(buffer).allocation() == allocation && slice(buffer).size() == size;
    let mut copies = straight_line(&plan.steps).enumerate().filter(|(_, work)| is_copy(work));
    let (position, slide) = copies.find_map(|(position, work)| {
        let [from, to] = touches(work).collect::<Vec<_>>().try_into().ok()?;
        (fills(from.buffer, source) && fills(to.buffer, target)).then_some(())?;
        Some((position, shift(from, to, input, size)?))
    })?;
    let is_in_new = |touch: Touch| fills(touch.buffer, target) && slide.is_new(touch);
    let touches_old = |work: &Work| {
        touches(work).filter(|touch| slice(touch.buffer).allocation() == target).any(|touch| !is_in_new(touch))
    };
    let is_apart = straight_line(&plan.steps).enumerate().all(|(at, work)| at == position || !work.any(&touches_old));
    is_apart.then_some((position, slide))
}

fn is_copy(work: &Work) -> bool {
    match work {
        Work::Nest { nest, .. } => matches!(
            (&nest.nodes[..], &nest.stores[..]),
            ([Node { expr: Expr::Load(_), .. }], [Store { mode: StoreMode::Assign, .. }])
        ),
        _ => matches!(work, Work::Copy { .. }),
    }
}

/// The slide that a copy between two buffers of `size` bytes amounts to.
fn shift(from: Touch, to: Touch, input: usize, size: usize) -> Option<Slide> {
    let (element, positions) = (from.element, [from.position?, to.position?]);
    let axes = from.extents.iter().zip(&positions[0].strides).filter(|(extent, _)| **extent > 1);
    let (rows, row, kept) = match axes.collect::<Vec<_>>()[..] {
        _ if positions[0].strides != positions[1].strides => return None,
        [(&kept, 1)] => (1, size, kept * element),
        [(&rows, &row), (&kept, 1)] => (rows, usize::try_from(row).ok()? * element, kept * element),
        _ => return None,
    };
    let (offsets, new) = (positions.map(|position| position.offset as usize * element), row.checked_sub(kept)?);
    let is_worthwhile = new > 0 && kept >= LEAST_KEPT_BYTES.max(LEAST_KEPT_FOR_EACH_NEW * new);
    match offsets {
        _ if rows * row != size || !is_worthwhile => None,
        [from, 0] if from == new => Some(Slide { input, row, new: kept..row, shift: new, extra_bytes: size }),
        [0, to] if to == new => Some(Slide { input, row, new: 0..new, shift: size - new, extra_bytes: size }),
        _ => None,
    }
}

impl Slide {
    pub(in crate::runtime) fn total_extra_bytes(slides: &[Self]) -> usize {
        slides.iter().map(|slide| slide.extra_bytes).fold(0, usize::saturating_add)
    }

    /// Whether a box of the output stays within the new part of its rows.
    fn is_new(&self, Touch { extents, position, element, .. }: Touch) -> bool {
        let (Some(mut within_row), row, element) = (position, self.row as i64, element as i64) else { return false };
        within_row.strides.iter_mut().for_each(|stride| *stride = stride.saturating_mul(element) % row);
        within_row.offset = within_row.offset * element % row;
        let (first, last) = within_row.bounds(extents);
        self.new.start as i64 <= first && last <= self.new.end as i64 - element
    }
}
