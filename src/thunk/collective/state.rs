//! The state of a device's collectives, which the runner owns.
//!
//! A thunk's state is in the hands of whatever wraps the thunk, which may keep it from being reset, or take it to
//! another device or runner. So all that a collective thunk holds is a [`CollectiveKey`], which opens nothing
//! elsewhere.

use std::sync::atomic::AtomicU64;

use super::Exchange;
use super::round::Round;
use crate::Error;
use crate::sched::{Entry, RunError, Step, contain};
use crate::sync::{Guarded, Mutex, Relaxed, lock};
use crate::thunk::ThunkContext;
use crate::thunk::views::invalid;

/// One collective on one device: its rounds, and which of them is under way.
pub(super) struct CollectiveState {
    rounds: Vec<(Round, Box<dyn Exchange>)>,
    current: Option<usize>,
}

impl CollectiveState {
    pub(super) fn new(rounds: Vec<(Round, Box<dyn Exchange>)>) -> Self {
        Self { rounds, current: None }
    }

    /// Starts the collective or goes on with it, until it is done or has to wait.
    fn advance(&mut self, mut context: ThunkContext<'_>) -> Result<Step, RunError> {
        let mut index = match self.current {
            None => self.start(&mut context).map(|()| 0)?,
            Some(index) if context.entry() != Entry::Start => index,
            Some(_) => return Err(invalid(format_args!("a collective was started again before it had finished"))),
        };
        loop {
            self.current = Some(index);
            let (round, exchange) = &mut self.rounds[index];
            match exchange.advance(&context)? {
                Step::Done => {}
                waiting => return Ok(waiting),
            }
            let (_, mut writes) = context.buffers();
            let target = &mut writes.bytes(0)?[round.target.clone()];
            round.combine(&**exchange, target);

            self.current = None;
            index += 1;
            let Some((_, next)) = self.rounds.get_mut(index) else { return Ok(Step::Done) };
            next.start(target)?;
        }
    }

    fn start(&mut self, context: &mut ThunkContext<'_>) -> Result<(), RunError> {
        let (reads, mut writes) = context.buffers();
        let source = if reads.is_shadowed(0) { writes.bytes(0)? } else { reads.bytes(0)? };
        let (round, exchange) = &mut self.rounds[0];
        exchange.start(&source[..round.route.offered()])
    }

    fn reset(&mut self) {
        self.current = None;
        for (_, exchange) in &mut self.rounds {
            // The other rounds must be reset even if a user's exchange panics.
            contain(|| exchange.abandon());
        }
    }
}

/// The only way to one entry of a [`CollectiveTable`]. It cannot be copied, and the default opens no entry.
#[derive(Default)]
pub(crate) struct CollectiveKey {
    table: u64,
    index: usize,
}

impl CollectiveKey {
    /// Runs the collective that this key was made for, provided that it was made for the context's device.
    pub(super) fn advance(&mut self, context: ThunkContext<'_>) -> Result<Step, RunError> {
        let table = &context.device().collectives;
        if self.table != table.id {
            return Err(invalid(format_args!("a collective was given a state that was not prepared for its device")));
        }
        // SAFETY: an entry has one key, which is borrowed mutably here. The context shows that the table's runner is
        // in a run, so `CollectiveTable::reset` is not going on.
        unsafe { table.entries[self.index].update(|state| state.advance(context)) }
    }
}

/// The state of all the collectives of one device.
pub(crate) struct CollectiveTable {
    /// No other table of the process has this number, and none has zero.
    id: u64,
    /// The entries so far, while the runner is being made. Sealing moves them, so that a run takes no lock.
    unsealed: Mutex<Option<Vec<CollectiveState>>>,
    entries: Box<[Guarded<CollectiveState>]>,
}

impl CollectiveTable {
    pub(crate) fn new() -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        // Relaxed: only uniqueness matters.
        Self { id: NEXT_ID.fetch_add(1, Relaxed), unsealed: Mutex::new(Some(Vec::new())), entries: Box::default() }
    }

    /// Adds a collective. `connect` is given its number, which is the same on every device because they all prepare
    /// their thunks in one order.
    pub(super) fn add(
        &self,
        connect: impl FnOnce(u32) -> Result<CollectiveState, Error>,
    ) -> Result<CollectiveKey, Error> {
        let mut unsealed = lock(&self.unsealed);
        let too_late = || Error::thunk("a collective can be prepared only while its runner is being made");
        let entries = unsealed.as_mut().ok_or_else(too_late)?;
        let index = entries.len();
        entries.push(connect(index as u32)?);
        Ok(CollectiveKey { table: self.id, index })
    }

    /// Ends the preparing.
    pub(crate) fn seal(&mut self) {
        self.entries = lock(&self.unsealed).take().into_iter().flatten().map(Guarded::new).collect();
    }

    /// Abandons whatever a failed run left under way.
    ///
    /// # Safety
    ///
    /// The runner is not in a run, no other thread calls this, and the tables of all its devices are reset before its
    /// next run.
    pub(crate) unsafe fn reset(&self) {
        for entry in &self.entries {
            // SAFETY: a key opens its entry only during a run of this runner, and there is none.
            unsafe { entry.update(CollectiveState::reset) };
        }
    }
}
