//! The faults that a translation has found so far, each at its place.

use crate::diagnostic::{Diagnostic, Place};
use crate::import::faults::summarise;
use crate::import::xla_common::location::Sources;
use crate::import::xla_common::syntax::{Operation, SyntaxTree};

const MAX_FAULTS: usize = 10_000;

pub(super) struct Report<'p> {
    sources: Sources<'p>,
    faults: Vec<Diagnostic>,
    /// What linking will ask for. It is listed with the faults, if there are any, to save the user a second round.
    needs: Vec<Diagnostic>,
}

impl<'p> Report<'p> {
    pub fn new(program: &'p SyntaxTree<'p>) -> Self {
        Self { sources: Sources::new(&program.locations), faults: Vec::new(), needs: Vec::new() }
    }

    pub fn place(&mut self, operation: &Operation<'_>) -> Place {
        let source = operation.location.and_then(|location| self.sources.get(location));
        let stack = operation.location.and_then(|location| self.sources.stack(location));
        Place { line: operation.line, column: operation.column, source, stack }
    }

    pub fn add(&mut self, fault: Diagnostic) {
        self.faults.push(fault);
    }

    pub fn add_at(&mut self, operation: &Operation<'_>, fault: Diagnostic) {
        let place = self.place(operation);
        self.add(fault.or_at(&place));
    }

    /// Notes something that is no fault yet, but that the user must provide before the program can run.
    pub fn add_need(&mut self, need: Diagnostic) {
        self.needs.push(need);
    }

    pub fn is_full(&self) -> bool {
        self.faults.len() >= MAX_FAULTS
    }

    /// Fails if there is any fault.
    pub fn finish(self) -> std::result::Result<(), Vec<Diagnostic>> {
        if self.faults.is_empty() { Ok(()) } else { Err(summarise([self.faults, self.needs].concat())) }
    }
}
