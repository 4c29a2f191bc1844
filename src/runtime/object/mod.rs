//! An executable as an object file: its code, its plan and its constants, for the system's linker.
//!
//! The file has one global symbol, an [`Object`]. That points to a saved executable, to the code of all its functions, and
//! to an index that says how to call each. It also names the parts of the runtime that the plan needs.

#[cfg(feature = "object")]
mod header;
#[cfg(feature = "ahead")]
mod load;
#[cfg(feature = "object")]
pub(super) mod write;

use serde::{Deserialize, Serialize};

use crate::codegen::{Entry, Linkage};

/// A program that `thunkrt compile --object` has made, and that is linked into this process.
///
/// Declare it as `unsafe extern "C" { safe static policy_object: thunkrt::Object; }`, which vouches that the symbol
/// comes from such a file, and pass it to [`Executable::from_object`](crate::Executable::from_object).
// Every version keeps this layout, so that it can refuse the objects of the others.
#[repr(C)]
pub struct Object {
    magic: [u8; 8],
    version: [u8; 24],
    saved: Section,
    index: Section,
    text: Section,
    /// The addresses of the parts' symbols.
    parts: Section,
}

/// Bytes that the process never changes or unmaps.
#[repr(C)]
struct Section {
    address: u64,
    len: u64,
}

const MAGIC: [u8; 8] = *b"thunkrto";

/// This version, padded with zeros.
fn version() -> [u8; 24] {
    std::array::from_fn(|at| env!("CARGO_PKG_VERSION").as_bytes().get(at).copied().unwrap_or(0))
}

/// The code for one instruction set. The index is a list of these.
#[derive(Serialize, Deserialize)]
struct Variant {
    isa: String,
    /// Each function with its offset in the text.
    entries: Vec<Entry<(usize, Linkage)>>,
}
