//! Collectives between processes. Every rank of an MPI job runs this; `docs/collectives.md` has the command.

#[expect(dead_code, reason = "the other test binary uses the rest")]
mod support;
mod training;

use std::time::{Duration, Instant};

use support::*;
use thunkrt::thunk::{self, GroupMode, Groups, Mpi, Reduction, Step, ThunkSequence};
use thunkrt::{Executable, RunError, RunErrorKind, Runner, RunnerOptions};

/// Large enough that more than two ranks reduce it in two rounds, and that MPI does not send it eagerly.
const LEN: usize = 50_001;

type Check = fn(&Mpi);

fn main() {
    if ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"].iter().all(|name| std::env::var_os(name).is_none()) {
        return println!("skipped: this test must be started by mpirun");
    }
    let mpi = Mpi::initialize().unwrap();
    let checks: [(&str, Check); 5] = [
        ("the training step matches JAX and the devices of one process", training_step),
        ("every collective matches the devices of one process", collectives),
        ("a job of the wrong size is refused", wrong_size),
        ("a rank that fails gives the others an error", failing_rank),
        ("a rank that never arrives gives the others an error by the deadline", absent_rank),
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
