//! The element-wise reductions of collectives.

#![forbid(unsafe_code)]

use thunkrt_kernels::Isa;
use thunkrt_kernels::map::Fold;

use crate::Error;
use crate::tensor::{BinaryOp, ElementType};

/// How a collective combines elements. Ranks are folded in ascending order, so the result is reproducible.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduction {
    /// The sum. Integers wrap, and for predicates it is "or".
    Sum,
    /// The product. Integers wrap, and for predicates it is "and".
    Product,
    /// The minimum, which is NaN if any element is. It does not take complex numbers.
    Minimum,
    /// The maximum, which is NaN if any element is. It does not take complex numbers.
    Maximum,
    /// The bitwise "and" of integers or predicates.
    And,
    /// The bitwise "or" of integers or predicates.
    Or,
    /// The bitwise "exclusive or" of integers or predicates.
    Xor,
}

/// The operation of each reduction.
const OPS: [(Reduction, BinaryOp); 7] = [
    (Reduction::Sum, BinaryOp::Add),
    (Reduction::Product, BinaryOp::Multiply),
    (Reduction::Minimum, BinaryOp::Minimum),
    (Reduction::Maximum, BinaryOp::Maximum),
    (Reduction::And, BinaryOp::And),
    (Reduction::Or, BinaryOp::Or),
    (Reduction::Xor, BinaryOp::Xor),
];

impl Reduction {
    pub(super) fn of_op(op: BinaryOp) -> Result<Self, Error> {
        match OPS.into_iter().find(|&(_, other)| other == op) {
            Some((reduction, _)) => Ok(reduction),
            None => Err(Error::thunk(format!("a collective cannot reduce with {op:?}"))),
        }
    }

    /// The kernel that combines elements of this type.
    pub(super) fn fold(self, element: ElementType) -> Result<Fold, Error> {
        let takes_element = match self {
            Self::Sum | Self::Product => true,
            Self::Minimum | Self::Maximum => !element.is_complex(),
            Self::And | Self::Or | Self::Xor => element.is_integer() || element == ElementType::Bool,
        };
        if !takes_element || element.is_small() {
            return Err(Error::thunk(format!("a collective cannot reduce {element} with {self:?}")));
        }
        let (_, op) = OPS.into_iter().find(|&(other, _)| other == self).expect("the table has every reduction");
        let isa = Isa::try_current().map_err(|error| Error::thunk(error.to_string()))?;
        Ok(Fold::new(op, element, isa))
    }
}
