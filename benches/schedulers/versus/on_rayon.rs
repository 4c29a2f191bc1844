//! A task graph on rayon, from inside its pool, in the two fastest ways that we know.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use rayon::prelude::*;

use crate::measure::node;
use crate::shapes::Shape;

pub const WAYS: usize = 2;

pub struct RayonGraph {
    successors: Vec<Vec<usize>>,
    in_degrees: Vec<u32>,
    waiting: Vec<AtomicU32>,
    sources: Vec<usize>,
}

impl RayonGraph {
    pub fn new(shape: &Shape) -> Self {
        let mut successors = vec![Vec::new(); shape.predecessors.len()];
        shape.edges().for_each(|(from, to)| successors[from].push(to));
        let in_degrees: Vec<_> = shape.predecessors.iter().map(|all| all.len() as u32).collect();
        let sources = (0..in_degrees.len()).filter(|&id| in_degrees[id] == 0).collect();
        Self { successors, waiting: in_degrees.iter().copied().map(AtomicU32::new).collect(), in_degrees, sources }
    }

    pub fn run(&self, way: usize) {
        match (way, &*self.sources) {
            (0, &[source]) => rayon::in_place_scope(|scope| self.spawning(source, scope)),
            (0, sources) => rayon::in_place_scope(|scope| sources.par_iter().for_each(|&id| self.spawning(id, scope))),
            (_, &[source]) => self.joining(source),
            (_, sources) => sources.par_iter().for_each(|&id| self.joining(id)),
        }
    }

    /// Runs a node, and gives the successors that it makes ready.
    fn visit(&self, id: usize) -> impl Iterator<Item = usize> {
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
    fn spawning<'a>(&'a self, first: usize, scope: &rayon::Scope<'a>) {
        let mut next = Some(first);
        while let Some(id) = next {
            let mut ready = self.visit(id);
            next = ready.next();
            ready.for_each(|other| scope.spawn(move |scope| self.spawning(other, scope)));
        }
    }

    /// Forks over the ready successors, which allocates nothing.
    fn joining(&self, mut id: usize) {
        let mut ready = [0_u16; 64];
        loop {
            let count = self.visit(id).zip(&mut ready).map(|(next, slot)| *slot = next as u16).count();
            match ready[..count] {
                [] => return,
                [only] => id = only.into(),
                [first, second] => return rayon::join(|| self.joining(first.into()), || self.joining(second.into())).0,
                ref many => return many.par_iter().for_each(|&id| self.joining(id.into())),
            }
        }
    }
}
