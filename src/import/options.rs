//! What an importer is told beside the program itself.

use std::path::PathBuf;
use std::sync::Arc;

use crate::Limits;
use crate::tensor::{Dims, Tensor};

/// Names an input or an output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum PortKey {
    Index(usize),
    Name(String),
}

/// The user's choices, as they were given. [`Interface::fix`](super::Interface::fix) checks them against a program.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub limits: Limits,
    /// The folder of the program's file, if it came from one. Its links are not resolved.
    pub folder: Option<PathBuf>,
    pub shapes: Vec<(PortKey, Dims)>,
    pub dimensions: Vec<(String, usize)>,
    pub frozen: Vec<(PortKey, Arc<Tensor>)>,
}
