//! Emits the maths functions inline.

#![forbid(unsafe_code)]

use thunkrt_kernels::map::Operation;
use thunkrt_kernels::maths::{Fallback, Lanes};

use super::instructions::*;
use super::ir::{CodeBuilder, Group};

pub(super) struct Inline<'a> {
    pub builder: &'a mut CodeBuilder,
    /// The function that is being emitted, on `f32` or `f64`.
    pub operation: Operation,
}

macro_rules! pairs {
    ($($name:ident($($operand:ident),*) = $pair:ident $(.with($immediate:expr))?;)*) => {$(
        fn $name(&mut self, $($operand: Group),*) -> Group {
            self.builder.apply(of($pair, self.is_double())$(.with($immediate))?, [$($operand),*])
        }
    )*};
}

impl Lanes for Inline<'_> {
    type Float = Group;
    type Bits = Group;
    type Mask = Group;

    fn is_double(&self) -> bool {
        self.operation.operand.size() == 8
    }

    pairs! {
        add(a, b) = ADD;
        sub(a, b) = SUB;
        mul(a, b) = MUL;
        div(a, b) = DIV;
        fma(a, b, c) = FMA;
        fnma(a, b, c) = FNMA;
        sqrt(a) = SQRT;
        min(a, b) = MIN;
        max(a, b) = MAX;
        less(a, b) = COMPARE.with(predicate::LESS);
        equal(a, b) = COMPARE.with(predicate::EQUAL);
        add_bits(a, b) = INTEGER_ADD;
        sub_bits(a, b) = INTEGER_SUB;
    }

    fn constant(&mut self, value: f64) -> Group {
        self.builder.splat_float(value, self.is_double())
    }

    fn abs(&mut self, a: Group) -> Group {
        self.builder.magnitude(a, self.is_double())
    }

    fn select(&mut self, mask: Group, yes: Group, no: Group) -> Group {
        self.builder.choose(mask, yes, no)
    }

    fn bits(&mut self, a: Group) -> Group {
        a
    }

    fn float(&mut self, a: Group) -> Group {
        a
    }

    fn integer(&mut self, value: u64) -> Group {
        self.builder.splat(value, self.is_double())
    }

    fn and(&mut self, a: Group, b: Group) -> Group {
        self.builder.apply(AND, [a, b])
    }

    fn xor(&mut self, a: Group, b: Group) -> Group {
        self.builder.apply(XOR, [a, b])
    }

    fn shift_left(&mut self, a: Group, count: u32) -> Group {
        self.builder.apply(of(LEFT, self.is_double()).with(count as u8), [a])
    }

    fn shift_right(&mut self, a: Group, count: u32) -> Group {
        self.builder.apply(of(RIGHT, self.is_double()).with(count as u8), [a])
    }

    /// The function's own kernel redoes the whole vector: it has the fallback, and the same bits in the other lanes.
    fn escape(&mut self, usual: Group, value: Group, _: Fallback, arguments: [Group; 2]) -> Group {
        self.builder.call(self.operation, &arguments, Some((usual, value)))
    }
}
