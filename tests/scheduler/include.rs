//! One graph included in another.

use std::time::Duration;

use thunkrt::tasks::{Buffer, BuildError, Connection, Input, Output, TaskGraph, TaskId};
use thunkrt::{Live, Pool, RunError};

use crate::real_time::heap_use;
use crate::support::{build, in_every_setting};

/// Adds up to four inputs to what it has been given so far, and writes that out.
struct Integrator {
    graph: TaskGraph<'static>,
    input: Input<i32>,
    output: Output<i32>,
    sums: Buffer<i32>,
    add: TaskId,
}

impl Integrator {
    fn new() -> Self {
        let mut graph = TaskGraph::new();
        let (input, output, sums) = (graph.input("in", 4), graph.output("out", 4), graph.buffer("sums", [0; 4]));
        let add = graph.task("add", (input.read(), sums.write()), |(input, sums), _| {
            sums.iter_mut().zip(input).for_each(|(sum, input)| *sum += input);
        });
        for half in [0..2, 2..4] {
            graph.task("copy", (sums.read().range(half.clone()), output.write().range(half)), |(sums, output), _| {
                output.copy_from_slice(&sums[..output.len()]);
            });
        }
        Self { graph, input, output, sums, add }
    }
}

#[test]
fn ports_become_ranges_of_the_outer_graph_s_own_ports_and_end_where_those_do() {
    in_every_setting(|pool, options| {
        let (mut graph, inner) = (TaskGraph::new(), Integrator::new());
        let (input, output) = (graph.input("input", 8), graph.output("output", 8));
        let connections =
            [inner.input.connect(input.read().range(1..5)), inner.output.connect(output.write().range(4..7))];
        graph.include("part", inner.graph, connections);
        let (mut runner, mut block) = (build(graph, pool, options), [0; 8]);
        let mut run = |values: &[i32], block: &mut [i32]| {
            let bound = || runner.bind().input(input, values)?.output(output, block)?.run(&());
            assert_eq!(heap_use(|| { bound }().unwrap()), (0, 0));
        };
        run(&[9, 1, 2, 3, 4, 9], &mut block);
        assert_eq!(block, [0, 0, 0, 0, 1, 2, 3, 0]);
        run(&[9, 10, 10], &mut block[..5]);
        assert_eq!(block, [0, 0, 0, 0, 11, 2, 3, 0]);
        assert_eq!(runner.buffer(inner.sums).unwrap(), [11, 12, 3, 4]);
    });
}

/// Two integrators in a row, which work in place on one buffer.
fn chain(graph: &mut TaskGraph<'static>) -> [(Buffer<i32>, TaskId); 2] {
    let signal = graph.buffer("signal", [0]);
    graph.task("one", signal.write(), |signal, _| signal[0] = 1);
    ["first", "second"].map(|name| {
        let Integrator { graph: inner, input, output, sums, add } = Integrator::new();
        graph.include(name, inner, [input.connect(signal.read()), output.connect(signal.write())]);
        (sums, add)
    })
}

#[test]
fn nothing_is_left_of_the_boundary_and_handles_work_through_two_levels() {
    let (mut middle, mut graph) = (TaskGraph::new(), TaskGraph::new());
    let [_, (sums, add)] = chain(&mut middle);
    middle.cost_hint(add, Duration::from_secs(1) / 4);
    let (seen, before) = (graph.buffer("seen", [0]), graph.task("before", (), |(), _| ()));
    graph.include("chain", middle, []);
    graph.task("read", (sums.read(), seen.write()), |(sums, seen), _| seen[0] = sums[0]);
    graph.edge(add, before);
    let mut runner = graph.build(&Pool::inline()).unwrap();
    assert_eq!(runner.cost(add), Some(Duration::from_millis(250)));

    let picture = runner.picture("");
    let position = |name| picture.nodes().iter().position(|node| node.name == name).unwrap();
    assert_eq!(picture.nodes().len(), 2 + 1 + 2 * 3);
    assert!(position("chain/second/add") < position("before"));
    (0..3).for_each(|_| runner.run(&()).unwrap());
    runner.skip(add).unwrap();
    runner.run(&()).unwrap();
    assert_eq!([runner.buffer(seen).unwrap()[0], runner.buffer(sums).unwrap()[0]], [1 + 2 + 3; 2]);
}

#[test]
fn its_own_edges_hold_and_its_errors_have_its_name() {
    let (mut inner, mut graph) = (TaskGraph::<()>::new(), TaskGraph::new());
    let [late, early] = ["late", "early"].map(|name| inner.task(name, (), |(), _| Err(RunError::new("it fails"))));
    inner.edge(early, late);
    graph.task("other", (), |(), _| ());
    graph.include("part", inner, []);
    assert_eq!(graph.build(&Pool::inline()).unwrap().run(&()).unwrap_err().to_string(), "part/early: it fails");
}

#[test]
fn each_copy_keeps_its_own_state_in_a_hot_swap() {
    let runner = || {
        let mut graph = TaskGraph::new();
        let sums = chain(&mut graph).map(|(sums, _)| sums);
        (graph.build(&Pool::inline()).unwrap(), sums)
    };
    let ((mut live, mut publisher), (next, sums)) = (Live::new(runner().0), runner());
    (0..2).for_each(|_| live.current().run(&()).unwrap());
    publisher.publish(next).unwrap();
    live.current().run(&()).unwrap();
    assert_eq!(sums.map(|sums| live.current().buffer(sums).unwrap()[0]), [3, 6]);
}

fn refusal(connect: impl FnOnce(Input<i32>, Connection, Buffer<i32>) -> Vec<Connection>) -> String {
    let (mut graph, inner) = (TaskGraph::new(), Integrator::new());
    let buffer = graph.buffer("wide", [0; 6]);
    graph.include("part", inner.graph, connect(inner.input, inner.output.connect(buffer.write().range(0..4)), buffer));
    let message = graph.build(&Pool::inline()).unwrap_err().to_string();
    message.strip_prefix("cannot include `part`: ").unwrap().to_owned()
}

#[test]
fn a_wrong_connection_is_refused_by_name() {
    let other = Integrator::new();
    let refusals = [
        (refusal(|_, output, _| vec![output]), "its input `in` is not connected"),
        (refusal(|_, output, _| vec![output, output]), "its output `out` is connected twice"),
        (
            refusal(|input, output, wide| vec![input.connect(wide.read()), output]),
            "its input `in` is connected to 6 elements, but takes at most 4",
        ),
        (
            refusal(|input, output, wide| vec![input.connect(wide.read().range(5..7)), output]),
            "its input `in` is connected to 5..7 of `wide`, which has 6 elements",
        ),
        (
            refusal(|input, output, _| vec![input.connect(other.sums.read()), output]),
            "its input `in` is connected to a buffer of another graph",
        ),
        (
            refusal(|_, output, wide| vec![other.input.connect(wide.read().range(0..1)), output]),
            "a connection is for an input or an output of another graph",
        ),
    ];
    refusals.into_iter().for_each(|(message, expected)| assert_eq!(message, expected));
}

#[test]
fn two_ports_of_one_task_cannot_become_the_same_elements() {
    let (mut inner, mut graph) = (TaskGraph::<()>::new(), TaskGraph::new());
    let (input, output, both) = (inner.input("in", 2), inner.output("out", 2), graph.buffer("both", [0_u8; 3]));
    inner.task("copy", (input.read(), output.write()), |(input, output), _| output.copy_from_slice(input));
    graph.include("part", inner, [input.connect(both.read().range(0..2)), output.connect(both.write().range(1..3))]);
    let error = graph.build(&Pool::inline()).unwrap_err();
    assert!(matches!(error, BuildError::Overlap { task, buffer, .. } if task == "part/copy" && buffer == "both"));
}

#[test]
fn an_included_graph_s_mistakes_and_its_ports_are_refused() {
    let (mut inner, mut graph) = (TaskGraph::<()>::new(), TaskGraph::new());
    inner.task("reaches out", graph.buffer("outer", [0]).read(), |_, _| ());
    graph.include("part", inner, []);
    assert_eq!(graph.build(&Pool::inline()).unwrap_err(), BuildError::ForeignBuffer("reaches out".into()));

    let included = || {
        let (mut inner, mut graph) = (TaskGraph::<()>::new(), TaskGraph::new());
        let (port, wide) = (inner.input::<u8>("in", 1), graph.buffer("narrow", [0]));
        graph.input::<u64>("of another type", 1);
        graph.include("part", inner, [port.connect(wide.read())]);
        (graph, port)
    };
    let (mut graph, port) = included();
    graph.task("reaches in", port.read(), |_, _| ());
    assert_eq!(graph.build(&Pool::inline()).unwrap_err(), BuildError::ForeignBuffer("reaches in".into()));
    let (graph, port) = included();
    let error = graph.build(&Pool::inline()).unwrap().bind().input(port, &[0]).unwrap_err();
    assert_eq!(error.to_string(), "the buffer belongs to another graph");
}
