//! Sets up the devices of a runner.

#![forbid(unsafe_code)]

use std::any::Any;
use std::sync::Arc;

use crate::Error;
use crate::ops::Devices;
use crate::sched::Pool;
use crate::thunk::assignment::first_repeat;
use crate::thunk::collective::SharedMemory;
use crate::thunk::feeds::device_queues::DeviceQueues;
use crate::thunk::kinds::rng::RngCounter;
use crate::thunk::{Communicator, Device, DeviceAssignment, SequencedThunk};

/// What the devices of one runner share.
pub(crate) struct LaunchContext {
    pub(in crate::thunk) pool: Pool,
    pub(in crate::thunk) assignment: DeviceAssignment,
    pub(in crate::thunk) communicator: Box<dyn Communicator>,
    pub(in crate::thunk) context: Option<Arc<dyn Any + Send + Sync>>,
}

impl LaunchContext {
    pub(crate) fn new(
        devices: Devices,
        pool: &Pool,
        assignment: Option<DeviceAssignment>,
        communicator: Option<Box<dyn Communicator>>,
        context: Option<Arc<dyn Any + Send + Sync>>,
    ) -> Result<Arc<Self>, Error> {
        let assignment = assignment.unwrap_or_else(|| DeviceAssignment::in_order(devices));
        let Devices { replicas, partitions } = devices;
        let (rows, columns) = (assignment.replicas(), assignment.partitions());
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
            let logical_id = self.assignment.logical_id(id).ok_or_else(missing)?;
            Ok(Device::new(
                id,
                ordinal,
                logical_id,
                self.clone(),
                RngCounter::new(random_stream),
                DeviceQueues::new(thunks, feed_depth)?,
            ))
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
