//! The syntax tree of a StableHLO or HLO program. Names and attributes are those of StableHLO's generic form.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use smallvec::SmallVec;

use super::location::{LocationId, Locations};
use super::sharding::{Mesh, MeshGroups, Sharding};
use crate::diagnostic::Limit;
use crate::diagnostic::limits::MAX_DEVICES;
use crate::diagnostic::limits::MOST_RANK;
use crate::ir::constant_integers;
use crate::tensor::{Dimension, ElementType, Scalar, Shape, Strides, Tensor, write_open_shape};

/// An index into [`SyntaxTree::types`].
pub(in crate::import) type ValueId = u32;

#[derive(Default)]
pub(in crate::import) struct SyntaxTree<'a> {
    /// A module, or the contents of one.
    pub operations: Vec<Operation<'a>>,
    /// The type of every value.
    pub types: Vec<Type>,
    pub locations: Locations<'a>,
}

impl SyntaxTree<'_> {
    pub fn type_of(&self, value: ValueId) -> &Type {
        &self.types[value as usize]
    }

    pub fn new_values(&mut self, types: impl IntoIterator<Item = Type>) -> Range<ValueId> {
        let first = self.types.len() as ValueId;
        self.types.extend(types);
        first..self.types.len() as ValueId
    }
}

#[derive(Default)]
pub(in crate::import) struct Operation<'a> {
    /// As it was written, for messages.
    pub name: &'a str,
    /// What it does: the name without its version, and without its dialect if that is StableHLO, `func` or `builtin`.
    pub kind: &'a str,
    pub operands: SmallVec<[ValueId; 4]>,
    pub results: Range<ValueId>,
    /// The fields of dimension numbers, channel handles, algorithms and accuracies stand here directly.
    pub attributes: Attributes<'a>,
    /// Shared, because HLO can use one computation in many places.
    pub regions: Vec<Rc<Region<'a>>>,
    pub line: u32,
    pub column: u32,
    pub location: Option<LocationId>,
}

impl<'a> Operation<'a> {
    pub fn named(name: &'a str) -> Self {
        let kind = match name.split_once('.') {
            Some(("stablehlo" | "mhlo" | "func" | "builtin", kind)) => kind,
            Some(("vhlo", versioned)) => versioned.rsplit_once("_v").map_or(versioned, |(kind, _)| kind),
            _ => name,
        };
        Self { name, kind, ..Self::default() }
    }

    pub fn set(&mut self, name: &'a str, value: Attribute<'a>) {
        match value {
            Attribute::Struct(fields) if !is_annotation(name) => self.attributes.extend(fields),
            value => self.attributes.extend([(name, value)]),
        }
    }

    pub fn get(&self, name: &str) -> Option<&Attribute<'a>> {
        self.attributes.get(name)
    }
}

/// Named attributes that remember which of them have been read, so that none can be ignored by accident.
#[derive(Default)]
pub(in crate::import) struct Attributes<'a>(Vec<(&'a str, Attribute<'a>, Cell<bool>)>);

impl<'a> Attributes<'a> {
    /// The caller must honour what it is given, or refuse it.
    pub fn get(&self, name: &str) -> Option<&Attribute<'a>> {
        let (_, value, is_read) = self.0.iter().find(|(key, ..)| *key == name)?;
        is_read.set(true);
        Some(value)
    }

    /// Looks at every attribute, which does not count as reading it.
    pub fn iter(&self) -> impl Iterator<Item = (&'a str, &Attribute<'a>)> {
        self.0.iter().map(|(name, value, _)| (*name, value))
    }

    pub fn unread(&self) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(|(.., is_read)| !is_read.get()).map(|(name, ..)| *name)
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|(key, ..)| *key != name);
    }
}

impl<'a> Extend<(&'a str, Attribute<'a>)> for Attributes<'a> {
    fn extend<Named: IntoIterator<Item = (&'a str, Attribute<'a>)>>(&mut self, fields: Named) {
        self.0.extend(fields.into_iter().map(|(name, value)| (name, value, Cell::new(false))));
    }
}

/// Whether a tool added this attribute, so that it is no part of an op's definition. MLIR puts the tool's dialect
/// before such a name, and TensorFlow and XLA an underscore.
pub(in crate::import) fn is_annotation(name: &str) -> bool {
    name.contains('.') || name.starts_with('_')
}

/// One block, whose last operation returns.
#[derive(Default)]
pub(in crate::import) struct Region<'a> {
    pub parameters: Vec<(ValueId, Option<LocationId>)>,
    pub operations: Vec<Operation<'a>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(in crate::import) enum Type {
    Tensor(Shape),
    /// A tensor with a dimension that follows from the shapes of the program's arguments.
    Open(ElementType, Rc<[Dimension]>),
    Token,
    Tuple(Rc<[Type]>),
    Function(Rc<(Vec<Type>, Vec<Type>)>),
    /// A bare element type.
    Element(ElementType),
    /// Holds the message that refuses it.
    Unsupported(Rc<str>),
}

/// Refuses a dimension that is bounded, or that depends on data.
pub(in crate::import) const DYNAMIC_SHAPES: &str = "dynamic shapes are not supported unless they follow from the shapes \
    of the arguments: export with fixed sizes, or with the symbolic dimensions of `jax.export`";

impl Type {
    /// A tensor type. `None` stands for a dynamic dimension.
    pub fn tensor(element: &Type, dims: &[Option<usize>]) -> Self {
        let element = match element {
            Self::Element(element) => *element,
            Self::Unsupported(_) => return element.clone(),
            other => return Self::Unsupported(format!("a tensor cannot hold elements of type {other}").into()),
        };
        if dims.len() > MOST_RANK {
            let message = Limit::Rank.refusal_at_most(format_args!("a tensor has {} dimensions", dims.len()));
            return Self::Unsupported(message.into());
        }
        let Some(dims) = dims.iter().copied().collect::<Option<crate::tensor::Dims>>() else {
            return Self::Open(
                element,
                dims.iter().map(|len| len.map_or(Dimension::Unknown, Dimension::Fixed)).collect(),
            );
        };
        Shape::new(element, &dims).map_or_else(|error| Self::Unsupported(error.to_string().into()), Self::Tensor)
    }

    pub fn dynamic() -> Self {
        Self::Unsupported(DYNAMIC_SHAPES.into())
    }

    pub fn quantised() -> Self {
        Self::Unsupported(
            "quantised types are not supported: keep the weights as int8 tensors and apply their scales explicitly"
                .into(),
        )
    }

    /// The small float that has this name, in either case, or else the refusal of the name.
    pub fn other_element(name: &str) -> Self {
        let mut floats = ElementType::ALL.iter().filter(|element| element.is_small() && element.is_float());
        let found = floats.find(|element| element.name().eq_ignore_ascii_case(name));
        found.map_or_else(|| Self::unsupported_element(name), |&element| Self::Element(element))
    }

    pub fn unsupported_element(name: &str) -> Self {
        let advice =
            "convert to bool, an integer of 2, 4, 8, 16, 32 or 64 bits, f32 or another usual type before exporting";
        Self::Unsupported(format!("the element type `{name}` is not supported: {advice}").into())
    }

    pub fn complex(part: &Type) -> Self {
        match part {
            Self::Element(ElementType::F32) => Self::Element(ElementType::C64),
            Self::Element(ElementType::F64) => Self::Element(ElementType::C128),
            other => Self::unsupported_element(&format!("complex<{other}>")),
        }
    }

    /// How many tensors a value of this type is flattened into.
    pub fn leaves(&self) -> usize {
        match self {
            Self::Token => 0,
            Self::Tuple(members) => members.iter().map(Self::leaves).sum(),
            _ => 1,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tensor(shape) => shape.fmt(f),
            Self::Open(element, dims) => write_open_shape(f, *element, Some(dims)),
            Self::Element(element) => element.fmt(f),
            Self::Token => f.write_str("token"),
            Self::Tuple(members) => write!(f, "a tuple of {}", members.len()),
            Self::Function(_) => f.write_str("a function"),
            Self::Unsupported(_) => f.write_str("an unsupported type"),
        }
    }
}

pub(in crate::import) type Fields<'a> = Vec<(&'a str, Attribute<'a>)>;

pub(in crate::import) fn field<'f, 'a>(
    fields: &'f [(&'a str, Attribute<'a>)],
    name: &str,
) -> Option<&'f Attribute<'a>> {
    fields.iter().find(|(key, _)| *key == name).map(|(_, value)| value)
}

/// Cloning one is cheap, because bytecode refers to each from many places.
#[derive(Clone, Debug)]
pub(in crate::import) enum Attribute<'a> {
    /// A flag, or the absence of a value.
    Unit,
    /// A value that no reader understands. Nothing can use it, so it is refused unless it makes no difference.
    Opaque,
    Bool(bool),
    Integer(i64),
    Float(f64),
    /// A number of another type than those two, which the handler of a custom call may insist on.
    Number(Scalar),
    /// A string, a symbol or the name of an enumerator.
    String(Cow<'a, [u8]>),
    Integers(Strides),
    Array(Rc<[Attribute<'a>]>),
    Dictionary(Rc<[(&'a str, Attribute<'a>)]>),
    /// Fields that [`Operation::set`] spreads among the operation's own.
    Struct(Fields<'a>),
    /// The tensor has the shape, or is a scalar that fills it.
    Dense(Shape, Arc<Tensor>),
    Type(Type),
    Mesh(Rc<Mesh<'a>>),
    Sharding(Rc<Sharding<'a>>),
    MeshGroups(Rc<MeshGroups<'a>>),
    /// Holds the message that refuses it.
    Unsupported(Rc<str>),
}

/// Lists of integers describe dimensions and devices, so a longer one is a fault, and a splat could exhaust memory.
const MAX_INTEGERS: usize = 4 * MAX_DEVICES;

/// The frontend attribute in which JAX gives the attributes of a collective that it starts with a custom call.
pub(in crate::import) const ASYNC_CONFIG: &str = "async_collective_config";

pub(in crate::import) const ALIAS_FIELDS: [&str; 3] =
    ["output_tuple_indices", "operand_index", "operand_tuple_indices"];

impl<'a> Attribute<'a> {
    pub fn word(text: &'a str) -> Self {
        Self::String(Cow::Borrowed(text.as_bytes()))
    }

    /// A real number or an integer.
    pub fn number(scalar: Scalar) -> Option<Self> {
        match scalar.element_type() {
            ElementType::Bool => Some(Self::Bool(scalar.bits() != 0)),
            ElementType::I64 => Some(Self::Integer(scalar.bits() as i64)),
            ElementType::F64 => scalar.float().map(Self::Float),
            element => (!element.is_complex()).then_some(Self::Number(scalar)),
        }
    }

    pub fn elided(advice: &str) -> Self {
        Self::Unsupported(format!("the values of this constant were left out of the file: {advice}").into())
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::String(bytes) => str::from_utf8(bytes).ok(),
            _ => None,
        }
    }

    pub fn integer(&self) -> Option<i64> {
        match *self {
            Self::Integer(value) => Some(value),
            Self::Bool(value) => Some(value.into()),
            Self::Number(scalar) => scalar.integer().map(|value| value as i64),
            _ => None,
        }
    }

    pub fn float(&self) -> Option<f64> {
        match *self {
            Self::Float(value) => Some(value),
            Self::Number(scalar) if scalar.element_type().is_float() => scalar.float(),
            _ => self.integer().map(|value| value as f64),
        }
    }

    /// The integers of a list or a table, row by row.
    pub fn integers(&self) -> Option<Strides> {
        match self {
            Self::Integers(values) => Some(values.clone()),
            Self::Array(items) => items.iter().try_fold(Strides::new(), |mut all, item| {
                match item {
                    Self::Array(row) => all.extend(row.iter().map(Self::integer).collect::<Option<Strides>>()?),
                    Self::Integers(row) => all.extend_from_slice(row),
                    _ => all.push(item.integer()?),
                }
                (all.len() <= MAX_INTEGERS).then_some(all)
            }),
            Self::Dense(shape, data) if shape.len() <= MAX_INTEGERS => constant_integers(shape, data),
            _ => None,
        }
    }

    /// The items of an array that does not hold integers.
    pub fn list(&self) -> Option<&[Self]> {
        match self {
            Self::Array(items) => Some(items),
            Self::Integers(values) if values.is_empty() => Some(&[]),
            _ => None,
        }
    }

    pub fn items(&self) -> &[Self] {
        self.list().unwrap_or_default()
    }

    pub fn fields(&self) -> &[(&'a str, Self)] {
        match self {
            Self::Dictionary(fields) => fields,
            _ => &[],
        }
    }

    pub fn get(&self, name: &str) -> Option<&Self> {
        field(self.fields(), name)
    }

    /// One of a custom call's `output_operand_aliases`.
    pub fn alias(result_path: Strides, operand: i64, operand_path: Strides) -> Self {
        let values = [Self::Integers(result_path), Self::Integer(operand), Self::Integers(operand_path)];
        Self::Dictionary(ALIAS_FIELDS.into_iter().zip(values).collect())
    }
}
