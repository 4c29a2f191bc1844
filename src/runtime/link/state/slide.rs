//! Finds the fed-back inputs that the program only shifts along, and takes the copy that shifts them out of the plan.
//!
//! Shifting along any axis moves every element that stays by the same number of bytes. So a runner can move the
//! input's address instead, and then copy in the new elements, which are all that the program still writes.

use std::borrow::Cow;
use std::ops::Range;

use crate::plan::{Access, BufferId, Expr, Nest, Node, Plan, Step, Store, StoreMode, Work};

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
    let (position, slide) = straight_line(&plan.steps).enumerate().find_map(|(position, work)| {
        let Work::Nest { nest, buffers } = work else { return None };
        let [from, to] = plain_copy(nest).filter(|_| nest.nodes[0].element == port.shape.element_type())?;
        (fills(buffers[from.slot], source) && fills(buffers[to.slot], target)).then_some(())?;
        Some((position, shift(nest, [from, to], input, size)?))
    })?;
    let is_apart = |(at, work): (usize, &Work)| {
        let mut is_used = false;
        work.for_each_use(&mut |used| is_used |= slice(used.buffer).allocation() == target);
        let keeps_to_new = |(nest, buffers): (&Nest, &[BufferId])| {
            let mut own = nest.accesses().filter(|(access, ..)| slice(buffers[access.slot]).allocation() == target);
            own.all(|(access, element, _)| {
                fills(buffers[access.slot], target) && slide.is_new(access, &nest.extents, element.size())
            })
        };
        at == position || !is_used || (work.nests().next().is_some() && work.nests().all(keeps_to_new))
    };
    straight_line(&plan.steps).enumerate().all(is_apart).then_some((position, slide))
}

/// The load and the store of a nest that only moves elements by a fixed distance.
fn plain_copy(nest: &Nest) -> Option<[&Access; 2]> {
    let ([Node { expr: Expr::Load(from), .. }], [Store { target: to, mode: StoreMode::Assign, .. }]) =
        (&nest.nodes[..], &nest.stores[..])
    else {
        return None;
    };
    let is_direct = from.indirect.is_empty() && to.indirect.is_empty();
    (is_direct && from.position.strides == to.position.strides).then_some([from, to])
}

/// The slide that a plain copy between two buffers of `size` bytes amounts to.
fn shift(nest: &Nest, accesses: [&Access; 2], input: usize, size: usize) -> Option<Slide> {
    let element = nest.nodes[0].element.size();
    let axes = nest.extents.iter().zip(&accesses[0].position.strides).filter(|(extent, _)| **extent > 1);
    let (rows, row, kept) = match axes.collect::<Vec<_>>()[..] {
        [(&kept, 1)] => (1, size, kept * element),
        [(&rows, &row), (&kept, 1)] => (rows, usize::try_from(row).ok()? * element, kept * element),
        _ => return None,
    };
    let (offsets, new) = (accesses.map(|access| access.position.offset as usize * element), row.checked_sub(kept)?);
    let is_worthwhile = new > 0 && kept >= LEAST_KEPT_BYTES.max(LEAST_KEPT_FOR_EACH_NEW * new);
    match offsets {
        _ if rows * row != size || !is_worthwhile => None,
        [from, 0] if from == new => Some(Slide { input, row, new: kept..row, shift: new }),
        [0, to] if to == new => Some(Slide { input, row, new: 0..new, shift: size - new }),
        _ => None,
    }
}

impl Slide {
    /// Whether an access to the output stays within the new part of its rows.
    fn is_new(&self, access: &Access, extents: &[usize], element: usize) -> bool {
        let (mut within_row, row, element) = (access.position.clone(), self.row as i64, element as i64);
        within_row.strides.iter_mut().for_each(|stride| *stride = stride.saturating_mul(element) % row);
        within_row.offset = within_row.offset * element % row;
        let (first, last) = within_row.bounds(extents);
        access.indirect.is_empty() && self.new.start as i64 <= first && last <= self.new.end as i64 - element
    }
}
