//! Products of every type, layout and size.

use proptest::prelude::*;
use thunkrt_kernels::ElementType::{self, *};
use thunkrt_kernels::{Dot, DotDimensions};

use crate::harness::Case;
use crate::reference::Sum;
use crate::tensor::{Random, Tensor};

/// Where an operand keeps its batch, free and contracting dimensions.
type Roles = [Vec<usize>; 3];

fn check(random: &mut Random, case: &Case, roles: &[Roles; 2]) -> usize {
    let mut dimensions = DotDimensions::new();
    for (&lhs, &rhs) in roles[0][0].iter().zip(&roles[1][0]) {
        dimensions = dimensions.batch(lhs, rhs);
    }
    for (&lhs, &rhs) in roles[0][2].iter().zip(&roles[1][2]) {
        dimensions = dimensions.contract(lhs, rhs);
    }
    let [lhs, rhs] = &case.operands;
    let [lhs_batch, rows, lhs_depth] = roles[0].each_ref().map(|role| lhs.positions_along(role));
    let [rhs_batch, columns, rhs_depth] = roles[1].each_ref().map(|role| rhs.positions_along(role));
    let (a, b, complex, mut sums) = (lhs.values(), rhs.values(), lhs.element.is_complex(), Vec::new());
    for (lhs_start, rhs_start) in lhs_batch.iter().zip(&rhs_batch) {
        for row in &rows {
            for column in &columns {
                let mut sum = Sum::default();
                for (left, right) in lhs_depth.iter().zip(&rhs_depth) {
                    sum.add(a[lhs_start + row + left], b[rhs_start + column + right], complex);
                }
                sums.push(sum);
            }
        }
    }
    case.check(random, &sums, &format!("{dimensions:?}"), |options| {
        Dot::new(&lhs.layout(), &rhs.layout(), &case.output.layout(), &dimensions, options).unwrap()
    })
}

/// A batch of products, in which the bits of `transposed` make each of the three matrices column-major.
fn matrices(random: &mut Random, element: ElementType, [batch, m, n, k]: [usize; 4], transposed: usize) -> Case {
    let mut tensor = |bit: usize, dims: [usize; 3]| {
        Tensor::new(random, element, &dims, if transposed >> bit & 1 == 1 { &[0, 2, 1] } else { &[0, 1, 2] }, false)
    };
    let (operands, output) = ([tensor(0, [batch, m, k]), tensor(1, [batch, k, n])], tensor(2, [batch, m, n]));
    Case::plain(operands.map(|operand| operand.fill(random, false)), output)
}

pub fn check_matrices(random: &mut Random, case: &Case) -> usize {
    check(random, case, &[[vec![0], vec![1], vec![2]], [vec![0], vec![2], vec![1]]])
}

/// A product with any number of dimensions in each role, whose axes have about these lengths.
fn check_general(random: &mut Random, lengths: [usize; 4]) {
    let [batch, rows, columns, depth] = lengths.map(|length| match random.below(6) {
        0 if length == 1 => vec![],
        1 if length > 3 => vec![2, length / 2],
        2 if length > 12 => vec![length / 6, 2, 3],
        _ => vec![length],
    });
    let ((operand, output), specials) = (random.types(), random.one_in(5));
    let [(lhs, lhs_roles), (rhs, rhs_roles)] = [&rows, &columns].map(|free| {
        let sizes = [batch.as_slice(), free, &depth].concat();
        let mut places = random.permutation(sizes.len());
        places[batch.len()..][..free.len()].sort_unstable();
        let mut dims = vec![0; sizes.len()];
        places.iter().zip(&sizes).for_each(|(&place, &size)| dims[place] = size);
        let roles = [batch.len(), free.len(), depth.len()].map(|count| places.drain(..count).collect());
        (Tensor::any_layout(random, operand, &dims).broadcast(random, 16).fill(random, specials), roles)
    });
    let output = Tensor::any_layout(random, output, &[batch, rows, columns].concat());
    let case = Case::plain([lhs, rhs], output).with_random_options(random);
    check(random, &case, &[lhs_roles, rhs_roles]);
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn small_products_of_any_form_agree(seed: u64, batch in 1..4usize, m in 0..20usize, n in 0..36usize, k in 0..20usize) {
        check_general(&mut Random::new(seed), [batch, m, n, k]);
    }

    #[test]
    fn products_with_one_long_axis_agree(seed: u64, long in 0..4usize, length in 30..300usize) {
        let random = &mut Random::new(seed);
        let mut lengths = [1; 4].map(|_| random.pick(&[1, 1, 2, 3, 5, 9]));
        lengths[0] = 1;
        lengths[long] = length;
        check_general(random, lengths);
    }
}

#[test]
fn every_tile_and_edge_agrees() {
    let random = &mut Random::new(1);
    for element in [F32, F64, C64, C128, I32, I64] {
        let lanes = 64 / element.size();
        let mut widths: Vec<usize> = (1..=lanes).collect();
        widths.extend(
            [3, 4, 6, 8, 12, 16, 32].iter().flat_map(|quarters| [0, 1, 2].map(|off| quarters * lanes / 4 + off - 1)),
        );
        for n in widths {
            for m in if n <= 4 * lanes { 1..=9 } else { 1..=2 } {
                let case = matrices(random, element, [1, m, n, 3 + n % 4], 0);
                check_matrices(random, &case);
            }
        }
    }
}

#[test]
fn inner_products_agree_at_every_length() {
    let random = &mut Random::new(2);
    for element in [F32, F64, C64, C128, I32] {
        for k in (1..=18).chain([24, 31, 32, 33, 48, 64, 79, 130]) {
            for (m, n) in [(1, 1), (1, 7), (2, 4), (3, 5), (9, 1)] {
                let case = matrices(random, element, [1, m, n, k], 0b010);
                check_matrices(random, &case);
            }
        }
    }
}

#[test]
fn one_row_agrees_at_every_width() {
    let random = &mut Random::new(18);
    for element in [F32, F64, C64, C128] {
        for (n, k) in (1..=66).map(|n| (n, 8 + n % 4)).chain((65..=81).map(|n| (n, n + 10))) {
            let case = matrices(random, element, [1 + n % 2, 1, n, k], 0);
            check_matrices(random, &case);
        }
    }
}

#[test]
fn one_row_agrees_against_a_narrower_type() {
    let random = &mut Random::new(19);
    for (element, sum) in [(F16, F16), (BF16, F32), (I8, I32), (U8, I32)] {
        for (extra, transposed) in (0..16).flat_map(|extra| [(extra, 0), (extra, 2)]) {
            let (n, k) = if transposed == 0 { (64 + extra, 8 + extra) } else { (2 + extra, 64 + extra) };
            let mut case = matrices(random, element, [1, 1, n, k], transposed);
            case.output = Tensor::row_major(random, sum, &case.output.dims);
            check_matrices(random, &case);
        }
    }
}

#[test]
fn empty_dimensions_write_zeros_or_nothing() {
    let random = &mut Random::new(3);
    for &element in ElementType::ALL.iter().filter(|element| !element.is_small()) {
        for sizes in [[1, 5, 9, 0], [2, 1, 1, 0], [0, 2, 2, 2], [1, 0, 3, 3], [1, 3, 0, 3]] {
            let transposed = random.below(8);
            let case = matrices(random, element, sizes, transposed).with_random_options(random);
            check_matrices(random, &case);
        }
    }
}

fn check_large(seed: u64, element: ElementType, sizes: [usize; 4], transpositions: &[usize]) {
    let random = &mut Random::new(seed);
    for &transposed in transpositions {
        let case = matrices(random, element, sizes, transposed).with_random_options(random);
        assert!(check_matrices(random, &case) > 1, "{sizes:?} should be split into chunks");
    }
}

#[test]
fn skinny_products_agree_across_blocks_and_chunks() {
    check_large(4, F32, [1, 1, 530, 250], &[0, 2]);
    check_large(5, F32, [1, 7, 270, 200], &[0, 2, 5]);
    check_large(6, F32, [1, 16, 210, 120], &[2, 7]);
    check_large(7, F16, [1, 2, 400, 390], &[0, 2]);
}

#[test]
fn weights_that_go_panel_by_panel_agree() {
    let random = &mut Random::new(20);
    for (sizes, transposed) in [([1, 7, 75, 1100], 0), ([1, 67, 150, 230], 4)] {
        let case =
            Case { constant: [false, true], ..matrices(random, F32, sizes, transposed).with_random_options(random) };
        check_matrices(random, &case);
    }
}

#[test]
fn deep_products_agree_across_blocks_and_chunks() {
    check_large(8, F32, [1, 1, 33, 4200], &[0, 2]);
    check_large(9, BF16, [1, 13, 9, 2100], &[0, 3]);
    check_large(15, F32, [1, 2, 3, 30_000], &[0, 1, 2, 7]);
    check_large(16, F16, [1, 3, 130, 600], &[0, 4]);
    check_large(17, I32, [1, 1, 1, 70_000], &[0]);
    check_large(10, C128, [1, 19, 20, 300], &[0, 4]);
}

#[test]
fn blocked_products_agree_across_blocks_and_chunks() {
    check_large(11, F64, [1, 70, 75, 60], &[0, 1, 2, 4]);
    check_large(12, F32, [1, 410, 35, 32], &[0, 3]);
    check_large(13, C64, [3, 20, 30, 40], &[0, 6]);
    check_large(14, F32, [1100, 3, 5, 4], &[0, 2]);
}
