//! Executables whose allocations and thunks are given by hand.

use std::sync::Arc;

use super::linked::Linked;
use super::state::Protections;
use crate::Error;
use crate::ops::Devices;
use crate::plan;
use crate::runtime::Executable;
use crate::stack::with_room;
use crate::tensor::{Allocation, AllocationKind, Shape, Slice, Tensor};
use crate::thunk::{Buffer, ThunkSequence};

/// Lays out the allocations of a program that another compiler, or you, has turned into thunks.
///
/// Allocations are numbered from 0 in the order in which they are added, and so are inputs and outputs.
#[derive(Debug)]
pub struct ExecutableBuilder {
    name: String,
    allocations: Vec<Allocation>,
    ports: plan::Signature,
    devices: Devices,
}

impl ExecutableBuilder {
    pub(in crate::runtime) fn new(name: String) -> Self {
        Self { name, allocations: Vec::new(), ports: plan::Signature::default(), devices: Devices::default() }
    }

    /// Adds an input, which thunks may only read.
    pub fn input(&mut self, name: &str, shape: Shape) -> Buffer {
        let buffer = self.allocate(shape, AllocationKind::Parameter);
        self.ports.parameters.push(port(name, &buffer));
        buffer
    }

    /// Adds an output. Thunks should write all of it.
    pub fn output(&mut self, name: &str, shape: Shape) -> Buffer {
        let buffer = self.allocate(shape, AllocationKind::Result);
        self.ports.results.push(port(name, &buffer));
        buffer
    }

    /// Adds a donated input and an output of the same name, which thunks update in place.
    ///
    /// So that a failed run loses nothing, each run first copies the parts that thunks declare as written.
    pub fn in_place(&mut self, name: &str, shape: Shape) -> Buffer {
        let buffer = self.input(name, shape);
        self.ports.results.push(port(name, &buffer));
        buffer
    }

    /// Adds a constant, which all runners share.
    pub fn constant(&mut self, value: impl Into<Arc<Tensor>>) -> Buffer {
        let value = value.into();
        self.allocate(value.shape().clone(), AllocationKind::Constant(value))
    }

    /// Adds memory for intermediate values. A run may not rely on what an earlier one left there.
    pub fn temporary(&mut self, shape: Shape) -> Buffer {
        self.allocate(shape, AllocationKind::Temporary)
    }

    /// Makes a launch run this many copies of the program. Each gets the same inputs.
    pub fn devices(&mut self, replicas: usize, partitions: usize) -> &mut Self {
        self.devices = Devices { replicas, partitions };
        self
    }

    /// The allocations so far.
    pub fn allocations(&self) -> &[Allocation] {
        &self.allocations
    }

    /// Checks the thunks against the allocations, and builds their graphs.
    ///
    /// # Errors
    ///
    /// If a thunk reaches outside an allocation, writes to one that is read-only, needs an alignment that it would not
    /// get, or declares buffers that overlap as [`Declaration`](crate::thunk::Declaration) forbids.
    pub fn build(self, thunks: ThunkSequence) -> Result<Executable, Error> {
        let linked = with_room(|| {
            Linked::new(self.name, &self.ports, self.allocations, Protections::new(), thunks, self.devices)
        })?;
        Ok(Executable(Arc::new(linked)))
    }

    fn allocate(&mut self, shape: Shape, kind: AllocationKind) -> Buffer {
        let slice = Slice::new(self.allocations.len(), 0, shape.byte_len());
        self.allocations.push(Allocation::new(slice.size(), kind));
        Buffer::row_major(slice, shape)
    }
}

fn port(name: &str, buffer: &Buffer) -> plan::Port {
    plan::Port {
        name: Some(name.to_owned()),
        shape: buffer.shape().clone(),
        allocation: buffer.slice().allocation(),
        fed_by: None,
    }
}
