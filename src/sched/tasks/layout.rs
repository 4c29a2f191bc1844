//! Turns a draft into a schedule: a graph for the outermost tasks, and a nested one for each group.
//!
//! An edge between tasks of different groups is *lifted* to the two tasks or groups around them that share a group. That
//! orders all that the edge did and more, whether a group runs once, never or many times. Conflicts are found as if there
//! were no groups, and rely on paths of edges. Lifting keeps every such path, since a group's members are added in a row.

#![forbid(unsafe_code)]

use super::draft::{Draft, DraftTask, TaskKind};
use super::group::Trips;
use super::handles::Handles;
use super::{BuildError, buffer::Table, order};
use crate::graph::{Edge, EdgeLists, ExecutionGraph, GraphError};
use crate::sched::{Pool, RunState, ScheduleBuilder, Workload};

/// A checked graph, with its tasks in the order of the schedule.
pub(super) struct Built<'env> {
    pub(super) handles: Handles,
    pub(super) state: RunState,
    pub(super) table: Table,
    pub(super) tasks: Vec<DraftTask<'env>>,
    /// The node of each task's index.
    pub(super) nodes: Vec<u32>,
    pub(super) groups: Vec<GroupGraph>,
}

/// The members of a group, which are the nodes from `first` on. It comes after the group that it is in.
pub(super) struct GroupGraph {
    pub(super) node: u32,
    pub(super) first: usize,
    pub(super) graph: ExecutionGraph,
}

impl<'env> Draft<'env> {
    pub(super) fn build(self, pool: &Pool) -> Result<Built<'env>, BuildError> {
        let Self { handles, mut table, tasks, given_edges, conflict_edges, conflicts, error, .. } = self;
        if let Some(error) = error {
            return Err(error);
        }
        drop(conflicts);
        let mut edges = lift_all(&tasks, conflict_edges, given_edges)?;
        let nodes = number(&tasks, &mut edges)?;
        for (later, edge) in &mut edges {
            (*later, *edge) = (nodes[*later as usize], Edge::new(nodes[edge.node() as usize], edge.kind()));
        }
        edges.sort_unstable();
        let group_tasks: Vec<_> =
            (0..).zip(&tasks).filter(|(_, task)| task.label.kind.is_group()).map(|(id, _)| id).collect();
        let mut tasks: Vec<_> = nodes.iter().zip(tasks).collect();
        tasks.sort_unstable_by_key(|(node, _)| **node);
        let tasks: Vec<_> = tasks.into_iter().map(|(_, task)| task).collect();

        let members_of = |group: Option<u32>| {
            let members =
                tasks.partition_point(|task| task.group < group)..tasks.partition_point(|task| task.group <= group);
            let graph = graph_of(members.start as u32, members.len(), &edges)?;
            Ok::<_, GraphError>((members.start, graph, tasks[members].iter().map(|task| task.hint)))
        };
        let (_, root, hints) = members_of(None)?;
        let (mut schedule, mut groups) = (ScheduleBuilder::new(&root, hints), Vec::new());
        for group in group_tasks {
            let (node, (first, graph, hints)) = (nodes[group as usize], members_of(Some(group))?);
            let first_node = schedule.nest(node, &graph, hints)?;
            assert_eq!(first_node as usize, first, "each body must be at the index of its node");
            groups.push(GroupGraph { node, first, graph });
        }
        let nesting = |task: &DraftTask<'_>| {
            (task.group.map(|group| nodes[group as usize]), task.label.kind == TaskKind::RepeatingGroup)
        };
        table.trips = Trips::new(tasks.iter().map(nesting));
        let state = RunState::new(schedule.build(), pool, Workload::default());
        Ok(Built { handles, state, table, tasks, nodes, groups })
    }
}

/// All the edges, each between two tasks of one group.
fn lift_all(
    tasks: &[DraftTask<'_>],
    mut edges: Vec<(u32, Edge)>,
    given_edges: Vec<(u32, Edge)>,
) -> Result<Vec<(u32, Edge)>, BuildError> {
    // A group's condition never runs beside its members, so a conflict between them needs no edge.
    edges.retain_mut(|edge| lift(tasks, *edge).map(|lifted| *edge = lifted).is_some());
    for (later, edge) in given_edges {
        let within_group = || {
            let name = |task: u32| tasks[task as usize].label.name.to_string();
            BuildError::EdgeToOwnGroup { task: name(later.max(edge.node())), group: name(later.min(edge.node())) }
        };
        edges.push(lift(tasks, (later, edge)).ok_or_else(within_group)?);
    }
    Ok(edges)
}

/// Nothing if one end is a group around the other.
fn lift(tasks: &[DraftTask<'_>], (later, edge): (u32, Edge)) -> Option<(u32, Edge)> {
    let (task, mut ends) = (|id: u32| &tasks[id as usize], [later, edge.node()]);
    while task(ends[0]).group != task(ends[1]).group {
        let deeper = usize::from(task(ends[1]).depth > task(ends[0]).depth);
        ends[deeper] = task(ends[deeper]).group.expect("a task in another group is at least as deep");
    }
    (ends[0] != ends[1] || later == edge.node()).then_some((ends[0], Edge::new(ends[1], edge.kind())))
}

/// Gives each task its node. The outermost tasks come first and then each group's members, and every edge runs forwards.
fn number(tasks: &[DraftTask<'_>], edges: &mut [(u32, Edge)]) -> Result<Vec<u32>, BuildError> {
    let name = |task: u32| tasks[task as usize].label.name.to_string();
    let mut nodes = order::positions(&EdgeLists::from_pairs(tasks.len(), edges)?)
        .map_err(|cycle| BuildError::Cycle(cycle.into_iter().map(name).collect()))?;
    let mut in_order: Vec<_> = (0..tasks.len()).collect();
    in_order.sort_unstable_by_key(|&task| (tasks[task].group, nodes[task]));
    for (node, task) in (0..).zip(in_order) {
        nodes[task] = node;
    }
    Ok(nodes)
}

/// The graph of `len` nodes from `first` on, out of all the `edges`, which are sorted.
fn graph_of(first: u32, len: usize, edges: &[(u32, Edge)]) -> Result<ExecutionGraph, GraphError> {
    let position = |node: u32| edges.partition_point(|(later, _)| *later < node);
    let from_first = |&(later, edge): &(u32, Edge)| (later - first, Edge::new(edge.node() - first, edge.kind()));
    let mut own: Vec<_> = edges[position(first)..position(first + len as u32)].iter().map(from_first).collect();
    ExecutionGraph::from_predecessors(&EdgeLists::from_pairs(len, &mut own)?)
}
