//! Covers one strip of `c` with calls of a kernel, and tells them what to prefetch.

use super::LINE;
use super::blocks::Blocks;
use super::calls::{Buffer, Place, Sink};
use super::matrix::pieces;
use super::micro::{Call, KernelFn, Prefetch, Repeat, Strides, UNROLL, WIDTHS, lines_per_step};
use super::pack::{Block, Panels};
use super::strategy::{Access, COLD_BYTES, crowds, edge_tiles};

/// With more rows, the wait for `b` is a small part of the time.
const MOST_ROWS_TO_FETCH_AHEAD: usize = 1024;

/// Where a block starts in `b`, and where a strip starts among the block's rows.
#[derive(Clone, Copy)]
pub(crate) struct Corner {
    pub depth: usize,
    pub column: usize,
    pub row: usize,
    pub rows: usize,
}

impl Blocks {
    /// Covers a strip with tiles.
    pub fn tiles(
        &self,
        sink: &mut impl Sink,
        class: usize,
        strip: Call,
        (a, b, c): (Block, Panels, Block),
        corner: Corner,
    ) {
        if !self.strategy.by_panel {
            let upcoming = self.upcoming(&strip, a.at(self.kernels.tile_rows(class), 0), b, corner);
            return self.cover(sink, class, strip, (a, b, c), upcoming);
        }
        let bytes = strip.depth * b.first.strides.row as usize;
        for (index, columns) in pieces(0..strip.columns, b.width).enumerate() {
            let is_last = columns.end == strip.columns;
            let start = if is_last { self.next_block(&strip, b, corner) } else { b.panel(index + 1).start };
            let operands = (a, Panels { first: b.panel(index), ..b }, c.from(0, columns.start));
            let upcoming = Upcoming { start, rows: 1, bytes, stride: bytes as isize };
            self.cover(sink, class, Call { columns: columns.len(), ..strip }, operands, upcoming);
        }
    }

    /// Where the block that follows this one starts, in a `b` that was packed ahead.
    #[inline]
    fn next_block(&self, strip: &Call, b: Panels, corner: Corner) -> Place {
        if corner.depth + strip.depth * self.group < self.b.matrix.rows.len {
            return b.first.at(strip.depth, 0);
        }
        b.panel(strip.columns.div_ceil(b.width))
            .start
            .plus(-((corner.depth / self.group) as isize) * b.first.strides.row)
    }

    /// Covers the whole panels of a strip, and then what is left with narrower tiles.
    #[inline(always)]
    fn cover(
        &self,
        sink: &mut impl Sink,
        class: usize,
        strip: Call,
        (a, b, c): (Block, Panels, Block),
        upcoming: Upcoming,
    ) {
        let whole = strip.columns / b.width;
        let mut cover = |class: usize, width: usize, count: usize, b_start: Place, column: usize| {
            let across = Repeat { count, a: 0, b: b.step, c: width as isize * c.strides.column };
            let tallest = self.kernels.tile_rows(class);
            let (tiles, mut done) = (strip.rows.div_ceil(tallest) * count, 0);
            for (row, height, count) in even_heights(strip.rows, tallest) {
                let down =
                    Repeat { count, a: height as isize * a.strides.row, b: 0, c: height as isize * c.strides.row };
                let mut call = Call { rows: height, columns: width, ..strip };
                // The outer loop walks the operand that comes from memory.
                (call.outer, call.inner) = match WIDTHS[class] {
                    0 | 1 => (down, Repeat::ONCE),
                    _ if across.count == 1 || self.b_limits() && down.count > 1 => (across, down),
                    _ => (down, across),
                };
                let thin = upcoming.rows > tiles && upcoming.bytes as isize != upcoming.stride;
                if self.strategy.b == Access::Streamed && (thin || strip.rows <= 4 && crowds(&self.b.matrix.rows)) {
                    // There are too few tiles to take a row each, so each looks a little way along all the rows.
                    let (per_line, per_depth) = (LINE as isize, call.b.row);
                    call.prefetch = Prefetch {
                        offset: 4 * per_line,
                        per_line,
                        per_depth,
                        per_tile: 0,
                        tiles_per_row: count,
                        per_row: b.step,
                    };
                } else if column == 0 {
                    let offset = sink.distance(b_start, upcoming.start);
                    call.prefetch = upcoming.share(
                        offset,
                        done,
                        tiles,
                        call.depth,
                        lines_per_step(width * b.first.strides.column as usize),
                    );
                }
                done += down.count * across.count;
                sink.call(self.tile(class, &call), &call, [a.at(row, 0), b_start, c.at(row, column)]);
            }
        };
        if whole > 0 {
            cover(class, b.width, whole, b.first.start, 0);
        }
        for (column, width, class) in edge_tiles(strip.columns % b.width, self.kernels.lanes) {
            cover(class, width, 1, b.panel(whole).at(0, column), whole * b.width + column);
        }
    }

    #[inline]
    fn tile(&self, class: usize, call: &Call) -> KernelFn {
        let common = call.columns == WIDTHS[class] * self.kernels.lanes
            && call.a.column == self.size as isize
            && call.prefetch.per_depth <= (2 * LINE / UNROLL) as isize;
        self.kernels.tile(class, call.rows, common)
    }

    /// Whether one strip has all the rows, so that `b` is the operand that comes from memory.
    #[inline]
    fn b_limits(&self) -> bool {
        let (m, n) = (self.c.matrix.rows.len, self.c.matrix.columns.len);
        m <= self.strip && m <= n
    }

    /// What will be read from memory next: the next panels or block of `b`, or else the next rows of `a`.
    #[inline]
    fn upcoming(&self, strip: &Call, next_a: Place, b: Panels, corner: Corner) -> Upcoming {
        let Corner { depth: top, column: left, .. } = corner;
        let (source, &Call { rows, columns, depth, .. }) = (&self.b.matrix, strip);
        match self.strategy.b {
            Access::Prepacked if self.b_limits() => Upcoming {
                start: b.panel(1).start,
                rows: columns.div_ceil(b.width),
                bytes: depth * b.first.strides.row as usize,
                stride: b.step,
            },
            // Each strip fetches its share of the next block.
            Access::Prepacked
                if self.c.matrix.rows.len <= MOST_ROWS_TO_FETCH_AHEAD
                    && source.rows.len * source.columns.len * source.element.size() > COLD_BYTES =>
            {
                let each = (depth * b.first.strides.row as usize).div_ceil(corner.rows);
                Upcoming {
                    start: self.next_block(strip, b, corner).plus((corner.row * each) as isize),
                    rows: columns.div_ceil(b.width),
                    bytes: rows * each,
                    stride: b.step,
                }
            }
            Access::Streamed | Access::Packed if self.b_limits() && source.is_usable(source.element) => {
                let (block, depth) = (self.b.in_place(Buffer::B), depth * self.group);
                let start = if top + depth < source.rows.len {
                    block.at(top + depth, left)
                } else {
                    block.at(0, left + columns)
                };
                let Strides { row, column } = block.strides;
                match row >= column {
                    true => Upcoming { start, rows: depth, bytes: columns * column.unsigned_abs(), stride: row },
                    false => Upcoming { start, rows: columns, bytes: depth * row.unsigned_abs(), stride: column },
                }
            }
            _ => Upcoming { start: next_a, rows, bytes: depth * self.size, stride: strip.a.row },
        }
    }

    /// Covers a strip with inner products, each group of which prefetches the next group's columns.
    pub fn inner_products(&self, sink: &mut impl Sink, strip: Call, a: Block, b: Block, c: Block) {
        let per_depth = (self.strategy.panel * self.kernels.lanes * self.size) as isize;
        let offset = (self.strategy.panel as isize * b.strides.column).max(16 * LINE as isize);
        let prefetch = Prefetch { offset, per_line: per_depth / 2, per_depth, ..Prefetch::default() };
        for (row, height, count) in even_heights(strip.rows, self.kernels.inner_rows()) {
            let inner = Repeat { count, a: height as isize * a.strides.row, b: 0, c: height as isize * c.strides.row };
            let kernel = self.kernels.inner[height - 1].expect("no group is taller than the table allows");
            sink.call(kernel, &Call { rows: height, inner, prefetch, ..strip }, [a.at(row, 0), b.start, c.at(row, 0)]);
        }
    }
}

/// Cuts rows into the fewest tiles, whose heights differ by one at most: the first row, height and count of each kind.
#[inline]
pub(crate) fn even_heights(rows: usize, tallest: usize) -> impl Iterator<Item = (usize, usize, usize)> {
    let tiles = rows.div_ceil(tallest);
    let (height, taller) = (rows / tiles, rows % tiles);
    [(0, height + 1, taller), (taller * (height + 1), height, tiles - taller)].into_iter().filter(|kind| kind.2 > 0)
}

/// Rows of memory that will soon be read.
#[derive(Clone, Copy)]
struct Upcoming {
    start: Place,
    rows: usize,
    bytes: usize,
    stride: isize,
}

impl Upcoming {
    /// Spreads the rows evenly and in order of address over some tiles, of which the first `done` have had their turn.
    /// Memory is then busy all the while that the tiles compute.
    #[inline]
    fn share(self, offset: isize, done: usize, tiles: usize, depth: usize, lines: usize) -> Prefetch {
        let (rows, bytes) =
            if self.bytes as isize == self.stride { (1, self.rows * self.bytes) } else { (self.rows, self.bytes) };
        let tiles_per_row = (tiles / rows.max(1)).max(1);
        let per_tile = bytes.div_ceil(tiles_per_row) as isize;
        let skipped =
            (done / tiles_per_row) as isize * self.stride + if rows == 1 { done as isize * per_tile } else { 0 };
        let per_line = (per_tile as usize).div_ceil(depth.max(1) * lines).min(LINE) as isize;
        Prefetch {
            offset: offset.wrapping_add(skipped),
            per_line,
            per_depth: per_line * lines as isize,
            per_tile,
            tiles_per_row,
            per_row: self.stride,
        }
    }
}
