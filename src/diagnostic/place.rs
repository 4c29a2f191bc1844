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
    /// The named scopes and the functions that it is in, from the outermost, a line each.
    pub stack: Option<Arc<str>>,
}

/// The innermost names of a longer stack are dropped, so that a small program cannot make its places large.
#[cfg(feature = "compiler")]
const MAX_STACK_BYTES: usize = 1 << 10;

impl Place {
    pub(crate) fn stack(&self) -> impl Iterator<Item = &str> {
        self.stack.iter().flat_map(|stack| stack.lines())
    }

    /// A value for [`Self::stack`], from names that start with the outermost.
    #[cfg(feature = "compiler")]
    pub(crate) fn stack_of<'a>(names: impl IntoIterator<Item = &'a str>) -> Option<Arc<str>> {
        let mut stack = String::new();
        for name in names.into_iter().filter(|name| !name.is_empty()) {
            if stack.len() + name.len() >= MAX_STACK_BYTES {
                break;
            }
            stack.extend(name.chars().map(|c| if c.is_control() { ' ' } else { c }).chain(['\n']));
        }
        (!stack.is_empty()).then(|| stack.into())
    }

    /// The line and column in the program's text, and the place in the exported code, as far as they are known.
    pub(crate) fn location(&self) -> Option<String> {
        match self {
            Self { line: 0, source, .. } => source.as_deref().map(str::to_owned),
            Self { line, column, source: None, .. } => Some(format!("{line}:{column}")),
            Self { line, column, source: Some(source), .. } => Some(format!("{line}:{column} (from {source})")),
        }
    }
}
