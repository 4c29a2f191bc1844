//! The file that JAX's `Exported.serialize()` writes: a FlatBuffers table around portable bytecode.

use std::mem::take;

use super::Result;
use crate::Limits;
use crate::diagnostic::Diagnostic;
use crate::ir::{Module, Parameter, ensure};
use crate::tensor::{Dims, ElementType, Shape};

/// The newest version of the schema that is known.
const NEWEST_VERSION: usize = 13;

/// The positions of the fields of the table `Exported` in JAX's `serialization.fbs`.
mod field {
    pub const VERSION: usize = 0;
    pub const ARGUMENTS: usize = 3;
    pub const MODULE: usize = 13;
    pub const KEPT_ARGUMENTS: usize = 15;
    pub const UNIQUE_TYPES: usize = 19;
    pub const ARGUMENT_TYPES: usize = 22;
}

/// The file starts with the small offset of its root table. No text starts with such bytes.
pub(super) fn is_exported(bytes: &[u8]) -> bool {
    matches!(bytes, [offset @ 4..=252, 0, 0, 0, ..] if offset % 4 == 0)
}

fn damaged() -> Diagnostic {
    Diagnostic::new("this looks like the file of `Exported.serialize()`, but it is truncated or damaged")
}

/// A position in the file.
#[derive(Clone, Copy)]
struct At<'a> {
    file: &'a [u8],
    position: usize,
}

impl<'a> At<'a> {
    fn plus(self, offset: usize) -> Self {
        Self { position: self.position.saturating_add(offset), ..self }
    }

    fn bytes(self, len: usize) -> Result<&'a [u8]> {
        self.file.get(self.position..self.plus(len).position).ok_or_else(damaged)
    }

    fn unsigned(self, size: usize) -> Result<usize> {
        Ok(self.bytes(size)?.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte)))
    }

    fn follow(self) -> Result<Self> {
        Ok(self.plus(self.unsigned(4)?))
    }

    /// A field of the table that is here, unless it has its default value.
    fn field(self, index: usize) -> Result<Option<Self>> {
        let back = self.unsigned(4)? as i32 as isize;
        let offsets = Self { position: self.position.checked_sub_signed(back).ok_or_else(damaged)?, ..self };
        let entry = 4 + 2 * index;
        let offset = if entry < offsets.unsigned(2)? { offsets.plus(entry).unsigned(2)? } else { 0 };
        Ok((offset != 0).then(|| self.plus(offset)))
    }

    /// The items, of `size` bytes each, of a field that is a vector.
    fn items(self, index: usize, size: usize) -> Result<Vec<Self>> {
        let Some(vector) = self.field(index)?.map(Self::follow).transpose()? else { return Ok(Vec::new()) };
        let len = vector.plus(4).bytes(vector.unsigned(4)?.saturating_mul(size))?.len();
        Ok((0..len).step_by(size).map(|offset| vector.plus(4 + offset)).collect())
    }

    /// The string or the vector of bytes that the offset here points to.
    fn blob(self) -> Result<&'a [u8]> {
        let vector = self.follow()?;
        vector.plus(4).bytes(vector.unsigned(4)?)
    }
}

pub(super) struct Exported<'a>(At<'a>);

impl<'a> Exported<'a> {
    pub fn read(file: &'a [u8]) -> Result<Self> {
        At { file, position: 0 }.follow().map(Self)
    }

    pub fn bytecode(&self) -> Result<&'a [u8]> {
        let version = self.0.field(field::VERSION)?.map_or(Ok(0), |version| version.unsigned(2))?;
        let bytecode = self.0.field(field::MODULE)?.ok_or_else(damaged)?.blob()?;
        ensure!(
            version <= NEWEST_VERSION,
            "the file has version {version} of JAX's serialisation, which is newer than the {NEWEST_VERSION} that can \
             be read: update thunkrt, or save `mlir_module()` or `mlir_module_serialized` instead"
        );
        Ok(bytecode)
    }

    /// Gives the module back the arguments that JAX dropped as unused, so that it is called as the function was.
    pub fn restore_arguments(&self, module: &mut Module, limits: &Limits) -> Result<()> {
        let kept = self
            .0
            .items(field::KEPT_ARGUMENTS, 2)?
            .into_iter()
            .map(|item| item.unsigned(2))
            .collect::<Result<Vec<_>>>()?;
        let (unique, mut arguments) = (self.0.items(field::UNIQUE_TYPES, 4)?, self.0.items(field::ARGUMENTS, 4)?);
        if arguments.is_empty() {
            let find = |index: At<'_>| unique.get(index.unsigned(4)?).copied().ok_or_else(damaged);
            arguments = self.0.items(field::ARGUMENT_TYPES, 4)?.into_iter().map(find).collect::<Result<_>>()?;
        }
        if kept.len() != module.parameters.len()
            || !kept.is_sorted_by(|a, b| a < b)
            || kept.last() >= Some(&arguments.len())
        {
            return Err(damaged());
        }
        let main = &mut module.functions[module.main.index()];
        let mut used = take(&mut main.body.parameters).into_iter().zip(take(&mut module.parameters));
        for (position, argument) in arguments.into_iter().enumerate() {
            let advice = |fault: Diagnostic| fault.within(format_args!("unused argument {position}"));
            let (value, parameter) = match kept.binary_search(&position).ok().and_then(|_| used.next()) {
                Some(used) => used,
                None => (main.new_value(shape(argument.follow()?, limits).map_err(advice)?), Parameter::default()),
            };
            main.body.parameters.push(value);
            module.parameters.push(parameter);
        }
        Ok(())
    }
}

/// Reads an `AbstractValue`, whose fields 1 and 2 are its dimensions as text and the code of its type.
fn shape(value: At<'_>, limits: &Limits) -> Result<Shape> {
    use ElementType::*;
    let dimension = |item: At<'_>| {
        let len = str::from_utf8(item.blob()?).ok().and_then(|text| text.parse::<usize>().ok());
        len.ok_or_else(|| Diagnostic::new("dynamic shapes are not supported: export with fixed sizes"))
    };
    let mut dims = value.items(1, 4)?.into_iter().map(dimension).collect::<Result<Dims>>()?;
    let element = match value.field(2)?.map_or(Ok(0), |code| code.unsigned(1))? {
        code @ 0..=14 => [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, F32, F64, C64, C128, BF16][code],
        // A typed random key is stored as its words.
        code @ 27..=29 => {
            dims.push(if code == 27 { 2 } else { 4 });
            U32
        }
        _ => return Err(Diagnostic::new("its element type is not supported: leave it out of the function")),
    };
    let shape = Shape::new(element, &dims)?;
    limits.admit_shape(&shape).map(|()| shape)
}
