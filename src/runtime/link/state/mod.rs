//! How a donated input survives a failed run, and how a fed-back one is shifted without a copy.
//!
//! A plan overwrites its donated arguments. Linking chooses a [`Protection`] for each, and edits its own copy of the
//! plan to suit. The edited plan also serves a runner that keeps nothing: there the two buffers of an alternating input
//! are one, and no journal is ever opened.

mod alternate;
mod journal;
mod slide;
mod stage;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

pub(in crate::runtime) use self::slide::{Slide, remove_shifts};
use crate::plan::{BufferId, Plan};
use crate::tensor::{Allocation, AllocationKind, Slice};

/// Copying this much costs no more than changing the addresses of two buffers.
const ALWAYS_COPIED_BYTES: usize = 256;

/// Copying this much costs no more than a few steps that save slices.
const NEVER_JOURNALED_BYTES: usize = 4 << 10;

pub(in crate::runtime) enum Protection {
    /// These bytes, which are all that any thunk writes, are copied before each run.
    Copy(Vec<Range<usize>>),
    /// The first write replaces everything. Until then the program reads the allocation `before`, which it never writes.
    Alternate { before: usize },
    /// Each write is preceded by a step that saves its target to this allocation.
    Journal { allocation: usize, log_bytes: usize },
}

/// By the allocation of a donated input.
pub(in crate::runtime) type Protections = BTreeMap<usize, Protection>;

impl Protection {
    /// The allocation that was added to the plan for it.
    pub(in crate::runtime) fn allocation(&self) -> Option<usize> {
        match *self {
            Self::Copy(_) => None,
            Self::Alternate { before: allocation } | Self::Journal { allocation, .. } => Some(allocation),
        }
    }

    /// The memory that it takes in a runner.
    pub(in crate::runtime) fn bytes(&self, allocations: &[Allocation]) -> usize {
        match self {
            Self::Copy(ranges) => ranges.iter().map(Range::len).sum(),
            Self::Alternate { before: allocation } | Self::Journal { allocation, .. } => {
                allocations[*allocation].size()
            }
        }
    }
}

/// The plan to link in place of a verified one. The donated inputs that get no protection here are to be copied.
pub(super) fn protect(plan: &Plan) -> (Cow<'_, Plan>, Protections) {
    let mut is_result = vec![false; plan.allocations.len()];
    for port in &plan.signature.results {
        is_result[port.allocation] = true;
    }
    let size = |allocation: usize| plan.allocations[allocation].size();
    let arguments = plan.signature.parameters.iter().map(|port| port.allocation);
    let mut donated: Vec<_> =
        arguments.filter(|&number| is_result[number] && size(number) > ALWAYS_COPIED_BYTES).collect();
    if donated.is_empty() {
        return (Cow::Borrowed(plan), Protections::new());
    }
    let mut edited = plan.clone();
    let mut protections = alternate::alternate(&mut edited, &donated);
    donated.retain(|number| !protections.contains_key(number) && size(*number) > NEVER_JOURNALED_BYTES);
    protections.extend(journal::add_saves(&mut edited, &donated));
    (Cow::Owned(edited), protections)
}

/// Copies what `written` covers.
pub(super) fn copy_of(mut written: Vec<Range<usize>>) -> Protection {
    written.sort_unstable_by_key(|range| range.start);
    written.dedup_by(|next, kept| {
        let joins = next.start <= kept.end;
        if joins {
            kept.end = kept.end.max(next.end);
        }
        joins
    });
    Protection::Copy(written)
}

fn add_allocation(plan: &mut Plan, size: usize, kind: AllocationKind) -> usize {
    plan.allocations.push(Allocation::new(size, kind));
    plan.allocations.len() - 1
}

fn add_buffer(plan: &mut Plan, slice: Slice) -> BufferId {
    plan.buffers.push(slice);
    BufferId(plan.buffers.len() as u32 - 1)
}
