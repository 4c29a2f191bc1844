//! A graph and its nested graphs, flattened into one space of node ids.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::fan::Fan;
use super::queue::NO_NODE;
use crate::graph::{Edge, EdgeKind, EdgeLists, ExecutionGraph, GraphError, count_descendants};

/// An edge as the executor reads it. Its target is a node, or the join that ends a nested graph.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Link(u32);

impl Link {
    const SCHEDULING: u32 = 1 << 31;
    const SOLE: u32 = 1 << 30;
    const WIDE: u32 = 1 << 29;
    /// No edge is both sole and wide, so together they mark the links of a [`Fan`]. These come last among a node's.
    const FAN: u32 = Self::SOLE | Self::WIDE;
    /// The in-degree from which threads save up their decrements of a counter.
    const WIDE_DEGREE: u32 = if cfg!(thunkrt_loom) { 3 } else { 6 };

    #[inline]
    pub(super) fn target(self) -> u32 {
        self.0 & (Self::WIDE - 1)
    }

    #[inline]
    pub(super) fn is_scheduling(self) -> bool {
        self.0 & Self::SCHEDULING != 0
    }

    /// Whether this is the target's only edge, so that its counter is not needed.
    #[inline]
    pub(super) fn is_sole(self) -> bool {
        self.0 & Self::SOLE != 0
    }

    /// Whether this is an execution edge, and one of many into its target.
    #[inline]
    pub(super) fn is_wide(self) -> bool {
        self.0 & Self::FAN == Self::WIDE
    }

    #[inline]
    pub(super) fn is_in_fan(self) -> bool {
        self.0 & Self::FAN == Self::FAN
    }
}

/// Where a node's links are.
struct Outlet {
    links: Range<u32>,
    /// A node that waits for this one alone, or [`NO_NODE`]. It is the first link's target, and saves reading that.
    heir: u32,
}

/// The links of every node, as slices that a hot loop can keep at hand.
#[derive(Clone, Copy)]
pub(super) struct Wiring<'a> {
    outlets: &'a [Outlet],
    links: &'a [Link],
}

impl<'a> Wiring<'a> {
    #[inline(always)]
    pub(super) fn nodes(self) -> usize {
        self.outlets.len()
    }

    /// A node's heir, or [`NO_NODE`], and its links, of which the heir's is the first.
    ///
    /// # Safety
    /// `node` is one of the schedule's.
    #[inline(always)]
    pub(super) unsafe fn outlet(self, node: u32) -> (u32, &'a [Link]) {
        // SAFETY: each node has an outlet, whose range is from the length of `links` before and after adding to it.
        unsafe {
            let Outlet { links, heir } = self.outlets.get_unchecked(node as usize);
            (*heir, self.links.get_unchecked(links.start as usize..links.end as usize))
        }
    }
}

/// One graph: the root, or a nested one.
pub(super) struct Scope {
    pub(super) nodes: Range<u32>,
    /// Links to its sources, in order.
    pub(super) sources: Range<u32>,
    /// The node that enters it. The root's is meaningless.
    pub(super) parent: u32,
    /// Whether no two of its nodes can start side by side.
    pub(super) sequential: bool,
}

/// The immutable part of a run, shared by runners.
///
/// Targets from `len()` up are joins: `len() + s` waits for each node of scope `s` that has no execution edge out.
pub(crate) struct Schedule {
    pub(super) scopes: Vec<Scope>,
    /// For each node and join.
    pub(super) in_degrees: Vec<u32>,
    pub(super) hints: Vec<Option<u64>>,
    outlets: Vec<Outlet>,
    links: Vec<Link>,
    /// The nested scopes by parent, and where each node's begin.
    nested: Vec<u32>,
    nested_starts: Vec<u32>,
    descendants: OnceLock<Vec<u32>>,
}

impl Schedule {
    /// The number of nodes, nested ones included.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.hints.len()
    }

    #[inline]
    pub(super) fn wiring(&self) -> Wiring<'_> {
        Wiring { outlets: &self.outlets, links: &self.links }
    }

    pub(super) fn links(&self, node: u32) -> &[Link] {
        self.span(&self.outlets[node as usize].links)
    }

    #[inline]
    pub(super) fn span(&self, span: &Range<u32>) -> &[Link] {
        &self.links[span.start as usize..span.end as usize]
    }

    /// Where `links`, which came from this schedule and are not empty, begin.
    pub(super) fn position(&self, links: &[Link]) -> u32 {
        self.links.element_offset(&links[0]).expect("the links are the schedule's") as u32
    }

    /// The sources of `scope`, and the fan of each of its nodes.
    pub(super) fn fans(&self, scope: &Scope) -> impl Iterator<Item = Fan<'_>> {
        let tails = scope.nodes.clone().map(|node| self.links(node));
        let tails = tails.map(|links| &links[links.partition_point(|link| !link.is_in_fan())..]);
        tails.chain([self.span(&scope.sources)]).map(Fan::new)
    }

    /// The successors of `node` in its own graph.
    pub(super) fn successors(&self, node: u32) -> impl Iterator<Item = usize> {
        self.links(node).iter().map(|link| link.target() as usize).filter(|&target| target < self.len())
    }

    /// The outermost graph, as it was given.
    pub(super) fn root_graph(&self) -> ExecutionGraph {
        let edges_from = |node| {
            self.links(node).iter().map(move |link| {
                let kind = if link.is_scheduling() { EdgeKind::Scheduling } else { EdgeKind::Execution };
                (link.target(), Edge::new(node, kind))
            })
        };
        let nodes = self.scopes[0].nodes.clone();
        EdgeLists::from_pairs(nodes.len(), &mut nodes.flat_map(edges_from).collect::<Vec<_>>())
            .and_then(|predecessors| ExecutionGraph::from_predecessors(&predecessors))
            .expect("the graph was built once before")
    }

    /// The scope that `node` enters with `Step::Enter(index)`.
    #[inline]
    pub(super) fn nested(&self, node: u32, index: u32) -> Option<usize> {
        let ends = self.nested_starts.get(node as usize..node as usize + 2)?;
        self.nested[ends[0] as usize..ends[1] as usize].get(index as usize).map(|&scope| scope as usize)
    }

    /// Each node's count of descendants in its own graph. The first call computes them.
    pub(super) fn descendants(&self) -> &[u32] {
        self.descendants.get_or_init(|| {
            let count = |scope: &Scope| {
                let first = scope.nodes.start as usize;
                let successors = |node| self.successors((first + node) as u32).map(move |next| next - first);
                count_descendants(scope.nodes.len(), successors)
            };
            self.scopes.iter().flat_map(count).collect()
        })
    }
}

/// Builds a [`Schedule`]. Costs are in nanoseconds, and a missing one counts as heavy until it has been timed.
pub(crate) struct ScheduleBuilder {
    schedule: Schedule,
    /// For each nested scope, its nodes that have a link to its join, as indices of those links.
    exits: Vec<Vec<usize>>,
}

impl ScheduleBuilder {
    /// Starts with the outermost graph, whose nodes keep their ids.
    pub(crate) fn new(root: &ExecutionGraph, costs: impl IntoIterator<Item = Option<u64>>) -> Self {
        let schedule = Schedule {
            scopes: Vec::new(),
            in_degrees: Vec::with_capacity(root.len() + 1),
            hints: Vec::new(),
            outlets: Vec::with_capacity(root.len()),
            links: Vec::with_capacity(root.edge_count() + root.sources().len()),
            nested: Vec::new(),
            nested_starts: Vec::new(),
            descendants: OnceLock::new(),
        };
        let mut builder = Self { schedule, exits: Vec::new() };
        builder.add(0, root, &mut costs.into_iter());
        builder
    }

    /// Adds the next nested graph of `parent`, and returns the id of its first node.
    #[cfg_attr(not(any(test, feature = "tensor")), expect(dead_code, reason = "only thunks nest graphs"))]
    pub(crate) fn nest(
        &mut self,
        parent: u32,
        graph: &ExecutionGraph,
        costs: impl IntoIterator<Item = Option<u64>>,
    ) -> Result<u32, GraphError> {
        let schedule = &self.schedule;
        assert!((parent as usize) < schedule.len(), "a graph is nested in a node that was added before it");
        if schedule.len() + schedule.scopes.len() + graph.len() >= EdgeLists::MAX_NODES
            || u32::try_from(schedule.links.len() + graph.edge_count() + 2 * graph.len()).is_err()
        {
            return Err(GraphError::TooLarge);
        }
        Ok(self.add(parent, graph, &mut costs.into_iter()))
    }

    fn add(&mut self, parent: u32, graph: &ExecutionGraph, costs: &mut dyn Iterator<Item = Option<u64>>) -> u32 {
        let schedule = &mut self.schedule;
        let first = schedule.len() as u32;
        let mut exits = Vec::new();
        schedule.hints.extend(costs.chain(std::iter::repeat(None)).take(graph.len()));
        for node in 0..graph.len() as u32 {
            schedule.in_degrees.push(graph.predecessors(node).len() as u32);
            let (first_link, successors) = (schedule.links.len() as u32, graph.successors(node));
            schedule.links.extend(successors.iter().map(|edge| match edge.kind() {
                EdgeKind::Execution => Link(first + edge.node()),
                EdgeKind::Scheduling => Link((first + edge.node()) | Link::SCHEDULING),
            }));
            // The root needs no join: it is over when no work is left (P3).
            if !schedule.scopes.is_empty() && successors.iter().all(|edge| edge.kind() == EdgeKind::Scheduling) {
                exits.push(schedule.links.len());
                schedule.links.push(Link(0));
            }
            schedule.outlets.push(Outlet { links: first_link..schedule.links.len() as u32, heir: NO_NODE });
        }
        self.exits.push(exits);
        let first_source = schedule.links.len() as u32;
        schedule.links.extend(graph.sources().iter().map(|source| Link((first + source) | Link::FAN)));
        schedule.scopes.push(Scope {
            nodes: first..schedule.len() as u32,
            sources: first_source..schedule.links.len() as u32,
            parent,
            sequential: graph.is_sequential(),
        });
        first
    }

    pub(crate) fn build(self) -> Arc<Schedule> {
        let mut schedule = self.schedule;
        for exits in &self.exits {
            let join = Link(schedule.in_degrees.len() as u32);
            schedule.in_degrees.push(exits.len() as u32);
            exits.iter().for_each(|&link| schedule.links[link] = join);
        }
        for link in &mut schedule.links {
            match schedule.in_degrees[link.target() as usize] {
                1 => link.0 |= Link::SOLE,
                Link::WIDE_DEGREE.. if !link.is_scheduling() => link.0 |= Link::WIDE,
                _ => {}
            }
        }
        let nodes = schedule.len();
        let is_sibling = |link: &Link| link.is_sole() && !link.is_scheduling() && (link.target() as usize) < nodes;
        for Outlet { links: span, heir } in &mut schedule.outlets {
            let links = &mut schedule.links[span.start as usize..span.end as usize];
            if links.iter().filter(|link| is_sibling(link)).count() >= Fan::MIN {
                links.sort_by_key(is_sibling);
                links.iter_mut().filter(|link| is_sibling(link)).for_each(|link| link.0 |= Link::FAN);
            } else if let Some(first) = links.iter().position(is_sibling) {
                links[..=first].rotate_right(1);
                *heir = links[0].target();
            }
        }
        if schedule.scopes.len() > 1 {
            let parent = |&scope: &u32| schedule.scopes[scope as usize].parent;
            let mut nested: Vec<u32> = (1..schedule.scopes.len() as u32).collect();
            nested.sort_by_key(parent);
            let start = |node| nested.partition_point(|scope| parent(scope) < node) as u32;
            schedule.nested_starts = (0..=schedule.len() as u32).map(start).collect();
            schedule.nested = nested;
        }
        Arc::new(schedule)
    }
}
