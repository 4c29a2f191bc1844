//! Descriptions of what a program is compiled for.

use std::fmt;
use std::sync::Arc;

use super::Compiler;
use crate::diagnostic::limits::MAX_TOPOLOGY_DEVICES;
use crate::tensor::Shape;
use crate::thunk::Attributes;
use crate::{Error, ErrorKind};

/// A process's devices have the global ids from this multiple of its index on, as in XLA.
const IDS_PER_PROCESS: usize = 2048;

/// Starts a serialised [`CpuTopology`], and gives its format.
const MAGIC: &[u8] = b"thunkrt cpu topology 1\n";

/// A kind of hardware, and the version of the software that drives it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Platform {
    name: String,
    version: String,
}

impl Platform {
    /// The name of the platform that this crate compiles for.
    pub const CPU: &str = "cpu";
    /// The name of NVIDIA's GPUs.
    pub const CUDA: &str = "cuda";
    /// The name of AMD's GPUs.
    pub const ROCM: &str = "rocm";
    /// The name of Intel's GPUs.
    pub const SYCL: &str = "sycl";
    /// The name of Google's TPUs.
    pub const TPU: &str = "tpu";

    /// A platform of any name.
    pub fn new(name: impl Into<String>, version: impl Into<String>) -> Self {
        Self { name: name.into(), version: version.into() }
    }

    /// The CPU, with the version of this crate.
    pub fn cpu() -> Self {
        Self::new(Self::CPU, concat!("thunkrt ", env!("CARGO_PKG_VERSION")))
    }

    /// The name under which its compiler is registered.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The 64-bit FNV-1a hash of the name, which is the same in every process and release.
    pub fn id(&self) -> u64 {
        self.name
            .bytes()
            .fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
    }

    /// The version of its software.
    pub fn version(&self) -> &str {
        &self.version
    }
}

/// One device of a topology.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DeviceDescription {
    id: u32,
    process: usize,
    kind: String,
}

impl DeviceDescription {
    /// A device with this global id, in the process with this index.
    pub fn new(id: u32, process: usize, kind: impl Into<String>) -> Self {
        Self { id, process, kind: kind.into() }
    }

    /// The global id.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// The index of the process that runs it.
    pub fn process(&self) -> usize {
        self.process
    }

    /// What kind of device it is, such as `cpu`.
    pub fn kind(&self) -> &str {
        &self.kind
    }
}

/// The devices that a program is compiled for. They need not be present. A count is `None` if it is not known.
pub trait Topology: Send + Sync {
    /// The platform of the devices.
    fn platform(&self) -> Platform;

    /// Every device, in every process.
    fn devices(&self) -> Vec<DeviceDescription>;

    /// The number of processes.
    fn process_count(&self) -> Option<usize> {
        None
    }

    /// The number of cores in all.
    fn core_count(&self) -> Option<usize> {
        None
    }

    /// The number of devices that a program can address.
    fn logical_device_count(&self) -> Option<usize> {
        None
    }

    /// The number of cores in each process.
    fn cores_per_process(&self) -> Option<usize> {
        None
    }

    /// The number of cores on each chip.
    fn cores_per_chip(&self) -> Option<usize> {
        None
    }

    /// Whether this is a part of a larger topology.
    fn is_subslice(&self) -> bool {
        false
    }

    /// Whatever else the platform wants to say.
    fn attributes(&self) -> Attributes {
        Attributes::new()
    }

    /// The dimensions of a tensor in memory order, fastest first. By default it is row-major.
    fn default_layout(&self, shape: &Shape) -> Vec<usize> {
        (0..shape.rank()).rev().collect()
    }

    /// The topology as bytes, for example as the key of a cache.
    ///
    /// # Errors
    ///
    /// If it cannot be serialised, which is the default.
    fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        Err(Error::new(ErrorKind::Unavailable, format!("a {} topology cannot be serialised", self.platform().name())))
    }

    /// A compiler to use in place of the one that is registered for the platform.
    fn compiler(&self) -> Option<Arc<dyn Compiler>> {
        None
    }
}

/// CPU devices, each counted as one core on a chip of its own. The default is one device in one process.
#[derive(Clone)]
pub struct CpuTopology {
    processes: usize,
    devices_per_process: usize,
    compiler: Option<Arc<dyn Compiler>>,
}

impl CpuTopology {
    /// Device `d` of process `p` has the global id `2048 * p + d`.
    ///
    /// # Errors
    ///
    /// If a count is zero, a process has more than 2,048 devices, or there are more than 2²⁰ in all.
    pub fn new(processes: usize, devices_per_process: usize) -> Result<Self, Error> {
        match processes.checked_mul(devices_per_process) {
            Some(1..=MAX_TOPOLOGY_DEVICES) if devices_per_process <= IDS_PER_PROCESS => {
                Ok(Self { processes, devices_per_process, compiler: None })
            }
            _ => Err(Error::argument(format!(
                "a topology cannot have {processes} processes of {devices_per_process} devices"
            ))),
        }
    }

    /// Gives the topology a compiler of its own. That is not serialised.
    #[must_use]
    pub fn with_compiler(self, compiler: Arc<dyn Compiler>) -> Self {
        Self { compiler: Some(compiler), ..self }
    }

    /// Reads what [`Topology::to_bytes`] wrote.
    ///
    /// # Errors
    ///
    /// If the bytes are anything else.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        match bytes.strip_prefix(MAGIC).map(postcard::take_from_bytes) {
            Some(Ok(((processes, devices_per_process), []))) => Self::new(processes, devices_per_process),
            _ => Err(Error::argument("the bytes are not a serialised CPU topology")),
        }
    }
}

impl Default for CpuTopology {
    fn default() -> Self {
        Self { processes: 1, devices_per_process: 1, compiler: None }
    }
}

impl Topology for CpuTopology {
    fn platform(&self) -> Platform {
        Platform::cpu()
    }

    fn devices(&self) -> Vec<DeviceDescription> {
        let device = |number: usize| {
            let (process, local) = (number / self.devices_per_process, number % self.devices_per_process);
            DeviceDescription::new((process * IDS_PER_PROCESS + local) as u32, process, Platform::CPU)
        };
        (0..self.processes * self.devices_per_process).map(device).collect()
    }

    fn process_count(&self) -> Option<usize> {
        Some(self.processes)
    }

    fn core_count(&self) -> Option<usize> {
        Some(self.processes * self.devices_per_process)
    }

    fn logical_device_count(&self) -> Option<usize> {
        self.core_count()
    }

    fn cores_per_process(&self) -> Option<usize> {
        Some(self.devices_per_process)
    }

    fn cores_per_chip(&self) -> Option<usize> {
        Some(1)
    }

    fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        postcard::to_extend(&(self.processes, self.devices_per_process), MAGIC.to_vec())
            .map_err(|error| Error::argument(format!("cannot serialise the topology: {error}")))
    }

    fn compiler(&self) -> Option<Arc<dyn Compiler>> {
        self.compiler.clone()
    }
}

impl fmt::Debug for CpuTopology {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CpuTopology({} processes of {} devices)", self.processes, self.devices_per_process)
    }
}
