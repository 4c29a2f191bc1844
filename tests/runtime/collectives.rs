//! Collectives between the devices of one process.

use std::fmt::Debug;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Waker};

use half::{bf16, f16};
use num_complex::Complex32;
use proptest::prelude::*;
use thunkrt::graph::{EdgeKind, ExecutionGraph};
use thunkrt::tensor::{Element, ElementType, Shape};
use thunkrt::thunk::{self, *};
use thunkrt::{Error, Mode, RunError, RunOptions, Runner, RunnerOptions};

use crate::support::*;

fn everyone() -> Groups {
    Groups::all(GroupMode::CrossReplica)
}

/// Element `i` of replica `r` becomes `100 * r + i`.
pub fn own_values(buffer: &Buffer) -> impl Thunk + use<> {
    handler(&[], &[buffer], |mut context| {
        let first = 100 * context.device().replica() as i32;
        context.buffers().1.get::<i32>(0)?.iter_mut().zip(first..).for_each(|(element, value)| *element = value);
        Ok(Step::Done)
    })
}

fn results(runner: &Runner) -> Vec<Vec<i32>> {
    (0..runner.devices().len()).map(|device| runner.output_on::<i32>(device, 0).unwrap().to_vec()).collect()
}

/// Every replica's result of one collective on its own values. It runs three times, on one thread and on three.
fn exchange<T: Thunk>(
    replicas: usize,
    lengths: [usize; 2],
    collective: impl Fn(&Buffer, &Buffer) -> Result<T, Error>,
) -> Result<Vec<Vec<i32>>, Error> {
    let mut program = builder();
    let (source, result) =
        (program.temporary(shape::<i32>(&lengths[..1])), program.output("y", shape::<i32>(&lengths[1..])));
    let mut thunks = only(own_values(&source));
    thunks.push("stale", add(&result, 1)).push("collective", collective(&source, &result)?);
    program.devices(replicas, 1);
    let (executable, mut all) = (program.build(thunks)?, Vec::new());
    for threads in [1, 3] {
        let mut runner = executable.runner(&pool(threads))?;
        for _ in 0..3 {
            runner.run()?;
            all.push(results(&runner));
        }
    }
    all.dedup();
    assert_eq!(all.len(), 1);
    Ok(all.remove(0))
}

#[test]
fn eight_devices_reduce_on_one_thread() {
    let sums = exchange(8, [2, 2], |x, y| thunk::all_reduce(everyone(), Reduction::Sum, x, y));
    assert_eq!(sums.unwrap(), [[2800, 2808]; 8]);
    assert_eq!(exchange(1, [2, 2], |x, y| thunk::all_reduce(everyone(), Reduction::Product, x, y)).unwrap(), [[0, 1]]);
}

#[test]
fn a_large_reduction_is_split_between_the_ranks() {
    const LEN: usize = 10_007;
    let sums = exchange(3, [LEN, LEN], |x, y| thunk::all_reduce(everyone(), Reduction::Sum, x, y)).unwrap();
    assert!(sums.iter().all(|sum| sum.iter().copied().eq((0..LEN as i32).map(|index| 300 + 3 * index))));
}

#[test]
fn ranks_follow_the_order_of_their_group() {
    let groups = || Groups::new(GroupMode::CrossReplica, &[[2, 0], [1, 3]]).unwrap();
    let gathered = exchange(4, [1, 2], |x, y| thunk::all_gather(groups(), x, y));
    assert_eq!(gathered.unwrap(), [[200, 0], [100, 300], [200, 0], [100, 300]]);
    let scattered = exchange(4, [2, 1], |x, y| thunk::reduce_scatter(groups(), Reduction::Maximum, x, y));
    assert_eq!(scattered.unwrap(), [[201], [300], [200], [301]]);
    let transposed = exchange(4, [2, 2], |x, y| thunk::all_to_all(groups(), x, y));
    assert_eq!(transposed.unwrap(), [[201, 1], [100, 300], [200, 0], [101, 301]]);
}

#[test]
fn devices_that_receive_nothing_get_zeros() {
    let permuted =
        exchange(4, [2, 2], |x, y| thunk::collective_permute(GroupMode::CrossReplica, &[(1, 0), (1, 2), (3, 3)], x, y));
    assert_eq!(permuted.unwrap(), [[100, 101], [0, 0], [100, 101], [300, 301]]);
    let broadcast =
        exchange(3, [2, 2], |x, y| thunk::collective_broadcast(Groups::new(GroupMode::CrossReplica, &[[2, 1]])?, x, y));
    assert_eq!(broadcast.unwrap(), [[0, 0], [200, 201], [200, 201]]);
}

#[test]
fn collectives_agree_with_their_definitions_on_random_groups() {
    let cases = (1..5_usize, 1..4_usize, 0..6_usize).prop_flat_map(|(ranks, groups, part)| {
        (Just(ranks), Just(part), Just((0..(ranks * groups) as u32).collect::<Vec<_>>()).prop_shuffle())
    });
    seeded(8, cases, |(ranks, part, order)| {
        let (lists, len): (Vec<_>, _) = (order.chunks(ranks).collect(), ranks * part);
        let groups = || Groups::new(GroupMode::CrossReplica, &lists).unwrap();
        let reduced =
            exchange(order.len(), [len, len], |x, y| thunk::all_reduce(groups(), Reduction::Xor, x, y)).unwrap();
        let gathered = exchange(order.len(), [len, len * ranks], |x, y| thunk::all_gather(groups(), x, y)).unwrap();
        let scattered =
            exchange(order.len(), [len, part], |x, y| thunk::reduce_scatter(groups(), Reduction::Xor, x, y)).unwrap();
        let transposed = exchange(order.len(), [len, len], |x, y| thunk::all_to_all(groups(), x, y)).unwrap();
        for (position, &replica) in order.iter().enumerate() {
            let (group, replica, own) = (lists[position / ranks], replica as usize, position % ranks * part..);
            let sources: Vec<Vec<i32>> =
                group.iter().map(|&member| (100 * member as i32..).take(len).collect()).collect();
            let total: Vec<_> =
                (0..len).map(|index| sources.iter().fold(0, |total, source| total ^ source[index])).collect();
            assert_eq!((&reduced[replica], &gathered[replica]), (&total, &sources.concat()));
            assert_eq!(scattered[replica], total[own.clone()][..part]);
            assert!(transposed[replica].iter().eq(sources.iter().flat_map(|source| &source[own.clone()][..part])));
        }
    });
}

#[test]
fn every_group_mode_picks_its_participants() {
    let assignment = DeviceAssignment::new(&[[10, 11], [20, 21], [30, 31]]).unwrap();
    let members = |channel, global, groups: &[&[u32]]| {
        Groups::new(GroupMode::of(channel, global)?, groups)?.members(&assignment, 21)
    };
    assert_eq!(members(false, None, &[]).unwrap().unwrap(), [11, 21, 31]);
    assert_eq!(members(false, Some(false), &[&[2, 1], &[0]]).unwrap().unwrap(), [31, 21]);
    assert_eq!(members(true, None, &[]).unwrap().unwrap(), [20, 21]);
    assert_eq!(members(true, Some(false), &[&[1, 0], &[2]]).unwrap().unwrap(), [20, 21, 10, 11]);
    assert_eq!(members(true, Some(true), &[&[3, 4], &[0, 1]]).unwrap().unwrap(), [21, 30]);
    assert_eq!(members(false, None, &[&[0, 2]]).unwrap(), None);
    refused(members(false, Some(true), &[]), "needs a channel");
    refused(members(true, Some(true), &[]), "must list its groups");
    refused(members(false, None, &[&[1], &[1]]), "1 appears twice");
    refused(members(true, None, &[&[1, 2]]), "partition 2, but there are 2");
}

#[test]
fn collectives_are_checked() {
    let some = || Groups::new(GroupMode::CrossReplica, &[[0, 1]]);
    refused(
        exchange(3, [2, 2], |x, y| thunk::all_reduce(some()?, Reduction::Sum, x, y)),
        "collective: device 2 is in none",
    );
    refused(exchange(2, [2, 3], |x, y| thunk::all_reduce(everyone(), Reduction::Sum, x, y)), "must be i32[2]");
    refused(exchange(2, [2, 3], |x, y| thunk::all_gather(everyone(), x, y)), "does not fit a group of 2");
    refused(exchange(2, [3, 3], |x, y| thunk::all_to_all(everyone(), x, y)), "does not fit a group of 2");
    let permute = |pairs| exchange(3, [1, 1], |x, y| thunk::collective_permute(GroupMode::CrossReplica, pairs, x, y));
    refused(permute(&[(0, 2), (1, 2)]), "have the target 2");
    refused(permute(&[(0, 3)]), "out of range");
    let complex = builder().temporary(shape::<Complex32>(&[2]));
    refused(thunk::all_reduce(everyone(), Reduction::Minimum, &complex, &complex), "cannot reduce complex64");
}

#[test]
fn floats_are_folded_in_rank_order_in_place_and_keep_nan() {
    const VALUES: [[f32; 2]; 3] = [[1e8, 1.], [1., f32::NAN], [-1e8, 2.]];
    for (reduction, first) in [(Reduction::Sum, 0.), (Reduction::Minimum, -1e8), (Reduction::Maximum, 1e8)] {
        let mut program = builder();
        let x = program.output("x", shape::<f32>(&[2]));
        let mut thunks = only(handler(&[], &[&x], |mut context| {
            let values = VALUES[context.device().replica()];
            context.buffers().1.get(0)?.copy_from_slice(&values);
            Ok(Step::Done)
        }));
        thunks.push("reduce", thunk::all_reduce(everyone(), reduction, &x, &x).unwrap());
        program.devices(3, 1);
        let mut runner = runner(program, thunks, 2);
        runner.run().unwrap();
        assert!(
            (0..3).map(|device| runner.output_on::<f32>(device, 0).unwrap()).all(|x| x[0] == first && x[1].is_nan())
        );
    }
}

/// What two replicas make of 301 copies of their own value, which is more than whole vectors.
fn reduced<T: Element>(element: ElementType, reduction: Reduction, values: [T; 2], options: RunnerOptions) -> Vec<T> {
    let mut program = builder();
    let x = program.output("x", Shape::new(element, &[301]).unwrap());
    let mut thunks = only(handler(&[], &[&x], move |mut context| {
        let value = values[context.device().replica()];
        context.buffers().1.get(0)?.fill(value);
        Ok(Step::Done)
    }));
    thunks.push("reduce", thunk::all_reduce(everyone(), reduction, &x, &x).unwrap());
    program.devices(2, 1);
    let mut runner = program.build(thunks).unwrap().runner_with(&pool(1), options).unwrap();
    runner.run().unwrap();
    runner.output(0).unwrap().to_vec()
}

#[test]
fn every_reduction_takes_every_type_that_it_should() {
    use Reduction::*;
    fn check<T: Element + PartialEq + Debug>(element: ElementType, values: [T; 2], expected: &[T]) {
        for (reduction, &expected) in [Sum, Product, Minimum, Maximum, And, Or, Xor].into_iter().zip(expected) {
            let found = reduced(element, reduction, values, RunnerOptions::new());
            assert_eq!(found, [expected; 301], "{reduction:?} of {element}");
        }
    }
    macro_rules! each {
        ($($rust:ty),* => $values:expr, $expected:expr) => {$(check::<$rust>(<$rust>::TYPE, $values, &$expected);)*};
    }
    each!(i8, i16, i32, i64 => [-6, 3], [-3, -18, -6, 3, 2, -5, -7]);
    each!(u8, u16, u32, u64 => [!0, 3], [2, !2, 3, !0, 3, !0, !3]);
    each!(f32, f64 => [-1.5, 4.], [2.5, -6., -1.5, 4.]);
    each!(f16 => [-1.5, 4.].map(f16::from_f32), [2.5, -6., -1.5, 4.].map(f16::from_f32));
    each!(bf16 => [-1.5, 4.].map(bf16::from_f32), [2.5, -6., -1.5, 4.].map(bf16::from_f32));
    let complex = Complex32::new;
    each!(Complex32 => [complex(1., 2.), complex(3., -1.)], [complex(4., 1.), complex(5., 5.)]);
    check(ElementType::Bool, [2_u8, 4], &[1, 1, 1, 1, 1, 1, 0]);
    check(ElementType::Bool, [0_u8, 4], &[1, 0, 0, 1, 0, 1, 1]);
}

/// Runs the first device, and gives it its own bytes as everyone's, at an odd address.
#[derive(Default)]
struct Mirror(Vec<u8>);

impl Communicator for Mirror {
    fn local_devices(&self, _: &DeviceAssignment) -> Result<Vec<u32>, Error> {
        Ok(vec![0])
    }

    fn connect(&self, _: &Route) -> Result<Box<dyn Exchange>, Error> {
        Ok(Box::new(Self::default()))
    }
}

impl Exchange for Mirror {
    fn start(&mut self, offered: &[u8]) -> Result<(), RunError> {
        self.0 = [&[0], offered].concat();
        Ok(())
    }

    fn advance(&mut self, _: &ThunkContext<'_>) -> Result<Step, RunError> {
        Ok(Step::Done)
    }

    fn received(&self, _: usize) -> &[u8] {
        &self.0[1..]
    }

    fn abandon(&mut self) {}
}

#[test]
fn a_transport_s_bytes_need_not_be_aligned() {
    let options = RunnerOptions::new().communicator(Mirror::default());
    assert_eq!(reduced(ElementType::F64, Reduction::Sum, [1.5, 0.], options), [3.; 301]);
}

#[test]
fn independent_collectives_are_joined_by_a_scheduling_edge_and_repeat_in_a_loop() {
    let (mut program, mut body) = (builder(), ThunkSequence::new());
    let x = program.output("x", shape::<i32>(&[2]));
    for (index, pairs) in [[(0, 1), (1, 2), (2, 0)], [(1, 0), (2, 1), (0, 2)]].iter().enumerate() {
        let half = x.elements(index..index + 1).unwrap();
        body.push("rotate", thunk::collective_permute(GroupMode::CrossReplica, pairs, &half, &half).unwrap());
    }
    assert_eq!(ExecutionGraph::new(&body).unwrap().predecessors(1)[0].kind(), EdgeKind::Scheduling);
    let mut thunks = only(own_values(&x));
    thunks.push(
        "repeat",
        thunk::while_loop(&program.temporary(predicate()), ThunkSequence::new(), body, Some(1_000)).unwrap(),
    );
    program.devices(3, 1);
    let mut runner = runner(program, thunks, 3);
    runner.run().unwrap();
    assert_eq!(results(&runner), [[200, 101], [0, 201], [100, 1]]);
}

#[test]
fn a_device_that_fails_or_never_arrives_ends_the_run_and_the_next_one_works() {
    let (mut program, fails) = (builder(), Arc::new(AtomicBool::new(true)));
    let (skips, x) = (program.input("skips", shape::<i32>(&[])), program.output("x", shape::<i32>(&[1])));
    let (joins, failing) = (program.temporary(predicate()), fails.clone());
    let mut thunks = only(own_values(&x));
    let decide = handler(&[&skips], &[&joins], move |mut context| {
        let (replica, (reads, mut writes)) = (context.device().replica() as i32, context.buffers());
        writes.get::<u8>(0)?[0] = u8::from(reads.get::<i32>(0)?[0] != replica);
        if replica == 2 && failing.load(Relaxed) { Err(RunError::new("device 2 broke")) } else { Ok(Step::Done) }
    });
    let reduce = only(thunk::all_reduce(everyone(), Reduction::Sum, &x, &x).unwrap());
    thunks
        .push("decide", decide)
        .push("maybe", thunk::conditional(&joins, vec![reduce, ThunkSequence::new()]).unwrap());
    program.devices(3, 1);
    let mut runner = runner(program, thunks, 2);
    runner.set_options(RunOptions::default().keep_going(true));

    runner.input_mut(0).unwrap()[0] = -1;
    refused(runner.run(), "device 2 broke");
    fails.store(false, Relaxed);
    runner.input_mut(0).unwrap()[0] = 1;
    refused(runner.run(), "op: the devices parted ways: device 0 waits in this collective for device 1");
    runner.input_mut(0).unwrap()[0] = -1;
    runner.run().unwrap();
    assert_eq!(results(&runner), [[300]; 3]);
}

/// On each of `trips[replica]` trips, a replica joins the sum of the pair that is named by `pairs[replica]`. Pair `p`
/// is replicas `p` and `p + 1`, round a ring of three, and pair 3 is everyone.
pub fn ring() -> thunkrt::Executable {
    let mut program = builder();
    let [trips, pairs] = ["trips", "pairs"].map(|name| program.input(name, shape::<i32>(&[3])));
    let (x, more) = (program.output("x", shape::<i32>(&[1])), program.temporary(predicate()));
    let [left, pair] = [(); 2].map(|()| program.temporary(shape::<i32>(&[])));
    let own = |from: &Buffer, to: &Buffer| {
        handler(&[from], &[to], |mut context| {
            let (replica, (reads, mut writes)) = (context.device().replica(), context.buffers());
            writes.get::<i32>(0)?[0] = reads.get::<i32>(0)?[replica];
            Ok(Step::Done)
        })
    };
    let groups: [&[&[u32]]; 4] = [&[&[0, 1], &[2]], &[&[1, 2], &[0]], &[&[2, 0], &[1]], &[]];
    let branches = groups.iter().enumerate().map(|(number, groups)| {
        let (groups, mut branch) = (Groups::new(GroupMode::CrossReplica, groups).unwrap(), ThunkSequence::new());
        branch.push(format!("sum {number}").as_str(), thunk::all_reduce(groups, Reduction::Sum, &x, &x).unwrap());
        branch
    });
    let mut body = only(thunk::conditional(&pair, branches.collect()).unwrap());
    body.push("count", add(&left, -1));
    let test = compute(&[&left], &[&more], |reads, mut writes| {
        writes.get::<u8>(0)?[0] = u8::from(reads.get::<i32>(0)?[0] > 0);
        Ok(())
    });
    let mut thunks = only(own_values(&x));
    thunks.push("trips", own(&trips, &left)).push("pair", own(&pairs, &pair));
    thunks.push("loop", thunk::while_loop(&more, only(test), body, None).unwrap());
    program.devices(3, 1);
    program.build(thunks).unwrap()
}

#[test]
fn devices_that_part_ways_are_named_and_the_next_run_works() {
    let cases = [
        ([3, 2, 2], [3, 3, 3], "sum 3: the devices parted ways: device 0 waits in this collective for devices 1, 2"),
        ([0, 1, 1], [3, 3, 3], "sum 3: the devices parted ways: device 1 waits in this collective for device 0"),
        // No device ever finishes in these two.
        ([1, 1, 1], [3, 0, 3], "sum 3: the devices parted ways: device 0 waits in this collective for device 1"),
        ([1, 1, 1], [0, 1, 2], "sum 0: the devices parted ways: device 0 waits in this collective for device 1"),
    ];
    for (threads, mode) in [(1, Mode::Auto), (3, Mode::Plain), (3, Mode::Graph)] {
        let mut runner = ring().runner(&pool(threads)).unwrap();
        runner.set_options(RunOptions::new().mode(mode));
        for (trips, pairs, message) in cases.into_iter().cycle().take(40) {
            runner.set_inputs(&[tensor(&[3], &trips), tensor(&[3], &pairs)]).unwrap();
            refused(runner.run(), message);
            let result;
            (runner, result) = block_on(runner.start());
            refused(result, message);

            runner.set_inputs(&[tensor(&[3], &[2; 3]), tensor(&[3], &[3; 3])]).unwrap();
            runner.run().unwrap();
            assert_eq!(results(&runner), [[900]; 3]);
        }
    }
}

#[test]
fn a_device_that_waits_for_the_host_has_not_parted_ways() {
    let mut program = builder();
    let x = [program.output("x", shape::<i32>(&[1]))];
    let mut thunks = only(thunk::infeed(&x));
    thunks.push("sum", thunk::all_reduce(everyone(), Reduction::Sum, &x[0], &x[0]).unwrap());
    program.devices(2, 1);
    let mut runner = runner(program, thunks, 1);
    let [mut early, mut late] = [0, 1].map(|device| runner.infeed(device).unwrap());
    assert!(early.try_send(&[1]).unwrap());
    let mut run = runner.start();
    assert!(Pin::new(&mut run).poll(&mut Context::from_waker(Waker::noop())).is_pending());
    assert!(late.try_send(&[2]).unwrap());
    let (runner, result) = block_on(run);
    result.unwrap();
    assert_eq!(results(&runner), [[3]; 2]);
}

#[cfg(feature = "compiler")]
#[test]
fn stablehlo_collectives_and_ids_run_on_every_device() {
    let text = r#"module attributes {mhlo.num_replicas = 2 : i32, mhlo.num_partitions = 2 : i32} {
      func.func @main(%x: tensor<1xi32> {tf.aliasing_output = 1 : i32}) -> (tensor<2xi32>, tensor<1xi32>) {
        %r = stablehlo.replica_id : tensor<ui32>
        %p = stablehlo.partition_id : tensor<ui32>
        %twice = stablehlo.add %r, %r : tensor<ui32>
        %id = stablehlo.add %twice, %p : tensor<ui32>
        %signed = stablehlo.convert %id : (tensor<ui32>) -> tensor<i32>
        %vector = stablehlo.reshape %signed : (tensor<i32>) -> tensor<1xi32>
        %own = stablehlo.add %vector, %x : tensor<1xi32>
        %all = "stablehlo.all_gather"(%own) {all_gather_dim = 0 : i64, replica_groups = dense<[[1, 0]]> : tensor<1x2xi64>}
            : (tensor<1xi32>) -> tensor<2xi32>
        %sum = "stablehlo.all_reduce"(%own) ({
          ^bb0(%a: tensor<i32>, %b: tensor<i32>):
            %c = stablehlo.add %a, %b : tensor<i32>
            stablehlo.return %c : tensor<i32>
        }) {replica_groups = dense<[[0, 3], [1, 2]]> : tensor<2x2xi64>, use_global_device_ids,
            channel_handle = #stablehlo.channel_handle<handle = 1, type = 0>} : (tensor<1xi32>) -> tensor<1xi32>
        return %all, %sum : tensor<2xi32>, tensor<1xi32>
      }
    }"#;
    let mut runner = thunkrt::Executable::from_bytes(text.as_bytes()).unwrap().runner(&pool(2)).unwrap();
    runner.input_mut(0).unwrap()[0] = 10;
    runner.run().unwrap();
    assert_eq!(results(&runner), [[12, 10], [13, 11], [12, 10], [13, 11]]);
    runner.run().unwrap();
    assert_eq!([0, 3].map(|device| runner.output_on::<i32>(device, 1).unwrap()[0]), [49; 2]);
}
