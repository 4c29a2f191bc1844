//! Lends a graph's tasks, and the caller's context and slices, to a run.

use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use super::body::{Skipped, TaskBody, are_alike};
use super::buffer::{BufferEntry, BufferId, Memory, Table};
use super::draft::Label;
use super::handles::Handles;
use super::layout::{Built, GroupGraph};
use super::{Buffer, Input, Output};
use crate::sched::exec::{Calls, Entry};
use crate::sched::{NodeContext, Parent, RunError, RunFuture, RunState, Startable, Trace};
use crate::sync::{Guarded, SharedPtr};

/// A graph's tasks, by node, and its buffers.
pub(super) struct Tasks<'env> {
    bodies: Box<[Box<dyn TaskBody + 'env>]>,
    pub(super) labels: Box<[Label]>,
    pub(super) table: Table,
    /// The nodes that the next run skips, each with a stand-in that changes places with its body during that run. There
    /// is room for every node, and `is_skipped` keeps any from coming twice.
    skips: Vec<(u32, Box<dyn TaskBody + 'env>)>,
    pub(super) is_skipped: Box<[bool]>,
}

impl Tasks<'_> {
    pub(super) fn skip(&mut self, node: usize) {
        if !self.is_skipped[node] {
            self.is_skipped[node] = true;
            self.skips.push((node as u32, Box::new(Skipped)));
        }
    }

    fn exchange_skipped(&mut self) {
        for (node, other) in &mut self.skips {
            std::mem::swap(&mut self.bodies[*node as usize], other);
        }
    }

    /// Undoes `exchange_skipped` after a run, and forgets the skips.
    fn restore_skipped(&mut self) {
        self.exchange_skipped();
        for (node, _) in self.skips.drain(..) {
            self.is_skipped[node as usize] = false;
        }
    }

    #[inline(always)]
    fn unbound(&self) -> Option<&BufferEntry> {
        self.table.lent.iter().find(|entry| entry.memory.is_none())
    }

    /// Exchanges the closures of two kept tasks of one type.
    pub(super) fn swap_closure(&mut self, node: usize, other: &mut Self, other_node: usize) {
        let kept = self.labels[node].kept;
        assert!(kept.is_some() && kept == other.labels[other_node].kept);
        let (ours, theirs) = (self.bodies[node].closure(), other.bodies[other_node].closure());
        // SAFETY: the closures have one type and are borrowed mutably. Stand-ins are in place only during a run.
        unsafe { ptr::swap_nonoverlapping(ours.cast::<u8>(), theirs.cast(), ours.len()) };
    }
}

/// The tasks as the threads of a run share them.
struct SharedTasks<'env>(Guarded<Tasks<'env>>);

impl<'env> SharedTasks<'env> {
    #[inline(always)]
    fn get(&self) -> &Tasks<'env> {
        // SAFETY: they change only through `Core::tasks_mut`, which ends any run first and borrows the core mutably.
        unsafe { self.0.as_ref() }
    }
}

impl Calls for SharedTasks<'_> {
    #[inline(always)]
    fn call(&self, context: &NodeContext<'_>) {
        // A deferred task has nothing more to do when its handle completes. A group's body sees why it is called.
        if context.entry() != Entry::Completed {
            self.start(context);
        }
    }

    #[inline(always)]
    fn start(&self, context: &NodeContext<'_>) {
        let tasks = self.get();
        // SAFETY: only the core runs these tasks, on a schedule with a node for each body, and this is that node's context.
        unsafe { tasks.bodies.get_unchecked(context.node() as usize).call(&tasks.table, context) };
    }

    #[inline(always)]
    fn start_some(&self, context: &mut NodeContext<'_>, end: u32) {
        let tasks = self.get();
        // SAFETY: the schedule has a node for each body. This thread holds those from the context's up to `end`, which
        // are at least one.
        unsafe {
            let bodies = tasks.bodies.get_unchecked(context.node() as usize..end as usize);
            let first = &**bodies.get_unchecked(0);
            if bodies.get(1).is_some_and(|second| are_alike(first, &**second)) {
                first.call_alike(&tasks.table, context, bodies);
            } else {
                first.call(&tasks.table, context);
            }
        }
    }

    fn place(&self, node: u32) -> Option<Arc<str>> {
        Some(Arc::clone(&self.get().labels[node as usize].name))
    }
}

/// The part of a [`GraphRunner`] that does not depend on its context, so that the executor is compiled once.
pub(super) struct Core<'env> {
    /// It comes first so that dropping it ends a run before the tasks go.
    pub(super) state: RunState,
    tasks: Arc<SharedTasks<'env>>,
    pub(super) handles: Handles,
    /// The first graph of those that have replaced one another. Its inputs and outputs are ours too.
    pub(super) first_id: u64,
    /// The node of each task's index.
    pub(super) nodes: Vec<u32>,
    pub(super) groups: Vec<GroupGraph>,
}

impl<'env> Core<'env> {
    #[inline(always)]
    pub(super) fn tasks(&self) -> &Tasks<'env> {
        self.tasks.get()
    }

    #[inline(always)]
    pub(super) fn tasks_mut(&mut self) -> &mut Tasks<'env> {
        self.state.abandon();
        // SAFETY: no run is going on now, and none can start while the core is borrowed.
        unsafe { self.tasks.0.as_mut() }
    }

    pub(super) fn finish_trace(&mut self) -> Trace {
        self.state.finish_trace(&|node| self.tasks.place(node))
    }

    #[inline]
    fn has_port(&self, id: BufferId) -> bool {
        id.graph == self.handles.id || id.graph == self.first_id
    }

    fn entry(&self, id: BufferId) -> Option<&BufferEntry> {
        let id = if id.lent { self.has_port(id).then_some(id) } else { self.handles.buffer(id) };
        Some(self.tasks().table.entry(id?))
    }

    #[inline]
    fn unbind(&mut self) {
        for entry in &mut self.tasks_mut().table.lent {
            entry.memory = None;
        }
    }

    fn lend(&mut self, id: BufferId, memory: Memory) -> Result<(), RunError> {
        if self.has_port(id) {
            let entry = &mut self.tasks_mut().table.lent[id.index];
            if memory.len <= entry.description.capacity {
                entry.memory = Some(memory);
                return Ok(());
            }
        }
        Err(self.refuse_loan(id, memory.len))
    }

    /// Refuses the run that is being bound, and says why the buffer cannot be lent `len` elements.
    #[cold]
    fn refuse_loan(&mut self, id: BufferId, len: usize) -> RunError {
        self.state.refuse();
        let Some(BufferEntry { description, .. }) = self.entry(id) else { return foreign_buffer() };
        let most = description.capacity;
        RunError::invalid(format_args!("was lent {len} elements, but takes at most {most}"))
            .at(Arc::clone(&description.name))
    }

    /// Gets the tasks ready for a run, or refuses it. `restore_skipped` must follow either way.
    fn prepare(&mut self, context: SharedPtr<()>) -> Result<(), RunError> {
        let tasks = self.tasks_mut();
        tasks.exchange_skipped();
        tasks.table.context = context;
        let Some(entry) = tasks.unbound() else { return Ok(()) };
        let name = Arc::clone(&entry.description.name);
        self.state.refuse();
        Err(RunError::invalid(format_args!("no slice was bound to it for this run")).at(name))
    }

    /// # Safety
    /// `context` has the graph's type, and it and the bound slices stay valid during the call.
    unsafe fn run(&mut self, context: SharedPtr<()>) -> Result<(), RunError> {
        let tasks = self.tasks_mut();
        if !tasks.skips.is_empty() || tasks.unbound().is_some() {
            // SAFETY: the context and the slices outlive this call, and so the inner one.
            return unsafe { self.run_within(None, context) };
        }
        tasks.table.context = context;
        self.state.run(&*self.tasks)
    }

    /// # Safety
    /// `context` has the graph's type, and it and the bound slices stay valid during the call.
    #[inline(never)]
    unsafe fn run_within(&mut self, parent: Option<Parent<'_>>, context: SharedPtr<()>) -> Result<(), RunError> {
        let result = self.prepare(context).and_then(|()| match parent {
            None => self.state.run(&*self.tasks),
            Some(parent) => self.state.run_within(&*self.tasks, parent),
        });
        self.tasks_mut().restore_skipped();
        result
    }
}

fn foreign_buffer() -> RunError {
    RunError::invalid(format_args!("the buffer belongs to another graph"))
}

impl Core<'static> {
    /// # Safety
    /// `context` has the graph's type, and stays valid until the run has ended.
    unsafe fn start(&mut self, context: SharedPtr<()>) {
        self.unbind();
        match self.prepare(context) {
            Ok(()) => self.state.start(&self.tasks),
            Err(error) => self.state.start_refused(error),
        }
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
// SAFETY: a shared runner gives access to its buffers, which are `Sync`, and never to a closure or to a `C`.
unsafe impl<C> Sync for GraphRunner<'_, C> {}

impl<'env, C: Sync> GraphRunner<'env, C> {
    pub(super) fn new(Built { handles, state, table, tasks, nodes, groups }: Built<'env>) -> Self {
        let (bodies, labels): (Vec<_>, Vec<_>) = tasks.into_iter().map(|task| (task.body, task.label)).unzip();
        // Both are filled once, so that no page is first touched in a run.
        let mut skips: Vec<_> = nodes.iter().map(|&node| (node, Box::new(Skipped) as _)).collect();
        std::hint::black_box(&mut skips).clear();
        let is_skipped = nodes.iter().map(|_| std::hint::black_box(false)).collect();
        let tasks = Tasks { bodies: bodies.into(), labels: labels.into(), table, skips, is_skipped };
        let core = Core {
            state,
            tasks: Arc::new(SharedTasks(Guarded::new(tasks))),
            first_id: handles.id,
            handles,
            nodes,
            groups,
        };
        Self { core, started_with: Arc::new(Guarded::new(None)), context: PhantomData }
    }

    /// Starts to lend the next run a slice for each input and output.
    #[inline]
    pub fn bind(&mut self) -> Binding<'_, 'env, C> {
        self.core.unbind();
        Binding { runner: self }
    }

    /// The contents of one of the graph's own buffers.
    ///
    /// # Errors
    ///
    /// If the buffer is of another graph.
    pub fn buffer<T>(&self, buffer: Buffer<T>) -> Result<&[T], RunError> {
        // SAFETY: the handle proves the type. A run needs the runner mutably or by value, so none writes meanwhile.
        self.contents(buffer).map(|contents| unsafe { &*contents })
    }

    /// The contents of one of the graph's own buffers, to change.
    ///
    /// # Errors
    ///
    /// If the buffer is of another graph.
    pub fn buffer_mut<T>(&mut self, buffer: Buffer<T>) -> Result<&mut [T], RunError> {
        // SAFETY: the handle proves the type, and the runner is borrowed mutably, so nothing else reaches the buffer.
        self.contents(buffer).map(|contents| unsafe { &mut *contents })
    }

    fn contents<T>(&self, buffer: Buffer<T>) -> Result<*mut [T], RunError> {
        let entry = self.core.entry(buffer.id).ok_or_else(foreign_buffer)?;
        Ok(entry.memory.expect("a graph's own buffer always has memory").as_slice())
    }
}

impl<C: Send + Sync + 'static> GraphRunner<'static, C> {
    /// Starts a run on the pool's workers, and returns at once. Such a run borrows nothing, so it fails if the graph
    /// has inputs or outputs: use the graph's own buffers.
    pub fn start(mut self, context: C) -> RunFuture<Self> {
        // SAFETY: no run is going on, since we have the runner and not its future. The context stays in its cell until
        // the run has finished, or until the runner is dropped, which ends the run first.
        unsafe {
            let context = self.started_with.update(|cell| SharedPtr::new(cell.insert(context)));
            self.core.start(context.cast());
        }
        RunFuture::new(self)
    }
}

impl<C: 'static> Startable for GraphRunner<'static, C> {
    fn run_state(&mut self) -> &mut RunState {
        &mut self.core.state
    }

    fn on_finish(&mut self, result: Result<(), RunError>) -> Result<(), RunError> {
        self.core.tasks_mut().restore_skipped();
        // SAFETY: the run is over, so no task is reading the context.
        drop(unsafe { self.started_with.update(Option::take) });
        result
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
        // SAFETY: the context is a `C`, and each bound slice is borrowed for `'run`, since `bind` dropped all earlier ones.
        unsafe { self.runner.core.run(SharedPtr::new(context).cast()) }
    }

    /// Runs inside a task of another run, as [`GraphRunner::run_within`] does.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run).
    pub fn run_within(self, parent: Parent<'_>, context: &C) -> Result<(), RunError> {
        // SAFETY: the context is a `C`, and each bound slice is borrowed for `'run`, since `bind` dropped all earlier ones.
        unsafe { self.runner.core.run_within(Some(parent), SharedPtr::new(context).cast()) }
    }
}
