//! The values that are known when loading, and what to tell the user about one that is not.

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::diagnostic::{Cure, Diagnostic, Limits};
use crate::import::Result;
use crate::ir::expand::quantised::Steps;
use crate::ir::{Ahead, Emitter, Value};
use crate::tensor::{Scalar, Tensor};

/// What a tensor of `f32` was dequantised from. The scale broadcasts against the steps.
#[derive(Clone, Copy)]
pub(super) struct Dequantised {
    pub steps: Steps,
    pub scale: Value,
}

pub(super) struct Facts {
    ahead: RefCell<Ahead>,
    /// The names of the model's inputs.
    inputs: RefCell<FxHashMap<Value, String>>,
    pub dequantised: RefCell<FxHashMap<Value, Dequantised>>,
}

impl Facts {
    pub(super) fn new(limits: Limits) -> Self {
        Self { ahead: RefCell::new(Ahead::new(limits)), inputs: RefCell::default(), dequantised: RefCell::default() }
    }

    pub(super) fn input(&self, emitter: &Emitter, name: &str, value: Value, frozen: Option<Arc<Tensor>>) -> Result<()> {
        self.inputs.borrow_mut().insert(value, name.to_owned());
        self.ahead.borrow_mut().parameter(emitter, value, frozen)
    }

    /// Emits instructions and verifies them, after which their values can be known.
    pub(super) fn verified<T>(&self, emitter: &mut Emitter, emit: impl FnOnce(&mut Emitter) -> Result<T>) -> Result<T> {
        let start = emitter.open_block();
        let outcome = emit(emitter).and_then(|made| self.ahead.borrow_mut().verify(emitter, start).map(|()| made));
        if outcome.is_err() {
            emitter.close_block(start);
        }
        outcome
    }

    pub(super) fn elements(&self, emitter: &Emitter, value: Value) -> Option<Vec<Scalar>> {
        self.ahead.borrow_mut().elements(emitter, value)
    }

    /// The one integer or predicate that `value` holds.
    pub(super) fn integer(&self, emitter: &Emitter, value: Value) -> Option<i128> {
        if let [only] = self.elements(emitter, value)?[..] { only.integer() } else { None }
    }

    /// The fault for a value that is not known. `need` says why it should be.
    pub(super) fn unknown(&self, emitter: &Emitter, value: Value, need: &str) -> Diagnostic {
        let (causes, inputs) = (self.ahead.borrow_mut().causes(emitter, value), self.inputs.borrow());
        let names: Option<Vec<&str>> = causes.iter().map(|cause| inputs.get(cause).map(String::as_str)).collect();
        let fault = |why: &str| Diagnostic::new(format!("{need}, but {why}"));
        match names {
            None => fault("it is computed in a loop or a branch: export the model with fixed shapes"),
            Some(names) if names.is_empty() => fault("it takes too much work to compute: store it as a constant"),
            Some(names) => fault(&format!(
                "it depends on the value of `{}`: freeze that (`--freeze {}`, or `CompileOptions::freeze`), or export \
                 the model with shapes that do not depend on data",
                names.join("` and `"),
                names.join(" --freeze "),
            ))
            .cured_by(Cure::Freezing),
        }
    }
}
