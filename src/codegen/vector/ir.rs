//! The ops of the vector IR. Every target gives each the same bits, the payloads of NaNs aside.

use super::program::{Address, Instructions, Op, Program, Value};
use crate::ops::Signs;

/// Every target's vectors are made of segments of this many bytes, within which moving data is cheapest.
pub(in crate::codegen) const SEGMENT: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::codegen) struct Neutral;

impl Instructions for Neutral {
    type Compute = (Primitive, Width);
    type Load = Load;
    type Store = Store;
}

pub(in crate::codegen) type VectorCode = Program<Neutral>;

/// A mask is true or false in each lane. How it is held is up to the target, so it has ops of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type {
    Data,
    Mask,
}

/// The size of the numbers that a primitive works on. If a lane is wider, only its first number counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(in crate::codegen) enum Width {
    W8,
    W16,
    W32,
    W64,
}

impl Width {
    pub(in crate::codegen) fn of(bytes: usize) -> Self {
        [Self::W8, Self::W16, Self::W32, Self::W64][bytes.ilog2() as usize]
    }

    pub(in crate::codegen) fn bytes(self) -> usize {
        1 << self as usize
    }

    pub(in crate::codegen) fn bits(self) -> u8 {
        8 << self as u8
    }

    pub(in crate::codegen) fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::codegen) enum Primitive {
    Add,
    Subtract,
    Multiply,
    Divide,
    Sqrt,
    MultiplyAdd(Signs),
    Round(Rounding),
    /// `if a < b { a } else { b }`
    Lesser,
    /// `if a > b { a } else { b }`
    Greater,
    /// IEEE's minimum and maximum: a NaN wins, and +0 is above −0.
    Minimum,
    Maximum,
    Compare(Predicate),

    IntegerAdd,
    IntegerSubtract,
    /// Of at least 16 bits, as all shifts are.
    IntegerMultiply,
    IntegerMinimum {
        signed: bool,
    },
    IntegerMaximum {
        signed: bool,
    },
    IntegerEqual,
    SignedGreater,
    /// By fewer bits than the width.
    Shift(Shift, u8),
    /// By each number of the second operand, of 32 or 64 bits. One of the width or more shifts every bit out.
    ShiftEach(Shift),
    And,
    Or,
    Xor,

    /// A constant mask, which ignores its operand.
    Truth(bool),
    MaskAnd,
    MaskOr,
    MaskXor,
    /// All ones in the lanes where a mask is true, and zeros elsewhere.
    MaskBits,
    /// The second operand where the first is true, and else the third.
    Select,

    /// The result is in the low bits of the operand's lane, and its other bits are arbitrary.
    Convert(Conversion),

    /// The second operand in each number whose bit is set here, and else the first.
    Blend(u16),
    /// Each group of this many bytes takes the place of the one before, in the pair of groups that starts the vector.
    /// The rest of the result is arbitrary.
    MoveDown(u8),
    /// In each segment, numbers of the two operands in turn: from its first half, or from its second if `high`.
    Interleave {
        high: bool,
    },
    /// The same over the whole vector.
    Zip {
        high: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::codegen) enum Rounding {
    NearestEven,
    Down,
    Up,
    ToZero,
}

/// Only `NotEqual` and `Unordered` hold for a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::codegen) enum Predicate {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Unordered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::codegen) enum Shift {
    Left,
    Right,
    SignedRight,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::codegen) enum Conversion {
    I32ToF32,
    /// Towards zero. The result is arbitrary if it does not fit.
    F32ToI32,
    F32ToF64,
    F64ToF32,
    F16ToF32,
    F32ToF16,
}

/// The elements in memory that belong to the first lanes of a vector. Each is in the low bytes of its lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::codegen) struct Layout {
    pub size: u8,
    pub count: u8,
    /// From one lane to the next, in elements.
    pub stride: i32,
    /// Whether the dynamic part of the address differs between lanes.
    pub scattered: bool,
    /// If the dynamic part is all that differs and is known to be small: how many elements it can reach, from 0.
    pub table: Option<u8>,
}

impl Layout {
    /// The address of one lane's element, from that of lane 0, where lanes have `width` bytes.
    pub(in crate::codegen) fn address_of(&self, first: Address, lane: usize, width: usize) -> Address {
        let mut address = first.plus(lane as i32 * self.stride * i32::from(self.size));
        if let Some((offset, _)) = address.dynamic.as_mut().filter(|_| self.scattered) {
            offset.byte = (lane * width) as u8;
        }
        address
    }

    /// That of a single element.
    pub(super) fn of_one(self) -> Self {
        Self { count: 1, stride: 0, scattered: false, table: None, ..self }
    }

    /// Whether every lane has the same element.
    pub(in crate::codegen) fn is_uniform(&self) -> bool {
        self.count == 1 || (self.stride == 0 && !self.scattered)
    }

    /// How many elements there are from the lowest to the highest, and how far the lowest is from that of lane 0.
    pub(in crate::codegen) fn span(&self) -> (usize, i32) {
        let reach = self.stride * (i32::from(self.count) - 1);
        (reach.unsigned_abs() as usize + 1, reach.min(0))
    }
}

/// Cuts some bytes into the fewest pieces whose sizes are powers of two, each with its start, which is a multiple of it.
pub(in crate::codegen) fn pieces(bytes: usize) -> impl Iterator<Item = (usize, usize)> {
    let sizes = (0..=bytes.ilog2()).rev().map(|level| 1 << level).filter(move |size| bytes & size != 0);
    sizes.map(move |size| (bytes & !(2 * size - 1), size))
}

/// No load touches a byte outside the range of its elements, or of its table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::codegen) enum Load {
    /// If the layout is uniform, every lane has the element. If it `follows_stores`, it shares nothing with an earlier load.
    Elements { layout: Layout, follows_stores: bool },
    /// The same bytes in every segment.
    Segment,
}

/// A store touches nothing but its elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::codegen) enum Store {
    Elements(Layout),
    /// With the segment's number.
    Segment(u8),
}

impl VectorCode {
    pub(super) fn type_of(&self, mut value: Value) -> Type {
        use Primitive::*;
        loop {
            value = match self.op(value) {
                Op::Compute((Compare(_) | IntegerEqual | SignedGreater, _), _) => return Type::Mask,
                Op::Compute((Truth(_) | MaskAnd | MaskOr | MaskXor, _), _) => return Type::Mask,
                Op::Compute((Select | Blend(_) | MoveDown(_), _), [_, moved, _]) => moved,
                Op::Repeat(lane) => lane.value,
                Op::Carried => {
                    let mut all = self.loops.iter().flat_map(|each| &each.carried);
                    all.find(|one| [one.current, one.result].contains(&value)).expect("a loop defines it").initial
                }
                _ => return Type::Data,
            };
        }
    }

    /// Whether the operands have the types that the primitive takes.
    pub(super) fn accepts(&self, primitive: Primitive, operands: &[Value]) -> bool {
        let all = |operands: &[Value], wanted| operands.iter().all(|&operand| self.type_of(operand) == wanted);
        match primitive {
            Primitive::MaskAnd | Primitive::MaskOr | Primitive::MaskXor | Primitive::MaskBits => {
                all(operands, Type::Mask)
            }
            Primitive::Select => all(&operands[..1], Type::Mask) && all(&operands[2..], self.type_of(operands[1])),
            Primitive::Blend(_) | Primitive::MoveDown(_) => all(&operands[1..], self.type_of(operands[0])),
            _ => all(operands, Type::Data),
        }
    }
}
