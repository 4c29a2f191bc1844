//! Codes and messages. Reporting an error allocates nothing.

use std::ffi::c_char;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use thunkrt::{Error, ErrorKind, PoolError, RunError, RunErrorKind};

use crate::message;

/// How a call ended. Later versions may add codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
#[allow(clippy::enum_variant_names, reason = "C has one namespace for all constants")]
pub enum Status {
    /// Success.
    ThunkrtOk = 0,
    /// A pointer is NULL, or a number, a size or a flag does not fit.
    ThunkrtErrorArgument = 1,
    /// A file could not be read or written.
    ThunkrtErrorIo = 2,
    /// The program is malformed, unsupported, damaged or too new.
    ThunkrtErrorProgram = 3,
    /// Nothing has that name or number.
    ThunkrtErrorNotFound = 4,
    /// The thing exists but cannot be had now, such as an output before a run has succeeded.
    ThunkrtErrorUnavailable = 5,
    /// Memory ran out, or something is past a limit on bytes.
    ThunkrtErrorMemory = 6,
    /// Threads could not be started, pinned or given their priority.
    ThunkrtErrorPool = 7,
    /// The run failed.
    ThunkrtErrorRun = 8,
    /// The run was cancelled.
    ThunkrtErrorCancelled = 9,
    /// The run took longer than its timeout.
    ThunkrtErrorDeadline = 10,
    /// A fault in the library, which was stopped at the boundary.
    ThunkrtErrorInternal = 11,
}

/// An error whose message has been recorded.
pub struct Failure(Status);

impl Failure {
    fn new(status: Status, message: impl Display) -> Self {
        message::set(message);
        Self(status)
    }

    pub fn argument(message: impl Display) -> Self {
        Self::new(Status::ThunkrtErrorArgument, message)
    }

    pub fn io(message: impl Display) -> Self {
        Self::new(Status::ThunkrtErrorIo, message)
    }

    pub fn memory(message: impl Display) -> Self {
        Self::new(Status::ThunkrtErrorMemory, message)
    }

    pub fn not_found(message: impl Display) -> Self {
        Self::new(Status::ThunkrtErrorNotFound, message)
    }
}

fn status_of_run(error: &RunError) -> Status {
    match error.kind() {
        RunErrorKind::Cancelled => Status::ThunkrtErrorCancelled,
        RunErrorKind::DeadlineMissed => Status::ThunkrtErrorDeadline,
        RunErrorKind::Panicked => Status::ThunkrtErrorInternal,
        _ => Status::ThunkrtErrorRun,
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Io => Status::ThunkrtErrorIo,
            ErrorKind::Program | ErrorKind::Thunk => Status::ThunkrtErrorProgram,
            ErrorKind::NotFound => Status::ThunkrtErrorNotFound,
            ErrorKind::Unavailable => Status::ThunkrtErrorUnavailable,
            ErrorKind::Memory => Status::ThunkrtErrorMemory,
            ErrorKind::Pool => Status::ThunkrtErrorPool,
            _ => error.as_run_error().map_or(Status::ThunkrtErrorArgument, status_of_run),
        };
        Self::new(status, error)
    }
}

impl From<RunError> for Failure {
    fn from(error: RunError) -> Self {
        Self::new(status_of_run(&error), error)
    }
}

impl From<PoolError> for Failure {
    fn from(error: PoolError) -> Self {
        Self::new(Status::ThunkrtErrorPool, error)
    }
}

/// Runs the body of an exported function, and lets no panic out.
pub fn guard(body: impl FnOnce() -> Result<(), Failure>) -> Status {
    let outcome = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Failure::new(Status::ThunkrtErrorInternal, format_args!("internal error: {}", text.unwrap_or("a panic"))))
    });
    outcome.map_or_else(|Failure(status)| status, |()| Status::ThunkrtOk)
}

/// The UTF-8 message of this thread's last failed call, or "". It lasts until the thread's next failure or its end.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_last_error() -> *const c_char {
    message::get()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::CAPACITY;

    fn last_error() -> String {
        // SAFETY: the buffer always holds a terminated string, and nothing writes to it meanwhile.
        unsafe { std::ffi::CStr::from_ptr(thunkrt_last_error()) }.to_str().unwrap().to_owned()
    }

    #[test]
    fn a_panic_becomes_a_code_and_a_message() {
        assert_eq!(guard(|| panic!("out of {}", "luck")), Status::ThunkrtErrorInternal);
        assert_eq!(last_error(), "internal error: out of luck");
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        guard(|| Err(Failure::argument(format_args!("a{}", "é".repeat(CAPACITY)))));
        assert_eq!(last_error(), format!("a{}...", "é".repeat(CAPACITY / 2 - 3)));
    }
}
