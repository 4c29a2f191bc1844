//! Simulated threads, with as much of the standard library's interface as the pool uses.

#![forbid(unsafe_code)]

use super::{machine, wait};

/// A simulated thread has no name, and its stack is the simulator's.
pub(crate) struct Builder;

impl Builder {
    pub(crate) fn new() -> Self {
        Self
    }

    pub(crate) fn name(self, _: String) -> Self {
        self
    }

    pub(crate) fn stack_size(self, _: usize) -> Self {
        self
    }

    pub(crate) fn spawn(self, body: impl FnOnce() + 'static) -> std::io::Result<JoinHandle<()>> {
        Ok(JoinHandle(Thread(machine::with(|machine| machine.spawn(machine.now(), body))), ()))
    }
}

/// A thread's core.
pub(crate) struct Thread(usize);

impl Thread {
    pub(crate) fn id(&self) -> usize {
        self.0
    }
}

pub(crate) struct JoinHandle<T>(Thread, T);

impl<T> JoinHandle<T> {
    pub(crate) fn thread(&self) -> &Thread {
        &self.0
    }

    pub(crate) fn join(self) -> std::thread::Result<T> {
        const PATIENCE: u32 = 1_000_000;
        for _ in 0..PATIENCE {
            if machine::with(|machine| machine.has_ended(self.0.id())) {
                return Ok(self.1);
            }
            wait(1e4);
        }
        panic!("simulated thread {} does not end", self.0.id());
    }
}

pub(crate) fn current() -> Thread {
    Thread(machine::with(|machine| machine.current))
}

/// No other thread wants the core, so this only takes time.
pub(crate) fn yield_now() {
    wait(machine::with(|machine| machine.prices.system_call));
}
