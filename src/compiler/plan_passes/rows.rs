//! Joins a reduction along rows with the nests that follow from it, so that softmax and layer norm are one pass each.

use crate::plan::{Nest, Origin, Rows, Step, StoreMode, Target, Work};

/// Below this the data is in the nearest cache anyway, and one thread does it all.
const MIN_NANOSECONDS: u64 = 500;

/// It keeps the search linear.
const MAX_NESTS: usize = 12;

pub(super) fn join_rows(steps: &mut Vec<Step>, target: Target) {
    for mut step in std::mem::take(steps) {
        step.work.sequences_mut().into_iter().for_each(|nested| join_rows(nested, target));
        match steps.last_mut().and_then(|last| Some((joined(&last.work, &step.work, target)?, last))) {
            Some((rows, last)) => {
                *last = Step { work: Work::Rows(rows), origin: Origin { op: "rows".to_owned(), ..step.origin } }
            }
            None => steps.push(step),
        }
    }
}

fn reduces_rows(nest: &Nest) -> bool {
    nest.stores.iter().any(|store| matches!(store.mode, StoreMode::Reduce { .. })) && nest.extents.len() > 1
}

fn joined(first: &Work, next: &Work, target: Target) -> Option<Rows> {
    let Work::Nest { nest, buffers } = next else { return None };
    let mut rows = match first {
        Work::Rows(rows) if rows.nests.len() < MAX_NESTS => rows.clone(),
        Work::Nest { nest, buffers } if reduces_rows(nest) && first.nanoseconds(target) >= MIN_NANOSECONDS => {
            Rows { count: nest.extents[0], nests: vec![(nest.clone(), buffers.clone())] }
        }
        _ => return None,
    };
    let mut follows = false;
    first.for_each_own_use(&mut |used| follows |= buffers.contains(&used.buffer));
    rows.nests.push((nest.clone(), buffers.clone()));
    (follows && rows.pitches().is_some()).then_some(rows)
}
