//! Runs custom calls with handlers that were written for XLA's foreign function interface, as `jax.ffi` uses.
//!
//! A handler is a C function in a shared library, or in the program itself. It works here without being compiled
//! again. The manual's page on foreign functions says what it is offered, and which promises end inside it.
//!
//! ```no_run
//! use thunkrt::thunk::{Handlers, ffi};
//!
//! let mut handlers = Handlers::new();
//! // SAFETY: the library is trusted, and `RmsNorm` is one of its handlers.
//! unsafe {
//!     let library = ffi::Library::open("./librms_norm.so")?;
//!     handlers.add_ffi("rms_norm", ffi::Handler::new(library.symbol("RmsNorm")?));
//! }
//! let options = thunkrt::CompileOptions::new().handlers(&handlers);
//! # Ok::<(), thunkrt::Error>(())
//! ```

// `abi` has the layouts, and `api` the functions that a handler calls back. `site` is a call when it is linked, and
// `invocation` is that call in one runner.
mod abi;
mod api;
mod attributes;
mod context;
mod error;
mod frame;
mod future;
#[cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]
mod global_symbol;
mod invocation;
mod library;
mod site;
mod staging;
mod tasks;
#[cfg(test)]
mod tests;
mod types;

use std::ffi::c_void;
use std::ptr::NonNull;
use std::str::FromStr;
use std::sync::Arc;

pub use library::Library;
pub use types::TypeId;
pub(super) use types::UserData;

use super::custom_call::{Callee, Handlers};
use crate::Error;

/// When a function of a handler is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Once for each call in a program, when that is loaded. Its state lasts as long as the executable and its runners.
    Instantiate,
    /// First, each time that the call is run. Its state lasts until the call has finished.
    Prepare,
    /// Second, each time that the call is run. Its state lasts until the call has finished.
    Initialize,
    /// Last, to compute the results.
    Execute,
}

impl Stage {
    /// In the order of their numbers in XLA.
    const ALL: [Self; 4] = [Self::Instantiate, Self::Prepare, Self::Initialize, Self::Execute];
    const NAMES: [&str; 4] = ["instantiate", "prepare", "initialize", "execute"];
}

/// Reads the name that `jax.ffi.register_ffi_target` has for a stage, such as `instantiate`.
impl FromStr for Stage {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let unknown = || Error::argument(format!("`{name}` is not one of the stages {}", Self::NAMES.join(", ")));
        Self::NAMES.iter().position(|&known| known == name).map(|position| Self::ALL[position]).ok_or_else(unknown)
    }
}

/// The functions of one handler, by stage.
#[derive(Clone, Copy, Debug)]
pub struct Handler(abi::Bundle);

impl Handler {
    /// A handler that has only the stage [`Stage::Execute`].
    ///
    /// # Safety
    ///
    /// `execute` is an `XLA_FFI_Handler`, such as `XLA_FFI_DEFINE_HANDLER_SYMBOL` defines, and stays loaded. It may be
    /// called on any threads at once, and is sound for every call that the programs you load make of it.
    pub unsafe fn new(execute: NonNull<c_void>) -> Self {
        // SAFETY: the conditions are the same.
        unsafe { Self([None; 4]).stage(Stage::Execute, execute) }
    }

    /// Sets the function of a stage.
    ///
    /// # Safety
    ///
    /// As for [`Self::new`].
    #[must_use]
    pub unsafe fn stage(mut self, stage: Stage, function: NonNull<c_void>) -> Self {
        // SAFETY: the caller vouches that it is a function of this type.
        self.0[stage as usize] = Some(unsafe { std::mem::transmute::<NonNull<c_void>, abi::Handler>(function) });
        self
    }
}

impl Handlers {
    /// Adds a handler that was written for XLA. Its version is checked, and it is instantiated, when a program that
    /// calls it is loaded.
    pub fn add_ffi(&mut self, target: impl Into<String>, handler: Handler) -> &mut Self {
        self.insert(target.into(), move |call, handlers| {
            Ok(Callee::Stateful(Arc::new(site::Site::new(handler.0, call, &handlers.user_data)?)))
        })
    }

    /// Adds the handlers that a library registered for itself, with `XLA_FFI_REGISTER_HANDLER`, when it was opened.
    pub fn add_ffi_library(&mut self, library: &Library) -> &mut Self {
        library.handlers.iter().fold(self, |handlers, (target, handler)| handlers.add_ffi(target, *handler))
    }

    /// Sets what XLA's handlers get when they ask for `UserData` of this type.
    ///
    /// # Safety
    ///
    /// `data` is an object of that type, which handlers may use on any threads at once. It outlives every executable
    /// and runner that is made with these handlers.
    pub unsafe fn set_ffi_user_data(&mut self, type_id: TypeId, data: NonNull<c_void>) -> &mut Self {
        self.user_data.push(UserData { type_id, data });
        self
    }
}
