//! The entry point: its devices, and the names and donations of its arguments.

use rustc_hash::FxHashMap;

use super::platform::takes_platform;
use super::report::Report;
use crate::diagnostic::Diagnostic;
use crate::import::Result;
use crate::import::xla_common::syntax::{Attribute, Operation, SyntaxTree, Type, ValueId};
use crate::ir::{Donation, Parameter, ensure};
use crate::ops::Devices;

pub(super) fn devices(module: &Operation<'_>) -> Devices {
    let count = |name| {
        module.get(name).map_or(1, |count| count.integer().and_then(|count| usize::try_from(count).ok()).unwrap_or(0))
    };
    Devices { replicas: count("mhlo.num_replicas"), partitions: count("mhlo.num_partitions") }
}

/// The function that HLO or the JAX plugin marks as the entry, or `main`, or else the only public function.
pub(super) fn entry_point<'p>(module: &'p Operation<'p>, contents: &'p [Operation<'p>]) -> Result<&'p str> {
    let text = |function: &'p Operation<'p>, name| function.get(name).and_then(Attribute::text);
    if let Some(entry) = text(module, "entry").or(text(module, "thunkrt.entry")) {
        return Ok(entry);
    }
    let functions = contents.iter().filter(|symbol| symbol.kind == "func");
    if functions.clone().any(|function| text(function, "sym_name") == Some("main")) {
        return Ok("main");
    }
    let public = functions.filter(|function| text(function, "sym_visibility") != Some("private"));
    match public.filter_map(|function| text(function, "sym_name")).collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        _ => Err(Diagnostic::new("the program has no function named `main`")),
    }
}

pub(super) fn returned_types<'p>(program: &'p SyntaxTree<'_>, function: &Operation<'_>) -> Vec<&'p Type> {
    let last = function.regions[0].operations.last();
    last.iter().flat_map(|last| &last.operands).map(|&value| program.type_of(value)).collect()
}

pub(super) fn check_returned_types(program: &SyntaxTree<'_>, function: &Operation<'_>) -> Result<()> {
    if let Some(Attribute::Type(Type::Function(signature))) = function.get("function_type") {
        let as_declared = returned_types(program, function).into_iter().eq(&signature.1);
        ensure!(as_declared, "the function does not return the types that it declares");
    }
    Ok(())
}

/// With symbolic dimensions, JAX's `main` hands its arguments on to another function, and only that one names them.
fn wrapped_names<'p>(
    program: &'p SyntaxTree<'p>,
    contents: &'p [Operation<'p>],
    main: &'p Operation<'p>,
) -> FxHashMap<ValueId, &'p str> {
    let find = |operations: &'p [Operation<'p>], attribute| {
        let is_wrapped = |name: &Attribute<'_>| name.text() == Some("_wrapped_jax_export_main");
        operations.iter().find(|operation| operation.get(attribute).is_some_and(is_wrapped))
    };
    let body = find(contents, "sym_name").and_then(|function| function.regions.first());
    let Some((body, call)) = body.zip(find(&main.regions[0].operations, "callee")) else { return FxHashMap::default() };
    let names = body.parameters.iter().map(|&(_, location)| program.locations.name(location?));
    call.operands.iter().zip(names).filter_map(|(&operand, name)| Some((operand, name?))).collect()
}

/// Describes each tensor that the main function takes, and names each that it returns.
pub(super) fn ports<'p>(
    program: &'p SyntaxTree<'p>,
    contents: &'p [Operation<'p>],
    main: &'p Operation<'p>,
    report: &mut Report<'_>,
) -> (Vec<Parameter>, Vec<Option<String>>) {
    let attribute = |list, position: usize, name| main.get(list)?.items().get(position)?.get(name);
    let (mut result_names, mut first_tensors) = (Vec::new(), Vec::new());
    for (position, type_) in returned_types(program, main).into_iter().enumerate() {
        let name = attribute("res_attrs", position, "jax.result_info").and_then(Attribute::text);
        let name = name.filter(|name| !name.is_empty() && type_.leaves() == 1).map(str::to_owned);
        first_tensors.push(result_names.len());
        result_names.extend(std::iter::repeat_n(name, type_.leaves()));
    }
    let (mut parameters, wrapped_names) = (Vec::new(), wrapped_names(program, contents, main));
    for (position, &(value, location)) in
        main.regions[0].parameters.iter().enumerate().skip(takes_platform(main).into())
    {
        let (type_, attribute) = (program.type_of(value), |name| attribute("arg_attrs", position, name));
        let is_set = |name| attribute(name).and_then(Attribute::integer) == Some(1);
        if is_set("jax.const") {
            report.add_at(main, Diagnostic::new(format!(
                    "argument {position} ({type_}) is marked `jax.const`: it is a weight that the function closed over, and \
                     `as_text()` left its values out. Save the program with `jax.export.export`, which keeps them, \
                     raise `jax_embedded_constants_max_bytes`, or pass the weight as an argument"
                )));
        }
        if is_set("hlo.added_by_jax") {
            report.add_at(
                main,
                Diagnostic::new(format!(
                    "`Arg_{position}` ({type_}) is not one of the function's own arguments, which have names: it is a \
                     weight that the function closed over, whose values `as_text()` left out, or the index of a \
                     platform. Save the program with `jax.export.export`, which keeps both, raise \
                     `jax_embedded_constants_max_bytes`, or pass the weight as an argument"
                )),
            );
        }
        if is_set("jax.platform_index") || attribute("jax.global_constant").is_some() {
            report.add_at(
                main,
                Diagnostic::new(format!(
                    "argument {position} selects a platform or gives a symbolic dimension: save the program with \
                     `jax.export`, for `platforms=[\"cpu\"]`"
                )),
            );
        }
        let name = attribute("jax.arg_info").and_then(Attribute::text).or_else(|| program.locations.name(location?));
        let name = name.or_else(|| wrapped_names.get(&value).copied());
        let result = attribute("tf.aliasing_output").and_then(Attribute::integer);
        let donation = match result.map(|result| first_tensors.get(result as usize)) {
            Some(first) => Some(Donation::ToResult(first.copied().unwrap_or(usize::MAX))),
            None => is_set("jax.buffer_donor").then_some(Donation::ToAny),
        };
        match type_ {
            Type::Tensor(_) | Type::Open(..) => parameters.push(Parameter { name: name.map(str::to_owned), donation }),
            _ => parameters.extend(std::iter::repeat_n(Parameter::default(), type_.leaves())),
        }
    }
    (parameters, result_names)
}
