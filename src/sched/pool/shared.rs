//! What a pool's threads and runners share.

#![forbid(unsafe_code)]

use crossbeam_utils::CachePadded;

use super::TaskRunner;
use super::class::LastLookup;
use super::lease::Slots;
use crate::sched::platform::Process;
use crate::sched::policy::constants::MAX_SEATS;
use crate::sched::roles::PoolId;
use crate::sched::wake::{Deques, RequestQueue, Sleepers};
use crate::sched::{Spin, contain};
use crate::sync::{AtomicBool, Mutex, clock};

pub(crate) struct PoolShared {
    pub(crate) id: PoolId,
    pub(super) threads: usize,
    pub(crate) spin: Spin,
    pub(crate) flush_subnormals: bool,
    pub(super) caller_core: Option<usize>,
    /// The workers' priority, if the pool was asked for a real-time one.
    pub(super) real_time: Option<u8>,
    /// Whether workers take the scheduling class of a real-time caller.
    pub(crate) follows_callers: bool,
    pub(super) last_lookup: CachePadded<LastLookup>,
    pub(crate) host: Option<Box<dyn TaskRunner>>,
    pub(crate) requests: RequestQueue,
    pub(crate) sleepers: Sleepers,
    pub(super) is_shutting_down: AtomicBool,
    pub(super) slots: Mutex<Slots>,
    /// The process in which the workers were started.
    pub(crate) process: Process,
}

impl PoolShared {
    pub(super) fn new(threads: usize, deques: &[Deques], spin: Spin) -> Self {
        clock::prepare();
        let id = PoolId::new();
        Self {
            id,
            threads,
            spin,
            flush_subnormals: false,
            caller_core: None,
            real_time: None,
            follows_callers: false,
            last_lookup: CachePadded::default(),
            host: None,
            requests: RequestQueue::new(id, deques),
            sleepers: Sleepers::new(deques.len()),
            is_shutting_down: AtomicBool::new(false),
            slots: Mutex::default(),
            process: Process::current(),
        }
    }

    #[inline]
    pub(crate) fn seats(&self) -> usize {
        self.threads.min(MAX_SEATS)
    }

    /// The most threads for a run that the calling thread waits for. If that is one of the host's threads, it cannot
    /// also be a helper, so the run has one fewer.
    pub(crate) fn limit_on_this_thread(&self) -> usize {
        let mut limit = usize::MAX;
        if let Some(host) = &self.host {
            contain(|| {
                if host.current_worker().is_some() {
                    limit = host.threads().max(1);
                }
            });
        }
        limit
    }
}
