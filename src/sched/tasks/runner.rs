//! Runs a built graph of closures.

use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::body::{Body, BodyCell, Skipped, are_alike};
use super::buffer::{BufferId, Entry as BufferEntry, Memory, Table, kind};
use super::builder::Built;
use super::{Buffer, Input, Output, TaskId};
use crate::graph::{Picture, PictureNode};
use crate::sched::berth::Lend;
use crate::sched::context::Calls;
use crate::sched::{Canceller, Launch, NodeContext, Parent, RunError, RunFuture, RunOptions};
use crate::sched::{RunState, Trace};
use crate::sync::Guarded;

#[derive(Clone)]
pub(super) struct Label {
    pub(super) name: Arc<str>,
    /// The closure's type, if a hot swap is to move it.
    pub(super) kept: Option<TypeId>,
    pub(super) defers: bool,
}

/// What the threads of a run share. Its cells change only between runs, through `&mut GraphRunner`.
pub(super) struct Tasks<'env> {
    pub(super) bodies: Box<[BodyCell<'env>]>,
    pub(super) labels: Box<[Label]>,
    pub(super) table: Table,
}

impl Calls for Tasks<'_> {
    #[inline(always)]
    fn call(&self, node: u32, context: &NodeContext<'_>) {
        if context.is_starting() {
            // SAFETY: the cell does not change during a run, and the executor gives us the task's turn.
            unsafe { self.bodies[node as usize].as_ref().call(&self.table, context) };
        }
    }

    #[inline(always)]
    unsafe fn start(&self, node: u32, context: &NodeContext<'_>) {
        // SAFETY: as in `call`, and each of the schedule's nodes has a body.
        unsafe { self.bodies.get_unchecked(node as usize).as_ref().call(&self.table, context) };
    }

    #[inline(always)]
    unsafe fn start_some(&self, context: &mut NodeContext<'_>, end: u32) {
        // SAFETY: as in `start`, and the caller gives us each of these tasks' turns in order.
        unsafe {
            let bodies = self.bodies.get_unchecked(context.node as usize..end as usize);
            let first = &**bodies.get_unchecked(0).as_ref();
            if bodies.get(1).is_some_and(|second| are_alike(first, &**second.as_ref())) {
                first.call_alike(&self.table, context, bodies);
            } else {
                first.call(&self.table, context);
            }
        }
    }

    fn place(&self, node: u32) -> Option<Arc<str>> {
        Some(Arc::clone(&self.labels[node as usize].name))
    }
}

/// The part of a [`GraphRunner`] that does not depend on its context, so that the executor is compiled once.
pub(super) struct Core<'env> {
    /// It comes first so that dropping it ends a run before the tasks go.
    pub(super) state: RunState,
    pub(super) tasks: Arc<Tasks<'env>>,
    pub(super) id: u64,
    /// The first graph of those that have replaced one another. Its inputs and outputs are ours too.
    pub(super) lineage: u64,
    /// The node of each task id.
    nodes: Vec<u32>,
    /// The nodes that the next run skips, each with a stand-in that changes places with its body during that run. There
    /// is room for every node, and `is_skipped` keeps any from coming twice.
    skips: Vec<(u32, Box<dyn Body + 'env>)>,
    pub(super) is_skipped: Box<[bool]>,
}

impl Core<'_> {
    fn entry(&self, id: BufferId) -> Result<&BufferEntry, RunError> {
        let is_ours = id.graph == self.id || (id.lent && id.graph == self.lineage);
        let foreign = || RunError::invalid(format_args!("the buffer belongs to another graph"));
        is_ours.then(|| self.tasks.table.entry(id)).ok_or_else(foreign)
    }

    fn node(&self, task: TaskId) -> Result<u32, RunError> {
        let foreign = || RunError::invalid(format_args!("the task belongs to another graph"));
        (task.graph == self.id).then(|| self.nodes[task.index as usize]).ok_or_else(foreign)
    }

    #[inline]
    fn unbind(&mut self) {
        // SAFETY: no run is going on.
        self.tasks.table.lent.iter().for_each(|entry| unsafe { entry.memory.set(None) });
    }

    /// An error refuses the run that is being bound.
    fn lend(&mut self, id: BufferId, memory: Memory) -> Result<(), RunError> {
        self.try_lend(id, memory).inspect_err(|_| self.state.refuse())
    }

    pub(super) fn skip(&mut self, node: u32) {
        if !std::mem::replace(&mut self.is_skipped[node as usize], true) {
            self.skips.push((node, Box::new(Skipped)));
        }
    }

    fn try_lend(&mut self, id: BufferId, memory: Memory) -> Result<(), RunError> {
        let entry = self.entry(id)?;
        let (found, most) = (memory.len, entry.description.capacity);
        if found > most {
            let error = RunError::invalid(format_args!("was lent {found} elements, but takes at most {most}"));
            return Err(error.at(Arc::clone(&entry.description.name)));
        }
        // SAFETY: no run is going on.
        unsafe { entry.memory.set(Some(memory)) };
        Ok(())
    }

    /// # Safety
    /// No run is going on.
    unsafe fn exchange_skipped(&mut self) {
        for (node, other) in &mut self.skips {
            // SAFETY: the caller's promise.
            unsafe { self.tasks.bodies[*node as usize].update(|body| std::mem::swap(body, other)) };
        }
    }

    /// Follows each `prepare`, once the run has ended or has failed to begin.
    fn restore_skipped(&mut self) {
        // SAFETY: no run is going on.
        unsafe { self.exchange_skipped() };
        self.skips.drain(..).for_each(|(node, _)| self.is_skipped[node as usize] = false);
    }

    #[inline(always)]
    fn unbound(&self) -> Option<&BufferEntry> {
        // SAFETY: no run is going on.
        self.tasks.table.lent.iter().find(|entry| unsafe { entry.memory.get() }.is_none())
    }

    fn prepare(&mut self, context: *const ()) -> Result<(), RunError> {
        // SAFETY: no run is going on.
        unsafe {
            self.exchange_skipped();
            self.tasks.table.context.set(Lend(context));
        }
        let Some(entry) = self.unbound() else { return Ok(()) };
        let name = Arc::clone(&entry.description.name);
        self.state.refuse();
        Err(RunError::invalid(format_args!("no slice was bound to it for this run")).at(name))
    }

    /// # Safety
    /// `context` has the graph's type, and it and the bound slices stay valid during the call.
    unsafe fn run(&mut self, context: *const ()) -> Result<(), RunError> {
        if !self.skips.is_empty() || self.unbound().is_some() {
            // SAFETY: the caller's promise.
            return unsafe { self.run_within(None, context) };
        }
        // SAFETY: no run is going on.
        unsafe { self.tasks.table.context.set(Lend(context)) };
        self.state.run(&*self.tasks)
    }

    /// # Safety
    /// As for `run`.
    #[inline(never)]
    unsafe fn run_within(&mut self, parent: Option<Parent<'_>>, context: *const ()) -> Result<(), RunError> {
        let result = self.prepare(context).and_then(|()| match parent {
            None => self.state.run(&*self.tasks),
            Some(parent) => self.state.run_within(&*self.tasks, parent),
        });
        self.restore_skipped();
        result
    }

    /// # Safety
    /// `context` has the graph's type. It, and what the tasks borrow, stay valid until the run ends, or for ever.
    unsafe fn start(&mut self, context: *const ()) -> Result<(), RunError> {
        self.unbind();
        self.prepare(context)?;
        // SAFETY: the tasks are on the heap, and are dropped after the state.
        unsafe { self.state.start(Arc::as_ptr(&self.tasks)) };
        Ok(())
    }
}

/// A built [`TaskGraph`](super::TaskGraph), ready to run again and again without allocating.
pub struct GraphRunner<'env, C = ()> {
    pub(super) core: Core<'env>,
    /// The context of a run that was started without waiting, at an address that stays put.
    started_with: Arc<Guarded<Option<C>>>,
    context: PhantomData<fn(&C)>,
}

// SAFETY: the runner holds a `C` only while a future owns it, and `start` demands `Send + Sync` for that.
unsafe impl<C> Send for GraphRunner<'_, C> {}
// SAFETY: as above. A shared runner gives access to buffers, which are `Sync`, and never to closures.
unsafe impl<C> Sync for GraphRunner<'_, C> {}

impl<'env, C: Sync> GraphRunner<'env, C> {
    pub(super) fn new(Built { id, state, table, tasks, nodes }: Built<'env>) -> Self {
        let (bodies, labels): (Vec<_>, Vec<_>) =
            tasks.into_iter().map(|(body, label)| (Guarded::new(body), label)).unzip();
        let tasks = Arc::new(Tasks { bodies: bodies.into(), labels: labels.into(), table });
        // Both are filled once, so that no page is first touched in a run.
        let mut skips: Vec<_> = nodes.iter().map(|&node| (node, Box::new(Skipped) as _)).collect();
        std::hint::black_box(&mut skips).clear();
        let is_skipped = nodes.iter().map(|_| std::hint::black_box(false)).collect();
        let core = Core { state, tasks, id, lineage: id, nodes, skips, is_skipped };
        Self { core, started_with: Arc::new(Guarded::new(None)), context: PhantomData }
    }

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

    /// Starts to lend the next run a slice for each input and output.
    #[inline]
    pub fn bind(&mut self) -> Binding<'_, 'env, C> {
        self.core.unbind();
        Binding { runner: self }
    }

    /// Leaves a task out of the next run. It counts as finished, and its buffers keep their contents.
    ///
    /// # Errors
    ///
    /// If the task is of another graph.
    pub fn skip(&mut self, task: TaskId) -> Result<(), RunError> {
        let node = self.core.node(task)?;
        self.core.skip(node);
        Ok(())
    }

    /// The contents of one of the graph's own buffers.
    ///
    /// # Errors
    ///
    /// If the buffer is of another graph.
    pub fn buffer<T>(&self, buffer: Buffer<T>) -> Result<&[T], RunError> {
        // SAFETY: no run is going on, and the borrow keeps it so.
        self.contents(buffer).map(|contents| unsafe { &*contents })
    }

    /// The contents of one of the graph's own buffers, to change.
    ///
    /// # Errors
    ///
    /// If the buffer is of another graph.
    pub fn buffer_mut<T>(&mut self, buffer: Buffer<T>) -> Result<&mut [T], RunError> {
        // SAFETY: no run is going on, and the borrow is exclusive.
        self.contents(buffer).map(|contents| unsafe { &mut *contents })
    }

    fn contents<T>(&self, buffer: Buffer<T>) -> Result<*mut [T], RunError> {
        // SAFETY: the table changes only through `&mut self`.
        let memory = unsafe { self.core.entry(buffer.id)?.memory.get() };
        Ok(memory.expect("a graph's own buffer always has memory").as_slice())
    }

    /// The first buffer with this name, element type and kind. It searches them all, and does not allocate.
    pub fn find_buffer<T: 'static, K: kind::Kind>(&self, name: &str) -> Option<Buffer<T, K>> {
        let table = &self.core.tasks.table;
        let entries = if K::LENT.is_some() { &table.lent } else { &table.owned };
        let mut descriptions = entries.iter().map(|entry| &entry.description);
        let index =
            descriptions.position(|d| *d.name == *name && d.element.0 == TypeId::of::<T>() && d.lent == K::LENT)?;
        Some(Buffer::new(self.core.id, index))
    }

    /// The first task with this name. It searches them all, and does not allocate.
    pub fn find_task(&self, name: &str) -> Option<TaskId> {
        let index = self.core.nodes.iter().position(|&node| *self.core.tasks.labels[node as usize].name == *name)?;
        Some(TaskId { graph: self.core.id, index: index as u32 })
    }

    /// How the graph is run.
    pub fn options(&self) -> &RunOptions {
        self.core.state.options()
    }

    /// Changes how the graph is run. This takes time in proportion to the graph, and may allocate.
    pub fn set_options(&mut self, options: RunOptions) {
        self.core.state.set_options(options);
    }

    /// Gives the next run a deadline. If the options have a timeout too, the earlier counts. A run that is
    /// refused, even while its slices are being bound, uses the deadline up.
    pub fn set_deadline(&mut self, deadline: Instant) {
        self.core.state.set_deadline(deadline);
    }

    /// By how much the last run missed its deadline, if it did.
    pub fn overrun(&self) -> Option<Duration> {
        self.core.state.overrun()
    }

    /// A handle that cancels this runner's runs from any thread.
    pub fn canceller(&mut self) -> Canceller {
        self.core.state.canceller()
    }

    /// What a task is believed to cost, from its hint or from timing. Nothing if neither is known.
    pub fn cost(&self, task: TaskId) -> Option<Duration> {
        self.core.state.cost(self.core.node(task).ok()?)
    }

    /// Records the following runs, keeping each thread's latest `events_per_thread` events.
    pub fn start_trace(&mut self, events_per_thread: usize) {
        self.core.state.start_trace(events_per_thread);
    }

    /// Stops recording, and returns what was recorded.
    pub fn finish_trace(&mut self) -> Trace {
        self.core.state.finish_trace(&|node| self.core.tasks.place(node))
    }

    /// The graph, with the costs known so far, to be drawn.
    pub fn picture(&self, name: &str) -> Picture {
        let describe = |(node, label): (u32, &Label)| PictureNode {
            name: label.name.to_string(),
            kind: if label.defers { "deferred task" } else { "task" }.to_owned(),
            cost: self.core.state.cost(node),
            nested: Vec::new(),
        };
        Picture::from_parts(
            name,
            self.core.state.root_graph(),
            (0..).zip(&self.core.tasks.labels).map(describe).collect(),
        )
    }
}

impl<C: Send + Sync + 'static> GraphRunner<'static, C> {
    /// Starts a run on the pool's workers, and returns at once. Such a run borrows nothing, so it fails if the graph
    /// has inputs or outputs: use the graph's own buffers.
    pub fn start(mut self, context: C) -> RunFuture<Self> {
        // SAFETY: no run is going on. The context stays in its cell until the run has landed or been abandoned.
        let started = unsafe {
            let context = self.started_with.update(|slot| ptr::from_ref(slot.insert(context)));
            self.core.start(context.cast())
        };
        if let Err(error) = started {
            self.core.state.start_failed(error);
        }
        RunFuture::new(self)
    }
}

impl<C: 'static> Launch for GraphRunner<'static, C> {
    fn run_state(&mut self) -> &mut RunState {
        &mut self.core.state
    }

    fn landed(&mut self, result: Result<(), RunError>) -> Result<(), RunError> {
        // SAFETY: the run is over.
        let context = unsafe { self.started_with.update(Option::take) };
        self.core.restore_skipped();
        drop(context);
        result
    }
}

impl<C> fmt::Debug for GraphRunner<'_, C> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("GraphRunner").field("tasks", &self.core.nodes.len()).finish_non_exhaustive()
    }
}

/// The slices that one run will borrow. Nothing is copied.
#[derive(Debug)]
#[must_use = "nothing runs until `run` is called"]
pub struct Binding<'run, 'env, C> {
    runner: &'run mut GraphRunner<'env, C>,
}

impl<'run, C: Sync> Binding<'run, '_, C> {
    /// Lends a slice to read.
    ///
    /// # Errors
    ///
    /// If the slice is longer than the input's maximum, or the input is of another graph.
    pub fn input<T>(self, input: Input<T>, slice: &'run [T]) -> Result<Self, RunError> {
        self.runner.core.lend(input.id, Memory::of(NonNull::from(slice))).map(|()| self)
    }

    /// Lends a slice to read and write.
    ///
    /// # Errors
    ///
    /// If the slice is longer than the output's maximum, or the output is of another graph.
    pub fn output<T>(self, output: Output<T>, slice: &'run mut [T]) -> Result<Self, RunError> {
        self.runner.core.lend(output.id, Memory::of(NonNull::from(slice))).map(|()| self)
    }

    /// Runs every task once, as [`GraphRunner::run`] does.
    ///
    /// # Errors
    ///
    /// If a task fails or panics, the run is cancelled or misses its deadline, or an input or output has no slice.
    #[inline]
    pub fn run(self, context: &C) -> Result<(), RunError> {
        // SAFETY: each bound slice is borrowed for `'run`, since `bind` dropped all earlier ones.
        unsafe { self.runner.core.run(ptr::from_ref(context).cast()) }
    }

    /// Runs inside a task of another run, as [`GraphRunner::run_within`] does.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run).
    pub fn run_within(self, parent: Parent<'_>, context: &C) -> Result<(), RunError> {
        // SAFETY: as in `run`.
        unsafe { self.runner.core.run_within(Some(parent), ptr::from_ref(context).cast()) }
    }
}
