//! The state that the threads of a run share, and the roles that give access to it (P1).

use std::ops::Deref;
use std::sync::{Arc, Weak};

use crossbeam_utils::CachePadded;

use super::batch::{Batch, Claimed};
use super::counters::Counters;
use super::event::Event;
use super::node::{HeldGraph, NodeCells};
use super::{Over, Participant, StopWord, Tokens};
use crate::sched::RunError;
use crate::sched::exec::{self, Calls, RunScope, Traced};
use crate::sched::platform::SharedMode;
use crate::sched::policy::{Estimate, Pulse};
use crate::sched::pool::{Lease, PoolShared};
use crate::sched::run::{Schedule, Settings};
use crate::sched::unwind::abort_on_unwind;
use crate::sched::wake::Call;
use crate::sync::{Guarded, SharedPtr};

/// What all the runs of one runner share. Its public fields may be used at any time.
pub(crate) struct Run {
    pub(crate) schedule: Arc<Schedule>,
    pub(crate) slot: Lease,
    pub(crate) estimates: Box<[Estimate]>,
    pub(crate) pulse: CachePadded<Pulse>,
    pub(crate) float_mode: SharedMode,
    pub(super) counters: Counters,
    pub(super) cells: NodeCells,
    pub(super) events: Box<[Event]>,
    /// For completion handles, which may outlive the runner.
    pub(super) this: Weak<Self>,
    /// Padded, since each run rewrites it and the fields around it are read for each node.
    setup: CachePadded<Guarded<Setup>>,
}

/// What is written only while the run is [`Idle`], and read by those who are [`InRun`].
struct Setup {
    settings: Settings,
    stop: Arc<StopWord>,
    /// The nodes of the latest run, with their type erased, and the function that knows the type.
    nodes: Option<(SharedPtr<()>, WorkFn)>,
    /// The run whose task is running this one.
    outer: Option<SharedPtr<Run>>,
}

/// [`work`] for some type of nodes.
type WorkFn = unsafe fn(InRun<'_>, SharedPtr<()>, Claimed<'_>, Participant<'_>, Tokens) -> (Tokens, bool);

impl Run {
    #[inline(always)]
    pub(crate) fn pool(&self) -> &Arc<PoolShared> {
        self.slot.pool()
    }
}

/// The one handle through which runs are set up and started. Dropping it ends a run that is still going on.
pub(crate) struct Owner {
    run: Arc<Run>,
    /// There is one from the start of a run without waiting until that run has been concluded.
    started: Option<Started>,
}

struct Started {
    /// Keeps the nodes alive for the workers. A run that was refused has none.
    _nodes: Option<Arc<dyn Send + Sync>>,
    has_revoked: bool,
}

impl Owner {
    pub(crate) fn new(schedule: Arc<Schedule>, slot: Lease) -> Self {
        let setup = Setup { settings: Settings::default(), stop: StopWord::new(&slot), nodes: None, outer: None };
        let run = Arc::new_cyclic(|this| Run {
            estimates: schedule.hints.iter().map(|&hint| Estimate::new(hint)).collect(),
            pulse: CachePadded::default(),
            float_mode: SharedMode::default(),
            counters: Counters::new(&schedule.in_degrees, slot.seats.len()),
            cells: NodeCells::new(&schedule),
            events: (0..schedule.len()).map(|_| Event::default()).collect(),
            this: this.clone(),
            setup: CachePadded::new(Guarded::new(setup)),
            schedule,
            slot,
        });
        // SAFETY: we have just leased the slot, and it has no work whose claim would let another thread read this (P1).
        unsafe { run.slot.tenant.0.set(Some(SharedPtr::new(&*run))) };
        Self { run, started: None }
    }

    /// The owner may always read what a thread inside the run may, since nothing changes it without `&mut self`.
    #[inline(always)]
    pub(crate) fn run(&self) -> InRun<'_> {
        InRun(&self.run)
    }

    /// Cancels a run that is still going on, and waits for the nodes that are running.
    #[inline(always)]
    pub(crate) fn idle(&mut self) -> Idle<'_> {
        if self.started.is_some() {
            self.abandon();
        }
        Idle(&self.run)
    }

    #[cold]
    fn abandon(&mut self) {
        drop(self.drive_started(|driver| Some(abort_on_unwind(|| driver.cancel_and_wait()))));
    }

    /// Starts a run on the pool's workers, without running any of it here.
    pub(crate) fn start<N: Calls + Send + 'static>(&mut self, nodes: &Arc<N>) {
        let mut idle = self.idle();
        let work = if idle.settings().recorder.is_some() { work::<N, true> } else { work::<N, false> };
        idle.setup().nodes = Some((SharedPtr::new(&**nodes).cast(), work));
        let admission = idle.settings().admission;
        self.started = Some(Started { _nodes: Some(Arc::clone(nodes) as _), has_revoked: false });
        let slot = &self.run.slot;
        slot.tokens.add(1);
        slot.resumed.offer(Batch::WHOLE_RUN, admission, false);
        abort_on_unwind(|| slot.call_for_help(Participant::outsider(slot.pool()), Call::NEEDED));
    }

    /// Starts a run that has no work and has already failed.
    pub(crate) fn start_failed(&mut self, error: RunError) {
        self.idle().settings().error.record(error);
        self.started = Some(Started { _nodes: None, has_revoked: true });
    }

    /// Lets `drive` work on the started run. If that finds the run over, concludes it and gives its result.
    pub(crate) fn drive_started(
        &mut self,
        drive: impl FnOnce(&mut Driver<'_>) -> Option<Over>,
    ) -> Option<Result<(), RunError>> {
        let started = self.started.as_mut().expect("a run was polled after it had finished");
        let participant = Participant::outsider(self.run.pool());
        let over = drive(&mut Driver {
            run: InRun(&self.run),
            participant,
            has_revoked: &mut started.has_revoked,
            is_idle: false,
        })?;
        self.started = None;
        Some(Idle(&self.run).conclude(over))
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.idle();
        self.run().stop_word().detach(&self.run.slot, self.run.pool());
    }
}

/// Proof that no run is going on, and that none starts except through this.
pub(crate) struct Idle<'a>(&'a Run);

impl<'a> Idle<'a> {
    #[inline(always)]
    pub(crate) fn run(&self) -> &'a Run {
        self.0
    }

    #[inline(always)]
    fn setup(&mut self) -> &mut Setup {
        // SAFETY: only the owner, which we borrow mutably, and threads inside a run read it, and there is no run.
        unsafe { self.0.setup.as_mut() }
    }

    #[inline(always)]
    pub(crate) fn settings(&mut self) -> &mut Settings {
        &mut self.setup().settings
    }

    pub(super) fn stop_word(&mut self) -> &mut Arc<StopWord> {
        &mut self.setup().stop
    }

    /// Runs the schedule, without a trace. No thread touches `nodes` once it has returned, and it never unwinds.
    #[inline(always)]
    pub(crate) fn run_untraced<N: Calls>(mut self, nodes: &N) -> Result<(), RunError> {
        self.setup().nodes = Some((SharedPtr::new(nodes).cast(), work::<N, false>));
        let over = drive(self.0, nodes, Participant::outsider(self.0.pool()));
        self.conclude(over)
    }

    /// Like [`Self::run_untraced`], with a trace if the settings have one, and inside a node of `outer` if that is given.
    pub(crate) fn run_within<N: Calls>(mut self, nodes: &N, outer: Option<&RunScope<'_>>) -> Result<(), RunError> {
        let (run, setup) = (self.0, self.setup());
        let is_traced = setup.settings.recorder.is_some();
        setup.nodes = Some((SharedPtr::new(nodes).cast(), if is_traced { work::<N, true> } else { work::<N, false> }));
        setup.outer = outer.map(|outer| SharedPtr::new(outer.run.0));
        let (is_nested, helpers) = (setup.settings.admission.is_nested(), setup.settings.limit - 1);
        let drive_as = |participant| {
            if is_traced { drive(run, &Traced(nodes), participant) } else { drive(run, nodes, participant) }
        };
        let over = match outer {
            Some(outer) if is_nested => outer.share_run(&run.slot, helpers, || drive_as(outer.participant.as_driver())),
            _ => drive_as(Participant::outsider(run.pool())),
        };
        let result = self.conclude(over);
        if outer.is_some() {
            self.setup().outer = None;
        }
        result
    }

    /// Gives the result of the run that has just ended, and leaves everything ready for the next.
    #[inline(always)]
    fn conclude(&mut self, _: Over) -> Result<(), RunError> {
        let run = InRun(self.0);
        run.slot.worth.update(0);
        if run.stop_signal().should_stop() || run.settings().error.is_set() { Err(self.recover()) } else { Ok(()) }
    }

    #[cold]
    fn recover(&mut self) -> RunError {
        self.stop_word().reset();
        self.0.counters.reset(&self.0.schedule.in_degrees);
        self.forget_progress();
        self.settings().error.take().expect("a run is halted only after its error is recorded")
    }
}

/// Begins a run on this thread, and returns when it is over.
#[inline(always)]
fn drive<N: Calls>(run: &Run, nodes: &N, participant: Participant<'_>) -> Over {
    abort_on_unwind(
        #[inline(always)]
        || {
            let run = InRun(run);
            let tokens = exec::begin(&RunScope { run, participant, nodes }, nodes, HeldGraph::root(run), Tokens::NONE);
            if let Some(over) = tokens.never_shared() {
                return over;
            }
            tokens.give_back(&run.slot);
            Driver { run, participant, has_revoked: &mut false, is_idle: false }.wait()
        },
    )
}

/// Proof that the run cannot end, and so that its settings stay as they are and its nodes alive.
#[derive(Clone, Copy)]
pub(crate) struct InRun<'a>(pub(super) &'a Run);

impl<'a> InRun<'a> {
    /// The same as dereferencing, for as long as the proof lasts.
    #[inline(always)]
    pub(crate) fn get(self) -> &'a Run {
        self.0
    }

    #[inline(always)]
    fn setup(self) -> &'a Setup {
        // SAFETY: it is written only through `Idle`, and none is in use while this proof is.
        unsafe { self.0.setup.as_ref() }
    }

    #[inline(always)]
    pub(crate) fn settings(self) -> &'a Settings {
        &self.setup().settings
    }

    #[inline(always)]
    pub(crate) fn stop_word(self) -> &'a Arc<StopWord> {
        &self.setup().stop
    }

    /// The run whose node is running this one.
    pub(crate) fn outer(self) -> Option<Self> {
        // SAFETY: the link is set only during `Idle::run_within`, whose caller is inside the outer run.
        self.setup().outer.map(|outer| Self(unsafe { outer.as_ref() }))
    }
}

impl Deref for InRun<'_> {
    type Target = Run;

    #[inline(always)]
    fn deref(&self) -> &Run {
        self.0
    }
}

/// Proof that this thread waits for the run, or polls it. The run has left the plain loop: other threads or suspended
/// nodes are part of it.
pub(crate) struct Driver<'a> {
    pub(crate) run: InRun<'a>,
    pub(crate) participant: Participant<'a>,
    /// Whether the completion handles have been revoked, which happens once in a run that stops.
    pub(super) has_revoked: &'a mut bool,
    /// Whether its seat is marked as idle.
    pub(crate) is_idle: bool,
}

/// The run that leases a slot. Only a claim gives the right to look.
pub(crate) struct Tenant(Guarded<Option<SharedPtr<Run>>>);

impl Default for Tenant {
    fn default() -> Self {
        Self(Guarded::new(None))
    }
}

impl Claimed<'_> {
    /// Runs the claimed nodes, and all that follows from them. Returns false if it only polled nodes in vain.
    pub(crate) fn run(self, participant: Participant<'_>) -> bool {
        let slot = self.slot;
        // SAFETY: the claim's tokens keep the run going, so its owner is alive and still leases the slot (P1).
        let run = InRun(unsafe { slot.tenant.0.get().expect("a slot with work has a tenant").as_ref() });
        let (nodes, work) = run.setup().nodes.expect("a run with work has begun");
        // SAFETY: the two were stored together, for one type, and the nodes are lent until the run is over.
        let work = |claimed: Claimed<'_>, tokens| unsafe { work(run, nodes, claimed, participant, tokens) };
        let (mut tokens, mut has_progressed) = work(self, Tokens::NONE);
        // A thread that finds another batch at once keeps its tokens, and so leaves their count's line alone.
        let (seat, nested) = (participant.seat(), run.settings().admission.is_nested());
        while !participant.is_called_away()
            && let Some(claimed) = slot.steal_any(seat, nested)
        {
            (tokens, has_progressed) = (work(claimed, tokens).0, true);
        }
        tokens.give_back(slot);
        has_progressed
    }
}

/// # Safety
/// `nodes` points to the run's nodes, which have type `N`.
unsafe fn work<N: Calls, const TRACED: bool>(
    run: InRun<'_>,
    nodes: SharedPtr<()>,
    claimed: Claimed<'_>,
    participant: Participant<'_>,
    tokens: Tokens,
) -> (Tokens, bool) {
    // SAFETY: they have this type, and outlive the run, which `run` keeps from ending.
    let nodes = unsafe { nodes.cast::<N>().as_ref() };
    let scope = RunScope { run, participant, nodes };
    if TRACED {
        exec::work(&scope, &Traced(nodes), claimed, tokens)
    } else {
        exec::work(&scope, nodes, claimed, tokens)
    }
}
