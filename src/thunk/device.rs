//! The devices of a launch: copies of one program that differ in their ids and their own memory.

#![forbid(unsafe_code)]

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use super::collective::CollectiveTable;
use super::feeds::device_queues::DeviceQueues;
use super::kinds::rng::RngCounter;
use super::{Communicator, DeviceAssignment, LaunchContext};
use crate::sched::Pool;

/// One copy of a program in a runner.
pub struct Device {
    id: u32,
    ordinal: usize,
    logical_id: (usize, usize),
    launch: Arc<LaunchContext>,
    pub(crate) collectives: CollectiveTable,
    pub(super) counter: RngCounter,
    pub(super) queues: DeviceQueues,
}

impl Device {
    pub(super) fn new(
        id: u32,
        ordinal: usize,
        logical_id: (usize, usize),
        launch: Arc<LaunchContext>,
        counter: RngCounter,
        queues: DeviceQueues,
    ) -> Self {
        Self { id, ordinal, logical_id, launch, collectives: CollectiveTable::new(), counter, queues }
    }

    /// The global id, which the assignment holds.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// The position among the devices of this runner.
    pub fn ordinal(&self) -> usize {
        self.ordinal
    }

    /// The row of the assignment.
    pub fn replica(&self) -> usize {
        self.logical_id.0
    }

    /// The column of the assignment.
    pub fn partition(&self) -> usize {
        self.logical_id.1
    }

    /// All the devices of the launch.
    pub fn assignment(&self) -> &DeviceAssignment {
        &self.launch.assignment
    }

    /// The pool that the runner works on.
    pub fn pool(&self) -> &Pool {
        &self.launch.pool
    }

    /// The value given to [`RunnerOptions::context`](crate::RunnerOptions::context), if it is a `T`.
    pub fn context<T: Any>(&self) -> Option<&T> {
        self.launch.context.as_deref()?.downcast_ref()
    }

    /// Takes over another device's random-number counter, while neither is in a run.
    pub(crate) fn inherit(&self, old: &Self) {
        self.counter.inherit(&old.counter);
    }

    /// After a good run, makes what it did to the counter and the infeed final.
    pub(crate) fn commit(&self) {
        self.counter.commit();
        self.queues.commit();
    }

    /// After a failed run, puts the counter and the infeed back as the last good run left them.
    pub(crate) fn roll_back(&self) {
        self.counter.roll_back();
        self.queues.roll_back();
    }

    /// Takes over those of another device's feed queues that can serve this one.
    pub(crate) fn inherit_feeds(&mut self, old: &mut Self) {
        self.queues.inherit(&mut old.queues);
    }

    pub(super) fn communicator(&self) -> &dyn Communicator {
        &*self.launch.communicator
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "device {} (replica {}, partition {})", self.id, self.replica(), self.partition())
    }
}
