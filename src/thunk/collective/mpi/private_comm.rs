//! One runner's MPI communicator, and the notices that its ranks send each other.

use std::ffi::c_int;
use std::sync::Arc;
use std::{mem, ptr};

use mpi::ffi;
use mpi::raw::AsRaw;
use mpi::topology::{Communicator as _, SimpleCommunicator};

use super::closing::{Closing, ClosingList, InFlight};
use super::{CLOSED_TAG, FAILURE_TAG, check};
use crate::sched::RunError;
use crate::sync::{AtomicBool, Mutex, Relaxed, lock};

/// A copy of the world communicator, whose messages no other runner sees. While it exists MPI is not finalised.
pub(super) struct PrivateComm {
    pub raw: ffi::MPI_Comm,
    pub rank: c_int,
    pub size: c_int,
    /// Set between runs only, so relaxed accesses are enough.
    poisoned: AtomicBool,
    /// The transfers that were under way when their exchanges were dropped.
    unfinished: Mutex<Vec<InFlight>>,
    closing: Arc<ClosingList>,
}

// SAFETY: with `MPI_THREAD_MULTIPLE`, a communicator's handle is good on every thread.
unsafe impl Send for PrivateComm {}
// SAFETY: with `MPI_THREAD_MULTIPLE`, several threads may send and receive on one communicator at once.
unsafe impl Sync for PrivateComm {}

impl PrivateComm {
    /// Waits until every rank has called this. `closing` is where the communicator goes when this is dropped.
    pub(super) fn new(closing: &Arc<ClosingList>) -> Result<Self, RunError> {
        let world = SimpleCommunicator::world();
        let mut raw = world.as_raw();
        // SAFETY: MPI is initialised while the list exists, and the call writes only to `raw`.
        check("MPI_Comm_dup", unsafe { ffi::MPI_Comm_dup(world.as_raw(), &raw mut raw) })?;
        let comm = Self {
            raw,
            rank: world.rank(),
            size: world.size(),
            poisoned: AtomicBool::new(false),
            unfinished: Mutex::default(),
            closing: closing.clone(),
        };
        // SAFETY: the handle is the one that has just been made.
        check("MPI_Comm_set_errhandler", unsafe { ffi::MPI_Comm_set_errhandler(raw, ffi::RSMPI_ERRORS_RETURN) })?;
        Ok(comm)
    }

    pub(super) fn is_poisoned(&self) -> bool {
        self.poisoned.load(Relaxed)
    }

    /// Refuses all later rounds, and tells the other ranks to stop waiting.
    pub(super) fn poison(&self) {
        if !self.poisoned.swap(true, Relaxed) {
            self.notify_peers(FAILURE_TAG);
        }
    }

    /// Keeps a dropped exchange's transfers until MPI has finished with them.
    pub(super) fn adopt(&self, transfers: InFlight) {
        lock(&self.unfinished).push(transfers);
    }

    fn peers(&self) -> impl Iterator<Item = c_int> {
        (0..self.size).filter(|&peer| peer != self.rank)
    }

    fn notify_peers(&self, tag: c_int) {
        for peer in self.peers() {
            // SAFETY: the message is empty, so it needs no buffer, and a freed send still goes out.
            unsafe {
                let (mut request, nothing) = (ffi::RSMPI_REQUEST_NULL, ptr::dangling());
                if ffi::MPI_Isend(nothing, 0, ffi::RSMPI_UINT8_T, peer, tag, self.raw, &raw mut request) == 0 {
                    ffi::MPI_Request_free(&raw mut request);
                }
            }
        }
    }

    /// Fails if another rank has sent notice of a failure.
    pub(super) fn check_peers(&self) -> Result<(), RunError> {
        // SAFETY: a status is plain numbers, and the call writes only to the two that it is given.
        let (code, found, status) = unsafe {
            let (mut found, mut status) = (0, mem::zeroed::<ffi::MPI_Status>());
            (
                ffi::MPI_Iprobe(ffi::RSMPI_ANY_SOURCE, FAILURE_TAG, self.raw, &raw mut found, &raw mut status),
                found,
                status,
            )
        };
        check("MPI_Iprobe", code)?;
        if found == 0 {
            Ok(())
        } else {
            Err(RunError::formatted(format_args!("the run failed on rank {}", status.MPI_SOURCE)))
        }
    }
}

impl Drop for PrivateComm {
    fn drop(&mut self) {
        self.notify_peers(CLOSED_TAG);
        let unfinished = mem::take(&mut *lock(&self.unfinished));
        self.closing.push(Closing::new(self.raw, self.peers().collect(), unfinished));
    }
}
