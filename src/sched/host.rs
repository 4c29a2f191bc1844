//! Running on threads that the host application owns.

use std::fmt;
use std::sync::Arc;

use super::Spin;
use super::bell::Spinner;
use super::berth::Berth;
use super::error::AbortOnUnwind;
use super::pool::{PoolShared, Visitor};
use super::tickets::Ticket;

/// A thread pool of the host's, such as rayon's, that helps with runs. See [`PoolBuilder::task_runner`].
///
/// A run finishes whether or not its jobs are ever run, and ignores a panic in these methods.
///
/// [`PoolBuilder::task_runner`]: super::PoolBuilder::task_runner
pub trait TaskRunner: Send + Sync + 'static {
    /// How many threads the host has.
    fn threads(&self) -> usize;

    /// Arranges for [`HostJob::run`] to be called on one of them, without waiting for it.
    fn spawn(&self, job: HostJob);

    /// The id of the calling thread, if it is one of the host's. A run that such a thread starts asks for one helper
    /// fewer.
    fn current_worker(&self) -> Option<usize>;
}

/// A run's request for one more thread.
pub struct HostJob {
    pool: Arc<PoolShared>,
    ticket: Option<Ticket>,
}

impl HostJob {
    pub(super) fn new(pool: Arc<PoolShared>, berth: &Berth) -> Self {
        Self { pool, ticket: Some(Ticket::new(berth)) }
    }

    fn take_berth(&mut self) -> Option<(&Arc<PoolShared>, &Berth)> {
        // SAFETY: the job holds the pool.
        Some((&self.pool, unsafe { self.ticket.take()?.berth() }))
    }

    /// Helps until the run has had no work to share for the pool's spin time.
    pub fn run(mut self) {
        let Some((pool, berth)) = self.take_berth() else { return };
        // The host must get its thread back.
        let mut spinner = Spinner::yielding(if pool.spin == Spin::Always { Spin::default() } else { pool.spin });
        AbortOnUnwind::around(|| berth.visit(Visitor::outsider(pool), &mut spinner, || None));
    }
}

impl Drop for HostJob {
    fn drop(&mut self) {
        if let Some((_, berth)) = self.take_berth() {
            berth.request.answer();
        }
    }
}

impl fmt::Debug for HostJob {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("HostJob").finish_non_exhaustive()
    }
}
