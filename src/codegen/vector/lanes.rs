//! Emits the maths functions inline.

use thunkrt_kernels::map::Operation;
use thunkrt_kernels::maths::{Fallback, Lanes};

use super::builder::{CodeBuilder, Group};
use super::ir::{Predicate, Primitive, Shift, Width};
use crate::ops::Signs;

pub(super) struct Inline<'a> {
    pub builder: &'a mut CodeBuilder,
    /// The function that is being emitted, on `f32` or `f64`.
    pub operation: Operation,
}

impl Inline<'_> {
    fn width(&self) -> Width {
        Width::of(self.operation.operand.size())
    }
}

macro_rules! primitives {
    ($($name:ident($($operand:ident),*) = $primitive:ident $(($argument:expr))?;)*) => {$(
        fn $name(&mut self, $($operand: Group),*) -> Group {
            self.builder.apply(Primitive::$primitive$(($argument))?, self.width(), [$($operand),*])
        }
    )*};
}

impl Lanes for Inline<'_> {
    type Float = Group;
    type Bits = Group;
    type Mask = Group;

    fn is_double(&self) -> bool {
        self.width() == Width::W64
    }

    primitives! {
        add(a, b) = Add;
        sub(a, b) = Subtract;
        mul(a, b) = Multiply;
        div(a, b) = Divide;
        fma(a, b, c) = MultiplyAdd(Signs::Add);
        fnma(a, b, c) = MultiplyAdd(Signs::SubtractFrom);
        sqrt(a) = Sqrt;
        min(a, b) = Lesser;
        max(a, b) = Greater;
        less(a, b) = Compare(Predicate::Less);
        equal(a, b) = Compare(Predicate::Equal);
        select(mask, yes, no) = Select;
        and(a, b) = And;
        xor(a, b) = Xor;
        add_bits(a, b) = IntegerAdd;
        sub_bits(a, b) = IntegerSubtract;
    }

    fn constant(&mut self, value: f64) -> Group {
        self.builder.splat_float(value, self.width())
    }

    fn abs(&mut self, a: Group) -> Group {
        self.builder.magnitude(self.width(), a)
    }

    fn bits(&mut self, a: Group) -> Group {
        a
    }

    fn float(&mut self, a: Group) -> Group {
        a
    }

    fn integer(&mut self, value: u64) -> Group {
        self.builder.splat(value, self.width())
    }

    fn shift_left(&mut self, a: Group, count: u32) -> Group {
        self.builder.shift(Shift::Left, self.width(), a, count.into())
    }

    fn shift_right(&mut self, a: Group, count: u32) -> Group {
        self.builder.shift(Shift::Right, self.width(), a, count.into())
    }

    /// The function's own kernel redoes the whole vector: it has the fallback, and the same bits in the other lanes.
    fn escape(&mut self, usual: Group, value: Group, _: Fallback, arguments: [Group; 2]) -> Group {
        self.builder.call(self.operation, &arguments, Some((usual, value)))
    }
}
