//! Lets a profile see which step a region is at.

#![forbid(unsafe_code)]

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::for_each_step;
use crate::codegen::TARGET;
use crate::plan::{Origin, Step};

pub(crate) struct Marks {
    /// The number of the step that is running, from 1, or 0 between runs. It orders nothing.
    pub(in crate::codegen) current: AtomicU32,
    /// Each step, before those that are nested in it, with an estimate of its own time.
    pub steps: Vec<(Origin, u64)>,
}

impl Marks {
    pub(super) fn new(region: &[Step]) -> Self {
        let mut steps = Vec::new();
        for_each_step(region, &mut |Step { work, origin }| {
            steps.push((origin.clone(), if work.sequences().is_empty() { work.nanoseconds(TARGET) } else { 1 }));
        });
        Self { current: AtomicU32::new(0), steps }
    }

    #[inline]
    pub(super) fn set(&self, number: u32) {
        self.current.store(number, Relaxed);
    }

    /// The position in [`Self::steps`] of the step that is running.
    pub(crate) fn sample(&self) -> Option<usize> {
        (self.current.load(Relaxed) as usize).checked_sub(1)
    }
}
