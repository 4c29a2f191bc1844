//! Whether a graph is worth sharing, by its costs and its shape. All times are in nanoseconds.

use super::constants::{MAX_WEIGHT_FACTOR, MIN_SAVING_DIVISOR, SHARING_NS, TRACKING_NS};
use super::estimate::{Estimate, add_up_weights};
use crate::sched::Mode;
use crate::sched::run::{FlatGraph, Schedule};

/// What the costs say about one graph.
#[derive(Clone, Copy, Default)]
pub(crate) struct Forecast {
    /// What sharing the graph would save. Zero means that a plain loop is as good.
    pub(crate) saving: u32,
    /// A whole run outside these times means that the costs are out of date.
    pub(super) shortest: u64,
    pub(super) longest: u64,
}

impl Forecast {
    /// Also derives each node's weight and path from the costs.
    pub(crate) fn new(
        schedule: &Schedule,
        graph: &FlatGraph,
        estimates: &[Estimate],
        threads: usize,
        mode: Mode,
    ) -> Self {
        let (mut work, mut span, mut steps) = (0, 0, 0);
        for node in graph.nodes.clone().rev() {
            let estimate = &estimates[node as usize];
            let ahead = schedule.successors(node).map(|next| estimates[next].path.get()).max().unwrap_or(0);
            let path = ahead.saturating_add(estimate.cost());
            estimate.path.set(path);
            estimate.weight.set(path.min(estimate.cost().saturating_mul(MAX_WEIGHT_FACTOR)));
            work += u64::from(estimate.cost());
            span = span.max(u64::from(path));
            steps += 1 + schedule.links(node).len() as u64;
        }
        for siblings in schedule.sibling_sets(graph) {
            add_up_weights(siblings, estimates);
        }
        // Shared, the graph takes as long as its longest path or as an even share of its work, whichever is more.
        let tracked_work = work + steps * TRACKING_NS;
        let shared = span.max(tracked_work / threads as u64) + SHARING_NS;
        let saving = work.saturating_sub(shared);
        let longest_tracked = 2 * tracked_work + SHARING_NS;
        if saving > work / MIN_SAVING_DIVISOR {
            Self { saving: saving.min(u32::MAX.into()) as u32, shortest: shared / 2, longest: longest_tracked }
        } else if mode == Mode::Graph {
            Self { saving: 0, shortest: 0, longest: longest_tracked }
        } else {
            Self { saving: 0, shortest: 0, longest: work * 3 / 2 + graph.nodes.len() as u64 * TRACKING_NS + SHARING_NS }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::{BufferUse, ExecutionGraph, Uses};
    use crate::sched::ScheduleBuilder;

    /// The saving forecast on two threads for nodes with these costs, which each write the given byte.
    fn saving(nodes: &[(u64, usize)]) -> u32 {
        let writing = |&(_, byte): &(u64, usize)| Uses::default().buffer(BufferUse::write(0, byte..byte + 1)).clone();
        let graph = ExecutionGraph::new(&nodes.iter().map(writing).collect::<Vec<_>>()).unwrap();
        let estimates: Vec<_> = nodes.iter().map(|&(cost, _)| Estimate::new(Some(cost))).collect();
        let schedule = ScheduleBuilder::new(&graph, []).build();
        Forecast::new(&schedule, &schedule.graphs[0], &estimates, 2, Mode::Auto).saving
    }

    #[test]
    fn cost_and_shape_decide_whether_to_share_and_not_the_count_of_nodes() {
        let independent = |count, cost| (0..count).map(|byte| (cost, byte)).collect::<Vec<_>>();
        assert_eq!(saving(&independent(5000, 4)), 0);
        assert_eq!(saving(&independent(4, 200)), 0);
        assert!(saving(&independent(1000, 100)) > 40_000);
        assert!(saving(&independent(2, 10_000)) > 8_000);
        assert_eq!(saving(&[(50_000, 0), (50_000, 0), (2_000, 1)]), 0);
    }
}
