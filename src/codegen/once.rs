//! Runs a plan once on this thread, for the compiler to fold constants.

use super::{Linker, Memory};
use crate::plan::{Diagnostic, Plan};
use crate::tensor::{AllocationKind, Bytes, Tensor};

/// The results of a plan that the compiler has made, and that has no arguments and no external work.
pub(crate) fn run_once(plan: &Plan) -> Result<Vec<Tensor>, Diagnostic> {
    let mut linker = Linker::new(plan, false)?;
    let region = linker.stepped(&plan.steps)?;
    linker.finish()?;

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
    // SAFETY: every allocation is ours, whole and aligned, and the compiler never writes to a constant.
    unsafe { region.run(Memory { buffers: buffers.as_ptr(), shared: private, private }, &|| false) };
    let results = plan.signature.results.iter();
    results
        .map(|port| Ok(Tensor::from_bytes(port.shape.clone(), &std::mem::take(&mut memory[port.allocation]))?))
        .collect()
}
