//! What the IR needs in order to serialise the ops in a partial program.
//!
//! Only the release that wrote a partial program reads it, so these encodings may follow the types. Saved executables
//! use none of them.

use std::cell::Cell;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::diagnostic::limits::MAX_PLAN_DEPTH;
use crate::tensor::{BinaryOp, Comparison, Relation, UnaryOp};

/// Deserialises a field through which a type holds itself, and fails before the stack can overflow.
pub(crate) fn nested<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<T, D::Error> {
    thread_local!(static DEPTH: Cell<usize> = const { Cell::new(0) });
    if DEPTH.get() > MAX_PLAN_DEPTH {
        return Err(D::Error::custom("the nesting is too deep"));
    }
    DEPTH.set(DEPTH.get() + 1);
    let value = T::deserialize(deserializer);
    DEPTH.set(DEPTH.get() - 1);
    value
}

/// Makes a module for `#[serde(with)]` that writes an op as its position in `ALL`.
macro_rules! by_position {
    ($module:ident, $op:ty) => {
        pub(crate) mod $module {
            use super::*;

            pub(crate) fn serialize<S: Serializer>(op: &$op, serializer: S) -> Result<S::Ok, S::Error> {
                (*op as usize).serialize(serializer)
            }

            pub(crate) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<$op, D::Error> {
                let op = <$op>::ALL.get(usize::deserialize(deserializer)?);
                op.copied().ok_or_else(|| D::Error::custom("there is no such op"))
            }
        }
    };
}

by_position!(unary_op, UnaryOp);
by_position!(binary_op, BinaryOp);
by_position!(relation, Relation);

/// For `#[serde(with)]` on a [`Comparison`].
#[derive(Serialize, Deserialize)]
#[serde(remote = "Comparison")]
pub(crate) struct ComparisonFields {
    #[serde(with = "relation")]
    relation: Relation,
    total_order: bool,
}
