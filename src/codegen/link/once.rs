//! Runs a plan once on this thread, for the compiler to fold constants.

use std::cell::Cell;

use super::region::{Exit, POLL_NANOSECONDS};
use crate::Limits;
use crate::codegen::TARGET;
use crate::codegen::{Linker, Memory, Parts};
use crate::diagnostic::Diagnostic;
use crate::plan::{ASSUMED_TRIPS, Plan, Port};
use crate::tensor::{AllocationKind, Bytes, Tensor};

/// The results of a plan that the compiler has made, and that has no arguments and no external work.
///
/// There are none if it would take more memory than the limits allow, or more than about `nanoseconds`. That is judged
/// by estimates and not by a clock, so a program compiles alike every time.
pub(crate) fn run_once(plan: &Plan, nanoseconds: u64, limits: &Limits) -> Result<Option<Vec<Tensor>>, Diagnostic> {
    let estimate = plan.steps.iter().map(|step| step.work.nanoseconds(TARGET)).fold(0, u64::saturating_add);
    if estimate > nanoseconds || limits.admit_arena(plan.arena_bytes()).is_err() {
        return Ok(None);
    }
    let mut linker = Linker::new(plan, Parts::all())?;
    linker.packs_constants = false;
    let region = linker.stepped(&plan.steps)?;
    linker.finish()?;
    if limits.admit_arena(plan.arena_bytes().saturating_add(region.scratch().private)).is_err() {
        return Ok(None);
    }

    let mut memory = Vec::new();
    let mut starts = Vec::new();
    for allocation in &plan.allocations {
        let constant = match allocation.kind() {
            AllocationKind::Constant(tensor) => Some(tensor.bytes().as_ptr().cast_mut()),
            _ => None,
        };
        let mut bytes = Bytes::zeroed(if constant.is_some() { 0 } else { allocation.size() })?;
        starts.push(constant.unwrap_or(bytes.as_mut_ptr()));
        memory.push(bytes);
    }
    let slices = region.addresses.iter().map(|address| (plan.buffers[address.buffer.index()], address.byte_offset));
    let buffers: Vec<_> =
        slices.map(|(slice, offset)| starts[slice.allocation()].wrapping_add(slice.offset() + offset)).collect();
    let mut scratch = Bytes::zeroed(region.scratch().private)?;
    let private = scratch.as_mut_ptr();
    // A loop may never end. It asks after each trip if its trips are long, and steps cost more than they are estimated to.
    let polls = Cell::new(nanoseconds / 4 / (estimate / ASSUMED_TRIPS).max(POLL_NANOSECONDS as u64));
    let should_stop = || polls.replace(polls.get().saturating_sub(1)) == 0;
    // SAFETY: every allocation is ours, whole and aligned, and the compiler never writes to a constant.
    let exit = unsafe { region.run(Memory { buffers: buffers.as_ptr(), shared: private, private }, &should_stop) };
    if !matches!(exit, Exit::Done) {
        return Ok(None);
    }
    let result = |port: &Port| Ok(Tensor::holding(port.shape.clone(), std::mem::take(&mut memory[port.allocation]))?);
    plan.signature.results.iter().map(result).collect::<Result<_, _>>().map(Some)
}
