//! Reads and writes the elements of buffers, in registers where they can be.

use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, types};

use super::arithmetic::machine_type;
use super::strategy::MOVE_BYTES;
use super::values::Val;
use super::{POINTER, Translator, call_routine};
use crate::codegen::region::layout::Location;
use crate::diagnostic::Diagnostic;
use crate::plan::{BufferId, Step, View};
use crate::tensor::{AllocationKind, ElementType, Scalar};

pub(super) const UNALIGNED: MemFlagsData = MemFlagsData::new().with_notrap();

/// An element of a buffer.
#[derive(Clone, Copy)]
pub(super) struct Element {
    pub buffer: BufferId,
    pub of: ElementType,
    pub position: i64,
    /// An `i64` count of bytes further on.
    pub displacement: Option<Val>,
}

impl Element {
    pub(super) fn at(buffer: BufferId, of: ElementType, position: usize) -> Self {
        Self { buffer, of, position: position as i64, displacement: None }
    }

    pub(super) fn first_of(view: &View) -> Self {
        Self::at(view.buffer, view.shape.element_type(), view.offset)
    }
}

impl Translator<'_, '_> {
    /// A register and an offset that an instruction can hold.
    fn pointer(&mut self, Location { base, offset }: Location, further: i64) -> (ir::Value, i32) {
        let (builder, bases) = (&mut self.builder, self.bases);
        let load = || builder.ins().load(POINTER, MemFlagsData::trusted(), bases, (base * size_of::<*mut u8>()) as i32);
        let (pointer, offset) = (*self.base_pointers.entry(base).or_insert_with(load), offset as i64 + further);
        match i32::try_from(offset) {
            Ok(offset) => (pointer, offset),
            Err(_) => (self.builder.ins().iadd_imm_s(pointer, offset), 0),
        }
    }

    /// Loads the pointers to some buffers now, ahead of a loop.
    pub(super) fn hold_bases(&mut self, buffers: &[BufferId]) {
        for &buffer in buffers {
            self.pointer(self.layout.locate(buffer, 0), 0);
        }
    }

    pub(super) fn release_bases(&mut self) {
        self.base_pointers.clear();
        self.base_pointers.extend(self.home);
    }

    fn address(&mut self, element: Element) -> (ir::Value, i32) {
        let (pointer, offset) =
            self.pointer(self.layout.locate(element.buffer, 0), element.position * element.of.size() as i64);
        let displacement = element.displacement.map(|displacement| self.operand(displacement));
        (displacement.map_or(pointer, |displacement| self.builder.ins().iadd(pointer, displacement)), offset)
    }

    /// How many cells the element's buffer has, if the element is one of them. An access whose indices turn out to be
    /// constants was not surveyed, and may be of another type. Its buffer is then backed by memory.
    fn cell_count(&self, element: Element) -> Option<usize> {
        let (of, count) = self.traits[&element.buffer].cells?;
        (of == element.of && element.displacement.is_none()).then_some(count)
    }

    pub(super) fn read(&mut self, element: Element) -> Val {
        if element.displacement.is_none() {
            let position = element.position as usize;
            let cells = self.cell_count(element).and(self.cells.get(&element.buffer));
            if let Some(val) = cells.and_then(|cells| *cells.get(position)?) {
                return val;
            }
            let slice = self.linker.table().buffers[element.buffer.index()];
            if let AllocationKind::Constant(tensor) = self.linker.table().allocations[slice.allocation()].kind() {
                let scalar =
                    Scalar::from_bytes(element.of, &tensor.bytes()[slice.offset() + position * element.of.size()..]);
                let is_true = element.of == ElementType::Bool && scalar.bits() != 0;
                return self.values.constant(if is_true { Scalar::from_integer(element.of, 1) } else { scalar });
            }
            if !self.traits[&element.buffer].is_backed {
                // It was never written: the result of a branch that fails.
                return self.values.constant(Scalar::zero(element.of));
            }
        }
        let (pointer, offset) = self.address(element);
        let mut value = self.builder.ins().load(machine_type(element.of), UNALIGNED, pointer, offset);
        if element.of == ElementType::Bool {
            value = self.builder.ins().icmp_imm_u(ir::condcodes::IntCC::NotEqual, value, 0);
        }
        self.values.computed(value, element.of)
    }

    pub(super) fn write(&mut self, element: Element, val: Val) {
        if let Some(count) = self.cell_count(element) {
            self.cells.entry(element.buffer).or_insert_with(|| vec![None; count])[element.position as usize] =
                Some(val);
        } else {
            self.cells.remove(&element.buffer);
        }
        if self.traits[&element.buffer].is_backed {
            let (value, (pointer, offset)) = (self.operand(val), self.address(element));
            self.builder.ins().store(UNALIGNED, value, pointer, offset);
        }
    }

    /// Copies a dense view of at least one move's size. The last move may overlap the one before.
    pub(super) fn move_bytes(&mut self, source: &View, target: &View) {
        let bytes = source.shape.byte_len();
        for start in (0..bytes).step_by(MOVE_BYTES).map(|start| start.min(bytes - MOVE_BYTES) as i64) {
            let (pointer, offset) = self.pointer(self.layout.locate_view(source), start);
            let value = self.builder.ins().load(types::I8X16, UNALIGNED, pointer, offset);
            let (pointer, offset) = self.pointer(self.layout.locate_view(target), start);
            self.builder.ins().store(UNALIGNED, value, pointer, offset);
        }
    }

    pub(super) fn call_routine(&mut self, step: &Step) -> Result<(), Diagnostic> {
        let call = self.layout.link_call(self.linker, step)?;
        // The frame starts with the routines' `Memory`, and that with the address of its table.
        let table = self.builder.ins().load(POINTER, MemFlagsData::trusted(), self.frame, 0);
        for (slot, &location) in call.buffers.iter().enumerate() {
            let (pointer, offset) = self.pointer(location, 0);
            let pointer = self.builder.ins().iadd_imm_s(pointer, i64::from(offset));
            self.builder.ins().store(MemFlagsData::trusted(), pointer, table, (slot * size_of::<*mut u8>()) as i32);
        }
        let routine = Box::new(call.routine);
        let address = self.address_of(&raw const *routine);
        self.callees.routines.push(routine);
        self.call(call_routine as *const (), &[address, self.frame], &[]);
        Ok(())
    }
}
