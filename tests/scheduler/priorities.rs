//! Which run the workers help first.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use thunkrt::tasks::TaskGraph;
use thunkrt::{Pool, Priority, RunOptions};

use crate::support::{Meeting, block_on, build, eager, eventually, pool};

#[test]
fn started_runs_are_taken_up_by_priority() {
    let (pool, gate, order) = (pool(2), Arc::new(Meeting::of(2)), Arc::new(Mutex::new(Vec::new())));
    let (mut busy, inside) = (TaskGraph::new(), Arc::clone(&gate));
    busy.task("busy", (), move |(), _| (0..2).for_each(|_| inside.attend()));
    let _busy = busy.build(&pool).unwrap().start(());
    gate.attend();
    let _runs = [Priority::Low, Priority::High, Priority::Normal].map(|priority| {
        let (mut graph, order) = (TaskGraph::new(), Arc::clone(&order));
        graph.task("note", (), move |(), _| order.lock().unwrap().push(priority));
        build(graph, &pool, RunOptions::default().priority(priority)).start(())
    });
    gate.attend();
    eventually("all three", || order.lock().unwrap().len() == 3);
    assert_eq!(*order.lock().unwrap(), [Priority::High, Priority::Normal, Priority::Low]);
}

const STEPS: usize = 300;

/// Background work of many steps, of which a worker's first waits for an urgent run to begin.
struct Background {
    gate: Meeting,
    steps: AtomicUsize,
    on_worker: AtomicUsize,
}

impl Background {
    fn new() -> Arc<Self> {
        Arc::new(Self { gate: Meeting::of(2), steps: AtomicUsize::new(0), on_worker: AtomicUsize::new(0) })
    }

    fn step(&self, participant: usize) {
        if participant == 0 {
            // The background run's own caller must leave steps for the worker to turn away from.
            eventually("the urgent run", || self.on_worker.load(Relaxed) == usize::MAX);
        } else if self.on_worker.fetch_update(Relaxed, Relaxed, |steps| steps.checked_add(1)) == Ok(0) {
            (0..2).for_each(|_| self.gate.attend());
        }
        self.steps.fetch_add(1, Relaxed);
    }

    /// Blocks on a run that needs the worker, and returns how many steps the worker had begun when it came.
    fn interrupt(&self, pool: &Pool, priority: Priority) -> usize {
        let (both, steps, mut graph) = (Meeting::of(2), AtomicUsize::new(0), TaskGraph::new());
        graph.task("release", (), |(), _| {
            self.gate.attend();
            both.attend();
        });
        graph.task("look", (), |(), _| {
            steps.store(self.on_worker.swap(usize::MAX, Relaxed), Relaxed);
            both.attend();
        });
        self.gate.attend();
        build(graph, pool, eager().priority(priority)).run(&()).unwrap();
        steps.into_inner()
    }

    fn graph(self: &Arc<Self>, is_chain: bool) -> TaskGraph<'static> {
        let mut graph = TaskGraph::new();
        let link = graph.buffer("link", [0; STEPS]);
        for step in 0..STEPS {
            let (this, place) = (Arc::clone(self), if is_chain { 0 } else { step });
            graph.task("step", link.write().range(place..place + 1), move |_, task| this.step(task.participant()));
        }
        graph
    }
}

#[test]
fn a_worker_leaves_a_started_run_for_one_that_is_blocked_on_and_then_finishes_it() {
    for is_chain in [false, true] {
        let (pool, background) = (pool(2), Background::new());
        let run = background.graph(is_chain).build(&pool).unwrap().start(());
        assert_eq!(background.interrupt(&pool, Priority::Normal), 1);
        eventually("the end of the background run", || background.steps.load(Relaxed) == STEPS);
        block_on(run).1.unwrap();
    }
}

#[test]
fn a_worker_stays_with_a_run_of_higher_priority() {
    let (pool, background) = (pool(2), Background::new());
    let _run = build(background.graph(false), &pool, eager().priority(Priority::High)).start(());
    assert_eq!(background.interrupt(&pool, Priority::Normal), STEPS);
}

#[test]
fn a_worker_leaves_a_loop_or_a_nested_run_that_it_is_helping_with() {
    for is_loop in [false, true] {
        let (pool, background) = (pool(2), Background::new());
        let (mut inner, mut graph) = (build(background.graph(false), &pool, eager()), TaskGraph::new());
        graph.task("outer", (), |(), task| match is_loop {
            true => task.parallel_for(STEPS, Duration::from_secs(1), |_, participant| background.step(participant)),
            false => inner.run_within(task.as_parent(), &()),
        });
        let mut runner = graph.build(&pool).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| runner.run(&()).unwrap());
            assert_eq!(background.interrupt(&pool, Priority::High), 1);
        });
        assert_eq!(background.steps.load(Relaxed), STEPS);
    }
}
