//! The passes on a plan. They group its steps and place its buffers, and change nothing that a step computes.

mod buffers;
mod dependences;
mod regions;
mod rows;

pub(super) use buffers::assign_buffers;
pub(super) use regions::form_regions;
