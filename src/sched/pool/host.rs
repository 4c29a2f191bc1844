//! Running on threads that the host application owns.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;

use super::PoolShared;
use crate::sched::Spin;
use crate::sched::roles::{HelpRequest, Participant};
use crate::sched::unwind::abort_on_unwind;
use crate::sched::wake::Spinner;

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
    /// It is taken when the job is run.
    request: Cell<Option<HelpRequest>>,
}

impl HostJob {
    pub(in crate::sched) fn new(pool: Arc<PoolShared>, request: HelpRequest) -> Self {
        Self { pool, request: Cell::new(Some(request)) }
    }

    /// Helps until the run has had no work to share for the pool's spin time.
    pub fn run(self) {
        let (Some(request), pool) = (self.request.take(), &self.pool) else { return };
        // The host must get its thread back.
        let mut spinner = Spinner::for_helper(if pool.spin == Spin::Always { Spin::default() } else { pool.spin });
        abort_on_unwind(|| request.visit(pool, |slot, _| slot.help(Participant::outsider(pool), &mut spinner)));
    }
}

/// A job that is never run lets its run ask again.
impl Drop for HostJob {
    fn drop(&mut self) {
        if let Some(request) = self.request.take() {
            request.visit(&self.pool, |_, _| ());
        }
    }
}

impl fmt::Debug for HostJob {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("HostJob").finish_non_exhaustive()
    }
}
