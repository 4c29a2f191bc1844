//! XLA's `CompileOptionsProto`. Each option is honoured, is known to make no difference, or is refused by name.

use std::collections::BTreeMap;

use prost::Message;
use thunkrt::CompileOptions;

use crate::error::{Code, Error, Result};

const PORTS: &str = "thunkrt_ports";

pub struct Options {
    /// The id of the device for each partition.
    pub devices: Vec<i64>,
    pub compiler: CompileOptions,
    /// The description of the [ports](crate::ports).
    pub ports: Option<String>,
    /// The number of the program's first Python callback.
    pub first_callback: i64,
}

impl Options {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let proto = decode(bytes)?;
        let build = proto.build.unwrap_or_default();
        let unsupported = [
            ("argument_layouts", !proto.argument_layouts.is_empty()),
            ("parameter_is_tupled_arguments", proto.is_tupled),
            ("compile_portable_executable", proto.is_portable),
            ("result_layout", build.result_layout.is_some()),
            ("num_replicas", build.replicas > 1),
            ("use_auto_spmd_partitioning", build.chooses_shardings),
        ];
        if let Some((name, _)) = unsupported.iter().find(|(_, is_set)| *is_set) {
            return Err(Error::new(
                Code::Unimplemented,
                format!("thunkrt does not support the compile option '{name}'"),
            ));
        }
        let devices = match build.assignment {
            Some(assignment) => assignment.partitions.into_iter().flat_map(|partition| partition.ids).collect(),
            None => (build.device_ordinal.max(0)..).take(build.partitions.clamp(1, u16::MAX.into()) as usize).collect(),
        };
        let defaults = Self { devices, compiler: CompileOptions::new(), ports: None, first_callback: 0 };
        proto.overrides.into_iter().try_fold(defaults, |options, (name, value)| options.with(&name, value))
    }

    /// Applies one of `jit`'s `compiler_options`. The errors begin as XLA's do.
    fn with(mut self, name: &str, value: Override) -> Result<Self> {
        let wrong = |kind| Error::invalid(format!("While setting option {name}, this is not a valid {kind} value."));
        let text = value.text.as_deref();
        let flag = || value.flag.or_else(|| text?.to_lowercase().parse().ok()).ok_or_else(|| wrong("bool"));
        let integer = || value.integer.or_else(|| text?.parse().ok()).ok_or_else(|| wrong("int"));
        match name {
            "thunkrt_native_code" => self.compiler = self.compiler.native_code(flag()?),
            "thunkrt_fold_constants" => self.compiler = self.compiler.fold_constants(flag()?),
            "thunkrt_vector_bits" => self.compiler = self.compiler.vector_bits(integer()? as usize),
            PORTS => self.ports = value.text,
            "thunkrt_first_callback" => self.first_callback = integer()?,

            // These let XLA be less exact than it otherwise is.
            "xla_cpu_enable_fast_math" | "xla_cpu_enable_fast_min_max" => _ = flag()?,
            // An executable always has its program's text.
            "xla_embed_ir_in_executable" => _ = flag()?,
            // These steer passes of XLA and LLVM, none of which runs here.
            "xla_llvm_disable_expensive_passes" => _ = flag()?,
            "xla_backend_optimization_level" => _ = integer()?,
            "xla_disable_hlo_passes" => {}
            // It limits a dump, and the options that ask for one are refused.
            "xla_dump_max_hlo_modules" => _ = integer()?,
            // They have no effect on XLA's CPU back end either.
            _ if name.starts_with("xla_gpu_") => {}
            _ => {
                return Err(Error::invalid(format!(
                    "No such compile option: '{name}'. thunkrt has thunkrt_native_code, thunkrt_fold_constants and \
                     thunkrt_vector_bits, and of XLA's options it takes only those that make no difference to it"
                )));
            }
        }
        Ok(self)
    }
}

fn decode(bytes: &[u8]) -> Result<OptionsProto> {
    OptionsProto::decode(bytes).map_err(|error| Error::invalid(format!("the compile options are damaged: {error}")))
}

/// The options with which the caller loads a saved executable, but for the ports, which belong to its program.
pub fn with_saved_ports(options: &[u8], saved: &[u8]) -> Result<Vec<u8>> {
    let overrides = decode(saved)?.overrides.remove_entry(PORTS).into_iter().collect();
    // Messages that are joined are read as one.
    Ok([options, &OptionsProto { overrides, ..OptionsProto::default() }.encode_to_vec()].concat())
}

/// XLA's `DeviceAssignmentProto` for one replica on these devices.
pub fn device_assignment(ids: impl Iterator<Item = i32>) -> Vec<u8> {
    let partitions: Vec<_> = ids.map(|id| Replicas { ids: vec![id.into()] }).collect();
    Assignment { replica_count: 1, partition_count: partitions.len() as i32, partitions }.encode_to_vec()
}

// The fields that are left out of these messages say how hard XLA should try, give it profiles, or are read by the
// Python package. `debug_options` holds `XLA_FLAGS`, which are there for JAX's own CPU back end in the same process.

#[derive(Message)]
struct OptionsProto {
    #[prost(bytes, repeated, tag = "1")]
    argument_layouts: Vec<Vec<u8>>,
    #[prost(bool, tag = "2")]
    is_tupled: bool,
    #[prost(message, optional, tag = "3")]
    build: Option<BuildOptions>,
    #[prost(bool, tag = "4")]
    is_portable: bool,
    #[prost(btree_map = "string, message", tag = "7")]
    overrides: BTreeMap<String, Override>,
}

#[derive(Message)]
struct BuildOptions {
    #[prost(int64, tag = "1")]
    device_ordinal: i64,
    #[prost(bytes, optional, tag = "2")]
    result_layout: Option<Vec<u8>>,
    #[prost(int64, tag = "4")]
    replicas: i64,
    #[prost(int64, tag = "5")]
    partitions: i64,
    #[prost(bool, tag = "7")]
    chooses_shardings: bool,
    #[prost(message, optional, tag = "9")]
    assignment: Option<Assignment>,
}

#[derive(Message, PartialEq)]
struct Override {
    #[prost(string, optional, tag = "1")]
    text: Option<String>,
    #[prost(bool, optional, tag = "2")]
    flag: Option<bool>,
    #[prost(int64, optional, tag = "3")]
    integer: Option<i64>,
}

#[derive(Message)]
struct Assignment {
    #[prost(int32, tag = "1")]
    replica_count: i32,
    #[prost(int32, tag = "2")]
    partition_count: i32,
    #[prost(message, repeated, tag = "3")]
    partitions: Vec<Replicas>,
}

#[derive(Message)]
struct Replicas {
    #[prost(int64, repeated, tag = "1")]
    ids: Vec<i64>,
}
