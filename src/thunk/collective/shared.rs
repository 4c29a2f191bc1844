//! The communicator for devices that share one runner.
//!
//! A member copies what it offers into its mailbox, leaves a completion handle and counts itself in. The last to arrive
//! completes the others, and each then reads the mailboxes for itself. Rounds alternate between two sets of mailboxes:
//! a member can be one round ahead of a reader but not two, since finishing a round takes everybody's arrival.
//!
//! That argument needs every member to count the rounds alike. Only a [`CollectiveTable`](super::CollectiveTable) holds
//! a member. It uses one only in a run of its own runner, and after a failure all are reset together.

use std::fmt;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::{Communicator, Exchange, Route};
use crate::Error;
use crate::sched::{Completion, RunError, Step};
use crate::sync::{AcqRel, Acquire, AtomicUsize, Guarded, Mutex, Relaxed, Release, lock};
use crate::tensor::Bytes;
use crate::thunk::{DeviceAssignment, ThunkContext};

#[derive(Default)]
pub(crate) struct SharedMemory {
    /// By round and first member. It is locked only while a runner is made.
    rendezvous_by_round: Mutex<FxHashMap<(u32, u32), Arc<Rendezvous>>>,
}

struct Rendezvous {
    slots: Vec<OnceLock<MemberSlot>>,
    arrived: AtomicUsize,
}

/// Its member writes it before arriving. The others touch it only after everyone has arrived.
struct MemberSlot {
    mailboxes: [Guarded<Bytes>; 2],
    waiter: Guarded<Option<Completion>>,
    /// The last round that its member has arrived for. It serves only to name the absent in an error.
    arrived: AtomicUsize,
    /// The last round, counted since the last failure, that everyone has arrived for and that is done with the waiter.
    released: AtomicUsize,
}

impl Communicator for SharedMemory {
    fn local_devices(&self, assignment: &DeviceAssignment) -> Result<Vec<u32>, Error> {
        Ok(assignment.devices().to_vec())
    }

    fn connect(&self, route: &Route) -> Result<Box<dyn Exchange>, Error> {
        let mut rendezvous_by_round = lock(&self.rendezvous_by_round);
        let rendezvous = rendezvous_by_round.entry((route.id(), route.group()[0])).or_insert_with(|| {
            let slots = route.group().iter().map(|_| OnceLock::new()).collect();
            Arc::new(Rendezvous { slots, arrived: AtomicUsize::new(0) })
        });
        let mailbox = || Bytes::zeroed(route.offered()).map(Guarded::new);
        let slot = MemberSlot {
            mailboxes: [mailbox()?, mailbox()?],
            waiter: Guarded::new(None),
            arrived: AtomicUsize::new(0),
            released: AtomicUsize::new(0),
        };
        if rendezvous.slots.len() != route.group().len() || rendezvous.slots[route.rank()].set(slot).is_err() {
            return Err(Error::thunk("the devices do not prepare the same collectives in the same order"));
        }
        Ok(Box::new(Member {
            rendezvous: rendezvous.clone(),
            route: route.clone(),
            rounds: 0,
            state: RoundState::Idle,
        }))
    }
}

struct Member {
    rendezvous: Arc<Rendezvous>,
    route: Route,
    /// How many rounds this member has started since the last failure.
    rounds: usize,
    state: RoundState,
}

#[derive(Clone, Copy, PartialEq)]
enum RoundState {
    Idle,
    Started,
    Arrived,
    Done,
}

impl Member {
    fn slot(&self, rank: usize) -> &MemberSlot {
        self.rendezvous.slots[rank].get().expect("a slot is looked at only by its member, or after all have arrived")
    }

    fn arrive(&self, context: &ThunkContext<'_>) {
        let (rendezvous, handle) = (&*self.rendezvous, context.node.defer_to_peer());
        // Relaxed: it is read once the run has deadlocked, which the scheduler sees only after this call.
        self.slot(self.route.rank()).arrived.store(self.rounds, Relaxed);
        // SAFETY: this member finished the round before only once it saw its slot released.
        unsafe { self.slot(self.route.rank()).waiter.update(|waiter| *waiter = Some(handle)) };
        // Releases this slot's writes, and acquires those of every earlier arrival.
        if rendezvous.arrived.fetch_add(1, AcqRel) + 1 < rendezvous.slots.len() {
            return;
        }
        // Nobody arrives again before being released below, which publishes this.
        rendezvous.arrived.store(0, Relaxed);
        for slot in (0..rendezvous.slots.len()).map(|rank| self.slot(rank)) {
            // SAFETY: that member has arrived, and cannot go on until its slot is released, however it is called.
            let waiter = unsafe { slot.waiter.update(Option::take) };
            // Pairs with the load in `advance`.
            slot.released.store(self.rounds, Release);
            if let Some(waiter) = waiter {
                waiter.complete();
            }
        }
    }

    /// The error of a member that is resumed without its group, which the scheduler does when no device can go on.
    #[cold]
    fn deserted(&self) -> RunError {
        let is_absent =
            |slot: &OnceLock<MemberSlot>| slot.get().is_none_or(|slot| slot.arrived.load(Relaxed) != self.rounds);
        let absent = || self.route.group().iter().zip(&self.rendezvous.slots).filter(|(_, slot)| is_absent(slot));
        let list = fmt::from_fn(|f| {
            f.write_str(if absent().count() == 1 { "device" } else { "devices" })?;
            for (position, (id, _)) in absent().enumerate() {
                write!(f, "{} {id}", if position == 0 { "" } else { "," })?;
            }
            Ok(())
        });
        let own = self.route.group()[self.route.rank()];
        // The list comes last, because a long message is cut.
        RunError::formatted(format_args!("the devices parted ways: device {own} waits in this collective for {list}"))
    }
}

impl Exchange for Member {
    fn start(&mut self, offered: &[u8]) -> Result<(), RunError> {
        assert!(
            matches!(self.state, RoundState::Idle | RoundState::Done),
            "a round was started before the last had finished"
        );
        (self.rounds, self.state) = (self.rounds.wrapping_add(1), RoundState::Started);
        // SAFETY: this mailbox was last read two rounds ago, by members that have all arrived for the round between.
        unsafe {
            self.slot(self.route.rank()).mailboxes[self.rounds % 2].update(|mailbox| mailbox.copy_from_slice(offered))
        };
        Ok(())
    }

    fn advance(&mut self, context: &ThunkContext<'_>) -> Result<Step, RunError> {
        if self.state == RoundState::Started && self.rendezvous.slots.len() > 1 {
            self.state = RoundState::Arrived;
            self.arrive(context);
            return Ok(Step::Pending);
        }
        // Pairs with the release in `arrive`.
        if self.state == RoundState::Arrived && self.slot(self.route.rank()).released.load(Acquire) != self.rounds {
            return Err(self.deserted());
        }
        self.state = RoundState::Done;
        Ok(Step::Done)
    }

    fn received(&self, index: usize) -> &[u8] {
        assert!(self.state == RoundState::Done, "a round's bytes were asked for before it was done");
        let transfer = &self.route.receives()[index];
        // SAFETY: everyone has arrived for this round, and nobody writes its mailboxes until this member arrives again.
        let mailbox = unsafe { self.slot(transfer.rank()).mailboxes[self.rounds % 2].as_ref() };
        &mailbox[transfer.bytes()]
    }

    fn abandon(&mut self) {
        // Relaxed: this happens between runs, and starting the next publishes it.
        let slot = self.slot(self.route.rank());
        for count in [&self.rendezvous.arrived, &slot.arrived, &slot.released] {
            count.store(0, Relaxed);
        }
        (self.rounds, self.state) = (0, RoundState::Idle);
    }
}
