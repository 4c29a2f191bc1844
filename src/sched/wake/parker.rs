//! Where one thread, or one asynchronous task, sleeps (P5).

use std::cell::Cell;
use std::ptr;
use std::task::Waker;
use std::time::Duration;

use crate::sched::contain;
use crate::sync::{Acquire, AtomicWaker, Futex, Relaxed, Release, SeqCst, fence};

const AWAKE: u32 = 0;
const THREAD_PARKED: u32 = 1;
const TASK_PARKED: u32 = 2;

thread_local! {
    /// The parker whose waker this thread is calling. Only futures have wakers, so a blocking run never touches it.
    static WAKING: Cell<*const Parker> = const { Cell::new(ptr::null()) };
}

/// Who was parked.
#[derive(PartialEq, Eq)]
pub(super) enum Woke {
    Nobody,
    Thread,
    Task,
}

/// A futex for a thread, or a waker for a task.
///
/// Every write is a swap. Stores would do, but loom does not order a store with another thread's earlier swap.
#[derive(Default)]
pub(crate) struct Parker {
    futex: Futex,
    waker: AtomicWaker,
}

/// Every thread that looks at a run slot may look at its parker, so this shows the models a slot that is freed too soon.
#[cfg(thunkrt_loom)]
impl Drop for Parker {
    fn drop(&mut self) {
        crate::sync::check_unshared(&mut self.futex.word);
    }
}

impl Parker {
    /// Sleeps unless `is_ready` holds. It may return early.
    pub(crate) fn park_unless(&self, timeout: Option<Duration>, is_ready: impl FnOnce() -> bool) {
        self.futex.word.swap(THREAD_PARKED, Relaxed);
        // Pairs with the fence in `unpark`: either that thread sees us parked, or we see what it published.
        fence(SeqCst);
        if !is_ready() {
            self.futex.wait(THREAD_PARKED, timeout);
        }
        self.futex.word.swap(AWAKE, Relaxed);
    }

    /// Makes the next `unpark` call `waker`. The caller must then look again at what it waits for.
    pub(crate) fn register(&self, waker: &Waker) {
        self.waker.register(waker);
        // Pairs with the swap in `unpark_after_fence`, which then finds the waker.
        self.futex.word.swap(TASK_PARKED, Release);
        // Pairs with the fence in `unpark`: either that thread sees the task parked, or the task sees its news.
        fence(SeqCst);
    }

    pub(crate) fn unregister(&self) {
        self.futex.word.swap(AWAKE, Relaxed);
        contain(|| drop(self.waker.take()));
    }

    /// Wakes whoever is parked, to look at what the caller has just published.
    pub(crate) fn unpark(&self) {
        // Pairs with the fences in `park_unless` and `register`.
        fence(SeqCst);
        self.unpark_after_fence();
    }

    /// For a caller that has issued the fence of `unpark`.
    #[inline]
    pub(super) fn is_parked(&self) -> bool {
        self.futex.word.load(Relaxed) != AWAKE
    }

    /// Like `unpark`, for a caller that has issued the fence.
    #[inline]
    pub(super) fn unpark_after_fence(&self) -> Woke {
        if !self.is_parked() {
            return Woke::Nobody;
        }
        // Pairs with the swap in `register`.
        match self.futex.word.swap(AWAKE, Acquire) {
            THREAD_PARKED => {
                self.futex.wake();
                Woke::Thread
            }
            TASK_PARKED => {
                self.call_waker();
                Woke::Task
            }
            _ => Woke::Nobody,
        }
    }

    #[inline(never)]
    fn call_waker(&self) {
        if let Some(waker) = self.waker.take() {
            let outer = WAKING.replace(self);
            contain(|| waker.wake());
            WAKING.set(outer);
        }
    }

    /// Whether this thread is inside the parker's waker. loom's threads share one thread-local, so its models say no.
    pub(crate) fn is_calling_waker(&self) -> bool {
        !cfg!(thunkrt_loom) && ptr::eq(WAKING.get(), self)
    }
}
