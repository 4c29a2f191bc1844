//! Estimates of the cycles that the parts of a product take on a typical core.

use super::matrix::{Axis, Matrix};
use super::micro::{Kernels, WIDTHS};
use super::strategy::edge_tiles;

/// What it costs to enter a kernel.
pub(super) const CALL_CYCLES: f64 = 15.0;

/// The cycles that tiles take for `m` rows and `n` columns, if their `steps` of depth are cut into `blocks`.
pub(super) fn tile_cycles(kernels: &Kernels, class: usize, [m, n, steps]: [usize; 3], blocks: usize) -> f64 {
    // A core does two multiply-adds and two loads a cycle, and a multiply-add takes four.
    let column_of_tiles = |class: usize| {
        let tiles = m.div_ceil(kernels.tile_rows(class)) as f64;
        let (height, width) = ((m * kernels.parts) as f64 / tiles, WIDTHS[class].max(1) as f64);
        let step = (height * width / 2.0).max((height + width + 1.0) / 2.0).max(4.0) + 0.15 * width + 0.05 * height;
        let ends = 12.0 + height * if class == 0 { 3.0 } else { 1.5 * width };
        tiles * (steps as f64 * step + blocks as f64 * ends)
    };
    let panel = WIDTHS[class] * kernels.lanes;
    let whole = if n >= panel { (n / panel) as f64 * column_of_tiles(class) + CALL_CYCLES } else { 0.0 };
    whole + edge_tiles(n % panel, kernels.lanes).map(|(_, _, class)| column_of_tiles(class) + CALL_CYCLES).sum::<f64>()
}

/// The further cycles to pack a `b` that has several runs. Panels and runs cut each other up, and each piece is a call.
pub(super) fn ragged_packing(b: &Matrix, panel: usize) -> f64 {
    let pieces = if b.is_usable(b.element) { 0 } else { b.columns.len / panel + b.columns.len / b.columns.run };
    pieces as f64 * (b.rows.group_count() as f64 * 4.0 * CALL_CYCLES + b.rows.len as f64)
}

/// The cycles to move a matrix to or from a block whose elements have this `size`, and in which `along` is contiguous.
pub(super) fn moving(matrix: &Matrix, along: &Axis, across: &Axis, size: usize, converts: bool) -> f64 {
    let vector = (32 / size) as f64;
    let each = if matrix.is_contiguous(along) {
        1.5 / vector + 2.0 / along.run as f64
    } else if matrix.is_contiguous(across) && !converts && along.run.min(across.run) as f64 >= vector / 2.0 {
        4.0 / vector.min(along.run.min(across.run) as f64)
    } else {
        1.5
    };
    let rectangles = (along.len / along.run) as f64 * (across.len / across.run) as f64;
    let calls = along.group_count() as f64 * across.group_count() as f64;
    along.len as f64 * across.len as f64 * each + 10.0 * rectangles + 2.0 * CALL_CYCLES * calls
}
