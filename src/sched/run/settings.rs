//! What the threads of a run are told about it.

use super::FirstError;
use super::recorder::Recorder;
use crate::sched::RunOptions;
use crate::sched::policy::constants::PROGRAM_SURPRISE_NS;
use crate::sched::roles::Admission;
use crate::sync::Instant;

/// What stays the same for the length of a run, and where the run leaves its error and its trace.
pub(crate) struct Settings {
    pub(crate) options: RunOptions,
    pub(crate) id: u64,
    /// The most threads that may work on it at once.
    pub(crate) limit: usize,
    /// Whether nodes and loops are timed, to learn their costs and to react when they are heavier than forecast.
    pub(crate) is_timed: bool,
    /// Whether the nodes are compiled code, whose hints are only first guesses and whose time seldom varies.
    pub(crate) is_program: bool,
    /// The reading of the policies' clock until which small pieces are not shared, or zero.
    pub(crate) holds_back_until: u64,
    pub(crate) admission: Admission,
    /// The deadline, unless it is only reported.
    pub(crate) deadline: Option<Instant>,
    /// Whether anybody can cancel it.
    pub(crate) is_cancellable: bool,
    /// Whether nobody is waiting for it, so that a worker must be woken for any work at all.
    pub(crate) is_detached: bool,
    pub(crate) recorder: Option<Recorder>,
    pub(crate) error: FirstError,
}

impl Settings {
    /// Whether a node or a loop that took `time`, against its forecast, is reason to call for help.
    #[inline]
    pub(crate) fn reacts_to(&self, time: u64) -> bool {
        !self.is_program || time >= PROGRAM_SURPRISE_NS
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            options: RunOptions::default(),
            id: 0,
            limit: 1,
            is_timed: false,
            is_program: false,
            holds_back_until: 0,
            admission: Admission::seats_below(1),
            deadline: None,
            is_cancellable: false,
            is_detached: false,
            recorder: None,
            error: FirstError::default(),
        }
    }
}
