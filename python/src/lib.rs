//! `thunkrt._native`, the part of the Python package that a call goes through. The rest is in the folder `thunkrt`.

mod arguments;
mod arrays;
mod errors;
mod executable;
mod ffi;
mod load;
mod runner;

/// The native part of thunkrt. Only what the package exports is public.
#[pyo3::pymodule(gil_used = true)]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::executable::Executable;
    #[pymodule_export]
    use crate::ffi::Handlers;
    #[pymodule_export]
    use crate::load::{Pool, Program};
    #[pymodule_export]
    use crate::runner::Runner;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the `thunkrt` command, and returns its exit status.
    #[pyfunction]
    fn command(py: Python<'_>, words: Vec<std::ffi::OsString>) -> u8 {
        py.detach(|| thunkrt_cli::main(words))
    }
}
