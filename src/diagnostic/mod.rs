//! How the library says that something is wrong: places, messages, the error type, and the limits on a program.
//!
//! Each file uses only those before it in that order.

#![forbid(unsafe_code)]

mod error;
pub(crate) mod limits;
mod message;
mod place;

pub(crate) use error::PortProblem;
pub use error::{Error, ErrorKind};
pub use limits::{Limit, Limits};
#[cfg(feature = "compiler")]
pub(crate) use message::Cure;
pub use message::Message;
pub(crate) use message::{Diagnostic, ensure};
pub(crate) use place::Place;
