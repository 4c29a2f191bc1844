//! A lowered program as plain data: allocations, steps and loop programs.
//!
//! The compiler ends here, and a saved executable holds this, in the types of [`format`].
//! Steps name buffers, and [`Plan::buffers`] places each buffer in an allocation.

#![forbid(unsafe_code)]

mod cost;
pub(crate) mod format;
mod library;
mod nest;
mod print;
mod rows;
mod save;
mod size;
mod step;
mod target;
mod uses;
mod verify;
mod view;

#[cfg(feature = "compiler")]
pub(crate) use cost::ASSUMED_TRIPS;
pub(crate) use library::*;
pub(crate) use nest::*;
pub(crate) use rows::Rows;
pub(crate) use save::{RunIndex, Runs, Save};
pub(crate) use step::*;
pub(crate) use target::Target;
pub(crate) use verify::verify;
pub(crate) use view::{BufferId, View};

use crate::ops::Devices;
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

/// Where the buffers of some steps are, which is all that linking them needs of their plan.
#[derive(Clone, Copy)]
pub(crate) struct BufferTable<'a> {
    pub allocations: &'a [Allocation],
    pub buffers: &'a [Slice],
}

impl<'a> From<&'a Plan> for BufferTable<'a> {
    fn from(plan: &'a Plan) -> Self {
        Self { allocations: &plan.allocations, buffers: &plan.buffers }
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
    /// The result that every runner feeds back to this argument. Linking checks it.
    pub fed_by: Option<usize>,
}
