//! Collectives between processes. Every rank of an MPI job runs this; `docs/collectives.md` has the command.

#[expect(dead_code, reason = "the other test binary uses the rest")]
mod support;
mod training;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use support::*;
use thunkrt::thunk::{self, GroupMode, Groups, Mpi, Reduction, Step, ThunkSequence};
use thunkrt::{Executable, RunError, RunErrorKind, Runner, RunnerOptions};

/// Large enough that more than two ranks reduce it in two rounds, and that MPI does not send it eagerly.
const LEN: usize = 50_001;

static HEAP_BYTES: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: both calls go straight to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP_BYTES.fetch_add(layout.size(), Relaxed);
        // SAFETY: the system's allocator asks the same of a layout as this one.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HEAP_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the block came from the system's allocator, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

type Check = fn(&Mpi);

fn main() {
    if ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"].iter().all(|name| std::env::var_os(name).is_none()) {
        return println!("skipped: this test must be started by mpirun");
    }
    let mpi = Mpi::initialize().unwrap();
    let checks: [(&str, Check); 6] = [
        ("the training step matches JAX and the devices of one process", training_step),
        ("every collective matches the devices of one process", collectives),
        ("a job of the wrong size is refused", wrong_size),
        ("a rank that fails gives the others an error", failing_rank),
        ("a rank that never arrives gives the others an error by the deadline", absent_rank),
        ("failed runs leave no communicator and no buffer behind", no_leaks),
    ];
    for (name, check) in checks {
        check(&mpi);
        println!("rank {} of {}: {name}: ok", mpi.rank(), mpi.size());
    }
}

fn distributed(mpi: &Mpi, executable: &Executable) -> Runner {
    executable.runner_with(&pool(2), RunnerOptions::new().communicator(mpi.communicator().unwrap())).unwrap()
}

fn training_step(mpi: &Mpi) {
    let local = training::train(mpi.size(), |step| step.runner(&pool(1)).unwrap());
    assert_eq!(training::train(mpi.size(), |step| distributed(mpi, step)).to_bits(), local.to_bits());
}

/// Each collective once. The replica named by the input fails before them.
fn every_collective(ranks: usize) -> Executable {
    let (mut program, mut thunks, len) = (builder(), ThunkSequence::new(), LEN * ranks);
    let (failing, x) = (program.input("failing", shape::<f32>(&[ranks])), program.temporary(shape::<f32>(&[len])));
    let fill = handler(&[&failing], &[&x], |mut context| {
        let (replica, (reads, mut writes)) = (context.device().replica(), context.buffers());
        writes
            .get::<f32>(0)?
            .iter_mut()
            .enumerate()
            .for_each(|(index, x)| *x = (index % 97) as f32 / (3 + replica) as f32);
        if reads.get::<f32>(0)?[replica] == 0. { Ok(Step::Done) } else { Err(RunError::new("this rank broke")) }
    });
    let mut output = |len| program.output("y", shape::<f32>(&[len]));
    let (all, first) = (|| Groups::all(GroupMode::CrossReplica), x.elements(0..3).unwrap());
    thunks.push("fill", fill);
    thunks.push("reduce", thunk::all_reduce(all(), Reduction::Sum, &x, &output(len)).unwrap());
    thunks.push("gather", thunk::all_gather(all(), &first, &output(3 * ranks)).unwrap());
    thunks.push("scatter", thunk::reduce_scatter(all(), Reduction::Product, &x, &output(LEN)).unwrap());
    thunks.push("transpose", thunk::all_to_all(all(), &x, &output(len)).unwrap());
    thunks.push("permute", thunk::collective_permute(GroupMode::CrossReplica, &[(1, 0)], &x, &output(len)).unwrap());
    thunks.push("broadcast", thunk::collective_broadcast(all(), &first, &output(3)).unwrap());
    program.devices(ranks, 1);
    program.build(thunks).unwrap()
}

fn collectives(mpi: &Mpi) {
    let executable = every_collective(mpi.size());
    let (mut runner, mut local) = (distributed(mpi, &executable), executable.runner(&pool(1)).unwrap());
    local.run().unwrap();
    for _ in 0..3 {
        runner.run().unwrap();
        for output in 0..executable.signature().outputs().len() {
            assert!(runner.output::<f32>(output).unwrap() == local.output_on::<f32>(mpi.rank(), output).unwrap());
        }
    }
}

fn wrong_size(mpi: &Mpi) {
    let options = RunnerOptions::new().communicator(mpi.communicator().unwrap());
    refused(every_collective(mpi.size() + 1).runner_with(&pool(1), options), "but the MPI job has");
}

fn failing_rank(mpi: &Mpi) {
    let mut runner = distributed(mpi, &every_collective(mpi.size()));
    runner.input_mut::<f32>(0).unwrap()[1] = 1.;
    refused(runner.run(), if mpi.rank() == 1 { "this rank broke" } else { "the run failed on rank" });
    runner.input_mut::<f32>(0).unwrap()[1] = 0.;
    refused(runner.run(), "poisons");
}

fn absent_rank(mpi: &Mpi) {
    let mut runner = distributed(mpi, &every_collective(mpi.size()));
    if mpi.rank() != 1 {
        runner.set_deadline(Instant::now() + Duration::from_millis(200));
        // Another rank's deadline may come first.
        let error = runner.run().unwrap_err();
        assert!(
            error.kind() == RunErrorKind::DeadlineMissed || error.to_string().contains("failed on rank"),
            "{error}"
        );
    }
    collectives(mpi);
}

/// How many copies of a communicator with the counting attribute have not been freed.
static COMMUNICATORS: AtomicUsize = AtomicUsize::new(0);

/// Gives the world communicator an attribute whose callbacks count its copies.
fn count_communicators() {
    use mpi::ffi;
    use std::ffi::{c_int, c_void};

    unsafe extern "C" fn copied(
        _: ffi::MPI_Comm,
        _: c_int,
        _: *mut c_void,
        value: *mut c_void,
        copy: *mut c_void,
        is_copied: *mut c_int,
    ) -> c_int {
        COMMUNICATORS.fetch_add(1, Relaxed);
        // SAFETY: MPI passes the places for the copy's value and for the flag.
        unsafe { (*copy.cast(), *is_copied) = (value, 1) };
        0
    }
    extern "C" fn freed(_: ffi::MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
        COMMUNICATORS.fetch_sub(1, Relaxed);
        0
    }
    let (mut key, nothing) = (0, std::ptr::null_mut());
    // SAFETY: MPI is initialised, and the callbacks follow no pointer of ours.
    unsafe {
        assert_eq!(ffi::MPI_Comm_create_keyval(Some(copied), Some(freed), &raw mut key, nothing), 0);
        assert_eq!(ffi::MPI_Comm_set_attr(ffi::RSMPI_COMM_WORLD, key, nothing), 0);
    }
}

fn no_leaks(mpi: &Mpi) {
    count_communicators();
    let heap_before = HEAP_BYTES.load(Relaxed);
    for _ in 0..12 {
        failing_rank(mpi);
    }
    // A rank frees a communicator once the others have closed it, which it notices when it makes or drops another.
    for _ in 0..8 {
        let _communicator = mpi.communicator().unwrap();
        assert_ne!(COMMUNICATORS.load(Relaxed), 0);
    }
    let (communicators, grown) = (COMMUNICATORS.load(Relaxed), HEAP_BYTES.load(Relaxed).saturating_sub(heap_before));
    assert!(communicators <= 3, "{communicators} communicators are left");
    assert!(grown < LEN, "{grown} bytes are left");
    collectives(mpi);
}
