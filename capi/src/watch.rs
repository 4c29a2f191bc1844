//! Latency counters and traces.

use std::ffi::c_char;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::mem::MaybeUninit;
use std::sync::{Mutex, PoisonError};

use crate::runner::{Runner, either};
use crate::status::{Failure, Status, guard};
use crate::{c_path, destroy, nanoseconds, required};

/// Counts the runs of any number of runners, for any thread to read.
pub struct Monitor {
    inner: thunkrt::Monitor,
    /// The counts when the window began. Only readers take the lock, and never a run.
    start: Mutex<thunkrt::Latencies>,
}

/// What a monitor has counted. Quantiles are never too low, and at most 3.2% too high.
#[repr(C)]
pub struct Latencies {
    /// Failed ones included.
    pub runs: u64,
    pub failures: u64,
    pub missed_deadlines: u64,
    pub mean_ns: u64,
    pub p50_ns: u64,
    pub p90_ns: u64,
    pub p99_ns: u64,
    pub p999_ns: u64,
    pub max_ns: u64,
}

/// Makes a monitor that has counted nothing.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_monitor_create(monitor: Option<&mut MaybeUninit<Box<Monitor>>>) -> Status {
    guard(|| {
        let inner = thunkrt::Monitor::new();
        required(monitor, "monitor")?.write(Box::new(Monitor { start: Mutex::new(inner.latencies()), inner }));
        Ok(())
    })
}

/// Gives the counts since the last read with `restart`, or else since the monitor was made. It holds up no run, but it
/// allocates, so call it outside the real-time thread.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_monitor_read(
    monitor: Option<&Monitor>,
    restart: bool,
    latencies: Option<&mut MaybeUninit<Latencies>>,
) -> Status {
    guard(|| {
        let (monitor, latencies) = (required(monitor, "monitor")?, required(latencies, "latencies")?);
        let mut start = monitor.start.lock().unwrap_or_else(PoisonError::into_inner);
        let now = monitor.inner.latencies();
        let window = now.since(&start);
        if restart {
            *start = now;
        }
        let quantile = |share| nanoseconds(window.quantile(share));
        latencies.write(Latencies {
            runs: window.runs(),
            failures: window.failures(),
            missed_deadlines: window.missed_deadlines(),
            mean_ns: nanoseconds(window.mean()),
            p50_ns: quantile(0.5),
            p90_ns: quantile(0.9),
            p99_ns: quantile(0.99),
            p999_ns: quantile(0.999),
            max_ns: nanoseconds(window.max()),
        });
        Ok(())
    })
}

/// Its runners work on.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_monitor_destroy(monitor: Option<Box<Monitor>>) {
    destroy(monitor);
}

/// Counts the following runs in `monitor`, or in none if that is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_runner_set_monitor(runner: Option<&mut Runner>, monitor: Option<&Monitor>) -> Status {
    guard(|| {
        let monitor = monitor.map(|monitor| monitor.inner.clone());
        either!(required(runner, "runner")?, slot => slot.get_mut().set_monitor(monitor));
        Ok(())
    })
}

/// Records what each thread does in the following runs. The latest events are kept, in memory that is allocated now.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_runner_start_trace(runner: Option<&mut Runner>, events_per_thread: usize) -> Status {
    guard(|| {
        either!(required(runner, "runner")?, slot => slot.get_mut().start_trace(events_per_thread));
        Ok(())
    })
}

/// Stops recording, and writes a JSON file that Perfetto opens. If the file cannot be made, recording goes on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thunkrt_runner_finish_trace(runner: Option<&mut Runner>, path: *const c_char) -> Status {
    guard(|| {
        // SAFETY: the caller vouches for the string.
        let (runner, path) = (required(runner, "runner")?, unsafe { c_path(path) }?);
        let mut write = || {
            let mut file = BufWriter::new(File::create(path)?);
            either!(runner, slot => slot.get_mut().finish_trace()).write_json(&mut file)?;
            file.flush()
        };
        write().map_err(|error| Failure::io(format_args!("cannot write {}: {error}", path.display())))
    })
}
