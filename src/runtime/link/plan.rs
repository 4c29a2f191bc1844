//! Turns each step of a plan into a thunk.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use thunkrt_kernels::Isa;

use super::linked::Linked;
use super::state::{self, Protections, Slide};
use crate::codegen::{CodeSource, Linker, Parts, Report, current_isa};
use crate::diagnostic::Diagnostic;
use crate::graph::Resource;
use crate::ops::{Alias, External};
use crate::plan::{LoopTest, Plan, Step, View, Work};
use crate::runtime::{CompileOptions, Executable};
use crate::thunk::{
    self, Buffer, CallSite, CodeThunk, Fail, Failure, Thunk, ThunkInfo, ThunkSequence, While, slice_of,
};
use crate::{Error, Limits};

/// What a plan's steps can run on.
pub(in crate::runtime) struct Backing {
    pub isa: Isa,
    pub code: CodeSource,
    pub parts: Parts,
}

impl Backing {
    /// Every kernel, and whatever code the options allow to be generated.
    pub(in crate::runtime) fn of_host(options: &CompileOptions) -> Result<Self, Error> {
        let isa = current_isa().map_err(|problem| Error::program(None, vec![problem]))?;
        let vector_bytes = options.vector_bytes()?;
        let code = if options.native_code { CodeSource::host(isa, vector_bytes) } else { CodeSource::None };
        Ok(Self { isa, code, parts: Parts::all() })
    }
}

/// The plan whose steps are linked in place of a verified one's, and what a runner has to do for it.
pub(in crate::runtime) fn edit_for_state(plan: &Plan) -> (Cow<'_, Plan>, Protections, Vec<Slide>) {
    let (mut protected, protections) = state::protect(plan);
    let slides = state::remove_shifts(&mut protected);
    (protected, protections, slides)
}

pub(in crate::runtime) fn link(
    file: Option<Arc<str>>,
    plan: Plan,
    warnings: Vec<Diagnostic>,
    options: &CompileOptions,
    limits: &Limits,
    Backing { isa, code, parts }: Backing,
) -> Result<Executable, Error> {
    let refuse = |diagnostics| Error::program(file.clone(), diagnostics);
    let (protected, protections, slides) = edit_for_state(&plan);
    // Planning a kernel takes memory in proportion to its tensors, so those are checked before its scratch is known.
    let arena = protected.arena_bytes().saturating_add(Slide::total_extra_bytes(&slides));
    let admit = |scratch: usize| limits.admit_arena(arena.saturating_add(scratch)).map_err(|fault| refuse(vec![fault]));
    admit(0)?;
    let mut linker = Linker::with_code(&*protected, isa, code, parts);
    linker.marks_steps = options.mark_steps;
    let (thunks, report) = Sequencer::link(&protected, options, linker).map_err(refuse)?;
    let mut linked = Linked::new(
        plan.name.clone(),
        &plan.signature,
        protected.allocations.clone(),
        protections,
        thunks,
        plan.devices,
    )
    .map_err(|error| refuse(vec![error.into()]))?;
    (linked.slides, linked.report) = (slides, report);
    admit(linked.flattened.scratch.private.saturating_add(linked.flattened.scratch.shared))?;
    Ok(Executable(Arc::new(linked.made_from(file, plan, warnings))))
}

struct Sequencer<'a> {
    plan: &'a Plan,
    options: &'a CompileOptions,
    linker: Linker<'a>,
    module: (Arc<str>, u64),
    problems: Vec<Diagnostic>,
}

impl<'a> Sequencer<'a> {
    fn link(
        plan: &'a Plan,
        options: &'a CompileOptions,
        linker: Linker<'a>,
    ) -> Result<(ThunkSequence, Report), Vec<Diagnostic>> {
        static NEXT_MODULE_ID: AtomicU64 = AtomicU64::new(1);
        // Only uniqueness matters.
        let module = (plan.name.as_str().into(), NEXT_MODULE_ID.fetch_add(1, Ordering::Relaxed));
        let mut sequencer = Self { plan, options, linker, module, problems: Vec::new() };
        let thunks = sequencer.sequence(&plan.steps);
        if !sequencer.problems.is_empty() {
            return Err(sequencer.problems);
        }
        Ok((thunks, sequencer.linker.finish().map_err(|problem| vec![problem])?))
    }

    /// Goes on past a step that cannot be linked, so that all of them are reported at once.
    fn sequence(&mut self, steps: &[Step]) -> ThunkSequence {
        let mut sequence = ThunkSequence::new();
        for step in steps {
            let info = ThunkInfo::new(&step.origin.op).in_module(self.module.0.clone(), self.module.1);
            if let Err(problem) =
                self.step(step, Next { sequence: &mut sequence, info: info.at(step.origin.place.clone()) })
            {
                self.problems.push(problem.or_at(&step.origin.place));
            }
        }
        sequence
    }

    fn step(&mut self, step: &Step, next: Next<'_>) -> Result<(), Diagnostic> {
        match &step.work {
            Work::While(repeat) => match &repeat.test {
                LoopTest::Counted { trips, counter } => {
                    let counter = counter.as_ref().map(|counter| self.buffer(counter)).transpose()?;
                    next.is(Ok(While::counted(*trips, counter, self.sequence(&repeat.body))))
                }
                LoopTest::Condition { steps, flag } => next.is(thunk::while_loop(
                    &self.buffer(flag)?,
                    self.sequence(steps),
                    self.sequence(&repeat.body),
                    None,
                )),
            },
            Work::Conditional { selector, branches } => {
                let branches = branches.iter().map(|branch| self.sequence(branch)).collect();
                next.is(thunk::conditional(&self.buffer(selector)?, branches))
            }
            Work::Fail { message } => {
                let failure = Failure::new(&Diagnostic::at(&step.origin.place, message));
                next.after(Some(thunk::effects_token()), Ok(Fail(failure)))
            }
            Work::External { op, operands, results, ordered } => {
                self.external(op, &self.buffers(operands)?, &self.buffers(results)?, *ordered, next)
            }
            work if self.options.libraries.offer(self.plan, work, next.sequence, &next.info)? => Ok(()),
            _ => next.is(Ok(CodeThunk::link(self.plan, &mut self.linker, step)?)),
        }
    }

    fn external(
        &self,
        op: &External,
        operands: &[Buffer],
        results: &[Buffer],
        ordered: bool,
        next: Next<'_>,
    ) -> Result<(), Diagnostic> {
        let token = ordered.then(thunk::effects_token);
        match (op, operands, results) {
            (External::CustomCall { target, attributes, convention }, ..) => {
                let (listed, attributes): (Vec<_>, Vec<_>) =
                    attributes.iter().cloned().partition(|(name, _)| name == Alias::ATTRIBUTE);
                let damaged = || Diagnostic::new("the call has an alias that names no operand or no result");
                let aliases = listed.first().map_or(Some(Vec::new()), |(_, listed)| Alias::all(listed));
                let aliases = &aliases.ok_or_else(damaged)?;
                for &Alias { result, operand } in aliases {
                    let (source, target) = operands.get(operand).zip(results.get(result)).ok_or_else(damaged)?;
                    next.sequence.push(next.info.clone(), thunk::copy(source, target)?);
                }
                let (attributes, convention) = (&attributes, convention.as_ref());
                let site = CallSite { target, attributes, convention, aliases, operands, results };
                next.after(token, self.options.handlers.link(&site))
            }
            (External::Infeed, [], _) => next.after(token, Ok(thunk::infeed(results))),
            (External::Outfeed, _, []) => next.after(token, Ok(thunk::outfeed(operands))),
            (External::ReplicaId, [], [result]) => next.after(token, thunk::replica_id(result)),
            (External::PartitionId, [], [result]) => next.after(token, thunk::partition_id(result)),
            (External::RngState { delta }, [], [result]) => next.after(token, thunk::rng_state(result, *delta)),
            // The communicator keeps collectives in order, and lets them overlap as a token would not.
            (External::Collective(collective), [source], [result]) => {
                next.is(thunk::CollectiveThunk::of_plan(collective, self.plan.devices, source, result))
            }
            _ => Err(Diagnostic::new("the step has the wrong number of operands or results")),
        }
    }

    fn buffers(&self, views: &[View]) -> Result<Vec<Buffer>, Diagnostic> {
        views.iter().map(|view| self.buffer(view)).collect()
    }

    fn buffer(&self, view: &View) -> Result<Buffer, Diagnostic> {
        if !view.is_dense() {
            return Err(Diagnostic::new(format!("the plan's view of {} is not dense", view.shape)));
        }
        Buffer::new(slice_of(self.plan, view.buffer, view.span())?, view.shape.clone()).map_err(Diagnostic::from)
    }
}

/// The place in a sequence for the thunk of one step.
struct Next<'a> {
    sequence: &'a mut ThunkSequence,
    info: ThunkInfo,
}

impl Next<'_> {
    fn is(self, thunk: Result<impl Thunk, Error>) -> Result<(), Diagnostic> {
        self.sequence.push(self.info, thunk?);
        Ok(())
    }

    fn after(self, token: Option<Resource>, thunk: Result<impl Thunk, Error>) -> Result<(), Diagnostic> {
        self.is(thunk.map(|thunk| thunk::ordered(thunk, &[], token.as_slice())))
    }
}
