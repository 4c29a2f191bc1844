//! Small models of the shipped scheduler, each of one property. `loom_tests/run` runs them.
//!
//! A lost wake-up shows as a deadlock, and a missing ordering as a race on a `Probe` or on the scheduler's own cells.

#[cfg(thunkrt_loom)]
mod events;
#[cfg(thunkrt_loom)]
mod groups;
#[cfg(thunkrt_loom)]
mod heartbeat;
#[cfg(thunkrt_loom)]
mod lending;
#[cfg(thunkrt_loom)]
mod monitor;
#[cfg(thunkrt_loom)]
mod priorities;
#[cfg(thunkrt_loom)]
mod support;
#[cfg(all(thunkrt_loom, feature = "thunks"))]
mod thunks;
#[cfg(thunkrt_loom)]
mod waking;
#[cfg(thunkrt_loom)]
mod work;

#[cfg(not(thunkrt_loom))]
#[test]
#[ignore = "the models need `loom_tests/run`"]
fn the_models() {
    panic!("this build has no `--cfg thunkrt_loom`, so it has no models: use `loom_tests/run`");
}
