//! How each op becomes nests or calls of kernels. These files see a plan only through [`super::builder::Builder`].

pub(super) mod control;
pub(super) mod elementwise;
pub(super) mod indexing;
pub(super) mod library;
pub(super) mod placement;
pub(super) mod reduce;
mod scan;
pub(super) mod sort;
