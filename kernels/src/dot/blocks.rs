//! The loops over blocks of one product.
//!
//! A block of `b` is made ready once and stays in the second cache. Strips of `a` pass over it, each producing a strip
//! of `c` that gets its epilogue at once. A thread packs only what it uses itself, so threads never wait on each other.

use std::ops::Range;

use super::calls::{Buffer, Place, Sink};
use super::epilogue::Finisher;
use super::matrix::{Matrices, pieces};
use super::micro::{Call, Kernels, Prefetch, Repeat, Strides, WIDTHS, lines_per_step};
use super::pack::{Block, Mover, Panels};
use super::strategy::{Access, Method, Strategy, crowds, edge_tiles, even_blocks};
use super::{LINE, Settings};

/// Everything about one product of a batch but its addresses.
pub(crate) struct Blocks {
    pub kernels: &'static Kernels,
    pub strategy: Strategy,
    pub a: Mover,
    pub b: Mover,
    pub c: Mover,
    pub finisher: Option<Finisher>,
    /// The bytes of an element of the accumulator.
    size: usize,
    rows: usize,
    columns: usize,
    pub strip: usize,
    tile_rows: usize,
    /// Scratch space, as blocks that start at their offsets.
    a_strip: Block,
    c_stage: Block,
    bias_strip: Block,
    b_offset: usize,
    pub scratch: usize,
}

/// A row of so many bytes, padded so that rows fall in different sets of the cache.
fn padded(bytes: usize) -> usize {
    if bytes <= LINE / 2 { bytes.next_power_of_two() } else { bytes.next_multiple_of(LINE) | LINE }
}

impl Blocks {
    pub fn new(matrices: Matrices, strategy: Strategy, settings: &Settings) -> Self {
        let &Settings { isa, accumulator, caches, .. } = settings;
        let (kernels, size) = (Kernels::get(isa, accumulator), accumulator.size());
        let (m, n, k) = matrices.sizes();
        let Strategy { panel, depth, .. } = strategy;

        let columns = match (strategy.method, strategy.b) {
            (Method::Row(_), _) => caches.l1 / 2 / size,
            (_, Access::Streamed) => caches.l2 / 4 / size / m,
            (Method::Inner, _) if m == 1 && strategy.b != Access::Packed => 4096,
            (Method::Inner, _) => caches.l2 / 8 / size / depth,
            (_, Access::Packed) if strategy.shallow => caches.l2 / 8 / size / depth,
            _ => (caches.l2 / 2 / size / depth).min(1024),
        };
        let columns = even_blocks(n, columns, panel);
        // A multiple of the heights of most tiles, and of the squares that transpose.
        let strip = if m <= 64 { m } else { (caches.l1 / 2 / size / (columns + depth) / 24).clamp(2, 16) * 24 };
        let carried = strategy.staged && k > depth;
        let rows = if carried { even_blocks(m, (caches.l2 / 2 / size / columns).max(256), strip) } else { m };

        let finisher = Finisher::new(matrices.bias, settings);
        let mut scratch = 0;
        let mut reserve = |wanted: bool, rows: usize, columns: usize| {
            let strides = Strides { row: padded(columns * size) as isize, column: size as isize };
            let start = Buffer::Scratch.at(scratch as isize);
            scratch += if wanted { (rows * strides.row as usize).next_multiple_of(LINE) } else { 0 };
            Block { start, strides }
        };
        let a_strip = reserve(strategy.a == Access::Packed, strip, depth);
        let c_stage = reserve(strategy.staged, if carried { rows } else { strip }, columns);
        let bias_strip = reserve(finisher.as_ref().is_some_and(Finisher::needs_scratch), strip, columns);
        let mut blocks = Self {
            kernels,
            strategy,
            a: Mover::reader(matrices.a, isa, accumulator),
            b: Mover::reader(matrices.b, isa, accumulator),
            c: Mover::writer(matrices.c, isa, accumulator),
            finisher,
            size,
            rows,
            columns,
            strip,
            tile_rows: if let Method::Tiles(class) = strategy.method { kernels.tile_rows(class) } else { 0 },
            a_strip,
            c_stage,
            bias_strip,
            b_offset: scratch,
            scratch,
        };
        if strategy.b == Access::Packed {
            blocks.scratch += blocks.packed_b_bytes(depth, columns);
        }
        blocks
    }

    /// The layout of packed `b`: panels for tiles, or contiguous columns for inner products.
    pub fn packed_b(&self, start: Place, depth: usize) -> Panels {
        let (width, size) = (self.strategy.panel, self.size);
        let (row, column, step) = match self.strategy.method {
            Method::Tiles(_) | Method::Row(_) => {
                (width * size, size, (depth * width * size).next_multiple_of(LINE) | LINE)
            }
            Method::Inner => (size, padded(depth * size), padded(depth * size) * width),
        };
        let strides = Strides { row: row as isize, column: column as isize };
        Panels { first: Block { start, strides }, width, step: step as isize }
    }

    pub fn packed_b_bytes(&self, depth: usize, columns: usize) -> usize {
        let panels = self.packed_b(Buffer::Scratch.at(0), depth);
        (columns.div_ceil(panels.width) * panels.step as usize).next_multiple_of(LINE)
    }

    pub fn pack_b(&self, sink: &mut impl Sink, depth: Range<usize>, columns: Range<usize>, to: Panels) {
        match self.strategy.method {
            Method::Tiles(_) | Method::Row(_) => self.b.pack(sink, Buffer::B.at(0), depth, columns, to),
            Method::Inner => self.b.transfer(sink, Buffer::B.at(0), depth, columns, to.first),
        }
    }

    /// The layout of the whole of `a`, packed ahead.
    pub fn prepacked_a(&self, start: Place) -> Block {
        let row = padded(self.a.matrix.columns.len * self.size) as isize;
        Block { start, strides: Strides { row, column: self.size as isize } }
    }

    /// Computes some rows and columns of `c`. The first column starts a panel.
    pub fn run(&self, sink: &mut impl Sink, rows: Range<usize>, columns: Range<usize>) {
        let k = self.a.matrix.columns.len;
        for rows in pieces(rows, self.rows) {
            for columns in pieces(columns.clone(), self.columns) {
                // With no depth, one empty block writes the zeros.
                for depth in pieces(0..k.max(1), self.strategy.depth).map(|depth| depth.start..depth.end.min(k)) {
                    let b = self.ready_b(sink, depth.clone(), columns.clone());
                    for strip in pieces(rows.clone(), self.strip) {
                        let a = self.ready_a(sink, strip.clone(), depth.clone());
                        let c = match self.strategy.staged {
                            true if depth.len() < k => self.c_stage.from(strip.start - rows.start, 0),
                            true => self.c_stage,
                            false => self.c.in_place(Buffer::C).from(strip.start, columns.start),
                        };
                        let call = Call {
                            rows: strip.len(),
                            columns: columns.len(),
                            depth: depth.len(),
                            a: a.strides,
                            b: b.first.strides,
                            c: c.strides,
                            accumulate: depth.start > 0,
                            ..Call::default()
                        };
                        match self.strategy.method {
                            Method::Tiles(class) => {
                                let upcoming = self.upcoming(a, b, strip.len(), &depth, &columns);
                                self.tiles(sink, class, call, (a, b, c), upcoming);
                            }
                            Method::Row(kernel) => sink.call(kernel, &call, [a.start, b.first.start, c.start]),
                            Method::Inner => self.inner_products(sink, call, a, b.first, c),
                        }
                        if depth.end == k {
                            self.finish(sink, strip, columns.clone(), c);
                        }
                    }
                }
            }
        }
    }

    fn ready_a(&self, sink: &mut impl Sink, rows: Range<usize>, depth: Range<usize>) -> Block {
        match self.strategy.a {
            Access::InPlace | Access::Streamed => self.a.in_place(Buffer::A).from(rows.start, depth.start),
            Access::Prepacked => self.prepacked_a(Buffer::A.at(0)).from(rows.start, depth.start),
            Access::Packed => {
                self.a.transfer(sink, Buffer::A.at(0), rows, depth, self.a_strip);
                self.a_strip
            }
        }
    }

    fn ready_b(&self, sink: &mut impl Sink, depth: Range<usize>, columns: Range<usize>) -> Panels {
        let width = self.strategy.panel;
        match self.strategy.b {
            Access::InPlace | Access::Streamed => {
                let first = self.b.in_place(Buffer::B).from(depth.start, columns.start);
                Panels { first, width, step: width as isize * first.strides.column }
            }
            Access::Prepacked => {
                let whole = self.packed_b(Buffer::B.at(0), self.b.matrix.rows.len);
                Panels { first: whole.panel(columns.start / width).from(depth.start, 0), ..whole }
            }
            Access::Packed => {
                let panels = self.packed_b(Buffer::Scratch.at(self.b_offset as isize), depth.len());
                self.pack_b(sink, depth, columns, panels);
                panels
            }
        }
    }

    fn finish(&self, sink: &mut impl Sink, rows: Range<usize>, columns: Range<usize>, c: Block) {
        if let Some(finisher) = &self.finisher {
            finisher.apply(sink, rows.clone(), columns.clone(), c, self.bias_strip);
        }
        if self.strategy.staged {
            self.c.transfer(sink, Buffer::C.at(0), rows, columns, c);
        }
    }

    /// What will be read from memory after this strip, if that is worth asking for early.
    fn upcoming(&self, a: Block, b: Panels, rows: usize, depth: &Range<usize>, columns: &Range<usize>) -> Upcoming {
        let (source, size) = (&self.b.matrix, self.size);
        match self.strategy.b {
            Access::Prepacked if self.few_rows() => {
                let (panels, bytes) = (columns.len().div_ceil(b.width), depth.len() * b.width * size);
                Upcoming { start: b.panel(1).start, rows: panels, bytes, stride: b.step }
            }
            Access::Streamed | Access::Packed
                if self.few_rows() && source.rows.is_even() && source.columns.is_even() =>
            {
                let source = self.b.in_place(Buffer::B);
                let start = if depth.end < self.b.matrix.rows.len {
                    source.at(depth.end, columns.start)
                } else {
                    source.at(0, columns.end)
                };
                let Strides { row, column } = source.strides;
                match row >= column {
                    true => Upcoming {
                        start,
                        rows: depth.len(),
                        bytes: columns.len() * column.max(0) as usize,
                        stride: row,
                    },
                    false => Upcoming {
                        start,
                        rows: columns.len(),
                        bytes: depth.len() * row.max(0) as usize,
                        stride: column,
                    },
                }
            }
            _ => Upcoming { start: a.at(self.tile_rows, 0), rows, bytes: depth.len() * size, stride: a.strides.row },
        }
    }

    /// Whether one strip has all the rows, so that `b` is the operand that comes from memory.
    fn few_rows(&self) -> bool {
        let (m, n) = (self.c.matrix.rows.len, self.c.matrix.columns.len);
        m <= self.strip && m <= n
    }

    /// Covers a strip with tiles: the whole panels, then narrower tiles for what is left.
    fn tiles(
        &self,
        sink: &mut impl Sink,
        class: usize,
        strip: Call,
        (a, b, c): (Block, Panels, Block),
        upcoming: Upcoming,
    ) {
        let whole = strip.columns / b.width;
        let mut column_of_tiles = |class: usize, width: usize, count: usize, b_start: Place, column: usize| {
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
                    _ if across.count == 1 || self.few_rows() && down.count > 1 => (across, down),
                    _ => (down, across),
                };
                if column == 0 {
                    call.prefetch = upcoming.share(
                        sink.distance(b_start, upcoming.start),
                        done,
                        tiles,
                        call.depth,
                        lines_per_step(width * self.size),
                    );
                    let thin = upcoming.rows > tiles && upcoming.bytes as isize != upcoming.stride;
                    if self.strategy.b == Access::Streamed && (thin || strip.rows <= 4 && crowds(&self.b.matrix.rows)) {
                        // Too few tiles to take a row each, so each looks a little way along all the rows.
                        call.prefetch = Prefetch {
                            offset: 4 * LINE as isize,
                            per_line: LINE as isize,
                            per_depth: call.b.row,
                            per_tile: 0,
                            tiles_per_row: down.count,
                            per_row: b.step,
                        };
                    }
                    done += down.count * across.count;
                }
                let kernel = self.kernels.tiles[class][height - 1].expect("no tile is taller than its class allows");
                sink.call(kernel, &call, [a.at(row, 0), b_start, c.at(row, column)]);
            }
        };
        if whole > 0 {
            column_of_tiles(class, b.width, whole, b.first.start, 0);
        }
        for (column, width, class) in edge_tiles(strip.columns % b.width, self.kernels.lanes) {
            column_of_tiles(class, width, 1, b.panel(whole).at(0, column), whole * b.width + column);
        }
    }

    fn inner_products(&self, sink: &mut impl Sink, strip: Call, a: Block, b: Block, c: Block) {
        // The choice rests on the whole product, so that the bits do not depend on how it is cut.
        if self.c.matrix.rows.len == 1 && self.c.matrix.columns.len == 1 {
            return sink.call(self.kernels.single, &strip, [a.start, b.start, c.start]);
        }
        let per_depth = (self.strategy.panel * self.kernels.lanes * self.size) as isize;
        let offset = (self.strategy.panel as isize * b.strides.column).max(1024);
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
fn even_heights(rows: usize, tallest: usize) -> impl Iterator<Item = (usize, usize, usize)> {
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
