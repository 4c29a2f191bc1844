//! The depthwise microkernel: vectors run across channels, and each channel has its own window of weights.

use std::marker::PhantomData;

use super::{Pointers, Repeat, combine};
use crate::simd::{Kernel, Vector, opaque};

/// A rectangle of pixels. `a` is the input, `b` the weights and `c` the output, and channels are adjacent in all three.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Call {
    pub channels: usize,
    /// Both step `a` and `c`. Pixels are taken four at a time, so they should be the longer side.
    pub lines: Repeat,
    pub pixels: Repeat,
    /// The three dimensions of the window, outermost first. They step `a` and `b`.
    pub taps: [Repeat; 3],
}

pub(super) struct Depthwise<V, const PARTS: usize>(PhantomData<V>);

impl<V: Vector, const PARTS: usize> Kernel for Depthwise<V, PARTS> {
    type Call = Call;

    #[inline(always)]
    unsafe fn run(call: &Call, a: *const u8, b: *const u8, c: *mut u8) {
        let count = call.pixels.count;
        for line in 0..call.lines.count as isize {
            let (a, c) = (a.wrapping_offset(line.wrapping_mul(call.lines.a)), c.offset(line * call.lines.c));
            if count < 4 || PARTS == 2 {
                for pixel in 0..count as isize {
                    let pointers =
                        (a.wrapping_offset(pixel.wrapping_mul(call.pixels.a)), b, c.offset(pixel * call.pixels.c));
                    channels::<V, PARTS, 1>(call, pointers);
                }
            } else if const { PARTS == 1 } {
                // The last four pixels may overlap those before them.
                for group in 0..count.div_ceil(4) {
                    let pixel = (group * 4).min(count - 4) as isize;
                    let pointers =
                        (a.wrapping_offset(pixel.wrapping_mul(call.pixels.a)), b, c.offset(pixel * call.pixels.c));
                    channels::<V, PARTS, 4>(call, pointers);
                }
            }
        }
    }
}

#[inline(always)]
unsafe fn channels<V: Vector, const PARTS: usize, const PIXELS: usize>(call: &Call, (a, b, c): Pointers) {
    let scalars = call.channels * PARTS;
    if scalars < V::LANES {
        return window::<V, PARTS, PIXELS, 1, true>(call, (a, b, c));
    }
    // The last vectors may overlap those before them.
    let from = |at: usize| (a.wrapping_add(at), b.wrapping_add(at), c.wrapping_add(at));
    let bytes = scalars * size_of::<V::Scalar>();
    if scalars < 2 * V::LANES {
        for index in 0..scalars.div_ceil(V::LANES) {
            window::<V, PARTS, PIXELS, 1, false>(call, from(index * (bytes - size_of::<V>())));
        }
        return;
    }
    for pair in 0..scalars.div_ceil(2 * V::LANES) {
        window::<V, PARTS, PIXELS, 2, false>(call, from((pair * size_of::<[V; 2]>()).min(bytes - size_of::<[V; 2]>())));
    }
}

/// Sums the whole window for some pixels, and some vectors of channels.
#[inline(always)]
unsafe fn window<V: Vector, const PARTS: usize, const PIXELS: usize, const WIDTH: usize, const NARROW: bool>(
    call: &Call,
    pointers: Pointers,
) {
    let scalars = call.channels * PARTS;
    macro_rules! load {
        ($from:expr) => {
            if const { NARROW } { V::load_first($from, scalars) } else { V::load($from) }
        };
    }
    let mut sums = [[[V::zeroed(); PARTS]; WIDTH]; PIXELS];
    let mut pixels = [0; PIXELS];
    for pixel in 1..PIXELS {
        pixels[pixel] = opaque((pixel as isize).wrapping_mul(call.pixels.a));
    }
    let [planes, rows, columns] = &call.taps;
    let mut plane = pointers;
    for _ in 0..planes.count {
        let mut row = plane;
        for _ in 0..rows.count {
            let mut tap = row;
            for _ in 0..columns.count {
                for index in 0..WIDTH {
                    let weights: [V; PARTS] = separate(load!(tap.1.add(index * size_of::<V>())));
                    for pixel in 0..PIXELS {
                        let input = load!(tap.0.offset(pixels[pixel]).add(index * size_of::<V>()));
                        for part in 0..PARTS {
                            sums[pixel][index][part] = weights[part].mul_add(input, sums[pixel][index][part]);
                        }
                    }
                }
                tap = columns.advance(tap);
            }
            row = rows.advance(row);
        }
        plane = planes.advance(plane);
    }
    for pixel in 0..PIXELS {
        for index in 0..WIDTH {
            let to = pointers.2.offset(pixel as isize * call.pixels.c).add(index * size_of::<V>());
            let total = combine(sums[pixel][index]);
            if const { NARROW } { total.store_first(to, scalars) } else { total.store(to) }
        }
    }
}

/// For each part, a vector that holds it in every lane of its element.
#[inline(always)]
fn separate<V: Vector, const PARTS: usize>(mut vector: V) -> [V; PARTS] {
    let mut parts = [vector; PARTS];
    if const { PARTS == 2 } {
        for part in 0..PARTS {
            for lane in 0..V::LANES {
                parts[part].lanes_mut()[lane] = vector.lanes_mut()[lane / PARTS * PARTS + part];
            }
        }
    }
    parts
}
