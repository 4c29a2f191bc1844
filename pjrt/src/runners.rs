//! A client's pool, and the runners that wait between calls.
//!
//! A call has a runner to itself, so calls from several threads run side by side. JAX keeps every executable that it
//! has compiled, one for each eager operation and shape, and a runner has room for all of a program's values. Large
//! runners therefore wait in one list with a budget, and only small ones wait with their executable.

use std::collections::VecDeque;
use std::num::NonZero;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use thunkrt::{Executable, Pool, Runner, RunnerOptions};

use crate::device::lock;
use crate::error::{Error, Result};

const THREADS_VARIABLE: &str = "THUNKRT_THREADS";

/// Python callbacks run on workers, and may trace and compile there.
const WORKER_STACK_BYTES: usize = 8 << 20;

const SMALL_RUNNER_BYTES: usize = 1 << 20;

/// The large runners that wait hold no more than this, apart from the one that was used last.
const BUDGET_BYTES: usize = 512 << 20;

pub struct Runners {
    threads: Option<NonZero<usize>>,
    /// JAX makes a client of every installed plugin, so no thread starts until something is compiled.
    pool: Mutex<Option<Pool>>,
    /// The most recently used is first.
    large: Mutex<VecDeque<Waiting>>,
    /// How many runners have been made. It only hands out distinct numbers, and orders nothing.
    made: AtomicU64,
}

struct Waiting {
    /// The address of the supply, which takes its runners out before it is freed.
    owner: usize,
    bytes: usize,
    runner: Box<Runner>,
}

impl Runners {
    pub fn from_environment() -> Result<Self> {
        let parse = |text: std::ffi::OsString| {
            let count = text.to_str().and_then(|text| text.parse().ok());
            count.ok_or_else(|| Error::invalid(format!("{THREADS_VARIABLE} is {text:?}, and not a positive number")))
        };
        let threads = std::env::var_os(THREADS_VARIABLE).filter(|text| !text.is_empty()).map(parse).transpose()?;
        Ok(Self { threads, pool: Mutex::default(), large: Mutex::default(), made: AtomicU64::new(0) })
    }

    pub fn pool(&self) -> Result<Pool> {
        let mut pool = lock(&self.pool);
        if let Some(pool) = &*pool {
            return Ok(pool.clone());
        }
        let mut builder = Pool::builder().stack_size(WORKER_STACK_BYTES);
        if let Some(threads) = self.threads {
            builder = builder.threads(threads.get());
        }
        Ok(pool.insert(builder.build().map_err(thunkrt::Error::from)?).clone())
    }

    fn keep(&self, waiting: Waiting) {
        let mut large = lock(&self.large);
        let mut total = 0;
        let within_budget = large.iter().take_while(|older| {
            total += older.bytes;
            total <= BUDGET_BYTES
        });
        let kept = within_budget.count();
        let evicted = large.split_off(kept);
        large.push_front(waiting);
        // Unmapping is slow, so it happens outside the lock.
        drop(large);
        drop(evicted);
    }
}

/// The runners of one executable.
pub struct Supply {
    pub executable: Executable,
    /// The size of one runner.
    pub bytes: usize,
    pool: Pool,
    runners: Arc<Runners>,
    #[expect(clippy::vec_box, reason = "a runner is large, and moves on every call")]
    small: Mutex<Vec<Box<Runner>>>,
}

impl Supply {
    pub fn new(executable: Executable, runners: &Arc<Runners>) -> Result<Arc<Self>> {
        let (memory, pool) = (executable.memory(), runners.pool()?);
        let own = memory.outputs().saturating_add(memory.temporaries()).saturating_mul(executable.device_count());
        let parts = [memory.inputs(), own, memory.scratch(pool.participants())];
        let bytes = parts.into_iter().fold(0, usize::saturating_add);
        Ok(Arc::new(Self { executable, bytes, pool, runners: runners.clone(), small: Mutex::default() }))
    }

    pub fn with_runner<T>(&self, work: impl FnOnce(&mut Runner) -> Result<T>) -> Result<T> {
        let mut runner = match self.take() {
            Some(runner) => runner,
            None => Box::new(self.make()?),
        };
        let result = work(&mut runner);
        if self.is_small() {
            lock(&self.small).push(runner);
        } else {
            self.runners.keep(Waiting { owner: self.address(), bytes: self.bytes, runner });
        }
        result
    }

    fn make(&self) -> Result<Runner> {
        let options = RunnerOptions::new()
            // Every call lends its own arguments and results.
            .lazy_ports(true)
            // JAX deletes a donated argument even if the call fails.
            .keep_donated(false)
            // It must not repeat the numbers of a runner that was freed, or of one that serves another thread.
            .random_stream(self.runners.made.fetch_add(1, Relaxed));
        Ok(self.executable.runner_with(&self.pool, options)?)
    }

    fn take(&self) -> Option<Box<Runner>> {
        if self.is_small() {
            return lock(&self.small).pop();
        }
        let mut large = lock(&self.runners.large);
        let position = large.iter().position(|waiting| waiting.owner == self.address())?;
        large.remove(position).map(|waiting| waiting.runner)
    }

    fn is_small(&self) -> bool {
        self.bytes <= SMALL_RUNNER_BYTES
    }

    fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

impl Drop for Supply {
    fn drop(&mut self) {
        if !self.is_small() {
            lock(&self.runners.large).retain(|waiting| waiting.owner != self.address());
        }
    }
}
