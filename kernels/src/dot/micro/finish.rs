//! The epilogue, applied to a strip of the result while it is still in cache.

use std::marker::PhantomData;

use super::Call;
use crate::simd::{Kernel, Vector};

/// Replaces `c` with `c × b + a`, rectified if asked. `b` is one real scalar, and the columns of `c` are adjacent.
/// So are those of `a`, unless they are real and their stride is zero.
pub(super) struct Finish<V, const PARTS: usize, const RECTIFY: bool>(PhantomData<V>);

impl<V: Vector, const PARTS: usize, const RECTIFY: bool> Kernel for Finish<V, PARTS, RECTIFY> {
    type Call = Call;

    #[inline(always)]
    unsafe fn run(call: &Call, mut a: *const u8, b: *const u8, mut c: *mut u8) {
        let scale = V::broadcast(b);
        let scalars = call.columns * PARTS;
        let (vectors, rest) = (scalars / V::LANES, scalars % V::LANES);
        let end = vectors * size_of::<V>();
        for _ in 0..call.rows {
            let uniform = V::broadcast(a);
            for index in 0..vectors {
                let at = index * size_of::<V>();
                let bias = if call.a.column == 0 { uniform } else { V::load(a.add(at)) };
                apply::<V, RECTIFY>(V::load(c.add(at)), scale, bias).store(c.add(at));
            }
            if rest > 0 {
                let bias = if call.a.column == 0 { uniform } else { V::load_first(a.add(end), rest) };
                apply::<V, RECTIFY>(V::load_first(c.add(end), rest), scale, bias).store_first(c.add(end), rest);
            }
            (a, c) = (a.wrapping_offset(call.a.row), c.wrapping_offset(call.c.row));
        }
    }
}

/// Rounds twice, as separate operations would.
#[inline(always)]
pub(super) unsafe fn apply<V: Vector, const RECTIFY: bool>(product: V, scale: V, bias: V) -> V {
    let sum = product.mul(scale).add(bias);
    if const { RECTIFY } { sum.rectify() } else { sum }
}
