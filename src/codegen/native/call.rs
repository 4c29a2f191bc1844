//! Calls from native code to a precompiled kernel, for rare operations and rare arguments.

use thunkrt_kernels::map::{Arguments, BLOCK, Map};

use super::{CallSignature, Import, Table};

/// Room for a vector of any target.
pub(in crate::codegen) type VectorBytes = [u8; 64];

/// The words of a vector function's table: [`run_call`], and then each of its calls.
pub(in crate::codegen) const RUN_CALL_WORD: usize = 0;
pub(in crate::codegen) const FIRST_CALL_WORD: usize = 1;

pub(in crate::codegen) fn table_of_calls(calls: &[CallSignature]) -> Table {
    let mut table = Table::default();
    let imports = calls.first().map(|_| Import::RunCall).into_iter().chain(calls.iter().copied().map(Import::Call));
    imports.for_each(|import| _ = table.add(import));
    table
}

/// What vector code writes at the start of its scratch space to make a call.
#[repr(C)]
pub(in crate::codegen) struct CallFrame<'a> {
    /// The operands, of which the first is replaced by the result.
    pub vectors: [VectorBytes; 3],
    pub call: &'a Call,
}

/// Vector code has this convention on Windows too.
#[cfg(target_arch = "x86_64")]
pub(super) extern "sysv64" fn run_call(frame: &mut CallFrame<'_>) {
    frame.call.run(&mut frame.vectors);
}

#[cfg(not(target_arch = "x86_64"))]
pub(super) extern "C" fn run_call(frame: &mut CallFrame<'_>) {
    frame.call.run(&mut frame.vectors);
}

pub(in crate::codegen) struct Call {
    pub(super) signature: CallSignature,
    pub(super) map: Map,
}

impl Call {
    fn run(&self, vectors: &mut [VectorBytes; 3]) {
        let CallSignature { kind, lane: width, count, .. } = self.signature;
        let (operand, result) = (self.signature.operand.size(), self.signature.result.size());
        // Whole words are copied in rising order, so each element overwrites the excess of the one before.
        let mut blocks = [[0_u64; BLOCK]; 4];
        for (block, vector) in blocks.iter_mut().zip(&*vectors).take(kind.arity()) {
            for (index, lane) in vector.chunks_exact(width).take(count).enumerate() {
                copy_word(&mut bytemuck::bytes_of_mut(block)[index * operand..], lane, width);
            }
        }
        let [a, b, c, out] = &mut blocks;
        let inputs = [a, b, c].map(|block| block.as_ptr().cast());
        // SAFETY: each is a separate, aligned block of elements of at most 8 bytes, and `count` is at most a block.
        unsafe { self.map.run(&Arguments { out: out.as_mut_ptr().cast(), inputs, masks: [usize::MAX; 3], count }) };
        for (index, lane) in vectors[0].chunks_exact_mut(width).take(count).enumerate() {
            copy_word(lane, &bytemuck::bytes_of(out)[index * result..], width);
        }
    }
}

#[inline(always)]
fn copy_word(target: &mut [u8], source: &[u8], size: usize) {
    if size == 4 { target[..4].copy_from_slice(&source[..4]) } else { target[..8].copy_from_slice(&source[..8]) }
}
