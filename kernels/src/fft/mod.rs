//! Fourier transforms of trailing dimensions, on `rustfft`. Each dimension is a stage.

mod real;

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use num_complex::Complex;
use rustfft::{Fft, FftDirection, FftNum, FftPlanner};

use self::real::RealFft;
use crate::batch::{Batch, Pieces, operand, piece, result};
use crate::routine::{Memory, Routine, Scratch, Stage};

/// How many neighbouring columns are gathered and transformed together: a cache line or two of each row.
const COLUMNS: usize = 8;

/// Which transform. The inverses divide by the product of the lengths.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transform {
    /// Complex to complex.
    Forward,
    /// Complex to complex.
    Inverse,
    /// The last dimension of the result has `n / 2 + 1` entries.
    RealToComplex,
    /// The last dimension of the operand has `n / 2 + 1` entries.
    ComplexToReal,
}

/// Plans `batch` transforms with these lengths, of which there is at least one. The buffers are the operand and the
/// result, both dense, and their sizes must not overflow. With a length of zero, both are empty.
pub fn plan(transform: Transform, double: bool, batch: usize, lengths: &[usize]) -> Arc<dyn Routine> {
    if double {
        Arc::new(Passes::<f64>::new(transform, batch, lengths))
    } else {
        Arc::new(Passes::<f32>::new(transform, batch, lengths))
    }
}

/// Where a pass finds its data, or leaves it.
#[derive(Clone, Copy)]
enum Place {
    Operand,
    Result,
    Shared,
}

enum Lines<T> {
    Rows(Arc<dyn Fft<T>>),
    /// Lines whose elements are `stride` apart.
    Columns {
        fft: Arc<dyn Fft<T>>,
        stride: usize,
    },
    FromReal(RealFft<T>),
    ToReal(RealFft<T>),
}

/// The transforms along one dimension.
struct Pass<T> {
    lines: Lines<T>,
    from: Place,
    to: Place,
    batch: Batch,
    /// The complex numbers of scratch space for a copy of the lines, and for the library.
    staging: usize,
    work: usize,
}

struct Passes<T> {
    passes: Vec<Pass<T>>,
    stages: Vec<Stage>,
    scratch: Scratch,
    /// What the pass over complex rows multiplies by.
    scale: Option<T>,
}

impl<T: FftNum + Pod> Passes<T> {
    fn new(transform: Transform, batch: usize, lengths: &[usize]) -> Self {
        let points = lengths.iter().product::<usize>();
        let (&last, leading) = match lengths.split_last() {
            Some(split) if points * batch != 0 => split,
            _ => return Self { passes: Vec::new(), stages: Vec::new(), scratch: Scratch::default(), scale: None },
        };
        let inverse = matches!(transform, Transform::Inverse | Transform::ComplexToReal);
        let direction = if inverse { FftDirection::Inverse } else { FftDirection::Forward };
        let (mut planner, scale) = (FftPlanner::new(), 1.0 / points as f64);
        let nanoseconds = |len: usize| 10 + (len * size_of::<T>()) as u64 * u64::from(len.ilog2() + 2) / 24;

        // A real result is too small to hold the spectrum, and the operand may not be written.
        let to_real = transform == Transform::ComplexToReal;
        let spectrum = if to_real { Place::Shared } else { Place::Result };
        let (lines, bins, staging, work) = match transform {
            Transform::Forward | Transform::Inverse => {
                let fft = planner.plan_fft(last, direction);
                (Lines::Rows(fft.clone()), last, 0, fft.get_inplace_scratch_len())
            }
            Transform::RealToComplex | Transform::ComplexToReal => {
                let fft = RealFft::new(&mut planner, last, direction, scale);
                let (bins, (staging, work)) = (fft.bins(), fft.scratch());
                (if to_real { Lines::ToReal(fft) } else { Lines::FromReal(fft) }, bins, staging, work)
            }
        };
        let rows = batch * points / last;
        let mut passes = Vec::new();
        let mut stride = bins;
        for &len in leading.iter().rev().filter(|&&len| len > 1) {
            let fft = planner.plan_fft(len, direction);
            let (columns, work) = (COLUMNS.min(stride), fft.get_inplace_scratch_len());
            let jobs = rows * bins / (len * stride) * stride.div_ceil(COLUMNS);
            let batch = Batch::new(jobs, columns as u64 * (nanoseconds(len) + len as u64));
            let lines = Lines::Columns { fft, stride };
            passes.push(Pass { lines, from: spectrum, to: spectrum, batch, staging: columns * len, work });
            stride *= len;
        }
        let shared = if to_real && !passes.is_empty() { piece::<Complex<T>>(rows * bins) } else { 0 };
        let batch = Batch::new(rows, nanoseconds(last));
        let along_rows = Pass { lines, from: spectrum, to: Place::Result, batch, staging, work };
        passes.insert(if to_real { passes.len() } else { 0 }, along_rows);
        passes[0].from = Place::Operand;

        let private =
            passes.iter().map(|pass| piece::<Complex<T>>(pass.staging) + piece::<Complex<T>>(pass.work)).max();
        Self {
            stages: passes.iter().map(|pass| pass.batch.stage).collect(),
            scratch: Scratch { shared, private: private.unwrap_or(0) },
            scale: T::from_f64(scale).filter(|_| inverse),
            passes,
        }
    }
}

impl<T: FftNum + Pod> Routine for Passes<T> {
    fn stages(&self) -> &[Stage] {
        &self.stages
    }

    fn scratch(&self) -> Scratch {
        self.scratch
    }

    unsafe fn run(&self, stage: usize, chunks: Range<usize>, memory: Memory) {
        let pass = &self.passes[stage];
        // SAFETY: this is the size that `scratch` reports.
        let mut pieces = unsafe { Pieces::private(memory, self.scratch.private) };
        let (staging, work) = (pieces.take::<Complex<T>>(pass.staging), pieces.take(pass.work));
        let ends = [pass.from, pass.to].map(|place| match place {
            // SAFETY: there are two buffers.
            Place::Operand | Place::Result => unsafe { memory.buffers.add(place as usize).read() },
            Place::Shared => memory.shared,
        });
        let memory = Memory { buffers: ends.as_ptr(), ..memory };

        for job in pass.batch.jobs_of(chunks) {
            match &pass.lines {
                Lines::Rows(fft) => {
                    // SAFETY: this pass reads the operand and writes the result, and the row is this thread's.
                    let (from, to) = unsafe { (operand(memory, 0, job, fft.len()), result(memory, 1, job, fft.len())) };
                    to.copy_from_slice(from);
                    fft.process_with_scratch(to, work);
                    if let Some(scale) = self.scale {
                        to.iter_mut().for_each(|number| *number = number.scale(scale));
                    }
                }
                Lines::FromReal(fft) => {
                    // SAFETY: the caller passes the planned buffers, and this job's line of each is this thread's alone.
                    let (from, to) = unsafe { (operand(memory, 0, job, fft.len), result(memory, 1, job, fft.bins())) };
                    fft.forward(from, to, staging, work);
                }
                Lines::ToReal(fft) => {
                    // SAFETY: this pass writes only the result, and the row is this thread's.
                    let (from, to) = unsafe { (operand(memory, 0, job, fft.bins()), result(memory, 1, job, fft.len)) };
                    fft.inverse(from, to, staging, work);
                }
                Lines::Columns { fft, stride } => {
                    let (len, groups) = (fft.len(), stride.div_ceil(COLUMNS));
                    let column = job % groups * COLUMNS;
                    let (first, columns) = (job / groups * len * stride + column, COLUMNS.min(stride - column));
                    let [from, to] = ends.map(|start| start.cast::<Complex<T>>().wrapping_add(first));
                    let lines = &mut staging[..columns * len];
                    for row in 0..len {
                        for at in 0..columns {
                            // SAFETY: these columns are in the spectrum, and are this thread's.
                            lines[at * len + row] = unsafe { from.add(row * stride + at).read() };
                        }
                    }
                    fft.process_with_scratch(lines, work);
                    for row in 0..len {
                        // SAFETY: these columns are in the result, and no other thread has them.
                        (0..columns).for_each(|at| unsafe { to.add(row * stride + at).write(lines[at * len + row]) });
                    }
                }
            }
        }
    }
}
