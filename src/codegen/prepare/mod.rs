//! What is settled about a nest before any back end sees it, so that they all compute the same bits.
//!
//! Arithmetic on [complex] numbers becomes arithmetic on their parts, that on [storage] types becomes conversions
//! round arithmetic on `f32`, and [multiply-adds](multiply_add) are split if the CPU cannot fuse them.

#![forbid(unsafe_code)]

mod builder;
mod complex;
mod complex_functions;
pub(super) mod multiply_add;
mod storage;

use std::borrow::Cow;

use crate::plan::Nest;

/// A nest that does the same, in the forms that every back end takes.
pub(super) fn prepare(nest: &Nest, has_fma: bool) -> Cow<'_, Nest> {
    let mut nest = Cow::Borrowed(nest);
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

/// A prepared nest still has complex nodes if it needs a function that only a kernel has, such as their logarithm.
pub(super) fn has_complex(nest: &Nest) -> bool {
    nest.nodes.iter().any(|node| node.element.is_complex())
}
