//! What carries the bytes of collectives.

#![forbid(unsafe_code)]

use std::ops::Range;

use crate::Error;
use crate::sched::{RunError, Step};
use crate::thunk::{DeviceAssignment, ThunkContext};

/// Moves bytes between the devices of one runner's launch.
pub trait Communicator: Send + Sync {
    /// The global ids of the devices that this process runs.
    ///
    /// # Errors
    ///
    /// If the assignment does not suit this communicator.
    fn local_devices(&self, assignment: &DeviceAssignment) -> Result<Vec<u32>, Error>;

    /// Sets up one device's part in one round of a collective, when a runner is made. It must not wait for the others.
    ///
    /// # Errors
    ///
    /// If the round cannot be carried.
    fn connect(&self, route: &Route) -> Result<Box<dyn Exchange>, Error>;
}

/// One device's part in a round, which is repeated each time its collective runs. No method may block.
pub trait Exchange: Send {
    /// Begins a round. `offered` is not available afterwards, so what is needed of it must be copied.
    ///
    /// # Errors
    ///
    /// If the round cannot begin.
    fn start(&mut self, offered: &[u8]) -> Result<(), RunError>;

    /// Returns [`Step::Done`] once everything has been received, or [`Step::Poll`] to be called again.
    ///
    /// # Errors
    ///
    /// If the round cannot finish.
    fn advance(&mut self, context: &ThunkContext<'_>) -> Result<Step, RunError>;

    /// The bytes of the transfer at this position in [`Route::receives`], once the round is done.
    fn received(&self, index: usize) -> &[u8];

    /// Says that a run has failed, whether or not a round was under way. The other devices must not be left waiting.
    fn abandon(&mut self);
}

/// Some of the bytes that one device offers, on their way to another device or to itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transfer {
    rank: usize,
    bytes: Range<usize>,
}

impl Transfer {
    /// The position in [`Route::group`] of the device at the other end.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// Which of the sender's offered bytes move.
    pub fn bytes(&self) -> Range<usize> {
        self.bytes.clone()
    }
}

/// What one device sends and receives in one round.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    id: u32,
    group: Vec<u32>,
    rank: usize,
    offered: usize,
    sends: Vec<Transfer>,
    receives: Vec<Transfer>,
}

impl Route {
    /// `wanted(from, to)` gives the bytes that go from one rank to another.
    pub(super) fn new(
        id: u32,
        group: &[u32],
        rank: usize,
        offered: usize,
        wanted: impl Fn(usize, usize) -> Option<Range<usize>>,
    ) -> Self {
        let sends = (0..group.len()).filter_map(|to| Some(Transfer { rank: to, bytes: wanted(rank, to)? })).collect();
        let receives =
            (0..group.len()).filter_map(|from| Some(Transfer { rank: from, bytes: wanted(from, rank)? })).collect();
        Self { id, group: group.to_vec(), rank, offered, sends, receives }
    }

    /// A number that is the same on every device for this round, and for no other round of the program.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// The global ids of the devices that take part, in rank order.
    pub fn group(&self) -> &[u32] {
        &self.group
    }

    /// This device's position in the group.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// How many bytes this device offers.
    pub fn offered(&self) -> usize {
        self.offered
    }

    /// What leaves this device, in rank order.
    pub fn sends(&self) -> &[Transfer] {
        &self.sends
    }

    /// What reaches this device, in rank order.
    pub fn receives(&self) -> &[Transfer] {
        &self.receives
    }
}
