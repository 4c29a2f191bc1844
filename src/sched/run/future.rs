//! A run that was started without waiting.

use std::fmt;
use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::RunState;
use crate::sched::RunError;

/// A runner that a [`RunFuture`] can own.
pub(crate) trait Startable: Send + 'static {
    /// The state on which `RunState::start` has been called.
    fn run_state(&mut self) -> &mut RunState;

    /// The runner's own work at the end of a run. It is not called if the future is dropped first.
    fn on_finish(&mut self, result: Result<(), RunError>) -> Result<(), RunError> {
        result
    }
}

/// A run in progress. It owns its runner, and gives it back with the result.
///
/// The pool's workers run it whether or not it is polled. Polling it also runs any task that is ready, so that it
/// finishes on a pool with no free worker. Dropping it cancels the run and waits for the tasks that are running.
/// It must therefore not be dropped by one of those tasks. Leaking it leaks the runner, and nothing worse.
#[must_use = "dropping the future cancels its run"]
pub struct RunFuture<R> {
    runner: Option<R>,
    // These stand in for a bound on `R`, which would make `Startable` public.
    run_state: fn(&mut R) -> &mut RunState,
    on_finish: fn(&mut R, Result<(), RunError>) -> Result<(), RunError>,
    drop_elsewhere: fn(R),
}

impl<R> RunFuture<R> {
    /// Wraps a runner whose run has been started.
    pub(crate) fn new(runner: R) -> Self
    where
        R: Startable,
    {
        Self { runner: Some(runner), run_state: R::run_state, on_finish: R::on_finish, drop_elsewhere }
    }
}

/// Drops a runner on a thread of its own, or leaks it if there can be none.
fn drop_elsewhere<R: Startable>(runner: R) {
    let runner = ManuallyDrop::new(runner);
    drop(std::thread::Builder::new().spawn(move || ManuallyDrop::into_inner(runner).run_state().abandon()));
}

impl<R> Unpin for RunFuture<R> {}

impl<R> Future for RunFuture<R> {
    type Output = (R, Result<(), RunError>);

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        let runner = this.runner.as_mut().expect("a run's future was polled after it was ready");
        let result = std::task::ready!((this.run_state)(runner).poll(context));
        let result = (this.on_finish)(runner, result);
        Poll::Ready((this.runner.take().expect("the runner was just used"), result))
    }
}

impl<R> Drop for RunFuture<R> {
    fn drop(&mut self) {
        let Some(mut runner) = self.runner.take() else { return };
        if (self.run_state)(&mut runner).was_started_before_fork() {
            // A task may have been half done on a thread that this process lacks, so it can be neither awaited nor dropped.
            std::mem::forget(runner);
        } else if (self.run_state)(&mut runner).is_waking_unfinished() {
            // An executor that has shut down may drop its task as it is woken, on a thread that the run is waiting for.
            (self.drop_elsewhere)(runner);
        } else {
            (self.run_state)(&mut runner).abandon();
        }
    }
}

impl<R> fmt::Debug for RunFuture<R> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("RunFuture").field("finished", &self.runner.is_none()).finish()
    }
}
