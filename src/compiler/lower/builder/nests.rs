//! The nests under construction, and their requests for values whose definitions have not been reached yet.

use rustc_hash::FxHashMap;

use super::timeline::Time;
use crate::compiler::lower::draft::{Draft, Index};
use crate::ir::Value;
use crate::plan::{NodeId, Work};

/// Names a nest under construction, and later its place in what [`Nests::finish`] returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::compiler::lower) struct DraftId(pub usize);

/// A draft, with when its task runs and how many blocks enclose that task.
pub(in crate::compiler::lower) struct PlacedDraft {
    pub draft: Draft,
    pub time: Time,
    pub depth: usize,
}

/// A nest's need for the element of a value at an index, in a node that it has reserved.
pub(in crate::compiler::lower) struct Request {
    pub draft: DraftId,
    pub index: Index,
    pub node: NodeId,
}

pub(super) struct Nests {
    drafts: Vec<PlacedDraft>,
    /// By value.
    waiting: Vec<Vec<Request>>,
}

impl Nests {
    pub(super) fn new(values: usize) -> Self {
        Self { drafts: Vec::new(), waiting: std::iter::repeat_with(Vec::new).take(values).collect() }
    }

    pub(super) fn add(&mut self, placed: PlacedDraft) -> DraftId {
        self.drafts.push(placed);
        DraftId(self.drafts.len() - 1)
    }

    pub(super) fn placed(&self, id: DraftId) -> &PlacedDraft {
        &self.drafts[id.0]
    }

    pub(super) fn draft(&mut self, id: DraftId) -> &mut Draft {
        &mut self.drafts[id.0].draft
    }

    pub(super) fn wait_for(&mut self, value: Value, request: Request) {
        self.waiting[value.index()].push(request);
    }

    pub(super) fn is_requested(&self, value: Value) -> bool {
        !self.waiting[value.index()].is_empty()
    }

    pub(super) fn take_requests(&mut self, value: Value) -> Vec<Request> {
        std::mem::take(&mut self.waiting[value.index()])
    }

    /// Like [`Self::take_requests`], but where one nest asks twice for one element, the second node repeats the first.
    pub(super) fn take_distinct_requests(&mut self, value: Value) -> Vec<Request> {
        let mut requests = self.take_requests(value);
        for request in &mut requests {
            self.draft(request.draft).update(&mut request.index.position);
        }
        if requests.len() > 1 {
            let mut seen = FxHashMap::default();
            requests.retain(|request| {
                let first = *seen.entry((request.draft, request.index.clone())).or_insert(request.node);
                if first != request.node {
                    self.draft(request.draft).define_as(request.node, first);
                }
                first == request.node
            });
        }
        requests
    }

    /// Takes back the newest draft, which must have no request waiting, as a finished nest.
    pub(super) fn finish_newest(&mut self) -> Option<Work> {
        self.drafts.pop().map(|placed| placed.draft.finish())
    }

    pub(super) fn finish(self) -> Vec<Work> {
        self.drafts.into_iter().map(|placed| placed.draft.finish()).collect()
    }
}
