//! Orders a block's tasks so that a buffer's readers come before whatever would like to overwrite it.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use rustc_hash::FxHashMap;

use crate::compiler::lower::builder::PlannedBuffer;
use crate::compiler::lower::task::{Job, Task, TaskBlock, Test};
use crate::plan::{BufferId, Work};

/// Copying this much is cheaper than what reordering costs in registers.
const NEGLIGIBLE_BYTES: usize = 32;

/// The buffers that a task reads and those that it defines, each listed once.
#[derive(Default)]
pub(super) struct Footprint {
    pub reads: Vec<BufferId>,
    pub writes: Vec<BufferId>,
}

impl Footprint {
    /// Leaves out the task's own transfers, and the buffers that are defined deeper than `depth`.
    pub(super) fn of_job(job: &Job, depth: usize, nests: &[Option<Work>], buffers: &[PlannedBuffer]) -> Self {
        let mut footprint = Self::default();
        footprint.add_job(job, nests);
        for list in [&mut footprint.reads, &mut footprint.writes] {
            list.retain(|buffer| buffers[buffer.index()].depth <= depth);
            list.sort_unstable();
            list.dedup();
        }
        footprint
    }

    fn add_job(&mut self, job: &Job, nests: &[Option<Work>]) {
        let add = |work: &Work| {
            work.for_each_own_use(&mut |used| {
                if used.writes { &mut self.writes } else { &mut self.reads }.push(used.buffer)
            });
        };
        match job {
            Job::Nests(ids) => ids.iter().filter_map(|id| nests[id.0].as_ref()).for_each(add),
            Job::Works(works) => works.iter().for_each(add),
            Job::While { test: Test::Condition { flag: view, .. }, .. } | Job::Case { selector: view, .. } => {
                self.reads.push(view.buffer)
            }
            Job::While { .. } => {}
        }
        for body in job.bodies() {
            for task in &body.tasks {
                self.add_job(&task.job, nests);
                self.reads.extend(task.transfers.iter().map(|transfer| transfer.from));
            }
            self.reads.extend(body.moves.iter().map(|end| end.from));
            self.writes.extend(body.moves.iter().map(|end| end.to));
        }
    }
}

/// The positions of the tasks in the order to run them. `handed` are the buffers that the block may overwrite.
pub(super) fn order(
    body: &TaskBlock,
    footprints: &[Footprint],
    handed: &[BufferId],
    buffers: &[PlannedBuffer],
) -> Vec<usize> {
    let reads = |task: usize| {
        let sources = body.tasks[task].transfers.iter().map(|transfer| transfer.from);
        footprints[task].reads.iter().copied().chain(sources)
    };
    let count = body.tasks.len();
    let (mut successors, mut waiting_for) = (vec![Vec::new(); count], vec![0; count]);
    let (mut definer, mut readers) = (FxHashMap::default(), FxHashMap::<BufferId, usize>::default());
    let mut last_effect = None;
    for (position, Task { transfers, has_effects, .. }) in body.tasks.iter().enumerate() {
        let effect = if *has_effects { last_effect.replace(position) } else { None };
        for before in reads(position).filter_map(|buffer| definer.get(&buffer).copied()).chain(effect) {
            Vec::push(&mut successors[before], position);
            waiting_for[position] += 1;
        }
        reads(position).for_each(|buffer| *readers.entry(buffer).or_default() += 1);
        let defined = footprints[position].writes.iter().copied().chain(transfers.iter().map(|transfer| transfer.to));
        definer.extend(defined.map(|buffer| (buffer, position)));
    }

    let bytes = |buffer: BufferId| buffers[buffer.index()].shape.byte_len();
    let is_owned = |buffer: &BufferId| definer.contains_key(buffer) || handed.binary_search(buffer).is_ok();
    // For each task, the buffers that it would overwrite if no other task still had to read them.
    let mut wishes: Vec<Vec<BufferId>> =
        body.tasks.iter().map(|task| task.transfers.iter().map(|transfer| transfer.from).collect()).collect();
    for (start, end) in body.chain_starts().iter().zip(&body.moves) {
        if let Some(&task) = definer.get(start) {
            wishes[task].push(end.to);
        }
    }
    wishes.iter_mut().for_each(|wishes| wishes.retain(|buffer| is_owned(buffer) && bytes(*buffer) > NEGLIGIBLE_BYTES));

    let mut ready: BinaryHeap<_> = (0..count).filter(|&task| waiting_for[task] == 0).map(Reverse).collect();
    // The tasks that are held back, with the bytes that running them now would copy, and by what they wait for.
    let (mut held, mut held_on) = (BTreeSet::new(), FxHashMap::<BufferId, Vec<(usize, usize)>>::default());
    let mut order = Vec::with_capacity(count);
    loop {
        let task = if let Some(Reverse(task)) = ready.pop() {
            let has_other_readers = |&&wish: &&BufferId| {
                readers.get(&wish).is_some_and(|&all| all > reads(task).filter(|&read| read == wish).count())
            };
            if let Some(&wish) = wishes[task].iter().filter(has_other_readers).max_by_key(|&&wish| bytes(wish)) {
                held.insert((bytes(wish), task));
                held_on.entry(wish).or_default().push((bytes(wish), task));
                continue;
            }
            task
        } else if let Some((_, task)) = held.pop_first() {
            task
        } else {
            return order;
        };
        order.push(task);
        for buffer in reads(task) {
            readers.entry(buffer).and_modify(|remaining| *remaining -= 1);
            // A held task reads the buffer at most twice itself, so from here on it may be the only reader left.
            if readers[&buffer] <= 2 {
                let released = held_on.remove(&buffer).into_iter().flatten().filter(|entry| held.remove(entry));
                ready.extend(released.map(|(_, task)| Reverse(task)));
            }
        }
        for &successor in &successors[task] {
            waiting_for[successor] -= 1;
            if waiting_for[successor] == 0 {
                ready.push(Reverse(successor));
            }
        }
    }
}
