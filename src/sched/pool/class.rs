//! The scheduling class of threads: asking for real time, and following a caller that has it.

use std::io;

use super::PoolError;
use crate::sched::policy::constants::CLASS_LIFETIME_US;
use crate::sync::{AtomicU64, Relaxed, clock};

pub(crate) use system::calling_thread;

/// A policy of the system's scheduler, and a priority that is zero unless the policy is a real-time one.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Class {
    policy: i32,
    priority: i32,
}

/// Puts the calling thread in `SCHED_FIFO`.
pub(super) fn become_real_time(priority: u8) -> Result<(), PoolError> {
    let refusal = |cause| PoolError::RealTimeRefused { priority, limit: system::priority_limit(), cause };
    system::enter(Class { policy: system::FIFO, priority: priority.into() }).map_err(refusal)
}

/// What to tell a user whose thread was refused `priority`.
pub(super) fn remedy(priority: u8, limit: Option<u64>, cause: &io::Error) -> String {
    match limit {
        Some(limit) if cause.kind() == io::ErrorKind::PermissionDenied && limit < priority.into() => format!(
            "RLIMIT_RTPRIO is {limit}. Raise it to {priority} with `ulimit -r`, `rtprio` in /etc/security/limits.conf or \
             systemd's `LimitRTPRIO`, or grant CAP_SYS_NICE. A control group also needs a `cpu.rt_runtime_us` above 0"
        ),
        Some(_) if cause.kind() == io::ErrorKind::PermissionDenied => {
            "RLIMIT_RTPRIO allows it, so raise the control group's `cpu.rt_runtime_us`".into()
        }
        _ => cause.to_string(),
    }
}

/// The class that a pool's workers last looked up, so that those who wake together make the system calls once.
///
/// From the low bits up, the word has the time in microseconds, the priority, the policy and the thread. It orders nothing.
#[derive(Default)]
pub(super) struct LastLookup(AtomicU64);

impl LastLookup {
    /// Linux has at most 2^22 threads, 8 policies and 100 priorities.
    const PRIORITY_SHIFT: u32 = 32;
    const POLICY_SHIFT: u32 = 39;
    const THREAD_SHIFT: u32 = 42;

    fn class_of(&self, thread: u32) -> Class {
        let (word, now) = (self.0.load(Relaxed), (clock::now() / 1_000) as u32);
        if word >> Self::THREAD_SHIFT == thread.into() && now.wrapping_sub(word as u32) < CLASS_LIFETIME_US {
            let field = |from: u32, to: u32| (word >> from & ((1 << (to - from)) - 1)) as i32;
            let priority = field(Self::PRIORITY_SHIFT, Self::POLICY_SHIFT);
            return Class { policy: field(Self::POLICY_SHIFT, Self::THREAD_SHIFT), priority };
        }
        let class = system::class_of(thread).unwrap_or_default();
        let fields = (class.priority as u64) << Self::PRIORITY_SHIFT | (class.policy as u64) << Self::POLICY_SHIFT;
        self.0.store(u64::from(now) | fields | u64::from(thread) << Self::THREAD_SHIFT, Relaxed);
        class
    }
}

/// Keeps a worker in the class of the thread that it helps, so that no other process can stall it while it holds that
/// thread's nodes. The worker makes all the system calls, and the caller none.
///
/// It stays in that class while it sleeps, so that it gets its core at once for the next call.
pub(super) struct Follower {
    own: Class,
    current: Class,
    /// The caller whose class was last looked up, and the last class that the system refused.
    caller: Option<u32>,
    refused: Class,
}

impl Follower {
    /// For the calling thread, which never falls below the class that it has now.
    pub(super) fn new() -> Self {
        let own = system::class_of(0).unwrap_or_default();
        Self { own, current: own, caller: None, refused: own }
    }

    /// Has the next caller's class looked up even if it is the same thread, since that may have changed it.
    pub(super) fn look_again(&mut self) {
        self.caller = None;
    }

    /// `caller` is from [`calling_thread`], or zero to go back to the worker's own class.
    #[inline]
    pub(super) fn follow(&mut self, caller: u32, lookup: &LastLookup) {
        if self.caller != Some(caller) {
            self.change_to(caller, lookup);
        }
    }

    #[cold]
    fn change_to(&mut self, caller: u32, lookup: &LastLookup) {
        self.caller = Some(caller);
        let theirs = (caller != 0).then(|| lookup.class_of(caller));
        let wanted = theirs.filter(|class| class.priority > self.own.priority).unwrap_or(self.own);
        if wanted == self.current || (wanted == self.refused && wanted != self.own) {
            return;
        }
        // A caller that was promoted by a daemon may be above the process's limit, and any real-time priority will do.
        let allowed = || {
            let limit = i32::try_from(system::priority_limit()?).ok()?;
            (self.own.priority < limit && limit < wanted.priority).then_some(Class { priority: limit, ..wanted })
        };
        if system::enter(wanted).is_ok() || allowed().is_some_and(|class| system::enter(class).is_ok()) {
            self.current = wanted;
        } else {
            self.refused = wanted;
        }
    }
}

#[cfg(all(target_os = "linux", not(any(thunkrt_loom, thunkrt_sim))))]
mod system {
    use std::io;

    use super::Class;

    pub(super) const FIFO: i32 = libc::SCHED_FIFO;

    /// The kernel's id of the calling thread, or zero. It takes neither a system call nor a thread-local, which would
    /// allocate in a library loaded with `dlopen`.
    #[inline]
    pub(crate) fn calling_thread() -> u32 {
        let mut clock = -1;
        // SAFETY: the thread is alive, and the call writes only `clock`.
        unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &raw mut clock) };
        // Linux makes the id of a thread's clock from the complement of the thread's own, above three bits for its kind.
        !(clock >> 3) as u32
    }

    /// Thread 0 is the calling one. It asks the kernel directly, since musl's functions do nothing.
    pub(super) fn class_of(thread: u32) -> Option<Class> {
        let mut priority = 0_i32;
        // SAFETY: the first call touches no memory, and the second writes the kernel's `sched_param`, which is one `int`.
        let (policy, status) = unsafe {
            (
                libc::syscall(libc::SYS_sched_getscheduler, thread),
                libc::syscall(libc::SYS_sched_getparam, thread, &raw mut priority),
            )
        };
        (policy >= 0 && status == 0).then_some(Class { policy: policy as i32 & !libc::SCHED_RESET_ON_FORK, priority })
    }

    pub(super) fn enter(class: Class) -> io::Result<()> {
        // SAFETY: all zeros is a valid `sched_param`, and the call only reads it.
        let status = unsafe {
            let mut parameters: libc::sched_param = std::mem::zeroed();
            parameters.sched_priority = class.priority;
            libc::pthread_setschedparam(libc::pthread_self(), class.policy, &raw const parameters)
        };
        if status == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(status)) }
    }

    #[allow(clippy::useless_conversion, reason = "a limit has 32 bits on some targets")]
    pub(super) fn priority_limit() -> Option<u64> {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: it writes only `limit`.
        (unsafe { libc::getrlimit(libc::RLIMIT_RTPRIO, &raw mut limit) } == 0).then(|| limit.rlim_cur.into())
    }
}

#[cfg(not(all(target_os = "linux", not(any(thunkrt_loom, thunkrt_sim)))))]
mod system {
    use std::io;

    use super::Class;

    pub(super) const FIFO: i32 = 1;

    pub(crate) fn calling_thread() -> u32 {
        0
    }

    pub(super) fn class_of(_: u32) -> Option<Class> {
        None
    }

    pub(super) fn enter(_: Class) -> io::Result<()> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "this is only for Linux, so use `on_thread_start`"))
    }

    pub(super) fn priority_limit() -> Option<u64> {
        None
    }
}
