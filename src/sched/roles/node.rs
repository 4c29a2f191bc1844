//! Holding a node or a graph, and the state that belongs to the holder (P2).

use std::ops::Range;

use super::{Idle, InRun};
use crate::sched::exec::Progress;
use crate::sched::policy::{Estimate, Sharing};
use crate::sched::run::{FlatGraph, Link, OutEdges, Schedule};
use crate::sync::{AtomicU32, Guarded};

pub(super) use crate::sched::run::NO_NODE;

/// The plain memory of each node and each graph.
pub(super) struct NodeCells {
    pub(super) nodes: Box<[NodeCell]>,
    policies: Box<[Guarded<Sharing>]>,
}

pub(super) struct NodeCell {
    /// The next node of a list, or the left child in a heap.
    pub(super) next: Guarded<u32>,
    /// The right child in a heap.
    pub(super) right: Guarded<u32>,
    /// How far the node had got when its last holder let go of it.
    progress: Guarded<Progress>,
}

impl NodeCells {
    pub(super) fn new(schedule: &Schedule) -> Self {
        let node = |_| NodeCell {
            next: Guarded::new(NO_NODE),
            right: Guarded::new(NO_NODE),
            progress: Guarded::new(Progress::START),
        };
        let policy = |_| Guarded::new(Sharing::default());
        Self { nodes: (0..schedule.len()).map(node).collect(), policies: schedule.graphs.iter().map(policy).collect() }
    }
}

impl Idle<'_> {
    pub(crate) fn set_policy(&mut self, graph: usize, policy: Sharing) {
        // SAFETY: no run is going on, so no thread is in any graph.
        unsafe { self.run().cells.policies[graph].update(|old| *old = policy) };
    }

    /// Undoes what a run that did not finish has left in its nodes.
    pub(super) fn forget_progress(&mut self) {
        for cell in &self.run().cells.nodes {
            // SAFETY: no run is going on, so no thread holds any node.
            unsafe { cell.progress.set(Progress::START) };
        }
    }
}

/// Proof that this thread alone holds a node whose predecessors have let it start. Dropping it leaves the node, and
/// all that waits for it, out of the run.
pub(crate) struct HeldNode(pub(super) u32);

impl HeldNode {
    #[inline(always)]
    pub(crate) fn id(&self) -> u32 {
        self.0
    }

    pub(super) fn set_next(&mut self, run: InRun<'_>, next: u32) {
        // SAFETY: a node's links belong to its holder.
        unsafe { run.cells.nodes[self.0 as usize].next.set(next) };
    }

    /// Leaves the progress for whoever holds the node next.
    #[inline(always)]
    pub(super) fn save_progress(&mut self, run: InRun<'_>, progress: Progress) {
        // SAFETY: a node's progress belongs to its holder.
        unsafe { run.cells.nodes[self.0 as usize].progress.set(progress) };
    }

    /// Takes what `save_progress` left, so that the next run finds the node at its start.
    #[inline(always)]
    pub(super) fn take_progress(&mut self, cells: &[NodeCell]) -> Progress {
        let cell = &cells[self.0 as usize].progress;
        // SAFETY: a node's progress belongs to its holder.
        unsafe {
            let progress = cell.get();
            if progress != Progress::START {
                cell.set(Progress::START);
            }
            progress
        }
    }

    /// Exchanges the node for its nested graph `index`, if it has one. Whoever finishes that graph holds the node
    /// again, with `progress`.
    #[inline(always)]
    pub(crate) fn enter(mut self, run: InRun<'_>, index: u32, progress: Progress) -> Option<HeldGraph<'_>> {
        let index = run.schedule.nested(self.0, index)?;
        self.save_progress(run, progress);
        Some(HeldGraph::new(run, index))
    }
}

/// Proof that this thread alone is in a graph, because it is about to begin it or has just finished it.
pub(crate) struct HeldGraph<'a> {
    run: InRun<'a>,
    index: usize,
    pub(super) graph: &'a FlatGraph,
}

impl<'a> HeldGraph<'a> {
    #[inline(always)]
    pub(super) fn new(run: InRun<'a>, index: usize) -> Self {
        Self { run, index, graph: &run.get().schedule.graphs[index] }
    }

    #[inline(always)]
    pub(super) fn root(run: InRun<'a>) -> Self {
        Self::new(run, 0)
    }

    #[inline(always)]
    pub(crate) fn graph(&self) -> &'a FlatGraph {
        self.graph
    }

    #[inline(always)]
    pub(crate) fn with_policy<R>(&mut self, update: impl FnOnce(&mut Sharing) -> R) -> R {
        // SAFETY: a graph's policy belongs to the one thread that holds the graph.
        unsafe { self.run.cells.policies[self.index].update(update) }
    }

    /// Exchanges a nested graph that has finished for the node that entered it, whose progress is still saved.
    #[inline(always)]
    pub(super) fn into_parent(self) -> HeldNode {
        HeldNode(self.graph.parent)
    }

    /// Like `into_parent`, for the thread that entered the graph and so knows the node's progress.
    #[inline(always)]
    pub(crate) fn leave(self) -> HeldNode {
        let run = self.run;
        let mut parent = self.into_parent();
        parent.save_progress(run, Progress::START);
        parent
    }

    /// Begins the graph as a plain loop.
    #[inline(always)]
    pub(crate) fn in_order(self) -> InOrder<'a> {
        InOrder { next: self.graph.nodes.start, graph: self }
    }
}

/// A plain loop: this thread has finished the graph's nodes before `next`, and holds all the others.
pub(crate) struct InOrder<'a> {
    pub(super) graph: HeldGraph<'a>,
    pub(super) next: u32,
}

impl<'a> InOrder<'a> {
    #[inline(always)]
    pub(crate) fn remaining(&self) -> Range<u32> {
        self.next..self.graph.graph.nodes.end
    }

    #[inline(always)]
    pub(crate) fn with_policy<R>(&mut self, update: impl FnOnce(&mut Sharing) -> R) -> R {
        self.graph.with_policy(update)
    }

    /// Takes the next node out. There must be one.
    #[inline(always)]
    pub(crate) fn next(self) -> (HeldNode, Rest<'a>) {
        assert!(!self.remaining().is_empty());
        (HeldNode(self.next), Rest(self))
    }

    /// Gives the graph, all of whose nodes must have finished.
    #[inline(always)]
    pub(crate) fn finish(self) -> HeldGraph<'a> {
        assert!(self.remaining().is_empty());
        self.graph
    }
}

/// A plain loop whose next node has been taken out. It cannot go on until that node has finished.
pub(crate) struct Rest<'a>(pub(super) InOrder<'a>);

impl<'a> Rest<'a> {
    #[inline(always)]
    pub(crate) fn resume(self, finished: HeldNode) -> InOrder<'a> {
        debug_assert_eq!(finished.0, self.0.next);
        InOrder { next: finished.0 + 1, graph: self.0.graph }
    }
}

/// A run's tables, as slices that a hot loop can keep at hand and read without checking bounds.
#[derive(Clone, Copy)]
pub(super) struct Tables<'a> {
    estimates: &'a [Estimate],
    out_edges: &'a [OutEdges],
    links: &'a [Link],
    in_degrees: &'a [u32],
    counters: &'a [AtomicU32],
    counter_spread: u32,
}

impl<'a> Tables<'a> {
    #[inline(always)]
    pub(super) fn new(run: InRun<'a>) -> Self {
        let run = run.get();
        let Schedule { out_edges, links, in_degrees, .. } = &*run.schedule;
        let (counters, counter_spread) = (&*run.counters.words, run.counters.spread);
        Self { estimates: &run.estimates, out_edges, links, in_degrees, counters, counter_spread }
    }

    #[inline(always)]
    pub(super) fn nodes(self) -> usize {
        self.out_edges.len()
    }

    #[inline(always)]
    pub(super) fn estimate(self, node: &HeldNode) -> &'a Estimate {
        // SAFETY: a held node is one of the schedule's, each of which has an estimate.
        unsafe { self.estimates.get_unchecked(node.0 as usize) }
    }

    /// A node's sole successor, or [`NO_NODE`], and its links.
    #[inline(always)]
    pub(super) fn out_edges(self, node: &HeldNode) -> (u32, &'a [Link]) {
        // SAFETY: a held node is one of the schedule's, and the builder took its range from the length of `links`.
        unsafe {
            let OutEdges { links, sole_successor } = self.out_edges.get_unchecked(node.0 as usize);
            (*sole_successor, self.links.get_unchecked(links.start as usize..links.end as usize))
        }
    }

    /// The counter of a link's target, and its value between runs.
    #[inline(always)]
    pub(super) fn counter(self, link: Link) -> (&'a AtomicU32, &'a u32) {
        let target = link.target() as usize;
        // SAFETY: a link leads to one of its schedule's nodes or joins, each of which has a counter and an in-degree.
        unsafe { (self.counters.get_unchecked(target << self.counter_spread), self.in_degrees.get_unchecked(target)) }
    }
}
