//! What the scheduler needs of the processor and the system that the standard library lacks: the floating-point mode,
//! a prefetch, and word of a fork.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::sync::Hint;

/// The bits of the control register that change results: the rounding direction and the treatment of subnormals.
/// Exception masks and flags stay each thread's own.
///
/// A mode other than the default comes only from a thread that is already in it, or from the `unsafe`
/// `PoolBuilder::flush_subnormals`.
#[derive(Clone, Copy)]
pub(super) struct FloatMode(u32);

impl FloatMode {
    /// The calling thread's mode.
    #[inline]
    pub(super) fn current() -> Self {
        Self(control::read() as u32 & control::MODE)
    }

    /// Makes the calling thread flush subnormals, if that is `wanted`, until the result is dropped.
    #[inline]
    pub(super) fn flush_if(wanted: bool) -> Option<RestoreMode> {
        if wanted { Self(Self::current().0 | control::FLUSH).enter() } else { None }
    }

    /// Puts the calling thread in this mode until the result is dropped. If it is in it already, nothing is written.
    #[inline]
    pub(super) fn enter(self) -> Option<RestoreMode> {
        let before = control::read();
        let difference = (before as u32 ^ self.0) & control::MODE;
        if difference == 0 {
            return None;
        }
        control::write(before ^ control::Word::from(difference));
        Some(RestoreMode { before })
    }
}

/// Calls `work` with subnormals kept and rounding to the nearest, whatever mode the calling thread is in.
pub(crate) fn in_default_float_mode<T>(work: impl FnOnce() -> T) -> T {
    let _restore = FloatMode(0).enter();
    work()
}

/// Gives a thread its own mode back when it is dropped.
pub(super) struct RestoreMode {
    before: control::Word,
}

impl Drop for RestoreMode {
    fn drop(&mut self) {
        control::write(self.before);
    }
}

/// A run's mode. The driver captures it before it publishes any work, and publishing the work orders it.
#[derive(Default)]
pub(super) struct SharedMode(Hint);

impl SharedMode {
    #[inline]
    pub(super) fn capture(&self) {
        self.0.update(FloatMode::current().0);
    }

    #[inline]
    pub(super) fn get(&self) -> FloatMode {
        FloatMode(self.0.get())
    }
}

#[cfg(target_arch = "x86_64")]
mod control {
    use std::arch::asm;

    pub(super) type Word = u32;
    /// Flush-to-zero and denormals-are-zero, in MXCSR.
    pub(super) const FLUSH: u32 = 1 << 15 | 1 << 6;
    /// Those, and the rounding direction.
    pub(super) const MODE: u32 = FLUSH | 0b11 << 13;

    #[inline]
    pub(super) fn read() -> Word {
        let mut word = 0;
        // SAFETY: it writes only `word`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut word, options(nostack, preserves_flags)) };
        word
    }

    pub(super) fn write(word: Word) {
        // SAFETY: the word came from `read`, with at most a mode that a run's caller has chosen.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const word, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod control {
    use std::arch::asm;

    pub(super) type Word = u64;
    /// Flush-to-zero, in FPCR.
    pub(super) const FLUSH: u32 = 1 << 24;
    /// That, the rounding direction, and the bits AHP, DN, FZ16, NEP, AH and FIZ.
    pub(super) const MODE: u32 = FLUSH | 0b11 << 22 | 0b11 << 25 | 1 << 19 | 0b111;

    #[inline]
    pub(super) fn read() -> Word {
        let word;
        // SAFETY: it only reads a register.
        unsafe { asm!("mrs {}, fpcr", out(reg) word, options(nostack, preserves_flags)) };
        word
    }

    pub(super) fn write(word: Word) {
        // SAFETY: the word came from `read`, with at most a mode that a run's caller has chosen.
        unsafe { asm!("msr fpcr, {}", in(reg) word, options(nostack)) };
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod control {
    pub(super) type Word = u32;
    pub(super) const FLUSH: u32 = 0;
    pub(super) const MODE: u32 = 0;

    pub(super) fn read() -> Word {
        0
    }

    pub(super) fn write(_: Word) {}
}

/// Starts to fetch a word from whichever core has it, so that it is here by the time that it is written.
#[inline(always)]
#[cfg_attr(thunkrt_sim, track_caller)]
pub(super) fn prefetch_for_write<T>(word: &T) {
    #[cfg(thunkrt_sim)]
    crate::sync::sim::touch(word, crate::sync::sim::Access::Prefetch);
    let _address = std::ptr::from_ref(word);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch changes nothing, and is a no-op on processors that lack it.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) _address, options(nostack, preserves_flags, readonly));
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch changes nothing.
    unsafe {
        std::arch::asm!("prfm pstl1keep, [{}]", in(reg) _address, options(nostack, preserves_flags, readonly));
    }
}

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
