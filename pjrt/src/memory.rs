//! `PJRT_Memory`. As on XLA's CPU back end, a device has one of each kind, and all are the same ordinary memory.

use std::ffi::c_void;
use std::sync::{Arc, Mutex, Weak};

use serde::Deserialize;

use crate::abi::{Handle, Lent, LentList};
use crate::device::{Device, lock};
use crate::error::{Error, Result};

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
#[repr(i32)]
pub enum MemoryKind {
    Device,
    PinnedHost,
    UnpinnedHost,
}

pub static MEMORY_KINDS: [MemoryKind; 3] = [MemoryKind::Device, MemoryKind::PinnedHost, MemoryKind::UnpinnedHost];

impl MemoryKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Device => "device",
            Self::PinnedHost => "pinned_host",
            Self::UnpinnedHost => "unpinned_host",
        }
    }
}

/// Where a buffer is.
pub struct Place {
    pub device: Arc<Device>,
    pub kind: MemoryKind,
}

impl Place {
    /// The caller names a memory, or else a device.
    pub fn chosen(memory: &Handle<Memory>, device: &Handle<Device>) -> Result<Self> {
        match memory.optional() {
            Some(memory) => memory.place(),
            None => device.get()?.memory(MemoryKind::Device).place(),
        }
    }

    pub fn memory(&self) -> &Memory {
        self.device.memory(self.kind)
    }
}

#[repr(C)]
pub struct Memory {
    /// A `PJRT_Memory` starts with this.
    functions: &'static MemoryFunctions,
    pub id: i32,
    pub kind: MemoryKind,
    device: Weak<Device>,
    /// For the function that answers with a list.
    devices: [Lent<Device>; 1],
    attachments: Mutex<Vec<Attachment>>,
}

impl Memory {
    pub fn new(device: &Weak<Device>, device_id: i32, kind: MemoryKind) -> Self {
        Self {
            functions: &FUNCTIONS,
            id: device_id * MEMORY_KINDS.len() as i32 + kind as i32,
            kind,
            device: device.clone(),
            devices: [Lent::new(device.as_ptr())],
            attachments: Mutex::default(),
        }
    }

    pub fn place(&self) -> Result<Place> {
        let device = self.device.upgrade().ok_or_else(|| Error::invalid("the memory's client has been destroyed"))?;
        Ok(Place { device, kind: self.kind })
    }

    pub fn devices(&self) -> LentList<Lent<Device>> {
        LentList::new(&self.devices)
    }
}

/// Something of the caller's that it keeps with a memory.
struct Attachment {
    key: usize,
    data: *mut c_void,
    destructor: Option<extern "C" fn(*mut c_void)>,
}

// SAFETY: the pointer is only handed back, and the API lets any thread use or destroy a client.
unsafe impl Send for Attachment {}

impl Drop for Attachment {
    fn drop(&mut self) {
        if let Some(destructor) = self.destructor {
            destructor(self.data);
        }
    }
}

/// `PJRT_Memory_FunctionTable`.
#[repr(C)]
struct MemoryFunctions {
    struct_size: usize,
    extension_start: usize,
    instance_size: usize,
    get: extern "C" fn(&Memory, *const c_void) -> *mut c_void,
    set: extern "C" fn(&Memory, *const c_void, *mut c_void, Option<extern "C" fn(*mut c_void)>),
}

static FUNCTIONS: MemoryFunctions = {
    extern "C" fn get(memory: &Memory, key: *const c_void) -> *mut c_void {
        let attachments = lock(&memory.attachments);
        attachments.iter().find(|one| one.key == key.addr()).map_or(std::ptr::null_mut(), |one| one.data)
    }
    extern "C" fn set(
        memory: &Memory,
        key: *const c_void,
        data: *mut c_void,
        destructor: Option<extern "C" fn(*mut c_void)>,
    ) {
        let mut attachments = lock(&memory.attachments);
        let replaced = attachments.extract_if(.., |one| one.key == key.addr()).next();
        attachments.push(Attachment { key: key.addr(), data, destructor });
        // The destructor is the caller's code, so it runs outside the lock.
        drop(attachments);
        drop(replaced);
    }
    MemoryFunctions {
        struct_size: size_of::<MemoryFunctions>(),
        extension_start: 0,
        instance_size: size_of::<&MemoryFunctions>(),
        get,
        set,
    }
};
