//! Holds an `f16` or a `bf16` in a register as the `f32` of its value, so that only loads and stores change its form.

use std::ops::Range;

use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, types};

use super::Scalars;
use super::arithmetic::machine_type;
use super::values::Val;
use crate::codegen::cranelift::halves::{Halves, ordinary_sizes};
use crate::codegen::cranelift::machine::cast;
use crate::plan::Expr;
use crate::tensor::ElementType::{self, BF16, F16, U32};
use crate::tensor::{BinaryOp, Relation, Scalar};

pub(in crate::codegen::cranelift) fn is_half(element: ElementType) -> bool {
    matches!(element, F16 | BF16)
}

/// The bits that a register holds for a constant.
pub(super) fn held_bits(scalar: Scalar) -> u64 {
    let bits = scalar.bits() as u64;
    match scalar.element_type() {
        F16 => half::f16::from_bits(bits as u16).to_f32().to_bits().into(),
        BF16 => bits << 16,
        _ => bits,
    }
}

impl Scalars<'_> {
    /// Works on a 32-bit scalar in the first lane of a vector, where selections need no branch.
    fn in_a_lane(
        &mut self,
        scalar: ir::Value,
        result: ir::Type,
        work: impl FnOnce(&mut Halves, ir::Value) -> ir::Value,
    ) -> ir::Value {
        let four = |lane: ir::Type| lane.by(4).expect("there are such vectors");
        let of = four(self.builder.func.dfg.value_type(scalar));
        let vector = self.builder.ins().splat(of, scalar);
        let words = cast(&mut self.builder, vector, types::I32X4);
        let words = work(&mut Halves(&mut self.builder), words);
        let vector = cast(&mut self.builder, words, four(result));
        self.builder.ins().extractlane(vector, 0)
    }

    /// The test for an unusual size is a branch, so that the next operation waits only for the rounding.
    pub(super) fn round_to_half(&mut self, single: Val, element: ElementType) -> ir::Value {
        let (bits, Range { start, end }) = (self.compute(U32, Expr::Bitcast(single)), ordinary_sizes(element));
        let size = self.binary_with(BinaryOp::And, bits, i32::MAX.into());
        let excess = self.binary_with(BinaryOp::Subtract, size, start.into());
        let mut is_ordinary = self.compare_with(Relation::Less, excess, (end - start).into());
        if start > 0 {
            let is_zero = self.compare_with(Relation::Equal, size, 0);
            is_ordinary = self.binary(BinaryOp::Or, is_ordinary, is_zero);
        }
        let single = self.operand(single);
        let rounded = self.in_a_lane(single, types::F32, |halves, words| halves.round_mantissa(words, element));
        self.unless_rarely(is_ordinary, rounded, |scalars| match element {
            F16 => scalars.in_a_lane(single, types::F32, |halves, words| halves.round_to_f16(words)),
            _ => scalars.builder.ins().f32const(f32::NAN),
        })
    }

    pub(in crate::codegen::cranelift) fn load(
        &mut self,
        element: ElementType,
        flags: MemFlagsData,
        (pointer, offset): (ir::Value, i32),
    ) -> Val {
        if !is_half(element) {
            let mut value = self.builder.ins().load(machine_type(element), flags, pointer, offset);
            if element == ElementType::Bool {
                value = self.builder.ins().icmp_imm_u(ir::condcodes::IntCC::NotEqual, value, 0);
            }
            return self.values.computed(value, element);
        }
        let stored = self.builder.ins().uload16(types::I32, flags, pointer, offset);
        let single = if element == F16 {
            self.in_a_lane(stored, types::F32, |halves, words| halves.widen(words))
        } else {
            let high = self.builder.ins().ishl_imm_u(stored, 16);
            self.builder.ins().bitcast(types::F32, MemFlagsData::new(), high)
        };
        let val = self.values.computed(single, element);
        self.stored_halves.insert(val, stored);
        val
    }

    pub(in crate::codegen::cranelift) fn store(
        &mut self,
        val: Val,
        flags: MemFlagsData,
        (pointer, offset): (ir::Value, i32),
    ) {
        let (element, value) = (self.values.element(val), self.operand(val));
        if !is_half(element) {
            self.builder.ins().store(flags, value, pointer, offset);
            return;
        }
        let stored = match (self.stored_halves.get(&val), self.values.as_constant(val)) {
            (Some(&stored), _) => stored,
            (_, Some(constant)) => self.builder.ins().iconst(types::I32, constant.bits() as i64),
            _ if element == F16 => self.in_a_lane(value, types::I32, |halves, words| halves.narrow_exact(words)),
            _ => {
                let bits = self.builder.ins().bitcast(types::I32, MemFlagsData::new(), value);
                self.builder.ins().ushr_imm_u(bits, 16)
            }
        };
        self.builder.ins().istore16(flags, stored, pointer, offset);
    }
}
