//! Gives a second buffer to each donated input whose first write replaces all of it.
//!
//! What reads the input up to that write reads the second buffer instead, which so keeps the old value at no cost.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Protection, Protections, add_allocation, add_buffer};
use crate::plan::{BufferId, Expr, Nest, Plan, Step, StoreMode, Work};
use crate::tensor::{AllocationKind, Slice};

/// Edits the plan for those of the `donated` allocations that can alternate.
pub(super) fn alternate(plan: &mut Plan, donated: &[usize]) -> Protections {
    let mut survey = Survey { plan, unwritten: donated.iter().copied().collect(), replaced: Vec::new() };
    survey.sequence(&plan.steps);
    let replaced = survey.replaced;

    let mut before = FxHashMap::default();
    for allocation in replaced {
        let size = plan.allocations[allocation].size();
        before.insert(allocation, add_allocation(plan, size, AllocationKind::Parameter));
    }
    let protections = before.iter().map(|(&input, &before)| (input, Protection::Alternate { before })).collect();
    let mut steps = std::mem::take(&mut plan.steps);
    Redirection { plan, before, twins: FxHashMap::default() }.sequence(&mut steps);
    plan.steps = steps;
    protections
}

/// Finds the first write of each input.
struct Survey<'a> {
    plan: &'a Plan,
    unwritten: FxHashSet<usize>,
    replaced: Vec<usize>,
}

impl Survey<'_> {
    fn allocation(&self, buffer: BufferId) -> usize {
        self.plan.buffers[buffer.index()].allocation()
    }

    /// The steps run exactly once.
    fn sequence(&mut self, steps: &[Step]) {
        for Step { work, .. } in steps {
            match work {
                Work::Region(region) => self.sequence(&region.steps),
                Work::Nest { .. } | Work::Rows(_) => work.nests().for_each(|(nest, buffers)| self.nest(nest, buffers)),
                // These fill their results without reading them.
                Work::Copy { .. } | Work::Dot(_) | Work::Convolution(_) | Work::Library(_) => {
                    for (view, _) in work.views().into_iter().filter(|&(_, writes)| writes) {
                        self.write(self.allocation(view.buffer), view.shape.byte_len());
                    }
                }
                _ => work.for_each_use(&mut |used| {
                    if used.writes {
                        self.write(self.allocation(used.buffer), 0);
                    }
                }),
            }
        }
    }

    fn nest(&mut self, nest: &Nest, buffers: &[BufferId]) {
        for store in &nest.stores {
            let allocation = self.allocation(buffers[store.target.slot]);
            if !self.unwritten.contains(&allocation) {
                continue;
            }
            let (mut loads, mut stores) = (0, 0);
            for (access, _, writes) in nest.accesses() {
                if self.allocation(buffers[access.slot]) == allocation {
                    *(if writes { &mut stores } else { &mut loads }) += 1;
                }
            }
            // Under these conditions no two points share an element, and every load sees what was there before.
            let is_plain = nest.ordered == 0
                && stores == 1
                && match store.mode {
                    StoreMode::Assign => true,
                    StoreMode::Reduce { .. } => loads == 0,
                    StoreMode::Scatter { .. } => false,
                };
            let axes = nest.extents.iter().zip(&store.target.position.strides);
            let elements: usize = axes.filter(|(_, stride)| **stride != 0).map(|(extent, _)| extent).product();
            self.write(allocation, if is_plain { elements * nest.element_of(store.value).size() } else { 0 });
        }
    }

    /// Notes a write that is sure to replace this many different bytes.
    fn write(&mut self, allocation: usize, replaced_bytes: usize) {
        if self.unwritten.remove(&allocation) && replaced_bytes == self.plan.allocations[allocation].size() {
            self.replaced.push(allocation);
        }
    }
}

/// Sends the reads of an input to its second buffer, up to and including those of its first write.
struct Redirection<'a> {
    plan: &'a mut Plan,
    /// The second allocation of each input that has not been written yet.
    before: FxHashMap<usize, usize>,
    twins: FxHashMap<BufferId, BufferId>,
}

impl Redirection<'_> {
    fn sequence(&mut self, steps: &mut [Step]) {
        for Step { work, .. } in steps {
            match work {
                Work::Nest { nest, buffers } => self.nest(nest, buffers),
                Work::Rows(rows) => rows.nests.iter_mut().for_each(|(nest, buffers)| self.nest(nest, buffers)),
                _ => {
                    // The views that are read come first.
                    for (view, writes) in work.views_mut() {
                        if writes {
                            self.written(view.buffer);
                        } else {
                            view.buffer = self.redirect(view.buffer);
                        }
                    }
                    work.sequences_mut().into_iter().for_each(|nested| self.sequence(nested));
                }
            }
        }
    }

    fn nest(&mut self, nest: &mut Nest, buffers: &mut Vec<BufferId>) {
        let mut moved = FxHashMap::default();
        for slot in 0..buffers.len() {
            let twin = self.redirect(buffers[slot]);
            if twin == buffers[slot] {
                continue;
            }
            if !nest.stores.iter().any(|store| store.target.slot == slot) {
                buffers[slot] = twin;
            } else if nest.loads().any(|(load, _)| load.slot == slot) {
                moved.insert(slot, buffers.len());
                buffers.push(twin);
            }
        }
        for node in &mut nest.nodes {
            if let Expr::Load(load) = &mut node.expr
                && let Some(&slot) = moved.get(&load.slot)
            {
                load.slot = slot;
            }
        }
        nest.stores.iter().for_each(|store| self.written(buffers[store.target.slot]));
    }

    fn redirect(&mut self, buffer: BufferId) -> BufferId {
        let slice = self.plan.buffers[buffer.index()];
        let Some(&before) = self.before.get(&slice.allocation()) else { return buffer };
        let twin = Slice::new(before, slice.offset(), slice.size());
        *self.twins.entry(buffer).or_insert_with(|| add_buffer(self.plan, twin))
    }

    fn written(&mut self, buffer: BufferId) {
        self.before.remove(&self.plan.buffers[buffer.index()].allocation());
    }
}
