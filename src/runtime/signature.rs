//! The inputs and outputs of a program, and the ways of naming one.

#![forbid(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use crate::diagnostic::PortProblem;
use crate::tensor::{Dimension, Element, ElementType, Shape, write_open_shape};
use crate::thunk::is_viewed_as;
use crate::{Error, ErrorKind};

/// An error lists no more ports than this.
const LISTED_PORTS: usize = 40;

/// An input or an output of a program. It is dense and row-major.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Port {
    name: Option<String>,
    shape: Shape,
    pub(super) byte_len: usize,
    pub(super) frozen: bool,
    pub(super) donated: bool,
    pub(super) donated_to: Option<usize>,
    pub(super) fed_by: Option<usize>,
    /// What the program declares, if the shape is open. The inner `None` is an unknown rank.
    pub(super) open: Option<Option<Vec<Dimension>>>,
    /// What errors call it, such as `argument 0 (x)`.
    label: Arc<str>,
}

impl Port {
    /// The name, if the export has one.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The element type and dimensions. While the port [is open](Self::is_open), each open dimension is 0 here.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// Whether the shape is not fixed yet. That is so only in a program that [is open](crate::Program::is_open).
    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// The dimensions, with the names of the open ones. It is `None` if not even the rank is known yet.
    pub fn dimensions(&self) -> Option<Vec<Dimension>> {
        self.open.clone().unwrap_or_else(|| Some(self.shape.dims().iter().copied().map(Dimension::Fixed).collect()))
    }

    /// The position of the output that [the program feeds back](crate::CompileOptions::feed_back) to this input.
    pub fn fed_by(&self) -> Option<usize> {
        self.fed_by
    }

    /// Whether this input was given a fixed value when compiling.
    pub fn is_frozen(&self) -> bool {
        self.frozen
    }

    /// Whether a run overwrites this input with one of its outputs.
    pub fn is_donated(&self) -> bool {
        self.donated
    }

    /// The position of the output that overwrites this input. It is known once the program has been lowered.
    pub fn donated_to(&self) -> Option<usize> {
        self.donated_to
    }

    fn admits(&self, found: &Shape) -> bool {
        let Some(declared) = &self.open else { return *found == self.shape };
        found.element_type() == self.shape.element_type()
            && declared.as_ref().is_none_or(|declared| Dimension::admit(declared, found.dims()))
    }

    fn write_shape(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.open {
            Some(declared) => write_open_shape(f, self.shape.element_type(), declared.as_deref()),
            None => fmt::Display::fmt(&self.shape, f),
        }
    }

    #[cold]
    pub(super) fn error(&self, problem: PortProblem) -> Error {
        Error::port(&self.label, problem)
    }

    #[inline]
    pub(super) fn check_type<T: Element>(&self) -> Result<(), Error> {
        match self.shape.element_type() {
            element if is_viewed_as::<T>(element) => Ok(()),
            expected => Err(self.error(PortProblem::Type { expected, found: T::TYPE })),
        }
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.iter().try_for_each(|name| write!(f, "{name}: "))?;
        self.write_shape(f)
    }
}

/// The inputs and outputs of a program, in order. Tokens are not among them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    pub(super) inputs: Vec<Port>,
    pub(super) outputs: Vec<Port>,
}

impl Signature {
    pub(super) fn new(
        inputs: impl IntoIterator<Item = (Option<String>, Shape)>,
        outputs: impl IntoIterator<Item = (Option<String>, Shape)>,
    ) -> Self {
        let port = |side: &'static str| {
            move |(index, (name, shape)): (usize, (Option<String>, Shape))| {
                let label = match &name {
                    Some(name) => format!("{side} {index} ({name})"),
                    None => format!("{side} {index}"),
                };
                Port {
                    name,
                    byte_len: shape.byte_len(),
                    shape,
                    frozen: false,
                    donated: false,
                    donated_to: None,
                    fed_by: None,
                    open: None,
                    label: label.into(),
                }
            }
        };
        Self {
            inputs: inputs.into_iter().enumerate().map(port("argument")).collect(),
            outputs: outputs.into_iter().enumerate().map(port("result")).collect(),
        }
    }

    /// The inputs.
    pub fn inputs(&self) -> &[Port] {
        &self.inputs
    }

    /// The outputs.
    pub fn outputs(&self) -> &[Port] {
        &self.outputs
    }

    /// The position of an input.
    ///
    /// # Errors
    ///
    /// If there is no such input. The message lists those that there are.
    #[inline]
    pub fn input_index<'a>(&self, key: impl Into<Key<'a>>) -> Result<usize, Error> {
        find("argument", &self.inputs, key.into())
    }

    /// The position of an output.
    ///
    /// # Errors
    ///
    /// If there is no such output. The message lists those that there are.
    #[inline]
    pub fn output_index<'a>(&self, key: impl Into<Key<'a>>) -> Result<usize, Error> {
        find("result", &self.outputs, key.into())
    }

    /// Checks that `found` values are one for each input.
    ///
    /// # Errors
    ///
    /// If they are not. The message lists the inputs.
    pub fn check_input_count(&self, found: usize) -> Result<(), Error> {
        let expected = self.inputs.len();
        if found == expected {
            return Ok(());
        }
        let plural = if expected == 1 { "" } else { "s" };
        Err(Error::argument(format!(
            "expected {expected} argument{plural}, found {found}: the program takes {}. JAX drops the arguments that a \
             function does not use, unless it is traced with jax.jit(f, keep_unused=True)",
            list(&self.inputs)
        )))
    }

    /// Checks that a value of this shape fits an input.
    ///
    /// # Errors
    ///
    /// If there is no such input, or its type or dimensions differ.
    pub fn check_input<'a>(&self, key: impl Into<Key<'a>>, found: &Shape) -> Result<(), Error> {
        let port @ Port { shape: expected, label, .. } = &self.inputs[self.input_index(key)?];
        if port.admits(found) {
            return Ok(());
        }
        let advice = match (found.element_type(), expected.element_type()) {
            (ElementType::F64, ElementType::F32) => Some(("float64", "float32")),
            (ElementType::I64, ElementType::I32) => Some(("int64", "int32")),
            (ElementType::C128, ElementType::C64) => Some(("complex128", "complex64")),
            _ => None,
        };
        let advice = advice.map_or(String::new(), |(wide, narrow)| {
            format!(". NumPy defaults to {wide} and JAX to {narrow}: convert it with array.astype(numpy.{narrow})")
        });
        let expected = fmt::from_fn(|f| port.write_shape(f));
        Err(Error::argument(format!("{label}: expected {expected}, found {found}{advice}")))
    }

    /// Notes that an output is fed back to an input, if it can be. Doing so again changes nothing.
    pub(super) fn add_feed(&mut self, output: usize, input: usize) -> Result<(), Error> {
        let (source, target) = (&self.outputs[self.output_index(output)?], &self.inputs[self.input_index(input)?]);
        let problem = match target.fed_by {
            Some(earlier) if earlier == output => return Ok(()),
            Some(earlier) => format!("result {earlier} already feeds it"),
            None if source.shape != target.shape => format!("{} is not {}", source.shape, target.shape),
            None if target.frozen => "the argument is frozen".to_owned(),
            None => match self.inputs.iter().position(|other| other.fed_by == Some(output)) {
                Some(other) => format!("it already feeds argument {other}"),
                None => {
                    self.inputs[input].fed_by = Some(output);
                    return Ok(());
                }
            },
        };
        Err(Error::argument(format!("{} cannot be fed back to {}: {problem}", source.label, target.label)))
    }

    #[inline]
    pub(super) fn typed_input<T: Element>(&self, key: impl InputKey<T>) -> Result<usize, Error> {
        let index = self.input_index(key.key())?;
        self.inputs[index].check_type::<T>().map(|()| index)
    }

    #[inline]
    pub(super) fn typed_output<T: Element>(&self, key: impl OutputKey<T>) -> Result<usize, Error> {
        let index = self.output_index(key.key())?;
        self.outputs[index].check_type::<T>().map(|()| index)
    }
}

#[inline]
fn find(side: &str, ports: &[Port], key: Key<'_>) -> Result<usize, Error> {
    match key {
        Key::Index(index) if index < ports.len() => Ok(index),
        _ => search(side, ports, key),
    }
}

fn search(side: &str, ports: &[Port], key: Key<'_>) -> Result<usize, Error> {
    let problem = match key {
        Key::Index(index) => format!("there is no {side} {index}"),
        Key::Name(name) => {
            let mut matches = ports.iter().enumerate().filter(|(_, port)| port.name() == Some(name));
            match (matches.next(), matches.next()) {
                (None, _) if let Ok(index) = name.parse() => return find(side, ports, Key::Index(index)),
                (Some((index, _)), None) => return Ok(index),
                (Some(_), Some(_)) => format!("several {side}s are named `{name}`, so use a position"),
                _ if ports.iter().any(|port| port.name.is_some()) => format!("there is no {side} named `{name}`"),
                _ => format!("there is no {side} named `{name}`, as this export has no names (jax.export keeps them)"),
            }
        }
    };
    Err(Error::new(ErrorKind::NotFound, format!("{problem}: the program has {}", list(ports))))
}

fn list(ports: &[Port]) -> String {
    let mut items: Vec<_> = ports.iter().take(LISTED_PORTS).map(Port::to_string).collect();
    if ports.len() > LISTED_PORTS {
        items.push(format!("and {} more", ports.len() - LISTED_PORTS));
    }
    format!("({})", items.join(", "))
}

/// Names an input or an output. Positions, strings and typed handles convert into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Key<'a> {
    /// A position, counted from 0.
    Index(usize),
    /// A name, which is searched for at each use. A number that is no port's name is taken as a position.
    Name(&'a str),
}

impl From<usize> for Key<'_> {
    #[inline]
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

impl<'a> From<&'a str> for Key<'a> {
    #[inline]
    fn from(name: &'a str) -> Self {
        Self::Name(name)
    }
}

mod sealed {
    pub trait Named {
        fn key(&self) -> super::Key<'_>;
    }
}

use sealed::Named;

impl Named for usize {
    #[inline]
    fn key(&self) -> Key<'_> {
        Key::Index(*self)
    }
}

impl Named for &str {
    #[inline]
    fn key(&self) -> Key<'_> {
        Key::Name(self)
    }
}

macro_rules! handle {
    ($handle:ident, $key:ident, $side:literal) => {
        #[doc = concat!("An ", $side, " with elements of type `T`, found once by name or position.")]
        ///
        /// It serves every runner of every executable with the same signature.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct $handle<T>(usize, PhantomData<T>);

        impl<T> $handle<T> {
            pub(super) fn new(index: usize) -> Self {
                Self(index, PhantomData)
            }

            /// The position in the signature.
            pub fn index(self) -> usize {
                self.0
            }
        }

        impl<T> From<$handle<T>> for Key<'_> {
            fn from(handle: $handle<T>) -> Self {
                Self::Index(handle.0)
            }
        }

        impl<T> Named for $handle<T> {
            fn key(&self) -> Key<'_> {
                Key::Index(self.0)
            }
        }

        #[doc = concat!("A position, a name or an [`", stringify!($handle), "<T>`].")]
        pub trait $key<T>: Named {}

        impl<T> $key<T> for usize {}
        impl<T> $key<T> for &str {}
        impl<T> $key<T> for $handle<T> {}
    };
}

handle!(Input, InputKey, "input");
handle!(Output, OutputKey, "output");
