//! Whether a graph is worth sharing, by its costs and its shape. All times are in nanoseconds.

use super::estimate::{Estimate, add_up_weights};
use crate::sched::policy::constants::{
    HAND_OFF_NS, JOIN_GRAPH_NS, MAX_WEIGHT_FACTOR, MIN_SAVING_DIVISOR, SHARING_NS, TRACKING_NS,
};
use crate::sched::policy::narrow;
use crate::sched::run::{FlatGraph, Schedule};

/// What the costs say about one graph.
#[derive(Clone, Copy, Default)]
pub(crate) struct Forecast {
    /// What sharing the graph would save. Zero means that a plain loop is as good.
    pub(crate) saving: u32,
    /// The weight of ready nodes at which a thread offers half of them.
    pub(crate) split_weight: u32,
    /// The sum of its costs, and what counters would add to that.
    pub(crate) work: u64,
    pub(super) tracking: u64,
}

impl Forecast {
    /// Also derives the rest of each node's estimate from the costs.
    pub(crate) fn new(schedule: &Schedule, graph: &FlatGraph, estimates: &[Estimate], threads: usize) -> Self {
        let (mut work, mut span, mut steps) = (0, 0, 0);
        for node in graph.nodes.clone().rev() {
            let estimate = &estimates[node as usize];
            let ahead = schedule.successors(node).map(|next| estimates[next].path.get()).max().unwrap_or(0);
            let path = ahead.saturating_add(estimate.cost());
            estimate.path.update(path);
            estimate.weight.update(path.min(estimate.cost().saturating_mul(MAX_WEIGHT_FACTOR)));
            work += u64::from(estimate.cost());
            estimate.remaining.update(narrow(work));
            span = span.max(u64::from(path));
            steps += 1 + schedule.links(node).len() as u64;
        }
        for siblings in schedule.sibling_sets(graph) {
            add_up_weights(siblings, estimates);
        }
        // Shared, the graph takes as long as its longest path or as an even share of its work, whichever is more.
        let tracking = steps * TRACKING_NS;
        let saving = work.saturating_sub(span.max((work + tracking) / threads as u64) + SHARING_NS);
        let saving = if saving > work / MIN_SAVING_DIVISOR { narrow(saving) } else { 0 };
        Self { saving, split_weight: split_weight(work, (work / span.max(1)).min(threads as u64)), work, tracking }
    }
}

/// The piece of a graph that is worth a thread, if `threads` can be kept busy. Smaller pieces leave the threads less to wait
/// for at the end, and larger ones bring fewer in. The sum is least at the geometric mean. A few threads cost little anyway.
fn split_weight(work: u64, threads: u64) -> u32 {
    let balanced = work.saturating_mul(JOIN_GRAPH_NS).isqrt();
    narrow(balanced.min(threads * JOIN_GRAPH_NS / 2).max(HAND_OFF_NS))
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
        Forecast::new(&schedule, &schedule.graphs[0], &estimates, 2).saving
    }

    #[test]
    fn only_much_work_among_many_threads_is_split_into_larger_pieces() {
        assert_eq!([2, 4, 16, 64].map(|threads| split_weight(u64::MAX, threads)), [500, 500, 2_000, 8_000]);
        assert_eq!([0, 1_000, 64_000].map(|work| split_weight(work, 64)), [500, 500, 4_000]);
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
