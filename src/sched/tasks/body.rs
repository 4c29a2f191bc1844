//! A task's closure, and what it is handed when it runs.

use std::fmt;
use std::marker::PhantomData;
use std::ptr;

use super::buffer::Table;
use super::views::Declared;
use super::{Task, Views};
use crate::sched::{Completion, Entry, NodeContext, RunError, Step};
use crate::sync::{Guarded, SharedPtr};

/// What a task's closure may return: `()`, or `Result<(), RunError>`. It cannot be implemented outside this crate.
#[diagnostic::on_unimplemented(
    message = "a task cannot return `{Self}`",
    label = "the closure must return `()` or `Result<(), RunError>`",
    note = "a task hands on its results by writing a buffer, and `RunError::from_error` wraps another error"
)]
pub trait TaskResult: Outcome<()> {}

impl TaskResult for () {}
impl TaskResult for Result<(), RunError> {}

/// What a group's condition may return: `bool`, or `Result<bool, RunError>`. It cannot be implemented outside this crate.
#[diagnostic::on_unimplemented(
    message = "a group's condition cannot return `{Self}`",
    label = "the condition must return `bool` or `Result<bool, RunError>`"
)]
pub trait Decision: Outcome<bool> {}

impl Decision for bool {}
impl Decision for Result<bool, RunError> {}

/// It is public only to seal [`TaskResult`] and [`Decision`].
pub trait Outcome<T> {
    fn into_result(self) -> Result<T, RunError>;
}

impl Outcome<()> for () {
    #[inline]
    fn into_result(self) -> Result<(), RunError> {
        Ok(())
    }
}

impl Outcome<bool> for bool {
    #[inline]
    fn into_result(self) -> Result<bool, RunError> {
        Ok(self)
    }
}

impl<T> Outcome<T> for Result<T, RunError> {
    #[inline]
    fn into_result(self) -> Self {
        self
    }
}

/// Finishes a deferred task from any thread, and reaches its buffers until then. Dropping it unused fails the task.
#[must_use = "dropping the handle fails its task"]
pub struct Deferred<V> {
    completion: Completion,
    uses: SharedPtr<V>,
    table: SharedPtr<Table>,
}

impl<V: Views> Deferred<V> {
    /// Calls `body` with the task's views, unless the run has stopped and revoked the handle. A run that stops waits
    /// for `body` to return, so it should not block.
    pub fn access<R>(&mut self, body: impl for<'a> FnOnce(V::Of<'a>) -> R) -> Option<R> {
        let (uses, table) = (self.uses, self.table);
        // SAFETY: the run, and so its runner, lasts while the handle is inside. The task's turn lasts until the handle
        // settles, and the handle is the only source of its views.
        self.completion.access(|| body(unsafe { uses.as_ref().resolve(table.as_ref()) }))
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

/// A task with its types erased. It tells the context if it fails, defers or enters its group.
pub(super) trait TaskBody: Send + Sync {
    /// # Safety
    /// `node` is the context of this task, in a run of the graph whose table this is.
    unsafe fn call(&self, table: &Table, node: &NodeContext<'_>);

    /// Calls the first of `bodies`, which is this one. It may go on to the next ones, for as long as they are of this
    /// one's type and [`NodeContext::may_go_on`]. So tasks that were made in a loop share one indirect call.
    ///
    /// # Safety
    /// As for `call`. The other `bodies` are those of the following nodes, which this thread holds in a plain loop.
    unsafe fn call_alike(&self, table: &Table, node: &mut NodeContext<'_>, _bodies: &[Box<dyn TaskBody + '_>]) {
        // SAFETY: `node` is this task's context, and `table` its graph's.
        unsafe { self.call(table, node) };
    }

    /// The task's uses, for its graph to check and to rewrite.
    fn declared(&mut self) -> Declared<'_>;

    /// The bytes of the closure, for a hot swap to move.
    fn closure(&mut self) -> *mut [u8];
}

/// Whether two bodies have one vtable, and so one code. Two of one type may still have a vtable each.
#[inline(always)]
pub(super) fn are_alike<'env>(first: &(dyn TaskBody + 'env), second: &(dyn TaskBody + 'env)) -> bool {
    ptr::eq(ptr::from_ref(first).with_addr(0), ptr::from_ref(second).with_addr(0))
}

/// Stands in for a task during a run that skips it.
pub(super) struct Skipped;

impl TaskBody for Skipped {
    unsafe fn call(&self, _: &Table, _: &NodeContext<'_>) {}

    fn declared(&mut self) -> Declared<'_> {
        Declared::default()
    }

    fn closure(&mut self) -> *mut [u8] {
        &mut []
    }
}

/// What a [`Closure`] is for.
pub(super) mod role {
    /// It is given its views.
    pub(in crate::sched::tasks) enum Plain {}
    /// It is given a handle to its views.
    pub(in crate::sched::tasks) enum Defers {}
    /// It says whether its group runs.
    pub(in crate::sched::tasks) enum If {}
    /// It says whether its group runs once more.
    pub(in crate::sched::tasks) enum While {}
}

pub(super) struct Closure<C, V, F, Role> {
    uses: V,
    /// It belongs to the thread that holds the task's node.
    closure: Guarded<F>,
    types: PhantomData<fn(&C, Role)>,
}

impl<C, V: Views, F, Role> Closure<C, V, F, Role> {
    pub(super) fn new(uses: V, closure: F) -> Self {
        Self { uses, closure: Guarded::new(closure), types: PhantomData }
    }

    /// Calls the closure through `call`, and fails the task if that gives an error.
    ///
    /// # Safety
    /// As for [`TaskBody::call`].
    #[inline(always)]
    unsafe fn call_with<'a, T, R: Outcome<T>>(
        &self,
        table: &'a Table,
        node: &'a NodeContext<'a>,
        call: impl FnOnce(&mut F, &Task<'a, C>) -> R,
    ) -> Option<T>
    where
        C: 'a,
    {
        // SAFETY: this thread holds the task's node, so it has the closure. The run was lent a `C`.
        let result = unsafe {
            let task = Task { context: table.context.cast::<C>().as_ref(), node, trips: &table.trips };
            self.closure.update(|closure| call(closure, &task))
        };
        result.into_result().map_err(|error| node.fail(error)).ok()
    }

    /// Calls the closure with its views.
    ///
    /// # Safety
    /// As for [`TaskBody::call`].
    #[inline(always)]
    unsafe fn call_with_views<T, R: Outcome<T>>(&self, table: &Table, node: &NodeContext<'_>) -> Option<T>
    where
        F: for<'a> FnMut(V::Of<'a>, &Task<'a, C>) -> R,
    {
        // SAFETY: the caller holds the task's node, so it has the views. If that is a group, no member is running.
        unsafe { self.call_with(table, node, |closure, task| closure(self.uses.resolve(table), task)) }
    }
}

/// The methods of [`TaskBody`] that are the same for every role.
macro_rules! closure_parts {
    () => {
        fn declared(&mut self) -> Declared<'_> {
            let mut declared = Declared::default();
            self.uses.declare(&mut declared);
            declared
        }

        fn closure(&mut self) -> *mut [u8] {
            ptr::slice_from_raw_parts_mut(ptr::from_mut(self.closure.get_mut()).cast(), size_of::<F>())
        }
    };
}

impl<C, V: Views, F, R: TaskResult> TaskBody for Closure<C, V, F, role::Plain>
where
    F: for<'a> FnMut(V::Of<'a>, &Task<'a, C>) -> R + Send,
{
    unsafe fn call(&self, table: &Table, node: &NodeContext<'_>) {
        // SAFETY: `node` is this task's context, and `table` its graph's.
        unsafe { self.call_with_views(table, node) };
    }

    unsafe fn call_alike(&self, table: &Table, node: &mut NodeContext<'_>, bodies: &[Box<dyn TaskBody + '_>]) {
        let mut bodies = bodies.iter().map(|body| &**body);
        let (Some(first), mut body) = (bodies.next(), self) else { return };
        // Counting in a register spares each task a round trip through memory.
        let (stop, mut id) = (node.stop_signal(), node.node());
        loop {
            // SAFETY: `body` is the task of the node that the context is at, which this thread holds.
            unsafe { body.call(table, node) };
            let Some(next) = bodies.next().filter(|&next| node.may_go_on(stop) && are_alike(first, next)) else {
                return;
            };
            // SAFETY: it has our vtable, so its own `call_alike` is this code, which takes it as a `Self`.
            body = unsafe { &*ptr::from_ref(next).cast() };
            id += 1;
            node.go_on_to(id);
        }
    }

    closure_parts!();
}

impl<C, V: Views, F, R: TaskResult> TaskBody for Closure<C, V, F, role::Defers>
where
    F: FnMut(Deferred<V>, &Task<'_, C>) -> R + Send,
{
    unsafe fn call(&self, table: &Table, node: &NodeContext<'_>) {
        let handle =
            Deferred { completion: node.defer(), uses: SharedPtr::new(&self.uses), table: SharedPtr::new(table) };
        // SAFETY: `node` is this task's context, and `table` its graph's.
        unsafe { self.call_with(table, node, |closure, task| closure(handle, task)) };
    }

    closure_parts!();
}

impl<C, V: Views, F, R: Decision> TaskBody for Closure<C, V, F, role::If>
where
    F: for<'a> FnMut(V::Of<'a>, &Task<'a, C>) -> R + Send,
{
    unsafe fn call(&self, table: &Table, node: &NodeContext<'_>) {
        // SAFETY: `node` is this task's context, and `table` its graph's.
        if node.entry() == Entry::Start && unsafe { self.call_with_views(table, node) } == Some(true) {
            node.answer(Step::Enter(0));
        }
    }

    closure_parts!();
}

impl<C, V: Views, F, R: Decision> TaskBody for Closure<C, V, F, role::While>
where
    F: for<'a> FnMut(V::Of<'a>, &Task<'a, C>) -> R + Send,
{
    unsafe fn call(&self, table: &Table, node: &NodeContext<'_>) {
        table.trips.advance(node.node(), node.entry() == Entry::Start);
        // SAFETY: `node` is this task's context, and `table` its graph's.
        if unsafe { self.call_with_views(table, node) } == Some(true) {
            node.answer(Step::Enter(0));
        }
    }

    closure_parts!();
}
