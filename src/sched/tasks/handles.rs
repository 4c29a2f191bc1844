//! Which task or buffer a handle stands for, once graphs have been included in one another.

#![forbid(unsafe_code)]

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::buffer::BufferId;

/// A handle to a task, or to a group, in one graph and in those that include it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TaskId {
    pub(super) graph: u64,
    pub(super) index: u32,
}

/// Where an included graph's tasks and its own buffers begin among those of the graph around it.
#[derive(Clone, Copy)]
pub(super) struct Offsets {
    pub(super) tasks: u32,
    pub(super) buffers: usize,
}

/// A graph's identity, and those of the graphs that it has taken in.
pub(super) struct Handles {
    pub(super) id: u64,
    included: BTreeMap<u64, Offsets>,
}

impl Handles {
    pub(super) fn new() -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self { id: NEXT_ID.fetch_add(1, Relaxed), included: BTreeMap::new() }
    }

    pub(super) fn include(&mut self, inner: Self, at: Offsets) {
        let moved = |Offsets { tasks, buffers }| Offsets { tasks: at.tasks + tasks, buffers: at.buffers + buffers };
        self.included.extend(inner.included.into_iter().map(|(id, offsets)| (id, moved(offsets))));
        self.included.insert(inner.id, at);
    }

    /// The task's index in this graph, if it is here.
    pub(super) fn task(&self, task: TaskId) -> Option<u32> {
        if task.graph == self.id { Some(task.index) } else { Some(self.included.get(&task.graph)?.tasks + task.index) }
    }

    /// The buffer's id in this graph, if it is here. An included graph's inputs and outputs are not.
    #[inline]
    pub(super) fn buffer(&self, buffer: BufferId) -> Option<BufferId> {
        if buffer.graph == self.id {
            return Some(buffer);
        }
        let offsets = self.included.get(&buffer.graph).filter(|_| !buffer.lent)?;
        Some(BufferId { graph: self.id, lent: false, index: offsets.buffers + buffer.index })
    }
}
