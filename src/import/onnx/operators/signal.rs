//! Fourier transforms, their windows, and the mel filter bank.

use crate::import::Result;
use crate::import::onnx::node::Node;
use std::f64::consts::TAU;

use crate::diagnostic::ensure;
use crate::import::onnx::types;
use crate::ir::expand::fourier::transform;
use crate::ir::expand::indexing::take;
use crate::ir::{Emitter, Value};
use crate::tensor::ElementType::{F32, I64};
use crate::tensor::{Scalar, Shape};

pub(super) fn dft(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let (x, inverse, one_sided) = (n.input(0)?, n.flag("inverse", false)?, n.flag("onesided", false)?);
    let axis = if n.opset < 20 { n.int("axis", 1)? } else { n.known_int(e, 2)?.unwrap_or(-2) };
    let axis = types::axis(axis, e.rank(x))?;
    let given = e.dim(x, axis)? as i64;
    let len = n.known_int(e, 1)?.unwrap_or(if inverse && one_sided { 2 * (given - 1) } else { given });
    transform(e, x, axis, types::size(len)?, inverse, one_sided)
}

pub(super) fn stft(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let (x, hop, window) = (n.input(0)?, n.known_size(e, 1, "frame_step")?, n.optional(2));
    // PyTorch leaves out the last axis of a real signal.
    let x = if e.rank(x) == 2 { e.unsqueeze(x, 2)? } else { x };
    let [_, samples, _] = e.lengths(x)?;
    let len = n.known_int(e, 3)?.map_or_else(|| window.map_or(Ok(samples), |window| e.dim(window, 0)), types::size)?;
    ensure!(hop > 0 && len <= samples, "frames of {len} samples, {hop} apart, do not fit a signal of {samples}");
    let at = e.positions(I64, 1 + (samples - len) / hop, 1)? * hop + e.positions(I64, len, 0)?;
    let at = e.compute(at)?;
    let mut frames = take(e, x, at, 1, 0)?;
    if let Some(window) = window {
        e.expect_dims(window, &[len], "the window")?;
        let window = e.unsqueeze(window, 1)?;
        frames = e.compute(frames * window)?;
    }
    transform(e, frames, 2, len, false, n.flag("onesided", true)?)
}

/// A sum of cosines, with a coefficient for each harmonic from 0 on.
pub(super) fn window(e: &mut Emitter, n: &Node<'_>, coefficients: &[f64]) -> Result<Value> {
    let (len, element) = (n.known_size(e, 0, "size")?, n.element("output_datatype")?.unwrap_or(F32));
    let period = len as f64 - if n.flag("periodic", true)? { 0.0 } else { 1.0 };
    e.table(Shape::new(element, &[len])?, |at| {
        let term = |(harmonic, coefficient): (usize, &f64)| coefficient * (TAU * (harmonic * at) as f64 / period).cos();
        Scalar::from_float(element, coefficients.iter().enumerate().map(term).sum())
    })
}

pub(super) fn hamming_window(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    if n.opset < 29 {
        return window(e, n, &[25.0 / 46.0, -21.0 / 46.0]);
    }
    window(e, n, &[n.float("alpha", 0.54)?, -n.float("beta", 0.46)?])
}

/// Triangles whose corners are evenly spaced in mels, and rounded down to bins of the spectrum.
pub(super) fn mel_weights(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let (bands, len) = (n.known_size(e, 0, "num_mel_bins")?, n.known_size(e, 1, "dft_length")?);
    let (rate, element) = (n.known_float(e, 2, "sample_rate")?, n.element("output_datatype")?.unwrap_or(F32));
    let [low, high] = [n.known_float(e, 3, "lower_edge_hertz")?, n.known_float(e, 4, "upper_edge_hertz")?]
        .map(|hertz| (hertz / 700.0).ln_1p());
    let corner = |index: usize| {
        let hertz = 700.0 * (low + (high - low) * index as f64 / (bands + 2) as f64).exp_m1();
        ((len + 1) as f64 * hertz / rate).floor()
    };
    e.table(Shape::new(element, &[len / 2 + 1, bands])?, |position| {
        let (bin, [left, top, right]) = ((position / bands) as f64, [0, 1, 2].map(|at| corner(position % bands + at)));
        let foot = if bin < top { left } else { right };
        let height = if bin == top {
            1.0
        } else if foot == top {
            0.0
        } else {
            (bin - foot) / (top - foot)
        };
        Scalar::from_float(element, height.max(0.0))
    })
}
