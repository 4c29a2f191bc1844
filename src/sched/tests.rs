//! Nested graphs and polling, which closure graphs do not use.

#![forbid(unsafe_code)]

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::*;
use crate::graph::{BufferUse, ExecutionGraph, Uses};

struct Table<F>(F);

impl<F: Fn(u32, &NodeContext<'_>) -> Result<Step, RunError> + Sync> Nodes for Table<F> {
    fn run(&self, node: u32, context: &NodeContext<'_>) -> Result<Step, RunError> {
        (self.0)(node, context)
    }

    fn name(&self, node: u32) -> Option<Arc<str>> {
        Some(format!("node {node}").into())
    }
}

fn table<F: Fn(u32, &NodeContext<'_>) -> Result<Step, RunError> + Sync>(run: F) -> Table<F> {
    Table(run)
}

/// A graph whose node `i` writes `ranges[i]` of one allocation.
fn writing(ranges: &[(usize, usize)]) -> ExecutionGraph {
    let uses = |&(start, end): &(usize, usize)| Uses::default().buffer(BufferUse::write(0, start..end)).clone();
    ExecutionGraph::new(&ranges.iter().map(uses).collect::<Vec<_>>()).unwrap()
}

fn independent(nodes: usize) -> ExecutionGraph {
    ExecutionGraph::new(&vec![Uses::default(); nodes]).unwrap()
}

fn in_every_setting(schedule: &Arc<Schedule>, mut test: impl FnMut(&mut RunState)) {
    for threads in [1, 2, 5] {
        let pool = Pool::builder().threads(threads).build().unwrap();
        for mode in [Mode::Auto, Mode::Plain, Mode::Graph] {
            let mut state = RunState::new(Arc::clone(schedule), &pool, Workload::default());
            state.set_options(RunOptions::default().mode(mode));
            (0..3).for_each(|_| test(&mut state));
        }
    }
}

/// The lines of a backtrace. A local's address would not do, since AddressSanitizer moves locals off the stack.
fn stack_depth() -> u32 {
    std::backtrace::Backtrace::force_capture().to_string().lines().count() as u32
}

#[test]
fn a_loop_keeps_its_body_in_order_on_a_constant_stack() {
    const TRIPS: u32 = 3000;
    let mut builder = ScheduleBuilder::new(&writing(&[(0, 1), (0, 1)]), []);
    builder.nest(0, &independent(0), []).unwrap();
    let first = builder.nest(0, &writing(&[(0, 2), (0, 1), (1, 2), (0, 2)]), []).unwrap();
    in_every_setting(&builder.build(), |state| {
        let counts = [const { AtomicU32::new(0) }; 4];
        let count = |node: usize| counts[node].load(Relaxed);
        let after_loop = AtomicU32::new(0);
        let last_depth = AtomicU32::new(0);
        let nodes = table(|node, context| {
            if node == 0 {
                return Ok(match context.entry() {
                    Entry::Returned(0) if count(3) == TRIPS => {
                        last_depth.store(stack_depth(), Relaxed);
                        Step::Done
                    }
                    Entry::Returned(0) => Step::Enter(1),
                    _ => Step::Enter(0),
                });
            }
            let Some(inner) = node.checked_sub(first) else {
                after_loop.store(count(3), Relaxed);
                return Ok(Step::Done);
            };
            // Suspending unwinds the stack, so the last trips do not.
            if context.entry() == Entry::Start && inner == 1 && count(0) % 7 == 0 && count(0) < TRIPS - 300 {
                context.defer().complete();
                return Ok(Step::Pending);
            }
            let trip = counts[inner as usize].fetch_add(1, Relaxed);
            match inner {
                0 => assert_eq!(count(3), trip),
                3 => assert_eq!((count(1), count(2)), (trip + 1, trip + 1)),
                _ => assert_eq!(count(0), trip + 1),
            }
            Ok(Step::Done)
        });
        state.run(&nodes).unwrap();
        assert_eq!(after_loop.load(Relaxed), TRIPS);
        assert!((3..400).contains(&last_depth.load(Relaxed)), "{last_depth:?}");
    });
}

#[test]
fn a_plain_loop_goes_on_after_a_nested_graph_that_finished_at_once() {
    let mut builder = ScheduleBuilder::new(&writing(&[(0, 1), (0, 1)]), []);
    builder.nest(0, &writing(&[(0, 1), (0, 1)]), []).unwrap();
    builder.nest(2, &independent(1), []).unwrap();
    in_every_setting(&builder.build(), |state| {
        let finished = Mutex::new(Vec::new());
        let nodes = table(|node, context| {
            if [0, 2].contains(&node) && context.entry() == Entry::Start {
                return Ok(Step::Enter(0));
            }
            finished.lock().unwrap().push(node);
            Ok(Step::Done)
        });
        state.run(&nodes).unwrap();
        assert_eq!(*finished.lock().unwrap(), [4, 2, 3, 0, 1]);
    });
}

#[test]
fn eight_peers_meet_by_handles_and_by_polling_on_any_pool() {
    let mut builder = ScheduleBuilder::new(&independent(8), []);
    for peer in 0..8 {
        builder.nest(peer, &writing(&[(0, 1), (0, 1), (0, 1)]), [Some(1); 3]).unwrap();
    }
    in_every_setting(&builder.build(), |state| {
        let (waiting, arrived, finished) = (Mutex::new(Vec::new()), AtomicU32::new(0), AtomicU32::new(0));
        let nodes = table(|node, context| {
            let starts = context.entry() == Entry::Start;
            Ok(match node.checked_sub(8).map(|inner| inner % 3) {
                None if starts => Step::Enter(0),
                Some(0) if starts => {
                    let mut waiting = waiting.lock().unwrap();
                    waiting.push(context.defer());
                    if waiting.len() == 8 {
                        waiting.drain(..).for_each(Completion::complete);
                    }
                    Step::Pending
                }
                Some(1) if arrived.fetch_add(starts.into(), Relaxed) < 8 => Step::Poll,
                Some(2) => {
                    assert_eq!(arrived.load(Relaxed), 8);
                    finished.fetch_add(1, Relaxed);
                    Step::Done
                }
                _ => Step::Done,
            })
        });
        state.run(&nodes).unwrap();
        assert_eq!(finished.load(Relaxed), 8);
    });
}

#[test]
fn a_cancel_ends_an_endless_loop_and_a_node_that_polls_for_ever() {
    let mut builder = ScheduleBuilder::new(&independent(2), []);
    builder.nest(1, &independent(0), []).unwrap();
    in_every_setting(&builder.build(), |state| {
        let (canceller, trips) = (state.canceller(), AtomicU32::new(0));
        let nodes = table(|node, _| {
            if node == 1 && trips.fetch_add(1, Relaxed) == 100 {
                canceller.cancel();
            }
            Ok(if node == 0 { Step::Poll } else { Step::Enter(0) })
        });
        assert_eq!(state.run(&nodes).unwrap_err().kind(), RunErrorKind::Cancelled);
        state.run(&table(|_, _| Ok(Step::Done))).unwrap();
    });
}

#[test]
fn a_step_that_makes_no_sense_is_an_error() {
    let mut state =
        RunState::new(ScheduleBuilder::new(&independent(1), []).build(), &Pool::inline(), Workload::default());
    let mut message = |step| state.run(&table(move |_, _| Ok(step))).unwrap_err().to_string();
    assert_eq!(message(Step::Enter(2)), "node 0: it has no nested graph 2");
    assert_eq!(message(Step::Pending), "node 0: it is pending, but did not defer");
}
