//! `PJRT_Client`, which is also its own `PJRT_TopologyDescription`.

use std::sync::Arc;

use thunkrt::compile::{CpuTopology, Platform, Topology};

use crate::abi::arguments::{ClientCreate, ClientDefaultDeviceAssignment, ClientLookupDevice};
use crate::abi::{Given, NamedValue};
use crate::device::Device;
use crate::error::{Code, Error, Result};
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
    pub device: Arc<Device>,
    pub runners: Arc<Runners>,
}

pub fn create(arguments: &mut ClientCreate) -> Result<()> {
    let topology = CpuTopology::default();
    let device = Device::new(topology.devices().swap_remove(0));
    let runners = Arc::new(Runners::from_environment()?);
    arguments.client = Given::new(Client { platform: topology.platform(), topology, device, runners });
    Ok(())
}

pub fn look_up_device(arguments: &mut ClientLookupDevice) -> Result<()> {
    let device = &arguments.client.get()?.device;
    if arguments.id != device.id() {
        return Err(Error::new(Code::NotFound, format!("thunkrt has no device {}", arguments.id)));
    }
    arguments.device = device.lend();
    Ok(())
}

pub fn check_one_device(devices: i64) -> Result<()> {
    match devices {
        1 => Ok(()),
        _ => Err(Error::new(Code::Unimplemented, format!("thunkrt's plugin has one device, and this needs {devices}"))),
    }
}

pub fn default_device_assignment(arguments: &mut ClientDefaultDeviceAssignment) -> Result<()> {
    check_one_device(i64::from(arguments.replicas) * i64::from(arguments.partitions))?;
    if arguments.capacity == 0 || arguments.assignment.is_null() {
        return Err(Error::invalid("there is no room for the device assignment"));
    }
    let id = arguments.client.get()?.device.id();
    // SAFETY: the caller's array has room for `capacity` ids.
    unsafe { arguments.assignment.write(id) };
    Ok(())
}
