//! Instruction sets: which ones this CPU has, and the vector operations that differ between them.

mod isa;

pub use isa::{Isa, IsaError};
