//! Lists of thunks, each with its origin and what it declared.

#![forbid(unsafe_code)]

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::declaration::SliceUse;
use super::internals::code::Code;
use super::internals::code_thunk::CodeThunk;
use super::internals::instance::DynThunk;
use super::{Declaration, KernelArguments, Thunk, ThunkInfo, ThunkKind};
use crate::Error;
use crate::graph::{Access, BufferUse, Operation, Uses};
use crate::stack::with_room;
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
        declaration.seal();
        let (info, kind): (ThunkInfo, _) = (info.into(), thunk.kind());
        let implementation = match thunk.as_code().and_then(CodeThunk::code) {
            Some(code) => Implementation::Code(code.clone()),
            None => Implementation::Dyn(Arc::new(thunk)),
        };
        let (label, uses) = (info.to_string().into(), merged_uses(&declaration));
        self.thunks.push(SequencedThunk(Arc::new(Record { info, label, kind, declaration, uses, implementation })));
        self
    }
}

impl Drop for ThunkSequence {
    fn drop(&mut self) {
        if self.thunks.iter().any(|thunk| !thunk.nested().is_empty()) {
            with_room(|| self.thunks.clear());
        }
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
    implementation: Implementation,
}

/// How a runner runs a thunk.
pub(crate) enum Implementation {
    /// The thunk does nothing but run this on its addresses, so the runner does that itself, with no state or context.
    Code(Arc<Code>),
    /// The runner prepares a state, and calls [`Thunk::execute`].
    Dyn(Arc<dyn DynThunk>),
}

impl SequencedThunk {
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

    /// The thunk's own uses of memory.
    ///
    /// # Errors
    ///
    /// If its views overlap in a way that safe code cannot be given.
    pub(crate) fn checked_slice_uses(&self) -> Result<impl Iterator<Item = SliceUse>, Error> {
        self.0.declaration.check_overlaps().map(|()| self.0.declaration.slice_uses())
    }

    pub(crate) fn addresses(&self) -> impl Iterator<Item = Slice> {
        self.0.declaration.addresses()
    }

    /// The compiled code that the thunk may run, as its own or as that of a thunk that it wraps.
    pub(crate) fn code(&self) -> Option<&Arc<Code>> {
        self.0.declaration.raw.as_ref()?.code.as_ref()
    }

    pub(crate) fn implementation(&self) -> &Implementation {
        &self.0.implementation
    }
}

/// Bytes that are read or written. Sorting brings those that can be joined together.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Span {
    allocation: usize,
    writes: bool,
    start: usize,
    end: usize,
}

/// The uses of a thunk and of all that it nests, with touching ranges joined, so that they stay few at any depth.
fn merged_uses(declaration: &Declaration) -> Uses {
    let mut nested = Uses::default();
    for thunk in declaration.nested.iter().flat_map(|(_, sequence)| sequence.iter()) {
        thunk.uses(&mut nested);
    }

    let mut spans = Vec::new();
    for SliceUse { slice, writes, .. } in declaration.slice_uses() {
        let (start, end) = (slice.offset(), slice.offset().saturating_add(slice.size()));
        spans.push(Span { allocation: slice.allocation(), writes, start, end });
    }
    for usage in nested.buffers() {
        let (writes, bytes) = (usage.access() == Access::Write, usage.range());
        spans.push(Span { allocation: usage.allocation(), writes, start: bytes.start, end: bytes.end });
    }
    spans.sort_unstable();
    spans.dedup_by(|next, kept| {
        let joins = next.allocation == kept.allocation && next.writes == kept.writes && next.start <= kept.end;
        if joins {
            kept.end = kept.end.max(next.end);
        }
        joins
    });

    let mut uses = Uses::default();
    for Span { allocation, writes, start, end } in spans {
        let usage = if writes { BufferUse::write } else { BufferUse::read };
        uses.buffer(usage(allocation, start..end));
    }
    let mut seen = rustc_hash::FxHashSet::default();
    for &usage in declaration.resources.iter().chain(nested.resources()).filter(|&&usage| seen.insert(usage)) {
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
