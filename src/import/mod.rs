//! Reads the forms in which programs are saved.
//!
//! Each reader produces the generic operations of [`syntax`], and [`translate`] alone turns those into the IR.

mod cursor;
mod literal;
mod location;
mod sharding;
mod syntax;
mod text;
mod translate;

use crate::ir::Module;
use crate::plan::Diagnostic;

type Result<T> = std::result::Result<T, Diagnostic>;

/// Reads a program in any form, which is recognised by its content. The module has been verified.
pub(crate) fn import(bytes: &[u8]) -> std::result::Result<Module, Vec<Diagnostic>> {
    let text = String::from_utf8_lossy(bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes));
    translate::translate(&text::parse(&text).map_err(|fault| vec![fault])?)
}
