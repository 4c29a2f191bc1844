//! The library's errors as the exceptions of `thunkrt._errors`, with the same messages.

use pyo3::exceptions::{PyMemoryError, PyOSError};
use pyo3::{PyErr, import_exception};
use thunkrt::{Error, ErrorKind, RunErrorKind};

import_exception!(thunkrt._errors, ArgumentError);
import_exception!(thunkrt._errors, Cancelled);
import_exception!(thunkrt._errors, DeadlineMissed);
import_exception!(thunkrt._errors, ProgramError);
import_exception!(thunkrt._errors, RunError);

#[cold]
pub fn raise(error: impl Into<Error>) -> PyErr {
    let error = error.into();
    let message = error.to_string();
    match (error.kind(), error.as_run_error().map(thunkrt::RunError::kind)) {
        (_, Some(RunErrorKind::Cancelled)) => Cancelled::new_err(message),
        (_, Some(RunErrorKind::DeadlineMissed)) => DeadlineMissed::new_err(message),
        (ErrorKind::Run | ErrorKind::Unavailable, _) => RunError::new_err(message),
        (ErrorKind::Program | ErrorKind::Thunk, _) => ProgramError::new_err(message),
        (ErrorKind::Memory, _) => PyMemoryError::new_err(message),
        (ErrorKind::Io | ErrorKind::Pool, _) => PyOSError::new_err(message),
        _ => ArgumentError::new_err(message),
    }
}
