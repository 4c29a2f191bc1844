//! Runs of every kind between two marks, for `system_calls.sh` to watch with strace.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use thunkrt::tasks::{GraphRunner, TaskGraph};
use thunkrt::{Live, Pool, RunErrorKind, Spin};

use crate::programs::{Behaviour, Export, Recurrence};
use crate::support::{Foreign, build, eager};

/// The runs go on until this many tasks or chunks have been run by the worker.
const HELPED: usize = 200;

/// A system call that names the mark and does nothing.
fn mark(name: &str) {
    assert!(std::fs::metadata(name).is_err());
}

/// Side by side: tasks, a parallel loop, a nested run, and a task that another completes. Each adds 1 to a count.
fn graph(pool: &Pool) -> GraphRunner<'static, AtomicUsize> {
    let work = |participant: usize, helped: &AtomicUsize| {
        helped.fetch_add(usize::from(participant > 0), Relaxed);
        (0..500).for_each(|step| _ = std::hint::black_box(step));
    };
    let mut nested = TaskGraph::new();
    for _ in 0..4 {
        nested.task("nested", (), move |(), task| work(task.participant(), task.context()));
    }
    let mut nested = build(nested, pool, eager());

    let mut graph = TaskGraph::<AtomicUsize>::new();
    let counts = graph.buffer("counts", [0_usize; 12]);
    graph.task("nest", counts.write().range(0..1), move |count, task| {
        nested.run_within(task.as_parent(), task.context()).map(|()| count[0] += 1)
    });
    graph.task("loop", counts.write().range(1..7), move |counts, task| {
        task.parallel_chunks(counts, 1, Duration::from_micros(100), |_, piece| {
            piece.iter_mut().for_each(|count| *count += 1)
        })
    });
    // The edge keeps the two apart, so the lock is never contended.
    let slot = std::sync::Arc::new(Mutex::new(None));
    let filled = slot.clone();
    let waits = graph.deferred_task("wait", counts.write().range(7..8), move |handle, _| {
        *filled.lock().unwrap() = Some(handle);
    });
    let completes = graph.task("complete", (), move |(), _| {
        let mut handle = slot.lock().unwrap().take().unwrap();
        handle.access(|count| count[0] += 1);
        handle.complete();
    });
    graph.scheduling_edge(waits, completes);
    for index in 8..12 {
        graph.task("task", counts.write().range(index..index + 1), move |count, task| {
            work(task.participant(), task.context());
            count[0] += 1;
        });
    }
    build(graph, pool, eager())
}

/// With `THUNKRT_SOAK_SLEEP` set, idle threads sleep, which shows that the script does see system calls.
#[test]
fn runs_between_marks_give_right_results() {
    let _turn = crate::alone();
    let spin = if std::env::var_os("THUNKRT_SOAK_SLEEP").is_some() { Spin::None } else { Spin::Always };
    let exports = Export::ALL.map(Export::load);
    let (recurrence, foreign, state) = (Recurrence { gain: 3 }, Foreign::start(), Recurrence::first_state());
    let [_, sorted] = recurrence.results(&state, Behaviour::Chunks);

    let pool = Pool::builder().threads(2).spin(spin).build().unwrap();
    let (mut live, mut publisher) = Live::new(graph(&pool));
    live.current();
    let mut next = graph(&pool);
    let canceller = next.canceller();
    next.start_trace(64);
    publisher.publish(next).unwrap();
    let mut runners = exports.each_ref().map(|export| export.executable.runner(&pool).unwrap());
    runners.iter_mut().for_each(|runner| runner.set_options(eager()));
    let mut large = recurrence.runner(&pool, &foreign);
    let helped = AtomicUsize::new(0);

    mark("thunkrt: the runs begin");
    let mut rounds = 0;
    while rounds < 3 || helped.load(Relaxed) < HELPED {
        let graph = live.current();
        canceller.cancel();
        assert_eq!(graph.run(&helped).unwrap_err().kind(), RunErrorKind::Cancelled);
        graph.set_deadline(Instant::now());
        assert_eq!(graph.run(&helped).unwrap_err().kind(), RunErrorKind::DeadlineMissed);
        for _ in 0..100 {
            graph.set_deadline(Instant::now() + Duration::from_secs(3600));
            graph.run(&helped).unwrap();
        }
        rounds += 1;
        let counts = graph.buffer(graph.find_buffer::<usize, _>("counts").unwrap()).unwrap();
        assert_eq!(counts, [100 * rounds; 12]);

        for (export, runner) in exports.iter().zip(&mut runners) {
            runner.set_inputs(&export.inputs).unwrap();
            runner.run().unwrap();
            export.check(runner);
        }
        large.bind().input(0, &state).unwrap().run().unwrap();
        assert!(large.output::<f32>(1).unwrap() == sorted);
    }
    mark("thunkrt: the runs end");
    println!("{} runs, in which the worker ran {} tasks", rounds * (103 + runners.len()), helped.into_inner());
}
