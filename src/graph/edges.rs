//! Edges, and flat lists of them.

use std::fmt;

use super::GraphError;

/// What the target of an edge waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EdgeKind {
    /// For the source to finish.
    Execution,
    /// For the source to start.
    Scheduling,
}

/// The far end of an edge, and its kind. Edges sort by node, and then execution first.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Edge(u32);

impl Edge {
    pub(crate) fn new(node: u32, kind: EdgeKind) -> Self {
        Self(node << 1 | u32::from(kind == EdgeKind::Scheduling))
    }

    /// The position of the operation at the far end.
    pub fn node(self) -> u32 {
        self.0 >> 1
    }

    /// What the later operation waits for.
    pub fn kind(self) -> EdgeKind {
        if self.0 & 1 == 0 { EdgeKind::Execution } else { EdgeKind::Scheduling }
    }
}

impl fmt::Debug for Edge {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}({})", self.kind(), self.node())
    }
}

/// A sorted list of edges for each node, in one array.
#[derive(Clone, Debug)]
pub(crate) struct EdgeLists {
    starts: Vec<u32>,
    edges: Vec<Edge>,
}

impl EdgeLists {
    /// Leaves room in a 32-bit id for the scheduler's flags.
    pub(crate) const MAX_NODES: usize = 1 << 28;

    pub(crate) fn new(nodes: usize) -> Result<Self, GraphError> {
        if nodes > Self::MAX_NODES {
            return Err(GraphError::TooLarge);
        }
        let mut starts = Vec::with_capacity(nodes + 1);
        starts.push(0);
        Ok(Self { starts, edges: Vec::new() })
    }

    /// Lists each edge under the node that it is paired with.
    pub(crate) fn from_pairs(nodes: usize, pairs: &mut [(u32, Edge)]) -> Result<Self, GraphError> {
        let mut lists = Self::new(nodes)?;
        pairs.sort_by_key(|&(node, _)| node);
        let (mut pairs, mut edges) = (pairs.iter().peekable(), Vec::new());
        for node in 0..nodes as u32 {
            edges.extend(std::iter::from_fn(|| pairs.next_if(|pair| pair.0 == node).map(|pair| pair.1)));
            lists.push(&mut edges)?;
        }
        Ok(lists)
    }

    pub(crate) fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub(crate) fn edge_count(&self) -> usize {
        self.edges.len()
    }

    pub(crate) fn of(&self, node: u32) -> &[Edge] {
        &self.edges[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }

    /// Moves `edges` into the next node's list, keeping the strongest edge to each node.
    pub(crate) fn push(&mut self, edges: &mut Vec<Edge>) -> Result<(), GraphError> {
        edges.sort_unstable();
        edges.dedup_by_key(|edge| edge.node());
        self.edges.append(edges);
        // The scheduler numbers the edges too, after adding one to each source.
        if self.edges.len() > u32::MAX as usize - 2 * Self::MAX_NODES {
            return Err(GraphError::TooLarge);
        }
        self.starts.push(self.edges.len() as u32);
        Ok(())
    }

    /// The same edges, listed by their other end.
    pub(crate) fn reversed(&self) -> Self {
        let mut starts = vec![0; self.starts.len()];
        for edge in &self.edges {
            starts[edge.node() as usize] += 1;
        }
        for node in 1..starts.len() {
            starts[node] += starts[node - 1];
        }
        // Each entry is now its list's end, and moves to its start as the list fills from the back.
        let mut edges = vec![Edge(0); self.edges.len()];
        for node in (0..self.len() as u32).rev() {
            for edge in self.of(node) {
                let start = &mut starts[edge.node() as usize];
                *start -= 1;
                edges[*start as usize] = Edge::new(node, edge.kind());
            }
        }
        Self { starts, edges }
    }
}
