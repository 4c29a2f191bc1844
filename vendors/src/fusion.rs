//! The thunk that both libraries give.

#![forbid(unsafe_code)]

use std::fmt;
use std::time::Duration;

use thunkrt::thunk::{Buffer, Declaration, Device, Step, Thunk, ThunkContext, ThunkKind};
use thunkrt::{Error, RunError};

use crate::product::Product;

/// What a vendor keeps for one device of one runner.
pub(crate) trait Session: Send {
    /// The thunk has declared the input, the weights and any bias as its reads, and the output as its write.
    fn run(&mut self, context: ThunkContext<'_>) -> Result<(), RunError>;
}

type Start = dyn Fn() -> Result<Box<dyn Session>, Error> + Send + Sync;

/// A product with its epilogue, which a vendor's library has taken.
pub struct Fusion {
    kind: ThunkKind,
    reads: Vec<Buffer>,
    write: Buffer,
    cost: Duration,
    start: Box<Start>,
}

/// What a [`Fusion`] keeps for one device of one runner.
#[derive(Default)]
pub struct FusionState(Option<Box<dyn Session>>);

impl Fusion {
    pub(crate) fn new<S: Session + 'static>(
        kind: ThunkKind,
        product: &Product<'_>,
        start: impl Fn() -> Result<S, Error> + Send + Sync + 'static,
    ) -> Self {
        let reads = [&product.input, &product.weights].into_iter().chain(&product.bias);
        Self {
            kind,
            reads: reads.map(|operand| operand.buffer.clone()).collect(),
            write: product.output.buffer.clone(),
            cost: product.cost,
            start: Box::new(move || Ok(Box::new(start()?))),
        }
    }
}

impl Thunk for Fusion {
    type State = FusionState;

    fn kind(&self) -> ThunkKind {
        self.kind
    }

    fn declare(&self, declaration: &mut Declaration) {
        self.reads.iter().fold(declaration, Declaration::read).write(&self.write).cost(self.cost);
    }

    fn prepare(&self, _: &Device) -> Result<FusionState, Error> {
        (self.start)().map(|session| FusionState(Some(session)))
    }

    fn execute(&self, state: &mut FusionState, context: ThunkContext<'_>) -> Result<Step, RunError> {
        let session = state.0.as_mut().ok_or_else(|| RunError::new("the fusion was not prepared"))?;
        session.run(context).map(|()| Step::Done)
    }
}

/// A thunk that wraps a fusion may have declared other buffers, so a session checks each before a vendor sees it.
pub(crate) fn check_memory(memory: &[u8], bytes: usize, alignment: usize) -> Result<(), RunError> {
    let fits = memory.len() == bytes && memory.as_ptr().addr().is_multiple_of(alignment);
    if fits { Ok(()) } else { Err(RunError::new("the fusion was prepared for other buffers")) }
}

impl fmt::Debug for Fusion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fusion").field("kind", &self.kind).finish_non_exhaustive()
    }
}

impl fmt::Debug for FusionState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FusionState").finish_non_exhaustive()
    }
}
