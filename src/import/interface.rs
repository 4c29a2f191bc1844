//! What a program declares of its inputs and outputs, and how their open dimensions are fixed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use super::formula::Formula;
use super::{Options, Result, faults};
use crate::diagnostic::{Cure, Diagnostic, ensure};
use crate::tensor::{Dimension, Dims, ElementType, Shape, Tensor, write_open_shape};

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
    #[cfg_attr(not(feature = "onnx"), expect(dead_code, reason = "only in ONNX can a value decide a shape"))]
    pub frozen: Vec<Option<Arc<Tensor>>>,
    /// The length of each named dimension of the inputs.
    pub dimensions: Lengths,
}

type Lengths = BTreeMap<String, usize>;

impl DeclaredPort {
    pub(crate) fn is_open(&self) -> bool {
        self.dims.as_ref().is_none_or(|dims| dims.iter().any(|dimension| dimension.fixed().is_none()))
    }

    /// The named dimensions, each with its axis.
    fn named(&self) -> impl Iterator<Item = (usize, &str)> {
        self.dims.iter().flatten().enumerate().filter_map(|(axis, dimension)| match dimension {
            Dimension::Named(name) => Some((axis, name.as_str())),
            _ => None,
        })
    }
}

impl Interface {
    /// Works out the shape of every input. It fails on a conflict, or with a fault for each input that stays open.
    pub(crate) fn fix(&self, options: &Options) -> std::result::Result<Fixed, Vec<Diagnostic>> {
        let given = self.given_dims(options).map_err(faults::alone)?;
        let dimensions = self.lengths(&options.dimensions, &given).map_err(faults::alone)?;
        let (mut shapes, mut faults) = (Vec::new(), Vec::new());
        for (index, given) in given.into_iter().enumerate() {
            let shape =
                given.map_or_else(|| self.dims_from(index, &dimensions), |dims| Ok(dims.into())).and_then(|dims| {
                    let shape = Shape::new(self.inputs[index].element, &dims)?;
                    options.limits.admit_shape(&shape).map(|()| shape)
                });
            match shape {
                Ok(shape) => shapes.push(shape),
                Err(fault) => faults.push(fault.within(format_args!("{}", self.label(index)))),
            }
        }
        if !faults.is_empty() {
            return Err(faults);
        }
        let mut frozen = vec![None; self.inputs.len()];
        for (index, value) in &options.frozen {
            frozen[*index] = Some(value.clone());
        }
        Ok(Fixed { shapes, frozen, dimensions })
    }

    fn label(&self, index: usize) -> String {
        format!("argument {index} ({})", self.inputs[index])
    }

    /// The dimensions of each input that has been given a shape or a frozen value.
    fn given_dims<'o>(&self, options: &'o Options) -> Result<Vec<Option<&'o [usize]>>> {
        let shapes = options.shapes.iter().map(|(index, dims)| (*index, &dims[..], None));
        let values = options.frozen.iter().map(|(index, value)| (*index, value.shape().dims(), Some(value.shape())));
        let mut given = vec![None; self.inputs.len()];
        for (index, dims, shape) in shapes.chain(values) {
            ensure!(index < self.inputs.len(), "there is no argument {index}");
            let input = &self.inputs[index];
            if let Some(shape) = shape {
                ensure!(shape.element_type() == input.element, "{} cannot be {shape}", self.label(index));
            }
            let fits = input.dims.as_ref().is_none_or(|declared| Dimension::admit(declared, dims));
            ensure!(fits, "{} cannot have the shape {dims:?}", self.label(index));
            if let Some(earlier) = given[index].replace(dims) {
                ensure!(earlier == dims, "{} is given two shapes, {earlier:?} and {dims:?}", self.label(index));
            }
        }
        Ok(given)
    }

    /// The length of every name that the user's dimensions and shapes decide.
    fn lengths(&self, chosen: &[(String, usize)], given: &[Option<&[usize]>]) -> Result<Lengths> {
        let declared: BTreeSet<&str> = self.inputs.iter().flat_map(DeclaredPort::named).map(|(_, name)| name).collect();
        let variables: BTreeSet<&str> =
            declared.iter().flat_map(|name| Formula::parse(name).names().collect::<Vec<_>>()).collect();
        let (mut lengths, mut setters) = (Lengths::new(), BTreeMap::new());
        for (name, len) in chosen {
            if !declared.contains(name.as_str()) && !variables.contains(name.as_str()) {
                return Err(Diagnostic::new(no_such_dimension(name, variables)));
            }
            let earlier = *lengths.entry(name.clone()).or_insert(*len);
            ensure!(earlier == *len, "the dimension `{name}` is given two lengths, {earlier} and {len}");
        }
        let mut axes = Vec::new();
        for (index, (input, dims)) in self.inputs.iter().zip(given).enumerate() {
            let Some(dims) = dims else { continue };
            axes.extend(input.named().map(|(axis, name)| (index, name, dims[axis])));
        }
        for &(index, name, len) in &axes {
            match lengths.insert(name.to_owned(), len) {
                None => drop(setters.insert(name, index)),
                Some(earlier) if earlier == len => {}
                Some(earlier) => {
                    let source =
                        setters.get(name).map_or("by the options".into(), |&at| format!("in {}", self.label(at)));
                    let here = self.label(index);
                    return Err(Diagnostic::new(format!(
                        "the dimension `{name}` is {len} in {here}, but {earlier} {source}"
                    )));
                }
            }
        }
        while let Some((name, len)) = axes.iter().find_map(|&(_, name, len)| Formula::parse(name).solve(len, &lengths))
        {
            lengths.insert(name.to_owned(), len);
        }
        // A formula on names that also stand alone is not checked: ONNX's exporters write such formulas loosely, and
        // JAX's exports check their own.
        axes.retain(|(_, name, _)| Formula::parse(name).names().any(|variable| !declared.contains(variable)));
        for (index, name, len) in axes {
            if let Some(value) = Formula::parse(name).value(&lengths) {
                ensure!(
                    value == len,
                    "`{name}` is {len} in {}, but the other sizes make it {value}",
                    self.label(index)
                );
            }
        }
        Ok(lengths)
    }

    /// The dimensions of an input that has been given no shape.
    fn dims_from(&self, index: usize, lengths: &Lengths) -> Result<Dims> {
        let input = &self.inputs[index];
        let (mut dims, mut open, mut missing) = (Dims::new(), Vec::new(), Vec::new());
        let mut needs_shape = input.dims.is_none();
        for (axis, dimension) in input.dims.iter().flatten().enumerate() {
            match dimension {
                Dimension::Fixed(len) => dims.push(*len),
                Dimension::Named(name) => {
                    let formula = Formula::parse(name);
                    if let Some(len) = lengths.get(name).copied().or_else(|| formula.value(lengths)) {
                        dims.push(len);
                        continue;
                    }
                    let unknown: Vec<_> = formula.names().filter(|&name| !lengths.contains_key(name)).collect();
                    ensure!(!unknown.is_empty(), "the other sizes make `{name}` negative or too large");
                    for name in unknown {
                        if !missing.contains(&name) {
                            missing.push(name);
                            open.push(format!("`{name}`"));
                        }
                    }
                }
                Dimension::Unknown => {
                    needs_shape = true;
                    open.push(format!("axis {axis}"));
                }
            }
        }
        if !needs_shape && missing.is_empty() {
            return Ok(dims);
        }
        let subject = match &open[..] {
            [] => "its shape is".to_owned(),
            [only] => format!("{only} is"),
            _ => format!("{} are", open.join(", ")),
        };
        let key = input.name.clone().unwrap_or_else(|| index.to_string());
        let example = |dimension: &Dimension| dimension.fixed().map_or("N".to_owned(), |len| len.to_string());
        let example =
            input.dims.as_ref().map_or("N,N".into(), |dims| dims.iter().map(example).collect::<Vec<_>>().join(","));
        let by_shape = format!("its shape with `--inputs`, `--shape {key}={example}` or `CompileOptions::shape`");
        let flags: Vec<_> = missing.iter().map(|name| format!("--dim {name}=N")).collect();
        let message = match needs_shape {
            true => format!("{subject} open: give {by_shape}"),
            false => {
                format!("{subject} open: give `{}` or `CompileOptions::dimension`, or {by_shape}", flags.join(" "))
            }
        };
        Err(Diagnostic::new(message).cured_by(Cure::Sizes))
    }
}

/// Says that a dimension is not among those that a program has.
fn no_such_dimension(name: &str, known: BTreeSet<&str>) -> String {
    let known = Vec::from_iter(known).join("`, `");
    match known.is_empty() {
        true => format!("there is no dimension `{name}`: the program's open dimensions have no names, so give shapes"),
        false => format!("there is no dimension `{name}`: the program's inputs have `{known}`"),
    }
}

impl fmt::Display for DeclaredPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.iter().try_for_each(|name| write!(f, "{name}: "))?;
        write_open_shape(f, self.element, self.dims.as_deref())
    }
}
