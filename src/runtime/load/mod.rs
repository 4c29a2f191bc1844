//! Reads a program in any form, and saves an executable.

#![forbid(unsafe_code)]

#[cfg(feature = "compiler")]
mod open;
pub(super) mod program;
mod saved;
