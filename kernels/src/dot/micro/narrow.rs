//! The kernels for a `b` that stays in bytes, and the table that picks them.
//!
//! A panel of `b` is packed as rows of bytes, and each group of rows is then interleaved in place, so that a column's
//! bytes are neighbours. The ordinary tiles then take a whole group at each step, against 32 bits of a row of `a`.
//!
//! ```text
//!  row 0  a b c …
//!  row 1  d e f …   →   a d g j  b e h k  c f i l  …      Rows past the end are zeros, so whatever
//!  row 2  g h i …                                         follows a packed row of `a` does no harm.
//!  row 3  j k l …
//! ```
//!
//! VNNI multiplies unsigned bytes by signed ones, and Arm's dot products multiply like by like. If the operands are not
//! so, `a` has its top bits flipped as it is packed, which moves it by 128. A panel therefore ends with an *offset* for
//! each column that takes this out again.

use std::marker::PhantomData;

use bytemuck::Zeroable;

use super::bytes::{self, Change};
use super::convert::Source;
use super::{Call, KernelFn, Kernels, tile};
use crate::dot::Settings;
use crate::simd::narrow::{Floats, Narrow, Pairs};
use crate::simd::portable::{On, Portable};
use crate::simd::{Kernel, Target, Vector};
use crate::{ElementType, Isa};

/// The group of VNNI and of Arm's dot products, whose panels have offsets.
const QUAD: usize = 4;

/// The most vectors across a panel.
const WIDEST: usize = 4;

/// How one pair of types is multiplied.
#[derive(Clone, Copy)]
pub(crate) struct NarrowKernels {
    /// Only the tiles take bytes.
    pub kernels: &'static Kernels,
    /// The steps of depth that a tile takes at once.
    pub group: usize,
    pub interleave: Option<KernelFn>,
    /// What packing does to the bytes of `a`, unless it holds floats.
    pub change: Option<Change>,
}

impl NarrowKernels {
    pub fn get(a: ElementType, b: ElementType, settings: &Settings) -> Option<Self> {
        #[cfg(target_arch = "x86_64")]
        use crate::simd::{
            narrow::Quads,
            narrow::x86::{Avx512Vnni, AvxVnni},
            x86::{Avx2, Avx512},
        };
        #[cfg(target_arch = "aarch64")]
        use crate::simd::{
            narrow::Quads,
            neon::{DotProduct, Neon},
        };
        use ElementType::{F32, I8, I32, U8};
        macro_rules! by_sign {
            ($way:ident, $target:ty, $tuned:literal, $change:expr) => {
                match b {
                    I8 => Self::new::<$way<$target, true>, $tuned>(Some($change)),
                    _ => Self::new::<$way<$target, false>, $tuned>(Some($change)),
                }
            };
        }
        let widen = if a == I8 { Change::WidenSigned } else { Change::WidenUnsigned };
        #[cfg(target_arch = "x86_64")]
        let flip = if a == b { Change::Flip } else { Change::None };
        match (a, b, settings.accumulator) {
            (I8 | U8, I8 | U8, I32) => Some(match settings.isa {
                #[cfg(target_arch = "x86_64")]
                Isa::Avx512 if settings.quads && Avx512Vnni::is_supported() => by_sign!(Quads, Avx512Vnni, true, flip),
                #[cfg(target_arch = "x86_64")]
                Isa::Avx2 if settings.quads && AvxVnni::is_supported() => by_sign!(Quads, AvxVnni, true, flip),
                #[cfg(target_arch = "x86_64")]
                Isa::Avx2 | Isa::Avx512 => by_sign!(Pairs, Avx2, true, widen),
                #[cfg(target_arch = "aarch64")]
                Isa::Neon if settings.quads && DotProduct::is_supported() => {
                    by_sign!(Quads, DotProduct, true, if a == b { Change::None } else { Change::Flip })
                }
                _ => by_sign!(Pairs, Portable, false, widen),
            }),
            (_, I8, F32) => match settings.isa {
                #[cfg(target_arch = "x86_64")]
                Isa::Avx512 => Some(Self::new::<Floats<Avx512>, true>(None)),
                #[cfg(target_arch = "x86_64")]
                Isa::Avx2 => Some(Self::new::<Floats<Avx2>, true>(None)),
                #[cfg(target_arch = "aarch64")]
                Isa::Neon => Some(Self::new::<Floats<Neon>, true>(None)),
                Isa::Portable512 => None,
                _ => Some(Self::new::<Floats<Portable>, false>(None)),
            },
            _ => None,
        }
    }

    fn new<N: Narrow, const TUNED: bool>(change: Option<Change>) -> Self {
        let kernels = &const {
            let plain = Kernels::new::<N::Vector, 1, false, On<Portable, wide::f32x4>>();
            let (tiles, unrolled) = (
                tile::table::<N::Target, N::Vector, N, 1, TUNED, false>(),
                tile::table::<N::Target, N::Vector, N, 1, TUNED, true>(),
            );
            Kernels { tiles, unrolled, ..plain }
        };
        let interleave =
            const { if N::GROUP > 1 { Some(N::Target::enter::<Interleave<N>> as KernelFn) } else { None } };
        Self { kernels, group: N::GROUP, interleave, change }
    }

    /// The rows of bytes that a panel of this depth takes.
    pub fn panel_rows(&self, depth: usize) -> usize {
        depth.next_multiple_of(self.group) + if self.group == QUAD { QUAD } else { 0 }
    }

    /// The kernel that packs `a`, if that holds bytes.
    pub fn packer(&self, isa: Isa) -> Option<KernelFn> {
        self.change.map(|change| bytes::mover(isa, change))
    }
}

impl<N: Narrow> Source<N::Vector> for N {
    const BYTES: usize = N::GROUP;
    const NARROW: bool = true;
    const OFFSETS: bool = N::GROUP == QUAD;

    #[inline(always)]
    unsafe fn load(row: *const u8, at: usize) -> N::Vector {
        N::load(row.add(at * N::GROUP))
    }

    /// A panel is whole vectors wide, and the lanes past `count` are never stored.
    #[inline(always)]
    unsafe fn load_first(row: *const u8, at: usize, _: usize) -> N::Vector {
        N::load(row.add(at * N::GROUP))
    }

    #[inline(always)]
    unsafe fn mul_add(factor: N::Vector, loaded: N::Vector, sum: N::Vector) -> N::Vector {
        N::mul_add(factor, loaded, sum)
    }
}

/// Interleaves the panels that `outer` finds at `c`, each of which has `depth` rows of `columns` bytes.
struct Interleave<N>(PhantomData<N>);

impl<N: Narrow> Kernel for Interleave<N> {
    type Call = Call;

    #[inline(always)]
    unsafe fn run(call: &Call, _: *const u8, _: *const u8, c: *mut u8) {
        let (lanes, width) = (N::Vector::LANES, call.columns);
        for panel in 0..call.outer.count as isize {
            let mut rows = c.offset(panel * call.outer.c);
            rows.add(call.depth * width).write_bytes(0, (call.depth.next_multiple_of(N::GROUP) - call.depth) * width);
            let mut sums = [N::Vector::zeroed(); WIDEST];
            for _ in 0..call.depth.div_ceil(N::GROUP) {
                let mut words = [[0u32; 16]; WIDEST];
                for index in 0..WIDEST {
                    for row in 0..if index * lanes < width { N::GROUP } else { 0 } {
                        for lane in 0..lanes {
                            words[index][lane] |= u32::from(*rows.add(row * width + index * lanes + lane)) << (8 * row);
                        }
                    }
                }
                for index in 0..WIDEST {
                    if index * lanes < width {
                        let to = rows.add(index * lanes * N::GROUP);
                        for lane in 0..lanes {
                            if const { N::GROUP == QUAD } {
                                to.cast::<u32>().add(lane).write(words[index][lane].to_le());
                            } else {
                                to.cast::<u16>().add(lane).write((words[index][lane] as u16).to_le());
                            }
                        }
                        if const { N::GROUP == QUAD } {
                            let flipped_zeros = N::Vector::broadcast([0x80; QUAD].as_ptr());
                            sums[index] = N::mul_add(flipped_zeros, N::load(to), sums[index]);
                        }
                    }
                }
                rows = rows.add(N::GROUP * width);
            }
            for index in 0..if N::GROUP == QUAD { width / lanes } else { 0 } {
                sums[index].mul(N::Vector::alternate(-1.0, -1.0)).store(rows.add(index * size_of::<N::Vector>()));
            }
        }
    }
}
