//! Execution graphs: worked cases, and random ones against a comparison of all pairs.

use thunkrt::graph::EdgeKind::{self, Execution as E, Scheduling as S};
use thunkrt::graph::{Access, BufferUse, ExecutionGraph, Resource, ResourceKind, ResourceUse, Uses};

use crate::support::Random;

/// Operations are separated by `;`. A, B and C are ranges of one allocation, of which C overlaps the other two.
fn operations(text: &str) -> Vec<Uses> {
    let operation = |words: &str| {
        let mut uses = Uses::default();
        for word in words.split_whitespace() {
            match word {
                "tok" => drop(uses.resource(ResourceUse::write(Resource::new(ResourceKind::Token, 0)))),
                "comm" => drop(uses.resource(ResourceUse::write(Resource::new(ResourceKind::Communicator, 0)))),
                _ => {
                    let (accesses, name) = word.split_at(word.len() - 1);
                    let start = [0, 40, 20]["ABC".find(name).unwrap()];
                    for access in accesses.chars().map(|c| if c == 'r' { Access::Read } else { Access::Write }) {
                        uses.buffer(BufferUse::new(0, start..start + 40, access));
                    }
                }
            }
        }
        uses
    };
    text.split(';').map(operation).collect()
}

fn edges(graph: &ExecutionGraph) -> Vec<(u32, u32, EdgeKind)> {
    let from = |node| graph.successors(node).iter().map(move |edge| (node, edge.node(), edge.kind()));
    (0..graph.len() as u32).flat_map(from).collect()
}

#[test]
fn worked_cases() {
    let check = |text, expected: &[_], sources: &[u32], sinks: &[u32], priorities: &[u32], sequential| {
        let graph = ExecutionGraph::new(&operations(text)).unwrap();
        let found = (&*edges(&graph), graph.sources(), graph.sinks(), &*graph.priorities(), graph.is_sequential());
        assert_eq!(found, (expected, sources, sinks, priorities, sequential), "{text}");
    };
    check("rwA; rwB; rwC", &[(0, 2, E), (1, 2, E)], &[0, 1], &[2], &[1, 1, 0], false);
    check("rwA; rwA; rwA", &[(0, 1, E), (1, 2, E)], &[0], &[2], &[2, 1, 0], true);
    check("rwA tok; rwB tok", &[(0, 1, E)], &[0], &[1], &[1, 0], true);
    check("rwA comm; rwB comm; rwB comm", &[(0, 1, S), (1, 2, E)], &[0], &[2], &[2, 1, 0], true);
    check("wA comm; comm; wA comm", &[(0, 1, S), (0, 2, E), (1, 2, S)], &[0], &[2], &[2, 1, 0], true);
    check("wA; rA; rA; wA", &[(0, 1, E), (0, 2, E), (1, 3, E), (2, 3, E)], &[0], &[3], &[3, 1, 1, 0], false);
    check("rA; rA", &[], &[0, 1], &[0, 1], &[0, 0], false);
    // XLA keeps 0 -> 2 here, although the path through 1 implies it.
    check("wA; rA comm; rA comm", &[(0, 1, E), (1, 2, S)], &[0], &[2], &[2, 1, 0], true);
    assert!(ExecutionGraph::new::<Uses>(&[]).unwrap().is_sequential());
}

#[test]
fn uses_conflict_when_they_overlap_and_one_writes() {
    let read = BufferUse::read(0, 0..8);
    assert!(read.conflicts_with(&BufferUse::write(0, 4..12)));
    for free in
        [BufferUse::read(0, 4..12), BufferUse::write(0, 8..16), BufferUse::write(1, 0..8), BufferUse::write(0, 4..4)]
    {
        assert!(!read.conflicts_with(&free), "{free:?}");
    }
}

/// For each pair, whether the later waits for the earlier to start (1) or to finish (2).
fn implied_order(nodes: usize, edges: &[(u32, u32, EdgeKind)]) -> Vec<Vec<u8>> {
    let mut order = vec![vec![0; nodes]; nodes];
    for &(from, to, kind) in edges.iter().rev() {
        let (from, to, strength) = (from as usize, to as usize, if kind == E { 2 } else { 1 });
        let onwards = order[to].clone();
        for (later, order) in order[from].iter_mut().enumerate() {
            if later == to || onwards[later] > 0 {
                *order = strength.max(*order);
            }
        }
    }
    order
}

#[test]
fn random_graphs_imply_the_order_of_all_conflicting_pairs_with_no_edge_to_spare() {
    for seed in 0..60 {
        let mut random = Random(seed);
        let nodes = if seed % 20 == 0 { 150 } else { 1 + random.below(30) };
        let mut operations = vec![Uses::default(); nodes];
        for uses in &mut operations {
            for _ in 0..random.below(4) {
                let (allocation, access) =
                    (random.pick(&[0, 1, usize::MAX]), random.pick(&[Access::Read, Access::Write]));
                uses.buffer(BufferUse::new(allocation, random.range(40, 10), access));
            }
            if random.below(3) == 0 {
                let resource =
                    Resource::new(random.pick(&[ResourceKind::Token, ResourceKind::Communicator]), random.below(2));
                uses.resource(random.pick(&[ResourceUse::read(resource), ResourceUse::write(resource)]));
            }
        }
        let conflict = |a: &Uses, b: &Uses| {
            let shared = |kind| {
                let mut of_kind = a.resources().iter().filter(|x| x.resource().kind() == kind);
                of_kind.any(|x| b.resources().iter().any(|y| x.conflicts_with(y)))
            };
            let buffers = a.buffers().iter().any(|x| b.buffers().iter().any(|y| x.conflicts_with(y)));
            (buffers || shared(ResourceKind::Token)).then_some(E).or(shared(ResourceKind::Communicator).then_some(S))
        };
        let pairs = (0..nodes).flat_map(|from| (from + 1..nodes).map(move |to| (from, to)));
        let all: Vec<_> =
            pairs.filter_map(|(a, b)| Some((a as u32, b as u32, conflict(&operations[a], &operations[b])?))).collect();
        let graph = ExecutionGraph::new(&operations).unwrap();
        let (kept, expected) = (edges(&graph), implied_order(nodes, &all));
        assert_eq!(implied_order(nodes, &kept), expected, "seed {seed}");
        for &(from, to, kind) in &kept {
            let mut others = graph.successors(from).iter().filter(|first| kind == S || first.kind() == E);
            assert!(
                !others.any(|first| expected[first.node() as usize][to as usize] > 0),
                "seed {seed}: {from} -> {to}"
            );
            assert!(graph.predecessors(to).iter().any(|edge| (edge.node(), edge.kind()) == (from, kind)));
        }
        let descendants = |row: &Vec<u8>| row.iter().filter(|&&order| order > 0).count() as u32;
        assert_eq!(graph.priorities(), expected.iter().map(descendants).collect::<Vec<_>>(), "seed {seed}");
    }
}

#[test]
fn reduction_is_exact_up_to_its_span_and_safe_beyond() {
    for (span, spare) in [(ExecutionGraph::REDUCTION_SPAN, 0), (ExecutionGraph::REDUCTION_SPAN + 1, 1)] {
        // A chain, in which one node also reads what another wrote `span` nodes before.
        let mut chain = operations(&["tok"; 4200].join(";"));
        chain[70].buffer(BufferUse::write(0, 0..1));
        chain[70 + span].buffer(BufferUse::read(0, 0..1));
        assert_eq!(ExecutionGraph::new(&chain).unwrap().edge_count(), chain.len() - 1 + spare);
    }
}

#[test]
fn priorities_of_a_large_graph_fall_along_every_edge() {
    let graph = ExecutionGraph::new(&operations(&["wA; rA; rA"; 5500].join(";"))).unwrap();
    assert!(graph.len() > ExecutionGraph::EXACT_PRIORITIES);
    let priorities = graph.priorities();
    assert_eq!(priorities[0] as usize, graph.len() - 1);
    assert!(edges(&graph).iter().all(|&(from, to, _)| priorities[from as usize] > priorities[to as usize]));
}
