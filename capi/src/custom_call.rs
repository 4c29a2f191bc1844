//! Handlers of a program's custom calls.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use thunkrt::RunError;
use thunkrt::thunk::{Attributes, Step, ThunkContext};

use crate::callback::{Release, UserData, outcome};
use crate::element::{Type, View, check_type};
use crate::options::Options;
use crate::status::{Failure, Status, guard};
use crate::{required, text};

/// A custom call that is being run. It lasts until its handler returns.
pub struct Call<'a, 'run> {
    context: ThunkContext<'run>,
    attributes: &'a Attributes,
}

/// Runs a custom call. Several threads may be in it at once.
pub type Handler = Option<unsafe extern "C" fn(user: *mut c_void, call: *mut Call) -> MaybeUninit<Status>>;

/// Runs `handler` for the custom calls with this target. `user` is released once the options, and every executable and
/// runner that was made with them, have been destroyed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_options_custom_call(
    options: Option<&mut Options>,
    target: *const c_char,
    handler: Handler,
    user: *mut c_void,
    release: Release,
) -> Status {
    guard(|| {
        // SAFETY: the caller vouches for the function and the string.
        let (user, target) = unsafe { (UserData::new(user, release), text(target, "target")) };
        let (target, handler) = (target?, required(handler, "handler")?);
        required(options, "options")?.handlers.add(target, move |context, attributes| {
            // SAFETY: the caller vouches for the handler, which returns a number.
            unsafe { outcome(handler(user.get(), &mut Call { context, attributes })) }.map(|()| Step::Done)
        });
        Ok(())
    })
}

/// How many operands the call has. NULL has none.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_call_operand_count(call: Option<&mut Call>) -> usize {
    call.map_or(0, |call| call.context.buffers().0.buffers().len())
}

/// How many results the call has. NULL has none.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_call_result_count(call: Option<&mut Call>) -> usize {
    call.map_or(0, |call| call.context.buffers().1.buffers().len())
}

/// An operand, to be read, if it has this element type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_call_operand(
    call: Option<&mut Call>,
    index: usize,
    element_type: MaybeUninit<Type>,
    view: Option<&mut MaybeUninit<View>>,
) -> Status {
    guard(|| {
        let (reads, _) = required(call, "call")?.context.buffers();
        let data = reads.bytes(index)?.as_ptr().cast_mut();
        let shape = reads.buffers()[index].shape();
        // SAFETY: C has passed a number.
        unsafe { check_type(shape.element_type(), element_type, format_args!("operand {index}")) }?;
        required(view, "view")?.write(View::new(shape, data));
        Ok(())
    })
}

/// A result, to be written, if it has this element type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_call_result(
    call: Option<&mut Call>,
    index: usize,
    element_type: MaybeUninit<Type>,
    view: Option<&mut MaybeUninit<View>>,
) -> Status {
    guard(|| {
        let (_, mut writes) = required(call, "call")?.context.buffers();
        let data = writes.bytes(index)?.as_mut_ptr();
        let shape = writes.buffers()[index].shape();
        // SAFETY: C has passed a number.
        unsafe { check_type(shape.element_type(), element_type, format_args!("result {index}")) }?;
        required(view, "view")?.write(View::new(shape, data));
        Ok(())
    })
}

/// # Safety
///
/// `name` is null or a terminated string.
unsafe fn attribute<'a, T>(
    call: Option<&Call<'a, '_>>,
    name: *const c_char,
    get: impl FnOnce(&'a Attributes, &str) -> Result<T, RunError>,
) -> Result<T, Failure> {
    // SAFETY: the caller vouches for the string.
    Ok(get(required(call, "call")?.attributes, unsafe { text(name, "name") }?)?)
}

/// An attribute of the call that is a predicate.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_call_boolean(
    call: Option<&Call>,
    name: *const c_char,
    value: Option<&mut MaybeUninit<bool>>,
) -> Status {
    guard(|| {
        // SAFETY: the caller vouches for the string.
        required(value, "value")?.write(unsafe { attribute(call, name, Attributes::boolean) }?);
        Ok(())
    })
}

/// An attribute of the call that is an integer of any width.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_call_integer(
    call: Option<&Call>,
    name: *const c_char,
    value: Option<&mut MaybeUninit<i64>>,
) -> Status {
    guard(|| {
        // SAFETY: the caller vouches for the string.
        required(value, "value")?.write(unsafe { attribute(call, name, Attributes::integer) }?);
        Ok(())
    })
}

/// An attribute of the call that is a floating-point number of any width.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_call_float(
    call: Option<&Call>,
    name: *const c_char,
    value: Option<&mut MaybeUninit<f64>>,
) -> Status {
    guard(|| {
        // SAFETY: the caller vouches for the string.
        required(value, "value")?.write(unsafe { attribute(call, name, Attributes::float) }?);
        Ok(())
    })
}

/// An attribute of the call that is text. It has `size` bytes, and no terminator.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_call_text(
    call: Option<&Call>,
    name: *const c_char,
    value: Option<&mut MaybeUninit<*const c_char>>,
    size: Option<&mut MaybeUninit<usize>>,
) -> Status {
    guard(|| {
        let (value, size) = (required(value, "value")?, required(size, "size")?);
        // SAFETY: the caller vouches for the string.
        let found = unsafe { attribute(call, name, Attributes::text) }?;
        value.write(found.as_ptr().cast());
        size.write(found.len());
        Ok(())
    })
}

/// Whether the run has been cancelled, is late or has failed, so that a long handler may as well return.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_call_should_stop(call: Option<&Call>) -> bool {
    call.is_some_and(|call| call.context.should_stop())
}
