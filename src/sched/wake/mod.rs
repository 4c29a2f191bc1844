//! How threads find a run's work, and how they park and are woken.
//!
//! - Everything here is atomics that belong to the pool, so any thread may look at any of it at any time (P1).
//! - No wake-up is lost (P5). A publisher writes its news, issues a fence, and reads whether anybody needs telling. The
//!   other side writes that it needs telling, issues a fence, and reads the news.
//! - A slot has at most one request for help out, so the queues of requests are bounded and never allocate.

#![forbid(unsafe_code)]

mod parker;
mod requests;
mod slot;

pub(crate) use parker::Parker;
pub(crate) use requests::RequestQueue;
pub(crate) use slot::{Claim, RunSlot};
