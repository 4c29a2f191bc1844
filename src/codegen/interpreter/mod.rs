//! The vector interpreter. It walks a nest a tile at a time, and calls a precompiled kernel for each operation.
//!
//! A tile spans up to two axes, its rows and its columns. A value that is constant along one of them is computed
//! once for that axis, and an instruction is skipped in a tile if no axis that it depends on has moved.

mod build;
mod run;
mod tiling;

use smallvec::SmallVec;
use thunkrt_kernels::map::{Along, BLOCK, Fold, Map};

use crate::tensor::ElementType;

/// A piece of a nest, ready to be interpreted.
pub(super) struct TileProgram {
    /// Outermost first. The first counts chunks.
    loops: Vec<Loop>,
    /// The positions in `loops` of the tile's rows and columns. A tile of one row has none for its rows.
    tile: [Option<usize>; 2],
    /// The position of the first loop along a reduced axis. Those after it are reduced too.
    reduced: usize,
    instructions: Vec<Instruction>,
    scratch: usize,
}

#[derive(Clone, Copy, Debug)]
struct Loop {
    axis: usize,
    extent: usize,
    step: usize,
}

/// The tile's axes along which a value has elements. With neither, it is one block of equal elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct TileAxes {
    rows: bool,
    columns: bool,
}

impl TileAxes {
    const UNIFORM: Self = Self { rows: false, columns: false };
    const FULL: Self = Self { rows: true, columns: true };

    fn index(self) -> usize {
        2 * usize::from(self.rows) + usize::from(self.columns)
    }
}

/// The number of the instruction that computes a value.
type Value = usize;

/// Set in every instruction's `depends`, and among the moved axes in the first tile only.
const FIRST_TILE: u64 = 1 << 63;

struct Instruction {
    /// A bit for each axis whose movement makes it run again.
    depends: u64,
    span: TileAxes,
    /// The size of an element of its value, or of what it stores.
    size: usize,
    /// Where its value is written, from the start of the private scratch space.
    register: usize,
    action: Action,
}

/// A value, with all ones if it has an element for each result, or zero if it is uniform.
#[derive(Clone, Copy, Debug, Default)]
struct Operand {
    value: Value,
    mask: usize,
}

enum Action {
    Constant(Box<[u128; BLOCK]>),
    Index(Position, ElementType),
    /// A load may `borrow` elements that lie in memory as they would in a tile.
    Load {
        site: Touched,
        borrow: bool,
    },
    /// Repeats a value along the rows or the columns that it lacks. The strides are the value's.
    Spread(Value, [isize; 2]),
    /// `clamp(index, 0, max) * stride`, summed over the terms, as `i64`.
    Offsets(SmallVec<[IndexTerm; 1]>),
    /// With a site, its results go straight there whenever they would lie as they do in a tile.
    Map(Map, [Operand; 3], Option<Box<Touched>>),
    Assign(Touched, Value),
    Scatter {
        site: Touched,
        value: Value,
        guard: Option<Value>,
        combine: Option<Fold>,
    },
    /// Its register holds the totals, which are stored after the last tile that adds to them. A long sum has several
    /// `levels` of totals: tiles add to the first, and each is emptied into the next when it has a block of terms.
    Reduce {
        site: Touched,
        value: Value,
        fold: Fold,
        along: Along,
        initial: u128,
        identity: u128,
        levels: usize,
    },
}

#[derive(Clone, Copy, Debug)]
struct IndexTerm {
    index: Operand,
    wide: bool,
    max: i64,
    stride: i64,
}

/// A function of the point.
#[derive(Clone, Debug)]
struct Position {
    offset: i64,
    /// The position and the stride of each loop that moves it.
    strides: Vec<(usize, i64)>,
    /// The strides along the tile's rows and columns.
    tile: [isize; 2],
}

/// The elements that a load or a store touches.
#[derive(Clone, Debug)]
struct Touched {
    slot: usize,
    position: Position,
    /// Further offsets, and the tile's axes along which they change.
    offsets: Option<(Value, TileAxes)>,
}

/// A piece of a nest as the interpreter runs it. The indirection lets a program that has none leave the interpreter out.
pub(super) trait Interpreted: Send + Sync {
    /// The bytes of private scratch space that a run needs.
    fn scratch(&self) -> usize;

    /// # Safety
    ///
    /// As for [`super::Routine::run`], and `chunks` is a range of the first axis that is not empty.
    unsafe fn run(&self, chunks: std::ops::Range<usize>, memory: super::Memory);
}

pub(super) fn link(body: &super::prepare::Body<'_>) -> Box<dyn Interpreted> {
    Box::new(TileProgram::new(body))
}
