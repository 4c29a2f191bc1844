//! Sleeping and waking, at the simulated kernel's prices.

#![forbid(unsafe_code)]

use std::ptr;
use std::time::Duration;

use super::atomic::AtomicU32;
use super::{machine, picoseconds};
use crate::sync::Relaxed;

/// A word that a thread can sleep on.
#[derive(Default)]
pub(crate) struct Futex {
    pub(crate) word: AtomicU32,
}

impl Futex {
    /// Sleeps if the word is `expected`.
    pub(crate) fn wait(&self, expected: u32, timeout: Option<Duration>) {
        machine::with(|machine| machine.spend(picoseconds(machine.prices.system_call)));
        machine::wait_for_turn();
        // No other thread runs between this load and the sleep, as the kernel's lock ensures.
        if self.word.load(Relaxed) == expected {
            let timeout = timeout.map(|timeout| picoseconds(timeout.as_secs_f64().min(1e6) * 1e9));
            machine::with(|machine| machine.sleep(ptr::from_ref(self).addr(), timeout));
            machine::switch();
        }
    }

    pub(crate) fn wake(&self) {
        machine::wait_for_turn();
        machine::with(|machine| {
            let has_woken = machine.wake(ptr::from_ref(self).addr());
            machine.spend(picoseconds(if has_woken { machine.prices.wake_call } else { machine.prices.system_call }));
        });
    }
}
