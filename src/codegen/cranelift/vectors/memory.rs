//! Loads and stores one vector, whatever its stride and its number of lanes.

use cranelift_codegen::ir::{self, InstBuilder, types};

use super::{BYTES, Lowering, integer, integers};
use crate::codegen::cranelift::POINTER;
use crate::codegen::cranelift::buffers::UNALIGNED;
use crate::codegen::vector::ir::{Load, SEGMENT, Store, Width, pieces};
use crate::codegen::vector::program::{Address, Value};

/// The type of one number and of a vector of them. Floats go straight to and from vector registers.
fn types_for(width: Width) -> (ir::Type, ir::Type) {
    match width {
        Width::W32 => (types::F32, types::F32X4),
        Width::W64 => (types::F64, types::F64X2),
        _ => (integer(width), integers(width)),
    }
}

impl Lowering<'_> {
    /// The register that an address's displacement is added to.
    fn register_of(&mut self, address: Address) -> ir::Value {
        let pointer = self.pointer((Some(address.base), address.cursor));
        let Some((lane, size)) = address.dynamic else { return pointer };
        let offsets = self.get(lane.value, types::I32X4);
        let offset = self.builder.ins().extractlane(offsets, lane.byte / 4);
        let (offset, scale) = (
            self.builder.ins().sextend(POINTER, offset),
            self.builder.ins().iconst(types::I32, i64::from(size.ilog2())),
        );
        let bytes = self.builder.ins().ishl(offset, scale);
        self.builder.ins().iadd(pointer, bytes)
    }

    fn read(&mut self, of: ir::Type, address: Address) -> ir::Value {
        let register = self.register_of(address);
        self.builder.ins().load(of, UNALIGNED, register, address.displacement)
    }

    /// Loads a number to where it starts at a byte of a vector. With no vector, it is loaded to every place.
    fn insert(&mut self, vector: Option<ir::Value>, (start, size): (usize, usize), address: Address) -> ir::Value {
        let (one, many) = types_for(Width::of(size));
        let number = self.read(one, address);
        let Some(vector) = vector else { return self.builder.ins().splat(many, number) };
        let vector = self.cast(vector, many);
        self.builder.ins().insertlane(vector, number, (start / size) as u8)
    }

    /// A vector that starts with this many bytes.
    fn load_bytes(&mut self, bytes: usize, address: Address) -> ir::Value {
        if bytes == SEGMENT {
            return self.read(BYTES, address);
        }
        let joined =
            pieces(bytes).fold(None, |so_far, piece| Some(self.insert(so_far, piece, address.plus(piece.0 as i32))));
        joined.expect("a load has bytes")
    }

    pub(super) fn load(&mut self, load: Load, address: Address) -> ir::Value {
        let Load::Elements { layout, .. } = load else { return self.read(BYTES, address) };
        let (size, count) = (usize::from(layout.size), usize::from(layout.count));
        let (lane, lanes, (span, lowest)) = (self.code.lane, self.code.lanes(), layout.span());
        if !layout.scattered && !layout.is_uniform() {
            if layout.stride == 1 {
                let packed = self.load_bytes(count * size, address);
                let steps = size.ilog2()..lane.ilog2();
                return steps.fold(packed, |value, level| self.zip(Width::of(1 << level), false, [value; 2]));
            }
            if size == lane && count > 2 && (lanes..=2 * lanes).contains(&span) {
                // One or two whole vectors cover the elements.
                let second = span - lanes;
                let low = self.read(BYTES, address.plus(lowest * size as i32));
                let high = if second == 0 {
                    low
                } else {
                    self.read(BYTES, address.plus((lowest + second as i32) * size as i32))
                };
                return self.shuffle(Width::of(lane), [low, high], |at| {
                    let position = (layout.stride * at.min(count - 1) as i32 - lowest) as usize;
                    if position < lanes { position } else { position - second + lanes }
                });
            }
        }
        let joined = (0..count).fold(None, |so_far, at| {
            Some(self.insert(so_far, (at * lane, size), layout.address_of(address, at, lane)))
        });
        joined.expect("a load has elements")
    }

    /// Stores the bytes that start at a multiple of their number.
    fn write(&mut self, mut value: ir::Value, (start, size): (usize, usize), address: Address) {
        if size < SEGMENT {
            let vector = self.cast(value, types_for(Width::of(size)).1);
            value = self.builder.ins().extractlane(vector, (start / size) as u8);
        }
        let register = self.register_of(address);
        self.builder.ins().store(UNALIGNED, value, register, address.displacement);
    }

    pub(super) fn store(&mut self, store: Store, value: Value, mut address: Address) {
        let mut value = self.get(value, BYTES);
        let Store::Elements(layout) = store else { return self.write(value, (0, SEGMENT), address) };
        let (size, count, lane) = (usize::from(layout.size), usize::from(layout.count), self.code.lane);
        if layout.scattered || layout.stride.abs() != 1 || count == 1 {
            return (0..count)
                .for_each(|at| self.write(value, (at * lane, size), layout.address_of(address, at, lane)));
        }
        if layout.stride < 0 {
            value = self.shuffle(Width::of(lane), [value; 2], |at| (count - 1).saturating_sub(at));
            address = layout.address_of(address, count - 1, lane);
        }
        if size < lane {
            value = self.pack(value, lane, size);
        }
        pieces(count * size).for_each(|piece| self.write(value, piece, address.plus(piece.0 as i32)));
    }
}
