//! A runner and its memory. All of it is allocated when the runner is made, and a run only follows its tables.

mod arena;
mod backup;
pub(super) mod binding;
mod nodes;
mod ports;
pub(super) mod profile;
mod ring;
pub(super) mod runner;
pub(super) mod sampler;
mod swap;
