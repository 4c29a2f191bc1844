//! What a program declares of its inputs and outputs, and how their open dimensions are fixed.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::{Options, PortKey};
use crate::diagnostic::{Diagnostic, ensure};
use crate::tensor::{Dims, ElementType, Shape, Tensor};

/// The length of one axis, as a program declares it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Dimension {
    Fixed(usize),
    /// Axes of inputs that have the same name have the same length.
    Named(String),
    Unknown,
}

/// An input or an output, as a program declares it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct DeclaredPort {
    pub name: Option<String>,
    pub element: ElementType,
    /// `None` if not even the rank is declared.
    pub dims: Option<Vec<Dimension>>,
}

/// What can be known of a program before its shapes are fixed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Interface {
    pub name: String,
    /// One for each parameter of the module that importing gives, in order.
    pub inputs: Vec<DeclaredPort>,
    pub outputs: Vec<DeclaredPort>,
}

/// The inputs of a program once the user's choices are applied.
#[derive(Clone, Debug)]
pub(crate) struct Fixed {
    /// The shape of each input. All are within the limits.
    pub shapes: Vec<Shape>,
    /// The value of each input that is frozen.
    pub frozen: Vec<Option<Arc<Tensor>>>,
    /// The length of each named dimension of the inputs.
    pub dimensions: BTreeMap<String, usize>,
}

impl Interface {
    /// Works out the shape of every input.
    pub(crate) fn fix(&self, options: &Options) -> Result<Fixed, Vec<Diagnostic>> {
        self.try_fix(options).map_err(super::faults::alone)
    }

    fn try_fix(&self, options: &Options) -> super::Result<Fixed> {
        let mut dimensions: BTreeMap<_, _> = options.dimensions.iter().cloned().collect();
        let (mut given, mut frozen) = (vec![None; self.inputs.len()], vec![None; self.inputs.len()]);
        for (key, dims) in &options.shapes {
            given[self.position(key)?] = Some(&dims[..]);
        }
        for (key, value) in &options.frozen {
            let index = self.position(key)?;
            ensure!(value.shape().element_type() == self.inputs[index].element, "expected {}", self.inputs[index]);
            (given[index], frozen[index]) = (Some(value.shape().dims()), Some(value.clone()));
        }
        for (input, given) in self.inputs.iter().zip(&given) {
            let (Some(declared), Some(given)) = (&input.dims, given) else { continue };
            ensure!(declared.len() == given.len(), "expected {input}, found {given:?}");
            for (dimension, &len) in declared.iter().zip(*given) {
                let expected = match dimension {
                    Dimension::Fixed(expected) => *expected,
                    Dimension::Named(name) => *dimensions.entry(name.clone()).or_insert(len),
                    Dimension::Unknown => len,
                };
                ensure!(expected == len, "expected {input}, found {given:?}");
            }
        }
        let mut shapes = Vec::new();
        for (input, given) in self.inputs.iter().zip(given) {
            let len = |dimension: &Dimension| match dimension {
                Dimension::Fixed(len) => Some(*len),
                Dimension::Named(name) => dimensions.get(name).copied(),
                Dimension::Unknown => None,
            };
            let dims = given.map(Dims::from).or_else(|| input.dims.as_ref()?.iter().map(len).collect());
            let dims = dims.ok_or_else(|| Diagnostic::new(format!("the shape of {input} is open")))?;
            let shape = Shape::new(input.element, &dims)?;
            options.limits.admit_shape(&shape)?;
            shapes.push(shape);
        }
        Ok(Fixed { shapes, frozen, dimensions })
    }

    fn position(&self, key: &PortKey) -> super::Result<usize> {
        let found = match key {
            PortKey::Index(index) => Some(*index).filter(|&index| index < self.inputs.len()),
            PortKey::Name(name) => self.inputs.iter().position(|input| input.name.as_ref() == Some(name)),
        };
        found.ok_or_else(|| Diagnostic::new(format!("there is no input {key:?}")))
    }
}

impl fmt::Display for DeclaredPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.iter().try_for_each(|name| write!(f, "{name}: "))?;
        let text = |dimension: &Dimension| match dimension {
            Dimension::Fixed(len) => len.to_string(),
            Dimension::Named(name) => name.clone(),
            Dimension::Unknown => "?".to_owned(),
        };
        match &self.dims {
            Some(dims) => write!(f, "{}[{}]", self.element, dims.iter().map(text).collect::<Vec<_>>().join(",")),
            None => write!(f, "{}[...]", self.element),
        }
    }
}
