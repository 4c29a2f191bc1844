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

use crate::ir::{Module, reference};
use crate::plan::Diagnostic;
use crate::tensor::Tensor;

type Result<T> = std::result::Result<T, Diagnostic>;

/// Reads a program in any form, which is recognised by its content. The module has been verified.
pub(crate) fn import(bytes: &[u8]) -> std::result::Result<Module, Vec<Diagnostic>> {
    let text = String::from_utf8_lossy(bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes));
    translate::translate(&text::parse(&text).map_err(|fault| vec![fault])?)
}

/// Runs a program, in any form, on the reference interpreter. It is the oracle of the tests, and not a stable interface.
///
/// # Errors
///
/// With a line for each fault, if the program cannot be read or run.
#[doc(hidden)]
pub fn evaluate_reference(program: &[u8], arguments: &[Tensor]) -> std::result::Result<Vec<Tensor>, String> {
    let results =
        import(program).and_then(|module| reference::evaluate(&module, arguments).map_err(|fault| vec![fault]));
    results.map_err(|faults| faults.iter().map(|fault| format!("{fault}\n")).collect())
}
