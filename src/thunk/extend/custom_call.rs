//! Calls to Rust handlers that are registered by name.

#![forbid(unsafe_code)]

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::sched::{Entry, RunError, Step};
use crate::thunk::{Attributes, Buffer, Declaration, Thunk, ThunkContext, ThunkKind};
use crate::{Error, ErrorKind};

type Handler = Box<dyn Fn(ThunkContext<'_>, &Attributes) -> Result<Step, RunError> + Send + Sync>;
type Factory = Arc<dyn Fn(&Attributes, &[Buffer], &[Buffer]) -> Result<Handler, Error> + Send + Sync>;

/// Custom-call handlers by target name. A later one replaces an earlier one of the same name.
#[derive(Clone, Default)]
pub struct Handlers(BTreeMap<String, Factory>);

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
        let factory = move |_: &Attributes, _: &[Buffer], _: &[Buffer]| {
            let handler = handler.clone();
            Ok(Box::new(move |context: ThunkContext<'_>, attributes: &Attributes| handler(context, attributes))
                as Handler)
        };
        self.0.insert(target.into(), Arc::new(factory));
        self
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
        let factory = move |attributes: &Attributes, operands: &[Buffer], results: &[Buffer]| {
            let handler = factory(attributes, operands, results)?;
            Ok(Box::new(move |context: ThunkContext<'_>, _: &Attributes| handler(context)) as Handler)
        };
        self.0.insert(target.into(), Arc::new(factory));
        self
    }

    pub(crate) fn add_all(&mut self, other: &Self) {
        self.0.extend(other.0.clone());
    }
}

impl fmt::Debug for Handlers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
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
    let factory = handlers.0.get(target).ok_or_else(|| {
        let advice = "register one with CompileOptions::custom_call or Handlers::add";
        Error::new(ErrorKind::NotFound, format!("the custom call `{target}` has no handler: {advice}"))
    })?;
    let handler = factory(&attributes, operands, results)
        .map_err(|error| Error::new(error.kind(), format!("the custom call `{target}` was refused: {error}")))?;
    Ok(CustomCall { handler, attributes, operands: operands.to_vec(), results: results.to_vec() })
}

struct CustomCall {
    handler: Handler,
    attributes: Attributes,
    operands: Vec<Buffer>,
    results: Vec<Buffer>,
}

impl Thunk for CustomCall {
    type State = ();

    fn kind(&self) -> ThunkKind {
        ThunkKind::CustomCall
    }

    fn declare(&self, declaration: &mut Declaration) {
        declaration.buffers(&self.operands, &self.results);
    }

    fn execute(&self, (): &mut (), context: ThunkContext<'_>) -> Result<Step, RunError> {
        match context.entry() {
            Entry::Completed => Ok(Step::Done),
            _ => (self.handler)(context, &self.attributes),
        }
    }
}
