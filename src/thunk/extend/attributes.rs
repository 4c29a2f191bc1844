//! The constants that a custom call's handler is given.

#![forbid(unsafe_code)]

use crate::ops;
use crate::sched::RunError;
use crate::tensor::Scalar;
use crate::thunk::views::invalid;

/// A constant of a custom call. Rust's booleans, `i64`, `f64` and strings convert into one.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Attribute {
    /// A predicate.
    Bool(bool),
    /// An integer of any width.
    Integer(i64),
    /// A floating-point number of any width.
    Float(f64),
    /// A string, or opaque bytes.
    Bytes(Vec<u8>),
    /// A list.
    Array(Vec<Attribute>),
    /// Nested attributes.
    Dictionary(Attributes),
}

impl Attribute {
    fn of_plan(attribute: &ops::Attribute) -> Self {
        match attribute {
            ops::Attribute::Bool(value) => Self::Bool(*value),
            ops::Attribute::Integer(value) => Self::Integer(*value),
            ops::Attribute::Float(bits) => Self::Float(f64::from_bits(*bits)),
            ops::Attribute::Bytes(bytes) => Self::Bytes(bytes.clone()),
            ops::Attribute::Array(items) => Self::Array(items.iter().map(Self::of_plan).collect()),
            ops::Attribute::Dictionary(entries) => Self::Dictionary(Attributes::of_plan(entries)),
            ops::Attribute::Number { element, bits } => Self::of_scalar(Scalar::from_bits(*element, (*bits).into())),
            ops::Attribute::Numbers { element, bytes } => {
                let scalars = bytes.chunks_exact(element.size()).map(|bytes| Scalar::from_bytes(*element, bytes));
                Self::Array(scalars.map(Self::of_scalar).collect())
            }
        }
    }

    fn of_scalar(scalar: Scalar) -> Self {
        match scalar.integer() {
            Some(value) => Self::Integer(value as i64),
            None => Self::Float(scalar.float().unwrap_or(f64::NAN)),
        }
    }

    fn to_plan(&self) -> ops::Attribute {
        match self {
            Self::Bool(value) => ops::Attribute::Bool(*value),
            Self::Integer(value) => ops::Attribute::Integer(*value),
            Self::Float(value) => ops::Attribute::Float(value.to_bits()),
            Self::Bytes(bytes) => ops::Attribute::Bytes(bytes.clone()),
            Self::Array(items) => ops::Attribute::Array(items.iter().map(Self::to_plan).collect()),
            Self::Dictionary(entries) => ops::Attribute::Dictionary(entries.to_plan()),
        }
    }
}

macro_rules! conversions {
    ($($rust:ty => $variant:ident),*) => {$(
        impl From<$rust> for Attribute {
            fn from(value: $rust) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

conversions!(bool => Bool, i64 => Integer, f64 => Float, &str => Bytes, Vec<Attribute> => Array, Attributes => Dictionary);

/// The named constants of a custom call. Looking one up allocates nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attributes(Vec<(String, Attribute)>);

impl Attributes {
    /// No attributes.
    pub fn new() -> Self {
        Self::default()
    }

    pub(super) fn of_plan(entries: &[(String, ops::Attribute)]) -> Self {
        Self(entries.iter().map(|(name, value)| (name.clone(), Attribute::of_plan(value))).collect())
    }

    pub(super) fn to_plan(&self) -> Vec<(String, ops::Attribute)> {
        self.0.iter().map(|(name, value)| (name.clone(), value.to_plan())).collect()
    }

    /// Sets an attribute.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Into<Attribute>) -> Self {
        self.0.retain(|(other, _)| other != name);
        self.0.push((name.to_owned(), value.into()));
        self
    }

    /// The attribute with this name.
    pub fn get(&self, name: &str) -> Option<&Attribute> {
        self.iter().find_map(|(other, value)| (other == name).then_some(value))
    }

    /// Every name and value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Attribute)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// A predicate.
    ///
    /// # Errors
    ///
    /// If the attribute is missing or of another kind.
    pub fn boolean(&self, name: &str) -> Result<bool, RunError> {
        match self.get(name) {
            Some(&Attribute::Bool(value)) => Ok(value),
            other => Err(unexpected(name, "a predicate", other)),
        }
    }

    /// An integer.
    ///
    /// # Errors
    ///
    /// If the attribute is missing or of another kind.
    pub fn integer(&self, name: &str) -> Result<i64, RunError> {
        match self.get(name) {
            Some(&Attribute::Integer(value)) => Ok(value),
            other => Err(unexpected(name, "an integer", other)),
        }
    }

    /// A floating-point number.
    ///
    /// # Errors
    ///
    /// If the attribute is missing or of another kind.
    pub fn float(&self, name: &str) -> Result<f64, RunError> {
        match self.get(name) {
            Some(&Attribute::Float(value)) => Ok(value),
            other => Err(unexpected(name, "a floating-point number", other)),
        }
    }

    /// A string.
    ///
    /// # Errors
    ///
    /// If the attribute is missing, of another kind, or not UTF-8.
    pub fn text(&self, name: &str) -> Result<&str, RunError> {
        match self.get(name) {
            Some(Attribute::Bytes(bytes)) if let Ok(text) = str::from_utf8(bytes) => Ok(text),
            other => Err(unexpected(name, "text", other)),
        }
    }
}

fn unexpected(name: &str, expected: &str, found: Option<&Attribute>) -> RunError {
    match found {
        Some(_) => invalid(format_args!("attribute `{name}` is not {expected}")),
        None => invalid(format_args!("attribute `{name}` is missing")),
    }
}
