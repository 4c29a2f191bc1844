//! A compiler made of named phases, which can stop after any of them.

use std::fmt;
use std::sync::Arc;

use super::{Compiler, Topology};
use crate::compiler::{self, Compiled, PHASES};
use crate::runtime::load::program::ProgramBody;
use crate::runtime::loading;
use crate::stack::Deep;
use crate::{CompileOptions, Error, ErrorKind, Executable, Pool, Program};

type Validate = dyn Fn(&Program) -> Result<(), Error> + Send + Sync;
type Transform = dyn Fn(Program, &CompileOptions) -> Result<Program, Error> + Send + Sync;

#[derive(Clone)]
struct Phase {
    name: String,
    validate: Arc<Validate>,
    transform: Arc<Transform>,
}

/// An ordered list of named phases, each of which checks a partial program and then replaces it.
///
/// As a [`Compiler`] it runs the phases after the last that the program has been through, and links the result.
#[derive(Clone, Default)]
pub struct PhaseCompiler {
    phases: Vec<Phase>,
}

impl PhaseCompiler {
    /// A compiler with no phases.
    pub fn new() -> Self {
        Self::default()
    }

    /// Our own pipeline. Its phases may be left out, except `inline` and `lower`, but not reordered.
    pub fn standard() -> Self {
        let phase = |(index, phase): (usize, &compiler::Phase)| Phase {
            name: phase.name.to_owned(),
            validate: Arc::new(move |program| validate_standard(index, program)),
            transform: Arc::new(move |program, options| loading(|| run_standard(index, program, options))),
        };
        Self { phases: PHASES.iter().enumerate().map(phase).collect() }
    }

    /// Adds a phase at the end. `validate` says whether a program is fit for `transform`.
    ///
    /// # Errors
    ///
    /// If the name is empty or taken.
    pub fn register(
        &mut self,
        name: &str,
        validate: impl Fn(&Program) -> Result<(), Error> + Send + Sync + 'static,
        transform: impl Fn(Program, &CompileOptions) -> Result<Program, Error> + Send + Sync + 'static,
    ) -> Result<&mut Self, Error> {
        self.insert(self.phases.len(), name, Arc::new(validate), Arc::new(transform))
    }

    /// Adds a phase just before the one named `next`.
    ///
    /// # Errors
    ///
    /// If the name is empty or taken, or there is no phase `next`.
    pub fn register_before(
        &mut self,
        next: &str,
        name: &str,
        validate: impl Fn(&Program) -> Result<(), Error> + Send + Sync + 'static,
        transform: impl Fn(Program, &CompileOptions) -> Result<Program, Error> + Send + Sync + 'static,
    ) -> Result<&mut Self, Error> {
        self.insert(self.position(next)?, name, Arc::new(validate), Arc::new(transform))
    }

    fn insert(
        &mut self,
        at: usize,
        name: &str,
        validate: Arc<Validate>,
        transform: Arc<Transform>,
    ) -> Result<&mut Self, Error> {
        if name.is_empty() {
            return Err(Error::argument("a phase needs a name"));
        }
        if self.position(name).is_ok() {
            return Err(Error::new(ErrorKind::AlreadyExists, format!("there is already a phase `{name}`")));
        }
        self.phases.insert(at, Phase { name: name.to_owned(), validate, transform });
        Ok(self)
    }

    /// The names of the phases, in order.
    pub fn phase_names(&self) -> Vec<&str> {
        self.phases.iter().map(|phase| phase.name.as_str()).collect()
    }

    fn position(&self, name: &str) -> Result<usize, Error> {
        self.phases.iter().position(|phase| phase.name == name).ok_or_else(|| {
            let known = self.phase_names().join(", ");
            Error::new(ErrorKind::NotFound, format!("there is no phase `{name}`: the phases are {known}"))
        })
    }

    /// Runs these phases in the order given, repeats included. No phases gives the program back.
    ///
    /// # Errors
    ///
    /// If a name is unknown, which is found before anything runs, or a phase refuses the program or fails.
    pub fn run(&self, program: Program, phases: &[&str], options: &CompileOptions) -> Result<Program, Error> {
        let positions = phases.iter().map(|name| self.position(name)).collect::<Result<Vec<_>, _>>()?;
        positions.into_iter().try_fold(program, |program, position| self.phases[position].run(program, options))
    }

    /// Runs the phases after the last of them that the program has been through.
    ///
    /// # Errors
    ///
    /// If a phase refuses the program or fails.
    pub fn resume(&self, program: Program, options: &CompileOptions) -> Result<Program, Error> {
        let next =
            self.phases.iter().rposition(|phase| program.phases.contains(&phase.name)).map_or(0, |last| last + 1);
        self.phases[next..].iter().try_fold(program, |program, phase| phase.run(program, options))
    }
}

impl Phase {
    fn run(&self, program: Program, options: &CompileOptions) -> Result<Program, Error> {
        let program = program.close(options)?;
        (self.validate)(&program)?;
        // A phase may return a program that it has parsed afresh, which has been through none of our own passes.
        let mut own: Vec<_> = program.phases.iter().filter(|name| standard_index(name).is_none()).cloned().collect();
        let mut program = (self.transform)(program, options)?;
        own.retain(|name| !program.phases.contains(name));
        program.phases.splice(..0, own);
        program.phases.push(self.name.clone());
        Ok(program)
    }
}

impl Compiler for PhaseCompiler {
    /// The pool makes no difference: an executable gives the same bits on every pool.
    fn compile(
        &self,
        program: Program,
        topology: &dyn Topology,
        options: &CompileOptions,
        _: Option<&Pool>,
    ) -> Result<Executable, Error> {
        let executable = self.resume(program, options)?.compile(options)?;
        match (executable.device_count(), topology.devices().len()) {
            (needed, present) if needed <= present => Ok(executable),
            (needed, present) => {
                Err(Error::argument(format!("the program needs {needed} devices, but the topology has {present}")))
            }
        }
    }
}

impl fmt::Debug for PhaseCompiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PhaseCompiler").field(&self.phase_names()).finish()
    }
}

pub(in crate::runtime) fn finish_standard_phases(program: Program, options: &CompileOptions) -> Result<Program, Error> {
    PhaseCompiler::standard().resume(program.close(options)?, options)
}

fn standard_index(name: &str) -> Option<usize> {
    PHASES.iter().position(|phase| phase.name == name)
}

/// The passes say for themselves whether they take a module or a plan.
fn validate_standard(index: usize, program: &Program) -> Result<(), Error> {
    let problem = match program.phases.iter().filter_map(|name| standard_index(name)).max() {
        None if index > 0 => format!("needs the phase `{}` first", PHASES[0].name),
        Some(latest) if latest > index => format!("cannot run after the phase `{}`", PHASES[latest].name),
        Some(latest) if latest == index && matches!(*program.body, ProgramBody::Plan(..)) => {
            "cannot run twice".to_owned()
        }
        _ => return Ok(()),
    };
    Err(Error::argument(format!("the phase `{}` {problem}", PHASES[index].name)))
}

fn run_standard(index: usize, mut program: Program, options: &CompileOptions) -> Result<Program, Error> {
    // The first phase puts the frozen values in, so the later ones must see those whatever options they are given.
    if !program.phases.iter().any(|name| name == PHASES[0].name) && matches!(*program.body, ProgramBody::Module(_)) {
        program.frozen = options.frozen_inputs(&program.signature())?;
    }
    program.apply_port_options(options)?;
    let input = match program.body.into_inner() {
        ProgramBody::Open(_) => unreachable!("a program is closed before each phase"),
        ProgramBody::Module(module) => compiler::Program::Module(module),
        ProgramBody::Plan(plan, warnings) => compiler::Program::Plan(Compiled { plan, warnings }),
        ProgramBody::Other { format, .. } => {
            return Err(Error::argument(format!(
                "the phase `{}` cannot read the format `{format}`",
                PHASES[index].name
            )));
        }
    };
    match (PHASES[index].run)(input, &options.for_passes(program.frozen.clone(), program.limits)) {
        Ok(compiler::Program::Module(module)) => {
            Ok(Program { body: Deep::new(ProgramBody::Module(module)), ..program })
        }
        Ok(compiler::Program::Plan(Compiled { plan, warnings })) => {
            Ok(Program { body: Deep::new(ProgramBody::Plan(plan, warnings)), frozen: Vec::new(), ..program })
        }
        Err(problems) => Err(Error::program(program.file, problems)),
    }
}
