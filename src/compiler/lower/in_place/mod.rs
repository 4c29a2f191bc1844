//! Turns tasks into steps. A transfer's two buffers become one where the old contents are no longer needed, so that
//! an update costs its slice and a loop's state stays where it is; anywhere else it becomes a copy.

mod alternate;
mod merges;
mod order;

use rustc_hash::{FxHashMap, FxHashSet};

use self::alternate::alternate;
use self::merges::Merges;
use self::order::{Footprint, order};
use super::builder::PlannedBuffer;
use super::draft::{as_copy, tidy};
use super::task::{Job, Task, TaskBlock, Test, Transfer};
use crate::diagnostic::Diagnostic;
use crate::plan::{
    Access, Affine, BufferId, Expr, LoopTest, Nest, NodeId, Origin, Step, Store, StoreMode, Target, View, While, Work,
};
use crate::tensor::{AllocationKind, ElementType, Shape, row_major_strides};

/// Smaller buffers are left apart, so that native code can keep each in registers.
const MIN_RECYCLED_BYTES: usize = 2048;

/// `donated` are the arguments that the function may overwrite, and `nests` the finished drafts.
pub(super) fn resolve(
    body: TaskBlock,
    donated: &[BufferId],
    nests: Vec<Work>,
    buffers: &mut Vec<PlannedBuffer>,
    target: Target,
) -> Result<Vec<Step>, Diagnostic> {
    let nests = nests.into_iter().map(Some).collect();
    let mut steps = Resolver { nests, buffers, target }.body(body, donated.to_vec(), 0)?;
    use_copy_kernels(&mut steps);
    Ok(steps)
}

/// Turns plain nests into copies. It is done last, because only a nest shows which element each point reads and writes.
fn use_copy_kernels(steps: &mut [Step]) {
    for step in steps {
        if let Work::Nest { nest, buffers } = &step.work
            && let Some(copy) = as_copy(nest, buffers)
        {
            step.work = copy;
        }
        step.work.sequences_mut().into_iter().for_each(|nested| use_copy_kernels(nested));
    }
}

struct Resolver<'a> {
    nests: Vec<Option<Work>>,
    buffers: &'a mut Vec<PlannedBuffer>,
    target: Target,
}

impl Resolver<'_> {
    /// `handed` are the buffers from outside that the block may overwrite.
    fn body(&mut self, body: TaskBlock, mut handed: Vec<BufferId>, depth: usize) -> Result<Vec<Step>, Diagnostic> {
        handed.sort_unstable();
        let footprint = |task: &Task| Footprint::of_job(&task.job, depth, &self.nests, self.buffers);
        let footprints: Vec<Footprint> = body.tasks.iter().map(footprint).collect();
        let order = order(&body, &footprints, &handed, self.buffers);

        let (mut last_read, mut local) = (FxHashMap::default(), FxHashSet::default());
        for (turn, &task) in order.iter().enumerate() {
            let (transfers, footprint) = (&body.tasks[task].transfers, &footprints[task]);
            last_read.extend(
                transfers
                    .iter()
                    .map(|transfer| transfer.from)
                    .chain(footprint.reads.iter().copied())
                    .map(|read| (read, turn)),
            );
            local.extend(transfers.iter().map(|transfer| transfer.to).chain(footprint.writes.iter().copied()));
        }
        last_read.extend(body.moves.iter().map(|end| (end.from, usize::MAX)));

        let (mut steps, mut merges) = (Vec::new(), Merges::default());
        let bound_elsewhere: FxHashSet<BufferId> = body.chain_starts().into_iter().collect();
        let mut tasks: Vec<Option<Task>> = body.tasks.into_iter().map(Some).collect();
        for (turn, position) in order.into_iter().enumerate() {
            let Some(task) = tasks[position].take() else { continue };
            let is_spare = |from: BufferId| {
                last_read[&from] == turn && (local.contains(&from) || handed.binary_search(&from).is_ok())
            };
            let is_recyclable = |old: BufferId| is_spare(old) && local.contains(&merges.find(old));
            let recycled = self.recycled(&task, is_recyclable, |new| !bound_elsewhere.contains(&new));
            let mut granted = self.task(task, &footprints[position], is_spare, depth, &mut steps)?;
            granted.extend(recycled);
            for Transfer { from, to } in granted {
                merges.0.insert(to, merges.find(from));
            }
        }
        merges.apply(&mut steps);
        let moves = body.moves.iter().map(|end| Transfer { from: merges.find(end.from), to: end.to });
        let moves = self.compute_in_destinations(moves.collect(), &local, &mut steps);
        self.copy_all_at_once(moves, &mut steps);
        Ok(steps)
    }

    /// A large operand that a nest reads for the last time, and can overwrite with a result that has no other place.
    fn recycled(
        &self,
        task: &Task,
        is_spare: impl Fn(BufferId) -> bool,
        is_free: impl Fn(BufferId) -> bool,
    ) -> Option<Transfer> {
        let (Job::Nests(ids), []) = (&task.job, &task.transfers[..]) else { return None };
        let [id] = ids[..] else { return None };
        let Some(work @ Work::Nest { nest, buffers }) = &self.nests[id.0] else { return None };
        let bytes = |buffer: BufferId| self.buffers[buffer.index()].shape.byte_len();
        let results = nest.stores.iter().map(|store| buffers[store.target.slot]);
        results.filter(|&to| bytes(to) >= MIN_RECYCLED_BYTES && is_free(to)).find_map(|to| {
            let mut operands = nest.loads().map(|(load, _)| buffers[load.slot]);
            let suits = |&from: &BufferId| {
                bytes(from) == bytes(to) && is_spare(from) && self.replaces_elementwise(work, to, from)
            };
            operands.find(suits).map(|from| Transfer { from, to })
        })
    }

    /// Adds a task's steps, and returns the transfers whose buffers are to be merged.
    fn task(
        &mut self,
        task: Task,
        footprint: &Footprint,
        is_spare: impl Fn(BufferId) -> bool,
        depth: usize,
        steps: &mut Vec<Step>,
    ) -> Result<Vec<Transfer>, Diagnostic> {
        let Task { job, transfers, origin, .. } = task;
        let (mut granted, mut taken) = (Vec::new(), FxHashSet::default());
        for &transfer in &transfers {
            let can_share = match &job {
                Job::Nests(_) => true,
                Job::Case { selector, .. } => selector.buffer != transfer.from,
                Job::Works(_) | Job::While { .. } => footprint.reads.binary_search(&transfer.from).is_err(),
            };
            if can_share && is_spare(transfer.from) && taken.insert(transfer.from) {
                granted.push(transfer);
            } else if !matches!(job, Job::Case { .. }) {
                steps.extend(self.copy(transfer, &origin));
            }
        }
        let mut works = Vec::new();
        match job {
            Job::Nests(ids) => {
                for work in ids.iter().filter_map(|id| self.nests[id.0].take()).collect::<Vec<_>>() {
                    works.extend(self.read_before_writing(work, &transfers, &granted)?);
                }
            }
            Job::Works(listed) => works = listed,
            Job::While { test, body } => {
                let test = match test {
                    Test::Counted { trips, counter } => LoopTest::Counted { trips, counter },
                    Test::Condition { body, flag } => {
                        LoopTest::Condition { steps: self.body(body, Vec::new(), depth + 1)?, flag }
                    }
                };
                let body = self.body(body, transfers.iter().map(|transfer| transfer.to).collect(), depth + 1)?;
                works = alternate(While { test, body }, self.buffers, depth, self.target);
            }
            Job::Case { selector, branches } => {
                let kept = Merges(granted.iter().map(|transfer| (transfer.to, transfer.from)).collect());
                let branch = |mut body: TaskBlock| {
                    body.moves.iter_mut().for_each(|end| end.to = kept.find(end.to));
                    self.body(body, taken.iter().copied().collect(), depth + 1)
                };
                works.push(Work::Conditional {
                    selector,
                    branches: branches.into_iter().map(branch).collect::<Result<_, _>>()?,
                });
            }
        }
        steps.extend(works.into_iter().map(|work| Step { work, origin: origin.clone() }));
        Ok(granted)
    }

    fn temporary(&mut self, shape: Shape) -> BufferId {
        self.buffers.push(PlannedBuffer { shape, kind: AllocationKind::Temporary, depth: usize::MAX });
        BufferId(self.buffers.len() as u32 - 1)
    }

    fn copy(&self, Transfer { from, to }: Transfer, origin: &Origin) -> Option<Step> {
        let shape = &self.buffers[to.index()].shape;
        let work = Work::Copy { source: View::dense(from, shape.clone()), target: View::dense(to, shape.clone()) };
        (!shape.is_empty())
            .then(|| Step { work, origin: Origin { op: "copy".to_owned(), place: origin.place.clone() } })
    }

    /// Splits an update in place that reads from its own target, as `x[i + 1..][..8] = x[i..][..8]` does. A first nest
    /// puts the values that depend on the old contents in a temporary of the slice's size, and a second stores them.
    fn read_before_writing(
        &mut self,
        work: Work,
        transfers: &[Transfer],
        granted: &[Transfer],
    ) -> Result<Vec<Work>, Diagnostic> {
        let Work::Nest { mut nest, mut buffers } = work else { return Ok(vec![work]) };
        // A node is early if it needs old contents that another point overwrites, and late if it needs the new contents.
        let (mut is_early, mut is_late) = (vec![false; nest.nodes.len()], vec![false; nest.nodes.len()]);
        for (id, node) in nest.nodes.iter().enumerate() {
            if let Expr::Load(load) = &node.expr {
                let clashes = |transfer: &Transfer| {
                    transfer.from == buffers[load.slot] && !is_stored_right_back(&nest, &buffers, load, transfer.to)
                };
                is_early[id] = granted.iter().any(clashes);
                is_late[id] = transfers.iter().any(|transfer| transfer.to == buffers[load.slot]);
            }
            node.expr.for_each_operand(|operand| {
                is_early[id] |= is_early[operand.index()];
                is_late[id] |= is_late[operand.index()];
            });
        }
        let mut staged = Vec::new();
        let mut stage = |operand: NodeId| {
            if is_early[operand.index()] && !is_late[operand.index()] {
                staged.push(operand);
            }
        };
        nest.stores.iter().for_each(|store| store.for_each_operand(&mut stage));
        nest.nodes
            .iter()
            .zip(&is_late)
            .filter(|(_, is_late)| **is_late)
            .for_each(|(node, _)| node.expr.for_each_operand(&mut stage));
        if staged.is_empty() {
            return Ok(vec![Work::Nest { nest, buffers }]);
        }
        staged.sort_unstable();
        staged.dedup();

        let mut first =
            Nest { extents: nest.extents.clone(), ordered: 0, nodes: nest.nodes.clone(), stores: Vec::new() };
        for (value, varies) in staged.iter().map(|&value| (value, first.axes_of(value))).collect::<Vec<_>>() {
            let full = row_major_strides(&nest.extents);
            buffers.push(self.temporary(Shape::new(nest.element_of(value), &nest.extents)?));
            let access = |strides| Access {
                slot: buffers.len() - 1,
                position: Affine { offset: 0, strides },
                indirect: Vec::new(),
            };
            first.stores.push(Store { target: access(full.clone()), value, mode: StoreMode::Assign });
            // An index that was the same along an axis has to stay visibly so.
            let strides = full.iter().zip(varies).map(|(&stride, varies)| if varies { stride } else { 0 }).collect();
            nest.nodes[value.index()].expr = Expr::Load(access(strides));
        }
        Ok([first, nest].map(|nest| tidy(nest, |slot| buffers[slot])).into())
    }

    /// Has results computed in their destinations where those are free by then, and returns the remaining moves.
    fn compute_in_destinations(
        &self,
        mut moves: Vec<Transfer>,
        local: &FxHashSet<BufferId>,
        steps: &mut [Step],
    ) -> Vec<Transfer> {
        let (mut first_use, mut last_use) = (FxHashMap::default(), FxHashMap::default());
        for (position, step) in steps.iter().enumerate() {
            step.work.for_each_use(&mut |used| {
                first_use.entry(used.buffer).or_insert(position);
                last_use.insert(used.buffer, position);
            });
        }
        last_use.extend(moves.iter().map(|end| (end.from, usize::MAX)));
        let mut merges = Merges::default();
        for &Transfer { from, to } in moves.iter().filter(|end| local.contains(&end.from)) {
            let born = first_use.get(&from).copied().unwrap_or(steps.len());
            let is_free = match last_use.get(&to) {
                Some(&last) if last == born => self.replaces_elementwise(&steps[born].work, from, to),
                last => last.is_none_or(|&last| last < born),
            };
            if is_free {
                merges.0.entry(from).or_insert(to);
            }
        }
        merges.apply(steps);
        moves.iter_mut().for_each(|end| end.from = merges.find(end.from));
        moves.retain(|end| end.from != end.to);
        moves
    }

    /// Whether a step reads each element of `old` only where it writes the same element of `new`.
    fn replaces_elementwise(&self, work: &Work, new: BufferId, old: BufferId) -> bool {
        let Work::Nest { nest, buffers } = work else { return false };
        let element = |buffer: BufferId| -> ElementType { self.buffers[buffer.index()].shape.element_type() };
        let mut reads = nest.loads().filter(|(load, _)| buffers[load.slot] == old);
        element(new) == element(old)
            && nest.stores.iter().all(|store| buffers[store.target.slot] != old)
            && reads.all(|(load, _)| is_stored_right_back(nest, buffers, load, new))
    }

    /// Copies as if every source were read before any destination is written.
    fn copy_all_at_once(&mut self, mut moves: Vec<Transfer>, steps: &mut Vec<Step>) {
        let origin = steps.last().map(|step| step.origin.clone()).unwrap_or_default();
        let mut readers: FxHashMap<BufferId, usize> = FxHashMap::default();
        moves.iter().for_each(|end| *readers.entry(end.from).or_default() += 1);
        while let Some(&first) = moves.first() {
            let before = moves.len();
            moves.retain(|&end| {
                let must_wait = readers.get(&end.to).is_some_and(|&count| count > 0);
                if !must_wait {
                    steps.extend(self.copy(end, &origin));
                    readers.entry(end.from).and_modify(|count| *count -= 1);
                }
                must_wait
            });
            if moves.len() == before {
                // Only cycles are left. Setting one source aside opens its cycle.
                let aside = self.temporary(self.buffers[first.from.index()].shape.clone());
                steps.extend(self.copy(Transfer { from: first.from, to: aside }, &origin));
                readers.remove(&first.from);
                moves[0].from = aside;
            }
            // Going through the moves in alternate directions finishes a chain in two sweeps, whichever way it points.
            moves.reverse();
        }
    }
}

/// Whether the one store to `target` is of the very element that `load` reads, and no other point touches that one.
fn is_stored_right_back(nest: &Nest, buffers: &[BufferId], load: &Access, target: BufferId) -> bool {
    let mut stores = nest.stores.iter().filter(|store| buffers[store.target.slot] == target);
    let is_same = |store: &Store| {
        store.mode == StoreMode::Assign
            && store.target.position == load.position
            && store.target.indirect == load.indirect
    };
    nest.ordered == 0 && stores.next().is_some_and(is_same) && stores.next().is_none()
}
