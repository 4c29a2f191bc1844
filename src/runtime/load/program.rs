//! A program that has been read but not yet linked.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashSet;

#[cfg(feature = "compiler")]
use super::open::OpenProgram;
use crate::diagnostic::{Diagnostic, PortProblem};
#[cfg(feature = "compiler")]
use crate::ir;
use crate::plan::{Plan, format};
#[cfg(feature = "compiler")]
use crate::runtime::compile::partial;
use crate::runtime::link::linked::signature_of;
use crate::runtime::link::plan::{Backing, link};
use crate::runtime::loading;
use crate::runtime::{CompileOptions, Executable, Signature};
use crate::stack::{Deep, with_room};
use crate::tensor::{Allocation, AllocationKind, Shape};
use crate::{Error, Limits};

/// A program at any point between parsing and linking. It displays as its operations, or as its plan once lowered.
#[derive(Clone)]
pub struct Program {
    pub(in crate::runtime) file: Option<Arc<str>>,
    pub(in crate::runtime) body: Deep<ProgramBody>,
    pub(in crate::runtime) limits: Limits,
    /// The lengths that its named dimensions were fixed to, so that later phases can be given the same options.
    pub(in crate::runtime) dimensions: BTreeMap<String, usize>,
    #[cfg(feature = "compiler")]
    pub(in crate::runtime) phases: Vec<String>,
    /// The inputs that the first phase has put into a module.
    #[cfg(feature = "compiler")]
    pub(in crate::runtime) frozen: Vec<(usize, Arc<crate::tensor::Tensor>)>,
}

#[derive(Clone)]
pub(in crate::runtime) enum ProgramBody {
    #[cfg(feature = "compiler")]
    Open(Arc<OpenProgram>),
    #[cfg(feature = "compiler")]
    Module(ir::Module),
    Plan(Plan, Vec<Diagnostic>),
    /// For a phase of the user's.
    #[cfg(feature = "compiler")]
    Other {
        format: String,
        contents: Vec<u8>,
    },
}

impl Program {
    /// Reads a file that holds a program in any form. The form is recognised by its content.
    ///
    /// A program whose shapes [are open](Self::is_open) is checked further when it is compiled.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or the program is malformed or unsupported.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::read_with(path, Limits::new())
    }

    /// As [`Self::read`], under other limits than the defaults. They hold when it is compiled too.
    ///
    /// # Errors
    ///
    /// Also if the program is past a limit.
    pub fn read_with(path: impl AsRef<Path>, limits: Limits) -> Result<Self, Error> {
        let path = path.as_ref();
        let failed = |error| Error::io(path, error);
        let (mut file, mut bytes) = (File::open(path).map_err(failed)?, Vec::new());
        let metadata = file.metadata().map_err(failed)?;
        (&mut file).take(format::MAGIC.len() as u64).read_to_end(&mut bytes).map_err(failed)?;
        if format::is_saved(&bytes) && metadata.is_file() {
            let mut reader = BufReader::new(bytes.chain(file));
            return Self::read_saved(Some(path.to_string_lossy().into()), &mut reader, metadata.len(), limits);
        }
        let folder = std::path::absolute(path).map_err(failed)?.parent().map(Path::to_owned);
        #[cfg(feature = "onnx")]
        if crate::import::is_onnx(&bytes) && metadata.is_file() {
            let reader = BufReader::new(bytes.chain(file));
            let (bytes, lifted) = crate::import::read_lifting(reader, metadata.len()).map_err(failed)?;
            let options = crate::import::Options { limits, folder, lifted, ..Default::default() };
            let name: Option<Arc<str>> = Some(path.to_string_lossy().into());
            let program = loading(|| import_with(name.clone(), bytes.into(), options));
            return Ok(Self { limits, ..program.map_err(|problems| Error::program(name, problems))? });
        }
        file.read_to_end(&mut bytes).map_err(failed)?;
        Self::decode(Some(path.to_string_lossy().into()), folder, bytes.into(), limits)
    }

    /// Parses a program in any form.
    ///
    /// # Errors
    ///
    /// If the program is malformed or unsupported. [`Error::messages`] lists the problems.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        Self::parse_with(bytes, Limits::new())
    }

    /// As [`Self::parse`], under other limits than the defaults. They hold when it is compiled too.
    ///
    /// # Errors
    ///
    /// Also if the program is past a limit.
    pub fn parse_with(bytes: &[u8], limits: Limits) -> Result<Self, Error> {
        Self::decode(None, None, bytes.into(), limits)
    }

    /// As [`Self::parse`], with a file name for messages to give.
    ///
    /// # Errors
    ///
    /// If the program is malformed or unsupported.
    pub fn parse_named(file: &str, bytes: &[u8]) -> Result<Self, Error> {
        Self::decode(Some(file.into()), None, bytes.into(), Limits::new())
    }

    fn decode(
        file: Option<Arc<str>>,
        folder: Option<PathBuf>,
        bytes: Cow<'_, [u8]>,
        limits: Limits,
    ) -> Result<Self, Error> {
        if format::is_saved(&bytes) {
            return Self::read_saved(file, &mut &*bytes, bytes.len() as u64, limits);
        }
        let program = loading(|| import(file.clone(), folder, bytes, limits))
            .map_err(|problems| Error::program(file, problems))?;
        Ok(Self { limits, ..program })
    }

    fn read_saved(file: Option<Arc<str>>, reader: &mut dyn Read, len: u64, limits: Limits) -> Result<Self, Error> {
        match with_room(|| format::read(reader, len, &limits)) {
            Ok((plan, warnings)) => Ok(Self { limits, ..Self::from_plan(file, plan, warnings) }),
            Err(problem) => Err(Error::program(file, vec![problem])),
        }
    }

    pub(in crate::runtime) fn new(file: Option<Arc<str>>, body: ProgramBody) -> Self {
        Self {
            file,
            body: Deep::new(body),
            limits: Limits::new(),
            dimensions: BTreeMap::new(),
            #[cfg(feature = "compiler")]
            phases: Vec::new(),
            #[cfg(feature = "compiler")]
            frozen: Vec::new(),
        }
    }

    /// A module that has been verified.
    #[cfg(feature = "compiler")]
    pub(crate) fn from_module(file: Option<Arc<str>>, module: ir::Module) -> Self {
        Self::new(file, ProgramBody::Module(module))
    }

    /// A plan that has been through every phase.
    fn from_plan(file: Option<Arc<str>>, plan: Plan, warnings: Vec<Diagnostic>) -> Self {
        Self {
            #[cfg(feature = "compiler")]
            phases: crate::compiler::PHASES.iter().map(|phase| phase.name.to_owned()).collect(),
            ..Self::new(file, ProgramBody::Plan(plan, warnings))
        }
    }

    /// The module's name. A program in a format of your own has none.
    pub fn name(&self) -> &str {
        match &*self.body {
            #[cfg(feature = "compiler")]
            ProgramBody::Open(open) => &open.interface.name,
            #[cfg(feature = "compiler")]
            ProgramBody::Module(module) => &module.name,
            #[cfg(feature = "compiler")]
            ProgramBody::Other { .. } => "",
            ProgramBody::Plan(plan, _) => &plan.name,
        }
    }

    /// Whether it can be compiled only with options that give [shapes](CompileOptions::shape) or
    /// [dimensions](CompileOptions::dimension), or that [freeze](CompileOptions::freeze) an input which decides a
    /// shape. Until then its signature is the one that the file declares.
    pub fn is_open(&self) -> bool {
        #[cfg(feature = "compiler")]
        if let ProgramBody::Open(_) = *self.body {
            return true;
        }
        false
    }

    /// The inputs and outputs. A program in a format of your own has none.
    pub fn signature(&self) -> Signature {
        match &*self.body {
            #[cfg(feature = "compiler")]
            ProgramBody::Open(open) => open.signature.clone(),
            #[cfg(feature = "compiler")]
            ProgramBody::Module(module) => module_signature(module, &self.frozen),
            #[cfg(feature = "compiler")]
            ProgramBody::Other { .. } => Signature::new([], []),
            ProgramBody::Plan(plan, _) => signature_of(&plan.signature, &plan.allocations),
        }
    }

    /// The positions of inputs that nothing reads, so that their values make no difference. An open program
    /// lists none.
    pub fn unused_inputs(&self) -> Vec<usize> {
        let is_used: Vec<bool> = match &*self.body {
            #[cfg(feature = "compiler")]
            ProgramBody::Module(module) => {
                let (body, mut read) = (&module.functions[module.main.index()].body, FxHashSet::<ir::Value>::default());
                let mut blocks = vec![body];
                while let Some(block) = blocks.pop() {
                    read.extend(block.instructions.iter().flat_map(|inner| &inner.operands).chain(&block.results));
                    blocks.extend(block.instructions.iter().flat_map(|inner| &inner.regions));
                }
                body.parameters.iter().map(|parameter| read.contains(parameter)).collect()
            }
            #[cfg(feature = "compiler")]
            ProgramBody::Open(_) | ProgramBody::Other { .. } => Vec::new(),
            ProgramBody::Plan(plan, _) => {
                let mut read: FxHashSet<_> = plan.signature.results.iter().map(|port| port.allocation).collect();
                with_room(|| {
                    for step in &plan.steps {
                        step.work
                            .for_each_use(&mut |used| read.extend([plan.buffers[used.buffer.index()].allocation()]));
                    }
                });
                plan.signature.parameters.iter().map(|port| read.contains(&port.allocation)).collect()
            }
        };
        (0..is_used.len()).filter(|&input| !is_used[input]).collect()
    }

    /// Runs the phases that remain, and links the result.
    ///
    /// # Errors
    ///
    /// If the options do not fit the program, or it needs something that is not supported or not registered.
    pub fn compile(self, options: &CompileOptions) -> Result<Executable, Error> {
        loading(|| self.finish_and_link(options))
    }

    fn finish_and_link(self, options: &CompileOptions) -> Result<Executable, Error> {
        #[cfg(feature = "compiler")]
        let mut program = crate::runtime::compile::finish_standard_phases(self, options)?;
        #[cfg(not(feature = "compiler"))]
        let mut program = self;
        program.apply_port_options(options)?;
        let Self { file, body, limits, .. } = program;
        match body.into_inner() {
            ProgramBody::Plan(plan, warnings) => {
                link(file, freeze(plan, options)?, warnings, options, &limits, Backing::of_host(options)?)
            }
            #[cfg(feature = "compiler")]
            _ => Err(Error::argument("the program's last phase did not leave a plan")),
        }
    }

    /// Checks the shapes and dimensions of `options` against a program whose shapes are fixed, and records their feeds.
    pub(in crate::runtime) fn apply_port_options(&mut self, options: &CompileOptions) -> Result<(), Error> {
        if !options.describes_ports() {
            return Ok(());
        }
        let mut signature = self.signature();
        for (input, dims) in options.input_shapes(&signature)? {
            signature.check_input(input, &Shape::new(signature.inputs[input].shape().element_type(), &dims)?)?;
        }
        for (name, len) in &options.dimensions {
            let problem = match self.dimensions.get(name) {
                Some(fixed) if fixed == len => continue,
                Some(fixed) => format!("the dimension `{name}` cannot be {len}: it has been fixed to {fixed}"),
                None => format!("there is no dimension `{name}`: the program's shapes are already fixed"),
            };
            return Err(Error::argument(problem));
        }
        for (output, input) in options.feeds(&signature)? {
            signature.add_feed(output, input)?;
            match &mut *self.body {
                #[cfg(feature = "compiler")]
                ProgramBody::Module(module) => module.feed_back(output, input),
                ProgramBody::Plan(plan, _) => plan.signature.parameters[input].fed_by = Some(output),
                #[cfg(feature = "compiler")]
                ProgramBody::Open(_) | ProgramBody::Other { .. } => unreachable!("these have no ports that are fixed"),
            }
        }
        Ok(())
    }
}

#[cfg(feature = "compiler")]
fn import(
    file: Option<Arc<str>>,
    folder: Option<PathBuf>,
    bytes: Cow<'_, [u8]>,
    limits: Limits,
) -> Result<Program, Vec<Diagnostic>> {
    if let Some(rest) = bytes.strip_prefix(partial::MAGIC) {
        return partial::decode(rest, &limits);
    }
    import_with(file, bytes, crate::import::Options { limits, folder, ..Default::default() })
}

#[cfg(feature = "compiler")]
fn import_with(
    file: Option<Arc<str>>,
    bytes: Cow<'_, [u8]>,
    options: crate::import::Options,
) -> Result<Program, Vec<Diagnostic>> {
    use crate::import::{Reading, read};
    match read(&bytes, &options)? {
        Reading::Module(module) => Ok(Program::from_module(file, module)),
        Reading::Open(interface, _) => {
            let open = OpenProgram::new(bytes.into_owned(), interface, options).map_err(|fault| vec![fault])?;
            Ok(Program::from_open(file, open))
        }
    }
}

#[cfg(not(feature = "compiler"))]
fn import(_: Option<Arc<str>>, _: Option<PathBuf>, _: Cow<'_, [u8]>, _: Limits) -> Result<Program, Vec<Diagnostic>> {
    Err(vec![Diagnostic::new(
        "this is not a saved executable, and reading other forms needs the `compiler` feature, or `onnx` for an ONNX model",
    )])
}

#[cfg(feature = "compiler")]
fn module_signature(module: &ir::Module, frozen: &[(usize, Arc<crate::tensor::Tensor>)]) -> Signature {
    let main = &module.functions[module.main.index()];
    let shapes = |values: &[ir::Value]| values.iter().map(|&value| main.shape(value).clone()).collect::<Vec<_>>();
    let names = module.parameters.iter().map(|parameter| parameter.name.clone());
    let outputs = module.result_names.iter().cloned().zip(shapes(&main.body.results));
    let mut signature = Signature::new(names.zip(shapes(&main.body.parameters)), outputs);
    for (port, parameter) in signature.inputs.iter_mut().zip(&module.parameters) {
        (port.donated, port.fed_by) = match parameter.donation {
            Some(ir::Donation::FedBy { result, is_donated }) => (is_donated, Some(result)),
            donation => (donation.is_some(), None),
        };
    }
    for &(index, _) in frozen {
        (signature.inputs[index].frozen, signature.inputs[index].donated) = (true, false);
    }
    signature
}

/// Turns inputs of a finished plan into constants, which linking can still pack.
fn freeze(mut plan: Plan, options: &CompileOptions) -> Result<Plan, Error> {
    let signature = signature_of(&plan.signature, &plan.allocations);
    for (index, value) in options.frozen_inputs(&signature)? {
        let (input, allocation) =
            (&signature.inputs[index], &mut plan.allocations[plan.signature.parameters[index].allocation]);
        match allocation.kind() {
            AllocationKind::Constant(earlier) if *earlier == value => {}
            AllocationKind::Constant(_) => {
                return Err(input.error(PortProblem::Misuse("was already frozen to another value")));
            }
            _ if input.fed_by.is_some() => {
                return Err(input.error(PortProblem::Misuse("is fed back, so it cannot be frozen")));
            }
            _ if input.donated => {
                return Err(input.error(PortProblem::Misuse("was compiled as donated, so it cannot be frozen now")));
            }
            _ => *allocation = Allocation::new(allocation.size(), AllocationKind::Constant(value)),
        }
    }
    Ok(plan)
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.body {
            #[cfg(feature = "compiler")]
            ProgramBody::Open(open) => fmt::Display::fmt(open, f),
            #[cfg(feature = "compiler")]
            ProgramBody::Module(module) => with_room(|| fmt::Display::fmt(module, f)),
            #[cfg(feature = "compiler")]
            ProgramBody::Other { contents, .. } => f.write_str(&String::from_utf8_lossy(contents)),
            ProgramBody::Plan(plan, _) => with_room(|| fmt::Display::fmt(plan, f)),
        }
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").field("file", &self.file).finish_non_exhaustive()
    }
}
