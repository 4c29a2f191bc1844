//! The user's functions: the data that goes with one, and how it fails.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::MaybeUninit;

use thunkrt::{RunError, RunErrorKind};

use crate::status::{Failure, Status, guard, thunkrt_last_error};
use crate::text;

/// Frees the `user` pointer of a callback, once nothing can call that any more. It may be NULL. The function that is
/// given it calls it even if that function fails.
pub type Release = Option<unsafe extern "C" fn(user: *mut c_void)>;

/// A pointer that is passed to a callback, and that is released when this is dropped.
pub struct UserData {
    pointer: *mut c_void,
    release: Release,
}

// SAFETY: the header tells the user that callbacks run on any thread.
unsafe impl Send for UserData {}
// SAFETY: the header says which callbacks several threads may be in at once.
unsafe impl Sync for UserData {}

impl UserData {
    /// # Safety
    ///
    /// `release` may be called once with `pointer`, on any thread.
    pub unsafe fn new(pointer: *mut c_void, release: Release) -> Self {
        Self { pointer, release }
    }

    pub fn get(&self) -> *mut c_void {
        self.pointer
    }
}

impl Drop for UserData {
    fn drop(&mut self) {
        if let Some(release) = self.release {
            // SAFETY: `new` was promised that.
            unsafe { release(self.pointer) }
        }
    }
}

/// What a callback's status means for its run. Its message is this thread's last.
///
/// # Safety
///
/// `status` is initialised, though to any number.
pub unsafe fn outcome(status: MaybeUninit<Status>) -> Result<(), RunError> {
    // SAFETY: a C enum is an `int`, and the caller vouches that it has a value.
    let kind = match unsafe { status.as_ptr().cast::<c_int>().read() } {
        code if code == Status::ThunkrtOk as c_int => return Ok(()),
        code if code == Status::ThunkrtErrorCancelled as c_int => RunErrorKind::Cancelled,
        code if code == Status::ThunkrtErrorDeadline as c_int => RunErrorKind::DeadlineMissed,
        _ => RunErrorKind::Failed,
    };
    // SAFETY: the message is terminated, and only this thread changes it.
    let message = unsafe { CStr::from_ptr(thunkrt_last_error()) }.to_str().ok().filter(|text| !text.is_empty());
    Err(RunError::formatted(format_args!("{}", message.unwrap_or("the callback failed"))).with_kind(kind))
}

/// For a callback to fail with: `return thunkrt_fail("why")`. It keeps up to 94 bytes of the message, allocates nothing,
/// and returns `THUNKRT_ERROR_RUN`. A callback may also return the status of a call that has just failed in it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_fail(message: *const c_char) -> Status {
    guard(|| {
        // SAFETY: the caller vouches for the string.
        let message = unsafe { text(message, "message") }?;
        // The error takes a copy first, since the message may be this thread's last, which is about to be replaced.
        let error = RunError::formatted(format_args!("{message}"));
        Err(Failure::from(error))
    })
}
