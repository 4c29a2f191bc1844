//! Chooses the instructions that load or store one vector, whatever its stride and its number of lanes.

use super::instructions::*;
use super::select::Selector;
use crate::codegen::vector::ir::{Layout, Load, SEGMENT, Store, Width, pieces};
use crate::codegen::vector::program::{Address, Value};

/// Where a load starts, and whether it must follow the stores before it.
#[derive(Clone, Copy)]
struct Source {
    address: Address,
    follows_stores: bool,
}

impl Source {
    fn plus(self, bytes: i32) -> Self {
        Self { address: self.address.plus(bytes), ..self }
    }
}

impl Selector<'_> {
    fn lane_width(&self) -> Width {
        Width::of(self.source.lane)
    }

    fn read(&mut self, read: Read, Source { address, follows_stores }: Source) -> Value {
        let op = Op::Load(read, address);
        if follows_stores { self.out.effect(op) } else { self.out.pure(op, self.out.depth()) }
    }

    fn spreading(&self, width: Width, size: usize) -> Instruction {
        let families = [SPREAD_TWICE, SPREAD_FOUR_TIMES, SPREAD_EIGHT_TIMES];
        self.instruction(families[(width.bytes() / size).ilog2() as usize - 1], width)
    }

    /// The inverse of [`Self::pack`].
    pub(super) fn spread(&mut self, packed: Value, width: Width, size: usize) -> Value {
        let value = self.out.compute(self.spreading(width, size), &[packed]);
        self.packed.insert((value, width, size), packed);
        value
    }

    /// Moves the low `size` bytes of each number side by side, to the start of the vector.
    pub(super) fn pack(&mut self, value: Value, width: Width, size: usize) -> Value {
        if let Some(&packed) = self.packed.get(&(value, width, size)) {
            return packed;
        }
        if self.is_avx512() {
            let families = [PACK_TWICE, PACK_FOUR_TIMES, PACK_EIGHT_TIMES];
            return self.apply(families[(width.bytes() / size).ilog2() as usize - 1], width, &[value]);
        }
        if size == 4 {
            return self.permute(Width::W32, value, |word| 2 * word % 8);
        }
        let half = SEGMENT / width.bytes() * size;
        let choice = self.out.constant(|byte| match (byte % SEGMENT).checked_sub(byte / SEGMENT * half) {
            Some(at) if at < half => (at / size * width.bytes() + at % size) as u8,
            _ => 0x80,
        });
        let low = self.out.compute(avx2::SHUFFLE_BYTES, &[value, choice]);
        let high = self.apply_with(EXTRACT_SEGMENT, width, 1, &[low]);
        self.apply(OR, width, &[low, high])
    }

    pub(super) fn load(&mut self, load: Load, address: Address) -> Value {
        let Load::Elements { layout, follows_stores } = load else {
            return self.read(Read::Repeated(SEGMENT as u8), Source { address, follows_stores: false });
        };
        let (source, lane, lanes) = (Source { address, follows_stores }, self.source.lane, self.source.lanes());
        let (size, count) = (usize::from(layout.size), usize::from(layout.count));
        match layout.stride {
            _ if layout.is_uniform() => self.read(Read::Repeated(layout.size), source),
            _ if layout.scattered => self.look_up(layout, source).unwrap_or_else(|| self.load_lanes(layout, source)),
            1 if size == lane => self.load_bytes(count * size, source),
            1 => {
                let (packed, width) = (self.load_bytes(count * size, source), self.lane_width());
                if count < lanes {
                    return self.spread(packed, width, size);
                }
                let value = self.read(Read::Spread(self.spreading(width, size).code), source);
                self.packed.insert((value, width, size), packed);
                value
            }
            // Every other 32 bits already lie in 64-bit lanes.
            2 if (size, lane) == (4, 8) => self.load_bytes((2 * count - 1) * size, source),
            _ if size == lane && count > 3 && layout.span().0.div_ceil(lanes) <= count / 2 => {
                self.load_near(layout, source)
            }
            _ => self.load_lanes(layout, source),
        }
    }

    /// A vector that starts with this many bytes.
    fn load_bytes(&mut self, bytes: usize, source: Source) -> Value {
        if bytes == self.source.bytes {
            return self.read(Read::Whole, source);
        }
        if self.is_avx512() && !bytes.is_power_of_two() {
            let bits = self.out.splat((1 << bytes) - 1, 8);
            let Op::Constant(index) = self.out.program.op(bits) else { unreachable!("a splat is a constant") };
            return self.read(Read::Predicated(index), source);
        }
        if bytes.is_multiple_of(4) && !bytes.is_power_of_two() {
            let mask = self.out.constant(|at| u8::from(at < bytes).wrapping_neg());
            return self.read(Read::Masked(mask), source);
        }
        let joined = pieces(bytes).fold(None, |so_far, (start, size)| {
            let piece = self.read(Read::Repeated(size as u8), source.plus(start as i32));
            let width = Width::of(size.min(4));
            Some(so_far.map_or(piece, |so_far| self.blend(width, so_far, piece, |at| at * width.bytes() >= start)))
        });
        joined.expect("a load has bytes")
    }

    /// Loads lane by lane. On many CPUs this beats the gather instruction.
    fn load_lanes(&mut self, layout: Layout, source: Source) -> Value {
        let mut vector = self.read(Read::Repeated(layout.size), source);
        for lane in 1..layout.count.into() {
            let address = layout.address_of(source.address, lane, self.source.lane);
            let element = self.read(Read::Repeated(layout.size), Source { address, ..source });
            vector = self.blend(self.lane_width(), vector, element, |at| at == lane);
        }
        vector
    }

    /// Permutes a table of a few vectors, if that is quicker than loading each lane.
    fn look_up(&mut self, layout: Layout, source: Source) -> Option<Value> {
        let (size, vector) = (usize::from(layout.size), self.source.bytes);
        let bytes = usize::from(layout.table?) * size;
        if size < 4 || source.follows_stores || bytes.div_ceil(vector) > usize::from(layout.count) / 2 {
            return None;
        }
        let mut words = source.address.dynamic?.0.value;
        if size == 8 {
            let both = self.apply_with(SHUFFLE, Width::W32, 0b10_10_00_00, &[words]);
            let (doubled, halves) = (self.apply(INTEGER_ADD, Width::W32, &[both, both]), self.out.splat(1 << 32, 8));
            words = self.apply(OR, Width::W32, &[doubled, halves]);
        }
        let table = Source { address: Address { dynamic: None, ..source.address }, ..source };
        (0..bytes).step_by(vector).fold(None, |so_far, start| {
            let part = self.load_bytes(vector.min(bytes - start), table.plus(start as i32));
            let picked = self.apply(PERMUTE, Width::W32, &[words, part]);
            Some(so_far.map_or(picked, |so_far| {
                let before = self.out.splat(start as u64 / 4 - 1, 4);
                let is_later = self.compare(self.instruction(INTEGER_GREATER, Width::W32), Width::W32, words, before);
                self.choose(Width::W32, is_later, picked, so_far)
            }))
        })
    }

    /// Picks the elements out of the few vectors that cover them. The last of those may overlap the one before.
    fn load_near(&mut self, layout: Layout, source: Source) -> Value {
        let (lanes, width, (span, lowest)) = (self.source.lanes(), self.lane_width(), layout.span());
        let (source, last) = (source.plus(lowest * i32::from(layout.size)), usize::from(layout.count) - 1);
        let position = |lane: usize| (layout.stride * lane.min(last) as i32 - lowest) as usize;
        let start = |part: usize| (part * lanes).min(span.saturating_sub(lanes));
        let read = |selector: &mut Self, part| {
            selector.load_bytes(span.min(lanes) * width.bytes(), source.plus((start(part) * width.bytes()) as i32))
        };
        if layout.stride == 2 && last + 1 == lanes && !self.is_avx512() {
            // The even elements of the first vector and the odd ones of the second.
            let (parts, choice) =
                ([read(self, 0), read(self, 1)], if width == Width::W32 { 0b11_01_10_00 } else { 0b11_10_01_00 });
            let mixed = self.out.compute(avx2::SHUFFLE_TWO.with(choice), &parts);
            return self.out.compute(avx2::PERMUTE_64.with(0b11_01_10_00), &[mixed]);
        }
        let joined = (0..span.div_ceil(lanes)).fold(None, |so_far, part| {
            let vector = read(self, part);
            let picked = self.permute(width, vector, |lane| position(lane).wrapping_sub(start(part)) % lanes);
            Some(
                so_far
                    .map_or(picked, |so_far| self.blend(width, so_far, picked, |lane| position(lane) / lanes == part)),
            )
        });
        joined.expect("a load has elements")
    }

    pub(super) fn store(&mut self, store: Store, mut value: Value, mut address: Address) {
        let layout = match store {
            Store::Elements(layout) => layout,
            Store::Segment(number) => return self.store_bytes(address, value, usize::from(number) * SEGMENT, SEGMENT),
        };
        let (size, count, width) = (usize::from(layout.size), usize::from(layout.count), self.lane_width());
        if layout.scattered || layout.stride.abs() != 1 || count == 1 {
            for lane in 0..count {
                self.store_bytes(layout.address_of(address, lane, width.bytes()), value, lane * width.bytes(), size);
            }
            return;
        }
        if layout.stride < 0 {
            value = self.permute(width, value, |lane| (count - 1).saturating_sub(lane));
            address = layout.address_of(address, count - 1, width.bytes());
        }
        if size < width.bytes() {
            value = self.pack(value, width, size);
        }
        // A masked store is slow on AMD's CPUs, and later loads cannot be forwarded from it.
        for (start, bytes) in pieces(count * size) {
            self.store_bytes(address.plus(start as i32), value, start, bytes);
        }
    }

    /// `start` is a multiple of `bytes`, which is a power of two. It is 0 if that is more than a segment.
    fn store_bytes(&mut self, address: Address, mut value: Value, start: usize, bytes: usize) {
        if start >= SEGMENT {
            value = self.apply_with(EXTRACT_SEGMENT, Width::W32, (start / SEGMENT) as u8, &[value]);
        }
        let write = Write { bytes: bytes as u8, piece: (start % SEGMENT / bytes) as u8 };
        self.out.effect(Op::Store(write, value, address));
    }
}
