//! Calling a node. The context that it is given is its proof that this thread holds it.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{HeldNode, InOrder, Rest};
use crate::sched::exec::{Calls, Progress, Reply, RunScope};
use crate::sched::{RunError, StopSignal};

/// What a running node is given. Its services are in `exec/context.rs`.
pub(crate) struct NodeContext<'a> {
    pub(in crate::sched) scope: &'a RunScope<'a>,
    node: u32,
    pub(in crate::sched) progress: Progress,
    pub(in crate::sched) reply: Cell<Reply>,
}

impl<'a> NodeContext<'a> {
    #[inline(always)]
    fn new(scope: &'a RunScope<'a>, node: u32, progress: Progress) -> Self {
        Self { scope, node, progress, reply: Cell::new(Reply::DONE) }
    }

    /// The node that is running.
    #[inline(always)]
    pub(in crate::sched) fn node(&self) -> u32 {
        self.node
    }

    /// For [`Calls::start_some`]: whether the node was done at once, and there is certainly no reason to stop.
    #[inline(always)]
    pub(in crate::sched) fn may_go_on(&self, stop: StopSignal<'_>) -> bool {
        self.reply.get() == Reply::DONE && stop.is_calm()
    }

    /// For [`Calls::start_some`], which alone is given the context mutably: moves on to the next node of its range.
    #[inline(always)]
    pub(in crate::sched) fn go_on_to(&mut self, node: u32) {
        debug_assert_eq!(node, self.node + 1);
        self.node = node;
    }

    /// Makes a call, and turns a panic into the node's failure.
    #[inline(always)]
    fn reply_to(&mut self, call: impl FnOnce(&mut Self)) -> Reply {
        if let Err(payload) = catch_unwind(AssertUnwindSafe(|| call(self))) {
            self.fail(RunError::from_panic(payload));
        }
        self.reply.get()
    }
}

impl HeldNode {
    /// Starts or resumes the node.
    #[inline(always)]
    pub(crate) fn call(&mut self, scope: &RunScope<'_>, nodes: &impl Calls, progress: Progress) -> Reply {
        NodeContext::new(scope, self.0, progress).reply_to(|context| nodes.call(context))
    }
}

/// Starts one node after another with a single context, which saves setting one up for each.
pub(crate) struct Caller<'a>(NodeContext<'a>);

impl<'a> Caller<'a> {
    #[inline(always)]
    pub(crate) fn new(scope: &'a RunScope<'a>) -> Self {
        Self(NodeContext::new(scope, 0, Progress::START))
    }

    /// After any reply but [`Reply::DONE`], the caller must not be used again.
    #[inline(always)]
    pub(crate) fn start(&mut self, nodes: &impl Calls, node: &mut HeldNode) -> Reply {
        self.0.node = node.0;
        self.0.reply_to(|context| nodes.start(context))
    }
}

/// Where a plain loop has stopped: at a node that was not done at once.
pub(crate) struct Stopped<'a> {
    pub(crate) node: HeldNode,
    pub(crate) reply: Reply,
    pub(crate) rest: Rest<'a>,
}

impl<'a> InOrder<'a> {
    /// Starts each remaining node before `end` in turn, for as long as they are done at once.
    #[inline(always)]
    pub(crate) fn run_until(self, end: u32, scope: &RunScope<'_>, nodes: &impl Calls) -> Result<Self, Stopped<'a>> {
        let (stop, end) = (scope.run.stop_signal(), end.min(self.remaining().end));
        let mut context = NodeContext::new(scope, self.next, Progress::START);
        while context.node < end {
            let reply = if stop.should_stop() {
                Reply::FAILED
            } else {
                context.reply_to(|context| nodes.start_some(context, end))
            };
            if reply != Reply::DONE {
                let rest = Rest(Self { graph: self.graph, next: context.node });
                return Err(Stopped { node: HeldNode(context.node), reply, rest });
            }
            context.node += 1;
        }
        Ok(Self { graph: self.graph, next: context.node })
    }
}
