//! Collectives between processes, over MPI's non-blocking sends and receives.
//!
//! MPI cannot withdraw a message, so every transfer goes through staging buffers that outlive a failed run. After a
//! failure the ranks are out of step: the communicator is poisoned, and a notice tells the others to stop waiting.

mod closing;
mod exchange;
mod private_comm;

use std::ffi::c_int;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, mem};

use mpi::environment::{Threading, Universe};
use mpi::topology::{Communicator as _, SimpleCommunicator};

use self::closing::ClosingList;
use self::exchange::Messages;
use self::private_comm::PrivateComm;
use super::{Communicator, Exchange, Route};
use crate::sched::RunError;
use crate::sync::{Mutex, lock};
use crate::thunk::DeviceAssignment;
use crate::{Error, ErrorKind};

/// The tag of the empty message that says that a rank has failed. Rounds have the tags after it.
const FAILURE_TAG: c_int = 0;

/// The tag of the empty message that a rank sends last on a communicator. It is the largest that every MPI accepts.
const CLOSED_TAG: c_int = 32_767;

/// This process's part in an MPI job. Each rank runs the one device whose global id is that rank.
///
/// Dropping it finalises MPI, which waits for the other ranks, so drop it on the thread that made it and after every
/// runner. If a runner is still alive then, MPI is left as it is.
pub struct Mpi {
    universe: Option<Universe>,
    /// Has one more owner for each communicator that is still in use.
    closing: Arc<ClosingList>,
    /// Held while the world communicator is copied, which MPI allows only one thread to do at a time.
    copying: Mutex<()>,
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
        Ok(Self { universe, closing: Arc::default(), copying: Mutex::default() })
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
        let _copying = lock(&self.copying);
        let comm = PrivateComm::new(&self.closing)?;
        self.closing.advance();
        Ok(Connector(Arc::new(comm)))
    }
}

impl Drop for Mpi {
    fn drop(&mut self) {
        if Arc::get_mut(&mut self.closing).is_none() {
            mem::forget(self.universe.take());
        }
        // Finalising waits for the other ranks anyway, and must find no message under way.
        while !self.closing.advance() && self.universe.is_some() {
            std::thread::sleep(Duration::from_micros(100));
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

struct Connector(Arc<PrivateComm>);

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
        Ok(Box::new(Messages::new(&self.0, route)?))
    }
}
