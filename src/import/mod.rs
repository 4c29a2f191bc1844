//! Reads the forms in which programs are saved, and writes each to the IR.
//!
//! [`read`] recognises the form. Each format has a folder, whose entry points return a verified module or a list of
//! faults. An importer emits instructions with [`crate::ir::Emitter`] and [`crate::ir::expand`], and keeps only the
//! reading of its own format.

#![forbid(unsafe_code)]

mod faults;
mod foreign;
mod formula;
mod hlo;
mod interface;
#[cfg(feature = "onnx")]
mod onnx;
mod options;
mod stablehlo;
mod xla_common;

use std::borrow::Cow;

pub(crate) use self::interface::{DeclaredPort, Interface};
#[cfg(feature = "onnx")]
pub(crate) use self::onnx::{is_onnx, read_lifting};
pub(crate) use self::options::Options;
#[cfg(feature = "onnx")]
use crate::diagnostic::Cure;
use crate::diagnostic::Diagnostic;
use crate::ir::{Module, ensure};
#[cfg(feature = "onnx")]
pub(crate) use crate::tensor::Dimension;
#[cfg(feature = "test-oracle")]
use crate::{ir::reference, tensor::Tensor};

type Result<T> = std::result::Result<T, Diagnostic>;

/// A verified module, or every fault that was found.
type Imported = std::result::Result<Module, Vec<Diagnostic>>;

/// How far a program can be read with the options that were given.
pub(crate) enum Reading {
    Module(Module),
    /// It needs sizes or frozen inputs. The faults say which.
    Open(Interface, Vec<Diagnostic>),
}

type Read = std::result::Result<Reading, Vec<Diagnostic>>;

/// Reads a program in any form, which is recognised by its content.
pub(crate) fn read(bytes: &[u8], options: &Options) -> Read {
    if let Some(refusal) = foreign::refusal(bytes) {
        return Err(faults::alone(Diagnostic::new(refusal)));
    }
    if stablehlo::is_bytecode(bytes) {
        return stablehlo::read_bytecode(bytes, options, None);
    }
    if stablehlo::is_exported(bytes) {
        return stablehlo::read_exported(bytes, options);
    }
    #[cfg(feature = "onnx")]
    if onnx::is_onnx(bytes) {
        return read_onnx(bytes, options);
    }
    let text = decode(bytes).map_err(faults::alone)?;
    match hlo::is_hlo(&text) {
        true => hlo::import(&text, &options.limits).map(Reading::Module),
        false => stablehlo::read_text(&text, options),
    }
}

#[cfg(feature = "onnx")]
fn read_onnx(bytes: &[u8], options: &Options) -> Read {
    let faults = match onnx::import(bytes, options) {
        Ok(module) => return Ok(Reading::Module(module)),
        Err(faults) => faults,
    };
    // Freezing an input can take a whole branch away, with whatever other faults it has.
    let is_open = faults.iter().all(|fault| fault.cure.is_some())
        || faults.iter().any(|fault| fault.cure == Some(Cure::Freezing));
    if is_open { Ok(Reading::Open(onnx::interface(bytes)?, faults)) } else { Err(faults) }
}

/// As [`read`], for a program that must not stay open.
pub(crate) fn import(bytes: &[u8], options: &Options) -> Imported {
    match read(bytes, options)? {
        Reading::Module(module) => Ok(module),
        Reading::Open(_, faults) => Err(faults),
    }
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
        "the file is not a program: expected ONNX, StableHLO or HLO text, portable bytecode, or the file of \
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
    let results = import(program, &Options::default())
        .and_then(|module| reference::evaluate(&module, arguments).map_err(|fault| vec![fault]));
    results.map_err(|faults| faults.iter().map(|fault| format!("{fault}\n")).collect())
}
