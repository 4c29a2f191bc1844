//! The C interface of thunkrt. `include/thunkrt.h` is generated from this crate.
//!
//! # Safety
//!
//! Every function has the conditions that the header starts with: each pointer is null or valid for what the function
//! does with it, a handle is destroyed once, and a runner is used by one thread at a time.

#![allow(clippy::missing_safety_doc, reason = "the conditions are the same for all, and stated above")]

mod executable;
mod message;
mod options;
mod pool;
mod runner;
mod status;

use std::ffi::{CStr, c_char};

use status::Failure;

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

fn required<T>(pointer: Option<T>, name: &str) -> Result<T, Failure> {
    pointer.ok_or_else(|| Failure::argument(format_args!("`{name}` is NULL")))
}

/// # Safety
///
/// `data` is null, or holds `size` bytes that nothing writes to for `'a`.
unsafe fn bytes<'a>(data: *const std::ffi::c_void, size: usize, name: &str) -> Result<&'a [u8], Failure> {
    if size == 0 {
        return Ok(&[]);
    }
    required((!data.is_null()).then_some(()), name)?;
    // SAFETY: the caller vouches for the bytes.
    Ok(unsafe { std::slice::from_raw_parts(data.cast(), size) })
}

/// # Safety
///
/// `text` is null or a terminated string, which lasts for `'a`.
unsafe fn c_text<'a>(text: *const c_char, name: &str) -> Result<&'a CStr, Failure> {
    // SAFETY: the caller vouches for the string.
    required((!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }), name)
}

fn utf8(text: &CStr) -> Result<&str, Failure> {
    text.to_str().map_err(|_| Failure::argument(format_args!("{text:?} is not UTF-8")))
}

fn destroy<T>(handle: Option<Box<T>>) {
    status::guard(|| {
        drop(handle);
        Ok(())
    });
}
