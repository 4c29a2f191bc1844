//! A graph and its nested graphs, flattened into one space of node ids.
//!
//! *Siblings* are nodes that always become ready together: a graph's sources, or the successors that wait for one node
//! alone. Their links are neighbours here, so a thread can hold or offer any part of them as a slice.

use std::ops::Range;
use std::sync::OnceLock;

use crate::graph::{Edge, EdgeKind, EdgeLists, ExecutionGraph, count_descendants};

pub(crate) const NO_NODE: u32 = u32::MAX;

/// An edge as the executor reads it. Its target is a node, or the join that ends a nested graph.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Link(pub(super) u32);

impl Link {
    pub(super) const SCHEDULING: u32 = 1 << 31;
    pub(super) const SOLE: u32 = 1 << 30;
    pub(super) const WIDE: u32 = 1 << 29;
    /// No edge is both sole and wide, so together they mark a link to a sibling. These come last among a node's links.
    pub(super) const SIBLING: u32 = Self::SOLE | Self::WIDE;

    #[inline]
    pub(crate) fn target(self) -> u32 {
        self.0 & (Self::WIDE - 1)
    }

    #[inline]
    pub(crate) fn is_scheduling(self) -> bool {
        self.0 & Self::SCHEDULING != 0
    }

    /// Whether this is the target's only edge, so that its counter is not needed.
    #[inline]
    pub(crate) fn is_sole(self) -> bool {
        self.0 & Self::SOLE != 0
    }

    /// Whether this is an execution edge, and one of many into its target.
    #[inline]
    pub(crate) fn is_wide(self) -> bool {
        self.0 & Self::SIBLING == Self::WIDE
    }

    #[inline]
    pub(crate) fn is_to_sibling(self) -> bool {
        self.0 & Self::SIBLING == Self::SIBLING
    }
}

/// Where a node's links are.
pub(crate) struct OutEdges {
    pub(crate) links: Range<u32>,
    /// A successor that waits for this node alone, or [`NO_NODE`]. It is the first link's target, and saves reading that.
    pub(crate) sole_successor: u32,
}

/// One graph: the root, or a nested one.
pub(crate) struct FlatGraph {
    pub(crate) nodes: Range<u32>,
    /// Links to its sources, in order.
    pub(crate) sources: Range<u32>,
    /// The node that enters it. The root has none, and this is 0.
    pub(crate) parent: u32,
    /// Whether no two of its nodes can start side by side.
    pub(crate) is_sequential: bool,
}

/// The immutable part of a run, shared by runners.
///
/// Targets from `len()` up are joins: `len() + g` waits for each node of graph `g` that has no execution edge out.
pub(crate) struct Schedule {
    pub(crate) graphs: Vec<FlatGraph>,
    /// For each node and join.
    pub(crate) in_degrees: Vec<u32>,
    pub(crate) hints: Vec<Option<u64>>,
    pub(crate) out_edges: Vec<OutEdges>,
    pub(crate) links: Vec<Link>,
    /// The nested graphs by parent, and where each node's begin.
    pub(super) nested: Vec<u32>,
    pub(super) nested_starts: Vec<u32>,
    pub(super) descendants: OnceLock<Vec<u32>>,
}

impl Schedule {
    /// The number of nodes, nested ones included.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.hints.len()
    }

    pub(crate) fn links(&self, node: u32) -> &[Link] {
        self.span(&self.out_edges[node as usize].links)
    }

    #[inline]
    pub(crate) fn span(&self, span: &Range<u32>) -> &[Link] {
        &self.links[span.start as usize..span.end as usize]
    }

    /// Where `links`, which came from this schedule and are not empty, begin.
    pub(crate) fn position(&self, links: &[Link]) -> u32 {
        self.links.element_offset(&links[0]).expect("the links are the schedule's") as u32
    }

    /// Each whole set of siblings in `graph`.
    pub(crate) fn sibling_sets(&self, graph: &FlatGraph) -> impl Iterator<Item = &[Link]> {
        let after_node = |node| {
            let links = self.links(node);
            &links[links.partition_point(|link| !link.is_to_sibling())..]
        };
        graph.nodes.clone().map(after_node).chain([self.span(&graph.sources)])
    }

    /// The successors of `node` in its own graph.
    pub(crate) fn successors(&self, node: u32) -> impl Iterator<Item = usize> {
        self.links(node).iter().map(|link| link.target() as usize).filter(|&target| target < self.len())
    }

    /// The outermost graph, as it was given.
    pub(crate) fn root_graph(&self) -> ExecutionGraph {
        let edges_from = |node| {
            self.links(node).iter().map(move |link| {
                let kind = if link.is_scheduling() { EdgeKind::Scheduling } else { EdgeKind::Execution };
                (link.target(), Edge::new(node, kind))
            })
        };
        let nodes = self.graphs[0].nodes.clone();
        EdgeLists::from_pairs(nodes.len(), &mut nodes.flat_map(edges_from).collect::<Vec<_>>())
            .and_then(|predecessors| ExecutionGraph::from_predecessors(&predecessors))
            .expect("the graph was built once before")
    }

    /// The graph that `node` enters with `Step::Enter(index)`.
    #[inline]
    pub(crate) fn nested(&self, node: u32, index: u32) -> Option<usize> {
        let ends = self.nested_starts.get(node as usize..node as usize + 2)?;
        self.nested[ends[0] as usize..ends[1] as usize].get(index as usize).map(|&graph| graph as usize)
    }

    /// Each node's count of descendants in its own graph. The first call computes them.
    pub(crate) fn descendants(&self) -> &[u32] {
        self.descendants.get_or_init(|| {
            let count = |graph: &FlatGraph| {
                let first = graph.nodes.start as usize;
                let successors = |node| self.successors((first + node) as u32).map(move |next| next - first);
                count_descendants(graph.nodes.len(), successors)
            };
            self.graphs.iter().flat_map(count).collect()
        })
    }
}
