//! Checks everything that later passes take for granted.
//!
//! Each value is defined once, before its uses and in their scope. Operands, results, regions and attributes fit
//! their op. No function calls itself. Nesting, tensors and the size of the inlined program are within their limits.

mod indexing;
mod library;
mod ops;

use super::{Block, Donation, Function, FunctionId, Instruction, Module, Op, Value, ensure, weight};
use crate::Limits;
use crate::diagnostic::Diagnostic;
use crate::diagnostic::limits::MAX_DEVICES;
use crate::ops::{are_dimensions, list};

type Result<T = ()> = std::result::Result<T, Diagnostic>;

/// Lists every fault of a module, which may hold anything at all.
pub(crate) fn verify(module: &Module, limits: &Limits) -> std::result::Result<(), Vec<Diagnostic>> {
    let mut faults = Vec::new();
    // Calls look at their callees' signatures, so those must be readable first.
    for function in &module.functions {
        let ends = function.body.parameters.iter().chain(&function.body.results);
        if ends.into_iter().any(|value| value.index() >= function.values.len()) {
            return Err(vec![Diagnostic::new(format!(
                "`{}` takes or returns a value that does not exist",
                function.name
            ))]);
        }
    }
    signature(module).map_err(|fault| vec![fault])?;
    for function in &module.functions {
        let mut scopes = Scopes {
            module,
            limits,
            function,
            states: vec![Visibility::Unseen; function.values.len()],
            faults: &mut faults,
        };
        if let Err(fault) = scopes.block(&function.body, 0) {
            faults.push(fault);
        }
    }
    if faults.is_empty() {
        let mut calls = CallGraph { module, limits, extents: vec![None; module.functions.len()] };
        for id in 0..module.functions.len() {
            calls.function(FunctionId(id as u32), 0).map_err(|fault| vec![fault])?;
        }
    }
    if faults.is_empty() { Ok(()) } else { Err(faults) }
}

/// Checks one instruction against the rules of its op, without the contents of its regions.
#[cfg(feature = "onnx")]
pub(super) fn verify_instruction(module: &Module, function: &Function, instruction: &Instruction) -> Result {
    ops::check(module, function, instruction)
}

fn signature(module: &Module) -> Result {
    let devices = module.devices.replicas.saturating_mul(module.devices.partitions);
    ensure!((1..=MAX_DEVICES).contains(&devices), "a program must run on 1 to {MAX_DEVICES} devices, not {devices}");
    let main = module.functions.get(module.main.index()).ok_or_else(|| Diagnostic::new("there is no main function"))?;
    let Block { parameters, results, .. } = &main.body;
    ensure!(
        module.parameters.len() == parameters.len() && module.result_names.len() == results.len(),
        "the module does not describe each argument and result of its main function once"
    );
    let mut taken = vec![false; results.len()];
    for (position, (parameter, &value)) in module.parameters.iter().zip(parameters).enumerate() {
        if let Some(Donation::ToResult(result) | Donation::FedBy { result, .. }) = parameter.donation {
            let fits = results.get(result).is_some_and(|&result| main.shape(result) == main.shape(value));
            ensure!(fits, "argument {position} is donated to result {result}, which does not have its shape");
            ensure!(!std::mem::replace(&mut taken[result], true), "two arguments are donated to result {result}");
        }
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Visibility {
    Unseen,
    Visible,
    OutOfScope,
}

struct Scopes<'a> {
    module: &'a Module,
    limits: &'a Limits,
    function: &'a Function,
    states: Vec<Visibility>,
    faults: &'a mut Vec<Diagnostic>,
}

impl Scopes<'_> {
    /// Records the faults of single instructions. A fault in the structure is returned, and ends the check.
    fn block(&mut self, block: &Block, depth: usize) -> Result {
        self.limits.admit_nesting(depth)?;
        self.define(&block.parameters)?;
        for instruction in &block.instructions {
            self.instruction(instruction, depth).map_err(|fault| fault.or_at(&instruction.place))?;
        }
        self.check_visible(&block.results)?;
        for value in block.instructions.iter().flat_map(|instruction| &instruction.results).chain(&block.parameters) {
            self.states[value.index()] = Visibility::OutOfScope;
        }
        Ok(())
    }

    fn instruction(&mut self, instruction: &Instruction, depth: usize) -> Result {
        self.check_visible(&instruction.operands)?;
        instruction.regions.iter().try_for_each(|region| self.block(region, depth + 1))?;
        self.define(&instruction.results)?;
        self.faults.extend(ops::check(self.module, self.function, instruction).err());
        Ok(())
    }

    fn define(&mut self, values: &[Value]) -> Result {
        for &value in values {
            ensure!(
                self.states.get(value.index()) == Some(&Visibility::Unseen),
                "value %{} cannot be defined here",
                value.0
            );
            self.limits.admit_shape(self.function.shape(value))?;
            self.states[value.index()] = Visibility::Visible;
        }
        Ok(())
    }

    fn check_visible(&self, values: &[Value]) -> Result {
        for value in values {
            ensure!(
                self.states.get(value.index()) == Some(&Visibility::Visible),
                "value %{} is not defined here",
                value.0
            );
        }
        Ok(())
    }
}

/// The size of a function or a block once its calls are inlined.
#[derive(Clone, Copy, Default)]
struct InlinedSize {
    instructions: usize,
    depth: usize,
}

struct CallGraph<'a> {
    module: &'a Module,
    limits: &'a Limits,
    /// `Some(None)` while a function is being measured.
    extents: Vec<Option<Option<InlinedSize>>>,
}

impl CallGraph<'_> {
    fn function(&mut self, id: FunctionId, depth: usize) -> Result<InlinedSize> {
        let function = &self.module.functions[id.index()];
        if let Some(known) = self.extents[id.index()] {
            return known
                .ok_or_else(|| Diagnostic::new(format!("`{}` calls itself: use a loop instead", function.name)));
        }
        self.extents[id.index()] = Some(None);
        let extent = self.block(&function.body, depth)?;
        self.extents[id.index()] = Some(Some(extent));
        Ok(extent)
    }

    fn block(&mut self, block: &Block, depth: usize) -> Result<InlinedSize> {
        let own = block.instructions.iter().map(Instruction::weight);
        let instructions = own.sum::<usize>() + weight(block.parameters.len() + block.results.len()) - 1;
        self.limits.admit_operations(instructions)?;
        let mut total = InlinedSize { instructions, depth: 0 };
        for instruction in &block.instructions {
            self.nested(instruction, depth, &mut total).map_err(|fault| fault.or_at(&instruction.place))?;
        }
        Ok(total)
    }

    fn nested(&mut self, instruction: &Instruction, depth: usize, total: &mut InlinedSize) -> Result {
        let limits = self.limits;
        let mut add = |inner: InlinedSize| {
            total.instructions += inner.instructions;
            total.depth = total.depth.max(inner.depth + 1);
            limits.admit_nesting(depth + total.depth)?;
            limits.admit_operations(total.instructions)
        };
        if let Op::Call(callee) = instruction.op {
            add(InlinedSize::default())?;
            add(self.function(callee, depth + 1)?)?;
        }
        instruction.regions.iter().try_for_each(|region| {
            add(InlinedSize::default())?;
            add(self.block(region, depth + 1)?)
        })
    }
}
