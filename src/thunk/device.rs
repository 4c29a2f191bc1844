//! The devices of a launch: copies of one program that differ in their ids and their own memory.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use super::collective::{CollectiveTable, SharedMemory};
use super::feeds::device_queues::DeviceQueues;
use super::kinds::rng::Counter;
use super::{Communicator, SequencedThunk};
use crate::Error;
use crate::ops::Devices;
use crate::sched::Pool;

/// Which device plays each replica and partition of a launch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceAssignment {
    partitions: usize,
    ids: Vec<u32>,
}

impl DeviceAssignment {
    /// An assignment from the devices' global ids, with a row for each replica and a column for each partition.
    ///
    /// # Errors
    ///
    /// If the table is empty or ragged, or holds a device twice.
    pub fn new(rows: &[impl AsRef<[u32]>]) -> Result<Self, Error> {
        let rows: Vec<&[u32]> = rows.iter().map(AsRef::as_ref).collect();
        let partitions = rows.first().map_or(0, |row| row.len());
        if partitions == 0 || rows.iter().any(|row| row.len() != partitions) {
            return Err(Error::argument("a device assignment needs rows of one length, which is not zero"));
        }
        let ids = rows.concat();
        match first_repeat(ids.iter().copied()) {
            Some(id) => Err(Error::argument(format!("device {id} appears twice in the assignment"))),
            None => Ok(Self { partitions, ids }),
        }
    }

    pub(super) fn in_order(devices: Devices) -> Self {
        Self { partitions: devices.partitions, ids: (0..).take(devices.replicas * devices.partitions).collect() }
    }

    /// The number of rows.
    pub fn replicas(&self) -> usize {
        self.ids.len() / self.partitions
    }

    /// The number of columns.
    pub fn partitions(&self) -> usize {
        self.partitions
    }

    /// The global ids, row by row.
    pub fn devices(&self) -> &[u32] {
        &self.ids
    }

    /// The replica and the partition that a device plays.
    pub fn logical_id(&self, device: u32) -> Option<(usize, usize)> {
        let position = self.ids.iter().position(|&id| id == device)?;
        Some((position / self.partitions, position % self.partitions))
    }
}

/// The first number that has appeared before.
pub(super) fn first_repeat(numbers: impl IntoIterator<Item = u32>) -> Option<u32> {
    let mut seen = rustc_hash::FxHashSet::default();
    numbers.into_iter().find(|&number| !seen.insert(number))
}

/// What the devices of one runner share.
pub(crate) struct Launch {
    pool: Pool,
    assignment: DeviceAssignment,
    communicator: Box<dyn Communicator>,
    context: Option<Arc<dyn Any + Send + Sync>>,
}

impl Launch {
    pub(crate) fn new(
        devices: Devices,
        pool: &Pool,
        assignment: Option<DeviceAssignment>,
        communicator: Option<Box<dyn Communicator>>,
        context: Option<Arc<dyn Any + Send + Sync>>,
    ) -> Result<Arc<Self>, Error> {
        let assignment = assignment.unwrap_or_else(|| DeviceAssignment::in_order(devices));
        let (Devices { replicas, partitions }, rows, columns) = (devices, assignment.replicas(), assignment.partitions);
        if (rows, columns) != (replicas, partitions) {
            return Err(Error::argument(format!(
                "the program has {replicas} replicas of {partitions} partitions, but the assignment is {rows} by {columns}"
            )));
        }
        let communicator = communicator.unwrap_or_else(|| Box::new(SharedMemory::default()));
        Ok(Arc::new(Self { pool: pool.clone(), assignment, communicator, context }))
    }

    /// The devices that are in this process, with the queues that these thunks need. There is at least one.
    pub(crate) fn local_devices(
        self: Arc<Self>,
        thunks: &[SequencedThunk],
        feed_depth: Option<usize>,
        random_stream: u64,
    ) -> Result<Vec<Device>, Error> {
        let device = |(ordinal, id): (usize, u32)| {
            let missing = || Error::argument(format!("this process has device {id}, which is not in the assignment"));
            Ok(Device {
                id,
                ordinal,
                logical_id: self.assignment.logical_id(id).ok_or_else(missing)?,
                launch: self.clone(),
                collectives: CollectiveTable::new(),
                counter: Counter::new(random_stream),
                queues: DeviceQueues::new(thunks, feed_depth)?,
            })
        };
        let ids = self.communicator.local_devices(&self.assignment)?;
        if ids.is_empty() {
            return Err(Error::argument("the communicator gives this process no device"));
        }
        if let Some(id) = first_repeat(ids.iter().copied()) {
            return Err(Error::argument(format!("the communicator gives this process device {id} twice")));
        }
        ids.into_iter().enumerate().map(device).collect()
    }
}

/// One copy of a program in a runner.
pub struct Device {
    id: u32,
    ordinal: usize,
    logical_id: (usize, usize),
    launch: Arc<Launch>,
    pub(crate) collectives: CollectiveTable,
    pub(super) counter: Counter,
    pub(super) queues: DeviceQueues,
}

impl Device {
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
