//! The reduced graph of a list of operations.

use super::conflicts::Conflicts;
use super::reduce::reduce;
use super::{Edge, EdgeLists, Operation, Uses, count_descendants};

/// Why a graph could not be built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GraphError {
    /// There are more operations or edges than ids for them.
    #[error("the graph is too large: it may have 2^28 operations and fewer than 7 * 2^29 edges")]
    TooLarge,
}

/// The order that a list of operations must keep. A node's id is its position in the list, and edges run forwards.
#[derive(Clone, Debug)]
pub struct ExecutionGraph {
    predecessors: EdgeLists,
    successors: EdgeLists,
    sources: Vec<u32>,
    sinks: Vec<u32>,
}

impl ExecutionGraph {
    /// An edge between operations at most this far apart is kept only if no other path implies it. A longer one may
    /// be redundant, which costs a counter's decrement in each run and changes no order.
    pub const REDUCTION_SPAN: usize = 4096;

    /// [`priorities`](Self::priorities) is exact for graphs of at most this many operations.
    pub const EXACT_PRIORITIES: usize = 16_384;

    /// Orders each operation after every earlier one that it conflicts with.
    ///
    /// # Errors
    ///
    /// If there are too many operations or edges.
    pub fn new<O: Operation>(operations: &[O]) -> Result<Self, GraphError> {
        let mut predecessors = EdgeLists::new(operations.len())?;
        let (mut conflicts, mut uses, mut edges) = (Conflicts::default(), Uses::default(), Vec::new());
        for (node, operation) in (0..).zip(operations) {
            uses.clear();
            operation.uses(&mut uses);
            conflicts.add(node, &uses, &mut edges);
            predecessors.push(&mut edges)?;
        }
        drop(conflicts);
        Self::from_predecessors(&predecessors)
    }

    /// Reduces a graph in which each node's predecessors have lower ids.
    pub(crate) fn from_predecessors(predecessors: &EdgeLists) -> Result<Self, GraphError> {
        let predecessors = reduce(predecessors)?;
        let successors = predecessors.reversed();
        let ends = |lists: &EdgeLists| (0..lists.len() as u32).filter(|&node| lists.of(node).is_empty()).collect();
        Ok(Self { sources: ends(&predecessors), sinks: ends(&successors), predecessors, successors })
    }

    /// The number of operations.
    pub fn len(&self) -> usize {
        self.predecessors.len()
    }

    /// Whether there are no operations.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of edges left after reduction.
    pub fn edge_count(&self) -> usize {
        self.predecessors.edge_count()
    }

    /// The edges into `node`, by ascending id.
    ///
    /// # Panics
    ///
    /// If there is no such node.
    pub fn predecessors(&self, node: u32) -> &[Edge] {
        self.predecessors.of(node)
    }

    /// The edges out of `node`, by ascending id.
    ///
    /// # Panics
    ///
    /// If there is no such node.
    pub fn successors(&self, node: u32) -> &[Edge] {
        self.successors.of(node)
    }

    /// The nodes with no predecessor, ascending.
    pub fn sources(&self) -> &[u32] {
        &self.sources
    }

    /// The nodes with no successor, ascending.
    pub fn sinks(&self) -> &[u32] {
        &self.sinks
    }

    /// Counts each node's descendants, over edges of both kinds.
    ///
    /// Above [`EXACT_PRIORITIES`](Self::EXACT_PRIORITIES) operations the counts are upper bounds.
    pub fn priorities(&self) -> Vec<u32> {
        count_descendants(self.len(), |node| self.successors(node as u32).iter().map(|edge| edge.node() as usize))
    }

    /// Whether each node has an edge, of either kind, from the one before it.
    pub fn is_sequential(&self) -> bool {
        (1..self.len() as u32).all(|node| self.predecessors(node).last().is_some_and(|edge| edge.node() == node - 1))
    }
}
