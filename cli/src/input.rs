//! What `--inputs` is given, and how each value in it becomes an argument.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use thunkrt::tensor::Tensor;
use thunkrt::{Limits, Signature};

use crate::data::narrow::{from_opaque, narrow};
use crate::data::{self, Array, NotNumbers, Stored, literal};

/// What follows one `--inputs`.
pub struct Input<'a> {
    /// The name or the number of an argument.
    pub key: Option<&'a str>,
    content: Content<'a>,
}

enum Content<'a> {
    File(&'a Path),
    Literal(&'a str),
}

impl<'a> Input<'a> {
    /// The name of a file that exists means that file, whatever else it looks like.
    pub fn parse(whole: &'a OsStr) -> Self {
        let is_file = |text: &str| Path::new(text).metadata().is_ok_and(|metadata| !metadata.is_dir());
        let Some(text) = whole.to_str().filter(|text| !is_file(text)) else {
            return Self { key: None, content: Content::File(Path::new(whole)) };
        };
        let (key, rest) = text.split_once('=').map_or((None, text), |(key, rest)| (Some(key), rest));
        let is_literal = literal::is_meant(rest) && !is_file(rest);
        Self { key, content: if is_literal { Content::Literal(rest) } else { Content::File(Path::new(rest)) } }
    }

    pub fn path(&self) -> Option<&'a Path> {
        match self.content {
            Content::File(path) => Some(path),
            Content::Literal(_) => None,
        }
    }

    /// The values, each with its name in an archive.
    pub fn read(&self, whole: &OsStr, limits: &Limits) -> Result<Vec<(Option<String>, Given<'a>)>> {
        let path = match self.content {
            Content::File(path) => path,
            Content::Literal(text) => {
                return Ok(vec![(None, Given { source: whole.display().to_string(), value: Value::Literal(text) })]);
            }
        };
        ensure!(!path.as_os_str().is_empty(), "--inputs {}: expected a file or a value", whole.display());
        let mut arrays = data::read(path, limits).with_context(|| format!("cannot read {}", path.display()))?;
        if self.key.is_some() {
            if arrays.iter().any(|array| array.tensor.is_ok()) {
                arrays.retain(|array| array.tensor.is_ok());
            }
            ensure!(arrays.len() == 1, "{}: expected one array, found {}", whole.display(), arrays.len());
        }
        let given = |Array { name, tensor }| {
            let source = name.iter().fold(path.display().to_string(), |path, name| format!("{name} in {path}"));
            (name, Given { source, value: tensor.map_or_else(Value::Other, Value::Array) })
        };
        Ok(arrays.into_iter().map(given).collect())
    }
}

/// A value, with where it came from.
pub struct Given<'a> {
    pub source: String,
    value: Value<'a>,
}

enum Value<'a> {
    Array(Stored),
    Literal(&'a str),
    Other(NotNumbers),
}

impl Given<'_> {
    /// Whether it is something like a label, which is ignored unless it stands where an argument is needed.
    pub fn is_other(&self) -> bool {
        matches!(self.value, Value::Other(_))
    }

    pub fn into_argument(self, signature: &Signature, number: usize) -> Result<Arc<Tensor>> {
        let (port, what) = (&signature.inputs()[number], format!("{}: {}", self.source, describe(signature, number)));
        let tensor = match self.value {
            Value::Array(Stored::Typed(tensor)) => narrow(tensor, port.shape().element_type(), &what),
            Value::Array(Stored::Opaque(bytes)) => from_opaque(&bytes, port.shape().element_type()),
            Value::Literal(text) if port.is_open() => {
                literal::parse_open(text, port.shape().element_type(), port.dimensions().as_deref())
            }
            Value::Literal(text) => literal::parse(text, port.shape()),
            Value::Other(reason) => Err(reason.into()),
        };
        let tensor = tensor.context(what)?;
        signature.check_input(number, tensor.shape()).context(self.source)?;
        Ok(Arc::new(tensor))
    }
}

pub fn describe(signature: &Signature, number: usize) -> String {
    format!("argument {number} ({})", signature.inputs()[number])
}
