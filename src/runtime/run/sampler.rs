//! Shares out the time of each region among its steps, by looking now and then at which is running.

#![forbid(unsafe_code)]

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{fmt, io};

use rustc_hash::FxHashMap;

use crate::codegen::Marks;
use crate::runtime::{Executable, ThunkProfile};
use crate::thunk::{Code, SequencedThunk, ThunkInfo};

/// A look takes some microseconds from whichever thread has the core, so this costs a run a few percent.
const PERIOD: Duration = Duration::from_micros(150);

/// How often each step was seen running, by the address of its region's marks.
type Counts = FxHashMap<usize, Vec<u64>>;

/// A thread that samples an executable that was compiled to [mark its steps](crate::CompileOptions::mark_steps). Only one
/// runner of that should run meanwhile. Dropping the sampler ends its thread.
pub struct Sampler {
    /// The thread ends when this is dropped.
    stop: mpsc::Sender<()>,
    thread: JoinHandle<Counts>,
}

fn marks_of(thunk: &SequencedThunk) -> Option<&Arc<Marks>> {
    if let Code::Region(region, _) = &**thunk.code()? { region.marks.as_ref() } else { None }
}

impl Sampler {
    /// Starts to sample.
    ///
    /// # Errors
    ///
    /// If no thread can be started.
    pub fn start(executable: &Executable) -> io::Result<Self> {
        let regions = executable.0.flattened.thunks.iter().filter_map(marks_of);
        let mut regions: Vec<_> = regions.map(|marks| (marks.clone(), vec![0; marks.steps.len()])).collect();
        let (stop, stopped) = mpsc::channel();
        let thread = thread::Builder::new().name("thunkrt-sampler".into()).spawn(move || {
            while stopped.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
                for (marks, counts) in &mut regions {
                    if let Some(step) = marks.sample() {
                        counts[step] += 1;
                    }
                }
            }
            regions.into_iter().map(|(marks, counts)| (Arc::as_ptr(&marks).addr(), counts)).collect()
        })?;
        Ok(Self { stop, thread })
    }

    /// Gives the time of each step, from a runner's [profile](crate::Runner::profile) of the same runs.
    ///
    /// A region's time goes to its steps as often as they were seen. If it was too short ever to be seen, it goes by their
    /// estimates. Any other thunk is one step.
    pub fn finish(self, profile: &[ThunkProfile]) -> Vec<(ThunkInfo, Duration)> {
        drop(self.stop);
        let (counts, mut steps) = (self.thread.join().unwrap_or_default(), Vec::new());
        for thunk in profile {
            let Some(marks) = marks_of(&thunk.thunk) else {
                steps.push((thunk.info().clone(), thunk.time()));
                continue;
            };
            let seen = counts.get(&Arc::as_ptr(marks).addr()).filter(|counts| counts.iter().any(|&count| count > 0));
            let weights =
                seen.cloned().unwrap_or_else(|| marks.steps.iter().map(|(_, estimate)| *estimate.max(&1)).collect());
            let total: f64 = weights.iter().map(|&weight| weight as f64).sum();
            for ((origin, _), weight) in marks.steps.iter().zip(weights).filter(|(_, weight)| *weight > 0) {
                let info = ThunkInfo::new(&origin.op).in_module(thunk.info().module(), thunk.info().module_id());
                steps.push((info.at(origin.place.clone()), thunk.time().mul_f64(weight as f64 / total)));
            }
        }
        steps
    }
}

impl fmt::Debug for Sampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sampler").finish_non_exhaustive()
    }
}
