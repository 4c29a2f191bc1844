//! Which cores have each cache line, and what an access therefore costs.
//!
//! Any number of cores may have a line to read, or one may have it to write. A line serves one request at a time, so
//! cores that want the same line queue for it. Caches are large enough to keep every line.

#![forbid(unsafe_code)]

use std::cmp::Reverse;
use std::collections::HashMap;
use std::panic::Location;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::{Picoseconds, Prices, Stall, picoseconds};

const LINE_BYTES: usize = 64;
/// A core runs this many accesses ahead of a miss, so the next miss of a scan overlaps with it if it comes as soon.
const SCAN_WINDOW: u32 = 32;

/// What an instruction does to its line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Load,
    /// The core goes on at once, and waits for the line only at its next update or fence.
    Store,
    /// A read-modify-write.
    Update,
    /// Asks for the line to write, and waits for nothing.
    Prefetch,
}

#[derive(Default)]
struct Line {
    /// A bit for each core that has it.
    holders: u128,
    /// When it can serve the next request.
    free_at: Picoseconds,
    /// When it reaches the core that has prefetched it.
    prefetched_at: Picoseconds,
}

/// What a core has in flight.
#[derive(Clone, Default)]
struct Pipeline {
    /// When its stores will all have their lines.
    drained_at: Picoseconds,
    /// The load that missed last, and the accesses since.
    last_miss: Option<&'static Location<'static>>,
    since_miss: u32,
    /// How much earlier than its turn the next load can be issued.
    head_start: Picoseconds,
}

pub(super) struct Cache {
    prices: Prices,
    lines: FxHashMap<usize, Line>,
    pipelines: Vec<Pipeline>,
    stalls: HashMap<&'static Location<'static>, (u64, Picoseconds)>,
}

impl Cache {
    pub(super) fn new(prices: Prices, cores: usize) -> Self {
        let pipelines = vec![Pipeline::default(); cores];
        Self { prices, lines: FxHashMap::default(), pipelines, stalls: HashMap::new() }
    }

    /// When a load that begins at `now` ends, if the core has the line.
    #[inline]
    pub(super) fn load_if_held(&mut self, core: usize, address: usize, now: Picoseconds) -> Option<Picoseconds> {
        let line = self.lines.get(&(address / LINE_BYTES)).filter(|line| line.holders & 1 << core != 0)?;
        let pipeline = &mut self.pipelines[core];
        pipeline.since_miss = pipeline.since_miss.saturating_add(1);
        Some(now.max(line.prefetched_at) + picoseconds(self.prices.hit))
    }

    /// Makes an access that begins at `now`, and returns when the core can go on. No core's clock may be earlier.
    pub(super) fn access(
        &mut self,
        core: usize,
        (address, access): (usize, Access),
        place: &'static Location<'static>,
        now: Picoseconds,
    ) -> Picoseconds {
        if access == Access::Load {
            return self.load_if_held(core, address, now).unwrap_or_else(|| self.fetch(core, address, place, now));
        }
        let alone = 1 << core;
        let line = self.lines.entry(address / LINE_BYTES).or_insert(Line { holders: alone, ..Line::default() });
        let is_miss = line.holders != alone;
        if is_miss {
            let free_at = now.max(line.free_at) + picoseconds(self.prices.write_miss);
            *line =
                Line { holders: alone, free_at, prefetched_at: if access == Access::Prefetch { free_at } else { 0 } };
        }
        let (arrival, pipeline) = (now.max(line.free_at), &mut self.pipelines[core]);
        if access != Access::Prefetch {
            pipeline.drained_at = pipeline.drained_at.max(arrival);
        }
        if is_miss && access != Access::Prefetch {
            self.note_miss(place, arrival - now);
        }
        match access {
            Access::Update => self.drain(core, now) + picoseconds(self.prices.update),
            _ => now + picoseconds(self.prices.hit),
        }
    }

    /// A load of a line that the core lacks.
    fn fetch(
        &mut self,
        core: usize,
        address: usize,
        place: &'static Location<'static>,
        now: Picoseconds,
    ) -> Picoseconds {
        let (line, pipeline) = (self.lines.entry(address / LINE_BYTES).or_default(), &mut self.pipelines[core]);
        let is_scan = pipeline.last_miss == Some(place) && pipeline.since_miss < SCAN_WINDOW;
        (pipeline.last_miss, pipeline.since_miss) = (Some(place), 0);
        let served_at = now.max(line.free_at);
        // A scan has asked for the line ahead, which is no help if the line was busy.
        let latency = if is_scan && served_at == now { self.prices.scan_miss } else { self.prices.read_miss };
        let free_at = served_at + picoseconds(self.prices.scan_miss);
        *line = Line { holders: line.holders | 1 << core, free_at, prefetched_at: 0 };
        let arrival = served_at + picoseconds(latency).saturating_sub(std::mem::take(&mut pipeline.head_start));
        self.note_miss(place, arrival - now);
        arrival
    }

    /// When the core's stores will have their lines. No later load overlaps with an earlier one.
    pub(super) fn drain(&mut self, core: usize, now: Picoseconds) -> Picoseconds {
        self.end_overlap(core);
        now.max(self.pipelines[core].drained_at)
    }

    /// Notes that the core's next miss overlaps with nothing before it.
    pub(super) fn end_overlap(&mut self, core: usize) {
        let pipeline = &mut self.pipelines[core];
        (pipeline.last_miss, pipeline.head_start) = (None, 0);
    }

    /// Notes that the core has just computed for this many nanoseconds.
    pub(super) fn run_ahead(&mut self, core: usize, computed: f64) {
        self.pipelines[core].head_start = picoseconds(computed.min(self.prices.run_ahead));
    }

    fn note_miss(&mut self, place: &'static Location<'static>, wait: Picoseconds) {
        let (misses, time) = self.stalls.entry(place).or_default();
        *misses += 1;
        *time += wait;
    }

    pub(super) fn take_stalls(&mut self) -> Vec<Stall> {
        let stall = |(place, (misses, time))| Stall { place, misses, time: Duration::from_nanos(time / 1000) };
        let mut stalls: Vec<_> = self.stalls.drain().map(stall).collect();
        stalls.sort_by_key(|stall| (Reverse(stall.time), stall.place));
        stalls
    }
}
