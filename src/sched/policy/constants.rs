//! Every number that tunes or bounds the scheduler, each with its reason.
//!
//! A `_DIVISOR` of 16 stands for one sixteenth. Under loom some are smaller, so that a small model reaches the case
//! that they guard.

use std::time::Duration;

// Sharing a graph

/// What a node is taken to cost until it is hinted or timed. It is high so that a first run is shared.
pub(crate) const UNKNOWN_COST_NS: u32 = 100_000;
/// A thread offers all its other nodes before it starts one that costs this much, so that none waits long for it.
pub(crate) const LONG_NODE_NS: u32 = 4_000;
/// A ready queue is split when it holds this much work. A hand-off costs about three transfers of a cache line.
pub(crate) const HAND_OFF_NS: u64 = 500;
/// What each further thread adds to a graph when there are many, since all count on the same few cache lines. So among
/// many threads a queue is split later.
pub(crate) const JOIN_GRAPH_NS: u64 = 250;
/// What tracking one node or edge costs when several threads do it.
pub(crate) const TRACKING_NS: u64 = 10;
/// What it costs to get a helper going and to hear that it has finished.
pub(crate) const SHARING_NS: u64 = 1_000;
/// Sharing must be forecast to save this fraction of the work, since a smaller gain is within the forecast's error.
pub(crate) const MIN_SAVING_DIVISOR: u64 = 16;
/// What follows a node counts towards its weight only up to this many times its own cost. A trivial node is not worth
/// moving for its successors, since its holder will get to them as soon.
pub(crate) const MAX_WEIGHT_FACTOR: u32 = 16;

// Looking at the clock

/// A thread looks at the clock once for each this much time. A look and a timing take 40 ns, so that costs 0.5%.
pub(crate) const LOOK_PERIOD_NS: u64 = 8_000;
/// A graph is looked at this often however short it is, so that a surprise is seen with half of it still to share.
pub(crate) const MIN_LOOKS: u64 = 2;
/// And at least once in this many nodes, which take 400 ns if they are empty.
pub(crate) const MAX_STRIDE: u32 = 256;
/// The pause before a paced run pays for up to this many looks. They add half a microsecond, and a surprise is seen
/// within a sixteenth of the graph.
pub(crate) const PACED_LOOKS: u64 = 16;
/// The same for a compiled program, in which only a loop with no fixed count can surprise.
pub(crate) const PACED_PROGRAM_LOOKS: u64 = 2;
/// A graph that is entered more often than looks are due has nodes timed in one entry of this many.
pub(crate) const BUSY_SAMPLE_PERIOD: u32 = 16;
/// What a timing of a node may be off by: the clock's step on aarch64, or a miss of the nearest caches.
pub(crate) const NOISE_NS: u32 = 50;
/// A thread that is this far behind twice the forecast offers its nodes. A timer's interrupt takes 2 to 5 µs.
pub(crate) const LATE_NS: u64 = 8_000;
/// One that is this far behind only has the costs checked, since sharing could not save less.
pub(crate) const SLOW_NS: u64 = SHARING_NS;
/// An alarm ends after this many nodes in a row that are as forecast, so a false one costs little.
pub(crate) const ALARM_NODES: u32 = 4;

// Remembering costs

/// A node's cost is the least of this many first timings, since the first run is cold.
pub(crate) const FIRST_TIMINGS: u32 = 3;
/// A cost that is too high falls by a quarter once in this many runs, and so halves in 80: a tenth of a second of audio.
pub(crate) const DECAY_PERIOD: u32 = 32;
/// A forecast is made anew when the costs have moved by this fraction of the graph's work.
pub(crate) const DRIFT_DIVISOR: u64 = 4;

// Small pieces of compiled programs

/// A loop that costs less than this is a small piece, and so is a graph whose nodes cost less on average. Between two dies,
/// sharing such pieces made programs take from 0.55 to 2.2 times as long.
pub(crate) const SMALL_PIECE_NS: u64 = 40_000;
/// A compiled thunk or loop that is slower than forecast but takes less than this has only met cold caches, which made a
/// policy of 5 µs take 85. Another thread, just woken and as cold, would make it slower still.
pub(crate) const PROGRAM_SURPRISE_NS: u64 = 100_000;
/// Small pieces are held back in at least this many first runs, and until those have taken this long, since a short program takes
/// many runs to get warm.
pub(crate) const BASELINE_RUNS: u32 = 5;
pub(crate) const BASELINE_NS: u64 = 1_000_000;
/// But only for this long in each run, so that a long one does not go without help.
pub(crate) const HOLD_BACK_NS: u64 = 2_000_000;
/// A verdict is the median of this many runs, so that two may be disturbed.
pub(crate) const VERDICT_RUNS: usize = 5;
/// Sharing loses if it is slower by this fraction, and gains clearly if it is faster by this one.
pub(crate) const LOSS_DIVISOR: u64 = 32;
pub(crate) const CLEAR_GAIN_DIVISOR: u64 = 8;
/// A way is left after this many bad verdicts in a row. If it had won, the number doubles with each change, up to this.
pub(crate) const MIN_STRIKES: u32 = 3;
pub(crate) const MAX_STRIKES: u32 = 768;

// Parallel loops

/// A loop takes one thread for each this much of its work, which is more than bringing a helper in costs.
pub(crate) const MIN_LOOP_SHARE_NS: u64 = 1_500;
/// What each helper adds to a loop when there are many, since they enter and leave through one cache line.
pub(crate) const JOIN_LOOP_NS: u64 = 250;
/// About that time in pauses, which an idle helper waits for each nearer seat that a share has no room for.
pub(crate) const PAUSES_PER_JOIN: usize = if cfg!(thunkrt_loom) { 0 } else { 8 };
/// A loop with this many helpers is crowded. They enter it by adding, and its owner times only its own chunks.
pub(crate) const CROWDED_LOOP: usize = if cfg!(thunkrt_loom) { 2 } else { 4 };
/// A compiled loop that is said to be shorter than this is not timed, which would add over 2% to it.
pub(crate) const MIN_TIMED_PROGRAM_LOOP_NS: u64 = 1_500;
/// A loop that may be heavier than it is said to be runs this fraction of itself before it looks at the clock.
pub(crate) const LOOP_PROBE_DIVISOR: usize = 8;
/// A loop's surprise is believed if another follows within about this many loops. Interrupts are much further apart.
pub(crate) const SUSPECT_LOOPS: u32 = 64;
/// What is remembered of it then falls by this fraction with each lighter loop, and so halves in 22.
pub(crate) const LOOP_DECAY_DIVISOR: u32 = 32;
/// The least work that is worth a claim of its own, since a claim may have to fetch a cache line.
pub(crate) const MIN_CLAIM_NS: u64 = 400;
/// The most work in one claim, if the chunks are small enough. It bounds how late a loop sees that its run has stopped.
pub(crate) const MAX_CLAIM_NS: u64 = 1_000_000;

// Waking

/// A worker is woken for work that saves as much time as a worker takes to come, which is measured, but at least this
/// much. Waking costs the waker 5 to 20 µs, and the worker comes 10 to 65 µs later.
pub(crate) const MIN_WAKE_COST_NS: u32 = 20_000;
/// Work that saves this much always wakes one. It is less than two nodes of unknown cost save.
pub(crate) const MAX_WAKE_COST_NS: u32 = 64_000;
/// Calls this close together are a burst, which one wake-up would have served.
pub(crate) const BURST_GAP_US: u32 = 100;
/// After this many bursts at a steady rate without help, a worker is woken to be told the rate. If it then fails to keep
/// time, only one run in about this many pays for a wake-up.
pub(crate) const STEADY_BURSTS: u32 = 8;
/// That is, if help would have saved each of them this much, which is well above what a worker with cold caches costs.
pub(crate) const MIN_STEADY_SAVING_NS: u32 = 5_000;
/// A thread whose offer has lain this long calls another worker, since the one that it counted on may have no core.
pub(crate) const PATIENCE_NS: u64 = 150_000;
/// A worker that took this long to come is woken only when no other sleeps, until it has come on time again.
pub(crate) const TARDY_NS: u64 = 2 * PATIENCE_NS;
/// A worker that is to bring others wakes this many, which each bring their part. It can wake about this many before
/// the first of them is up.
pub(crate) const WAKE_FAN_OUT: usize = 3;

/// A caller's scheduling class is looked up at most once in this time, which is longer than a large pool takes to wake.
pub(crate) const CLASS_LIFETIME_US: u32 = 1_000;

// Spinning and polling

/// One period of spinning, by default: about what it costs to be woken.
pub(crate) const DEFAULT_SPIN: Duration = Duration::from_micros(25);
/// A thread that waits for its own run spins this many periods, since being woken would add to the run's time.
pub(crate) const OWN_RUN_PERIODS: u64 = 8;
/// A worker spins up to this many periods while its run goes on, since more work is then likely to come.
pub(crate) const MAX_SPIN_PERIODS: u64 = 40;
/// A spin reads the clock once in this many pauses, since a reading costs about as much as a pause.
pub(crate) const PAUSES_PER_READING: u32 = 16;
/// A worker with no seat pauses once more between looks for each this many that were searching before it. Then a few look
/// often, and all of them together do not crowd the lines that the working threads write.
pub(crate) const IDLERS_PER_PAUSE: u32 = 1;
/// A worker whose run goes on waits this many pauses for more of it, about 20 µs, before it takes up a less urgent run.
pub(crate) const LOYAL_PAUSES: u32 = 512;
/// After this long a spinning worker yields, in case the thread that it waits for needs its core.
pub(crate) const YIELD_AFTER_NS: u64 = 10_000;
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
pub(crate) const MAX_OVERSLEEP_NS: f64 = 200_000.0;
/// Each measurement moves a running mean by this fraction, which smooths it.
pub(crate) const JITTER_GAIN_DIVISOR: f64 = 8.0;
/// A worker is up this many mean errors before a call is due, which meets 98% of calls if the errors are normal.
pub(crate) const JITTERS_PER_LEAD: f64 = 3.0;
/// But by at most this fraction of the period, which bounds the time that it spins for nothing.
pub(crate) const MAX_LEAD_DIVISOR: f64 = 32.0;

// Data layout

/// How many batches one thread can have on offer. With the word of its share they fill a cache line.
pub(crate) const BATCH_SLOTS: usize = if cfg!(thunkrt_loom) { 2 } else { 6 };
/// A node with fewer successors that wait for it alone releases them one by one, which is then cheaper than a slice.
pub(crate) const MIN_SIBLINGS: usize = if cfg!(thunkrt_loom) { 3 } else { 4 };
/// From this in-degree on, threads put off their decrements of a counter, which they would otherwise pass to and fro.
pub(crate) const WIDE_DEGREE: u32 = if cfg!(thunkrt_loom) { 3 } else { 6 };
/// Up to this many counters get a cache line each, so that threads do not contend. That takes 1 MiB.
pub(crate) const MAX_SPREAD_COUNTERS: usize = if cfg!(thunkrt_loom) { 0 } else { 1 << 14 };
/// A thread that needs a token takes this many more, which is enough for all of its batch slots.
pub(crate) const SPARE_TOKENS: usize = if cfg!(thunkrt_loom) { 1 } else { 2 * BATCH_SLOTS };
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
/// A worker's deque is given at most this many requests and a backlog, since `crossbeam-deque` would allocate for more.
pub(crate) const DEQUE_CAPACITY: usize = if cfg!(thunkrt_loom) { 1 } else { 63 };
/// A runner that is dropped gives up looking for unused slots to free after this many that are still in use.
pub(crate) const SWEPT_SLOTS: usize = 2;
/// A runner takes this many run ids at a time, so that runs seldom touch the process's counter.
pub(crate) const RUN_ID_BLOCK: u64 = 1 << 20;
/// The most events that a trace keeps for each thread. More would take gigabytes.
pub(crate) const MAX_TRACE_EVENTS: usize = 1 << 24;
