//! Thunks, executables and runners, through the public API.
#![cfg(feature = "compiler")]

mod collectives;
mod compile;
mod control;
mod custom_calls;
mod feeds;
mod kernels;
mod movement;
mod ports;
mod products;
mod programs;
mod real_time;
mod reference;
mod support;
mod training;
mod user_thunks;
