//! The system's pages for generated code. No thread can ever both write and execute them.

#[cfg(target_os = "macos")]
mod map_jit;
#[cfg(not(target_os = "macos"))]
mod mprotect;

#[cfg(target_os = "macos")]
pub(super) use map_jit::{ExecutablePages, WritablePages};
#[cfg(not(target_os = "macos"))]
pub(super) use mprotect::{ExecutablePages, WritablePages};
