//! Lowers the vector IR to AVX2 or AVX-512 code, as one function.
//!
//! [`select`] and [`memory`] choose among the [`instructions`], [`registers`] places the values, and [`assembler`] encodes
//! the result. A mask is a vector whose lanes are all ones or all zeros. AVX-512's own mask registers only pass a
//! predicate from one instruction to the next.

#![forbid(unsafe_code)]

mod assembler;
mod instructions;
mod memory;
mod registers;
mod select;
mod usage;

use super::native::Code;
use super::vector::ir::VectorCode;

/// The code's vectors have 32 or 64 bytes.
pub(super) fn compile(code: &VectorCode) -> Result<Code, iced_x86::IcedError> {
    registers::assemble(&select::select(code))
}
