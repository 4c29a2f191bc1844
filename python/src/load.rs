//! Pools, and programs that have been read but not compiled.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};
use thunkrt::tensor::{Dimension, Tensor};
use thunkrt::{CompileOptions, Limits, Port, Signature};

use crate::arguments::{OwnedKey, leaves};
use crate::arrays::{Dense, dtype};
use crate::errors::{ArgumentError, raise};
use crate::ffi::Handlers;

/// Threads that help runs along.
#[pyclass(frozen, module = "thunkrt._native")]
pub struct Pool(pub thunkrt::Pool);

#[pymethods]
impl Pool {
    #[new]
    fn new(threads: Option<usize>) -> PyResult<Self> {
        let builder = threads.into_iter().fold(thunkrt::Pool::builder(), thunkrt::PoolBuilder::threads);
        builder.build().map(Self).map_err(raise)
    }
}

/// A signature as a `thunkrt.Signature`.
pub fn describe<'py>(py: Python<'py>, signature: &Signature) -> PyResult<Bound<'py, PyAny>> {
    let classes = py.import("thunkrt._signature")?;
    let length = |dimension| match dimension {
        Dimension::Fixed(length) => Ok(length.into_pyobject(py)?.into_any()),
        Dimension::Named(name) => Ok(name.into_pyobject(py)?.into_any()),
        _ => Ok(py.None().into_bound(py)),
    };
    let port = |port: &Port| {
        let shape =
            port.dimensions().map(|dims| PyTuple::new(py, dims.into_iter().map(length).collect::<PyResult<Vec<_>>>()?));
        let dtype = dtype(py, port.shape().element_type())?;
        let fields = (
            port.name(),
            dtype,
            shape.transpose()?,
            port.is_frozen(),
            port.is_donated(),
            port.fed_by(),
            port.to_string(),
        );
        classes.call_method1("Port", fields)
    };
    let side = |ports: &[Port]| PyTuple::new(py, ports.iter().map(port).collect::<PyResult<Vec<_>>>()?);
    classes.call_method1("Signature", (side(signature.inputs())?, side(signature.outputs())?))
}

/// A program that has been read, and the options that it is to be compiled with.
#[pyclass(frozen, module = "thunkrt._native")]
pub struct Program {
    signature: Signature,
    /// Compiling takes them, so that a large model is not held twice.
    parts: Mutex<Option<(thunkrt::Program, CompileOptions)>>,
}

impl Program {
    fn take(&self) -> PyResult<(thunkrt::Program, CompileOptions)> {
        let parts = self.parts.lock().unwrap_or_else(PoisonError::into_inner).take();
        parts.ok_or_else(|| ArgumentError::new_err("the program has been compiled already"))
    }

    fn edit(&self, edit: impl FnOnce(CompileOptions) -> CompileOptions) -> PyResult<()> {
        let (program, options) = self.take()?;
        *self.parts.lock().unwrap_or_else(PoisonError::into_inner) = Some((program, edit(options)));
        Ok(())
    }

    pub fn compile(&self, py: Python<'_>) -> PyResult<thunkrt::Executable> {
        let (program, options) = self.take()?;
        py.detach(|| program.compile(&options)).map_err(raise)
    }
}

#[pymethods]
impl Program {
    #[new]
    fn new(source: &Bound<'_, PyAny>, limits: &str, native_code: bool, drop_callbacks: bool) -> PyResult<Self> {
        let limits = Limits::from_env().and_then(|from_env| from_env.with_list(limits)).map_err(raise)?;
        let program = if let Ok(bytes) = source.cast::<PyBytes>() {
            let bytes = bytes.as_bytes();
            source.py().detach(|| thunkrt::Program::parse_with(bytes, limits))
        } else {
            let path: PathBuf = source.extract()?;
            source.py().detach(|| thunkrt::Program::read_with(path, limits))
        };
        let program = program.map_err(raise)?;
        let options = CompileOptions::new().native_code(native_code).drop_callbacks(drop_callbacks);
        Ok(Self { signature: program.signature(), parts: Mutex::new(Some((program, options))) })
    }

    fn signature<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        describe(py, &self.signature)
    }

    fn is_open(&self) -> bool {
        self.signature.inputs().iter().any(Port::is_open)
    }

    fn shape(&self, key: OwnedKey, dims: Vec<usize>) -> PyResult<()> {
        self.edit(|options| options.shape(key.get(), &dims))
    }

    fn dimension(&self, name: &str, length: usize) -> PyResult<()> {
        self.edit(|options| options.dimension(name, length))
    }

    fn handlers(&self, handlers: &Handlers) -> PyResult<()> {
        self.edit(|options| options.handlers(&handlers.0))
    }

    fn feed_back(&self, output: OwnedKey, input: OwnedKey) -> PyResult<()> {
        self.edit(|options| options.feed_back(output.get(), input.get()))
    }

    fn freeze(&self, key: OwnedKey, value: &Bound<'_, PyAny>) -> PyResult<()> {
        for (index, value) in leaves(&self.signature, key.get(), value)? {
            let (array, shape) = Dense::converted(&self.signature, index, &value)?;
            let tensor = Tensor::from_bytes(shape, array.bytes()).map_err(raise)?;
            self.edit(|options| options.freeze(index, tensor))?;
        }
        Ok(())
    }
}
