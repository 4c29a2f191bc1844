//! Reads a program in any form, and saves an executable.

#![forbid(unsafe_code)]

pub(super) mod program;
mod saved;
