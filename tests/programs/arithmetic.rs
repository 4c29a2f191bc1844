//! Element-wise ops, and the ops that round.

use thunkrt::tensor::ElementType::{self, *};
use thunkrt_kernels::ops::UnaryOp;

use crate::generator::{Generator, SMALL, UNBOUNDED, Value, array, like, limit};

/// The functions of one float whose results are rounded, and so are compared with a tolerance.
fn rounded_functions() -> Vec<UnaryOp> {
    let is_rounded = |op: &UnaryOp| op.cost().is_maths_function() || matches!(op, UnaryOp::Sqrt | UnaryOp::Rsqrt);
    UnaryOp::ALL.iter().copied().filter(is_rounded).collect()
}

impl Generator {
    pub fn unary(&mut self, op: &str, x: &Value) -> Value {
        self.op(op, &[x], "", x)
    }

    /// Applies an op whose result is no larger than its operands.
    pub fn binary(&mut self, op: &str, x: &Value, y: &Value) -> Value {
        self.op(op, &[x, y], "", &x.with_bound(x.bound.max(y.bound)))
    }

    pub fn with_number(&mut self, op: &str, x: &Value, number: impl Into<f64>) -> Value {
        let number = self.splat(x, number);
        self.binary(op, x, &number)
    }

    pub fn compare(&mut self, direction: &str, x: &Value, y: &Value, is_total: bool) -> Value {
        let total = if is_total && x.element.is_float() {
            ", compare_type = #stablehlo<comparison_type TOTALORDER>"
        } else {
            ""
        };
        let attributes = format!("comparison_direction = #stablehlo<comparison_direction {direction}>{total}");
        self.op("compare", &[x, y], &attributes, &x.with_element(Bool))
    }

    pub fn select(&mut self, predicate: &Value, x: &Value, y: &Value) -> Value {
        self.op("select", &[predicate, x, y], "", &x.with_bound(x.bound.max(y.bound)))
    }

    /// A value made from `x` whose bound is at most `bound`, which is at least [`SMALL`].
    pub fn within(&mut self, x: &Value, bound: f64) -> Value {
        if !x.is_fractional() || x.bound <= bound {
            return x.clone();
        }
        if x.element.is_complex() {
            let [real, imaginary] = ["real", "imag"].map(|part| {
                let part = self.op(part, &[x], "", &x.with_element(x.element.real()));
                self.within(&part, bound)
            });
            return self.op("complex", &[&real, &imaginary], "", &x.with_bound(SMALL));
        }
        if x.bound < UNBOUNDED && self.random.one_in(2) {
            let [low, high] = [-SMALL, SMALL].map(|end| self.splat(&x.with_dims(&[]), end));
            return self.op("clamp", &[&low, x, &high], "", &x.with_bound(SMALL));
        }
        let whole = self.op("convert", &[x], "", &x.with_element(I32));
        self.convert(&whole, x.element)
    }

    /// A value made from `x` whose bits are certain: it has no NaN, and no zero of a sign that the order of a sum decides.
    pub fn settled(&mut self, x: &Value) -> Value {
        if !x.element.is_float() {
            return x.clone();
        }
        let whole = self.op("convert", &[x], "", &x.with_element(I8));
        self.op("convert", &[&whole], "", &x.with_bound(x.bound.min(128.0)))
    }

    pub fn convert(&mut self, x: &Value, element: ElementType) -> Value {
        let to_float = element.real().is_float();
        let source = match x.element {
            from if from == element => return x.clone(),
            Bool => x.with_bound(1.0),
            from if from.is_integer() && to_float => self.with_number("remainder", x, SMALL + 1.0).with_bound(SMALL),
            from if from.is_complex() && !to_float => self.op("real", &[x], "", &x.with_element(from.real())),
            from if x.bound == UNBOUNDED && element.is_float() && (from, element.size()) != (F64, 2) => x.clone(),
            _ if to_float => self.within(x, limit(element)),
            _ => x.clone(),
        };
        self.op("convert", &[&source], "", &source.with_element(element))
    }

    /// Adds, subtracts or multiplies without rounding.
    pub fn exactly(&mut self, op: &str, x: &Value, y: &Value) -> Value {
        let terms = if x.element.is_complex() { 2.0 } else { 1.0 };
        let bound = |x: &Value, y: &Value| if op == "multiply" { terms * x.bound * y.bound } else { x.bound + y.bound };
        let is_exact = bound(x, y) <= limit(x.element);
        let [x, y] = [x, y].map(|operand| if is_exact { operand.clone() } else { self.within(operand, 2.0 * SMALL) });
        self.op(op, &[&x, &y], "", &x.with_bound(if x.is_fractional() { bound(&x, &y) } else { SMALL }))
    }

    pub fn arithmetic(&mut self) -> Value {
        let x = self.any();
        self.arithmetic_on(&x)
    }

    pub fn arithmetic_on(&mut self, x: &Value) -> Value {
        match self.random.below(16) {
            0 | 1 => {
                let element =
                    if self.random.one_in(3) { self.random.pick(&crate::usual_types()) } else { self.element() };
                self.convert(x, element)
            }
            2 => {
                let y = self.shaped(x.element, &x.dims);
                let direction = self.random.word(if x.element.is_complex() { "EQ NE" } else { "EQ NE LT LE GT GE" });
                let is_total = self.random.one_in(4);
                let [x, y] = [x, &y].map(|operand| if is_total { self.settled(operand) } else { operand.clone() });
                self.compare(direction, &x, &y, is_total)
            }
            3 => self.bitcast(x),
            4 if x.element.is_complex() => {
                let part = self.random.word("real imag");
                self.op(part, &[x], "", &x.with_element(x.element.real()))
            }
            4 if x.element.is_float() => self.op("is_finite", &[x], "", &x.with_element(Bool)),
            _ => self.alike(x),
        }
    }

    /// An element-wise op whose result has the type of `x`.
    pub fn alike(&mut self, x: &Value) -> Value {
        let (unary, binary) = match x.element {
            Bool => ("not", "and or xor add multiply maximum minimum"),
            element if element.is_integer() => (
                "not negate popcnt count_leading_zeros",
                "add add subtract multiply divide remainder and or xor maximum minimum shift_left shift_right_logical \
                 shift_right_arithmetic power chlo.mulhi",
            ),
            element if element.is_complex() => ("negate", "add subtract multiply"),
            _ => (
                "negate abs sign floor ceil round_nearest_even round_nearest_afz",
                "add add subtract multiply multiply maximum minimum",
            ),
        };
        match self.random.below(14) {
            0 | 1 => {
                let op = if x.element.is_signed() && self.random.one_in(3) {
                    self.random.word("abs sign")
                } else {
                    self.random.word(unary)
                };
                self.unary(op, x)
            }
            2 | 3 => {
                let dims = if self.random.one_in(4) { &[][..] } else { &x.dims };
                let (predicate, y) = (self.shaped(Bool, dims), self.shaped(x.element, &x.dims));
                self.select(&predicate, x, &y)
            }
            4 if x.element.is_float() => {
                let [y, z] = [0, 1].map(|_| self.shaped(x.element, &x.dims));
                let [x, y, z] = [x, &y, &z].map(|operand| self.within(operand, 2.0 * SMALL));
                self.op("fma", &[&x, &y, &z], "", &x.with_bound(x.bound * y.bound + z.bound))
            }
            5 if x.element.is_float() && self.random.one_in(2) => {
                let bits = format!(
                    "exponent_bits = {}, mantissa_bits = {}",
                    self.random.between(2, 9),
                    self.random.between(1, 4)
                );
                self.op("reduce_precision", &[x], &bits, &x.with_bound(UNBOUNDED))
            }
            5 if self.random.one_in(2) => self.unary("optimization_barrier", x),
            choice => {
                // Constants and repeated operands are what algebraic rules look for.
                let number = self.random.pick(&[0, 0, 1, 1, -1, 2, 3, 4, 7, 8]);
                let y = match choice {
                    6 | 7 => self.splat(x, number),
                    8 => x.clone(),
                    _ => self.shaped(x.element, &x.dims),
                };
                let (x, y) = if self.random.one_in(3) { (&y, x) } else { (x, &y) };
                match self.random.word(binary) {
                    op @ ("add" | "subtract" | "multiply") => self.exactly(op, x, y),
                    op => self.binary(op, x, y),
                }
            }
        }
    }

    fn bitcast(&mut self, x: &Value) -> Value {
        if x.element == Bool || x.element.is_complex() {
            return self.alike(x);
        }
        let (x, element) = (self.settled(x), self.random.pick(&[I8, U8, I16, U16, I32, U32, I64, U64, F32, F64, F16]));
        let (from, to, mut dims) = (x.element.size(), element.size(), x.dims.clone());
        if from > to {
            dims.push(from / to);
        } else if from < to && dims.pop() != Some(to / from) {
            return self.alike(&x);
        }
        self.op("bitcast_convert", &[&x], "", &like(element, &dims).with_bound(UNBOUNDED))
    }

    /// An op whose result is rounded, and goes straight to an output.
    pub fn rounding(&mut self) {
        let (x, element) = (self.any(), self.random.pick(&[F16, BF16, F32, F32, F64, C64, C128]));
        let x = self.convert(&x, element);
        let x = self.within(&x, SMALL);
        let result = match self.random.below(5) {
            0 if element.size() >= 4 => self.fft(element),
            1 if element.size() >= 4 => self.solve(element),
            _ if element.is_complex() => {
                let op = self.random.word("exponential sine cosine exponential_minus_one");
                self.unary(op, &x)
            }
            2 => {
                let (y, op) =
                    (self.shaped(element, &x.dims), self.random.word("divide remainder power atan2 chlo.next_after"));
                let y = self.within(&y, SMALL);
                let [x, y] = [x, y].map(|operand| self.settled(&operand));
                self.binary(op, &x, &y)
            }
            _ => {
                let (settled, op) = (self.settled(&x), self.random.pick(&rounded_functions()));
                let scaled = self.with_number("multiply", &settled, 0.375);
                self.unary(&format!("chlo.{}", op.name()), &scaled)
            }
        };
        let result = if self.random.one_in(2) { self.view(&result) } else { result };
        self.rounded.push(result);
    }

    fn fft(&mut self, element: ElementType) -> Value {
        let rank = 1 + self.random.below(3);
        let dims: Vec<usize> = self.dims(rank, 100).into_iter().map(|len| len.max(1)).collect();
        let (lengths, mut half) = (array("fft_length", &dims[self.random.below(rank)..]), dims.clone());
        half[rank - 1] = dims[rank - 1] / 2 + 1;
        let (kind, from, to) = match element {
            F32 => ("RFFT", like(F32, &dims), like(C64, &half)),
            F64 => ("RFFT", like(F64, &dims), like(C128, &half)),
            _ if self.random.one_in(3) => ("IRFFT", like(element, &half), like(element.real(), &dims)),
            _ => (self.random.word("FFT IFFT"), like(element, &dims), like(element, &dims)),
        };
        let x = self.shaped(from.element, &from.dims);
        let x = self.within(&x, limit(element));
        self.op("fft", &[&x], &format!("fft_type = #stablehlo<fft_type {kind}>, {lengths}"), &to)
    }

    /// Factors or solves with a matrix whose diagonal dominates.
    fn solve(&mut self, element: ElementType) -> Value {
        let [batch, n, m] = [2, 9, 9].map(|max| self.size().min(max));
        let a = self.shaped(element, &[batch, n, n]);
        let a = self.within(&a, SMALL);
        let [rows, columns] = [1, 2]
            .map(|dimension| self.op("iota", &[], &format!("iota_dimension = {dimension}"), &a.with_element(I32)));
        let (on_diagonal, large) = (self.compare("EQ", &rows, &columns, false), self.splat(&a, 64));
        let (a, [lower, left]) = (self.select(&on_diagonal, &large, &a), [0, 1].map(|_| self.random.one_in(2)));
        if self.random.one_in(3) {
            return self.op("cholesky", &[&a], &format!("lower = {lower}"), &a);
        }
        let b = self.shaped(element, &if left { [batch, n, m] } else { [batch, m, n] });
        let (b, transposition) = (self.within(&b, limit(element)), self.random.word("NO_TRANSPOSE TRANSPOSE ADJOINT"));
        let flags = format!(
            "left_side = {left}, lower = {lower}, unit_diagonal = false, transpose_a = #stablehlo<transpose {transposition}>"
        );
        self.op("triangular_solve", &[&a, &b], &flags, &b)
    }
}
