//! Runs the interpreter's instructions, tile by tile.

use std::ops::Range;

use thunkrt_kernels::map::{Along, Arguments, BLOCK, BLOCK_TERMS, Grid, Place, gather, scatter};

use super::{Action, IndexTerm, Instruction, Interpreted, Position, TileAxes, TileProgram, Touched, Value};
use crate::codegen::Memory;
use crate::codegen::prepare::PARTIALS;
use crate::tensor::ElementType;

/// The state of a run at one tile.
struct Tile<'a> {
    program: &'a TileProgram,
    memory: Memory,
    /// The tile's first point, with an index for each loop.
    point: &'a mut [usize],
    /// Where each instruction's value is.
    values: &'a mut [*const u8],
    grid: Grid,
}

impl Interpreted for TileProgram {
    fn scratch(&self) -> usize {
        self.scratch
    }

    unsafe fn run(&self, chunks: Range<usize>, memory: Memory) {
        // SAFETY: the private scratch space is initialised and aligned, and starts with these two tables.
        let (point, values) = unsafe {
            let (start, loops) = (memory.private.cast::<usize>(), self.loops.len());
            let values = std::slice::from_raw_parts_mut(start.add(loops).cast(), self.instructions.len());
            (std::slice::from_raw_parts_mut(start, loops), values)
        };
        point.fill(0);
        point[0] = chunks.start;
        let mut tile = Tile { program: self, memory, point, values, grid: Grid { rows: 1, columns: 1 } };
        let mut moved = u64::MAX;
        while moved != 0 {
            let length = |at: usize| self.loops[at].step.min(self.loops[at].extent - tile.point[at]);
            tile.grid = Grid { rows: self.tile[0].map_or(1, length), columns: self.tile[1].map_or(1, length) };
            for (index, instruction) in self.instructions.iter().enumerate() {
                if instruction.depends & moved != 0 {
                    // SAFETY: the tile lies within the nest, whose accesses the caller vouches for.
                    tile.values[index] = unsafe { tile.execute(instruction) };
                }
            }
            moved = tile.advance(chunks.end);
        }
    }
}

impl Tile<'_> {
    /// Steps to the next tile. Returns the axes that moved, which are none at the end.
    fn advance(&mut self, end: usize) -> u64 {
        let mut moved = 0;
        for (each, index) in self.program.loops.iter().zip(&mut *self.point).rev() {
            moved |= u64::from(each.step < each.extent) << each.axis;
            *index += each.step;
            if *index < if each.axis == 0 { end } else { each.extent } {
                return moved;
            }
            *index = 0;
        }
        0
    }

    /// How many tiles have added to the current totals, this one included, and whether it is the last.
    #[inline(always)]
    fn tiles_reduced(&self) -> (usize, bool) {
        let (mut before, mut is_last) = (0, true);
        let reduced = self.program.reduced;
        for (each, &index) in self.program.loops[reduced..].iter().zip(&self.point[reduced..]) {
            if each.step < each.extent {
                before = before * each.extent.div_ceil(each.step) + index / each.step;
                is_last &= index + each.step >= each.extent;
            }
        }
        (before + 1, is_last)
    }

    #[inline(always)]
    fn grid_of(&self, span: TileAxes) -> Grid {
        let Grid { rows, columns } = self.grid;
        match span {
            TileAxes::UNIFORM => Grid { rows: 1, columns: BLOCK },
            _ => Grid { rows: if span.rows { rows } else { 1 }, columns: if span.columns { columns } else { 1 } },
        }
    }

    #[inline(always)]
    fn start(&self, position: &Position) -> i64 {
        let step = |&(at, stride): &(usize, i64)| stride.wrapping_mul(self.point[at] as i64);
        position.strides.iter().map(step).fold(position.offset, i64::wrapping_add)
    }

    #[inline(always)]
    unsafe fn place(&self, site: &Touched, size: usize) -> Place {
        let buffer = match site.slot {
            PARTIALS => self.memory.shared,
            // SAFETY: the caller of `run` gave a buffer for every slot.
            slot => unsafe { *self.memory.buffers.add(slot) },
        };
        let start = buffer.wrapping_offset(self.start(&site.position) as isize * size as isize);
        let mut place = Place::strided(start, site.position.tile);
        if let Some((value, span)) = site.offsets {
            place.offsets = self.values[value].cast();
            let row = if span.columns { self.grid.columns } else { 1 };
            place.offset_strides = [if span.rows { row } else { 0 }, span.columns.into()];
        }
        place
    }

    /// Returns where the instruction's value is.
    #[inline(always)]
    unsafe fn execute(&self, instruction: &Instruction) -> *const u8 {
        let Instruction { span, size, .. } = *instruction;
        let grid = self.grid_of(span);
        let count = grid.rows * grid.columns;
        // SAFETY: a register holds its instruction's elements, rounded up to whole blocks, and is no operand's
        // register. Memory stands in for a register only where it holds at least a block, laid out alike. Offsets are
        // clamped, so every place is within the span of its access.
        unsafe {
            let mut out = self.memory.private.add(instruction.register);
            match &instruction.action {
                Action::Map(map, inputs, direct) => {
                    let [a, b, c] = inputs;
                    let inputs = [self.values[a.value], self.values[b.value], self.values[c.value]];
                    if let Some(site) = direct
                        && let Some(target) = as_tile(&self.place(site, size), grid, size)
                        && (count.is_multiple_of(BLOCK) || !inputs.contains(&target.cast_const()))
                    {
                        out = target;
                    }
                    map.run(&Arguments { out, inputs, masks: [a.mask, b.mask, c.mask], count });
                }
                Action::Constant(block) => return block.as_ptr().cast(),
                Action::Load { site, borrow } => {
                    let place = self.place(site, size);
                    match as_tile(&place, grid, size) {
                        Some(elements) if *borrow => return elements,
                        _ => gather(size, out, &place, grid),
                    }
                }
                Action::Assign(site, value) => {
                    let place = self.place(site, size);
                    if as_tile(&place, grid, size) != Some(self.values[*value].cast_mut()) {
                        scatter(size, &place, self.values[*value], std::ptr::null(), grid);
                    }
                }
                Action::Spread(value, strides) => {
                    gather(size, out, &Place::strided(self.values[*value].cast_mut(), *strides), grid);
                }
                Action::Index(position, ElementType::I32) => {
                    self.count_up(position, grid, out.cast(), |index| index as i32)
                }
                Action::Index(position, _) => self.count_up(position, grid, out.cast(), |index| index),
                Action::Offsets(terms) => {
                    let count = if span == TileAxes::UNIFORM { 1 } else { count };
                    self.offsets(terms, std::slice::from_raw_parts_mut(out.cast(), count));
                }
                Action::Scatter { site, value, guard, combine } => {
                    let (place, values) = (self.place(site, size), self.values[*value]);
                    let guards = guard.map_or(std::ptr::null(), |guard: Value| self.values[guard]);
                    match combine {
                        Some(fold) => fold.scatter(&place, values, guards, grid),
                        None => scatter(size, &place, values, guards, grid),
                    }
                }
                Action::Reduce { site, value, fold, along, initial, identity, levels } => {
                    let totals = if span == TileAxes::UNIFORM { Grid { rows: 1, columns: 1 } } else { grid };
                    let flat = Grid { rows: 1, columns: totals.rows * totals.columns };
                    let level = |level: usize| out.add(level * count * size);
                    let reset = |at: usize, to: &u128| {
                        gather(
                            size,
                            level(at),
                            &Place::strided(std::ptr::from_ref(to).cast_mut().cast(), [0, 0]),
                            flat,
                        );
                    };
                    let (mut done, is_last) = self.tiles_reduced();
                    if done == 1 {
                        (0..levels - 1).for_each(|at| reset(at, identity));
                        reset(levels - 1, initial);
                    }
                    let folded = match span {
                        TileAxes::UNIFORM | TileAxes::FULL => {
                            Grid { rows: 1, columns: self.grid.rows * self.grid.columns }
                        }
                        _ => self.grid,
                    };
                    fold.reduce(out, *along, self.values[*value], folded);
                    for at in 1..*levels {
                        if !is_last && !done.is_multiple_of(BLOCK_TERMS) {
                            break;
                        }
                        fold.reduce(level(at), Along::Columns, level(at - 1), flat);
                        reset(at - 1, identity);
                        done /= BLOCK_TERMS;
                    }
                    if is_last {
                        scatter(size, &self.place(site, size), level(levels - 1), std::ptr::null(), totals);
                    }
                }
            }
            out
        }
    }

    /// # Safety
    ///
    /// `out` is a register for `grid`.
    unsafe fn count_up<T>(&self, position: &Position, grid: Grid, out: *mut T, narrow: impl Fn(i64) -> T) {
        // SAFETY: the caller vouches for the register, which is initialised and which nothing else refers to.
        let out = unsafe { std::slice::from_raw_parts_mut(out, grid.rows * grid.columns) };
        let (start, [down, across]) = (self.start(position), position.tile.map(|stride| stride as i64));
        for (row, elements) in out.chunks_exact_mut(grid.columns).enumerate() {
            let mut index = start.wrapping_add(down.wrapping_mul(row as i64));
            for element in elements {
                *element = narrow(index);
                index = index.wrapping_add(across);
            }
        }
    }

    /// # Safety
    ///
    /// Each term's index has an element for each of `out`, or is uniform.
    unsafe fn offsets(&self, terms: &[IndexTerm], out: &mut [i64]) {
        out.fill(0);
        for term in terms {
            let indices = self.values[term.index.value];
            for (at, offset) in out.iter_mut().enumerate() {
                let at = at & term.index.mask;
                // SAFETY: the caller vouches for the element.
                let index = unsafe {
                    if term.wide { *indices.cast::<i64>().add(at) } else { (*indices.cast::<i32>().add(at)).into() }
                };
                *offset += index.min(term.max).max(0) * term.stride;
            }
        }
    }
}

/// The first element of a place whose elements lie as they do in a tile of at least a block.
///
/// # Safety
///
/// The place has an offset.
#[inline(always)]
unsafe fn as_tile(place: &Place, Grid { rows, columns }: Grid, size: usize) -> Option<*mut u8> {
    let dense = (columns == 1 || place.strides[1] == 1) && (rows == 1 || place.strides[0] == columns as isize);
    let usable = rows * columns >= BLOCK && place.offset_strides == [0, 0];
    // SAFETY: the caller vouches for the offset.
    (dense && usable).then(|| place.start.wrapping_offset(unsafe { *place.offsets } as isize * size as isize))
}
