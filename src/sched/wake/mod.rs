//! How threads find a run's work, and how they park and are woken.
//!
//! - Everything here is atomics that belong to the pool, so a thread may look at it whether or not a run is going on (P1).
//! - No wake-up is lost (P5). A publisher writes its news, issues a fence, and reads whether anybody needs telling. The
//!   other side writes that it needs telling, issues a fence, and reads the news.
//! - The queues of requests are linked through the slots or bounded, and never allocate.
//! - Nothing that a run does for each hand-off takes longer in a larger pool.

#![forbid(unsafe_code)]

mod calls;
mod parker;
mod patrol;
mod requests;
mod sleepers;
mod slot;
mod spinner;
mod urgency;

pub(crate) use calls::Call;
pub(crate) use parker::Parker;
pub(crate) use requests::{Deques, RequestQueue};
pub(crate) use sleepers::Sleepers;
pub(crate) use slot::{Claim, RunSlot};
pub(crate) use spinner::Spinner;
pub(crate) use urgency::Urgency;

/// The positions of a word's set bits, from the lowest.
fn bits(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (word != 0).then(|| word.trailing_zeros() as usize)?;
        word &= word - 1;
        Some(lowest)
    })
}
