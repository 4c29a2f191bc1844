//! Renames buffers throughout steps.

use rustc_hash::FxHashMap;

use crate::compiler::lower::draft::tidy;
use crate::plan::{BufferId, Step, Work};

/// Which buffers have become which.
#[derive(Default)]
pub(super) struct Merges(pub FxHashMap<BufferId, BufferId>);

impl Merges {
    pub(super) fn find(&self, buffer: BufferId) -> BufferId {
        *self.0.get(&buffer).unwrap_or(&buffer)
    }

    pub(super) fn apply(&self, steps: &mut [Step]) {
        for Step { work, .. } in steps.iter_mut().filter(|_| !self.0.is_empty()) {
            if let Work::Nest { nest, buffers } = work
                && buffers.iter().any(|buffer| self.0.contains_key(buffer))
            {
                let buffers = std::mem::take(buffers);
                *work = tidy(std::mem::take(nest), |slot| self.find(buffers[slot]));
            }
            work.views_mut().into_iter().for_each(|(view, _)| view.buffer = self.find(view.buffer));
            work.sequences_mut().into_iter().for_each(|nested| self.apply(nested));
        }
    }
}
