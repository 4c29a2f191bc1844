//! The table that places devices in a launch.

#![forbid(unsafe_code)]

use crate::Error;
use crate::ops::Devices;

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
