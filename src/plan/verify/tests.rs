use std::sync::Arc;

use super::budget::{BASE_STEPS, STEPS_PER_ACCESS};
use super::{Verifier, verify};
use crate::diagnostic::Diagnostic;
use crate::ops::{Devices, FftKind, LibraryOp, LinalgOp};
use crate::plan::*;
use crate::tensor::ElementType::{Bool, F32, I32};
use crate::tensor::{Allocation, AllocationKind, BinaryOp, Scalar, Shape, Slice, Tensor};

const INPUT: BufferId = BufferId(0);
const TEMPORARY: BufferId = BufferId(1);
const CONSTANT: BufferId = BufferId(2);
const MISALIGNED: BufferId = BufferId(3);

fn steps(work: Work) -> Vec<Step> {
    vec![Step { work, origin: Origin::default() }]
}

/// Each allocation holds 16 `f32`.
fn plan(work: Work) -> Plan {
    let constant = AllocationKind::Constant(Arc::new(Tensor::from_slice(&[16], &[0_f32; 16]).unwrap()));
    let kinds = [AllocationKind::Parameter, AllocationKind::Temporary, constant];
    Plan {
        name: String::new(),
        signature: Signature::default(),
        allocations: kinds.map(|kind| Allocation::new(64, kind)).into(),
        buffers: vec![Slice::new(0, 0, 64), Slice::new(1, 0, 64), Slice::new(2, 0, 64), Slice::new(1, 2, 62)],
        steps: steps(work),
        devices: Devices::default(),
    }
}

#[track_caller]
fn assert_refused(work: Work, reason: &str) {
    let message = verify(&plan(work)).unwrap_err().message;
    assert!(message.contains(reason), "{message}");
}

fn view(buffer: BufferId, offset: usize, strides: &[i64]) -> View {
    View { buffer, shape: Shape::new(F32, &[2, 2]).unwrap(), offset, strides: strides.into() }
}

fn access(slot: usize, offset: i64, strides: &[i64]) -> Access {
    Access { slot, position: Affine { offset, strides: strides.into() }, indirect: Vec::new() }
}

/// Doubles a 4×2 block of the temporary in place, after `change` has had its way. Node 0 is a spare index.
fn nest(change: impl FnOnce(&mut Nest)) -> Work {
    let node = |element, expr| Node { element, expr };
    let mut nest = Nest {
        extents: [4, 2][..].into(),
        ordered: 0,
        nodes: vec![
            node(I32, Expr::Load(access(0, 0, &[1, 0]))),
            node(F32, Expr::Load(access(1, 0, &[4, 1]))),
            node(F32, Expr::Binary(BinaryOp::Add, NodeId(1), NodeId(1))),
        ],
        stores: vec![Store { target: access(1, 0, &[4, 1]), value: NodeId(2), mode: StoreMode::Assign }],
    };
    change(&mut nest);
    Work::Nest { nest, buffers: vec![INPUT, TEMPORARY] }
}

#[test]
fn views_stay_inside_writable_aligned_buffers_and_apart() {
    let copy = |target| Work::Copy { source: view(TEMPORARY, 0, &[4, 1]), target };
    let interleaved = Work::Copy { source: view(TEMPORARY, 0, &[6, 1]), target: view(TEMPORARY, 2, &[2, 1]) };
    assert_eq!(verify(&plan(interleaved)), Ok(()));
    assert_refused(copy(view(TEMPORARY, 2, &[4, 1])), "must be dense");
    assert_refused(copy(View::dense(TEMPORARY, Shape::new(F32, &[0]).unwrap())), "must be f32[2,2], not f32[0]");
    assert_refused(copy(view(TEMPORARY, 5, &[2, 1])), "buffers 1 and 0 overlap");
    assert_refused(copy(view(TEMPORARY, 8, &[1, 1])), "which overlap");
    assert_refused(copy(view(TEMPORARY, 13, &[2, 1])), "outside the 64 bytes");
    assert_refused(copy(view(TEMPORARY, usize::MAX, &[2, 1])), "outside the 64 bytes");
    assert_refused(copy(view(TEMPORARY, 12, &[-2, 1])), "not strides");
    assert_refused(copy(view(TEMPORARY, 12, &[1])), "not strides");
    assert_refused(copy(view(MISALIGNED, 8, &[2, 1])), "misaligned");
    assert_refused(copy(view(INPUT, 0, &[2, 1])), "read-only");
    assert_refused(copy(view(CONSTANT, 0, &[2, 1])), "read-only");
    assert_refused(copy(view(BufferId(9), 0, &[2, 1])), "no buffer 9");

    let mut donated = plan(copy(view(INPUT, 0, &[2, 1])));
    donated.signature.results.push(Port {
        name: None,
        shape: Shape::new(F32, &[16]).unwrap(),
        allocation: 0,
        fed_by: None,
    });
    assert_eq!(verify(&donated), Ok(()));
    donated.buffers[2] = Slice::new(2, usize::MAX, 2);
    assert!(verify(&donated).unwrap_err().message.contains("outside allocation 2"));
}

#[test]
fn library_calls_keep_their_shape_rules() {
    let dense = |buffer, offset, element, dims: &[usize]| View {
        offset,
        ..View::dense(buffer, Shape::new(element, dims).unwrap())
    };
    let cholesky = |operand: View, rows| {
        let results = vec![dense(TEMPORARY, 0, F32, &[rows, 2]), dense(TEMPORARY, 8, I32, &[])];
        Work::library(LibraryOp::Linalg(LinalgOp::Cholesky { lower: true }), vec![operand], results)
    };
    let matrix = || view(INPUT, 0, &[2, 1]);
    assert_eq!(verify(&plan(cholesky(matrix(), 2))), Ok(()));
    assert_refused(cholesky(matrix(), 1), "this cholesky is invalid: the results should be (f32[2,2], i32[])");
    assert_refused(cholesky(view(INPUT, 0, &[0, 1]), 2), "must be dense");
    assert_refused(Work::library(LibraryOp::TopK, Vec::new(), Vec::new()), "one operand");
    let fft = LibraryOp::Fft { kind: FftKind::RealToComplex, lengths: [2][..].into() };
    assert_refused(Work::library(fft, vec![matrix()], vec![view(TEMPORARY, 0, &[2, 1])]), "must be complex64[2,2]");
}

#[test]
fn nests_are_well_formed() {
    assert_eq!(verify(&plan(nest(|_| {}))), Ok(()));
    assert_refused(nest(|nest| nest.extents[0] = 0), "no box");
    assert_refused(nest(|nest| nest.nodes.swap(1, 2)), "before an operand");
    assert_refused(nest(|nest| nest.nodes[1].element = I32), "node 2 is not well formed");
    assert_refused(nest(|nest| nest.nodes[0].expr = Expr::Load(access(0, 0, &[1]))), "node 0 is not well formed");
    assert_refused(nest(|nest| nest.stores[0].value = NodeId(3)), "store 0 is not well formed");
    let subtract = StoreMode::Reduce { op: BinaryOp::Subtract, initial: Scalar::zero(F32) };
    assert_refused(nest(|nest| nest.stores[0].mode = subtract), "store 0 is not well formed");
    assert_refused(nest(|nest| nest.stores[0].target.slot = 2), "no buffer in slot 2");
    assert_refused(nest(|nest| nest.stores[0].target.slot = 0), "read-only");
    assert_refused(nest(|nest| nest.stores[0].target.position.offset = -1), "outside");
    let indirect = |max| vec![Indirect { index: NodeId(0), max, stride: 1 }];
    assert_refused(nest(|nest| nest.stores[0].target.indirect = indirect(3)), "outside");
    assert_refused(nest(|nest| nest.stores[0].target.indirect = indirect(2)), "scatters");
}

#[test]
fn points_that_may_run_at_once_do_not_meet() {
    let storing = |ordered, offset, strides: &[i64]| {
        nest(|nest| (nest.ordered, nest.stores[0].target) = (ordered, access(1, offset, strides)))
    };
    assert_eq!(verify(&plan(storing(0, 2, &[4, 1]))), Ok(()));
    assert_refused(storing(0, 1, &[4, 1]), "what another writes");
    assert_refused(storing(0, 12, &[-4, 1]), "what another writes");
    assert_eq!(verify(&plan(storing(1, 12, &[-4, 1]))), Ok(()));
    assert_refused(storing(0, 2, &[4, 0]), "write one element");
    assert_eq!(verify(&plan(storing(1, 2, &[0, 1]))), Ok(()));
}

#[test]
fn control_flow_is_well_formed_and_bounded() {
    let selector = |element| View::dense(INPUT, Shape::scalar(element));
    assert_refused(
        Work::Conditional { selector: selector(F32), branches: vec![Vec::new()] },
        "selector cannot be f32[]",
    );
    assert_refused(Work::Conditional { selector: selector(Bool), branches: vec![Vec::new()] }, "from 1 branches");
    assert_refused(Work::Conditional { selector: selector(I32), branches: Vec::new() }, "from 0 branches");
    let test = LoopTest::Condition { steps: Vec::new(), flag: selector(I32) };
    assert_refused(Work::While(Box::new(While { test, body: Vec::new() })), "flag cannot be i32[]");
    assert_refused(Work::Rows(Rows { count: 0, nests: Vec::new() }), "do not keep to their rows");
    let region = |work, locals| Work::Region(Region { steps: steps(work), locals });
    assert_refused(region(region(nest(|_| {}), Vec::new()), Vec::new()), "or another region");
    assert_refused(region(nest(|_| {}), vec![INPUT]), "no temporary");
    let repeat = |work, _| {
        Work::While(Box::new(While { test: LoopTest::Counted { trips: 1, counter: None }, body: steps(work) }))
    };
    assert_refused((0..250).fold(nest(|_| {}), repeat), "nest too deep");
}

/// Verifies steps on `count` buffers of `len` floats that lie side by side, and returns the work that it took.
fn steps_spent(works: Vec<Work>, count: usize, len: usize) -> (Result<(), Diagnostic>, u64) {
    let plan = Plan {
        allocations: vec![Allocation::new(4 * count * len, AllocationKind::Temporary)],
        buffers: (0..count).map(|number| Slice::new(0, 4 * number * len, 4 * len)).collect(),
        steps: works.into_iter().flat_map(steps).collect(),
        ..plan(nest(|_| {}))
    };
    let verifier = Verifier::new(&plan).unwrap();
    (verifier.sequence(&plan.steps, 0, false), verifier.budget.spent())
}

/// A nest of one axis that stores each load back where it came from.
fn storing_back(extent: usize, accesses: impl Iterator<Item = Access>) -> Nest {
    let mut nest = Nest { extents: [extent][..].into(), ..Nest::default() };
    for (id, target) in (0..).zip(accesses) {
        nest.nodes.push(Node { element: F32, expr: Expr::Load(target.clone()) });
        nest.stores.push(Store { target, value: NodeId(id), mode: StoreMode::Assign });
    }
    nest
}

#[test]
fn the_work_on_a_wide_step_grows_with_its_width() {
    fn buffers(count: usize) -> impl Iterator<Item = BufferId> {
        (0..count as u32).map(BufferId)
    }
    let wide_nest = |count| {
        let nest = storing_back(4, (0..count).map(|slot| access(slot, 0, &[1])));
        Work::Nest { nest, buffers: buffers(count).collect() }
    };
    let wide_sort = |count| {
        let operands = buffers(count).map(|buffer| view(buffer, 0, &[2, 1])).collect();
        let order = SortOrder::Key { descending: false };
        Work::Sort(Box::new(Sort { operands, dimension: 0, stable: true, order }))
    };
    let wide_rows = |count| {
        let nests = buffers(count).map(|buffer| (storing_back(4, [access(0, 0, &[1])].into_iter()), vec![buffer]));
        Work::Rows(Rows { count: 4, nests: nests.collect() })
    };
    let kinds: [fn(usize) -> Work; 3] = [wide_nest, wide_sort, wide_rows];
    for (kind, count) in kinds.into_iter().flat_map(|kind| [(kind, 100), (kind, 10_000)]) {
        let (outcome, spent) = steps_spent(vec![kind(count)], count, 4);
        assert_eq!(outcome, Ok(()));
        assert!((count as u64..32 * count as u64).contains(&spent), "{spent} steps for {count} buffers");
    }
}

#[test]
fn a_plan_that_is_hard_to_prove_is_refused_within_its_budget() {
    // Each store fills one column of a matrix, so every pair of them has to be compared.
    let columns = |count: usize| {
        let nest = storing_back(4, (0..count as i64).map(|column| access(0, column, &[count as i64])));
        (vec![Work::Nest { nest, buffers: vec![BufferId(0)] }], 4 * count, 2 * count)
    };
    // Even elements are read and odd ones written, at different strides, so the search tries every point.
    let odd_from_even = |count: usize| {
        let mut nest = storing_back(50_000, [access(0, 0, &[2])].into_iter());
        nest.stores[0].target = access(0, 1, &[4]);
        (vec![Work::Nest { nest, buffers: vec![BufferId(0)] }; count], 200_000, 2 * count)
    };
    for (works, len, _) in [columns(64), odd_from_even(1)] {
        assert_eq!(steps_spent(works, 1, len).0, Ok(()));
    }
    for (works, len, accesses) in [columns(2_000), odd_from_even(2_000)] {
        let (outcome, spent) = steps_spent(works, 1, len);
        assert!(outcome.unwrap_err().message.contains("too intricately"));
        assert!(spent <= BASE_STEPS + (STEPS_PER_ACCESS + 1) * accesses as u64, "{spent}");
    }
}
