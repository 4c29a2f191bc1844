//! What a thunk tells the runtime about itself, once.

#![forbid(unsafe_code)]

use std::sync::Arc;
use std::time::Duration;

use super::feeds::device_queues::FeedSize;
use super::internals::code::Code;
use super::{Buffer, KernelArguments, ThunkSequence};
use crate::Error;
use crate::graph::ResourceUse;
use crate::tensor::Slice;

/// Collects everything that a thunk uses. The thunk is given views of these buffers and of no others.
///
/// Two writes may not overlap. A read may overlap a write only if both are the same slice, and the thunk then gets
/// just the mutable view.
pub struct Declaration {
    pub(super) reads: Vec<Buffer>,
    pub(super) writes: Vec<Buffer>,
    /// For each read, whether a write shares its bytes.
    pub(super) shadowed: Vec<bool>,
    pub(super) raw: Option<RawMemory>,
    pub(super) resources: Vec<ResourceUse>,
    pub(super) nested: Vec<(String, ThunkSequence)>,
    pub(super) cost: Option<Duration>,
    pub(super) infeed: Option<FeedSize>,
    pub(super) outfeed: Option<FeedSize>,
}

/// Memory that a built-in thunk reaches through pointers, and never through views.
#[derive(Clone)]
pub(super) struct RawMemory {
    pub arguments: Arc<KernelArguments>,
    /// What each of the pointers points at. A slice's size matters only in that an empty one gets a dangling pointer.
    pub addresses: Vec<Slice>,
    pub code: Option<Arc<Code>>,
}

/// Some bytes that a thunk may touch.
#[derive(Clone, Copy)]
pub(crate) struct SliceUse {
    pub slice: Slice,
    pub writes: bool,
    pub alignment: usize,
}

impl Declaration {
    pub(super) fn new() -> Self {
        Self {
            reads: Vec::new(),
            writes: Vec::new(),
            shadowed: Vec::new(),
            raw: None,
            resources: Vec::new(),
            nested: Vec::new(),
            cost: None,
            infeed: None,
            outfeed: None,
        }
    }

    /// Adds a buffer to read. Reads are numbered from 0 in the order of these calls.
    pub fn read(&mut self, buffer: &Buffer) -> &mut Self {
        self.reads.push(buffer.clone());
        self
    }

    /// Adds a buffer to write, which may be read too. Writes are numbered from 0 in the order of these calls.
    pub fn write(&mut self, buffer: &Buffer) -> &mut Self {
        self.writes.push(buffer.clone());
        self
    }

    /// Adds a use of a token or another resource, which orders thunks that share no memory.
    pub fn resource(&mut self, usage: ResourceUse) -> &mut Self {
        self.resources.push(usage);
        self
    }

    /// Adds a nested sequence. [`Step::Enter`](super::Step::Enter) numbers them from 0 in the order of these calls.
    pub fn nest(&mut self, name: impl Into<String>, sequence: &ThunkSequence) -> &mut Self {
        self.nested.push((name.into(), sequence.clone()));
        self
    }

    /// Says roughly how long the thunk takes on one thread, nested sequences aside. Without this it counts as heavy
    /// until it has been timed.
    pub fn cost(&mut self, cost: Duration) -> &mut Self {
        self.cost = Some(cost);
        self
    }

    /// Adds several reads and writes.
    pub(super) fn buffers(&mut self, reads: &[Buffer], writes: &[Buffer]) -> &mut Self {
        self.reads.extend_from_slice(reads);
        self.writes.extend_from_slice(writes);
        self
    }

    /// Notes which reads share their bytes with a write, and so can be reached only through that write.
    pub(super) fn seal(&mut self) {
        let shadowed = |read: &Buffer| self.writes.iter().any(|write| write.slice().overlaps(read.slice()));
        self.shadowed = self.reads.iter().map(shadowed).collect();
    }

    /// Refuses views that could not be held together.
    pub(super) fn check_overlaps(&self) -> Result<(), Error> {
        for (index, write) in self.writes.iter().map(Buffer::slice).enumerate() {
            if let Some(other) = self.writes[..index].iter().position(|other| other.slice().overlaps(write)) {
                return Err(Error::thunk(format!("writes {other} and {index} overlap")));
            }
            let partly = |read: &Buffer| read.slice().overlaps(write) && read.slice() != write;
            if let Some(read) = self.reads.iter().position(partly) {
                return Err(Error::thunk(format!("read {read} overlaps write {index} without being the same slice")));
            }
        }
        Ok(())
    }

    /// The thunk's own uses of memory, without those of its nested sequences. None is empty.
    pub(super) fn slice_uses(&self) -> impl Iterator<Item = SliceUse> {
        let usage = |buffer: &Buffer, writes| SliceUse { slice: buffer.slice(), writes, alignment: buffer.alignment() };
        let reads = self.reads.iter().map(move |buffer| usage(buffer, false));
        let writes = self.writes.iter().map(move |buffer| usage(buffer, true));
        let raw = self.raw.iter().flat_map(|raw| raw.arguments.slice_uses());
        reads.chain(writes).chain(raw).filter(|usage| usage.slice.size() != 0)
    }

    /// What the thunk's part of a runner's pointer table points at: reads, then writes, then raw addresses.
    pub(super) fn addresses(&self) -> impl Iterator<Item = Slice> {
        let raw = self.raw.iter().flat_map(|raw| raw.addresses.iter().copied());
        self.reads.iter().chain(&self.writes).map(Buffer::slice).chain(raw)
    }
}
