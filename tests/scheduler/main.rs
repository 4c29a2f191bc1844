//! The scheduler, through its public interface. No test here asserts a time.

#[cfg(target_os = "linux")]
mod class;
mod controls;
mod cost;
mod events;
mod failure;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod float_mode;
#[cfg(unix)]
mod fork;
mod graph;
mod groups;
mod heartbeat;
mod help;
mod include;
mod loops;
mod misuse;
mod model;
mod monitor;
mod nesting;
mod pictures;
mod priorities;
mod random;
mod real_time;
mod siblings;
mod support;
mod swap;
mod tasks;
