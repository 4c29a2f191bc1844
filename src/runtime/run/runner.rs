//! The mutable side of a program: its memory, and the state of its thunks and its scheduler.

use std::fmt;
use std::sync::Arc;

use super::arena::Placement;
use super::nodes::NodeTable;
use super::ports::{Ports, PortsBuilder};
use super::swap::StateInputs;
use crate::diagnostic::PortProblem;
use crate::runtime::{Binding, Executable, InputKey, Key, OutputKey, RunnerOptions, Signature, ThunkProfile};
use crate::sched::{
    Parent, Pool, RunError, RunErrorKind, RunFuture, RunState, Startable, Trace, Workload, run_controls,
};
use crate::tensor::{ALIGNMENT, AllocationKind, Element, Tensor};
use crate::thunk::{Device, Infeed, LaunchContext, Outfeed};
use crate::{Error, ErrorKind};

/// Runs an [`Executable`], one run at a time. Everything that a run needs was allocated when the runner was made.
///
/// Inputs start as zeros, and keep their values from run to run. A donated input is replaced by its output,
/// unless the run fails.
pub struct Runner {
    pub(in crate::runtime) state: RunState,
    pub(super) ports: Ports,
    pub(super) table: Arc<NodeTable>,
    pub(super) state_inputs: StateInputs,
}

impl Runner {
    pub(in crate::runtime) fn new(executable: &Executable, pool: &Pool, options: RunnerOptions) -> Result<Self, Error> {
        let linked = &*executable.0;
        let RunnerOptions { assignment, communicator, context, feed_depth, lazy_ports, loses_donated, random_stream } =
            options;
        let launch = LaunchContext::new(linked.devices, pool, assignment, communicator, context)?;
        let devices = launch.local_devices(&linked.flattened.thunks, feed_depth, random_stream)?;

        let Placement { arenas, scratch, bases, donated, backups } =
            Placement::new(linked, devices.len(), pool.participants(), lazy_ports, !loses_donated)?;
        let mut ports = PortsBuilder::new(linked, &bases, donated, backups);
        let workload = Workload {
            only_computes: linked.only_computes,
            is_steady: linked.is_steady,
            has_peers: executable.device_count() > 1,
        };
        let state = RunState::new(linked.flattened.schedule(devices.len())?, pool, workload);
        let table = NodeTable::new(executable, devices, arenas, scratch, |device, slice, slot| {
            // An empty slice may name any allocation. Nothing is read through its address, which is only aligned.
            let Some(&base) = bases[device].get(slice.allocation()).filter(|_| slice.size() != 0) else {
                return std::ptr::without_provenance_mut(ALIGNMENT);
            };
            ports.note(slice.allocation(), base, slice.offset(), slot);
            base.wrapping_add(slice.offset())
        })?;
        let mut ports = ports.finish();
        linked.slides.iter().try_for_each(|slide| ports.let_slide(&table, slide))?;
        let state_inputs = StateInputs::new((0..linked.inputs.len()).map(|input| ports.is_state(input)));
        let mut runner = Self { state, ports, table: Arc::new(table), state_inputs };
        for (input, port) in linked.signature.inputs.iter().enumerate() {
            if let Some(output) = port.fed_by {
                runner.feed_back(output, input)?;
            }
        }
        Ok(runner)
    }

    /// The program that this runs.
    pub fn executable(&self) -> &Executable {
        &self.table.executable
    }

    #[inline]
    pub(in crate::runtime) fn signature(&self) -> &Signature {
        &self.table.executable.0.signature
    }

    /// Runs the program on the runner's inputs. The calling thread takes part, and returns when all have finished.
    ///
    /// # Errors
    ///
    /// If a thunk fails, the run is cancelled or misses its deadline, or a donated input has not been set since it
    /// was lost. The outputs cannot be read then, the inputs are as they were, and the runner can be used again.
    #[inline]
    pub fn run(&mut self) -> Result<(), RunError> {
        self.ports.prepare(&self.table).map_err(|input| self.refuse(input))?;
        self.run_prepared(None)
    }

    /// Runs the program inside a task or a thunk, under the cancel, the deadline and the worker limit of its run.
    ///
    /// # Errors
    ///
    /// As for [`Self::run`].
    pub fn run_within(&mut self, parent: Parent<'_>) -> Result<(), RunError> {
        self.ports.prepare(&self.table).map_err(|input| self.refuse(input))?;
        self.run_prepared(Some(parent))
    }

    #[inline]
    pub(super) fn run_prepared(&mut self, parent: Option<Parent<'_>>) -> Result<(), RunError> {
        let result = match parent {
            None => self.state.run(&*self.table),
            Some(parent) => self.state.run_within(&*self.table, parent),
        };
        self.conclude(&result);
        result
    }

    /// Ends a run before it begins, because this donated input has been lost.
    #[cold]
    pub(in crate::runtime) fn refuse(&mut self, input: usize) -> RunError {
        self.state.refuse();
        let error =
            RunError::formatted(format_args!("argument {input} was donated to an earlier run and must be set again"));
        error.with_kind(RunErrorKind::Invalid)
    }

    /// Follows every run, once it is over.
    #[inline]
    pub(super) fn conclude(&mut self, result: &Result<(), RunError>) {
        self.ports.conclude(&self.table, result.is_ok());
        match result {
            Ok(()) => self.table.commit(),
            // SAFETY: the run is over, and `&mut self` keeps other threads out.
            Err(error) => unsafe { self.table.recover(error) },
        }
    }

    /// Starts a run that an async task awaits. The future gives the runner back, and cancels the run if it is dropped.
    pub fn start(mut self) -> RunFuture<Self> {
        match self.ports.prepare(&self.table) {
            Ok(()) => self.state.start(&self.table),
            Err(input) => {
                let error = self.refuse(input);
                self.state.start_refused(error);
            }
        }
        RunFuture::new(self)
    }

    /// Begins a run on the caller's own slices, with no copy.
    #[inline]
    pub fn bind(&mut self) -> Binding<'_> {
        Binding::new(self)
    }

    /// The elements of an input. Predicates are viewed as `u8`.
    ///
    /// # Errors
    ///
    /// If there is no such input, its elements are not `T`, or it was donated and has been lost.
    pub fn input<T: Element>(&self, key: impl InputKey<T>) -> Result<&[T], Error> {
        self.input_at(self.signature().typed_input(key)?).map(bytemuck::cast_slice)
    }

    /// The bytes of an input.
    ///
    /// # Errors
    ///
    /// If there is no such input, or it was donated and has been lost.
    pub fn input_bytes<'a>(&self, key: impl Into<Key<'a>>) -> Result<&[u8], Error> {
        self.input_at(self.signature().input_index(key)?)
    }

    fn input_at(&self, index: usize) -> Result<&[u8], Error> {
        let linked = &self.table.executable.0;
        match (
            self.ports.input(index, &linked.signature.inputs[index])?,
            linked.allocations[linked.inputs[index]].kind(),
        ) {
            (None, AllocationKind::Constant(value)) => Ok(value.bytes()),
            (bytes, _) => Ok(bytes.unwrap_or_default()),
        }
    }

    /// The elements of an input, to be set.
    ///
    /// # Errors
    ///
    /// If there is no such input, its elements are not `T`, or it is frozen.
    #[inline]
    pub fn input_mut<T: Element>(&mut self, key: impl InputKey<T>) -> Result<&mut [T], Error> {
        self.input_bytes_mut(self.signature().typed_input(key)?).map(bytemuck::cast_slice_mut)
    }

    /// The bytes of an input, to be set.
    ///
    /// # Errors
    ///
    /// If there is no such input, or it is frozen.
    #[inline]
    pub fn input_bytes_mut<'a>(&mut self, key: impl Into<Key<'a>>) -> Result<&mut [u8], Error> {
        let signature = &self.table.executable.0.signature;
        let index = signature.input_index(key)?;
        self.ports.input_mut(index, &signature.inputs[index])
    }

    /// Copies a tensor into an input. A frozen input accepts only the value that it has.
    ///
    /// # Errors
    ///
    /// If there is no such input, or the tensor does not fit it.
    pub fn set_input<'a>(&mut self, key: impl Into<Key<'a>>, value: &Tensor) -> Result<(), Error> {
        let index = self.signature().input_index(key)?;
        self.check_value(index, value)?;
        self.store_value(index, value)
    }

    /// Copies a tensor into each input. If one does not fit, none is changed.
    ///
    /// # Errors
    ///
    /// If there are too few or too many, or one does not fit.
    pub fn set_inputs(&mut self, values: &[Tensor]) -> Result<(), Error> {
        self.signature().check_input_count(values.len())?;
        values.iter().enumerate().try_for_each(|(index, value)| self.check_value(index, value))?;
        values.iter().enumerate().try_for_each(|(index, value)| self.store_value(index, value))
    }

    fn check_value(&self, index: usize, value: &Tensor) -> Result<(), Error> {
        let port = &self.signature().inputs[index];
        self.signature().check_input(index, value.shape())?;
        if port.frozen && self.input_at(index)? != value.bytes() {
            return Err(port.error(PortProblem::Misuse("is frozen to another value")));
        }
        Ok(())
    }

    fn store_value(&mut self, index: usize, value: &Tensor) -> Result<(), Error> {
        if !self.signature().inputs[index].frozen {
            self.input_bytes_mut(index)?.copy_from_slice(value.bytes());
        }
        Ok(())
    }

    /// The elements of an output of the last run, on the first local device. Predicates are viewed as `u8`.
    ///
    /// # Errors
    ///
    /// If there is no such output, its elements are not `T`, or the last run failed or wrote it to a caller's slice.
    #[inline]
    pub fn output<T: Element>(&self, key: impl OutputKey<T>) -> Result<&[T], Error> {
        self.output_bytes(self.signature().typed_output(key)?).map(bytemuck::cast_slice)
    }

    /// The bytes of an output of the last run.
    ///
    /// # Errors
    ///
    /// As for [`Self::output`].
    #[inline]
    pub fn output_bytes<'a>(&self, key: impl Into<Key<'a>>) -> Result<&[u8], Error> {
        let index = self.signature().output_index(key)?;
        self.ports.output(index, &self.signature().outputs[index])
    }

    /// A copy of an output of the last run.
    ///
    /// # Errors
    ///
    /// As for [`Self::output`], or if memory runs out.
    pub fn output_tensor<'a>(&self, key: impl Into<Key<'a>>) -> Result<Tensor, Error> {
        let index = self.signature().output_index(key)?;
        Ok(Tensor::from_bytes(self.signature().outputs[index].shape().clone(), self.output_bytes(index)?)?)
    }

    /// The elements of an output on the local device with this ordinal.
    ///
    /// # Errors
    ///
    /// As for [`Self::output`], or if there is no such device.
    pub fn output_on<T: Element>(&self, device: usize, key: impl OutputKey<T>) -> Result<&[T], Error> {
        self.output_bytes_on(device, self.signature().typed_output(key)?).map(bytemuck::cast_slice)
    }

    /// The bytes of an output on the local device with this ordinal.
    ///
    /// # Errors
    ///
    /// As for [`Self::output_on`].
    pub fn output_bytes_on<'a>(&self, device: usize, key: impl Into<Key<'a>>) -> Result<&[u8], Error> {
        let index = self.signature().output_index(key)?;
        match self.device(device)?.ordinal().checked_sub(1) {
            None => self.output_bytes(index),
            Some(other) => self.ports.output_copy(other, index, &self.signature().outputs[index]),
        }
    }

    /// From the next run on, makes an output the value of an input after each good run, with no copy. After a failed
    /// run the input is as it was. That holds without [`RunnerOptions::keep_donated`] too, for one copy a run. The
    /// keys may name [whole trees](Signature::feeds).
    ///
    /// # Errors
    ///
    /// If the shapes differ, the input is frozen, or either is already part of another feed.
    pub fn feed_back<'a>(&mut self, output: impl Into<Key<'a>>, input: impl Into<Key<'a>>) -> Result<(), Error> {
        let signature = &self.table.executable.0.signature;
        let feeds = signature.feeds(output, input)?;
        feeds
            .iter()
            .try_for_each(|&(output, input)| signature.check_input(input, signature.outputs[output].shape()))?;
        for (output, input) in feeds {
            self.ports.feed_back(
                &self.table,
                (output, &signature.outputs[output]),
                (input, &signature.inputs[input]),
            )?;
            self.state_inputs.insert(input);
        }
        Ok(())
    }

    /// The devices of the launch that are in this process, by ordinal.
    pub fn devices(&self) -> &[Device] {
        &self.table.devices
    }

    fn device(&self, ordinal: usize) -> Result<&Device, Error> {
        let count = self.devices().len();
        let missing =
            || Error::new(ErrorKind::NotFound, format!("there is no local device {ordinal}: the runner has {count}"));
        self.devices().get(ordinal).ok_or_else(missing)
    }

    /// The host's end of a local device's infeed queue.
    ///
    /// # Errors
    ///
    /// If there is no such device, the program has no infeed, or an earlier handle still exists.
    pub fn infeed(&mut self, device: usize) -> Result<Infeed, Error> {
        Infeed::connect(self.device(device)?)
    }

    /// The host's end of a local device's outfeed queue.
    ///
    /// # Errors
    ///
    /// If there is no such device, the program has no outfeed, or an earlier handle still exists.
    pub fn outfeed(&mut self, device: usize) -> Result<Outfeed, Error> {
        Outfeed::connect(self.device(device)?)
    }

    run_controls!(state);

    /// Stops recording, and returns what was recorded. Each thunk is named with its kind, module and device.
    pub fn finish_trace(&mut self) -> Trace {
        self.state.finish_trace(&|node| self.table.describe(node as usize))
    }

    /// Starts or stops timing each thunk, and forgets earlier times. It adds two readings of the clock to each thunk.
    pub fn set_profiling(&mut self, on: bool) {
        self.table.timers.restart(on);
    }

    /// The time of every thunk since profiling was started, in program order. It is empty while profiling is off.
    pub fn profile(&self) -> Vec<ThunkProfile> {
        ThunkProfile::all(&self.table)
    }
}

impl Startable for Runner {
    fn run_state(&mut self) -> &mut RunState {
        &mut self.state
    }

    fn on_finish(&mut self, result: Result<(), RunError>) -> Result<(), RunError> {
        self.conclude(&result);
        result
    }
}

/// A run that was abandoned is not concluded, but the other processes of its launch must still hear of it.
impl Drop for Runner {
    fn drop(&mut self) {
        if self.ports.is_in_run() {
            self.state.abandon();
            self.conclude(&Err(RunError::new("the run was dropped").with_kind(RunErrorKind::Cancelled)));
        }
    }
}

impl fmt::Debug for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runner").field("executable", self.executable()).finish_non_exhaustive()
    }
}
