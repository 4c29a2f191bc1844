//! Records what each thread of a run does, into rings that are allocated ahead.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use super::NodeContext;
use super::context::{Calls, Site};
use crate::sync::{AtomicU64, Guarded, Relaxed};

/// What a [`TraceEvent`] records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TraceEventKind {
    /// One call of a task or thunk.
    Task,
    /// A thread's help with another's parallel loop. The node is the loop's owner.
    Loop,
    /// A thread took a batch that another had offered. The node is the batch's first.
    Steal,
    /// A thread slept, and then went on with the run.
    Park,
}

#[derive(Clone, Copy)]
struct Record {
    kind: TraceEventKind,
    node: Option<u32>,
    run: u64,
    span: (Instant, Instant),
}

struct Ring {
    records: Vec<Record>,
    written: u64,
    /// How many of the records were written for runners that have since been replaced, and so have no names.
    unnamed: u64,
}

/// A ring for each seat, written by whoever sits there.
pub(super) struct Rings {
    rings: Box<[CachePadded<Guarded<Ring>>]>,
    epoch: Instant,
    /// Events of seats that have no ring, which a swap to a larger pool brings about. It is only a count.
    unrecorded: AtomicU64,
}

impl Rings {
    /// More would take gigabytes.
    const MAX_EVENTS: usize = 1 << 24;

    pub(super) fn new(seats: usize, events: usize) -> Self {
        let epoch = Instant::now();
        let blank = Record { kind: TraceEventKind::Task, node: None, run: 0, span: (epoch, epoch) };
        let ring = |_| Ring { records: vec![blank; events.clamp(1, Self::MAX_EVENTS)], written: 0, unnamed: 0 };
        let rings = (0..seats).map(|seat| CachePadded::new(Guarded::new(ring(seat)))).collect();
        Self { rings, epoch, unrecorded: AtomicU64::new(0) }
    }

    /// Notes that the nodes recorded so far belong to a graph that has been replaced.
    pub(super) fn forget_nodes(&mut self) {
        for ring in &self.rings {
            // SAFETY: we have exclusive access.
            unsafe { ring.update(|ring| ring.unnamed = ring.written) };
        }
    }

    /// Records an event of the run `run`.
    ///
    /// # Safety
    /// The caller has `seat` in that run.
    pub(super) unsafe fn record(
        &self,
        seat: usize,
        run: u64,
        kind: TraceEventKind,
        node: Option<u32>,
        span: (Instant, Instant),
    ) {
        let write = |ring: &mut Ring| {
            let index = (ring.written % ring.records.len() as u64) as usize;
            ring.records[index] = Record { kind, node, run, span };
            ring.written += 1;
        };
        match self.rings.get(seat) {
            // SAFETY: one thread at a time has a seat (P4).
            Some(ring) => unsafe { ring.update(write) },
            None => _ = self.unrecorded.fetch_add(1, Relaxed),
        }
    }

    pub(super) fn collect(&mut self, name: &dyn Fn(u32) -> Option<Arc<str>>) -> Trace {
        let mut trace = Trace { events: Vec::new(), lost: self.unrecorded.load(Relaxed) };
        for (thread, ring) in self.rings.iter().enumerate() {
            // SAFETY: we have exclusive access.
            let ring = unsafe { ring.as_ref() };
            let kept = ring.written.min(ring.records.len() as u64);
            trace.lost += ring.written - kept;
            for number in ring.written - kept..ring.written {
                let record = &ring.records[(number % ring.records.len() as u64) as usize];
                trace.events.push(TraceEvent {
                    kind: record.kind,
                    name: record.node.filter(|_| number >= ring.unnamed).and_then(name),
                    thread,
                    run: record.run,
                    start: record.span.0.saturating_duration_since(self.epoch),
                    end: record.span.1.saturating_duration_since(self.epoch),
                });
            }
        }
        trace.events.sort_by_key(|event| (event.start, std::cmp::Reverse(event.end)));
        trace
    }
}

impl Site<'_> {
    /// Does `work`, and records it if the run is traced.
    #[inline]
    pub(super) fn traced<R>(&self, kind: TraceEventKind, node: u32, work: impl FnOnce() -> R) -> R {
        let began = self.settings.rings.is_some().then(Instant::now);
        let result = work();
        if let Some(began) = began {
            self.record(kind, Some(node), (began, Instant::now()));
        }
        result
    }

    /// Records this thread's last sleep, and that it has taken the batch `stolen`.
    #[cold]
    pub(super) fn record_arrival(&self, stolen: Option<u32>) {
        if let Some(span) = self.visitor.worker.and_then(|worker| worker.last_sleep.take()) {
            self.record(TraceEventKind::Park, None, span);
        }
        if stolen.is_some() {
            let now = Instant::now();
            self.record(TraceEventKind::Steal, stolen, (now, now));
        }
    }

    fn record(&self, kind: TraceEventKind, node: Option<u32>, span: (Instant, Instant)) {
        if let Some(rings) = &self.settings.rings {
            // SAFETY: a site is a thread with a seat in the run.
            unsafe { rings.record(self.visitor.seat, self.settings.id, kind, node, span) };
        }
    }
}

/// Nodes whose calls are recorded. A traced run has an executor of its own, so an untraced one pays nothing.
#[repr(transparent)]
pub(super) struct Traced<N>(N);

impl<N> Traced<N> {
    pub(super) fn wrap(nodes: &N) -> &Self {
        // SAFETY: the wrapper is transparent.
        unsafe { &*std::ptr::from_ref(nodes).cast() }
    }
}

impl<N: Calls> Calls for Traced<N> {
    fn call(&self, node: u32, context: &NodeContext<'_>) {
        context.as_parent().site.traced(TraceEventKind::Task, node, || self.0.call(node, context));
    }

    fn place(&self, node: u32) -> Option<Arc<str>> {
        self.0.place(node)
    }
}

/// One thing that one thread did.
#[derive(Clone, Debug)]
pub struct TraceEvent {
    kind: TraceEventKind,
    name: Option<Arc<str>>,
    thread: usize,
    run: u64,
    start: Duration,
    end: Duration,
}

impl TraceEvent {
    /// What happened.
    pub fn kind(&self) -> TraceEventKind {
        self.kind
    }

    /// The name of the task or thunk, if the event has one and no hot swap has followed it.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The thread's participant index. The caller's is 0.
    pub fn thread(&self) -> usize {
        self.thread
    }

    /// The id of the run.
    pub fn run_id(&self) -> u64 {
        self.run
    }

    /// When it began, from the start of tracing.
    pub fn start(&self) -> Duration {
        self.start
    }

    /// When it ended.
    pub fn end(&self) -> Duration {
        self.end
    }
}

/// The events of a runner's latest runs.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    events: Vec<TraceEvent>,
    lost: u64,
}

impl Trace {
    /// The events, by their start.
    pub fn events(&self) -> &[TraceEvent] {
        &self.events
    }

    /// How many events were overwritten by later ones, or found no room.
    pub fn lost(&self) -> u64 {
        self.lost
    }

    /// Writes the trace in Chrome's JSON format, which Perfetto opens.
    ///
    /// # Errors
    ///
    /// If writing fails.
    pub fn write_json(&self, mut output: impl io::Write) -> io::Result<()> {
        write!(output, r#"{{"displayTimeUnit":"ns","traceEvents":["#)?;
        write!(output, r#"{{"ph":"M","pid":1,"name":"process_name","args":{{"name":"thunkrt"}}}}"#)?;
        for thread in 0..self.events.iter().map(|event| event.thread + 1).max().unwrap_or(0) {
            let name = if thread == 0 { "caller".to_owned() } else { format!("worker {thread}") };
            let id = thread + 1;
            write!(
                output,
                ",\n{{\"ph\":\"M\",\"pid\":1,\"tid\":{id},\"name\":\"thread_name\",\"args\":{{\"name\":\"{name}\"}}}}"
            )?;
        }
        for event in &self.events {
            let (category, phase) = match event.kind {
                TraceEventKind::Task => ("task", r#""X""#),
                TraceEventKind::Loop => ("loop", r#""X""#),
                TraceEventKind::Steal => ("steal", r#""i","s":"t""#),
                TraceEventKind::Park => ("park", r#""X""#),
            };
            write!(output, ",\n{{\"ph\":{phase},\"cat\":\"{category}\",\"name\":\"")?;
            let name = event.name().filter(|_| event.kind != TraceEventKind::Steal);
            for character in name.unwrap_or(category).chars() {
                match character {
                    '"' | '\\' | ..' ' => write!(output, "\\u{:04x}", u32::from(character))?,
                    _ => write!(output, "{character}")?,
                }
            }
            let [start, length] = [event.start, event.end - event.start].map(|time| time.as_nanos() as f64 / 1e3);
            let (id, run) = (event.thread + 1, event.run);
            write!(output, r#"","pid":1,"tid":{id},"ts":{start:.3},"dur":{length:.3},"args":{{"run":{run}}}}}"#)?;
        }
        writeln!(output, "]}}")
    }
}
