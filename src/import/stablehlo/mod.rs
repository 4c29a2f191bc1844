//! StableHLO, as MLIR's [`text`], as portable [`bytecode`], and inside JAX's [`exported`] file.
//!
//! The readers only parse: each builds a syntax tree. [`translate()`] alone gives the ops their meaning, in the IR.

mod bytecode;
mod exported;
pub(super) mod text;
mod translate;

use self::exported::Exported;
pub(super) use self::exported::is_exported;
use self::translate::translate;
pub(super) use self::translate::translate_fixed;
use super::faults::alone;
use super::xla_common::suspect_truncation;
use super::{Options, Read, Reading};

pub(super) fn is_bytecode(bytes: &[u8]) -> bool {
    bytes.starts_with(bytecode::MAGIC)
}

pub(super) fn read_text(text: &str, options: &Options) -> Read {
    let program = text::parse(text).map_err(|fault| alone(suspect_truncation(fault, text)))?;
    translate(&program, options, None)
}

/// `cpu` is as for [`translate()`].
pub(super) fn read_bytecode(bytes: &[u8], options: &Options, cpu: Option<usize>) -> Read {
    let file = bytecode::File::read(bytes).map_err(alone)?;
    translate(&file.program().map_err(alone)?, options, cpu)
}

pub(super) fn read_exported(bytes: &[u8], options: &Options) -> Read {
    let exported = Exported::read(bytes).map_err(alone)?;
    let (bytecode, cpu) = (exported.bytecode().map_err(alone)?, exported.cpu().map_err(alone)?);
    let mut reading = read_bytecode(bytecode, options, Some(cpu))?;
    // JAX drops no argument of a function that has symbolic dimensions.
    if let Reading::Module(module) = &mut reading {
        exported.restore_arguments(module, &options.limits).map_err(alone)?;
    }
    Ok(reading)
}
