//! A convolution as a product: the windows are a view of the input whose strides overlap.
//!
//! The product gathers a strip of windows at a time, so the image is never unfolded. Only padding needs a copy.

use std::cmp::Reverse;

use super::geometry::Geometry;
use super::phase::{Phase, combinations};
use super::staging::{Extent, Staging};
use super::{Part, Plan, Work};
use crate::ElementType;
use crate::dot::matrix::{Contraction, LHS, RHS};
use crate::dot::product::Product;
use crate::dot::{ProductError, Settings};

fn contraction(geometry: &Geometry, phases: &[Phase]) -> (Contraction, [isize; 4]) {
    let loops = geometry.loops(phases);
    let contraction = Contraction {
        batch: vec![geometry.groups],
        rows: [&[geometry.batch], loops.pixels.as_slice()].concat(),
        columns: vec![geometry.filters],
        depth: [loops.taps.as_slice(), &[geometry.features]].concat(),
        types: geometry.types,
    };
    (contraction, loops.offsets)
}

/// # Safety
///
/// The CPU supports the instruction set, and `kernel` points to the whole of a constant kernel.
pub(super) unsafe fn plan(
    geometry: &Geometry,
    settings: &Settings,
    kernel: Option<*const u8>,
) -> Result<Plan, ProductError> {
    let extents = geometry.input_extents();
    let is_narrow =
        [LHS, RHS].iter().all(|&operand| matches!(geometry.types[operand], ElementType::I8 | ElementType::U8));
    let copied = if is_narrow { geometry.types[LHS] } else { settings.accumulator };
    let staged = |order: Vec<usize>| {
        let staging = Staging::new([geometry.types[LHS], copied], &extents, &order, 0, settings)?;
        let mut geometry = geometry.clone();
        geometry.restride(LHS, copied, &staging.strides);
        geometry.starts = extents[3..].iter().map(|extent| extent.wanted.start).collect();
        Ok((geometry, Some(staging)))
    };
    let mut as_stored: Vec<usize> = (0..extents.len()).collect();
    as_stored.sort_by_key(|&index| Reverse(extents[index].stride));
    let features_last = [0, 1].into_iter().chain(3..extents.len()).chain([2]).collect();
    let in_place = (!extents.iter().any(Extent::is_padded)).then(|| Ok((geometry.clone(), None)));

    let phases = combinations(&geometry.phases);
    let nanoseconds = |candidate: &Result<(Geometry, Option<Staging>), ProductError>| match candidate {
        Ok((geometry, staging)) => {
            let each = Product::estimate(contraction(geometry, &phases[0]).0, settings, [false, kernel.is_some()]);
            each * phases.len() as f64 + staging.as_ref().map_or(0.0, Staging::nanoseconds)
        }
        Err(_) => f64::INFINITY,
    };
    let candidates =
        in_place.into_iter().chain([staged(as_stored)]).map(|candidate| (nanoseconds(&candidate), candidate));
    let last = staged(features_last);
    let better = |best: (f64, _), other: (f64, _)| if other.0 <= best.0 { other } else { best };
    let (geometry, staging) = candidates.rev().fold((nanoseconds(&last), last), better).1?;

    let parts = phases.iter().map(|phases| {
        let (contraction, offsets) = contraction(&geometry, phases);
        // SAFETY: the constant kernel is whole and the CPU has the instructions, as `plan` requires. The phase reads a part of it.
        let product =
            unsafe { Product::new(contraction, settings, [None, kernel.map(|at| at.wrapping_offset(offsets[RHS]))]) };
        Ok(Part { offsets, work: Work::Product(Box::new(product?)) })
    });
    Ok(Plan { stagings: [staging, None], parts: parts.collect::<Result<_, ProductError>>()? })
}
