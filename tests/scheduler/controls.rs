//! The settings of pools and runs, and who may run what.

use std::collections::HashSet;
use std::hint::black_box;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use thunkrt::tasks::{Task, TaskGraph};
use thunkrt::{HostJob, Mode, Pool, PoolError, ReadyOrder, RunOptions, Spin, TaskRunner};

use crate::support::{Meeting, build, eager, pool};

/// Calls `body` once on every thread of the pool, the caller's included.
pub fn on_every_thread<T: Send>(pool: &Pool, body: impl Fn(&Task<'_, ()>) -> T + Sync) -> Vec<T> {
    let (everyone, results) = (Meeting::of(pool.threads()), Mutex::new(Vec::new()));
    let mut graph = TaskGraph::new();
    for _ in 0..pool.threads() {
        graph.task("each", (), |(), task| {
            everyone.attend();
            let result = body(task);
            results.lock().unwrap().push(result);
        });
    }
    build(graph, pool, eager()).run(&()).unwrap();
    results.into_inner().unwrap()
}

#[test]
fn each_ready_order_takes_nodes_as_it_says() {
    for (ready_order, expected) in [
        (ReadyOrder::Fifo, "abcdef"),
        (ReadyOrder::Lifo, "fcdeba"),
        (ReadyOrder::Descendants, "cdabef"),
        (ReadyOrder::CriticalPath, "bfcdae"),
    ] {
        let (order, mut graph) = (&Mutex::new(String::new()), TaskGraph::new());
        let tasks = [('a', 15), ('b', 90), ('c', 10), ('d', 10), ('e', 10), ('f', 50)].map(|(name, micros)| {
            let task = graph.task("", (), move |(), _| order.lock().unwrap().push(name));
            graph.cost_hint(task, Duration::from_micros(micros));
            task
        });
        graph.edge(tasks[2], tasks[3]);
        graph.edge(tasks[3], tasks[4]);
        build(graph, &Pool::inline(), eager().ready_order(ready_order)).run(&()).unwrap();
        assert_eq!(*order.lock().unwrap(), expected, "{ready_order:?}");
    }
}

#[test]
fn a_split_threshold_shares_tasks_that_are_said_to_be_free() {
    let (both, mut graph) = (Meeting::of(2), TaskGraph::new());
    for _ in 0..2 {
        let task = graph.task("meet", (), |(), _| both.attend());
        graph.cost_hint(task, Duration::ZERO);
    }
    build(graph, &pool(2), eager().split_threshold(0)).run(&()).unwrap();
}

#[test]
fn plain_mode_keeps_heavy_tasks_on_the_caller_in_order() {
    let (order, mut graph) = (&Mutex::new(Vec::new()), TaskGraph::new());
    for id in 0..4 {
        graph.task("heavy", (), move |(), _| {
            thread::sleep(Duration::from_millis(1));
            order.lock().unwrap().push((id, thread::current().id()));
        });
    }
    build(graph, &pool(4), RunOptions::default().mode(Mode::Plain)).run(&()).unwrap();
    assert_eq!(*order.lock().unwrap(), [0, 1, 2, 3].map(|id| (id, thread::current().id())));
}

#[test]
fn workers_come_in_every_spin_mode_with_their_names_and_indices() {
    for spin in [Spin::None, Spin::default(), Spin::Always] {
        let pool = Pool::builder().threads(3).spin(spin).thread_name("audio").build().unwrap();
        let mut found =
            on_every_thread(&pool, |task| (task.participant(), thread::current().name().unwrap().to_owned()));
        found.sort();
        assert!(found.iter().map(|(participant, _)| *participant).eq(0..3));
        let names: HashSet<_> = found.iter().map(|(_, name)| &**name).collect();
        assert_eq!(names, HashSet::from([thread::current().name().unwrap(), "audio-1", "audio-2"]));
    }
}

#[test]
fn a_worker_gets_the_stack_that_was_asked_for() {
    #[inline(never)]
    fn use_stack() {
        black_box(&mut [0_u8; 3 << 20]);
    }
    let pool = Pool::builder().threads(2).stack_size(32 << 20).build().unwrap();
    assert_eq!(on_every_thread(&pool, |task| (task.participant() > 0).then(use_stack)).len(), 2);
}

#[test]
fn the_start_hook_runs_on_each_worker_and_can_fail_the_build() {
    let started = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&started);
    let builder = Pool::builder().threads(5).on_thread_start(move |worker| {
        seen.lock().unwrap().push(thread::current().name().unwrap().to_owned());
        if worker == 3 { Err("no permission".into()) } else { Ok(()) }
    });
    assert_eq!(builder.build().unwrap_err().to_string(), "the start hook of worker 3 failed: no permission");
    assert_eq!(*started.lock().unwrap(), ["thunkrt-1", "thunkrt-2", "thunkrt-3"]);
    let panicking = Pool::builder().threads(2).on_thread_start(|_| panic!("hook"));
    assert!(matches!(panicking.build(), Err(PoolError::Spawn(_))));
    assert!(matches!(Pool::builder().threads(0).build(), Err(PoolError::ThreadCount(0))));
}

#[test]
#[cfg(target_os = "linux")]
fn pinning_stays_inside_the_allowed_set() {
    let allowed = || core_affinity::get_core_ids().unwrap().iter().map(|core| core.id).collect::<Vec<_>>();
    let cores = allowed();
    assert!(matches!(Pool::builder().pin_to([5000]).build(), Err(PoolError::CoreNotAllowed(5000))));
    assert!(matches!(Pool::builder().threads(cores.len() + 1).pin(true).build(), Err(PoolError::TooFewCores { .. })));
    assert!(matches!(Pool::inline().pin_caller(), Err(PoolError::NotPinned)));
    let pinned = move || {
        let pool = Pool::builder().threads(cores.len().min(4)).pin(true).build().unwrap();
        pool.pin_caller().unwrap();
        let mut masks = on_every_thread(&pool, |_| allowed());
        masks.sort();
        assert_eq!(masks.concat(), cores[..pool.threads()]);
        // This thread may now use one core, and the default size follows.
        assert_eq!(Pool::new().unwrap().threads(), 1);
    };
    thread::spawn(pinned).join().unwrap();
}

#[test]
#[cfg(target_os = "linux")]
fn pinning_takes_isolated_cores_and_refuses_repeated_and_missing_ones() {
    let allowed = || core_affinity::get_core_ids().unwrap().iter().map(|core| core.id).collect::<Vec<_>>();
    let cores = allowed();
    let refusal = |cores: [usize; 2]| Pool::builder().pin_to(cores).build().unwrap_err();
    assert!(matches!(refusal([cores[0]; 2]), PoolError::RepeatedCore(core) if core == cores[0]));
    assert!(matches!(refusal([1023, cores[0]]), PoolError::CoreNotAllowed(1023)));
    assert!(matches!(refusal([cores[0], usize::MAX]), PoolError::CoreNotAllowed(usize::MAX)));
    assert_eq!(allowed(), cores);
    let [first, second, ..] = cores[..] else { return eprintln!("skipped: isolating a core takes two") };
    let isolated = move || {
        assert!(core_affinity::set_for_current(core_affinity::CoreId { id: first }));
        let mut masks = on_every_thread(&Pool::builder().pin_to([first, second]).build().unwrap(), |_| allowed());
        masks.sort();
        assert_eq!(masks, [[first], [second]]);
    };
    thread::spawn(isolated).join().unwrap();
}

#[test]
fn a_refused_run_uses_up_its_deadline() {
    let (mut graph, foreign) = (TaskGraph::new(), TaskGraph::<()>::new().input::<u8>("foreign", 1));
    let input = graph.input::<u8>("input", 1);
    graph.task("read", input.read(), |_, _| ());
    let mut runner = graph.build(&pool(2)).unwrap();
    for way in 0..4 {
        runner.set_deadline(std::time::Instant::now());
        let error = match way {
            0 => runner.run(&()).unwrap_err(),
            1 => runner.bind().input(input, &[1, 2]).unwrap_err(),
            2 => runner.bind().input(foreign, &[1]).unwrap_err(),
            _ => {
                let result;
                (runner, result) = crate::support::block_on(runner.start(()));
                result.unwrap_err()
            }
        };
        assert_eq!(error.kind(), thunkrt::RunErrorKind::Invalid);
        runner.bind().input(input, &[1]).unwrap().run(&()).unwrap();
    }
}

#[test]
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
fn subnormals_are_flushed_on_every_thread_of_a_run_and_nowhere_else() {
    let is_flushed = || (black_box(f32::MIN_POSITIVE) / black_box(4.0)).to_bits() == 0;
    for flush in [false, true] {
        // SAFETY: no task here relies on subnormals for its soundness.
        let pool = unsafe { Pool::builder().threads(3).flush_subnormals(flush) }.build().unwrap();
        assert_eq!(on_every_thread(&pool, |_| is_flushed()), [flush; 3]);
        assert!(!is_flushed());
    }
}

pub struct Host(pub fn(HostJob));

impl TaskRunner for Host {
    fn threads(&self) -> usize {
        2
    }

    fn spawn(&self, job: HostJob) {
        (self.0)(job);
    }

    fn current_worker(&self) -> Option<usize> {
        None
    }
}

#[test]
fn a_host_s_threads_help_and_a_run_finishes_without_them() {
    let hosted = |spawn| Pool::builder().task_runner(Host(spawn)).build().unwrap();
    assert_eq!(on_every_thread(&hosted(|job| drop(thread::spawn(|| job.run()))), |_| ()).len(), 3);
    for unhelpful in [drop, std::mem::forget, HostJob::run, |_| panic!("the host is shutting down")] {
        let mut graph = TaskGraph::new();
        let counts = graph.buffer("counts", [0; 6]);
        for index in 0..6 {
            graph.task("add", counts.write().range(index..index + 1), |count, _| count[0] += 1);
        }
        let mut runner = build(graph, &hosted(unhelpful), eager());
        (0..2).for_each(|_| runner.run(&()).unwrap());
        assert_eq!(runner.buffer(counts).unwrap(), [2; 6]);
    }
    assert!(matches!(Pool::builder().task_runner(Host(drop)).pin(true).build(), Err(PoolError::NoWorkers("pin"))));
}

#[test]
fn a_run_finishes_while_every_worker_is_stuck_in_another() {
    let (pool, everyone) = (pool(3), Meeting::of(4));
    thread::scope(|scope| {
        scope.spawn(|| on_every_thread(&pool, |_| (everyone.attend(), everyone.attend())));
        everyone.attend();
        let (caller, mut graph) = (thread::current().id(), TaskGraph::new());
        for _ in 0..20 {
            graph.task("own", (), |(), task| {
                task.parallel_for(8, Duration::from_secs(1), |_, _| assert_eq!(thread::current().id(), caller))
            });
        }
        build(graph, &pool, eager()).run(&()).unwrap();
        everyone.attend();
    });
}

#[test]
fn many_callers_share_a_pool_and_each_helps_only_its_own_run() {
    let (pool, run_ids) = (pool(3), Mutex::new(HashSet::new()));
    let call = || {
        let (caller, mut graph) = (thread::current().id(), TaskGraph::new());
        graph.task("id", (), |(), task| assert!(run_ids.lock().unwrap().insert(task.run_id())));
        for _ in 0..8 {
            graph.task("own", (), move |(), _| {
                let here = thread::current();
                assert!(here.id() == caller || here.name().is_some_and(|name| name.starts_with("thunkrt-")));
                thread::sleep(Duration::from_micros(20));
            });
        }
        let mut runner = build(graph, &pool, eager());
        (0..30).for_each(|_| runner.run(&()).unwrap());
    };
    thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(call))));
    assert_eq!(run_ids.into_inner().unwrap().len(), 8 * 30);
}
