//! Links nests that work row by row as one routine, whose chunks are blocks of rows that fit the nearest cache.

use std::ops::Range;
use std::sync::Arc;

use super::Tiered;
use super::callees::CalleeSpace;
use crate::codegen::{Linker, Memory, Routine, Scratch, Stage, Tier};
use crate::diagnostic::Diagnostic;
use crate::plan::Rows;

/// About how much of its largest buffer a block covers. A few such buffers fit the first cache.
const BLOCK_BYTES: usize = 8 << 10;

/// A block has a multiple of this many rows if it can, so that what is computed once a row fills a vector.
const VECTOR_ROWS: usize = 8;

/// One nest, for a whole block and for the last one.
struct Pass {
    whole: Arc<dyn Routine>,
    last: Arc<dyn Routine>,
    /// For each slot, the bytes from one block to the next.
    steps: Vec<usize>,
}

struct Blocks {
    stages: [Stage; 1],
    passes: Vec<Pass>,
    space: CalleeSpace,
}

/// The routine's buffers are the slots of each nest in turn.
pub(super) fn link(rows: &Rows, linker: &mut Linker) -> Result<Tiered, Diagnostic> {
    let pitches = rows.pitches().ok_or_else(|| Diagnostic::new("these nests do not keep to their rows"))?;
    let fitting = (BLOCK_BYTES / pitches.iter().flatten().fold(1, |widest, &pitch| pitch.max(widest))).max(1);
    let block = match fitting.min(rows.count.div_ceil(2)) {
        few if few < VECTOR_ROWS / 2 => few,
        many => (many / VECTOR_ROWS).max(1) * VECTOR_ROWS,
    }
    .min(rows.count.div_ceil(2));

    let (mut passes, mut space, mut slowest) = (Vec::new(), CalleeSpace::default(), Tier::Generated);
    for ((nest, _), pitches) in rows.nests.iter().zip(pitches) {
        let mut link_for = |count: usize| {
            let mut part = nest.clone();
            part.extents[0] = nest.extents[0] / rows.count * count;
            let (routine, tier) = linker.nest(&part)?;
            slowest = slowest.max(tier);
            space.fit(routine.scratch(), pitches.len());
            Ok::<_, Diagnostic>(routine)
        };
        let whole = link_for(block)?;
        let last = if rows.count.is_multiple_of(block) { whole.clone() } else { link_for(rows.count % block)? };
        passes.push(Pass { whole, last, steps: pitches.iter().map(|pitch| pitch * block).collect() });
    }
    let chunks = rows.count.div_ceil(block);
    let nanoseconds =
        passes.iter().map(|pass| pass.whole.nanoseconds().saturating_mul(chunks as u64)).fold(0, u64::saturating_add);
    let blocks = Blocks { stages: [Stage { chunks, nanoseconds }], passes, space };
    Ok((Arc::new(blocks), slowest))
}

impl Routine for Blocks {
    fn stages(&self) -> &[Stage] {
        &self.stages
    }

    fn scratch(&self) -> Scratch {
        self.space.scratch()
    }

    unsafe fn run(&self, _stage: usize, chunks: Range<usize>, Memory { buffers, private, .. }: Memory) {
        let memory = self.space.within(private);
        let table = memory.buffers.cast_mut();
        for chunk in chunks {
            let mut starts = buffers;
            for Pass { whole, last, steps } in &self.passes {
                // SAFETY: there is a pointer for each slot, and room for them in the table. Moved on by whole blocks,
                // a part of a nest touches just what the nest does in those rows, which no other block stores to.
                unsafe {
                    steps
                        .iter()
                        .enumerate()
                        .for_each(|(slot, step)| table.add(slot).write((*starts.add(slot)).wrapping_add(chunk * step)));
                    starts = starts.add(steps.len());
                    if chunk + 1 == self.stages[0].chunks { last } else { whole }.run_all(memory);
                }
            }
        }
    }
}
