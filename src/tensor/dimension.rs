//! The length of an axis before a program's shapes are fixed.

use std::fmt;

use super::ElementType;

/// The length of one axis, as a program declares it. It displays as its number, its name or `?`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dimension {
    /// The program states it.
    Fixed(usize),
    /// It has a name, such as `batch`, or a formula, such as `2*batch`. Axes with the same name have the same length.
    Named(String),
    /// It is open and has no name, so only the shape of its input can give it.
    Unknown,
}

impl Dimension {
    /// Whether a tensor of these dimensions has the rank and the fixed lengths that are `declared`.
    pub(crate) fn admit(declared: &[Self], dims: &[usize]) -> bool {
        let fits = |(dimension, &len): (&Self, &usize)| dimension.fixed().is_none_or(|fixed| fixed == len);
        declared.len() == dims.len() && declared.iter().zip(dims).all(fits)
    }

    pub(crate) fn fixed(&self) -> Option<usize> {
        if let Self::Fixed(len) = *self { Some(len) } else { None }
    }
}

impl fmt::Display for Dimension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(len) => len.fmt(f),
            Self::Named(name) => name.fmt(f),
            Self::Unknown => f.write_str("?"),
        }
    }
}

/// Writes a shape that may be open, such as `f32[batch,3]`, or `f32[...]` if not even its rank is known.
pub(crate) fn write_open_shape(
    f: &mut fmt::Formatter<'_>,
    element: ElementType,
    dims: Option<&[Dimension]>,
) -> fmt::Result {
    match dims {
        Some(dims) => write!(f, "{element}[{}]", dims.iter().map(Dimension::to_string).collect::<Vec<_>>().join(",")),
        None => write!(f, "{element}[...]"),
    }
}
