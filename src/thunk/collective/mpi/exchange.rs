//! A round's messages, which go through staging buffers so that they can outlive a failed run.

use std::ffi::c_int;
use std::sync::Arc;
use std::{iter, mem};

use mpi::ffi;

use super::closing::InFlight;
use super::private_comm::PrivateComm;
use super::{CLOSED_TAG, FAILURE_TAG, check};
use crate::Error;
use crate::sched::{RunError, Step};
use crate::tensor::Bytes;
use crate::thunk::{Exchange, Route, ThunkContext, Transfer};

pub(super) struct Messages {
    comm: Arc<PrivateComm>,
    route: Route,
    tag: c_int,
    /// Buffer 0 holds what this rank offers, and buffer `1 + i` receives transfer `i`, unless that is the rank's own.
    /// The requests are those of the round that is under way, with the receives first.
    transfers: InFlight,
    /// How many of the requests are receives.
    receives: usize,
}

impl Messages {
    pub(super) fn new(comm: &Arc<PrivateComm>, route: &Route) -> Result<Self, Error> {
        let tag = c_int::try_from(route.id()).ok().and_then(|id| id.checked_add(FAILURE_TAG + 1));
        let Some(tag) = tag.filter(|&tag| tag < CLOSED_TAG) else {
            return Err(Error::thunk(format!("MPI carries at most {} collectives a program", CLOSED_TAG / 2)));
        };
        let is_too_long = |transfer: &Transfer| c_int::try_from(transfer.bytes().len()).is_err();
        if route.sends().iter().chain(route.receives()).any(is_too_long) {
            return Err(Error::thunk("MPI cannot carry 2 GiB or more in one message"));
        }
        let staged = |transfer: &Transfer| if transfer.rank() == route.rank() { 0 } else { transfer.bytes().len() };
        let sizes = iter::once(route.offered()).chain(route.receives().iter().map(staged));
        let transfers = InFlight {
            requests: Vec::with_capacity(route.sends().len() + route.receives().len()),
            buffers: sizes.map(Bytes::zeroed).collect::<Result<_, _>>()?,
        };
        Ok(Self { comm: comm.clone(), route: route.clone(), tag, transfers, receives: 0 })
    }
}

impl Exchange for Messages {
    fn start(&mut self, offered: &[u8]) -> Result<(), RunError> {
        let Self { comm, route, tag, transfers: InFlight { requests, buffers }, receives } = self;
        if comm.is_poisoned() || !requests.is_empty() {
            return Err(RunError::new("an earlier run failed, which poisons an MPI communicator: make a new runner"));
        }
        buffers[0].copy_from_slice(offered);
        *receives = 0;
        let peer_of = |transfer: &Transfer| route.group()[transfer.rank()] as c_int;
        // SAFETY: these are constants of the MPI library.
        let (byte, mut request) = unsafe { (ffi::RSMPI_UINT8_T, ffi::RSMPI_REQUEST_NULL) };
        for (transfer, buffer) in route.receives().iter().zip(&mut buffers[1..]) {
            if transfer.rank() != route.rank() {
                let (start, len, peer) = (buffer.as_mut_ptr().cast(), buffer.len() as c_int, peer_of(transfer));
                // SAFETY: the buffer is on the heap, and is neither touched nor freed while the request is in the list.
                check("MPI_Irecv", unsafe {
                    ffi::MPI_Irecv(start, len, byte, peer, *tag, comm.raw, &raw mut request)
                })?;
                requests.push(request);
                *receives += 1;
            }
        }
        for transfer in route.sends().iter().filter(|transfer| transfer.rank() != route.rank()) {
            let bytes = &buffers[0][transfer.bytes()];
            let (start, len, peer) = (bytes.as_ptr().cast(), bytes.len() as c_int, peer_of(transfer));
            // SAFETY: the buffer is on the heap, and is neither written nor freed while the request is in the list.
            check("MPI_Isend", unsafe { ffi::MPI_Isend(start, len, byte, peer, *tag, comm.raw, &raw mut request) })?;
            requests.push(request);
        }
        Ok(())
    }

    fn advance(&mut self, _: &ThunkContext<'_>) -> Result<Step, RunError> {
        if self.transfers.test()? {
            return Ok(Step::Done);
        }
        self.comm.check_peers()?;
        Ok(Step::Poll)
    }

    fn received(&self, index: usize) -> &[u8] {
        assert!(self.transfers.requests.is_empty(), "a round's bytes were asked for before it was done");
        match &self.route.receives()[index] {
            transfer if transfer.rank() == self.route.rank() => &self.transfers.buffers[0][transfer.bytes()],
            _ => &self.transfers.buffers[1 + index],
        }
    }

    fn abandon(&mut self) {
        self.comm.poison();
    }
}

impl Drop for Messages {
    fn drop(&mut self) {
        let InFlight { requests, buffers } = &mut self.transfers;
        if requests.is_empty() {
            return;
        }
        // A receive whose sender never started the round would otherwise never complete.
        for request in &mut requests[..self.receives] {
            // SAFETY: a request in the list is live unless MPI has made it null, and it stays in the list.
            unsafe {
                if *request != ffi::RSMPI_REQUEST_NULL {
                    ffi::MPI_Cancel(request);
                }
            }
        }
        self.comm.adopt(InFlight { requests: mem::take(requests), buffers: mem::take(buffers) });
    }
}
