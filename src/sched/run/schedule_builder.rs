//! Flattens graphs into a [`Schedule`], and marks the edges that the executor can take a short cut on.

use std::sync::{Arc, OnceLock};

use super::{FlatGraph, Link, NO_NODE, OutEdges, Schedule};
use crate::graph::{EdgeKind, EdgeLists, ExecutionGraph, GraphError};
use crate::sched::policy::constants::{MIN_SIBLINGS, WIDE_DEGREE};

/// Builds a [`Schedule`]. Costs are in nanoseconds, and a missing one counts as heavy until it has been timed.
pub(crate) struct ScheduleBuilder {
    schedule: Schedule,
    /// For each graph, the indices of the links that lead to its join.
    exits: Vec<Vec<usize>>,
}

impl ScheduleBuilder {
    /// Starts with the outermost graph, whose nodes keep their ids.
    pub(crate) fn new(root: &ExecutionGraph, costs: impl IntoIterator<Item = Option<u64>>) -> Self {
        let schedule = Schedule {
            graphs: Vec::new(),
            in_degrees: Vec::with_capacity(root.len() + 1),
            hints: Vec::new(),
            out_edges: Vec::with_capacity(root.len()),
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
    pub(crate) fn nest(
        &mut self,
        parent: u32,
        graph: &ExecutionGraph,
        costs: impl IntoIterator<Item = Option<u64>>,
    ) -> Result<u32, GraphError> {
        let schedule = &self.schedule;
        assert!((parent as usize) < schedule.len(), "a graph is nested in a node that was added before it");
        if schedule.len() + schedule.graphs.len() + graph.len() >= EdgeLists::MAX_NODES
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
            if !schedule.graphs.is_empty() && successors.iter().all(|edge| edge.kind() == EdgeKind::Scheduling) {
                exits.push(schedule.links.len());
                schedule.links.push(Link(0));
            }
            schedule
                .out_edges
                .push(OutEdges { links: first_link..schedule.links.len() as u32, sole_successor: NO_NODE });
        }
        self.exits.push(exits);
        let first_source = schedule.links.len() as u32;
        schedule.links.extend(graph.sources().iter().map(|source| Link((first + source) | Link::SIBLING)));
        schedule.graphs.push(FlatGraph {
            nodes: first..schedule.len() as u32,
            sources: first_source..schedule.links.len() as u32,
            parent,
            is_sequential: graph.is_sequential(),
        });
        first
    }

    pub(crate) fn build(self) -> Arc<Schedule> {
        let mut schedule = self.schedule;
        // The joins are numbered after all the nodes, so their links can be filled in only now.
        for exits in &self.exits {
            let join = Link(schedule.in_degrees.len() as u32);
            schedule.in_degrees.push(exits.len() as u32);
            for &link in exits {
                schedule.links[link] = join;
            }
        }
        mark_in_degrees(&mut schedule);
        group_siblings(&mut schedule);
        index_nested_graphs(&mut schedule);
        Arc::new(schedule)
    }
}

fn mark_in_degrees(schedule: &mut Schedule) {
    for link in &mut schedule.links {
        match schedule.in_degrees[link.target() as usize] {
            1 => link.0 |= Link::SOLE,
            WIDE_DEGREE.. if !link.is_scheduling() => link.0 |= Link::WIDE,
            _ => {}
        }
    }
}

/// Moves each node's links to the successors that wait for it alone. Many go last, as siblings. Of a few, one goes first.
fn group_siblings(schedule: &mut Schedule) {
    let nodes = schedule.len();
    let waits_alone = |link: &Link| link.is_sole() && !link.is_scheduling() && (link.target() as usize) < nodes;
    for OutEdges { links: span, sole_successor } in &mut schedule.out_edges {
        let links = &mut schedule.links[span.start as usize..span.end as usize];
        if links.iter().filter(|link| waits_alone(link)).count() >= MIN_SIBLINGS {
            links.sort_by_key(waits_alone);
            for link in links.iter_mut().filter(|link| waits_alone(link)) {
                link.0 |= Link::SIBLING;
            }
        } else if let Some(first) = links.iter().position(waits_alone) {
            links[..=first].rotate_right(1);
            *sole_successor = links[0].target();
        }
    }
}

fn index_nested_graphs(schedule: &mut Schedule) {
    if schedule.graphs.len() == 1 {
        return;
    }
    let parent = |&graph: &u32| schedule.graphs[graph as usize].parent;
    let mut nested: Vec<u32> = (1..schedule.graphs.len() as u32).collect();
    nested.sort_by_key(parent);
    let start = |node| nested.partition_point(|graph| parent(graph) < node) as u32;
    schedule.nested_starts = (0..=schedule.len() as u32).map(start).collect();
    schedule.nested = nested;
}
