//! Chooses how to run a product, by estimating the cycles of each way.
//!
//! The kernel and the blocks of depth decide a result's bits, so they depend on shapes and the instruction set alone.
//! The sizes here are those of a small core; the real caches choose only the blocks of rows and columns.

use super::cycles::{CALL_CYCLES, moving, ragged_packing, tile_cycles};
use super::matrix::{Axis, Contraction, Matrices, Matrix};
use super::micro::bytes::Change;
use super::micro::{INNER_WIDTH, KernelFn, Kernels, NarrowKernels, UNROLL, WIDTHS, Widening};
use super::product::chunks_for;
use super::{LINE, Settings};
use crate::{ElementType, Isa};

/// A typical clock, to turn estimates into time.
pub(crate) const CYCLES_PER_NANOSECOND: f64 = 3.0;
/// What one core reads from the last cache.
const BYTES_PER_CYCLE: f64 = 20.0;
/// A product that takes so long may be shared by threads. If it adds to `c` again and again, it must then do so in
/// private memory: one core's prefetcher would keep taking the other's lines, which can be slower than one thread.
const SHARED_CYCLES: f64 = 10_000.0;
/// Up to so many rows are one strip, and leave a large `b` as the operand that limits the speed.
pub(crate) const FEW_ROWS: usize = 64;
/// Constants of more bytes than this have left the second cache by the next run, if there are many such.
pub(crate) const COLD_BYTES: usize = 256 << 10;
/// Up to so many rows stay in cache while they pass over one panel of `b` after another.
const MOST_ROWS_BY_PANEL: usize = 256;
/// A matrix of up to so many bytes stays in the first cache, however it is read.
const RESIDENT: usize = 32 << 10;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Method {
    /// Outer products, in tiles whose width is at this position in [`WIDTHS`].
    Tiles(usize),
    /// Inner products, by a kernel for this very shape if there is one.
    Inner(Option<KernelFn>),
    /// A kernel for one row against a matrix that is used in place.
    Row(KernelFn),
}

/// How the kernels get at an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    InPlace,
    /// In place, a few rows at a time, so that a large matrix is read once and in order.
    Streamed,
    /// In place, one run of rows by one run of depth at a time, as a convolution's windows lie with channels last.
    Runs,
    /// Copied to scratch space, a block at a time.
    Packed,
    /// Copied when planning.
    Prepacked,
}

#[derive(Clone, Copy)]
pub(crate) struct Strategy {
    pub method: Method,
    /// The tiles, if `b` stays in bytes.
    pub narrow: Option<NarrowKernels>,
    pub a: Access,
    pub b: Access,
    /// Whether `c` is summed in scratch space and then moved.
    pub staged: bool,
    /// Whether `b` is large and met by few rows, and so is taken in wide blocks of little depth.
    pub shallow: bool,
    /// Whether all the rows pass over one panel of `b` while the next is prefetched, and then over that one.
    pub by_panel: bool,
    /// The columns that a kernel covers at once.
    pub panel: usize,
    /// The depth of a block.
    pub depth: usize,
    /// For one product of the batch.
    pub cycles: f64,
}

impl Strategy {
    /// With a `b` that is widened, and taken in ordinary blocks.
    fn plain(method: Method, [a, b]: [Access; 2], staged: bool, [panel, depth]: [usize; 2], cycles: f64) -> Self {
        Self { method, narrow: None, a, b, staged, shallow: false, by_panel: false, panel, depth, cycles }
    }
}

/// The better orientation of a contraction, and the best way to run that.
pub(crate) struct Choice {
    /// Whether `a` is the right operand.
    pub swapped: bool,
    pub matrices: Matrices,
    pub strategy: Strategy,
    /// For the whole batch.
    pub nanoseconds: f64,
    /// How many chunks the work deserves.
    pub chunks: usize,
}

impl Choice {
    pub fn new(mut contraction: Contraction, settings: &Settings, constant: [bool; 2]) -> Self {
        contraction.normalise(constant);
        let (accumulator, kernels) = (settings.accumulator, settings.kernels());
        let orient = |swapped: bool| {
            let matrices = contraction.matrices(swapped);
            let constant = if swapped { [constant[1], constant[0]] } else { constant };
            let narrow = (settings.catalogue.narrow)(matrices.a.element, matrices.b.element, settings);
            let candidate = Candidate { matrices: &matrices, kernels, isa: settings.isa, accumulator, constant };
            let strategy = candidate.best(narrow);
            let bytes = [&matrices.a, &matrices.b, &matrices.c]
                .map(|matrix| matrix.rows.len as f64 * matrix.columns.len as f64 * matrix.element.size() as f64);
            let cycles = strategy.cycles.max(bytes.iter().sum::<f64>() / BYTES_PER_CYCLE);
            let nanoseconds = cycles * matrices.c.batch.len as f64 / CYCLES_PER_NANOSECOND;
            // Weights that a few rows stream are worth sharing sooner, as each core then has half as many to keep.
            let streams_weights = constant[1] && matrices.c.rows.len <= 4;
            let chunks = chunks_for(if streams_weights { 2.0 * nanoseconds } else { nanoseconds });
            Self { swapped, matrices, strategy, nanoseconds, chunks }
        };
        std::cmp::min_by(orient(false), orient(true), |x, y| x.strategy.cycles.total_cmp(&y.strategy.cycles))
    }
}

/// One orientation of a product.
struct Candidate<'a> {
    matrices: &'a Matrices,
    kernels: &'a Kernels,
    isa: Isa,
    accumulator: ElementType,
    /// Whether `a` and `b` can be packed when planning.
    constant: [bool; 2],
}

impl Candidate<'_> {
    fn best(&self, narrow: Option<NarrowKernels>) -> Strategy {
        let (_, n, k) = self.matrices.sizes();
        let inner = (k > 1).then(|| self.inner());
        let wide = classes(self.kernels, n).map(|class| self.tiles(class)).chain(inner).chain(self.row());
        let wide = wide.chain(classes(self.kernels, n).filter_map(|class| self.tiles_by_runs(class)));
        let narrow = narrow
            .into_iter()
            .filter(|_| k > 1)
            .flat_map(|narrow| classes(narrow.kernels, n).map(move |class| self.narrow_tiles(narrow, class)));
        let strategies = wide.map(|strategy| self.charge_for_widening(strategy)).chain(narrow);
        strategies.min_by(|x, y| x.cycles.total_cmp(&y.cycles)).expect("every table has tiles")
    }

    /// Bytes that are widened when planning take more memory to read in every run.
    fn charge_for_widening(&self, mut strategy: Strategy) -> Strategy {
        for (matrix, access) in [(&self.matrices.a, strategy.a), (&self.matrices.b, strategy.b)] {
            if access == Access::Prepacked && matrix.element.size() == 1 {
                let added = matrix.rows.len as f64 * matrix.columns.len as f64 * (self.accumulator.size() - 1) as f64;
                strategy.cycles += added / BYTES_PER_CYCLE;
            }
        }
        strategy
    }

    fn narrow_tiles(&self, narrow: NarrowKernels, class: usize) -> Strategy {
        let Matrices { a, b, c, .. } = self.matrices;
        let ((m, n, k), group) = (self.matrices.sizes(), narrow.group);
        let in_place = match narrow.change {
            None => self.has_vectors(a, &a.columns),
            Some(Change::None) => a.is_usable(a.element) && a.is_contiguous(&a.columns) && k.is_multiple_of(group),
            Some(_) => false,
        };
        let (a_access, b_access) = (self.access(0, in_place), self.access(1, false));
        let by_panel = self.goes_by_panel([a_access, b_access]);
        let deepest = if b_access == Access::Packed && m <= FEW_ROWS { 256 } else { 4096 };
        let (depth, staged) = (even_blocks(k, deepest, UNROLL * group), !self.has_vectors(c, &c.columns));

        // Pairs take an addition beside each multiplication, and floats take two instructions to load.
        let slowdown = match group {
            1 => 1.2,
            2 => 1.3,
            _ => 1.0,
        };
        let mut cycles = slowdown * tile_cycles(narrow.kernels, class, [m, n, k.div_ceil(group)], k.div_ceil(depth));
        if a_access == Access::Packed {
            let size = narrow.change.map_or(self.accumulator.size(), |_| 1);
            cycles += moving(a, &a.columns, &a.rows, size, false) * (1.0 + (n / 512) as f64);
        }
        if b_access == Access::Packed {
            let interleaving = k as f64 * n.next_multiple_of(narrow.kernels.lanes) as f64 / 12.0;
            cycles += moving(b, &b.columns, &b.rows, 1, false) + interleaving;
            cycles += ragged_packing(b, WIDTHS[class] * narrow.kernels.lanes);
        }
        cycles += f64::from(staged) * self.moving(c, &c.columns, &c.rows);
        let (method, panel) = (Method::Tiles(class), WIDTHS[class] * narrow.kernels.lanes);
        let plain = Strategy::plain(method, [a_access, b_access], staged, [panel, depth], cycles);
        Strategy { narrow: Some(narrow), by_panel, ..plain }
    }

    fn is_resident(&self, rows: usize, columns: usize) -> bool {
        rows.saturating_mul(columns) <= RESIDENT / self.accumulator.size()
    }

    /// Whether a kernel can load vectors along `axis` from where the matrix is.
    fn has_vectors(&self, matrix: &Matrix, axis: &Axis) -> bool {
        matrix.is_usable(self.accumulator) && matrix.is_contiguous(axis)
    }

    /// The kernels that could widen `b` as they load vectors along `axis`.
    fn widening(&self, axis: &Axis) -> Option<Widening> {
        let b = &self.matrices.b;
        let suits = self.matrices.sizes().0 == 1 && b.is_usable(b.element) && b.is_contiguous(axis) && axis.len >= 64;
        Widening::get(self.isa, b.element, self.accumulator).filter(|_| suits)
    }

    fn access(&self, operand: usize, in_place: bool) -> Access {
        match (in_place, self.constant[operand]) {
            (true, _) => Access::InPlace,
            (false, true) => Access::Prepacked,
            (false, false) => Access::Packed,
        }
    }

    /// Whether `b` is weights that come from memory in every run, and that are slow to arrive beside their use.
    fn goes_by_panel(&self, [a, b]: [Access; 2]) -> bool {
        let (m, n, k) = self.matrices.sizes();
        // A strip of all the rows would be too large a copy of `a`.
        let most_rows = if a == Access::Packed { FEW_ROWS } else { MOST_ROWS_BY_PANEL };
        b == Access::Prepacked
            && (2..=most_rows.min(n)).contains(&m)
            && k >= 64
            && k.saturating_mul(n) > COLD_BYTES / 2 / self.matrices.b.element.size()
    }

    /// How tiles of this width get at `b`.
    fn tiled_b(&self, panel: usize) -> Access {
        let ((m, n, k), b, size) = (self.matrices.sizes(), &self.matrices.b, self.accumulator.size());
        let tiny = k <= 1 || self.is_resident(8 * k, n) || n * size < LINE && self.is_resident(k, n);
        let small = self.is_resident(if crowds(&b.rows) { k } else { k / 2 }, n);
        let one_panel = n <= panel && b.rows.stride.unsigned_abs() <= panel * size;
        // With more rows, packing is repaid by the tiles that read `b` again.
        let few_rows = m <= if crowds(&b.rows) { 8 } else { 40 };
        match self.has_vectors(b, &b.columns) {
            true if tiny || !self.constant[1] && (small || one_panel) => Access::InPlace,
            true if few_rows && !self.constant[1] => Access::Streamed,
            _ => self.access(1, false),
        }
    }

    fn tiles(&self, class: usize) -> Strategy {
        let Matrices { a, b, c, .. } = self.matrices;
        let (m, n, k) = self.matrices.sizes();
        let (size, lanes) = (self.accumulator.size(), self.kernels.lanes);
        let panel = WIDTHS[class] * lanes;
        let b_access = self.tiled_b(panel);
        // Down a column of a large `a`, each step of depth touches a new line and often a new page.
        let scattered = !a.is_contiguous(&a.columns) && !self.is_resident(k, a.columns.stride.unsigned_abs() / size);
        let a_access = self.access(0, a.is_usable(self.accumulator) && (!scattered || b_access == Access::Streamed));

        let shallow = b_access == Access::Streamed
            || b_access == Access::Packed
                && m <= FEW_ROWS
                && n > 4 * panel
                && b.is_contiguous(&b.columns)
                && !self.is_resident(k, n);
        let by_panel = self.goes_by_panel([a_access, b_access]);
        let deepest = match b_access {
            // Two panels stay in the second cache.
            _ if by_panel => 4096 / size,
            // Eight crowded rows just fill the ways of the cache.
            Access::Streamed => (RESIDENT / 2 / size / n).clamp(
                if crowds(&b.rows) {
                    8
                } else if m > 2 {
                    32
                } else {
                    16
                },
                256,
            ),
            _ if shallow => {
                if m <= 4 {
                    16
                } else {
                    64
                }
            }
            // The operand that comes from memory is read in whole rows or panels, and so in order.
            _ if n <= 4 * panel || b_access == Access::Prepacked && m <= FEW_ROWS => 2048,
            // A shallower block is wider, so `a` is packed fewer times.
            _ if a_access == Access::Packed => 256,
            _ => 4096 / size,
        };
        let depth = even_blocks(k, deepest, UNROLL);
        let shared = m as f64 * n as f64 * k as f64 > SHARED_CYCLES * 2.0 * lanes as f64;
        let staged = !self.has_vectors(c, &c.columns) || shallow && k > depth && (shared || m > 8 && crowds(&c.rows));

        let mut cycles = tile_cycles(self.kernels, class, [m, n, k], k.div_ceil(depth).max(1));
        if a_access == Access::Packed {
            cycles += self.moving(a, &a.columns, &a.rows) * (1.0 + (n / 256) as f64);
        }
        if b_access == Access::Packed {
            cycles += self.moving(b, &b.columns, &b.rows) + k as f64 * n.div_ceil(panel) as f64;
            cycles += ragged_packing(b, panel);
        }
        if staged {
            cycles += self.moving(c, &c.columns, &c.rows);
        }
        let plain = Strategy::plain(Method::Tiles(class), [a_access, b_access], staged, [panel, depth], cycles);
        Strategy { by_panel, shallow, ..plain }
    }

    fn tiles_by_runs(&self, class: usize) -> Option<Strategy> {
        let (Matrices { a, c, .. }, (m, n, k)) = (self.matrices, self.matrices.sizes());
        let tiles = self.tiles(class);
        let is_uneven = self.accumulator.has_the_bits_of(a.element) && !a.is_usable(a.element);
        let is_ready = matches!(tiles.b, Access::InPlace | Access::Prepacked) && self.has_vectors(c, &c.columns);
        if !is_uneven || !is_ready || !a.is_contiguous(&a.columns) || self.constant[0] || k == 0 {
            return None;
        }
        let (run, deepest) = (a.columns.run, 4096 / self.accumulator.size());
        let depth = (1..=deepest.min(run)).rfind(|&depth| run.is_multiple_of(depth))?;
        let blocks = k / depth;
        let each = tile_cycles(self.kernels, class, [a.rows.run, n, k], blocks) + blocks as f64 * 4.0 * CALL_CYCLES;
        Some(Strategy { a: Access::Runs, by_panel: false, depth, cycles: (m / a.rows.run) as f64 * each, ..tiles })
    }

    fn row(&self) -> Option<Strategy> {
        let Matrices { a, b, c, .. } = self.matrices;
        let (m, n, k) = self.matrices.sizes();
        let (size, lanes, parts) = (self.accumulator.size(), self.kernels.lanes, self.kernels.parts);
        if m != 1 || k < 8 {
            return None;
        }
        let vectors = n.div_ceil(lanes);
        let sweep = |kernel| (kernel, Access::Streamed, 2 * lanes, (vectors * parts) as f64 * 0.5);
        let (kernel, b_access, panel, step) = match self.kernels.chains.get(if n < lanes { 0 } else { vectors }) {
            _ if !self.has_vectors(b, &b.columns) => sweep(self.widening(&b.columns)?.sweep),
            Some(&Some(kernel)) => (kernel, Access::InPlace, n, ((vectors + 1) * parts) as f64 * 0.6),
            _ if n * size <= 4 * LINE || self.is_resident(2 * k, n) => return None,
            _ => sweep(self.kernels.sweep?),
        };
        let shared =
            b_access == Access::Streamed && n as f64 * k as f64 * size as f64 > SHARED_CYCLES * BYTES_PER_CYCLE;
        let (a_access, staged) =
            (self.access(0, a.is_usable(self.accumulator)), shared || !self.has_vectors(c, &c.columns));
        let mut cycles = 2.0 * CALL_CYCLES + k as f64 * step;
        cycles += f64::from(a_access == Access::Packed) * self.moving(a, &a.columns, &a.rows);
        cycles += f64::from(staged) * self.moving(c, &c.columns, &c.rows);
        let (method, depth) = (Method::Row(kernel), even_blocks(k, 4096, 8));
        Some(Strategy::plain(method, [a_access, b_access], staged, [panel, depth], cycles))
    }

    fn inner(&self) -> Strategy {
        let Matrices { a, b, c, .. } = self.matrices;
        let (m, n, k) = self.matrices.sizes();
        let (lanes, parts) = (self.kernels.lanes, self.kernels.parts);
        let widening = self.widening(&b.rows).filter(|_| n > 1);
        let a_access = self.access(0, self.has_vectors(a, &a.columns));
        let b_access = self.access(1, self.has_vectors(b, &b.rows) || widening.is_some());
        let (staged, panel) = (!self.has_vectors(c, &c.columns), INNER_WIDTH / parts);
        // Columns that are packed from rows must be short enough for a block of them to be written side by side.
        let deepest = if b_access == Access::Packed && !b.is_contiguous(&b.rows) { 256 } else { 4096 };
        let depth = even_blocks(k, deepest, 64);

        let (down, across) = (m.div_ceil(self.kernels.inner_rows()) as f64, n.div_ceil(panel) as f64);
        let (height, steps, blocks) = (m as f64 / down, k.div_ceil(lanes) as f64, k.div_ceil(depth) as f64);
        let (kernel, mut cycles) = match self.kernels.short.get(k / lanes) {
            _ if m == 1 && n == 1 => (Some(self.kernels.single), steps * parts as f64 + 2.0 * CALL_CYCLES * blocks),
            Some(&Some(short)) if m == 1 && widening.is_none() => {
                (Some(short), 2.0 * CALL_CYCLES + across * (5.0 + 2.0 * steps))
            }
            _ => {
                let step = (2.0 * height).max(4.0) + 0.6 + 0.2 * height;
                let cycles = 4.0 * CALL_CYCLES + down * across * (steps * step + blocks * (10.0 + 7.0 * height));
                // The rows are read again for every few columns, which is slow unless they stay in cache.
                (
                    widening.map(|kernels| kernels.inner),
                    if self.is_resident(m, depth.min(k)) { cycles } else { 1.5 * cycles },
                )
            }
        };
        cycles += f64::from(a_access == Access::Packed) * self.moving(a, &a.columns, &a.rows);
        cycles += f64::from(b_access == Access::Packed) * self.moving(b, &b.rows, &b.columns);
        cycles += f64::from(staged) * self.moving(c, &c.columns, &c.rows);
        Strategy::plain(Method::Inner(kernel), [a_access, b_access], staged, [panel, depth], cycles)
    }

    /// The cycles to move a matrix to or from a block of the accumulator's type.
    fn moving(&self, matrix: &Matrix, along: &Axis, across: &Axis) -> f64 {
        moving(matrix, along, across, self.accumulator.size(), !self.accumulator.has_the_bits_of(matrix.element))
    }
}

/// The widths of tiles that suit `n` columns, by position in [`WIDTHS`].
fn classes(kernels: &Kernels, n: usize) -> impl Iterator<Item = usize> {
    // A tile of one vector cannot repeat across, so it serves only where it spans the product.
    let narrowest = if n <= kernels.lanes { 1 } else { 2 };
    let widest = WIDTHS.iter().position(|width| width * kernels.lanes >= n).unwrap_or(WIDTHS.len() - 1);
    (narrowest..=widest).filter(|&class| kernels.tile_rows(class) > 0)
}

/// Whether rows this far apart fall in too few sets of the first cache to stay there together.
pub(crate) fn crowds(rows: &Axis) -> bool {
    rows.stride != 0 && rows.stride % 2048 == 0
}

/// The size of the fewest blocks, of about `largest` at most and nearly equal, that cover `total`.
pub(crate) fn even_blocks(total: usize, largest: usize, multiple: usize) -> usize {
    let blocks = total.div_ceil(largest.max(1)).max(1);
    total.div_ceil(blocks).max(1).next_multiple_of(multiple)
}

/// The first column, the width and the class of each tile that covers the columns left over by whole panels.
#[inline]
pub(crate) fn edge_tiles(columns: usize, lanes: usize) -> impl Iterator<Item = (usize, usize, usize)> {
    // Up to four vectors, a width is its own position in `WIDTHS`.
    super::matrix::pieces(0..columns, 4 * lanes)
        .map(move |tile| (tile.start, tile.len(), if tile.len() < lanes { 0 } else { tile.len().div_ceil(lanes) }))
}
