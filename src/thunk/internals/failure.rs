//! The errors that a program itself can raise, prepared when it is linked.

#![forbid(unsafe_code)]

use std::sync::Arc;

use crate::diagnostic::Diagnostic;
use crate::sched::RunError;
use crate::thunk::ThunkInfo;

/// An error that a run can return without allocating, however long its text.
pub(crate) struct Failure {
    message: Arc<str>,
    place: Option<Arc<str>>,
}

impl Failure {
    pub(crate) fn new(diagnostic: &Diagnostic) -> Self {
        let place = ThunkInfo::new("").at(diagnostic.place.clone()).location();
        Self { message: diagnostic.message.as_str().into(), place: place.map(Arc::from) }
    }

    pub(in crate::thunk) fn error(&self) -> RunError {
        let error = RunError::shared(self.message.clone());
        match &self.place {
            Some(place) => error.at(place.clone()),
            None => error,
        }
    }
}
