//! The scalar operations that maps and reductions apply. Each means what StableHLO or CHLO says it does.

#![allow(missing_docs, reason = "the names are those of the specification")]

use crate::ElementType;

/// Declares an enum with a list of its variants.
macro_rules! listed {
    (pub enum $name:ident { $($(#[$doc:meta])* $variant:ident,)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($(#[$doc])* $variant,)* }

        impl $name {
            /// Every variant, in the order of their discriminants.
            pub const ALL: &[Self] = &[$(Self::$variant),*];
        }
    };
}

listed! {
    pub enum UnaryOp {
        Abs,
        Acos,
        Acosh,
        Asin,
        Asinh,
        Atan,
        Atanh,
        BesselI1e,
        Cbrt,
        Ceil,
        Cos,
        Cosh,
        CountLeadingZeros,
        Digamma,
        Erf,
        ErfInv,
        Erfc,
        Exp,
        Expm1,
        Floor,
        Imag,
        IsFinite,
        Lgamma,
        Log,
        Log1p,
        Logistic,
        Negate,
        Not,
        PopCount,
        Real,
        RoundAway,
        RoundEven,
        Rsqrt,
        Sign,
        Sin,
        Sinh,
        Sqrt,
        Tan,
        Tanh,
        Log2,
    }
}

impl UnaryOp {
    /// The type of the result, or `None` if the operation does not take `operand`.
    pub fn result_type(self, operand: ElementType) -> Option<ElementType> {
        use UnaryOp::*;
        let (integer, float, complex) = (operand.is_integer(), operand.is_float(), operand.is_complex());
        match self {
            Abs => (integer || float || complex).then_some(operand.real()),
            Negate | Sign => (integer || float || complex).then_some(operand),
            Real | Imag => (float || complex).then_some(operand.real()),
            IsFinite => float.then_some(ElementType::Bool),
            Not => (integer || operand == ElementType::Bool).then_some(operand),
            CountLeadingZeros | PopCount => integer.then_some(operand),
            BesselI1e | Ceil | Digamma | Erf | ErfInv | Erfc | Floor | Lgamma | RoundAway | RoundEven => {
                float.then_some(operand)
            }
            Acos | Acosh | Asin | Asinh | Atan | Atanh | Cbrt | Cos | Cosh | Exp | Expm1 | Log | Log1p | Log2
            | Logistic | Rsqrt | Sin | Sinh | Sqrt | Tan | Tanh => (float || complex).then_some(operand),
        }
    }
}

listed! {
    pub enum BinaryOp {
        Add,
        And,
        Atan2,
        Complex,
        Divide,
        Maximum,
        Minimum,
        Multiply,
        /// The upper half of the double-width product.
        MultiplyHigh,
        NextAfter,
        Or,
        Polygamma,
        Power,
        Remainder,
        ShiftLeft,
        ShiftRightArithmetic,
        ShiftRightLogical,
        Subtract,
        Xor,
        Zeta,
    }
}

impl BinaryOp {
    /// The type of the result, or `None` if the operation does not take two operands of type `operands`.
    pub fn result_type(self, operands: ElementType) -> Option<ElementType> {
        use BinaryOp::*;
        let (integer, float, boolean) = (operands.is_integer(), operands.is_float(), operands == ElementType::Bool);
        match self {
            Add | Maximum | Minimum | Multiply => Some(operands),
            Subtract | Divide | Power => (!boolean).then_some(operands),
            Remainder => (integer || float).then_some(operands),
            And | Or | Xor => (integer || boolean).then_some(operands),
            MultiplyHigh | ShiftLeft | ShiftRightArithmetic | ShiftRightLogical => integer.then_some(operands),
            Atan2 => (float || operands.is_complex()).then_some(operands),
            NextAfter | Polygamma | Zeta => float.then_some(operands),
            Complex => match operands {
                ElementType::F32 => Some(ElementType::C64),
                ElementType::F64 => Some(ElementType::C128),
                _ => None,
            },
        }
    }

    /// Whether the operation is associative and commutative, rounding aside, so that it can reduce in any order.
    pub fn is_reduction(self) -> bool {
        use BinaryOp::*;
        matches!(self, Add | And | Maximum | Minimum | Multiply | Or | Xor)
    }
}

listed! {
    pub enum Relation {
        Equal,
        NotEqual,
        Less,
        LessOrEqual,
        Greater,
        GreaterOrEqual,
    }
}

/// A comparison. Complex numbers are ordered by their real parts, then by their imaginary parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Comparison {
    pub relation: Relation,
    /// Orders floats as −NaN < −∞ < … < −0 < +0 < … < +∞ < +NaN. It makes no difference to other types.
    pub total_order: bool,
}
