//! The arithmetic of one spatial dimension.
//!
//! A dilated input is mostly zeros. Outputs that are evenly spaced meet its real elements at the same taps of the
//! kernel, so each such *phase* is a plain convolution with a thinned kernel, and the zeros cost nothing.

use std::ops::Range;

/// One spatial dimension. The sizes are below 2⁵⁵ and the steps are positive, so nothing overflows an `i128`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Window {
    pub input: usize,
    pub kernel: usize,
    pub stride: usize,
    pub padding: (i64, i64),
    pub input_dilation: usize,
    pub kernel_dilation: usize,
    pub reversed: bool,
}

/// Some evenly spaced indices.
#[derive(Clone, Copy, Debug)]
pub(super) struct Series {
    pub first: isize,
    /// Zero unless there are several.
    pub step: isize,
    pub count: usize,
}

/// Output `j` of the phase sums, over its taps `t`, the input at `origin + j × per_output + t × per_tap`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Phase {
    pub outputs: Series,
    pub taps: Series,
    pub origin: isize,
    pub per_output: isize,
    pub per_tap: isize,
}

impl Phase {
    fn of_zeros(outputs: Series) -> Self {
        Self { outputs, taps: Series { first: 0, step: 0, count: 0 }, origin: 0, per_output: 0, per_tap: 0 }
    }

    /// How many taps of a window that starts at `start` lie before `bound`.
    pub fn taps_before(&self, start: isize, bound: isize) -> usize {
        ((bound - start).max(0) as usize).div_ceil(self.per_tap.max(1) as usize).min(self.taps.count)
    }

    /// Drops the taps at either end that meet only padding. On a short input they are most of the weights.
    fn within(self, input: usize) -> Self {
        let last_origin = self.origin + (self.outputs.count - 1) as isize * self.per_output;
        let kept = self.taps_before(last_origin, 0)..self.taps_before(self.origin, input as isize);
        if kept.is_empty() {
            return Self::of_zeros(self.outputs);
        }
        let (skipped, several) = (kept.start as isize, isize::from(kept.len() > 1));
        let first = self.taps.first + skipped * self.taps.step;
        let taps = Series { first, step: several * self.taps.step, count: kept.len() };
        Self { taps, origin: self.origin + skipped * self.per_tap, per_tap: several * self.per_tap, ..self }
    }

    /// The indices of the input that are read. Those outside it are padding.
    pub fn reach(&self) -> Option<Range<isize>> {
        let span = (self.outputs.count - 1) as isize * self.per_output
            + self.taps.count.checked_sub(1)? as isize * self.per_tap;
        Some(self.origin..self.origin + span + 1)
    }
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Window {
    pub fn outputs(&self) -> i128 {
        let dilated = |size: usize, by: usize| if size == 0 { 0 } else { (size as i128 - 1) * by as i128 + 1 };
        let padded = dilated(self.input, self.input_dilation) + i128::from(self.padding.0) + i128::from(self.padding.1);
        let window = dilated(self.kernel, self.kernel_dilation);
        if padded <= 0 || window > padded { 0 } else { (padded - window) / self.stride as i128 + 1 }
    }

    /// Returns `None` if an index would be too large to work with.
    pub fn phases(&self) -> Option<Vec<Phase>> {
        let (outputs, dilation) = (self.outputs() as usize, self.input_dilation);
        let (output_step, tap_step) =
            (dilation / gcd(self.stride, dilation), dilation / gcd(self.kernel_dilation, dilation));
        let position = |output: usize, tap: usize| {
            output as i128 * self.stride as i128 + tap as i128 * self.kernel_dilation as i128
                - i128::from(self.padding.0)
        };
        let series = |first: usize, step: usize, end: usize| {
            let count = (end - first).div_ceil(step);
            Series { first: first as isize, step: if count > 1 { step as isize } else { 0 }, count }
        };
        let index = |output: usize, tap: usize| {
            isize::try_from(position(output, tap) / dilation as i128)
                .ok()
                .filter(|index| index.unsigned_abs() <= isize::MAX as usize >> 8)
        };
        let phase = |output: usize| {
            let outputs = series(output, output_step, outputs);
            let Some(tap) = (0..self.kernel.min(tap_step)).find(|&tap| position(output, tap) % dilation as i128 == 0)
            else {
                return Some(Phase::of_zeros(outputs));
            };
            let taps = series(tap, tap_step, self.kernel);
            let origin = index(output, tap)?;
            let per_output = index(output + outputs.step as usize, tap)? - origin;
            let per_tap = index(output, tap + taps.step as usize)? - origin;
            index(output + (outputs.count - 1) * outputs.step as usize, tap + (taps.count - 1) * taps.step as usize)?;
            let mut phase = Phase { outputs, taps, origin, per_output, per_tap }.within(self.input);
            if self.reversed && phase.taps.count > 0 {
                (phase.taps.first, phase.taps.step) = (self.kernel as isize - 1 - phase.taps.first, -phase.taps.step);
            }
            Some(phase)
        };
        (0..outputs.min(output_step)).map(phase).collect()
    }
}

/// Every way to take one phase from each dimension.
pub(super) fn combinations(phases: &[Vec<Phase>]) -> Vec<Vec<Phase>> {
    phases.iter().fold(vec![Vec::new()], |outer, phases| {
        outer
            .iter()
            .flat_map(|chosen| phases.iter().map(move |&phase| [chosen.as_slice(), &[phase]].concat()))
            .collect()
    })
}
