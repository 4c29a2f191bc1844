//! A cheap clock for the scheduler's policies, in nanoseconds since some moment of the process.
//!
//! It reads the processor's counter, which takes a third of the time of `Instant::now`. Its rate is right to a few parts
//! in a thousand, and two cores may disagree a little, so it steers heuristics and never decides a deadline.

use std::sync::OnceLock;

pub(crate) use source::now;
#[cfg(thunkrt_loom)]
pub(crate) use source::set;

/// The time between two readings with nothing between them.
static OVERHEAD: OnceLock<u64> = OnceLock::new();

/// Sets the clock up. It takes a lock and a tenth of a millisecond, once, so it must not be left to a run.
pub(crate) fn prepare() {
    OVERHEAD.get_or_init(source::calibrate);
}

/// The time that work took which began and ended at these readings.
#[inline]
pub(crate) fn between(began: u64, ended: u64) -> u64 {
    ended.saturating_sub(began).saturating_sub(OVERHEAD.get().copied().unwrap_or(0))
}

#[cfg(not(any(thunkrt_loom, thunkrt_sim)))]
mod source {
    use std::sync::OnceLock;
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
    use std::time::{Duration, Instant};

    /// Nanoseconds for each 2^32 ticks, or zero if the counter cannot be used. Making a pool sets it, before any run.
    static RATE: AtomicU64 = AtomicU64::new(0);

    #[inline]
    pub(crate) fn now() -> u64 {
        match RATE.load(Relaxed) {
            0 => system_time(),
            rate => ((u128::from(ticks()) * u128::from(rate)) >> 32) as u64,
        }
    }

    #[cold]
    fn system_time() -> u64 {
        static EPOCH: OnceLock<Instant> = OnceLock::new();
        EPOCH.get_or_init(Instant::now).elapsed().as_nanos() as u64
    }

    /// Finds the counter's rate, and returns the clock's overhead.
    pub(super) fn calibrate() -> u64 {
        if has_steady_counter() {
            // Of several tries, the quickest was not interrupted.
            let read_both = || {
                let tries = [(); 5].map(|()| (ticks(), Instant::now(), ticks()));
                tries.into_iter().min_by_key(|(before, _, after)| after.wrapping_sub(*before)).expect("there are five")
            };
            let (first_ticks, first, _) = read_both();
            while first.elapsed() < Duration::from_micros(100) {}
            let (last_ticks, last, _) = read_both();
            let rate = ((last - first).as_nanos() << 32).checked_div(last_ticks.saturating_sub(first_ticks).into());
            RATE.store(rate.unwrap_or(0) as u64, Relaxed);
        }
        let mut samples = [(); 31].map(|()| now().abs_diff(now()));
        *samples.select_nth_unstable(15).1
    }

    fn has_steady_counter() -> bool {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::x86_64::__cpuid;
            const POWER_MANAGEMENT: u32 = 0x8000_0007;
            const INVARIANT_TSC: u32 = 1 << 8;
            __cpuid(0x8000_0000).eax >= POWER_MANAGEMENT && __cpuid(POWER_MANAGEMENT).edx & INVARIANT_TSC != 0
        }
        #[cfg(not(target_arch = "x86_64"))]
        cfg!(all(target_arch = "aarch64", target_os = "linux"))
    }

    #[inline(always)]
    fn ticks() -> u64 {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: it only reads a register, which every x86-64 processor has.
        return unsafe { std::arch::x86_64::_rdtsc() };
        #[cfg(target_arch = "aarch64")]
        {
            let ticks;
            // SAFETY: it only reads a register, which Linux lets every process read.
            unsafe { std::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nostack, preserves_flags)) };
            ticks
        }
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        0
    }
}

/// Time stands still in a model, unless the model moves it. loom's threads share one thread-local.
#[cfg(thunkrt_loom)]
mod source {
    std::thread_local!(static NOW: std::cell::Cell<u64> = const { std::cell::Cell::new(0) });

    pub(crate) fn now() -> u64 {
        NOW.get()
    }

    pub(crate) fn set(now: u64) {
        NOW.set(now);
    }

    pub(super) fn calibrate() -> u64 {
        0
    }
}

#[cfg(thunkrt_sim)]
mod source {
    pub(crate) fn now() -> u64 {
        crate::sync::Instant::now().nanoseconds()
    }

    pub(super) fn calibrate() -> u64 {
        0
    }
}
