//! Matches the arrays of data files with a program's arguments.
//!
//! Named arrays go to their arguments, and the others fill the remaining arguments in order.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use thunkrt::tensor::Tensor;
use thunkrt::{Limits, Program, Signature};

use crate::data::{self, Array};

/// A value for each argument that was given one.
pub type Inputs = Vec<Option<Arc<Tensor>>>;

/// An array, with where it came from.
struct Given {
    source: String,
    tensor: Tensor,
}

/// With `complete`, every argument that is not frozen must get a value.
pub fn bind(program: &Program, files: &[OsString], complete: bool, limits: &Limits) -> Result<Inputs> {
    let signature = &program.signature();
    let ports = signature.inputs();
    let names = Names::new(signature);
    let mut bound: Vec<Option<Given>> = ports.iter().map(|_| None).collect();
    let (mut positional, mut unknown) = (Vec::new(), Vec::new());
    for file in files {
        let (key, path) = split_key(file);
        let arrays = data::read(path, limits).with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(key.is_none() || arrays.len() == 1, "{}: expected one array, found {}", file.display(), arrays.len());
        let mut numbered = Vec::new();
        for Array { name, tensor } in arrays {
            let source = name.iter().fold(path.display().to_string(), |path, name| format!("{name} in {path}"));
            let given = Given { source, tensor };
            let number = match (key, &name) {
                (Some(key), _) => Some(argument(signature, key).with_context(|| file.display().to_string())?),
                (None, Some(name)) => names.find(name)?,
                (None, None) => None,
            };
            match (number, name.as_deref().map_or(Some(0), position_in_name)) {
                (Some(number), _) => match &bound[number] {
                    Some(first) => {
                        bail!("argument {number} is given twice: by {} and by {}", first.source, given.source)
                    }
                    None => bound[number] = Some(given),
                },
                (None, Some(position)) => numbered.push((position, given)),
                (None, None) => unknown.push(given.source),
            }
        }
        numbered.sort_by_key(|(position, _)| *position);
        for (expected, (position, given)) in numbered.into_iter().enumerate() {
            ensure!(position == expected, "expected arr_{expected}, found {}", given.source);
            positional.push(given);
        }
    }

    let mut open: Vec<_> = (0..ports.len()).filter(|&number| bound[number].is_none()).collect();
    let any_named = open.len() < ports.len() || !unknown.is_empty();
    if positional.len() != open.len() {
        open.retain(|&number| !ports[number].is_frozen());
    }
    // An export does not record the name of a Python parameter that is not used, so the name that is given for it matches nothing.
    if positional.is_empty() && !unknown.is_empty() {
        let unused = program.unused_inputs();
        open.retain(|number| unused.binary_search(number).is_err());
    }
    if positional.len() > open.len() || (complete && positional.len() < open.len()) {
        if !any_named && !files.is_empty() && open.len() == ports.len() {
            signature.check_input_count(positional.len()).context("wrong --inputs")?;
        }
        ensure!(positional.len() < open.len(), "{} has no argument left to go to", positional[open.len()].source);
        let advice = if files.is_empty() { "\nsave them with numpy.savez, and pass --inputs FILE" } else { "" };
        bail!("{}{advice}", missing_message(signature, &open[positional.len()..], &unknown));
    }
    if !unknown.is_empty() {
        eprintln!("warning: no argument matches {}", some_of(unknown));
    }
    open.into_iter().zip(positional).for_each(|(number, given)| bound[number] = Some(given));

    let check = |number: usize, Given { source, tensor }| {
        signature.check_input(number, tensor.shape()).context(source).map(|()| Arc::new(tensor))
    };
    bound.into_iter().enumerate().map(|(number, given)| given.map(|given| check(number, given)).transpose()).collect()
}

/// The argument that a user means by a number or a name.
pub fn argument(signature: &Signature, key: &str) -> Result<usize> {
    Ok(match (key.parse::<usize>(), Names::new(signature).find(key)?) {
        (Ok(number), _) | (_, Some(number)) => signature.input_index(number)?,
        _ => signature.input_index(key)?,
    })
}

/// Splits `NAME=FILE`, unless a file has the whole as its name.
fn split_key(file: &OsStr) -> (Option<&str>, &Path) {
    match file.to_str().and_then(|text| text.split_once('=')) {
        Some((key, path)) if !Path::new(file).exists() => (Some(key), Path::new(path)),
        _ => (None, Path::new(file)),
    }
}

/// `numpy.savez` calls its unnamed arrays `arr_0`, `arr_1` and so on.
fn position_in_name(name: &str) -> Option<usize> {
    name.strip_prefix("arr_").unwrap_or(name).parse().ok()
}

/// The arguments' names, each with its parts: JAX writes `params['dense'].w` where a checkpoint has `dense.w`.
struct Names<'a>(Vec<(usize, &'a str, Vec<&'a str>)>);

fn parts(name: &str) -> Vec<&str> {
    name.split(['[', ']', '\'', '"', '.', '/']).filter(|part| !part.is_empty()).collect()
}

impl<'a> Names<'a> {
    fn new(signature: &'a Signature) -> Self {
        let named = signature.inputs().iter().enumerate().filter_map(|(number, port)| Some((number, port.name()?)));
        Self(named.map(|(number, name)| (number, name, parts(name))).collect())
    }

    /// Tries the name as it is, then its parts, and then its parts as what follows the name of a Python parameter.
    fn find(&self, wanted: &str) -> Result<Option<usize>> {
        if let Some((number, ..)) = self.0.iter().find(|(_, name, _)| *name == wanted) {
            return Ok(Some(*number));
        }
        let wanted_parts = parts(wanted);
        if wanted_parts.is_empty() || position_in_name(wanted).is_some() {
            return Ok(None);
        }
        for skipped in [0, 1] {
            let mut found = self.0.iter().filter(|(.., parts)| parts.get(skipped..) == Some(&wanted_parts));
            match (found.next(), found.next()) {
                (Some((_, first, _)), Some((_, second, _))) => bail!("`{wanted}` could mean {first} or {second}"),
                (Some((number, ..)), None) => return Ok(Some(*number)),
                _ => {}
            }
        }
        Ok(None)
    }
}

fn missing_message(signature: &Signature, missing: &[usize], unknown: &[String]) -> String {
    let ports = signature.inputs();
    let describe = |&number: &usize| match (ports[number].name(), ports[number].shape()) {
        (Some(name), shape) => format!("argument {number} ({name}: {shape})"),
        (None, shape) => format!("argument {number} ({shape})"),
    };
    let mut message = format!("--inputs has no value for {}", some_of(missing.iter().map(describe).collect()));
    if !unknown.is_empty() {
        message += &format!("\nno argument matches {}", some_of(unknown.to_vec()));
        if ports.iter().all(|port| port.name().is_none()) {
            message += "\nthis program does not name its arguments: save them in order with numpy.savez(file, *arrays), \
                        or export it with jax.export or as_text(debug_info=True)";
        }
    }
    message
}

fn some_of(mut items: Vec<String>) -> String {
    const SHOWN: usize = 8;
    if items.len() > SHOWN + 1 {
        let rest = format!("and {} more", items.len() - SHOWN);
        items.splice(SHOWN.., [rest]);
    }
    items.join(", ")
}
