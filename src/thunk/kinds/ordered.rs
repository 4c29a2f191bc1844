//! Wraps a thunk, to order it by tokens or to give it another kind.

#![forbid(unsafe_code)]

use crate::Error;
use crate::graph::{Resource, ResourceUse};
use crate::sched::{RunError, Step};
use crate::thunk::{Declaration, Device, FailedRun, Thunk, ThunkContext, ThunkKind};

/// Makes a thunk read the tokens that it `consumes` and write those that it `produces`, so that effects such as feeds
/// and custom calls keep their order.
pub fn ordered<T: Thunk>(thunk: T, consumes: &[Resource], produces: &[Resource]) -> impl Thunk + use<T> {
    let reads = consumes.iter().copied().map(ResourceUse::read);
    let resources = reads.chain(produces.iter().copied().map(ResourceUse::write)).collect();
    Adapted { kind: thunk.kind(), thunk, resources }
}

/// A thunk with more resources, or that passes for another kind.
pub(in crate::thunk) struct Adapted<T> {
    pub thunk: T,
    pub kind: ThunkKind,
    pub resources: Vec<ResourceUse>,
}

impl<T: Thunk> Thunk for Adapted<T> {
    type State = T::State;

    fn kind(&self) -> ThunkKind {
        self.kind
    }

    fn declare(&self, declaration: &mut Declaration) {
        self.thunk.declare(declaration);
        declaration.resources.extend(&self.resources);
    }

    fn prepare(&self, device: &Device) -> Result<T::State, Error> {
        self.thunk.prepare(device)
    }

    fn execute(&self, state: &mut T::State, context: ThunkContext<'_>) -> Result<Step, RunError> {
        self.thunk.execute(state, context)
    }

    fn recover(&self, state: &mut T::State, run: &FailedRun<'_>) {
        self.thunk.recover(state, run);
    }
}
