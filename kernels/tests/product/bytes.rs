//! Products of 8-bit integers, with each other and with floats.

use thunkrt_kernels::ElementType::{self, *};

use crate::dot::check_matrices;
use crate::harness::Case;
use crate::tensor::{Random, Tensor};

const TYPES: [[ElementType; 3]; 7] =
    [[U8, I8, I32], [I8, U8, I32], [U8, U8, I32], [I8, I8, I32], [F32, I8, F32], [I8, F32, F32], [F32, U8, F32]];

/// The bits of `transposed` make each of the three matrices column-major.
fn matrices(random: &mut Random, types: [ElementType; 3], [batch, m, n, k]: [usize; 4], transposed: usize) -> Case {
    let [lhs, rhs, output] = [(0, [batch, m, k]), (1, [batch, k, n]), (2, [batch, m, n])].map(|(at, dims)| {
        Tensor::new(random, types[at], &dims, if transposed >> at & 1 == 1 { &[0, 2, 1] } else { &[0, 1, 2] }, false)
    });
    Case::plain([lhs, rhs].map(|operand| operand.fill(random, false)), output)
}

#[test]
fn every_tile_and_edge_agrees() {
    let random = &mut Random::new(30);
    for types in &TYPES[..5] {
        for n in [3, 8, 13, 16, 20, 32, 41, 48, 64, 70] {
            for m in 1..=7 {
                let k = 32 + random.below(5);
                let case = Case { constant: [false, true], ..matrices(random, *types, [1, m, n, k], 0) };
                check_matrices(random, &case);
            }
        }
    }
}

#[test]
fn any_layout_agrees_whether_or_not_it_is_packed_ahead() {
    let random = &mut Random::new(31);
    for types in TYPES {
        for transposed in 0..8 {
            let sizes = [1 + random.below(2), 14 + random.below(12), 14 + random.below(30), 5 + random.below(70)];
            let case = matrices(random, types, sizes, transposed).with_random_options(random);
            check_matrices(random, &case);
        }
    }
}

#[test]
fn deep_products_agree_across_blocks_and_chunks() {
    let random = &mut Random::new(32);
    for types in TYPES {
        for (sizes, constant) in [([1, 2, 20, 8301], [false, true]), ([1, 13, 40, 701], [true, false])] {
            let case = Case { constant, ..matrices(random, types, sizes, 0).with_random_options(random) };
            check_matrices(random, &case);
        }
    }
}

/// Two such products overflow 16 bits, and the deeper sums of unsigned ones wrap round 32.
#[test]
fn the_largest_products_do_not_saturate() {
    let random = &mut Random::new(33);
    for types in &TYPES[..4] {
        for (signed, [n, k]) in [(0x80, [33, 64]), (0x7f, [33, 64]), (0x80, [4, 33_101])] {
            let mut case = Case { constant: [false, true], ..matrices(random, *types, [1, 2, n, k], 0) };
            for operand in &mut case.operands {
                let extreme = if operand.element == I8 { signed } else { 0xff };
                operand.contents_mut().fill(extreme);
            }
            check_matrices(random, &case);
        }
    }
}
