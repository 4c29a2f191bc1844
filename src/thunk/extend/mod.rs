//! The three ways to bring your own code without writing a kind of thunk: custom calls, kernels and library fusions.
//!
//! A custom call is a closure, or a handler written for XLA, that is found by name. A kernel is a function that runs
//! over a grid of workgroups. A library is shown a subgraph, and may take it over.

pub(super) mod attributes;
pub(super) mod custom_call;
pub mod ffi;
pub(super) mod function_library;
pub(super) mod kernel;
pub(super) mod kernel_arguments;
pub(super) mod library;
pub(super) mod products;
pub(super) mod subgraph;
