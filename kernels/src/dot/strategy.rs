//! Chooses how to run a product, by estimating the cycles of each way.
//!
//! The kernel and the blocks of depth decide a result's bits, so they depend on shapes and the instruction set alone.
//! The sizes here are those of a small core; the real caches choose only the blocks of rows and columns.

use super::matrix::{Axis, Contraction, Matrices, Matrix};
use super::micro::{INNER_WIDTH, KernelFn, Kernels, WIDTHS};
use super::{LINE, Settings};
use crate::ElementType;

/// A typical clock, to turn estimates into time.
pub(crate) const CYCLES_PER_NANOSECOND: f64 = 3.0;
/// What one core reads from the last cache.
const BYTES_PER_CYCLE: f64 = 20.0;
/// A product that takes so long may be shared by threads. If it adds to `c` again and again, it must then do so in
/// private memory: one core's prefetcher would keep taking the other's lines, which can be slower than one thread.
const SHARED_CYCLES: f64 = 10_000.0;
/// A matrix of up to so many bytes stays in the first cache, however it is read.
const RESIDENT: usize = 32 << 10;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Method {
    /// Outer products, in tiles whose width is at this position in [`WIDTHS`].
    Tiles(usize),
    /// Inner products.
    Inner,
    /// A kernel for one row against a matrix that is used in place.
    Row(KernelFn),
}

/// How the kernels get at an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    InPlace,
    /// In place, a few rows at a time, so that a large matrix is read once and in order.
    Streamed,
    /// Copied to scratch space, a block at a time.
    Packed,
    /// Copied when planning.
    Prepacked,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Strategy {
    pub method: Method,
    pub a: Access,
    pub b: Access,
    /// Whether `c` is summed in scratch space and then moved.
    pub staged: bool,
    /// Whether `b` is large and met by few rows, and so is taken in wide blocks of little depth.
    pub shallow: bool,
    /// The columns that a kernel covers at once.
    pub panel: usize,
    /// The depth of a block.
    pub depth: usize,
    /// For one product of the batch.
    pub cycles: f64,
}

/// The better orientation of a contraction, and the best way to run that.
pub(crate) struct Choice {
    /// Whether `a` is the right operand.
    pub swapped: bool,
    pub matrices: Matrices,
    pub strategy: Strategy,
    /// For the whole batch.
    pub nanoseconds: f64,
}

impl Choice {
    pub fn new(mut contraction: Contraction, settings: &Settings, constant: [bool; 2]) -> Self {
        contraction.normalise();
        let (accumulator, kernels) = (settings.accumulator, Kernels::get(settings.isa, settings.accumulator));
        let orient = |swapped: bool| {
            let matrices = contraction.matrices(swapped);
            let constant = if swapped { [constant[1], constant[0]] } else { constant };
            let strategy = Candidate { matrices: &matrices, kernels, accumulator, constant }.best();
            let bytes = [&matrices.a, &matrices.b, &matrices.c]
                .map(|matrix| matrix.rows.len as f64 * matrix.columns.len as f64 * matrix.element.size() as f64);
            let cycles = strategy.cycles.max(bytes.iter().sum::<f64>() / BYTES_PER_CYCLE);
            let nanoseconds = cycles * matrices.c.batch.len as f64 / CYCLES_PER_NANOSECOND;
            Self { swapped, matrices, strategy, nanoseconds }
        };
        std::cmp::min_by(orient(false), orient(true), |x, y| x.strategy.cycles.total_cmp(&y.strategy.cycles))
    }
}

/// One orientation of a product.
struct Candidate<'a> {
    matrices: &'a Matrices,
    kernels: &'a Kernels,
    accumulator: ElementType,
    /// Whether `a` and `b` can be packed when planning.
    constant: [bool; 2],
}

impl Candidate<'_> {
    fn best(&self) -> Strategy {
        // A tile of one vector cannot repeat across, so it serves only where it spans the product.
        let narrowest = if self.matrices.sizes().1 <= self.kernels.lanes { 1 } else { 2 };
        let classes = (narrowest..WIDTHS.len()).filter(|&class| self.kernels.tile_rows(class) > 0);
        let inner = (self.matrices.sizes().2 > 1).then(|| self.inner());
        let strategies = classes.map(|class| self.tiles(class)).chain(inner).chain(self.row());
        strategies.min_by(|x, y| x.cycles.total_cmp(&y.cycles)).expect("every table has tiles")
    }

    fn tiles(&self, class: usize) -> Strategy {
        let Matrices { a, b, c, .. } = self.matrices;
        let (m, n, k) = self.matrices.sizes();
        let (size, lanes) = (self.accumulator.size(), self.kernels.lanes);
        let panel = WIDTHS[class] * lanes;
        let small = |rows: usize, columns: usize| rows.saturating_mul(columns) <= RESIDENT / size;

        let usable = b.is_usable(self.accumulator) && b.is_contiguous(&b.columns);
        let b_access = match () {
            _ if usable && (k <= 1 || small(k, n) && (n * size < LINE || small(8 * k, n))) => Access::InPlace,
            _ if self.constant[1] => Access::Prepacked,
            _ if usable && k.saturating_mul(n) <= if crowds(&b.rows) { RESIDENT } else { 2 * RESIDENT } / size => {
                Access::InPlace
            }
            _ if usable && n <= panel && b.rows.stride.unsigned_abs() <= panel * size => Access::InPlace,
            _ if usable && m <= if crowds(&b.rows) { 8 } else { 40 } => Access::Streamed,
            _ => Access::Packed,
        };
        // Down a column of a large `a`, each step of depth touches a new line and often a new page.
        let scattered = !a.is_contiguous(&a.columns) && !small(k, a.columns.stride.unsigned_abs() / size);
        let a_access = match a.is_usable(self.accumulator) {
            true if !scattered || b_access == Access::Streamed => Access::InPlace,
            _ if self.constant[0] => Access::Prepacked,
            _ => Access::Packed,
        };
        let staged = !c.is_usable(self.accumulator) || !c.is_contiguous(&c.columns);
        let shallow =
            m <= 64 && n > 4 * panel && b.is_contiguous(&b.columns) && !small(k, n) && b_access != Access::Prepacked;
        let shared = m as f64 * n as f64 * k as f64 > SHARED_CYCLES * 2.0 * lanes as f64;
        let staged = staged || shallow && (shared || m > 8 && crowds(&c.rows));

        let deepest = match b_access {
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
            Access::Packed if shallow => 64,
            // The rows of a narrow product are read whole, and so in order.
            _ if n <= 4 * panel => 2048,
            _ if b_access == Access::Prepacked && m <= 64 => 2048,
            _ => 2048 / size.max(8) * 2,
        };
        let depth = even_blocks(k, deepest, 1);
        let blocks = k.div_ceil(depth).max(1) as f64;

        let grid = |class: usize| {
            let tiles = m.div_ceil(self.kernels.tile_rows(class)) as f64;
            let (height, width) = ((m * self.kernels.parts) as f64 / tiles, WIDTHS[class].max(1) as f64);
            let step = (height * width / 2.0).max((height + width + 1.0) / 2.0).max(4.0) + 0.15 * width + 0.05 * height;
            tiles * (k as f64 * step + blocks * (12.0 + height * if class == 0 { 3.0 } else { 1.5 * width }))
        };
        let mut cycles = (n / panel) as f64 * grid(class) + if n >= panel { 15.0 } else { 0.0 };
        cycles += edge_tiles(n % panel, lanes).map(|(_, _, class)| grid(class) + 15.0).sum::<f64>();
        if a_access == Access::Packed {
            cycles += self.moving(a, &a.columns, &a.rows) * (1.0 + n as f64 / 256.0);
        }
        if b_access == Access::Packed {
            cycles += self.moving(b, &b.columns, &b.rows) + (k as f64) * n.div_ceil(panel) as f64;
        }
        if staged {
            cycles += self.moving(c, &c.columns, &c.rows);
        }
        // Few rows that take several tiles would read `b` several times.
        cycles += (m.div_ceil(self.kernels.tile_rows(class)) - 1) as f64;
        let panel = if n < panel { n.next_multiple_of(lanes).min(panel) } else { panel };
        let class = WIDTHS.iter().position(|&width| width * lanes >= panel).unwrap_or(class);
        let panel = WIDTHS[class] * lanes;
        Strategy { method: Method::Tiles(class), a: a_access, b: b_access, staged, shallow, panel, depth, cycles }
    }

    fn row(&self) -> Option<Strategy> {
        let Matrices { a, b, c, .. } = self.matrices;
        let (m, n, k) = self.matrices.sizes();
        let (size, lanes) = (self.accumulator.size(), self.kernels.lanes);
        if m != 1 || k < 8 || !b.is_usable(self.accumulator) || !b.is_contiguous(&b.columns) {
            return None;
        }
        let vectors = n.div_ceil(lanes);
        let (kernel, access, panel, step) = match self.kernels.chains.get(if n < lanes { 0 } else { vectors }) {
            Some(&Some(kernel)) => (kernel, Access::InPlace, n, ((vectors + 1) * self.kernels.parts) as f64 * 0.6),
            _ if n * size <= 256 || n.saturating_mul(k) <= RESIDENT / 2 / size => return None,
            _ => (self.kernels.sweep?, Access::Streamed, 2 * lanes, (vectors * self.kernels.parts) as f64 * 0.5),
        };
        let (staged, packs) =
            (!c.is_usable(self.accumulator) || !c.is_contiguous(&c.columns), !a.is_usable(self.accumulator));
        let staged =
            staged || access == Access::Streamed && n as f64 * k as f64 * size as f64 > SHARED_CYCLES * BYTES_PER_CYCLE;
        let a_access = if packs { Access::Packed } else { Access::InPlace };
        let moves = f64::from(packs) * self.moving(a, &a.columns, &a.rows)
            + f64::from(staged) * self.moving(c, &c.columns, &c.rows);
        let (depth, cycles) = (even_blocks(k, 4096, 8), 35.0 + k as f64 * step + moves);
        Some(Strategy {
            method: Method::Row(kernel),
            a: a_access,
            b: access,
            staged,
            shallow: false,
            panel,
            depth,
            cycles,
        })
    }

    fn inner(&self) -> Strategy {
        let Matrices { a, b, c, .. } = self.matrices;
        let (m, n, k) = self.matrices.sizes();
        let (lanes, parts) = (self.kernels.lanes, self.kernels.parts);
        let access = |matrix: &Matrix, depth: &Axis, constant: bool| match matrix.is_usable(self.accumulator) {
            true if matrix.is_contiguous(depth) => Access::InPlace,
            _ if constant => Access::Prepacked,
            _ => Access::Packed,
        };
        let (a_access, b_access) = (access(a, &a.columns, self.constant[0]), access(b, &b.rows, self.constant[1]));
        let staged = !c.is_usable(self.accumulator) || !c.is_contiguous(&c.columns);
        let panel = INNER_WIDTH / parts;
        // Packed lines must be short enough for a block of them to be read side by side.
        let deepest = if b_access == Access::Packed && !b.is_contiguous(&b.rows) { 256 } else { 4096 };
        let depth = even_blocks(k, deepest, 64);

        let groups = m.div_ceil(self.kernels.inner_rows()) as f64;
        let height = m as f64 / groups;
        let (steps, blocks) = (k.div_ceil(lanes) as f64, k.div_ceil(depth) as f64);
        let mut cycles = if m == 1 && n == 1 {
            steps * parts as f64 + 30.0 * blocks
        } else {
            let step = (2.0 * height).max(4.0) + 0.6 + 0.2 * height;
            60.0 + groups * n.div_ceil(panel) as f64 * (steps * step + blocks * (10.0 + 7.0 * height))
        };
        // The rows are read again for every few columns, which is slow unless they stay in cache.
        if m * depth * self.accumulator.size() > RESIDENT {
            cycles *= 1.5;
        }
        if a_access == Access::Packed {
            cycles += self.moving(a, &a.columns, &a.rows);
        }
        if b_access == Access::Packed {
            cycles += self.moving(b, &b.rows, &b.columns);
        }
        if staged {
            cycles += self.moving(c, &c.columns, &c.rows);
        }
        Strategy { method: Method::Inner, a: a_access, b: b_access, staged, shallow: false, panel, depth, cycles }
    }

    /// The cycles to move a matrix to or from a block in which `along` is contiguous.
    fn moving(&self, matrix: &Matrix, along: &Axis, across: &Axis) -> f64 {
        let converts = !self.accumulator.has_the_bits_of(matrix.element);
        let vector = (32 / self.accumulator.size()) as f64;
        let each = if matrix.is_contiguous(along) {
            1.5 / vector + 2.0 / along.run as f64
        } else if matrix.is_contiguous(across) && !converts && along.run.min(across.run) as f64 >= vector / 2.0 {
            4.0 / vector.min(along.run.min(across.run) as f64)
        } else {
            1.5
        };
        let calls = (along.len / along.run) as f64 * (across.len / across.run) as f64;
        along.len as f64 * across.len as f64 * each + 30.0 * calls
    }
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
