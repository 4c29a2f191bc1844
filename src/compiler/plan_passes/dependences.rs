//! Which earlier steps a step has to wait for, judged by whole buffers.

use rustc_hash::FxHashMap;

use crate::plan::{BufferId, Work};

/// Stands for whatever steps with effects act on.
const WORLD: BufferId = BufferId(u32::MAX);

#[derive(Default)]
struct History {
    writer: Option<usize>,
    /// Since the last write.
    readers: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Dependences {
    histories: FxHashMap<BufferId, History>,
    steps: usize,
}

impl Dependences {
    /// Takes the next step, and returns the numbers of those that it directly depends on.
    pub(super) fn add(&mut self, work: &Work) -> Vec<usize> {
        let (step, mut earlier) = (self.steps, Vec::new());
        self.steps += 1;
        let mut touch = |buffer, writes| {
            let history = self.histories.entry(buffer).or_default();
            earlier.extend(history.writer);
            if writes {
                earlier.append(&mut history.readers);
                history.writer = Some(step);
            } else {
                history.readers.push(step);
            }
        };
        work.for_each_use(&mut |used| touch(used.buffer, used.writes));
        if work.any(&|work| matches!(work, Work::Fail { .. } | Work::External { ordered: true, .. })) {
            touch(WORLD, true);
        }
        earlier.sort_unstable();
        earlier.dedup();
        earlier.pop_if(|last| *last == step);
        earlier
    }
}
