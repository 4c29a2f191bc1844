//! The named phases that take a verified module to a plan.

#![forbid(unsafe_code)]

mod analysis;
mod lower;
mod passes;
mod plan_passes;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::Arc;

pub(crate) use self::passes::Evaluator;
use crate::Limits;
use crate::diagnostic::Diagnostic;
use crate::ir::{Function, Module};
use crate::plan::{Plan, Target};
use crate::tensor::Tensor;

#[derive(Clone, Debug)]
pub(crate) struct Options {
    /// Arguments whose values are fixed, by number.
    pub frozen: Vec<(usize, Arc<Tensor>)>,
    /// What folds constants. Without one they are left to each run.
    pub evaluator: Option<Evaluator>,
    pub target: Target,
    /// The custom-call target that stands in for a Python callback, by the callback's number.
    pub callbacks: Vec<(u64, String)>,
    /// Whether to leave out the other callbacks that return nothing.
    pub drop_callbacks: bool,
    pub limits: Limits,
}

#[derive(Clone, Debug)]
pub(crate) struct Compiled {
    pub plan: Plan,
    pub warnings: Vec<Diagnostic>,
}

/// What passes from one phase to the next.
#[derive(Clone, Debug)]
pub(crate) enum Program {
    Module(Module),
    Plan(Compiled),
}

type Outcome<T> = Result<T, Vec<Diagnostic>>;

pub(crate) struct Phase {
    pub name: &'static str,
    pub run: fn(Program, &Options) -> Outcome<Program>,
}

/// The pipeline, in order. Only `inline` and `lower` are needed for a plan that runs.
pub(crate) const PHASES: &[Phase] = &[
    Phase {
        name: "inline",
        run: |program, options| passes::inline(program.into_module()?, options).map(Program::Module),
    },
    Phase { name: "simplify", run: |program, options| program.map_main(|main| simplify(main, options)) },
    Phase { name: "weights", run: |program, options| program.map_main(|main| weights(main, options)) },
    Phase { name: "layout", run: |program, options| program.map_main(|main| layout(main, options)) },
    Phase { name: "tile", run: |program, options| program.map_main(|main| tile(main, options)) },
    Phase { name: "contract", run: |program, _| program.map_main(passes::contract) },
    Phase { name: "distribute", run: |program, options| program.map_main(|main| distribute(main, options)) },
    Phase { name: "batch", run: |program, _| program.map_main(passes::batch_maths) },
    Phase { name: "lower", run: |program, options| lower(program.into_module()?, options).map(Program::Plan) },
    Phase { name: "form-regions", run: |program, options| program.map_plan(plan_passes::form_regions, options.target) },
    // Running a plan is sound only if it passes the verifier, so the last phase never skips that.
    Phase {
        name: "assign-buffers",
        run: |program, options| program.map_plan(plan_passes::assign_buffers, options.target)?.verified(),
    },
];

fn simplify(function: &mut Function, options: &Options) -> Result<(), Diagnostic> {
    let folder = options.evaluator.map(|evaluator| passes::Folder::new(evaluator, options.target, options.limits));
    *function = passes::simplify(std::mem::take(function), folder)?;
    Ok(())
}

/// Runs a pass, and simplifies what it leaves if it says that it changed anything.
fn rewrite(
    function: &mut Function,
    options: &Options,
    pass: impl FnOnce(&mut Function) -> Result<bool, Diagnostic>,
) -> Result<(), Diagnostic> {
    if pass(function)? {
        simplify(function, options)?;
    }
    Ok(())
}

fn weights(function: &mut Function, options: &Options) -> Result<(), Diagnostic> {
    // Without folding, every run would work out the new weights.
    rewrite(function, options, |function| Ok(options.evaluator.is_some() && passes::fold_into_weights(function)?))
}

fn layout(function: &mut Function, options: &Options) -> Result<(), Diagnostic> {
    rewrite(function, options, passes::put_channels_last)?;
    rewrite(function, options, passes::put_batches_last)
}

fn tile(function: &mut Function, options: &Options) -> Result<(), Diagnostic> {
    rewrite(function, options, |function| passes::tile_attention(function, &options.limits))
}

fn distribute(function: &mut Function, options: &Options) -> Result<(), Diagnostic> {
    rewrite(function, options, |function| passes::distribute_loops(function, &options.limits))?;
    rewrite(function, options, |function| passes::cut_batched_loops(function, &options.limits))
}

fn lower(mut module: Module, options: &Options) -> Outcome<Compiled> {
    let main = &mut module.functions[module.main.index()];
    let lowered = passes::legalize(main)
        .and_then(|()| passes::spell_out_conversions(main))
        .and_then(|()| lower::lower_function(main, &module.parameters, &options.frozen, options.target));
    let mut plan = Plan { name: module.name, devices: module.devices, ..lowered.map_err(|error| vec![error])? };
    plan.signature.results.iter_mut().zip(module.result_names).for_each(|(port, name)| port.name = name);
    Ok(Compiled { plan, warnings: module.warnings })
}

impl Program {
    fn into_module(self) -> Outcome<Module> {
        match self {
            Self::Module(module) => Ok(module),
            Self::Plan(_) => Err(vec![Diagnostic::new("this phase cannot run after the phase `lower`")]),
        }
    }

    fn into_compiled(self) -> Outcome<Compiled> {
        match self {
            Self::Plan(compiled) => Ok(compiled),
            Self::Module(_) => Err(vec![Diagnostic::new("this phase cannot run before the phase `lower`")]),
        }
    }

    fn map_main(self, pass: impl FnOnce(&mut Function) -> Result<(), Diagnostic>) -> Outcome<Self> {
        let mut module = self.into_module()?;
        pass(&mut module.functions[module.main.index()]).map_err(|error| vec![error])?;
        Ok(Self::Module(module))
    }

    fn map_plan(self, pass: fn(Plan, Target) -> Plan, target: Target) -> Outcome<Self> {
        let Compiled { plan, warnings } = self.into_compiled()?;
        Ok(Self::Plan(Compiled { plan: pass(plan, target), warnings }))
    }

    fn verified(self) -> Outcome<Self> {
        let compiled = self.into_compiled()?;
        if let Err(mut problem) = crate::plan::verify(&compiled.plan) {
            problem.message = format!("the compiled plan is not safe to run: {}", problem.message);
            return Err(vec![problem]);
        }
        Ok(Self::Plan(compiled))
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Module(module) => module.fmt(f),
            Self::Plan(compiled) => compiled.plan.fmt(f),
        }
    }
}
