//! A PJRT plugin over thunkrt's compiler registry, topology and runner.
//!
//! `abi` declares the C interface, version 0.117, and `table` says which function fills each of its slots. The other
//! modules are the objects behind its handles. Every call has finished when it returns, so every event is ready.

mod abi;
mod buffer;
mod callback;
mod client;
mod device;
mod error;
mod executable;
mod execute;
mod ffi;
mod layout;
mod memory;
mod options;
mod ports;
mod runners;
mod shards;
mod storage;
mod table;

use std::ffi::c_void;

pub use callback::{Dispatcher, thunkrt_set_callback_dispatcher};
pub use ffi::{thunkrt_register_ffi_target, thunkrt_register_ffi_type};

/// The `PJRT_Api` table, which lives as long as the library is loaded.
#[unsafe(no_mangle)]
pub extern "C" fn GetPjrtApi() -> *const c_void {
    (&raw const table::API).cast()
}
