//! No run allocates or frees, from the first on, and nor does a hot swap.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use num_complex::Complex32;
use thunkrt::thunk::{self, *};
use thunkrt::{Executable, Live, Pool, RunErrorKind, Runner};

use crate::collectives::{own_values, ring};
#[cfg(feature = "compiler")]
use crate::programs::{AFFINE, SPIN, compile};
use crate::support::*;

thread_local! {
    /// Where this thread's allocations and frees are counted. Tests run side by side, so each has its own counter.
    static COUNTER: Cell<Option<&'static AtomicUsize>> = const { Cell::new(None) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count() {
    COUNTER.get().map(|counter| counter.fetch_add(1, SeqCst));
}

// SAFETY: both calls go straight to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count();
        // SAFETY: the layout is passed on unchanged.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count();
        // SAFETY: the block came from `System.alloc` with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// A pool whose workers are counted together with the thread that calls `allocations`.
pub struct Watched {
    pub pool: Pool,
    counter: &'static AtomicUsize,
}

impl Watched {
    pub fn new(threads: usize) -> Self {
        let counter: &AtomicUsize = Box::leak(Box::default());
        let watch = move |_| {
            COUNTER.set(Some(counter));
            Ok(())
        };
        Self { pool: Pool::builder().threads(threads).on_thread_start(watch).build().unwrap(), counter }
    }

    pub fn allocations(&self, work: impl FnOnce()) -> usize {
        COUNTER.set(Some(self.counter));
        let before = self.counter.load(SeqCst);
        work();
        COUNTER.set(None);
        self.counter.load(SeqCst) - before
    }
}

fn every_kind() -> Executable {
    let (mut program, mut thunks, square) = (builder(), ThunkSequence::new(), shape::<f32>(&[96, 96]));
    let (fails, x) = (program.input("fails", predicate()), program.input("x", square.clone()));
    let [a, b, c] = ["a", "b", "c"].map(|name| program.output(name, square.clone()));
    let [ids, fed, gathered] = [2, 2, 4].map(|len| program.temporary(shape::<i32>(&[len])));
    let [image, filtered] = [&x, &c].map(|buffer| Buffer::new(buffer.slice(), shape::<f32>(&[1, 96, 96])).unwrap());
    let (product, all) = (DotDimensions::new().contract(1, 0), Groups::all(GroupMode::CrossReplica));

    thunks.push("dot", thunk::dot(&x, &x, &a, product.clone()).unwrap());
    thunks.push("copy", thunk::copy(&a.with_layout(&[0, 1]).unwrap(), &a).unwrap());
    thunks.push("sort", thunk::sort(std::slice::from_ref(&a), 0, SortDirection::Ascending).unwrap());
    let (values, indices) = (program.temporary(shape::<f32>(&[96, 2])), program.temporary(shape::<i32>(&[96, 2])));
    thunks.push("top-k", thunk::top_k(&a, &values, &indices).unwrap());
    thunks.push("sort by", thunk::sort_by(&[indices], 0, |pair| pair.get::<i32>(0).0 > 3).unwrap());
    thunks.push(
        "fft",
        thunk::fft(FftKind::RealToComplex, &[96], &x, &program.temporary(shape::<Complex32>(&[96, 49]))).unwrap(),
    );
    let (filter, roles) =
        (program.temporary(shape::<f32>(&[96, 96, 1])), ConvolutionDimensions::new(&[0, 1, 2], &[0, 1, 2], &[0, 1, 2]));
    thunks.push("convolution", thunk::convolution(&image, &filter, &filtered, &roles).unwrap());
    let mut subgraph = Subgraph::new();
    let operand = subgraph.argument(program.allocations(), &x).unwrap();
    let fused = subgraph.apply(FusedOp::Dot(product), &[operand, operand], square).unwrap();
    subgraph.result(fused, &b).unwrap();
    thunks.push("fusion", thunk::library_fusion(&Products, &subgraph).unwrap());

    let mut library = FunctionLibrary::new();
    library.add("clear", |_, _, mut writes| writes.get::<f32>(0).map(|share| share.fill(0.)));
    let arguments = KernelArguments::new(program.allocations(), Alignments::default(), &[], &[b]).unwrap();
    thunks.push("kernel", thunk::kernel(&library, "clear", arguments, [4, 2, 2]).unwrap());
    thunks.push("rng", thunk::rng_state(&gathered, 1).unwrap());
    thunks.push("replica", thunk::replica_id(&ids.elements(0..1).unwrap()).unwrap());
    thunks.push("partition", thunk::partition_id(&ids.elements(1..2).unwrap()).unwrap());
    let mut body = only(own_values(&ids));
    body.push("reduce", thunk::all_reduce(all.clone(), Reduction::Sum, &ids, &ids).unwrap());
    body.push("gather", thunk::all_gather(all, &ids, &gathered).unwrap());
    let late = handler(&[], &[&ids], |context| {
        context.defer().complete();
        Ok(Step::Pending)
    });
    body.push("late", late);
    thunks.push("loop", thunk::while_loop(&fails, ThunkSequence::new(), only(thunk::call(body)), Some(3)).unwrap());
    thunks.push("check", thunk::conditional(&fails, vec![only(thunk::fail("told to")), ThunkSequence::new()]).unwrap());
    thunks.push("in", thunk::infeed(std::slice::from_ref(&fed))).push("out", thunk::outfeed(&[fed]));
    program.devices(2, 1);
    program.build(thunks).unwrap()
}

#[test]
fn the_counter_sees_an_allocation_and_its_free() {
    assert_eq!(Watched::new(1).allocations(|| drop(std::hint::black_box(Box::new(1)))), 2);
}

#[test]
fn no_kind_allocates_in_a_good_or_a_failed_run() {
    let executable = every_kind();
    for watched in [1, 3].map(Watched::new) {
        let mut runner = executable.runner(&watched.pool).unwrap();
        runner.feed_back("a", "x").unwrap();
        let mut feeds = [0, 1].map(|device| (runner.infeed(device).unwrap(), runner.outfeed(device).unwrap()));
        let (canceller, mut own) = (runner.canceller(), vec![0_f32; 96 * 96]);
        let mut serve = || {
            for (infeed, outfeed) in &mut feeds {
                infeed.try_send(&[1, 2]).unwrap();
                outfeed.try_receive(&mut [0; 2]).unwrap();
            }
        };
        let runs = || {
            serve();
            runner.run().unwrap();
            serve();
            runner.input_mut::<u8>("fails").unwrap()[0] = 1;
            assert_eq!(runner.run().unwrap_err().kind(), RunErrorKind::Failed);
            runner.input_mut::<u8>("fails").unwrap()[0] = 0;
            assert!(runner.output::<f32>(0).is_err() && runner.input_mut::<i8>(0).is_err());
            canceller.cancel();
            assert_eq!(runner.run().unwrap_err().kind(), RunErrorKind::Cancelled);
            serve();
            runner.set_profiling(true);
            runner.bind().output("b", &mut own).unwrap().run().unwrap();
        };
        assert_eq!(watched.allocations(runs), 0);
    }
}

#[test]
fn devices_that_part_ways_allocate_nothing() {
    let watched = Watched::new(2);
    let mut runner = ring().runner(&watched.pool).unwrap();
    runner.set_inputs(&[tensor(&[3], &[1; 3]), tensor(&[3], &[0, 1, 2])]).unwrap();
    let runs = || (0..3).for_each(|_| assert_eq!(runner.run().unwrap_err().kind(), RunErrorKind::Failed));
    assert_eq!(watched.allocations(runs), 0);
}

#[cfg(feature = "compiler")]
#[test]
fn compiled_programs_do_not_allocate_even_when_they_time_out() {
    let watched = Watched::new(2);
    let step = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/training_step_4/program.mlir");
    let mut training = Executable::load(step).unwrap().runner(&watched.pool).unwrap();
    let mut spin = compile(SPIN, &thunkrt::CompileOptions::new()).unwrap().runner(&watched.pool).unwrap();
    let runs = || {
        (0..3).for_each(|_| training.run().unwrap());
        spin.input_mut::<u8>(0).unwrap()[0] = 1;
        spin.set_deadline(std::time::Instant::now() + std::time::Duration::from_millis(1));
        assert_eq!(spin.run().unwrap_err().kind(), RunErrorKind::DeadlineMissed);
    };
    assert_eq!(watched.allocations(runs), 0);
}

/// Adds 1 to its state in each run, and writes `version` twice, in two thunks.
fn versioned(version: i32, pool: &Pool) -> Runner {
    let (mut program, mut thunks) = (builder(), ThunkSequence::new());
    let (state, next) = (program.input("state", shape::<i32>(&[1])), program.output("state", shape::<i32>(&[1])));
    let (stamps, stamp) = (program.output("stamps", shape::<i32>(&[2])), program.constant(tensor(&[1], &[version])));
    thunks.push("keep", thunk::copy(&state, &next).unwrap()).push("count", add(&next, 1));
    thunks.push("donated", add(&program.in_place("donated", shape::<i32>(&[])), 2));
    for half in [0..1, 1..2] {
        thunks.push("stamp", thunk::copy(&stamp, &stamps.elements(half).unwrap()).unwrap());
    }
    let mut runner = program.build(thunks).unwrap().runner(pool).unwrap();
    runner.feed_back("state", "state").unwrap();
    runner
}

#[test]
fn ten_thousand_swaps_under_a_running_loop_keep_the_state_and_tear_nothing() {
    const SWAPS: i32 = 10_000;
    let (watched, stopped) = (Watched::new(1), AtomicBool::new(false));
    let (mut live, mut publisher) = Live::new(versioned(0, &watched.pool));
    live.current();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for version in 1..=SWAPS {
                let runner = versioned(version, &watched.pool);
                while publisher.is_pending() && !stopped.load(SeqCst) {
                    std::thread::yield_now();
                }
                publisher.publish(runner).unwrap();
            }
        });
        let control_loop = || {
            for runs in 1.. {
                let runner = live.current();
                runner.run().unwrap();
                let stamps = [0, 1].map(|half| runner.output::<i32>("stamps").unwrap()[half]);
                assert_eq!(
                    [runner.output::<i32>("state").unwrap()[0], runner.output::<i32>("donated").unwrap()[0]],
                    [runs, 2 * runs]
                );
                assert_eq!(stamps, [live.swaps() as i32; 2]);
                if stamps[0] == SWAPS {
                    break;
                }
                std::thread::yield_now();
            }
        };
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| watched.allocations(control_loop)));
        stopped.store(true, SeqCst);
        assert_eq!(outcome.ok(), Some(0));
    });
}

#[cfg(feature = "compiler")]
#[test]
fn a_program_with_another_signature_or_without_the_state_is_refused_when_published() {
    let pool = pool(1);
    let load = |text: &str| compile(text, &thunkrt::CompileOptions::new()).unwrap().runner(&pool).unwrap();
    let mut first = load(AFFINE);
    first.feed_back("y", "x").unwrap();
    let (_live, mut publisher) = Live::new(first);
    refused(publisher.publish(load(SPIN)), "1 arguments, but the running one has 2");
    refused(publisher.publish(load(&AFFINE.replace("2xf32", "3xf32"))), "argument 0 is (x: f32[3]) in the new program");
    refused(publisher.publish(load(AFFINE)), "does not feed it back");
}

#[test]
#[cfg(feature = "compiler")]
fn keeping_donated_state_allocates_nothing() {
    use crate::state::{FAIL, compile, large_updates, slice_updates, text};

    let watched = Watched::new(2);
    for update in slice_updates().into_iter().chain(large_updates()) {
        let (executable, order) = compile(text(&update, true).as_bytes(), true);
        let mut runner = executable.runner(&watched.pool).unwrap();
        runner.input_mut(1).unwrap()[0] = 135;
        let fail_and_go_on = || {
            order.store(FAIL, SeqCst);
            assert!(runner.run().is_err() && runner.run().is_ok());
        };
        assert_eq!(watched.allocations(fail_and_go_on), 0, "{update}");
    }
}
