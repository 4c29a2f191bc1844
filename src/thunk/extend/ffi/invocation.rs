//! A call site in one runner: its frame, and the running of it.

use std::ptr::{NonNull, null_mut};
use std::sync::{Arc, Mutex};

use super::context::Context;
use super::error::outcome;
use super::frame::Frame;
use super::future::{Pending, Suspension, failure};
use super::site::{Site, Source};
use super::staging::Staging;
use super::{Stage, abi};
use crate::Error;
use crate::sched::{Entry, NodeContext, RunError, Step};
use crate::tensor::Tensor;
use crate::thunk::internals::instance::DynThunk;
use crate::thunk::{Device, FailedRun, Instance, ThunkContext};

impl DynThunk for Site {
    fn instantiate(self: Arc<Self>, device: &Device) -> Result<Box<dyn Instance>, Error> {
        let staged = self.stagings.iter().map(Staging::allocate).collect::<Result<_, _>>()?;
        let context = Context::new(self.lasting.clone(), device.ordinal(), device.pool().participants());
        let suspension = Suspension::new(self.target.clone());
        let call = Box::new(Call { frame: self.frame(), context, staged, site: self });
        Ok(Box::new(Invocation { call: NonNull::from(Box::leak(call)), suspension, has_suspended: false }))
    }
}

/// All that a handler can reach, apart from the thunk's buffers.
struct Call {
    frame: Frame,
    context: Context,
    staged: Vec<Tensor>,
    site: Arc<Site>,
}

struct Invocation {
    /// It is owned, but is no box, because a handler's own threads use it while the thunk is suspended.
    call: NonNull<Call>,
    suspension: Arc<Suspension>,
    has_suspended: bool,
}

impl Invocation {
    /// A runner leaves a thunk alone while its handler is at work, but a thunk that wraps this one might not.
    fn idle_call(&mut self) -> Option<&mut Call> {
        if self.suspension.is_waiting() {
            return None;
        }
        // SAFETY: we own it, and no handler is using it.
        Some(unsafe { self.call.as_mut() })
    }
}

// SAFETY: it owns its call, every part of which can be sent.
unsafe impl Send for Invocation {}

impl Instance for Invocation {
    fn execute(&mut self, context: ThunkContext<'_>) -> Result<Step, RunError> {
        let is_resumed = std::mem::take(&mut self.has_suspended) && context.entry() == Entry::Completed;
        let call = self.idle_call().ok_or(RunError::new("its handler has not finished the previous call"))?;
        let addresses = context.addresses(&call.site.operands, &call.site.results)?;
        if !is_resumed {
            // SAFETY: these are the thunk's buffers, and even a run that stops keeps them until its handle completes.
            if let Some(pending) = unsafe { call.start(addresses, context.node) }? {
                self.has_suspended = true;
                pending.then(context.node.defer_unstoppable(), self.suspension.clone());
                return Ok(Step::Pending);
            }
        }
        for (staging, tensor) in call.site.stagings.iter().zip(&mut call.staged) {
            // SAFETY: the tensor is this staging's, and the buffer is the thunk's.
            unsafe { staging.write_back(tensor, addresses[staging.buffer]) };
        }
        call.context.finish();
        Ok(Step::Done)
    }

    fn recover(&mut self, _: &FailedRun<'_>) {
        if let Some(call) = self.idle_call() {
            call.context.finish();
        }
    }
}

impl Drop for Invocation {
    fn drop(&mut self) {
        if !self.suspension.is_waiting() {
            // SAFETY: it came from a box, and no handler is using it.
            drop(unsafe { Box::from_raw(self.call.as_ptr()) });
        }
    }
}

impl Call {
    /// Runs the stages, and returns the handler's future if it has not finished.
    ///
    /// # Safety
    ///
    /// `addresses` are those of the site's operands and results, which are the handler's until it has finished.
    unsafe fn start(&mut self, addresses: &[*mut u8], node: &NodeContext<'_>) -> Result<Option<Pending>, RunError> {
        let Self { frame, context, staged, site } = self;
        for (staging, tensor) in site.stagings.iter().zip(&mut *staged) {
            // SAFETY: the tensor is this staging's, and the caller vouches for the buffer.
            unsafe { staging.fill(tensor, addresses[staging.buffer]) };
        }
        for (address, source) in frame.addresses().zip(&site.sources) {
            *address = match *source {
                Source::Token => null_mut(),
                Source::Buffer(number) => addresses[number],
                Source::Staged(number) => staged[number].bytes_mut().as_mut_ptr(),
            };
        }
        context.begin(node.run_id());
        for stage in [Stage::Prepare, Stage::Initialize] {
            if let Some(function) = site.functions[stage as usize] {
                // SAFETY: the caller vouches for the addresses, and the site owns the attributes.
                unsafe { frame.call_and_wait(function, stage, context) }
                    .map_err(|error| failure(&site.target, &error))?;
            }
        }
        let Some(function) = site.functions[Stage::Execute as usize] else { return Ok(None) };
        // SAFETY: as above.
        match unsafe { execute(function, frame, context, site, node) }?.map(Pending::poll) {
            Some(Err(pending)) => Ok(Some(pending)),
            Some(Ok(status)) => outcome(status).map(|()| None).map_err(|error| failure(&site.target, &error)),
            None => Ok(None),
        }
    }
}

/// Calls a handler's last stage, with other threads standing by if it had tasks for them the last time.
///
/// # Safety
///
/// As for [`Frame::call`].
unsafe fn execute(
    function: abi::Handler,
    frame: &mut Frame,
    context: &Context,
    site: &Site,
    node: &NodeContext<'_>,
) -> Result<Option<Pending>, RunError> {
    let (tasks, work) = (&context.tasks, site.forecast.time());
    let mut call = || {
        // SAFETY: the conditions are the same.
        let result = unsafe { frame.call(function, Stage::Execute, context) };
        tasks.close();
        site.forecast.copy_from(&tasks.load);
        result.map_err(|error| failure(&site.target, &error))
    };
    if work == 0 || context.threads == 1 {
        tasks.open(None);
        return call();
    }
    tasks.open(Some(&site.forecast));
    // The first thread to come makes the call. Nobody waits for this mutex, which only says who that is.
    let first = Mutex::new((call, None));
    let shared = node.parallel_for(context.threads, work, |_, _| match first.try_lock().as_deref_mut() {
        Ok((call, result @ None)) => *result = Some(call()),
        Ok(_) => {}
        Err(_) => tasks.serve(work),
    });
    // A future must be waited for even if the run has stopped meanwhile.
    first.into_inner().ok().and_then(|(_, result)| result).unwrap_or_else(|| {
        tasks.close();
        shared.map(|()| None)
    })
}
