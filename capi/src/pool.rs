//! Pools of threads.

use std::mem::MaybeUninit;
use std::time::Duration;

use thunkrt::Spin;

use crate::status::{Failure, Status, guard};
use crate::{destroy, required};

/// Idle workers spin for about as long as waking them would take.
pub const THUNKRT_SPIN_DEFAULT: i64 = -1;

/// Workers never sleep, so runs make no system call.
pub const THUNKRT_SPIN_ALWAYS: i64 = -2;

/// Threads that help runs along.
pub struct Pool(pub thunkrt::Pool);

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
        let spin = match spin_ns {
            THUNKRT_SPIN_DEFAULT => Spin::default(),
            THUNKRT_SPIN_ALWAYS => Spin::Always,
            0 => Spin::None,
            1.. => Spin::For(Duration::from_nanos(spin_ns.unsigned_abs())),
            _ => return Err(Failure::argument(format_args!("`spin_ns` cannot be {spin_ns}"))),
        };
        let builder = thunkrt::Pool::builder().spin(spin).pin(pin);
        pool.write(Box::new(Pool(if threads == 0 { builder } else { builder.threads(threads) }.build()?)));
        Ok(())
    })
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
