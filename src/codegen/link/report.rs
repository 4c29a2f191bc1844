//! How each step of a linked plan runs.

#![forbid(unsafe_code)]

use std::fmt;

use crate::plan::Origin;

/// What does a step's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Tier {
    /// A precompiled kernel, such as a product or a sort.
    Kernel,
    /// Machine code that was made for the step, when loading or in an object file.
    Generated,
    /// The interpreter, which is several times slower.
    Interpreted,
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Kernel => "kernel",
            Self::Generated => "generated",
            Self::Interpreted => "interpreted",
        })
    }
}

/// One computing step of a compiled program. A thunk has one step, or many if it is a region.
#[derive(Clone, Debug)]
pub struct StepInfo {
    pub(super) origin: Origin,
    pub(super) tier: Tier,
}

impl StepInfo {
    /// The operation that it computes, or the last of those that were fused into it.
    pub fn op(&self) -> &str {
        &self.origin.op
    }

    /// Where the operation is in the user's source, or else in the program's text.
    pub fn location(&self) -> Option<String> {
        self.origin.place.location()
    }

    /// What does its work.
    pub fn tier(&self) -> Tier {
        self.tier
    }
}
