//! Matches the arrays of data files, and the values that are typed, with a program's arguments.
//!
//! Named arrays go to their arguments, and the others fill the remaining arguments in order.

use std::ffi::OsString;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use thunkrt::tensor::Tensor;
use thunkrt::{ErrorKind, Limits, Program, Signature};

use crate::input::{Given, Input, describe};

/// A value for each argument that was given one.
pub type Inputs = Vec<Option<Arc<Tensor>>>;

/// With `complete`, every argument that is neither frozen nor fed back must get a value. `fed` are those that
/// the command line feeds back.
pub fn bind(program: &Program, files: &[OsString], complete: bool, fed: &[usize], limits: &Limits) -> Result<Inputs> {
    let signature = &program.signature();
    let ports = signature.inputs();
    let is_needed =
        |number: usize| !(ports[number].is_frozen() || ports[number].fed_by().is_some() || fed.contains(&number));
    let mut bound: Vec<Option<Given<'_>>> = ports.iter().map(|_| None).collect();
    let (mut positional, mut unknown) = (Vec::new(), Vec::new());
    for file in files {
        let input = Input::parse(file);
        let mut numbered = Vec::new();
        for (name, given) in input.read(file, limits)? {
            let number = match (input.key, &name) {
                (Some(key), _) => Some(signature.input_index(key).with_context(|| file.display().to_string())?),
                (None, Some(name)) if given.is_other() => named(signature, name).unwrap_or(None),
                (None, Some(name)) => named(signature, name)?,
                (None, None) => None,
            };
            match (number, name.as_deref().map_or(Some(0), position_in_name)) {
                (Some(number), _) => match &bound[number] {
                    Some(_) if given.is_other() => {}
                    Some(first) if !first.is_other() => {
                        bail!("argument {number} is given twice: by {} and by {}", first.source, given.source)
                    }
                    _ => bound[number] = Some(given),
                },
                (None, Some(position)) => numbered.push((position, given)),
                (None, None) if given.is_other() => {}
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
    let needed = open.iter().filter(|&&number| !ports[number].is_frozen()).count();
    while positional.len() > needed && positional.last().is_some_and(Given::is_other) {
        positional.pop();
    }
    if positional.len() != open.len() {
        open.retain(|&number| !ports[number].is_frozen());
    }
    if positional.len() < open.len() {
        open.retain(|&number| is_needed(number));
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

    let bound = bound.into_iter().enumerate();
    bound.map(|(number, given)| given.map(|given| given.into_argument(signature, number)).transpose()).collect()
}

/// The argument that an array's name means. Some ONNX models have numbers for names, and those come before positions.
fn named(signature: &Signature, name: &str) -> Result<Option<usize>> {
    let exact = signature.inputs().iter().position(|port| port.name() == Some(name));
    if exact.is_some() || position_in_name(name).is_some() {
        return Ok(exact);
    }
    match signature.input_index(name) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        found => Ok(Some(found?)),
    }
}

/// `numpy.savez` calls its unnamed arrays `arr_0`, `arr_1` and so on.
fn position_in_name(name: &str) -> Option<usize> {
    name.strip_prefix("arr_").unwrap_or(name).parse().ok()
}

fn missing_message(signature: &Signature, missing: &[usize], unknown: &[String]) -> String {
    let ports = signature.inputs();
    let missing = missing.iter().map(|&number| describe(signature, number));
    let mut message = format!("--inputs has no value for {}", some_of(missing.collect()));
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
