//! Powers of one scalar. The vector formula carries extra precision through a long chain, so tables are quicker here.
//!
//! For a constant `y`, `x = 2ᵉ c (1 + r)`, where `c` is the centre of one of [`PARTS`] equal parts of `1..2`. Then `xʸ`
//! is the product of `(2ᵉ)ʸ` and `cʸ`, which are looked up with twice the precision, and of a short binomial series.

use cranelift_codegen::ir::{InstBuilder, MemFlagsData};
use thunkrt_kernels::maths::{self, Lanes};

use super::Scalars;
use super::arithmetic::machine_type;
use super::maths::Lane;
use super::values::Val;
use crate::codegen::native::Maths;
use crate::plan::Expr;
use crate::tensor::{BinaryOp, ElementType, Relation, Scalar};

const PARTS: usize = 128;

/// The table of `(2ᵉ)ʸ` goes by the low bits of the biased exponent.
const SCALES: usize = 256;

/// The series is longer, and the range narrower, the larger the exponent.
const MAX_EXPONENT: f64 = 4.0;

/// How many exponents of one region get tables, of 6 KiB each.
const MAX_TABLES: usize = 8;

impl Scalars<'_> {
    /// `None` unless one operand is a constant that makes the power cheap.
    pub(super) fn inline_power(&mut self, x: Val, y: Val) -> Option<Val> {
        let element = self.values.element(x);
        if self.values.as_constant(x).and_then(Scalar::float).is_some_and(|base| base > 0.0 && base.is_finite()) {
            // The logarithm folds.
            return maths::inline_binary(
                &mut Lane::inlining(self, element, Maths::Binary(BinaryOp::Power)),
                BinaryOp::Power,
                x,
                y,
            );
        }
        let key = self.values.as_constant(y)?;
        // A whole exponent would send every negative base down the slow path.
        let exponent = key.float().filter(|y| y.abs() <= MAX_EXPONENT && y.fract() != 0.0)?;
        let format = Format::of(element);
        if self.power_tables.len() < MAX_TABLES && !self.power_tables.contains_key(&key) {
            let start = self.values.add_table(format.tables(exponent));
            self.power_tables.insert(key, start);
        }
        let (start, bits) = (*self.power_tables.get(&key)?, Lane::new(self, element).bits(x));
        let part_shift = format.mantissa - PARTS.ilog2();
        let biased = self.binary_with(BinaryOp::ShiftRightLogical, bits, format.mantissa.into());
        let part = self.binary_with(BinaryOp::ShiftRightLogical, bits, part_shift.into());
        let [scale, scale_rest] = self.look_up(start, SCALES, biased, element);
        let [step, step_rest] = self.look_up(start + 2 * SCALES, PARTS, part, element);
        let reach = format.reach(exponent);
        let above_least = self.binary_with(BinaryOp::Subtract, biased, (format.bias - reach).into());
        let usual = self.compare_with(Relation::LessOrEqual, above_least, (2 * reach).into());
        let lower_end = self.mask_bits(BinaryOp::And, x, u128::MAX << part_shift);
        let centre = self.mask_bits(BinaryOp::Or, lower_end, 1 << (part_shift - 1));

        let lane = &mut Lane::new(self, element);
        let (offset, rough) = (lane.sub(x, centre), lane.mul(scale, step));
        let r = lane.div(offset, centre);
        let gained = lane.fnma(scale, step, rough);
        let rest = lane.fnma(scale_rest, step, gained);
        let excess = lane.fnma(scale, step_rest, rest);
        let (series, slope) = (polynomial(lane, &format.series(exponent), r), lane.mul(rough, r));
        let excess = lane.fnma(slope, series, excess);
        let value = lane.sub(rough, excess);
        Some(self.escape(usual, value, Maths::PlatformPower, [x, y]))
    }

    /// A pair of floats from the table of `len` pairs at word `start` of the constants, by the low bits of `index`.
    fn look_up(&mut self, start: usize, len: usize, index: Val, element: ElementType) -> [Val; 2] {
        let entry = self.binary_with(BinaryOp::And, index, len as i128 - 1);
        let entry = self.compute(ElementType::U64, Expr::Convert(entry));
        let bytes = self.binary_with(BinaryOp::ShiftLeft, entry, 4);
        let bytes = self.operand(bytes);
        let address = self.builder.ins().iadd(self.constants, bytes);
        [start, start + 1].map(|word| {
            let half =
                self.builder.ins().load(machine_type(element), MemFlagsData::trusted(), address, word as i32 * 8);
            self.values.computed(half, element)
        })
    }
}

/// Estrin's scheme, from the constant term up.
fn polynomial(lane: &mut Lane, terms: &[f64], x: Val) -> Val {
    if let [only] = terms {
        return lane.constant(*only);
    }
    let levels = (terms.len() - 1).ilog2();
    let (low, high) = terms.split_at(1 << levels);
    let (low, high) = (polynomial(lane, low, x), polynomial(lane, high, x));
    let power = (0..levels).fold(x, |power, _| lane.mul(power, power));
    lane.fma(high, power, low)
}

#[derive(Clone, Copy)]
struct Format {
    element: ElementType,
    mantissa: u32,
    bias: i32,
}

impl Format {
    fn of(element: ElementType) -> Self {
        let (mantissa, bias) = if element == ElementType::F32 { (23, 127) } else { (52, 1023) };
        Self { element, mantissa, bias }
    }

    /// The greatest `|e|` for which the table has room, and every term that matters is a normal number.
    fn reach(self, y: f64) -> i32 {
        let room = f64::from(self.bias - 2 * self.mantissa as i32);
        ((room / y.abs().max(1.0)) as i32).min(SCALES as i32 / 2) - 1
    }

    /// The coefficients of `((1 + r)ʸ - 1) / r`, as far as they reach a thirtieth of the last place.
    fn series(self, y: f64) -> Vec<f64> {
        let (mut terms, negligible) = (vec![y], 0.5_f64.powi(self.mantissa as i32 + 6));
        loop {
            let order = terms.len() as f64;
            let next = terms[terms.len() - 1] * (y - order) / (order + 1.0);
            if next.abs() * (0.5 / PARTS as f64).powi(order as i32 + 1) < negligible {
                return terms;
            }
            terms.push(next);
        }
    }

    /// The bits of the pairs for `(2ᵉ)ʸ`, then of those for `cʸ`.
    fn tables(self, y: f64) -> impl Iterator<Item = u64> {
        // In units of half a part, the centres are the odd numbers between `first` and `last`.
        let (first, last) = (2 * PARTS, 4 * PARTS);
        let (mut entries, mut power, mut at) = (vec![Pair::ONE; SCALES], Pair::ONE, first);
        for centre in (first + 1..last).step_by(2) {
            power = power.times(Pair::power_of_ratio(centre, at, y));
            entries.push(power);
            at = centre;
        }
        let of_two = power.times(Pair::power_of_ratio(last, at, y));
        for (direction, factor) in [(1, of_two), (-1, Pair::ONE.over(of_two))] {
            let mut power = Pair::ONE;
            for e in 1..=self.reach(y) {
                power = power.times(factor);
                entries[(self.bias + direction * e) as usize % SCALES] = power;
            }
        }
        entries.into_iter().flat_map(move |Pair(high, low)| {
            let rounded = Scalar::from_float(self.element, high);
            let rest = high - rounded.float().unwrap_or(high) + low;
            [rounded, Scalar::from_float(self.element, rest)].map(|half| half.bits() as u64)
        })
    }
}

/// A number as the nearest `f64` and what that leaves.
#[derive(Clone, Copy)]
struct Pair(f64, f64);

impl Pair {
    const ONE: Self = Self(1.0, 0.0);

    fn sum(a: f64, b: f64) -> Self {
        let sum = a + b;
        let from_b = sum - a;
        Self(sum, (a - (sum - from_b)) + (b - from_b))
    }

    fn plus(self, other: Self) -> Self {
        let Self(high, low) = Self::sum(self.0, other.0);
        Self::sum(high, low + self.1 + other.1)
    }

    fn times(self, other: Self) -> Self {
        let high = self.0 * other.0;
        Self::sum(high, self.0.mul_add(other.0, -high) + self.0 * other.1 + self.1 * other.0)
    }

    fn over(self, other: Self) -> Self {
        let rough = self.0 / other.0;
        Self::sum(rough, self.plus(other.times(Self(-rough, 0.0))).0 / other.0)
    }

    /// `(above / below)ʸ` to about 80 bits, for a ratio within 1% of 1.
    fn power_of_ratio(above: usize, below: usize, y: f64) -> Self {
        (1..=12).rev().fold(Self::ONE, |rest, order| {
            let factor = Self::sum(y, 1.0 - order as f64).times(Self((above - below) as f64, 0.0));
            Self::ONE.plus(rest.times(factor.over(Self((order * below) as f64, 0.0))))
        })
    }
}
