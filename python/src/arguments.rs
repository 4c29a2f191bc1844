//! Matches Python's values with a program's inputs. A value for a tree is searched along each input's path.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use thunkrt::{Key, Leaf, Port, Signature};

use crate::arrays::Dense;
use crate::errors::{ArgumentError, raise};

/// A name or a position, as Python gives it.
pub enum OwnedKey {
    Name(String),
    Index(usize),
}

impl FromPyObject<'_, '_> for OwnedKey {
    type Error = PyErr;

    fn extract(key: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let wrong =
            |_: PyErr| ArgumentError::new_err(format!("expected a name or a position from 0, found {:?}", &*key));
        key.extract().map(Self::Name).or_else(|_| key.extract().map(Self::Index)).map_err(wrong)
    }
}

impl OwnedKey {
    pub fn get(&self) -> Key<'_> {
        match self {
            Self::Name(name) => Key::Name(name),
            Self::Index(index) => Key::Index(*index),
        }
    }
}

/// The positions of leaves, each with its path in their tree.
pub type Paths = Vec<(usize, Vec<String>)>;

pub fn paths(leaves: Result<Vec<Leaf<'_>>, thunkrt::Error>) -> PyResult<Paths> {
    let path = |leaf: &Leaf<'_>| (leaf.index(), leaf.path().iter().map(|&part| part.to_owned()).collect());
    Ok(leaves.map_err(raise)?.iter().map(path).collect())
}

/// The inputs that a key names, each with its part of `value`.
pub fn leaves<'py>(
    signature: &Signature,
    key: Key<'_>,
    value: &Bound<'py, PyAny>,
) -> PyResult<Vec<(usize, Bound<'py, PyAny>)>> {
    let part = |leaf: Leaf<'_>| match leaf.path() {
        [] => Ok((leaf.index(), value.clone())),
        path => {
            let name = signature.inputs()[leaf.index()].name();
            Ok((leaf.index(), value.py().import("thunkrt._trees")?.call_method1("leaf", (value, path, name))?))
        }
    };
    signature.input_tree(key).map_err(raise)?.into_iter().map(part).collect()
}

/// What is worked out once to make matching quick.
pub struct Matcher {
    /// The position of each name that only one input has.
    positions: Py<PyDict>,
}

/// The value of each input that was given one.
pub type Values<'py> = Vec<Option<Dense<'py>>>;

impl Matcher {
    pub fn new(py: Python<'_>, signature: &Signature) -> PyResult<Self> {
        let positions = PyDict::new(py);
        for name in signature.inputs().iter().filter_map(Port::name) {
            if let Ok(index) = signature.input_index(name) {
                positions.set_item(PyString::intern(py, name), index)?;
            }
        }
        Ok(Self { positions: positions.unbind() })
    }

    /// Named values go to their inputs. The others fill, in order, the remaining inputs for which `takes_position` holds.
    #[inline]
    pub fn values<'py>(
        &self,
        signature: &Signature,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
        takes_position: impl Fn(&Port) -> bool,
    ) -> PyResult<Values<'py>> {
        let ports = signature.inputs();
        let mut values: Values<'py> = ports.iter().map(|_| None).collect();
        let give = |values: &mut Values<'py>, index: usize, value: &Bound<'py, PyAny>| match values[index] {
            Some(_) => Err(ArgumentError::new_err(format!("argument {index} ({}) is given twice", ports[index]))),
            None => Dense::argument(signature, index, value).map(|array| values[index] = Some(array)),
        };
        for (name, value) in kwargs.into_iter().flatten() {
            if let Some(index) = self.positions.bind(args.py()).get_item(&name)? {
                give(&mut values, index.extract()?, &value)?;
                continue;
            }
            for (index, value) in leaves(signature, Key::Name(name.extract()?), &value)? {
                give(&mut values, index, &value)?;
            }
        }
        let mut next = 0;
        for value in args {
            let Some(index) =
                (next..ports.len()).find(|&index| values[index].is_none() && takes_position(&ports[index]))
            else {
                let open = ports
                    .iter()
                    .filter(|port| takes_position(port))
                    .map(Port::to_string)
                    .collect::<Vec<_>>()
                    .join(", ");
                return Err(ArgumentError::new_err(format!(
                    "too many arguments: by position, this call takes ({open})"
                )));
            };
            next = index + 1;
            match tree_given(&ports[index], &value)? {
                None => give(&mut values, index, &value)?,
                Some(root) => {
                    for (index, value) in leaves(signature, Key::Name(root), &value)? {
                        give(&mut values, index, &value)?;
                    }
                }
            }
        }
        Ok(values)
    }
}

/// The name of the Python parameter that `port` is a leaf of, if `value` is for all of that and not for the leaf.
#[inline]
fn tree_given<'a>(port: &'a Port, value: &Bound<'_, PyAny>) -> PyResult<Option<&'a str>> {
    if value.is_instance_of::<numpy::PyUntypedArray>() {
        return Ok(None);
    }
    let Some((name, end)) = port.name().and_then(|name| Some((name, name.find(['[', '.'])?))) else { return Ok(None) };
    let (root, path) = name.split_at(end);
    let is_tree = value.py().import("thunkrt._trees")?.call_method1("is_tree", (value, path))?;
    Ok(is_tree.is_truthy()?.then_some(root))
}

/// Fails unless every input has a value, is frozen, or `is_held` by the runner.
#[inline]
pub fn check_complete(signature: &Signature, values: &Values<'_>, is_held: impl Fn(usize) -> bool) -> PyResult<()> {
    let ports = signature.inputs();
    let Some(index) =
        (0..ports.len()).find(|&index| values[index].is_none() && !ports[index].is_frozen() && !is_held(index))
    else {
        return Ok(());
    };
    let advice =
        if ports[index].fed_by().is_some() { ". It is state, which only a runner keeps: call `runner()`" } else { "" };
    Err(ArgumentError::new_err(format!("there is no value for argument {index} ({}){advice}", ports[index])))
}
