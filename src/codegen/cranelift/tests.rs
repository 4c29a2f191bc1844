//! Regions that a saved plan can hold, though the compiler is not known to make them.

use thunkrt_kernels::Isa;

use super::{Holding, Machine, compile_holding};
use crate::codegen::link::region::Exit;
use crate::codegen::link::region::layout::Layout;
use crate::codegen::native::CodeTarget;
use crate::codegen::{CodeSource, Linker, Memory, Parts, Tier};
use crate::ops::Devices;
use crate::plan::*;
use crate::tensor::ElementType::{self, F32, I32, U8, U64};
use crate::tensor::{Allocation, AllocationKind, BinaryOp, Scalar, Slice};

const BUFFER_BYTES: usize = 16;

fn linker(plan: &Plan) -> Linker<'_> {
    Linker::with_code(plan, Isa::current(), CodeSource::host(Isa::current(), usize::MAX), Parts::all())
}

/// Runs nests as one region over three buffers that lie end to end and start as zeros, and returns their bytes.
fn run(nests: &[Nest]) -> Vec<u8> {
    let step = |work| Step { work, origin: Origin::default() };
    let on_buffers = |nest: &Nest| step(Work::Nest { nest: nest.clone(), buffers: (0..3).map(BufferId).collect() });
    let region = Region { steps: nests.iter().map(on_buffers).collect(), locals: Vec::new() };
    let plan = Plan {
        name: String::new(),
        signature: Signature::default(),
        allocations: vec![Allocation::new(3 * BUFFER_BYTES, AllocationKind::Temporary)],
        buffers: (0..3).map(|number| Slice::new(0, number * BUFFER_BYTES, BUFFER_BYTES)).collect(),
        steps: vec![step(Work::Region(region.clone()))],
        devices: Devices::default(),
    };
    assert_eq!(verify(&plan), Ok(()));
    let mut linker = linker(&plan);
    let linked = linker.region(&region, &Origin::default()).unwrap();
    linker.finish().unwrap();

    let mut words = [0_u64; 3 * BUFFER_BYTES / 8];
    let mut scratch = vec![0_u8; linked.scratch().private + 64];
    let private = scratch.as_mut_ptr().wrapping_add(scratch.as_ptr().align_offset(64));
    let bases = [words.as_mut_ptr().cast::<u8>()];
    assert_eq!((linked.addresses[0].buffer, linked.scratch().shared), (BufferId(0), 0));
    // SAFETY: the linker has finished, and the allocation and the scratch space are ours and as large as planned.
    let exit = unsafe { linked.run(Memory { buffers: bases.as_ptr(), shared: private, private }, &|| false) };
    assert_eq!(exit, Exit::Done);
    bytemuck::cast_slice(&words).to_vec()
}

/// Stores a value at each of `points` points. Node 0 is the index of the last `element` of a buffer.
fn assign(points: usize, element: ElementType, expr: Expr, target: Access) -> Nest {
    let last = Scalar::from_integer(I32, (BUFFER_BYTES / element.size() - 1) as i128);
    Nest {
        extents: [points][..].into(),
        ordered: 0,
        nodes: vec![Node { element: I32, expr: Expr::Constant(last) }, Node { element, expr }],
        stores: vec![Store { target, value: NodeId(1), mode: StoreMode::Assign }],
    }
}

#[test]
fn an_index_that_folds_may_reach_a_buffer_in_registers_as_another_type() {
    let each = |slot| Access { slot, position: Affine { offset: 0, strides: [1][..].into() }, indirect: Vec::new() };
    for element in [I32, U8, U64] {
        let size = element.size();
        let index = Indirect { index: NodeId(0), max: BUFFER_BYTES / size - 1, stride: 1 };
        let last = Access { indirect: vec![index], ..each(0) };
        let found = run(&[
            assign(4, F32, Expr::Constant(Scalar::from_float(F32, 0.1)), each(0)),
            assign(1, element, Expr::Load(last.clone()), each(1)),
            assign(1, element, Expr::Constant(Scalar::from_integer(element, 7)), last),
            assign(4, F32, Expr::Load(each(0)), each(2)),
        ]);

        let filled = 0.1_f32.to_le_bytes().repeat(4);
        let (kept, read) = filled.split_at(BUFFER_BYTES - size);
        let changed = [kept, &7_u64.to_le_bytes()[..size]].concat();
        assert_eq!(found, [&changed, read, &vec![0; kept.len()], &changed].concat(), "{element}");
    }
}

#[test]
fn a_loop_whose_state_would_overflow_the_frame_is_still_native() {
    const WIDTH: usize = 2500;
    let operands = |k: usize| [(k + 1) % WIDTH, (3 * k + 2) % WIDTH];
    let step = |work| Step { work, origin: Origin::default() };
    let scalar = |slot| Access { slot, position: Affine::default(), indirect: Vec::new() };
    let exprs = [Expr::Load(scalar(0)), Expr::Load(scalar(1)), Expr::Binary(BinaryOp::Add, NodeId(0), NodeId(1))];
    let sum = Nest {
        nodes: exprs.map(|expr| Node { element: U64, expr }).into(),
        stores: vec![Store { target: scalar(2), value: NodeId(2), mode: StoreMode::Assign }],
        ..Nest::default()
    };
    let buffers = |k| operands(k).into_iter().chain([k]).map(|buffer| BufferId(buffer as u32)).collect();
    let body = (0..WIDTH).map(|k| step(Work::Nest { nest: sum.clone(), buffers: buffers(k) })).collect();
    let repeat = Work::While(Box::new(While { test: LoopTest::Counted { trips: 3, counter: None }, body }));
    let region = Region { steps: vec![step(repeat)], locals: Vec::new() };
    let plan = Plan {
        name: String::new(),
        signature: Signature::default(),
        allocations: vec![Allocation::new(8 * WIDTH, AllocationKind::Temporary)],
        buffers: (0..WIDTH).map(|number| Slice::new(0, 8 * number, 8)).collect(),
        steps: Vec::new(),
        devices: Devices::default(),
    };
    let mut linker = linker(&plan);
    let (isa, layout) = (Isa::current(), Layout::new((&plan).into(), &region.steps));
    let machine = Machine::of(CodeTarget { isa, vector_bytes: usize::MAX, is_host: true }).unwrap();
    assert!(compile_holding(machine, isa, &region, &layout, Holding::Everything).is_none());
    let native = linker.region(&region, &Origin::default()).unwrap();
    assert!(linker.finish().unwrap().steps.iter().all(|step| step.tier() == Tier::Generated));

    let mut words = Vec::from_iter(0..WIDTH as u64);
    let mut expected = words.clone();
    for k in (0..WIDTH).cycle().take(3 * WIDTH) {
        expected[k] = operands(k).into_iter().fold(0, |sum: u64, operand| sum.wrapping_add(expected[operand]));
    }
    let (bases, none) = ([words.as_mut_ptr().cast::<u8>()], std::ptr::null_mut());
    // SAFETY: the linker has finished, the one allocation is ours, and code that calls nothing needs no scratch space.
    let exit = unsafe { native.run(Memory { buffers: bases.as_ptr(), shared: none, private: none }, &|| false) };
    assert_eq!((exit, words), (Exit::Done, expected));
}
