//! What becomes of a panic that no node is to blame for.

#![forbid(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind};

/// Calls foreign code, such as a waker, a host or a destructor, and ignores its panic. Dropping the panic's payload is
/// foreign code too.
pub(crate) fn contain(body: impl FnOnce()) {
    if let Err(payload) = catch_unwind(AssertUnwindSafe(body))
        && let Err(second) = catch_unwind(AssertUnwindSafe(|| drop(payload)))
    {
        std::mem::forget(second);
    }
}

/// Aborts if the scheduler itself unwinds, since other threads may still be using what is on this one's stack.
#[inline(always)]
pub(super) fn abort_on_unwind<R>(body: impl FnOnce() -> R) -> R {
    struct Abort;

    impl Drop for Abort {
        fn drop(&mut self) {
            std::process::abort();
        }
    }

    if cfg!(thunkrt_loom) {
        // loom reports a broken model by unwinding.
        return body();
    }
    let guard = Abort;
    let result = body();
    std::mem::forget(guard);
    result
}
