//! The graphs that are measured, and the least time that each could take.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use crate::shapes;
use crate::support::mix::Mix;

/// The node sizes of the standard shapes, in nanoseconds.
const SIZES: [(&str, u32); 3] = [("100ns", 100), ("1us", 1_000), ("10us", 10_000)];
/// The tasks of the repeating group.
const WIDTH: usize = 128;

#[derive(Clone)]
pub struct Workload {
    pub name: String,
    /// Each node's predecessors, which all have lower ids.
    pub predecessors: Vec<Vec<usize>>,
    /// What a node takes in a run of some number, in nanoseconds.
    pub cost: Arc<dyn Fn(usize, usize) -> u32 + Send + Sync>,
    pub form: Form,
}

/// What the nodes are in the graph that runs.
#[derive(Clone, Copy)]
pub enum Form {
    Tasks,
    /// The chunks of one task's parallel loop.
    Chunks,
    /// The calls of a repeating group's tasks, of which there are this many.
    Trips {
        width: usize,
    },
}

pub fn all() -> Vec<Workload> {
    let mut workloads = Vec::new();
    for (size, cost) in SIZES {
        let even = |name: &str, predecessors, form| Workload {
            name: format!("{name}/{size}"),
            predecessors,
            cost: Arc::new(move |_, _| cost),
            form,
        };
        workloads.extend(shapes::all().into_iter().map(|shape| even(shape.name, shape.predecessors, Form::Tasks)));
        workloads.push(even("loop", vec![Vec::new(); 1024], Form::Chunks));
        let last_trip = |node: usize| (node / WIDTH).saturating_sub(1) * WIDTH..node / WIDTH * WIDTH;
        let predecessors = (0..1024).map(|node| last_trip(node).collect()).collect();
        workloads.push(even("repeat", predecessors, Form::Trips { width: WIDTH }));
    }
    let mixed = |name: &str, cost: fn(&Mix, usize, usize) -> u32| {
        let mix = Mix::new();
        let predecessors = mix.predecessors.clone();
        Workload {
            name: name.into(),
            predecessors,
            cost: Arc::new(move |node, run| cost(&mix, node, run)),
            form: Form::Tasks,
        }
    };
    workloads.push(mixed("mix/steady", |mix, node, _| mix.mean_cost(node)));
    workloads.push(mixed("mix/varying", Mix::varying_cost));
    workloads
}

impl Workload {
    fn costs(&self, run: usize) -> Vec<u64> {
        (0..self.predecessors.len()).map(|node| (self.cost)(node, run).into()).collect()
    }

    /// The cost of the longest path that starts with each node.
    fn paths(&self, costs: &[u64]) -> Vec<u64> {
        let mut paths = costs.to_vec();
        for (node, predecessors) in self.predecessors.iter().enumerate().rev() {
            for &earlier in predecessors {
                paths[earlier] = paths[earlier].max(costs[earlier] + paths[node]);
            }
        }
        paths
    }

    pub fn work(&self, run: usize) -> u64 {
        self.costs(run).iter().sum()
    }

    /// No schedule beats an even share of the work, or the longest path.
    pub fn bound(&self, run: usize, cores: usize) -> u64 {
        self.paths(&self.costs(run)).into_iter().fold(self.work(run) / cores as u64, u64::max)
    }

    /// The time of a scheduler that costs nothing, knows every cost, and always starts the longest path first.
    pub fn ideal(&self, run: usize, cores: usize) -> u64 {
        let costs = self.costs(run);
        let paths = self.paths(&costs);
        let mut successors = vec![Vec::new(); costs.len()];
        for (node, predecessors) in self.predecessors.iter().enumerate() {
            predecessors.iter().for_each(|&earlier| successors[earlier].push(node));
        }
        let mut missing: Vec<_> = self.predecessors.iter().map(Vec::len).collect();
        let mut ready: BinaryHeap<_> =
            (0..costs.len()).filter(|&id| missing[id] == 0).map(|id| (paths[id], id)).collect();
        let (mut running, mut now) = (BinaryHeap::new(), 0);
        loop {
            while running.len() < cores
                && let Some((_, node)) = ready.pop()
            {
                running.push(Reverse((now + costs[node], node)));
            }
            let Some(Reverse((end, node))) = running.pop() else { return now };
            now = end;
            for &next in &successors[node] {
                missing[next] -= 1;
                if missing[next] == 0 {
                    ready.push((paths[next], next));
                }
            }
        }
    }
}
