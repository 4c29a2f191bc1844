//! Reads the forms in which programs are saved, and writes each to the IR.
//!
//! [`import`] recognises the form. Each format has a folder, whose entry points return a verified module or a list of
//! faults. An importer emits instructions with [`crate::ir::Emitter`] and [`crate::ir::expand`], and keeps only the
//! reading of its own format.

#![forbid(unsafe_code)]

mod faults;
mod hlo;
mod interface;
mod options;
mod stablehlo;
mod xla_common;

use std::borrow::Cow;

pub(crate) use self::interface::{DeclaredPort, Dimension, Fixed, Interface};
pub(crate) use self::options::{Options, PortKey};
use crate::diagnostic::{Diagnostic, Limits};
use crate::ir::{Module, ensure};
#[cfg(feature = "test-oracle")]
use crate::{ir::reference, tensor::Tensor};

type Result<T> = std::result::Result<T, Diagnostic>;

/// A verified module, or every fault that was found.
type Imported = std::result::Result<Module, Vec<Diagnostic>>;

/// Reads a program in any form, which is recognised by its content.
pub(crate) fn import(bytes: &[u8], limits: &Limits) -> Imported {
    if stablehlo::is_bytecode(bytes) {
        return stablehlo::import_bytecode(bytes, limits, None);
    }
    if stablehlo::is_exported(bytes) {
        return stablehlo::import_exported(bytes, limits);
    }
    let text = decode(bytes).map_err(faults::alone)?;
    if hlo::is_hlo(&text) { hlo::import(&text, limits) } else { stablehlo::import_text(&text, limits) }
}

/// The text of a file, in UTF-8 or, as Windows PowerShell redirects it, in UTF-16 with a byte-order mark.
fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        Cow::Owned(String::from_utf16_lossy(&rest.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>()))
    };
    let text = match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        // `from_utf8` is several times faster than `from_utf8_lossy`, so it is tried first.
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => {
            str::from_utf8(rest).map_or_else(|_| String::from_utf8_lossy(rest), Cow::Borrowed)
        }
    };
    ensure!(!text.trim_start().is_empty(), "the file is empty");
    ensure!(
        !text.chars().take(64).any(|letter| letter.is_control() && !letter.is_whitespace()),
        "the file is not a program: expected StableHLO or HLO text, portable bytecode, or the file of \
         `Exported.serialize()`"
    );
    Ok(text)
}

/// Runs a program, in any form, on the reference interpreter. It is the oracle of the tests, and not a stable
/// interface.
///
/// # Errors
///
/// With a line for each fault, if the program cannot be read or run.
#[cfg(feature = "test-oracle")]
#[doc(hidden)]
pub fn evaluate_reference(program: &[u8], arguments: &[Tensor]) -> std::result::Result<Vec<Tensor>, String> {
    let results = import(program, &Limits::new())
        .and_then(|module| reference::evaluate(&module, arguments).map_err(|fault| vec![fault]));
    results.map_err(|faults| faults.iter().map(|fault| format!("{fault}\n")).collect())
}
