//! What a runner does about a donated input before each run, and after one that fails.

use std::ops::Range;
use std::{ptr, slice};

use crate::codegen::Journal;
use crate::runtime::link::state::Protection;
use crate::runtime::run::arena::Arena;
use crate::tensor::{Allocation, TensorError};

/// The runner's own memory for an input or an output.
pub(super) struct Home {
    pub start: *mut u8,
    /// State has memory of its own and not the arena's, so that it can move to another runner.
    pub owner: Option<Arena>,
}

impl From<Arena> for Home {
    fn from(owner: Arena) -> Self {
        Self { start: owner.at(0), owner: Some(owner) }
    }
}

/// The memory behind a [`Protection`].
pub(super) enum Backup {
    /// A failed run loses the input.
    None,
    Copy {
        ranges: Vec<Range<usize>>,
        memory: Arena,
    },
    /// During a run it holds the old value.
    Spare(Home),
    /// It lies in the runner's arena.
    Journal {
        start: *mut u8,
        bytes: usize,
        log_bytes: usize,
    },
}

impl Backup {
    /// `bases` has the first device's address for each allocation, and `allocate` makes memory for ports.
    pub(super) fn new(
        protection: &Protection,
        allocations: &[Allocation],
        bases: &[*mut u8],
        allocate: fn(usize) -> Result<Arena, TensorError>,
    ) -> Result<Self, TensorError> {
        let bytes = protection.bytes(allocations);
        Ok(match *protection {
            Protection::Copy(ref ranges) => Self::Copy { ranges: ranges.clone(), memory: allocate(bytes)? },
            Protection::Alternate { .. } => Self::Spare(allocate(bytes)?.into()),
            Protection::Journal { allocation, log_bytes } => {
                Self::Journal { start: bases[allocation], bytes, log_bytes }
            }
        })
    }

    /// Copies all of an input, whatever the program does to it.
    pub(super) fn whole(size: usize) -> Result<Self, TensorError> {
        Ok(Self::Copy { ranges: std::iter::once(0..size).collect(), memory: Arena::new(size)? })
    }

    /// Gets ready for a run that updates `loan`, or `home` if that is null. Returns where the run finds the old value.
    ///
    /// # Safety
    ///
    /// The home, and the loan if there is one, hold the `size` bytes of the input that this was made for. Nothing else
    /// uses them or the runner's arena meanwhile.
    #[inline]
    pub(super) unsafe fn begin(&mut self, home: &mut Home, loan: *mut u8, size: usize) -> *mut u8 {
        let state = if loan.is_null() { home.start } else { loan };
        match self {
            Self::None => {}
            Self::Copy { ranges, memory } => {
                let mut saved = 0;
                for range in ranges {
                    // SAFETY: the ranges lie within the input, and the memory has room for them all.
                    unsafe { ptr::copy_nonoverlapping(state.add(range.start), memory.at(saved), range.len()) };
                    saved += range.len();
                }
            }
            Self::Spare(spare) => {
                if loan.is_null() {
                    std::mem::swap(home, spare);
                } else {
                    // SAFETY: the spare is the runner's, and has the input's size.
                    unsafe { ptr::copy_nonoverlapping(loan, spare.start, size) };
                }
                return spare.start;
            }
            Self::Journal { start, bytes, log_bytes } => {
                // SAFETY: the arena has this many bytes there, and no run is using them.
                Journal(unsafe { slice::from_raw_parts_mut(*start, *bytes) }).open(*log_bytes);
            }
        }
        state
    }

    /// Puts back the value that [`Self::begin`] found, and returns whether it could.
    ///
    /// # Safety
    ///
    /// The arguments are those of the last `begin`, the loan is still borrowed, and the run is over.
    pub(super) unsafe fn restore(&mut self, home: &mut Home, loan: *mut u8, size: usize) -> bool {
        let state = if loan.is_null() { home.start } else { loan };
        match self {
            Self::None => return false,
            Self::Copy { ranges, memory } => {
                let mut saved = 0;
                for range in ranges {
                    // SAFETY: `begin` made the same copies the other way.
                    unsafe { ptr::copy_nonoverlapping(memory.at(saved), state.add(range.start), range.len()) };
                    saved += range.len();
                }
            }
            Self::Spare(spare) if loan.is_null() => std::mem::swap(home, spare),
            // SAFETY: `begin` made the same copy the other way.
            Self::Spare(spare) => unsafe { ptr::copy_nonoverlapping(spare.start, loan, size) },
            // SAFETY: the journal and the input are apart, and with the run over nothing else uses either.
            Self::Journal { start, bytes, .. } => unsafe {
                Journal(slice::from_raw_parts_mut(*start, *bytes)).undo(slice::from_raw_parts_mut(state, size));
            },
        }
        true
    }
}
