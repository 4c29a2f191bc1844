//! Loads and stores of one vector, whatever its stride and its number of lanes. None touches a byte outside the
//! range of its elements, and a store touches nothing but its elements.

#![forbid(unsafe_code)]

use iced_x86::Code::{self, *};

use super::instructions::*;
use super::ir::{Address, CodeBuilder, Lane, Op, Value};

pub(super) const LOAD_VECTOR: Code = VEX_Vmovups_ymm_ymmm256;
pub(super) const STORE_VECTOR: Code = VEX_Vmovups_ymmm256_ymm;

/// The elements in memory that belong to the lanes of a vector.
#[derive(Clone, Copy, Debug)]
pub(super) struct Elements {
    /// That of lane 0. Its dynamic part is lane 0 of a vector.
    pub address: Address,
    pub size: usize,
    /// From one lane to the next, in elements.
    pub stride: i32,
    /// Whether the dynamic part differs between lanes.
    pub scattered: bool,
    pub count: usize,
    /// The depth that a load is hoisted to, or `None` if it must follow the stores before it.
    pub depth: Option<usize>,
}

impl Elements {
    fn moved(&self, bytes: i32) -> Address {
        Address { displacement: self.address.displacement + bytes, ..self.address }
    }

    /// The element of one lane, where lanes have `width` bytes.
    pub(super) fn only(&self, lane: usize, width: usize) -> Self {
        let mut address = self.moved(lane as i32 * self.stride * self.size as i32);
        if let Some((offset, _)) = address.dynamic.as_mut().filter(|_| self.scattered) {
            offset.byte = (lane * width) as u8;
        }
        Self { address, stride: 0, scattered: false, count: 1, ..*self }
    }
}

pub(super) fn broadcast(size: usize) -> Code {
    match size {
        1 => VEX_Vpbroadcastb_ymm_xmmm8,
        2 => VEX_Vpbroadcastw_ymm_xmmm16,
        4 => VEX_Vbroadcastss_ymm_m32,
        _ => VEX_Vbroadcastsd_ymm_m64,
    }
}

impl CodeBuilder {
    pub(super) fn read(&mut self, op: Op, elements: &Elements) -> Value {
        match elements.depth {
            Some(depth) => self.pure(op, depth),
            None => self.effect(op),
        }
    }

    /// `chosen` in the lanes that `lanes` holds for, and `other` in the rest.
    pub(super) fn blend(&mut self, other: Value, chosen: Value, lanes: impl Fn(usize) -> bool) -> Value {
        let words = (0..8).fold(0, |bits, word| bits | u8::from(lanes(word * 4 / self.lane)) << word);
        if words == u8::MAX { chosen } else { self.one(BLEND.with(words), &[other, chosen]) }
    }

    /// Moves into each lane the one that `source` names.
    fn permute(&mut self, value: Value, source: impl Fn(usize) -> usize) -> Value {
        let words = self.lane / 4;
        let indices: [u32; 8] = std::array::from_fn(|word| (source(word / words) * words + word % words) as u32);
        let indices = self.bytes(bytemuck::cast(indices));
        self.one(PERMUTE, &[indices, value])
    }

    /// One lane in all of them.
    pub(super) fn repeat_lane(&mut self, value: Value, lane: usize) -> Value {
        let op = Op::Broadcast(broadcast(self.lane), Lane { value, byte: (lane * self.lane) as u8 });
        self.pure(op, self.depth_of(value))
    }

    /// Moves the low `size` bytes of each `width` bytes side by side, into the low half.
    pub(super) fn pack(&mut self, value: Value, width: usize, size: usize) -> Value {
        let half = 16 / width * size;
        let choice = self.bytes(std::array::from_fn(|byte| match (byte % 16).checked_sub(byte / 16 * half) {
            Some(at) if at < half => (at / size * width + at % size) as u8,
            _ => 0x80,
        }));
        let low = self.one(SHUFFLE_BYTES, &[value, choice]);
        let high = self.one(EXTRACT_HALF.with(1), &[low]);
        self.one(OR, &[low, high])
    }

    /// Each element, as it is stored, in the low bytes of its lane. Without a stride, every lane has the element.
    pub(super) fn load(&mut self, elements: &Elements) -> Value {
        let Elements { address, size, stride, scattered, count, .. } = *elements;
        let (lanes, native) = (self.lanes(), size == self.lane);
        if count == 1 || (stride == 0 && !scattered) {
            return self.read(Op::Load(broadcast(size), address), elements);
        }
        let span = (count - 1) * stride.unsigned_abs() as usize + 1;
        let op = match (size, self.lane) {
            _ if scattered => return self.load_lanes(elements),
            (4, 8) if stride == 2 && count == lanes => return self.load_alternate(elements),
            _ if stride != 1 && native && (lanes..=2 * lanes).contains(&span) && count > 3 => {
                return self.load_near(elements, span);
            }
            _ if stride != 1 || (count < lanes && !native) => return self.load_lanes(elements),
            _ if count < lanes => match count * size {
                8 => Op::Load(VEX_Vbroadcastsd_ymm_m64, address),
                16 => Op::Load(VEX_Vbroadcastf128_ymm_m128, address),
                bytes => {
                    Op::MaskedLoad(self.bytes(std::array::from_fn(|at| if at < bytes { 0xff } else { 0 })), address)
                }
            },
            (1, 4) => Op::Load(VEX_Vpmovzxbd_ymm_xmmm64, address),
            (2, 4) => Op::Load(VEX_Vpmovzxwd_ymm_xmmm128, address),
            (1, _) => Op::Load(VEX_Vpmovzxbq_ymm_xmmm32, address),
            (2, _) => Op::Load(VEX_Vpmovzxwq_ymm_xmmm64, address),
            (4, 8) => Op::Load(VEX_Vpmovzxdq_ymm_xmmm128, address),
            _ => Op::Load(LOAD_VECTOR, address),
        };
        self.read(op, elements)
    }

    /// Loads lane by lane. On many CPUs this beats the gather instruction.
    fn load_lanes(&mut self, elements: &Elements) -> Value {
        let first = self.load(&elements.only(0, self.lane));
        (1..elements.count).fold(first, |vector, lane| {
            let element = self.load(&elements.only(lane, self.lane));
            self.blend(vector, element, |at| at == lane)
        })
    }

    /// Every other 32 bits already lie in 64-bit lanes. The mask keeps the load from passing the last of them.
    fn load_alternate(&mut self, elements: &Elements) -> Value {
        let mask = self.splat(u32::MAX.into(), true)[0];
        self.read(Op::MaskedLoad(mask, elements.address), elements)
    }

    /// Picks the elements out of the one or two whole vectors that cover their `span`.
    fn load_near(&mut self, elements: &Elements, span: usize) -> Value {
        let (lanes, stride) = (self.lanes(), elements.stride);
        let lowest = (stride * (elements.count as i32 - 1)).min(0);
        let position = |lane: usize| (stride * lane.min(elements.count - 1) as i32 - lowest) as usize;
        let parts = [0, span - lanes].map(|start| {
            let address = elements.moved((lowest + start as i32) * elements.size as i32);
            (start, self.read(Op::Load(LOAD_VECTOR, address), elements))
        });
        if stride == 2 && elements.count == lanes {
            // The even elements of the first vector and the odd ones of the second.
            let choice = if self.lane == 4 { 0b11_01_10_00 } else { 0b11_10_01_00 };
            let mixed = self.one(SHUFFLE_TWO.with(choice), &parts.map(|(_, vector)| vector));
            return self.one(PERMUTE_64.with(0b11_01_10_00), &[mixed]);
        }
        let [low, high] =
            parts.map(|(start, vector)| self.permute(vector, |lane| position(lane).wrapping_sub(start) % lanes));
        self.blend(high, low, |lane| position(lane) < lanes)
    }

    /// Stores the low bytes of each lane in use.
    pub(super) fn store(&mut self, elements: &Elements, mut value: Value) {
        let Elements { size, stride, scattered, count, .. } = *elements;
        if scattered || stride.abs() != 1 || count == 1 {
            for lane in 0..count {
                self.store_bytes(elements.only(lane, self.lane).address, value, lane * self.lane, size);
            }
            return;
        }
        let mut first = 0;
        if stride < 0 {
            value = self.permute(value, |lane| (count - 1).saturating_sub(lane));
            first = -((count - 1) as i32) * size as i32;
        }
        if size < self.lane {
            value = self.pack(value, self.lane, size);
        }
        // A masked store is slow on AMD's CPUs, and later loads cannot be forwarded from it.
        let mut done = 0;
        for bytes in [32, 16, 8, 4, 2, 1].into_iter().filter(|bytes| (count * size) & bytes != 0) {
            self.store_bytes(elements.moved(first + done as i32), value, done, bytes);
            done += bytes;
        }
    }

    /// Stores two values in turn. `elements` are the first one's, with a stride of 2 and a size of at least 4.
    pub(super) fn store_pairs(&mut self, elements: &Elements, pair: [Value; 2]) {
        let dense = Elements { stride: 1, ..*elements };
        if elements.size < self.lane {
            let high = self.one(LEFT[1].with(32), &pair[1..]);
            let both = self.one(BLEND.with(0xaa), &[pair[0], high]);
            return self.store(&Elements { size: 8, ..dense }, both);
        }
        let mixed =
            [INTERLEAVE_LOW, INTERLEAVE_HIGH].map(|instruction| self.one(of(instruction, self.lane == 8), &pair));
        for (half, choice) in [0x20, 0x31].into_iter().enumerate() {
            let count = (2 * elements.count).saturating_sub(half * self.lanes()).min(self.lanes());
            let value = self.one(PERMUTE_HALVES.with(choice), &mixed);
            self.store(&Elements { address: elements.moved(32 * half as i32), count, ..dense }, value);
        }
    }

    /// `start` is a multiple of `bytes`, which is a power of two.
    pub(super) fn store_bytes(&mut self, address: Address, mut value: Value, start: usize, bytes: usize) {
        if start >= 16 {
            value = self.one(EXTRACT_HALF.with(1), &[value]);
        }
        let piece = (start % 16 / bytes) as u8;
        let (code, immediate) = match (bytes, piece) {
            (1, _) => (VEX_Vpextrb_r32m8_xmm_imm8, Some(piece)),
            (2, _) => (VEX_Vpextrw_r32m16_xmm_imm8, Some(piece)),
            (4, 0) => (VEX_Vmovss_m32_xmm, None),
            (4, _) => (VEX_Vextractps_rm32_xmm_imm8, Some(piece)),
            (8, 0) => (VEX_Vmovlps_m64_xmm, None),
            (8, _) => (VEX_Vmovhps_m64_xmm, None),
            (16, _) => (VEX_Vmovups_xmmm128_xmm, None),
            _ => (STORE_VECTOR, None),
        };
        self.effect(Op::Store(code, immediate, value, address));
    }
}
