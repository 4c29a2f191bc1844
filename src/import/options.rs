//! What an importer is told beside the program itself.

use std::path::PathBuf;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::Limits;
use crate::tensor::{Dims, Tensor};

/// Weights that were read straight into tensors, by their offsets in the file. The file's bytes are zeros there.
pub(crate) type Lifted = FxHashMap<usize, Arc<Tensor>>;

/// The user's choices, with inputs by position. [`Interface::fix`](super::Interface::fix) checks them against a program.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub limits: Limits,
    /// The folder of the program's file, if it came from one. Its links are not resolved.
    #[cfg_attr(not(feature = "onnx"), expect(dead_code, reason = "only ONNX keeps weights in other files"))]
    pub folder: Option<PathBuf>,
    pub lifted: Lifted,
    pub shapes: Vec<(usize, Dims)>,
    pub dimensions: Vec<(String, usize)>,
    pub frozen: Vec<(usize, Arc<Tensor>)>,
}
