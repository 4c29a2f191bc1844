//! A task's closure, and what it is handed when it runs.

use std::fmt;
use std::marker::PhantomData;
use std::ptr;

use super::buffer::Table;
use super::{Task, Views};
use crate::sched::berth::Lend;
use crate::sched::{Completion, NodeContext, RunError};
use crate::sync::Guarded;

/// What a task's closure may return: `()`, or `Result<(), RunError>`. It cannot be implemented outside this crate.
pub trait TaskResult: Outcome {}

impl TaskResult for () {}
impl TaskResult for Result<(), RunError> {}

/// It is public only to seal [`TaskResult`].
pub trait Outcome {
    fn into_result(self) -> Result<(), RunError>;
}

impl Outcome for () {
    #[inline]
    fn into_result(self) -> Result<(), RunError> {
        Ok(())
    }
}

impl Outcome for Result<(), RunError> {
    #[inline]
    fn into_result(self) -> Self {
        self
    }
}

/// Finishes a deferred task from any thread, and reaches its buffers until then. Dropping it unused fails the task.
#[must_use = "dropping the handle fails its task"]
pub struct Deferred<V> {
    completion: Completion,
    uses: Lend<V>,
    table: Lend<Table>,
}

impl<V: Views> Deferred<V> {
    /// Calls `body` with the task's views, unless the run has stopped and revoked the handle. A run that stops waits
    /// for `body` to return, so it should not block.
    pub fn access<R>(&mut self, body: impl for<'a> FnOnce(V::Of<'a>) -> R) -> Option<R> {
        let (uses, table) = (self.uses, self.table);
        // SAFETY: the run, and so its runner, lasts while the handle is inside. The task's turn lasts until the handle
        // settles, and the handle is the only source of its views.
        self.completion.access(|| body(unsafe { (*uses.0).resolve(&*table.0) }))
    }

    /// Finishes the task.
    pub fn complete(self) {
        self.completion.complete();
    }

    /// Fails the task.
    pub fn fail(self, error: RunError) {
        self.completion.fail(error);
    }

    /// Whether the run has stopped and no longer waits for this handle.
    pub fn is_revoked(&self) -> bool {
        self.completion.is_revoked()
    }
}

impl<V> fmt::Debug for Deferred<V> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Deferred").field(&self.completion).finish()
    }
}

/// A task with its types erased. It tells the context if it fails or defers.
pub(super) trait Body: Send + Sync {
    /// # Safety
    /// The caller has the task's turn in a run of its graph, whose table this is.
    unsafe fn call(&self, table: &Table, node: &NodeContext<'_>);

    /// Calls the first of `bodies`, and may call the next ones and move `node` along, for as long as they are of this one's type and
    /// [`NodeContext::may_go_on`]. So tasks that were made in a loop share one indirect call.
    ///
    /// # Safety
    /// As for `call`, for each of them in turn. This is the first, and `node` is at it.
    unsafe fn call_alike(&self, table: &Table, node: &mut NodeContext<'_>, _bodies: &[BodyCell<'_>]) {
        // SAFETY: the caller's promise.
        unsafe { self.call(table, node) };
    }

    /// The bytes of the closure, for a hot swap to move.
    ///
    /// # Safety
    /// No run is going on.
    unsafe fn closure(&self) -> *mut [u8];
}

pub(super) type BodyCell<'env> = Guarded<Box<dyn Body + 'env>>;

/// Whether two bodies have one vtable, and so one code. Two of one type need not.
#[inline(always)]
pub(super) fn are_alike<'env>(first: &(dyn Body + 'env), second: &(dyn Body + 'env)) -> bool {
    ptr::eq(ptr::from_ref(first).with_addr(0), ptr::from_ref(second).with_addr(0))
}

/// Stands in for a task during a run that skips it.
pub(super) struct Skipped;

impl Body for Skipped {
    unsafe fn call(&self, _: &Table, _: &NodeContext<'_>) {}

    unsafe fn closure(&self) -> *mut [u8] {
        &mut []
    }
}

/// A closure that is given its views, or with `DEFERS` a handle to them.
pub(super) struct Closure<C, V, F, const DEFERS: bool> {
    uses: V,
    closure: Guarded<F>,
    context: PhantomData<fn(&C)>,
}

impl<C, V, F, const DEFERS: bool> Closure<C, V, F, DEFERS> {
    pub(super) fn new(uses: V, closure: F) -> Self {
        Self { uses, closure: Guarded::new(closure), context: PhantomData }
    }

    /// # Safety
    /// As for `Body::closure`.
    unsafe fn bytes(&self) -> *mut [u8] {
        // SAFETY: nobody is calling the closure.
        let start = unsafe { self.closure.update(ptr::from_mut) };
        ptr::slice_from_raw_parts_mut(start.cast(), size_of::<F>())
    }
}

impl<C, V: Views, F, R: TaskResult> Body for Closure<C, V, F, false>
where
    F: for<'a> FnMut(V::Of<'a>, &Task<'a, C>) -> R + Send,
{
    unsafe fn call(&self, table: &Table, node: &NodeContext<'_>) {
        // SAFETY: the caller has the task's turn, and its graph's context is a `C`.
        let result = unsafe {
            let task = Task { context: &*table.context.get().0.cast::<C>(), node };
            self.closure.update(|closure| closure(self.uses.resolve(table), &task))
        };
        result.into_result().unwrap_or_else(|error| node.fail(error));
    }

    unsafe fn call_alike(&self, table: &Table, node: &mut NodeContext<'_>, bodies: &[BodyCell<'_>]) {
        // SAFETY: the cells do not change during a run.
        let mut bodies = bodies.iter().map(|body| unsafe { &**body.as_ref() });
        let (Some(first), mut body) = (bodies.next(), self) else { return };
        // Counting in a register spares each task a round trip through memory.
        let (stop, mut id) = (node.stop_signal(), node.node);
        loop {
            // SAFETY: the caller's promise.
            unsafe { body.call(table, node) };
            let Some(next) = bodies.next().filter(|&next| node.may_go_on(stop) && are_alike(first, next)) else {
                return;
            };
            // SAFETY: its own `call_alike` is this code, which takes it as a `Self`.
            body = unsafe { &*ptr::from_ref(next).cast() };
            id += 1;
            node.node = id;
        }
    }

    unsafe fn closure(&self) -> *mut [u8] {
        // SAFETY: the caller's promise.
        unsafe { self.bytes() }
    }
}

impl<C, V: Views, F, R: TaskResult> Body for Closure<C, V, F, true>
where
    F: FnMut(Deferred<V>, &Task<'_, C>) -> R + Send,
{
    unsafe fn call(&self, table: &Table, node: &NodeContext<'_>) {
        let handle = Deferred { completion: node.defer(), uses: Lend(&raw const self.uses), table: Lend(table) };
        // SAFETY: the caller has the task's turn, and its graph's context is a `C`.
        let result = unsafe {
            let task = Task { context: &*table.context.get().0.cast::<C>(), node };
            self.closure.update(|closure| closure(handle, &task))
        };
        result.into_result().unwrap_or_else(|error| node.fail(error));
    }

    unsafe fn closure(&self) -> *mut [u8] {
        // SAFETY: the caller's promise.
        unsafe { self.bytes() }
    }
}
