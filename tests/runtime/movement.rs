//! Copy, sort, top-k and FFT, built by hand.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use num_complex::Complex32;
use thunkrt::tensor::Slice;
use thunkrt::thunk::{self, Buffer, Comparands, FftKind, SortDirection};

use crate::support::*;

#[test]
fn a_copy_turns_columns_into_rows_also_in_place() {
    let cases: [([usize; 2], &[f32], &[f32]); 2] = [
        ([2, 2], &[1., 2., 3., 4.], &[1., 3., 2., 4.]),
        ([2, 3], &[1., 2., 3., 4., 5., 6.], &[1., 3., 5., 2., 4., 6.]),
    ];
    for ((dims, stored, expected), in_place) in cases.into_iter().flat_map(|case| [(case, false), (case, true)]) {
        let (mut program, matrix) = (builder(), shape::<f32>(&dims));
        let x = if in_place { program.in_place("x", matrix.clone()) } else { program.input("x", matrix.clone()) };
        let y = if in_place { x.clone() } else { program.output("y", matrix) };
        let runner = run(program, thunk::copy(&x.with_layout(&[0, 1]).unwrap(), &y), &[tensor(&dims, stored)]);
        assert_eq!(runner.output::<f32>(0).unwrap(), expected);
    }
}

#[test]
fn a_large_copy_may_overlap_its_source_on_either_side() {
    const LEN: usize = 600_000;
    let values: Vec<i32> = (0..LEN as i32).collect();
    for (from, to) in [(0, 7), (7, 0)] {
        let mut program = builder();
        let x = program.in_place("x", shape::<i32>(&[LEN]));
        let [source, target] = [from, to].map(|start| x.elements(start..start + LEN - 7).unwrap());
        let runner = run(program, thunk::copy(&source, &target), &[tensor(&[LEN], &values)]);
        assert!(runner.output::<i32>(0).unwrap()[to..][..LEN - 7] == values[from..][..LEN - 7]);
    }
}

#[test]
fn an_empty_copy_does_nothing_wherever_it_points() {
    let nowhere = Buffer::new(Slice::new(99, 3, 0), shape::<f32>(&[0, 4])).unwrap();
    run(builder(), thunk::copy(&nowhere, &nowhere), &[]);
}

#[test]
fn copies_and_buffers_are_checked() {
    let mut program = builder();
    let (x, y) = (program.input("x", shape::<f32>(&[4])), program.temporary(shape::<f32>(&[4])));
    refused(thunk::copy(&x, &program.temporary(shape::<i32>(&[4]))), "must be f32[4], not i32[4]");
    refused(thunk::copy(&x, &program.temporary(shape::<f32>(&[2, 2]))), "must be f32[4], not f32[2,2]");
    refused(Buffer::new(Slice::new(0, 0, 12), shape::<f32>(&[4])), "needs 16 bytes, but its slice has 12");
    refused(Buffer::new(Slice::new(0, 2, 16), shape::<f32>(&[4])), "multiple of 4 bytes");
    refused(Buffer::new(Slice::new(0, usize::MAX - 3, 16), shape::<f32>(&[4])), "beyond any allocation");
    refused(x.with_layout(&[1]), "does not order");
    refused(x.elements(2..5), "no elements 2..5");
    refused(program.build(only(thunk::copy(&y, &x).unwrap())), "op: allocation 0 is written");
}

fn by_key(pair: &Comparands<'_>) -> bool {
    let (left, right) = pair.get::<f32>(0);
    left < right
}

/// Sorts keys with the payload 0, 1, 2, …, by direction or else by `comparator`.
fn sort(
    dims: &[usize],
    layout: &[usize],
    dimension: isize,
    keys: &[f32],
    comparator: Option<fn(&Comparands<'_>) -> bool>,
) -> (Vec<f32>, Vec<i32>) {
    let mut program = builder();
    let operands = [program.in_place("keys", shape::<f32>(dims)), program.in_place("payload", shape::<i32>(dims))];
    let operands = operands.map(|buffer| buffer.with_layout(layout).unwrap());
    let inputs = [tensor(dims, keys), tensor(dims, &(0..keys.len() as i32).collect::<Vec<_>>())];
    let runner = match comparator {
        Some(comparator) => run(program, thunk::sort_by(&operands, dimension, comparator), &inputs),
        None => run(program, thunk::sort(&operands, dimension, SortDirection::Ascending), &inputs),
    };
    (runner.output(0).unwrap().to_vec(), runner.output(1).unwrap().to_vec())
}

#[test]
fn every_operand_of_a_sort_gets_the_same_permutation() {
    for order in [None, Some(by_key as fn(&Comparands<'_>) -> bool)] {
        assert_eq!(sort(&[4], &[0], 0, &[2., 4., 1., 3.], order), (vec![1., 2., 3., 4.], vec![2, 0, 3, 1]));
        assert_eq!(sort(&[2, 2], &[1, 0], 0, &[2., 4., 1., 3.], order), (vec![1., 3., 2., 4.], vec![2, 3, 0, 1]));
        for (layout, dimension) in [([1, 0], 1), ([1, 0], -1), ([0, 1], 0)] {
            assert_eq!(
                sort(&[2, 2], &layout, dimension, &[4., 3., 2., 1.], order),
                (vec![3., 4., 1., 2.], vec![1, 0, 3, 2])
            );
        }
        assert_eq!(sort(&[5], &[0], 0, &[1., 0., 1., 0., 1.], order).1, [1, 3, 0, 2, 4]);
    }
}

#[test]
fn plain_keys_are_in_total_order_and_a_comparator_can_rank_nans_last() {
    let keys = [f32::NAN, 0., -f32::NAN, -0., -1.];
    assert_eq!(sort(&[5], &[0], 0, &keys, None).1, [2, 4, 3, 1, 0]);
    let nans_last = |pair: &Comparands<'_>| {
        let (left, right) = pair.get::<f32>(0);
        left < right || (right.is_nan() && !left.is_nan())
    };
    assert_eq!(sort(&[5], &[0], 0, &keys, Some(nans_last)).1, [4, 1, 3, 0, 2]);
}

#[test]
fn an_inconsistent_comparator_still_gives_a_permutation() {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    let keys: Vec<f32> = (0..500).map(|key| key as f32).collect();
    let (keys, mut payload) =
        sort(&[500], &[0], 0, &keys, Some(|_| CALLS.fetch_add(1, Relaxed).wrapping_mul(0x9e37_79b9) >> 31 == 0));
    assert!(keys.iter().zip(&payload).all(|(&key, &position)| key == position as f32));
    payload.sort_unstable();
    assert!(payload.into_iter().eq(0..500));
}

#[test]
fn sorts_are_checked() {
    let mut program = builder();
    let [x, y] = [(); 2].map(|()| program.temporary(shape::<f32>(&[2, 3])));
    let sort = |operands: &[Buffer], dimension| thunk::sort(operands, dimension, SortDirection::Descending);
    refused(sort(&[], 0), "at least one operand");
    refused(sort(&[x.clone(), y.with_layout(&[0, 1]).unwrap()], 0), "operand 1 of the sort differs");
    refused(sort(&[x.clone(), program.temporary(shape::<f32>(&[3, 2]))], 0), "operand 1 of the sort differs");
    refused(sort(&[x.clone(), x.clone()], 0), "overlaps");
    refused(sort(&[program.temporary(shape::<Complex32>(&[2]))], 0), "complex64");
    for dimension in [2, -3, isize::MIN] {
        refused(sort(std::slice::from_ref(&x), dimension), "has no dimension");
    }
    let mistaken = thunk::sort_by(&[x], 0, |pair| pair.get::<f64>(0).0 < 0.).unwrap();
    refused(runner(program, only(mistaken), 1).run(), "holds f32, not f64");
}

fn top_k(batch: usize, len: usize, k: usize, elements: &[f32]) -> (Vec<f32>, Vec<i32>) {
    let mut program = builder();
    let x = program.input("x", shape::<f32>(&[batch, len]));
    let (values, indices) =
        (program.output("values", shape::<f32>(&[batch, k])), program.output("indices", shape::<i32>(&[batch, k])));
    let runner = run(program, thunk::top_k(&x, &values, &indices), &[tensor(&[batch, len], elements)]);
    (runner.output(0).unwrap().to_vec(), runner.output(1).unwrap().to_vec())
}

#[test]
fn top_k_gives_the_largest_first_in_total_order() {
    assert_eq!(top_k(2, 3, 2, &[1., 5., 3., 9., 2., 8.]), (vec![5., 3., 9., 8.], vec![1, 2, 0, 2]));
    let (values, indices) = top_k(1, 4, 3, &[1., f32::from_bits(0x7fc0_1234), -0., 0.]);
    assert_eq!((values[0].to_bits(), indices), (0x7fc0_1234, vec![1, 0, 3]));
    assert_eq!(top_k(1, 3, 2, &[7.; 3]).1, [0, 1]);
    assert_eq!(top_k(0, 3, 2, &[]), (vec![], vec![]));
    assert_eq!(top_k(1, 3, 0, &[1.; 3]), (vec![], vec![]));
}

#[test]
fn top_k_is_checked() {
    let at = |allocation, shape| Buffer::new(Slice::new(allocation, 0, usize::MAX), shape).unwrap();
    let build = |len, k, indices_in| {
        thunk::top_k(
            &at(0, shape::<f32>(&[1, len])),
            &at(1, shape::<f32>(&[1, k])),
            &at(indices_in, shape::<i32>(&[1, k])),
        )
    };
    refused(build(3, 4, 2), "top-k");
    refused(build(1 << 31, 1, 2), "top-k");
    refused(build(3, 2, 1), "overlaps");
    refused(
        thunk::top_k(&at(0, shape::<f32>(&[2, 3])), &at(1, shape::<f32>(&[2, 2])), &at(2, shape::<i32>(&[1, 2]))),
        "must be i32[2,2]",
    );
    refused(builder().build(only(build(3, 2, 2).unwrap())), "no allocation");
}

#[test]
fn a_real_transform_keeps_half_and_its_inverse_is_scaled() {
    let mut program = builder();
    let (x, y) = (program.input("x", shape::<f32>(&[4])), program.output("y", shape::<f32>(&[4])));
    let spectrum = program.output("spectrum", shape::<Complex32>(&[3]));
    refused(thunk::fft(FftKind::Forward, &[4], &x, &spectrum), "must be complex64[4]");
    refused(thunk::fft(FftKind::RealToComplex, &[2, 2], &x, &spectrum), "lengths");
    let mut thunks = only(thunk::fft(FftKind::RealToComplex, &[4], &x, &spectrum).unwrap());
    thunks.push("back", thunk::fft(FftKind::ComplexToReal, &[4], &spectrum, &y).unwrap());
    let mut runner = runner(program, thunks, 1);
    runner.input_mut(0).unwrap().copy_from_slice(&[1_f32, 2., 3., 4.]);
    runner.run().unwrap();
    assert_eq!(
        runner.output::<Complex32>(1).unwrap(),
        [(10., 0.), (-2., 2.), (-2., 0.)].map(|(re, im)| Complex32::new(re, im))
    );
    assert_eq!(runner.output::<f32>(0).unwrap(), [1., 2., 3., 4.]);
}
