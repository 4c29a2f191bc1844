//! Groups that are switched off or repeated, and how they meet failure, cancelling, hot swap and tracing.

use std::sync::Mutex;
use std::time::Duration;

use thunkrt::tasks::{Buffer, BuildError, GraphRunner, Task, TaskGraph, TaskId};
use thunkrt::{Canceller, Live, Pool, RunError, RunErrorKind, RunOptions, Spin, TraceEventKind};

use crate::real_time::{heap_use, watched_pool};
use crate::support::{Foreign, Meeting, block_on, build, eager, in_every_setting, pool};

/// Adds a task that counts its calls in a buffer of its own name.
fn counter<'env, C: Sync + 'env>(graph: &mut TaskGraph<'env, C>, name: &str) -> TaskId {
    let calls = graph.buffer(name, [0_usize]);
    graph.task(name, calls.write(), |calls, _| calls[0] += 1)
}

fn calls<C: Sync, const N: usize>(runner: &GraphRunner<'_, C>, names: [&str; N]) -> [usize; N] {
    names.map(|name| runner.buffer(runner.find_buffer(name).unwrap()).unwrap()[0])
}

/// A condition that gives as many trips as the run's context says.
fn as_often_as_asked((): (), task: &Task<'_, usize>) -> bool {
    task.trip() < *task.context()
}

#[test]
fn a_task_switches_later_ones_off_for_its_run_only() {
    in_every_setting(|pool, options| {
        let mut graph = TaskGraph::<usize>::new();
        let choice = graph.buffer("choice", [0]);
        graph.task("choose", choice.write(), |choice, task| choice[0] = *task.context());
        let branches = [0, 1].map(|branch| {
            let is_chosen = move |choice: &[usize], _: &Task<'_, usize>| choice[0] == branch;
            graph.group_if("branch", choice.read(), is_chosen, |graph| _ = counter(graph, ["even", "odd"][branch]))
        });
        let after = counter(&mut graph, "after");
        branches.into_iter().for_each(|branch| graph.edge(branch, after));
        let mut runner = build(graph, pool, options);
        for (choice, expected) in [(0, [1, 0, 1]), (1, [1, 1, 2]), (2, [1, 1, 3]), (1, [1, 2, 4])] {
            runner.run(&choice).unwrap();
            assert_eq!(calls(&runner, ["even", "odd", "after"]), expected);
        }
    });
}

#[test]
fn trips_are_counted_by_the_innermost_repeating_group() {
    in_every_setting(|pool, options| {
        let (seen, mut graph) = (Mutex::new(Vec::new()), TaskGraph::<usize>::new());
        let order = graph.buffer("order", [()]);
        let note = |name| {
            let seen = &seen;
            move |_: &mut [()], task: &Task<'_, usize>| seen.lock().unwrap().push(format!("{name}{}", task.trip()))
        };
        graph.group_while("outer", (), as_often_as_asked, |graph| {
            graph.group_while("inner", (), as_often_as_asked, |graph| _ = graph.task("", order.write(), note("i")));
            graph.group_if(
                "last",
                (),
                |(), task| task.trip() == 1,
                |graph| _ = graph.task("", order.write(), note("o")),
            );
        });
        graph.task("", order.write(), note("end"));
        let mut runner = build(graph, pool, options);
        for (trips, expected) in [(2, "i0 i1 i0 i1 o1 end0"), (0, "end0"), (1, "i0 end0")] {
            runner.run(&trips).unwrap();
            assert_eq!(std::mem::take(&mut *seen.lock().unwrap()).join(" "), expected);
        }
    });
}

#[test]
fn members_run_side_by_side_in_every_trip_and_beside_other_tasks() {
    let (all, pair, mut graph) = (Meeting::of(3), Meeting::of(2), TaskGraph::<usize>::new());
    graph.group_while("trips", (), as_often_as_asked, |graph| {
        for _ in 0..2 {
            graph.task("member", (), |(), task| if task.trip() == 0 { all.attend() } else { pair.attend() });
        }
    });
    graph.task("outside", (), |(), _| all.attend());
    build(graph, &pool(3), eager()).run(&20).unwrap();
}

#[test]
fn a_million_trips_and_deep_nesting_take_little_stack() {
    let mut graph = TaskGraph::<usize>::new();
    graph.group_while("empty", (), as_often_as_asked, |_| ());
    counter(&mut graph, "innermost");
    for _ in 0..300 {
        let inner = std::mem::take(&mut graph);
        graph.group("level", |graph| graph.include("", inner, []));
    }
    let mut runner = graph.build(&Pool::inline()).unwrap();
    let run = move || runner.run(&1_000_000).map(|()| calls(&runner, [&("/".repeat(300) + "innermost")]));
    assert_eq!(std::thread::Builder::new().stack_size(256 << 10).spawn(run).unwrap().join().unwrap().unwrap(), [1]);
}

#[test]
fn a_trip_waits_for_its_deferred_tasks_in_a_started_run_too() {
    in_every_setting(|pool, options| {
        let (foreign, mut graph) = (Foreign::start(), TaskGraph::<()>::new());
        let total = graph.buffer("total", [0_usize]);
        graph.group_while(
            "until",
            total.read(),
            |total, _| total[0] % 100 < 10,
            |graph| {
                graph.deferred_task("add", total.write(), move |mut handle, task| {
                    let trip = task.trip();
                    drop(foreign.send(move || {
                        handle.access(|total| total[0] += trip);
                        handle.complete();
                    }));
                });
            },
        );
        graph.task("next", total.write(), |total, _| total[0] += 90);
        let mut runner = build(graph, pool, options);
        runner.run(&()).unwrap();
        let (runner, result) = block_on(runner.start(()));
        result.unwrap();
        assert_eq!(calls(&runner, ["total"]), [200]);
    });
}

#[derive(Clone)]
enum Trouble {
    None,
    MemberFails,
    ConditionFails,
    ConditionPanics,
    Cancel(Canceller),
    NeverEnds,
}

/// Four trips, of which the third meets the run's trouble.
fn troubled() -> TaskGraph<'static, Trouble> {
    let mut graph = TaskGraph::new();
    let condition = |(): (), task: &Task<'_, Trouble>| match (task.context(), task.trip()) {
        (Trouble::ConditionFails, 2) => Err(RunError::new("it diverges")),
        (Trouble::ConditionPanics, 2) => crate::model::panic_quietly(),
        (Trouble::NeverEnds | Trouble::Cancel(_), _) => Ok(true),
        (_, trip) => Ok(trip < 4),
    };
    let group = graph.group_while("solve", (), condition, |graph| {
        let step = graph.task("step", (), |(), task| match (task.context(), task.trip()) {
            (Trouble::MemberFails, 2) => Err(RunError::new("it overflows")),
            (Trouble::Cancel(canceller), 2) => {
                canceller.cancel();
                Ok(())
            }
            _ => Ok(()),
        });
        let (steps, _) = (counter(graph, "steps"), counter(graph, "beside"));
        graph.edge(step, steps);
    });
    let after = counter(&mut graph, "after");
    graph.edge(group, after);
    counter(&mut graph, "unrelated");
    graph
}

#[test]
fn trouble_in_a_trip_ends_the_run_and_the_next_starts_from_trip_zero() {
    in_every_setting(|pool, options| {
        let mut runner = build(troubled(), pool, options);
        let troubles = [
            (Trouble::MemberFails, RunErrorKind::Failed, Some("step")),
            (Trouble::ConditionFails, RunErrorKind::Failed, Some("solve")),
            (Trouble::ConditionPanics, RunErrorKind::Panicked, Some("solve")),
            (Trouble::Cancel(runner.canceller()), RunErrorKind::Cancelled, None),
        ];
        for (good_runs, (trouble, kind, place)) in (1..).zip(troubles) {
            let error = runner.run(&trouble).unwrap_err();
            assert_eq!((error.kind(), error.place()), (kind, place));
            runner.run(&Trouble::None).unwrap();
            assert_eq!(calls(&runner, ["steps", "after"]), [6 * good_runs, good_runs]);
        }
    });
}

#[test]
fn a_deadline_or_a_dropped_future_ends_a_group_that_never_would() {
    in_every_setting(|pool, options| {
        let mut runner = build(troubled(), pool, options.clone().timeout(Duration::from_millis(2)));
        assert_eq!(runner.run(&Trouble::NeverEnds).unwrap_err().kind(), RunErrorKind::DeadlineMissed);
        assert_eq!(calls(&runner, ["after"]), [0]);
        runner.set_options(options.clone());
        drop(runner.start(Trouble::NeverEnds));

        let mut empty = TaskGraph::<()>::new();
        empty.group_while("empty", (), |(), _| true, |_| ());
        let error = build(empty, pool, options.timeout(Duration::from_millis(2))).run(&()).unwrap_err();
        assert_eq!(error.kind(), RunErrorKind::DeadlineMissed);
    });
}

#[test]
fn keeping_going_finishes_what_it_can_of_the_trip_and_starts_no_other() {
    in_every_setting(|pool, options| {
        let mut runner = build(troubled(), pool, options.keep_going(true));
        assert_eq!(runner.run(&Trouble::MemberFails).unwrap_err().place(), Some("step"));
        assert_eq!(calls(&runner, ["steps", "beside", "after", "unrelated"]), [2, 3, 0, 1]);
        runner.run(&Trouble::None).unwrap();
        assert_eq!(calls(&runner, ["steps", "beside", "after", "unrelated"]), [6, 7, 1, 2]);
    });
}

#[test]
fn groups_use_no_heap_however_a_run_ends() {
    let (pool, assert_no_heap) = watched_pool(3, Spin::default());
    for options in [RunOptions::default(), eager()] {
        let mut graph = TaskGraph::new();
        graph.group_if("if", (), |(), task| task.run_id() % 8 > 0, |graph| graph.include("in", troubled(), []));
        let mut runner = build(graph, &pool, options);
        let troubles =
            [Trouble::None, Trouble::MemberFails, Trouble::ConditionFails, Trouble::Cancel(runner.canceller())];
        let mut failures = 0;
        assert_no_heap(&mut || {
            failures = troubles.iter().cycle().take(80).filter(|run| runner.run(run).is_err()).count()
        });
        assert!((50..=60).contains(&failures));
    }
}

#[test]
fn a_group_or_one_member_can_be_skipped() {
    in_every_setting(|pool, options| {
        let mut runner = build(troubled(), pool, options);
        for (skipped, expected) in [("solve", [0, 0, 1]), ("steps", [0, 4, 2]), ("unrelated", [4, 8, 3])] {
            runner.skip(runner.find_task(skipped).unwrap()).unwrap();
            runner.run(&Trouble::None).unwrap();
            assert_eq!(calls(&runner, ["steps", "beside", "after"]), expected);
        }
    });
}

#[test]
fn state_follows_its_name_into_a_group_in_a_hot_swap() {
    fn accumulate(graph: &mut TaskGraph<'static, usize>) {
        let (total, mut kept): (Buffer<usize>, _) = (graph.buffer("total", [0]), 0);
        graph.kept_task("accumulate", total.write(), move |total, _| {
            kept += 1;
            total[0] += kept;
        });
    }
    let (pool, mut flat, mut grouped) = (pool(2), TaskGraph::new(), TaskGraph::new());
    accumulate(&mut flat);
    counter(&mut grouped, "new");
    grouped.group_while("repeat", (), as_often_as_asked, accumulate);
    let (mut live, mut publisher) = Live::new(flat.build(&pool).unwrap());
    live.current().run(&0).unwrap();
    publisher.publish(grouped.build(&pool).unwrap()).unwrap();
    assert_eq!(heap_use(|| live.current().run(&3).unwrap()), (0, 0));
    assert_eq!(calls(live.current(), ["total"]), [1 + 2 + 3 + 4]);
}

#[test]
fn a_trace_has_each_trip_and_a_picture_each_group() {
    let mut graph = TaskGraph::new();
    graph.group_if("maybe", (), |(), _| true, |graph| graph.include("part", troubled(), []));
    let mut runner = graph.build(&pool(2)).unwrap();
    runner.start_trace(1000);
    runner.run(&Trouble::None).unwrap();
    let trace = runner.finish_trace();
    let tasks = || trace.events().iter().filter(|event| event.kind() == TraceEventKind::Task);
    let count = |name| tasks().filter(|event| event.name() == Some(name)).count();
    assert_eq!(["maybe", "part/solve", "part/step", "part/after"].map(count), [2, 5, 4, 1]);

    let picture = runner.picture("title");
    let [maybe] = picture.nodes() else { panic!("{picture:?}") };
    let solve = &maybe.nested[0].nodes()[0];
    assert_eq!([&maybe.kind, &solve.name, &solve.kind], ["conditional group", "part/solve", "repeating group"]);
    let members: Vec<_> = solve.nested[0].nodes().iter().map(|node| &node.name).collect();
    assert_eq!(members, ["part/step", "part/steps", "part/beside"]);
    assert_eq!(solve.nested[0].graph().edge_count(), 1);
    assert_eq!(picture.render().matches("subgraph cluster").count(), 2);
}

#[test]
fn an_edge_to_a_member_orders_its_whole_group() {
    let edges = |add: fn(&mut TaskGraph<'_>, [TaskId; 4])| {
        let (mut graph, mut members) = (TaskGraph::<()>::new(), Vec::new());
        let group = graph.group("group", |graph| members.extend(["first", "second"].map(|name| counter(graph, name))));
        let outside = counter(&mut graph, "outside");
        add(&mut graph, [group, members[0], members[1], outside]);
        graph.build(&Pool::inline()).map(|runner| runner.picture(""))
    };
    let picture = edges(|graph, [_, _, second, outside]| graph.edge(outside, second)).unwrap();
    assert_eq!((&*picture.nodes()[0].name, picture.graph().edge_count()), ("outside", 1));

    let through_outside = edges(|graph, [_, first, second, outside]| {
        graph.edge(first, outside);
        graph.edge(outside, second);
    });
    assert_eq!(through_outside.unwrap_err(), BuildError::Cycle(vec!["group".into(), "outside".into()]));
    let own_group = [
        edges(|graph, [group, first, ..]| graph.edge(group, first)),
        edges(|graph, [group, first, ..]| graph.edge(first, group)),
    ];
    for result in own_group {
        assert_eq!(result.unwrap_err().to_string(), "an edge joins task `first` and `group`, a group that it is in");
    }
}

#[test]
fn a_graph_that_is_replaced_while_a_group_is_open_still_builds() {
    let (mut graph, mut taken) = (TaskGraph::<()>::new(), None);
    graph.group("outer", |graph| _ = graph.group("inner", |graph| taken = Some(std::mem::take(graph))));
    for mut graph in [graph, taken.unwrap()] {
        counter(&mut graph, "task");
        let mut runner = graph.build(&Pool::inline()).unwrap();
        runner.run(&()).unwrap();
        assert_eq!(calls(&runner, ["task"]), [1]);
    }
}
