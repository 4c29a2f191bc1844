//! The graph that users put together: its buffers, tasks and edges.

#![forbid(unsafe_code)]

use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use super::body::{Closure, role};
use super::buffer::BufferEntry;
use super::draft::{Draft, Label, TaskKind};
use super::{Buffer, BuildError, Deferred, GraphRunner, Input, Output, Task, TaskId, TaskResult, Views};
use crate::graph::EdgeKind;
use crate::sched::{Pool, nanoseconds};

/// A graph of closures being put together. Each run lends its tasks a `&C`, and they may borrow for `'env`.
///
/// Names appear in errors, pictures and traces. They need not differ, unless a hot swap is to move state by them.
/// Mistakes are reported by [`build`](Self::build).
pub struct TaskGraph<'env, C = ()> {
    pub(super) draft: Draft<'env>,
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
        Buffer::new(self.draft.handles.id, self.draft.table.owned.len() - 1)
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
        self.draft.add(Label::new(name, TaskKind::Plain), Box::new(Closure::<C, V, F, role::Plain>::new(uses, body)))
    }

    /// Adds a task whose closure, with all that it has captured, survives a hot swap: if the graph being replaced has
    /// a kept task of the same name, made by the same closure expression, that closure is moved in place of `body`.
    pub fn kept_task<V: Views, R: TaskResult, F>(&mut self, name: &str, uses: V, body: F) -> TaskId
    where
        F: for<'a> FnMut(V::Of<'a>, &Task<'a, C>) -> R + Send + 'static,
    {
        let task = self.task(name, uses, body);
        self.draft.tasks[task.index as usize].label.kept = Some(TypeId::of::<F>());
        task
    }

    /// Adds a task that finishes only when the handle that it is given completes, on any thread. It reaches its
    /// buffers through the handle. No thread waits for it meanwhile, and its scheduling successors start.
    pub fn deferred_task<V: Views, R: TaskResult, F>(&mut self, name: &str, uses: V, body: F) -> TaskId
    where
        F: FnMut(Deferred<V>, &Task<'_, C>) -> R + Send + 'env,
    {
        let body = Closure::<C, V, F, role::Defers>::new(uses, body);
        self.draft.add(Label::new(name, TaskKind::Deferred), Box::new(body))
    }

    /// Makes `later` wait until `earlier` has finished. They may have been added in either order.
    pub fn edge(&mut self, earlier: TaskId, later: TaskId) {
        self.draft.connect(earlier, later, EdgeKind::Execution);
    }

    /// Makes `later` wait until the closure of `earlier` has returned, even if that task finishes later.
    pub fn scheduling_edge(&mut self, earlier: TaskId, later: TaskId) {
        self.draft.connect(earlier, later, EdgeKind::Scheduling);
    }

    /// Says about how long a task takes, so that even the first run is scheduled well. The task is never taken to be
    /// cheaper than this, whatever it is measured at.
    pub fn cost_hint(&mut self, task: TaskId, cost: Duration) {
        if let Some(index) = self.draft.index_of(task) {
            self.draft.tasks[index as usize].hint = Some(nanoseconds(cost));
        }
    }

    /// Checks the graph, and allocates all that its runs on `pool` will need.
    ///
    /// # Errors
    ///
    /// If the tasks form a cycle, one's own uses overlap or leave their buffer, a handle is of another graph, or
    /// an included graph is wrongly connected.
    pub fn build(self, pool: &Pool) -> Result<GraphRunner<'env, C>, BuildError> {
        self.draft.build(pool).map(GraphRunner::new)
    }
}

impl<C> fmt::Debug for TaskGraph<'_, C> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("TaskGraph").field("tasks", &self.draft.tasks.len()).finish_non_exhaustive()
    }
}
