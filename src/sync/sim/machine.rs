//! The simulated cores, and the loop that always runs the one whose clock is earliest.

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::panic::Location;
use std::ptr;
use std::rc::Rc;

use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::cache::{Access, Cache};
use super::{Picoseconds, Prices, picoseconds};

/// The most threads that one simulation can start, the first included. Each has a core to itself.
pub const MAX_CORES: usize = u128::BITS as usize;

const NEVER: Picoseconds = Picoseconds::MAX;

thread_local! {
    static MACHINE: RefCell<Option<Machine>> = const { RefCell::new(None) };
    /// The way out of the coroutine that is running, or null outside any.
    static YIELDER: Cell<*const Yielder<(), ()>> = const { Cell::new(ptr::null()) };
}

struct Core {
    /// Nothing while it runs. It is kept once it has ended, so that no later stack has its addresses.
    coroutine: Option<Coroutine<(), (), ()>>,
    /// Its clock. For a thread that sleeps, when it will wake.
    now: Picoseconds,
    /// The address that it sleeps on, and since when.
    asleep_on: Option<(usize, Picoseconds)>,
    has_ended: bool,
}

pub(super) struct Machine {
    pub(super) prices: Prices,
    pub(super) cache: Cache,
    cores: Vec<Core>,
    pub(super) current: usize,
    /// The other cores by their clocks. An entry is stale if its core's clock has changed since.
    waiting: BinaryHeap<Reverse<(Picoseconds, usize)>>,
}

/// Runs `main` on a new machine, and returns its result once every thread has ended.
///
/// # Panics
///
/// If a thread does, or if all that are left sleep for ever.
pub fn run<R: 'static>(prices: Prices, main: impl FnOnce() -> R + 'static) -> R {
    let cache = Cache::new(prices, MAX_CORES);
    let outer = MACHINE.replace(Some(Machine { prices, cache, cores: Vec::new(), current: 0, waiting: [].into() }));
    assert!(outer.is_none(), "a simulation cannot run inside another");
    let result = Rc::new(Cell::new(None));
    let result_of_main = Rc::clone(&result);
    with(|machine| machine.spawn(0, move || result_of_main.set(Some(main()))));
    while let Some(mut coroutine) = with(Machine::take_earliest) {
        let has_ended = matches!(coroutine.resume(()), CoroutineResult::Return(()));
        YIELDER.set(ptr::null());
        with(|machine| machine.put_back(coroutine, has_ended));
    }
    let stuck = with(|machine| machine.cores.iter().position(|core| !core.has_ended));
    if let Some(core) = stuck {
        // Unwinding the threads would run their destructors, which wait for each other.
        std::mem::forget(MACHINE.take());
        panic!("simulated thread {core} sleeps, and no thread is left to wake it");
    }
    MACHINE.take();
    result.take().expect("the first thread has ended")
}

#[inline]
pub(super) fn with<R>(action: impl FnOnce(&mut Machine) -> R) -> R {
    MACHINE.with_borrow_mut(|machine| action(machine.as_mut().expect("this build runs only inside `sim::run`")))
}

/// Lets the other threads run until this one's clock is the earliest again.
pub(super) fn switch() {
    let yielder = YIELDER.get();
    // SAFETY: it is null outside a coroutine, and each one sets it to its own yielder whenever it starts or is resumed.
    unsafe { yielder.as_ref() }.expect("only a simulated thread can wait").suspend(());
    YIELDER.set(yielder);
}

/// Returns when no thread's clock is earlier than this one's.
pub(super) fn wait_for_turn() {
    if with(|machine| machine.lead() > 0) {
        switch();
    }
}

/// Charges this thread for an access to `target`, which the caller makes next.
#[inline]
#[track_caller]
pub(crate) fn touch<T>(target: *const T, access: Access) {
    if access == Access::Load && with(|machine| machine.load_early(target.addr())) {
        return;
    }
    wait_for_turn();
    let place = Location::caller();
    with(|machine| {
        let now = machine.cache.access(machine.current, (target.addr(), access), place, machine.now());
        machine.cores[machine.current].now = now;
    });
}

impl Machine {
    #[inline]
    pub(super) fn now(&self) -> Picoseconds {
        self.cores[self.current].now
    }

    /// How far this thread's clock is ahead of the earliest other one.
    #[inline]
    fn lead(&self) -> Picoseconds {
        self.waiting.peek().map_or(0, |&Reverse((earliest, _))| self.now().saturating_sub(earliest))
    }

    /// Makes a load out of turn if it hits, which spares a spinning thread a switch for each. That is exact for as long
    /// as a write by the earliest thread could not have taken the line away yet.
    #[inline]
    fn load_early(&mut self, address: usize) -> bool {
        if self.lead() > picoseconds(self.prices.write_miss) {
            return false;
        }
        let Some(now) = self.cache.load_if_held(self.current, address, self.now()) else { return false };
        self.cores[self.current].now = now;
        true
    }

    /// Spends time that involves no shared memory.
    pub(super) fn spend(&mut self, time: Picoseconds) {
        self.cores[self.current].now += time;
        self.cache.end_overlap(self.current);
    }

    pub(super) fn fence(&mut self) {
        self.cores[self.current].now = self.cache.drain(self.current, self.now()) + picoseconds(self.prices.fence);
    }

    /// Starts a thread on a new core, and returns the core.
    pub(super) fn spawn(&mut self, now: Picoseconds, body: impl FnOnce() + 'static) -> usize {
        let core = self.cores.len();
        assert!(core < MAX_CORES, "a simulation has at most {MAX_CORES} threads");
        let coroutine = Coroutine::new(|yielder: &Yielder<(), ()>, ()| {
            YIELDER.set(yielder);
            body();
        });
        self.cores.push(Core { coroutine: Some(coroutine), now, asleep_on: None, has_ended: false });
        self.waiting.push(Reverse((now, core)));
        core
    }

    pub(super) fn has_ended(&self, core: usize) -> bool {
        self.cores[core].has_ended
    }

    /// Puts this thread to sleep from its next switch on, until `address` is woken or the timeout is over.
    pub(super) fn sleep(&mut self, address: usize, timeout: Option<Picoseconds>) {
        let core = &mut self.cores[self.current];
        core.asleep_on = Some((address, core.now));
        core.now = timeout.map_or(NEVER, |timeout| core.now + timeout + picoseconds(self.prices.oversleep));
    }

    /// Wakes the thread that has slept on `address` for longest, and returns whether there was one.
    pub(super) fn wake(&mut self, address: usize) -> bool {
        let running_at = self.now() + picoseconds(self.prices.wake_latency);
        let sleepers = self.cores.iter_mut().enumerate();
        let sleepers = sleepers.filter(|(_, core)| core.asleep_on.is_some_and(|(word, _)| word == address));
        let Some((index, core)) = sleepers.min_by_key(|(_, core)| core.asleep_on) else { return false };
        core.asleep_on = None;
        if running_at < core.now {
            core.now = running_at;
            self.waiting.push(Reverse((running_at, index)));
        }
        true
    }

    fn take_earliest(&mut self) -> Option<Coroutine<(), (), ()>> {
        loop {
            let Reverse((now, index)) = self.waiting.pop()?;
            let core = &mut self.cores[index];
            if core.now == now && !core.has_ended {
                (self.current, core.asleep_on) = (index, None);
                return core.coroutine.take();
            }
        }
    }

    fn put_back(&mut self, coroutine: Coroutine<(), (), ()>, has_ended: bool) {
        let core = &mut self.cores[self.current];
        (core.coroutine, core.has_ended) = (Some(coroutine), has_ended);
        if !has_ended && core.now != NEVER {
            self.waiting.push(Reverse((core.now, self.current)));
        }
    }
}
