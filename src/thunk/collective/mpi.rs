//! Collectives between processes, over MPI's non-blocking sends and receives.
//!
//! MPI cannot withdraw a message, so every transfer goes through staging buffers that outlive a failed run. After a
//! failure the ranks are out of step: the communicator is poisoned, and a notice tells the others to stop waiting.

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fmt, mem, ptr};

use mpi::environment::{Threading, Universe};
use mpi::ffi;
use mpi::raw::AsRaw;
use mpi::topology::{Communicator as _, SimpleCommunicator};

use super::{Communicator, Exchange, Route, Transfer};
use crate::sched::{RunError, Step};
use crate::tensor::Bytes;
use crate::thunk::{DeviceAssignment, ThunkContext};
use crate::{Error, ErrorKind};

/// The tag of the empty message that says that a rank has failed. Rounds have the tags after it.
const FAILURE_TAG: c_int = 0;

/// The largest tag that every MPI accepts.
const MAX_TAG: c_int = 32_767;

/// This process's part in an MPI job. Each rank runs the one device whose global id is that rank.
///
/// Dropping it finalises MPI, which waits for the other ranks, so drop it on the thread that made it and after every
/// runner. If a runner is still alive then, MPI is left as it is.
pub struct Mpi {
    universe: Option<Universe>,
    /// Has one more owner for each communicator that exists.
    users: Arc<()>,
}

impl Mpi {
    /// Initialises MPI for use from any thread.
    ///
    /// # Errors
    ///
    /// If MPI has been initialised before, or does not support `MPI_THREAD_MULTIPLE`.
    pub fn initialize() -> Result<Self, Error> {
        let again = || Error::new(ErrorKind::AlreadyExists, "MPI has already been initialised in this process");
        let (universe, _) = mpi::initialize_with_threading(Threading::Multiple).ok_or_else(again)?;
        Self::checked(Some(universe))
    }

    /// Uses an MPI that the application has initialised, and will finalise.
    ///
    /// # Errors
    ///
    /// If it was not initialised with `MPI_THREAD_MULTIPLE`.
    ///
    /// # Safety
    ///
    /// MPI stays initialised until this and every runner that uses it have been dropped.
    pub unsafe fn attach() -> Result<Self, Error> {
        Self::checked(None)
    }

    fn checked(universe: Option<Universe>) -> Result<Self, Error> {
        if mpi::environment::threading_support() != Threading::Multiple {
            return Err(Error::new(ErrorKind::Unavailable, "collectives need an MPI with MPI_THREAD_MULTIPLE"));
        }
        Ok(Self { universe, users: Arc::default() })
    }

    /// This process's rank in the job.
    pub fn rank(&self) -> usize {
        SimpleCommunicator::world().rank() as usize
    }

    /// The number of processes in the job.
    pub fn size(&self) -> usize {
        SimpleCommunicator::world().size() as usize
    }

    /// A communicator for one runner. Every rank must call this, and it waits until they have.
    ///
    /// A failed run poisons it, on every rank: go on with a new communicator and a new runner. A rank that fails tells
    /// the others at once. One that dies or never arrives is noticed only by a run's deadline, so give runs one.
    ///
    /// # Errors
    ///
    /// If MPI cannot make another communicator.
    pub fn communicator(&self) -> Result<impl Communicator + use<>, Error> {
        let world = SimpleCommunicator::world();
        let mut raw = world.as_raw();
        // SAFETY: MPI is initialised while `self` exists, and the second call gets the handle that the first has made.
        let code = unsafe {
            match ffi::MPI_Comm_dup(world.as_raw(), &raw mut raw) {
                0 => ffi::MPI_Comm_set_errhandler(raw, ffi::RSMPI_ERRORS_RETURN),
                code => code,
            }
        };
        check("MPI_Comm_dup", code)?;
        let (rank, size, poisoned) = (world.rank(), world.size(), AtomicBool::new(false));
        Ok(Connector(Arc::new(Link { raw, rank, size, poisoned, _user: self.users.clone() })))
    }
}

impl Drop for Mpi {
    fn drop(&mut self) {
        if Arc::get_mut(&mut self.users).is_none() {
            mem::forget(self.universe.take());
        }
    }
}

impl fmt::Debug for Mpi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mpi(rank {} of {})", self.rank(), self.size())
    }
}

fn check(call: &str, code: c_int) -> Result<(), RunError> {
    if code == 0 { Ok(()) } else { Err(RunError::formatted(format_args!("{call} failed with error {code}"))) }
}

/// A copy of the world communicator, whose messages no other runner sees. While it exists MPI is not finalised.
struct Link {
    raw: ffi::MPI_Comm,
    rank: c_int,
    size: c_int,
    /// Set between runs only, so relaxed accesses are enough.
    poisoned: AtomicBool,
    _user: Arc<()>,
}

// SAFETY: with `MPI_THREAD_MULTIPLE`, any thread may use a communicator at any time.
unsafe impl Send for Link {}
// SAFETY: as above.
unsafe impl Sync for Link {}

impl Link {
    fn poison(&self) {
        if self.poisoned.swap(true, Ordering::Relaxed) {
            return;
        }
        for peer in (0..self.size).filter(|&peer| peer != self.rank) {
            // SAFETY: the message is empty, so it needs no buffer, and a freed send still goes out.
            unsafe {
                let (mut request, nothing) = (ffi::RSMPI_REQUEST_NULL, ptr::dangling());
                if ffi::MPI_Isend(nothing, 0, ffi::RSMPI_UINT8_T, peer, FAILURE_TAG, self.raw, &raw mut request) == 0 {
                    ffi::MPI_Request_free(&raw mut request);
                }
            }
        }
    }

    /// Fails if another rank has sent notice of a failure.
    fn check_peers(&self) -> Result<(), RunError> {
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

impl Drop for Link {
    fn drop(&mut self) {
        // Messages may still be on their way to a poisoned communicator, and must not reach one that reuses its id.
        if !*self.poisoned.get_mut() {
            // SAFETY: the handle is ours, and nothing uses it after this.
            unsafe { ffi::MPI_Comm_free(&raw mut self.raw) };
        }
    }
}

struct Connector(Arc<Link>);

impl Communicator for Connector {
    fn local_devices(&self, assignment: &DeviceAssignment) -> Result<Vec<u32>, Error> {
        let (devices, size) = (assignment.devices(), self.0.size as u32);
        if devices.len() != size as usize {
            return Err(Error::argument(format!(
                "the program has {} devices, but the MPI job has {size} ranks",
                devices.len()
            )));
        }
        match devices.iter().find(|&&id| id >= size) {
            Some(id) => {
                Err(Error::argument(format!("the assignment has device {id}, but the MPI job has no such rank")))
            }
            None => Ok(vec![self.0.rank as u32]),
        }
    }

    fn connect(&self, route: &Route) -> Result<Box<dyn Exchange>, Error> {
        let tag = c_int::try_from(route.id()).ok().filter(|&id| id < MAX_TAG).map(|id| FAILURE_TAG + 1 + id);
        let tag =
            tag.ok_or_else(|| Error::thunk(format!("MPI carries at most {} collectives a program", MAX_TAG / 2)))?;
        if route.sends().iter().chain(route.receives()).any(|transfer| c_int::try_from(transfer.bytes().len()).is_err())
        {
            return Err(Error::thunk("MPI cannot carry 2 GiB or more in one message"));
        }
        let staging = |transfer: &Transfer| {
            Bytes::zeroed(if transfer.rank() == route.rank() { 0 } else { transfer.bytes().len() })
        };
        Ok(Box::new(Messages {
            link: self.0.clone(),
            tag,
            outgoing: Bytes::zeroed(route.offered())?,
            incoming: route.receives().iter().map(staging).collect::<Result<_, _>>()?,
            requests: Vec::with_capacity(route.sends().len() + route.receives().len()),
            route: route.clone(),
        }))
    }
}

struct Messages {
    link: Arc<Link>,
    route: Route,
    tag: c_int,
    outgoing: Bytes,
    /// For each transfer that is received. The rank's own stays in `outgoing`.
    incoming: Vec<Bytes>,
    /// Those of the round that is under way. While there are any, the buffers are MPI's.
    requests: Vec<ffi::MPI_Request>,
}

// SAFETY: with `MPI_THREAD_MULTIPLE`, a request may be completed by any one thread.
unsafe impl Send for Messages {}

impl Exchange for Messages {
    fn start(&mut self, offered: &[u8]) -> Result<(), RunError> {
        if self.link.poisoned.load(Ordering::Relaxed) || !self.requests.is_empty() {
            return Err(RunError::new("an earlier run failed, which poisons an MPI communicator: make a new runner"));
        }
        self.outgoing.copy_from_slice(offered);
        let Self { link, route, tag, outgoing, incoming, requests } = self;
        let peer =
            |transfer: &Transfer| (transfer.rank() != route.rank()).then(|| route.group()[transfer.rank()] as c_int);
        // SAFETY: each buffer is on the heap, and is neither touched nor freed while its request is in the list.
        unsafe {
            let (byte, mut request) = (ffi::RSMPI_UINT8_T, ffi::RSMPI_REQUEST_NULL);
            for (peer, buffer) in
                route.receives().iter().zip(incoming).filter_map(|(transfer, buffer)| Some((peer(transfer)?, buffer)))
            {
                let (start, len) = (buffer.as_mut_ptr().cast(), buffer.len() as c_int);
                check("MPI_Irecv", ffi::MPI_Irecv(start, len, byte, peer, *tag, link.raw, &raw mut request))?;
                requests.push(request);
            }
            for (peer, bytes) in
                route.sends().iter().filter_map(|transfer| Some((peer(transfer)?, &outgoing[transfer.bytes()])))
            {
                let (start, len) = (bytes.as_ptr().cast(), bytes.len() as c_int);
                check("MPI_Isend", ffi::MPI_Isend(start, len, byte, peer, *tag, link.raw, &raw mut request))?;
                requests.push(request);
            }
        }
        Ok(())
    }

    fn advance(&mut self, _: &ThunkContext<'_>) -> Result<Step, RunError> {
        let (mut done, count) = (0, self.requests.len() as c_int);
        // SAFETY: the list holds this many live requests.
        check("MPI_Testall", unsafe {
            ffi::MPI_Testall(count, self.requests.as_mut_ptr(), &raw mut done, ffi::RSMPI_STATUSES_IGNORE)
        })?;
        if done == 0 {
            return self.link.check_peers().map(|()| Step::Poll);
        }
        self.requests.clear();
        Ok(Step::Done)
    }

    fn received(&self, index: usize) -> &[u8] {
        assert!(self.requests.is_empty(), "a round's bytes were asked for before it was done");
        match &self.route.receives()[index] {
            transfer if transfer.rank() == self.route.rank() => &self.outgoing[transfer.bytes()],
            _ => &self.incoming[index],
        }
    }

    fn abandon(&mut self) {
        self.link.poison();
    }
}

impl Drop for Messages {
    fn drop(&mut self) {
        if !self.requests.is_empty() {
            // MPI may still read or write these, at any time.
            mem::forget((mem::take(&mut self.outgoing), mem::take(&mut self.incoming)));
        }
    }
}
