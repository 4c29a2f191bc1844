//! `PJRT_Client`, which is also its own `PJRT_TopologyDescription`.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

use thunkrt::compile::{CpuTopology, Platform, Topology};

use crate::abi::arguments::{ClientCreate, ClientDefaultDeviceAssignment, ClientLookupDevice};
use crate::abi::{Given, Lent, NamedValue};
use crate::device::Device;
use crate::error::{Code, Error, Result};
use crate::memory::Memory;
use crate::runners::Runners;

/// JAX writes its programs for the current version, or its own if that is older.
pub static PLUGIN_ATTRIBUTES: [NamedValue; 3] = [
    NamedValue::integer("xla_version", 2),
    NamedValue::integers("stablehlo_current_version", &[1, 25, 0]),
    NamedValue::integers("stablehlo_minimum_version", &[1, 0, 0]),
];

pub struct Client {
    pub topology: CpuTopology,
    /// Its name is `cpu`, by which JAX and its libraries choose their code. Its version names thunkrt.
    pub platform: Platform,
    devices: Vec<Arc<Device>>,
    pub device_list: Vec<Lent<Device>>,
    pub memory_list: Vec<Lent<Memory>>,
    pub runners: Arc<Runners>,
    /// The file that this library was loaded from, if the caller has said.
    library: Option<String>,
    fingerprint: OnceLock<u64>,
}

impl Client {
    pub fn device(&self, id: i64) -> Result<&Arc<Device>> {
        let device = usize::try_from(id).ok().and_then(|id| self.devices.get(id));
        let missing = || format!("thunkrt has no device {id}: `jax_num_cpu_devices` gave it {}", self.devices.len());
        device.ok_or_else(|| Error::new(Code::NotFound, missing()))
    }

    /// It is part of each key of JAX's persistent cache. Two builds of one version may compile differently, so it covers
    /// the whole library. It need not cover the CPU, because an executable is saved without machine code.
    pub fn fingerprint(&self) -> Result<u64> {
        if let Some(&known) = self.fingerprint.get() {
            return Ok(known);
        }
        let library = self.library.as_ref().map(std::fs::read).transpose();
        let library =
            library.map_err(|error| Error::new(Code::Internal, format!("cannot read the plugin: {error}")))?;
        let mut hasher = DefaultHasher::new();
        (&self.platform, self.topology.to_bytes()?, library).hash(&mut hasher);
        Ok(*self.fingerprint.get_or_init(|| hasher.finish()))
    }
}

pub fn create(arguments: &mut ClientCreate) -> Result<()> {
    let (mut count, mut library) = (1, None);
    for option in arguments.options.get() {
        match (option.name(), option.integer(), option.text()) {
            ("device_count", Some(given), _) => count = usize::try_from(given).unwrap_or(0),
            ("library", _, Some(path)) => library = Some(path.to_owned()),
            // `jax.distributed` gives these, and they describe a single process.
            ("node_id" | "partition_index", Some(0), _) | ("num_nodes", Some(1), _) => {}
            (name, ..) => {
                return Err(Error::new(
                    Code::Unimplemented,
                    format!("thunkrt cannot honour the client option '{name}'"),
                ));
            }
        }
    }
    let topology = CpuTopology::new(1, count)?;
    let devices: Vec<_> = topology.devices().into_iter().map(Device::new).collect();
    arguments.client = Given::new(Client {
        platform: topology.platform(),
        topology,
        device_list: devices.iter().map(|device| device.lend()).collect(),
        memory_list: devices.iter().flat_map(|device| device.memory_list.iter().copied()).collect(),
        devices,
        runners: Arc::new(Runners::from_environment()?),
        library,
        fingerprint: OnceLock::new(),
    });
    Ok(())
}

pub fn look_up_device(arguments: &mut ClientLookupDevice) -> Result<()> {
    arguments.device = arguments.client.get()?.device(arguments.id.into())?.lend();
    Ok(())
}

pub fn default_device_assignment(arguments: &mut ClientDefaultDeviceAssignment) -> Result<()> {
    let count = i64::from(arguments.replicas) * i64::from(arguments.partitions);
    arguments.client.get()?.device(count - 1)?;
    if arguments.capacity < count as usize || arguments.assignment.is_null() {
        return Err(Error::invalid("there is no room for the device assignment"));
    }
    for id in 0..count as i32 {
        // SAFETY: the caller's array has room for `capacity` ids.
        unsafe { arguments.assignment.add(id as usize).write(id) };
    }
    Ok(())
}
