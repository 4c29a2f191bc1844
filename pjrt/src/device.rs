//! A client's one device. The same object is its `PJRT_Device`, its `PJRT_DeviceDescription` and its `PJRT_Memory`.

use std::ffi::c_void;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use thunkrt::compile::DeviceDescription;

use crate::abi::arguments::{DeviceDescriptionAttributes, DeviceGetAttributes, DeviceMemoryStats, Statistic};
use crate::abi::{Lent, LentList};
use crate::error::Result;
use crate::storage;

pub const MEMORY_KIND: &str = "device";

/// Nothing that is kept under a lock here is left half changed by a panic.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[repr(C)]
pub struct Device {
    /// A `PJRT_Memory` starts with this.
    functions: &'static MemoryFunctions,
    pub description: DeviceDescription,
    pub name: String,
    /// For the functions that answer with a list.
    alone: [Lent<Device>; 1],
    attachments: Mutex<Vec<Attachment>>,
}

impl Device {
    pub fn new(description: DeviceDescription) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            functions: &FUNCTIONS,
            name: format!("ThunkrtDevice(id={})", description.id()),
            description,
            alone: [Lent::new(this.as_ptr())],
            attachments: Mutex::default(),
        })
    }

    pub fn id(&self) -> i32 {
        self.description.id() as i32
    }

    pub fn lend(&self) -> Lent<Self> {
        Lent::new(self)
    }

    pub fn as_list(&self) -> LentList<Lent<Self>> {
        LentList::new(&self.alone)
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
    get: extern "C" fn(&Device, *const c_void) -> *mut c_void,
    set: extern "C" fn(&Device, *const c_void, *mut c_void, Option<extern "C" fn(*mut c_void)>),
}

static FUNCTIONS: MemoryFunctions = {
    extern "C" fn get(memory: &Device, key: *const c_void) -> *mut c_void {
        let attachments = lock(&memory.attachments);
        attachments.iter().find(|one| one.key == key.addr()).map_or(std::ptr::null_mut(), |one| one.data)
    }
    extern "C" fn set(
        memory: &Device,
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

pub fn description_attributes(arguments: &mut DeviceDescriptionAttributes) -> Result<()> {
    (arguments.count, arguments.attributes) = (0, Lent::NULL);
    Ok(())
}

pub fn attributes(arguments: &mut DeviceGetAttributes) -> Result<()> {
    extern "C" fn nothing_to_free(_: *mut c_void) {}
    (arguments.attributes, arguments.owner) = (LentList::new(&[]), Lent::NULL);
    arguments.deleter = Some(nothing_to_free);
    Ok(())
}

pub fn memory_statistics(arguments: &mut DeviceMemoryStats) -> Result<()> {
    let (in_use, peak) = storage::usage();
    arguments.bytes_in_use = in_use as i64;
    arguments.peak_bytes_in_use = Statistic { value: peak as i64, is_set: 1 };
    arguments.others = Default::default();
    Ok(())
}
