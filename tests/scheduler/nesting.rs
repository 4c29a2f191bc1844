//! Random trees of groups and included graphs must compute what a plain interpreter of the tree does.

use std::ops::Range;

use thunkrt::Pool;
use thunkrt::tasks::{Buffer, TaskGraph, kind};

use crate::model::random_options;
use crate::support::{Foreign, Random, build, pool};

/// Each step reads some of one array and writes some of the other.
type Arrays<'a> = [&'a mut [u64]; 2];

struct Step {
    from: usize,
    read: Range<usize>,
    write: Range<usize>,
    action: Action,
}

enum Action {
    Task {
        is_deferred: bool,
    },
    Group(Vec<Step>),
    If(Vec<Step>),
    While(Vec<Step>),
    /// The steps see only this part of each array.
    Include(Range<usize>, Vec<Step>),
}

fn steps(random: &mut Random, len: usize, depth: usize) -> Vec<Step> {
    let step = |random: &mut Random| {
        let action = match random.below(if depth == 0 { 4 } else { 9 }) {
            kind @ 0..=4 => Action::Task { is_deferred: kind == 0 && random.one_in(3) },
            5 => Action::Group(steps(random, len, depth - 1)),
            6 => Action::If(steps(random, len, depth - 1)),
            7 => Action::While(steps(random, len, depth - 1)),
            _ => {
                let window = random.range(len, len);
                Action::Include(window.clone(), steps(random, window.len(), depth - 1))
            }
        };
        Step { from: random.below(2), read: random.range(len, 4), write: random.range(len, 3), action }
    };
    (0..random.below(4 + 3 * depth)).map(|_| step(random)).collect()
}

/// Changes all that is written by all that is read, and returns a digest of both.
fn scramble(read: &[u64], write: &mut [u64], trip: usize) -> u64 {
    let digest = Random(read.iter().chain(&*write).fold(trip as u64, |hash, value| Random(hash ^ value).bits())).bits();
    write.iter_mut().for_each(|value| *value = Random(*value ^ digest).bits());
    digest
}

fn goes_on(digest: u64, trip: usize) -> bool {
    trip < 3 && !digest.is_multiple_of(4)
}

fn interpret(steps: &[Step], arrays: &mut Arrays<'_>, trip: usize) {
    for step in steps {
        let call = |arrays: &mut Arrays<'_>, trip| {
            let [read, write] = arrays.get_disjoint_mut([step.from, 1 - step.from]).unwrap();
            scramble(&read[step.read.clone()], &mut write[step.write.clone()], trip)
        };
        match &step.action {
            Action::Task { .. } => _ = call(arrays, trip),
            Action::Group(members) => interpret(members, arrays, trip),
            Action::If(members) => {
                if goes_on(call(arrays, trip), 0) {
                    interpret(members, arrays, trip);
                }
            }
            Action::While(members) => {
                let mut trip = 0;
                while goes_on(call(arrays, trip), trip) {
                    interpret(members, arrays, trip);
                    trip += 1;
                }
            }
            Action::Include(window, members) => {
                interpret(members, &mut arrays.each_mut().map(|array| &mut array[window.clone()]), trip);
            }
        }
    }
}

fn add<K: kind::Writable>(
    graph: &mut TaskGraph<'static>,
    steps: &[Step],
    arrays: [Buffer<u64, K>; 2],
    foreign: &Foreign,
) {
    for step in steps {
        let uses = (
            arrays[step.from].read().range(step.read.clone()),
            arrays[1 - step.from].write().range(step.write.clone()),
        );
        match &step.action {
            Action::Task { is_deferred: false } => {
                graph.task("task", uses, |(read, write), task| _ = scramble(read, write, task.trip()));
            }
            Action::Task { is_deferred: true } => {
                let foreign = foreign.clone();
                graph.deferred_task("deferred", uses, move |mut handle, task| {
                    let trip = task.trip();
                    drop(foreign.send(move || {
                        handle.access(|(read, write)| scramble(read, write, trip));
                        handle.complete();
                    }));
                });
            }
            Action::Group(members) => _ = graph.group("group", |graph| add(graph, members, arrays, foreign)),
            Action::If(members) => {
                let members = |graph: &mut _| add(graph, members, arrays, foreign);
                graph.group_if(
                    "if",
                    uses,
                    |(read, write), task| goes_on(scramble(read, write, task.trip()), 0),
                    members,
                );
            }
            Action::While(members) => {
                graph.group_while(
                    "while",
                    uses,
                    |(read, write), task| goes_on(scramble(read, write, task.trip()), task.trip()),
                    |graph| add(graph, members, arrays, foreign),
                );
            }
            Action::Include(window, members) => {
                let mut inner = TaskGraph::new();
                let ports = ["even", "odd"].map(|name| inner.output(name, window.len()));
                add(&mut inner, members, ports, foreign);
                let connect = |index: usize| ports[index].connect(arrays[index].write().range(window.clone()));
                graph.include("part", inner, [0, 1].map(connect));
            }
        }
    }
}

#[test]
fn random_trees_compute_what_their_interpreter_does() {
    const LEN: usize = 40;
    let (pools, foreign) = ([Pool::inline(), pool(2), pool(5)], Foreign::start());
    for seed in 0..crate::random::seeds() * 5 {
        let mut random = Random(seed);
        let (steps, mut graph, mut expected) = (steps(&mut random, LEN, 3), TaskGraph::new(), [[0; LEN]; 2]);
        let arrays = ["even", "odd"].map(|name| graph.buffer(name, [0; LEN]));
        add(&mut graph, &steps, arrays, &foreign);
        let mut runner = build(graph, &random.pick(&pools), random_options(&mut random));
        for run in 0..6 {
            runner.run(&()).unwrap();
            interpret(&steps, &mut expected.each_mut().map(|array| &mut array[..]), 0);
            assert_eq!(arrays.map(|array| runner.buffer(array).unwrap()), expected, "seed {seed}, run {run}");
        }
    }
}
