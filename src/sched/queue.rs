//! A thread's private queue of ready nodes.
//!
//! A node is in at most one queue, so queues are linked through the nodes: they need no storage of their own, and a
//! batch is just its first node. Whoever holds a node owns its links (P2).

use super::ReadyOrder;
use super::cost::Estimate;
use crate::sync::Guarded;

pub(super) const NO_NODE: u32 = u32::MAX;

/// The part of a node's state that belongs to whoever holds the node.
pub(super) struct Held {
    /// The next node of a list, or the left child in a heap.
    pub(super) next: Guarded<u32>,
    /// The right child in a heap.
    right: Guarded<u32>,
    /// How far the node has got, as the executor encodes it. Zero means not started.
    pub(super) progress: Guarded<u32>,
}

impl Default for Held {
    fn default() -> Self {
        Self { next: Guarded::new(NO_NODE), right: Guarded::new(NO_NODE), progress: Guarded::new(0) }
    }
}

/// A list in the order of taking, whose last link means nothing, or for the two priority orders a skew heap.
pub(super) struct ReadyQueue<'a> {
    held: &'a [Held],
    estimates: &'a [Estimate],
    descendants: &'a [u32],
    order: ReadyOrder,
    head: u32,
    tail: u32,
    len: usize,
    weight: u64,
}

impl<'a> ReadyQueue<'a> {
    /// `descendants` is read only for [`ReadyOrder::Descendants`].
    #[inline]
    pub(super) fn new(held: &'a [Held], estimates: &'a [Estimate], descendants: &'a [u32], order: ReadyOrder) -> Self {
        Self { held, estimates, descendants, order, head: NO_NODE, tail: NO_NODE, len: 0, weight: 0 }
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
    pub(super) fn held(&self, node: u32) -> &'a Held {
        &self.held[node as usize]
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
        // SAFETY: only nodes that this queue holds are passed here.
        unsafe { self.held[node as usize].next.get() }
    }

    #[inline(always)]
    fn set_next(&self, node: u32, next: u32) {
        // Lists are much the same from run to run, and a line that is only read stays in every core's cache.
        if self.next(node) != next {
            // SAFETY: as in `next`.
            unsafe { self.held[node as usize].next.set(next) }
        }
    }

    #[inline(always)]
    fn replace_right(&self, node: u32, right: u32) -> u32 {
        // SAFETY: as in `next`.
        unsafe { self.held[node as usize].right.update(|link| std::mem::replace(link, right)) }
    }

    #[inline(always)]
    fn weight_of(&self, node: u32) -> u64 {
        u64::from(self.estimates[node as usize].weight.get())
    }

    /// [`push`](Self::push), for a FIFO queue.
    ///
    /// # Safety
    /// As for that.
    #[inline(always)]
    pub(super) unsafe fn push_back(&mut self, node: u32) {
        self.weight += self.weight_of(node);
        if self.len > 0 {
            self.set_next(self.tail, node);
        } else {
            self.head = node;
        }
        (self.tail, self.len) = (node, self.len + 1);
    }

    /// # Safety
    /// The caller holds `node`, and gives it to the queue.
    pub(super) unsafe fn push(&mut self, node: u32) {
        if self.is_fifo() {
            // SAFETY: the caller's promise.
            return unsafe { self.push_back(node) };
        }
        self.weight += self.weight_of(node);
        self.len += 1;
        if self.is_prioritised() {
            self.set_next(node, NO_NODE);
            self.replace_right(node, NO_NODE);
            self.head = self.merge(self.head, node);
        } else {
            self.tail = if self.len > 1 { self.tail } else { node };
            self.set_next(node, self.head);
            self.head = node;
        }
    }

    /// Takes in a list of nodes, and returns their number.
    ///
    /// # Safety
    /// The caller holds every node of the list, and gives them to the queue.
    pub(super) unsafe fn adopt(&mut self, head: u32) -> usize {
        let before = self.len;
        let mut node = head;
        if before == 0 && !self.is_prioritised() {
            // Keeping the list as it is saves writing to lines that another core holds.
            let (mut tail, mut len, mut weight) = (head, 0, 0);
            while node != NO_NODE {
                (tail, len, weight) = (node, len + 1, weight + self.weight_of(node));
                node = self.next(node);
            }
            (self.head, self.tail, self.len, self.weight) = (head, tail, len, weight);
        }
        while node != NO_NODE {
            let next = self.next(node);
            // SAFETY: the caller gave us the node.
            unsafe { self.push(node) };
            node = next;
        }
        self.len - before
    }

    /// [`pop`](Self::pop), for a list.
    #[inline(always)]
    pub(super) fn pop_front(&mut self) -> Option<u32> {
        self.len = self.len.checked_sub(1)?;
        let node = self.head;
        self.weight = self.weight.saturating_sub(self.weight_of(node));
        self.head = self.next(node);
        Some(node)
    }

    /// The caller holds the node that is returned.
    #[inline]
    pub(super) fn pop(&mut self) -> Option<u32> {
        let node = self.pop_front()?;
        if self.is_prioritised() {
            self.head = self.merge(self.head, self.replace_right(node, NO_NODE));
        }
        Some(node)
    }

    /// Keeps the `keep` nodes that would be taken first, and returns the rest as a list. Some must be left over.
    pub(super) fn split_off(&mut self, keep: usize) -> u32 {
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
                (tail, weight) = (rest, weight + self.weight_of(rest));
                rest = self.next(rest);
            }
            (self.head, self.tail, self.len, self.weight) = (head, tail, keep, weight);
            if self.is_prioritised() {
                self.set_next(tail, NO_NODE);
            }
        }
        rest
    }

    /// Turns the heap into a sorted list, which is also a heap.
    fn sort(&mut self) {
        let (first, len) = (self.head, self.len);
        while let Some(node) = self.pop() {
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
