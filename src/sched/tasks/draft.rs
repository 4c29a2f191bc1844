//! A graph that is being put together, with its types erased. It checks each task as it is added.

#![forbid(unsafe_code)]

use std::any::TypeId;
use std::ops::Range;
use std::sync::Arc;

use super::body::TaskBody;
use super::buffer::{BufferEntry, Table, kind};
use super::handles::Handles;
use super::views::{Declared, Part};
use super::{Buffer, BuildError, TaskId};
use crate::graph::{Access, BufferUse, Conflicts, Edge, EdgeKind, Uses};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TaskKind {
    Plain,
    Deferred,
    Group,
    ConditionalGroup,
    RepeatingGroup,
}

impl TaskKind {
    pub(super) fn is_group(self) -> bool {
        !matches!(self, Self::Plain | Self::Deferred)
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Plain => "task",
            Self::Deferred => "deferred task",
            Self::Group => "group",
            Self::ConditionalGroup => "conditional group",
            Self::RepeatingGroup => "repeating group",
        }
    }
}

#[derive(Clone)]
pub(super) struct Label {
    pub(super) name: Arc<str>,
    /// The closure's type, if a hot swap is to move it.
    pub(super) kept: Option<TypeId>,
    pub(super) kind: TaskKind,
}

impl Label {
    pub(super) fn new(name: &str, kind: TaskKind) -> Self {
        Self { name: name.into(), kept: None, kind }
    }
}

/// A group is a task too: its body is its condition, and it comes just before its members.
pub(super) struct DraftTask<'env> {
    pub(super) body: Box<dyn TaskBody + 'env>,
    pub(super) label: Label,
    pub(super) hint: Option<u64>,
    /// The group that it is in, and how many are around it.
    pub(super) group: Option<u32>,
    pub(super) depth: u32,
}

pub(super) struct Draft<'env> {
    pub(super) handles: Handles,
    pub(super) table: Table,
    pub(super) tasks: Vec<DraftTask<'env>>,
    /// The later end of each edge that the user gave, and the edge to its earlier end.
    pub(super) given_edges: Vec<(u32, Edge)>,
    /// The same for the edges between tasks that conflict, which take no notice of groups.
    pub(super) conflict_edges: Vec<(u32, Edge)>,
    pub(super) conflicts: Conflicts,
    /// The group that new tasks join.
    pub(super) open_group: Option<u32>,
    /// The first mistake.
    pub(super) error: Option<BuildError>,
}

impl<'env> Draft<'env> {
    pub(super) fn new() -> Self {
        Self {
            handles: Handles::new(),
            table: Table::default(),
            tasks: Vec::new(),
            given_edges: Vec::new(),
            conflict_edges: Vec::new(),
            conflicts: Conflicts::default(),
            open_group: None,
            error: None,
        }
    }

    pub(super) fn refuse(&mut self, error: BuildError) {
        self.error.get_or_insert(error);
    }

    pub(super) fn lend<T: 'static, K: kind::Kind>(&mut self, name: &str, max_len: usize) -> Buffer<T, K> {
        self.table.lent.push(BufferEntry::lent::<T, K>(name.into(), max_len));
        Buffer::new(self.handles.id, self.table.lent.len() - 1)
    }

    /// The task's index. A task of another graph has none, and is a mistake.
    pub(super) fn index_of(&mut self, task: TaskId) -> Option<u32> {
        let index = self.handles.task(task);
        if index.is_none() {
            self.refuse(BuildError::ForeignTask);
        }
        index
    }

    pub(super) fn connect(&mut self, earlier: TaskId, later: TaskId, kind: EdgeKind) {
        if let (Some(earlier), Some(later)) = (self.index_of(earlier), self.index_of(later)) {
            self.given_edges.push((later, Edge::new(earlier, kind)));
        }
    }

    /// Adds a task to the open group.
    pub(super) fn add(&mut self, label: Label, mut body: Box<dyn TaskBody + 'env>) -> TaskId {
        let (index, group) = (self.tasks.len() as u32, self.open_group);
        match self.check_uses(&label.name, body.declared()) {
            Ok(uses) => {
                let mut edges = Vec::new();
                self.conflicts.add(index, &uses, &mut edges);
                self.conflict_edges.extend(edges.into_iter().map(|edge| (index, edge)));
            }
            Err(error) => self.refuse(error),
        }
        let depth = group.map_or(0, |group| self.tasks[group as usize].depth + 1);
        self.tasks.push(DraftTask { body, label, hint: None, group, depth });
        TaskId { graph: self.handles.id, index }
    }

    /// Makes a use name its buffer as this graph does, and returns its elements, which are inside the buffer.
    pub(super) fn locate(&self, task: &str, part: &mut Part) -> Result<Range<usize>, BuildError> {
        part.buffer = self.handles.buffer(part.buffer).ok_or_else(|| BuildError::ForeignBuffer(task.to_owned()))?;
        let description = &self.table.entry(part.buffer).description;
        let capacity = description.capacity;
        let (start, end) = part.range.unwrap_or((0, capacity));
        if start > end || end > capacity {
            let (task, buffer) = (task.to_owned(), description.name.to_string());
            return Err(BuildError::OutOfRange { task, buffer, range: start..end, capacity });
        }
        Ok(start..end)
    }

    /// Checks what a task has declared, on which the soundness of its views rests.
    fn check_uses(&self, task: &str, declared: Declared<'_>) -> Result<Uses, BuildError> {
        let locate =
            |(part, access): (&mut Part, Access)| self.locate(task, part).map(|range| (part.buffer, range, access));
        let mut buffers = declared.buffers.into_iter().map(locate).collect::<Result<Vec<_>, _>>()?;
        buffers.retain(|(_, range, _)| !range.is_empty());
        buffers.sort_unstable_by_key(|(id, range, _)| (id.lent, id.index, range.start));
        let mut uses = Uses::default();
        for parts in buffers.chunk_by(|first, second| first.0 == second.0) {
            let (mut used_until, mut written_until) = (0, 0);
            for &(id, ref range, access) in parts {
                // The parts are sorted by their start. A write may overlap no earlier part, and a read no earlier write.
                let taken_until = if access == Access::Write { used_until } else { written_until };
                if range.start < taken_until {
                    let buffer = self.table.entry(id).description.name.to_string();
                    return Err(BuildError::Overlap { task: task.to_owned(), buffer });
                }
                used_until = used_until.max(range.end);
                if access == Access::Write {
                    written_until = range.end;
                }
                // Owned and lent buffers are numbered apart, so they take turns as allocations.
                uses.buffer(BufferUse::new(2 * id.index + usize::from(id.lent), range.clone(), access));
            }
        }
        for resource in declared.resources {
            uses.resource(resource);
        }
        Ok(uses)
    }
}
