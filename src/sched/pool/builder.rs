//! Configures and starts a pool.

#![deny(unsafe_code)]

use std::error::Error;
use std::fmt;
use std::num::NonZero;
use std::sync::Arc;

use super::worker::Workers;
use super::{Pool, PoolShared, TaskRunner, affinity, class};
use crate::sched::Spin;
use crate::sched::policy::constants::MAX_THREADS;
use crate::sched::wake::Deques;
use crate::sync::{Worker, thread};

type StartHook = dyn Fn(usize) -> Result<(), Box<dyn Error + Send + Sync>> + Send + Sync;

/// Why a pool could not be built, or a thread pinned.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PoolError {
    /// The thread count is out of range.
    #[error("a pool has 1 to {MAX_THREADS} threads, not {0}")]
    ThreadCount(usize),
    /// The system refused to start a thread.
    #[error("cannot start a worker thread: {0}")]
    Spawn(std::io::Error),
    /// Pinning needs a core for each thread.
    #[error("cannot pin {threads} threads to {cores} cores")]
    #[non_exhaustive]
    TooFewCores {
        /// The pool's size, counting the caller.
        threads: usize,
        /// How many cores were given or allowed.
        cores: usize,
    },
    /// The core does not exist, is offline, or is outside the process's cpuset.
    #[error("cannot pin to core {0}: it does not exist, or this process may not use it")]
    CoreNotAllowed(usize),
    /// The system refused to pin a thread.
    #[error("the system refused to pin a thread to core {0}")]
    PinRefused(usize),
    /// The caller asked to be pinned, but the pool is not.
    #[error("the pool was built without pinning, so it keeps no core for the caller")]
    NotPinned,
    /// The start hook returned an error.
    #[error("the start hook of worker {worker} failed: {cause}")]
    #[non_exhaustive]
    StartHook {
        /// The worker's number, from 1.
        worker: usize,
        /// What the hook returned.
        cause: Box<dyn Error + Send + Sync>,
    },
    /// A setting for the pool's own workers was combined with a task runner.
    #[error("`{0}` applies to the pool's own workers, and a pool with a task runner has none")]
    NoWorkers(&'static str),
    /// A core was given for two threads, which would then take turns on it.
    #[error("cannot pin two threads to core {0}")]
    RepeatedCore(usize),
    /// A real-time priority is out of range.
    #[error("a real-time priority is from 1 to 99, not {0}")]
    RealTimeRange(u8),
    /// The system refused a thread real-time priority.
    #[error("cannot take real-time priority {priority}: {}", class::remedy(*priority, *limit, cause))]
    #[non_exhaustive]
    RealTimeRefused {
        /// What was asked for.
        priority: u8,
        /// The process's `RLIMIT_RTPRIO`, where the system has one.
        limit: Option<u64>,
        /// What the system said.
        cause: std::io::Error,
    },
    /// The caller asked for the pool's real-time priority, but it has none.
    #[error("the pool was built without `real_time`, so it has no priority to give the caller")]
    NotRealTime,
}

/// The settings of a [`Pool`].
#[derive(Default)]
#[must_use]
pub struct PoolBuilder {
    threads: Option<usize>,
    spin: Spin,
    pin: bool,
    cores: Option<Vec<usize>>,
    name: Option<String>,
    stack_size: Option<usize>,
    on_start: Option<Arc<StartHook>>,
    real_time: Option<u8>,
    keeps_class: bool,
    flush_subnormals: bool,
    host: Option<Box<dyn TaskRunner>>,
}

impl PoolBuilder {
    /// The number of threads, counting the caller. The default is the number of cores that the process may use,
    /// given its affinity mask and its cgroup's CPU quota.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// How long an idle thread looks for work before it sleeps.
    pub fn spin(self, spin: Spin) -> Self {
        Self { spin, ..self }
    }

    /// Pins each worker to a core of its own, among those that the building thread may use. The first core is kept
    /// for the caller: see [`Pool::pin_caller`].
    pub fn pin(self, pin: bool) -> Self {
        Self { pin, cores: None, ..self }
    }

    /// Like [`pin`](Self::pin), with these cores, the caller's first. By default there is then a thread for each.
    /// They may be outside the building thread's affinity mask, as isolated cores are.
    pub fn pin_to(self, cores: impl IntoIterator<Item = usize>) -> Self {
        Self { pin: true, cores: Some(cores.into_iter().collect()), ..self }
    }

    /// Runs the workers in the real-time class `SCHED_FIFO`, at this priority from 1 to 99. If the system refuses,
    /// [`build`](Self::build) fails and names the limit to raise. [`Pool::promote_caller`] gives the caller the same.
    pub fn real_time(self, priority: u8) -> Self {
        Self { real_time: Some(priority), ..self }
    }

    /// Whether a worker that helps a real-time caller takes that thread's class and priority, if they are above its own
    /// and the system allows it. That is the default on Linux, except with [`Spin::Always`], where a real-time worker
    /// would never give its core back.
    pub fn inherit_real_time(self, inherit: bool) -> Self {
        Self { keeps_class: !inherit, ..self }
    }

    /// Names the workers `PREFIX-1`, `PREFIX-2` and so on. The default prefix is `thunkrt`.
    pub fn thread_name(self, prefix: &str) -> Self {
        Self { name: Some(prefix.replace('\0', "")), ..self }
    }

    /// Each worker's stack, in bytes. The default is the standard library's.
    pub fn stack_size(self, bytes: usize) -> Self {
        Self { stack_size: Some(bytes), ..self }
    }

    /// Calls `hook` on each worker, with its number from 1, before it takes any work: to join a workgroup, say.
    /// An error fails [`build`](Self::build).
    pub fn on_thread_start(
        self,
        hook: impl Fn(usize) -> Result<(), Box<dyn Error + Send + Sync>> + Send + Sync + 'static,
    ) -> Self {
        Self { on_start: Some(Arc::new(hook)), ..self }
    }

    /// Makes every thread treat subnormal floats as zero while it works on a run, the caller included. The caller's
    /// own mode is put back afterwards. It does nothing except on x86-64 and aarch64.
    ///
    /// # Safety
    /// Rust assumes the default floating-point mode. No task that runs on the pool may rely, for its soundness, on
    /// arithmetic with subnormals giving the IEEE result, or the same result as when the compiler folds it.
    #[expect(unsafe_code, reason = "it does nothing unsafe itself, but the caller must answer for the tasks")]
    pub unsafe fn flush_subnormals(self, flush_subnormals: bool) -> Self {
        Self { flush_subnormals, ..self }
    }

    /// Starts no workers, and borrows the threads of `host` instead. [`threads`](Self::threads) then caps how many
    /// work on one run.
    pub fn task_runner(self, host: impl TaskRunner) -> Self {
        Self { host: Some(Box::new(host)), ..self }
    }

    /// Starts the workers, and returns once each is ready.
    ///
    /// # Errors
    ///
    /// If the settings do not fit together, a thread cannot be started, pinned or given its priority, or the start hook
    /// fails.
    pub fn build(mut self) -> Result<Pool, PoolError> {
        let default_threads = match (&self.host, &self.cores) {
            (Some(host), _) => host.threads().saturating_add(1),
            (None, Some(cores)) => cores.len(),
            (None, None) => std::thread::available_parallelism().map_or(1, NonZero::get),
        };
        let threads = self.threads.unwrap_or(default_threads);
        if !(1..=MAX_THREADS).contains(&threads) {
            return Err(PoolError::ThreadCount(threads));
        }
        if let Some(priority) = self.real_time.filter(|priority| !(1..=99).contains(priority)) {
            return Err(PoolError::RealTimeRange(priority));
        }
        if self.host.is_some() {
            self.refuse_worker_settings()?;
        }
        let own_workers = if self.host.is_some() { 0 } else { threads - 1 };
        let cores = if self.pin { Some(affinity::choose_cores(self.cores.as_deref(), threads)?) } else { None };
        let deques: Vec<_> = (0..own_workers).map(Deques::new).collect();
        let mut shared = PoolShared::new(threads, &deques, self.spin);
        shared.flush_subnormals = self.flush_subnormals;
        shared.caller_core = cores.as_ref().map(|cores| cores[0]);
        shared.real_time = self.real_time;
        shared.follows_callers = own_workers > 0 && !self.keeps_class && self.spin != Spin::Always;
        shared.host = self.host.take();
        let mut workers = Workers::new(shared);
        for (worker, deques) in (1..).zip(deques) {
            let mut builder =
                thread::Builder::new().name(format!("{}-{worker}", self.name.as_deref().unwrap_or("thunkrt")));
            if let Some(bytes) = self.stack_size {
                builder = builder.stack_size(bytes);
            }
            let (core, hook) = (cores.as_ref().map(|cores| cores[worker]), self.on_start.clone());
            let real_time = self.real_time;
            let prepare = move || {
                if let Some(core) = core {
                    affinity::pin(core)?;
                }
                if let Some(priority) = real_time {
                    class::become_real_time(priority)?;
                }
                // A thread's first steal registers it with crossbeam's collector, which allocates.
                let _ = Worker::<u8>::new_fifo().stealer().steal();
                hook.map_or(Ok(()), |hook| hook(worker).map_err(|cause| PoolError::StartHook { worker, cause }))
            };
            let shared = Arc::clone(&workers.shared);
            let started = thread::start(builder, prepare, move || shared.work(deques));
            workers.threads.push(started.map_err(PoolError::Spawn)??);
        }
        Ok(Pool::from_workers(workers))
    }

    fn refuse_worker_settings(&self) -> Result<(), PoolError> {
        let settings = [
            ("pin", self.pin),
            ("real_time", self.real_time.is_some()),
            ("thread_name", self.name.is_some()),
            ("stack_size", self.stack_size.is_some()),
            ("on_thread_start", self.on_start.is_some()),
        ];
        settings.into_iter().find(|(_, set)| *set).map_or(Ok(()), |(name, _)| Err(PoolError::NoWorkers(name)))
    }
}

impl fmt::Debug for PoolBuilder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut builder = formatter.debug_struct("PoolBuilder");
        builder
            .field("threads", &self.threads)
            .field("spin", &self.spin)
            .field("pin", &self.pin)
            .finish_non_exhaustive()
    }
}
