//! Handlers that were written for `jax.ffi`. The package turns capsules and ctypes' functions into addresses.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::ptr::NonNull;

use pyo3::prelude::*;
use thunkrt::thunk::ffi::{Handler, Library, TypeId};

use crate::errors::{ArgumentError, raise};

const ADVICE: &str = "pass the one that was written for jax.ffi to `thunkrt.load`, as in `ffi={target: handler}`";

fn pointer(address: NonZeroUsize) -> NonNull<c_void> {
    NonNull::with_exposed_provenance(address)
}

/// The handlers that a program is loaded with.
#[pyclass(module = "thunkrt._native")]
pub struct Handlers(pub thunkrt::thunk::Handlers);

#[pymethods]
impl Handlers {
    #[new]
    fn new() -> Self {
        let mut handlers = thunkrt::thunk::Handlers::new();
        handlers.advice(ADVICE);
        Self(handlers)
    }

    fn add(&mut self, target: &str, stages: BTreeMap<String, NonZeroUsize>) -> PyResult<()> {
        let missing = || ArgumentError::new_err(format!("the handler of `{target}` has no stage `execute`"));
        // SAFETY: the user has said that these are a handler's functions, and the package keeps them alive.
        let mut handler = unsafe { Handler::new(pointer(*stages.get("execute").ok_or_else(missing)?)) };
        for (stage, function) in stages {
            // SAFETY: as above.
            handler = unsafe { handler.stage(stage.parse().map_err(raise)?, pointer(function)) };
        }
        self.0.add_ffi(target, handler);
        Ok(())
    }

    fn add_library(&mut self, path: PathBuf) -> PyResult<()> {
        // SAFETY: the user has asked for this library's code to be run.
        let library = unsafe { Library::open(&path) }.map_err(raise)?;
        if library.targets().next().is_none() {
            let why = format!("{} registers no handler for the CPU itself: {ADVICE}", path.display());
            return Err(ArgumentError::new_err(why));
        }
        self.0.add_ffi_library(&library);
        Ok(())
    }

    #[staticmethod]
    fn register_type(type_id: NonZeroUsize, type_info: Option<NonZeroUsize>) {
        // SAFETY: the user has said that these are a type's id and description.
        unsafe { TypeId::register(pointer(type_id), type_info.map(pointer)) };
    }
}
