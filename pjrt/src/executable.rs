//! `PJRT_LoadedExecutable` and `PJRT_Executable`, which are one type: compiling, saving and describing a program.

use std::hash::{DefaultHasher, Hasher};
use std::sync::{Arc, Mutex};

use thunkrt::{Limits, Program, compile};

use crate::abi::arguments::{
    ClientCompile, ExecutableDeserializeAndLoad, ExecutableGetCompiledMemoryStats, ExecutableOutputDimensions,
};
use crate::abi::{self, Given, Lent, Strings};
use crate::buffer::Description;
use crate::callback;
use crate::client::Client;
use crate::device::{Device, lock};
use crate::error::{Code, Error, Result};
use crate::ffi;
use crate::layout::Layout;
use crate::memory::Place;
use crate::options::{self, Options};
use crate::ports::{Port, Ports};
use crate::runners::Supply;

pub struct Executable {
    pub facts: Arc<Facts>,
    /// `None` once it is deleted. A call holds a clone.
    supply: Mutex<Option<Arc<Supply>>>,
}

/// What the caller may ask about, in the forms that it borrows.
pub struct Facts {
    pub name: String,
    pub fingerprint: String,
    /// XLA's `CompileOptionsProto`.
    pub options: Vec<u8>,
    /// The device of each partition.
    pub devices: Vec<Arc<Device>>,
    pub device_list: Vec<Lent<Device>>,
    /// The replica and the partition of each device.
    pub logical_ids: Vec<[i32; 2]>,
    pub ports: Ports,
    pub has_whole_ports: bool,
    pub input_lists: PortLists,
    pub output_lists: PortLists,
    /// By device, and then by position.
    pub outputs: Vec<Vec<Arc<Description>>>,
    pub output_types: Vec<i32>,
    output_dims: Vec<i64>,
    output_ranks: Vec<usize>,
}

/// What the caller may ask about all the inputs, or all the outputs.
pub struct PortLists {
    pub memory_kinds: Strings,
    /// A program for one device has none.
    pub shardings: Strings,
    pub layouts: Vec<Lent<Layout>>,
}

impl PortLists {
    fn new(ports: &[Port]) -> Self {
        Self {
            memory_kinds: ports.iter().map(|port| port.memory.name()).collect(),
            shardings: ports.iter().filter(|port| port.starts.len() > 1).map(|port| &port.sharding).collect(),
            layouts: ports.iter().map(|port| Lent::new(&port.layout)).collect(),
        }
    }
}

impl Executable {
    fn new(client: &Client, code: &[u8], options: &[u8]) -> Result<Self> {
        let Options { devices, compiler, ports, first_callback } = Options::parse(options)?;
        let devices = devices.into_iter().map(|id| client.device(id).cloned()).collect::<Result<Vec<_>>>()?;
        let (program, pool) = (Program::parse_with(code, Limits::from_env()?)?, client.runners.pool()?);
        let compiler = callback::add_handler(ffi::with_handlers(compiler), first_callback);
        let executable = compile::compile(program, &client.topology, &compiler, Some(&pool))?;
        // A program for one device can serve several, by computing all their shards.
        if devices.is_empty() || ![1, devices.len()].contains(&executable.device_count()) {
            let (needed, given) = (executable.device_count(), devices.len());
            return Err(Error::invalid(format!("the program is for {needed} devices, and is assigned {given}")));
        }

        let signature = executable.signature();
        let ports = Ports::new(ports.as_deref(), signature, devices.len())?;
        let outputs_on = |device: &Arc<Device>| {
            let describe = |(port, tensor): (&Port, &thunkrt::Port)| {
                let place = Place { device: device.clone(), kind: port.memory };
                Ok(Description::new(port.shape(tensor.shape())?, port.layout.clone(), place))
            };
            ports.outputs.iter().zip(signature.outputs()).map(describe).collect::<Result<Vec<_>>>()
        };
        let outputs = devices.iter().map(outputs_on).collect::<Result<Vec<_>>>()?;
        let mut hasher = DefaultHasher::new();
        hasher.write(code);
        let facts = Facts {
            name: executable.name().to_owned(),
            fingerprint: format!("{:016x}", hasher.finish()),
            options: options.to_vec(),
            device_list: devices.iter().map(|device| device.lend()).collect(),
            logical_ids: (0..devices.len() as i32).map(|partition| [0, partition]).collect(),
            devices,
            has_whole_ports: outputs.len() == 1 && ports.are_whole(signature),
            input_lists: PortLists::new(&ports.inputs),
            output_lists: PortLists::new(&ports.outputs),
            ports,
            output_types: outputs[0].iter().map(|output| abi::type_code(output.shape.element_type())).collect(),
            output_dims: outputs[0].iter().flat_map(|output| &output.dims).copied().collect(),
            output_ranks: outputs[0].iter().map(|output| output.dims.len()).collect(),
            outputs,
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
    let options = match arguments.options.get() {
        [] => options,
        overriding => &options::with_saved_ports(overriding, options)?,
    };
    arguments.executable = Given::new(Executable::new(arguments.client.get()?, saved, options)?);
    Ok(())
}

pub fn output_dimensions(arguments: &mut ExecutableOutputDimensions) -> Result<()> {
    let facts = &arguments.executable.get()?.facts;
    arguments.count = facts.output_ranks.len();
    (arguments.dims, arguments.ranks) = (Lent::new(facts.output_dims.as_ptr()), Lent::new(facts.output_ranks.as_ptr()));
    Ok(())
}

/// As in XLA, the arguments and the results are those of one device.
pub fn memory_statistics(arguments: &mut ExecutableGetCompiledMemoryStats) -> Result<()> {
    let executable = arguments.executable.get()?;
    let (supply, facts) = (executable.supply()?, &executable.facts);
    let (memory, signature) = (supply.executable.memory(), supply.executable.signature());
    (arguments.arguments, arguments.aliased) = (0, 0);
    for (port, tensor) in facts.ports.inputs.iter().zip(signature.inputs()) {
        let bytes = port.shape(tensor.shape())?.byte_len() as i64;
        arguments.arguments += bytes;
        arguments.aliased += if port.is_donated { bytes } else { 0 };
    }
    arguments.outputs = facts.outputs[0].iter().map(|output| output.shape.byte_len() as i64).sum();
    arguments.temporaries = memory.temporaries() as i64;
    arguments.total = supply.bytes.saturating_add(memory.constants()) as i64;
    arguments.peak = arguments.total;
    (arguments.generated_code, arguments.host, arguments.others) = Default::default();
    Ok(())
}
