//! Shared libraries of handlers.

use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;
use std::sync::{Mutex, PoisonError};

use super::{Handler, TypeId};
use crate::{Error, ErrorKind};

type Registrations = Vec<(String, Handler)>;

/// What has been registered since a library was last opened.
static UNCLAIMED: Mutex<Registrations> = Mutex::new(Vec::new());
/// What each library registered, by its handle, since it does so only when it is first opened. The lock also keeps
/// two libraries from being opened at once.
static OPENED: Mutex<Vec<(usize, Registrations)>> = Mutex::new(Vec::new());

pub(super) fn note_registration(target: String, handler: Handler) {
    UNCLAIMED.lock().unwrap_or_else(PoisonError::into_inner).push((target, handler));
}

/// A shared library that holds handlers. It is never unloaded, so they outlive this value.
#[derive(Debug)]
pub struct Library {
    path: PathBuf,
    handle: NonNull<c_void>,
    pub(super) handlers: Registrations,
}

// SAFETY: the handle belongs to the process, and the system's loader may be used from any thread.
unsafe impl Send for Library {}
// SAFETY: as above.
unsafe impl Sync for Library {}

impl Library {
    /// Loads a library. A bare name is that of a file in the current folder if there is one, and is otherwise left to
    /// the system's search.
    ///
    /// # Safety
    ///
    /// This runs the library's own code, which must be sound. The handlers that it registers for itself meet the
    /// conditions of [`Handler::new`].
    ///
    /// # Errors
    ///
    /// If the system cannot load it.
    pub unsafe fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let found = if path.is_file() { &Path::new(".").join(path) } else { path };
        let mut opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the caller vouches for the library.
        let handle = unsafe { system::open(found) }
            .map_err(|why| Error::new(ErrorKind::Io, format!("cannot load the library {}: {why}", path.display())))?;
        let new = std::mem::take(&mut *UNCLAIMED.lock().unwrap_or_else(PoisonError::into_inner));
        let key = handle.addr().get();
        let known = opened.iter().find(|(other, _)| *other == key).map(|(_, handlers)| handlers.clone());
        let handlers = known.unwrap_or_else(|| opened.push_mut((key, new)).1.clone());
        Ok(Self { path: path.to_owned(), handle, handlers })
    }

    /// The targets that the library registered for itself, with `XLA_FFI_REGISTER_HANDLER`.
    pub fn targets(&self) -> impl Iterator<Item = &str> {
        self.handlers.iter().map(|(target, _)| target.as_str())
    }

    /// The address of a function or a variable that the library exports.
    ///
    /// # Errors
    ///
    /// If it exports nothing of this name.
    pub fn symbol(&self, name: &str) -> Result<NonNull<c_void>, Error> {
        system::symbol(self.handle, name).ok_or_else(|| {
            let advice = "`nm -D` lists its symbols, and `XLA_FFI_DEFINE_HANDLER_SYMBOL` defines one for a handler";
            Error::new(ErrorKind::NotFound, format!("{} does not export `{name}`: {advice}", self.path.display()))
        })
    }

    /// [Registers a type](TypeId::register) by the names of the functions that give its id and its description.
    ///
    /// # Safety
    ///
    /// They are such functions as `XLA_FFI_DECLARE_TYPE_ID_SYMBOL` and `XLA_FFI_DECLARE_TYPE_INFO_SYMBOL` declare.
    ///
    /// # Errors
    ///
    /// If the library lacks one, or the first returns null.
    pub unsafe fn register_type(&self, id: &str, info: Option<&str>) -> Result<TypeId, Error> {
        type Getter = unsafe extern "C" fn() -> Option<NonNull<c_void>>;
        // SAFETY: the caller vouches that each takes nothing and returns a pointer.
        let get = |name| self.symbol(name).map(|it| unsafe { std::mem::transmute::<NonNull<c_void>, Getter>(it)() });
        let variable = get(id)?.ok_or_else(|| Error::argument(format!("`{id}` returned null")))?;
        // SAFETY: the caller vouches for what they return, and the library stays loaded.
        Ok(unsafe { TypeId::register(variable, info.map(get).transpose()?.flatten()) })
    }
}

#[cfg(unix)]
mod system {
    use std::ffi::{CStr, CString, c_void};
    use std::os::unix::ffi::OsStrExt;
    use std::path::Path;
    use std::ptr::NonNull;

    /// # Safety
    ///
    /// The library's initialisers are sound.
    pub(super) unsafe fn open(path: &Path) -> Result<NonNull<c_void>, String> {
        // SAFETY: the caller vouches for the library.
        let open = || unsafe { open_with(path, libc::RTLD_LOCAL) };
        match open() {
            // A library that registers its own handlers asks its host for this function. None of its code has run yet.
            #[cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]
            Err(why) if why.ends_with(super::super::global_symbol::NAME) => {
                let definition =
                    super::super::global_symbol::definition().map_err(|error| format!("{why}: {error}"))?;
                // SAFETY: that library has no code.
                unsafe { open_with(&definition, libc::RTLD_GLOBAL) }.and_then(|_| open())
            }
            result => result,
        }
    }

    /// # Safety
    ///
    /// As for [`open`].
    unsafe fn open_with(path: &Path, scope: libc::c_int) -> Result<NonNull<c_void>, String> {
        // An empty name would stand for the program itself.
        let name = CString::new(path.as_os_str().as_bytes()).ok().filter(|name| !name.is_empty());
        let name = name.ok_or("that is not the name of a file")?;
        // SAFETY: the name is terminated, and the caller vouches for the library. Every symbol is bound now, so that no
        // run has to. After a failure, the loader has a message for this thread.
        unsafe {
            NonNull::new(libc::dlopen(name.as_ptr(), libc::RTLD_NOW | scope))
                .ok_or_else(|| CStr::from_ptr(libc::dlerror()).to_string_lossy().into_owned())
        }
    }

    pub(super) fn symbol(library: NonNull<c_void>, name: &str) -> Option<NonNull<c_void>> {
        let name = CString::new(name).ok()?;
        // SAFETY: the handle came from `open` and is never closed, and the name is terminated.
        NonNull::new(unsafe { libc::dlsym(library.as_ptr(), name.as_ptr()) })
    }
}

#[cfg(not(unix))]
mod system {
    use std::ffi::c_void;
    use std::ptr::NonNull;

    pub(super) unsafe fn open(_: &std::path::Path) -> Result<NonNull<c_void>, String> {
        Err("libraries can be loaded only on Unix: pass the addresses of its handlers instead".into())
    }

    pub(super) fn symbol(_: NonNull<c_void>, _: &str) -> Option<NonNull<c_void>> {
        None
    }
}
