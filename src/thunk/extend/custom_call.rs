//! Calls to handlers that are registered by name.

#![forbid(unsafe_code)]

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::ffi::UserData;
use crate::ops::{self, Alias, Convention};
use crate::sched::{Entry, RunError, Step};
use crate::thunk::internals::instance::DynThunk;
use crate::thunk::{Attributes, Buffer, Declaration, Device, FailedRun, Instance, Thunk, ThunkContext, ThunkKind};
use crate::{Error, ErrorKind};

type Closure = Box<dyn Fn(ThunkContext<'_>) -> Result<Step, RunError> + Send + Sync>;
type Factory = Arc<dyn Fn(&CallSite<'_>, &Handlers) -> Result<Callee, Error> + Send + Sync>;

/// All that is known of one custom call when it is linked.
pub(crate) struct CallSite<'a> {
    pub target: &'a str,
    pub attributes: &'a [(String, ops::Attribute)],
    pub convention: Option<&'a Convention>,
    /// Each of these results has been given a copy of its operand.
    pub aliases: &'a [Alias],
    pub operands: &'a [Buffer],
    pub results: &'a [Buffer],
}

/// What a call site runs.
pub(super) enum Callee {
    Closure(Closure),
    /// A handler with a state for each runner.
    Stateful(Arc<dyn DynThunk>),
}

/// Custom-call handlers by target name. A later one replaces an earlier one of the same name.
#[derive(Clone, Default)]
pub struct Handlers {
    factories: BTreeMap<String, Factory>,
    advice: Option<String>,
    pub(super) user_data: Vec<UserData>,
}

impl Handlers {
    /// No handlers.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a handler. The call's operands are its reads, and the call's results its writes.
    ///
    /// The handler returns [`Step::Done`], or calls [`ThunkContext::defer`] and returns [`Step::Pending`], and the
    /// call is then over once that handle is completed. Several runners and devices may be in it at once.
    pub fn add(
        &mut self,
        target: impl Into<String>,
        handler: impl Fn(ThunkContext<'_>, &Attributes) -> Result<Step, RunError> + Send + Sync + 'static,
    ) -> &mut Self {
        let handler = Arc::new(handler);
        self.insert(target.into(), move |site, _| {
            let (handler, attributes) = (handler.clone(), Attributes::of_plan(site.attributes));
            Ok(Callee::Closure(Box::new(move |context| handler(context, &attributes))))
        })
    }

    /// Adds a function that makes a handler for each call site when loading, from its attributes, operands and
    /// results. That is the time to check shapes and to build tables.
    pub fn add_factory<H>(
        &mut self,
        target: impl Into<String>,
        factory: impl Fn(&Attributes, &[Buffer], &[Buffer]) -> Result<H, Error> + Send + Sync + 'static,
    ) -> &mut Self
    where
        H: Fn(ThunkContext<'_>) -> Result<Step, RunError> + Send + Sync + 'static,
    {
        self.insert(target.into(), move |site, _| {
            Ok(Callee::Closure(Box::new(factory(&Attributes::of_plan(site.attributes), site.operands, site.results)?)))
        })
    }

    /// Says how your users can register a handler. The error about a target that has none ends with this, in place of
    /// the names of this library's methods.
    pub fn advice(&mut self, advice: impl Into<String>) -> &mut Self {
        self.advice = Some(advice.into());
        self
    }

    pub(super) fn insert(
        &mut self,
        target: String,
        factory: impl Fn(&CallSite<'_>, &Self) -> Result<Callee, Error> + Send + Sync + 'static,
    ) -> &mut Self {
        self.factories.insert(target, Arc::new(factory));
        self
    }

    pub(crate) fn add_all(&mut self, other: &Self) {
        self.factories.extend(other.factories.clone());
        self.user_data.extend(&other.user_data);
        self.advice = other.advice.clone().or(self.advice.take());
    }

    /// The thunk of a call site.
    pub(crate) fn link(&self, site: &CallSite<'_>) -> Result<impl Thunk + use<>, Error> {
        let target = site.target;
        let factory = self.factories.get(target).ok_or_else(|| {
            let in_rust = "register one with CompileOptions::custom_call, Handlers::add or Handlers::add_ffi";
            let advice = self.advice.as_deref().unwrap_or(in_rust);
            Error::new(ErrorKind::NotFound, format!("the custom call `{target}` has no handler: {advice}"))
        })?;
        let callee = factory(site, self)
            .map_err(|error| Error::new(error.kind(), format!("the custom call `{target}` was refused: {error}")))?;
        Ok(CustomCall { callee, operands: site.operands.to_vec(), results: site.results.to_vec() })
    }
}

impl fmt::Debug for Handlers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.factories.keys()).finish()
    }
}

/// Calls the handler that is registered for `target`, which is looked up now.
///
/// # Errors
///
/// If there is no such handler, or its factory refuses the call.
pub fn custom_call(
    handlers: &Handlers,
    target: &str,
    attributes: Attributes,
    operands: &[Buffer],
    results: &[Buffer],
) -> Result<impl Thunk + use<>, Error> {
    let (attributes, convention) = (&attributes.to_plan(), Convention::row_major(operands.len(), results.len()));
    handlers.link(&CallSite { target, attributes, convention: Some(&convention), aliases: &[], operands, results })
}

struct CustomCall {
    callee: Callee,
    operands: Vec<Buffer>,
    results: Vec<Buffer>,
}

impl Thunk for CustomCall {
    type State = Option<Box<dyn Instance>>;

    fn kind(&self) -> ThunkKind {
        ThunkKind::CustomCall
    }

    fn declare(&self, declaration: &mut Declaration) {
        declaration.buffers(&self.operands, &self.results);
    }

    fn prepare(&self, device: &Device) -> Result<Self::State, Error> {
        match &self.callee {
            Callee::Closure(_) => Ok(None),
            Callee::Stateful(callee) => callee.clone().instantiate(device).map(Some),
        }
    }

    fn execute(&self, state: &mut Self::State, context: ThunkContext<'_>) -> Result<Step, RunError> {
        match (&self.callee, state) {
            (Callee::Closure(_), _) if context.entry() == Entry::Completed => Ok(Step::Done),
            (Callee::Closure(closure), _) => closure(context),
            (Callee::Stateful(_), Some(instance)) => instance.execute(context),
            (Callee::Stateful(_), None) => {
                Err(RunError::new("the thunk that wraps this custom call did not prepare it"))
            }
        }
    }

    fn recover(&self, state: &mut Self::State, run: &FailedRun<'_>) {
        if let Some(instance) = state {
            instance.recover(run);
        }
    }
}
