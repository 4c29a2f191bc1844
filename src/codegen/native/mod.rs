//! Machine code as data, and what turns it into a function that can be called.
//!
//! A generator gives [`Code`] that holds no address of this process: all that it calls is an [`Import`] in a table,
//! which it is passed. So the same bytes can go to the code heap or into an object file. A [`CodeSource`] gives a
//! linker code from either place, and [`Function`] fills in the table.

#![cfg_attr(not(feature = "jit"), allow(dead_code, unused_imports, reason = "only the generators make code"))]

mod call;
mod code;
mod function;
mod maths;
mod source;

pub(super) use self::call::{CallFrame, FIRST_CALL_WORD, RUN_CALL_WORD, VectorBytes, table_of_calls};
pub(super) use self::code::{CallSignature, Import, Maths, Table};
pub(crate) use self::code::{Code, Linkage};
pub(super) use self::function::{DONE, Frame, Function, STOPPED};
pub(super) use self::maths::{SlowCall, address_of};
#[cfg(any(feature = "object", feature = "ahead"))]
pub(crate) use self::source::Entry;
pub(super) use self::source::Subject;
pub(crate) use self::source::{CodeSource, CodeTarget};
