//! The error that ends a run.

#![forbid(unsafe_code)]

use std::any::Any;
use std::error::Error;
use std::fmt::{self, Write};
use std::sync::Arc;

use super::contain;

/// Why a run ended early.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RunErrorKind {
    /// A task returned an error.
    Failed,
    /// A task panicked.
    Panicked,
    /// The run was cancelled, or the run around it stopped.
    Cancelled,
    /// The deadline passed.
    DeadlineMissed,
    /// A completion handle was dropped unused.
    Abandoned,
    /// The run was given something that it cannot use, or a task reached for something that it did not declare.
    Invalid,
}

/// The error of a failed run: its kind, its cause and its place.
///
/// Only [`from_error`](Self::from_error) allocates, so a real-time task can fail with the other constructors.
pub struct RunError {
    kind: RunErrorKind,
    place: Option<Arc<str>>,
    cause: Cause,
}

enum Cause {
    Static(&'static str),
    Text(InlineText),
    Shared(Arc<str>),
    Source(Box<dyn Error + Send + Sync>),
}

struct InlineText {
    length: u8,
    bytes: [u8; Self::CAPACITY],
}

impl InlineText {
    const CAPACITY: usize = 94;
}

impl Write for InlineText {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let free = &mut self.bytes[usize::from(self.length)..];
        let fits = text.floor_char_boundary(free.len());
        free[..fits].copy_from_slice(&text.as_bytes()[..fits]);
        self.length += fits as u8;
        if fits == text.len() { Ok(()) } else { Err(fmt::Error) }
    }
}

impl RunError {
    /// A failure with a fixed message.
    pub const fn new(message: &'static str) -> Self {
        Self { kind: RunErrorKind::Failed, place: None, cause: Cause::Static(message) }
    }

    /// A failure whose message is formatted into the error itself, and cut at 94 bytes.
    pub fn formatted(message: fmt::Arguments<'_>) -> Self {
        let mut text = InlineText { length: 0, bytes: [0; InlineText::CAPACITY] };
        // An error only means that the message was cut.
        let _ = text.write_fmt(message);
        Self { kind: RunErrorKind::Failed, place: None, cause: Cause::Text(text) }
    }

    /// A failure with a message of any length that was prepared ahead.
    pub fn shared(message: Arc<str>) -> Self {
        Self { kind: RunErrorKind::Failed, place: None, cause: Cause::Shared(message) }
    }

    /// A failure caused by another error, which [`cause`](Self::cause) gives back. This allocates.
    pub fn from_error(error: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self { kind: RunErrorKind::Failed, place: None, cause: Cause::Source(error.into()) }
    }

    /// Names the place. A run puts the failing task's name on an error that has none.
    #[must_use]
    pub fn at(mut self, place: Arc<str>) -> Self {
        self.place = Some(place);
        self
    }

    /// Changes the kind, which starts as [`RunErrorKind::Failed`].
    #[must_use]
    pub fn with_kind(mut self, kind: RunErrorKind) -> Self {
        self.kind = kind;
        self
    }

    /// Why the run ended.
    pub fn kind(&self) -> RunErrorKind {
        self.kind
    }

    /// The name of the task that failed, if one did.
    pub fn place(&self) -> Option<&str> {
        self.place.as_deref()
    }

    /// The error given to [`from_error`](Self::from_error). Its message is part of this one's.
    pub fn cause(&self) -> Option<&(dyn Error + Send + Sync + 'static)> {
        match &self.cause {
            Cause::Source(source) => Some(&**source),
            _ => None,
        }
    }

    pub(super) fn or_at(mut self, place: impl FnOnce() -> Option<Arc<str>>) -> Self {
        self.place = self.place.or_else(place);
        self
    }

    pub(super) fn invalid(message: fmt::Arguments<'_>) -> Self {
        Self::formatted(message).with_kind(RunErrorKind::Invalid)
    }

    #[cold]
    pub(super) fn from_panic(payload: Box<dyn Any + Send>) -> Self {
        let error = match payload.downcast::<String>() {
            Ok(message) => Self::from_error(*message),
            Err(other) => {
                let message = other.downcast_ref().copied().unwrap_or("its payload is not text");
                contain(|| drop(other));
                Self::new(message)
            }
        };
        error.with_kind(RunErrorKind::Panicked)
    }
}

impl fmt::Display for RunError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.place {
            write!(formatter, "{place}: ")?;
        }
        if self.kind == RunErrorKind::Panicked {
            formatter.write_str("panicked: ")?;
        }
        match &self.cause {
            Cause::Static(message) => formatter.write_str(message),
            Cause::Text(text) => formatter.write_str(&String::from_utf8_lossy(&text.bytes[..usize::from(text.length)])),
            Cause::Shared(message) => formatter.write_str(message),
            Cause::Source(source) => source.fmt(formatter),
        }
    }
}

impl fmt::Debug for RunError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}({self})", self.kind)
    }
}

impl Error for RunError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.cause()?.source()
    }
}
