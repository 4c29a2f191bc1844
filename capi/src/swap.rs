//! Replacing a runner under a running loop.

use std::mem::MaybeUninit;

use thunkrt::{Live, Swappable};

use crate::graph::BuiltGraph;
use crate::runner::Runner;
use crate::status::{Failure, Status, guard};
use crate::{destroy, required};

/// Holds a runner. It becomes live only when asked, since that takes memory.
pub enum Slot<R: Swappable> {
    Fixed(R),
    Live(Live<R>),
    /// Only while it changes from the one to the other.
    Empty,
}

impl<R: Swappable> Slot<R> {
    #[inline]
    pub fn get(&self) -> &R {
        match self {
            Self::Fixed(runner) => runner,
            Self::Live(live) => live.in_use(),
            Self::Empty => unreachable!("a slot is filled again at once"),
        }
    }

    #[inline]
    pub fn get_mut(&mut self) -> &mut R {
        match self {
            Self::Fixed(runner) => runner,
            Self::Live(live) => live.in_use_mut(),
            Self::Empty => unreachable!("a slot is filled again at once"),
        }
    }

    /// Leaves the slot empty, unless it fails.
    fn take_fixed(&mut self) -> Result<R, Failure> {
        match std::mem::replace(self, Self::Empty) {
            Self::Fixed(runner) => Ok(runner),
            other => {
                *self = other;
                Err(Failure::argument("the runner already has a publisher"))
            }
        }
    }

    fn go_live(&mut self) -> Result<thunkrt::Publisher<R>, Failure> {
        let (live, publisher) = Live::new(self.take_fixed()?);
        *self = Self::Live(live);
        Ok(publisher)
    }

    fn update(&mut self) -> bool {
        let Self::Live(live) = self else { return false };
        let before = live.swaps();
        live.current();
        live.swaps() != before
    }
}

/// Hands new runners to one that is in use on another thread, and frees those that they replace.
pub enum Publisher {
    Program(thunkrt::Publisher<thunkrt::Runner>),
    Graph(thunkrt::Publisher<BuiltGraph>),
}

/// Makes the one publisher of a runner.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_publisher_create(
    runner: Option<&mut Runner>,
    publisher: Option<&mut MaybeUninit<Box<Publisher>>>,
) -> Status {
    guard(|| {
        required(publisher, "publisher")?.write(Box::new(match required(runner, "runner")? {
            Runner::Program { slot, .. } => Publisher::Program(slot.go_live()?),
            Runner::Graph { slot, .. } => Publisher::Graph(slot.go_live()?),
        }));
        Ok(())
    })
}

/// Offers `next`, in place of an earlier offer that has not been taken up. It must have the same inputs and outputs, and
/// feed back all that is state now. The call takes `next` over, and destroys it if it fails.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_publisher_publish(publisher: Option<&mut Publisher>, next: Option<Box<Runner>>) -> Status {
    guard(|| {
        let published = match (required(publisher, "publisher")?, &mut *required(next, "next")?) {
            (Publisher::Program(publisher), Runner::Program { slot, .. }) => publisher.publish(slot.take_fixed()?),
            (Publisher::Graph(publisher), Runner::Graph { slot, .. }) => publisher.publish(slot.take_fixed()?),
            _ => return Err(Failure::argument("cannot swap: one runner is a program's, and the other a graph's")),
        };
        published.map_err(Failure::argument)
    })
}

/// Frees the runners that have been replaced, as publishing does too. It returns whether an offer is still waiting.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_publisher_collect(publisher: Option<&mut Publisher>) -> bool {
    fn collect<R: Swappable>(publisher: &mut thunkrt::Publisher<R>) -> bool {
        // In this order, a `false` means that the replaced runner has been freed.
        let is_pending = publisher.is_pending();
        publisher.collect();
        is_pending
    }
    let mut is_pending = false;
    guard(|| {
        is_pending = match publisher {
            Some(Publisher::Program(publisher)) => collect(publisher),
            Some(Publisher::Graph(publisher)) => collect(publisher),
            None => false,
        };
        Ok(())
    });
    is_pending
}

/// Its runner works on.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_publisher_destroy(publisher: Option<Box<Publisher>>) {
    destroy(publisher);
}

/// Takes up the latest offer of the runner's publisher, and returns whether there was one. State, options, cancellers
/// and monitors carry over, and outputs and views do not. A thread's first call allocates, and no later one does.
#[unsafe(no_mangle)]
pub extern "C" fn thunkrt_runner_update(runner: Option<&mut Runner>) -> bool {
    match runner {
        Some(Runner::Program { slot, .. }) => slot.update(),
        Some(Runner::Graph { slot, .. }) => slot.update(),
        None => false,
    }
}
