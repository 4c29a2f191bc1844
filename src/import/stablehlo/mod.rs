//! StableHLO, as MLIR's [`text`], as portable [`bytecode`], and inside JAX's [`exported`] file.
//!
//! The readers only parse: each builds a syntax tree. [`translate()`] alone gives the ops their meaning, in the IR.

mod bytecode;
mod exported;
pub(super) mod text;
mod translate;

use self::exported::Exported;
pub(super) use self::exported::is_exported;
pub(super) use self::translate::translate;
use super::Imported;
use super::faults::alone;
use super::xla_common::suspect_truncation;
use crate::Limits;

pub(super) fn is_bytecode(bytes: &[u8]) -> bool {
    bytes.starts_with(bytecode::MAGIC)
}

pub(super) fn import_text(text: &str, limits: &Limits) -> Imported {
    let program = text::parse(text).map_err(|fault| alone(suspect_truncation(fault, text)))?;
    translate(&program, limits, None)
}

/// `cpu` is as for [`translate()`].
pub(super) fn import_bytecode(bytes: &[u8], limits: &Limits, cpu: Option<usize>) -> Imported {
    let file = bytecode::File::read(bytes).map_err(alone)?;
    translate(&file.program().map_err(alone)?, limits, cpu)
}

pub(super) fn import_exported(bytes: &[u8], limits: &Limits) -> Imported {
    let exported = Exported::read(bytes).map_err(alone)?;
    let (bytecode, cpu) = (exported.bytecode().map_err(alone)?, exported.cpu().map_err(alone)?);
    let mut module = import_bytecode(bytecode, limits, Some(cpu))?;
    exported.restore_arguments(&mut module, limits).map_err(alone)?;
    Ok(module)
}
