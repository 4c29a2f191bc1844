//! Reads the forms in which programs are saved.
//!
//! Each reader produces the generic operations of [`syntax`], and [`translate`] alone turns those into the IR.

mod bytecode;
mod cursor;
mod exported;
mod hlo;
mod literal;
mod location;
mod sharding;
mod syntax;
mod text;
mod translate;

use std::borrow::Cow;

use self::exported::Exported;
use self::translate::translate;
use crate::diagnostic::limits::MOST_NESTING;
use crate::diagnostic::{Diagnostic, Limit, Limits};
use crate::ir::{Module, ensure};
#[cfg(feature = "test-oracle")]
use crate::{ir::reference, tensor::Tensor};

type Result<T> = std::result::Result<T, Diagnostic>;

/// How far a reader recurses. A module, a function and an attribute take a few levels beyond those of the regions.
const MAX_DEPTH: usize = MOST_NESTING + 8;

/// How many parts an attribute or a type may have, once those that it shares are written out.
const MAX_NODES: usize = 1 << 20;

fn too_deep(subject: &str) -> String {
    Limit::Nesting.refusal_at_most(format_args!("{subject} more than {MAX_DEPTH} levels deep"))
}

/// Reads a program in any form, which is recognised by its content. The module has been verified.
pub(crate) fn import(bytes: &[u8], limits: &Limits) -> std::result::Result<Module, Vec<Diagnostic>> {
    let alone = |fault| vec![fault];
    let from_bytecode =
        |bytes, cpu| translate(&bytecode::File::read(bytes).map_err(alone)?.program().map_err(alone)?, limits, cpu);
    if bytes.starts_with(bytecode::MAGIC) {
        return from_bytecode(bytes, None);
    }
    if exported::is_exported(bytes) {
        let exported = Exported::read(bytes).map_err(alone)?;
        let mut module = from_bytecode(exported.bytecode().map_err(alone)?, Some(exported.cpu().map_err(alone)?))?;
        return exported.restore_arguments(&mut module, limits).map(|()| module).map_err(alone);
    }
    let text = decode(bytes).map_err(alone)?;
    let program = if hlo::is_hlo(&text) { hlo::parse(&text) } else { text::parse(&text) };
    translate(&program.map_err(|fault| alone(suspect_truncation(fault, &text)))?, limits, None)
}

/// A cut in the middle of a word shows as some other fault, but it leaves braces open.
fn suspect_truncation(mut fault: Diagnostic, text: &str) -> Diagnostic {
    if text.matches('{').count() > text.matches('}').count() && !fault.message.contains("truncated") {
        fault.message += ". The file ends with braces open: it may be truncated";
    }
    fault
}

/// The text of a file, in UTF-8 or, as Windows PowerShell redirects it, in UTF-16 with a byte-order mark.
fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        Cow::Owned(String::from_utf16_lossy(&rest.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>()))
    };
    let text = match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        // The strict check is several times faster.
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

/// Runs a program, in any form, on the reference interpreter. It is the oracle of the tests, and not a stable interface.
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
