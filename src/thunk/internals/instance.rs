//! Hides the types of a thunk and of its state, so that one table can hold thunks of every kind.

#![forbid(unsafe_code)]

use std::sync::Arc;

use crate::Error;
use crate::sched::{RunError, Step};
use crate::thunk::{Device, FailedRun, Thunk, ThunkContext};

/// A [`Thunk`] of any type.
pub(crate) trait DynThunk: Send + Sync {
    /// Prepares the thunk for one device of one runner.
    fn instantiate(self: Arc<Self>, device: &Device) -> Result<Box<dyn Instance>, Error>;
}

/// A thunk with its state for one device of one runner.
pub(crate) trait Instance: Send {
    fn execute(&mut self, context: ThunkContext<'_>) -> Result<Step, RunError>;
    fn recover(&mut self, run: &FailedRun<'_>);
}

struct Prepared<T: Thunk> {
    state: T::State,
    thunk: Arc<T>,
}

impl<T: Thunk> DynThunk for T {
    fn instantiate(self: Arc<Self>, device: &Device) -> Result<Box<dyn Instance>, Error> {
        Ok(Box::new(Prepared { state: self.prepare(device)?, thunk: self }))
    }
}

impl<T: Thunk> Instance for Prepared<T> {
    fn execute(&mut self, context: ThunkContext<'_>) -> Result<Step, RunError> {
        self.thunk.execute(&mut self.state, context)
    }

    fn recover(&mut self, run: &FailedRun<'_>) {
        self.thunk.recover(&mut self.state, run);
    }
}
