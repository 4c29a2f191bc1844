//! Choices made when compiling a program and when making a runner.

#![forbid(unsafe_code)]

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use super::{Key, Signature};
use crate::Error;
use crate::diagnostic::PortProblem;
use crate::sched::{RunError, Step};
use crate::tensor::{Dims, Tensor};
use crate::thunk::{Attributes, Communicator, DeviceAssignment, Handlers, Libraries, Library, ThunkContext};

/// How to compile a program.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "compiler"), expect(dead_code, reason = "some options are only for the passes"))]
pub struct CompileOptions {
    frozen: Vec<(OwnedKey, Arc<Tensor>)>,
    shapes: Vec<(OwnedKey, Dims)>,
    pub(super) dimensions: Vec<(String, usize)>,
    /// Each is an output and an input.
    feeds: Vec<(OwnedKey, OwnedKey)>,
    pub(super) native_code: bool,
    vector_bits: usize,
    pub(super) mark_steps: bool,
    fold_constants: bool,
    drop_callbacks: bool,
    callbacks: Vec<(u64, String)>,
    pub(super) handlers: Handlers,
    pub(super) libraries: Libraries,
}

#[derive(Clone, Debug)]
enum OwnedKey {
    Index(usize),
    Name(String),
}

impl OwnedKey {
    fn new<'a>(key: impl Into<Key<'a>>) -> Self {
        match key.into() {
            Key::Index(index) => Self::Index(index),
            Key::Name(name) => Self::Name(name.to_owned()),
        }
    }

    fn key(&self) -> Key<'_> {
        match self {
            Self::Index(index) => Key::Index(*index),
            Self::Name(name) => Key::Name(name),
        }
    }
}

impl Default for CompileOptions {
    fn default() -> Self {
        Self {
            frozen: Vec::new(),
            shapes: Vec::new(),
            dimensions: Vec::new(),
            feeds: Vec::new(),
            native_code: true,
            vector_bits: 512,
            mark_steps: false,
            fold_constants: true,
            drop_callbacks: false,
            callbacks: Vec::new(),
            handlers: Handlers::new(),
            libraries: Libraries::default(),
        }
    }
}

impl CompileOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Fixes an input, such as a weight, so that it can be packed or folded ahead of time. It keeps its position in
    /// the signature, and cannot be set again. In an ONNX model its value may decide a shape or a branch.
    #[must_use]
    pub fn freeze<'a>(mut self, key: impl Into<Key<'a>>, value: impl Into<Arc<Tensor>>) -> Self {
        self.frozen.push((OwnedKey::new(key), value.into()));
        self
    }

    /// Gives the shape of an input whose dimensions the program leaves open. That also fixes the dimensions of the same
    /// names in other inputs. Where the program states a length, `dims` must agree with it.
    #[must_use]
    pub fn shape<'a>(mut self, key: impl Into<Key<'a>>, dims: &[usize]) -> Self {
        self.shapes.push((OwnedKey::new(key), dims.into()));
        self
    }

    /// Gives the length of an open dimension that has a name, such as `batch`, in every input that has it.
    #[must_use]
    pub fn dimension(mut self, name: impl Into<String>, len: usize) -> Self {
        self.dimensions.push((name.into(), len));
        self
    }

    /// Makes an output the next value of an input in every runner, as [`Runner::feed_back`](crate::Runner::feed_back)
    /// does in one. A saved executable remembers it. If the output is the input with some slices changed, as a
    /// key-value cache is, the input is also donated, so that a run costs only those slices. The keys may name
    /// [whole trees](Signature::feeds).
    #[must_use]
    pub fn feed_back<'a>(mut self, output: impl Into<Key<'a>>, input: impl Into<Key<'a>>) -> Self {
        self.feeds.push((OwnedKey::new(output), OwnedKey::new(input)));
        self
    }

    /// Whether loop programs may become machine code. The default is yes, where the build and the system allow it.
    #[must_use]
    pub fn native_code(self, native_code: bool) -> Self {
        Self { native_code, ..self }
    }

    /// The most bits that a vector of generated code may have: 128, 256 or 512, which is the default. With 128, x86-64
    /// runs the generator that aarch64 uses. Kernels are not affected.
    #[must_use]
    pub fn vector_bits(self, vector_bits: usize) -> Self {
        Self { vector_bits, ..self }
    }

    /// Whether each region notes the step that it is at, so that a [`Sampler`](crate::Sampler) can see inside it. That costs
    /// a store for each step, so the default is no. The code of an object file has no marks.
    #[must_use]
    pub fn mark_steps(self, mark_steps: bool) -> Self {
        Self { mark_steps, ..self }
    }

    /// Whether operations on constants are evaluated when compiling. The default is yes.
    #[must_use]
    pub fn fold_constants(self, fold_constants: bool) -> Self {
        Self { fold_constants, ..self }
    }

    /// Whether to remove the Python callbacks that return no data and have no handler, such as `jax.debug.print`.
    /// The default is no.
    #[must_use]
    pub fn drop_callbacks(self, drop_callbacks: bool) -> Self {
        Self { drop_callbacks, ..self }
    }

    /// Runs `handler` in place of the Python callback with this index, which the warning or error about it gives.
    #[must_use]
    pub fn callback(
        mut self,
        index: u64,
        handler: impl Fn(ThunkContext<'_>, &Attributes) -> Result<Step, RunError> + Send + Sync + 'static,
    ) -> Self {
        let target = format!("callback {index}");
        self.callbacks.push((index, target.clone()));
        self.custom_call(target, handler)
    }

    /// Runs `handler` for the custom calls with this target. See [`Handlers::add`].
    #[must_use]
    pub fn custom_call(
        mut self,
        target: impl Into<String>,
        handler: impl Fn(ThunkContext<'_>, &Attributes) -> Result<Step, RunError> + Send + Sync + 'static,
    ) -> Self {
        self.handlers.add(target, handler);
        self
    }

    /// Adds a set of custom-call handlers.
    #[must_use]
    pub fn handlers(mut self, handlers: &Handlers) -> Self {
        self.handlers.add_all(handlers);
        self
    }

    /// Offers a library each dot and convolution, with its epilogue, that is a thunk of its own. Libraries are asked in
    /// the order of these calls, and what none claims runs on our own kernels.
    #[must_use]
    pub fn library(mut self, library: impl Library) -> Self {
        self.libraries.add(library);
        self
    }

    #[cfg(feature = "compiler")]
    pub(crate) fn for_passes(
        &self,
        frozen: Vec<(usize, Arc<Tensor>)>,
        limits: crate::Limits,
    ) -> crate::compiler::Options {
        let evaluator = crate::compiler::Evaluator {
            run_plan: crate::codegen::run_once,
            scalar: |expr, element, operand| crate::codegen::evaluate(expr, element, operand),
        };
        crate::compiler::Options {
            frozen,
            limits,
            evaluator: self.fold_constants.then_some(evaluator),
            target: crate::codegen::TARGET,
            callbacks: self.callbacks.clone(),
            drop_callbacks: self.drop_callbacks,
        }
    }

    pub(super) fn vector_bytes(&self) -> Result<usize, Error> {
        match self.vector_bits {
            bits @ (128 | 256 | 512) => Ok(bits / 8),
            bits => Err(Error::argument(format!("a vector has 128, 256 or 512 bits, not {bits}"))),
        }
    }

    /// Whether any option would change a plan that has been compiled already.
    #[cfg(feature = "ahead")]
    pub(super) fn changes_plan(&self) -> bool {
        self.describes_ports() || !self.frozen.is_empty()
    }

    /// Whether anything is said of the shapes or the feeds of a program's ports.
    pub(super) fn describes_ports(&self) -> bool {
        !(self.shapes.is_empty() && self.dimensions.is_empty() && self.feeds.is_empty())
    }

    /// The shapes that were given, by position.
    pub(super) fn input_shapes(&self, signature: &Signature) -> Result<Vec<(usize, Dims)>, Error> {
        self.shapes.iter().map(|(key, dims)| Ok((signature.input_index(key.key())?, dims.clone()))).collect()
    }

    /// The positions of each output and the input that it feeds.
    pub(super) fn feeds(&self, signature: &Signature) -> Result<Vec<(usize, usize)>, Error> {
        let trees = self.feeds.iter().map(|(output, input)| signature.feeds(output.key(), input.key()));
        Ok(trees.collect::<Result<Vec<_>, _>>()?.concat())
    }

    /// The frozen inputs by position, checked against a signature.
    pub(super) fn frozen_inputs(&self, signature: &Signature) -> Result<Vec<(usize, Arc<Tensor>)>, Error> {
        let mut frozen: Vec<(usize, Arc<Tensor>)> = Vec::new();
        for (key, value) in &self.frozen {
            let index = signature.input_index(key.key())?;
            signature.check_input(index, value.shape())?;
            if frozen.iter().any(|&(earlier, _)| earlier == index) {
                return Err(signature.inputs[index].error(PortProblem::Misuse("is frozen twice")));
            }
            frozen.push((index, value.clone()));
        }
        Ok(frozen)
    }
}

/// How to make a runner.
#[derive(Default)]
pub struct RunnerOptions {
    pub(super) assignment: Option<DeviceAssignment>,
    pub(super) communicator: Option<Box<dyn Communicator>>,
    pub(super) context: Option<Arc<dyn Any + Send + Sync>>,
    pub(super) feed_depth: Option<usize>,
    pub(super) lazy_ports: bool,
    pub(super) loses_donated: bool,
    pub(super) random_stream: u64,
}

impl RunnerOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Which device plays each replica and partition. By default they are numbered from 0, replica by replica.
    #[must_use]
    pub fn assignment(self, assignment: DeviceAssignment) -> Self {
        Self { assignment: Some(assignment), ..self }
    }

    /// What carries collectives, and so which devices are in this process. By default all are, and share memory.
    #[must_use]
    pub fn communicator(self, communicator: impl Communicator + 'static) -> Self {
        Self { communicator: Some(Box::new(communicator)), ..self }
    }

    /// A value that handlers and thunks reach through [`Device::context`](crate::thunk::Device::context).
    #[must_use]
    pub fn context<T: Any + Send + Sync>(self, context: Arc<T>) -> Self {
        Self { context: Some(context), ..self }
    }

    /// Whether to leave the runner's own memory for inputs and outputs untouched, so that it takes no room while every
    /// run is given the caller's slices. A run that does use it may fault pages in. The default is no.
    #[must_use]
    pub fn lazy_ports(self, lazy_ports: bool) -> Self {
        Self { lazy_ports, ..self }
    }

    /// Whether a failed run leaves each donated input as it was. The default is yes, which takes the memory that
    /// [`MemoryUse::backups`](crate::MemoryUse::backups) gives. Without it a failed run loses those that are not fed
    /// back, and runs are refused until they have been set again.
    #[must_use]
    pub fn keep_donated(self, keep_donated: bool) -> Self {
        Self { loses_donated: !keep_donated, ..self }
    }

    /// Which sequence the `rng` operation draws from. Runners on different streams draw independent numbers, and those
    /// on one stream draw the same. The default is 0.
    #[must_use]
    pub fn random_stream(self, random_stream: u64) -> Self {
        Self { random_stream, ..self }
    }

    /// For how many infeed or outfeed thunks each queue has room. The default is 4, and the least is 1.
    #[must_use]
    pub fn feed_depth(self, depth: usize) -> Self {
        Self { feed_depth: Some(depth), ..self }
    }
}

impl fmt::Debug for RunnerOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunnerOptions").field("assignment", &self.assignment).finish_non_exhaustive()
    }
}
