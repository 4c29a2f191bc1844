//! Copies a strided tensor into a dense one.
//!
//! The axes are merged as far as they go. Two of what is left make a *plane*, which one kernel of `plane` copies a
//! tile at a time, and the others are stepped through outside it.

mod plane;

use std::ops::Range;

use self::plane::{Kernel, Tile};
use crate::routine::{Memory, Routine, Scratch, Stage};
use crate::{ElementType, Isa, IsaError};

/// About how much one chunk copies.
const CHUNK_BYTES: usize = 128 << 10;

/// The side of a transposed tile. Whole cache lines are read and written, and both sides stay in the first level.
const TRANSPOSED_BYTES: usize = 256;

/// An axis, with its strides in bytes.
#[derive(Clone, Copy, Debug)]
struct Axis {
    extent: usize,
    source: usize,
    target: usize,
}

impl Axis {
    const UNIT: Self = Self { extent: 1, source: 0, target: 0 };
}

/// A planned copy. Its buffers are the source and the target.
#[derive(Debug)]
pub struct StridedCopy {
    kernel: Kernel,
    outer: Vec<Axis>,
    rows: Axis,
    columns: Axis,
    /// The size of a full tile, in rows and columns.
    tile: (usize, usize),
    /// How many tiles a plane has, down and across.
    grid: (usize, usize),
    tiles: usize,
    tiles_per_chunk: usize,
    stages: [Stage; 1],
}

impl StridedCopy {
    /// Plans a copy from a source with these dimensions and strides, in elements. Its size in bytes must not overflow.
    ///
    /// # Errors
    ///
    /// If this CPU lacks the instruction set.
    pub fn new(element: ElementType, dims: &[usize], strides: &[usize], isa: Isa) -> Result<Self, IsaError> {
        let bytes = dims.iter().product::<usize>() * element.size();
        let mut width = element.size();
        let mut outer = merged_axes(width, dims, strides);
        // A short contiguous run moves as one wider element.
        if let [_, .., run] = outer[..]
            && run.source == width
            && matches!(run.extent * width, 2 | 4 | 8 | 16)
        {
            width *= run.extent;
            outer.pop();
        }
        let columns = outer.pop().unwrap_or(Axis { extent: 1, source: width, target: width });
        let across = outer.iter().rposition(|axis| axis.source == width).filter(|_| columns.source > width);
        let rows = across.or(outer.len().checked_sub(1)).map_or(Axis::UNIT, |axis| outer.remove(axis));

        let isa = isa.supported()?;
        let (kernel, tile, bytes_per_nanosecond) = if across.is_some() {
            let side = (TRANSPOSED_BYTES / width).min(128);
            let tile_columns = columns.extent.min(side * (side / rows.extent).max(1));
            let tile_rows = side * (side / tile_columns).max(1);
            (plane::transposing(width, isa), (tile_rows, tile_columns), 8)
        } else {
            let tile_columns = columns.extent.min(CHUNK_BYTES / width);
            let tile = (CHUNK_BYTES / width / tile_columns, tile_columns);
            if columns.source == width {
                (plane::contiguous(width), tile, 24)
            } else {
                (plane::strided(width), tile, 6)
            }
        };
        let tile = (tile.0.min(rows.extent), tile.1);
        let grid = (rows.extent.div_ceil(tile.0), columns.extent.div_ceil(tile.1));
        let planes = if bytes == 0 { 0 } else { outer.iter().map(|axis| axis.extent).product() };
        let tiles = planes * grid.0 * grid.1;
        let tiles_per_chunk = CHUNK_BYTES.div_ceil(tile.0 * tile.1 * width);
        let nanoseconds = (bytes / bytes_per_nanosecond + planes * (4 + rows.extent)) as u64;
        let stages = [Stage { chunks: tiles.div_ceil(tiles_per_chunk), nanoseconds }];
        Ok(Self { kernel, outer, rows, columns, tile, grid, tiles, tiles_per_chunk, stages })
    }

    /// Where a plane starts in the source and in the target.
    fn plane_offsets(&self, mut plane: usize) -> (usize, usize) {
        let mut offsets = (0, 0);
        for axis in self.outer.iter().rev() {
            let position = plane % axis.extent;
            offsets = (offsets.0 + position * axis.source, offsets.1 + position * axis.target);
            plane /= axis.extent;
        }
        offsets
    }

    /// Copies the tile that starts at this row and column of a plane.
    ///
    /// # Safety
    ///
    /// As for [`Routine::run`], and the plane, the row and the column exist.
    #[inline]
    unsafe fn copy_tile(&self, memory: Memory, plane: (usize, usize), row: usize, column: usize) {
        let (rows, columns) = (self.rows, self.columns);
        // SAFETY: the tile is cut to the plane, so it holds only elements that the copy was planned for.
        unsafe {
            (self.kernel)(&Tile {
                source: memory.buffers.read().add(plane.0 + row * rows.source + column * columns.source),
                target: memory.buffers.add(1).read().add(plane.1 + row * rows.target + column * columns.target),
                rows: self.tile.0.min(rows.extent - row),
                columns: self.tile.1.min(columns.extent - column),
                source_row: rows.source,
                source_column: columns.source,
                target_row: rows.target,
            });
        }
    }
}

/// The axes that have more than one element, with neighbours joined where the source runs on from one to the next.
fn merged_axes(width: usize, dims: &[usize], strides: &[usize]) -> Vec<Axis> {
    let (mut axes, mut target) = (Vec::<Axis>::new(), width);
    for (&extent, &stride) in dims.iter().zip(strides).rev().filter(|(extent, _)| **extent > 1) {
        let source = stride.saturating_mul(width);
        match axes.last_mut() {
            Some(inner) if inner.source.checked_mul(inner.extent) == Some(source) => inner.extent *= extent,
            _ => axes.push(Axis { extent, source, target }),
        }
        target *= extent;
    }
    axes.reverse();
    axes
}

impl Routine for StridedCopy {
    fn stages(&self) -> &[Stage] {
        &self.stages[..self.tiles.min(1)]
    }

    fn scratch(&self) -> Scratch {
        Scratch::default()
    }

    unsafe fn run(&self, _stage: usize, chunks: Range<usize>, memory: Memory) {
        let mut tiles = chunks.start * self.tiles_per_chunk..self.tiles.min(chunks.end * self.tiles_per_chunk);
        let per_plane = self.grid.0 * self.grid.1;
        if per_plane > 1 {
            for tile in tiles {
                let (plane, within) = (self.plane_offsets(tile / per_plane), tile % per_plane);
                let (row, column) = (within / self.grid.1 * self.tile.0, within % self.grid.1 * self.tile.1);
                // SAFETY: the tile is one of the grid's.
                unsafe { self.copy_tile(memory, plane, row, column) }
            }
            return;
        }
        // Small planes step along the innermost outer axis, which spares each its divisions.
        let step = self.outer.last().unwrap_or(&Axis::UNIT);
        while !tiles.is_empty() {
            let (source, target) = self.plane_offsets(tiles.start);
            let count = tiles.len().min(step.extent - tiles.start % step.extent);
            for index in 0..count {
                // SAFETY: `count` stops at the end of the axis.
                unsafe { self.copy_tile(memory, (source + index * step.source, target + index * step.target), 0, 0) }
            }
            tiles.start += count;
        }
    }

    unsafe fn run_all(&self, memory: Memory) {
        // SAFETY: the caller vouches for the memory, and a lone tile starts at the origin.
        unsafe {
            match self.tiles {
                1 => self.copy_tile(memory, (0, 0), 0, 0),
                _ => self.run(0, 0..self.stages[0].chunks, memory),
            }
        }
    }
}
