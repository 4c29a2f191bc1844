//! The layouts and numbers of `xla/ffi/api/c_api.h`, version 0.5. `tests/ffi` checks them against that header.

use std::ffi::{c_char, c_int, c_void};
use std::mem::offset_of;
use std::ops::RangeInclusive;
use std::ptr::null_mut;

use super::context::Context;
use super::error::HandlerError;
use super::future::Future;
use crate::tensor::ElementType;

pub(super) const MAJOR_VERSION: c_int = 0;
/// The minor versions that a handler may have been compiled for. The last is the one that we report.
pub(super) const MINOR_VERSIONS: RangeInclusive<c_int> = 1..=5;
/// From this minor version on, each stage has a state of its own, and one that binds no buffers may be passed some.
pub(super) const STAGED_STATE: c_int = 3;

pub(super) const TOKEN: c_int = 17;
/// The only kind of argument or result.
pub(super) const BUFFER: c_int = 1;
pub(super) const METADATA_EXTENSION: c_int = 1;

/// The `XLA_FFI_DataType` of an element.
pub(super) fn data_type(element: ElementType) -> Option<c_int> {
    use ElementType::*;
    let from_one = [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, F32, F64];
    let others = [(C64, 15), (BF16, 16), (C128, 18), (F4E2M1FN, 32), (F8E8M0FNU, 33)];
    let from_19 = [F8E5M2, F8E4M3FN, I4, U4, F8E4M3B11FNUZ, F8E5M2FNUZ, F8E4M3FNUZ, I2, U2, F8E4M3, F8E3M4];
    let mut codes = from_one.into_iter().zip(1..).chain(from_19.into_iter().zip(19..)).chain(others);
    codes.find(|&(known, _)| known == element).map(|(_, code)| code)
}

/// A null pointer stands for success. Any other is owned by whoever receives it.
pub(super) type Status = Option<Box<HandlerError>>;
/// An exception that leaves one of these ends the process, since Rust cannot catch it.
pub(super) type Handler = unsafe extern "C-unwind" fn(*mut CallFrame) -> Status;
pub(super) type Task = unsafe extern "C-unwind" fn(*mut c_void);
pub(super) type Deleter = unsafe extern "C" fn(*mut c_void);
/// By stage. Later versions add stages for GPUs after these.
pub(super) type Bundle = [Option<Handler>; 4];

/// What most structs start with.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Header {
    /// Up to the end of the last field, which tells a later version what the writer knew.
    pub size: usize,
    pub extension: *mut c_void,
}

impl Header {
    pub(super) const fn of_size(size: usize) -> Self {
        Self { size, extension: null_mut() }
    }

    pub(super) const fn of<T>() -> Self {
        Self::of_size(size_of::<T>())
    }
}

#[repr(C)]
pub(super) struct Version {
    pub header: Header,
    pub major: c_int,
    pub minor: c_int,
}

#[repr(C)]
pub(super) struct Buffer {
    pub header: Header,
    pub data_type: c_int,
    pub data: *mut u8,
    pub rank: i64,
    pub dims: *mut i64,
}

/// A call's arguments, or its results.
#[repr(C)]
pub(super) struct Buffers {
    pub header: Header,
    pub len: i64,
    pub kinds: *mut c_int,
    pub buffers: *mut *mut Buffer,
}

#[repr(C)]
pub(super) struct ByteSpan {
    pub start: *const u8,
    pub len: usize,
}

#[repr(C)]
pub(super) struct Scalar {
    pub data_type: c_int,
    pub value: *mut c_void,
}

#[repr(C)]
pub(super) struct Array {
    pub data_type: c_int,
    pub len: usize,
    pub data: *mut c_void,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) enum AttributeKind {
    Array = 1,
    Dictionary = 2,
    Scalar = 3,
    String = 4,
}

/// They are sorted by name.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Attributes {
    pub header: Header,
    pub len: i64,
    pub kinds: *mut AttributeKind,
    pub names: *mut *mut ByteSpan,
    pub values: *mut *mut c_void,
}

impl Attributes {
    pub(super) const EMPTY: Self =
        Self { header: Header::of::<Self>(), len: 0, kinds: null_mut(), names: null_mut(), values: null_mut() };
}

#[repr(C)]
pub(super) struct CallFrame {
    pub header: Header,
    pub api: *const Api,
    pub context: *const Context,
    pub stage: c_int,
    pub arguments: Buffers,
    pub results: Buffers,
    pub attributes: Attributes,
    pub future: *mut Future,
}

impl CallFrame {
    /// Handlers insist on this size, which leaves the last field out.
    pub(super) const SIZE: usize = offset_of!(Self, future);
}

#[repr(C)]
pub(super) struct Metadata {
    pub size: usize,
    pub version: Version,
    pub traits: u32,
    pub state_type: i64,
}

/// Asks a handler about itself, in place of calling it.
#[repr(C)]
pub(super) struct MetadataExtension {
    pub size: usize,
    pub kind: c_int,
    pub next: *mut c_void,
    pub metadata: *mut Metadata,
}

#[repr(C)]
pub(super) struct TypeInfo {
    pub header: Header,
    pub deleter: Option<Deleter>,
}

/// Declares the arguments of the functions in [`Api`]. A field that older versions lack is reached only if the size in
/// the header covers it, so these are handled through pointers. Where every version has them all, a reference will do.
macro_rules! arguments {
    ($($name:ident { $($field:ident: $type:ty),* })*) => {$(
        #[repr(C)]
        pub(super) struct $name { pub header: Header, $(pub $field: $type),* }
    )*};
}

arguments! {
    ErrorCreate { message: *const c_char, code: c_int }
    ErrorDetails { error: *const HandlerError, message: *const c_char, code: c_int }
    ErrorDestroy { error: Status }
    HandlerRegister { name: ByteSpan, platform: ByteSpan, bundle: Bundle }
    TypeRegister { name: ByteSpan, type_id: *mut i64, info: *const TypeInfo }
    UserDataGet { context: *const Context, type_id: *const i64, data: *mut c_void }
    State { context: *const Context, stage: c_int, type_id: *const i64, state: *mut c_void }
    UnstagedState { context: *const Context, type_id: *const i64, state: *mut c_void, deleter: Option<Deleter> }
    Schedule { context: *const Context, task: Task, data: *mut c_void }
    ThreadCount { context: *const Context, count: *mut i64 }
    FutureOnly { future: *mut Future }
    FutureSetError { future: *mut Future, error: Status }
    RunIdGet { context: *const Context, run_id: i64 }
    DeviceOrdinalGet { context: *const Context, ordinal: i32 }
    FindExtension { context: *const Context, kind: i64, extension: *const c_void }
    CustomOptionsGet { context: *const Context, options: *const Attributes }
}

type Function<Arguments> = unsafe extern "C" fn(*mut Arguments) -> Status;

/// The functions that a handler may call.
#[repr(C)]
pub(super) struct Api {
    pub header: Header,
    pub version: Version,
    /// For handlers that are compiled into XLA itself.
    pub internal: *const c_void,
    pub error_create: Function<ErrorCreate>,
    pub error_details: unsafe extern "C" fn(*mut ErrorDetails),
    pub error_destroy: unsafe extern "C" fn(*mut ErrorDestroy),
    pub handler_register: Function<HandlerRegister>,
    pub stream_get: Function<Header>,
    pub type_register: Function<TypeRegister>,
    pub user_data_get: Function<UserDataGet>,
    pub state_set: Function<State>,
    pub state_get: Function<State>,
    pub device_memory_allocate: Function<Header>,
    pub device_memory_free: Function<Header>,
    pub schedule: Function<Schedule>,
    pub thread_count: Function<ThreadCount>,
    pub future_create: Function<FutureOnly>,
    pub future_set_available: Function<FutureOnly>,
    pub future_set_error: Function<FutureSetError>,
    pub run_id_get: Function<RunIdGet>,
    pub device_ordinal_get: Function<DeviceOrdinalGet>,
    pub find_extension: Function<FindExtension>,
    pub custom_options_get: Function<CustomOptionsGet>,
}

// SAFETY: the only table is a constant, whose pointers are null or functions.
unsafe impl Sync for Api {}
