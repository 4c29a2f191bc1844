//! What the random nests leave out: rounding, aliased slots, and predicates that are neither 0 nor 1.

use thunkrt_kernels::Isa;

use super::random::Random;
use super::{Guarded, run_linked};
use crate::ops::Signs;
use crate::plan::{Access, Affine, Expr, Nest, Node, NodeId, Store, StoreMode};
use crate::tensor::ElementType::{self, Bool, F32};
use crate::tensor::{BinaryOp, Scalar, UnaryOp};

fn access(slot: usize, stride: i64) -> Access {
    Access { slot, position: Affine { offset: 0, strides: [stride].into_iter().collect() }, indirect: Vec::new() }
}

fn assign(slot: usize, value: u32) -> Store {
    Store { target: access(slot, 1), value: NodeId(value), mode: StoreMode::Assign }
}

fn line(length: usize, element: ElementType, exprs: Vec<Expr>, stores: Vec<Store>) -> Nest {
    let nodes = exprs.into_iter().map(|expr| Node { element, expr }).collect();
    Nest { extents: [length].into_iter().collect(), ordered: 0, nodes, stores }
}

/// Checks the buffers that each back end leaves.
fn run<T: bytemuck::Pod>(nest: &Nest, inputs: &[Vec<T>], check: impl Fn(&[Vec<T>])) {
    for (isa, native) in [(Isa::Portable, false), (Isa::detect(), false), (Isa::detect(), true)] {
        let mut buffers: Vec<Guarded> = inputs.iter().map(|input| Guarded::new(size_of_val(&input[..]))).collect();
        buffers
            .iter_mut()
            .zip(inputs)
            .for_each(|(buffer, input)| buffer.bytes().copy_from_slice(bytemuck::cast_slice(input)));
        run_linked(nest, isa, native, &mut buffers, &mut Random(1));
        check(&buffers.iter_mut().map(|buffer| bytemuck::cast_slice(buffer.bytes()).to_vec()).collect::<Vec<_>>());
    }
}

#[test]
fn a_long_sum_stays_accurate() {
    const LENGTH: usize = 1_000_003;
    let mode = StoreMode::Reduce { op: BinaryOp::Add, initial: Scalar::zero(F32) };
    let nest =
        line(LENGTH, F32, vec![Expr::Load(access(0, 1))], vec![Store { target: access(1, 0), value: NodeId(0), mode }]);
    // Adding these one after another is wrong by 1%.
    run(&nest, &[vec![0.1_f32; LENGTH], vec![0.0]], |buffers| {
        assert!((buffers[1][0] / (0.1 * LENGTH as f32) - 1.0).abs() < 1e-5, "the sum is {}", buffers[1][0]);
    });
}

#[test]
fn every_point_is_rounded_alike() {
    for length in [5, 67, 20_011] {
        let exprs = vec![
            Expr::Load(access(0, 1)),
            Expr::Constant(Scalar::from_float(F32, 1.0)),
            Expr::MultiplyAdd(Signs::Subtract, NodeId(0), NodeId(0), NodeId(1)),
            Expr::Unary(UnaryOp::Tanh, NodeId(2)),
        ];
        run(&line(length, F32, exprs, vec![assign(0, 3)]), &[vec![1.000_123_f32; length]], |buffers| {
            assert!((buffers[0][0] - 2.46e-4).abs() < 1e-6 && buffers[0].iter().all(|&value| value == buffers[0][0]));
        });
    }
}

#[test]
fn loads_come_before_stores() {
    let nest =
        line(64, F32, vec![Expr::Load(access(0, 1)), Expr::Load(access(1, 1))], vec![assign(0, 1), assign(1, 0)]);
    run(&nest, &[vec![1_f32; 64], vec![2.0; 64]], |buffers| assert_eq!(buffers, [[2.0; 64], [1.0; 64]]));
}

#[test]
fn moving_an_f16_keeps_its_bits() {
    let signalling_nans: Vec<u16> = (0x7c01..0x7c41).collect();
    let mut nest = line(64, ElementType::F16, vec![Expr::Load(access(0, 1))], vec![assign(1, 0), assign(2, 1)]);
    nest.nodes.push(Node { element: ElementType::U16, expr: Expr::Bitcast(NodeId(0)) });
    run(&nest, &[signalling_nans.clone(), vec![0; 64], vec![0; 64]], |buffers| {
        assert!(buffers.iter().all(|buffer| *buffer == signalling_nans));
    });
}

#[test]
fn any_byte_but_zero_is_true() {
    let nest = line(256, Bool, vec![Expr::Load(access(0, 1))], vec![assign(1, 0)]);
    run(&nest, &[(0..=255).collect(), vec![7_u8; 256]], |buffers| {
        assert!(buffers[1].iter().enumerate().all(|(index, &byte)| byte == u8::from(index != 0)));
    });
}
