//! The one table of element-wise operations. Each means what StableHLO or CHLO says it does.
//!
//! A row gives an op's name, the types that it takes, the type that it gives, its [`Cost`], which also says whether it
//! is vectorised, and whether its result depends on the width of the type or only on the operands' values.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "the names are those of the specification")]

mod cost;
#[cfg(test)]
mod tests;

pub use cost::Cost;

use crate::ElementType;

macro_rules! ops {
    (pub enum $ops:ident {
        $($(#[$doc:meta])* $op:ident: $name:literal, $takes:ident, $gives:ident, $cost:ident, $meaning:ident;)*
    }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        pub enum $ops { $($(#[$doc])* $op,)* }

        impl $ops {
            /// Every op, in the order of their discriminants.
            pub const ALL: &[Self] = &[$(Self::$op),*];

            /// Its name in StableHLO or CHLO, without the dialect.
            pub fn name(self) -> &'static str {
                match self { $(Self::$op => $name,)* }
            }

            /// The op that has this name.
            pub fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$op),)*
                    _ => None,
                }
            }

            /// The type of the result, or `None` if the op does not take operands of this type.
            pub fn result_type(self, operand: ElementType) -> Option<ElementType> {
                let (takes, gives) = match self { $(Self::$op => ($takes, Gives::$gives),)* };
                if takes(operand) { gives.result_type(operand) } else { None }
            }

            /// What it costs on real floats, or on integers if it takes only those.
            pub fn cost(self) -> Cost {
                match self { $(Self::$op => Cost::$cost,)* }
            }

            /// Whether computing it in a wider type and narrowing the result could give another answer.
            pub fn depends_on_width(self) -> bool {
                let meaning = match self { $(Self::$op => Meaning::$meaning,)* };
                meaning == Meaning::ByWidth
            }
        }
    };
}

ops! {
    pub enum UnaryOp {
        Abs:               "abs",                   NUMBERS,    RealPart,  TRIVIAL,         ByValue;
        Acos:              "acos",                  FRACTIONAL, Same,      LONG_FUNCTION,   ByValue;
        Acosh:             "acosh",                 FRACTIONAL, Same,      NESTED_FUNCTION, ByValue;
        Asin:              "asin",                  FRACTIONAL, Same,      LONG_FUNCTION,   ByValue;
        Asinh:             "asinh",                 FRACTIONAL, Same,      NESTED_FUNCTION, ByValue;
        Atan:              "atan",                  FRACTIONAL, Same,      LONG_FUNCTION,   ByValue;
        Atanh:             "atanh",                 FRACTIONAL, Same,      NESTED_FUNCTION, ByValue;
        BesselI1e:         "bessel_i1e",            FLOATS,     Same,      SCALAR_FUNCTION, ByValue;
        Cbrt:              "cbrt",                  FRACTIONAL, Same,      SCALAR_FUNCTION, ByValue;
        Ceil:              "ceil",                  FLOATS,     Same,      SIMPLE,          ByValue;
        Cos:               "cosine",                FRACTIONAL, Same,      FUNCTION,        ByValue;
        Cosh:              "cosh",                  FRACTIONAL, Same,      LONG_FUNCTION,   ByValue;
        CountLeadingZeros: "count_leading_zeros",   INTEGERS,   Same,      SCALAR_BITS,     ByWidth;
        Digamma:           "digamma",               FLOATS,     Same,      GAMMA,           ByValue;
        Erf:               "erf",                   FLOATS,     Same,      FUNCTION,        ByValue;
        ErfInv:            "erf_inv",               FLOATS,     Same,      FUNCTION,        ByValue;
        Erfc:              "erfc",                  FLOATS,     Same,      FUNCTION,        ByValue;
        Exp:               "exponential",           FRACTIONAL, Same,      FUNCTION,        ByValue;
        Expm1:             "exponential_minus_one", FRACTIONAL, Same,      FUNCTION,        ByValue;
        Floor:             "floor",                 FLOATS,     Same,      SIMPLE,          ByValue;
        Imag:              "imag",                  FRACTIONAL, RealPart,  SIMPLE,          ByValue;
        IsFinite:          "is_finite",             FLOATS,     Predicate, SIMPLE,          ByValue;
        Lgamma:            "lgamma",                FLOATS,     Same,      GAMMA,           ByValue;
        Log:               "log",                   FRACTIONAL, Same,      FUNCTION,        ByValue;
        Log1p:             "log_plus_one",          FRACTIONAL, Same,      FUNCTION,        ByValue;
        Log2:              "log2",                  FRACTIONAL, Same,      FUNCTION,        ByValue;
        Logistic:          "logistic",              FRACTIONAL, Same,      FUNCTION,        ByValue;
        Negate:            "negate",                NUMBERS,    Same,      TRIVIAL,         ByValue;
        Not:               "not",                   BITS,       Same,      TRIVIAL,         ByValue;
        PopCount:          "popcnt",                INTEGERS,   Same,      SCALAR_BITS,     ByWidth;
        Real:              "real",                  FRACTIONAL, RealPart,  SIMPLE,          ByValue;
        RoundAway:         "round_nearest_afz",     FLOATS,     Same,      SHORT,           ByValue;
        RoundEven:         "round_nearest_even",    FLOATS,     Same,      SIMPLE,          ByValue;
        Rsqrt:             "rsqrt",                 FRACTIONAL, Same,      ROOT,            ByValue;
        Sign:              "sign",                  NUMBERS,    Same,      SHORT,           ByValue;
        Sin:               "sine",                  FRACTIONAL, Same,      FUNCTION,        ByValue;
        Sinh:              "sinh",                  FRACTIONAL, Same,      LONG_FUNCTION,   ByValue;
        Sqrt:              "sqrt",                  FRACTIONAL, Same,      ROOT,            ByValue;
        Tan:               "tan",                   FRACTIONAL, Same,      LONG_FUNCTION,   ByValue;
        Tanh:              "tanh",                  FRACTIONAL, Same,      FUNCTION,        ByValue;
    }
}

ops! {
    pub enum BinaryOp {
        Add:                  "add",                    ANY,        Same, TRIVIAL,         ByValue;
        And:                  "and",                    BITS,       Same, TRIVIAL,         ByValue;
        Atan2:                "atan2",                  FRACTIONAL, Same, LONG_FUNCTION,   ByValue;
        Complex:              "complex",                FLOATS,     Pair, SIMPLE,          ByValue;
        Divide:               "divide",                 NUMBERS,    Same, DIVISION,        ByValue;
        Maximum:              "maximum",                ANY,        Same, EXTREMUM,        ByValue;
        Minimum:              "minimum",                ANY,        Same, EXTREMUM,        ByValue;
        Multiply:             "multiply",               ANY,        Same, TRIVIAL,         ByValue;
        /// The upper half of the double-width product.
        MultiplyHigh:         "mulhi",                  INTEGERS,   Same, SIMPLE,          ByWidth;
        NextAfter:            "next_after",             FLOATS,     Same, SCALAR_BITS,     ByWidth;
        Or:                   "or",                     BITS,       Same, TRIVIAL,         ByValue;
        Polygamma:            "polygamma",              FLOATS,     Same, SCALAR_FUNCTION, ByValue;
        Power:                "power",                  NUMBERS,    Same, POWER,           ByValue;
        Remainder:            "remainder",              REALS,      Same, REMAINDER,       ByValue;
        ShiftLeft:            "shift_left",             INTEGERS,   Same, SIMPLE,          ByValue;
        ShiftRightArithmetic: "shift_right_arithmetic", INTEGERS,   Same, SIMPLE,          ByWidth;
        ShiftRightLogical:    "shift_right_logical",    INTEGERS,   Same, SIMPLE,          ByWidth;
        Subtract:             "subtract",               NUMBERS,    Same, TRIVIAL,         ByValue;
        Xor:                  "xor",                    BITS,       Same, TRIVIAL,         ByValue;
        Zeta:                 "zeta",                   FLOATS,     Same, SCALAR_FUNCTION, ByValue;
    }
}

impl BinaryOp {
    /// Whether the operation is associative and commutative, rounding aside, so that it can reduce in any order.
    pub fn is_reduction(self) -> bool {
        use BinaryOp::*;
        matches!(self, Add | And | Maximum | Minimum | Multiply | Or | Xor)
    }
}

/// A set of types that an op can take.
type Takes = fn(ElementType) -> bool;

const ANY: Takes = |_| true;
const NUMBERS: Takes = |element| REALS(element) || element.is_complex();
const REALS: Takes = |element| element.is_integer() || element.is_float();
const FRACTIONAL: Takes = |element| element.is_float() || element.is_complex();
const FLOATS: Takes = ElementType::is_float;
const INTEGERS: Takes = ElementType::is_integer;
const BITS: Takes = |element| element.is_integer() || element == ElementType::Bool;

/// How the type of the result follows from that of the operands.
#[derive(Clone, Copy)]
enum Gives {
    Same,
    /// The type of a complex operand's parts, and otherwise the same.
    RealPart,
    Predicate,
    /// The complex type that has the operands as its parts, if there is one.
    Pair,
}

impl Gives {
    fn result_type(self, operand: ElementType) -> Option<ElementType> {
        match self {
            Self::Same => Some(operand),
            Self::RealPart => Some(operand.real()),
            Self::Predicate => Some(ElementType::Bool),
            Self::Pair => ElementType::ALL.iter().copied().find(|pair| pair.is_complex() && pair.real() == operand),
        }
    }
}

/// What an op's result is a function of.
#[derive(PartialEq)]
enum Meaning {
    /// The operands' values alone, up to rounding or wrapping the result.
    ByValue,
    /// Also how many bits the type has.
    ByWidth,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Relation {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Relation {
    /// Every relation, in the order of their discriminants.
    pub const ALL: &[Self] =
        &[Self::Equal, Self::NotEqual, Self::Less, Self::LessOrEqual, Self::Greater, Self::GreaterOrEqual];
}

/// A comparison. Complex numbers are ordered by their real parts, then by their imaginary parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Comparison {
    pub relation: Relation,
    /// Orders floats as −NaN < −∞ < … < −0 < +0 < … < +∞ < +NaN. It makes no difference to other types.
    pub total_order: bool,
}
