"""Fits the polynomials of the maths functions, and prints `src/maths/polynomials.rs`.

    pip install mpmath
    python scripts/fit_polynomials.py > src/maths/polynomials.rs

Each is the interpolant at Chebyshev nodes, which is within a small factor of the best of its degree.
"""

import struct
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mpmath as mp  # type: ignore[import-untyped,import-not-found,unused-ignore]

mp.mp.dps = 60

Number = Any


@dataclass(frozen=True)
class Fit:
    name: str
    doc: str
    function: Callable[[Number], Number]
    # The interval and the number of terms, for f32 and then for f64.
    single: tuple[float, float, int]
    double: tuple[float, float, int]


def in_square(function: Callable[[Number], Number]) -> Callable[[Number], Number]:
    return lambda z: function(mp.sqrt(z))


def scaled_erfc(t: Number) -> Number:
    x = 3 * (1 + t) / (1 - t)
    return (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x) - 1


def erf_inv_ratio(w: Number) -> Number:
    x = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(x) / x


def stirling_error(x: Number) -> Number:
    return mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2


HALF_LN_2, QUARTER_PI_SQUARED, RATIO_SQUARED = 0.3467, 0.63, 0.02944

FITS = [
    Fit(
        "EXP",
        "`(exp(r) - 1 - r) / r²`",
        lambda r: mp.hyp1f1(1, 3, r) / 2,
        (-HALF_LN_2, HALF_LN_2, 5),
        (-HALF_LN_2, HALF_LN_2, 11),
    ),
    Fit(
        "LOG",
        "`(2 atanh(s) - 2s) / s³`, in `s²`",
        in_square(lambda s: (2 * mp.atanh(s) - 2 * s) / s**3),
        (0, RATIO_SQUARED, 3),
        (0, RATIO_SQUARED, 7),
    ),
    Fit(
        "LOG_TAIL",
        "`(2 atanh(s) - 2s - 2s³/3) / s⁵`, in `s²`",
        in_square(lambda s: (2 * mp.atanh(s) - 2 * s - 2 * s**3 / 3) / s**5),
        (0, RATIO_SQUARED, 4),
        (0, RATIO_SQUARED, 8),
    ),
    Fit(
        "SIN",
        "`(sin(r) - r) / r³`, in `r²`",
        in_square(lambda r: (mp.sin(r) - r) / r**3),
        (0, QUARTER_PI_SQUARED, 3),
        (0, QUARTER_PI_SQUARED, 6),
    ),
    Fit(
        "COS",
        "`(cos(r) - 1) / r²`, in `r²`",
        in_square(lambda r: (mp.cos(r) - 1) / r**2),
        (0, QUARTER_PI_SQUARED, 4),
        (0, QUARTER_PI_SQUARED, 7),
    ),
    Fit(
        "TAN",
        "`(tan(r) - r) / r³`, in `r²`",
        in_square(lambda r: (mp.tan(r) - r) / r**3),
        (0, QUARTER_PI_SQUARED, 7),
        (0, QUARTER_PI_SQUARED, 16),
    ),
    Fit(
        "ASIN",
        "`(asin(s) - s) / s³` up to ½, in `s²`",
        in_square(lambda s: (mp.asin(s) - s) / s**3),
        (0, 0.25, 6),
        (0, 0.25, 13),
    ),
    Fit(
        "ATAN",
        "`(atan(t) - t) / t³` up to 1, in `t²`",
        in_square(lambda t: (mp.atan(t) - t) / t**3),
        (0, 1, 9),
        (0, 1, 21),
    ),
    Fit(
        "ERF",
        "`erf(x) / x - 1` below 1, in `x²`",
        in_square(lambda x: mp.erf(x) / x - 1),
        (0, 1, 7),
        (0, 1, 13),
    ),
    Fit(
        "ERF_TAIL",
        "`log(erfc(x))` from 1 until `erf(x)` rounds to 1, in `x - 1`",
        lambda t: mp.log(mp.erfc(t + 1)),
        (0, 3, 8),
        (0, 5, 24),
    ),
    Fit(
        "ERFC",
        "`(1 + 2x) exp(x²) erfc(x) - 1`, in `(x - 3) / (x + 3)`",
        scaled_erfc,
        (-1, 0.55, 10),
        (-1, 0.81, 24),
    ),
    Fit(
        "ERF_INV",
        "`erf_inv(x) / x` where `w = -log(1 - x²)` is below 5, in `w - 2.5`",
        lambda t: erf_inv_ratio(t + 2.5),
        (-2.5, 2.5, 10),
        (-2.5, 2.5, 23),
    ),
    Fit(
        "ERF_INV_TAIL",
        "The same for `w` from 5 to 16, in `√w - 3`",
        lambda t: erf_inv_ratio((t + 3) ** 2),
        (-0.764, 1, 10),
        (-0.764, 1, 23),
    ),
    Fit(
        "SINH",
        "`(sinh(x) - x) / x³` below 1, in `x²`",
        in_square(lambda x: (mp.sinh(x) - x) / x**3),
        (0, 1, 4),
        (0, 1, 7),
    ),
    Fit(
        "LGAMMA",
        "`lgamma(2 + t) / t`",
        lambda t: mp.loggamma(2 + t) / t,
        (-0.5, 0.5, 10),
        (-0.5, 0.5, 20),
    ),
    Fit(
        "LGAMMA_TAIL",
        "`x (lgamma(x) - (x - ½) log(x) + x - log(2π) / 2)` from 8.5, in `1 / x²`",
        in_square(lambda r: stirling_error(1 / r) / r),
        (0, 8.5**-2, 2),
        (0, 8.5**-2, 6),
    ),
    Fit(
        "DIGAMMA",
        "`digamma(2 + t)`",
        lambda t: mp.digamma(2 + t),
        (-0.5, 0.5, 10),
        (-0.5, 0.5, 20),
    ),
    Fit(
        "DIGAMMA_TAIL",
        "`x² (log(x) - 1 / 2x - digamma(x))` from 8.5, in `1 / x²`",
        in_square(lambda r: (-mp.log(r) - r / 2 - mp.digamma(1 / r)) / r**2),
        (0, 8.5**-2, 2),
        (0, 8.5**-2, 6),
    ),
]


def to_single(value: float) -> str:
    """The shortest decimal that gives the same f32."""
    rounded = struct.unpack("f", struct.pack("f", value))[0]
    texts = (f"{rounded:.{digits}e}" for digits in range(9))
    return next(text for text in texts if struct.unpack("f", struct.pack("f", float(text)))[0] == rounded)


def coefficients(fit: Fit, low: float, high: float, terms: int, text: Callable[[float], str]) -> str:
    highest_first = mp.chebyfit(lambda x: fit.function(x), [low, high], terms)
    return ", ".join(text(float(c)) for c in reversed(highest_first))


def main() -> None:
    print("//! Coefficients, from the constant term up. `scripts/fit_polynomials.py` prints this file.\n")
    print('#![allow(clippy::approx_constant, reason = "a fitted coefficient can lie near a named constant")]\n')
    print("use super::lanes::Polynomial;")
    for fit in FITS:
        single, double = (
            coefficients(fit, *fit.single, to_single),
            coefficients(fit, *fit.double, repr),
        )
        print(f"\n/// {fit.doc}.")
        print(f"#[rustfmt::skip]\npub(super) const {fit.name}: Polynomial = Polynomial {{")
        for name, values in ("single", single), ("double", double):
            print(
                f"    {name}: &[\n{textwrap.fill(values, 120, initial_indent=' ' * 8, subsequent_indent=' ' * 8)},\n    ],"
            )
        print("};")


if __name__ == "__main__":
    main()
