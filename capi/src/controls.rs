//! How the runs of a program or a graph are scheduled and stopped.

use std::mem::MaybeUninit;
use std::time::Duration;

use crate::runner::{Runner, either};
use crate::status::{Status, guard};
use crate::{chosen, destroy, nanoseconds, required, sized};

/// Which runs the workers help first.
#[derive(Clone, Copy)]
#[repr(C)]
#[allow(clippy::enum_variant_names, reason = "C has one namespace for all constants")]
#[expect(dead_code, reason = "only C makes them")]
pub enum Priority {
    ThunkrtPriorityNormal = 0,
    ThunkrtPriorityLow = 1,
    ThunkrtPriorityHigh = 2,
}

/// Whether a run tracks dependencies, so that it can be shared, or is a plain loop on one thread.
#[derive(Clone, Copy)]
#[repr(C)]
#[allow(clippy::enum_variant_names, reason = "C has one namespace for all constants")]
#[expect(dead_code, reason = "only C makes them")]
pub enum Mode {
    ThunkrtModeAuto = 0,
    ThunkrtModePlain = 1,
    ThunkrtModeGraph = 2,
}

/// How runs are scheduled. Zero is the default of every field, and later versions may add fields at the end.
#[repr(C)]
pub struct RunOptions {
    /// Each run fails once it has taken this long.
    pub timeout_ns: u64,
    /// The most threads that work on a run at once, the caller included.
    pub worker_limit: usize,
    pub priority: MaybeUninit<Priority>,
    pub mode: MaybeUninit<Mode>,
    /// A late run finishes and succeeds, and `thunkrt_runner_overrun` says how late it was.
    pub report_deadline_only: bool,
    /// After a task fails, those that do not depend on it still run.
    pub keep_going: bool,
    /// Runs do not look at the clock to learn what their tasks cost.
    pub fixed_costs: bool,
}

/// Replaces the options of later runs, and may allocate. `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_runner_set_options(
    runner: Option<&mut Runner>,
    options: *const RunOptions,
    size: usize,
) -> Status {
    use thunkrt::{Mode, Priority};
    guard(|| {
        // SAFETY: the caller vouches for `size` initialised bytes.
        let (given, priority, mode) = unsafe {
            let given = sized(options, size)?;
            let priority = chosen(given.priority, &[Priority::Normal, Priority::Low, Priority::High], "priority")?;
            (given, priority, chosen(given.mode, &[Mode::Auto, Mode::Plain, Mode::Graph], "mode")?)
        };
        let mut options = thunkrt::RunOptions::new()
            .priority(priority)
            .mode(mode)
            .report_deadline_only(given.report_deadline_only)
            .keep_going(given.keep_going)
            .measure_costs(!given.fixed_costs);
        if given.timeout_ns != 0 {
            options = options.timeout(Duration::from_nanos(given.timeout_ns));
        }
        if given.worker_limit != 0 {
            options = options.worker_limit(given.worker_limit);
        }
        either!(required(runner, "runner")?, slot => slot.get_mut().set_options(options));
        Ok(())
    })
}

/// By how many nanoseconds the last run missed its deadline, or 0 if it did not.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_runner_overrun(runner: Option<&Runner>) -> u64 {
    runner.and_then(|runner| either!(runner, slot => slot.get().overrun())).map_or(0, |late| nanoseconds(late).max(1))
}

/// Stops a runner's runs from any thread.
pub struct Canceller(thunkrt::Canceller);

/// Makes a handle that cancels this runner's runs. It may outlive the runner.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_canceller_create(
    runner: Option<&mut Runner>,
    canceller: Option<&mut MaybeUninit<Box<Canceller>>>,
) -> Status {
    guard(|| {
        let (runner, canceller) = (required(runner, "runner")?, required(canceller, "canceller")?);
        canceller.write(Box::new(Canceller(either!(runner, slot => slot.get_mut().canceller()))));
        Ok(())
    })
}

/// Stops the run that is going on, or else the next one.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_canceller_cancel(canceller: Option<&Canceller>) -> Status {
    guard(|| required(canceller, "canceller").map(|canceller| canceller.0.cancel()))
}

/// Withdraws a cancel that no run has seen, such as one that came just after its run had ended.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_canceller_reset(canceller: Option<&Canceller>) -> Status {
    guard(|| required(canceller, "canceller").map(|canceller| canceller.0.reset()))
}

/// No other thread may be using it.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_canceller_destroy(canceller: Option<Box<Canceller>>) {
    destroy(canceller);
}
