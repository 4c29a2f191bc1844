//! Element-wise arithmetic, written as a formula: `emitter.compute(x * (x + 3.0).at_least(0.0))`.
//!
//! Operands are broadcast against each other as NumPy does, and a number takes the type of the value beside it.

use super::Result;
use crate::diagnostic::Diagnostic;
use crate::ir::{Emitter, Value, ensure};
use crate::tensor::{BinaryOp, Dims, ElementType, Relation, Scalar, UnaryOp};

#[derive(Clone)]
pub(crate) enum Formula {
    Value(Value),
    Float(f64),
    Integer(i128),
    Unary(UnaryOp, Box<Self>),
    Binary(BinaryOp, Box<[Self; 2]>),
    Compare(Relation, Box<[Self; 2]>),
    Select(Box<[Self; 3]>),
    Convert(ElementType, Box<Self>),
}

/// A value, a number or a formula.
pub(crate) trait Term: Sized {
    fn formula(self) -> Formula;

    fn apply(self, op: UnaryOp) -> Formula {
        Formula::Unary(op, Box::new(self.formula()))
    }

    fn combine(self, op: BinaryOp, other: impl Term) -> Formula {
        Formula::Binary(op, Box::new([self.formula(), other.formula()]))
    }

    fn is(self, relation: Relation, other: impl Term) -> Formula {
        Formula::Compare(relation, Box::new([self.formula(), other.formula()]))
    }

    /// Takes `self` as a predicate.
    fn choose(self, on_true: impl Term, on_false: impl Term) -> Formula {
        Formula::Select(Box::new([self.formula(), on_true.formula(), on_false.formula()]))
    }

    fn to(self, element: ElementType) -> Formula {
        Formula::Convert(element, Box::new(self.formula()))
    }

    fn at_least(self, low: impl Term) -> Formula {
        self.combine(BinaryOp::Maximum, low)
    }

    fn at_most(self, high: impl Term) -> Formula {
        self.combine(BinaryOp::Minimum, high)
    }

    fn below(self, other: impl Term) -> Formula {
        self.is(Relation::Less, other)
    }

    fn above(self, other: impl Term) -> Formula {
        self.is(Relation::Greater, other)
    }

    fn equals(self, other: impl Term) -> Formula {
        self.is(Relation::Equal, other)
    }

    fn differs(self, other: impl Term) -> Formula {
        self.is(Relation::NotEqual, other)
    }
}

impl Term for Formula {
    fn formula(self) -> Formula {
        self
    }
}

impl Term for Value {
    fn formula(self) -> Formula {
        Formula::Value(self)
    }
}

impl Term for f64 {
    fn formula(self) -> Formula {
        Formula::Float(self)
    }
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Term for $integer {
            fn formula(self) -> Formula {
                Formula::Integer(self as i128)
            }
        }
    )*};
}
integers!(i32, i64, usize);

macro_rules! operators {
    ($($name:ident $method:ident $op:ident),*) => {$(
        operators!(@one Value, $name $method $op);
        operators!(@one Formula, $name $method $op);
    )*};
    (@one $left:ty, $name:ident $method:ident $op:ident) => {
        impl<T: Term> std::ops::$name<T> for $left {
            type Output = Formula;

            fn $method(self, other: T) -> Formula {
                self.combine(BinaryOp::$op, other)
            }
        }
    };
}
operators!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide, Rem rem Remainder);
operators!(BitAnd bitand And, BitOr bitor Or, Shl shl ShiftLeft, Shr shr ShiftRightLogical);

/// `1 - x`.
pub(crate) fn complement(x: impl Term) -> Formula {
    Formula::Integer(1) - x
}

/// The dimensions to which NumPy broadcasts two operands.
pub(crate) fn common_dims(a: &[usize], b: &[usize]) -> Result<Dims> {
    let (long, short) = if a.len() < b.len() { (b, a) } else { (a, b) };
    let mut dims = Dims::from_slice(long);
    for (len, &other) in dims.iter_mut().rev().zip(short.iter().rev()) {
        ensure!(*len == other || *len == 1 || other == 1, "the shapes {a:?} and {b:?} cannot be broadcast together");
        if *len == 1 {
            *len = other;
        }
    }
    Ok(dims)
}

impl Emitter {
    pub(crate) fn compute(&mut self, term: impl Term) -> Result<Value> {
        self.compute_formula(term.formula())
    }

    fn compute_formula(&mut self, formula: Formula) -> Result<Value> {
        Ok(match formula {
            Formula::Value(value) => value,
            Formula::Float(_) | Formula::Integer(_) => return Err(Diagnostic::new("a number alone has no type")),
            Formula::Unary(op, x) => {
                let x = self.compute_formula(*x)?;
                self.unary(op, x)
            }
            Formula::Binary(op, operands) => {
                let [a, b] = self.alike(*operands)?;
                self.binary(op, a, b)
            }
            Formula::Compare(relation, operands) => {
                let [a, b] = self.alike(*operands)?;
                self.compare(relation, a, b)
            }
            Formula::Select(operands) => {
                let [predicate, on_true, on_false] = self.alike(*operands)?;
                self.select(predicate, on_true, on_false)
            }
            Formula::Convert(element, x) => {
                let x = self.typed(*x, element, &[])?;
                self.convert(x, element)
            }
        })
    }

    /// Computes a formula. A number gets this type and these dimensions.
    fn typed(&mut self, formula: Formula, element: ElementType, dims: &[usize]) -> Result<Value> {
        match formula {
            Formula::Float(number) => self.splat(Scalar::from_float(element, number), dims),
            Formula::Integer(number) => self.splat(Scalar::from_integer(element, number), dims),
            other => self.compute_formula(other),
        }
    }

    /// Computes operands and gives them one shape. Numbers take the type of the last operand that has one.
    fn alike<const N: usize>(&mut self, mut operands: [Formula; N]) -> Result<[Value; N]> {
        let (mut dims, mut element) = (Dims::new(), ElementType::F64);
        for operand in operands.iter_mut().filter(|x| !matches!(x, Formula::Float(_) | Formula::Integer(_))) {
            let value = self.compute_formula(std::mem::replace(operand, Formula::Integer(0)))?;
            (dims, element) = (common_dims(&dims, self.shape(value).dims())?, self.element(value));
            *operand = Formula::Value(value);
        }
        let mut values = [Value(0); N];
        for (value, operand) in values.iter_mut().zip(operands) {
            let operand = self.typed(operand, element, &dims)?;
            *value = self.expand(operand, &dims)?;
        }
        Ok(values)
    }
}
