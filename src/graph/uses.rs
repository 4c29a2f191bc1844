//! What an operation reads and writes.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

/// Whether a use may change what it uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// Reads only.
    Read,
    /// Writes, and may read.
    Write,
}

/// A read or a write of a range of one allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BufferUse {
    allocation: usize,
    start: usize,
    end: usize,
    access: Access,
}

impl BufferUse {
    /// A use of `range` in `allocation`. The unit, bytes or elements, must be the same for all uses of an allocation.
    pub fn new(allocation: usize, range: Range<usize>, access: Access) -> Self {
        Self { allocation, start: range.start, end: range.end, access }
    }

    /// A read of `range` in `allocation`.
    pub fn read(allocation: usize, range: Range<usize>) -> Self {
        Self::new(allocation, range, Access::Read)
    }

    /// A write of `range` in `allocation`.
    pub fn write(allocation: usize, range: Range<usize>) -> Self {
        Self::new(allocation, range, Access::Write)
    }

    /// The allocation's index.
    pub fn allocation(&self) -> usize {
        self.allocation
    }

    /// The part of the allocation that is used.
    pub fn range(&self) -> Range<usize> {
        self.start..self.end
    }

    /// Whether this reads or writes.
    pub fn access(&self) -> Access {
        self.access
    }

    /// Whether the two overlap and at least one writes. An empty range conflicts with nothing.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        self.allocation == other.allocation
            && self.start.max(other.start) < self.end.min(other.end)
            && (self.access == Access::Write || other.access == Access::Write)
    }
}

/// What a [`Resource`] stands for, which decides the kind of edge between its users.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum ResourceKind {
    /// Orders side effects: a user waits until the one before has finished.
    Token,
    /// Orders collectives: a user waits only until the one before has started.
    Communicator,
    /// State outside the buffers, such as a random generator's. It orders as a token does.
    State,
}

/// Something other than memory that operations share. Its kind and id are its identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Resource {
    kind: ResourceKind,
    id: usize,
}

impl Resource {
    /// The resource of this kind with this id.
    pub fn new(kind: ResourceKind, id: usize) -> Self {
        Self { kind, id }
    }

    /// What it stands for.
    pub fn kind(&self) -> ResourceKind {
        self.kind
    }

    /// Its number among the resources of its kind.
    pub fn id(&self) -> usize {
        self.id
    }
}

/// A read or a write of a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ResourceUse {
    resource: Resource,
    access: Access,
}

impl ResourceUse {
    /// A use that other reads may overlap.
    pub fn read(resource: Resource) -> Self {
        Self { resource, access: Access::Read }
    }

    /// A use that is ordered with every other.
    pub fn write(resource: Resource) -> Self {
        Self { resource, access: Access::Write }
    }

    /// What is used.
    pub fn resource(&self) -> Resource {
        self.resource
    }

    /// Whether this reads or writes.
    pub fn access(&self) -> Access {
        self.access
    }

    /// Whether the two use the same resource and at least one writes.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        self.resource == other.resource && (self.access == Access::Write || other.access == Access::Write)
    }
}

/// The buffer and resource uses of an operation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Uses {
    buffers: Vec<BufferUse>,
    resources: Vec<ResourceUse>,
}

impl Uses {
    /// Adds a buffer use.
    pub fn buffer(&mut self, buffer_use: BufferUse) -> &mut Self {
        self.buffers.push(buffer_use);
        self
    }

    /// Adds a resource use.
    pub fn resource(&mut self, resource_use: ResourceUse) -> &mut Self {
        self.resources.push(resource_use);
        self
    }

    /// The buffer uses, in the order they were added.
    pub fn buffers(&self) -> &[BufferUse] {
        &self.buffers
    }

    /// The resource uses, in the order they were added.
    pub fn resources(&self) -> &[ResourceUse] {
        &self.resources
    }

    /// Removes every use.
    pub fn clear(&mut self) {
        self.buffers.clear();
        self.resources.clear();
    }
}

/// Anything that an [`ExecutionGraph`](super::ExecutionGraph) can order.
pub trait Operation {
    /// Adds what the operation reads and writes, with the uses of any nested operations. It is asked once.
    fn uses(&self, uses: &mut Uses);

    /// Its label in pictures.
    fn name(&self) -> &str {
        ""
    }

    /// Its kind in pictures, where operations of one kind share a colour.
    fn kind(&self) -> &str {
        ""
    }

    /// How long it takes, for the critical path in pictures.
    fn cost(&self) -> Option<Duration> {
        None
    }

    /// Shows each nested list of operations, with its name, for pictures.
    fn nested(&self, _visit: &mut dyn FnMut(&str, &[&dyn Operation])) {}
}

impl Operation for Uses {
    fn uses(&self, uses: &mut Uses) {
        uses.buffers.extend_from_slice(&self.buffers);
        uses.resources.extend_from_slice(&self.resources);
    }
}

macro_rules! forward_operation {
    ($($pointer:ty),*) => {$(
        impl<T: Operation + ?Sized> Operation for $pointer {
            fn uses(&self, uses: &mut Uses) {
                (**self).uses(uses);
            }

            fn name(&self) -> &str {
                (**self).name()
            }

            fn kind(&self) -> &str {
                (**self).kind()
            }

            fn cost(&self) -> Option<Duration> {
                (**self).cost()
            }

            fn nested(&self, visit: &mut dyn FnMut(&str, &[&dyn Operation])) {
                (**self).nested(visit);
            }
        }
    )*};
}

forward_operation!(&T, Box<T>, Arc<T>);
