//! What the element-wise operations cost. These figures steer fusion, grouping, chunking and unrolling.
//!
//! To check a time, run `thunkrt bench --threads 1` on the op over 1,024 `f32`, and compare it with `tanh`.

use crate::ElementType;

/// The cost of one class of operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cost {
    /// About how many instructions it takes in scalar code.
    pub scalar_instructions: u64,
    /// About how many instructions the code for one vector has.
    pub vector_instructions: usize,
    /// Whether it runs on whole vectors of real numbers. If not, each element is a call.
    pub is_vectorised: bool,
    /// Whether it is better done again in each nest that needs its result than stored and loaded.
    pub is_worth_repeating: bool,
    /// The time for each `f32` of a long vector, with AVX2.
    picoseconds: u64,
}

/// The time of a call that computes one real element.
const CALL_PICOSECONDS: u64 = 10_000;

impl Cost {
    /// One basic instruction, such as an addition, a comparison or a selection.
    pub const TRIVIAL: Self = Self { is_worth_repeating: true, ..Self::SIMPLE };
    /// One instruction that fewer of a core's ports can run, such as a rounding or a shift.
    pub(super) const SIMPLE: Self = Self::vectorised(1, 1, 20);
    /// IEEE's maximum and minimum, which have to pass on NaN and order the zeros.
    pub(super) const EXTREMUM: Self = Self { vector_instructions: 3, ..Self::TRIVIAL };
    /// A few selections in scalar code, which are masks in a vector.
    pub(super) const SHORT: Self = Self::vectorised(4, 1, 20);
    pub(super) const DIVISION: Self = Self::vectorised(4, 6, 150);
    pub(super) const ROOT: Self = Self::vectorised(4, 6, 250);
    pub(super) const REMAINDER: Self = Self { vector_instructions: 6, picoseconds: 1500, ..Self::FUNCTION };
    /// A reduction of the argument, and a polynomial.
    pub(super) const FUNCTION: Self = Self::vectorised(24, 22, 450);
    /// The same with a division or a root.
    pub(super) const LONG_FUNCTION: Self = Self { picoseconds: 600, ..Self::FUNCTION };
    /// A logarithm of an expression that has a root or a division of its own.
    pub(super) const NESTED_FUNCTION: Self = Self { picoseconds: 1000, ..Self::FUNCTION };
    /// A series, a logarithm and a reflection.
    pub(super) const GAMMA: Self = Self { picoseconds: 2000, ..Self::FUNCTION };
    /// A logarithm in extra precision, and an exponential. Scalar code looks both up in tables.
    pub(super) const POWER: Self = Self { vector_instructions: 80, picoseconds: 1500, ..Self::FUNCTION };
    /// A function that only the scalar library has.
    pub(super) const SCALAR_FUNCTION: Self =
        Self { is_vectorised: false, picoseconds: CALL_PICOSECONDS, ..Self::FUNCTION };
    /// A little work on an element's bits, for which there is no vector code.
    pub const SCALAR_BITS: Self = Self { scalar_instructions: 4, ..Self::SCALAR_FUNCTION };

    const fn vectorised(scalar_instructions: u64, vector_instructions: usize, picoseconds: u64) -> Self {
        Self { scalar_instructions, vector_instructions, is_vectorised: true, is_worth_repeating: false, picoseconds }
    }

    /// Whether it is a function such as `exp`, which no CPU has an instruction for.
    pub fn is_maths_function(self) -> bool {
        self.scalar_instructions >= Self::FUNCTION.scalar_instructions
    }

    /// The time for each element of a long vector of results of this type. `overhead` is what the caller adds to each
    /// 32-bit lane of a vectorised operation.
    pub fn picoseconds(self, element: ElementType, overhead: u64) -> u64 {
        if !self.is_vectorised {
            return self.picoseconds;
        }
        if element.is_complex() && self.picoseconds > Self::SIMPLE.picoseconds {
            return 3 * CALL_PICOSECONDS;
        }
        // No vector instruction divides integers, so a quotient takes as long as a remainder.
        let cost = if self == Self::DIVISION && !element.is_float() { Self::REMAINDER } else { self };
        (cost.picoseconds + overhead) * element.size().div_ceil(4) as u64
    }
}
