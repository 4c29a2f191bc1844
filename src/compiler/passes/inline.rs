//! Flattens a module into one function, and settles its frozen arguments and Python callbacks.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::compiler::Options;
use crate::diagnostic::{Diagnostic, Place};
use crate::ir::{Block, Emitter, Function, FunctionId, Instruction, Module, Op, Value, Values};
use crate::ops::{Alias, External};

/// Verifying has bounded the size and the depth of the result.
pub(in crate::compiler) fn inline(module: Module, options: &Options) -> Result<Module, Vec<Diagnostic>> {
    let main = &module.functions[module.main.index()];
    let mut inliner =
        Inliner { module: &module, options, out: Emitter::default(), errors: Vec::new(), warnings: Vec::new() };
    let body = inliner.main(main).map_err(|error| vec![error])?;
    let Inliner { out, mut errors, mut warnings, .. } = inliner;
    if !errors.is_empty() {
        errors.dedup();
        return Err(errors);
    }
    warnings.sort_by_key(|warning| (warning.place.line, warning.place.column));
    warnings.dedup();
    let warnings = [module.warnings, warnings].concat();
    Ok(Module { functions: vec![out.finish(&main.name, body)], main: FunctionId(0), warnings, ..module })
}

struct Inliner<'m> {
    module: &'m Module,
    options: &'m Options,
    out: Emitter,
    errors: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
}

/// One call of one function.
struct Frame<'m> {
    source: &'m Function,
    renamed: Vec<Value>,
    /// The place of the call.
    caller: Place,
    /// What each stack of the function's own becomes within the caller's.
    stacks: FxHashMap<Option<Arc<str>>, Option<Arc<str>>>,
}

impl<'m> Frame<'m> {
    fn new(source: &'m Function, arguments: &[Value], caller: Place) -> Self {
        let mut frame =
            Self { source, renamed: vec![Value(0); source.values.len()], caller, stacks: FxHashMap::default() };
        frame.bind(&source.body.parameters, arguments);
        frame
    }

    /// The place of one of the function's instructions in this call.
    fn place(&mut self, own: &Place) -> Place {
        let Self { caller, stacks, .. } = self;
        let joined = || Place::stack_of(caller.stack().chain(own.stack()));
        let stack = if caller.stack.is_none() {
            own.stack.clone()
        } else {
            stacks.entry(own.stack.clone()).or_insert_with(joined).clone()
        };
        Place { source: own.source.clone().or_else(|| caller.source.clone()), stack, ..*own }
    }

    fn bind(&mut self, old: &[Value], new: &[Value]) {
        old.iter().zip(new).for_each(|(old, &new)| self.renamed[old.index()] = new);
    }

    fn get<List: FromIterator<Value>>(&self, old: &[Value]) -> List {
        old.iter().map(|value| self.renamed[value.index()]).collect()
    }
}

impl<'m> Inliner<'m> {
    fn main(&mut self, main: &'m Function) -> Result<Block, Diagnostic> {
        let parameters: Vec<Value> = self.fresh(main, &main.body.parameters);
        let mut arguments = parameters.clone();
        for (number, tensor) in &self.options.frozen {
            let Some(argument) = arguments.get_mut(*number) else {
                let count = parameters.len();
                return Err(Diagnostic::new(format!("cannot freeze argument {number}: the program has {count}")));
            };
            let (expected, found) = (self.out.shape(*argument).clone(), tensor.shape());
            if expected != *found {
                return Err(Diagnostic::new(format!("frozen argument {number}: expected {expected}, found {found}")));
            }
            *argument = self.out.one(Op::Constant(tensor.clone()), &[], expected);
        }
        let results = self.copy(&main.body, &mut Frame::new(main, &arguments, Place::default()), false);
        Ok(Block { parameters, instructions: self.out.close_block(0), results })
    }

    fn fresh<List: FromIterator<Value>>(&mut self, source: &Function, old: &[Value]) -> List {
        old.iter().map(|&value| self.out.parameter(source.shape(value).clone())).collect()
    }

    /// Copies a block's instructions to the open block, and returns its results.
    fn copy(&mut self, block: &'m Block, frame: &mut Frame<'m>, in_branch: bool) -> Vec<Value> {
        for instruction in &block.instructions {
            let inner = in_branch || instruction.op == Op::Case;
            let mut operands: Values = frame.get(&instruction.operands);
            let op = match instruction.op {
                Op::Call(callee) => {
                    let callee = &self.module.functions[callee.index()];
                    let mut call = Frame::new(callee, &operands, frame.place(&instruction.place));
                    let results = self.copy(&callee.body, &mut call, inner);
                    frame.bind(&instruction.results, &results);
                    continue;
                }
                Op::Callback { index, ref aliases } => {
                    match self.settle_callback(index, aliases, instruction, in_branch) {
                        Some(op) => op,
                        None => continue,
                    }
                }
                ref op => op.clone(),
            };
            if matches!(op, Op::Fail { .. }) {
                operands.clear();
            }
            let mut regions = Vec::new();
            for region in &instruction.regions {
                let (parameters, start): (Vec<_>, _) =
                    (self.fresh(frame.source, &region.parameters), self.out.open_block());
                frame.bind(&region.parameters, &parameters);
                let results = self.copy(region, frame, inner);
                regions.push(Block { parameters, instructions: self.out.close_block(start), results });
            }
            let results: Values = self.fresh(frame.source, &instruction.results);
            frame.bind(&instruction.results, &results);
            self.out.keep(Instruction { op, operands, results, regions, place: frame.place(&instruction.place) });
        }
        frame.get(&block.results)
    }

    /// What takes the place of a Python callback, if anything does.
    fn settle_callback(
        &mut self,
        index: u64,
        aliases: &[Alias],
        callback: &Instruction,
        in_branch: bool,
    ) -> Option<Op> {
        if let Some((_, target)) = self.options.callbacks.iter().find(|(bound, _)| *bound == index) {
            let attributes = Alias::attribute(aliases).into_iter().collect();
            let op = Box::new(External::CustomCall { target: target.clone(), attributes, convention: None });
            return Some(Op::External { op, ordered: true });
        }
        if self.options.drop_callbacks && callback.results.is_empty() {
            return None;
        }
        if in_branch {
            let message = format!("Python callback {index} is in a branch; a run that reaches it ends with an error");
            self.warnings.push(Diagnostic::at(&callback.place, message));
        } else {
            let advice = if callback.results.is_empty() { ", drop the callbacks that return nothing," } else { "" };
            let message = format!(
                "Python callback {index} cannot run without Python: bind a Rust handler to it{advice} or remove it from \
                 the function"
            );
            self.errors.push(Diagnostic::at(&callback.place, message));
        }
        Some(Op::Fail {
            message: format!("reached Python callback {index}, which usually means a failed run-time check"),
        })
    }
}
