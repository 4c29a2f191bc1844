//! What a handler can ask about its call: `XLA_FFI_InvokeContext`.

use std::ffi::{c_int, c_void};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::abi::Deleter;
use super::error::{Code, HandlerError};
use super::tasks::Tasks;
use super::{Stage, TypeId, UserData};

/// An object that a stage has left for the later ones.
struct State {
    type_id: TypeId,
    object: *mut c_void,
    deleter: Deleter,
}

// SAFETY: XLA also uses and destroys a state on any thread, so a handler has to allow that.
unsafe impl Send for State {}
// SAFETY: as above.
unsafe impl Sync for State {}

impl Drop for State {
    fn drop(&mut self) {
        // SAFETY: the object was given to us with this type, and no call that could use it is left.
        unsafe { (self.deleter)(self.object) }
    }
}

/// The part of a context that is the same for every run of a call site.
pub(super) struct Lasting {
    minor_version: c_int,
    user_data: Vec<UserData>,
    instantiated: OnceLock<State>,
}

impl Lasting {
    pub(super) fn new(minor_version: c_int, user_data: &[UserData]) -> Arc<Self> {
        Arc::new(Self { minor_version, user_data: user_data.to_vec(), instantiated: OnceLock::new() })
    }
}

pub(super) struct Context {
    lasting: Arc<Lasting>,
    /// Those of [`Stage::Prepare`] and [`Stage::Initialize`].
    passing: [OnceLock<State>; 2],
    run_id: AtomicU64,
    pub ordinal: usize,
    pub threads: usize,
    pub tasks: Tasks,
}

impl Context {
    pub(super) fn new(lasting: Arc<Lasting>, ordinal: usize, threads: usize) -> Self {
        let (passing, run_id, tasks) = Default::default();
        Self { lasting, passing, run_id, ordinal, threads, tasks }
    }

    pub(super) fn minor_version(&self) -> c_int {
        self.lasting.minor_version
    }

    pub(super) fn run_id(&self) -> u64 {
        self.run_id.load(Relaxed)
    }

    pub(super) fn begin(&self, run_id: u64) {
        self.run_id.store(run_id, Relaxed);
    }

    /// Destroys the states that last for one call.
    pub(super) fn finish(&mut self) {
        self.passing = Default::default();
    }

    pub(super) fn user_data(&self, type_id: TypeId) -> Result<NonNull<c_void>, Box<HandlerError>> {
        let found = self.lasting.user_data.iter().rfind(|entry| entry.type_id == type_id);
        let missing = || HandlerError::new(Code::NotFound, format_args!("no user data of this type has been set"));
        found.map(|entry| entry.data).ok_or_else(missing)
    }

    fn slot(&self, stage: c_int) -> Result<&OnceLock<State>, Box<HandlerError>> {
        match Stage::ALL.get(stage as usize) {
            Some(Stage::Instantiate) => Ok(&self.lasting.instantiated),
            Some(Stage::Prepare) => Ok(&self.passing[0]),
            Some(Stage::Initialize) => Ok(&self.passing[1]),
            _ => Err(HandlerError::new(Code::InvalidArgument, format_args!("stage {stage} has no state"))),
        }
    }

    /// # Safety
    ///
    /// `object` is of this type, and is given up. `deleter`, which only old handlers pass, destroys it.
    pub(super) unsafe fn set_state(
        &self,
        stage: c_int,
        type_id: TypeId,
        object: *mut c_void,
        deleter: Option<Deleter>,
    ) -> Result<(), Box<HandlerError>> {
        let refusal = |why| HandlerError::new(Code::FailedPrecondition, format_args!("{why}"));
        // An id of 0 has not been registered, and the handler would assert that it has.
        let deleter = deleter.filter(|_| type_id.0 != 0).or_else(|| type_id.deleter());
        let deleter = deleter.ok_or_else(|| refusal("the state's type must be registered, with its type info"))?;
        let state = State { type_id, object, deleter };
        self.slot(stage)?.set(state).map_err(|_| refusal("the stage has set its state already"))
    }

    pub(super) fn state(&self, stage: c_int, type_id: TypeId) -> Result<*mut c_void, Box<HandlerError>> {
        match self.slot(stage)?.get() {
            Some(state) if state.type_id == type_id => Ok(state.object),
            Some(_) => Err(HandlerError::new(Code::InvalidArgument, format_args!("the state is of another type"))),
            None => {
                let name = Stage::NAMES[stage as usize];
                Err(HandlerError::new(Code::NotFound, format_args!("no function for the stage `{name}` has set one")))
            }
        }
    }
}
