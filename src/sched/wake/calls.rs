//! How a thread that has published work makes sure that another will look at it (P5).

use std::sync::Arc;

use super::parker::Woke;
use super::{RunSlot, Urgency};
use crate::sched::policy::constants::{MAX_WAKE_COST_NS, MIN_WAKE_COST_NS, WAKE_FAN_OUT};
use crate::sched::pool::PoolShared;
use crate::sched::roles::{HelpRequest, InboxLink, Participant};
use crate::sched::{HostJob, contain};
use crate::sync::{Acquire, AtomicU32, Relaxed, Release, SeqCst, clock, fence};

/// What a thread asks of the others.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    /// The nanoseconds that help would save.
    pub(crate) saving: u32,
    /// How many more threads there is work for.
    pub(crate) threads: usize,
}

impl Call {
    /// For work that no thread may be waiting to do.
    pub(crate) const NEEDED: Self = Self::for_one(u32::MAX);

    pub(crate) const fn for_one(saving: u32) -> Self {
        Self { saving, threads: 1 }
    }
}

/// The request is out: in a queue, or with the host.
const POSTED: u32 = 1;
/// A worker has been woken for it.
const WOKE_WORKER: u32 = 2;
/// The bits from here up count its copies that are out, for each of which a worker has been woken too.
const COPY: u32 = 4;

/// A slot's one request for help at one urgency.
#[derive(Default)]
pub(crate) struct OwnRequest {
    state: AtomicU32,
    pub(crate) link: InboxLink,
}

impl OwnRequest {
    fn get(&self) -> u32 {
        self.state.load(Relaxed)
    }

    /// Raises `flags`, and returns those that were not raised before. Whoever raises `POSTED` holds the request.
    fn raise(&self, flags: u32) -> u32 {
        // Pairs with `answer`: the last holder of the request is done with the link.
        flags & !self.state.fetch_or(flags, Acquire)
    }

    /// Whether somebody has woken a worker for the request that the caller has just posted.
    fn has_woken_worker(&self) -> bool {
        // Pairs with `Sleepers::wake`: either its worker sees the request, or we see the flag.
        fence(SeqCst);
        self.get() & WOKE_WORKER != 0
    }

    /// Marks a copy as answered, or the request itself, which can then be posted again.
    pub(crate) fn answer(&self, is_copy: bool) {
        let answer = |state| Some(if is_copy { state - COPY } else { state & !(POSTED | WOKE_WORKER) });
        // Pairs with `raise`.
        let _ = self.state.fetch_update(Release, Relaxed, answer);
        // Pairs with `RunSlot::call`: either it sees that the request is answered, or we see its work and its limit.
        fence(SeqCst);
    }
}

impl RunSlot {
    /// The slots of this run and of those around it, from the inside out.
    fn and_outer(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |slot| slot.parent.follow())
    }

    fn outermost(&self) -> &Self {
        self.and_outer().last().unwrap_or(self)
    }

    /// Whether to share work for this saving. If every worker sleeps and none is worth waking, sharing could only add
    /// to the time. Otherwise it gives the saving to call with.
    #[inline(never)]
    pub(crate) fn help_in_reach(&self, pool: &PoolShared, saving: u32) -> Option<u32> {
        if saving >= MAX_WAKE_COST_NS || self.outermost().seating.has_helper() || !pool.sleepers.are_all_parked() {
            return Some(saving);
        }
        let budget = &pool.sleepers.budget;
        budget.is_worth_waking(saving, clock::now()).then(|| saving.max(budget.wake_cost()))
    }

    /// Makes sure that some thread will look at the work just published, if one is free and that is worth its while.
    #[inline]
    pub(crate) fn call_for_help(&self, sender: Participant<'_>, call: Call) {
        self.call(sender, call, false);
    }

    /// Like `call_for_help`, for work that has lain too long. It counts on no thread that should have come already.
    #[cold]
    pub(crate) fn insist_on_help(&self, sender: Participant<'_>, call: Call) {
        self.call(sender, call, true);
    }

    fn call(&self, sender: Participant<'_>, call: Call, insists: bool) {
        // Pairs with the fences of threads that park, stop being idle, leave a seat or answer a request (P5).
        fence(SeqCst);
        // The driver of this run, or of one around it, is the first choice. Only the outermost run has seats to give.
        let woke_driver = self.and_outer().any(|slot| slot.parker.unpark_after_fence() == Woke::Thread);
        let slot = self.outermost();
        if call.saving > slot.worth.get() {
            slot.worth.set(call.saving);
        }
        let free_seats = slot.seating.free_seats();
        if free_seats == 0 {
            return;
        }
        let coming = if insists { 0 } else { slot.idle_threads().max(woke_driver.into()) };
        // Beyond the first, a thread is sent for only if its part of the saving would pay for waking it.
        let threads = call.threads.min((call.saving / MIN_WAKE_COST_NS) as usize).max(1);
        if threads > coming {
            slot.request_help(sender, Call { threads: (threads - coming).min(free_seats), ..call }, insists);
        }
    }

    /// Calls another thread if work remains. It is for a thread that has just claimed work: whoever published the rest
    /// may have called nobody, because it saw this thread idle.
    pub(crate) fn pass_on_call(&self, sender: Participant<'_>, nested: bool) {
        // Pairs with `call`: either it saw that we cannot be counted on, or we see its work.
        fence(SeqCst);
        if !nested && self.seating.free_seats() == 0 && !self.parker.is_parked() {
            // There is nobody to call.
            return;
        }
        // A helper that is still idle will find the rest, and pass the call on in its turn.
        if (nested || !self.has_idle_helper()) && self.has_work(0, nested) {
            self.call_for_help(sender, Call::for_one(self.outermost().worth.get()));
        }
    }

    /// The same for a thread that has left its seat, which a publisher may have seen taken.
    pub(super) fn call_in_own_place(&self, sender: Participant<'_>) {
        // Pairs with `call`, as in `pass_on_call`.
        fence(SeqCst);
        if self.has_work(0, false) {
            self.call_for_help(sender, Call::NEEDED);
        }
    }

    /// Sends for more threads. A parked one is woken only if the saving is worth that.
    fn request_help(&self, sender: Participant<'_>, call: Call, insists: bool) {
        let (pool, urgency) = (sender.pool, self.urgency());
        let (request, sleepers) = (&self.requests[urgency.index()], &pool.sleepers);
        let state = request.get();
        // While workers are on their way, a thread that holds nodes should not spend its time on waking more.
        if state & !POSTED != 0 && !insists {
            return;
        }
        let should_wake = if pool.host.is_some() || sleepers.is_any_parked() {
            sleepers.budget.is_worth_waking(call.saving, clock::now())
        } else {
            call.saving >= sleepers.budget.wake_cost()
        };
        // A request that wakes nobody is only for a worker that is spinning, and a host has none.
        if !should_wake && (state & POSTED != 0 || pool.host.is_some()) {
            return;
        }
        self.followers.set(call.threads as u32 - 1);
        let raised = request.raise(if should_wake { POSTED | WOKE_WORKER } else { POSTED });
        if raised & POSTED != 0 {
            let own = HelpRequest::own(self, urgency);
            if let Some(host) = &pool.host {
                let job = HostJob::new(Arc::clone(pool), own);
                // The run can do without the host's help.
                return contain(|| host.spawn(job));
            }
            pool.requests.post(own, sender.worker.map(|worker| &worker.deques));
        }
        // Another thread may have woken a worker for this request before it was posted, and that worker found nothing.
        if should_wake || request.has_woken_worker() {
            sleepers.wake(1, urgency.is_blocked_on() && !insists);
        }
    }

    /// For a worker that has taken a request: sends for the `followers` that are to come with it, as a tree, and for
    /// one more worker if other requests are left. It holds no work yet, so waking them delays no run.
    pub(crate) fn send_for_followers(&self, sender: Participant<'_>, urgency: Urgency, followers: usize) {
        let (pool, Some(worker)) = (sender.pool, sender.worker) else { return };
        let is_wanted = followers > 0 && self.goes_on();
        let mut left = if is_wanted { followers.min(self.seating.free_seats().saturating_sub(1)) } else { 0 };
        let mut posted = 0;
        while left > 0 && worker.deques.has_room(urgency) {
            let branch = left.div_ceil(WAKE_FAN_OUT - posted);
            // Relaxed: the push orders this before the copy's answer.
            self.requests[urgency.index()].state.fetch_add(COPY, Relaxed);
            pool.requests.push(HelpRequest::copy(self, urgency, branch - 1), &worker.deques);
            (left, posted) = (left - branch, posted + 1);
        }
        if pool.requests.any() {
            pool.sleepers.wake(posted.max(1), pool.requests.are_all_blocked_on());
        }
    }
}
