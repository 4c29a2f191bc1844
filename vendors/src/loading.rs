//! Opens a vendor's shared library, and finds its functions.

use std::ffi::OsStr;
use std::fmt::Display;
use std::mem::ManuallyDrop;

use thunkrt::{Error, ErrorKind};

/// A library that stays loaded for good, since it may leave destructors behind in the threads that have called it.
pub(crate) struct Shared {
    library: ManuallyDrop<libloading::Library>,
    /// What errors begin with.
    subject: String,
}

impl Shared {
    /// # Safety
    ///
    /// Loading the file runs its initialisers, which must be sound.
    pub(crate) unsafe fn open(vendor: &str, path: &OsStr, advice: &str) -> Result<Self, Error> {
        let subject = format!("`{}` cannot be used as {vendor}", path.display());
        // SAFETY: the caller vouches for the file.
        match unsafe { libloading::Library::new(path) } {
            Ok(library) => Ok(Self { library: ManuallyDrop::new(library), subject }),
            Err(error) => Err(Error::new(ErrorKind::NotFound, format!("{subject}: {error}. {advice}"))),
        }
    }

    pub(crate) fn refusal(&self, why: impl Display) -> Error {
        Error::new(ErrorKind::Unavailable, format!("{}: {why}", self.subject))
    }

    /// Looks in the library, and in those that it depends on.
    ///
    /// # Safety
    ///
    /// If there is such a function, `F` is its type.
    pub(crate) unsafe fn function<F: Copy>(&self, name: &str) -> Result<F, Error> {
        // SAFETY: the caller vouches for the type, and the address stays valid since the library is never closed.
        let symbol = unsafe { self.library.get::<F>(name.as_bytes()) };
        symbol.map(|function| *function).map_err(|_| self.refusal(format_args!("it has no function `{name}`")))
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        // SAFETY: the address is not used.
        unsafe { self.function::<*const ()>(name) }.is_ok()
    }
}

/// Declares a table of C functions, each of which is named by a prefix and its field.
macro_rules! functions {
    ($table:ident, $prefix:literal; $(fn $name:ident($($argument:ty),*) -> $result:ty;)*) => {
        pub(super) struct $table {
            $(pub $name: unsafe extern "C" fn($($argument),*) -> $result,)*
        }

        impl $table {
            /// # Safety
            ///
            /// The library's functions of these names have these types.
            unsafe fn find(shared: &$crate::loading::Shared) -> Result<Self, thunkrt::Error> {
                // SAFETY: the caller vouches for the types.
                unsafe { Ok(Self { $($name: shared.function(concat!($prefix, stringify!($name)))?,)* }) }
            }
        }
    };
}

pub(crate) use functions;
