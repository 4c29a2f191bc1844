//! What the scheduler's clients give it to call.

#![forbid(unsafe_code)]

use std::sync::Arc;

use super::Step;
use crate::sched::{NodeContext, RunError, TraceEventKind};

/// The work of a schedule's nodes.
pub(crate) trait Nodes: Sync {
    /// Runs `node`. No two threads run one node at once, and a call sees what the node's earlier calls and its
    /// predecessors wrote. A panic fails the run.
    fn run(&self, node: u32, context: &NodeContext<'_>) -> Result<Step, RunError>;

    /// The place to put on the node's errors. It must not allocate.
    fn name(&self, node: u32) -> Option<Arc<str>>;
}

/// [`Nodes`] as the executor calls them. A node that is done says nothing, and any other leaves its reply in the
/// context, so that the usual call moves no result about and can end in a jump.
pub(crate) trait Calls: Sync {
    /// Starts or resumes the context's node.
    fn call(&self, context: &NodeContext<'_>);

    /// The same as `call`, for a node that is known to be at its start.
    #[inline(always)]
    fn start(&self, context: &NodeContext<'_>) {
        self.call(context);
    }

    /// Like `start`, in a plain loop. This thread also holds the nodes after the context's and before `end`, so the
    /// call may go on to start them in order, for as long as [`NodeContext::may_go_on`].
    #[inline(always)]
    fn start_some(&self, context: &mut NodeContext<'_>, _end: u32) {
        self.start(context);
    }

    /// The place to put on the node's errors. It must not allocate.
    fn place(&self, node: u32) -> Option<Arc<str>>;
}

impl<N: Nodes> Calls for N {
    #[inline(always)]
    fn call(&self, context: &NodeContext<'_>) {
        match self.run(context.node(), context) {
            Ok(Step::Done) => {}
            Ok(step) => context.answer(step),
            Err(error) => context.fail(error),
        }
    }

    fn place(&self, node: u32) -> Option<Arc<str>> {
        self.name(node)
    }
}

/// Nodes whose calls are recorded. A traced run has an executor of its own, so an untraced one pays nothing.
pub(crate) struct Traced<'a, N>(pub(crate) &'a N);

impl<N: Calls> Calls for Traced<'_, N> {
    fn call(&self, context: &NodeContext<'_>) {
        context.scope.record_span(TraceEventKind::Task, context.node(), || self.0.call(context));
    }

    fn place(&self, node: u32) -> Option<Arc<str>> {
        self.0.place(node)
    }
}
