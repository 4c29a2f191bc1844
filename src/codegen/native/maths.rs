//! The scalar functions that generated code calls.

#![forbid(unsafe_code)]

use thunkrt_kernels::Isa;
use thunkrt_kernels::maths::{self, Binary, Real, Unary};

use super::Maths;
use crate::tensor::ElementType::{self, F32};

/// A call on a function's rare path, which is made through one pointer so that a stub can save every register.
/// Both floats start on multiples of 8 bytes, whatever their type.
#[repr(C)]
pub(in crate::codegen) struct SlowCall<T, F> {
    /// The first argument, then the result.
    pub value: T,
    pub function: F,
    pub other: T,
}

extern "C" fn run_unary<T: Copy>(call: &mut SlowCall<T, Unary<T>>) {
    call.value = (call.function)(call.value);
}

extern "C" fn run_binary<T: Copy>(call: &mut SlowCall<T, Binary<T>>) {
    call.value = (call.function)(call.value, call.other);
}

pub(super) fn slow_caller(is_unary: bool, element: ElementType) -> *const () {
    match (is_unary, element) {
        (true, F32) => run_unary::<f32> as *const (),
        (true, _) => run_unary::<f64> as *const (),
        (false, F32) => run_binary::<f32> as *const (),
        (false, _) => run_binary::<f64> as *const (),
    }
}

extern "C" fn single_power(x: f32, y: f32) -> f32 {
    x.powf(y)
}

extern "C" fn double_power(x: f64, y: f64) -> f64 {
    x.powf(y)
}

/// An `extern "C"` function on `f32` or `f64`, if there is one.
pub(in crate::codegen) fn address_of(function: Maths, element: ElementType, isa: Isa) -> Option<*const ()> {
    fn on<T: Real>(function: Maths, power: Binary<T>, isa: Isa) -> Option<*const ()> {
        Some(match function {
            Maths::Unary(op) => maths::unary::<T>(op, isa)? as *const (),
            Maths::Binary(op) => maths::binary::<T>(op, isa)? as *const (),
            Maths::PlatformPower => power as *const (),
        })
    }
    if element == F32 { on::<f32>(function, single_power, isa) } else { on::<f64>(function, double_power, isa) }
}
