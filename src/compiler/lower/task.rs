//! Steps whose buffers are not yet shared: each buffer has the one task that defines it.

use super::builder::{DraftId, Time};
use crate::plan::{BufferId, Origin, View, Work};

pub(super) struct TaskBlock {
    pub tasks: Vec<Task>,
    /// Where the results go, all at once, after the tasks.
    pub moves: Vec<Transfer>,
}

pub(super) struct Task {
    pub job: Job,
    /// What the job's buffers hold when it starts. Those of a case are only offers: its branches fill them anyway.
    pub transfers: Vec<Transfer>,
    pub time: Time,
    pub origin: Origin,
    pub has_effects: bool,
}

/// A copy between buffers of one size, which costs nothing if they can be the same buffer.
#[derive(Clone, Copy)]
pub(super) struct Transfer {
    pub from: BufferId,
    pub to: BufferId,
}

pub(super) enum Job {
    Nests(Vec<DraftId>),
    Works(Vec<Work>),
    While { test: Test, body: TaskBlock },
    Case { selector: View, branches: Vec<TaskBlock> },
}

pub(super) enum Test {
    Counted { trips: u64, counter: Option<View> },
    Condition { body: TaskBlock, flag: View },
}

impl Job {
    pub(super) fn bodies(&self) -> impl Iterator<Item = &TaskBlock> {
        let (condition, bodies) = match self {
            Self::While { test: Test::Condition { body: condition, .. }, body } => {
                (Some(condition), std::slice::from_ref(body))
            }
            Self::While { body, .. } => (None, std::slice::from_ref(body)),
            Self::Case { branches, .. } => (None, &branches[..]),
            Self::Nests(_) | Self::Works(_) => (None, &[][..]),
        };
        condition.into_iter().chain(bodies)
    }
}

impl TaskBlock {
    /// For each move, the buffer at the start of the chain of transfers that ends in its source.
    pub(super) fn chain_starts(&self) -> Vec<BufferId> {
        let mut starts = rustc_hash::FxHashMap::default();
        for transfer in self.tasks.iter().flat_map(|task| &task.transfers) {
            starts.insert(transfer.to, *starts.get(&transfer.from).unwrap_or(&transfer.from));
        }
        self.moves.iter().map(|end| *starts.get(&end.from).unwrap_or(&end.from)).collect()
    }
}
