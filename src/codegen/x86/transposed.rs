//! Loads and stores of a group of vectors. Where the lanes are far apart but the vectors are side by side, each lane
//! of several vectors moves as 16 bytes, which are transposed in registers.

#![forbid(unsafe_code)]

use iced_x86::Code::VEX_Vbroadcastf128_ymm_m128;
use smallvec::SmallVec;

use super::instructions::{INTERLEAVE_HIGH, INTERLEAVE_LOW};
use super::ir::{Address, CodeBuilder, Group, Op, Value};
use super::memory::Elements;

/// As many vectors as half of one has lanes.
type Square = SmallVec<[Value; 4]>;

impl CodeBuilder {
    /// Whether some vectors make a square whose elements are adjacent from one vector to the next.
    fn is_transposed(&self, vectors: &[Elements]) -> bool {
        let first = &vectors[0];
        let adjacent = vectors.iter().enumerate().all(|(index, vector)| {
            let displacement = first.address.displacement + (index * first.size) as i32;
            vector.address == Address { displacement, ..first.address } && vector.count == first.count
        });
        let apart = first.stride.abs() > 2 && !first.scattered && first.count > 2;
        adjacent && apart && first.size == self.lane && vectors.len() == self.lanes() / 2
    }

    /// Transposes the squares in the low and in the high halves.
    fn transpose(&mut self, mut rows: Square) -> Square {
        let mut interleave =
            |wide: usize, a, b| [INTERLEAVE_LOW, INTERLEAVE_HIGH].map(|pair| self.one(pair[wide], &[a, b]));
        if let [a, b, c, d] = rows[..] {
            let ([ab_low, ab_high], [cd_low, cd_high]) = (interleave(0, a, b), interleave(0, c, d));
            rows = [ab_low, cd_low, ab_high, cd_high].into();
        }
        rows.chunks(2).flat_map(|pair| interleave(1, pair[0], pair[1])).collect()
    }

    pub(super) fn load_group(&mut self, vectors: &[Elements]) -> Group {
        let (side, mut loaded) = (self.lanes() / 2, SmallVec::<Group>::new());
        for square in vectors.chunks(side) {
            if !self.is_transposed(square) {
                square.iter().for_each(|vector| loaded.push(self.load(vector)));
                continue;
            }
            let first = &square[0];
            let rows = (0..side).map(|row| {
                let [low, high] = [row, row + side].map(|lane| {
                    let address = first.only(lane.min(first.count - 1), self.lane).address;
                    self.read(Op::Load(VEX_Vbroadcastf128_ymm_m128, address), first)
                });
                self.blend(low, high, |lane| lane >= side)
            });
            let rows = rows.collect();
            loaded.extend(self.transpose(rows));
        }
        self.each(|_, member| loaded[member])
    }

    pub(super) fn store_group(&mut self, vectors: &[Elements], values: Group) {
        let side = self.lanes() / 2;
        for (square, values) in vectors.chunks(side).zip(values.chunks(side)) {
            if !self.is_transposed(square) {
                square.iter().zip(values).for_each(|(vector, &value)| self.store(vector, value));
                continue;
            }
            let rows = self.transpose(values.into());
            for lane in 0..square[0].count {
                self.store_bytes(square[0].only(lane, self.lane).address, rows[lane % side], lane / side * 16, 16);
            }
        }
    }
}
