//! Inlines the maths functions, from the source that the vector kernels are made from and with the same bits.

use std::mem::offset_of;

use cranelift_codegen::ir::{InstBuilder, MemFlagsData, StackSlotData, StackSlotKind};
use thunkrt_kernels::maths::{self, Binary, Fallback, Lanes};

use super::Scalars;
use super::arithmetic::machine_type;
use super::values::Val;
use crate::codegen::cranelift::POINTER;
use crate::plan::{Expr, Node};
use crate::tensor::{BinaryOp, ElementType, Relation, Scalar, UnaryOp};

/// Further functions that run only once are called: a call is compiled many times faster.
const MAX_INLINED_OUTSIDE_LOOPS: usize = 32;

/// A call of a function's slow path. Both floats start on multiples of 8 bytes, whatever their type.
#[repr(C)]
struct SlowCall<T> {
    /// The first argument, then the result.
    value: T,
    function: Binary<T>,
    other: T,
}

extern "C" fn make_slow_call<T: Copy>(call: &mut SlowCall<T>) {
    call.value = (call.function)(call.value, call.other);
}

impl Scalars<'_> {
    pub(super) fn inline_maths(&mut self, node: &Node) -> Option<Val> {
        let is_inlined = self.fuses
            && node.element.is_float()
            && (self.loop_depth > 0 || self.inlined_outside_loops < MAX_INLINED_OUTSIDE_LOOPS);
        let lane = &mut Lane::new(self, node.element);
        let inlined = match node.expr {
            Expr::Unary(UnaryOp::Rsqrt, x) => {
                let (one, root) = (lane.constant(1.0), lane.sqrt(x));
                return Some(lane.div(one, root));
            }
            Expr::Unary(op, x) if is_inlined => maths::inline_unary(lane, op, x),
            Expr::Binary(BinaryOp::Power, x, y) if is_inlined => self.inline_power(x, y),
            Expr::Binary(BinaryOp::Remainder, a, b) if is_inlined => self.float_remainder(a, b),
            Expr::Binary(op, a, b) if is_inlined => maths::inline_binary(lane, op, a, b),
            _ => None,
        };
        self.inlined_outside_loops += usize::from(inlined.is_some() && self.loop_depth == 0);
        inlined
    }
}

pub(super) struct Lane<'t, 'a> {
    scalars: &'t mut Scalars<'a>,
    element: ElementType,
}

impl<'t, 'a> Lane<'t, 'a> {
    pub(super) fn new(scalars: &'t mut Scalars<'a>, element: ElementType) -> Self {
        Self { scalars, element }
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

    fn escape(&mut self, usual: Val, value: Val, fallback: Fallback, [a, b]: [Val; 2]) -> Val {
        let (function, caller) = match self.is_double() {
            true => (fallback.double as *const (), make_slow_call::<f64> as *const ()),
            false => (fallback.single as *const (), make_slow_call::<f32> as *const ()),
        };
        let (float, scalars) = (machine_type(self.element), &mut *self.scalars);
        let [slow, after] = [(); 2].map(|()| scalars.builder.create_block());
        let result = scalars.builder.append_block_param(after, float);
        let (usual, value) = (scalars.operand(usual), scalars.operand(value));
        scalars.builder.ins().brif(usual, after, &[value.into()], slow, &[]);

        scalars.builder.switch_to_block(slow);
        scalars.builder.set_cold_block(slow);
        let space = StackSlotData::new(StackSlotKind::ExplicitSlot, size_of::<SlowCall<f64>>() as u32, 3);
        let slot = *scalars.slow_call.get_or_insert_with(|| scalars.builder.create_sized_stack_slot(space));
        let call = scalars.builder.ins().stack_addr(POINTER, slot, 0);
        let fields = [
            (scalars.operand(a), offset_of!(SlowCall<f64>, value)),
            (scalars.address_of(function), offset_of!(SlowCall<f64>, function)),
            (scalars.operand(b), offset_of!(SlowCall<f64>, other)),
        ];
        for (field, offset) in fields {
            scalars.builder.ins().store(MemFlagsData::trusted(), field, call, offset as i32);
        }
        scalars.call_rarely(caller, call);
        let exact = scalars.builder.ins().stack_load(POINTER, float, slot, 0);
        scalars.builder.ins().jump(after, &[exact.into()]);
        scalars.builder.switch_to_block(after);
        scalars.values.computed(result, self.element)
    }
}
