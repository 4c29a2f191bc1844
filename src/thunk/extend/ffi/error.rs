//! The errors that pass between a handler and us.

#![forbid(unsafe_code)]

use std::ffi::{CString, c_int};
use std::fmt;

/// The names of the codes, which are Abseil's.
const CODES: &str = "OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS PERMISSION_DENIED \
    RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED INTERNAL UNAVAILABLE DATA_LOSS \
    UNAUTHENTICATED";

/// The codes of our own errors.
#[derive(Clone, Copy)]
pub(super) enum Code {
    InvalidArgument = 3,
    NotFound = 5,
    FailedPrecondition = 9,
    Unimplemented = 12,
}

/// An `XLA_FFI_Error`.
pub(super) struct HandlerError {
    pub code: c_int,
    pub message: CString,
}

impl HandlerError {
    pub(super) fn new(code: Code, message: fmt::Arguments<'_>) -> Box<Self> {
        Box::new(Self { code: code as c_int, message: CString::new(message.to_string()).unwrap_or_default() })
    }
}

/// An error whose code is `OK` is a success.
pub(super) fn outcome(status: Option<Box<HandlerError>>) -> Result<(), Box<HandlerError>> {
    status.filter(|error| error.code != 0).map_or(Ok(()), Err)
}

impl fmt::Display for HandlerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = CODES.split(' ').nth(self.code as usize).unwrap_or("UNKNOWN");
        write!(f, "{name}: {}", self.message.to_string_lossy())
    }
}
