//! `PJRT_Error`.

use std::ffi::c_void;
use std::fmt;

use thunkrt::tensor::TensorError;
use thunkrt::{ErrorKind, RunError};

use crate::abi::arguments::ErrorMessage;
use crate::abi::{self, Query, Returned};

pub type Result<T> = std::result::Result<T, Error>;

/// The part of `PJRT_Error_Code` that is used.
#[derive(Clone, Copy, Debug)]
#[repr(i32)]
pub enum Code {
    InvalidArgument = 3,
    NotFound = 5,
    ResourceExhausted = 8,
    Unimplemented = 12,
    Internal = 13,
}

#[derive(Debug)]
#[repr(C)]
pub struct Error {
    functions: &'static Functions,
    code: Code,
    message: String,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { functions: &FUNCTIONS, code, message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Code::InvalidArgument, message)
    }

    pub fn into_raw(self) -> *mut Self {
        Box::into_raw(Box::new(self))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl From<thunkrt::Error> for Error {
    fn from(error: thunkrt::Error) -> Self {
        let code = match error.kind() {
            // JAX has verified its program, so what is refused is unsupported and not malformed.
            ErrorKind::Program => Code::Unimplemented,
            ErrorKind::Argument => Code::InvalidArgument,
            ErrorKind::NotFound => Code::NotFound,
            ErrorKind::Memory => Code::ResourceExhausted,
            _ => Code::Internal,
        };
        Self::new(code, error.to_string())
    }
}

impl From<RunError> for Error {
    fn from(error: RunError) -> Self {
        thunkrt::Error::from(error).into()
    }
}

impl From<TensorError> for Error {
    fn from(error: TensorError) -> Self {
        thunkrt::Error::from(error).into()
    }
}

/// `PJRT_Error_FunctionTable`.
#[derive(Debug)]
#[repr(C)]
struct Functions {
    struct_size: usize,
    instance_size: usize,
    extension_start: usize,
    destroy: extern "C" fn(Option<Box<Error>>),
    message: unsafe extern "C" fn(&Error, *mut *const u8, *mut usize),
    code: extern "C" fn(&Error) -> Code,
    for_each_payload: extern "C" fn(&Error, *const c_void, *mut c_void),
}

static FUNCTIONS: Functions = {
    extern "C" fn destroy(_: Option<Box<Error>>) {}
    unsafe extern "C" fn message(error: &Error, start: *mut *const u8, len: *mut usize) {
        // SAFETY: the caller gives a place for each.
        unsafe {
            start.write(error.message.as_ptr());
            len.write(error.message.len());
        }
    }
    extern "C" fn code(error: &Error) -> Code {
        error.code
    }
    extern "C" fn for_each_payload(_: &Error, _: *const c_void, _: *mut c_void) {}
    Functions {
        struct_size: size_of::<Functions>(),
        instance_size: size_of::<&Functions>(),
        extension_start: 0,
        destroy,
        message,
        code,
        for_each_payload,
    }
};

#[repr(C)]
pub struct ErrorDestroy(abi::Header, Returned<Error>);

pub extern "C" fn destroy(arguments: &mut ErrorDestroy) {
    let _ = abi::destroy(&mut arguments.1);
}

pub extern "C" fn message(arguments: &mut ErrorMessage) {
    arguments.message = arguments.error.optional().map_or("", |error| &error.message).into();
}

pub fn code(query: &mut Query<Error, i32>) -> Result<()> {
    query.answer = query.object.get()?.code as i32;
    Ok(())
}
