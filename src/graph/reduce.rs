//! Transitive reduction and descendant counts. Both are quadratic if exact, so each has a stated reach.

use super::{EdgeKind, EdgeLists, ExecutionGraph, GraphError};

/// For each of the latest nodes, a set of the nodes at most [`ExecutionGraph::REDUCTION_SPAN`] before it.
///
/// Word `w` of a node's row covers the 64 ids of block `node / 64 - w`.
struct RecentSets {
    bits: Vec<u64>,
    words: usize,
    rows: usize,
}

impl RecentSets {
    fn new(nodes: usize) -> Self {
        let span = nodes.min(ExecutionGraph::REDUCTION_SPAN);
        let (words, rows) = (span.div_ceil(64) + 1, span + 1);
        Self { bits: vec![0; words * rows], words, rows }
    }

    fn row(&mut self, node: u32) -> &mut [u64] {
        &mut self.bits[node as usize % self.rows * self.words..][..self.words]
    }

    fn contains(&mut self, node: u32, earlier: u32) -> bool {
        self.row(node)[(node / 64 - earlier / 64) as usize] >> (earlier % 64) & 1 == 1
    }

    /// Adds the set of `earlier` to that of `node`, with `earlier` itself if `itself`.
    fn inherit(&mut self, node: u32, earlier: u32, itself: bool) {
        let shift = (node / 64 - earlier / 64) as usize;
        let [to, from] = [node, earlier].map(|id| id as usize % self.rows * self.words);
        let rows = self.bits.get_disjoint_mut([to + shift..to + self.words, from..from + self.words]);
        let [to, from] = rows.expect("nodes within one span have rows of their own");
        to.iter_mut().zip(from).for_each(|(to, from)| *to |= *from);
        to[0] |= u64::from(itself) << (earlier % 64);
    }
}

/// Drops the redundant edges among those that span at most [`ExecutionGraph::REDUCTION_SPAN`] nodes.
///
/// A scheduling edge is redundant if there is any other path, and an execution edge if another path starts with an
/// execution edge. Such a path stays between the edge's ends, so a window of recent nodes decides it exactly.
pub(super) fn reduce(predecessors: &EdgeLists) -> Result<EdgeLists, GraphError> {
    let nodes = predecessors.len();
    let mixed = (0..nodes as u32).flat_map(|node| predecessors.of(node)).any(|e| e.kind() == EdgeKind::Scheduling);
    let mut finished = RecentSets::new(nodes);
    let mut started = mixed.then(|| RecentSets::new(nodes));
    let mut reduced = EdgeLists::new(nodes)?;
    let mut kept = Vec::new();
    for node in 0..nodes as u32 {
        finished.row(node).fill(0);
        if let Some(started) = &mut started {
            started.row(node).fill(0);
        }
        // Latest first, so that every other path from a predecessor is known by its turn.
        for &edge in predecessors.of(node).iter().rev() {
            let earlier = edge.node();
            if (node - earlier) as usize <= ExecutionGraph::REDUCTION_SPAN {
                let implied = match (edge.kind(), &mut started) {
                    (EdgeKind::Scheduling, Some(started)) => started,
                    _ => &mut finished,
                };
                if implied.contains(node, earlier) {
                    continue;
                }
                finished.inherit(node, earlier, edge.kind() == EdgeKind::Execution);
                if let Some(started) = &mut started {
                    started.inherit(node, earlier, true);
                }
            }
            kept.push(edge);
        }
        reduced.push(&mut kept)?;
    }
    Ok(reduced)
}

/// The number of distinct descendants of each of `nodes` nodes whose edges all run forwards.
///
/// Above [`ExecutionGraph::EXACT_PRIORITIES`] nodes it gives an upper bound that still falls along every edge.
pub(crate) fn count_descendants<I: Iterator<Item = usize>>(nodes: usize, successors: impl Fn(usize) -> I) -> Vec<u32> {
    let mut counts = vec![0_u32; nodes];
    if nodes > ExecutionGraph::EXACT_PRIORITIES {
        for node in (0..nodes).rev() {
            let paths = successors(node).fold(0_u32, |sum, next| sum.saturating_add(counts[next] + 1));
            counts[node] = paths.min((nodes - 1 - node) as u32);
        }
        return counts;
    }
    // One pass for each 128 possible descendants.
    let mut reached = vec![0_u128; nodes];
    for first in (0..nodes).step_by(128) {
        let end = nodes.min(first + 128);
        for node in (0..end).rev() {
            let own_bit = |next: usize| next.checked_sub(first).map_or(0, |bit| 1 << bit);
            let set =
                successors(node).filter(|&next| next < end).fold(0, |set, next| set | reached[next] | own_bit(next));
            reached[node] = set;
            counts[node] += set.count_ones();
        }
    }
    counts
}
