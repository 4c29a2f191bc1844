//! Kernels for the maths functions.

use std::marker::PhantomData;

use super::blocks::{Arguments, BLOCK, Block, Kernel};
use super::{Kind, Operation};
use crate::Isa;
use crate::maths::{self, Function, OneLane, Real, Visitor};

/// Gives the vector kernel of a function over lanes, if the instruction set can run it.
pub(super) struct Vectorise<T>(Isa, PhantomData<T>);

impl<T> Vectorise<T> {
    pub(super) fn new(operation: &Operation) -> Self {
        Self(operation.isa, PhantomData)
    }
}

impl<T: Real> Visitor for Vectorise<T> {
    type Output = Option<Kernel>;

    fn visit<F: Function>(self) -> Option<Kernel> {
        (maths::has_fma(self.0) && self.0.is_supported()).then_some(vectorised::<T, F>)
    }
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
unsafe fn vectorised<T: Real, F: Function>(arguments: &Arguments, operation: &Operation) {
    let Arguments { out, inputs, masks, count } = *arguments;
    let second = operation.kind.arity() - 1;
    for index in (0..count).step_by(BLOCK) {
        let index = index.min(count.saturating_sub(BLOCK));
        // SAFETY: the block is among those that the caller of `Map::run` vouches for. It is read before it is written.
        unsafe {
            let [a, b] = [0, second].map(|at| inputs[at].cast::<T>().add(index & masks[at]).cast::<Block<T>>());
            let out = out.cast::<T>().add(index).cast::<Block<T>>();
            let mut results = [T::zeroed(); BLOCK];
            let mut lanes = T::Lane::from(OneLane::new(true));
            for (lane, result) in results.iter_mut().enumerate() {
                *result = F::apply(&mut lanes, (*a)[lane], (*b)[lane]);
            }
            if lanes.into().escaped {
                let block = Arguments { out: out.cast(), inputs: [a.cast(), b.cast(), b.cast()], masks, count: BLOCK };
                if second == 0 { call_unary::<T>(&block, operation) } else { call_binary::<T>(&block, operation) }
            } else {
                *out = results;
            }
        }
    }
}

#[inline(never)]
pub(super) unsafe fn call_unary<T: Real>(arguments: &Arguments, operation: &Operation) {
    if let Kind::Unary(op) = operation.kind
        && let Some(function) = maths::unary::<T>(op, operation.isa)
    {
        let arguments = Arguments { inputs: [arguments.inputs[0]; 3], masks: [arguments.masks[0]; 3], ..*arguments };
        // SAFETY: the caller vouches for the one operand.
        unsafe { call(&arguments, |a, _| function(a)) }
    }
}

#[inline(never)]
pub(super) unsafe fn call_binary<T: Real>(arguments: &Arguments, operation: &Operation) {
    if let Kind::Binary(op) = operation.kind
        && let Some(function) = maths::binary::<T>(op, operation.isa)
    {
        // SAFETY: the caller vouches for both operands.
        unsafe { call(arguments, |a, b| function(a, b)) }
    }
}

/// Calls a scalar function for exactly `count` elements, or once if they are all alike.
unsafe fn call<T: Real>(arguments: &Arguments, function: impl Fn(T, T) -> T) {
    let Arguments { out, inputs: [a, b, _], masks, count } = *arguments;
    let (out, a, b) = (out.cast::<T>(), a.cast::<T>(), b.cast::<T>());
    for index in 0..count {
        // SAFETY: these are elements within `count`, for which the caller of `Map::run` vouches.
        unsafe {
            let repeats = index > 0 && masks[0] | masks[1] == 0;
            *out.add(index) = if repeats { *out } else { function(*a.add(index & masks[0]), *b.add(index & masks[1])) };
        }
    }
}
