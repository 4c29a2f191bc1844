//! Why a node is called and what it answers, and the words in which the executor keeps both.

#![forbid(unsafe_code)]

/// What a node of a graph wants when its call returns.
///
/// Its scheduling successors start when it is first `Pending` or `Poll`, or else when it is `Done`. A run that stops
/// early does not call suspended nodes again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step {
    /// It has finished.
    Done,
    /// Run its nested graph of this index, then call it with [`Entry::Returned`].
    Enter(u32),
    /// It has called its context's `defer`. Call it with [`Entry::Completed`] once the handle completes.
    Pending,
    /// Call it with [`Entry::Polled`] when the thread that waits for the run has nothing else to do.
    Poll,
}

/// Why a node of a graph is being called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Entry {
    /// Its predecessors are done.
    Start,
    /// Its nested graph of this index has finished.
    Returned(u32),
    /// Its handle has completed.
    Completed,
    /// It asked to be polled.
    Polled,
}

/// What came of one call of a node: a [`Step`] in the low bits, and two flags.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Reply(u32);

impl Reply {
    pub(crate) const DONE: Self = Self(0);
    /// The node has failed, or the run has stopped, and the error is recorded.
    pub(crate) const FAILED: Self = Self(1 << 31);
    /// The node has made a completion handle.
    pub(super) const DEFERRED: Self = Self(1 << 30);

    pub(super) fn with_step(self, step: Step) -> Self {
        let code = match step {
            Step::Done => 0,
            Step::Pending => 1,
            Step::Poll => 2,
            Step::Enter(index) => index.saturating_add(3).min(Self::DEFERRED.0 - 1),
        };
        Self(self.0 | code)
    }

    pub(super) fn with_failure(self) -> Self {
        Self(self.0 | Self::FAILED.0)
    }

    /// Nothing if the node has failed or deferred.
    #[inline]
    pub(super) fn step(self) -> Option<Step> {
        match self.0 {
            0 => Some(Step::Done),
            1 => Some(Step::Pending),
            2 => Some(Step::Poll),
            code if code < Self::DEFERRED.0 => Some(Step::Enter(code - 3)),
            _ => None,
        }
    }

    pub(super) fn has_failed(self) -> bool {
        self.0 & Self::FAILED.0 != 0
    }

    pub(super) fn has_deferred(self) -> bool {
        self.0 & Self::DEFERRED.0 != 0
    }
}

/// How far a node has got: an [`Entry`], and in the lowest bit whether its scheduling successors have been released.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Progress(u32);

impl Progress {
    const RELEASED: u32 = 1;
    pub(crate) const START: Self = Self(0);
    pub(crate) const COMPLETED: Self = Self(1 << 1 | Self::RELEASED);
    pub(crate) const POLLED: Self = Self(2 << 1 | Self::RELEASED);

    pub(super) fn returned_from(self, index: u32) -> Self {
        Self((index + 3) << 1 | self.0 & Self::RELEASED)
    }

    #[inline]
    pub(super) fn entry(self) -> Entry {
        match self.0 >> 1 {
            0 => Entry::Start,
            1 => Entry::Completed,
            2 => Entry::Polled,
            code => Entry::Returned(code - 3),
        }
    }

    #[inline]
    pub(crate) fn has_released(self) -> bool {
        self.0 & Self::RELEASED != 0
    }
}
