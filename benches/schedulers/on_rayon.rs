//! A task graph on rayon, from inside its pool, in the two fastest ways that we know.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use rayon::prelude::*;

pub const WAYS: usize = 2;

/// Does the work of the node with some id.
pub trait Work: Fn(usize) + Sync {}

impl<F: Fn(usize) + Sync> Work for F {}

pub struct RayonGraph {
    successors: Vec<Vec<usize>>,
    in_degrees: Vec<u32>,
    waiting: Vec<AtomicU32>,
    sources: Vec<usize>,
}

impl RayonGraph {
    pub fn new(predecessors: &[Vec<usize>]) -> Self {
        let mut successors = vec![Vec::new(); predecessors.len()];
        for (to, all) in predecessors.iter().enumerate() {
            all.iter().for_each(|&from| successors[from].push(to));
        }
        let in_degrees: Vec<_> = predecessors.iter().map(|all| all.len() as u32).collect();
        let sources = (0..in_degrees.len()).filter(|&id| in_degrees[id] == 0).collect();
        Self { successors, waiting: in_degrees.iter().copied().map(AtomicU32::new).collect(), in_degrees, sources }
    }

    pub fn run(&self, way: usize, node: &impl Work) {
        match (way, &*self.sources) {
            (0, &[source]) => rayon::in_place_scope(|scope| self.spawning(source, node, scope)),
            (0, sources) => {
                rayon::in_place_scope(|scope| sources.par_iter().for_each(|&id| self.spawning(id, node, scope)))
            }
            (_, &[source]) => self.joining(source, node),
            (_, sources) => sources.par_iter().for_each(|&id| self.joining(id, node)),
        }
    }

    /// Runs a node, and gives the successors that it makes ready.
    fn visit(&self, id: usize, node: &impl Work) -> impl Iterator<Item = usize> {
        node(id);
        self.successors[id].iter().copied().filter(|&next| {
            let ready = self.in_degrees[next] == 1 || self.waiting[next].fetch_sub(1, AcqRel) == 1;
            if ready {
                self.waiting[next].store(self.in_degrees[next], Relaxed);
            }
            ready
        })
    }

    /// Carries on with one ready successor, and spawns the others.
    fn spawning<'a>(&'a self, first: usize, node: &'a impl Work, scope: &rayon::Scope<'a>) {
        let mut next = Some(first);
        while let Some(id) = next {
            let mut ready = self.visit(id, node);
            next = ready.next();
            ready.for_each(|other| scope.spawn(move |scope| self.spawning(other, node, scope)));
        }
    }

    /// Forks over the ready successors, which allocates nothing.
    fn joining(&self, mut id: usize, node: &impl Work) {
        let mut ready = [0_u16; 64];
        loop {
            let count = self.visit(id, node).zip(&mut ready).map(|(next, slot)| *slot = next as u16).count();
            match ready[..count] {
                [] => return,
                [only] => id = only.into(),
                [first, second] => {
                    return rayon::join(|| self.joining(first.into(), node), || self.joining(second.into(), node)).0;
                }
                ref many => return many.par_iter().for_each(|&id| self.joining(id.into(), node)),
            }
        }
    }
}
