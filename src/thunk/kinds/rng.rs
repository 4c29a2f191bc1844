//! The random-number counter of a device.

#![forbid(unsafe_code)]

use super::control::BOOKKEEPING;
use crate::Error;
use crate::graph::{Resource, ResourceKind, ResourceUse};
use crate::sched::{RunError, Step};
use crate::sync::{AtomicU64, Relaxed};
use crate::thunk::{Buffer, Declaration, Thunk, ThunkContext, ThunkKind};

/// Where XLA's counter starts, so that both draw the same numbers.
const INITIAL_STATE: u64 = 0x701_2395;

/// Writes the device's 128-bit counter, low half first, and then adds `delta` to it.
///
/// Each device of a runner has one counter. All its thunks of this kind share it, in program order, and it lasts from
/// run to run. A failed run leaves it as it was.
///
/// # Errors
///
/// If the result is not 16 bytes.
pub fn rng_state(result: &Buffer, delta: i64) -> Result<impl Thunk + use<>, Error> {
    if result.slice().size() != size_of::<u128>() {
        return Err(Error::thunk(format!("the random-number state is 16 bytes, but its buffer is {}", result.shape())));
    }
    Ok(RngState { result: result.clone(), delta })
}

/// A device's counter, and its value after the last good run.
pub(in crate::thunk) struct RngCounter {
    current: Halves,
    committed: Halves,
}

impl RngCounter {
    /// The stream is the high half, so a counter would have to draw 2⁶⁴ numbers to reach the next one.
    pub(in crate::thunk) fn new(stream: u64) -> Self {
        let start = || Halves([INITIAL_STATE, stream].map(AtomicU64::new));
        Self { current: start(), committed: start() }
    }

    pub(in crate::thunk) fn commit(&self) {
        self.committed.set(self.current.get());
    }

    pub(in crate::thunk) fn roll_back(&self) {
        self.current.set(self.committed.get());
    }

    pub(in crate::thunk) fn inherit(&self, old: &Self) {
        self.committed.set(old.committed.get());
        self.roll_back();
    }
}

/// The low and the high half of a number. A resource orders the thunks that use it, so relaxed accesses are enough.
struct Halves([AtomicU64; 2]);

impl Halves {
    fn get(&self) -> u128 {
        u128::from(self.0[1].load(Relaxed)) << 64 | u128::from(self.0[0].load(Relaxed))
    }

    fn set(&self, state: u128) {
        self.0[0].store(state as u64, Relaxed);
        self.0[1].store((state >> 64) as u64, Relaxed);
    }
}

struct RngState {
    result: Buffer,
    delta: i64,
}

impl Thunk for RngState {
    type State = ();

    fn kind(&self) -> ThunkKind {
        ThunkKind::RngState
    }

    fn declare(&self, declaration: &mut Declaration) {
        let counter = Resource::new(ResourceKind::State, crate::thunk::RNG_RESOURCE);
        declaration.write(&self.result).resource(ResourceUse::write(counter)).cost(BOOKKEEPING);
    }

    fn execute(&self, (): &mut (), mut context: ThunkContext<'_>) -> Result<Step, RunError> {
        let counter = &context.device().counter.current;
        let state = counter.get();
        counter.set(state.wrapping_add_signed(self.delta.into()));
        context.buffers().1.bytes(0)?.copy_from_slice(&state.to_le_bytes());
        Ok(Step::Done)
    }
}
