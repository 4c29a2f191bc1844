//! Where an operation came from, and messages that point there.

use std::fmt;
use std::sync::Arc;

use crate::tensor::TensorError;
use crate::{Error, ErrorKind};

/// A position in a program's text, and in the user's source if the program records it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "compiler", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Place {
    /// Counted from 1. It is 0 where the program had no text.
    pub line: u32,
    pub column: u32,
    /// Such as `model.py:12:8`.
    pub source: Option<Arc<str>>,
}

/// The operation that a step computes, for traces and errors.
#[derive(Clone, Debug, Default)]
pub(crate) struct Origin {
    pub op: String,
    pub place: Place,
}

/// A reason why a program cannot be loaded, or a warning about it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "compiler", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Diagnostic {
    pub place: Place,
    pub message: String,
    /// Whether the fault is a want of memory, or of leave to use it. Only warnings are saved, and they never are.
    #[cfg_attr(feature = "compiler", serde(skip))]
    pub is_memory: bool,
}

impl Diagnostic {
    pub(crate) fn at(place: &Place, message: impl Into<String>) -> Self {
        Self { place: place.clone(), message: message.into(), is_memory: false }
    }

    /// A message with no place yet.
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self::at(&Place::default(), message)
    }

    /// Gives the message this place, unless it has one.
    pub(crate) fn or_at(self, place: &Place) -> Self {
        if self.place == Place::default() { Self { place: place.clone(), ..self } } else { self }
    }

    /// Says first what the fault is in.
    #[cfg(feature = "compiler")]
    pub(crate) fn within(self, subject: fmt::Arguments<'_>) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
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

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.place.line != 0 {
            write!(f, "{}:{}: ", self.place.line, self.place.column)?;
        }
        f.write_str(&self.message)?;
        self.place.source.iter().try_for_each(|source| write!(f, " (from {source})"))
    }
}
