//! Transforms of real signals, by way of complex ones.
//!
//! A signal of even length is taken as half as many complex numbers. Each bin of its spectrum then follows from one bin of
//! theirs and that bin's mirror image, and the other way round.

use std::f64::consts::TAU;
use std::sync::Arc;

use bytemuck::Pod;
use num_complex::Complex;
use rustfft::{Fft, FftDirection, FftNum, FftPlanner};

use crate::Isa;

pub(super) struct RealFft<T> {
    pub len: usize,
    complex: Arc<dyn Fft<T>>,
    /// What multiplies the sum of a bin and its mirror image, or all of an inverse of odd length.
    gain: T,
    /// The real and the imaginary parts of what multiplies their difference.
    twiddles: [Vec<T>; 2],
    has_avx2: bool,
}

impl<T: FftNum + Pod> RealFft<T> {
    /// An inverse is multiplied by `scale`.
    pub(super) fn new(planner: &mut FftPlanner<T>, len: usize, direction: FftDirection, scale: f64) -> Self {
        let (gain, sign) = if direction == FftDirection::Forward { (0.5, -1.0) } else { (scale, 1.0) };
        let number = |value| T::from_f64(value).expect("it is a float");
        let half = if len.is_multiple_of(2) { len / 2 } else { 0 };
        let twiddle = |bin| {
            let (sin, cos) = (TAU * bin as f64 / len as f64).sin_cos();
            (number(-gain * sin), number(sign * gain * cos))
        };
        let (re, im) = (0..half).map(twiddle).unzip();
        Self {
            len,
            complex: planner.plan_fft(if half > 0 { half } else { len }, direction),
            gain: number(gain),
            twiddles: [re, im],
            has_avx2: matches!(Isa::current(), Isa::Avx2 | Isa::Avx512),
        }
    }

    pub(super) fn bins(&self) -> usize {
        self.len / 2 + 1
    }

    /// The complex numbers of `staging` and of `work` that a transform needs.
    pub(super) fn scratch(&self) -> (usize, usize) {
        let complex = &self.complex;
        (complex.len(), complex.get_inplace_scratch_len().max(complex.get_immutable_scratch_len()))
    }

    pub(super) fn forward(
        &self,
        signal: &[T],
        bins: &mut [Complex<T>],
        staging: &mut [Complex<T>],
        work: &mut [Complex<T>],
    ) {
        if self.len.is_multiple_of(2) {
            self.complex.process_immutable_with_scratch(bytemuck::cast_slice(signal), staging, work);
            let (Complex { re, im }, half) = (staging[0], self.len / 2);
            self.mix_with_mirror_image(&staging[1..], &mut bins[1..half]);
            (bins[0], bins[half]) = ((re + im).into(), (re - im).into());
        } else {
            staging.iter_mut().zip(signal).for_each(|(number, &sample)| *number = sample.into());
            self.complex.process_with_scratch(staging, work);
            bins.copy_from_slice(&staging[..self.bins()]);
            bins[0].im = T::zero();
        }
    }

    /// The bins that are their own mirror images count as real, whatever they hold.
    pub(super) fn inverse(
        &self,
        bins: &[Complex<T>],
        signal: &mut [T],
        staging: &mut [Complex<T>],
        work: &mut [Complex<T>],
    ) {
        let (first, half) = (bins[0].re, self.len / 2);
        if self.len.is_multiple_of(2) {
            let pairs: &mut [Complex<T>] = bytemuck::cast_slice_mut(signal);
            pairs[0] = Complex::new(first + bins[half].re, first - bins[half].re).scale(self.gain);
            self.mix_with_mirror_image(&bins[1..half], &mut pairs[1..]);
            self.complex.process_with_scratch(pairs, work);
        } else {
            staging[0] = first.into();
            for (at, bin) in bins.iter().enumerate().skip(1) {
                (staging[at], staging[self.len - at]) = (*bin, bin.conj());
            }
            self.complex.process_with_scratch(staging, work);
            signal.iter_mut().zip(staging).for_each(|(sample, number)| *sample = number.re * self.gain);
        }
    }

    /// Both slices start at bin 1, and end at its mirror image.
    fn mix_with_mirror_image(&self, from: &[Complex<T>], to: &mut [Complex<T>]) {
        #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
        unsafe fn with_avx2<T: FftNum + Pod>(fft: &RealFft<T>, from: &[Complex<T>], to: &mut [Complex<T>]) {
            fft.mix(from, to);
        }
        // SAFETY: the CPU has AVX2 if the instruction set that was chosen for it does.
        if self.has_avx2 { unsafe { with_avx2(self, from, to) } } else { self.mix(from, to) }
    }

    #[inline(always)]
    fn mix(&self, from: &[Complex<T>], to: &mut [Complex<T>]) {
        let (count, gain) = (from.len(), self.gain);
        let (to, re, im) = (&mut to[..count], &self.twiddles[0][1..][..count], &self.twiddles[1][1..][..count]);
        for at in 0..count {
            let (bin, mirrored) = (from[at], from[count - 1 - at].conj());
            to[at] = (bin + mirrored).scale(gain) + (bin - mirrored) * Complex::new(re[at], im[at]);
        }
    }
}
