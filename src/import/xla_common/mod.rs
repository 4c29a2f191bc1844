//! What the readers of StableHLO and of XLA's HLO share. An importer of any other format needs none of it.
//!
//! They all build the tree of [`syntax`], which is shaped like MLIR, with its [`location`]s and [`sharding`]s. The two
//! text forms also have one lexer, [`cursor`], and one way to read a constant, [`literal`].

pub(super) mod cursor;
pub(super) mod literal;
pub(super) mod location;
pub(super) mod sharding;
pub(super) mod syntax;

use crate::diagnostic::limits::MOST_NESTING;
use crate::diagnostic::{Diagnostic, Limit};

/// How far a reader recurses. A module, a function and an attribute take a few levels beyond those of the regions.
pub(super) const MAX_DEPTH: usize = MOST_NESTING + 8;

/// How many parts an attribute or a type may have, once those that it shares are written out.
pub(super) const MAX_NODES: usize = 1 << 20;

pub(super) fn too_deep(subject: &str) -> String {
    Limit::Nesting.refusal_at_most(format_args!("{subject} more than {MAX_DEPTH} levels deep"))
}

/// Adds a hint to a syntax error if the text leaves braces open. A file that was cut in the middle of a word would
/// otherwise be blamed for that word.
pub(super) fn suspect_truncation(mut fault: Diagnostic, text: &str) -> Diagnostic {
    if text.matches('{').count() > text.matches('}').count() && !fault.message.contains("truncated") {
        fault.message += ". The file ends with braces open: it may be truncated";
    }
    fault
}
