//! What is settled about a nest before any back end sees it, so that they all compute the same bits.
//!
//! Arithmetic on [complex] numbers becomes arithmetic on their parts, that on [storage] types becomes conversions
//! round arithmetic on `f32`, and [multiply-adds](multiply_add) are split if the CPU cannot fuse them.
//! For vector code and the interpreter, [`split`] then cuts the nest into chunks, and a [`Body`] describes each piece.

#![forbid(unsafe_code)]

mod body;
pub(super) mod builder;
mod complex;
mod complex_functions;
pub(super) mod multiply_add;
mod scatter;
pub(super) mod split;
mod storage;
mod widening;

use std::borrow::Cow;

#[cfg(any(feature = "compiler", feature = "jit"))]
pub(crate) use self::body::evaluate;
#[cfg(test)]
pub(super) use self::body::operation;
pub(super) use self::body::{Body, Computed, Role};
pub(super) use self::split::PARTIALS;
pub(super) use self::widening::widened;
use crate::plan::Nest;

/// A nest that does the same, in the forms that every back end takes.
pub(super) fn prepare(nest: &Nest, has_fma: bool) -> Cow<'_, Nest> {
    let mut nest = Cow::Borrowed(nest);
    if nest.nodes.iter().any(|node| node.element.is_small()) {
        nest = Cow::Owned(storage::move_as_bytes(&nest));
    }
    if has_complex(&nest) {
        nest = Cow::Owned(complex::split_into_parts(&nest));
    }
    if nest.nodes.iter().any(|node| crate::tensor::is_storage_type(node.element)) {
        nest = Cow::Owned(storage::compute_in_f32(&nest));
    }
    if !has_fma {
        nest = Cow::Owned(multiply_add::unfuse(&nest));
    }
    nest
}

/// A prepared nest still has complex nodes if it needs a function that only a kernel has, such as their tangent.
pub(super) fn has_complex(nest: &Nest) -> bool {
    nest.nodes.iter().any(|node| node.element.is_complex())
}
