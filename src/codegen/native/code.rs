//! What a generator makes.

#![forbid(unsafe_code)]

use serde::{Deserialize, Serialize};
use thunkrt_kernels::map::Kind;

use crate::tensor::{BinaryOp, ElementType, UnaryOp};

/// Position-independent code.
pub(crate) struct Code {
    pub bytes: Vec<u8>,
    pub linkage: Linkage,
}

impl Code {
    /// Functions start on a cache line, which also suits any constants that they embed.
    pub(crate) const ALIGNMENT: usize = 64;
}

/// What it takes to call some code.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Linkage {
    /// How many bytes the code has, and where its function starts.
    pub(in crate::codegen) len: usize,
    pub(in crate::codegen) entry: usize,
    /// The bytes of private scratch space that it needs for itself.
    pub(in crate::codegen) scratch: usize,
    pub(in crate::codegen) table: Table,
}

/// The words that a function is passed the address of: constants, and the addresses of imports.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(in crate::codegen) struct Table {
    pub words: Vec<u64>,
    /// Each with the word that is to hold its address.
    pub imports: Vec<(usize, Import)>,
}

impl Table {
    /// Adds an import, and returns its word.
    pub(in crate::codegen) fn add(&mut self, import: Import) -> usize {
        self.imports.push((self.words.len(), import));
        self.words.push(0);
        self.words.len() - 1
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(in crate::codegen) enum Import {
    /// The start of the code itself, where a stub saves every register round a rare call.
    SavingStub,
    /// The function that makes the call in a [`super::CallFrame`].
    RunCall,
    Call(CallSignature),
    /// The function that asks whether a region should stop.
    Poll,
    /// Where a region notes the number of the step that it is at.
    Mark,
    /// The function that runs a routine.
    RunRoutine,
    /// The routine of a region's step, which is numbered from 1, before the steps that are nested in it.
    Routine(usize),
    Maths(Maths, ElementType),
    /// The function that makes a [`super::SlowCall`] of such a function.
    RunSlowCall {
        is_unary: bool,
        element: ElementType,
    },
}

/// A precompiled element-wise kernel, on the first `count` lanes of vectors whose lanes have `lane` bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(in crate::codegen) struct CallSignature {
    pub kind: Kind,
    pub operand: ElementType,
    pub result: ElementType,
    pub lane: usize,
    pub count: usize,
}

/// A function of real scalars.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(in crate::codegen) enum Maths {
    Unary(UnaryOp),
    Binary(BinaryOp),
    /// The platform's `pow`, which has a lower latency than the kernels'.
    PlatformPower,
}
