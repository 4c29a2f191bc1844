//! Call, conditional, while and fail.

#![forbid(unsafe_code)]

use std::time::Duration;

use crate::Error;
use crate::diagnostic::Diagnostic;
use crate::sched::{Entry, RunError, Step};
use crate::tensor::ElementType;
use crate::thunk::internals::failure::Failure;
use crate::thunk::{Buffer, Declaration, Thunk, ThunkContext, ThunkKind, ThunkSequence};

/// What choosing a nested sequence costs, beside running it.
pub(super) const BOOKKEEPING: Duration = Duration::from_nanos(10);

/// Runs a nested sequence.
pub fn call(body: ThunkSequence) -> impl Thunk {
    Call(body)
}

struct Call(ThunkSequence);

impl Thunk for Call {
    type State = ();

    fn kind(&self) -> ThunkKind {
        ThunkKind::Call
    }

    fn declare(&self, declaration: &mut Declaration) {
        declaration.nest("call", &self.0).cost(BOOKKEEPING);
    }

    fn execute(&self, (): &mut (), context: ThunkContext<'_>) -> Result<Step, RunError> {
        Ok(if matches!(context.entry(), Entry::Start) { Step::Enter(0) } else { Step::Done })
    }
}

/// Runs one branch. A predicate takes branch 0 when true and 1 when false. An `i32` is an index, and takes the last
/// branch when it is out of range on either side.
///
/// # Errors
///
/// Unless the selector is one predicate with two branches, or one `i32` with at least one.
pub fn conditional(selector: &Buffer, branches: Vec<ThunkSequence>) -> Result<impl Thunk + use<>, Error> {
    selector.expect_scalar("a conditional's selector", &[ElementType::Bool, ElementType::I32])?;
    match (selector.shape().element_type(), u32::try_from(branches.len())) {
        (ElementType::Bool, Ok(count @ 2)) | (ElementType::I32, Ok(count @ 1..)) => {
            Ok(Conditional { selector: selector.clone(), branches, last: count - 1 })
        }
        (element, _) => {
            Err(Error::thunk(format!("a conditional on {element} cannot have {} branches", branches.len())))
        }
    }
}

struct Conditional {
    selector: Buffer,
    branches: Vec<ThunkSequence>,
    last: u32,
}

impl Thunk for Conditional {
    type State = ();

    fn kind(&self) -> ThunkKind {
        ThunkKind::Conditional
    }

    fn declare(&self, declaration: &mut Declaration) {
        declaration.read(&self.selector).cost(BOOKKEEPING);
        for (index, branch) in self.branches.iter().enumerate() {
            declaration.nest(format!("branch-{index}"), branch);
        }
    }

    fn execute(&self, (): &mut (), mut context: ThunkContext<'_>) -> Result<Step, RunError> {
        if !matches!(context.entry(), Entry::Start) {
            return Ok(Step::Done);
        }
        let (reads, _) = context.buffers();
        Ok(Step::Enter(match reads.bytes(0)? {
            [predicate] => u32::from(*predicate == 0),
            _ => reads.get::<i32>(0)?[0].cast_unsigned().min(self.last),
        }))
    }
}

/// Runs `condition`, and then `body` if that left `flag` true, until it does not.
///
/// With a known `trip_count`, the body runs that often and the condition never runs.
///
/// # Errors
///
/// If the flag is not one predicate.
pub fn while_loop(
    flag: &Buffer,
    condition: ThunkSequence,
    body: ThunkSequence,
    trip_count: Option<u64>,
) -> Result<impl Thunk + use<>, Error> {
    flag.expect_scalar("a loop's flag", &[ElementType::Bool])?;
    Ok(match trip_count {
        Some(trips) => While::counted(trips, None, body),
        None => While { body, test: Test::Condition(condition, flag.clone()) },
    })
}

pub(crate) struct While {
    body: ThunkSequence,
    test: Test,
}

enum Test {
    /// With the `i32` or `i64` that is told the number of each trip.
    Counted(u64, Option<Buffer>),
    Condition(ThunkSequence, Buffer),
}

impl While {
    pub(crate) fn counted(trips: u64, counter: Option<Buffer>, body: ThunkSequence) -> Self {
        Self { body, test: Test::Counted(trips, counter) }
    }
}

impl Thunk for While {
    /// The number of the current trip of a counted loop.
    type State = u64;

    fn kind(&self) -> ThunkKind {
        ThunkKind::While
    }

    fn declare(&self, declaration: &mut Declaration) {
        match &self.test {
            Test::Counted(trips, counter) => {
                if let Some(counter) = counter {
                    declaration.write(counter);
                }
                declaration.nest(format!("while-body trip_count={trips}"), &self.body)
            }
            Test::Condition(condition, flag) => {
                declaration.read(flag).nest("while-condition", condition).nest("while-body", &self.body)
            }
        };
        // No cost is given: it depends on the trips, so the loop counts as heavy until it has been timed.
    }

    fn execute(&self, trip: &mut u64, mut context: ThunkContext<'_>) -> Result<Step, RunError> {
        Ok(match (&self.test, context.entry()) {
            (Test::Counted(trips, counter), entry) => {
                *trip = if matches!(entry, Entry::Start) { 0 } else { *trip + 1 };
                if trip == trips {
                    return Ok(Step::Done);
                }
                if counter.is_some() {
                    let (_, mut writes) = context.buffers();
                    let bytes = writes.bytes(0)?;
                    bytes.copy_from_slice(&trip.to_le_bytes()[..bytes.len()]);
                }
                Step::Enter(0)
            }
            (Test::Condition(..), Entry::Returned(0)) => match context.buffers().0.bytes(0)? {
                [0] => Step::Done,
                _ => Step::Enter(1),
            },
            (Test::Condition(..), _) => Step::Enter(0),
        })
    }
}

/// Ends the run with an error that holds `message`.
pub fn fail(message: &str) -> impl Thunk + use<> {
    Fail(Failure::new(&Diagnostic::new(message)))
}

pub(crate) struct Fail(pub Failure);

impl Thunk for Fail {
    type State = ();

    fn kind(&self) -> ThunkKind {
        ThunkKind::Fail
    }

    fn declare(&self, declaration: &mut Declaration) {
        declaration.cost(BOOKKEEPING);
    }

    fn execute(&self, (): &mut (), _: ThunkContext<'_>) -> Result<Step, RunError> {
        Err(self.0.error())
    }
}
