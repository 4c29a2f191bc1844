//! Replaces a runner under a running loop.

use std::fmt;
use std::sync::Arc;

use crate::sync::{Acquire, ArcSwapOption, AtomicU32, Guarded, Relaxed, Release, thread};

/// A runner that can take another's place, and its state, between two runs. Each implementation says what is kept.
///
/// It cannot be implemented outside this crate.
pub trait Swappable: Succession {}

/// The work of a swap, split so that all searching and allocating is done by the thread that publishes. It is public
/// only to seal [`Swappable`].
pub trait Succession: Send + 'static {
    /// What a publisher remembers of a runner that it has handed over.
    type Outline: Send;
    /// Which parts of the old runner's state go where.
    type Migration: Send;

    /// Allocates whatever taking over, or being taken over, will need.
    fn prepare_to_swap(&mut self);

    /// Describes this runner for its successor.
    fn outline(&self) -> Self::Outline;

    /// Plans taking over from the runner with this outline, or says why it cannot.
    fn migration_from(&self, old: &Self::Outline) -> Result<Self::Migration, SwapError>;

    /// Moves state from `old` as planned. It runs on the real-time thread, so it must not allocate, free or lock.
    fn take_over(&mut self, old: &mut Self, migration: &Self::Migration);

    /// Takes what the user gave to an offer that was never taken up, unless this runner was given the same. So the
    /// outcome does not depend on whether the real-time thread saw that offer. It has passed `migration_from`.
    fn supersede(&mut self, withdrawn: &mut Self);
}

/// Why a runner cannot replace another.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot swap: {reason}")]
pub struct SwapError {
    reason: String,
}

impl SwapError {
    pub(crate) fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into() }
    }
}

const OFFERED: u32 = 0;
const WITHDRAWN: u32 = 1;
const TAKING: u32 = 2;
/// The contents are now the runner that was replaced.
const EXCHANGED: u32 = 3;

/// Carries a new runner to the real-time thread, and the old one back.
struct PendingSwap<R: Swappable> {
    state: AtomicU32,
    /// They belong to the live side while the state is `TAKING`, and otherwise to the publisher.
    contents: Guarded<Option<(R, R::Migration)>>,
}

impl<R: Swappable> PendingSwap<R> {
    /// For the publisher: drops the contents if the live side has no more use for them, and says whether they have gone.
    fn release(&self) -> bool {
        // Pairs with the store in `Live::current`.
        let is_final = matches!(self.state.load(Acquire), WITHDRAWN | EXCHANGED);
        if is_final {
            // SAFETY: the live side never touches the contents in these states, and they do not change again.
            drop(unsafe { self.contents.update(Option::take) });
        }
        is_final
    }
}

/// The real-time thread's side of a hot swap: the runner that is in use.
pub struct Live<R: Swappable> {
    runner: R,
    mailbox: Arc<ArcSwapOption<PendingSwap<R>>>,
    swaps: u64,
}

/// The control thread's side of a hot swap. Every runner that is replaced is dropped here.
pub struct Publisher<R: Swappable> {
    mailbox: Arc<ArcSwapOption<PendingSwap<R>>>,
    /// The outline of the runner that is in use, unless the open offer has been taken up since.
    in_use: R::Outline,
    offer: Option<(Arc<PendingSwap<R>>, R::Outline)>,
    /// Swaps that the live side may still be looking at. They are kept here so that it is never the one to free them.
    retired: Vec<Arc<PendingSwap<R>>>,
}

impl<R: Swappable> Live<R> {
    /// Puts a runner in use, and makes the publisher of its successors.
    pub fn new(mut runner: R) -> (Self, Publisher<R>) {
        runner.prepare_to_swap();
        let mailbox = Arc::new(ArcSwapOption::empty());
        let publisher =
            Publisher { mailbox: Arc::clone(&mailbox), in_use: runner.outline(), offer: None, retired: Vec::new() };
        (Self { runner, mailbox, swaps: 0 }, publisher)
    }

    /// Takes up the runner last published, if there is a new one, and returns the runner to use.
    ///
    /// A thread's first call allocates, so make one before its real-time work. Later ones neither allocate, free nor
    /// lock.
    pub fn current(&mut self) -> &mut R {
        if let Some(swap) = &*self.mailbox.load()
            // Relaxed: the mailbox has published the contents, and the exchange only decides who has them.
            && swap.state.load(Relaxed) == OFFERED
            && swap.state.compare_exchange(OFFERED, TAKING, Relaxed, Relaxed).is_ok()
        {
            let exchange = |contents: &mut Option<(R, R::Migration)>| {
                if let Some((runner, migration)) = contents {
                    runner.take_over(&mut self.runner, migration);
                    std::mem::swap(runner, &mut self.runner);
                }
            };
            // SAFETY: the publisher leaves the contents alone while the state is `TAKING`, which we have made it.
            unsafe { swap.contents.update(exchange) };
            // Pairs with `release`, which drops the old runner.
            swap.state.store(EXCHANGED, Release);
            self.swaps += 1;
        }
        &mut self.runner
    }

    /// The runner that [`current`](Self::current) last gave, with the outputs of its last run.
    pub fn in_use(&self) -> &R {
        &self.runner
    }

    /// As [`in_use`](Self::in_use), to change or run it without taking up a new one.
    pub fn in_use_mut(&mut self) -> &mut R {
        &mut self.runner
    }

    /// How many runners have been taken up.
    pub fn swaps(&self) -> u64 {
        self.swaps
    }

    /// Ends the swapping, and returns the runner in use.
    pub fn into_inner(self) -> R {
        self.runner
    }
}

impl<R: Swappable> Publisher<R> {
    /// Offers `runner` to the live side, in place of any earlier one that it has not taken up yet.
    ///
    /// # Errors
    ///
    /// If `runner` has other inputs or outputs than the one in use, or would lose its state. An earlier offer then
    /// stands.
    pub fn publish(&mut self, mut runner: R) -> Result<(), SwapError> {
        // The live side may take up the open offer at any moment, so plan to replace either runner.
        let from_in_use = runner.migration_from(&self.in_use)?;
        let from_offer = self.offer.as_ref().map(|(_, outline)| runner.migration_from(outline)).transpose()?;
        runner.prepare_to_swap();
        let withdrawn = self.close_offer();
        let migration = from_offer.filter(|_| withdrawn.is_none()).unwrap_or(from_in_use);
        if let Some(mut withdrawn) = withdrawn {
            runner.supersede(&mut withdrawn);
        }
        let outline = runner.outline();
        let swap =
            Arc::new(PendingSwap { state: AtomicU32::new(OFFERED), contents: Guarded::new(Some((runner, migration))) });
        self.mailbox.store(Some(Arc::clone(&swap)));
        self.offer = Some((swap, outline));
        self.collect();
        Ok(())
    }

    /// Whether the runner last published has yet to be taken up.
    pub fn is_pending(&self) -> bool {
        self.offer.as_ref().is_some_and(|(swap, _)| swap.state.load(Relaxed) != EXCHANGED)
    }

    /// Drops the runners that have been replaced. [`publish`](Self::publish) does so too.
    pub fn collect(&mut self) {
        if let Some((swap, _)) = &self.offer {
            swap.release();
        }
        // Once a swap has left the mailbox, nobody new can find it, so a count of one means that it is ours alone.
        self.retired.retain(|swap| !swap.release() || Arc::strong_count(swap) > 1);
    }

    /// Ends the open offer, and returns its runner unless the live side has already taken it.
    fn close_offer(&mut self) -> Option<R> {
        let (swap, outline) = self.offer.take()?;
        // Relaxed: the exchange only decides who has the contents, and `release` acquires what the live side wrote.
        let withdrawn = if swap.state.compare_exchange(OFFERED, WITHDRAWN, Relaxed, Relaxed).is_ok() {
            // SAFETY: the live side never touches the contents of a swap that has been withdrawn.
            unsafe { swap.contents.update(Option::take) }
        } else {
            self.in_use = outline;
            None
        };
        self.retired.push(swap);
        withdrawn.map(|(runner, _)| runner)
    }
}

/// Withdraws a runner that has not been taken up, and waits for a swap that is under way.
impl<R: Swappable> Drop for Publisher<R> {
    fn drop(&mut self) {
        self.close_offer();
        self.mailbox.store(None);
        self.collect();
        while !self.retired.is_empty() {
            thread::yield_now();
            self.collect();
        }
    }
}

impl<R: Swappable> fmt::Debug for Live<R> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Live").field("swaps", &self.swaps).finish_non_exhaustive()
    }
}

impl<R: Swappable> fmt::Debug for Publisher<R> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Publisher").field("pending", &self.is_pending()).finish_non_exhaustive()
    }
}
