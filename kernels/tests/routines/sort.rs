use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::{cast_slice, pod_read_unaligned as read};
use half::{bf16, f16};
use thunkrt_kernels::ElementType::{self, *};
use thunkrt_kernels::routine::{Memory, Routine, Scratch, Stage};
use thunkrt_kernels::sort::{Order, Sort, SortError};
use thunkrt_kernels::top_k::TopK;

use crate::harness::{Random, run};

fn ordered_types() -> impl Iterator<Item = ElementType> {
    ElementType::ALL.iter().copied().filter(|element| !element.is_complex() && !element.is_small())
}

fn compare(element: ElementType, a: &[u8], b: &[u8]) -> Ordering {
    match element {
        F16 => read::<f16>(a).total_cmp(&read(b)),
        BF16 => read::<bf16>(a).total_cmp(&read(b)),
        F32 => read::<f32>(a).total_cmp(&read(b)),
        F64 => read::<f64>(a).total_cmp(&read(b)),
        _ if element.is_signed() && (a[a.len() - 1] ^ b[a.len() - 1]) >= 0x80 => b.last().cmp(&a.last()),
        _ => a.iter().rev().cmp(b.iter().rev()),
    }
}

/// The positions of a line's elements in stable order.
fn reference(element: ElementType, line: &[u8], descending: bool) -> Vec<usize> {
    let keys: Vec<_> = line.chunks(element.size()).collect();
    let mut order: Vec<_> = (0..keys.len()).collect();
    order.sort_by(
        |&a, &b| if descending { compare(element, keys[b], keys[a]) } else { compare(element, keys[a], keys[b]) },
    );
    order
}

fn gather(bytes: &[u8], size: usize, order: &[usize]) -> Vec<u8> {
    order.iter().flat_map(|position| &bytes[position * size..][..size]).copied().collect()
}

/// Random keys. Masking some of their bytes makes ties, in whole keys and in either half.
fn keys(random: &mut Random, element: ElementType, len: usize) -> Vec<u8> {
    let masks: Vec<u8> = (0..element.size()).map(|_| [0xff, 0xff, 0x80, 0][random.below(4)]).collect();
    random.bytes(len * element.size()).iter().zip(masks.iter().cycle()).map(|(byte, mask)| byte & mask).collect()
}

fn bytes(values: &[i32]) -> Vec<u8> {
    cast_slice(values).to_vec()
}

#[test]
fn payloads_follow_their_keys_along_any_dimension() {
    for (dims, dimension, keys, expected) in [
        (&[4][..], 0, [2, 4, 1, 3], [[1, 2, 3, 4], [2, 0, 3, 1]]),
        (&[2, 2], 0, [2, 4, 1, 3], [[1, 3, 2, 4], [2, 3, 0, 1]]),
        (&[2, 2], 1, [4, 3, 2, 1], [[3, 4, 1, 2], [1, 0, 3, 2]]),
        (&[1, 2, 2], 1, [4, 1, 2, 3], [[2, 1, 4, 3], [2, 1, 0, 3]]),
    ] {
        let sort = Sort::new(&[I32, I32], dims, dimension, Order::Key { descending: false }).unwrap();
        assert_eq!(run(&sort, &[bytes(&keys), bytes(&[0, 1, 2, 3])]), expected.map(|values| bytes(&values)));
    }
}

#[test]
fn plain_keys_sort_stably_on_every_path() {
    let mut random = Random(3);
    for element in ordered_types() {
        let repeats = if element.size() == 8 { 4 } else { 1 };
        for len in [0, 1, 2, 31, 191, 192, 700, 4100].repeat(repeats) {
            let (descending, payload) = (random.below(2) == 0, ElementType::ALL[random.below(15)]);
            let operands = [keys(&mut random, element, len), random.bytes(len * payload.size())];
            let order = reference(element, &operands[0], descending);
            let expected = [gather(&operands[0], element.size(), &order), gather(&operands[1], payload.size(), &order)];
            let sort = Sort::new(&[element, payload], &[len], 0, Order::Key { descending }).unwrap();
            assert!(run(&sort, &operands) == expected, "{element}[{len}] with {payload}");
        }
    }
}

/// Keys of few values leave some buckets empty, and make others too large for private space.
#[test]
fn one_long_line_is_shared_and_still_stable() {
    let (mut random, len) = (Random(4), 131_101);
    for (element, payload, descending, mask) in
        [(F32, I32, false, 0xff), (I64, C128, true, 0x81), (Bool, U16, false, 1)]
    {
        let keys = random.bytes(len * element.size()).iter().map(|byte| byte & mask).collect();
        let operands = [keys, random.bytes(len * payload.size())];
        let order = reference(element, &operands[0], descending);
        let expected = [gather(&operands[0], element.size(), &order), gather(&operands[1], payload.size(), &order)];
        let sort = Sort::new(&[element, payload], &[1, len], 1, Order::Key { descending }).unwrap();
        assert!(sort.stages().iter().any(|stage| stage.chunks > 1));
        assert!(run(&sort, &operands) == expected, "{element} with {payload}");
    }
}

/// Compares the `i32` elements of the second operand.
struct Comparator(fn(i32, i32) -> bool);

impl Routine for Comparator {
    fn stages(&self) -> &[Stage] {
        &[Stage { chunks: 1, nanoseconds: 1 }]
    }

    fn scratch(&self) -> Scratch {
        Scratch { shared: 3, private: 70 }
    }

    unsafe fn run(&self, _: usize, _: Range<usize>, memory: Memory) {
        // SAFETY: these are the buffers of a comparator of two operands, and the scratch space asked for.
        unsafe {
            memory.shared.write_bytes(0xee, 3);
            memory.private.write_bytes(0xee, 70);
            let [left, right, answer] = [2, 3, 4].map(|slot| memory.buffers.add(slot).read());
            answer.write(self.0(left.cast::<i32>().read(), right.cast::<i32>().read()).into());
        }
    }
}

#[test]
fn a_comparator_sorts_stably_and_an_inconsistent_one_still_permutes() {
    let (rows, len) = (40, 77);
    let values: Vec<i32> = Random(4).bytes(rows * len).into_iter().map(|byte| i32::from(byte % 16)).collect();
    let operands = [(0..rows).flat_map(|_| 0..len as u8).collect(), bytes(&values)];
    let sorted = |less| {
        let sort = Sort::new(&[U8, I32], &[rows, len], 1, Order::Comparator(Arc::new(Comparator(less))));
        run(&sort.unwrap(), &operands).swap_remove(0)
    };
    let expected = operands[1].chunks(4 * len).flat_map(|line| reference(I32, line, true));
    assert_eq!(sorted(|a, b| a > b), expected.map(|position| position as u8).collect::<Vec<_>>());
    for less in [|_, _| true, |a, b| (a * 7 + b) % 3 == 0] {
        let mut positions = sorted(less);
        positions.chunks_mut(len).for_each(<[u8]>::sort);
        assert_eq!(positions, operands[0]);
    }
}

#[test]
fn top_k_breaks_ties_by_position_and_keeps_bits() {
    let top = TopK::new(I32, 2, 3, 2).unwrap();
    let found = run(&top, &[bytes(&[1, 5, 3, 9, 2, 8]), vec![0; 16], vec![0; 16]]);
    assert_eq!(found[1..], [bytes(&[5, 3, 9, 8]), bytes(&[1, 2, 0, 2])]);

    let nan = f32::from_bits(0x7fc1_2345);
    let top = TopK::new(F32, 1, 4, 3).unwrap();
    let found = run(&top, &[cast_slice(&[1.0, nan, -0.0, 0.0]).to_vec(), vec![0; 12], vec![0; 12]]);
    assert_eq!(found[1..], [cast_slice(&[nan, 1.0, 0.0]).to_vec(), bytes(&[1, 0, 3])]);
}

#[test]
fn top_k_is_the_start_of_a_descending_sort() {
    let mut random = Random(5);
    for element in ordered_types() {
        for (len, k) in [(0, 0), (5, 0), (1, 1), (70, 1), (300, 16), (17, 17), (40, 17), (900, 25), (200, 200)] {
            let rows = [keys(&mut random, element, len), keys(&mut random, element, len)];
            let orders = rows.each_ref().map(|row| reference(element, row, true)[..k].to_vec());
            let values = [0, 1].map(|row| gather(&rows[row], element.size(), &orders[row])).concat();
            let positions: Vec<_> = orders.concat().into_iter().map(|position| position as i32).collect();
            let top = TopK::new(element, 2, len, k).unwrap();
            let found = run(&top, &[rows.concat(), vec![0; values.len()], vec![0; 8 * k]]);
            assert!(found[1..] == [values, bytes(&positions)], "top {k} of {element}[{len}]");
        }
    }
}

#[test]
fn impossible_requests_are_refused() {
    let sort =
        |elements: &[_], dims: &[_], axis| Sort::new(elements, dims, axis, Order::Key { descending: false }).err();
    assert_eq!(sort(&[], &[2], 0), Some(SortError::NoOperands));
    assert_eq!(sort(&[F32], &[2], 1), Some(SortError::NoSuchDimension { dimension: 1, rank: 1 }));
    assert_eq!(sort(&[C64], &[2], 0), Some(SortError::Unordered(C64)));
    assert_eq!(TopK::new(F32, 1, 2, 3).err(), Some(SortError::TooFew { k: 3, len: 2 }));
    assert_eq!(TopK::new(F32, 1, 1 << 31, 3).err(), Some(SortError::TooLong(1 << 31)));
}
