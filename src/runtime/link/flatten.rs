//! Numbers the thunks of nested sequences in one list, and builds each sequence's graph.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::Error;
use crate::codegen::Scratch;
use crate::graph::{BufferUse, EdgeKind, ExecutionGraph, GraphError, Operation, Uses};
use crate::sched::{Schedule, ScheduleBuilder, nanoseconds};
use crate::thunk::{Implementation, SequencedThunk, ThunkSequence};

/// No run has more threads, so no more thunks run at once.
const MAX_WIDTH: usize = crate::Pool::MAX_THREADS_PER_RUN;

/// Deeper nesting is refused, since the walks over it recurse.
const MAX_DEPTH: usize = 256;

/// One device's copy of a program, ready to be scheduled.
#[derive(Default)]
pub(in crate::runtime) struct Flattened {
    /// The members of each sequence are consecutive.
    pub thunks: Vec<SequencedThunk>,
    /// The positions in `thunks` in program order, each with its depth.
    pub order: Vec<(usize, usize)>,
    /// The outermost comes first, and every other after the one that holds its parent.
    sequences: Vec<Sequence>,
    /// The most that any thunk needs.
    pub scratch: Scratch,
    /// How many thunks with shared scratch space can run at once, at most.
    pub width: usize,
}

struct Sequence {
    parent: usize,
    first: usize,
    graph: ExecutionGraph,
}

impl Flattened {
    /// The thunks are ordered as if each allocation in `aliases` were the one that it maps to.
    pub(in crate::runtime) fn new(thunks: &ThunkSequence, aliases: &FxHashMap<usize, usize>) -> Result<Self, Error> {
        let mut flattened = Self::default();
        flattened.width = flattened.add(thunks, aliases, 0, 0)?;
        Ok(flattened)
    }

    /// Adds a sequence and all that it nests, and returns its width.
    fn add(
        &mut self,
        thunks: &ThunkSequence,
        aliases: &FxHashMap<usize, usize>,
        parent: usize,
        depth: usize,
    ) -> Result<usize, Error> {
        if depth > MAX_DEPTH {
            return Err(Error::thunk(format!("sequences are nested more than {MAX_DEPTH} deep")));
        }
        let (first, number) = (self.thunks.len(), self.sequences.len());
        self.thunks.extend_from_slice(thunks);
        self.sequences.push(Sequence { parent, first, graph: graph_of(thunks, aliases).map_err(too_large)? });
        let mut widths = Vec::with_capacity(thunks.len());
        for (position, thunk) in (first..).zip(thunks.iter()) {
            self.order.push((position, depth));
            let mut width = self.reserve_scratch(thunk);
            for (_, nested) in thunk.nested() {
                width = width.max(self.add(nested, aliases, position, depth + 1)?);
            }
            widths.push(width);
        }
        Ok(width(&self.sequences[number].graph, &widths))
    }

    /// Returns how many lanes of shared scratch space the thunk itself takes.
    fn reserve_scratch(&mut self, thunk: &SequencedThunk) -> usize {
        let Some(code) = thunk.code() else { return 0 };
        let Scratch { mut shared, mut private } = code.scratch();
        if matches!(thunk.implementation(), Implementation::Code(_)) && code.inline().is_some() {
            (shared, private) = (0, private.saturating_add(shared));
        }
        self.scratch = Scratch { shared: self.scratch.shared.max(shared), private: self.scratch.private.max(private) };
        usize::from(shared != 0)
    }

    /// The node of [`Self::schedule`] that runs the thunk at `position` on one of `devices`.
    pub(in crate::runtime) fn node(&self, devices: usize, device: usize, position: usize) -> usize {
        let launches = if devices == 1 { 0 } else { devices };
        launches + device * self.thunks.len() + position
    }

    /// The schedule of a launch. With several devices its first nodes are one for each, which enters that device's
    /// copy. The copies follow, each numbered as `thunks` is.
    pub(in crate::runtime) fn schedule(&self, devices: usize) -> Result<Arc<Schedule>, Error> {
        let costs = |sequence: &Sequence| {
            self.thunks[sequence.first..][..sequence.graph.len()].iter().map(|thunk| thunk.cost().map(nanoseconds))
        };
        let outermost = &self.sequences[0];
        let mut builder = match devices {
            1 => ScheduleBuilder::new(&outermost.graph, costs(outermost)),
            _ => ScheduleBuilder::new(&ExecutionGraph::new(&vec![Uses::default(); devices]).map_err(too_large)?, []),
        };
        for device in 0..devices {
            let base = match devices {
                1 => 0,
                _ => builder.nest(device as u32, &outermost.graph, costs(outermost)).map_err(too_large)?,
            };
            for nested in &self.sequences[1..] {
                let first =
                    builder.nest(base + nested.parent as u32, &nested.graph, costs(nested)).map_err(too_large)?;
                assert_eq!(first as usize, base as usize + nested.first, "nodes are numbered as they are added");
            }
        }
        Ok(builder.build())
    }
}

fn graph_of(thunks: &ThunkSequence, aliases: &FxHashMap<usize, usize>) -> Result<ExecutionGraph, GraphError> {
    if aliases.is_empty() {
        return ExecutionGraph::new(thunks);
    }
    let renamed = |thunk: &SequencedThunk| {
        let (mut declared, mut uses) = (Uses::default(), Uses::default());
        thunk.uses(&mut declared);
        for used in declared.buffers() {
            let allocation = aliases.get(&used.allocation()).copied().unwrap_or(used.allocation());
            uses.buffer(BufferUse::new(allocation, used.range(), used.access()));
        }
        for &used in declared.resources() {
            uses.resource(used);
        }
        uses
    };
    ExecutionGraph::new(&thunks.iter().map(renamed).collect::<Vec<_>>())
}

fn too_large(error: GraphError) -> Error {
    Error::thunk(error.to_string())
}

/// A bound on the total weight of the nodes that can run at once. Weighted nodes are put greedily into chains whose
/// members finish one before the next starts, and each chain counts as its heaviest member.
fn width(graph: &ExecutionGraph, weights: &[usize]) -> usize {
    struct Chain {
        length: u32,
        weight: usize,
    }
    let mut chains: Vec<Chain> = Vec::new();
    // For each node and chain, how many of the chain's members have finished when the node has.
    let mut finished: Vec<Vec<u32>> = Vec::with_capacity(weights.len());
    for (node, &weight) in weights.iter().enumerate() {
        let mut known = vec![0; chains.len()];
        for edge in graph.predecessors(node as u32).iter().filter(|edge| edge.kind() == EdgeKind::Execution) {
            known
                .iter_mut()
                .zip(&finished[edge.node() as usize])
                .for_each(|(known, &count)| *known = count.max(*known));
        }
        if weight != 0 {
            let idle = chains.iter().zip(&known).position(|(chain, &count)| count == chain.length);
            let number = idle.unwrap_or(chains.len());
            if number == MAX_WIDTH {
                return MAX_WIDTH;
            } else if idle.is_none() {
                chains.push(Chain { length: 0, weight });
                known.push(0);
            }
            known[number] += 1;
            chains[number] = Chain { length: known[number], weight: weight.max(chains[number].weight) };
        }
        finished.push(known);
    }
    chains.iter().map(|chain| chain.weight).sum::<usize>().min(MAX_WIDTH)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn graph(nodes: &[(&[usize], usize)]) -> ExecutionGraph {
        let uses = |&(reads, write): &(&[usize], usize)| {
            let mut uses = Uses::default();
            for &read in reads {
                uses.buffer(BufferUse::read(read, 0..1));
            }
            uses.buffer(BufferUse::write(write, 0..1));
            uses
        };
        ExecutionGraph::new(&nodes.iter().map(uses).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn repeated_forks_share_their_lanes() {
        let forks = graph(&[(&[0], 1), (&[0], 2), (&[1, 2], 3), (&[3], 4), (&[3], 5), (&[4, 5], 6)]);
        assert_eq!(width(&forks, &[1, 1, 0, 1, 1, 1]), 2);
        assert_eq!(width(&forks, &[1, 0, 1, 0, 1, 1]), 1);
        assert_eq!(width(&forks, &[3, 1, 0, 1, 1, 0]), 4);
        assert_eq!(width(&forks, &[0; 6]), 0);
    }
}
