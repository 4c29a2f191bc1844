//! Small models of the shipped scheduler, each of one property. `loom_tests/run` runs them.
//!
//! A lost wake-up shows as a deadlock, and a missing ordering as a race on a `Probe` or on the scheduler's own cells.

#[cfg(thunkrt_loom)]
mod events;
#[cfg(thunkrt_loom)]
mod lending;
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
fn skipped_because_the_models_need_loom_tests_run() {
    eprintln!("skipped: this build has no `--cfg thunkrt_loom`");
}
