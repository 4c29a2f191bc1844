//! Chooses the axes and the size of the interpreter's tiles.

#![forbid(unsafe_code)]

use thunkrt_kernels::map::BLOCK;

use super::Loop;
use crate::codegen::prepare::{Body, Role};

/// The size of a register. A dozen of them fit in the first-level cache.
const TILE_BYTES: usize = 2048;

/// A tile of one row needs no copies, but calls each kernel for every row. A call costs as much as copying this many
/// elements.
const CALL_ELEMENTS: usize = 80;

/// The loops, outermost first, and the positions among them of a tile's rows and columns.
pub(super) fn choose(body: &Body) -> (Vec<Loop>, [Option<usize>; 2]) {
    let extents = &body.nest.extents;
    let widest = body.nest.nodes.iter().map(|node| node.element.size()).fold(4, usize::max);
    // A short body has few registers in use, and the cost of a call matters more to it.
    let capacity = TILE_BYTES * if body.nodes.len() <= 24 { 2 } else { 1 } / widest;
    let free = || (body.nest.ordered..extents.len()).rev();
    let candidates = |taken: Option<usize>| {
        free().filter(move |&axis| Some(axis) != taken).take(if body.scatters { 1 } else { usize::MAX })
    };
    let columns = candidates(None).min_by_key(|&axis| cost(body, axis, 1)).expect("a piece has a free axis");
    let width = extents[columns].min(capacity);
    let rows = candidates(Some(columns)).min_by_key(|&axis| cost(body, axis, width as i64));
    let rows = rows.filter(|&rows| {
        let copied =
            |strides: &[i64]| strides[rows] != 0 && strides[rows] != width as i64 && strides[columns].abs() <= 1;
        let copies = body.accesses().filter(|(access, ..)| copied(&access.position.strides)).count();
        let calls = body.varies.iter().filter(|&&varies| varies >> rows & 1 == 1).count() + body.nest.stores.len();
        width * 2 <= capacity && copies * width < calls * CALL_ELEMENTS
    });
    let mut loops: Vec<Loop> =
        extents.iter().enumerate().map(|(axis, &extent)| Loop { axis, extent, step: 1 }).collect();
    loops[columns].step = width;
    if let Some(rows) = rows {
        let height = capacity / width;
        // A tile of whole blocks can be updated where it lies.
        let whole = (1..=height).rev().take(BLOCK).find(|height| (height * width).is_multiple_of(BLOCK));
        loops[rows].step = if extents[rows] <= height { extents[rows] } else { whole.unwrap_or(height) };
    }
    loops.sort_by_key(|each| (body.roles[each.axis], each.axis == columns, Some(each.axis) == rows));
    let position = |axis| loops.iter().position(|each| Some(each.axis) == axis);
    let tile = [position(rows), position(Some(columns))];
    (loops, tile)
}

/// The relative cost of a point, if the tile spans `axis` and is dense where the stride along it is `dense`.
fn cost(body: &Body, axis: usize, dense: i64) -> usize {
    let extent = body.nest.extents[axis];
    let accesses = body.accesses().map(|(access, _, store)| {
        let scattered = body.indirect_axes(access) >> axis & 1 == 1;
        let element = match access.position.strides[axis] {
            0 if !scattered => 20,
            stride if stride == dense && !scattered => 10,
            _ => 100,
        };
        (element + 400 / extent) * (1 + usize::from(store))
    });
    let folding = if body.roles[axis] == Role::Reduced { 1500 / extent } else { 0 };
    accesses.sum::<usize>() + folding
}
