use thunkrt_kernels::transpose::StridedCopy;
use thunkrt_kernels::{ElementType, Isa};

use crate::harness::{Random, run};

const WIDTHS: [ElementType; 5] =
    [ElementType::U8, ElementType::F16, ElementType::F32, ElementType::C64, ElementType::C128];

fn check(element: ElementType, dims: &[usize], strides: &[usize]) {
    let (size, len) = (element.size(), dims.iter().product::<usize>());
    let position = |mut index: usize| {
        dims.iter().zip(strides).rev().fold(0, |position, (dim, stride)| {
            let coordinate = index % dim;
            index /= dim;
            position + coordinate * stride
        })
    };
    let source = Random(1).bytes(len.checked_sub(1).map_or(0, |last| position(last) + 1) * size);
    let expected: Vec<u8> = (0..len).flat_map(|index| &source[position(index) * size..][..size]).copied().collect();
    for isa in [Isa::Portable, Isa::detect()] {
        let copy = StridedCopy::new(element, dims, strides, isa).unwrap();
        let target = &run(&copy, &[source.clone(), vec![0; len * size]])[1];
        assert!(*target == expected, "{element} {dims:?} by {strides:?} on {isa}");
    }
}

#[test]
fn matrices_transpose_around_every_edge() {
    for element in WIDTHS {
        for rows in [1, 2, 3, 4, 7, 8, 9, 16, 17, 67] {
            for columns in [2, 3, 4, 5, 8, 15, 16, 33, 131] {
                check(element, &[rows, columns], &[1, rows]);
            }
        }
    }
}

#[test]
fn random_permutations_slices_and_broadcasts() {
    let mut random = Random(2);
    for _ in 0..600 {
        let dims: Vec<_> = (0..random.below(5)).map(|_| [0, 1, 2, 2, 3, 4, 4, 5, 9, 9][random.below(10)]).collect();
        let mut axes: Vec<_> = (0..dims.len()).collect();
        let (mut strides, mut stride) = (vec![0; dims.len()], 1 + random.below(4) / 3);
        while !axes.is_empty() {
            let axis = axes.remove(random.below(2 * axes.len()).min(axes.len() - 1));
            if random.below(8) != 0 {
                strides[axis] = stride;
                stride *= dims[axis] + random.below(4) / 3;
            }
        }
        check(WIDTHS[random.below(5)], &dims, &strides);
    }
}

#[test]
fn large_copies_split_into_chunks() {
    check(ElementType::F32, &[70_001], &[1]);
    check(ElementType::F32, &[2, 190, 211], &[190 * 211, 1, 190]);
    check(ElementType::F64, &[3, 9_001], &[1, 3]);
    check(ElementType::F64, &[9_001, 3], &[1, 9_001]);
    check(ElementType::F64, &[70, 30, 3, 3], &[9, 630, 1, 3]);
    check(ElementType::C128, &[2, 9_000], &[1, 0]);
}
