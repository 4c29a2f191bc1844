//! Thunks, executables and runners, through the public API.
#![cfg(feature = "tensor")]

mod collectives;
#[cfg(feature = "compiler")]
mod compile;
mod control;
mod custom_calls;
#[cfg(feature = "compiler")]
mod feed_back;
mod feeds;
mod kernels;
#[cfg(feature = "compiler")]
mod libraries;
mod misuse;
mod movement;
mod ports;
mod products;
#[cfg(feature = "compiler")]
mod programs;
mod real_time;
#[cfg(feature = "compiler")]
mod reference;
#[cfg(feature = "compiler")]
mod state;
mod support;
mod swap;
#[cfg(feature = "compiler")]
mod training;
mod user_thunks;
