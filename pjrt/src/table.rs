//! `PJRT_Api`: every function of the interface, in the order of its definition.

use thunkrt::compile::Topology;

use crate::abi::arguments::{ErrorMessage, EventOnReady, LayoutsGetDefaultLayout};
use crate::abi::{
    self, Counted, Event, Extension, Given, GivenBytes, Handle, Header, Lent, LentList, LentStrings, NamedValue, Query,
    Text,
};
use crate::buffer::{self, Buffer};
use crate::client::{self, Client, PLUGIN_ATTRIBUTES};
use crate::device::{self, Device};
use crate::error::{self, Code, Error, ErrorDestroy, Result};
use crate::executable::{self, Executable};
use crate::layout::Layout;
use crate::memory::{MEMORY_KINDS, Memory, MemoryKind};
use crate::{execute, options};

type Function = unsafe extern "C" fn(*mut Header) -> *mut Error;

#[repr(C)]
pub struct Api {
    header: Header,
    version: Version,
    destroy_error: extern "C" fn(&mut ErrorDestroy),
    error_message: extern "C" fn(&mut ErrorMessage),
    functions: [Function; FUNCTIONS.len()],
}

// SAFETY: its data pointers are null, or lead to statics that never change.
unsafe impl Sync for Api {}

#[repr(C)]
struct Version {
    header: Header,
    major: i32,
    minor: i32,
}

pub static API: Api = Api {
    header: Header { extension_start: (&raw const LAYOUTS).cast(), ..Header::of::<Api>() },
    version: Version { header: Header::of::<Version>(), major: 0, minor: 117 },
    destroy_error: error::destroy,
    error_message: error::message,
    functions: *FUNCTIONS.first_chunk().unwrap(),
};

static LAYOUTS: Extension<[Function; LAYOUT_FUNCTIONS.len()]> =
    Extension::new(4, (&raw const SHARDINGS).cast(), *LAYOUT_FUNCTIONS.first_chunk().unwrap());

static SHARDINGS: Extension<[Function; SHARDING_FUNCTIONS.len()]> =
    Extension::new(19, std::ptr::null(), *SHARDING_FUNCTIONS.first_chunk().unwrap());

fn succeed((): &mut ()) -> Result<()> {
    Ok(())
}

fn plugin_attributes(attributes: &mut LentList<NamedValue>) -> Result<()> {
    *attributes = LentList::new(&PLUGIN_ATTRIBUTES);
    Ok(())
}

fn on_ready(arguments: &mut EventOnReady) -> Result<()> {
    let callback = arguments.callback.ok_or_else(|| Error::invalid("the event's callback is null"))?;
    callback(Lent::NULL, arguments.user_argument);
    Ok(())
}

fn default_layout(arguments: &mut LayoutsGetDefaultLayout) -> Result<()> {
    arguments.layout = Given::new(Layout::row_major(arguments.dims.get().len()));
    Ok(())
}

/// A function that takes an object of one type and answers with a value of another.
macro_rules! answer {
    ($object:ty, $answer:ty, |$name:pat_param| $value:expr) => {
        |query: &mut Query<$object, $answer>| {
            let $name = query.object.get()?;
            query.answer = $value;
            Ok(())
        }
    };
}

/// One slot. Without a function it reports that it is not implemented.
macro_rules! slot {
    ($name:ident) => {
        slot!(
            $name = |(): &mut ()| {
                Err(Error::new(Code::Unimplemented, concat!("thunkrt does not implement PJRT_", stringify!($name))))
            }
        )
    };
    ($name:ident = $function:expr) => {{
        unsafe extern "C" fn entry(arguments: *mut Header) -> *mut Error {
            let function = $function;
            // SAFETY: the API gives this slot the struct that the function declares.
            unsafe { abi::call(stringify!($name), arguments, function) }
        }
        entry
    }};
}

macro_rules! slots {
    ($($name:ident $(= $function:expr)?,)*) => {
        &[$(slot!($name $(= $function)?)),*]
    };
}

const FUNCTIONS: &[Function] = slots! {
    Error_GetCode = error::code,
    Plugin_Initialize = succeed,
    Plugin_Attributes = plugin_attributes,
    Event_Destroy = succeed,
    Event_IsReady = answer!(Event, u8, |_| 1),
    Event_Error = succeed,
    Event_Await = succeed,
    Event_OnReady = on_ready,
    Client_Create = client::create,
    Client_Destroy = abi::destroy::<Client>,
    Client_PlatformName = answer!(Client, Text, |client| client.platform.name().into()),
    Client_ProcessIndex = answer!(Client, i32, |_| 0),
    Client_PlatformVersion = answer!(Client, Text, |client| client.platform.version().into()),
    Client_Devices = answer!(Client, LentList<Lent<Device>>, |client| LentList::new(&client.device_list)),
    Client_AddressableDevices = answer!(Client, LentList<Lent<Device>>, |client| LentList::new(&client.device_list)),
    Client_LookupDevice = client::look_up_device,
    Client_LookupAddressableDevice = client::look_up_device,
    Client_AddressableMemories = answer!(Client, LentList<Lent<Memory>>, |client| LentList::new(&client.memory_list)),
    Client_Compile = executable::compile,
    Client_DefaultDeviceAssignment = client::default_device_assignment,
    Client_BufferFromHostBuffer = buffer::from_host,
    DeviceDescription_Id = answer!(Device, i32, |device| device.id()),
    DeviceDescription_ProcessIndex = answer!(Device, i32, |device| device.description.process() as i32),
    DeviceDescription_Attributes = device::description_attributes,
    DeviceDescription_Kind = answer!(Device, Text, |device| device.description.kind().into()),
    DeviceDescription_DebugString = answer!(Device, Text, |device| device.name.as_str().into()),
    DeviceDescription_ToString = answer!(Device, Text, |device| device.name.as_str().into()),
    Device_GetDescription = answer!(Device, Lent<Device>, |device| device.lend()),
    Device_IsAddressable = answer!(Device, u8, |_| 1),
    Device_LocalHardwareId = answer!(Device, i32, |device| device.id()),
    Device_AddressableMemories = answer!(Device, LentList<Lent<Memory>>, |device| LentList::new(&device.memory_list)),
    Device_DefaultMemory = answer!(Device, Lent<Memory>, |device| Lent::new(device.memory(MemoryKind::Device))),
    Device_MemoryStats = device::memory_statistics,
    Memory_Id = answer!(Memory, i32, |memory| memory.id),
    Memory_Kind = answer!(Memory, Text, |memory| memory.kind.name().into()),
    Memory_DebugString = answer!(Memory, Text, |memory| memory.kind.name().into()),
    Memory_ToString = answer!(Memory, Text, |memory| memory.kind.name().into()),
    Memory_AddressableByDevices = answer!(Memory, LentList<Lent<Device>>, |memory| memory.devices()),
    Executable_Destroy = abi::destroy::<Executable>,
    Executable_Name = answer!(Executable, Text, |program| program.facts.name.as_str().into()),
    Executable_NumReplicas = answer!(Executable, usize, |_| 1),
    Executable_NumPartitions = answer!(Executable, usize, |program| program.facts.devices.len()),
    Executable_NumOutputs = answer!(Executable, usize, |program| program.facts.ports.outputs.len()),
    Executable_SizeOfGeneratedCodeInBytes = answer!(Executable, u64, |_| 0),
    Executable_GetCostAnalysis,
    Executable_OutputMemoryKinds =
        answer!(Executable, LentStrings, |program| program.facts.output_lists.memory_kinds.lend()),
    Executable_OptimizedProgram,
    Executable_Serialize = answer!(Executable, GivenBytes, |program| GivenBytes::new(program.serialize()?)),
    LoadedExecutable_Destroy = abi::destroy::<Executable>,
    LoadedExecutable_GetExecutable = answer!(Executable, Given<Executable>, |program| Given::new(program.share())),
    LoadedExecutable_AddressableDevices =
        answer!(Executable, LentList<Lent<Device>>, |program| LentList::new(&program.facts.device_list)),
    LoadedExecutable_Delete = |program: &mut Handle<Executable>| program.get().map(Executable::delete),
    LoadedExecutable_IsDeleted = answer!(Executable, u8, |program| program.is_deleted().into()),
    LoadedExecutable_Execute = execute::execute,
    Executable_DeserializeAndLoad = executable::deserialize,
    LoadedExecutable_Fingerprint = answer!(Executable, Text, |program| program.facts.fingerprint.as_str().into()),
    Buffer_Destroy = abi::destroy::<Buffer>,
    Buffer_ElementType = answer!(Buffer, i32, |buffer| abi::type_code(buffer.shape().element_type())),
    Buffer_Dimensions = answer!(Buffer, LentList<i64>, |buffer| LentList::new(&buffer.description.dims)),
    Buffer_UnpaddedDimensions = answer!(Buffer, LentList<i64>, |buffer| LentList::new(&buffer.description.dims)),
    Buffer_DynamicDimensionIndices = answer!(Buffer, LentList<usize>, |_| LentList::new(&[])),
    Buffer_GetMemoryLayout,
    Buffer_OnDeviceSizeInBytes = answer!(Buffer, usize, |buffer| buffer.shape().byte_len()),
    Buffer_Device = answer!(Buffer, Lent<Device>, |buffer| buffer.description.place.device.lend()),
    Buffer_Memory = answer!(Buffer, Lent<Memory>, |buffer| Lent::new(buffer.description.place.memory())),
    Buffer_Delete = |buffer: &mut Handle<Buffer>| buffer.get().map(Buffer::delete),
    Buffer_IsDeleted = answer!(Buffer, u8, |buffer| buffer.is_deleted().into()),
    Buffer_CopyToDevice = buffer::copy_to_device,
    Buffer_ToHostBuffer = buffer::to_host,
    Buffer_IsOnCpu = answer!(Buffer, u8, |_| 1),
    Buffer_ReadyEvent = answer!(Buffer, Lent<Event>, |_| Event::READY),
    Buffer_UnsafePointer = answer!(Buffer, Lent<u8>, |buffer| Lent::new(buffer.address()?)),
    Buffer_IncreaseExternalReferenceCount = buffer::add_view,
    Buffer_DecreaseExternalReferenceCount = buffer::remove_view,
    Buffer_OpaqueDeviceMemoryDataPointer = answer!(Buffer, Lent<u8>, |buffer| Lent::new(buffer.address()?)),
    CopyToDeviceStream_Destroy,
    CopyToDeviceStream_AddChunk,
    CopyToDeviceStream_TotalBytes,
    CopyToDeviceStream_GranuleSize,
    CopyToDeviceStream_CurrentBytes,
    TopologyDescription_Create,
    TopologyDescription_Destroy,
    TopologyDescription_PlatformName = answer!(Client, Text, |client| client.platform.name().into()),
    TopologyDescription_PlatformVersion = answer!(Client, Text, |client| client.platform.version().into()),
    TopologyDescription_GetDeviceDescriptions =
        answer!(Client, LentList<Lent<Device>>, |client| LentList::new(&client.device_list)),
    TopologyDescription_Serialize = answer!(Client, GivenBytes, |client| GivenBytes::new(client.topology.to_bytes()?)),
    TopologyDescription_Attributes = answer!(Client, LentList<NamedValue>, |_| LentList::new(&[])),
    Compile,
    Executable_OutputElementTypes =
        answer!(Executable, LentList<i32>, |program| LentList::new(&program.facts.output_types)),
    Executable_OutputDimensions = executable::output_dimensions,
    Buffer_CopyToMemory = buffer::copy_to_memory,
    Client_CreateViewOfDeviceBuffer = buffer::view,
    Executable_Fingerprint = answer!(Executable, Text, |program| program.facts.fingerprint.as_str().into()),
    Client_TopologyDescription = answer!(Client, Lent<Client>, |client| Lent::new(client)),
    Executable_GetCompiledMemoryStats = executable::memory_statistics,
    Memory_Kind_Id = answer!(Memory, i32, |memory| memory.kind as i32),
    ExecuteContext_Create,
    ExecuteContext_Destroy,
    Buffer_CopyRawToHost = buffer::part_to_host,
    AsyncHostToDeviceTransferManager_Destroy,
    AsyncHostToDeviceTransferManager_TransferData,
    Client_CreateBuffersForAsyncHostToDevice,
    AsyncHostToDeviceTransferManager_RetrieveBuffer,
    AsyncHostToDeviceTransferManager_Device,
    AsyncHostToDeviceTransferManager_BufferCount,
    AsyncHostToDeviceTransferManager_BufferSize,
    AsyncHostToDeviceTransferManager_SetBufferError,
    AsyncHostToDeviceTransferManager_AddMetadata,
    Client_DmaMap,
    Client_DmaUnmap,
    Client_CreateUninitializedBuffer = buffer::uninitialized,
    Client_UpdateGlobalProcessInfo,
    TopologyDescription_Deserialize,
    Client_CreateAliasBuffer,
    Client_FulfillAliasBuffer,
    LoadedExecutable_GetDeviceAssignment = answer!(Executable, GivenBytes, |program| {
        GivenBytes::new(options::device_assignment(program.facts.devices.iter().map(|device| device.id())))
    }),
    Client_CreateErrorBuffer,
    AsyncHostToDeviceTransferManager_TransferLiteral,
    Buffer_CopyRawToHostFuture,
    Device_PoisonExecution,
    Device_CreateAsyncTrackingEvent,
    AsyncTrackingEvent_Destroy,
    Executable_GetCompileOptions =
        answer!(Executable, GivenBytes, |program| GivenBytes::new(program.facts.options.clone())),
    Buffer_DonateWithControlDependency,
    Event_Create,
    Event_Set,
    Device_GetAttributes = device::attributes,
    Client_Load,
    LoadedExecutable_AddressableDeviceLogicalIds =
        answer!(Executable, LentList<[i32; 2]>, |program| LentList::new(&program.facts.logical_ids)),
    Buffer_Bitcast,
    Error_ForEachPayload = succeed,
    TopologyDescription_Fingerprint = answer!(Client, u64, |client| client.fingerprint()?),
    Executable_ParameterMemoryKinds =
        answer!(Executable, LentStrings, |program| program.facts.input_lists.memory_kinds.lend()),
    Device_ClearMemoryStats,
    TopologyDescription_MakeCanonicalShapeForMemorySpace,
    TopologyDescription_GetMemorySpaceKindIds = answer!(Client, LentList<MemoryKind>, |_| LentList::new(&MEMORY_KINDS)),
};

const LAYOUT_FUNCTIONS: &[Function] = slots! {
    Layouts_MemoryLayout_Destroy = abi::destroy::<Layout>,
    Layouts_MemoryLayout_Serialize = answer!(Layout, GivenBytes, |layout| GivenBytes::new(layout.to_string().into())),
    Layouts_PJRT_Client_GetDefaultLayout = default_layout,
    Layouts_PJRT_Buffer_MemoryLayout =
        answer!(Buffer, Given<Layout>, |buffer| Given::new(buffer.description.layout.clone())),
    Layouts_PJRT_Topology_GetDefaultLayout = default_layout,
    Layouts_PJRT_Executable_GetOutputLayouts =
        answer!(Executable, Counted<Lent<Layout>>, |program| Counted::new(&program.facts.output_lists.layouts)),
    Layouts_PJRT_Executable_GetParameterLayouts =
        answer!(Executable, Counted<Lent<Layout>>, |program| Counted::new(&program.facts.input_lists.layouts)),
};

const SHARDING_FUNCTIONS: &[Function] = slots! {
    Shardings_PJRT_Executable_ParameterShardings =
        answer!(Executable, LentStrings, |program| program.facts.input_lists.shardings.lend()),
    Shardings_PJRT_Executable_OutputShardings =
        answer!(Executable, LentStrings, |program| program.facts.output_lists.shardings.lend()),
};
