//! oneDNN's matrix product and convolution. Each call is on one thread, and the runtime's pool shares out the calls.

mod api;
mod prepared;
mod primitive;

use std::ffi::OsStr;
use std::fmt;
use std::sync::Arc;

use thunkrt::thunk::{Library, Subgraph, ThunkKind};
use thunkrt::{Error, ErrorKind};

use self::api::Api;
use self::prepared::{Prepared, Running};
use crate::fusion::Fusion;
use crate::product::Product;

/// oneDNN, as a [`Library`]. It claims the products and convolutions of `f32`, `bf16` and `f16` that it has fast code for.
#[derive(Clone)]
pub struct OneDnn(Arc<Api>);

impl OneDnn {
    /// The name under which the system's loader finds it.
    pub const FILE: &str = "libdnnl.so.3";

    /// Loads the shared library with this path or name. It is never unloaded.
    ///
    /// # Errors
    ///
    /// If the file cannot be loaded, is not oneDNN 3, or was built on TBB or SYCL, which would start threads.
    ///
    /// # Safety
    ///
    /// The file's code is run, so it must be sound: if it has oneDNN's functions, they must be oneDNN's.
    pub unsafe fn load(path: impl AsRef<OsStr>) -> Result<Self, Error> {
        // SAFETY: the conditions are the caller's.
        unsafe { Api::load(path.as_ref()) }.map(|api| Self(Arc::new(api)))
    }
}

impl Library for OneDnn {
    type Fusion = Fusion;

    fn kind(&self) -> ThunkKind {
        ThunkKind::Other("onednn-fusion")
    }

    fn claim(&self, subgraph: &Subgraph) -> Result<Option<Fusion>, Error> {
        let Some(product) = Product::of(subgraph, &primitive::TYPES)? else { return Ok(None) };
        let prepared = match self.0.on_this_thread(|| Prepared::new(&self.0, &product)) {
            Ok(Some(prepared)) => Arc::new(prepared),
            Err(error) if error.kind() != ErrorKind::Unavailable => return Err(error),
            _ => return Ok(None),
        };
        Ok(Some(Fusion::new(self.kind(), &product, move || Running::new(&prepared))))
    }
}

impl fmt::Debug for OneDnn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.0.version;
        write!(f, "oneDNN {major}.{minor}.{patch}")
    }
}
