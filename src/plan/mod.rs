//! A lowered program as plain data: allocations, steps and loop programs.
//!
//! The compiler ends here, and a saved executable holds this, in the types of [`format`].
//! Steps name buffers, and [`Plan::buffers`] places each buffer in an allocation.

#![forbid(unsafe_code)]

mod cost;
pub(crate) mod format;
mod library;
mod nest;
mod origin;
#[cfg(feature = "compiler")]
pub(crate) mod partial;
mod print;
mod rows;
mod size;
mod step;
mod uses;
mod verify;
mod view;

#[cfg(feature = "compiler")]
pub(crate) use cost::ASSUMED_TRIPS;
pub(crate) use library::*;
pub(crate) use nest::*;
pub(crate) use origin::{Diagnostic, Origin, Place};
pub(crate) use rows::Rows;
pub(crate) use step::*;
pub(crate) use verify::verify;
pub(crate) use view::{BufferId, View};

use crate::tensor::{Allocation, Shape, Slice};

#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub name: String,
    pub signature: Signature,
    pub allocations: Vec<Allocation>,
    /// Where each buffer lives. Buffers that are never needed at once may overlap.
    pub buffers: Vec<Slice>,
    /// Any order that respects the steps' uses gives the same results as this one.
    pub steps: Vec<Step>,
    pub devices: Devices,
}

/// The most devices that a program may run on.
pub(crate) const MAX_DEVICES: usize = 1 << 12;

/// How many copies of a program make one launch. Each gets the same arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "compiler", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Devices {
    pub replicas: usize,
    pub partitions: usize,
}

impl Default for Devices {
    fn default() -> Self {
        Self { replicas: 1, partitions: 1 }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Signature {
    pub parameters: Vec<Port>,
    pub results: Vec<Port>,
}

/// An argument or a result. It is dense and row-major, and fills an allocation of its own, except that a result
/// shares the allocation of the argument that was donated to it, and a frozen argument's allocation is a constant.
#[derive(Clone, Debug)]
pub(crate) struct Port {
    pub name: Option<String>,
    pub shape: Shape,
    pub allocation: usize,
}
