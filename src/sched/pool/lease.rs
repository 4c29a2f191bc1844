//! The run slots that a pool leases to runners, and takes back.

#![forbid(unsafe_code)]

use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::Arc;

use super::PoolShared;
use crate::sched::policy::constants::SWEPT_SLOTS;
use crate::sched::wake::RunSlot;
use crate::sync::{MutexGuard, lock};

#[derive(Default)]
pub(super) struct Slots {
    leased: usize,
    /// Slots whose runners have gone while some thread could still look at them (P1). Each waits to be leased again, or
    /// to be freed when another runner goes.
    retired: VecDeque<Arc<RunSlot>>,
}

impl Slots {
    /// Frees retired slots, until it has come upon a few that are still in use.
    fn sweep(&mut self) {
        for _ in 0..SWEPT_SLOTS {
            while self.retired.pop_front_if(|slot| slot.visitors.are_gone()).is_some() {}
            self.retired.rotate_left(self.retired.len().min(1));
        }
    }
}

impl PoolShared {
    /// Gives nothing in a forked child if the lock is taken, since its holder may have been left behind in the parent.
    fn lock_slots(&self) -> Option<MutexGuard<'_, Slots>> {
        if self.process.is_ancestor() { self.slots.try_lock().ok() } else { Some(lock(&self.slots)) }
    }

    pub(crate) fn lease(self: &Arc<Self>) -> Lease {
        let retired = self.lock_slots().and_then(|mut slots| {
            let Slots { leased, retired } = &mut *slots;
            *leased += 1;
            let slot = retired.pop_back();
            // Giving one back must not allocate: the last handle of a run may be dropped anywhere.
            retired.shrink_to(4 * (retired.len() + *leased));
            retired.reserve(*leased);
            slot
        });
        let slot = retired.unwrap_or_else(|| Arc::new(RunSlot::new(self.id, self.seats())));
        Lease { slot, pool: Arc::clone(self) }
    }
}

/// One runner's use of a slot. It keeps the pool alive, and with it every slot that this one links to.
pub(crate) struct Lease {
    slot: Arc<RunSlot>,
    pool: Arc<PoolShared>,
}

impl Lease {
    #[inline(always)]
    pub(crate) fn pool(&self) -> &Arc<PoolShared> {
        &self.pool
    }
}

impl Deref for Lease {
    type Target = RunSlot;

    #[inline(always)]
    fn deref(&self) -> &RunSlot {
        &self.slot
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let kept = (!self.slot.visitors.are_gone()).then(|| Arc::clone(&self.slot));
        // A slot that is leaked lasts long enough too.
        let Some(mut slots) = self.pool.lock_slots() else { return std::mem::forget(kept) };
        slots.leased = slots.leased.saturating_sub(1);
        slots.sweep();
        slots.retired.extend(kept);
    }
}
