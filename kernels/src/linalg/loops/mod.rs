//! The loops of the real decompositions that are no matrix products, at the full width of each instruction set.

#![allow(unsafe_op_in_unsafe_fn, reason = "each loop checks its views' shapes first, and then stays within them")]
#![allow(clippy::needless_range_loop, reason = "constant ranges are what unrolls into registers")]

mod lanes;
mod lines;
mod strips;

use std::marker::PhantomData;

use wide::{f32x4, f64x2};

pub(super) use self::strips::{Diagonal, STRIP};
use super::block::Block;
use super::field::Real;
use super::vectors::Vectors;
use crate::Isa;
use crate::dot::micro::KernelFn;
use crate::simd::portable::{On, Portable};
use crate::simd::{Kernel, Target, Vector};

/// Makes a table of functions that are generic over a vector, and a method that calls each.
macro_rules! table {
    ($($module:ident::$name:ident($($argument:ident: $type:ty),*);)*) => {
        pub(super) struct Loops<R: Real> {
            /// The elements in a vector.
            pub lanes: usize,
            $($name: KernelFn<($($type,)*)>,)*
        }

        impl<R: Real> Loops<R> {
            const fn new<V: Vector<Scalar = R>>() -> Self {
                Self {
                    lanes: V::LANES,
                    $($name: {
                        struct Entry<V>(PhantomData<V>);

                        impl<R: Real, V: Vector<Scalar = R>> Kernel for Entry<V> {
                            type Call = ($($type,)*);

                            #[inline(always)]
                            unsafe fn run(&($($argument,)*): &Self::Call, _: *const u8, _: *const u8, _: *mut u8) {
                                $module::$name::<R, V>($($argument),*);
                            }
                        }
                        V::Target::enter::<Entry<V>>
                    },)*
                }
            }

            $(
            #[inline(always)]
            pub fn $name(&self, $($argument: $type),*) {
                let unused = std::ptr::null_mut();
                // SAFETY: a table is handed out only for a `Vectors`, which vouches for the CPU.
                unsafe { (self.$name)(&($($argument,)*), unused, unused, unused) }
            }
            )*
        }
    };
}

table! {
    strips::substitute(l: Block<R>, diagonal: Diagonal, x: Block<R>);
    strips::cholesky_strip(strip: Block<R>, first: usize);
    strips::lu_strip(lines: Block<R>, pivots: Block<R>);
    lines::inner_products(lines: Block<R>, v: Block<R>, products: Block<R>);
    lines::reflect(lines: Block<R>, v: Block<R>, tau: R);
    lines::subtract_outer(lines: Block<R>, factors: Block<R>, v: Block<R>, scale: R);
    lines::add_combination(lines: Block<R>, factors: Block<R>, total: Block<R>);
    lines::update_symmetric(lines: Block<R>, first: usize, vectors: [Block<R>; 4]);
    lines::rotate(x: Block<R>, y: Block<R>, cos: R, sin: R);
    lines::secular_sums(gaps: Block<R>, weights: Block<R>, offset: R, sums: Block<R>);
    lanes::cholesky_lanes(matrix: Block<R>, n: usize, lower: bool);
    lanes::lu_lanes(matrix: Block<R>, n: usize, pivots: Block<R>);
    lanes::solve_lanes(matrix: Block<R>, system: super::triangular::System, x: Block<R>);
}

macro_rules! tables {
    ($($name:ident: $real:ty, $narrow:ident, $middle:ident, $wide:ident;)*) => {$(
        pub(super) fn $name(vectors: Vectors) -> &'static Loops<$real> {
            match vectors.isa() {
                #[cfg(target_arch = "x86_64")]
                Isa::Avx512 => &const { Loops::new::<On<crate::simd::x86::Avx512, wide::$wide>>() },
                #[cfg(target_arch = "x86_64")]
                Isa::Avx2 => &const { Loops::new::<On<crate::simd::x86::Avx2, wide::$middle>>() },
                #[cfg(target_arch = "aarch64")]
                Isa::Neon => &const { Loops::new::<On<crate::simd::neon::Neon, $narrow>>() },
                _ => &const { Loops::new::<On<Portable, $narrow>>() },
            }
        }
    )*};
}

tables! {
    singles: f32, f32x4, f32x8, f32x16;
    doubles: f64, f64x2, f64x4, f64x8;
}

#[inline(always)]
unsafe fn load<V: Vector>(from: *mut V::Scalar) -> V {
    V::load(from.cast())
}

#[inline(always)]
unsafe fn store<V: Vector>(to: *mut V::Scalar, vector: V) {
    vector.store(to.cast());
}

/// `rest − a b`. The optimiser folds the sign into the multiply-add.
#[inline(always)]
unsafe fn minus_product<R: Real, V: Vector<Scalar = R>>(rest: V, a: V, b: V) -> V {
    a.mul(V::splat(-R::one())).mul_add(b, rest)
}

#[inline(always)]
fn divide<R: Real, V: Vector<Scalar = R>>(mut dividend: V, mut divisor: V) -> V {
    for lane in 0..V::LANES {
        dividend.lanes_mut()[lane] /= divisor.lanes_mut()[lane];
    }
    dividend
}

/// Checks that the rows are whole vectors of adjacent elements, and counts those.
#[inline(always)]
fn vectors_across<R: Real, V: Vector<Scalar = R>>(block: Block<R>) -> usize {
    assert!(block.strides().1 == 1 && block.columns().is_multiple_of(V::LANES));
    block.columns() / V::LANES
}
