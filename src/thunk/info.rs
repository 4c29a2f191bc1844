//! What a thunk is and where it came from.

#![forbid(unsafe_code)]

use std::fmt;
use std::sync::Arc;

use crate::diagnostic::Place;

/// The kind of a thunk, for traces and pictures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum ThunkKind {
    /// Runs a nested sequence.
    Call,
    /// Exchanges data between devices.
    Collective,
    /// Copies a tensor, perhaps into another layout.
    Copy,
    /// Runs one of several nested sequences.
    Conditional,
    /// A convolution.
    Convolution,
    /// Calls a handler that was registered by name.
    CustomCall,
    /// A matrix product.
    Dot,
    /// A Fourier transform.
    Fft,
    /// Takes tensors from the host.
    Infeed,
    /// A loop program, or a function from a library.
    Kernel,
    /// Gives tensors to the host.
    Outfeed,
    /// Writes the device's partition.
    PartitionId,
    /// Writes the device's replica.
    ReplicaId,
    /// Reads and advances the device's random-number counter.
    RngState,
    /// Sorts tensors in place.
    Sort,
    /// Finds the largest elements.
    TopK,
    /// Repeats a nested sequence.
    While,
    /// A subgraph that a library runs as one operation.
    LibraryFusion,
    /// A decomposition or a solve.
    LinearAlgebra,
    /// Ends the run with an error.
    Fail,
    /// A kind of your own, with its name.
    Other(&'static str),
}

impl ThunkKind {
    /// A short name, such as `custom-call`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Call => "call",
            Self::Collective => "collective",
            Self::Copy => "copy",
            Self::Conditional => "conditional",
            Self::Convolution => "convolution",
            Self::CustomCall => "custom-call",
            Self::Dot => "dot",
            Self::Fft => "fft",
            Self::Infeed => "infeed",
            Self::Kernel => "kernel",
            Self::Outfeed => "outfeed",
            Self::PartitionId => "partition-id",
            Self::ReplicaId => "replica-id",
            Self::RngState => "rng-get-and-update-state",
            Self::Sort => "sort",
            Self::TopK => "topk",
            Self::While => "while",
            Self::LibraryFusion => "library-fusion",
            Self::LinearAlgebra => "linear-algebra",
            Self::Fail => "fail",
            Self::Other(name) => name,
        }
    }
}

impl fmt::Display for ThunkKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The operation and the module that a thunk came from. A string converts into one that names only the operation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ThunkInfo {
    op: String,
    module: Option<(Arc<str>, u64)>,
    place: Place,
}

impl ThunkInfo {
    /// An operation that is in no module yet.
    pub fn new(op: impl Into<String>) -> Self {
        Self { op: op.into(), module: None, place: Place::default() }
    }

    /// Sets the module's name and id.
    #[must_use]
    pub fn in_module(self, name: impl Into<Arc<str>>, id: u64) -> Self {
        Self { module: Some((name.into(), id)), ..self }
    }

    pub(crate) fn at(self, place: Place) -> Self {
        Self { place, ..self }
    }

    /// The operation's name.
    pub fn op(&self) -> &str {
        &self.op
    }

    /// The module's name, or an empty string.
    pub fn module(&self) -> &str {
        self.module.as_ref().map_or("", |(name, _)| name)
    }

    /// The module's id, or 0. Each compiled program gets an id that is unique in the process.
    pub fn module_id(&self) -> u64 {
        self.module.as_ref().map_or(0, |&(_, id)| id)
    }

    /// The line and column in the program's text, and the place in the exported code, as far as they are known.
    pub fn location(&self) -> Option<String> {
        self.place.location()
    }

    /// The named scopes and the functions that the operation is in, from the outermost, as far as the program records them.
    pub fn stack(&self) -> impl Iterator<Item = &str> {
        self.place.stack()
    }
}

impl From<&str> for ThunkInfo {
    fn from(op: &str) -> Self {
        Self::new(op)
    }
}

impl From<String> for ThunkInfo {
    fn from(op: String) -> Self {
        Self::new(op)
    }
}

impl fmt::Display for ThunkInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.op)?;
        if let Some(location) = self.location() {
            write!(f, " at {location}")?;
        }
        Ok(())
    }
}
