//! The scheduler, through its public interface. No test here asserts a time.

mod controls;
mod cost;
mod events;
mod failure;
mod graph;
mod loops;
mod misuse;
mod model;
mod pictures;
mod random;
mod real_time;
mod siblings;
mod support;
mod swap;
mod tasks;
