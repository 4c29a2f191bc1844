//! Finds each operation's conflicts from the last writer, and the readers since, of every interval.

use std::collections::BTreeMap;

use super::{Access, BufferUse, Edge, EdgeKind, Resource, ResourceKind, Uses};

/// Allocations below this index are found in a table, and the rest in a map.
const DENSE_ALLOCATIONS: usize = 1 << 22;

/// The last writer of something, and its readers since.
#[derive(Clone, Copy, Default)]
struct History {
    writer: Option<u32>,
    /// One more than the index of the latest reader's link. Intervals that are split share their older links.
    readers: usize,
}

struct ReaderLink {
    node: u32,
    earlier: usize,
}

/// The history of an allocation from each boundary up to the next. Most allocations have few boundaries.
#[derive(Default)]
enum Intervals {
    #[default]
    Unused,
    One(usize, usize, History),
    Many(BTreeMap<usize, History>),
}

impl Intervals {
    /// Shows `visit` the history of each part of the used range, and after a write leaves one part.
    fn visit(&mut self, buffer_use: &BufferUse, mut visit: impl FnMut(&mut History)) {
        let range = buffer_use.range();
        match self {
            Self::Unused => *self = Self::One(range.start, range.end, History::default()),
            Self::One(start, end, history) if (*start..*end) != range => {
                *self = Self::Many(BTreeMap::from([(*start, *history), (*end, History::default())]));
            }
            _ => {}
        }
        match self {
            Self::Unused => {}
            Self::One(_, _, history) => visit(history),
            Self::Many(parts) => {
                for boundary in [range.start, range.end] {
                    // The part that contains the boundary is split there, and both halves keep its history.
                    let history = parts.range(..=boundary).next_back().map(|(_, history)| *history);
                    parts.entry(boundary).or_insert(history.unwrap_or_default());
                }
                // After a write all the parts have the same history, so the first stands for them all.
                let merged = |&start: &usize, history: &mut History| {
                    visit(history);
                    buffer_use.access() == Access::Write && start != range.start
                };
                parts.extract_if(range.clone(), merged).for_each(drop);
            }
        }
    }
}

/// Takes operations in order, and gives each one's predecessors.
#[derive(Default)]
pub(crate) struct Conflicts {
    dense: Vec<Intervals>,
    sparse: BTreeMap<usize, Intervals>,
    resources: BTreeMap<Resource, History>,
    links: Vec<ReaderLink>,
}

impl Conflicts {
    /// Adds to `edges` enough of the earlier operations to order `node` after all that it conflicts with.
    pub(crate) fn add(&mut self, node: u32, uses: &Uses, edges: &mut Vec<Edge>) {
        let links = &mut self.links;
        let mut record = |history: &mut History, access, kind| {
            let mut follow = |earlier: u32| {
                let edge = Edge::new(earlier, kind);
                if earlier != node && edges.last() != Some(&edge) {
                    edges.push(edge);
                }
            };
            if access == Access::Read {
                if let Some(writer) = history.writer {
                    follow(writer);
                }
                links.push(ReaderLink { node, earlier: history.readers });
                history.readers = links.len();
                return;
            }
            // A write follows the readers if there are any, since each of them already follows the last writer.
            if history.readers == 0
                && let Some(writer) = history.writer
            {
                follow(writer);
            }
            while history.readers != 0 {
                let link = &links[history.readers - 1];
                follow(link.node);
                history.readers = link.earlier;
            }
            history.writer = Some(node);
        };
        for buffer_use in uses.buffers().iter().filter(|buffer_use| !buffer_use.range().is_empty()) {
            let allocation = buffer_use.allocation();
            let intervals = if allocation < DENSE_ALLOCATIONS {
                self.dense.resize_with(self.dense.len().max(allocation + 1), Intervals::default);
                &mut self.dense[allocation]
            } else {
                self.sparse.entry(allocation).or_default()
            };
            intervals.visit(buffer_use, |history| record(history, buffer_use.access(), EdgeKind::Execution));
        }
        for resource_use in uses.resources() {
            let kind = match resource_use.resource().kind() {
                ResourceKind::Communicator => EdgeKind::Scheduling,
                ResourceKind::Token | ResourceKind::State => EdgeKind::Execution,
            };
            record(self.resources.entry(resource_use.resource()).or_default(), resource_use.access(), kind);
        }
    }
}
