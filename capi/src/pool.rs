//! Pools of threads.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::time::Duration;

use thunkrt::Spin;

use crate::callback::{UserData, outcome};
use crate::status::{Failure, Status, guard};
use crate::{destroy, items, required, sized, text};

/// Idle workers spin for about as long as waking them would take.
pub const THUNKRT_SPIN_DEFAULT: i64 = -1;

/// Workers never sleep, so runs make no system call.
pub const THUNKRT_SPIN_ALWAYS: i64 = -2;

/// Idle workers sleep at once.
pub const THUNKRT_SPIN_NEVER: i64 = -3;

/// Threads that help runs along.
pub struct Pool(thunkrt::Pool);

impl Pool {
    pub(crate) fn or_inline(pool: Option<&Self>) -> thunkrt::Pool {
        pool.map_or_else(thunkrt::Pool::inline, |pool| pool.0.clone())
    }
}

/// Runs on each worker, with its number from 1, before it takes any work. Several workers may be in it at once.
pub type StartHook = Option<unsafe extern "C" fn(user: *mut c_void, worker: usize) -> MaybeUninit<Status>>;

/// How to start a pool. Zero is the default of every field, and later versions may add fields at the end.
#[repr(C)]
pub struct PoolOptions {
    /// It counts the caller. The default is one for each of `cores`, or else for each core that the process may use.
    pub threads: usize,
    /// How long an idle worker spins before it sleeps, or a `THUNKRT_SPIN_` constant.
    pub spin_ns: i64,
    /// Pins the threads to these cores, the caller's first. They may be isolated ones.
    pub cores: *const usize,
    pub core_count: usize,
    /// Runs the workers in `SCHED_FIFO` at this priority, from 1 to 99.
    pub real_time_priority: u8,
    /// Without `cores`, pins each worker to one of the cores that the process may use.
    pub pin: bool,
    /// Workers do not take the scheduling class of a real-time caller.
    pub keep_class: bool,
    /// Runs treat subnormal floats as zero, even if their caller does not.
    pub flush_subnormals: bool,
    /// The workers are called NAME-1, NAME-2 and so on.
    pub thread_name: *const c_char,
    /// Each worker's stack, in bytes.
    pub stack_size: usize,
    /// If it fails, the pool is not made. It is not called once `thunkrt_pool_create_with` has returned.
    pub on_start: StartHook,
    pub user: *mut c_void,
}

fn spin(spin_ns: i64) -> Result<Spin, Failure> {
    match spin_ns {
        THUNKRT_SPIN_DEFAULT => Ok(Spin::default()),
        THUNKRT_SPIN_ALWAYS => Ok(Spin::Always),
        THUNKRT_SPIN_NEVER | 0 => Ok(Spin::None),
        1.. => Ok(Spin::For(Duration::from_nanos(spin_ns.unsigned_abs()))),
        _ => Err(Failure::argument(format_args!("`spin_ns` cannot be {spin_ns}"))),
    }
}

/// Starts a pool. `threads` counts the caller, and 0 means every core that the process may use. An idle worker spins
/// for `spin_ns` before it sleeps. With `pin`, each worker keeps to one core.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_pool_create(
    threads: usize,
    spin_ns: i64,
    pin: bool,
    pool: Option<&mut MaybeUninit<Box<Pool>>>,
) -> Status {
    guard(|| {
        let pool = required(pool, "pool")?;
        let builder = thunkrt::Pool::builder().spin(spin(spin_ns)?).pin(pin);
        pool.write(Box::new(Pool(if threads == 0 { builder } else { builder.threads(threads) }.build()?)));
        Ok(())
    })
}

/// Starts a pool with these options. `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_pool_create_with(
    options: *const PoolOptions,
    size: usize,
    pool: Option<&mut MaybeUninit<Box<Pool>>>,
) -> Status {
    guard(|| {
        // SAFETY: the caller vouches for the options.
        let (options, pool) = (unsafe { sized(options, size) }?, required(pool, "pool")?);
        let mut builder = thunkrt::Pool::builder().pin(options.pin).inherit_real_time(!options.keep_class);
        // SAFETY: the mode is the user's choice, as it is if a C caller sets it on its own thread, which runs follow.
        builder = unsafe { builder.flush_subnormals(options.flush_subnormals) };
        if options.threads != 0 {
            builder = builder.threads(options.threads);
        }
        if options.spin_ns != 0 {
            builder = builder.spin(spin(options.spin_ns)?);
        }
        if options.core_count != 0 {
            // SAFETY: the caller vouches for the list.
            builder = builder.pin_to(unsafe { items(options.cores, options.core_count, "cores") }?.iter().copied());
        }
        if options.real_time_priority != 0 {
            builder = builder.real_time(options.real_time_priority);
        }
        if !options.thread_name.is_null() {
            // SAFETY: the caller vouches for the string.
            builder = builder.thread_name(unsafe { text(options.thread_name, "thread_name") }?);
        }
        if options.stack_size != 0 {
            builder = builder.stack_size(options.stack_size);
        }
        if let Some(hook) = options.on_start {
            // SAFETY: there is nothing to release.
            let user = unsafe { UserData::new(options.user, None) };
            // SAFETY: the caller vouches for the hook, which returns a number, and `build` waits for every call.
            builder = builder.on_thread_start(move |worker| Ok(unsafe { outcome(hook(user.get(), worker)) }?));
        }
        pool.write(Box::new(Pool(builder.build()?)));
        Ok(())
    })
}

/// Gives the calling thread the real-time priority of the pool's workers.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_pool_promote_caller(pool: Option<&Pool>) -> Status {
    guard(|| Ok(required(pool, "pool")?.0.promote_caller()?))
}

/// Pins the calling thread to the core that a pinned pool keeps for it. Threads that it starts later inherit the core.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_pool_pin_caller(pool: Option<&Pool>) -> Status {
    guard(|| Ok(required(pool, "pool")?.0.pin_caller()?))
}

/// The threads end once the pool's runners are destroyed too.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_pool_destroy(pool: Option<Box<Pool>>) {
    destroy(pool);
}
