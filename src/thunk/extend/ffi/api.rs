//! The functions that a handler calls back.
//!
//! # Safety
//!
//! Each has the conditions of the C header, which whoever registered the handler has vouched for. Its argument is valid
//! up to the size in its header, and a context in it is that of a call that has not finished.

use std::ffi::{CStr, c_int};
use std::mem::offset_of;
use std::ptr::{NonNull, null};

use super::abi::{self, Api, Header, Status};
use super::error::{Code, HandlerError};
use super::future::Future;
use super::{Handler, Stage, TypeId, library};

pub(super) static API: Api = Api {
    header: Header::of::<Api>(),
    version: abi::Version {
        header: Header::of::<abi::Version>(),
        major: abi::MAJOR_VERSION,
        minor: *abi::MINOR_VERSIONS.end(),
    },
    internal: null(),
    error_create,
    error_details,
    error_destroy,
    handler_register,
    stream_get: only_on_gpus,
    type_register,
    user_data_get,
    state_set,
    state_get,
    device_memory_allocate: only_on_gpus,
    device_memory_free: only_on_gpus,
    schedule,
    thread_count,
    future_create,
    future_set_available,
    future_set_error,
    run_id_get,
    device_ordinal_get,
    find_extension,
    custom_options_get,
};

/// Whether the caller's version of a struct has the field at this offset.
fn has_field(header: Header, offset: usize) -> bool {
    header.size > offset
}

unsafe extern "C" fn error_create(arguments: *mut abi::ErrorCreate) -> Status {
    // SAFETY: the arguments are valid, and the message is null or terminated.
    let (code, message) = unsafe { ((*arguments).code, NonNull::new((*arguments).message.cast_mut())) };
    // SAFETY: as above.
    let message = message.map_or(c"", |message| unsafe { CStr::from_ptr(message.as_ptr()) });
    Some(Box::new(HandlerError { code, message: message.to_owned() }))
}

unsafe extern "C" fn error_details(arguments: *mut abi::ErrorDetails) {
    // SAFETY: the error is one of ours, and the code is written only if the caller has room for it.
    unsafe {
        let error = &*(*arguments).error;
        (*arguments).message = error.message.as_ptr();
        if has_field((*arguments).header, offset_of!(abi::ErrorDetails, code)) {
            (*arguments).code = error.code;
        }
    }
}

unsafe extern "C" fn error_destroy(arguments: *mut abi::ErrorDestroy) {
    // SAFETY: the caller gives the error up.
    drop(unsafe { (&raw const (*arguments).error).read() });
}

unsafe extern "C" fn handler_register(arguments: *mut abi::HandlerRegister) -> Status {
    // SAFETY: the arguments are valid, and each span holds that many bytes.
    let (bundle, [target, platform]) = unsafe {
        let text = |span: &abi::ByteSpan| match span.len {
            0 => Default::default(),
            len => String::from_utf8_lossy(std::slice::from_raw_parts(span.start, len)),
        };
        ((*arguments).bundle, [&(*arguments).name, &(*arguments).platform].map(text))
    };
    if bundle[Stage::Execute as usize].is_none() {
        return Some(HandlerError::new(Code::InvalidArgument, format_args!("`{target}` has no function to execute")));
    }
    // A library may register the same targets for GPUs too.
    if ["host", "cpu"].iter().any(|ours| platform.eq_ignore_ascii_case(ours)) {
        library::note_registration(target.into_owned(), Handler(bundle));
    }
    None
}

extern "C" fn only_on_gpus(_: *mut Header) -> Status {
    Some(HandlerError::new(Code::Unimplemented, format_args!("streams and device memory exist only on GPUs")))
}

unsafe extern "C" fn type_register(arguments: *mut abi::TypeRegister) -> Status {
    // SAFETY: the id is the type's own variable. No version counts the description in the header's size, so like XLA we
    // take it to be there, as it has been since version 0.2.
    unsafe {
        let abi::TypeRegister { type_id, info, .. } = arguments.read();
        TypeId::register(NonNull::new_unchecked(type_id).cast(), NonNull::new(info.cast_mut().cast()));
    }
    None
}

unsafe extern "C" fn user_data_get(arguments: *mut abi::UserDataGet) -> Status {
    // SAFETY: the arguments, their context and their id are valid.
    unsafe {
        let found = (*(*arguments).context).user_data(TypeId(*(*arguments).type_id));
        found.map(|data| (*arguments).data = data.as_ptr()).err()
    }
}

/// The arguments in their form from before each stage had a state, if that is the form that the handler knows.
///
/// # Safety
///
/// As for the module. Both forms start with the context.
unsafe fn unstaged(arguments: *mut abi::State) -> Option<*mut abi::UnstagedState> {
    // SAFETY: the caller vouches for the context.
    (unsafe { (*(*arguments).context).minor_version() } < abi::STAGED_STATE).then_some(arguments.cast())
}

const INSTANTIATE: c_int = Stage::Instantiate as c_int;

unsafe extern "C" fn state_set(arguments: *mut abi::State) -> Status {
    // SAFETY: the arguments are valid in the form of the handler's version, and the state is given up with its type.
    unsafe {
        let (stage, type_id, state, deleter) = match unstaged(arguments) {
            Some(old) => {
                let has_deleter = has_field((*old).header, offset_of!(abi::UnstagedState, deleter));
                (INSTANTIATE, (*old).type_id, (*old).state, if has_deleter { (*old).deleter } else { None })
            }
            None => ((*arguments).stage, (*arguments).type_id, (*arguments).state, None),
        };
        (*(*arguments).context).set_state(stage, TypeId(*type_id), state, deleter).err()
    }
}

unsafe extern "C" fn state_get(arguments: *mut abi::State) -> Status {
    // SAFETY: the arguments are valid in the form of the handler's version.
    unsafe {
        let (stage, type_id, state) = match unstaged(arguments) {
            Some(old) => (INSTANTIATE, (*old).type_id, &raw mut (*old).state),
            None => ((*arguments).stage, (*arguments).type_id, &raw mut (*arguments).state),
        };
        (*(*arguments).context).state(stage, TypeId(*type_id)).map(|found| state.write(found)).err()
    }
}

unsafe extern "C" fn schedule(arguments: *mut abi::Schedule) -> Status {
    // SAFETY: the arguments and their context are valid, and the task may be called once with its data on any thread.
    unsafe {
        let abi::Schedule { context, task, data, .. } = arguments.read();
        // The task may finish the call, after which the context is not ours to touch.
        if !(*context).tasks.try_run(task, data) {
            task(data);
        }
    }
    None
}

unsafe extern "C" fn thread_count(arguments: *mut abi::ThreadCount) -> Status {
    // SAFETY: the arguments, their context and their result are valid.
    unsafe { (*arguments).count.write((*(*arguments).context).threads as i64) };
    None
}

unsafe extern "C" fn future_create(arguments: *mut abi::FutureOnly) -> Status {
    // SAFETY: the arguments are valid.
    unsafe { (*arguments).future = Future::create() };
    None
}

unsafe extern "C" fn future_set_available(arguments: *mut abi::FutureOnly) -> Status {
    // SAFETY: the future is one of ours, and is set once.
    unsafe { Future::set((*arguments).future, None) };
    None
}

unsafe extern "C" fn future_set_error(arguments: *mut abi::FutureSetError) -> Status {
    // SAFETY: the future is one of ours, and is set once. The caller gives the error up.
    unsafe { Future::set((*arguments).future, (&raw const (*arguments).error).read()) };
    None
}

unsafe extern "C" fn run_id_get(arguments: *mut abi::RunIdGet) -> Status {
    // SAFETY: the arguments and their context are valid.
    unsafe { (*arguments).run_id = (*(*arguments).context).run_id() as i64 };
    None
}

unsafe extern "C" fn device_ordinal_get(arguments: *mut abi::DeviceOrdinalGet) -> Status {
    // SAFETY: the arguments and their context are valid.
    unsafe { (*arguments).ordinal = (*(*arguments).context).ordinal as i32 };
    None
}

/// The extensions that XLA has are all for GPUs.
unsafe extern "C" fn find_extension(arguments: *mut abi::FindExtension) -> Status {
    // SAFETY: the arguments are valid.
    unsafe { (*arguments).extension = null() };
    None
}

unsafe extern "C" fn custom_options_get(arguments: *mut abi::CustomOptionsGet) -> Status {
    // SAFETY: the arguments are valid.
    unsafe { (*arguments).options = const { &abi::Attributes::EMPTY } };
    None
}
