//! Tells whether something was made in this process or inherited through `fork`, which copies no other thread.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// How many forks lie between the first process and this one. It changes only while the child has one thread.
static FORKS: AtomicU32 = AtomicU32::new(0);

/// Identifies a process among its ancestors. Unlike a process id, it is read without a system call.
#[derive(Clone, Copy)]
pub(super) struct Process(u32);

impl Process {
    /// The calling process. Forks are counted from the first call on.
    pub(super) fn current() -> Self {
        #[cfg(unix)]
        {
            extern "C" fn count_fork() {
                FORKS.fetch_add(1, Relaxed);
            }
            static WATCH: std::sync::Once = std::sync::Once::new();
            // SAFETY: the handler only adds to an atomic, which is allowed in the child of a threaded process.
            WATCH.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(count_fork)) });
        }
        Self(FORKS.load(Relaxed))
    }

    /// Whether the caller is in a forked child of this process, where none of its other threads exists.
    pub(super) fn is_ancestor(self) -> bool {
        self.0 != FORKS.load(Relaxed)
    }
}
