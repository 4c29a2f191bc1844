//! The activation functions of neural networks.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use super::formula::{Formula, Term};
use crate::ir::Value;
use crate::tensor::UnaryOp::{Abs, Erf, Exp, Expm1, Log1p, Logistic, Negate, Tanh};

pub(crate) fn leaky_relu(x: Value, slope: impl Term) -> Formula {
    x.below(0).choose(x * slope, x)
}

pub(crate) fn thresholded_relu(x: Value, threshold: f64) -> Formula {
    x.above(threshold).choose(x, 0)
}

pub(crate) fn elu(x: Value, alpha: f64) -> Formula {
    x.below(0).choose(x.apply(Expm1) * alpha, x)
}

pub(crate) fn celu(x: Value, alpha: f64) -> Formula {
    x.at_least(0) + ((x / alpha).apply(Expm1) * alpha).at_most(0)
}

pub(crate) fn hard_sigmoid(x: Value, slope: f64, offset: f64) -> Formula {
    (x * slope + offset).at_most(1).at_least(0)
}

pub(crate) fn softsign(x: Value) -> Formula {
    x / (x.apply(Abs) + 1)
}

/// `log(1 + exp(x))`, in a form that does not overflow.
pub(crate) fn softplus(x: Value) -> Formula {
    x.at_least(0) + x.apply(Abs).apply(Negate).apply(Exp).apply(Log1p)
}

pub(crate) fn swish(x: Value, alpha: f64) -> Formula {
    x * (x * alpha).apply(Logistic)
}

pub(crate) fn gelu(x: Value, approximate: bool) -> Formula {
    let curve = match approximate {
        true => ((x + x * x * x * 0.044715) * FRAC_2_PI.sqrt()).apply(Tanh),
        false => (x * FRAC_1_SQRT_2).apply(Erf),
    };
    x * 0.5 * (curve + 1)
}
