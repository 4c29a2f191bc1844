//! Inlines the maths functions, from the source that the vector kernels are made from and with the same bits.

use std::mem::offset_of;

use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, StackSlotData, StackSlotKind};
use thunkrt_kernels::maths::{self, Binary, Fallback, Lanes};

use super::Scalars;
use super::arithmetic::machine_type;
use super::values::Val;
use crate::codegen::cranelift::POINTER;
use crate::codegen::native::{Import, Maths, SlowCall};
use crate::plan::{Expr, Node};
use crate::tensor::{BinaryOp, ElementType, Relation, Scalar, UnaryOp};

/// Further functions that run only once are called: a call is compiled many times faster.
const MAX_INLINED_OUTSIDE_LOOPS: usize = 32;

impl Scalars<'_> {
    pub(super) fn inline_maths(&mut self, node: &Node) -> Option<Val> {
        let is_inlined = self.fuses
            && node.element.is_float()
            && (self.loop_depth > 0 || self.inlined_outside_loops < MAX_INLINED_OUTSIDE_LOOPS);
        let element = node.element;
        let inlined = match node.expr {
            Expr::Unary(UnaryOp::Rsqrt, x) => {
                let lane = &mut Lane::new(self, element);
                let (one, root) = (lane.constant(1.0), lane.sqrt(x));
                return Some(lane.div(one, root));
            }
            Expr::Unary(op, x) if is_inlined => {
                maths::inline_unary(&mut Lane::inlining(self, element, Maths::Unary(op)), op, x)
            }
            Expr::Binary(BinaryOp::Power, x, y) if is_inlined => self.inline_power(x, y),
            Expr::Binary(BinaryOp::Remainder, a, b) if is_inlined => Some(self.float_remainder(a, b)),
            Expr::Binary(op, a, b) if is_inlined => {
                maths::inline_binary(&mut Lane::inlining(self, element, Maths::Binary(op)), op, a, b)
            }
            _ => None,
        };
        self.inlined_outside_loops += usize::from(inlined.is_some() && self.loop_depth == 0);
        inlined
    }

    /// `value` if `usual` is true, and else what a call of the function gives.
    pub(super) fn escape(&mut self, usual: Val, value: Val, function: Maths, [a, b]: [Val; 2]) -> Val {
        let (element, value) = (self.values.element(value), self.operand(value));
        let result = self.unless_rarely(usual, value, |scalars| scalars.call_slowly(function, element, [a, b]));
        self.values.computed(result, element)
    }

    fn call_slowly(&mut self, function: Maths, element: ElementType, [a, b]: [Val; 2]) -> ir::Value {
        let space = StackSlotData::new(StackSlotKind::ExplicitSlot, size_of::<SlowCall<f64, Binary<f64>>>() as u32, 3);
        let slot = *self.slow_call.get_or_insert_with(|| self.builder.create_sized_stack_slot(space));
        let call = self.builder.ins().stack_addr(POINTER, slot, 0);
        let fields = [
            (self.operand(a), offset_of!(SlowCall<f64, Binary<f64>>, value)),
            (self.address_of(Import::Maths(function, element)), offset_of!(SlowCall<f64, Binary<f64>>, function)),
            (self.operand(b), offset_of!(SlowCall<f64, Binary<f64>>, other)),
        ];
        for (field, offset) in fields {
            self.builder.ins().store(MemFlagsData::trusted(), field, call, offset as i32);
        }
        self.call_rarely(Import::RunSlowCall { is_unary: matches!(function, Maths::Unary(_)), element }, call);
        self.builder.ins().stack_load(POINTER, machine_type(element), slot, 0)
    }
}

pub(super) struct Lane<'t, 'a> {
    scalars: &'t mut Scalars<'a>,
    element: ElementType,
    /// The whole function that is being inlined, which its rare arguments are passed to.
    function: Option<Maths>,
}

impl<'t, 'a> Lane<'t, 'a> {
    pub(super) fn new(scalars: &'t mut Scalars<'a>, element: ElementType) -> Self {
        Self { scalars, element, function: None }
    }

    pub(super) fn inlining(scalars: &'t mut Scalars<'a>, element: ElementType, function: Maths) -> Self {
        Self { scalars, element, function: Some(function) }
    }

    fn unsigned(&self) -> ElementType {
        if self.is_double() { ElementType::U64 } else { ElementType::U32 }
    }
}

macro_rules! binary_primitives {
    ($($name:ident => $op:ident),*) => {$(
        fn $name(&mut self, a: Val, b: Val) -> Val {
            self.scalars.binary(BinaryOp::$op, a, b)
        }
    )*};
}

impl Lanes for Lane<'_, '_> {
    type Float = Val;
    type Bits = Val;
    type Mask = Val;

    binary_primitives!(add => Add, sub => Subtract, mul => Multiply, div => Divide);
    binary_primitives!(and => And, xor => Xor, add_bits => Add, sub_bits => Subtract);

    fn is_double(&self) -> bool {
        self.element == ElementType::F64
    }

    fn constant(&mut self, value: f64) -> Val {
        self.scalars.values.constant(Scalar::from_float(self.element, value))
    }

    fn fma(&mut self, a: Val, b: Val, c: Val) -> Val {
        self.scalars.compute(self.element, Expr::Fma(a, b, c))
    }

    fn fnma(&mut self, a: Val, b: Val, c: Val) -> Val {
        let (a, b) = if self.scalars.values.as_constant(b).is_some() { (b, a) } else { (a, b) };
        let negated = self.scalars.unary(UnaryOp::Negate, a);
        self.fma(negated, b, c)
    }

    fn sqrt(&mut self, a: Val) -> Val {
        self.scalars.unary(UnaryOp::Sqrt, a)
    }

    fn abs(&mut self, a: Val) -> Val {
        self.scalars.unary(UnaryOp::Abs, a)
    }

    fn min(&mut self, a: Val, b: Val) -> Val {
        self.scalars.pick_by_order(a, b, false)
    }

    fn max(&mut self, a: Val, b: Val) -> Val {
        self.scalars.pick_by_order(a, b, true)
    }

    fn less(&mut self, a: Val, b: Val) -> Val {
        self.scalars.compare(Relation::Less, a, b)
    }

    fn equal(&mut self, a: Val, b: Val) -> Val {
        self.scalars.compare(Relation::Equal, a, b)
    }

    fn select(&mut self, mask: Val, yes: Val, no: Val) -> Val {
        self.scalars.select(mask, yes, no)
    }

    fn bits(&mut self, a: Val) -> Val {
        self.scalars.compute(self.unsigned(), Expr::Bitcast(a))
    }

    fn float(&mut self, a: Val) -> Val {
        self.scalars.compute(self.element, Expr::Bitcast(a))
    }

    fn integer(&mut self, value: u64) -> Val {
        self.scalars.values.integer(self.unsigned(), value.into())
    }

    fn shift_left(&mut self, a: Val, count: u32) -> Val {
        self.scalars.binary_with(BinaryOp::ShiftLeft, a, count.into())
    }

    fn shift_right(&mut self, a: Val, count: u32) -> Val {
        self.scalars.binary_with(BinaryOp::ShiftRightLogical, a, count.into())
    }

    fn escape(&mut self, usual: Val, value: Val, _: Fallback, arguments: [Val; 2]) -> Val {
        self.scalars.escape(usual, value, self.function.expect("only a whole function escapes"), arguments)
    }
}
