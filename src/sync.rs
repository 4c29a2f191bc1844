//! The atomics, cells, threads, deques and clock of the scheduler's protocols.
//!
//! Under `cfg(thunkrt_loom)` they are replaced by loom's, so that the models check the shipped code. Under
//! `cfg(thunkrt_sim)` they are those of a simulated machine with many cores. Whatever is taken from the standard library
//! instead, such as a counter of ids or an `Arc`, is seen by neither.

pub(crate) mod clock;
#[cfg(thunkrt_sim)]
pub mod sim;

use std::ptr::NonNull;

#[cfg(thunkrt_loom)]
use loom::{cell::UnsafeCell as RawCell, sync as imp};
#[cfg(not(thunkrt_loom))]
use std::sync as imp;

#[cfg(not(thunkrt_sim))]
use imp::atomic;
#[cfg(thunkrt_sim)]
use sim::{atomic, futex};

pub(crate) use atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize};
pub(crate) use imp::{Mutex, MutexGuard};
#[cfg(thunkrt_sim)]
pub(crate) use sim::Instant;
pub(crate) use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
#[cfg(not(thunkrt_sim))]
pub(crate) use std::time::Instant;

pub(crate) use deque::{Steal, Stealer, Worker};
pub(crate) use futex::Futex;
pub(crate) use mailbox::ArcSwapOption;
pub(crate) use waker::AtomicWaker;

#[cfg(not(thunkrt_loom))]
pub(crate) use atomic::fence;

#[cfg(thunkrt_loom)]
std::thread_local!(static INTERLEAVE_FENCES: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });

/// loom makes each `SeqCst` fence synchronise with all earlier ones, and never switches threads just before one. That
/// hides a missing `Release` on a store that a fence follows, unless the fence starts with an access that conflicts.
#[cfg(thunkrt_loom)]
pub(crate) fn fence(order: std::sync::atomic::Ordering) {
    loom::lazy_static!(static ref TURN: AtomicU32 = AtomicU32::new(0););
    if INTERLEAVE_FENCES.get() {
        TURN.swap(0, Relaxed);
    }
    imp::atomic::fence(order);
}

/// Makes this test's model explore every order of the fences too.
#[cfg(thunkrt_loom)]
pub(crate) fn interleave_fences() {
    INTERLEAVE_FENCES.set(true);
    // The first use orders its thread before all later ones, so it must come before anything that is to be checked.
    fence(SeqCst);
}

#[cfg(thunkrt_loom)]
std::thread_local!(static CHECK_FREES: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });

/// Turns [`check_unshared`] on for this test's model. loom does not see what an `Arc` orders, so the model must drop all
/// its runners and pools on one thread.
#[cfg(thunkrt_loom)]
pub(crate) fn check_frees() {
    CHECK_FREES.set(true);
}

/// For the destructor of something whose lifetime a protocol guards: fails the model unless every access to `word` so far
/// happened before this.
#[cfg(thunkrt_loom)]
pub(crate) fn check_unshared(word: &mut AtomicU32) {
    if CHECK_FREES.get() && !std::thread::panicking() {
        word.with_mut(|_| ());
    }
}

/// Locks a mutex whose data stays valid if a holder panics.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    // Simulated threads share one real thread, which must not block while another of them holds the lock.
    #[cfg(thunkrt_sim)]
    while matches!(mutex.try_lock(), Err(std::sync::TryLockError::WouldBlock)) {
        pause();
    }
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// One turn of a busy wait.
#[inline]
pub(crate) fn pause() {
    #[cfg(thunkrt_loom)]
    loom::thread::yield_now();
    #[cfg(thunkrt_sim)]
    sim::pause();
    #[cfg(not(any(thunkrt_loom, thunkrt_sim)))]
    std::hint::spin_loop();
}

/// A number that only steers heuristics. Any value is correct, so it orders nothing and loom does not explore it.
#[derive(Debug, Default)]
pub(crate) struct Hint(std::sync::atomic::AtomicU32);

impl Hint {
    #[inline]
    #[cfg_attr(thunkrt_sim, track_caller)]
    pub(crate) fn get(&self) -> u32 {
        #[cfg(thunkrt_sim)]
        sim::touch(self, sim::Access::Load);
        self.0.load(Relaxed)
    }

    #[inline]
    #[cfg_attr(thunkrt_sim, track_caller)]
    pub(crate) fn set(&self, value: u32) {
        #[cfg(thunkrt_sim)]
        sim::touch(self, sim::Access::Store);
        self.0.store(value, Relaxed);
    }

    /// Like `set`, for a number that seldom changes: a line that is only read stays in every core's cache.
    #[inline]
    #[cfg_attr(thunkrt_sim, track_caller)]
    pub(crate) fn update(&self, value: u32) {
        if self.get() != value {
            self.set(value);
        }
    }
}

/// An address that changes only between runs. Generated code reads it as a plain pointer, so it is never loom's.
#[repr(transparent)]
#[allow(dead_code, reason = "closure graphs have no table of addresses")]
pub(crate) struct AddressCell(std::sync::atomic::AtomicPtr<u8>);

#[allow(dead_code, reason = "closure graphs have no table of addresses")]
impl AddressCell {
    pub(crate) fn new(address: *mut u8) -> Self {
        Self(address.into())
    }

    #[inline]
    pub(crate) fn set(&self, address: *mut u8) {
        // Relaxed: starting a run publishes this to the threads that help with it.
        self.0.store(address, Relaxed);
    }
}

#[cfg(not(thunkrt_loom))]
struct RawCell<T>(std::cell::UnsafeCell<T>);

#[cfg(not(thunkrt_loom))]
impl<T> RawCell<T> {
    fn new(value: T) -> Self {
        Self(std::cell::UnsafeCell::new(value))
    }

    #[inline]
    #[cfg_attr(thunkrt_sim, track_caller)]
    fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
        #[cfg(thunkrt_sim)]
        sim::touch(self, sim::Access::Load);
        read(self.0.get())
    }

    #[inline]
    #[cfg_attr(thunkrt_sim, track_caller)]
    fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
        #[cfg(thunkrt_sim)]
        sim::touch(self, sim::Access::Store);
        write(self.0.get())
    }
}

/// Plain memory that passes between threads by some protocol of atomics. loom checks each access for races.
pub(crate) struct Guarded<T>(RawCell<T>);

// SAFETY: every shared access is `unsafe`, and its caller rules out races. The value may be used on any thread.
unsafe impl<T: Send> Sync for Guarded<T> {}

impl<T> Guarded<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(RawCell::new(value))
    }

    /// # Safety
    /// Nobody writes the value while the reference is in use, and it is shared between threads only if it is `Sync`.
    #[inline]
    #[cfg_attr(thunkrt_sim, track_caller)]
    pub(crate) unsafe fn as_ref(&self) -> &T {
        // SAFETY: the caller rules out writers.
        self.0.with(|value| unsafe { &*value })
    }

    /// # Safety
    /// Nobody else reads or writes the value while the reference is in use.
    #[inline]
    #[expect(clippy::mut_from_ref, reason = "the caller proves exclusive access")]
    #[cfg_attr(thunkrt_sim, track_caller)]
    pub(crate) unsafe fn as_mut(&self) -> &mut T {
        // SAFETY: the caller has exclusive access.
        self.0.with_mut(|value| unsafe { &mut *value })
    }

    pub(crate) fn get_mut(&mut self) -> &mut T {
        // SAFETY: the cell is borrowed mutably.
        unsafe { self.as_mut() }
    }

    /// # Safety
    /// Nobody else reads or writes the value meanwhile.
    #[inline]
    #[cfg_attr(thunkrt_sim, track_caller)]
    pub(crate) unsafe fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: the caller has exclusive access.
        self.0.with_mut(|value| change(unsafe { &mut *value }))
    }
}

impl<T: Copy> Guarded<T> {
    /// # Safety
    /// Nobody writes the value meanwhile.
    #[inline]
    #[cfg_attr(thunkrt_sim, track_caller)]
    pub(crate) unsafe fn get(&self) -> T {
        // SAFETY: the caller rules out writers.
        unsafe { *self.as_ref() }
    }

    /// # Safety
    /// Nobody else reads or writes the value meanwhile.
    #[inline]
    #[cfg_attr(thunkrt_sim, track_caller)]
    pub(crate) unsafe fn set(&self, value: T) {
        // SAFETY: the caller has exclusive access.
        unsafe { self.update(|slot| *slot = value) }
    }
}

/// A shared reference without its lifetime. Some protocol keeps the target alive for whoever may follow it.
pub(crate) struct SharedPtr<T>(pub(crate) NonNull<T>);

// SAFETY: it stands for a `&T`, which can be sent if `T` is `Sync`.
unsafe impl<T: Sync> Send for SharedPtr<T> {}
// SAFETY: it stands for a `&T`, which can be shared if `T` is `Sync`.
unsafe impl<T: Sync> Sync for SharedPtr<T> {}

impl<T> Clone for SharedPtr<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for SharedPtr<T> {}

impl<T> SharedPtr<T> {
    #[inline(always)]
    pub(crate) fn new(target: &T) -> Self {
        Self(NonNull::from(target))
    }

    #[inline(always)]
    pub(crate) fn cast<U>(self) -> SharedPtr<U> {
        SharedPtr(self.0.cast())
    }

    /// # Safety
    /// The target is a `T`, and for `'a` it stays alive and is not borrowed mutably.
    #[inline(always)]
    pub(crate) unsafe fn as_ref<'a>(self) -> &'a T {
        // SAFETY: the target is a live `T` that may be shared for `'a`.
        unsafe { self.0.as_ref() }
    }
}

#[cfg(all(target_os = "linux", not(thunkrt_loom), not(thunkrt_sim)))]
mod futex {
    use super::AtomicU32;
    use std::time::Duration;

    /// A word that one thread can sleep on.
    #[derive(Default)]
    pub(crate) struct Futex {
        pub(crate) word: AtomicU32,
    }

    impl Futex {
        /// Sleeps if the word is `expected`. It may return early.
        pub(crate) fn wait(&self, expected: u32, timeout: Option<Duration>) {
            let timeout = timeout.map(|timeout| libc::timespec {
                tv_sec: timeout.as_secs().min(1 << 20) as _,
                tv_nsec: timeout.subsec_nanos() as _,
            });
            self.call(libc::FUTEX_WAIT, expected, timeout.as_ref());
        }

        pub(crate) fn wake(&self) {
            self.call(libc::FUTEX_WAKE, 1, None);
        }

        fn call(&self, operation: i32, value: u32, timeout: Option<&libc::timespec>) {
            let timeout = timeout.map_or(std::ptr::null(), std::ptr::from_ref);
            // SAFETY: the kernel only reads the word and the timeout, and both outlive the call.
            unsafe {
                libc::syscall(libc::SYS_futex, self.word.as_ptr(), operation | libc::FUTEX_PRIVATE_FLAG, value, timeout)
            };
        }
    }
}

#[cfg(all(any(not(target_os = "linux"), thunkrt_loom), not(thunkrt_sim)))]
mod futex {
    use super::{AtomicU32, Mutex, Relaxed, imp::Condvar, lock};
    use std::time::Duration;

    /// A word that one thread can sleep on. Like the kernel's futex, it locks only to sleep and to wake.
    #[derive(Default)]
    pub(crate) struct Futex {
        pub(crate) word: AtomicU32,
        mutex: Mutex<()>,
        changed: Condvar,
    }

    impl Futex {
        /// Sleeps if the word is `expected`. It may return early.
        pub(crate) fn wait(&self, expected: u32, timeout: Option<Duration>) {
            if cfg!(thunkrt_loom) && timeout.is_some() {
                // loom has no clock: the time is up as soon as the others have had a turn.
                return super::pause();
            }
            let guard = lock(&self.mutex);
            if self.word.load(Relaxed) == expected {
                match timeout {
                    Some(timeout) => drop(self.changed.wait_timeout(guard, timeout)),
                    None => drop(self.changed.wait(guard)),
                }
            }
        }

        pub(crate) fn wake(&self) {
            let _guard = lock(&self.mutex);
            self.changed.notify_one();
        }
    }
}

#[cfg(not(any(thunkrt_loom, thunkrt_sim)))]
use crossbeam_deque as deque;
#[cfg(not(thunkrt_loom))]
use {arc_swap as mailbox, atomic_waker as waker};

/// loom cannot see inside `arc-swap`. This model only publishes the value, by release and acquire.
#[cfg(thunkrt_loom)]
mod mailbox {
    use super::{Acquire, AtomicUsize, Release};
    use std::sync::{Arc, Mutex, Weak};

    pub(crate) struct ArcSwapOption<T> {
        /// The current value, and every one ever stored. No loom operation happens under this lock.
        values: Mutex<(Option<Arc<T>>, Vec<Weak<T>>)>,
        latest: AtomicUsize,
    }

    impl<T> ArcSwapOption<T> {
        pub(crate) fn empty() -> Self {
            Self { values: Mutex::new((None, vec![Weak::new()])), latest: AtomicUsize::new(0) }
        }

        pub(crate) fn load(&self) -> Box<Option<Arc<T>>> {
            let index = self.latest.load(Acquire);
            Box::new(self.values.lock().unwrap().1[index].upgrade())
        }

        pub(crate) fn store(&self, value: Option<Arc<T>>) {
            let mut values = self.values.lock().unwrap();
            let index = values.1.len();
            values.1.push(value.as_ref().map_or(Weak::new(), Arc::downgrade));
            let _replaced = std::mem::replace(&mut values.0, value);
            drop(values);
            self.latest.store(index, Release);
        }
    }
}

/// loom cannot see inside `atomic-waker`.
#[cfg(thunkrt_loom)]
mod waker {
    use super::{Mutex, lock};
    use std::task::Waker;

    #[derive(Default)]
    pub(crate) struct AtomicWaker(Mutex<Option<Waker>>);

    impl AtomicWaker {
        pub(crate) fn register(&self, waker: &Waker) {
            *lock(&self.0) = Some(waker.clone());
        }

        pub(crate) fn take(&self) -> Option<Waker> {
            lock(&self.0).take()
        }
    }
}

/// Neither loom nor the simulator can see inside `crossbeam-deque`. This model only publishes each item, by release and
/// acquire, as the real deque does. As there, the two indices share a cache line.
#[cfg(any(thunkrt_loom, thunkrt_sim))]
mod deque {
    use super::{Acquire, AtomicUsize, Relaxed, Release};
    use std::sync::{Arc, Mutex};

    pub(crate) use crossbeam_deque::Steal;

    struct Log<T> {
        /// Every item ever pushed. No loom operation happens under this lock, so loom does not see it.
        items: Mutex<Vec<Option<T>>>,
        front: AtomicUsize,
        back: AtomicUsize,
    }

    pub(crate) struct Stealer<T>(Arc<Log<T>>);
    pub(crate) struct Worker<T>(Stealer<T>);

    impl<T> Stealer<T> {
        pub(crate) fn is_empty(&self) -> bool {
            self.0.front.load(Relaxed) >= self.0.back.load(Relaxed)
        }

        pub(crate) fn steal(&self) -> Steal<T> {
            let back = self.0.back.load(Acquire);
            match self.0.front.fetch_update(Relaxed, Relaxed, |front| (front < back).then_some(front + 1)) {
                Ok(front) => Steal::Success(self.0.items.lock().unwrap()[front].take().unwrap()),
                Err(_) => Steal::Empty,
            }
        }
    }

    impl<T> Worker<T> {
        pub(crate) fn new_fifo() -> Self {
            let log = Log { items: Mutex::default(), front: AtomicUsize::new(0), back: AtomicUsize::new(0) };
            Self(Stealer(Arc::new(log)))
        }

        pub(crate) fn stealer(&self) -> Stealer<T> {
            Stealer(Arc::clone(&self.0.0))
        }

        pub(crate) fn len(&self) -> usize {
            self.0.0.back.load(Relaxed) - self.0.0.front.load(Relaxed)
        }

        pub(crate) fn push(&self, item: T) {
            let back = {
                let mut items = self.0.0.items.lock().unwrap();
                items.push(Some(item));
                items.len()
            };
            self.0.0.back.store(back, Release);
        }

        pub(crate) fn pop(&self) -> Option<T> {
            self.0.steal().success()
        }
    }
}

/// Worker threads.
pub(crate) mod thread {
    #[cfg(thunkrt_sim)]
    use super::sim::thread as imp;
    #[cfg(thunkrt_loom)]
    use loom::thread as imp;
    #[cfg(not(any(thunkrt_loom, thunkrt_sim)))]
    use std::thread as imp;

    pub(crate) use imp::{Builder, JoinHandle, current, yield_now};

    /// Starts a thread that calls `prepare` and, if that succeeds, `work`. Returns once `prepare` has, with its error.
    #[cfg(not(any(thunkrt_loom, thunkrt_sim)))]
    pub(crate) fn start<E: Send + 'static>(
        builder: Builder,
        prepare: impl FnOnce() -> Result<(), E> + Send + 'static,
        work: impl FnOnce() + Send + 'static,
    ) -> std::io::Result<Result<JoinHandle<()>, E>> {
        let (report, outcome) = std::sync::mpsc::sync_channel(1);
        let thread = builder.spawn(move || {
            let prepared = prepare();
            // The sender lives as long as the thread: dropping it now could free the channel during somebody's run.
            let is_prepared = prepared.is_ok();
            if report.send(prepared).is_ok() && is_prepared {
                work();
            }
        })?;
        let outcome = outcome.recv().map_err(|_| std::io::Error::other("the thread panicked while starting"))?;
        Ok(outcome.map(|()| thread))
    }

    /// Starts a thread that calls `work`. Preparing one involves no protocol of ours, so the models leave it out.
    #[cfg(any(thunkrt_loom, thunkrt_sim))]
    pub(crate) fn start<E>(
        builder: Builder,
        _prepare: impl FnOnce() -> Result<(), E>,
        work: impl FnOnce() + Send + 'static,
    ) -> std::io::Result<Result<JoinHandle<()>, E>> {
        builder.spawn(work).map(Ok)
    }
}
