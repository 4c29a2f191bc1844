//! Frees a communicator, and the buffers of its unfinished transfers, without waiting for the other ranks.
//!
//! MPI cannot withdraw a send, and a message that nobody receives could reach a later communicator with the same id. So
//! the last message that each rank sends says that it has closed, and each receives and discards all that comes before
//! that. Every send then completes. This advances whenever a communicator is made or dropped.

use std::ffi::c_int;
use std::mem;

use mpi::ffi;

use super::{CLOSED_TAG, check};
use crate::sched::RunError;
use crate::sync::{Mutex, lock};
use crate::tensor::Bytes;

/// Buffers, and the requests that use them. While there is any request, the buffers are MPI's.
pub(super) struct InFlight {
    pub requests: Vec<ffi::MPI_Request>,
    pub buffers: Vec<Bytes>,
}

// SAFETY: with `MPI_THREAD_MULTIPLE`, a request may be completed by any one thread.
unsafe impl Send for InFlight {}

impl InFlight {
    /// Lets MPI make progress, and returns whether it has finished with the buffers.
    pub(super) fn test(&mut self) -> Result<bool, RunError> {
        let (mut done, count) = (0, self.requests.len() as c_int);
        // SAFETY: the list holds this many requests, each of them live or null.
        check("MPI_Testall", unsafe {
            ffi::MPI_Testall(count, self.requests.as_mut_ptr(), &raw mut done, ffi::RSMPI_STATUSES_IGNORE)
        })?;
        if done != 0 {
            self.requests.clear();
        }
        Ok(done != 0)
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        if !self.requests.is_empty() {
            // Another rank never closed, so MPI may still read or write these at any time.
            mem::forget(mem::take(&mut self.buffers));
        }
    }
}

/// A communicator that this rank has finished with.
pub(super) struct Closing {
    raw: ffi::MPI_Comm,
    /// The ranks whose last message has not come yet.
    open_peers: Vec<c_int>,
    unfinished: Vec<InFlight>,
}

// SAFETY: with `MPI_THREAD_MULTIPLE`, a communicator's handle is good on every thread.
unsafe impl Send for Closing {}

impl Closing {
    pub(super) fn new(raw: ffi::MPI_Comm, open_peers: Vec<c_int>, unfinished: Vec<InFlight>) -> Self {
        Self { raw, open_peers, unfinished }
    }

    /// Does what can be done without waiting, and returns whether the communicator has been freed.
    fn advance(&mut self) -> Result<bool, RunError> {
        for index in (0..self.open_peers.len()).rev() {
            if self.discard_from(self.open_peers[index])? {
                self.open_peers.swap_remove(index);
            }
        }
        for index in (0..self.unfinished.len()).rev() {
            if self.unfinished[index].test()? {
                self.unfinished.swap_remove(index);
            }
        }
        if !self.open_peers.is_empty() || !self.unfinished.is_empty() {
            return Ok(false);
        }
        // SAFETY: the handle is ours, and the caller drops it now.
        check("MPI_Comm_free", unsafe { ffi::MPI_Comm_free(&raw mut self.raw) }).map(|()| true)
    }

    /// Starts to receive every message that has come from a rank, and returns whether its last was among them. MPI
    /// gives the messages of one sender in the order in which they were sent.
    fn discard_from(&mut self, peer: c_int) -> Result<bool, RunError> {
        loop {
            // SAFETY: a status is plain numbers, so zeros are one.
            let (mut found, mut len, mut status) = (0, 0, unsafe { mem::zeroed::<ffi::MPI_Status>() });
            // SAFETY: the communicator is live, and the call writes only to the two that it is given.
            check("MPI_Iprobe", unsafe {
                ffi::MPI_Iprobe(peer, ffi::RSMPI_ANY_TAG, self.raw, &raw mut found, &raw mut status)
            })?;
            if found == 0 {
                return Ok(false);
            }
            // SAFETY: the probe has filled in the status, and the call writes only to `len`.
            check("MPI_Get_count", unsafe { ffi::MPI_Get_count(&raw const status, ffi::RSMPI_UINT8_T, &raw mut len) })?;
            let mut buffer = Bytes::zeroed(len as usize).map_err(RunError::from_error)?;
            // SAFETY: the buffer has `len` bytes on the heap, and is kept with the request until that is complete.
            let request = unsafe {
                let (start, byte, mut request) =
                    (buffer.as_mut_ptr().cast(), ffi::RSMPI_UINT8_T, ffi::RSMPI_REQUEST_NULL);
                check("MPI_Irecv", ffi::MPI_Irecv(start, len, byte, peer, status.MPI_TAG, self.raw, &raw mut request))?;
                request
            };
            self.unfinished.push(InFlight { requests: vec![request], buffers: vec![buffer] });
            if status.MPI_TAG == CLOSED_TAG {
                return Ok(true);
            }
        }
    }
}

/// The communicators of this process that wait to be freed. MPI is initialised for as long as this exists.
#[derive(Default)]
pub(super) struct ClosingList(Mutex<Vec<Closing>>);

impl ClosingList {
    pub(super) fn push(&self, communicator: Closing) {
        lock(&self.0).push(communicator);
        self.advance();
    }

    /// Frees those that can be freed by now, and returns whether that was all of them.
    pub(super) fn advance(&self) -> bool {
        let mut list = lock(&self.0);
        // There is nobody to report an error to, and no way to go on after one, so that communicator is left to MPI.
        list.retain_mut(|communicator| matches!(communicator.advance(), Ok(false)));
        list.is_empty()
    }
}
