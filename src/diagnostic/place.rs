//! Where in a program something is.

use std::sync::Arc;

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
