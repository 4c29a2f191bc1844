//! The handlers that libraries register with `jax.ffi`, which the Python package passes on.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::NonNull;
use std::sync::{LazyLock, Mutex};

use thunkrt::thunk::ffi::{Handler, Stage, TypeId};
use thunkrt::thunk::{Handlers, Step, ThunkContext};
use thunkrt::{CompileOptions, Error, ErrorKind, RunError};

use crate::device::lock;

static HANDLERS: LazyLock<Mutex<Handlers>> = LazyLock::new(|| {
    let mut handlers = Handlers::new();
    handlers.advice("import the library that has it, or register it for the CPU with `jax.ffi.register_ffi_target`");
    Mutex::new(handlers)
});

/// Adds the handlers that have been registered so far.
pub fn with_handlers(options: CompileOptions) -> CompileOptions {
    options.handlers(&lock(&HANDLERS))
}

/// Registers a handler for the programs that are compiled from now on. `execute` is null for a function of XLA's older,
/// untyped interface, whose calls are then refused for that reason.
///
/// # Safety
///
/// `target` is a terminated string. Each function is null, or is that stage of a handler and stays loaded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_register_ffi_target(
    target: *const c_char,
    instantiate: Option<NonNull<c_void>>,
    prepare: Option<NonNull<c_void>>,
    initialize: Option<NonNull<c_void>>,
    execute: Option<NonNull<c_void>>,
) {
    // SAFETY: the caller vouches for the string.
    let target = unsafe { CStr::from_ptr(target) }.to_string_lossy();
    let Some(execute) = execute else {
        let why = "it was registered with `api_version=0`, and thunkrt runs only handlers of the typed interface";
        type Never = fn(ThunkContext<'_>) -> Result<Step, RunError>;
        lock(&HANDLERS).add_factory(target, move |_, _, _| Err::<Never, _>(Error::new(ErrorKind::Unavailable, why)));
        return;
    };
    // SAFETY: the caller vouches for the function.
    let mut handler = unsafe { Handler::new(execute) };
    for (stage, function) in
        [(Stage::Instantiate, instantiate), (Stage::Prepare, prepare), (Stage::Initialize, initialize)]
    {
        if let Some(function) = function {
            // SAFETY: as above.
            handler = unsafe { handler.stage(stage, function) };
        }
    }
    lock(&HANDLERS).add_ffi(target, handler);
}

/// Registers the type of a handler's state.
///
/// # Safety
///
/// As for [`TypeId::register`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_register_ffi_type(id: NonNull<c_void>, info: Option<NonNull<c_void>>) {
    // SAFETY: the conditions are the same.
    unsafe { TypeId::register(id, info) };
}
