//! Handlers that were written for XLA's foreign function interface.

use std::ffi::{c_char, c_void};
use std::ptr::NonNull;

use thunkrt::thunk::ffi::{Handler, Library, Stage, TypeId};

use crate::options::Options;
use crate::status::{Failure, Status, guard};
use crate::{c_path, required, text};

/// cbindgen.toml declares this with XLA's own types.
pub type FfiFunction = Option<unsafe extern "C" fn(frame: *mut c_void) -> *mut c_void>;

/// The functions of a handler that was written for `jax.ffi`, by stage. All but `execute` may be NULL.
#[repr(C)]
pub struct FfiHandler {
    pub instantiate: FfiFunction,
    pub prepare: FfiFunction,
    pub initialize: FfiFunction,
    pub execute: FfiFunction,
}

fn address(function: FfiFunction) -> Option<NonNull<c_void>> {
    NonNull::new(function? as *mut c_void)
}

/// Runs a handler that was written for `jax.ffi` for the custom calls with this target. Its functions must stay loaded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_options_ffi_handler(
    options: Option<&mut Options>,
    target: *const c_char,
    handler: Option<&FfiHandler>,
) -> Status {
    guard(|| {
        let FfiHandler { instantiate, prepare, initialize, execute } = *required(handler, "handler")?;
        // SAFETY: the caller vouches for the string and for the function.
        let (target, mut handler) =
            unsafe { (text(target, "target")?, Handler::new(required(address(execute), "execute")?)) };
        let others = [(Stage::Instantiate, instantiate), (Stage::Prepare, prepare), (Stage::Initialize, initialize)];
        for (stage, function) in others {
            if let Some(function) = address(function) {
                // SAFETY: the caller vouches for the function.
                handler = unsafe { handler.stage(stage, function) };
            }
        }
        required(options, "options")?.handlers.add_ffi(target, handler);
        Ok(())
    })
}

/// Loads a shared library for good, and adds the handlers that it registers itself with `XLA_FFI_REGISTER_HANDLER`. It
/// is an error if there are none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_options_ffi_library(options: Option<&mut Options>, path: *const c_char) -> Status {
    guard(|| {
        let options = required(options, "options")?;
        // SAFETY: the caller vouches for the string and for the library.
        let library = unsafe { Library::open(c_path(path)?) }?;
        if library.targets().next().is_none() {
            let reason = "the library registers no handler for the CPU itself: use `thunkrt_options_ffi_handler`";
            return Err(Failure::argument(reason));
        }
        options.handlers.add_ffi_library(&library);
        Ok(())
    })
}

/// Registers the type of a handler's state for the whole process, which must be done before a program that uses it is
/// loaded. `type_id` is the address of the type's own `XLA_FFI_TypeId`, and `type_info` that of its `XLA_FFI_TypeInfo`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_ffi_register_type(type_id: *mut c_void, type_info: *const c_void) -> Status {
    guard(|| {
        let id = required(NonNull::new(type_id), "type_id")?;
        let info = required(NonNull::new(type_info.cast_mut()), "type_info")?;
        // SAFETY: the caller vouches for both.
        unsafe { TypeId::register(id, Some(info)) };
        Ok(())
    })
}

/// Sets what handlers get when they ask for `UserData` of the type whose own `XLA_FFI_TypeId` is at `type_id`. `data`
/// must outlive every executable and runner that is made with the options.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_options_ffi_user_data(
    options: Option<&mut Options>,
    type_id: *mut c_void,
    data: *mut c_void,
) -> Status {
    guard(|| {
        let (id, data) = (required(NonNull::new(type_id), "type_id")?, required(NonNull::new(data), "data")?);
        let handlers = &mut required(options, "options")?.handlers;
        // SAFETY: the caller vouches for the id and for the data.
        unsafe { handlers.set_ffi_user_data(TypeId::register(id, None), data) };
        Ok(())
    })
}
