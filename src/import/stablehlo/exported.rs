//! The file that JAX's `Exported.serialize()` writes: a FlatBuffers table around portable bytecode.

use std::mem::take;

use crate::Limits;
use crate::diagnostic::Diagnostic;
use crate::import::Result;
use crate::import::xla_common::{MAX_DEPTH, MAX_NODES};
use crate::ir::{Module, Parameter, ensure};
use crate::tensor::{Dims, ElementType, Shape};

/// The newest version of the schema that is known.
const NEWEST_VERSION: usize = 13;

/// The newest of JAX's conventions for calling the module that is known.
const NEWEST_CONVENTION: usize = 10;

/// The positions of the fields of the table `Exported` in JAX's `serialization.fbs`.
///
/// The others make no difference. The module itself states the results (4, 5, 23), the devices (6, 18), the effects
/// (10, 11) and its global constants (16). Every device is given whole tensors, whatever their shardings (7, 8, 20, 21,
/// 24, 25). The rest are the function's name (1), its derivative (17) and the version of JAX (26).
mod field {
    pub const VERSION: usize = 0;
    pub const ARGUMENT_TREE: usize = 2;
    pub const ARGUMENTS: usize = 3;
    pub const PLATFORMS: usize = 9;
    pub const DISABLED_CHECKS: usize = 12;
    pub const MODULE: usize = 13;
    pub const CONVENTION: usize = 14;
    pub const KEPT_ARGUMENTS: usize = 15;
    pub const UNIQUE_TYPES: usize = 19;
    pub const ARGUMENT_TYPES: usize = 22;
    /// How many fields are known.
    pub const COUNT: usize = 27;
}

/// The kinds of a `PyTreeDef`'s node that matter here.
const LEAF: usize = 0;
const TUPLE: usize = 2;
const LIST: usize = 3;

/// The file starts with the small offset of its root table. No text starts with such bytes.
pub(in crate::import) fn is_exported(bytes: &[u8]) -> bool {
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

    /// The vtable of the table that is here: its own size, the table's size, and then the offset of each field.
    fn offsets(self) -> Result<Self> {
        let back = self.unsigned(4)? as i32 as isize;
        Ok(Self { position: self.position.checked_sub_signed(back).ok_or_else(damaged)?, ..self })
    }

    /// A field that is a number of `size` bytes.
    fn number(self, index: usize, size: usize) -> Result<usize> {
        self.field(index)?.map_or(Ok(0), |number| number.unsigned(size))
    }

    /// A field of the table that is here, unless it has its default value.
    fn field(self, index: usize) -> Result<Option<Self>> {
        let (offsets, entry) = (self.offsets()?, 4 + 2 * index);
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
        let version = self.0.number(field::VERSION, 2)?;
        let bytecode = self.0.field(field::MODULE)?.ok_or_else(damaged)?.blob()?;
        ensure!(
            version <= NEWEST_VERSION,
            "the file has version {version} of JAX's serialisation, which is newer than the {NEWEST_VERSION} that can \
             be read: update thunkrt, or save `mlir_module()` or `mlir_module_serialized` instead"
        );
        let convention = self.0.number(field::CONVENTION, 2)?;
        ensure!(
            convention <= NEWEST_CONVENTION,
            "the file's `calling_convention_version` is {convention}, which is newer than the {NEWEST_CONVENTION} that \
             is known: update thunkrt, or set `jax_export_calling_convention_version`"
        );
        for index in field::COUNT..self.0.offsets()?.unsigned(2)?.saturating_sub(4) / 2 {
            ensure!(
                self.0.field(index)?.is_none(),
                "the file has a field {index}, which is newer than those that are known: update thunkrt"
            );
        }
        Ok(bytecode)
    }

    /// The position of the CPU among the platforms that the function was exported for.
    pub fn cpu(&self) -> Result<usize> {
        let name = |platform: At<'a>| platform.blob().map(|name| String::from_utf8_lossy(&name[..name.len().min(32)]));
        let names = self.0.items(field::PLATFORMS, 4)?.into_iter().map(name).collect::<Result<Vec<_>>>()?;
        // The JAX plugin's platform is lowered as the CPU is.
        if let Some(position) = names.iter().position(|name| name == "cpu" || name == "thunkrt") {
            return Ok(position);
        }
        // With `DisabledSafetyCheck.platform()`, whose kind is 0, JAX runs the first platform's program anywhere.
        for check in self.0.items(field::DISABLED_CHECKS, 4)? {
            if check.follow()?.number(0, 1)? == 0 {
                return Ok(0);
            }
        }
        Err(Diagnostic::new(format!(
            "the function was exported for the `platforms` [{}], where it may compute something else than on the CPU: \
             export it with `platforms=[\"cpu\"]`",
            names.join(", ")
        )))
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
        if kept.len() < module.parameters.len()
            && let Some(tree) = self.0.field(field::ARGUMENT_TREE)?
        {
            name_unused(tree.follow()?, &kept, &mut module.parameters)?;
        }
        Ok(())
    }
}

/// Names the unused arguments, as far as the file allows. Its tree of `(args, kwargs)` has the keys of dictionaries but
/// not the names of Python's parameters, which are taken from the leaves that the module kept.
fn name_unused(tree: At<'_>, kept: &[usize], parameters: &mut [Parameter]) -> Result<()> {
    let (mut budget, mut next) = (16 * MAX_NODES, 0);
    for group in tree.items(1, 4)? {
        for (position, (key, argument)) in children(group.follow()?)?.into_iter().enumerate() {
            let mut paths = Vec::new();
            leaves(argument, Some(""), 0, &mut budget, &mut paths)?;
            let own = parameters.get_mut(next..next + paths.len()).ok_or_else(damaged)?;
            let from_sibling = paths.iter().zip(&*own).find_map(|(path, parameter)| {
                parameter.name.as_ref()?.strip_suffix(path.as_ref()?.as_str()).map(str::to_owned)
            });
            let keyword = key.and_then(|key| Some(key.strip_prefix("['")?.strip_suffix("']")?.to_owned()));
            let count = paths.len();
            let root = from_sibling.or(keyword);
            for (offset, (path, parameter)) in paths.into_iter().zip(own).enumerate() {
                if kept.binary_search(&(next + offset)).is_err() {
                    parameter.name = match (&root, path) {
                        (Some(root), Some(path)) => Some(format!("{root}{path}")),
                        (None, Some(path)) if !path.is_empty() => Some(format!("arg{position}{path}")),
                        _ => None,
                    };
                }
            }
            next += count;
        }
    }
    Ok(())
}

/// The children of a `PyTreeDef`, each with its step of a path. A registered class does not record its steps.
fn children<'a>(tree: At<'a>) -> Result<Vec<(Option<String>, At<'a>)>> {
    let (kind, keys) = (tree.number(0, 1)?, tree.items(2, 4)?);
    let child = |(position, child): (usize, At<'a>)| {
        let step = match (kind, keys.get(position)) {
            (TUPLE | LIST, _) => Some(format!("[{position}]")),
            (_, Some(key)) => {
                str::from_utf8(key.blob()?).ok().filter(|key| key.len() <= 256).map(|key| format!("['{key}']"))
            }
            _ => None,
        };
        Ok((step, child.follow()?))
    };
    tree.items(1, 4)?.into_iter().enumerate().map(child).collect()
}

/// Appends the path of each leaf. `budget` counts bytes and nodes, since a damaged file may share its subtrees.
fn leaves(
    tree: At<'_>,
    path: Option<&str>,
    depth: usize,
    budget: &mut usize,
    paths: &mut Vec<Option<String>>,
) -> Result<()> {
    *budget = budget.checked_sub(16 + path.map_or(0, str::len)).filter(|_| depth < MAX_DEPTH).ok_or_else(damaged)?;
    if tree.number(0, 1)? == LEAF {
        paths.push(path.map(str::to_owned));
    }
    for (step, child) in children(tree)? {
        let path = path.zip(step).map(|(path, step)| format!("{path}{step}"));
        leaves(child, path.as_deref(), depth + 1, budget, paths)?;
    }
    Ok(())
}

/// Reads an `AbstractValue`, whose fields 1 and 2 are its dimensions as text and the code of its type.
fn shape(value: At<'_>, limits: &Limits) -> Result<Shape> {
    use ElementType::*;
    let dimension = |item: At<'_>| {
        let len = str::from_utf8(item.blob()?).ok().and_then(|text| text.parse::<usize>().ok());
        len.ok_or_else(|| Diagnostic::new("dynamic shapes are not supported: export with fixed sizes"))
    };
    let mut dims = value.items(1, 4)?.into_iter().map(dimension).collect::<Result<Dims>>()?;
    let element = match value.number(2, 1)? {
        code @ 0..=14 => [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, F32, F64, C64, C128, BF16][code],
        code @ 15..=21 => [I4, U4, F8E4M3B11FNUZ, F8E4M3FN, F8E4M3FNUZ, F8E5M2, F8E5M2FNUZ][code - 15],
        code @ 23..=26 => [F8E4M3, F8E3M4, F8E8M0FNU, F4E2M1FN][code - 23],
        // JAX lowers `float0`, the tangent of an integer, to a predicate.
        22 => Bool,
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
