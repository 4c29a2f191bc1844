//! Library fusions: subgraphs that a library prepares once and runs as one thunk.

#![forbid(unsafe_code)]

use std::fmt;
use std::sync::Arc;

use crate::plan::{Plan, Work};
use crate::thunk::kinds::ordered::Adapted;
use crate::thunk::{Subgraph, Thunk, ThunkInfo, ThunkKind, ThunkSequence};
use crate::{Error, ErrorKind};

/// Something that can run some subgraphs whole, in the role that XNNPACK and oneDNN have in XLA.
pub trait Library: Send + Sync + 'static {
    /// A prepared subgraph. Like any thunk it has a state for each runner, and may finish at once or later.
    type Fusion: Thunk;

    /// Prepares a subgraph, or returns `None` to leave it to others. [`Subgraph::declare`] declares its buffers.
    ///
    /// # Errors
    ///
    /// If the library takes such subgraphs, but this one is malformed or cannot be prepared.
    fn claim(&self, subgraph: &Subgraph) -> Result<Option<Self::Fusion>, Error>;

    /// The kind that its fusions have in profiles, traces and pictures.
    fn kind(&self) -> ThunkKind {
        ThunkKind::LibraryFusion
    }
}

/// Has a library prepare a subgraph now, to run as one thunk.
///
/// # Errors
///
/// If the library does not claim it, or fails.
pub fn library_fusion<L: Library>(library: &L, subgraph: &Subgraph) -> Result<impl Thunk + use<L>, Error> {
    let unclaimed =
        || Error::new(ErrorKind::NotFound, format!("{} does not claim this subgraph", std::any::type_name::<L>()));
    claim(library, subgraph)?.ok_or_else(unclaimed)
}

fn claim<L: Library>(library: &L, subgraph: &Subgraph) -> Result<Option<Adapted<L::Fusion>>, Error> {
    Ok(library.claim(subgraph)?.map(|thunk| Adapted { thunk, kind: library.kind(), resources: Vec::new() }))
}

/// A [`Library`] of any type. If it claims the subgraph, it appends its fusion and returns true.
type DynLibrary = dyn Fn(&Subgraph, &mut ThunkSequence, &ThunkInfo) -> Result<bool, Error> + Send + Sync;

/// The libraries that a program's steps are offered to.
#[derive(Clone, Default)]
pub(crate) struct Libraries(Vec<Arc<DynLibrary>>);

impl Libraries {
    pub(crate) fn add(&mut self, library: impl Library) {
        self.0.push(Arc::new(move |subgraph, sequence, info| {
            let Some(fusion) = claim(&library, subgraph)? else { return Ok(false) };
            sequence.push(info.clone(), fusion);
            Ok(true)
        }));
    }

    /// Appends the fusion of the first library that claims the work, and returns whether one did.
    pub(crate) fn offer(
        &self,
        plan: &Plan,
        work: &Work,
        sequence: &mut ThunkSequence,
        info: &ThunkInfo,
    ) -> Result<bool, Error> {
        if self.0.is_empty() {
            return Ok(false);
        }
        let Some(subgraph) = Subgraph::of_step(plan, work) else { return Ok(false) };
        for library in &self.0 {
            if library(&subgraph, sequence, info)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl fmt::Debug for Libraries {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} libraries", self.0.len())
    }
}
