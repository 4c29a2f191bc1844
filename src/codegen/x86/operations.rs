//! The instructions for each element-wise operation. What has none calls its precompiled kernel.

#![forbid(unsafe_code)]

use thunkrt_kernels::map::{Kind, Operation};
use thunkrt_kernels::maths;

use super::instructions::*;
use super::ir::{CodeBuilder, Group};
use super::lanes::Inline;
use crate::codegen::prepare::widened;
use crate::tensor::ElementType::{self, Bool, F32, F64, I32, I64, U32, U64};
use crate::tensor::{BinaryOp, Comparison, Relation, UnaryOp};

fn sign_bit(wide: bool) -> u64 {
    1 << if wide { 63 } else { 31 }
}

impl CodeBuilder {
    pub(super) fn operation(&mut self, operation: Operation, operands: &[Group]) -> Group {
        self.inline(operation, operands).unwrap_or_else(|| {
            let stored: Vec<Group> = operands.iter().map(|&group| self.encode(group, operation.operand)).collect();
            let result = self.call(operation, &stored, None);
            self.decode(result, operation.result)
        })
    }

    fn inline(&mut self, operation: Operation, operands: &[Group]) -> Option<Group> {
        let Operation { kind, operand, result, .. } = operation;
        let (a, wide) = (operands[0], operand.size() == 8);
        let b = *operands.get(1).unwrap_or(&a);
        match (kind, operand) {
            (Kind::Select, _) => Some(self.select(result, [a, b, operands[2]])),
            (Kind::Convert, _) => self.convert(operation, a),
            (Kind::Bitcast, _) => {
                let stored = self.encode(a, operand);
                Some(self.decode(stored, result))
            }
            (Kind::Compare(comparison), _) => Some(self.compare(comparison, operand, a, b)),
            (Kind::Unary(UnaryOp::Not), Bool) => Some(self.not(a)),
            (Kind::Binary(BinaryOp::Xor), Bool) => Some(self.apply(XOR, [a, b])),
            (Kind::Binary(BinaryOp::Or | BinaryOp::Add | BinaryOp::Maximum), Bool) => Some(self.apply(OR, [a, b])),
            (Kind::Binary(BinaryOp::And | BinaryOp::Multiply | BinaryOp::Minimum), Bool) => {
                Some(self.apply(AND, [a, b]))
            }
            (Kind::Fma, F32 | F64) => Some(self.apply(of(FMA, wide), [a, b, operands[2]])),
            (Kind::FusedSubtract, F32 | F64) => Some(self.apply(of(FMS, wide), [a, b, operands[2]])),
            (Kind::FusedSubtractFrom, F32 | F64) => Some(self.apply(of(FNMA, wide), [a, b, operands[2]])),
            (Kind::Unary(op), F32 | F64) => self
                .float_unary(op, a, wide)
                .or_else(|| maths::inline_unary(&mut Inline { builder: self, operation }, op, a)),
            (Kind::Binary(op), F32 | F64) => self
                .float_binary(op, a, b, wide)
                .or_else(|| maths::inline_binary(&mut Inline { builder: self, operation }, op, a, b)),
            (Kind::Unary(op), I32 | U32 | I64 | U64) => self.integer_unary(op, operand, a),
            (Kind::Binary(BinaryOp::Divide | BinaryOp::Remainder), I32 | U32 | I64 | U64) => {
                Some(self.divide(operation, a, b))
            }
            (Kind::Binary(op), I32 | U32 | I64 | U64) => self.integer_binary(op, operand, a, b),
            _ => {
                let value = self.inline(widened(&operation)?, operands)?;
                Some(self.narrow(value, result))
            }
        }
    }

    pub(super) fn not(&mut self, a: Group) -> Group {
        self.apply_bits(XOR, a, u64::MAX, true)
    }

    pub(super) fn magnitude(&mut self, a: Group, wide: bool) -> Group {
        self.apply_bits(AND, a, !sign_bit(wide), wide)
    }

    /// Makes the result of comparing 32 bits fill its lane.
    pub(super) fn fill_lanes(&mut self, mask: Group, wide: bool) -> Group {
        if wide || self.lane == 4 { mask } else { self.apply(SHUFFLE.with(0b10_10_00_00), [mask]) }
    }

    /// All ones where an integer, or the sign of a float, is negative.
    pub(super) fn is_negative(&mut self, a: Group, wide: bool) -> Group {
        let zero = self.splat(0, wide);
        self.apply(of(INTEGER_GREATER, wide), [zero, a])
    }

    /// A positive constant with the sign of `a`.
    fn signed_like(&mut self, size: f64, a: Group, wide: bool) -> Group {
        let (sign, size) = (self.apply_bits(AND, a, sign_bit(wide), wide), self.splat_float(size, wide));
        self.apply(OR, [sign, size])
    }

    fn float_unary(&mut self, op: UnaryOp, a: Group, wide: bool) -> Option<Group> {
        Some(match op {
            UnaryOp::Abs => self.magnitude(a, wide),
            UnaryOp::Negate => self.apply_bits(XOR, a, sign_bit(wide), wide),
            UnaryOp::Sqrt => self.apply(of(SQRT, wide), [a]),
            UnaryOp::Rsqrt => {
                let operands = [self.splat_float(1.0, wide), self.apply(of(SQRT, wide), [a])];
                self.apply(of(DIV, wide), operands)
            }
            UnaryOp::Floor => self.apply(of(ROUND, wide).with(rounding::DOWN), [a]),
            UnaryOp::Ceil => self.apply(of(ROUND, wide).with(rounding::UP), [a]),
            UnaryOp::RoundEven => self.apply(of(ROUND, wide).with(rounding::NEAREST), [a]),
            UnaryOp::RoundAway => {
                let nearly_half = if wide { 0.5_f64.next_down() } else { 0.5_f32.next_down().into() };
                let nudge = self.signed_like(nearly_half, a, wide);
                let sum = self.apply(of(ADD, wide), [a, nudge]);
                self.apply(of(ROUND, wide).with(rounding::TO_ZERO), [sum])
            }
            UnaryOp::Sign => {
                let ordinary = self.apply_bits(of(COMPARE, wide).with(predicate::LESS_OR_GREATER), a, 0, wide);
                let unit = self.signed_like(1.0, a, wide);
                self.choose(ordinary, unit, a)
            }
            UnaryOp::IsFinite => {
                let operands = [self.magnitude(a, wide), self.splat_float(f64::INFINITY, wide)];
                let finite = self.apply(of(COMPARE, wide).with(predicate::LESS), operands);
                self.fill_lanes(finite, wide)
            }
            UnaryOp::Real => a,
            _ => return None,
        })
    }

    fn float_binary(&mut self, op: BinaryOp, a: Group, b: Group, wide: bool) -> Option<Group> {
        let pair = match op {
            BinaryOp::Add => ADD,
            BinaryOp::Subtract => SUB,
            BinaryOp::Multiply => MUL,
            BinaryOp::Divide => DIV,
            BinaryOp::Maximum | BinaryOp::Minimum => return Some(self.extreme(op == BinaryOp::Maximum, a, b, wide)),
            _ => return None,
        };
        Some(self.apply(of(pair, wide), [a, b]))
    }

    /// The machine's minimum and maximum give their second operand for a NaN or for two zeros.
    fn extreme(&mut self, greatest: bool, a: Group, b: Group, wide: bool) -> Group {
        let instruction = of(if greatest { MAX } else { MIN }, wide);
        for (constant, other) in [(a, b), (b, a)] {
            let Some(bits) = self.known_bits(constant[0]).filter(|_| constant == [constant[0]; _]) else { continue };
            let value = if wide { f64::from_bits(bits) } else { f32::from_bits(bits as u32).into() };
            if !value.is_nan() && (value != 0.0 || value.is_sign_negative() == greatest) {
                return self.apply(instruction, [constant, other]);
            }
            if value == 0.0 && greatest {
                // Adding +0 changes only −0.
                let result = self.apply(instruction, [constant, other]);
                return self.apply(of(ADD, wide), [result, constant]);
            }
        }
        let both = [self.apply(instruction, [a, b]), self.apply(instruction, [b, a])];
        if !greatest {
            return self.apply(OR, both);
        }
        let operands = [self.apply(AND, both), self.apply(of(COMPARE, wide).with(predicate::UNORDERED), [a, b])];
        self.apply(OR, operands)
    }

    pub(super) fn compare(&mut self, comparison: Comparison, element: ElementType, a: Group, b: Group) -> Group {
        let wide = element.size() == 8;
        let (relation, mut operands) = match comparison.relation {
            Relation::Greater => (Relation::Less, [b, a]),
            Relation::GreaterOrEqual => (Relation::LessOrEqual, [b, a]),
            relation => (relation, [a, b]),
        };
        if element.is_float() && !comparison.total_order {
            let immediate = match relation {
                Relation::Equal => predicate::EQUAL,
                Relation::NotEqual => predicate::NOT_EQUAL,
                Relation::Less => predicate::LESS,
                _ => predicate::LESS_OR_EQUAL,
            };
            let mask = self.apply(of(COMPARE, wide).with(immediate), operands);
            return self.fill_lanes(mask, wide);
        }
        if element.is_float() && element.size() == 2 {
            // Widening may have changed a NaN, so the stored bits are compared.
            operands = operands.map(|group| {
                let stored = self.encode(group, element);
                self.apply(LEFT[0].with(16), [stored])
            });
        }
        if matches!(relation, Relation::Less | Relation::LessOrEqual) && !element.is_signed() {
            operands = operands.map(|group| {
                if !element.is_float() {
                    return self.apply_bits(XOR, group, sign_bit(wide), wide);
                }
                let negative = self.is_negative(group, wide);
                let flips = self.apply(of(RIGHT, wide).with(1), [negative]);
                self.apply(XOR, [group, flips])
            });
        }
        let mut mask = match relation {
            Relation::Less => self.apply(of(INTEGER_GREATER, wide), [operands[1], operands[0]]),
            Relation::LessOrEqual => self.apply(of(INTEGER_GREATER, wide), operands),
            _ => self.apply(of(INTEGER_EQUAL, wide), operands),
        };
        if matches!(relation, Relation::NotEqual | Relation::LessOrEqual) {
            mask = self.not(mask);
        }
        self.fill_lanes(mask, wide)
    }

    /// Negates an integer where `mask` is all ones.
    fn negate_where(&mut self, mask: Group, a: Group, wide: bool) -> Group {
        let flipped = self.apply(XOR, [a, mask]);
        self.apply(of(INTEGER_SUB, wide), [flipped, mask])
    }

    fn integer_unary(&mut self, op: UnaryOp, element: ElementType, a: Group) -> Option<Group> {
        let wide = element.size() == 8;
        Some(match op {
            UnaryOp::Not => self.not(a),
            UnaryOp::Negate => {
                let zero = self.splat(0, wide);
                self.apply(of(INTEGER_SUB, wide), [zero, a])
            }
            UnaryOp::Abs if element.is_signed() => {
                let negative = self.is_negative(a, wide);
                self.negate_where(negative, a, wide)
            }
            UnaryOp::Sign if element.is_signed() => {
                let operands = [self.is_negative(a, wide), self.apply_bits(of(INTEGER_GREATER, wide), a, 0, wide)];
                self.apply(of(INTEGER_SUB, wide), operands)
            }
            _ => return None,
        })
    }

    pub(super) fn integer_binary(&mut self, op: BinaryOp, element: ElementType, a: Group, b: Group) -> Option<Group> {
        let wide = element.size() == 8;
        let count =
            self.known_bits(b[0]).filter(|_| b == [b[0]; _]).map(|bits| if wide { bits } else { bits & 0xffff_ffff });
        let count = count.map(|count| count.min(64) as u8);
        let instruction = match (op, element) {
            (BinaryOp::ShiftLeft, _) if let Some(count) = count => {
                return Some(self.apply(of(LEFT, wide).with(count), [a]));
            }
            (BinaryOp::ShiftRightLogical, _) if let Some(count) = count => {
                return Some(self.apply(of(RIGHT, wide).with(count), [a]));
            }
            (BinaryOp::Add, _) => of(INTEGER_ADD, wide),
            (BinaryOp::Subtract, _) => of(INTEGER_SUB, wide),
            (BinaryOp::And, _) => AND,
            (BinaryOp::Or, _) => OR,
            (BinaryOp::Xor, _) => XOR,
            (BinaryOp::ShiftLeft, _) => of(LEFT_BY, wide),
            (BinaryOp::ShiftRightLogical, _) => of(RIGHT_BY, wide),
            (BinaryOp::ShiftRightArithmetic, I32 | U32) => SIGNED_RIGHT_BY,
            (BinaryOp::Multiply, I32 | U32) => INTEGER_MUL,
            (BinaryOp::Maximum, I32) => SIGNED_MAX,
            (BinaryOp::Minimum, I32) => SIGNED_MIN,
            (BinaryOp::Maximum, U32) => UNSIGNED_MAX,
            (BinaryOp::Minimum, U32) => UNSIGNED_MIN,
            (BinaryOp::ShiftRightArithmetic, _) => {
                let negative = self.is_negative(a, true);
                let flipped = self.apply(XOR, [a, negative]);
                let shifted = self.apply(RIGHT_BY[1], [flipped, b]);
                return Some(self.apply(XOR, [shifted, negative]));
            }
            (BinaryOp::Multiply, _) => {
                let [a_high, b_high] = [a, b].map(|group| self.apply(RIGHT[1].with(32), [group]));
                let [low, one, two] = [[a, b], [a_high, b], [a, b_high]].map(|pair| self.apply(WIDENING_MUL, pair));
                let cross = self.apply(INTEGER_ADD[1], [one, two]);
                let high = self.apply(LEFT[1].with(32), [cross]);
                return Some(self.apply(INTEGER_ADD[1], [low, high]));
            }
            (BinaryOp::Maximum | BinaryOp::Minimum, _) => {
                let less = self.compare(Comparison { relation: Relation::Less, total_order: false }, element, a, b);
                return Some(if op == BinaryOp::Minimum { self.choose(less, a, b) } else { self.choose(less, b, a) });
            }
            _ => return None,
        };
        Some(self.apply(instruction, [a, b]))
    }

    /// Divides as `f64`, which is exact for integers within 32 bits. Others, and a zero divisor, go to the kernel.
    fn divide(&mut self, operation: Operation, a: Group, b: Group) -> Group {
        let (element, wide) = (operation.operand, operation.operand.size() == 8);
        let half = |builder: &mut Self, [a, b]: [Group; 2]| {
            let operands = [a, b].map(|group| builder.apply(I32_TO_F64, [group]));
            let quotient = builder.apply(DIV[1], operands);
            builder.apply(F64_TO_I32, [quotient])
        };
        let quotient = if self.lane == 8 {
            let packed = [a, b].map(|group| self.pack_32(group));
            let quotient = half(self, packed);
            self.apply(SPREAD_32, [quotient])
        } else {
            let upper = [a, b].map(|group| self.apply(EXTRACT_HALF.with(1), [group]));
            let halves = [half(self, [a, b]), half(self, upper)];
            self.apply(PERMUTE_HALVES.with(0x20), halves)
        };
        let mut value = quotient;
        if operation.kind == Kind::Binary(BinaryOp::Remainder) {
            let product = self.apply(if wide { WIDENING_MUL } else { INTEGER_MUL }, [quotient, b]);
            value = self.apply(of(INTEGER_SUB, wide), [a, product]);
        }
        let zero = self.apply_bits(of(INTEGER_EQUAL, wide), b, 0, wide);
        let usual = if element == I32 {
            self.not(zero)
        } else {
            let either = self.apply(OR, [a, b]);
            let excess = self.apply(of(RIGHT, wide).with(31), [either]);
            let small = self.apply_bits(of(INTEGER_EQUAL, wide), excess, 0, wide);
            self.apply(AND_NOT, [zero, small])
        };
        self.call(operation, &[a, b], Some((usual, value)))
    }
}
