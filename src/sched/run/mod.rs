//! One runner's runs: what they follow, how each is set up, and how it is waited for and stopped.
//!
//! - A [`Schedule`] never changes, and runners share it. A [`RunState`] has all that changes, for one run at a time.
//! - Everything is allocated when the state is made or its options are set. A run allocates nothing.
//! - The [`Settings`] are written only between runs, so the threads of a run read them without synchronising (P1).
//! - However a run ends, it ends when its tokens are zero (P3), and leaves the state ready for the next.

#![forbid(unsafe_code)]

mod controls;
mod driver;
mod first_error;
mod future;
mod recorder;
mod schedule;
mod schedule_builder;
mod settings;
mod state;
mod stopping;

pub(crate) use controls::run_controls;
pub(crate) use first_error::FirstError;
pub use future::RunFuture;
pub(crate) use future::Startable;
pub(crate) use schedule::{FlatGraph, Link, NO_NODE, OutEdges, Schedule};
pub(crate) use schedule_builder::ScheduleBuilder;
pub(crate) use settings::Settings;
pub(crate) use state::{RunState, Workload};
pub use stopping::StopSignal;
