//! A child of `fork` has a pool's memory, but not its workers.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use thunkrt::tasks::TaskGraph;

use crate::support::{Meeting, build, eager, pool};

/// Gives `value` to `body` in a child process, which must neither panic nor hang, and returns the parent's copy.
fn in_child<T>(value: T, body: impl FnOnce(T)) -> T {
    let mut status = -1;
    // SAFETY: the child runs only `body` and then exits, and the C library keeps its allocator usable across a fork.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(120);
            libc::_exit(catch_unwind(AssertUnwindSafe(|| body(value))).is_err().into());
        }
        assert_eq!(libc::waitpid(child, &raw mut status, 0), child);
    }
    assert_eq!(status, 0);
    value
}

#[test]
fn a_child_runs_a_graph_alone_and_drops_the_pool() {
    let mut graph = TaskGraph::new();
    let counts = graph.buffer("counts", [0; 8]);
    for index in 0..8 {
        graph.task("add", counts.write().range(index..index + 1), |count, _| count[0] += 1);
    }
    let mut runner = build(graph, &pool(4), eager());
    runner.run(&()).unwrap();
    in_child(runner, |mut runner| {
        runner.run(&()).unwrap();
        assert_eq!(runner.buffer(counts).unwrap(), [2; 8]);
    });
}

#[test]
fn a_child_drops_a_run_whose_task_is_on_a_worker_of_the_parent() {
    let (both, mut graph) = (Arc::new(Meeting::of(2)), TaskGraph::<Arc<Meeting>>::new());
    graph.task("stay", (), |(), task| (0..2).for_each(|_| task.context().attend()));
    let future = graph.build(&pool(2)).unwrap().start(Arc::clone(&both));
    both.attend();
    let future = in_child(future, drop);
    both.attend();
    drop(future);
}
