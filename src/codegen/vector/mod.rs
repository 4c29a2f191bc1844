//! Vector code for a piece of a nest, in an IR that names no target.
//!
//! [`schedule`] chooses the size of a vector, its axis and the unrolling. [`walk`] follows that schedule, and builds the
//! ops of [`ir`] in a [`program`], which shares equal values and hoists each as far as it can go. `x86` or `cranelift`
//! then lowers the result.
//!
//! A lane is as wide as the nest's widest element, and an element is in its low bits. It has at least 32 bits, unless
//! the nest does only simple things with narrow integers. A smaller integer is extended to the lane, or to 32 bits of it.
//! Half floats are held as `f32`, and a predicate as a mask.

#![forbid(unsafe_code)]

mod builder;
mod convert;
mod indices;
pub(super) mod ir;
mod lanes;
mod memory;
mod operations;
pub(super) mod program;
mod reciprocal;
mod schedule;
mod walk;

pub(super) use self::schedule::Overlap;
use super::prepare::{Body, Computed};
use crate::plan::Affine;

/// Code for vectors of one of these sizes, in bytes. `None` if the piece reaches too far. It has no complex type.
pub(super) fn build(body: &Body, sizes: &[usize], overlap: Overlap) -> Option<ir::VectorCode> {
    let narrowed = indices::narrowed(body.nest);
    let narrowed = narrowed.as_ref().map(|nest| Body::new(nest, body.isa));
    let body = narrowed.as_ref().unwrap_or(body);
    is_near(body).then(|| walk::lower(body, &schedule::choose(body, sizes, overlap)))
}

/// Whether every displacement fits the 32 bits that an address has for it.
fn is_near(body: &Body) -> bool {
    let reach = |position: &Affine| {
        let strides = position.strides.iter().zip(&body.nest.extents);
        strides.map(|(stride, &extent)| u128::from(stride.unsigned_abs()) * extent as u128).sum::<u128>()
    };
    let accesses = body.accesses().map(|(access, element, _)| {
        let indirect =
            access.indirect.iter().map(|term| u128::from(term.stride.unsigned_abs().max(1)) * term.max as u128);
        let offset = u128::from(access.position.offset.unsigned_abs());
        (offset + reach(&access.position) + indirect.sum::<u128>()) * element.size() as u128
    });
    let indices = body
        .nodes
        .iter()
        .filter_map(|node| if let Computed::Index(position) = node { Some(reach(position)) } else { None });
    accesses.chain(indices).all(|reach| reach < 1 << 30)
}
