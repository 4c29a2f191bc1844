//! A thread's private queue of ready nodes.
//!
//! A node is in at most one queue, so queues are linked through the nodes: they need no storage of their own, and a
//! batch is just its first node. A node goes in and comes out as a [`HeldNode`], and in between the queue holds it and
//! so owns its links (P2). The private methods are given the ids of such nodes only.

use super::node::{NO_NODE, NodeCell};
use super::{HeldNode, InRun};
use crate::sched::ReadyOrder;
use crate::sched::policy::Estimate;

/// For FIFO and LIFO order it is a list, in the order of taking, and the link of its tail is not kept up to date. For
/// the two priority orders it is a skew heap.
pub(super) struct ReadyQueue<'a> {
    cells: &'a [NodeCell],
    estimates: &'a [Estimate],
    descendants: &'a [u32],
    order: ReadyOrder,
    head: u32,
    tail: u32,
    len: usize,
    weight: u64,
}

impl<'a> ReadyQueue<'a> {
    #[inline(always)]
    pub(super) fn new(run: InRun<'a>) -> Self {
        let (order, run) = (run.settings().options.ready_order, run.get());
        let descendants = if order == ReadyOrder::Descendants { run.schedule.descendants() } else { &[] };
        let (cells, estimates) = (&*run.cells.nodes, &*run.estimates);
        Self { cells, estimates, descendants, order, head: NO_NODE, tail: NO_NODE, len: 0, weight: 0 }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Roughly how many nanoseconds of work another thread would get from these nodes.
    #[inline]
    pub(super) fn weight(&self) -> u64 {
        self.weight
    }

    #[inline(always)]
    pub(super) fn is_prioritised(&self) -> bool {
        matches!(self.order, ReadyOrder::Descendants | ReadyOrder::CriticalPath)
    }

    #[inline]
    pub(super) fn cells(&self) -> &'a [NodeCell] {
        self.cells
    }

    #[inline]
    pub(super) fn is_fifo(&self) -> bool {
        self.order == ReadyOrder::Fifo
    }

    pub(super) fn clear(&mut self) {
        (self.head, self.len, self.weight) = (NO_NODE, 0, 0);
    }

    #[inline(always)]
    fn next(&self, node: u32) -> u32 {
        // SAFETY: the queue holds the node, and so its links.
        unsafe { self.cells[node as usize].next.get() }
    }

    #[inline(always)]
    fn set_next(&self, node: u32, next: u32) {
        // Lists are much the same from run to run, and a line that is only read stays in every core's cache.
        if self.next(node) != next {
            // SAFETY: the queue holds the node, and so its links.
            unsafe { self.cells[node as usize].next.set(next) }
        }
    }

    #[inline(always)]
    fn replace_right(&self, node: u32, right: u32) -> u32 {
        // SAFETY: the queue holds the node, and so its links.
        unsafe { self.cells[node as usize].right.update(|link| std::mem::replace(link, right)) }
    }

    #[inline(always)]
    fn weight_of(&self, node: u32) -> u64 {
        u64::from(self.estimates[node as usize].weight.get())
    }

    /// [`push`](Self::push), for a FIFO queue.
    #[inline(always)]
    pub(super) fn push_back(&mut self, HeldNode(node): HeldNode) {
        self.weight += self.weight_of(node);
        if self.len > 0 {
            self.set_next(self.tail, node);
        } else {
            self.head = node;
        }
        self.tail = node;
        self.len += 1;
    }

    pub(super) fn push(&mut self, node: HeldNode) {
        if self.is_fifo() {
            return self.push_back(node);
        }
        let HeldNode(node) = node;
        self.weight += self.weight_of(node);
        self.len += 1;
        if self.is_prioritised() {
            self.set_next(node, NO_NODE);
            self.replace_right(node, NO_NODE);
            self.head = self.merge(self.head, node);
        } else {
            if self.len == 1 {
                self.tail = node;
            }
            self.set_next(node, self.head);
            self.head = node;
        }
    }

    /// Takes in the list that starts with `head`, all of which the caller holds, and returns the number of its nodes.
    pub(super) fn adopt(&mut self, HeldNode(head): HeldNode) -> usize {
        let before = self.len;
        let mut node = head;
        if before == 0 && !self.is_prioritised() {
            // Keeping the list as it is saves writing to lines that another core holds.
            let (mut tail, mut len, mut weight) = (head, 0, 0);
            while node != NO_NODE {
                tail = node;
                len += 1;
                weight += self.weight_of(node);
                node = self.next(node);
            }
            (self.head, self.tail, self.len, self.weight) = (head, tail, len, weight);
        }
        while node != NO_NODE {
            let next = self.next(node);
            self.push(HeldNode(node));
            node = next;
        }
        self.len - before
    }

    /// [`pop`](Self::pop), for a list.
    #[inline(always)]
    pub(super) fn pop_front(&mut self) -> Option<HeldNode> {
        self.len = self.len.checked_sub(1)?;
        let node = self.head;
        self.weight = self.weight.saturating_sub(self.weight_of(node));
        self.head = self.next(node);
        Some(HeldNode(node))
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<HeldNode> {
        let node = self.pop_front()?;
        if self.is_prioritised() {
            self.head = self.merge(self.head, self.replace_right(node.0, NO_NODE));
        }
        Some(node)
    }

    /// Keeps the `keep` nodes that would be taken first, and returns the head of a list of the rest, which must not
    /// be empty.
    pub(super) fn split_off(&mut self, keep: usize) -> HeldNode {
        if self.is_prioritised() {
            self.sort();
        } else {
            self.set_next(self.tail, NO_NODE);
        }
        let mut rest = self.head;
        self.clear();
        if keep > 0 {
            let (head, mut tail, mut weight) = (rest, rest, 0);
            for _ in 0..keep {
                tail = rest;
                weight += self.weight_of(rest);
                rest = self.next(rest);
            }
            (self.head, self.tail, self.len, self.weight) = (head, tail, keep, weight);
            if self.is_prioritised() {
                self.set_next(tail, NO_NODE);
            }
        }
        HeldNode(rest)
    }

    /// Turns the heap into a sorted list, which is also a heap.
    fn sort(&mut self) {
        let (first, len) = (self.head, self.len);
        while let Some(HeldNode(node)) = self.pop() {
            self.set_next(node, self.head);
        }
        (self.head, self.len) = (first, len);
    }

    /// Whether `first` is taken before `second`.
    fn precedes(&self, first: u32, second: u32) -> bool {
        let rank = |node: u32| match self.order {
            ReadyOrder::Descendants => self.descendants[node as usize],
            _ => self.estimates[node as usize].path.get(),
        };
        (rank(first), second) > (rank(second), first)
    }

    /// Merges two heaps, and returns the root.
    fn merge(&self, mut first: u32, mut second: u32) -> u32 {
        let (mut root, mut parent) = (NO_NODE, NO_NODE);
        loop {
            if first == NO_NODE || (second != NO_NODE && self.precedes(second, first)) {
                (first, second) = (second, first);
            }
            match parent {
                NO_NODE => root = first,
                _ => self.set_next(parent, first),
            }
            if second == NO_NODE {
                return root;
            }
            // Swapping the children on the way down keeps the heap shallow on average.
            parent = first;
            first = self.replace_right(parent, self.next(parent));
        }
    }
}
