//! A compiled program, which any number of threads may call.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyTuple, PyType};
use thunkrt::RunnerOptions;

use crate::arguments::{Matcher, OwnedKey, Paths, Values, check_complete, paths};
use crate::arrays::Dense;
use crate::errors::raise;
use crate::load::{Pool, Program, describe};

#[pyclass(frozen, subclass, module = "thunkrt._native")]
pub struct Executable {
    pub inner: thunkrt::Executable,
    pub matcher: Matcher,
    pub pool: thunkrt::Pool,
    /// The class of this program's results, which knows their names, and `tuple.__new__` to make one with.
    results: (Py<PyType>, Py<PyAny>),
    /// A runner for each thread that has called at once.
    #[expect(clippy::vec_box, reason = "each call takes one out and puts it back, and a runner is large")]
    idle: Mutex<Vec<Box<thunkrt::Runner>>>,
    /// How many of those have been made. Each draws random numbers of its own.
    made: AtomicU64,
}

impl Executable {
    /// Runs on the values where they lie, and into new arrays, while other Python threads go on.
    #[inline]
    pub fn run<'py>(
        &self,
        py: Python<'py>,
        runner: &mut thunkrt::Runner,
        values: &Values<'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let ports = self.inner.signature().outputs();
        let mut results = ports.iter().map(|port| Dense::empty(py, port.shape())).collect::<PyResult<Vec<_>>>()?;
        let mut binding = runner.bind();
        for (index, value) in values.iter().enumerate() {
            if let Some(value) = value {
                binding = binding.input_bytes(index, value.bytes()).map_err(raise)?;
            }
        }
        for (index, result) in results.iter().enumerate() {
            // SAFETY: the array is new, and Python does not see it until the run is over.
            binding = binding.output_bytes(index, unsafe { result.bytes_mut() }).map_err(raise)?;
        }
        py.detach(|| binding.run()).map_err(raise)?;
        if results.len() == 1 {
            return Ok(results.remove(0).into_any());
        }
        let (class, new) = &self.results;
        new.bind(py).call1((class, PyTuple::new(py, results.into_iter().map(Dense::into_any))?))
    }
}

#[pymethods]
impl Executable {
    #[new]
    fn new(py: Python<'_>, program: &Program, pool: &Pool) -> PyResult<Self> {
        let inner = program.compile(py)?;
        let names = ResultNames(inner.signature().clone());
        let class = py.import("thunkrt._trees")?.call_method1("results_class", (names,))?.cast_into()?.unbind();
        let results = (class, py.get_type::<PyTuple>().getattr("__new__")?.unbind());
        let (matcher, pool) = (Matcher::new(py, inner.signature())?, pool.0.clone());
        Ok(Self { inner, matcher, pool, results, idle: Mutex::default(), made: AtomicU64::new(0) })
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, signature) = (args.py(), self.inner.signature());
        let values = self.matcher.values(signature, args, kwargs, |port| !port.is_frozen())?;
        check_complete(signature, &values, |_| false)?;
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let spare = idle().pop();
        let mut runner = match spare {
            Some(runner) => runner,
            None => {
                // Every call brings all its arguments, so the runner need neither hold them nor keep them through a failure.
                let has_feeds = signature.inputs().iter().any(|port| port.fed_by().is_some());
                let options = RunnerOptions::new().lazy_ports(true).keep_donated(has_feeds);
                let options = options.random_stream(self.made.fetch_add(1, Relaxed));
                Box::new(self.inner.runner_with(&self.pool, options).map_err(raise)?)
            }
        };
        let results = self.run(py, &mut runner, &values);
        idle().push(runner);
        results
    }

    /// The module's name.
    #[getter]
    fn name(&self) -> &str {
        self.inner.name()
    }

    /// The inputs and outputs.
    #[getter]
    fn signature<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        describe(py, self.inner.signature())
    }

    /// The graph of thunks, as Graphviz DOT.
    fn dot(&self) -> PyResult<String> {
        Ok(self.inner.picture().map_err(raise)?.render())
    }

    /// A saved executable, with its frozen inputs and its feeds, for `load`, Rust, C or the command to read.
    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let mut bytes = Vec::new();
        py.detach(|| self.inner.write_to(&mut bytes))?;
        Ok(PyBytes::new(py, &bytes))
    }

    fn _warnings(&self) -> Vec<String> {
        self.inner.warnings().iter().map(ToString::to_string).collect()
    }
}

/// Finds results by name. It is apart from the executable, so that results which are kept do not keep that.
#[pyclass(frozen, module = "thunkrt._native")]
struct ResultNames(thunkrt::Signature);

#[pymethods]
impl ResultNames {
    fn all(&self) -> Vec<Option<&str>> {
        self.0.outputs().iter().map(thunkrt::Port::name).collect()
    }

    fn tree(&self, key: OwnedKey) -> PyResult<Paths> {
        paths(self.0.output_tree(key.get()))
    }
}
