//! Turns generic operations into the IR: functions, regions and values here, and each family of ops in its own file.

mod audit;
mod census;
mod collective;
mod custom_call;
mod elementwise;
mod handler;
mod node;
mod normalisation;
mod ops;
mod platform;
mod precision;
mod random;
mod shard_map;
mod signature;
mod structured;

use rustc_hash::FxHashMap;

use self::census::Census;
use self::node::Node;
use self::platform::{Evidence, takes_platform};
use self::shard_map::Partitioning;
use super::Result;
use super::location::{LocationId, Sources};
use super::syntax::{Attribute, Operation, Program, Region, Type, ValueId};
use crate::Limits;
use crate::diagnostic::{Diagnostic, Place};
use crate::ir::{Block, Emitter, Function, FunctionId, Module, Value, Values, ensure, verify};
use crate::ops::Devices;
use crate::tensor::{ElementType, Shape};

const MAX_FAULTS: usize = 10_000;

/// No export is for more platforms than this.
const MOST_PLATFORMS: usize = 8;

type Translation = std::result::Result<Module, Vec<Diagnostic>>;

/// `cpu` is the position of the CPU among the platforms that the program was exported for, if the file says.
pub(super) fn translate<'p>(program: &'p Program<'p>, limits: &'p Limits, cpu: Option<usize>) -> Translation {
    let attempt = |position| {
        let mut evidence = Evidence::default();
        (translate_for(program, limits, position, &mut evidence), evidence)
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

fn translate_for<'p>(program: &'p Program<'p>, limits: &'p Limits, cpu: usize, evidence: &mut Evidence) -> Translation {
    let top = Operation::default();
    let (header, contents) = match &program.operations[..] {
        [module] if module.kind == "module" => {
            (module, module.regions.first().map_or(&[][..], |body| &body.operations))
        }
        operations => (&top, operations),
    };
    let mut translator = Translator {
        program,
        symbols: contents.iter().filter_map(|symbol| Some((symbol.get("sym_name")?.text()?, symbol))).collect(),
        sources: Sources::new(&program.locations),
        ids: FxHashMap::default(),
        queue: Vec::new(),
        emitter: Emitter::default(),
        values: vec![Values::new(); program.types.len()],
        devices: signature::devices(header),
        partitioning: Partitioning::default(),
        platform: None,
        evidence: Evidence::default(),
        limits,
        emitted: 0,
        faults: Vec::new(),
        needs: Vec::new(),
    };
    let main = signature::entry_point(header, contents).map_err(|fault| vec![fault])?;
    let cpu = translator.symbols.get(main).is_some_and(|main| takes_platform(main)).then_some(cpu as i64);
    translator.callee_for(main, cpu).map_err(|fault| vec![fault])?;
    let (mut functions, mut census) = (Vec::new(), Census::new(program, limits));
    // Only what the main function reaches is translated, so an unused decomposition costs nothing.
    while let Some(&(function, platform)) = translator.queue.get(functions.len()) {
        census.add(function).map_err(|fault| vec![fault.or_at(&translator.place(function))])?;
        functions.push(translator.function(function, platform));
    }
    if cpu.is_some() {
        *evidence = translator.evidence;
    }
    let (parameters, result_names) = translator.ports(translator.queue[0].0);
    translator.audit_module(header, contents);
    translator.settle_partitioning(header);
    if !translator.faults.is_empty() {
        return Err(summarise([translator.faults, translator.needs].concat()));
    }
    let name = header.get("sym_name").and_then(Attribute::text).unwrap_or(main).to_owned();
    let (main, devices) = (FunctionId(0), translator.devices);
    let module = Module { name, functions, main, parameters, result_names, devices, warnings: Vec::new() };
    verify(&module, limits).map_err(summarise)?;
    Ok(module)
}

/// Puts faults in the order of the text. A type spreads through a program, so only the first places of a message stay.
fn summarise(mut faults: Vec<Diagnostic>) -> Vec<Diagnostic> {
    const PLACES_SHOWN: usize = 5;
    faults.sort_by_key(|fault| (fault.place.line, fault.place.column));
    faults.dedup();
    let mut counts = FxHashMap::<String, (usize, usize)>::default();
    let mut shown = Vec::new();
    for fault in faults {
        let (count, last) = counts.entry(fault.message.clone()).or_default();
        *count += 1;
        if *count <= PLACES_SHOWN {
            *last = shown.len();
            shown.push(fault);
        }
    }
    for (count, last) in counts.into_values().filter(|(count, _)| *count > PLACES_SHOWN) {
        shown[last].message += &format!(" (and in {} more places)", count - PLACES_SHOWN);
    }
    shown
}

struct Translator<'p> {
    program: &'p Program<'p>,
    symbols: FxHashMap<&'p str, &'p Operation<'p>>,
    sources: Sources<'p>,
    ids: FxHashMap<(&'p str, Option<i64>), FunctionId>,
    /// The functions that have been called, by id, each with the position of the platform if it is given one.
    queue: Vec<(&'p Operation<'p>, Option<i64>)>,
    emitter: Emitter,
    /// The tensors that each value of the program is flattened into.
    values: Vec<Values>,
    devices: Devices,
    partitioning: Partitioning<'p>,
    /// The position of the platform, in a function that is given one.
    platform: Option<Value>,
    evidence: Evidence,
    limits: &'p Limits,
    /// The weight of the functions that are finished. Expanding an op can make it more than the census found.
    emitted: usize,
    faults: Vec<Diagnostic>,
    /// What linking will ask for. It is listed with the faults, if there are any, to save the user a second round.
    needs: Vec<Diagnostic>,
}

impl<'p> Translator<'p> {
    fn type_of(&self, value: ValueId) -> &'p Type {
        &self.program.types[value as usize]
    }

    fn place(&mut self, operation: &Operation<'_>) -> Place {
        let source = operation.location.and_then(|location| self.sources.get(location));
        Place { line: operation.line, column: operation.column, source }
    }

    fn fault(&mut self, fault: Diagnostic) {
        self.faults.push(fault.or_at(&self.emitter.place));
    }

    fn callee(&mut self, name: &'p str) -> Result<FunctionId> {
        self.callee_for(name, None)
    }

    /// With a `platform`, the function loses its first parameter to that constant.
    fn callee_for(&mut self, name: &'p str, platform: Option<i64>) -> Result<FunctionId> {
        let function = self.symbols.get(name).filter(|symbol| symbol.kind == "func" && symbol.regions.len() == 1);
        let function = *function.ok_or_else(|| Diagnostic::new(format!("the function `{name}` is not defined")))?;
        Ok(*self.ids.entry((name, platform)).or_insert_with(|| {
            self.queue.push((function, platform));
            FunctionId(self.queue.len() as u32 - 1)
        }))
    }

    fn function(&mut self, function: &'p Operation<'p>, platform: Option<i64>) -> Function {
        self.emitter.place = self.place(function);
        let body = self.body(function, platform).unwrap_or_else(|fault| {
            self.fault(fault);
            Block::default()
        });
        if let Err(fault) = self.check_returned_types(function).and_then(|()| self.audit(function)) {
            self.fault(fault);
        }
        let name = function.get("sym_name").and_then(Attribute::text).unwrap_or_default();
        self.emitted += self.emitter.weight;
        std::mem::take(&mut self.emitter).finish(name, body)
    }

    fn body(&mut self, function: &'p Operation<'p>, platform: Option<i64>) -> Result<Block> {
        let region = &function.regions[0];
        self.platform = None;
        let Some(position) = platform else { return self.block(region) };
        let constant = self.platform_constant(function, position)?;
        self.platform = Some(constant);
        let parameters = self.parameters(&region.parameters[1..]);
        let results = self.inline(region, &[&[constant], &parameters[..]].concat())?.into_vec();
        Ok(Block { parameters, instructions: self.emitter.close_block(0), results })
    }

    /// Ends the scope of a region's values, which a damaged file could use elsewhere.
    fn forget(&mut self, region: &Region<'_>) {
        let parameters = region.parameters.iter().map(|&(parameter, _)| parameter);
        for value in parameters.chain(region.operations.iter().flat_map(|operation| operation.results.clone())) {
            self.values[value as usize].clear();
        }
    }

    /// Appends the shapes of the tensors in a value. One that is refused stands as a scalar.
    fn flatten(&mut self, type_: &Type, shapes: &mut impl Extend<Shape>) -> bool {
        let refusal = match type_ {
            Type::Tensor(shape) => {
                // The verifier would find this too, but has no place to give for an argument.
                self.limits.admit_shape(shape).unwrap_or_else(|fault| self.fault(fault));
                shapes.extend([shape.clone()]);
                return true;
            }
            Type::Token => return true,
            Type::Tuple(members) => return members.iter().filter(|member| !self.flatten(member, shapes)).count() == 0,
            Type::Unsupported(message) => message.to_string(),
            other => format!("a value must be a tensor, a tuple or a token, not {other}"),
        };
        self.fault(Diagnostic::new(refusal));
        shapes.extend([Shape::scalar(ElementType::Bool)]);
        false
    }

    fn parameters(&mut self, declared: &[(ValueId, Option<LocationId>)]) -> Vec<Value> {
        let mut shapes = Vec::new();
        for &(parameter, _) in declared {
            self.flatten(self.type_of(parameter), &mut shapes);
        }
        shapes.into_iter().map(|shape| self.emitter.parameter(shape)).collect()
    }

    /// Translates a region into a block of its own.
    fn block(&mut self, region: &'p Region<'p>) -> Result<Block> {
        let parameters = self.parameters(&region.parameters);
        let block = self.block_on(region, &parameters)?;
        Ok(Block { parameters, ..block })
    }

    /// Translates a region into a block with no parameters, in which the region's stand for `arguments`.
    fn block_on(&mut self, region: &'p Region<'p>, arguments: &[Value]) -> Result<Block> {
        let start = self.emitter.open_block();
        let results = self.inline(region, arguments);
        let instructions = self.emitter.close_block(start);
        Ok(Block { parameters: Vec::new(), instructions, results: results?.into_vec() })
    }

    /// Translates a region into the open block, and returns its results.
    fn inline(&mut self, region: &'p Region<'p>, arguments: &[Value]) -> Result<Values> {
        let results = self.inline_in_scope(region, arguments);
        self.forget(region);
        results
    }

    fn inline_in_scope(&mut self, region: &'p Region<'p>, arguments: &[Value]) -> Result<Values> {
        self.bind(region.parameters.iter().map(|&(parameter, _)| parameter), arguments)?;
        let returns = |(last, _): &(&Operation<'_>, _)| matches!(last.kind, "return" | "sdy.return");
        let ending = region.operations.split_last().filter(returns);
        let (last, operations) =
            ending.ok_or_else(|| Diagnostic::new("a function or a region must end with a return"))?;
        let place = self.emitter.place.clone();
        let translated = operations.iter().try_for_each(|operation| self.operation(operation));
        self.emitter.place = place;
        translated.and_then(|()| self.audit(last)).and_then(|()| self.operands(last))
    }

    /// Makes values of the program stand for tensors, which must be of their types.
    fn bind(&mut self, values: impl Iterator<Item = ValueId>, mut tensors: &[Value]) -> Result<()> {
        for value in values {
            let type_ = self.type_of(value);
            ensure!(type_.leaves() <= tensors.len(), "it has more results or region arguments than it should");
            let own;
            (own, tensors) = tensors.split_at(type_.leaves());
            self.check_type(type_, &mut own.iter())?;
            self.values[value as usize] = Values::from_slice(own);
        }
        ensure!(tensors.is_empty(), "it has fewer results or region arguments than it should");
        Ok(())
    }

    fn check_type(&self, type_: &Type, tensors: &mut std::slice::Iter<'_, Value>) -> Result<()> {
        match type_ {
            Type::Token => {}
            Type::Tuple(members) => members.iter().try_for_each(|member| self.check_type(member, tensors))?,
            _ => {
                if let (Some(&tensor), Type::Tensor(stated)) = (tensors.next(), type_) {
                    let actual = self.emitter.shape(tensor);
                    ensure!(actual == stated, "it gives {actual} where the program says {stated}");
                }
            }
        }
        Ok(())
    }

    fn operands(&self, operation: &Operation<'_>) -> Result<Values> {
        let mut tensors = Values::new();
        for &operand in &operation.operands {
            let own = &self.values[operand as usize];
            ensure!(
                own.len() == self.type_of(operand).leaves(),
                "an operand of `{}` is not defined here",
                operation.name
            );
            tensors.extend_from_slice(own);
        }
        Ok(tensors)
    }

    /// Records the faults of an operation and goes on, so that all can be listed. An error means giving up.
    fn operation(&mut self, operation: &'p Operation<'p>) -> Result<()> {
        self.limits.admit_operations(self.emitted + self.emitter.weight)?;
        ensure!(self.faults.len() < MAX_FAULTS, "there are too many problems to list the rest");
        self.emitter.place = self.place(operation);
        let mut node = Node { operation, operands: self.operands(operation)?, shapes: Default::default() };
        let mut supported = !operation.operands.iter().any(|&operand| is_unsupported(self.type_of(operand)));
        for result in operation.results.clone() {
            supported &= self.flatten(self.type_of(result), &mut node.shapes);
        }
        if supported {
            let bound = self.op(&node).and_then(|results| self.bind(operation.results.clone(), &results));
            match bound.and_then(|()| self.audit(operation)) {
                Ok(()) => return Ok(()),
                Err(fault) => self.fault(fault.within(format_args!("`{}`", operation.name))),
            }
        }
        let stand_ins: Values = node.shapes.into_iter().map(|shape| self.emitter.parameter(shape)).collect();
        self.bind(operation.results.clone(), &stand_ins)
    }
}

fn is_unsupported(type_: &Type) -> bool {
    match type_ {
        Type::Tensor(_) | Type::Token => false,
        Type::Tuple(members) => members.iter().any(is_unsupported),
        _ => true,
    }
}
