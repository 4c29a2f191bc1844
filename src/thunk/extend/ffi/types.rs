//! The types of handlers' states and user data, which the whole process shares.

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use super::abi::{Deleter, TypeInfo};

/// A type that handlers keep as their state, or are given as user data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TypeId(pub(super) i64);

/// A list that only grows, so that a run can read it without a lock.
struct Registered {
    type_id: TypeId,
    deleter: Deleter,
    next: OnceLock<Box<Self>>,
}

static REGISTERED: OnceLock<Box<Registered>> = OnceLock::new();

impl TypeId {
    /// Registers a type for the whole process, as `jax.ffi.register_ffi_type` does, and gives it an id unless it has one
    /// already. A state needs `info`, which says how to destroy it. Registering a type again does no harm.
    ///
    /// # Safety
    ///
    /// `id` is the type's own `XLA_FFI_TypeId` variable, and `info` is its `XLA_FFI_TypeInfo`. Their library stays
    /// loaded.
    pub unsafe fn register(id: NonNull<c_void>, info: Option<NonNull<c_void>>) -> Self {
        // SAFETY: the caller vouches for the variable, which is a 64-bit integer, and for the description.
        let (variable, info) =
            unsafe { (AtomicI64::from_ptr(id.cast().as_ptr()), info.map(|info| info.cast::<TypeInfo>().as_ref())) };
        // Its address is unique even if XLA, or another copy of this library, gives out ids in the same process.
        let fresh = id.addr().get() as i64;
        let type_id = Self(variable.compare_exchange(0, fresh, Relaxed, Relaxed).err().unwrap_or(fresh));
        if let Some(deleter) = info.and_then(|info| info.deleter) {
            let new = || Box::new(Registered { type_id, deleter, next: OnceLock::new() });
            let mut entry = REGISTERED.get_or_init(new);
            while entry.type_id != type_id {
                entry = entry.next.get_or_init(new);
            }
        }
        type_id
    }

    pub(super) fn deleter(self) -> Option<Deleter> {
        let mut entries = std::iter::successors(REGISTERED.get(), |entry| entry.next.get());
        entries.find(|entry| entry.type_id == self).map(|entry| entry.deleter)
    }
}

/// An object of the embedder's that handlers may ask for.
#[derive(Clone, Copy)]
pub(in crate::thunk::extend) struct UserData {
    pub(super) type_id: TypeId,
    pub(super) data: NonNull<c_void>,
}

// SAFETY: whoever set it vouched that any threads may use it at once.
unsafe impl Send for UserData {}
// SAFETY: as above.
unsafe impl Sync for UserData {}
