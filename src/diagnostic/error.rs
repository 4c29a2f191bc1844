//! What can go wrong when loading a program, building thunks or binding data.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use super::{Diagnostic, Message};
use crate::sched::{PoolError, RunError};
use crate::tensor::{ElementType, TensorError};

/// A failure outside a run, or a [`RunError`] converted by `?`.
///
/// Displaying it gives the whole message, with a line for each problem.
pub struct Error(Cause);

/// The broad class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file could not be read or written.
    Io,
    /// The program is malformed or unsupported. [`Error::messages`] lists the problems.
    Program,
    /// An input, an output or an option does not fit.
    Argument,
    /// A thunk or a sequence that was built by hand is invalid.
    Thunk,
    /// Nothing has the name that was asked for.
    NotFound,
    /// The name is taken.
    AlreadyExists,
    /// The thing asked for exists, but cannot be had now.
    Unavailable,
    /// Memory ran out, or something is past a [limit](crate::Limit) on bytes. If that is a part of a program,
    /// [`Error::messages`] says which.
    Memory,
    /// A pool could not be started.
    Pool,
    /// A run failed.
    Run,
}

enum Cause {
    Text(ErrorKind, String),
    Io(PathBuf, io::Error),
    Program(Vec<Message>),
    Port(Arc<str>, PortProblem),
    Tensor(TensorError),
    Pool(PoolError),
    Run(RunError),
}

/// What is wrong with a use of an input or an output. These can arise between runs, so making one allocates nothing.
#[derive(Clone, Copy)]
pub(crate) enum PortProblem {
    Type { expected: ElementType, found: ElementType },
    Length { unit: &'static str, expected: usize, found: usize },
    Misuse(&'static str),
    Unavailable(&'static str),
}

impl Error {
    /// An error of your own, for a thunk, a handler, a compiler or a phase to return.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Cause::Text(kind, message.into()))
    }

    pub(crate) fn thunk(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Thunk, message)
    }

    pub(crate) fn argument(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Argument, message)
    }

    pub(crate) fn io(path: &Path, error: io::Error) -> Self {
        Self(Cause::Io(path.to_owned(), error))
    }

    pub(crate) fn program(file: Option<Arc<str>>, diagnostics: Vec<Diagnostic>) -> Self {
        Self(Cause::Program(Message::all(file, diagnostics)))
    }

    pub(crate) fn port(label: &Arc<str>, problem: PortProblem) -> Self {
        Self(Cause::Port(label.clone(), problem))
    }

    /// The broad class of the error.
    pub fn kind(&self) -> ErrorKind {
        match &self.0 {
            Cause::Text(kind, _) => *kind,
            Cause::Io(..) => ErrorKind::Io,
            Cause::Program(messages) if messages.iter().all(Message::is_memory) => ErrorKind::Memory,
            Cause::Program(_) => ErrorKind::Program,
            Cause::Port(_, PortProblem::Unavailable(_)) => ErrorKind::Unavailable,
            Cause::Tensor(TensorError::TooLarge { .. } | TensorError::OutOfMemory { .. }) => ErrorKind::Memory,
            Cause::Port(..) | Cause::Tensor(_) => ErrorKind::Argument,
            Cause::Pool(_) => ErrorKind::Pool,
            Cause::Run(_) => ErrorKind::Run,
        }
    }

    /// Every problem found in a program that was refused. It is empty for other errors.
    pub fn messages(&self) -> &[Message] {
        match &self.0 {
            Cause::Program(messages) => messages,
            _ => &[],
        }
    }

    /// The failure of a run, if that is what this is.
    pub fn as_run_error(&self) -> Option<&RunError> {
        match &self.0 {
            Cause::Run(error) => Some(error),
            _ => None,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Cause::Text(_, message) => f.write_str(message),
            Cause::Io(path, error) => write!(f, "{}: {error}", path.display()),
            Cause::Program(messages) => {
                for (line, message) in messages.iter().enumerate() {
                    write!(f, "{}{message}", if line == 0 { "" } else { "\n" })?;
                }
                Ok(())
            }
            Cause::Port(label, PortProblem::Type { expected, found }) => {
                write!(f, "{label}: expected elements of {expected}, found {found}")
            }
            Cause::Port(label, PortProblem::Length { unit, expected, found }) => {
                write!(f, "{label}: expected {expected} {unit}, found {found}")
            }
            Cause::Port(label, PortProblem::Misuse(why) | PortProblem::Unavailable(why)) => write!(f, "{label} {why}"),
            Cause::Tensor(error) => error.fmt(f),
            Cause::Pool(error) => error.fmt(f),
            Cause::Run(error) => error.fmt(f),
        }
    }
}

impl fmt::Debug for Error {
    /// `unwrap` and `main` print this, so it is the message too.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for Error {}

impl From<TensorError> for Error {
    fn from(error: TensorError) -> Self {
        Self(Cause::Tensor(error))
    }
}

impl From<PoolError> for Error {
    fn from(error: PoolError) -> Self {
        Self(Cause::Pool(error))
    }
}

impl From<RunError> for Error {
    fn from(error: RunError) -> Self {
        Self(Cause::Run(error))
    }
}

impl From<Error> for RunError {
    /// Lets a task or a handler use `?` on a runner's errors. Unless the error came from a run, this allocates.
    fn from(error: Error) -> Self {
        match error.0 {
            Cause::Run(error) => error,
            other => Self::from_error(Error(other)),
        }
    }
}

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Self {
        Self { is_memory: error.kind() == ErrorKind::Memory, ..Self::new(error.to_string()) }
    }
}

impl From<TensorError> for Diagnostic {
    fn from(error: TensorError) -> Self {
        Error::from(error).into()
    }
}
