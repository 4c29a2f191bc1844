//! The buffers of a plan under construction, and which values are kept in them.

use super::timeline::Time;
use crate::ir::Value;
use crate::plan::BufferId;
use crate::tensor::{AllocationKind, Shape};

pub(in crate::compiler::lower) struct PlannedBuffer {
    pub shape: Shape,
    pub kind: AllocationKind,
    /// How many blocks enclose its definition.
    pub depth: usize,
}

pub(in crate::compiler::lower) struct Storage {
    buffers: Vec<PlannedBuffer>,
    /// By value: its buffer, once something needs it stored.
    stored: Vec<Option<BufferId>>,
    /// By value: the time of the earliest task that needs its buffer.
    needed_at: Vec<Time>,
}

impl Storage {
    pub(super) fn new(values: usize) -> Self {
        Self { buffers: Vec::new(), stored: vec![None; values], needed_at: vec![0; values] }
    }

    pub(super) fn add(&mut self, buffer: PlannedBuffer) -> BufferId {
        self.buffers.push(buffer);
        BufferId(self.buffers.len() as u32 - 1)
    }

    pub(super) fn bind(&mut self, value: Value, buffer: BufferId) {
        self.stored[value.index()] = Some(buffer);
    }

    pub(super) fn note_need(&mut self, value: Value, time: Time) {
        self.needed_at[value.index()] = self.needed_at[value.index()].max(time);
    }

    pub(super) fn into_buffers(self) -> Vec<PlannedBuffer> {
        self.buffers
    }

    pub(in crate::compiler::lower) fn buffer(&self, id: BufferId) -> &PlannedBuffer {
        &self.buffers[id.index()]
    }

    pub(in crate::compiler::lower) fn buffer_of(&self, value: Value) -> Option<BufferId> {
        self.stored[value.index()]
    }

    /// The time of the earliest task that needs a value's buffer, or 0 if none does.
    pub(in crate::compiler::lower) fn needed_at(&self, value: Value) -> Time {
        self.needed_at[value.index()]
    }
}
