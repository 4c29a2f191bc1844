//! Reads and writes the elements of a region's buffers, in registers where they can be.

use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, types};
use rustc_hash::FxHashMap;

use super::POINTER;
use super::scalars::{Scalars, Val};
use super::strategy::{BufferTraits, MOVE_BYTES};
use crate::codegen::link::region::layout::{Layout, Location};
use crate::plan::{BufferId, BufferTable, View};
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

/// The elements of a small buffer that are in registers.
pub(super) type Cells = Vec<Option<Val>>;

pub(super) struct Buffers<'plan> {
    table: BufferTable<'plan>,
    /// The address of the table of pointers that the function is given.
    bases: ir::Value,
    traits: FxHashMap<BufferId, BufferTraits>,
    locations: FxHashMap<BufferId, Location>,
    cells: FxHashMap<BufferId, Cells>,
    /// The pointers that have been loaded. Each step loads its own again, which is cheaper than holding them in registers.
    base_pointers: FxHashMap<usize, ir::Value>,
    /// The one pointer that is held throughout: the base that the region's own buffers share.
    home: Option<(usize, ir::Value)>,
}

impl<'plan> Buffers<'plan> {
    pub(super) fn new(
        table: BufferTable<'plan>,
        layout: &Layout,
        traits: FxHashMap<BufferId, BufferTraits>,
        bases: ir::Value,
    ) -> Self {
        let locations = traits.keys().map(|&buffer| (buffer, layout.locate(buffer, 0))).collect();
        Self {
            table,
            bases,
            traits,
            locations,
            cells: FxHashMap::default(),
            base_pointers: FxHashMap::default(),
            home: None,
        }
    }

    pub(super) fn traits(&self, buffer: BufferId) -> &BufferTraits {
        &self.traits[&buffer]
    }

    pub(super) fn cells(&self, buffer: BufferId) -> Option<&Cells> {
        self.cells.get(&buffer)
    }

    pub(super) fn set_cells(&mut self, buffer: BufferId, cells: Cells) {
        self.cells.insert(buffer, cells);
    }

    /// Notes that registers no longer hold what is in a buffer.
    pub(super) fn forget(&mut self, buffer: BufferId) {
        self.cells.remove(&buffer);
    }

    /// Loads the pointer to a buffer now, and keeps it for the whole function.
    pub(super) fn make_home(&mut self, scalars: &mut Scalars, buffer: BufferId) {
        self.hold_bases(scalars, &[buffer]);
        self.home = self.base_pointers.drain().next();
    }

    /// A register and an offset that an instruction can hold.
    pub(super) fn pointer(
        &mut self,
        scalars: &mut Scalars,
        Location { base, offset }: Location,
        further: i64,
    ) -> (ir::Value, i32) {
        let (builder, bases) = (&mut scalars.builder, self.bases);
        let load = || builder.ins().load(POINTER, MemFlagsData::trusted(), bases, (base * size_of::<*mut u8>()) as i32);
        let (pointer, offset) = (*self.base_pointers.entry(base).or_insert_with(load), offset as i64 + further);
        match i32::try_from(offset) {
            Ok(offset) => (pointer, offset),
            Err(_) => (scalars.builder.ins().iadd_imm_s(pointer, offset), 0),
        }
    }

    /// Loads the pointers to some buffers now, ahead of a loop.
    pub(super) fn hold_bases(&mut self, scalars: &mut Scalars, buffers: &[BufferId]) {
        for buffer in buffers {
            // A nest can have a slot that it never touches.
            if let Some(&location) = self.locations.get(buffer) {
                self.pointer(scalars, location, 0);
            }
        }
    }

    pub(super) fn release_bases(&mut self) {
        self.base_pointers.clear();
        self.base_pointers.extend(self.home);
    }

    fn address(&mut self, scalars: &mut Scalars, element: Element) -> (ir::Value, i32) {
        let (pointer, offset) =
            self.pointer(scalars, self.locations[&element.buffer], element.position * element.of.size() as i64);
        let displacement = element.displacement.map(|displacement| scalars.operand(displacement));
        (displacement.map_or(pointer, |displacement| scalars.builder.ins().iadd(pointer, displacement)), offset)
    }

    /// How many cells the element's buffer has, if the element is one of them. An access whose indices turn out to be
    /// constants was not surveyed, and may be of another type. Its buffer is then backed by memory.
    fn cell_count(&self, element: Element) -> Option<usize> {
        let (of, count) = self.traits[&element.buffer].cells?;
        (of == element.of && element.displacement.is_none()).then_some(count)
    }

    pub(super) fn read(&mut self, scalars: &mut Scalars, element: Element) -> Val {
        if element.displacement.is_none() {
            let position = element.position as usize;
            let cells = self.cell_count(element).and(self.cells.get(&element.buffer));
            if let Some(val) = cells.and_then(|cells| *cells.get(position)?) {
                return val;
            }
            let slice = self.table.buffers[element.buffer.index()];
            if let AllocationKind::Constant(tensor) = self.table.allocations[slice.allocation()].kind() {
                let scalar =
                    Scalar::from_bytes(element.of, &tensor.bytes()[slice.offset() + position * element.of.size()..]);
                let is_true = element.of == ElementType::Bool && scalar.bits() != 0;
                return scalars.values.constant(if is_true { Scalar::from_integer(element.of, 1) } else { scalar });
            }
            if !self.traits[&element.buffer].is_backed {
                // It was never written: the result of a branch that fails.
                return scalars.values.constant(Scalar::zero(element.of));
            }
        }
        let address = self.address(scalars, element);
        scalars.load(element.of, UNALIGNED, address)
    }

    pub(super) fn write(&mut self, scalars: &mut Scalars, element: Element, val: Val) {
        if let Some(count) = self.cell_count(element) {
            self.cells.entry(element.buffer).or_insert_with(|| vec![None; count])[element.position as usize] =
                Some(val);
        } else {
            self.cells.remove(&element.buffer);
        }
        if self.traits[&element.buffer].is_backed {
            let address = self.address(scalars, element);
            scalars.store(val, UNALIGNED, address);
        }
    }

    /// Copies a dense view of at least one move's size. The last move may overlap the one before.
    pub(super) fn move_bytes(&mut self, scalars: &mut Scalars, source: &View, target: &View) {
        let bytes = source.shape.byte_len();
        for start in (0..bytes).step_by(MOVE_BYTES).map(|start| start.min(bytes - MOVE_BYTES) as i64) {
            let (pointer, offset) =
                self.pointer(scalars, self.locations[&source.buffer], source.span().start as i64 + start);
            let value = scalars.builder.ins().load(types::I8X16, UNALIGNED, pointer, offset);
            let (pointer, offset) =
                self.pointer(scalars, self.locations[&target.buffer], target.span().start as i64 + start);
            scalars.builder.ins().store(UNALIGNED, value, pointer, offset);
        }
    }
}
