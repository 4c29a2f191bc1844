//! Calls from inside a run to code that is not ours and not a task: wakers, hosts and destructors.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::task::Waker;

use super::bell::Bell;

/// Calls `body`, and lets no panic out. Nor does dropping the panic's payload, which is foreign code too.
pub(crate) fn contain(body: impl FnOnce()) {
    if let Err(payload) = catch_unwind(AssertUnwindSafe(body))
        && let Err(second) = catch_unwind(AssertUnwindSafe(|| drop(payload)))
    {
        std::mem::forget(second);
    }
}

thread_local!(static WAKING: Cell<*const Bell> = const { Cell::new(ptr::null()) });

/// Wakes the task that sleeps at `bell`.
pub(super) fn wake(bell: &Bell, waker: Waker) {
    let outer = WAKING.replace(bell);
    contain(|| waker.wake());
    WAKING.set(outer);
}

/// Whether this thread is inside [`wake`] for `bell`. loom's threads share one thread-local, so never in its models.
pub(super) fn is_waking(bell: &Bell) -> bool {
    !cfg!(thunkrt_loom) && ptr::eq(WAKING.get(), bell)
}
