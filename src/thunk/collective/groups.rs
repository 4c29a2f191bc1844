//! Which devices take part in a collective together.

#![forbid(unsafe_code)]

use crate::Error;
use crate::thunk::DeviceAssignment;
use crate::thunk::assignment::first_repeat;

/// What the numbers in a collective's groups stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GroupMode {
    /// Replicas, each in the device's own partition.
    CrossReplica,
    /// Partitions, each in the device's own replica.
    CrossPartition,
    /// Replicas, each with all its partitions. Ranks count replica by replica.
    CrossReplicaAndPartition,
    /// `replica * partitions + partition`.
    FlattenedIds,
}

impl GroupMode {
    /// The mode of a StableHLO collective, from whether it has a channel and from its `use_global_device_ids`, which
    /// is `None` for the operations that have no such flag.
    ///
    /// # Errors
    ///
    /// If global ids are asked for with no channel.
    pub fn of(has_channel: bool, use_global_device_ids: Option<bool>) -> Result<Self, Error> {
        match (has_channel, use_global_device_ids) {
            (false, None | Some(false)) => Ok(Self::CrossReplica),
            (false, Some(true)) => Err(Error::thunk("a collective with use_global_device_ids needs a channel")),
            (true, None) => Ok(Self::CrossPartition),
            (true, Some(false)) => Ok(Self::CrossReplicaAndPartition),
            (true, Some(true)) => Ok(Self::FlattenedIds),
        }
    }
}

/// The groups of a collective. Data moves only within a group, and a device's rank is its position in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Groups {
    mode: GroupMode,
    groups: Vec<Vec<u32>>,
}

impl Groups {
    /// One group of everyone that the mode can name.
    pub fn all(mode: GroupMode) -> Self {
        Self { mode, groups: Vec::new() }
    }

    /// These groups. None at all means everyone, except with flattened ids.
    ///
    /// # Errors
    ///
    /// If a number appears twice, or flattened ids have no groups.
    pub fn new(mode: GroupMode, groups: &[impl AsRef<[u32]>]) -> Result<Self, Error> {
        let groups: Vec<_> =
            groups.iter().map(|group| group.as_ref().to_vec()).filter(|group| !group.is_empty()).collect();
        if groups.is_empty() && mode == GroupMode::FlattenedIds {
            return Err(Error::thunk("a collective with use_global_device_ids must list its groups"));
        }
        match first_repeat(groups.iter().flatten().copied()) {
            Some(number) => Err(Error::thunk(format!("{number} appears twice in the collective's groups"))),
            None => Ok(Self { mode, groups }),
        }
    }

    /// The global ids of the devices in a device's group, in rank order, or `None` if it is in no group.
    ///
    /// # Errors
    ///
    /// If the device is not in the assignment, or a group names something that is not.
    pub fn members(&self, assignment: &DeviceAssignment, device: u32) -> Result<Option<Vec<u32>>, Error> {
        let (replica, partition) = (assignment.logical_id(device))
            .ok_or_else(|| Error::argument(format!("device {device} is not in the assignment")))?;
        let (replicas, partitions) = (assignment.replicas(), assignment.partitions());
        let (own, count, what) = match self.mode {
            GroupMode::CrossReplica | GroupMode::CrossReplicaAndPartition => (replica, replicas, "replica"),
            GroupMode::CrossPartition => (partition, partitions, "partition"),
            GroupMode::FlattenedIds => (replica * partitions + partition, replicas * partitions, "device"),
        };
        if let Some(number) = self.groups.iter().flatten().find(|&&number| number as usize >= count) {
            return Err(Error::thunk(format!("a collective's group names {what} {number}, but there are {count}")));
        }
        let numbers: Vec<usize> = match self.groups.iter().find(|group| group.contains(&(own as u32))) {
            Some(group) => group.iter().map(|&number| number as usize).collect(),
            None if self.groups.is_empty() => (0..count).collect(),
            None => return Ok(None),
        };
        let positions = numbers.into_iter().flat_map(|number| match self.mode {
            GroupMode::CrossReplica => (number * partitions + partition..).take(1),
            GroupMode::CrossPartition => (replica * partitions + number..).take(1),
            GroupMode::CrossReplicaAndPartition => (number * partitions..).take(partitions),
            GroupMode::FlattenedIds => (number..).take(1),
        });
        Ok(Some(positions.map(|position| assignment.devices()[position]).collect()))
    }
}
