//! The inputs and outputs of a program, and the ways of naming one.

#![forbid(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::names::{Leaf, find, list, tree};
use crate::Error;
use crate::diagnostic::PortProblem;
use crate::tensor::{Dimension, Element, ElementType, Shape, write_open_shape};
use crate::thunk::is_viewed_as;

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

    /// The inputs under a name such as `params`, in order. The key of one input gives just that one.
    ///
    /// # Errors
    ///
    /// If there is none, or the name fits several trees.
    pub fn input_tree<'a>(&self, key: impl Into<Key<'a>>) -> Result<Vec<Leaf<'_>>, Error> {
        tree("argument", &self.inputs, key.into())
    }

    /// The outputs under a name such as `result[0]`, in order. The key of one output gives just that one.
    ///
    /// # Errors
    ///
    /// If there is none, or the name fits several trees.
    pub fn output_tree<'a>(&self, key: impl Into<Key<'a>>) -> Result<Vec<Leaf<'_>>, Error> {
        tree("result", &self.outputs, key.into())
    }

    /// The positions of the output and the input of each feed, if one tree is fed back to another. Leaves go together if
    /// they have the same path. Outputs may be left over, since JAX drops the arguments that a function does not use.
    ///
    /// # Errors
    ///
    /// If a key names nothing, or an input is left over.
    pub fn feeds<'a>(
        &self,
        output: impl Into<Key<'a>>,
        input: impl Into<Key<'a>>,
    ) -> Result<Vec<(usize, usize)>, Error> {
        let (sources, targets) = (self.output_tree(output)?, self.input_tree(input)?);
        let pair = |target: &Leaf<'_>| match sources.iter().find(|source| source.path() == target.path()) {
            Some(source) => Ok((source.index(), target.index())),
            None => {
                let (target, first) = (&self.inputs[target.index()].label, &self.outputs[sources[0].index()].label);
                Err(Error::argument(format!("{target} has no counterpart in the tree of {first}")))
            }
        };
        targets.iter().map(pair).collect()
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

/// Names an input or an output. Positions, strings and typed handles convert into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Key<'a> {
    /// A position, counted from 0.
    Index(usize),
    /// A name, which is searched for at each use. A number that is no port's name is taken as a position.
    ///
    /// Any other name is a path, however it is punctuated: `params['dense'].w`, `params.dense.w` and `params/dense/w` are
    /// the same. If that is unambiguous, it may leave out the first part, and then the positions in tuples that follow. So
    /// `dense.w` is that port too, and `action` is `result[0]['action']`. A path that ends early names a
    /// [tree](Signature::input_tree).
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
