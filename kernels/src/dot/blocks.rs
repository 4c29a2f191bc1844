//! The loops over blocks of one product.
//!
//! A block of `b` is made ready once and stays in the second cache. Strips of `a` pass over it, each producing a strip
//! of `c` that gets its epilogue at once. A thread packs only what it uses itself, so threads never wait on each other.

use std::ops::Range;

use super::calls::{Buffer, Place, Sink};
use super::epilogue::Finisher;
use super::matrix::{Matrices, Matrix, pieces};
use super::micro::bytes::{self, Change};
use super::micro::{Call, Kernels, Repeat, Strides};
use super::pack::{Block, Mover, Panels};
use super::strategy::{Access, FEW_ROWS, Method, Strategy, even_blocks};
use super::strip::Corner;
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
    pub size: usize,
    /// The steps of depth that a kernel takes at once. So many packed elements of `a` fill one of the accumulator.
    pub group: usize,
    /// The most rows and columns of a block, and the most rows of a strip.
    rows: usize,
    columns: usize,
    pub strip: usize,
    /// No strip crosses a multiple of this many rows.
    row_run: usize,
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
        let (narrow, size) = (strategy.narrow, accumulator.size());
        let (kernels, group) = narrow.map_or((settings.kernels(), 1), |narrow| (narrow.kernels, narrow.group));
        let (m, n, k) = matrices.sizes();
        let Strategy { panel, depth, .. } = strategy;

        let columns = match (strategy.method, strategy.b) {
            _ if narrow.is_some() => (caches.l2 / 2 / depth).min(1024),
            (Method::Row(_), _) => caches.l1 / 2 / size,
            (_, Access::Streamed) => caches.l2 / 4 / size / m,
            (Method::Inner(_), _) if m == 1 && strategy.b != Access::Packed => 4096,
            (Method::Inner(_), _) => caches.l2 / 8 / size / depth,
            (_, Access::Packed) if strategy.shallow => caches.l2 / 8 / size / depth,
            // The next block is fetched beside it.
            _ if strategy.a == Access::Runs => (caches.l2 / 4 / size / depth).min(1024) / panel * panel,
            _ => (caches.l2 / 2 / size / depth).min(1024),
        };
        let columns = even_blocks(n, columns.max(panel), panel);
        // A multiple of the heights of most tiles, and of the squares that transpose.
        let tallest = (caches.l1 / 2 / size / (columns + depth / group) / 24).clamp(2, 16) * 24;
        let row_run = if strategy.a == Access::Runs { matrices.a.rows.run } else { m };
        let strip = if row_run <= FEW_ROWS.max(tallest) || strategy.by_panel { row_run } else { tallest };
        let carried = strategy.staged && k > depth;
        let rows = match strategy.a {
            _ if carried => even_blocks(m, (caches.l2 / 2 / size / columns).max(256), strip),
            // Each run of depth adds to the same part of `c`, and reads nearly the same part of `a`.
            Access::Runs => even_blocks(m, (caches.l2 / 8 / size / columns).max(256), row_run.min(strip)),
            _ => m,
        };

        let finisher = Finisher::new(matrices.bias, settings);
        let mut scratch = 0;
        let mut reserve = |wanted: bool, rows: usize, columns: usize| {
            let strides = Strides { row: padded(columns * size) as isize, column: size as isize };
            let start = Buffer::Scratch.at(scratch as isize);
            scratch += if wanted { (rows * strides.row as usize).next_multiple_of(LINE) } else { 0 };
            Block { start, strides }
        };
        let mut a_strip = reserve(strategy.a == Access::Packed, strip, depth / group);
        a_strip.strides.column /= group as isize;
        let c_stage = reserve(strategy.staged, if carried { rows } else { strip }, columns);
        let bias_strip = reserve(finisher.as_ref().is_some_and(Finisher::needs_scratch), strip, columns);
        let mut blocks = Self {
            kernels,
            strategy,
            a: match narrow.and_then(|narrow| narrow.packer(isa)) {
                Some(kernel) => Mover::with_kernel(matrices.a, kernel),
                None => Mover::reader(matrices.a, settings),
            },
            b: match narrow {
                Some(_) => Mover::with_kernel(matrices.b, bytes::mover(isa, Change::None)),
                None => Mover::reader(matrices.b, settings),
            },
            c: Mover::writer(matrices.c, settings),
            finisher,
            size,
            group,
            rows,
            columns,
            strip,
            row_run,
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
        let width = self.strategy.panel;
        let (size, depth) = self.strategy.narrow.map_or((self.size, depth), |narrow| (1, narrow.panel_rows(depth)));
        let (row, column, step) = match self.strategy.method {
            Method::Tiles(_) | Method::Row(_) => {
                (width * size, size, (depth * width * size).next_multiple_of(LINE) | LINE)
            }
            Method::Inner(_) => (size, padded(depth * size), padded(depth * size) * width),
        };
        let strides = Strides { row: row as isize, column: column as isize };
        Panels { first: Block { start, strides }, width, step: step as isize }
    }

    pub fn packed_b_bytes(&self, depth: usize, columns: usize) -> usize {
        let panels = self.packed_b(Buffer::Scratch.at(0), depth);
        (columns.div_ceil(panels.width) * panels.step as usize).next_multiple_of(LINE)
    }

    pub fn pack_b(&self, sink: &mut impl Sink, depth: Range<usize>, columns: Range<usize>, to: Panels) {
        let panels = Repeat { count: columns.len().div_ceil(to.width), a: 0, b: 0, c: to.step };
        let packed = Call { depth: depth.len(), columns: to.width, outer: panels, ..Call::default() };
        match self.strategy.method {
            Method::Tiles(_) | Method::Row(_) => self.b.pack(sink, Buffer::B.at(0), depth, columns, to),
            Method::Inner(_) => self.b.transfer(sink, Buffer::B.at(0), depth, columns, to.first),
        }
        if let Some(interleave) = self.strategy.narrow.and_then(|narrow| narrow.interleave) {
            sink.call(interleave, &packed, [to.first.start; 3]);
        }
    }

    /// The layout of the whole of `a`, packed ahead.
    pub fn prepacked_a(&self, start: Place) -> Block {
        let row = padded(self.a.matrix.columns.len.div_ceil(self.group) * self.size) as isize;
        Block { start, strides: Strides { row, column: (self.size / self.group) as isize } }
    }

    /// Computes some rows and columns of `c`. The first column starts a panel.
    pub fn run(&self, sink: &mut impl Sink, rows: Range<usize>, columns: Range<usize>) {
        let k = self.a.matrix.columns.len;
        let flipped = self.strategy.narrow.is_some_and(|narrow| narrow.change == Some(Change::Flip));
        for rows in pieces(rows, self.rows) {
            for columns in pieces(columns.clone(), self.columns) {
                // With no depth, one empty block writes the zeros.
                for depth in pieces(0..k.max(1), self.strategy.depth).map(|depth| depth.start..depth.end.min(k)) {
                    let mut b = self.ready_b(sink, depth.clone(), columns.clone());
                    let (group, Strides { row, column }) = (self.group as isize, b.first.strides);
                    b.first.strides = Strides { row: row * group, column: column * group };
                    for strip in self.strips(rows.clone()) {
                        let mut a = self.ready_a(sink, strip.clone(), depth.clone());
                        a.strides.column *= group;
                        let c = match self.strategy.staged {
                            true if depth.len() < k => self.c_stage.from(strip.start - rows.start, 0),
                            true => self.c_stage,
                            false => self.c.in_place(Buffer::C).from(strip.start, columns.start),
                        };
                        let call = Call {
                            rows: strip.len(),
                            columns: columns.len(),
                            depth: depth.len().div_ceil(self.group),
                            a: a.strides,
                            b: b.first.strides,
                            c: c.strides,
                            accumulate: depth.start > 0,
                            // A panel that was packed ahead has one row of offsets, for its whole depth.
                            offsets: flipped && (depth.end == k || self.strategy.b == Access::Packed),
                            ..Call::default()
                        };
                        match self.strategy.method {
                            Method::Tiles(class) => {
                                let corner = Corner {
                                    depth: depth.start,
                                    column: columns.start,
                                    row: strip.start - rows.start,
                                    rows: rows.len(),
                                };
                                self.tiles(sink, class, call, (a, b, c), corner)
                            }
                            Method::Row(kernel) | Method::Inner(Some(kernel)) => {
                                sink.call(kernel, &call, [a.start, b.first.start, c.start])
                            }
                            Method::Inner(None) => self.inner_products(sink, call, a, b.first, c),
                        }
                        if depth.end == k {
                            self.finish(sink, strip, columns.clone(), c);
                        }
                    }
                }
            }
        }
    }

    #[inline]
    fn strips(&self, mut rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        std::iter::from_fn(move || {
            let end = rows.end.min(rows.start + self.strip).min((rows.start + 1).next_multiple_of(self.row_run));
            (!rows.is_empty()).then(|| std::mem::replace(&mut rows.start, end)..end)
        })
    }

    fn ready_a(&self, sink: &mut impl Sink, rows: Range<usize>, depth: Range<usize>) -> Block {
        match self.strategy.a {
            Access::InPlace | Access::Streamed => self.a.in_place(Buffer::A).from(rows.start, depth.start),
            Access::Runs => {
                let Matrix { rows: down, columns: across, .. } = &self.a.matrix;
                let start = Buffer::A.at(down.offset(rows.start) + across.offset(depth.start));
                Block { start, ..self.a.in_place(Buffer::A) }
            }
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
            Access::InPlace | Access::Streamed | Access::Runs => {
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
}
