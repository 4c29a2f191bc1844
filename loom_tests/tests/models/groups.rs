//! A group's condition, its trips and what follows it each see all that came before, on whichever thread.

use thunkrt::tasks::TaskGraph;

use crate::support::{Probe, build, model, pool};

/// Two members that count their trips side by side, and a task that follows their group.
fn repeated(trips: usize) -> TaskGraph<'static> {
    let (mut graph, probes) = (TaskGraph::new(), [(); 2].map(|()| Probe::default()));
    let (seen, after) = (probes.clone(), probes.clone());
    let group = graph.group_while(
        "repeat",
        (),
        move |(), task| {
            assert!(seen.iter().all(|probe| probe.get() as usize == task.trip()));
            task.trip() < trips
        },
        |graph| {
            for probe in probes {
                graph.task("member", (), move |(), task| {
                    assert_eq!(probe.get() as usize, task.trip());
                    probe.bump();
                });
            }
        },
    );
    let last = graph.task("after", (), move |(), _| assert!(after.iter().all(|probe| probe.get() as usize == trips)));
    graph.edge(group, last);
    graph
}

#[test]
fn each_trip_sees_the_last_and_its_own_number() {
    model(2, || build(repeated(2), &pool(2)).run(&()).unwrap());
}

#[test]
fn a_cancel_in_a_trip_leaves_the_next_run_whole() {
    model(1, || {
        let (mut graph, runs) = (TaskGraph::new(), Probe::default());
        graph.group_while(
            "repeat",
            (),
            |(), task| task.trip() < 2,
            |graph| {
                let runs = runs.clone();
                graph.task("counts", (), move |(), _| runs.bump());
                graph.task("beside", (), |(), _| ());
            },
        );
        let mut runner = build(graph, &pool(2));
        let canceller = runner.canceller();
        let cancelling = loom::thread::spawn(move || canceller.cancel());
        drop(runner.run(&()));
        cancelling.join().unwrap();
        runner.canceller().reset();
        let before = runs.get();
        runner.run(&()).unwrap();
        assert_eq!(runs.get(), before + 2);
    });
}
