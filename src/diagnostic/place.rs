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

impl Place {
    /// The line and column in the program's text, and the place in the exported code, as far as they are known.
    pub(crate) fn location(&self) -> Option<String> {
        match self {
            Self { line: 0, source, .. } => source.as_deref().map(str::to_owned),
            Self { line, column, source: None } => Some(format!("{line}:{column}")),
            Self { line, column, source: Some(source) } => Some(format!("{line}:{column} (from {source})")),
        }
    }
}
