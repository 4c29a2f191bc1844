//! Lists of thunks, each with its origin and what it declared.

use std::any::TypeId;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::declaration::Claim;
use super::internals::code_thunk::{Code, CodeThunk};
use super::{Declaration, Device, FailedRun, KernelArguments, Thunk, ThunkContext, ThunkInfo, ThunkKind};
use crate::Error;
use crate::graph::{Access, BufferUse, Operation, Uses};
use crate::sched::{RunError, Step};
use crate::tensor::Slice;

/// Thunks in program order. Running them gives the results of that order, whatever runs in parallel.
#[derive(Clone, Debug, Default)]
pub struct ThunkSequence {
    thunks: Vec<SequencedThunk>,
}

impl ThunkSequence {
    /// An empty sequence.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends a thunk, and reads its declaration. `info` may be just the operation's name.
    pub fn push<T: Thunk>(&mut self, info: impl Into<ThunkInfo>, thunk: T) -> &mut Self {
        let mut declaration = Declaration::new();
        thunk.declare(&mut declaration);
        let only_code = TypeId::of::<T>() == TypeId::of::<CodeThunk>();
        self.thunks.push(SequencedThunk::new(info.into(), thunk.kind(), declaration, Arc::new(thunk), only_code));
        self
    }
}

impl std::ops::Deref for ThunkSequence {
    type Target = [SequencedThunk];

    fn deref(&self) -> &[SequencedThunk] {
        &self.thunks
    }
}

/// A thunk in a sequence. As an [`Operation`], its uses include those of its nested sequences.
#[derive(Clone)]
pub struct SequencedThunk(Arc<Record>);

struct Record {
    info: ThunkInfo,
    /// The place that errors give.
    label: Arc<str>,
    kind: ThunkKind,
    declaration: Declaration,
    uses: Uses,
    thunk: Arc<dyn Instantiate>,
    only_code: bool,
}

impl SequencedThunk {
    fn new(
        info: ThunkInfo,
        kind: ThunkKind,
        mut declaration: Declaration,
        thunk: Arc<dyn Instantiate>,
        only_code: bool,
    ) -> Self {
        declaration.seal();
        let (label, uses) = (info.to_string().into(), merged_uses(&declaration));
        Self(Arc::new(Record { info, label, kind, declaration, uses, thunk, only_code }))
    }

    /// Where the thunk came from.
    pub fn info(&self) -> &ThunkInfo {
        &self.0.info
    }

    /// What kind of thunk it is.
    pub fn kind(&self) -> ThunkKind {
        self.0.kind
    }

    /// The sequences directly inside the thunk, each with its name.
    pub fn nested(&self) -> &[(String, ThunkSequence)] {
        &self.0.declaration.nested
    }

    /// The estimate of the thunk's time on one thread, nested sequences aside.
    pub fn cost(&self) -> Option<Duration> {
        self.0.declaration.cost
    }

    /// The arguments of a compiled thunk or a raw kernel.
    pub fn kernel_arguments(&self) -> Option<&KernelArguments> {
        self.0.declaration.raw.as_ref().map(|raw| &*raw.arguments)
    }

    pub(super) fn declaration(&self) -> &Declaration {
        &self.0.declaration
    }

    pub(crate) fn label(&self) -> &Arc<str> {
        &self.0.label
    }

    /// The thunk's own claims on memory.
    ///
    /// # Errors
    ///
    /// If its views overlap in a way that safe code cannot be given.
    pub(crate) fn checked_claims(&self) -> Result<impl Iterator<Item = Claim>, Error> {
        self.0.declaration.check_overlaps().map(|()| self.0.declaration.claims())
    }

    pub(crate) fn addresses(&self) -> impl Iterator<Item = Slice> {
        self.0.declaration.addresses()
    }

    /// The compiled code that the thunk may run.
    pub(crate) fn code(&self) -> Option<&Arc<Code>> {
        self.0.declaration.raw.as_ref()?.code.as_ref()
    }

    /// Whether the thunk does nothing but run its code on its addresses, so that a runner may do that itself.
    pub(crate) fn is_only_code(&self) -> bool {
        self.0.only_code
    }

    pub(crate) fn instantiate(&self, device: &Device) -> Result<Box<dyn Instance>, Error> {
        self.0.thunk.clone().instantiate(device)
    }
}

/// The uses of a thunk and of all that it nests, with touching ranges joined, so that they stay few at any depth.
fn merged_uses(declaration: &Declaration) -> Uses {
    let mut all = Uses::default();
    declaration.nested.iter().flat_map(|(_, sequence)| sequence.iter()).for_each(|thunk| thunk.uses(&mut all));

    let own = declaration.claims().map(|Claim { slice, writes, .. }| {
        (slice.allocation(), writes, slice.offset(), slice.offset().saturating_add(slice.size()))
    });
    let nested = all
        .buffers()
        .iter()
        .map(|usage| (usage.allocation(), usage.access() == Access::Write, usage.range().start, usage.range().end));
    let mut ranges: Vec<_> = own.chain(nested).collect();
    ranges.sort_unstable();
    ranges.dedup_by(|next, kept| {
        let joins = (next.0, next.1) == (kept.0, kept.1) && next.2 <= kept.3;
        if joins {
            kept.3 = kept.3.max(next.3);
        }
        joins
    });

    let mut uses = Uses::default();
    for (allocation, writes, start, end) in ranges {
        uses.buffer(if writes { BufferUse::write } else { BufferUse::read }(allocation, start..end));
    }
    let mut seen = rustc_hash::FxHashSet::default();
    for &usage in declaration.resources.iter().chain(all.resources()).filter(|&&usage| seen.insert(usage)) {
        uses.resource(usage);
    }
    uses
}

impl Operation for SequencedThunk {
    fn uses(&self, uses: &mut Uses) {
        self.0.uses.uses(uses);
    }

    fn name(&self) -> &str {
        self.0.info.op()
    }

    fn kind(&self) -> &str {
        self.0.kind.name()
    }

    fn cost(&self) -> Option<Duration> {
        self.0.declaration.cost
    }

    fn nested(&self, visit: &mut dyn FnMut(&str, &[&dyn Operation])) {
        for (name, sequence) in &self.0.declaration.nested {
            let operations: Vec<_> = sequence.iter().map(|thunk| thunk as &dyn Operation).collect();
            visit(&format!("{}-{name}", self.0.info.op()), &operations);
        }
    }
}

impl fmt::Debug for SequencedThunk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.0.label, self.0.kind)
    }
}

/// A thunk with its state for one device of one runner.
pub(crate) trait Instance: Send {
    fn execute(&mut self, context: ThunkContext<'_>) -> Result<Step, RunError>;
    fn recover(&mut self, run: &FailedRun<'_>);
}

trait Instantiate: Send + Sync {
    fn instantiate(self: Arc<Self>, device: &Device) -> Result<Box<dyn Instance>, Error>;
}

impl<T: Thunk> Instantiate for T {
    fn instantiate(self: Arc<Self>, device: &Device) -> Result<Box<dyn Instance>, Error> {
        Ok(Box::new((self.prepare(device)?, self)))
    }
}

impl<T: Thunk> Instance for (T::State, Arc<T>) {
    fn execute(&mut self, context: ThunkContext<'_>) -> Result<Step, RunError> {
        self.1.execute(&mut self.0, context)
    }

    fn recover(&mut self, run: &FailedRun<'_>) {
        self.1.recover(&mut self.0, run);
    }
}
