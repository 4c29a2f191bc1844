//! Including one graph in another: its tasks move over, and their uses are rewritten to the buffers that they now mean.

#![forbid(unsafe_code)]

use std::sync::Arc;

use super::buffer::{BufferId, Description};
use super::draft::{Draft, DraftTask};
use super::handles::Offsets;
use super::views::Part;
use super::{BuildError, Input, Output, Read, TaskGraph, Write};
use crate::graph::Edge;

/// Says which buffer an input or an output of a graph stands for when that graph is [included](TaskGraph::include).
#[derive(Clone, Copy, Debug)]
pub struct Connection {
    port: BufferId,
    /// It has the port's element type, and may be written if the port may.
    target: Part,
}

impl<T> Input<T> {
    /// Makes this input read a buffer, or a range of one, of the graph that includes its own.
    pub fn connect(self, source: Read<T>) -> Connection {
        Connection { port: self.id, target: source.part }
    }
}

impl<T> Output<T> {
    /// Makes this output write a buffer, or a range of one, of the graph that includes its own.
    pub fn connect(self, target: Write<T>) -> Connection {
        Connection { port: self.id, target: target.part }
    }
}

impl<'env, C: Sync + 'env> TaskGraph<'env, C> {
    /// Adds the tasks, edges and buffers of another graph, as if they had been added here one by one. Nothing is left of
    /// the boundary, so it costs a run nothing, and nothing is copied across it.
    ///
    /// Each input and output of `graph` needs one connection, to no more elements than it takes. Its tasks and its own
    /// buffers are renamed `name/...`, and their handles work on this graph and on its runner. To order or to skip them
    /// as a whole, include them in a [`group`](Self::group).
    ///
    /// ```
    /// use thunkrt::{Pool, tasks::TaskGraph};
    ///
    /// let mut mixer = TaskGraph::<()>::new();
    /// let (dry, wet) = (mixer.buffer("dry", [1.0, 2.0]), mixer.buffer("wet", [0.0; 2]));
    /// for (channel, name) in ["left", "right"].into_iter().enumerate() {
    ///     let mut effect = TaskGraph::new();
    ///     let (input, output) = (effect.input::<f32>("in", 1), effect.output::<f32>("out", 1));
    ///     effect.task("gain", (input.read(), output.write()), |(input, output), _| output[0] = 10.0 * input[0]);
    ///
    ///     let (from, to) = (dry.read().range(channel..channel + 1), wet.write().range(channel..channel + 1));
    ///     mixer.include(name, effect, [input.connect(from), output.connect(to)]);
    /// }
    /// let mut runner = mixer.build(&Pool::new()?)?;
    /// runner.run(&())?;
    /// assert_eq!(runner.buffer(wet)?, [10.0, 20.0]);
    /// assert!(runner.find_task("right/gain").is_some());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn include(&mut self, name: &str, graph: Self, connections: impl IntoIterator<Item = Connection>) {
        if let Err(error) = self.draft.include(name, graph.draft, connections.into_iter().collect()) {
            self.draft.refuse(error);
        }
    }
}

/// What a port is connected to: elements of one of the outer graph's buffers, from `start` on.
#[derive(Clone, Copy)]
struct Target {
    part: Part,
    start: usize,
    len: usize,
}

impl Target {
    /// What a use of the port becomes. As with a lent slice, it ends where the target does.
    fn narrow(self, range: Option<(usize, usize)>) -> Part {
        let place = |index: usize| self.start + index.min(self.len);
        Part { range: range.map(|(start, end)| (place(start), place(end))).or(self.part.range), ..self.part }
    }
}

impl<'env> Draft<'env> {
    fn include(&mut self, name: &str, inner: Self, connections: Vec<Connection>) -> Result<(), BuildError> {
        if let Some(error) = inner.error {
            return Err(error);
        }
        let targets = self.targets(name, &inner, connections)?;
        let rename = |old: &str| Arc::from(format!("{name}/{old}"));
        let offsets = Offsets { tasks: self.tasks.len() as u32, buffers: self.table.owned.len() };
        self.handles.include(inner.handles, offsets);
        for mut entry in inner.table.owned {
            entry.description.name = rename(&entry.description.name);
            self.table.owned.push(entry);
        }
        let around = self.open_group;
        for DraftTask { mut body, mut label, hint, group, .. } in inner.tasks {
            for (part, _) in body.declared().buffers.into_iter().filter(|(part, _)| part.buffer.lent) {
                *part = targets[part.buffer.index].narrow(part.range);
            }
            label.name = rename(&label.name);
            self.open_group = group.map(|group| offsets.tasks + group).or(around);
            // Two ports may now be one buffer, so the task's uses are checked and ordered afresh.
            let task = self.add(label, body);
            self.tasks[task.index as usize].hint = hint;
        }
        self.open_group = around;
        let moved =
            |(later, edge): (u32, Edge)| (offsets.tasks + later, Edge::new(offsets.tasks + edge.node(), edge.kind()));
        self.given_edges.extend(inner.given_edges.into_iter().map(moved));
        Ok(())
    }

    /// The target of each of the inner graph's ports.
    fn targets(&self, name: &str, inner: &Self, connections: Vec<Connection>) -> Result<Vec<Target>, BuildError> {
        let refusal = |problem: String| BuildError::Connection { graph: name.to_owned(), problem };
        let about =
            |port: &Description, problem: &str| refusal(format!("its {} `{}` {problem}", port.role(), port.name));
        let mut targets = vec![None; inner.table.lent.len()];
        for Connection { port: id, target: mut part } in connections {
            if id.graph != inner.handles.id {
                return Err(refusal("a connection is for an input or an output of another graph".to_owned()));
            }
            let port = &*inner.table.entry(id).description;
            let range = self.locate(name, &mut part).map_err(|error| match error {
                BuildError::OutOfRange { buffer, range, capacity, .. } => {
                    about(port, &format!("is connected to {range:?} of `{buffer}`, which has {capacity} elements"))
                }
                _ => about(port, "is connected to a buffer of another graph"),
            })?;
            if range.len() > port.capacity {
                let (len, most) = (range.len(), port.capacity);
                return Err(about(port, &format!("is connected to {len} elements, but takes at most {most}")));
            }
            if targets[id.index].replace(Target { part, start: range.start, len: range.len() }).is_some() {
                return Err(about(port, "is connected twice"));
            }
        }
        let ports = targets.into_iter().zip(&inner.table.lent);
        ports.map(|(target, port)| target.ok_or_else(|| about(&port.description, "is not connected"))).collect()
    }
}
