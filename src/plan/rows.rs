//! Nests that work row by row, such as the stages of a softmax, as one pass.

use rustc_hash::FxHashMap;

use super::{BufferId, Expr, Nest, StoreMode};

/// Nests that give the results of running in order when each is run for one block of rows before the next block.
#[derive(Clone, Debug)]
pub(crate) struct Rows {
    /// It divides the first extent of every nest.
    pub count: usize,
    /// Each with the buffer in each of its slots.
    pub nests: Vec<(Nest, Vec<BufferId>)>,
}

impl Rows {
    /// For each nest and slot, the bytes from one row to the next. `None` if a row could see another's stores.
    pub(crate) fn pitches(&self) -> Option<Vec<Vec<usize>>> {
        let stores =
            self.nests.iter().flat_map(|(nest, buffers)| nest.stores.iter().map(|store| buffers[store.target.slot]));
        let mut written: FxHashMap<BufferId, Option<usize>> = stores.map(|buffer| (buffer, None)).collect();
        let pitches_of = |(nest, buffers): &(Nest, Vec<BufferId>)| {
            let mut row = nest.extents.clone();
            let steps = row.first_mut()?;
            *steps = steps.checked_div(self.count).filter(|&per_row| per_row * self.count == *steps)?;
            let counts_rows =
                nest.nodes.iter().any(|node| matches!(&node.expr, Expr::Index(index) if index.strides[0] != 0));
            let scatters = nest.stores.iter().any(|store| matches!(store.mode, StoreMode::Scatter { .. }));
            if nest.ordered > 0 || counts_rows || scatters {
                return None;
            }
            let mut pitches = vec![None; buffers.len()];
            for (access, element, _) in nest.accesses() {
                let pitch = usize::try_from(access.position.strides[0]).ok()?.checked_mul(row[0] * element.size())?;
                let stays_in_row = |agreed: &mut Option<usize>| {
                    *agreed.get_or_insert(pitch) == pitch && access.span(&row, element).end <= pitch
                };
                if *pitches[access.slot].get_or_insert(pitch) != pitch
                    || !written.get_mut(&buffers[access.slot]).is_none_or(stays_in_row)
                {
                    return None;
                }
            }
            Some(pitches.into_iter().map(Option::unwrap_or_default).collect())
        };
        self.nests.iter().map(pitches_of).collect()
    }
}
