//! One run on the caller's own slices.

use crate::Error;
use crate::diagnostic::PortProblem;
use crate::runtime::{InputKey, Key, OutputKey, Port, Runner};
use crate::sched::{Parent, RunError};
use crate::tensor::Element;

/// Lends slices to a runner for one run. Inputs and outputs that are given none use the runner's own memory.
///
/// A slice is copied after all if its port is fed back, if it stands for one side only of a donated pair, or if it is
/// less aligned than a kernel needs. An input that was copied replaces the runner's own value.
#[derive(Debug)]
#[must_use = "nothing happens until `run` is called"]
pub struct Binding<'a> {
    runner: &'a mut Runner,
}

impl<'a> Binding<'a> {
    #[inline]
    pub(super) fn new(runner: &'a mut Runner) -> Self {
        runner.ports.start_lending();
        Self { runner }
    }

    /// Reads an input from `elements`.
    ///
    /// # Errors
    ///
    /// If there is no such input, it is frozen, or the type or the length differs.
    #[inline]
    pub fn input<T: Element>(self, key: impl InputKey<T>, elements: &'a [T]) -> Result<Self, Error> {
        let index = self.runner.signature().typed_input(key).inspect_err(|_| self.runner.state.refuse())?;
        self.lend_input(index, bytemuck::cast_slice(elements), Unit::elements::<T>())
    }

    /// Writes an output to `elements`. If the run fails, they may be partly written.
    ///
    /// # Errors
    ///
    /// If there is no such output, or the type or the length differs.
    #[inline]
    pub fn output<T: Element>(self, key: impl OutputKey<T>, elements: &'a mut [T]) -> Result<Self, Error> {
        let index = self.runner.signature().typed_output(key).inspect_err(|_| self.runner.state.refuse())?;
        self.lend_output(index, bytemuck::cast_slice_mut(elements), Unit::elements::<T>())
    }

    /// Reads a donated input from `elements`, and replaces them with its output. If the run fails, they are as they
    /// were, unless the runner was told not to [keep them](crate::RunnerOptions::keep_donated).
    ///
    /// # Errors
    ///
    /// If there is no such input, it is not donated, or the type or the length differs.
    pub fn in_place<T: Element>(self, key: impl InputKey<T>, elements: &'a mut [T]) -> Result<Self, Error> {
        let index = self.runner.signature().typed_input(key).inspect_err(|_| self.runner.state.refuse())?;
        self.lend_in_place(index, bytemuck::cast_slice_mut(elements), Unit::elements::<T>())
    }

    /// Reads a donated input from bytes, and replaces them with its output.
    ///
    /// # Errors
    ///
    /// If there is no such input, it is not donated, or the length differs.
    pub fn in_place_bytes<'k>(self, key: impl Into<Key<'k>>, bytes: &'a mut [u8]) -> Result<Self, Error> {
        let index = self.runner.signature().input_index(key).inspect_err(|_| self.runner.state.refuse())?;
        self.lend_in_place(index, bytes, Unit::BYTES)
    }

    /// Reads an input from bytes.
    ///
    /// # Errors
    ///
    /// If there is no such input, it is frozen, or the length differs.
    pub fn input_bytes<'k>(self, key: impl Into<Key<'k>>, bytes: &'a [u8]) -> Result<Self, Error> {
        let index = self.runner.signature().input_index(key).inspect_err(|_| self.runner.state.refuse())?;
        self.lend_input(index, bytes, Unit::BYTES)
    }

    /// Writes an output to bytes.
    ///
    /// # Errors
    ///
    /// If there is no such output, or the length differs.
    pub fn output_bytes<'k>(self, key: impl Into<Key<'k>>, bytes: &'a mut [u8]) -> Result<Self, Error> {
        let index = self.runner.signature().output_index(key).inspect_err(|_| self.runner.state.refuse())?;
        self.lend_output(index, bytes, Unit::BYTES)
    }

    #[inline]
    fn lend_input(self, index: usize, bytes: &'a [u8], unit: Unit) -> Result<Self, Error> {
        let port = &self.runner.table.executable.0.signature.inputs[index];
        unit.check(port, bytes).inspect_err(|_| self.runner.state.refuse())?;
        self.runner.ports.lend_input(index, port, bytes).inspect_err(|_| self.runner.state.refuse())?;
        Ok(self)
    }

    #[inline]
    fn lend_output(self, index: usize, bytes: &'a mut [u8], unit: Unit) -> Result<Self, Error> {
        unit.check(&self.runner.signature().outputs[index], bytes).inspect_err(|_| self.runner.state.refuse())?;
        self.runner.ports.lend_output(index, bytes);
        Ok(self)
    }

    fn lend_in_place(self, index: usize, bytes: &'a mut [u8], unit: Unit) -> Result<Self, Error> {
        let port = &self.runner.table.executable.0.signature.inputs[index];
        unit.check(port, bytes).inspect_err(|_| self.runner.state.refuse())?;
        self.runner.ports.lend_in_place(index, port, bytes).inspect_err(|_| self.runner.state.refuse())?;
        Ok(self)
    }

    /// Runs the program.
    ///
    /// # Errors
    ///
    /// As for [`Runner::run`].
    #[inline]
    pub fn run(self) -> Result<(), RunError> {
        self.finish(None)
    }

    /// Runs the program inside a task or a thunk.
    ///
    /// # Errors
    ///
    /// As for [`Runner::run`].
    pub fn run_within(self, parent: Parent<'_>) -> Result<(), RunError> {
        self.finish(Some(parent))
    }

    #[inline]
    fn finish(self, parent: Option<Parent<'_>>) -> Result<(), RunError> {
        // SAFETY: every loan since `new` is borrowed for `'a`, which outlasts this call, and a run never returns or
        // unwinds while a thunk holds a view.
        unsafe { self.runner.ports.prepare_loans(&self.runner.table) }.map_err(|input| self.runner.refuse(input))?;
        self.runner.run_prepared(parent)
    }
}

/// What a wrong length is counted in.
#[derive(Clone, Copy)]
struct Unit {
    name: &'static str,
    size: usize,
}

impl Unit {
    const BYTES: Self = Self { name: "bytes", size: 1 };

    fn elements<T>() -> Self {
        Self { name: "elements", size: size_of::<T>() }
    }

    #[inline]
    fn check(self, port: &Port, bytes: &[u8]) -> Result<(), Error> {
        let (expected, found) = (port.byte_len, bytes.len());
        if found != expected {
            return Err(port.error(PortProblem::Length {
                unit: self.name,
                expected: expected / self.size,
                found: found / self.size,
            }));
        }
        Ok(())
    }
}
