//! Work that proves heavier than forecast passes to other threads in the same run.

use std::time::Duration;

use thunkrt::tasks::TaskGraph;

use crate::support::{Meeting, Probe, counted, hint, model, pool, take_long};

#[test]
fn a_plain_loop_hands_its_other_nodes_over_after_a_heavy_one() {
    model(2, || {
        let mut graph = TaskGraph::new();
        let first = counted(&mut graph, &[]);
        let heavy = graph.task("heavy", (), |(), _| take_long());
        let meeting = Meeting::of(2).add_to(&mut graph, 2);
        let last = counted(&mut graph, &[&first]);
        graph.edge(first.0, meeting[1]);
        meeting.iter().for_each(|&task| graph.edge(task, last.0));
        hint(&mut graph, &[first.0, heavy, meeting[0], meeting[1], last.0], 0);
        graph.build(&pool(2)).unwrap().run(&()).unwrap();
        assert_eq!((first.1.get(), last.1.get()), (1, 1));
    });
}

#[test]
fn a_loop_whose_first_chunk_is_heavy_gets_a_sleeping_worker() {
    model(1, || {
        let (both, chunks, mut graph) = (Meeting::of(2), [(); 3].map(|()| Probe::default()), TaskGraph::new());
        let run_chunk = |chunk: usize| {
            chunks[chunk].bump();
            if chunk == 0 { take_long() } else { both.attend() }
        };
        graph.task("loop", (), |(), task| {
            task.parallel_for(3, Duration::from_micros(3), |range, _| range.for_each(run_chunk))
        });
        graph.build(&pool(2)).unwrap().run(&()).unwrap();
        assert!(chunks.iter().all(|chunk| chunk.get() == 1));
    });
}
