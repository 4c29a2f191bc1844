//! What the random nests leave out: rounding, aliased slots, and predicates that are neither 0 nor 1.

use half::f16;
use thunkrt_kernels::Isa;

use super::random::Random;
use super::{Guarded, back_ends, run_linked};
use crate::ops::Signs;
use crate::plan::{Access, Affine, Expr, Indirect, Nest, Node, NodeId, Store, StoreMode};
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
    let of_isa = |isa| back_ends(isa).map(move |native| (isa, native));
    for (isa, native) in [Isa::Portable, Isa::detect()].into_iter().flat_map(of_isa) {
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

#[test]
fn every_f16_widens_exactly_and_every_float_between_two_rounds_to_the_nearer() {
    let convert = |from: ElementType, to: ElementType, length| {
        let mut nest = line(length, from, vec![Expr::Load(access(0, 1))], vec![assign(1, 1)]);
        nest.nodes.push(Node { element: to, expr: Expr::Convert(NodeId(0)) });
        nest
    };
    let halves: Vec<f16> = (0..=u16::MAX).map(f16::from_bits).collect();
    let inputs = [bytemuck::cast_slice::<_, u16>(&halves).to_vec(), vec![0; 2 * halves.len()]];
    run(&convert(ElementType::F16, F32, halves.len()), &inputs, |buffers| {
        for (bytes, half) in buffers[1].as_chunks::<2>().0.iter().zip(&halves) {
            let single: f32 = bytemuck::cast(*bytes);
            assert!(single.to_bits() == half.to_f32().to_bits() || (single.is_nan() && half.is_nan()), "{half}");
        }
    });
    let halfway = |pair: &[f16]| (pair[0].to_f32() + pair[1].to_f32().clamp(-65536.0, 65536.0)) / 2.0;
    let singles: Vec<f32> =
        halves.windows(2).step_by(7).map(halfway).flat_map(|tie| [tie.next_down(), tie, tie.next_up()]).collect();
    let inputs = [bytemuck::cast_slice::<_, u16>(&singles).to_vec(), vec![0; singles.len()]];
    run(&convert(F32, ElementType::F16, singles.len()), &inputs, |buffers| {
        for (&bits, &single) in buffers[1].iter().zip(&singles) {
            assert!(
                bits == f16::from_f32(single).to_bits() || (single.is_nan() && f16::from_bits(bits).is_nan()),
                "{single}"
            );
        }
    });
}

#[test]
fn a_long_scatter_counts_every_update_once() {
    for (updates, bins) in [(1_030, 700), (4_099, 900), (100_003, 50)] {
        let mut target = access(1, 0);
        (target.position.offset, target.indirect) = (2, vec![Indirect { index: NodeId(0), max: bins - 1, stride: 1 }]);
        let mode = StoreMode::Scatter { combine: Some(BinaryOp::Add), guard: None };
        let exprs = vec![Expr::Load(access(0, 1)), Expr::Index(access(0, 1).position)];
        let nest = line(updates, ElementType::I32, exprs, vec![Store { target, value: NodeId(1), mode }]);
        let sorted: Vec<i32> = (0..updates).map(|at| (at * bins / updates) as i32).collect();
        let mut expected = vec![7; bins + 4];
        sorted.iter().zip(0..).for_each(|(&bin, at)| expected[2 + bin as usize] += at);
        run(&nest, &[sorted, vec![7; bins + 4]], |buffers| assert_eq!(buffers[1], expected));
    }
}

#[test]
fn a_divisor_that_many_share_gives_correctly_rounded_quotients() {
    const WIDTH: usize = 64;
    let edges = [0.0, 5e-324, 3e-308, 1e-290, 1e-240, 1e-31, 1.0, 5.0, 1e31, 1e240, 1e300, f64::MAX, f64::INFINITY];
    let edges: Vec<f64> = edges.into_iter().flat_map(|edge| [edge, -edge]).chain([f64::NAN]).collect();
    // Each row has one kind of dividend, so that a lane which needs the kernel cannot cover for another.
    let mut rows: Vec<(f64, Vec<f64>)> =
        edges.iter().flat_map(|&divisor| edges.iter().map(move |&edge| (divisor, vec![edge; WIDTH]))).collect();
    let mut random = Random(7);
    for odd in (0..100).map(|_| random.between(1 << 52, (1 << 53) - 1) as u64 | 1).chain([(1 << 53) - 1]) {
        // A quotient is as near to a tie as it can be where the dividend is a small multiple of 2⁻⁵⁴, modulo the divisor.
        let nearest = (0..54).fold(1, |rest: u64, _| (rest + rest % 2 * odd) / 2);
        let multiples = (1..=WIDTH as u64 / 2).map(|multiple| nearest * multiple % odd);
        rows.push((odd as f64, multiples.flat_map(|rest| [rest as f64, (odd - rest) as f64]).collect()));
    }
    let (divisors, dividends): (Vec<f64>, Vec<Vec<f64>>) = rows.into_iter().unzip();
    let at = |slot, strides: [usize; 2]| {
        let position = Affine { offset: 0, strides: strides.iter().map(|&stride| stride as i64).collect() };
        Access { slot, position, indirect: Vec::new() }
    };
    let quotient = Expr::Binary(BinaryOp::Divide, NodeId(0), NodeId(1));
    let store = Store { target: at(2, [WIDTH, 1]), ..assign(2, 2) };
    let exprs = vec![Expr::Load(at(0, [WIDTH, 1])), Expr::Load(at(1, [1, 0])), quotient];
    let nest = Nest { extents: [divisors.len(), WIDTH][..].into(), ..line(0, ElementType::F64, exprs, vec![store]) };
    run(&nest, &[dividends.concat(), divisors, dividends.concat()], |buffers| {
        for (at, (dividend, found)) in buffers[0].iter().zip(&buffers[2]).enumerate() {
            let divisor = buffers[1][at / WIDTH];
            let is_right = found.to_bits() == (dividend / divisor).to_bits();
            assert!(is_right || (found.is_nan() && (dividend / divisor).is_nan()), "{dividend:e} / {divisor:e}");
        }
    });
}

#[test]
fn a_table_of_a_few_vectors_gives_each_of_its_entries() {
    for (element, index) in [(F32, ElementType::I32), (F32, ElementType::I64), (ElementType::F64, ElementType::I32)] {
        for entries in [2, 7, 8, 20, 32, 33, 100] {
            let (length, words) = (entries + 19, element.size() / 4);
            let lookup =
                Access { indirect: vec![Indirect { index: NodeId(0), max: entries - 1, stride: 1 }], ..access(1, 0) };
            let mut nest = line(length, index, vec![Expr::Load(access(0, 1))], vec![assign(2, 1)]);
            nest.nodes.push(Node { element, expr: Expr::Load(lookup) });
            let asked = (0..length).map(|at| entries as i32 + 5 - at as i32);
            let indices = asked.clone().flat_map(|at| [at, at >> 31].into_iter().take(index.size() / 4)).collect();
            let table: Vec<i32> = (1..=(entries * words) as i32).collect();
            let entry = |at: i32| table[at.clamp(0, entries as i32 - 1) as usize * words..][..words].to_vec();
            let expected: Vec<i32> = asked.flat_map(entry).collect();
            run(&nest, &[indices, table, vec![0; length * words]], |buffers| assert_eq!(buffers[2], expected));
        }
    }
}
