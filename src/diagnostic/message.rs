//! Problems in a program, and warnings about it.

use std::fmt;
use std::sync::Arc;

use super::Place;

/// A reason why a program cannot be loaded, or a warning about it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "compiler", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Diagnostic {
    pub place: Place,
    pub message: String,
    /// Whether memory ran out or a limit on bytes was passed. It is not saved, since it is false for every warning.
    #[cfg_attr(feature = "compiler", serde(skip))]
    pub is_memory: bool,
    #[cfg(feature = "compiler")]
    #[serde(skip)]
    pub cure: Option<Cure>,
}

/// An option that would put a fault right, so that the program is only open and need not be refused yet.
#[cfg(feature = "compiler")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cure {
    Sizes,
    #[cfg(feature = "onnx")]
    Freezing,
}

impl Diagnostic {
    pub(crate) fn at(place: &Place, message: impl Into<String>) -> Self {
        Self {
            place: place.clone(),
            message: message.into(),
            is_memory: false,
            #[cfg(feature = "compiler")]
            cure: None,
        }
    }

    #[cfg(feature = "compiler")]
    pub(crate) fn cured_by(self, cure: Cure) -> Self {
        Self { cure: Some(cure), ..self }
    }

    /// A message with no place yet.
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self::at(&Place::default(), message)
    }

    /// Gives the message this place, unless it has one.
    pub(crate) fn or_at(self, place: &Place) -> Self {
        if self.place == Place::default() { Self { place: place.clone(), ..self } } else { self }
    }

    /// Starts the message with what it is about.
    pub(crate) fn within(self, subject: fmt::Arguments<'_>) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.place.line != 0 {
            write!(f, "{}:{}: ", self.place.line, self.place.column)?;
        }
        f.write_str(&self.message)?;
        if let Some(source) = &self.place.source {
            write!(f, " (from {source})")?;
        }
        Ok(())
    }
}

/// Returns a [`Diagnostic`] with the formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::diagnostic::Diagnostic::new(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;

/// A problem in a program or a warning about it, with its place. It displays as `file:line:column: text`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    file: Option<Arc<str>>,
    diagnostic: Diagnostic,
}

impl Message {
    pub(crate) fn all(file: Option<Arc<str>>, diagnostics: Vec<Diagnostic>) -> Vec<Self> {
        diagnostics.into_iter().map(|diagnostic| Self { file: file.clone(), diagnostic }).collect()
    }

    pub(super) fn is_memory(&self) -> bool {
        self.diagnostic.is_memory
    }

    /// The name of the program's file, if it has one.
    pub fn file(&self) -> Option<&str> {
        self.file.as_deref()
    }

    /// The line of the program's text, counted from 1.
    pub fn line(&self) -> Option<u32> {
        Some(self.diagnostic.place.line).filter(|&line| line != 0)
    }

    /// The column in that line, counted from 1.
    pub fn column(&self) -> Option<u32> {
        self.line().map(|_| self.diagnostic.place.column)
    }

    /// The place in the code that was exported, such as `model.py:12:8`, if the program records it.
    pub fn source(&self) -> Option<&str> {
        self.diagnostic.place.source.as_deref()
    }

    /// What is wrong, without the place.
    pub fn text(&self) -> &str {
        &self.diagnostic.message
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(file) = &self.file {
            write!(f, "{file}:{}", if self.line().is_some() { "" } else { " " })?;
        }
        self.diagnostic.fmt(f)
    }
}
