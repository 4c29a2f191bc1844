//! Runs neither allocate nor free.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use thunkrt::tasks::{Deferred, TaskGraph};
use thunkrt::{Canceller, Pool, PoolBuilder, ReadyOrder, RunError, RunErrorKind, RunOptions, Spin};

use crate::support::{Meeting, build, eager};

#[derive(Default)]
pub struct Tally {
    allocations: AtomicUsize,
    frees: AtomicUsize,
}

thread_local!(static TALLY: Cell<Option<&'static Tally>> = const { Cell::new(None) });

struct Counting;

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        TALLY.get().map(|tally| tally.allocations.fetch_add(1, Relaxed));
        // SAFETY: the system's allocator has the same contract, and makes every block that this one hands out.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        TALLY.get().map(|tally| tally.frees.fetch_add(1, Relaxed));
        // SAFETY: the system's allocator has the same contract, and makes every block that this one hands out.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// This thread's allocations and frees during `body`.
pub fn heap_use(body: impl FnOnce()) -> (usize, usize) {
    let tally: &Tally = Box::leak(Box::default());
    TALLY.set(Some(tally));
    body();
    TALLY.set(None);
    (tally.allocations.load(Relaxed), tally.frees.load(Relaxed))
}

fn counted_by(tally: &'static Tally) -> PoolBuilder {
    Pool::builder().on_thread_start(move |_| {
        TALLY.set(Some(tally));
        Ok(())
    })
}

/// A pool, and a check that nothing is allocated on any of its threads, nor freed on this one, during a call.
pub fn watched_pool(threads: usize, spin: Spin) -> (Pool, impl Fn(&mut dyn FnMut())) {
    let workers: &Tally = Box::leak(Box::default());
    let pool = counted_by(workers).threads(threads).spin(spin).build().unwrap();
    (pool, |body: &mut dyn FnMut()| {
        let before = workers.allocations.load(Relaxed);
        assert_eq!((heap_use(body), workers.allocations.load(Relaxed) - before), ((0, 0), 0));
    })
}

#[test]
fn the_counter_sees_the_heap() {
    assert_eq!(heap_use(|| drop(std::hint::black_box(Box::new(1)))), (1, 1));
}

#[test]
fn a_worker_is_done_with_the_heap_when_its_pool_is_built() {
    for _ in 0..50 {
        let (worker, both): (&Tally, _) = (Box::leak(Box::default()), Meeting::of(2));
        let pool = counted_by(worker).threads(2).build().unwrap();
        let frees = worker.frees.load(Relaxed);
        let mut graph = TaskGraph::new();
        for _ in 0..2 {
            graph.task("meet", (), |(), _| both.attend());
        }
        build(graph, &pool, eager()).run(&()).unwrap();
        assert_eq!(worker.frees.load(Relaxed), frees);
    }
}

#[test]
fn a_graph_of_100_000_nodes_allocates_nothing_from_its_first_run() {
    let (pool, assert_no_heap) = watched_pool(3, Spin::default());
    let (both, mut graph) = (Meeting::of(2), TaskGraph::new());
    let counts = graph.buffer("counts", vec![0; 50_000]);
    for index in (0..100_000).map(|node| node % 50_000) {
        graph.task("", counts.write().range(index..index + 1), |count, _| count[0] += 1);
    }
    let meeting = [(); 2].map(|()| graph.task("", counts.read(), |_, _| both.attend()));
    let mut runner = graph.build(&pool).unwrap();
    assert_no_heap(&mut || {
        runner.run(&()).unwrap();
        // From here on the costs decide whether the graph is shared, so no task may wait for another.
        for _ in 0..4 {
            meeting.iter().for_each(|&task| runner.skip(task).unwrap());
            runner.run(&()).unwrap();
        }
    });
    assert!(runner.buffer(counts).unwrap().iter().all(|&count| count == 10));
}

enum Trouble {
    None,
    Error,
    Cancel(Canceller),
}

#[test]
fn nor_do_loops_nesting_handles_traces_errors_cancels_and_deadlines() {
    let (send, handles) = mpsc::sync_channel::<Deferred<()>>(256);
    // Polling keeps the channel from setting up its own means of waking.
    let completer = std::thread::spawn(move || {
        loop {
            match handles.try_recv() {
                Ok(handle) => handle.complete(),
                Err(mpsc::TryRecvError::Empty) => std::thread::sleep(std::time::Duration::from_micros(50)),
                Err(mpsc::TryRecvError::Disconnected) => return,
            }
        }
    });
    for (threads, order) in [(1, ReadyOrder::Fifo), (3, ReadyOrder::Descendants), (4, ReadyOrder::CriticalPath)] {
        let (pool, assert_no_heap) = watched_pool(threads, Spin::None);
        let mut inner = TaskGraph::new();
        for _ in 0..4 {
            inner.task("loop", (), |(), task| task.parallel_for(16, Duration::from_millis(1), |_, _| ()));
        }
        let (mut inner, mut graph) = (build(inner, &pool, eager()), TaskGraph::<Trouble>::new());
        let input = graph.input::<u8>("input", 4);
        graph.deferred_task("late", (), |handle, _| send.try_send(handle).unwrap());
        graph.task("nest", input.read(), move |_, task| inner.run_within(task.as_parent(), &()));
        graph.task("trouble", (), |(), task| match task.context() {
            Trouble::None => Ok(()),
            Trouble::Error => Err(RunError::formatted(format_args!("run {} went wrong", task.run_id()))),
            Trouble::Cancel(canceller) => {
                canceller.cancel();
                Ok(())
            }
        });
        let mut runner = build(graph, &pool, RunOptions::default().ready_order(order));
        let cancel = Trouble::Cancel(runner.canceller());
        if threads == 4 {
            runner.start_trace(16);
        }
        assert_no_heap(&mut || {
            for _ in 0..10 {
                for (trouble, deadline, kind) in [
                    (&Trouble::None, None, None),
                    (&Trouble::Error, None, Some(RunErrorKind::Failed)),
                    (&cancel, None, Some(RunErrorKind::Cancelled)),
                    (&Trouble::None, Some(Instant::now()), Some(RunErrorKind::DeadlineMissed)),
                ] {
                    deadline.into_iter().for_each(|deadline| runner.set_deadline(deadline));
                    assert_eq!(runner.bind().input(input, &[1]).unwrap().run(trouble).err().map(|e| e.kind()), kind);
                }
                assert!(runner.bind().input(input, &[1; 5]).is_err() && runner.run(&Trouble::None).is_err());
            }
        });
    }
    drop(send);
    completer.join().unwrap();
}

#[test]
fn the_caller_frees_none_of_another_crate_s_epoch_garbage() {
    // Each time one of these deques grows, its old buffer becomes garbage for whichever thread next collects.
    let make_garbage = || {
        let deque = crossbeam_deque::Worker::new_fifo();
        (0..2000_u64).for_each(|item| deque.push(item));
    };
    let (done, both) = (AtomicBool::new(false), Meeting::of(2));
    let mut graph = TaskGraph::new();
    for _ in 0..6 {
        graph.task("meet", (), |(), _| both.attend());
    }
    let mut runner = build(graph, &crate::support::pool(2), eager());
    let used = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Relaxed) {
                make_garbage();
                std::thread::sleep(std::time::Duration::from_micros(100));
            }
        });
        let used = heap_use(|| (0..300).for_each(|_| _ = runner.run(&())));
        done.store(true, Relaxed);
        used
    });
    assert_eq!(used, (0, 0));
}
