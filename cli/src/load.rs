//! The options that the commands share, and the way from a program's file to an executable with its inputs.

use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use thunkrt::tensor::Tensor;
use thunkrt::{CompileOptions, Executable, Leaf, Limits, Program, RunError, Runner};

use crate::bind::{self, Inputs};
use crate::ffi::FfiOptions;
use crate::files;
use crate::input::Input;
use crate::ports::PortOptions;
use crate::vendor::VendorLibrary;

#[derive(clap::Args)]
pub struct Source {
    /// An ONNX model, StableHLO or HLO text, MLIR bytecode, a serialised JAX export or a saved executable
    pub program: PathBuf,

    /// A .npy, .npz or .safetensors file of arguments, or one argument as in x=now.npy, gain=2.0 or goal=[1,2,3]; may be repeated
    #[arg(short, long, value_name = "FILE", allow_negative_numbers = true)]
    inputs: Vec<OsString>,

    /// Treat these arguments as constants: a number, the name of one or of a tree, or a half-open range such as 0..6 or 2..; may be repeated
    #[arg(long, value_name = "A..B")]
    freeze: Vec<String>,

    #[command(flatten)]
    ports: PortOptions,

    /// Generate no native code [env: THUNKRT_NO_NATIVE=1]
    #[arg(long)]
    no_native: bool,

    /// Generate vectors of at most 128, 256 or 512 bits. With 128, x86-64 runs the generator that aarch64 uses [env:
    /// THUNKRT_VECTOR_BITS]
    #[arg(long, value_name = "BITS")]
    vector_bits: Option<usize>,

    /// Fold no constants [env: THUNKRT_NO_FOLD=1]
    #[arg(long)]
    no_fold: bool,

    /// Run products and convolutions on onednn or xnnpack, loaded from PATH if that is given. Runs may then allocate; may be repeated
    #[arg(long, value_name = "NAME[=PATH]", value_parser = VendorLibrary::parse)]
    library: Vec<VendorLibrary>,

    /// Drop Python callbacks that return no data, such as jax.debug.print
    #[arg(long)]
    drop_callbacks: bool,

    /// Accept a custom call that the embedding program will register. A run here that reaches it fails; may be repeated
    #[arg(long, value_name = "TARGET")]
    custom_call: Vec<String>,

    #[command(flatten)]
    ffi: FfiOptions,

    /// Change a limit, as in tensor-bytes=32GiB: nesting, rank, tensor-bytes, arena-bytes, operations or
    /// decompressed-bytes; may be repeated [env: THUNKRT_LIMITS]
    #[arg(long, value_name = "NAME=VALUE")]
    limit: Vec<String>,
}

/// A parsed program, with what the command line says about it.
pub struct Parsed {
    pub program: Program,
    pub options: CompileOptions,
    pub inputs: Inputs,
    elapsed: Duration,
}

pub struct Loaded {
    pub executable: Executable,
    pub inputs: Inputs,
    /// The time spent parsing and compiling.
    pub elapsed: Duration,
}

/// Whether a command needs a value for every argument.
#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    Everything,
    EverythingOrNothing,
    OnlyFrozen,
}

impl Source {
    /// Fails if a command would write over its program or its data, or write twice to one file.
    pub fn check_outputs(&self, outputs: &[Option<&Path>]) -> Result<()> {
        let data = self.inputs.iter().filter_map(|input| Input::parse(input).path());
        let inputs: Vec<_> = data.chain([self.program.as_path()]).collect();
        files::check_apart(&inputs, &outputs.iter().flatten().copied().collect::<Vec<_>>())
    }

    pub fn parse(&self, needs: Needs) -> Result<Parsed> {
        let limits = Limits::from_env()?.with_list(&self.limit.join(",")).context("--limit")?;
        let start = Instant::now();
        let program = Program::read_with(&self.program, limits)?;
        let elapsed = start.elapsed();

        let signature = program.signature();
        let complete = needs == Needs::Everything || (needs == Needs::EverythingOrNothing && !self.inputs.is_empty());
        let feeds = self.ports.feeds(&signature)?;
        let fed: Vec<_> = feeds.iter().map(|&(_, input)| input).collect();
        let inputs = bind::bind(&program, &self.inputs, complete, &fed, &limits)?;
        let mut options = self
            .ports
            .options(&signature, &feeds, &inputs)?
            .native_code(!self.no_native && !is_set("THUNKRT_NO_NATIVE"))
            .fold_constants(!self.no_fold && !is_set("THUNKRT_NO_FOLD"))
            .drop_callbacks(self.drop_callbacks);
        let from_environment = || std::env::var("THUNKRT_VECTOR_BITS").ok().filter(|bits| !bits.is_empty());
        if let Some(bits) = self.vector_bits.map(Ok).or_else(|| Some(from_environment()?.parse())) {
            options = options.vector_bits(bits.context("THUNKRT_VECTOR_BITS")?);
        }
        for target in &self.custom_call {
            options = options.custom_call(target, |_, _| Err(RunError::new("the command line has no handler for it")));
        }
        options = options.handlers(&self.ffi.handlers()?);
        for library in &self.library {
            options = library.add_to(options).context("--library")?;
        }
        for selection in &self.freeze {
            let context = || format!("--freeze {selection}");
            let numbers: Vec<_> = match parse_range(selection, inputs.len()) {
                Some(range) => range.with_context(context)?.collect(),
                None => {
                    signature.input_tree(selection.as_str()).with_context(context)?.iter().map(Leaf::index).collect()
                }
            };
            for number in numbers.into_iter().filter(|&number| !signature.inputs()[number].is_frozen()) {
                let missing = || format!("{}: --inputs has no value for argument {number}", context());
                options = options.freeze(number, Arc::<Tensor>::clone(inputs[number].as_ref().with_context(missing)?));
            }
        }
        Ok(Parsed { program, options, inputs, elapsed })
    }

    /// Whether the command line says anything of the arguments.
    pub fn describes_arguments(&self) -> bool {
        !(self.inputs.is_empty() && self.freeze.is_empty() && self.ports.is_empty())
    }

    pub fn load(&self, needs: Needs) -> Result<Loaded> {
        self.parse(needs)?.compile()
    }
}

impl Parsed {
    pub fn compile(self) -> Result<Loaded> {
        let start = Instant::now();
        let executable = self.program.compile(&self.options)?;
        let elapsed = self.elapsed + start.elapsed();
        executable.warnings().iter().for_each(|warning| eprintln!("warning: {warning}"));
        Ok(Loaded { executable, inputs: self.inputs, elapsed })
    }
}

impl Loaded {
    pub fn set_inputs(&self, runner: &mut Runner) -> Result<()> {
        for (number, tensor) in self.inputs.iter().enumerate() {
            tensor.iter().try_for_each(|tensor| runner.set_input(number, tensor))?;
        }
        Ok(())
    }
}

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty() && value != "0")
}

/// `None` unless the text is `A..B`, where either end may be left out.
fn parse_range(text: &str, count: usize) -> Option<Result<Range<usize>>> {
    let (start, end) = text.split_once("..")?;
    let bound = |text: &str, default| if text.is_empty() { Some(default) } else { text.parse().ok() };
    let range = bound(start, 0)?..bound(end, count)?;
    let check = || {
        ensure!(range.start.max(range.end) <= count, "the program has only {count} arguments");
        ensure!(range.start <= range.end, "the range ends before it starts");
        Ok(range)
    };
    Some(check())
}
