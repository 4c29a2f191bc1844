//! A runner, which keeps state between calls.

use std::sync::{Mutex, MutexGuard, TryLockError};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use thunkrt::{Canceller, Monitor, RunOptions};

use crate::arguments::{OwnedKey, check_complete, leaves, paths};
use crate::arrays::Dense;
use crate::errors::{ArgumentError, RunError, raise};
use crate::executable::Executable;

/// How long `bench` goes between two looks for a `KeyboardInterrupt`.
const BENCH_BATCH: Duration = Duration::from_millis(100);

struct State {
    runner: thunkrt::Runner,
    /// Whether the runner has a value for each input, which a call may then leave out: it is state, or was assigned.
    holds: Vec<bool>,
}

impl State {
    fn hold(&mut self, index: usize, value: &Dense<'_>) -> PyResult<()> {
        self.runner.input_bytes_mut(index).map_err(raise)?.copy_from_slice(value.bytes());
        self.holds[index] = true;
        Ok(())
    }
}

#[pyclass(frozen, subclass, module = "thunkrt._native")]
pub struct Runner {
    executable: Py<Executable>,
    state: Mutex<State>,
    canceller: Canceller,
    monitor: Monitor,
}

fn duration(name: &str, seconds: f64) -> PyResult<Duration> {
    let wrong = |_| ArgumentError::new_err(format!("`{name}` is a number of seconds, and cannot be {seconds}"));
    Duration::try_from_secs_f64(seconds).map_err(wrong)
}

fn summary<'py>(py: Python<'py>, monitor: &Monitor) -> PyResult<Bound<'py, PyAny>> {
    let counts = monitor.latencies();
    let [p50, p90, p99, p999] = [0.5, 0.9, 0.99, 0.999].map(|share| counts.quantile(share).as_secs_f64());
    let (mean, max) = (counts.mean().as_secs_f64(), counts.max().as_secs_f64());
    let fields = (counts.runs(), counts.failures(), counts.missed_deadlines(), mean, p50, p90, p99, p999, max);
    py.import("thunkrt._latencies")?.call_method1("Latencies", fields)
}

impl Runner {
    /// It never waits, since the thread that has the lock may need the GIL to give it up.
    fn lock(&self) -> PyResult<MutexGuard<'_, State>> {
        match self.state.try_lock() {
            Ok(state) => Ok(state),
            Err(TryLockError::Poisoned(state)) => Ok(state.into_inner()),
            Err(TryLockError::WouldBlock) => {
                Err(RunError::new_err("the runner is in use by another thread: make a runner for each"))
            }
        }
    }
}

#[pymethods]
impl Runner {
    #[new]
    fn new(executable: Py<Executable>, timeout: Option<f64>, report_deadline_only: bool) -> PyResult<Self> {
        let Executable { inner, pool, .. } = executable.get();
        let (mut runner, monitor) = (inner.runner(pool).map_err(raise)?, Monitor::new());
        if let Some(timeout) = timeout {
            let options = RunOptions::new().timeout(duration("timeout", timeout)?);
            runner.set_options(options.report_deadline_only(report_deadline_only));
        }
        runner.set_monitor(Some(monitor.clone()));
        let holds = inner.signature().inputs().iter().map(|port| port.fed_by().is_some()).collect();
        Ok(Self { canceller: runner.canceller(), state: Mutex::new(State { runner, holds }), executable, monitor })
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let executable = self.executable.get();
        let signature = executable.inner.signature();
        let mut values =
            executable.matcher.values(signature, args, kwargs, |port| !port.is_frozen() && port.fed_by().is_none())?;
        let state = &mut *self.lock()?;
        check_complete(signature, &values, |index| state.holds[index])?;
        for (index, port) in signature.inputs().iter().enumerate() {
            if let Some(value) = values[index].take_if(|_| state.holds[index] || port.is_donated()) {
                state.hold(index, &value)?;
            }
        }
        executable.run(args.py(), &mut state.runner, &values)
    }

    fn __getitem__<'py>(&self, py: Python<'py>, key: OwnedKey) -> PyResult<Bound<'py, PyAny>> {
        let (signature, state) = (self.executable.get().inner.signature(), self.lock()?);
        let copy = |(index, path): (usize, Vec<String>)| {
            let port = &signature.inputs()[index];
            if !(state.holds[index] || port.is_frozen()) {
                return Err(ArgumentError::new_err(format!(
                    "argument {index} ({port}) is not state, and has not been assigned"
                )));
            }
            Ok((path, Dense::copy_of(py, port.shape(), state.runner.input_bytes(index).map_err(raise)?)?.into_any()))
        };
        let copies = paths(signature.input_tree(key.get()))?.into_iter().map(copy).collect::<PyResult<Vec<_>>>()?;
        drop(state);
        py.import("thunkrt._trees")?.call_method1("nest", (copies,))
    }

    fn __setitem__(&self, key: OwnedKey, value: &Bound<'_, PyAny>) -> PyResult<()> {
        let signature = self.executable.get().inner.signature();
        let convert = |(index, value)| Ok((index, Dense::argument(signature, index, &value)?));
        let values = leaves(signature, key.get(), value)?.into_iter().map(convert).collect::<PyResult<Vec<_>>>()?;
        let mut state = self.lock()?;
        values.iter().try_for_each(|(index, value)| state.hold(*index, value))
    }

    /// Stops the call that another thread is in, or else the next one.
    fn cancel(&self) {
        self.canceller.cancel();
    }

    /// By how many seconds the last call missed its deadline, or None if it did not.
    #[getter]
    fn overrun(&self) -> PyResult<Option<f64>> {
        Ok(self.lock()?.runner.overrun().map(|late| late.as_secs_f64()))
    }

    /// The times of all its runs so far. Any thread may ask, at any time.
    #[getter]
    fn latencies<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        summary(py, &self.monitor)
    }

    /// Runs again and again on the inputs that the runner holds, and returns the times.
    fn _bench<'py>(&self, py: Python<'py>, seconds: f64, runs: Option<u64>) -> PyResult<Bound<'py, PyAny>> {
        let (seconds, state) = (duration("seconds", seconds)?, &mut *self.lock()?);
        let signature = self.executable.get().inner.signature();
        check_complete(signature, &signature.inputs().iter().map(|_| None).collect(), |index| state.holds[index])?;
        let (start, mut made) = (Instant::now(), 0);
        let mut is_over = false;
        while !is_over {
            let batch = || {
                let batch_end = start.elapsed() + BENCH_BATCH;
                loop {
                    state.runner.run()?;
                    made += 1;
                    let now = start.elapsed();
                    is_over = runs.map_or(now >= seconds, |runs| made >= runs);
                    if is_over || now >= batch_end {
                        return Ok::<_, thunkrt::RunError>(());
                    }
                }
            };
            py.detach(batch).map_err(raise)?;
            py.check_signals()?;
        }
        summary(py, &self.monitor)
    }
}
