//! Each element-wise operation in primitives. What has no such form calls its precompiled kernel.

use thunkrt_kernels::map::{Kind, Operation};
use thunkrt_kernels::maths;

use super::builder::{CodeBuilder, Group};
use super::ir::Primitive::{self, *};
use super::ir::Width::{self, W32, W64};
use super::ir::{Predicate, Rounding, Shift};
use super::lanes::Inline;
use crate::codegen::prepare::widened;
use crate::ops::Signs;
use crate::tensor::ElementType::{self, Bool, F32, F64, I16, I32};
use crate::tensor::{BinaryOp, Comparison, Relation, UnaryOp};

/// The fewest bytes that a lane can have for an operation on integers or predicates, whatever their own size.
pub(super) fn narrowest_lane(operation: &Operation, is_last_constant: bool) -> usize {
    use BinaryOp as B;
    match operation.kind {
        Kind::Select | Kind::Convert | Kind::Bitcast | Kind::Compare(_) => 1,
        Kind::Unary(UnaryOp::Not | UnaryOp::Negate | UnaryOp::Abs) => 1,
        Kind::Binary(B::And | B::Or | B::Xor | B::Add | B::Subtract | B::Minimum | B::Maximum) => 1,
        Kind::Binary(B::Multiply) => 2,
        Kind::Binary(B::ShiftLeft | B::ShiftRightLogical | B::ShiftRightArithmetic)
            if is_last_constant && widened(operation).is_some() =>
        {
            2
        }
        _ => 4,
    }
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
        let (a, width) = (operands[0], self.width(operand));
        let b = *operands.get(1).unwrap_or(&a);
        let fills_width = operand.is_integer() && operand.size() == width.bytes();
        let mut multiply_add = |signs| Some(self.apply(MultiplyAdd(signs), width, [a, b, operands[2]]));
        match (kind, operand) {
            (Kind::Fma, F32 | F64) => multiply_add(Signs::Add),
            (Kind::FusedSubtract, F32 | F64) => multiply_add(Signs::Subtract),
            (Kind::FusedSubtractFrom, F32 | F64) => multiply_add(Signs::SubtractFrom),
            (Kind::Select, _) => Some(self.select(result, [a, b, operands[2]])),
            (Kind::Convert, _) => self.convert(operation, a),
            (Kind::Bitcast, _) => {
                let stored = self.encode(a, operand);
                Some(self.decode(stored, result))
            }
            (Kind::Compare(comparison), _) => Some(self.compare(comparison, operand, a, b)),
            (Kind::Unary(UnaryOp::Not), Bool) => Some(self.invert(a)),
            (Kind::Binary(BinaryOp::Xor), Bool) => Some(self.join_masks(MaskXor, [a, b])),
            (Kind::Binary(BinaryOp::Or | BinaryOp::Add | BinaryOp::Maximum), Bool) => {
                Some(self.join_masks(MaskOr, [a, b]))
            }
            (Kind::Binary(BinaryOp::And | BinaryOp::Multiply | BinaryOp::Minimum), Bool) => {
                Some(self.join_masks(MaskAnd, [a, b]))
            }
            (Kind::Unary(op), F32 | F64) => self
                .float_unary(op, width, a)
                .or_else(|| maths::inline_unary(&mut Inline { builder: self, operation }, op, a)),
            (Kind::Binary(op), F32 | F64) => float_primitive(op)
                .map(|primitive| self.apply(primitive, width, [a, b]))
                .or_else(|| maths::inline_binary(&mut Inline { builder: self, operation }, op, a, b)),
            (Kind::Unary(op), _) if fills_width => self.integer_unary(op, operand, a),
            (Kind::Binary(BinaryOp::Divide | BinaryOp::Remainder), _) if fills_width => {
                Some(self.divide(operation, a, b))
            }
            (Kind::Binary(op), _) if fills_width => self.integer_binary(op, operand, a, b),
            _ => {
                let held = if width == W32 { I32 } else { I16 };
                let value = self.inline(Operation { operand: held, result: held, ..widened(&operation)? }, operands)?;
                Some(self.narrow(value, result))
            }
        }
    }

    pub(super) fn magnitude(&mut self, width: Width, a: Group) -> Group {
        self.apply_bits(And, width, a, !width.sign_bit())
    }

    pub(super) fn compare_floats(&mut self, predicate: Predicate, width: Width, a: Group, limit: f64) -> Group {
        let limit = self.splat_float(limit, width);
        self.apply(Compare(predicate), width, [a, limit])
    }

    /// A positive constant with the sign of `a`.
    fn signed_like(&mut self, size: f64, width: Width, a: Group) -> Group {
        let (sign, size) = (self.apply_bits(And, width, a, width.sign_bit()), self.splat_float(size, width));
        self.apply(Or, width, [sign, size])
    }

    fn float_unary(&mut self, op: UnaryOp, width: Width, a: Group) -> Option<Group> {
        Some(match op {
            UnaryOp::Abs => self.magnitude(width, a),
            UnaryOp::Negate => self.apply_bits(Xor, width, a, width.sign_bit()),
            UnaryOp::Sqrt => self.apply(Sqrt, width, [a]),
            UnaryOp::Rsqrt => {
                let operands = [self.splat_float(1.0, width), self.apply(Sqrt, width, [a])];
                self.apply(Divide, width, operands)
            }
            UnaryOp::Floor => self.apply(Round(Rounding::Down), width, [a]),
            UnaryOp::Ceil => self.apply(Round(Rounding::Up), width, [a]),
            UnaryOp::RoundEven => self.apply(Round(Rounding::NearestEven), width, [a]),
            UnaryOp::RoundAway => {
                let nearly_half = if width == W64 { 0.5_f64.next_down() } else { 0.5_f32.next_down().into() };
                let nudge = self.signed_like(nearly_half, width, a);
                let sum = self.apply(Add, width, [a, nudge]);
                self.apply(Round(Rounding::ToZero), width, [sum])
            }
            UnaryOp::Sign => {
                let operands = [self.splat(0, width), self.magnitude(width, a)];
                let (ordinary, unit) =
                    (self.apply(Compare(Predicate::Less), width, operands), self.signed_like(1.0, width, a));
                self.choose(width, ordinary, unit, a)
            }
            UnaryOp::IsFinite => {
                let size = self.magnitude(width, a);
                self.compare_floats(Predicate::Less, width, size, f64::INFINITY)
            }
            UnaryOp::Real => a,
            _ => return None,
        })
    }

    pub(super) fn compare(&mut self, comparison: Comparison, element: ElementType, a: Group, b: Group) -> Group {
        let width = self.width(element);
        let (relation, mut operands) = match comparison.relation {
            Relation::Greater => (Relation::Less, [b, a]),
            Relation::GreaterOrEqual => (Relation::LessOrEqual, [b, a]),
            relation => (relation, [a, b]),
        };
        if element.is_float() && !comparison.total_order {
            let predicate = match relation {
                Relation::Equal => Predicate::Equal,
                Relation::NotEqual => Predicate::NotEqual,
                Relation::Less => Predicate::Less,
                _ => Predicate::LessOrEqual,
            };
            return self.apply(Compare(predicate), width, operands);
        }
        if element == Bool {
            operands = operands.map(|mask| self.mask_bits(mask));
        } else if element.is_float() && element.size() == 2 {
            // Widening may have changed a NaN, so the stored bits are compared.
            operands = operands.map(|group| {
                let stored = self.encode(group, element);
                self.shift(Shift::Left, W32, stored, 16)
            });
        }
        if matches!(relation, Relation::Less | Relation::LessOrEqual) && !element.is_signed() {
            operands = operands.map(|group| {
                if !element.is_float() {
                    return self.apply_bits(Xor, width, group, width.sign_bit());
                }
                let signs = self.shift(Shift::SignedRight, width, group, u64::MAX);
                let flips = self.shift(Shift::Right, width, signs, 1);
                self.apply(Xor, width, [group, flips])
            });
        }
        let mask = match relation {
            Relation::Less => self.apply(SignedGreater, width, [operands[1], operands[0]]),
            Relation::LessOrEqual => self.apply(SignedGreater, width, operands),
            _ => self.apply(IntegerEqual, width, operands),
        };
        if matches!(relation, Relation::NotEqual | Relation::LessOrEqual) { self.invert(mask) } else { mask }
    }

    fn integer_unary(&mut self, op: UnaryOp, element: ElementType, a: Group) -> Option<Group> {
        let width = self.width(element);
        let zero = self.splat(0, width);
        Some(match op {
            UnaryOp::Not => self.apply_bits(Xor, width, a, u64::MAX),
            UnaryOp::Negate => self.apply(IntegerSubtract, width, [zero, a]),
            UnaryOp::Abs if element.is_signed() => {
                let negated = self.apply(IntegerSubtract, width, [zero, a]);
                self.apply(IntegerMaximum { signed: true }, width, [a, negated])
            }
            UnaryOp::Abs => a,
            UnaryOp::Sign if element.is_signed() => {
                let limited = self.apply_bits(IntegerMinimum { signed: true }, width, a, 1);
                self.apply_bits(IntegerMaximum { signed: true }, width, limited, u64::MAX)
            }
            _ => return None,
        })
    }

    pub(super) fn integer_binary(&mut self, op: BinaryOp, element: ElementType, a: Group, b: Group) -> Option<Group> {
        let (width, signed) = (self.width(element), element.is_signed());
        let primitive = match op {
            BinaryOp::Add => IntegerAdd,
            BinaryOp::Subtract => IntegerSubtract,
            BinaryOp::Multiply => IntegerMultiply,
            BinaryOp::Minimum => IntegerMinimum { signed },
            BinaryOp::Maximum => IntegerMaximum { signed },
            BinaryOp::And => And,
            BinaryOp::Or => Or,
            BinaryOp::Xor => Xor,
            BinaryOp::ShiftLeft => ShiftEach(Shift::Left),
            BinaryOp::ShiftRightLogical => ShiftEach(Shift::Right),
            BinaryOp::ShiftRightArithmetic => ShiftEach(Shift::SignedRight),
            _ => return None,
        };
        Some(match (primitive, self.known_bits(b, width)) {
            (ShiftEach(shift), Some(count)) => self.shift(shift, width, a, count),
            _ => self.apply(primitive, width, [a, b]),
        })
    }

    /// Divides as `f64`, which is exact for integers within 32 bits. Others, and a zero divisor, go to the kernel.
    fn divide(&mut self, operation: Operation, a: Group, b: Group) -> Group {
        let (element, width) = (operation.operand, self.width(operation.operand));
        let of_low_halves = |builder: &mut Self, operands: [Group; 2]| {
            let operands = operands.map(|group| builder.i32_to_f64(group));
            let quotient = builder.apply(Divide, W64, operands);
            builder.f64_to_integer(quotient)
        };
        let mut value = of_low_halves(self, [a, b]);
        if self.lane == 4 {
            let high_halves = [a, b].map(|group| self.shift(Shift::Right, W64, group, 32));
            let high = of_low_halves(self, high_halves);
            let high = self.shift(Shift::Left, W64, high, 32);
            value = self.join_halves(value, high);
        }
        if operation.kind == Kind::Binary(BinaryOp::Remainder) {
            let product = self.apply(IntegerMultiply, W32, [value, b]);
            value = self.apply(IntegerSubtract, width, [a, product]);
        }
        if width == W64 {
            value = self.apply_bits(And, W64, value, u32::MAX.into());
        }
        let is_zero = self.apply_bits(IntegerEqual, width, b, 0);
        let mut usual = self.invert(is_zero);
        if element != I32 {
            let either = self.apply(Or, width, [a, b]);
            let excess = self.shift(Shift::Right, width, either, 31);
            let is_small = self.apply_bits(IntegerEqual, width, excess, 0);
            usual = self.join_masks(MaskAnd, [usual, is_small]);
        }
        self.call(operation, &[a, b], Some((usual, value)))
    }
}

fn float_primitive(op: BinaryOp) -> Option<Primitive> {
    Some(match op {
        BinaryOp::Add => Add,
        BinaryOp::Subtract => Subtract,
        BinaryOp::Multiply => Multiply,
        BinaryOp::Divide => Divide,
        BinaryOp::Minimum => Minimum,
        BinaryOp::Maximum => Maximum,
        _ => return None,
    })
}
