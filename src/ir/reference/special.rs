//! Special functions, from their series and definitions.

use std::f64::consts::PI;

/// The Bernoulli numbers B₂, B₄ and so on.
const BERNOULLI: [f64; 7] = [1.0 / 6.0, -1.0 / 30.0, 1.0 / 42.0, -1.0 / 30.0, 5.0 / 66.0, -691.0 / 2730.0, 7.0 / 6.0];

/// From here on, the asymptotic series below are good to double precision.
const LARGE: f64 = 30.0;

fn is_pole(x: f64) -> bool {
    x <= 0.0 && x == x.floor()
}

/// Bisects over the bit patterns of the positive numbers, which are in order.
pub(super) fn erf_inv(y: f64) -> f64 {
    let size = y.abs();
    if size == 0.0 || size >= 1.0 || y.is_nan() {
        return if size <= 1.0 { y / (1.0 - size) } else { f64::NAN };
    }
    let (mut low, mut high) = (0, 7f64.to_bits());
    while high - low > 1 {
        let x = f64::from_bits(low.midpoint(high));
        let is_below = if size < 0.5 { libm::erf(x) < size } else { libm::erfc(x) > 1.0 - size };
        *(if is_below { &mut low } else { &mut high }) = x.to_bits();
    }
    f64::from_bits(high).copysign(y)
}

pub(super) fn bessel_i1e(x: f64) -> f64 {
    let size = x.abs();
    let series =
        |terms: u32, ratio: &dyn Fn(f64) -> f64| (1..terms).rev().fold(1.0, |tail, k| 1.0 + ratio(k.into()) * tail);
    if size < LARGE {
        return x / 2.0 * (-size).exp() * series(80, &|k| x * x / (4.0 * k * (k + 1.0)));
    }
    (series(20, &|k| ((2.0 * k - 1.0).powi(2) - 4.0) / (8.0 * k * size)) / (2.0 * PI * size).sqrt()).copysign(x)
}

pub(super) fn digamma(x: f64) -> f64 {
    if x == 0.0 {
        -1.0 / x
    } else if is_pole(x) {
        f64::NAN
    } else if x < 0.0 {
        digamma(1.0 - x) - PI / (PI * (x - x.round())).tan()
    } else if x < LARGE {
        digamma(x + 1.0) - 1.0 / x
    } else {
        x.ln() - 0.5 / x - (1..).zip(BERNOULLI).map(|(k, b)| b / (f64::from(2 * k) * x.powi(2 * k))).sum::<f64>()
    }
}

/// Hurwitz's zeta function, by the Euler-Maclaurin formula.
pub(super) fn zeta(s: f64, q: f64) -> f64 {
    if s == 1.0 || s > 1.0 && is_pole(q) && s % 2.0 == 0.0 {
        return f64::INFINITY;
    }
    if s < 1.0 || is_pole(q) || q < 0.0 && s != s.floor() {
        return f64::NAN;
    }
    let terms = (LARGE + s - q).clamp(0.0, 1e5).ceil();
    let (head, end) = ((0..terms as u32).rev().map(|k| (q + f64::from(k)).powf(-s)).sum::<f64>(), q + terms);
    let (mut factor, mut tail) = (s / end / 2.0, end / (s - 1.0) + 0.5);
    for (k, bernoulli) in (1..).map(|k| f64::from(2 * k)).zip(BERNOULLI) {
        tail += bernoulli * factor;
        factor *= (s + k - 1.0) * (s + k) / (end * end * (k + 1.0) * (k + 2.0));
    }
    head + if end.powf(-s) == 0.0 { 0.0 } else { tail * end.powf(-s) }
}

pub(super) fn polygamma(n: f64, x: f64) -> f64 {
    match n {
        0.0 => digamma(x),
        _ if n < 0.0 || n != n.floor() => f64::NAN,
        _ => (if n % 2.0 == 1.0 { 1.0 } else { -1.0 }) * libm::tgamma(n + 1.0) * zeta(n + 1.0, x),
    }
}
