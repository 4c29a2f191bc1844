//! Custom calls, ids and the random-number counter.

use std::sync::{Arc, Mutex, mpsc};

use thunkrt::thunk::{self, Attributes, Deferred, DeviceAssignment, Handlers, Step, ThunkContext, ThunkSequence};
use thunkrt::{Error, ErrorKind, RunError, RunErrorKind, Runner, RunnerOptions};

use crate::support::*;

#[test]
fn a_handler_gets_buffers_attributes_context_run_id_device_and_pool() {
    type Log = Mutex<Vec<(u64, usize, usize)>>;
    let (mut program, mut handlers) = (builder(), Handlers::new());
    let (x, y) = (program.input("x", shape::<f32>(&[2])), program.output("y", shape::<f32>(&[2])));
    handlers.add("scale", |mut context, attributes| {
        let (device, run) = (context.device(), context.run_id());
        device.context::<Log>().unwrap().lock().unwrap().push((run, device.ordinal(), device.pool().threads()));
        assert_eq!((attributes.text("unit")?, attributes.integer("order")?, attributes.boolean("on")?), ("m", 3, true));
        refused(attributes.integer("factor"), "`factor` is not an integer");
        refused(attributes.float("absent"), "`absent` is missing");
        let (factor, (reads, mut writes)) = (attributes.float("factor")? as f32, context.buffers());
        assert_eq!(reads.buffers()[0].shape().dims(), [2]);
        writes.get::<f32>(0)?.iter_mut().zip(reads.get::<f32>(0)?).for_each(|(y, x)| *y = factor * x);
        Ok(Step::Done)
    });
    let attributes = Attributes::new().with("factor", 1.5).with("unit", "m").with("order", 3).with("on", true);
    let call = thunk::custom_call(&handlers, "scale", attributes, &[x], &[y]).unwrap();
    program.devices(2, 1);
    let log = Arc::new(Log::default());
    let options = RunnerOptions::new().context(log.clone());
    let mut runner = program.build(only(call)).unwrap().runner_with(&pool(3), options).unwrap();
    runner.input_mut(0).unwrap().copy_from_slice(&[2_f32, 4.]);
    (0..2).for_each(|_| runner.run().unwrap());
    assert_eq!(runner.output_on::<f32>(1, 0).unwrap(), [3., 6.]);

    let mut log = log.lock().unwrap().clone();
    log.sort_unstable();
    let (first, second) = (log[0].0, log[2].0);
    assert_ne!(first, second);
    assert_eq!(log, [(first, 0, 3), (first, 1, 3), (second, 0, 3), (second, 1, 3)]);
}

#[test]
fn an_unknown_target_and_a_factorys_refusal_are_errors_when_building() {
    let (mut program, mut handlers) = (builder(), Handlers::new());
    handlers.add_factory("fill", |attributes, _, results| {
        let ([_], value) = (results, attributes.integer("value")?) else {
            return Err(Error::new(ErrorKind::Thunk, "it has one result"));
        };
        Ok(move |mut context: ThunkContext<'_>| {
            context.buffers().1.get::<i64>(0)?.fill(value);
            Ok(Step::Done)
        })
    });
    let (results, attributes) = ([program.output("y", shape::<i64>(&[2]))], Attributes::new().with("value", 9));
    let call = |target, results| thunk::custom_call(&handlers, target, attributes.clone(), &[], results);
    assert_eq!(refused(call("other", &results), "`other` has no handler").kind(), ErrorKind::NotFound);
    refused(call("fill", &[]), "`fill` was refused: it has one result");
    assert_eq!(run(program, call("fill", &results), &[]).output::<i64>(0).unwrap(), [9, 9]);
}

/// A call that hands its handle over, followed by one that adds 1 to what it wrote.
fn deferring() -> (Runner, mpsc::Receiver<Deferred>) {
    let (mut program, (sender, handles)) = (builder(), mpsc::channel());
    let y = program.output("y", shape::<i32>(&[]));
    let mut thunks = only(handler(&[], &[&y], move |context| {
        sender.send(context.defer()).unwrap();
        Ok(Step::Pending)
    }));
    thunks.push("after", add(&y, 1));
    (runner(program, thunks, 1), handles)
}

/// Runs while another thread deals with the handle.
fn run_with<R: Send>(
    finish: impl FnOnce(Deferred, thunkrt::Canceller) -> R + Send,
) -> (Runner, Result<(), RunError>, R) {
    let (mut runner, handles) = deferring();
    let canceller = runner.canceller();
    std::thread::scope(|scope| {
        let other = scope.spawn(move || finish(handles.recv().unwrap(), canceller));
        let result = runner.run();
        (runner, result, other.join().unwrap())
    })
}

#[test]
fn a_call_may_finish_later_on_another_thread() {
    let (runner, result, ()) = run_with(|mut handle, _| {
        handle.access(|_, mut writes| writes.get::<i32>(0).unwrap()[0] = 41).unwrap();
        handle.complete();
    });
    result.unwrap();
    assert_eq!(runner.output::<i32>(0).unwrap(), [42]);
}

#[test]
fn a_late_failure_or_a_dropped_handle_fails_the_run() {
    refused(run_with(|handle, _| handle.fail(RunError::new("no sensor"))).1, "op: no sensor");
    assert_eq!(run_with(|handle, _| drop(handle)).1.unwrap_err().kind(), RunErrorKind::Abandoned);
}

#[test]
fn a_cancelled_run_revokes_its_handles() {
    let (runner, result, mut handle) = run_with(|handle, canceller| {
        canceller.cancel();
        handle
    });
    assert_eq!(result.unwrap_err().kind(), RunErrorKind::Cancelled);
    drop(runner);
    assert!(handle.is_revoked() && handle.access(|_, _| ()).is_none());
}

#[test]
fn ids_are_a_devices_row_and_column() {
    let mut program = builder();
    let ids = program.output("ids", shape::<i32>(&[2]));
    refused(thunk::replica_id(&ids), "one u32 or i32, not i32[2]");
    let mut thunks = only(thunk::replica_id(&ids.elements(0..1).unwrap()).unwrap());
    thunks.push("partition", thunk::partition_id(&ids.elements(1..2).unwrap()).unwrap());
    program.devices(2, 2);
    let executable = program.build(thunks).unwrap();
    let with = |rows: &[&[u32]]| {
        executable.runner_with(&pool(2), RunnerOptions::new().assignment(DeviceAssignment::new(rows)?))
    };

    let mut runner = with(&[&[7, 6], &[9, 4]]).unwrap();
    runner.run().unwrap();
    let seen: Vec<_> = runner
        .devices()
        .iter()
        .map(|device| (device.id(), runner.output_on::<i32>(device.ordinal(), 0).unwrap()))
        .collect();
    assert_eq!(seen, [(7, &[0, 0][..]), (6, &[0, 1]), (9, &[1, 0]), (4, &[1, 1])]);
    refused(runner.output_on::<i32>(4, 0), "no local device 4");
    refused(with(&[&[7, 6], &[9, 7]]), "device 7 appears twice");
    refused(with(&[&[7, 6], &[9]]), "rows of one length");
    refused(with(&[&[7, 6, 9, 4]]), "the assignment is 1 by 4");
}

#[test]
fn thunks_share_one_random_number_counter_on_each_device() {
    const START: u64 = 0x701_2395;
    let (mut program, mut thunks) = (builder(), ThunkSequence::new());
    let states = program.output("states", shape::<u64>(&[4]));
    refused(thunk::rng_state(&states, 1), "16 bytes");
    thunks.push("first", thunk::rng_state(&states.elements(0..2).unwrap(), 5).unwrap());
    thunks.push("second", thunk::rng_state(&states.elements(2..4).unwrap(), i64::MAX).unwrap());
    program.devices(1, 2);
    let mut runner = runner(program, thunks, 2);
    let after_two_runs = START + 8;
    for expected in [
        [START, 0, START + 5, 0],
        [START + (1 << 63) + 4, 0, START + (1 << 63) + 9, 0],
        [after_two_runs, 1, after_two_runs + 5, 1],
    ] {
        runner.run().unwrap();
        assert_eq!([0, 1].map(|device| runner.output_on::<u64>(device, 0).unwrap()), [expected; 2]);
    }
}

#[test]
fn a_failed_run_leaves_the_random_number_counter_as_it_was() {
    let mut program = builder();
    let (fails, state) = (program.input("fails", predicate()), program.output("state", shape::<u64>(&[2])));
    let mut thunks = only(thunk::rng_state(&state, 7).unwrap());
    let check = compute(&[&fails, &state], &[], |reads, _| match reads.bytes(0)? {
        [0] => Ok(()),
        _ => Err(thunkrt::RunError::new("told to")),
    });
    thunks.push("check", check);
    let mut runner = runner(program, thunks, 1);
    let mut draw = |fails: u8| {
        runner.input_mut("fails").unwrap()[0] = fails;
        runner.run().ok().map(|()| runner.output::<u64>("state").unwrap()[0])
    };
    let first = draw(0).unwrap();
    assert_eq!([1, 1, 0, 1, 0].map(draw), [None, None, Some(first + 7), None, Some(first + 14)]);
}

#[test]
fn a_random_stream_is_the_high_half_of_the_counter() {
    let (mut program, mut thunks) = (builder(), ThunkSequence::new());
    let state = program.output("state", shape::<u64>(&[2]));
    thunks.push("draw", thunk::rng_state(&state, 1).unwrap());
    let options = RunnerOptions::new().random_stream(9);
    let mut runner = program.build(thunks).unwrap().runner_with(&pool(1), options).unwrap();
    runner.run().unwrap();
    assert_eq!(runner.output::<u64>(0).unwrap(), [0x701_2395, 9]);
}
