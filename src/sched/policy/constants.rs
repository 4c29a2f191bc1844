//! Every number that tunes or bounds the scheduler, each with its reason.
//!
//! A `_DIVISOR` of 16 stands for one sixteenth. Under loom some are smaller, so that a small model reaches the case
//! that they guard.

use std::ops::Range;
use std::time::Duration;

// Sharing a graph

/// What a node is taken to cost until it is hinted or timed. It is high so that a first run is shared.
pub(crate) const UNKNOWN_COST_NS: u32 = 100_000;
/// A thread offers all its other nodes before it starts one that costs this much, so that none waits long for it.
pub(crate) const LONG_NODE_NS: u32 = 4_000;
/// A ready queue is split when it holds this much work. A hand-off costs about three transfers of a cache line.
pub(crate) const HAND_OFF_NS: u64 = 500;
/// What tracking one node or edge costs when several threads do it.
pub(crate) const TRACKING_NS: u64 = 10;
/// What it costs to get a helper going and to hear that it has finished.
pub(crate) const SHARING_NS: u64 = 1_000;
/// Sharing must be forecast to save this fraction of the work, since a smaller gain is within the forecast's error.
pub(crate) const MIN_SAVING_DIVISOR: u64 = 16;
/// What follows a node counts towards its weight only up to this many times its own cost. A trivial node is not worth
/// moving for its successors, since its holder will get to them as soon.
pub(crate) const MAX_WEIGHT_FACTOR: u32 = 16;

// Keeping costs up to date

/// Each node is timed in this many of the first runs, and the least time counts, since the first run is cold.
pub(crate) const FIRST_PROFILES: u8 = 3;
/// The same for each later profile, where one more run guards against an interruption.
pub(crate) const LATER_PROFILES: u8 = 2;
/// A graph is timed whole once in this many entries. That bounds both the cost of the clock and how late a change is
/// seen.
pub(crate) const CHECK_PERIOD: u32 = 8;
/// After this many checks each node is timed again, since costs can shift while their sum stays the same.
pub(crate) const CHECKS_PER_PROFILE: u32 = 128;

// Trying one thread

/// The runs that are tried alone. A shorter one is not shared anyway. A longer one gains, and to try it alone would
/// lose too much.
pub(crate) const TRIAL_RANGE_NS: Range<u64> = 3_000..200_000;
/// A verdict rests on the median of this many runs, so that two may be disturbed.
pub(crate) const TRIAL_SAMPLES: usize = 5;
/// One run in this many is timed, which keeps the clock's share of a run small.
pub(crate) const TRIAL_STRIDE: u32 = 4;
/// The same for runs too short to be tried, beside which two readings of the clock are dear.
pub(crate) const TRIAL_SHORT_STRIDE: u32 = 1024;
/// The first runs are not timed, since they are cold and time their nodes.
pub(crate) const TRIAL_UNTIMED_RUNS: u32 = 8;
/// The verdicts between two tries of the slower way grow by this factor, so that trying costs ever less.
pub(crate) const PATIENCE_GROWTH: u32 = 8;
/// They grow to this, so that a lasting change is still found within about 10,000 runs.
pub(crate) const MAX_PATIENCE: u32 = 512;
/// Or to this where the other way is hardly slower, as when the worker has yet to be moved off the caller's core.
pub(crate) const CLOSE_PATIENCE: u32 = 16;
/// Sharing that is faster by this fraction gains clearly, and a slow spell after that is likely to be short.
pub(crate) const CLEAR_GAIN_DIVISOR: u64 = 16;
/// Sharing must be slower by this fraction before one thread is tried again, so that noise does not start a try.
pub(crate) const RETRY_LOSS_DIVISOR: u64 = 32;
/// Sharing that is slower by this fraction has changed since it won, and the wait for the next try is cut short.
pub(crate) const HEAVY_LOSS_DIVISOR: u64 = 4;
/// Two times within this fraction of each other are too close for a long wait.
pub(crate) const CLOSE_DIVISOR: u64 = 8;
/// The time alone rises by at most this fraction in a verdict, so that a busy moment does not flatter sharing.
pub(crate) const ALONE_RISE_DIVISOR: u64 = 8;
/// A first try that loses by less than this fraction may have been unlucky, and is repeated.
pub(crate) const NARROW_LOSS_DIVISOR: u64 = 2;

// Parallel loops

/// A loop takes one thread for each this much of its work, which is more than bringing a helper in costs.
pub(crate) const MIN_LOOP_SHARE_NS: u64 = 1_500;
/// The least work that is worth a claim of its own, since a claim may have to fetch a cache line.
pub(crate) const MIN_CLAIM_NS: u64 = 400;
/// The most work in one claim, if the chunks are small enough. It bounds how late a loop sees that its run has stopped.
pub(crate) const MAX_CLAIM_NS: u64 = 1_000_000;

// Waking

/// A worker is woken for work that saves this much. Waking costs the waker about 5 µs, and the worker comes 10 to 35 µs
/// later.
pub(crate) const WAKE_COST_NS: u32 = 20_000;
/// Or for a burst of smaller calls that would have saved this much. It is more, since the burst may be about to end.
pub(crate) const BURST_WAKE_NS: u32 = 2 * WAKE_COST_NS;
/// Calls this close together are a burst, which one wake-up would have served.
pub(crate) const BURST_GAP: Duration = Duration::from_micros(100);

// Spinning and polling

/// One period of spinning, by default: about what it costs to be woken.
pub(crate) const DEFAULT_SPIN: Duration = Duration::from_micros(25);
/// A thread that waits for its own run spins this many periods, since being woken would add to the run's time.
pub(crate) const OWN_RUN_PERIODS: u32 = 8;
/// A worker spins up to this many periods while its run goes on, since more work is then likely to come.
pub(crate) const MAX_SPIN_PERIODS: u32 = 40;
/// A spin reads the clock once in this many turns, since a reading costs about as much as a turn.
pub(crate) const TURNS_PER_READING: u32 = 16;
/// After this long a spinning worker yields, in case the thread that it waits for needs its core.
pub(crate) const YIELD_AFTER: Duration = Duration::from_micros(10);
/// The shortest sleep between two polls of a node: about what a sleep and a wake-up cost.
pub(crate) const MIN_POLL_INTERVAL: Duration = Duration::from_micros(20);
/// The longest, which bounds how late the driver sees news that nobody can wake it for.
pub(crate) const MAX_POLL_INTERVAL: Duration = Duration::from_millis(1);
/// Between those, the sleep is this fraction of the wait so far, so that it adds at most that fraction to it.
pub(crate) const POLL_INTERVAL_DIVISOR: u32 = 4;

// Waking ahead of a periodic caller

/// A call is on time within this fraction of the period, which allows for the caller's jitter.
pub(crate) const ON_TIME_DIVISOR: f64 = 8.0;
/// A call's error moves the expected time by this fraction of itself, so that jitter is mostly ignored.
pub(crate) const PHASE_GAIN_DIVISOR: f64 = 4.0;
/// It moves the period by this smaller fraction, so that the two corrections do not oscillate.
pub(crate) const PERIOD_GAIN_DIVISOR: f64 = 16.0;
/// An alarm is set after this many calls on time, since fewer may be chance.
pub(crate) const SURE_CONFIDENCE: u32 = 4;
/// What a call that is not on time takes from the confidence.
pub(crate) const MISS_PENALTY: u32 = 3;
/// The confidence stops here, so that it outlasts two such calls in a row and not three.
pub(crate) const MAX_CONFIDENCE: u32 = 10;
/// Waking early costs a spin, and is not worth it unless the period is this many spins long.
pub(crate) const MIN_SPINS_PER_PERIOD: f64 = 10.0;
/// After this many calls in a row that each bring one run, a worker no longer spins for a second.
pub(crate) const LONE_RUNS: u32 = 8;
/// A sleep that overruns by more than this was preempted, and counts only as this much.
pub(crate) const MAX_OVERSLEEP_US: f64 = 200.0;
/// Each sleep moves the estimate of the overrun by this fraction, which smooths it.
pub(crate) const OVERSLEEP_GAIN_DIVISOR: f64 = 8.0;

// Data layout

/// How many batches one thread can have on offer. With the word of its share they fill a cache line.
pub(crate) const BATCH_SLOTS: usize = if cfg!(thunkrt_loom) { 2 } else { 6 };
/// A node with fewer successors that wait for it alone releases them one by one, which is then cheaper than a slice.
pub(crate) const MIN_SIBLINGS: usize = if cfg!(thunkrt_loom) { 3 } else { 4 };
/// From this in-degree on, threads put off their decrements of a counter, which they would otherwise pass to and fro.
pub(crate) const WIDE_DEGREE: u32 = if cfg!(thunkrt_loom) { 3 } else { 6 };
/// Up to this many counters get a cache line each, so that threads do not contend. That takes 1 MiB.
pub(crate) const MAX_SPREAD_COUNTERS: usize = if cfg!(thunkrt_loom) { 0 } else { 1 << 14 };
/// The counters of this many of a node's edges are prefetched, which keeps a node with many edges cheap.
pub(crate) const PREFETCHED_EDGES: usize = 4;

// Limits

/// A run has at most this many threads, one for each bit of the word that says which seats are taken.
pub(crate) const MAX_SEATS: usize = 64;
/// Far more than any machine runs at once, and few enough to prepare for without running out of memory.
pub(crate) const MAX_THREADS: usize = 4096;
/// Each graph that runs as a plain loop inside another takes stack. A deeper one goes to the ready queue, and the stack
/// unwinds.
pub(crate) const MAX_PLAIN_DEPTH: u32 = 6;
/// A worker's deque is given at most this many requests, since `crossbeam-deque` would allocate for more.
pub(crate) const DEQUE_CAPACITY: usize = if cfg!(thunkrt_loom) { 1 } else { 64 };
/// A runner takes this many run ids at a time, so that runs seldom touch the process's counter.
pub(crate) const RUN_ID_BLOCK: u64 = 1 << 20;
/// The most events that a trace keeps for each thread. More would take gigabytes.
pub(crate) const MAX_TRACE_EVENTS: usize = 1 << 24;
