//! The innermost loops, and the table that picks them for an instruction set and a type.
//!
//! Everything above this module is compiled once: it sees only byte strides and function pointers. Complex numbers
//! use the vectors of their parts, with `PARTS` set to 2.

#![allow(unsafe_op_in_unsafe_fn, reason = "each kernel is pointer arithmetic under the one contract of its `Call`")]
#![allow(clippy::needless_range_loop, reason = "constant ranges are what unrolls into registers")]

/// Runs a copy for each turn of a call's two repeats. A closure would not take on the target's instructions.
macro_rules! each_repeat {
    ($call:expr, $source:expr, $target:expr, |$a:ident, $c:ident| $copy:expr) => {{
        let mut outer = ($source, $source, $target);
        for _ in 0..$call.outer.count {
            let mut inner = outer;
            for _ in 0..$call.inner.count {
                let ($a, _, $c) = inner;
                $copy;
                inner = $call.inner.advance(inner);
            }
            outer = $call.outer.advance(outer);
        }
    }};
}

pub(crate) mod bytes;
mod catalogue;
mod convert;
mod copy;
pub(crate) mod depthwise;
mod finish;
mod inner;
mod narrow;
mod row;
mod tile;

use wide::{f32x4, f32x16, f64x2, f64x8, i32x4, i32x16, i64x2};

use super::LINE;
use crate::simd::portable::{On, Portable, Portable512};
use crate::simd::{Kernel, Target, Transpose, Vector};
use crate::{ElementType, Isa};

pub(crate) use catalogue::Catalogue;
pub(crate) use convert::Widening;
use convert::{Same, converter};
pub(crate) use narrow::NarrowKernels;

/// The steps between a matrix's rows and between its columns, in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Strides {
    pub row: isize,
    pub column: isize,
}

/// A loop around a kernel, with the steps of its three pointers in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Repeat {
    pub count: usize,
    pub a: isize,
    pub b: isize,
    pub c: isize,
}

impl Repeat {
    pub const ONCE: Self = Self { count: 1, a: 0, b: 0, c: 0 };

    #[inline(always)]
    fn advance(&self, (a, b, c): Pointers) -> Pointers {
        (a.wrapping_offset(self.a), b.wrapping_offset(self.b), c.wrapping_offset(self.c))
    }
}

impl Default for Repeat {
    fn default() -> Self {
        Self::ONCE
    }
}

type Pointers = (*const u8, *const u8, *mut u8);

/// The memory that a kernel asks for while it multiplies, a little at each step of depth. It is some rows of a
/// matrix, each of which is shared out between several tiles. The distances are in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Prefetch {
    /// From `b`.
    pub offset: isize,
    /// Between the requests of one step of depth. A tile makes one for each line of `b` that the step reads.
    pub per_line: isize,
    pub per_depth: isize,
    pub per_tile: isize,
    pub tiles_per_row: usize,
    pub per_row: isize,
}

/// The arguments of a kernel. `c` is `rows × columns`; in a product, `a` is `rows × depth` and `b` is
/// `depth × columns`. A kernel touches those elements alone, and `c` overlaps nothing.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Call {
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    pub a: Strides,
    pub b: Strides,
    pub c: Strides,
    pub outer: Repeat,
    pub inner: Repeat,
    /// Whether a product is added to `c`, or replaces it.
    pub accumulate: bool,
    /// Whether a tile that accumulates takes the product from `c` instead. Narrow tiles never do.
    pub subtract: bool,
    /// Whether a narrow tile adds the offsets that follow the last row of `b`.
    pub offsets: bool,
    pub prefetch: Prefetch,
}

pub(crate) type KernelFn<C = Call> = unsafe fn(&C, *const u8, *const u8, *mut u8);

/// The widths of tiles, in vectors. Zero stands for part of one vector.
pub(crate) const WIDTHS: [usize; 6] = [0, 1, 2, 3, 4, 8];

/// The steps of depth in one turn of an unrolled tile.
pub(crate) const UNROLL: usize = 4;

/// The columns that the inner-product kernel sums at once, in scalars.
pub(crate) const INNER_WIDTH: usize = 4;

/// The kernels for one instruction set and one type of accumulator.
pub(crate) struct Kernels {
    /// The elements in a vector.
    pub lanes: usize,
    /// The multiply-adds of vectors that one vector of products takes.
    pub parts: usize,
    /// By position in [`WIDTHS`], then by rows less one. A narrower tile can be at least as tall as a wider one.
    pub tiles: [[Option<KernelFn>; 8]; WIDTHS.len()],
    /// The same tiles, for the commonest case.
    pub unrolled: [[Option<KernelFn>; 8]; WIDTHS.len()],
    /// By rows less one.
    pub inner: [Option<KernelFn>; 3],
    /// One row against short columns, by their number of whole vectors.
    pub short: [Option<KernelFn>; 5],
    /// The inner product of just two vectors.
    pub single: KernelFn,
    /// One row against a narrow matrix, by position in [`WIDTHS`], and against a wide one.
    pub chains: [Option<KernelFn>; 5],
    pub sweep: Option<KernelFn>,
    pub copy: KernelFn,
    /// Without and with a rectifier.
    pub finish: [KernelFn; 2],
}

/// Kernels that exist for each instruction set and type of accumulator. A program links only the families that it names.
trait Family {
    /// `C` is the vector to copy with.
    fn of<V: Vector, const PARTS: usize, const TUNED: bool, C: Transpose>() -> Self;
}

impl Family for &'static Kernels {
    fn of<V: Vector, const PARTS: usize, const TUNED: bool, C: Transpose>() -> Self {
        &const { Kernels::new::<V, PARTS, TUNED, C>() }
    }
}

/// Unless `ALL`, `accumulator` is `F32`, and the kernels of no other type are named.
fn choose<F: Family, const ALL: bool>(isa: Isa, accumulator: ElementType) -> F {
    macro_rules! choose {
        ($target:ty: $f32:ty, $f64:ty, $i32:ty; $tuned:literal, copy with $singles:ty, $doubles:ty) => {
            match if ALL { accumulator } else { ElementType::F32 } {
                ElementType::F32 => F::of::<On<$target, $f32>, 1, $tuned, $singles>(),
                ElementType::F64 => F::of::<On<$target, $f64>, 1, $tuned, $doubles>(),
                ElementType::C64 => F::of::<On<$target, $f32>, 2, $tuned, $doubles>(),
                ElementType::C128 => F::of::<On<$target, $f64>, 2, $tuned, $doubles>(),
                ElementType::I32 => F::of::<On<$target, $i32>, 1, false, $singles>(),
                _ => F::of::<On<Portable, i64x2>, 1, false, Doubles>(),
            }
        };
    }
    type Singles = On<Portable, f32x4>;
    type Doubles = On<Portable, f64x2>;
    #[cfg(target_arch = "aarch64")]
    use crate::simd::neon::Neon;
    #[cfg(target_arch = "x86_64")]
    use {
        crate::simd::x86::{Avx2, Avx512},
        wide::{f32x8, f64x4, i32x8},
    };
    match isa {
        #[cfg(target_arch = "x86_64")]
        Isa::Avx512 => choose!(Avx512: f32x16, f64x8, i32x16; true, copy with On<Avx2, f32x8>, On<Avx2, f64x4>),
        #[cfg(target_arch = "x86_64")]
        Isa::Avx2 => choose!(Avx2: f32x8, f64x4, i32x8; true, copy with On<Avx2, f32x8>, On<Avx2, f64x4>),
        #[cfg(target_arch = "aarch64")]
        Isa::Neon => choose!(Neon: f32x4, f64x2, i32x4; true, copy with Singles, Doubles),
        // Optimising its large tiles would cost every user's build half a minute, and only tests want them.
        #[cfg(debug_assertions)]
        Isa::Portable512 => choose!(Portable512: f32x16, f64x8, i32x16; true, copy with Singles, Doubles),
        #[cfg(not(debug_assertions))]
        Isa::Portable512 => choose!(Portable512: f32x16, f64x8, i32x16; false, copy with Singles, Doubles),
        _ => choose!(Portable: f32x4, f64x2, i32x4; false, copy with Singles, Doubles),
    }
}

impl Kernels {
    /// `accumulator` is `I32`, `I64`, `F32`, `F64`, `C64` or `C128`.
    pub fn get(isa: Isa, accumulator: ElementType) -> &'static Self {
        choose::<_, true>(isa, accumulator)
    }

    /// Unless `TUNED`, there are only a few small tiles, which keeps the build short.
    const fn new<V: Vector, const PARTS: usize, const TUNED: bool, C: Transpose>() -> Self {
        macro_rules! tuned {
            ($kernel:ty $(, $wanted:expr)?) => {
                if const { TUNED $(&& $wanted)? } { Some(entry::<V, $kernel>()) } else { None }
            };
        }
        Self {
            lanes: V::LANES / PARTS,
            parts: PARTS,
            tiles: tile::table::<V::Target, V, Same, PARTS, TUNED, false>(),
            unrolled: tile::table::<V::Target, V, Same, PARTS, TUNED, true>(),
            inner: [
                Some(entry::<V, inner::Inner<V, PARTS, 1>>()),
                tuned!(inner::Inner<V, PARTS, 2>),
                tuned!(inner::Inner<V, PARTS, 3>, PARTS == 1),
            ],
            short: [
                tuned!(inner::Short<V, 0>, PARTS == 1),
                tuned!(inner::Short<V, 1>, PARTS == 1),
                tuned!(inner::Short<V, 2>, PARTS == 1),
                tuned!(inner::Short<V, 3>, PARTS == 1),
                tuned!(inner::Short<V, 4>, PARTS == 1),
            ],
            single: entry::<V, inner::Single<V, PARTS>>(),
            chains: [
                tuned!(row::Chains<V, PARTS, 1, true>),
                tuned!(row::Chains<V, PARTS, 1, false>),
                tuned!(row::Chains<V, PARTS, 2, false>),
                tuned!(row::Chains<V, PARTS, 3, false>, PARTS == 1),
                tuned!(row::Chains<V, PARTS, 4, false>, PARTS == 1),
            ],
            sweep: tuned!(row::Sweep<V, PARTS>),
            copy: if const { PARTS * size_of::<V::Scalar>() == size_of::<C::Scalar>() } {
                entry::<C, copy::Copier<C, 1>>()
            } else {
                entry::<C, copy::Copier<C, 2>>()
            },
            finish: [entry::<V, finish::Finish<V, PARTS, false>>(), entry::<V, finish::Finish<V, PARTS, true>>()],
        }
    }

    /// The most rows that a tile of the width at this position in [`WIDTHS`] can have.
    pub fn tile_rows(&self, class: usize) -> usize {
        self.tiles[class].iter().take_while(|tile| tile.is_some()).count()
    }

    /// A tile, unrolled if there is such a one and the call is of the `common` kind that it needs.
    #[inline]
    pub fn tile(&self, class: usize, rows: usize, common: bool) -> KernelFn {
        let unrolled = self.unrolled[class][rows - 1].filter(|_| common);
        unrolled.or(self.tiles[class][rows - 1]).expect("no tile is taller than its class allows")
    }

    pub fn inner_rows(&self) -> usize {
        self.inner.iter().flatten().count()
    }
}

const fn entry<V: Vector, K: Kernel>() -> KernelFn<K::Call> {
    V::Target::enter::<K>
}

/// The complex products from the sums of `re(a) × b` and of `im(a) × b`. Real ones pass through.
#[inline(always)]
unsafe fn combine<V: Vector, const PARTS: usize>(sums: [V; PARTS]) -> V {
    if const { PARTS == 1 } { sums[0] } else { sums[PARTS - 1].swap_pairs().mul_add(V::alternate(-1.0, 1.0), sums[0]) }
}

/// The prefetches that a tile of this width makes at each step of depth.
#[inline]
pub(crate) const fn lines_per_step(bytes: usize) -> usize {
    bytes.div_ceil(LINE)
}
