//! Runs a built graph of closures, and looks things up in it.

#![forbid(unsafe_code)]

use std::any::TypeId;
use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use super::buffer::kind;
use super::{Buffer, GraphRunner, TaskId};
use crate::graph::{ExecutionGraph, Picture, PictureNode};
use crate::sched::{Parent, RunError, Trace, run_controls};

impl<'env, C: Sync> GraphRunner<'env, C> {
    /// Runs every task once, on this thread and the pool's. For a graph with inputs or outputs, see
    /// [`bind`](Self::bind).
    ///
    /// No task is running when it returns. After an error the buffers hold whatever the tasks had written, and the
    /// runner can run again.
    ///
    /// # Errors
    ///
    /// If a task fails or panics, the run is cancelled or misses its deadline, or the graph has inputs or outputs.
    #[inline]
    pub fn run(&mut self, context: &C) -> Result<(), RunError> {
        self.bind().run(context)
    }

    /// Like [`run`](Self::run), from inside a task of another run, whose threads, worker limit, cancellation and
    /// deadline it shares.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run).
    pub fn run_within(&mut self, parent: Parent<'_>, context: &C) -> Result<(), RunError> {
        self.bind().run_within(parent, context)
    }

    /// Leaves a task, or a whole group, out of the next run. It counts as finished, and its buffers keep their contents.
    ///
    /// # Errors
    ///
    /// If the task is of another graph.
    pub fn skip(&mut self, task: TaskId) -> Result<(), RunError> {
        let node = self.node(task)?;
        self.core.tasks_mut().skip(node as usize);
        Ok(())
    }

    fn node(&self, task: TaskId) -> Result<u32, RunError> {
        let foreign = || RunError::invalid(format_args!("the task belongs to another graph"));
        Ok(self.core.nodes[self.core.handles.task(task).ok_or_else(foreign)? as usize])
    }

    /// The first buffer with this name, element type and kind. It searches them all, and does not allocate.
    pub fn find_buffer<T: 'static, K: kind::Kind>(&self, name: &str) -> Option<Buffer<T, K>> {
        let table = &self.core.tasks().table;
        let entries = if K::LENT.is_some() { &table.lent } else { &table.owned };
        let mut descriptions = entries.iter().map(|entry| &entry.description);
        let index =
            descriptions.position(|d| *d.name == *name && d.element.0 == TypeId::of::<T>() && d.lent == K::LENT)?;
        Some(Buffer::new(self.core.handles.id, index))
    }

    /// The first task with this name. It searches them all, and does not allocate.
    pub fn find_task(&self, name: &str) -> Option<TaskId> {
        let index = self.core.nodes.iter().position(|&node| *self.core.tasks().labels[node as usize].name == *name)?;
        Some(TaskId { graph: self.core.handles.id, index: index as u32 })
    }

    run_controls!(core.state);

    /// What a task is believed to cost, from its hint or from timing. Nothing if neither is known.
    pub fn cost(&self, task: TaskId) -> Option<Duration> {
        self.core.state.cost(self.node(task).ok()?)
    }

    /// Stops recording, and returns what was recorded.
    pub fn finish_trace(&mut self) -> Trace {
        self.core.finish_trace()
    }

    /// The graph, with the costs known so far, to be drawn.
    pub fn picture(&self, name: &str) -> Picture {
        // The pictures of the groups, by node, until the picture around each takes it.
        let mut nested = HashMap::new();
        let draw = |name: &str, first: usize, graph: ExecutionGraph, nested: &mut HashMap<u32, Picture>| {
            let describe = |node: usize| PictureNode {
                name: self.core.tasks().labels[node].name.to_string(),
                kind: self.core.tasks().labels[node].kind.name().to_owned(),
                cost: self.core.state.cost(node as u32),
                nested: nested.remove(&(node as u32)).into_iter().collect(),
            };
            let nodes = (first..first + graph.len()).map(describe).collect();
            Picture::from_parts(name, graph, nodes)
        };
        for group in self.core.groups.iter().rev() {
            let name = &self.core.tasks().labels[group.node as usize].name;
            let picture = draw(name, group.first, group.graph.clone(), &mut nested);
            nested.insert(group.node, picture);
        }
        draw(name, 0, self.core.state.root_graph(), &mut nested)
    }
}

impl<C> fmt::Debug for GraphRunner<'_, C> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("GraphRunner").field("tasks", &self.core.nodes.len()).finish_non_exhaustive()
    }
}
