//! Sums of products in twice the precision of `f64`, and the bound within which a kernel must agree.
//!
//! For `k` real terms, the bound is `(k + 3) × ε × (|scale| × Σ|a × b| + |bias|)`, where `ε` is the accumulator's unit
//! roundoff, and then one rounding to the output's type. Integers, infinities and NaN must agree exactly.

use thunkrt_kernels::ElementType::{self, *};

use crate::tensor::Value;

#[derive(Clone, Copy, Default)]
struct WideSum {
    high: f64,
    low: f64,
    magnitude: f64,
    terms: usize,
}

impl WideSum {
    fn add(&mut self, a: f64, b: f64) {
        let product = a * b;
        let sum = self.high + product;
        let absorbed = sum - self.high;
        self.low += (self.high - (sum - absorbed)) + (product - absorbed) + a.mul_add(b, -product);
        (self.high, self.magnitude, self.terms) = (sum, self.magnitude + product.abs(), self.terms + 1);
    }

    fn admits(&self, found: f64, element: ElementType, scale: f64, bias: f64, relu: bool) -> bool {
        let exact = if self.high.is_finite() { self.high + self.low } else { self.high } * scale + bias;
        let exact = if relu && exact <= 0.0 { 0.0 } else { exact };
        if !exact.is_finite() || !self.magnitude.is_finite() || !bias.is_finite() {
            return found == exact || (found.is_nan() && exact.is_nan());
        }
        let roundoff = if element.real() == F64 { f64::EPSILON } else { f32::EPSILON.into() } / 2.0;
        let summing = (self.terms + 3) as f64 * roundoff * (self.magnitude * scale.abs() + bias.abs());
        let storing = match element {
            F16 => (exact.abs() + summing) / 2048.0 + 2f64.powi(-25),
            BF16 => (exact.abs() + summing) / 256.0,
            _ => 0.0,
        };
        (found - exact).abs() <= summing + storing
    }
}

/// One element of a result, before its epilogue.
#[derive(Clone, Copy, Default)]
pub struct Sum {
    integer: i64,
    parts: [WideSum; 2],
}

impl Sum {
    pub fn add(&mut self, a: Value, b: Value, complex: bool) {
        match (a, b) {
            (Value::Integer(a), Value::Integer(b)) => self.integer = self.integer.wrapping_add(a.wrapping_mul(b)),
            (Value::Number(a), Value::Number(b)) => {
                self.parts[0].add(a.re, b.re);
                if complex {
                    self.parts[0].add(-a.im, b.im);
                    self.parts[1].add(a.re, b.im);
                    self.parts[1].add(a.im, b.re);
                }
            }
            (Value::Integer(weight), other) | (other, Value::Integer(weight)) => {
                self.add(Value::Number((weight as f64).into()), other, complex);
            }
        }
    }

    pub fn admits(&self, found: Value, element: ElementType, scale: f64, bias: Option<Value>, relu: bool) -> bool {
        match found {
            Value::Integer(found) => {
                let bias = if let Some(Value::Integer(bias)) = bias { bias } else { 0 };
                let exact = self.integer.wrapping_mul(scale as i64).wrapping_add(bias);
                let unused = 64 - 8 * element.size();
                let top = if element == Bool { i64::from(exact != 0) } else { exact } << unused;
                found << unused == if relu { top.max(0) } else { top }
            }
            Value::Number(found) => {
                let bias = if let Some(Value::Number(bias)) = bias { bias } else { 0.0.into() };
                self.parts[0].admits(found.re, element, scale, bias.re, relu)
                    && self.parts[1].admits(found.im, element, scale, bias.im, relu)
            }
        }
    }
}

impl std::fmt::Debug for Sum {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} or {} + {}i", self.integer, self.parts[0].high, self.parts[1].high)
    }
}
