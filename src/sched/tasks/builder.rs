//! Collects tasks, buffers and edges, checks them, and prepares a runner.

#![forbid(unsafe_code)]

use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use super::binding::Label;
use super::body::{Closure, TaskBody};
use super::buffer::{BufferEntry, Table, kind};
use super::views::Declared;
use super::{Buffer, Deferred, GraphRunner, Input, Output, Task, TaskResult, Views, order};
use crate::graph::{Access, BufferUse, Conflicts, Edge, EdgeKind, EdgeLists, ExecutionGraph, GraphError, Uses};
use crate::sched::{Pool, RunState, ScheduleBuilder, Workload, nanoseconds};

/// A handle to a task in one graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TaskId {
    pub(super) graph: u64,
    pub(super) index: u32,
}

/// Why a [`TaskGraph`] could not be built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// These tasks each wait for the one before, and the first for the last.
    #[error("the tasks form a cycle: {} -> {}", .0.join(" -> "), .0.first().map_or("", String::as_str))]
    Cycle(Vec<String>),
    /// A task would get two views of the same elements, one of them mutable.
    #[error(
        "task `{task}` writes elements of `{buffer}` that it also declares elsewhere: declare them once, as a write"
    )]
    #[non_exhaustive]
    Overlap {
        /// The task's name.
        task: String,
        /// The buffer's name.
        buffer: String,
    },
    /// A range is backwards, or ends past its buffer.
    #[error("task `{task}` uses {range:?} of `{buffer}`, which has {capacity} elements")]
    #[non_exhaustive]
    OutOfRange {
        /// The task's name.
        task: String,
        /// The buffer's name.
        buffer: String,
        /// What the task declared.
        range: Range<usize>,
        /// The buffer's length, or the most that can be lent.
        capacity: usize,
    },
    /// The named task declares a buffer of another graph.
    #[error("task `{0}` uses a buffer of another graph")]
    ForeignBuffer(String),
    /// An edge or a cost was given for a task of another graph.
    #[error("an edge or a cost names a task of another graph")]
    ForeignTask,
    /// The graph is too large.
    #[error(transparent)]
    Graph(#[from] GraphError),
}

/// A graph of closures being put together. Each run lends its tasks a `&C`, and they may borrow for `'env`.
///
/// Names appear in errors, pictures and traces. They need not differ, unless a hot swap is to move state by them.
/// Mistakes are reported by [`build`](Self::build).
pub struct TaskGraph<'env, C = ()> {
    draft: Draft<'env>,
    context: PhantomData<fn(&C)>,
}

impl<C> Default for TaskGraph<'_, C> {
    fn default() -> Self {
        Self { draft: Draft::new(), context: PhantomData }
    }
}

impl<'env, C: Sync + 'env> TaskGraph<'env, C> {
    /// An empty graph.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a buffer that the graph owns. It keeps its contents between runs, so a task that reads it before the task
    /// that writes it sees the previous run's data.
    pub fn buffer<T: Send + Sync + 'static>(&mut self, name: &str, contents: impl Into<Box<[T]>>) -> Buffer<T> {
        self.draft.table.owned.push(BufferEntry::owned(name.into(), contents.into()));
        Buffer::new(self.draft.id, self.draft.table.owned.len() - 1)
    }

    /// Adds a slice of at most `max_len` elements that the caller lends to each run to read.
    pub fn input<T: Send + Sync + 'static>(&mut self, name: &str, max_len: usize) -> Input<T> {
        self.draft.lend(name, max_len)
    }

    /// Adds a slice of at most `max_len` elements that the caller lends to each run to read and write.
    pub fn output<T: Send + Sync + 'static>(&mut self, name: &str, max_len: usize) -> Output<T> {
        self.draft.lend(name, max_len)
    }

    /// Adds a task. It runs after every earlier task whose uses conflict with `uses`, and is given their views.
    pub fn task<V: Views, R: TaskResult, F>(&mut self, name: &str, uses: V, body: F) -> TaskId
    where
        F: for<'a> FnMut(V::Of<'a>, &Task<'a, C>) -> R + Send + 'env,
    {
        uses.declare(&mut self.draft.declared);
        self.draft.add(name, Box::new(Closure::<C, V, F, false>::new(uses, body)))
    }

    /// Adds a task whose closure, with all that it has captured, survives a hot swap: if the graph being replaced has
    /// a kept task of the same name, made by the same closure expression, that closure is moved in place of `body`.
    pub fn kept_task<V: Views, R: TaskResult, F>(&mut self, name: &str, uses: V, body: F) -> TaskId
    where
        F: for<'a> FnMut(V::Of<'a>, &Task<'a, C>) -> R + Send + 'static,
    {
        let task = self.task(name, uses, body);
        self.draft.labels[task.index as usize].kept = Some(TypeId::of::<F>());
        task
    }

    /// Adds a task that finishes only when the handle that it is given completes, on any thread. It reaches its
    /// buffers through the handle. No thread waits for it meanwhile, and its scheduling successors start.
    pub fn deferred_task<V: Views, R: TaskResult, F>(&mut self, name: &str, uses: V, body: F) -> TaskId
    where
        F: FnMut(Deferred<V>, &Task<'_, C>) -> R + Send + 'env,
    {
        uses.declare(&mut self.draft.declared);
        let task = self.draft.add(name, Box::new(Closure::<C, V, F, true>::new(uses, body)));
        self.draft.labels[task.index as usize].defers = true;
        task
    }

    /// Makes `later` wait until `earlier` has finished. They may have been added in either order.
    pub fn edge(&mut self, earlier: TaskId, later: TaskId) {
        self.draft.connect(earlier, later, EdgeKind::Execution);
    }

    /// Makes `later` wait until the closure of `earlier` has returned, even if that task finishes later.
    pub fn scheduling_edge(&mut self, earlier: TaskId, later: TaskId) {
        self.draft.connect(earlier, later, EdgeKind::Scheduling);
    }

    /// Says about how long a task takes, so that even the first run is scheduled well.
    pub fn cost_hint(&mut self, task: TaskId, cost: Duration) {
        if self.draft.owns(task) {
            self.draft.hints[task.index as usize] = Some(nanoseconds(cost));
        }
    }

    /// Checks the graph, and allocates all that its runs on `pool` will need.
    ///
    /// # Errors
    ///
    /// If the tasks form a cycle, one's own uses overlap or leave their buffer, or a handle is of another graph.
    pub fn build(self, pool: &Pool) -> Result<GraphRunner<'env, C>, BuildError> {
        self.draft.build(pool).map(GraphRunner::new)
    }
}

impl<C> fmt::Debug for TaskGraph<'_, C> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("TaskGraph").field("tasks", &self.draft.bodies.len()).finish_non_exhaustive()
    }
}

/// A checked graph, with its tasks in the order of the schedule.
pub(super) struct Built<'env> {
    pub(super) id: u64,
    pub(super) state: RunState,
    pub(super) table: Table,
    pub(super) tasks: Vec<(Box<dyn TaskBody + 'env>, Label)>,
    /// The node of each task id.
    pub(super) nodes: Vec<u32>,
}

/// The part of a [`TaskGraph`] that does not depend on its types.
struct Draft<'env> {
    id: u64,
    table: Table,
    bodies: Vec<Box<dyn TaskBody + 'env>>,
    labels: Vec<Label>,
    hints: Vec<Option<u64>>,
    /// The later end of each edge, and the edge to its earlier end.
    edges: Vec<(u32, Edge)>,
    conflicts: Conflicts,
    /// The uses of the task that is being added.
    declared: Declared,
    error: Option<BuildError>,
}

impl<'env> Draft<'env> {
    fn new() -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            table: Table::default(),
            bodies: Vec::new(),
            labels: Vec::new(),
            hints: Vec::new(),
            edges: Vec::new(),
            conflicts: Conflicts::default(),
            declared: Declared::default(),
            error: None,
        }
    }

    fn lend<T: 'static, K: kind::Kind>(&mut self, name: &str, max_len: usize) -> Buffer<T, K> {
        self.table.lent.push(BufferEntry::lent::<T, K>(name.into(), max_len));
        Buffer::new(self.id, self.table.lent.len() - 1)
    }

    fn owns(&mut self, task: TaskId) -> bool {
        if task.graph != self.id {
            self.error.get_or_insert(BuildError::ForeignTask);
        }
        task.graph == self.id
    }

    fn connect(&mut self, earlier: TaskId, later: TaskId, kind: EdgeKind) {
        if self.owns(earlier) && self.owns(later) {
            self.edges.push((later.index, Edge::new(earlier.index, kind)));
        }
    }

    fn add(&mut self, name: &str, body: Box<dyn TaskBody + 'env>) -> TaskId {
        let index = self.bodies.len() as u32;
        match self.take_uses(name) {
            Ok(uses) => {
                let mut edges = Vec::new();
                self.conflicts.add(index, &uses, &mut edges);
                self.edges.extend(edges.into_iter().map(|edge| (index, edge)));
            }
            Err(error) => drop(self.error.get_or_insert(error)),
        }
        self.bodies.push(body);
        self.labels.push(Label { name: Arc::from(name), kept: None, defers: false });
        self.hints.push(None);
        TaskId { graph: self.id, index }
    }

    /// Checks what a task has declared, on which the soundness of its views rests.
    fn take_uses(&mut self, task: &str) -> Result<Uses, BuildError> {
        let Declared { mut buffers, resources } = std::mem::take(&mut self.declared);
        buffers.sort_unstable_by_key(|(part, _)| (part.buffer.lent, part.buffer.index, part.range.map_or(0, |r| r.0)));
        let mut uses = Uses::default();
        for parts in buffers.chunk_by(|(first, _), (second, _)| first.buffer == second.buffer) {
            let id = parts[0].0.buffer;
            if id.graph != self.id {
                return Err(BuildError::ForeignBuffer(task.to_owned()));
            }
            let description = &self.table.entry(id).description;
            let (capacity, names) = (description.capacity, || (task.to_owned(), description.name.to_string()));
            let (mut used_until, mut written_until) = (0, 0);
            for &(part, access) in parts {
                let (start, end) = part.range.unwrap_or((0, capacity));
                if start > end || end > capacity {
                    let (task, buffer) = names();
                    return Err(BuildError::OutOfRange { task, buffer, range: start..end, capacity });
                }
                if start == end {
                    continue;
                }
                // The parts are sorted by their start. A write may overlap no earlier part, and a read no earlier write.
                let taken_until = if access == Access::Write { used_until } else { written_until };
                if start < taken_until {
                    let (task, buffer) = names();
                    return Err(BuildError::Overlap { task, buffer });
                }
                used_until = used_until.max(end);
                if access == Access::Write {
                    written_until = end;
                }
                // Owned and lent buffers are numbered apart, so they take turns as allocations.
                uses.buffer(BufferUse::new(2 * id.index + usize::from(id.lent), start..end, access));
            }
        }
        for resource in resources {
            uses.resource(resource);
        }
        Ok(uses)
    }

    fn build(mut self, pool: &Pool) -> Result<Built<'env>, BuildError> {
        if let Some(error) = self.error {
            return Err(error);
        }
        drop(self.conflicts);
        let name = |task: u32| self.labels[task as usize].name.to_string();
        let nodes = order::positions(&EdgeLists::from_pairs(self.bodies.len(), &mut self.edges)?)
            .map_err(|cycle| BuildError::Cycle(cycle.into_iter().map(name).collect()))?;
        for (later, edge) in &mut self.edges {
            (*later, *edge) = (nodes[*later as usize], Edge::new(nodes[edge.node() as usize], edge.kind()));
        }
        let graph = ExecutionGraph::from_predecessors(&EdgeLists::from_pairs(nodes.len(), &mut self.edges)?)?;
        let mut tasks: Vec<_> = nodes.iter().zip(self.hints).zip(self.bodies.into_iter().zip(self.labels)).collect();
        tasks.sort_unstable_by_key(|((node, _), _)| **node);
        let schedule = ScheduleBuilder::new(&graph, tasks.iter().map(|((_, hint), _)| *hint)).build();
        let tasks = tasks.into_iter().map(|(_, task)| task).collect();
        Ok(Built {
            id: self.id,
            state: RunState::new(schedule, pool, Workload::default()),
            table: self.table,
            tasks,
            nodes,
        })
    }
}
