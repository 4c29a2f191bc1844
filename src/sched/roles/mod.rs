//! Proofs of what a thread may touch, and the state that they protect.
//!
//! The threads of a run share plain memory without locks. Who may touch what, and when, is argued in `PROTOCOL.md`. This
//! folder turns each right into a type that only this folder can make, so that the other folders are safe code.
//!
//! | Proof | What it says | Where it comes from |
//! | --- | --- | --- |
//! | [`Idle`] | No run is going on | The run's one [`Owner`] |
//! | [`Driver`] | We are the thread that waits for the run, or polls it | The owner, while a run is going on |
//! | [`InRun`] | The run cannot end while this exists (P1) | A driver, a [`Claimed`] batch, or a handle that is inside |
//! | [`Over`] | The run's tokens are zero (P3) | The driver |
//! | [`HeldNode`] | We alone hold this node, and it is ready (P2) | A plain loop, a counter, a claim or an event |
//! | [`HeldGraph`] | We alone are in this graph (P2) | Starting the run, or the node that enters the graph |
//! | [`Participant`] | We have this seat (P4) | Being the driver, or taking a seat |
//!
//! The folder as a whole is the boundary. A function that is visible only inside it may rely on its callers, so a file
//! here with no `unsafe` of its own still needs the same care. From outside it takes three things on trust: that a
//! `Schedule` is as its builder made it, that a proof is used with the run that it came from, and that the settings'
//! admission says truly whether the run is nested.

mod batch;
mod call;
mod counters;
mod event;
mod holdings;
mod link;
mod node;
mod queue;
mod run;
mod seat;
mod share;
mod stop;
mod tokens;

pub(crate) use batch::{BatchSlot, Claimed};
pub(crate) use call::{Caller, NodeContext, Stopped};
pub(super) use event::Completer;
pub(crate) use event::Completion;
pub(crate) use holdings::{Holdings, known};
pub(crate) use link::{HelpRequest, InboxLink, Inboxes, PoolId, SlotLink, Visitors};
pub(crate) use node::{HeldGraph, HeldNode, InOrder, Rest};
pub(crate) use run::{Driver, Idle, InRun, Owner, Tenant};
pub(crate) use seat::{Admission, Participant, Seating};
pub(crate) use share::{Entered, ScopedShare, Shared};
pub use stop::Canceller;
pub(crate) use stop::StopWord;
pub(crate) use tokens::{Over, TokenCount, Tokens};
