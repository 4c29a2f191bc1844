//! Loads and stores of a group of vectors. Where the lanes are far apart but the vectors are side by side, each lane
//! of several vectors moves as one segment, and the segments are transposed in registers.

use smallvec::SmallVec;

use super::builder::{CodeBuilder, Group, MEMBERS};
use super::ir::Width::{W32, W64};
use super::ir::{Layout, Load, Primitive, SEGMENT, Shift, Store};
use super::program::{Address, Op, Value};

/// The elements in memory that belong to the lanes of a vector.
#[derive(Clone, Copy, Debug)]
pub(super) struct Elements {
    /// That of lane 0. Its dynamic part is lane 0 of a vector.
    pub address: Address,
    pub layout: Layout,
    /// The depth that a load is hoisted to, or `None` if it must follow the stores before it.
    pub depth: Option<usize>,
}

impl Elements {
    pub(super) fn count(&self) -> usize {
        self.layout.count.into()
    }

    /// The element of one lane, where lanes have `width` bytes.
    pub(super) fn only(&self, lane: usize, width: usize) -> Self {
        Self { address: self.layout.address_of(self.address, lane, width), layout: self.layout.of_one(), ..*self }
    }
}

/// As many vectors as a segment has lanes.
type Square = SmallVec<[Value; 4]>;

impl CodeBuilder {
    /// Each element, as it is stored, in the low bytes of its lane.
    pub(super) fn load(&mut self, &Elements { address, layout, depth }: &Elements) -> Value {
        // Whatever the count, a uniform load is one value.
        let layout = if layout.is_uniform() { layout.of_one() } else { layout };
        let op = Op::Load(Load::Elements { layout, follows_stores: depth.is_none() }, address);
        match depth {
            Some(depth) => self.code.pure(op, depth),
            None => self.code.effect(op),
        }
    }

    /// Stores the low bytes of each lane in use.
    pub(super) fn store(&mut self, elements: &Elements, value: Value) {
        self.code.effect(Op::Store(Store::Elements(elements.layout), value, elements.address));
    }

    /// Stores two values in turn. `elements` are the first one's, with a stride of 2 and a size of at least 4.
    pub(super) fn store_pairs(&mut self, elements: &Elements, [first, second]: [Value; 2]) {
        let dense = Layout { stride: 1, ..elements.layout };
        if usize::from(dense.size) < self.lane {
            let high = self.one(Primitive::Shift(Shift::Left, 32), W64, &[second]);
            let both = self.join_halves([first; MEMBERS], [high; MEMBERS])[0];
            return self.store(&Elements { layout: Layout { size: 8, ..dense }, ..*elements }, both);
        }
        let (lanes, bytes) = (self.lanes(), self.code.program.bytes);
        for half in 0..(2 * elements.count()).div_ceil(lanes) {
            let layout = Layout { count: (2 * elements.count() - half * lanes).min(lanes) as u8, ..dense };
            let value = self.one(Primitive::Zip { high: half == 1 }, self.lane_width(), &[first, second]);
            self.store(&Elements { address: elements.address.plus((half * bytes) as i32), layout, ..*elements }, value);
        }
    }

    /// Whether some vectors make a square whose elements are adjacent from one vector to the next.
    fn is_transposed(&self, vectors: &[Elements]) -> bool {
        let (first @ Elements { address, layout, .. }, side) = (vectors[0], SEGMENT / self.lane);
        let adjacent = vectors.iter().zip(0..).all(|(vector, index)| {
            vector.address == address.plus(index * i32::from(layout.size)) && vector.layout == layout
        });
        let apart = layout.stride.abs() > 2 && !layout.scattered && first.count() > side / 2;
        adjacent && apart && usize::from(layout.size) == self.lane && vectors.len() == side
    }

    /// Transposes the square in each segment.
    fn transpose(&mut self, mut rows: Square) -> Square {
        let mut interleave =
            |width, a, b| [false, true].map(|high| self.one(Primitive::Interleave { high }, width, &[a, b]));
        if let [a, b, c, d] = rows[..] {
            let ([ab_low, ab_high], [cd_low, cd_high]) = (interleave(W32, a, b), interleave(W32, c, d));
            rows = [ab_low, cd_low, ab_high, cd_high].into();
        }
        rows.chunks(2).flat_map(|pair| interleave(W64, pair[0], pair[1])).collect()
    }

    pub(super) fn load_group(&mut self, vectors: &[Elements]) -> Group {
        let (side, mut loaded) = (SEGMENT / self.lane, SmallVec::<Group>::new());
        for square in vectors.chunks(side) {
            let first = &square[0];
            let Some(depth) = first.depth.filter(|_| self.is_transposed(square)) else {
                square.iter().for_each(|vector| loaded.push(self.load(vector)));
                continue;
            };
            let rows = (0..side).map(|row| {
                let segment = |builder: &mut Self, lane: usize| {
                    let address = first.only(lane.min(first.count() - 1), builder.lane).address;
                    builder.code.pure(Op::Load(Load::Segment, address), depth)
                };
                let lowest = segment(self, row);
                (row + side..first.count()).step_by(side).fold(lowest, |so_far, lane| {
                    let next = segment(self, lane);
                    self.blend(so_far, next, |other| other / side == lane / side)
                })
            });
            let rows = rows.collect();
            loaded.extend(self.transpose(rows));
        }
        self.each(|_, member| loaded[member])
    }

    pub(super) fn store_group(&mut self, vectors: &[Elements], values: Group) {
        let side = SEGMENT / self.lane;
        for (square, values) in vectors.chunks(side).zip(values.chunks(side)) {
            if !self.is_transposed(square) {
                square.iter().zip(values).for_each(|(vector, &value)| self.store(vector, value));
                continue;
            }
            let rows = self.transpose(values[..side].into());
            for lane in 0..square[0].count() {
                let address = square[0].only(lane, self.lane).address;
                self.code.effect(Op::Store(Store::Segment((lane / side) as u8), rows[lane % side], address));
            }
        }
    }
}
