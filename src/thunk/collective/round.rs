//! One round of a collective on one device: which bytes move, and what is made of those that arrive.

#![forbid(unsafe_code)]

use std::ops::Range;

use thunkrt_kernels::map::Fold;

use super::{Exchange, Route};

pub(super) struct Round {
    pub route: Route,
    /// Combines the parts that arrive. Without it they are joined, and none at all gives zeros.
    pub fold: Option<Fold>,
    /// The bytes of the result that the round writes, and that a second round then offers.
    pub target: Range<usize>,
}

impl Round {
    /// Fills the round's target from what a finished exchange has received.
    pub(super) fn combine(&self, exchange: &dyn Exchange, mut target: &mut [u8]) {
        let count = self.route.receives().len();
        if count == 0 {
            target.fill(0);
        } else if let Some(fold) = self.fold {
            target.copy_from_slice(exchange.received(0));
            for index in 1..count {
                fold.combine(target, exchange.received(index));
            }
        } else {
            for index in 0..count {
                let part = exchange.received(index);
                let (filled, rest) = target.split_at_mut(part.len());
                filled.copy_from_slice(part);
                target = rest;
            }
        }
    }
}
