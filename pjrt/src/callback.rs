//! Calls back into Python, for `jax.debug.print`, `jax.pure_callback` and their like.
//!
//! The Python package lowers each to a custom call with an index, and gives this library one function that runs the
//! callback of any number. A program's callbacks are numbered from one that it is given as it is compiled or loaded, so
//! the program itself is the same in every process, and can be cached.

use std::ffi::c_void;
use std::sync::OnceLock;

use thunkrt::thunk::{Step, ThunkContext};
use thunkrt::{CompileOptions, RunError};

use crate::abi;

const TARGET: &str = "thunkrt_python_callback";

/// Runs the callback with this number. `buffers` has the address of each operand and then of each result, all dense and
/// row-major. Before it returns it calls `finish(outcome, message, length)`, with a null message for success.
pub type Dispatcher = unsafe extern "C" fn(
    number: i64,
    buffers: *const *const u8,
    finish: unsafe extern "C" fn(*mut c_void, *const u8, usize),
    outcome: *mut c_void,
);

static DISPATCHER: OnceLock<Dispatcher> = OnceLock::new();

/// Sets the function that runs Python callbacks. Only the first call has an effect.
///
/// # Safety
///
/// The function can be called from any thread for as long as programs run, and keeps within the buffers' shapes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_set_callback_dispatcher(dispatcher: Dispatcher) {
    DISPATCHER.get_or_init(|| dispatcher);
}

pub fn add_handler(options: CompileOptions, first: i64) -> CompileOptions {
    options.custom_call(TARGET, move |context, attributes| {
        // Outside a map every device reaches the call, and only one may make it.
        if attributes.get("device").is_some() && attributes.integer("device")? != context.device().partition() as i64 {
            return Ok(Step::Done);
        }
        call_python(context, first.wrapping_add(attributes.integer("index")?))
    })
}

fn call_python(mut context: ThunkContext<'_>, number: i64) -> Result<Step, RunError> {
    unsafe extern "C" fn finish(outcome: *mut c_void, message: *const u8, len: usize) {
        // SAFETY: the dispatcher hands back the pointer that it was given, and `len` bytes of message.
        let (outcome, text) = unsafe { (&mut *outcome.cast(), abi::slice_or_empty(message, len)) };
        *outcome = match message.is_null() {
            true => Ok(Step::Done),
            false => Err(RunError::shared(String::from_utf8_lossy(text).into())),
        };
    }

    let dispatcher = DISPATCHER.get().ok_or(RunError::new("Python callbacks need the package thunkrt_jax"))?;
    let (reads, mut writes) = context.buffers();
    let mut buffers = Vec::with_capacity(reads.buffers().len() + writes.buffers().len());
    for index in 0..reads.buffers().len() {
        buffers.push(reads.bytes(index)?.as_ptr());
    }
    for index in 0..writes.buffers().len() {
        buffers.push(writes.bytes(index)?.as_mut_ptr().cast_const());
    }
    // A signal can raise an exception in Python before any handler is in place.
    let mut outcome: Result<Step, RunError> = Err(RunError::new("the Python callback was interrupted"));
    // SAFETY: the buffers are this thunk's until it returns, and whoever set the dispatcher vouched for it.
    unsafe { dispatcher(number, buffers.as_ptr(), finish, (&raw mut outcome).cast()) };
    outcome
}
