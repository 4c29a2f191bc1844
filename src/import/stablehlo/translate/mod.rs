//! Turns a syntax tree into the IR.
//!
//! [`walk`] goes through functions and regions, and [`dispatch`] sends each operation to the file for its family. Such
//! a file reads the op's attributes, and then emits one instruction or calls [`crate::ir::expand`]. Most need only the
//! emitter. What must be remembered from one op to the next is kept by [`bindings`], [`callees`], [`partitioning`],
//! [`platform`] and [`report`], each behind its own methods. [`polymorphic`] adds what symbolic dimensions need.

mod audit;
mod bindings;
mod callees;
mod calls;
mod census;
mod collective;
mod config;
mod custom_call;
mod dispatch;
mod elementwise;
mod handler;
mod indexing;
mod lapack;
mod layouts;
mod linalg;
mod movement;
mod node;
mod normalisation;
mod partitioning;
mod platform;
mod polymorphic;
mod precision;
mod products;
mod random;
mod regions;
mod report;
mod shard_map;
mod signature;
mod top_k;
mod walk;
mod window;

use self::callees::Symbols;
use self::census::Census;
use self::platform::Evidence;
use self::walk::Translation;
use crate::Limits;
use crate::diagnostic::Diagnostic;
use crate::import::faults::{alone, summarise};
use crate::import::xla_common::syntax::{Attribute, Operation, SyntaxTree};
use crate::import::{Imported, Options, Read, Reading};
use crate::ir::{Module, verify};
use crate::tensor::Shape;

/// No export is for more platforms than this.
const MOST_PLATFORMS: usize = 8;

/// `cpu` is the position of the CPU among the platforms that the program was exported for, if the file says.
pub(super) fn translate<'p>(program: &'p SyntaxTree<'p>, options: &'p Options, cpu: Option<usize>) -> Read {
    let top = Operation::default();
    let (header, contents) = parts(program, &top);
    let main = signature::entry_point(header, contents).map_err(alone)?;
    let function = contents.iter().rfind(|symbol| symbol.get("sym_name").and_then(Attribute::text) == Some(main));
    let interface =
        function.and_then(|function| polymorphic::interface::of(program, contents, name(header, main), function));
    let Some(interface) = interface else {
        return for_the_cpu(program, &options.limits, None, cpu).map(Reading::Module);
    };
    match interface.fix(options) {
        Ok(fixed) => for_the_cpu(program, &options.limits, Some(&fixed.shapes), cpu).map(Reading::Module),
        Err(faults) => Ok(Reading::Open(interface, faults)),
    }
}

/// Translates a program in a form that has no symbolic dimensions.
pub(in crate::import) fn translate_fixed<'p>(program: &'p SyntaxTree<'p>, limits: &'p Limits) -> Imported {
    for_the_cpu(program, limits, None, None)
}

/// The operation that holds a module's attributes, and the module's contents. `top` stands in if there is no such.
fn parts<'p>(program: &'p SyntaxTree<'p>, top: &'p Operation<'p>) -> (&'p Operation<'p>, &'p [Operation<'p>]) {
    match &program.operations[..] {
        [module] if module.kind == "module" => {
            (module, module.regions.first().map_or(&[][..], |body| &body.operations))
        }
        operations => (top, operations),
    }
}

fn name<'p>(header: &'p Operation<'p>, main: &'p str) -> &'p str {
    header.get("sym_name").and_then(Attribute::text).unwrap_or(main)
}

/// `arguments` are the shapes for a program that has symbolic dimensions.
fn for_the_cpu<'p>(
    program: &'p SyntaxTree<'p>,
    limits: &'p Limits,
    arguments: Option<&[Shape]>,
    cpu: Option<usize>,
) -> Imported {
    let attempt = |position| {
        let mut evidence = Evidence::default();
        (translate_for(program, limits, arguments, position, &mut evidence), evidence)
    };
    let first = attempt(cpu.unwrap_or(0));
    let Some(platforms) = first.1.platforms.filter(|_| cpu.is_none()) else { return first.0 };
    // The module does not name its platforms, so the CPU can be told only by the libraries that it calls.
    let attempts = std::iter::once(first).chain((1..platforms.min(MOST_PLATFORMS)).map(attempt));
    let mut candidates = attempts.filter(|(_, evidence)| evidence.calls_cpu);
    match (candidates.next(), candidates.next()) {
        (Some((only, _)), None) => only,
        _ => Err(vec![Diagnostic::new(
            "the program was exported for several platforms, and this form does not say which of them is the CPU: save \
             `Exported.serialize()`, which does, or export with `platforms=[\"cpu\"]`",
        )]),
    }
}

/// Translates the program for the platform at position `cpu`, and leaves in `evidence` what that showed.
fn translate_for<'p>(
    program: &'p SyntaxTree<'p>,
    limits: &'p Limits,
    arguments: Option<&[Shape]>,
    cpu: usize,
    evidence: &mut Evidence,
) -> Imported {
    let top = Operation::default();
    let (header, contents) = parts(program, &top);
    let symbols: Symbols<'_> =
        contents.iter().filter_map(|symbol| Some((symbol.get("sym_name")?.text()?, symbol))).collect();
    let mut translation = Translation::new(program, &symbols, signature::devices(header), limits);
    let main = signature::entry_point(header, contents).map_err(alone)?;
    let cpu = translation.callees.takes_platform(main).then_some(cpu as i64);
    let main_id = translation.callees.id(main, cpu).map_err(alone)?;
    let (mut functions, mut census) = (Vec::new(), Census::new(program, limits));
    if let Some(arguments) = arguments {
        translation.specialise(arguments);
        // Any function may be inlined, and so never reach the loop below.
        for function in contents.iter().filter(|symbol| symbol.kind == "func" && symbol.regions.len() == 1) {
            census.add(function).map_err(|fault| alone(fault.or_at(&translation.report.place(function))))?;
        }
        census = Census::new(program, limits);
    }
    // Only what the main function reaches is translated, so an unused decomposition costs nothing.
    while let Some((function, platform)) = translation.callees.get(functions.len()) {
        census.add(function).map_err(|fault| alone(fault.or_at(&translation.report.place(function))))?;
        functions.push(translation.function(function, platform));
    }
    let Translation { mut partitioning, mut report, platform, .. } = translation;
    if cpu.is_some() {
        *evidence = platform.evidence();
    }
    let (parameters, result_names) = signature::ports(program, contents, symbols[main], &mut report);
    audit::module(&mut partitioning, &mut report, header, contents);
    if let Err(fault) = partitioning.settle(header) {
        report.add_at(header, fault);
    }
    report.finish()?;
    let name = name(header, main).to_owned();
    let devices = partitioning.devices();
    let module = Module { name, functions, main: main_id, parameters, result_names, devices, warnings: Vec::new() };
    verify(&module, limits).map_err(summarise)?;
    Ok(module)
}
