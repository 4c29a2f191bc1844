//! Building and running graphs of closures.

use std::sync::{Arc, Mutex};

use thunkrt::tasks::{BuildError, GraphRunner, Input, TaskGraph};
use thunkrt::{Pool, RunErrorKind};

use crate::support::{build, in_every_setting};

#[test]
fn each_run_borrows_a_context_and_slices_of_any_length() {
    in_every_setting(|pool, options| {
        let mut graph = TaskGraph::<i32>::new();
        let (input, output) = (graph.input::<i32>("in", 8), graph.output::<i32>("out", 8));
        for half in [0..4, 4..8] {
            graph.task("scale", (input.read().range(half.clone()), output.write().range(half)), |(from, to), task| {
                to.iter_mut().zip(from).for_each(|(to, from)| *to = from * task.context());
            });
        }
        let mut runner = build(graph, pool, options);
        for len in 0..=8 {
            let (from, mut to): (Vec<_>, _) = ((0..len).collect(), vec![-1; len as usize]);
            runner.bind().input(input, &from).unwrap().output(output, &mut to).unwrap().run(&len).unwrap();
            assert!(to.into_iter().eq((0..len).map(|value| value * len)));
        }
    });
}

#[test]
fn a_slice_that_is_missing_too_long_or_for_another_graph_is_refused() {
    let mut graph = TaskGraph::<()>::new();
    let input = graph.input::<u8>("in", 2);
    let mut runner = graph.build(&Pool::inline()).unwrap();
    runner.bind().input(input, &[1]).unwrap().run(&()).unwrap();
    // Neither the last run's slice nor a forgotten binding's is used again.
    std::mem::forget(runner.bind().input(input, &[1]));
    assert_eq!(runner.run(&()).unwrap_err().to_string(), "in: no slice was bound to it for this run");
    let error = runner.bind().input(input, &[1, 2, 3]).unwrap_err();
    assert_eq!(
        (error.kind(), &*error.to_string()),
        (RunErrorKind::Invalid, "in: was lent 3 elements, but takes at most 2")
    );
    let mut other = TaskGraph::<()>::new();
    assert!(runner.bind().input(other.input::<u64>("in", 2), &[1]).is_err());
    assert!(runner.buffer(other.buffer("buffer", [0])).is_err());
    assert!(runner.skip(other.task("task", (), |(), _| ())).is_err());
    assert!(runner.find_buffer::<u64, _>("in").map(|_: Input<u64>| ()).is_none());
    let found = runner.find_buffer::<u8, _>("in").unwrap();
    runner.bind().input(found, &[]).unwrap().run(&()).unwrap();
}

#[test]
fn a_read_declared_before_the_write_sees_the_previous_run() {
    in_every_setting(|pool, options| {
        let (mut seen, mut count) = (Vec::new(), 0);
        let mut graph = TaskGraph::new();
        let delay = graph.buffer("delay", [0]);
        graph.task("read", delay.read(), |delay, _| seen.push(delay[0]));
        let write = graph.task("write", delay.write(), move |delay, _| {
            count += 10;
            delay[0] = count;
        });
        let mut runner = build(graph, pool, options);
        for skip in [false, false, true, false] {
            if skip {
                runner.skip(write).unwrap();
            }
            runner.run(&()).unwrap();
        }
        runner.buffer_mut(delay).unwrap()[0] += 1;
        runner.run(&()).unwrap();
        drop(runner);
        assert_eq!(seen, [0, 10, 20, 20, 31]);
    });
}

#[test]
fn a_task_takes_lists_and_disjoint_parts_of_one_buffer() {
    in_every_setting(|pool, options| {
        let mut graph = TaskGraph::new();
        let voices: Vec<_> = (0..5).map(|_| graph.buffer("voice", [0; 2])).collect();
        let bus = graph.buffer("bus", [0; 4]);
        graph.task("play", voices.iter().map(|voice| voice.write()).collect::<Vec<_>>(), |mut voices, _| {
            voices.reborrow().zip(1..).for_each(|(voice, level)| voice.fill(level));
            voices.nth(4).unwrap()[1] = 50;
        });
        let sources: Vec<_> = voices.iter().map(|voice| voice.read()).collect();
        graph.task(
            "mix",
            (sources, [bus.write().range(0..2), bus.write().range(2..4)]),
            |(voices, [left, right]), _| {
                voices.for_each(|voice| (left[0], right[1]) = (left[0] + voice[0], right[1] + voice[1]));
            },
        );
        let mut runner = build(graph, pool, options);
        runner.run(&()).unwrap();
        assert_eq!(runner.buffer(bus).unwrap(), [15, 0, 0, 60]);
    });
}

#[test]
fn explicit_edges_may_point_either_way() {
    in_every_setting(|pool, options| {
        let (order, mut graph) = (&Mutex::new(Vec::new()), TaskGraph::new());
        let tasks = [0, 1, 2, 3].map(|id| graph.task(&id.to_string(), (), move |(), _| order.lock().unwrap().push(id)));
        [(2, 0), (0, 3), (3, 1)].into_iter().for_each(|(from, to)| graph.edge(tasks[from], tasks[to]));
        let mut runner = build(graph, pool, options);
        assert_eq!(runner.find_task("3"), Some(tasks[3]));
        runner.run(&()).unwrap();
        runner.skip(tasks[0]).unwrap();
        runner.run(&()).unwrap();
        assert_eq!(*order.lock().unwrap(), [2, 0, 3, 1, 2, 3, 1]);
    });
}

fn refusal(make: impl FnOnce(&mut TaskGraph<'_>)) -> BuildError {
    let mut graph = TaskGraph::new();
    make(&mut graph);
    graph.build(&Pool::inline()).unwrap_err()
}

#[test]
fn a_cycle_is_named() {
    let error = refusal(|graph| {
        let buffer = graph.buffer("buffer", [0]);
        graph.task("outside", (), |(), _| ());
        let [a, _, c] = ["a", "b", "c"].map(|name| graph.task(name, buffer.write(), |_, _| ()));
        graph.edge(c, a);
    });
    assert_eq!(error.to_string(), "the tasks form a cycle: a -> b -> c -> a");
    let error = refusal(|graph| {
        let task = graph.task("a", (), |(), _| ());
        graph.scheduling_edge(task, task);
    });
    assert_eq!(error, BuildError::Cycle(vec!["a".into()]));
}

#[test]
fn declarations_that_would_give_unsound_views_are_refused() {
    let declare = |reads: &[(usize, usize)], writes: &[(usize, usize)]| {
        let mut graph = TaskGraph::<()>::new();
        let buffer = graph.buffer("b", [0; 8]);
        let reads: Vec<_> = reads.iter().map(|&(start, end)| buffer.read().range(start..end)).collect();
        let writes: Vec<_> = writes.iter().map(|&(start, end)| buffer.write().range(start..end)).collect();
        graph.task("t", (reads, writes), |_, _| ());
        graph.build(&Pool::inline()).map(drop)
    };
    let overlaps =
        |result| matches!(result, Err(BuildError::Overlap { task, buffer, .. }) if task == "t" && buffer == "b");
    assert_eq!(declare(&[(0, 4), (2, 4), (6, 6)], &[(4, 7), (7, 8)]), Ok(()));
    assert!(overlaps(declare(&[], &[(0, 4), (3, 5)])));
    assert!(overlaps(declare(&[(0, 8), (1, 2)], &[(6, 7)])));
    assert!(overlaps(declare(&[(1, 1), (7, 8)], &[(0, 8)])));
    assert_eq!(declare(&[(0, 9)], &[]).unwrap_err().to_string(), "task `t` uses 0..9 of `b`, which has 8 elements");
    assert!(matches!(declare(&[], &[(3, 2)]), Err(BuildError::OutOfRange { .. })));

    let mut other = TaskGraph::<()>::new();
    let (buffer, task) = (other.buffer("b", [0_u64]), other.task("t", (), |(), _| ()));
    let error = refusal(|graph| {
        let own = graph.buffer("own", [0_u8]);
        graph.task("t", (own.read(), buffer.read()), |_, _| ());
    });
    assert_eq!(error, BuildError::ForeignBuffer("t".into()));
    assert_eq!(refusal(|graph| graph.edge(task, task)), BuildError::ForeignTask);
}

#[test]
fn a_runner_moves_to_another_thread_and_drops_what_it_owns() {
    let owned = Arc::new(());
    let (mut graph, captured) = (TaskGraph::new(), Arc::clone(&owned));
    graph.buffer("owned", vec![Arc::clone(&owned); 3]);
    graph.task("captures", (), move |(), _| assert_eq!(Arc::strong_count(&captured), 5));
    let mut runner: GraphRunner<'static> = graph.build(&crate::support::pool(2)).unwrap();
    std::thread::spawn(move || runner.run(&()).unwrap()).join().unwrap();
    assert_eq!(Arc::strong_count(&owned), 1);
}

#[test]
fn an_empty_graph_runs() {
    in_every_setting(|pool, options| build(TaskGraph::new(), pool, options).run(&()).unwrap());
}
