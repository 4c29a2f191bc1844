//! Records what each thread of a run does, into rings that are allocated ahead.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crossbeam_utils::CachePadded;

use crate::sched::policy::constants::MAX_TRACE_EVENTS;
use crate::sched::roles::{InRun, Participant};
use crate::sched::{Trace, TraceEvent, TraceEventKind, nanoseconds};
use crate::sync::Instant;

const KINDS: [TraceEventKind; 4] =
    [TraceEventKind::Task, TraceEventKind::Loop, TraceEventKind::Steal, TraceEventKind::Park];

/// A ring for each seat. Relaxed accesses are enough: one thread at a time has a seat (P4), and the rings are read
/// between runs.
pub(crate) struct Recorder {
    rings: Box<[CachePadded<Ring>]>,
    epoch: Instant,
    /// The events of seats that have no ring, as after a hot swap to a larger pool.
    unrecorded: AtomicU64,
}

struct Ring {
    records: Box<[Record]>,
    written: AtomicU64,
    /// How many of the records were written for runners that have since been replaced, and so have no names.
    unnamed: u64,
}

struct Record {
    /// The kind in the high half, and in the low half the node or `u32::MAX`.
    subject: AtomicU64,
    run: AtomicU64,
    /// Nanoseconds since the epoch.
    start: AtomicU64,
    end: AtomicU64,
}

impl Recorder {
    pub(super) fn new(seats: usize, events: usize) -> Self {
        // They are not zero, so that every page is touched now and not in a run.
        let blank = || AtomicU64::new(u64::MAX);
        let record = |_| Record { subject: blank(), run: blank(), start: blank(), end: blank() };
        let ring = |_| {
            let records = (0..events.clamp(1, MAX_TRACE_EVENTS)).map(record).collect();
            CachePadded::new(Ring { records, written: AtomicU64::new(0), unnamed: 0 })
        };
        Self { epoch: Instant::now(), rings: (0..seats).map(ring).collect(), unrecorded: AtomicU64::new(0) }
    }

    /// Notes that the nodes recorded so far belong to a graph that has been replaced.
    pub(super) fn forget_nodes(&mut self) {
        for ring in &mut self.rings {
            ring.unnamed = ring.written.load(Relaxed);
        }
    }

    pub(super) fn into_trace(self, name: &dyn Fn(u32) -> Option<Arc<str>>) -> Trace {
        let mut trace = Trace { events: Vec::new(), lost: self.unrecorded.into_inner() };
        for (thread, ring) in self.rings.iter().enumerate() {
            let written = ring.written.load(Relaxed);
            let overwritten = written.saturating_sub(ring.records.len() as u64);
            trace.lost += overwritten;
            for number in overwritten..written {
                let record = ring.record(number);
                let subject = record.subject.load(Relaxed);
                let (kind, node) = (KINDS[(subject >> 32) as usize], subject as u32);
                trace.events.push(TraceEvent {
                    kind,
                    name: if node != u32::MAX && number >= ring.unnamed { name(node) } else { None },
                    thread,
                    run: record.run.load(Relaxed),
                    start: Duration::from_nanos(record.start.load(Relaxed)),
                    end: Duration::from_nanos(record.end.load(Relaxed)),
                });
            }
        }
        // An event comes before those that it contains.
        trace.events.sort_by_key(|event| (event.start, std::cmp::Reverse(event.end)));
        trace
    }
}

impl Ring {
    fn record(&self, number: u64) -> &Record {
        &self.records[(number % self.records.len() as u64) as usize]
    }
}

impl InRun<'_> {
    /// Records an event of this thread's, if the run is traced.
    pub(crate) fn record(
        self,
        participant: Participant<'_>,
        kind: TraceEventKind,
        node: Option<u32>,
        (start, end): (Instant, Instant),
    ) {
        let Some(recorder) = &self.settings().recorder else { return };
        let Some(ring) = recorder.rings.get(participant.seat()) else {
            recorder.unrecorded.fetch_add(1, Relaxed);
            return;
        };
        let number = ring.written.load(Relaxed);
        let record = ring.record(number);
        let kind = KINDS.iter().position(|&known| known == kind).expect("every kind is listed") as u64;
        record.subject.store(kind << 32 | u64::from(node.unwrap_or(u32::MAX)), Relaxed);
        record.run.store(self.settings().id, Relaxed);
        record.start.store(nanoseconds(start.saturating_duration_since(recorder.epoch)), Relaxed);
        record.end.store(nanoseconds(end.saturating_duration_since(recorder.epoch)), Relaxed);
        ring.written.store(number + 1, Relaxed);
    }
}
