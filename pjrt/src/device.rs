//! `PJRT_Device`, which is also its own `PJRT_DeviceDescription`.

use std::ffi::c_void;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use thunkrt::compile::DeviceDescription;

use crate::abi::arguments::{DeviceDescriptionAttributes, DeviceGetAttributes, DeviceMemoryStats, Statistic};
use crate::abi::{Lent, LentList};
use crate::error::Result;
use crate::memory::{MEMORY_KINDS, Memory, MemoryKind};
use crate::storage;

/// Nothing that is kept under a lock here is left half changed by a panic.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Device {
    pub description: DeviceDescription,
    pub name: String,
    memories: Vec<Memory>,
    pub memory_list: Vec<Lent<Memory>>,
}

impl Device {
    pub fn new(description: DeviceDescription) -> Arc<Self> {
        Arc::new_cyclic(|this| {
            let id = description.id() as i32;
            let memories: Vec<_> = MEMORY_KINDS.iter().map(|&kind| Memory::new(this, id, kind)).collect();
            let memory_list = memories.iter().map(|memory| Lent::new(memory)).collect();
            Self { name: format!("ThunkrtDevice(id={id})"), description, memories, memory_list }
        })
    }

    pub fn id(&self) -> i32 {
        self.description.id() as i32
    }

    pub fn lend(&self) -> Lent<Self> {
        Lent::new(self)
    }

    pub fn memory(&self, kind: MemoryKind) -> &Memory {
        &self.memories[kind as usize]
    }
}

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
