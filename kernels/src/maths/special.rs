//! The functions that `libm` lacks, or is not accurate enough in.

use std::f64::consts::{FRAC_2_SQRT_PI, PI};

/// The Bernoulli numbers B₂, B₄, … B₁₆.
const BERNOULLI: [f64; 8] =
    [1.0 / 6.0, -1.0 / 30.0, 1.0 / 42.0, -1.0 / 30.0, 5.0 / 66.0, -691.0 / 2730.0, 7.0 / 6.0, -3617.0 / 510.0];

/// From here on, the series in [`BERNOULLI`] are exact to rounding.
const ASYMPTOTIC: f64 = 12.0;

/// The platform's power. `libm::pow` is hundreds of ulps out for a huge exponent and a base near 1.
pub(super) fn pow(base: f64, exponent: f64) -> f64 {
    base.powf(exponent)
}

pub(super) fn logistic(x: f64) -> f64 {
    let small = libm::exp(-x.abs());
    (if x < 0.0 { small } else { 1.0 }) / (1.0 + small)
}

/// Halley's method from Winitzki's approximation.
pub(super) fn erf_inv(x: f64) -> f64 {
    let size = x.abs();
    if size >= 1.0 {
        return if size == 1.0 { x * f64::INFINITY } else { f64::NAN };
    }
    let log = libm::log((1.0 - size) * (1.0 + size)) / 0.147;
    let middle = 2.0 / (PI * 0.147) + 0.0735 * log;
    let mut root = if size < 0.01 { size / FRAC_2_SQRT_PI } else { ((middle * middle - log).sqrt() - middle).sqrt() };
    for _ in 0..4 {
        let excess = if size < 0.5 { libm::erf(root) - size } else { (1.0 - size) - libm::erfc(root) };
        root -= excess / (FRAC_2_SQRT_PI * libm::exp(-root * root) + root * excess);
    }
    root.copysign(x)
}

pub(super) fn digamma(mut x: f64) -> f64 {
    if x == 0.0 {
        // The sign of the zero says from which side the pole is approached.
        return -1.0 / x;
    }
    if x < 0.0 {
        let fraction = x - libm::round(x);
        return if fraction == 0.0 { f64::NAN } else { digamma(1.0 - x) - PI / libm::tan(PI * fraction) };
    }
    // The smallest terms are added first.
    let steps = libm::ceil(ASYMPTOTIC - x) as u32;
    let skipped: f64 = (0..steps).rev().map(|step| 1.0 / (x + f64::from(step))).sum();
    x += f64::from(steps);
    let terms = BERNOULLI.iter().enumerate().rev();
    let series = terms.fold(0.0, |sum, (k, bernoulli)| (sum + bernoulli / (2 * k + 2) as f64) / (x * x));
    libm::log(x) - 0.5 / x - series - skipped
}

/// Hurwitz's zeta function, by Euler–Maclaurin summation.
pub(super) fn zeta(s: f64, q: f64) -> f64 {
    if s == 1.0 {
        return f64::INFINITY;
    }
    if s < 1.0 || s.is_nan() || q.is_nan() || (q <= 0.0 && s != libm::floor(s)) {
        return f64::NAN;
    }
    if q <= 0.0 {
        let even = s % 2.0 == 0.0;
        let fraction = q - libm::floor(q);
        if fraction == 0.0 {
            return if even { f64::INFINITY } else { f64::NAN };
        }
        // The negative terms are a difference of two sums, which takes the same time for any `q`.
        let negative = zeta(s, 1.0 - fraction) - zeta(s, 1.0 - q);
        return zeta(s, fraction) + if even { negative } else { -negative };
    }
    let direct = 2 * ASYMPTOTIC as usize;
    let head: f64 = (0..direct).rev().map(|k| pow(q + k as f64, -s)).sum();
    let start = q + direct as f64;
    let first = pow(start, -s);
    let (mut tail, mut factor) = (0.5, s / (2.0 * start));
    for (k, bernoulli) in BERNOULLI.iter().enumerate() {
        let k = 2.0 * k as f64;
        tail += bernoulli * factor;
        factor *= (s + k + 1.0) * (s + k + 2.0) / ((k + 3.0) * (k + 4.0) * start * start);
    }
    head + pow(start, 1.0 - s) / (s - 1.0) + if first == 0.0 { 0.0 } else { first * tail }
}

pub(super) fn polygamma(order: f64, x: f64) -> f64 {
    if order == 0.0 {
        digamma(x)
    } else if order < 0.0 || order != libm::floor(order) {
        f64::NAN
    } else {
        (2.0 * (order % 2.0) - 1.0) * libm::tgamma(order + 1.0) * zeta(order + 1.0, x)
    }
}

/// `exp(-|x|) I₁(x)`, by the power series or, where that is long, the asymptotic one.
pub(super) fn bessel_i1e(x: f64) -> f64 {
    let size = x.abs();
    let series = |ratio: &dyn Fn(f64) -> f64| {
        let (mut sum, mut term, mut k) = (1.0, 1.0_f64, 1.0);
        while term.abs() > 1e-17 * sum {
            term *= ratio(k);
            sum += term;
            k += 1.0;
        }
        sum
    };
    if size < 22.0 {
        0.5 * x * series(&|k| 0.25 * x * x / (k * (k + 1.0))) * libm::exp(-size)
    } else {
        let sum = series(&|k| ((2.0 * k - 1.0) * (2.0 * k - 1.0) - 4.0) / (8.0 * k * size));
        (sum / ((2.0 * PI).sqrt() * size.sqrt())).copysign(x)
    }
}
