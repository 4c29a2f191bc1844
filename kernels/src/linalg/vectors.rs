//! The few loops that take nearly all of a plain decomposition's time. Each is compiled for the build's own vectors and
//! for AVX2, with the same rounding. They are plain `for` loops: a closure that is not inlined loses the instruction set.

use num_traits::Zero;

use super::field::{Field, Real, greatest_part};
use crate::Isa;

/// Proof of the vector instructions that may be used.
#[derive(Clone, Copy, Debug)]
pub(super) struct Vectors {
    isa: Isa,
}

macro_rules! loops {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {$(
        $(#[$doc])*
        #[inline]
        pub(super) fn $name<T: Field>(self, $($argument: $type),*) $(-> $result)? {
            #[inline(always)]
            fn body<T: Field>($($argument: $type),*) $(-> $result)? $body

            #[inline(never)]
            fn plain<T: Field>($($argument: $type),*) $(-> $result)? {
                body($($argument),*)
            }

            #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
            unsafe fn avx2<T: Field>($($argument: $type),*) $(-> $result)? {
                body($($argument),*)
            }

            if cfg!(target_arch = "x86_64") && matches!(self.isa, Isa::Avx2 | Isa::Avx512) {
                // SAFETY: `new` found AVX2.
                return unsafe { avx2($($argument),*) };
            }
            plain($($argument),*)
        }
    )*};
}

/// `Σ weights[k * weight_step] * rows[k * row_step..]`, for `k` below `count`.
#[derive(Clone, Copy)]
pub(super) struct Combination<'a, T> {
    pub count: usize,
    pub weights: &'a [T],
    pub weight_step: usize,
    pub rows: &'a [T],
    pub row_step: usize,
}

impl Vectors {
    pub(super) fn new(isa: Isa) -> Self {
        Self { isa: isa.supported().unwrap_or(Isa::Portable) }
    }

    pub(super) fn isa(self) -> Isa {
        self.isa
    }

    loops! {
        /// `Σ conj(x) * y`
        fn dot(x: &[T], y: &[T]) -> T {
            let (mut x, mut y, mut sum) = (x, &y[..x.len()], T::zero());
            if size_of::<T>() == 4 {
                sum += dot_blocks::<T, 32>(&mut x, &mut y);
            } else {
                sum += dot_blocks::<T, 16>(&mut x, &mut y);
            }
            sum += dot_blocks::<T, 8>(&mut x, &mut y);
            for at in 0..x.len().min(y.len()) {
                sum += x[at].conjugate() * y[at];
            }
            sum
        }

        /// `y -= factor * x`
        fn subtract_multiple(y: &mut [T], factor: T, x: &[T]) {
            for (y, &x) in y.iter_mut().zip(x) {
                *y -= factor * x;
            }
        }

        /// `x *= factor`
        fn scale(x: &mut [T], factor: T) {
            for x in x {
                *x *= factor;
            }
        }

        /// `y -= sum`, a window at a time, with the window's sum in registers.
        fn subtract(y: &mut [T], sum: &Combination<'_, T>) {
            let mut done = if sum.count == 0 { y.len() } else { 0 };
            while done < y.len() {
                // The last window reaches back over finished elements, so that a ragged end takes one pass.
                let width = (y.len() - done).next_power_of_two().min(1 << y.len().ilog2()).min(256 / size_of::<T>());
                done = match width {
                    64 if size_of::<T>() <= 4 => subtract_window::<T, 64>(y, done, sum),
                    32 if size_of::<T>() <= 8 => subtract_window::<T, 32>(y, done, sum),
                    16 => subtract_window::<T, 16>(y, done, sum),
                    8 => subtract_window::<T, 8>(y, done, sum),
                    4 => subtract_window::<T, 4>(y, done, sum),
                    _ => subtract_window::<T, 1>(y, done, sum),
                };
            }
        }
    }

    /// The Euclidean norm, over the whole range of the type.
    pub(super) fn norm<T: Field>(self, x: &[T]) -> T::Real {
        self.norm_of_parts(bytemuck::cast_slice(x))
    }

    pub(super) fn normalise<T: Field>(self, x: &mut [T]) {
        self.scale(x, T::real(num_traits::Float::recip(self.norm(x))));
    }

    fn norm_of_parts<R: Real>(self, parts: &[R]) -> R {
        let square = self.dot(parts, parts);
        if square.is_safe_square() {
            return square.sqrt();
        }
        match greatest_part(parts).filter(|greatest| !Zero::is_zero(greatest)) {
            Some(scale) => scale * parts.iter().fold(R::zero(), |sum, &part| sum + (part / scale).powi(2)).sqrt(),
            None => square,
        }
    }
}

/// Takes the whole blocks of `W` off the front of both.
#[inline(always)]
fn dot_blocks<T: Field, const W: usize>(x: &mut &[T], y: &mut &[T]) -> T {
    let ((x_blocks, x_rest), (y_blocks, y_rest)) = (x.as_chunks::<W>(), y.as_chunks::<W>());
    if x_blocks.is_empty() {
        return T::zero();
    }
    (*x, *y) = (x_rest, y_rest);
    let mut sums = [T::zero(); W];
    for block in 0..x_blocks.len().min(y_blocks.len()) {
        for lane in 0..W {
            sums[lane] += x_blocks[block][lane].conjugate() * y_blocks[block][lane];
        }
    }
    // Without the barrier, the shape of the sum below would narrow the vectors of the loop above.
    let (mut sums, mut half) = (std::hint::black_box(sums), W / 2);
    while half > 0 {
        for lane in 0..half {
            sums[lane] += sums[half + lane];
        }
        half /= 2;
    }
    sums[0]
}

/// Finishes up to `W` elements from `done` on, and returns how many are then done.
#[inline(always)]
fn subtract_window<T: Field, const W: usize>(y: &mut [T], done: usize, sum: &Combination<'_, T>) -> usize {
    let start = done.min(y.len() - W);
    let mut sums = [T::zero(); W];
    for k in 0..sum.count {
        let (weight, row) = (sum.weights[k * sum.weight_step], &sum.rows[k * sum.row_step + start..][..W]);
        for lane in 0..W {
            sums[lane] += weight * row[lane];
        }
    }
    // A copy, so that indexing it does not keep the sums out of registers.
    let finished = std::hint::black_box(sums);
    for (y, &sum) in y[done..start + W].iter_mut().zip(&finished[done - start..]) {
        *y -= sum;
    }
    start + W
}
