//! The depthwise microkernel: vectors run across channels, and each channel has its own window of weights.
//!
//! With `SHARED` all the channels read the same input, which makes it an ordinary convolution with its whole sum in registers.

use std::marker::PhantomData;

use super::{Family, KernelFn, Pointers, Repeat, choose, combine, entry, finish};
use crate::simd::{Kernel, Scalar, Target, Transpose, Vector, opaque};
use crate::{ElementType, Isa};

/// A rectangle of pixels. `a` is the input, `b` the weights and `c` the output, and channels are adjacent in all three,
/// unless they share their input.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Call {
    pub channels: usize,
    /// Both step `a` and `c`. Pixels are taken four at a time, so they should be the longer side.
    pub lines: Repeat,
    pub pixels: Repeat,
    /// The three dimensions of the window, outermost first. They step `a` and `b`.
    pub taps: [Repeat; 3],
    pub epilogue: Option<Epilogue>,
}

/// What is applied to the sums before they are stored.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Epilogue {
    /// One real scalar.
    pub scale: *const u8,
    /// An element for each channel.
    pub bias: Option<*const u8>,
    pub rectify: bool,
}

/// The kernel for an accumulator of `I32`, `I64`, `F32`, `F64`, `C64` or `C128`.
pub(crate) fn kernel(isa: Isa, accumulator: ElementType) -> KernelFn<Call> {
    choose::<_, true>(isa, accumulator)
}

impl Family for KernelFn<Call> {
    fn of<V: Vector, const PARTS: usize, const TUNED: bool, C: Transpose>() -> Self {
        entry::<V, Depthwise<V, PARTS, TUNED, false>>()
    }
}

/// The kernel whose channels share their input, where there is one. It needs a whole vector of channels.
pub(crate) fn sharing_kernel(isa: Isa, accumulator: ElementType) -> Option<KernelFn<Call>> {
    choose::<Sharing, true>(isa, accumulator).0
}

struct Sharing(Option<KernelFn<Call>>);

impl Family for Sharing {
    fn of<V: Vector, const PARTS: usize, const TUNED: bool, C: Transpose>() -> Self {
        Self(if const { TUNED && PARTS == 1 } { Some(entry::<V, Depthwise<V, 1, true, true>>()) } else { None })
    }
}

struct Depthwise<V, const PARTS: usize, const TUNED: bool, const SHARED: bool>(PhantomData<V>);

impl<V: Vector, const PARTS: usize, const TUNED: bool, const SHARED: bool> Kernel
    for Depthwise<V, PARTS, TUNED, SHARED>
{
    type Call = Call;

    /// A few vectors of channels pass over all the pixels, so their weights and the rows that neighbouring windows share
    /// stay in the first cache however many channels there are. The last vectors may overlap those before them.
    #[inline(always)]
    unsafe fn run(call: &Call, a: *const u8, b: *const u8, c: *mut u8) {
        let (bytes, vector) = (call.channels * size_of::<[V::Scalar; PARTS]>(), size_of::<V>());
        if const { !SHARED } && bytes < vector {
            return pixels::<V, PARTS, 1, true, SHARED>(call, (a, b, c), 0);
        }
        let mut done = 0;
        while done < bytes {
            let suits = |width: usize| bytes >= width * vector && bytes - done > (width - 1) * vector;
            done += if const { TUNED && PARTS == 1 && V::Target::REGISTERS >= 32 } && suits(4) {
                pixels::<V, PARTS, 4, false, SHARED>(call, (a, b, c), done.min(bytes - 4 * vector));
                4 * vector
            } else if suits(2) {
                pixels::<V, PARTS, 2, false, SHARED>(call, (a, b, c), done.min(bytes - 2 * vector));
                2 * vector
            } else {
                pixels::<V, PARTS, 1, false, SHARED>(call, (a, b, c), done.min(bytes - vector));
                vector
            };
        }
    }
}

/// Covers the rectangle for `WIDTH` vectors of channels, which start `skipped` bytes into each pixel.
#[inline(always)]
unsafe fn pixels<V: Vector, const PARTS: usize, const WIDTH: usize, const NARROW: bool, const SHARED: bool>(
    call: &Call,
    (a, b, c): Pointers,
    skipped: usize,
) {
    let a = if SHARED { a } else { a.wrapping_add(skipped) };
    let (count, mut line) = (call.pixels.count, (a, b.wrapping_add(skipped), c.add(skipped)));
    // The last four pixels may overlap those before them, unless that would be for just one more.
    let grouped = if count < 4 || PARTS == 2 { 0 } else { count - usize::from(count % 4 == 1) };
    for _ in 0..call.lines.count {
        let at = |pixel: usize| {
            let (a, c) = ((pixel as isize).wrapping_mul(call.pixels.a), pixel as isize * call.pixels.c);
            (line.0.wrapping_offset(a), line.1, line.2.wrapping_offset(c))
        };
        if const { PARTS == 1 } {
            for group in 0..grouped.div_ceil(4) {
                window::<V, PARTS, 4, WIDTH, NARROW, SHARED>(call, at((group * 4).min(grouped - 4)), skipped);
            }
        }
        for pixel in grouped..count {
            window::<V, PARTS, 1, WIDTH, NARROW, SHARED>(call, at(pixel), skipped);
        }
        line = call.lines.advance(line);
    }
}

/// Sums the whole window for some pixels, and some vectors of channels.
#[inline(always)]
unsafe fn window<
    V: Vector,
    const PARTS: usize,
    const PIXELS: usize,
    const WIDTH: usize,
    const NARROW: bool,
    const SHARED: bool,
>(
    call: &Call,
    pointers: Pointers,
    skipped: usize,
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
    let slides = const { PIXELS > 1 && WIDTH > 1 && !SHARED } && columns.a == call.pixels.a;
    for _ in 0..planes.count {
        let mut row = plane;
        for _ in 0..rows.count {
            let mut tap = row;
            let mut left = 0;
            match columns.count {
                3 if slides => slide::<V, PARTS, PIXELS, WIDTH, 3>(&mut sums, row, columns),
                5 if slides => slide::<V, PARTS, PIXELS, WIDTH, 5>(&mut sums, row, columns),
                count => left = count,
            }
            for _ in 0..left {
                for index in 0..WIDTH {
                    let weights: [V; PARTS] = separate(load!(tap.1.add(index * size_of::<V>())));
                    for pixel in 0..PIXELS {
                        let at = tap.0.offset(pixels[pixel]);
                        let input = if SHARED { V::broadcast(at) } else { load!(at.add(index * size_of::<V>())) };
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
    let mut totals = [[V::zeroed(); WIDTH]; PIXELS];
    for pixel in 0..PIXELS {
        for index in 0..WIDTH {
            totals[pixel][index] = combine(sums[pixel][index]);
        }
    }
    if let Some(Epilogue { scale, bias, rectify }) = call.epilogue {
        let scale = V::broadcast(scale);
        for index in 0..WIDTH {
            let bias = match bias {
                Some(bias) => load!(bias.add(skipped + index * size_of::<V>())),
                None => V::splat(Scalar::from_f64(-0.0)),
            };
            for pixel in 0..PIXELS {
                totals[pixel][index] = finish::apply::<V, false>(totals[pixel][index], scale, bias);
            }
        }
        if rectify {
            for pixel in 0..PIXELS {
                for index in 0..WIDTH {
                    totals[pixel][index] = totals[pixel][index].rectify();
                }
            }
        }
    }
    for pixel in 0..PIXELS {
        for index in 0..WIDTH {
            let to = pointers.2.offset(pixel as isize * call.pixels.c).add(index * size_of::<V>());
            let total = totals[pixel][index];
            if const { NARROW } { total.store_first(to, scalars) } else { total.store(to) }
        }
    }
}

/// Adds one row of real windows that move by one tap from pixel to pixel. Loads limit the plain loop, and here each input
/// is loaded once for all the windows that hold it. Every sum still takes its taps in order.
#[inline(always)]
unsafe fn slide<V: Vector, const PARTS: usize, const PIXELS: usize, const WIDTH: usize, const TAPS: usize>(
    sums: &mut [[[V; PARTS]; WIDTH]; PIXELS],
    (a, b, _): Pointers,
    step: &Repeat,
) {
    for index in 0..WIDTH {
        let (a, b) = (a.add(index * size_of::<V>()), b.add(index * size_of::<V>()));
        let mut inputs = [V::zeroed(); PIXELS];
        for pixel in 1..PIXELS {
            inputs[pixel] = V::load(a.offset((pixel - 1) as isize * step.a));
        }
        for tap in 0..TAPS {
            for pixel in 1..PIXELS {
                inputs[pixel - 1] = inputs[pixel];
            }
            inputs[PIXELS - 1] = V::load(a.offset((tap + PIXELS - 1) as isize * step.a));
            let weight = V::load(b.offset(tap as isize * step.b));
            for pixel in 0..PIXELS {
                sums[pixel][index][0] = weight.mul_add(inputs[pixel], sums[pixel][index][0]);
            }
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
