//! The structs of arguments that are not a plain [`Query`](super::Query), without their headers.
//!
//! Each goes only as far as the last field that is used. A name is the C one without `PJRT_` and `_Args`.

use std::ffi::c_void;
use std::mem::offset_of;

use super::{Arguments, Event, Given, Handle, Header, Lent, LentList, List, NamedValue, Setting, Text};
use crate::buffer::Buffer;
use crate::client::Client;
use crate::device::Device;
use crate::error::Error;
use crate::executable::Executable;
use crate::layout::Layout;
use crate::memory::Memory;

/// Declares structs. `[until FIELD]` says that a caller may lack that field and those after it.
macro_rules! arguments {
    ($($name:ident $([until $optional:ident])? { $($field:ident: $type:ty),* $(,)? })*) => {$(
        #[repr(C)]
        pub struct $name {
            $(pub $field: $type),*
        }

        // SAFETY: every field below is made of integers, and of pointers that may be null.
        unsafe impl Arguments for $name {
            $(const REQUIRED: usize = offset_of!($name, $optional);)?
        }
    )*};
}

arguments! {
    EventOnReady {
        event: Lent<Event>,
        callback: Option<extern "C" fn(Lent<Error>, *mut c_void)>,
        user_argument: *mut c_void,
    }
    ClientCreate { options: List<Setting>, key_value_store: [*const c_void; 4], client: Given<Client> }
    ClientLookupDevice { client: Handle<Client>, id: i32, device: Lent<Device> }
    ClientCompile {
        client: Handle<Client>,
        program: Handle<Program>,
        options: List<u8>,
        executable: Given<Executable>,
    }
    ClientDefaultDeviceAssignment {
        client: Handle<Client>,
        replicas: i32,
        partitions: i32,
        capacity: usize,
        assignment: *mut i32,
    }
    ClientBufferFromHostBuffer {
        client: Handle<Client>,
        data: *const u8,
        element_type: i32,
        dims: List<i64>,
        byte_strides: List<i64>,
        semantics: i32,
        device: Handle<Device>,
        memory: Handle<Memory>,
        layout: Handle<MemoryLayout>,
        done_with_host_buffer: Lent<Event>,
        buffer: Given<Buffer>,
    }
    ClientCreateUninitializedBuffer {
        client: Handle<Client>,
        dims: List<i64>,
        element_type: i32,
        layout: Handle<MemoryLayout>,
        device: Handle<Device>,
        memory: Handle<Memory>,
        buffer: Given<Buffer>,
    }
    ClientCreateViewOfDeviceBuffer {
        client: Handle<Client>,
        data: *mut u8,
        dims: List<i64>,
        element_type: i32,
        layout: Handle<MemoryLayout>,
        device: Handle<Device>,
        on_delete: Option<extern "C" fn(*mut u8, *mut c_void)>,
        on_delete_argument: *mut c_void,
        stream: isize,
        buffer: Given<Buffer>,
        memory: Handle<Memory>,
    }
    LayoutsGetDefaultLayout { client: Handle<Client>, element_type: i32, dims: List<i64>, layout: Given<Layout> }
    DeviceDescriptionAttributes { description: Handle<Device>, count: usize, attributes: Lent<NamedValue> }
    DeviceGetAttributes {
        device: Handle<Device>,
        attributes: LentList<NamedValue>,
        owner: Lent<c_void>,
        deleter: Option<extern "C" fn(*mut c_void)>,
    }
    DeviceMemoryStats [until peak_bytes_in_use] {
        device: Handle<Device>,
        bytes_in_use: i64,
        peak_bytes_in_use: Statistic,
        others: [Statistic; 10],
    }
    ExecutableOutputDimensions {
        executable: Handle<Executable>,
        count: usize,
        dims: Lent<i64>,
        ranks: Lent<usize>,
    }
    ExecutableGetCompiledMemoryStats [until host] {
        executable: Handle<Executable>,
        generated_code: i64,
        arguments: i64,
        outputs: i64,
        aliased: i64,
        temporaries: i64,
        host: [i64; 5],
        peak: i64,
        total: i64,
        others: [i64; 3],
    }
    ExecutableDeserializeAndLoad [until options] {
        client: Handle<Client>,
        bytes: List<u8>,
        executable: Given<Executable>,
        options: List<u8>,
    }
    LoadedExecutableExecute {
        executable: Handle<Executable>,
        options: Handle<ExecuteOptions>,
        argument_lists: *const *const Handle<Buffer>,
        devices: usize,
        arguments: usize,
        output_lists: *const *mut Given<Buffer>,
        events: *mut Lent<Event>,
    }
    BufferToHostBuffer {
        buffer: Handle<Buffer>,
        layout: Handle<MemoryLayout>,
        destination: *mut u8,
        size: usize,
        event: Lent<Event>,
    }
    BufferCopyRawToHost { buffer: Handle<Buffer>, destination: *mut u8, offset: i64, size: i64, event: Lent<Event> }
    BufferCopyToDevice { buffer: Handle<Buffer>, destination: Handle<Device>, copy: Given<Buffer> }
    BufferCopyToMemory { buffer: Handle<Buffer>, destination: Handle<Memory>, copy: Given<Buffer> }
}

/// `PJRT_Error_Message_Args`, with its header, since that function cannot report an error.
#[repr(C)]
pub struct ErrorMessage {
    pub header: Header,
    pub error: Handle<Error>,
    pub message: Text,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Statistic {
    pub value: i64,
    pub is_set: u8,
}

#[repr(C)]
pub struct Program {
    header: Header,
    pub code: List<u8>,
    pub format: List<u8>,
}

/// These fields are older than the `struct_size` of any caller that can load the table.
#[repr(C)]
pub struct ExecuteOptions {
    header: Header,
    host_transfers: [usize; 4],
    launch_id: i32,
    pub non_donatable_inputs: List<i64>,
}

/// `PJRT_Buffer_MemoryLayout`, with its union as the tiled form. The strided form also starts with a list.
#[repr(C)]
pub struct MemoryLayout {
    headers: [Header; 2],
    pub minor_to_major_or_strides: List<i64>,
    tiles: [*const c_void; 2],
    pub tile_count: usize,
    pub is_strides: i32,
}
