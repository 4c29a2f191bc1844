//! What phases can learn of a program, and a partial program as bytes.
//!
//! The bytes are a magic number, a CRC-32 of the rest, and the rest in postcard. They follow the compiler's internals,
//! so only the release that wrote them reads them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::diagnostic::Diagnostic;
use crate::plan::format;
use crate::runtime::load::program::ProgramBody;
use crate::stack::with_room;
use crate::tensor::{Shape, Tensor};
use crate::{Error, Limits, Program, ir};

pub(in crate::runtime) const MAGIC: &[u8] = b"\x89partial";

/// Postcard does not describe its data, so a module in another encoding could be misread as a different program. The
/// suffix tells apart builds that have one version number: raise it when a type of the IR changes between releases.
const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "+ir.3");

#[derive(Serialize, Deserialize)]
struct Contents<'a> {
    file: Option<&'a str>,
    phases: Vec<String>,
    dimensions: BTreeMap<String, usize>,
    frozen: Vec<(usize, Shape, &'a [u8])>,
    format: Format<'a>,
    body: &'a [u8],
}

#[derive(Serialize, Deserialize)]
enum Format<'a> {
    Module,
    Plan,
    Other(&'a str),
}

impl Program {
    /// A program in a format of your own, for a phase of your own to read.
    pub fn in_format(format: impl Into<String>, contents: impl Into<Vec<u8>>) -> Self {
        Self::new(None, ProgramBody::Other { format: format.into(), contents: contents.into() })
    }

    /// `module` before the phase `lower` and `plan` after it, or the name given to [`Self::in_format`]. A program
    /// that [is open](Self::is_open) says `open`, and becomes a module before its first phase.
    pub fn format(&self) -> &str {
        match &*self.body {
            ProgramBody::Open(_) => "open",
            ProgramBody::Module(_) => "module",
            ProgramBody::Plan(..) => "plan",
            ProgramBody::Other { format, .. } => format,
        }
    }

    /// The contents given to [`Self::in_format`].
    pub fn contents(&self) -> Option<&[u8]> {
        match &*self.body {
            ProgramBody::Other { contents, .. } => Some(contents),
            _ => None,
        }
    }

    /// The names of the phases that the program has been through, in order.
    pub fn phases(&self) -> &[String] {
        &self.phases
    }

    /// The program with its history, for [`Self::parse`] in the same release of this crate to resume. To keep a
    /// program for longer, save its executable. An open program has no history, and gives the bytes of its file.
    ///
    /// # Errors
    ///
    /// If the program is too large.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        let failed = |error: &dyn std::fmt::Display| Error::argument(format!("cannot serialise the program: {error}"));
        let mut encoded = Vec::new();
        let (format, body) = match &*self.body {
            ProgramBody::Open(open) => return Ok(open.to_bytes()),
            ProgramBody::Module(module) => {
                encoded = with_room(|| module.to_bytes());
                (Format::Module, &encoded)
            }
            ProgramBody::Plan(plan, warnings) => {
                with_room(|| format::write(plan, warnings, &mut encoded)).map_err(|error| failed(&error))?;
                (Format::Plan, &encoded)
            }
            ProgramBody::Other { format, contents } => (Format::Other(format), contents),
        };
        let frozen = self.frozen.iter().map(|(index, value)| (*index, value.shape().clone(), value.bytes())).collect();
        let (phases, dimensions) = (self.phases.clone(), self.dimensions.clone());
        let contents = Contents { file: self.file.as_deref(), phases, dimensions, frozen, format, body };
        let rest = postcard::to_stdvec(&(VERSION, contents)).map_err(|error| failed(&error))?;
        Ok([MAGIC, &crc32fast::hash(&rest).to_le_bytes(), &rest].concat())
    }
}

/// Reads what follows the magic number.
pub(in crate::runtime) fn decode(bytes: &[u8], limits: &Limits) -> Result<Program, Vec<Diagnostic>> {
    let damaged = || vec![Diagnostic::new("the partial program is truncated or damaged")];
    let intact = |(checksum, rest): &(&[u8; 4], &[u8])| u32::from_le_bytes(**checksum) == crc32fast::hash(rest);
    let (_, rest) = bytes.split_first_chunk().filter(intact).ok_or_else(damaged)?;
    let (version, rest) = postcard::take_from_bytes::<&str>(rest).map_err(|_| damaged())?;
    if version != VERSION {
        let message =
            format!("the partial program is from thunkrt {version}, and {VERSION} cannot resume it: compile it again");
        return Err(vec![Diagnostic::new(message)]);
    }
    let Contents { file, phases, dimensions, frozen, format, body } =
        postcard::from_bytes(rest).map_err(|_| damaged())?;
    let body = match format {
        Format::Module => ProgramBody::Module(ir::Module::from_bytes(body, limits)?),
        Format::Plan => {
            let (plan, warnings) =
                format::read(&mut &*body, body.len() as u64, limits).map_err(|problem| vec![problem])?;
            ProgramBody::Plan(plan, warnings)
        }
        Format::Other(format) => ProgramBody::Other { format: format.to_owned(), contents: body.to_vec() },
    };
    let program = Program { phases, dimensions, ..Program::new(file.map(Arc::from), body) };
    let signature = program.signature();
    let value = |(index, shape, bytes): (usize, Shape, &[u8])| {
        signature.check_input(index, &shape).ok()?;
        Some((index, Arc::new(Tensor::from_bytes(shape, bytes).ok()?)))
    };
    Ok(Program { frozen: frozen.into_iter().map(value).collect::<Option<_>>().ok_or_else(damaged)?, ..program })
}
