//! Products with 4-bit weights. The numbers are small multiples of powers of two, so every sum is exact.

use bytemuck::cast_slice;
use thunkrt_kernels::Isa;
use thunkrt_kernels::packed_dot::{PANEL, PackedDot, Sizes, WORD};

use crate::harness::{Random, run};

fn check(random: &mut Random, sizes: Sizes, isa: Isa) {
    let Sizes { rows, columns, blocks, words, shares_zeros } = sizes;
    let (depth, panels) = (blocks * words * WORD, columns.div_ceil(PANEL));
    let lhs: Vec<f32> = (0..rows * depth).map(|_| random.below(17) as f32 - 8.0).collect();
    let codes: Vec<u32> = (0..panels * blocks * words * PANEL).map(|_| random.bits() as u32).collect();
    let scales: Vec<f32> = (0..panels * blocks * PANEL).map(|_| random.below(9) as f32 / 4.0 - 1.0).collect();
    let zeros: Vec<u8> = (0..if shares_zeros { PANEL } else { scales.len() }).map(|_| random.below(17) as u8).collect();
    let expected = (0..rows * columns).map(|position| {
        let (row, panel, lane) = (position / columns, position % columns / PANEL, position % columns % PANEL);
        let terms = (0..depth).map(|k| {
            let code = codes[(panel * depth + k) / WORD * PANEL + lane] >> (4 * (k % WORD)) & 15;
            let block = (panel * blocks + k / WORD / words) * PANEL + lane;
            lhs[row * depth + k] * (code as f32 - f32::from(zeros[block % zeros.len()])) * scales[block]
        });
        terms.sum::<f32>()
    });
    let buffers = [cast_slice(&lhs), cast_slice(&codes), cast_slice(&scales), &zeros[..], &vec![7; 4 * rows * columns]];
    let result = run(&PackedDot::new(sizes, isa), &buffers.map(<[u8]>::to_vec)).remove(4);
    assert!(result.as_chunks().0.iter().map(|&bytes| f32::from_ne_bytes(bytes)).eq(expected), "{sizes:?} on {isa}");
}

#[test]
fn every_tile_and_every_edge_on_each_instruction_set() {
    let random = &mut Random(4);
    for &isa in Isa::ALL.iter().filter(|isa| isa.is_supported()) {
        for (rows, columns) in [(0, 5), (3, 0), (1, 1), (1, 48), (2, 17), (15, 31), (41, 20)] {
            for (blocks, words, shares_zeros) in [(1, 1, false), (3, 2, true), (2, 5, false)] {
                check(random, Sizes { rows, columns, blocks, words, shares_zeros }, isa);
            }
        }
    }
}
