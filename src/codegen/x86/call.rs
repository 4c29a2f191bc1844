//! Calls from native code to a precompiled kernel, for rare operations and rare arguments.

use thunkrt_kernels::map::{Arguments, BLOCK, Map, Operation};

/// Three operands, of which the first is replaced by the result.
pub(super) type Vectors = [[u8; 32]; 3];

pub(super) struct Call {
    operation: Operation,
    map: Map,
    /// The size of a lane in bytes.
    lane: usize,
    count: usize,
}

impl Call {
    pub(super) fn new(operation: Operation, lane: usize, count: usize) -> Self {
        Self { operation, map: Map::new(operation), lane, count }
    }

    pub(super) fn is(&self, operation: &Operation, count: usize) -> bool {
        self.operation == *operation && self.count == count
    }

    pub(super) fn arity(&self) -> usize {
        self.operation.kind.arity()
    }

    pub(super) extern "sysv64" fn run(&self, vectors: &mut Vectors) {
        let (operand, result) = (self.operation.operand.size(), self.operation.result.size());
        // Whole words are copied in rising order, so each element overwrites the excess of the one before.
        let mut blocks = [[0_u64; BLOCK]; 4];
        for (block, vector) in blocks.iter_mut().zip(&*vectors).take(self.arity()) {
            for (index, lane) in vector.chunks_exact(self.lane).take(self.count).enumerate() {
                copy_word(&mut bytemuck::bytes_of_mut(block)[index * operand..], lane, self.lane);
            }
        }
        let [a, b, c, out] = &mut blocks;
        let inputs = [a, b, c].map(|block| block.as_ptr().cast());
        // SAFETY: each is a separate, aligned block of elements of at most 8 bytes, and `count` is at most a block.
        unsafe {
            self.map.run(&Arguments { out: out.as_mut_ptr().cast(), inputs, masks: [usize::MAX; 3], count: self.count })
        };
        for (index, lane) in vectors[0].chunks_exact_mut(self.lane).take(self.count).enumerate() {
            copy_word(lane, &bytemuck::bytes_of(out)[index * result..], self.lane);
        }
    }
}

#[inline(always)]
fn copy_word(target: &mut [u8], source: &[u8], size: usize) {
    if size == 4 { target[..4].copy_from_slice(&source[..4]) } else { target[..8].copy_from_slice(&source[..8]) }
}
