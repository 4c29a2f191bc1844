//! Nests that work row by row, such as the stages of a softmax, as one pass.

use rustc_hash::FxHashMap;

use super::{BufferId, Expr, Nest, StoreMode};

/// Nests that all run on one block of rows, and then on the next. The results are those of running each whole in turn.
#[derive(Clone, Debug)]
pub(crate) struct Rows {
    /// It divides the first extent of every nest.
    pub count: usize,
    /// Each with the buffer in each of its slots.
    pub nests: Vec<(Nest, Vec<BufferId>)>,
}

/// For each buffer that some nest stores to, the bytes from one row to the next, once an access has shown them.
type WrittenPitches = FxHashMap<BufferId, Option<usize>>;

impl Rows {
    /// For each nest and slot, the bytes from one row to the next. `None` if a row could see another's stores.
    pub(crate) fn pitches(&self) -> Option<Vec<Vec<usize>>> {
        let mut written = WrittenPitches::default();
        for (nest, buffers) in &self.nests {
            written.extend(nest.stores.iter().map(|store| (buffers[store.target.slot], None)));
        }
        self.nests.iter().map(|(nest, buffers)| self.pitches_of(nest, buffers, &mut written)).collect()
    }

    fn pitches_of(&self, nest: &Nest, buffers: &[BufferId], written: &mut WrittenPitches) -> Option<Vec<usize>> {
        let first_extent = *nest.extents.first()?;
        if self.count == 0 || !first_extent.is_multiple_of(self.count) {
            return None;
        }
        // A block runs as if it were the first, with its pointers moved, so no value may depend on the row's number.
        let counts_rows =
            nest.nodes.iter().any(|node| matches!(&node.expr, Expr::Index(index) if index.strides[0] != 0));
        let scatters = nest.stores.iter().any(|store| matches!(store.mode, StoreMode::Scatter { .. }));
        if nest.ordered > 0 || counts_rows || scatters {
            return None;
        }

        let mut one_row = nest.extents.clone();
        one_row[0] = first_extent / self.count;
        let mut pitches = vec![None; buffers.len()];
        for (access, element, _) in nest.accesses() {
            let pitch = usize::try_from(access.position.strides[0]).ok()?.checked_mul(one_row[0] * element.size())?;
            // A slot has one pointer, so all its accesses must move alike.
            if *pitches[access.slot].get_or_insert(pitch) != pitch {
                return None;
            }
            // In a buffer that is written, all the nests must agree on where a row's bytes are, and keep to them.
            if let Some(agreed) = written.get_mut(&buffers[access.slot])
                && (*agreed.get_or_insert(pitch) != pitch || access.span(&one_row, element).end > pitch)
            {
                return None;
            }
        }
        Some(pitches.into_iter().map(Option::unwrap_or_default).collect())
    }
}
