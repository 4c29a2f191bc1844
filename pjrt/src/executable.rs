//! `PJRT_LoadedExecutable` and `PJRT_Executable`, which are one type: compiling, saving and describing a program.

use std::hash::{DefaultHasher, Hasher};
use std::sync::{Arc, Mutex};

use thunkrt::{Limits, Port, Program, compile};

use crate::abi::arguments::{
    ClientCompile, ExecutableDeserializeAndLoad, ExecutableGetCompiledMemoryStats, ExecutableMemoryKinds,
    ExecutableOutputDimensions,
};
use crate::abi::{self, Given, Lent};
use crate::buffer::Description;
use crate::callback;
use crate::client::{self, Client};
use crate::device::{Device, MEMORY_KIND, lock};
use crate::error::{Code, Error, Result};
use crate::runners::Supply;

/// `DeviceAssignmentProto { replica_count: 1, computation_count: 1, computation_devices: [[0]] }`.
pub const DEVICE_ASSIGNMENT: &[u8] = &[0x08, 1, 0x10, 1, 0x1a, 3, 0x0a, 1, 0];

pub struct Executable {
    pub facts: Arc<Facts>,
    /// `None` once it is deleted. A call holds a clone.
    supply: Mutex<Option<Arc<Supply>>>,
}

/// What the caller may ask about, in the forms that it borrows.
pub struct Facts {
    pub name: String,
    pub fingerprint: String,
    /// XLA's `CompileOptionsProto`. It is only handed back.
    pub options: Vec<u8>,
    pub device: Arc<Device>,
    pub outputs: Vec<Arc<Description>>,
    pub output_types: Vec<i32>,
    output_dims: Vec<i64>,
    output_ranks: Vec<usize>,
    inputs: usize,
    /// As many as there are inputs or outputs, whichever is more.
    memory_kinds: Vec<Lent<u8>>,
    memory_kind_sizes: Vec<usize>,
}

impl Executable {
    fn new(client: &Client, code: &[u8], options: &[u8]) -> Result<Self> {
        let (program, pool) = (Program::parse_with(code, Limits::from_env()?)?, client.runners.pool()?);
        let executable = compile::compile(program, &client.topology, &callback::compile_options(), Some(&pool))?;
        client::check_one_device(executable.device_count() as i64)?;

        let signature = executable.signature();
        let describe = |port: &Port| Description::new(port.shape().clone(), &client.device);
        let outputs: Vec<_> = signature.outputs().iter().map(describe).collect();
        let ports = signature.inputs().len().max(outputs.len());
        let mut hasher = DefaultHasher::new();
        hasher.write(code);
        let facts = Facts {
            name: executable.name().to_owned(),
            fingerprint: format!("{:016x}", hasher.finish()),
            options: options.to_vec(),
            device: client.device.clone(),
            output_types: outputs.iter().map(|output| abi::type_code(output.shape.element_type())).collect(),
            output_dims: outputs.iter().flat_map(|output| &output.dims).copied().collect(),
            output_ranks: outputs.iter().map(|output| output.dims.len()).collect(),
            outputs,
            inputs: signature.inputs().len(),
            memory_kinds: (0..ports).map(|_| Lent::new(MEMORY_KIND.as_ptr())).collect(),
            memory_kind_sizes: vec![MEMORY_KIND.len(); ports],
        };
        Ok(Self { facts: Arc::new(facts), supply: Mutex::new(Some(Supply::new(executable, &client.runners)?)) })
    }

    pub fn supply(&self) -> Result<Arc<Supply>> {
        lock(&self.supply).clone().ok_or_else(|| Error::invalid("the executable has been deleted"))
    }

    /// Another handle to the same program.
    pub fn share(&self) -> Self {
        Self { facts: self.facts.clone(), supply: Mutex::new(lock(&self.supply).clone()) }
    }

    pub fn is_deleted(&self) -> bool {
        lock(&self.supply).is_none()
    }

    pub fn delete(&self) {
        *lock(&self.supply) = None;
    }

    /// The length of the compile options, the options, and a saved executable.
    pub fn serialize(&self) -> Result<Vec<u8>> {
        let options = &self.facts.options[..];
        let mut bytes = [&(options.len() as u64).to_le_bytes(), options].concat();
        let written = self.supply()?.executable.write_to(&mut bytes);
        written.map_err(|error| Error::new(Code::Internal, error.to_string()))?;
        Ok(bytes)
    }
}

pub fn compile(arguments: &mut ClientCompile) -> Result<()> {
    let program = arguments.program.get()?;
    if program.format.get() != b"mlir" {
        let format = String::from_utf8_lossy(program.format.get());
        return Err(Error::new(Code::Unimplemented, format!("thunkrt compiles the format `mlir`, not `{format}`")));
    }
    let executable = Executable::new(arguments.client.get()?, program.code.get(), arguments.options.get())?;
    arguments.executable = Given::new(executable);
    Ok(())
}

pub fn deserialize(arguments: &mut ExecutableDeserializeAndLoad) -> Result<()> {
    let parts = arguments.bytes.get().split_first_chunk();
    let parts = parts.and_then(|(len, rest)| rest.split_at_checked(u64::from_le_bytes(*len).try_into().ok()?));
    let (options, saved) = parts.ok_or_else(|| Error::invalid("this is not an executable that the plugin saved"))?;
    arguments.executable = Given::new(Executable::new(arguments.client.get()?, saved, options)?);
    Ok(())
}

pub fn output_dimensions(arguments: &mut ExecutableOutputDimensions) -> Result<()> {
    let facts = &arguments.executable.get()?.facts;
    arguments.count = facts.outputs.len();
    (arguments.dims, arguments.ranks) = (Lent::new(facts.output_dims.as_ptr()), Lent::new(facts.output_ranks.as_ptr()));
    Ok(())
}

fn memory_kinds(arguments: &mut ExecutableMemoryKinds, count: fn(&Facts) -> usize) -> Result<()> {
    let facts = &arguments.executable.get()?.facts;
    arguments.count = count(facts);
    arguments.kinds = Lent::new(facts.memory_kinds.as_ptr());
    arguments.kind_sizes = Lent::new(facts.memory_kind_sizes.as_ptr());
    Ok(())
}

pub fn input_memory_kinds(arguments: &mut ExecutableMemoryKinds) -> Result<()> {
    memory_kinds(arguments, |facts| facts.inputs)
}

pub fn output_memory_kinds(arguments: &mut ExecutableMemoryKinds) -> Result<()> {
    memory_kinds(arguments, |facts| facts.outputs.len())
}

pub fn memory_statistics(arguments: &mut ExecutableGetCompiledMemoryStats) -> Result<()> {
    let supply = arguments.executable.get()?.supply()?;
    let (memory, inputs) = (supply.executable.memory(), supply.executable.signature().inputs());
    let aliased: usize = inputs.iter().filter(|port| port.is_donated()).map(|port| port.shape().byte_len()).sum();
    arguments.arguments = memory.inputs() as i64;
    arguments.outputs = (memory.outputs() + aliased) as i64;
    arguments.aliased = aliased as i64;
    arguments.temporaries = memory.temporaries() as i64;
    arguments.total = supply.bytes.saturating_add(memory.constants()) as i64;
    arguments.peak = arguments.total;
    (arguments.generated_code, arguments.host, arguments.others) = Default::default();
    Ok(())
}
