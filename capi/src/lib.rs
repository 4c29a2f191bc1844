//! The C interface of thunkrt. `include/thunkrt.h` is generated from this crate.
//!
//! # Safety
//!
//! Every function has the conditions that the header starts with: each pointer is null or valid for what the function
//! does with it, a handle is destroyed once, and a runner is used by one thread at a time.

#![allow(clippy::missing_safety_doc, reason = "the conditions are the same for all, and stated above")]

mod callback;
mod controls;
mod custom_call;
mod element;
mod executable;
mod ffi;
mod graph;
mod message;
mod options;
mod pool;
mod runner;
mod status;
mod swap;
mod watch;

use std::ffi::{CStr, c_char, c_int};
use std::mem::MaybeUninit;
use std::path::Path;
use std::time::Duration;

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
    // SAFETY: the caller vouches for the bytes.
    unsafe { items(data.cast(), size, name) }
}

/// # Safety
///
/// `data` is null, or holds `count` items that nothing writes to for `'a`.
unsafe fn items<'a, T>(data: *const T, count: usize, name: &str) -> Result<&'a [T], Failure> {
    if count == 0 {
        return Ok(&[]);
    }
    required((!data.is_null()).then_some(()), name)?;
    // SAFETY: the caller vouches for the items.
    Ok(unsafe { std::slice::from_raw_parts(data, count) })
}

/// A struct of options. Its size is what will tell a later version which fields the caller knew.
///
/// # Safety
///
/// `options` is null, or holds `size` bytes that nothing writes to for `'a`.
unsafe fn sized<'a, T>(options: *const T, size: usize) -> Result<&'a T, Failure> {
    if size != size_of::<T>() {
        let expected = size_of::<T>();
        return Err(Failure::argument(format_args!(
            "`size` is {size}, but this library's options have {expected} bytes"
        )));
    }
    // SAFETY: the caller vouches for the bytes.
    required(unsafe { options.as_ref() }, "options")
}

/// What a value of an enum stands for. C may pass any number, so it is never read as the Rust enum.
///
/// # Safety
///
/// `value` is initialised.
unsafe fn chosen<E, T: Copy>(value: MaybeUninit<E>, choices: &[T], name: &str) -> Result<T, Failure> {
    const { assert!(size_of::<E>() == size_of::<c_int>()) };
    // SAFETY: it has the size of an `int`, and the caller vouches that it has a value.
    let number = unsafe { value.as_ptr().cast::<c_int>().read() };
    let choice = usize::try_from(number).ok().and_then(|index| choices.get(index));
    choice.copied().ok_or_else(|| Failure::argument(format_args!("`{name}` cannot be {number}")))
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

/// # Safety
///
/// As for [`c_text`].
unsafe fn text<'a>(text: *const c_char, name: &str) -> Result<&'a str, Failure> {
    // SAFETY: the caller vouches for the string.
    utf8(unsafe { c_text(text, name) }?)
}

/// # Safety
///
/// As for [`c_text`].
unsafe fn c_path<'a>(path: *const c_char) -> Result<&'a Path, Failure> {
    // SAFETY: the caller vouches for the string.
    let path = unsafe { c_text(path, "path") }?;
    #[cfg(unix)]
    let path = <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(path.to_bytes());
    #[cfg(not(unix))]
    let path = utf8(path)?;
    Ok(Path::new(path))
}

fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

fn destroy<T>(handle: Option<Box<T>>) {
    status::guard(|| {
        drop(handle);
        Ok(())
    });
}
