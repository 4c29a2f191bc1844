//! The instructions for each scalar operation.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, types};

use super::Scalars;
use super::bounds::Bounds;
use super::narrow::is_half;
use super::values::Val;
use crate::codegen::native::{Import, Maths};
use crate::plan::{Expr, Nest, Node, Store, StoreMode};
use crate::tensor::ElementType::{self, BF16, Bool, F16, F32, F64};
use crate::tensor::{BinaryOp, Comparison, Relation, Scalar, UnaryOp};

pub(in crate::codegen::cranelift) fn is_native(element: ElementType) -> bool {
    element.is_integer() || matches!(element, Bool | F32 | F64)
}

/// A predicate is a byte that is 0 or 1, and a 16-bit float is [widened](super::narrow).
pub(in crate::codegen::cranelift) fn machine_type(element: ElementType) -> ir::Type {
    match (element, element.size()) {
        (F32 | F16 | BF16, _) => types::F32,
        (F64, _) => types::F64,
        (_, 1) => types::I8,
        (_, 2) => types::I16,
        (_, 4) => types::I32,
        _ => types::I64,
    }
}

/// Whether there are instructions, or a function to call, for all of a nest.
pub(in crate::codegen::cranelift) fn is_supported(nest: &Nest, fuses: bool) -> bool {
    let computes = |node: &Node| match node.expr {
        Expr::ReducePrecision { .. } => false,
        Expr::Fma(..) => fuses,
        Expr::Binary(BinaryOp::Power, ..) => node.element.is_float(),
        _ => true,
    };
    let takes_its_types = |node: &Node| {
        let mut has_half = is_half(node.element);
        node.expr.for_each_operand(|operand| has_half |= is_half(nest.element_of(operand)));
        match node.expr {
            _ if !has_half => is_native(node.element),
            Expr::Convert(operand) => [node.element, nest.element_of(operand)].contains(&F32),
            _ => matches!(node.expr, Expr::Constant(_) | Expr::Load(_) | Expr::Select(..)),
        }
    };
    let combines = |store: &Store| match store.mode {
        StoreMode::Reduce { op, .. } | StoreMode::Scatter { combine: Some(op), .. } => {
            op.is_reduction() && !is_half(nest.element_of(store.value))
        }
        _ => true,
    };
    nest.nodes.iter().all(|node| takes_its_types(node) && computes(node)) && nest.stores.iter().all(combines)
}

fn signed_like(float: ElementType) -> ElementType {
    if float == F32 { ElementType::I32 } else { ElementType::I64 }
}

impl Scalars<'_> {
    pub(in crate::codegen::cranelift) fn binary(&mut self, op: BinaryOp, a: Val, b: Val) -> Val {
        self.compute(self.values.element(a), Expr::Binary(op, a, b))
    }

    pub(in crate::codegen::cranelift) fn unary(&mut self, op: UnaryOp, a: Val) -> Val {
        self.compute(self.values.element(a), Expr::Unary(op, a))
    }

    pub(in crate::codegen::cranelift) fn compare(&mut self, relation: Relation, a: Val, b: Val) -> Val {
        self.compute(Bool, Expr::Compare(Comparison { relation, total_order: false }, a, b))
    }

    pub(in crate::codegen::cranelift) fn select(&mut self, predicate: Val, a: Val, b: Val) -> Val {
        self.compute(self.values.element(a), Expr::Select(predicate, a, b))
    }

    /// A constant of another value's type.
    pub(in crate::codegen::cranelift) fn like(&mut self, model: Val, number: i128) -> Val {
        self.values.integer(self.values.element(model), number)
    }

    pub(in crate::codegen::cranelift) fn binary_with(&mut self, op: BinaryOp, a: Val, number: i128) -> Val {
        let b = self.like(a, number);
        self.binary(op, a, b)
    }

    pub(super) fn compare_with(&mut self, relation: Relation, a: Val, number: i128) -> Val {
        let b = self.like(a, number);
        self.compare(relation, a, b)
    }

    /// Emits what [`Self::compute`] could neither fold nor find.
    pub(super) fn instructions_for(&mut self, node: &Node) -> Val {
        if let Some(val) = self.in_simpler_terms(node) {
            return val;
        }
        let value = match node.expr {
            Expr::Unary(op, a) => self.unary_instruction(op, a),
            Expr::Binary(op, a, b) => self.binary_instruction(op, a, b),
            Expr::Compare(comparison, a, b) => self.comparison(comparison.relation, a, b),
            Expr::Select(predicate, a, b) => {
                let [predicate, a, b] = [predicate, a, b].map(|val| self.operand(val));
                self.builder.ins().select(predicate, a, b)
            }
            Expr::Fma(a, b, c) => {
                let (a, b, c) = (self.operand(a), self.operand(b), self.last_operand(c));
                self.builder.ins().fma(a, b, c)
            }
            Expr::Convert(a) => self.conversion(a, node.element),
            Expr::Bitcast(a) => {
                let a = self.operand(a);
                self.builder.ins().bitcast(machine_type(node.element), MemFlagsData::new(), a)
            }
            Expr::MultiplyAdd(..) => unreachable!("it is written in simpler terms"),
            Expr::Constant(_) | Expr::Index(_) | Expr::Load(_) | Expr::ReducePrecision { .. } => {
                unreachable!("a nest's own nodes and unsupported ones are not computed")
            }
        };
        self.values.computed(value, node.element)
    }

    /// Builds an operation that has no instruction out of others.
    fn in_simpler_terms(&mut self, node: &Node) -> Option<Val> {
        let element = node.element;
        Some(match node.expr {
            Expr::MultiplyAdd(signs, a, b, c) => self.multiply_add(signs, a, b, c),
            Expr::Unary(UnaryOp::Real, a) => a,
            Expr::Unary(UnaryOp::Imag, a) => self.like(a, 0),
            Expr::Unary(UnaryOp::Abs, a) if element.is_unsigned() => a,
            Expr::Unary(UnaryOp::Not, a) => {
                let ones = self.like(a, -1);
                self.binary(BinaryOp::Xor, a, ones)
            }
            Expr::Unary(UnaryOp::IsFinite, a) => {
                let infinity = self.values.constant(Scalar::from_float(self.values.element(a), f64::INFINITY));
                let size = self.unary(UnaryOp::Abs, a);
                self.compare(Relation::Less, size, infinity)
            }
            Expr::Unary(UnaryOp::RoundAway, a) => self.round_away(a),
            Expr::Unary(UnaryOp::Sign, a) => {
                [(Relation::Greater, 1), (Relation::Less, -1)].into_iter().fold(a, |rest, (relation, sign)| {
                    let (holds, sign) = (self.compare_with(relation, a, 0), self.like(a, sign));
                    self.select(holds, sign, rest)
                })
            }
            Expr::Binary(BinaryOp::Add | BinaryOp::Maximum, a, b) if element == Bool => self.binary(BinaryOp::Or, a, b),
            Expr::Binary(BinaryOp::Multiply | BinaryOp::Minimum, a, b) if element == Bool => {
                self.binary(BinaryOp::And, a, b)
            }
            Expr::Binary(op @ (BinaryOp::Divide | BinaryOp::Remainder), a, b) if element.is_integer() => {
                self.integer_division(op, a, b)
            }
            Expr::Binary(op @ (BinaryOp::Minimum | BinaryOp::Maximum), a, b)
                if element.is_float() && self.machine.is_x86() =>
            {
                self.float_extreme(op == BinaryOp::Maximum, a, b)
            }
            Expr::Binary(BinaryOp::NextAfter, a, b) => self.next_after(a, b),
            Expr::Compare(Comparison { relation, total_order: true }, a, b) if self.values.element(a).is_float() => {
                let [a, b] = [a, b].map(|val| self.total_order_key(val));
                self.compare(relation, a, b)
            }
            Expr::Convert(a) if element == Bool => self.compare_with(Relation::NotEqual, a, 0),
            Expr::Bitcast(a) if machine_type(self.values.element(a)) == machine_type(element) => {
                let same = self.operand(a);
                self.values.computed(same, element)
            }
            _ => return self.widened_product(node).or_else(|| self.inline_maths(node)),
        })
    }

    fn total_order_key(&mut self, float: Val) -> Val {
        let signed = signed_like(self.values.element(float));
        let bits = self.compute(signed, Expr::Bitcast(float));
        let (is_negative, magnitude) =
            (self.compare_with(Relation::Less, bits, 0), Scalar::identity(BinaryOp::Minimum, signed));
        let magnitude = self.values.constant(magnitude);
        let flipped = self.binary(BinaryOp::Xor, bits, magnitude);
        self.select(is_negative, flipped, bits)
    }

    fn next_after(&mut self, from: Val, towards: Val) -> Val {
        let (element, signed) = (self.values.element(from), signed_like(self.values.element(from)));
        let (rises, falls) =
            (self.compare(Relation::Less, from, towards), self.compare(Relation::Greater, from, towards));
        // Zero takes the sign of the way that it goes, and then steps away from zero like any other number.
        let (bits, zero) = (self.compute(signed, Expr::Bitcast(from)), self.values.integer(signed, 0));
        let (is_zero, minus_zero) =
            (self.compare_with(Relation::Equal, from, 0), Scalar::identity(BinaryOp::Maximum, signed));
        let minus_zero = self.values.constant(minus_zero);
        let signed_zero = self.select(falls, minus_zero, zero);
        let bits = self.select(is_zero, signed_zero, bits);
        let is_negative = self.compare(Relation::Less, bits, zero);
        let (grows, up, down) =
            (self.compare(Relation::Equal, is_negative, falls), self.like(bits, 1), self.like(bits, -1));
        let step = self.select(grows, up, down);
        let stepped = self.binary(BinaryOp::Add, bits, step);
        let (stepped, moves) = (self.compute(element, Expr::Bitcast(stepped)), self.binary(BinaryOp::Or, rises, falls));
        let is_number = self.compare(Relation::Equal, from, from);
        let unmoved = self.select(is_number, towards, from);
        self.select(moves, stepped, unmoved)
    }

    fn unary_instruction(&mut self, op: UnaryOp, val: Val) -> ir::Value {
        let (element, a) = (self.values.element(val), self.operand(val));
        let ins = self.builder.ins();
        match op {
            UnaryOp::Abs if element.is_float() => ins.fabs(a),
            UnaryOp::Abs => ins.iabs(a),
            UnaryOp::Negate if element.is_float() => ins.fneg(a),
            UnaryOp::Negate => ins.ineg(a),
            UnaryOp::Ceil => ins.ceil(a),
            UnaryOp::Floor => ins.floor(a),
            UnaryOp::RoundEven => ins.nearest(a),
            UnaryOp::Sqrt => ins.sqrt(a),
            UnaryOp::CountLeadingZeros => ins.clz(a),
            UnaryOp::PopCount => ins.popcnt(a),
            _ => self.call_maths(Maths::Unary(op), &[a], element),
        }
    }

    fn call_maths(&mut self, function: Maths, arguments: &[ir::Value], element: ElementType) -> ir::Value {
        self.call(Import::Maths(function, element), arguments, &[machine_type(element)]).expect("it has a result")
    }

    fn binary_instruction(&mut self, op: BinaryOp, left: Val, right: Val) -> ir::Value {
        use BinaryOp::*;
        let element = self.values.element(left);
        if matches!(op, ShiftLeft | ShiftRightArithmetic | ShiftRightLogical) {
            return self.shift(op, left, right);
        }
        let (left, right) =
            if op == Add && self.values.as_constant(left).is_some() { (right, left) } else { (left, right) };
        let (a, is_signed) = (self.operand(left), element.is_signed());
        let b = if matches!(op, Add | Subtract | Divide) { self.last_operand(right) } else { self.operand(right) };
        let ins = self.builder.ins();
        match (op, element.is_float()) {
            (Add, true) => ins.fadd(a, b),
            (Subtract, true) => ins.fsub(a, b),
            (Multiply, true) => ins.fmul(a, b),
            (Divide, true) => ins.fdiv(a, b),
            (Maximum, true) => ins.fmax(a, b),
            (Minimum, true) => ins.fmin(a, b),
            (Add, false) => ins.iadd(a, b),
            (Subtract, false) => ins.isub(a, b),
            (Multiply, false) => ins.imul(a, b),
            (Maximum, false) if is_signed => ins.smax(a, b),
            (Minimum, false) if is_signed => ins.smin(a, b),
            (MultiplyHigh, _) if is_signed => ins.smulhi(a, b),
            (Maximum, false) => ins.umax(a, b),
            (Minimum, false) => ins.umin(a, b),
            (MultiplyHigh, _) => ins.umulhi(a, b),
            (And, _) => ins.band(a, b),
            (Or, _) => ins.bor(a, b),
            (Xor, _) => ins.bxor(a, b),
            (Power, _) => self.call_maths(Maths::PlatformPower, &[a, b], element),
            _ => self.call_maths(Maths::Binary(op), &[a, b], element),
        }
    }

    /// A count that is negative, or the width or more, shifts every bit out.
    fn shift(&mut self, op: BinaryOp, value: Val, count: Val) -> ir::Value {
        let element = self.values.element(value);
        let width = element.size() as i64 * 8;
        let (a, by) = (self.operand(value), self.operand(count));
        let shifted = match op {
            BinaryOp::ShiftLeft => self.builder.ins().ishl(a, by),
            BinaryOp::ShiftRightLogical => self.builder.ins().ushr(a, by),
            _ => self.builder.ins().sshr(a, by),
        };
        let Bounds { low, high } = self.values.bounds(count);
        if low >= 0 && high < width.into() {
            return shifted;
        }
        let last = self.builder.ins().iconst(machine_type(element), width - 1);
        let emptied = match op {
            BinaryOp::ShiftRightArithmetic => self.builder.ins().sshr(a, last),
            _ => self.builder.ins().iconst(machine_type(element), 0),
        };
        let is_short = self.builder.ins().icmp(IntCC::UnsignedLessThanOrEqual, by, last);
        self.builder.ins().select(is_short, shifted, emptied)
    }

    fn comparison(&mut self, relation: Relation, left: Val, right: Val) -> ir::Value {
        let (element, a, b) = (self.values.element(left), self.operand(left), self.operand(right));
        let (float, signed) = match relation {
            Relation::Equal => (FloatCC::Equal, IntCC::Equal),
            Relation::NotEqual => (FloatCC::NotEqual, IntCC::NotEqual),
            Relation::Less => (FloatCC::LessThan, IntCC::SignedLessThan),
            Relation::LessOrEqual => (FloatCC::LessThanOrEqual, IntCC::SignedLessThanOrEqual),
            Relation::Greater => (FloatCC::GreaterThan, IntCC::SignedGreaterThan),
            Relation::GreaterOrEqual => (FloatCC::GreaterThanOrEqual, IntCC::SignedGreaterThanOrEqual),
        };
        match element.is_float() {
            true => self.builder.ins().fcmp(float, a, b),
            false => self.builder.ins().icmp(if element.is_signed() { signed } else { signed.unsigned() }, a, b),
        }
    }

    fn resize(&mut self, integer: ir::Value, is_signed: bool, to: ir::Type) -> ir::Value {
        match self.builder.func.dfg.value_type(integer).bits().cmp(&to.bits()) {
            std::cmp::Ordering::Equal => integer,
            std::cmp::Ordering::Greater => self.builder.ins().ireduce(to, integer),
            std::cmp::Ordering::Less if is_signed => self.builder.ins().sextend(to, integer),
            std::cmp::Ordering::Less => self.builder.ins().uextend(to, integer),
        }
    }

    fn conversion(&mut self, val: Val, to: ElementType) -> ir::Value {
        let (from, target, a) = (self.values.element(val), machine_type(to), self.operand(val));
        match (from, to) {
            (F16 | BF16, _) => a,
            (_, F16 | BF16) => self.round_to_half(val, to),
            (F32, F64) => self.builder.ins().fpromote(target, a),
            (F64, F32) => self.builder.ins().fdemote(target, a),
            (ElementType::U64, F32 | F64) => self.builder.ins().fcvt_from_uint(target, a),
            (_, F32 | F64) => {
                let wide = self.resize(a, from.is_signed(), types::I64);
                self.builder.ins().fcvt_from_sint(target, wide)
            }
            (F32 | F64, _) if to.size() >= 4 && to.is_signed() => self.builder.ins().fcvt_to_sint_sat(target, a),
            (F32 | F64, _) if to.size() >= 4 => self.builder.ins().fcvt_to_uint_sat(target, a),
            (F32 | F64, _) => {
                let mut wide = self.compute(ElementType::I32, Expr::Convert(val));
                for op in [BinaryOp::Minimum, BinaryOp::Maximum] {
                    let limit = self.like(wide, Scalar::identity(op, to).integer().unwrap_or(0));
                    wide = self.binary(op, wide, limit);
                }
                let wide = self.operand(wide);
                self.resize(wide, true, target)
            }
            _ => self.resize(a, from.is_signed(), target),
        }
    }
}
