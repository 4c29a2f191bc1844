//! Places the temporary buffers in one arena, reusing memory wherever that orders no heavy steps that were independent.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::dependences::Dependences;
use crate::plan::{LoopTest, Plan, Step, Target, Work};
use crate::tensor::{ALIGNMENT, Allocation, AllocationKind, Slice};

/// A step this long is worth running beside another.
const HEAVY_NS: u64 = 1_000;

/// Only this many heavy steps are told apart, which keeps the sets small.
const MAX_TRACKED: usize = 2_048;

/// The steps that use a buffer this large keep every thread busy by themselves, and the memory matters more.
const ALWAYS_REUSED_BYTES: usize = 1 << 20;

/// How many free ranges are tried before the arena grows, which keeps placement linear.
const MAX_CANDIDATES: usize = 256;

/// The alignment of a buffer smaller than a cache line. It suits every element type.
const SMALL_ALIGNMENT: usize = 16;

pub(in crate::compiler) fn assign_buffers(mut plan: Plan, target: Target) -> Plan {
    let mut survey = Survey::new(plan.buffers.len(), target);
    survey.sequence(&plan.steps, None);
    let lives = survey.finish();

    // Allocations that nothing uses are dropped, and the temporary ones become the last.
    let is_temporary = |allocation: usize| matches!(plan.allocations[allocation].kind(), AllocationKind::Temporary);
    let mut is_kept = vec![false; plan.allocations.len()];
    let used = plan.buffers.iter().zip(&lives).filter(|(_, life)| life.is_some()).map(|(slice, _)| slice.allocation());
    let ports = plan.signature.parameters.iter().chain(&plan.signature.results).map(|port| port.allocation);
    used.chain(ports).for_each(|allocation| is_kept[allocation] = !is_temporary(allocation));
    let (mut allocations, mut renumbered) = (Vec::new(), Vec::new());
    for (allocation, is_kept) in plan.allocations.iter().zip(is_kept) {
        renumbered.push(allocations.len());
        allocations.extend(is_kept.then(|| allocation.clone()));
    }
    let arena_number = allocations.len();

    let mut events = Vec::new();
    let mut slices = vec![Slice::new(arena_number, 0, 0); plan.buffers.len()];
    for (buffer, (slice, life)) in plan.buffers.iter().zip(&lives).enumerate() {
        match life {
            Some(life) if is_temporary(slice.allocation()) => {
                events.extend([(life.first, false, buffer), (life.last, true, buffer)])
            }
            Some(_) => slices[buffer] = Slice::new(renumbered[slice.allocation()], slice.offset(), slice.size()),
            None => {}
        }
    }
    events.sort_unstable();
    let mut arena = Arena::default();
    for (_, dies, buffer) in events {
        let (size, Some(life)) = (plan.buffers[buffer].size(), &lives[buffer]) else { continue };
        match dies {
            _ if size == 0 => {}
            false => slices[buffer] = Slice::new(arena_number, arena.take(size, &life.before_birth), size),
            true => arena.give_back(slices[buffer].offset(), padded(size), life.before_death.clone()),
        }
    }

    allocations.push(Allocation::new(arena.end, AllocationKind::Temporary));
    let ports = plan.signature.parameters.iter_mut().chain(&mut plan.signature.results);
    ports.for_each(|port| port.allocation = renumbered[port.allocation]);
    Plan { allocations, buffers: slices, ..plan }
}

fn alignment(size: usize) -> usize {
    if size < ALIGNMENT { SMALL_ALIGNMENT } else { ALIGNMENT }
}

fn padded(size: usize) -> usize {
    size.next_multiple_of(alignment(size))
}

/// A set of heavy steps.
#[derive(Clone, Default, PartialEq)]
struct Heavy(Rc<Vec<u64>>);

impl Heavy {
    fn only(step: usize) -> Self {
        let mut words = vec![0; step / 64];
        words.push(1 << (step % 64));
        Self(Rc::new(words))
    }

    fn is_within(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
            || (self.0.len() <= other.0.len() && self.0.iter().zip(&*other.0).all(|(a, b)| a & !b == 0))
    }

    fn union(&self, other: &Self) -> Self {
        if self.is_within(other) {
            return other.clone();
        } else if other.is_within(self) {
            return self.clone();
        }
        let word = |at: usize| self.0.get(at).unwrap_or(&0) | other.0.get(at).unwrap_or(&0);
        Self(Rc::new((0..self.0.len().max(other.0.len())).map(word).collect()))
    }
}

#[derive(Clone)]
struct Life {
    /// The positions of the first and the last step that need the buffer.
    first: usize,
    last: usize,
    /// The outermost loop that uses the buffer and began after its first use. The buffer lives through all its trips.
    outlives: Option<usize>,
    /// The heavy steps that are done once the first user is, and once they all are.
    before_birth: Heavy,
    before_death: Heavy,
}

struct Survey {
    target: Target,
    lives: Vec<Option<Life>>,
    position: usize,
    /// The loops around the step in hand, by where they start, and where each loop so far ends.
    open_loops: Vec<usize>,
    loop_ends: BTreeMap<usize, usize>,
    dependences: Dependences,
    /// By thunk: the heavy steps that are done once it is.
    done: Vec<Heavy>,
    heavy_count: usize,
}

impl Survey {
    fn new(buffers: usize, target: Target) -> Self {
        Self {
            target,
            lives: vec![None; buffers],
            position: 0,
            open_loops: Vec::new(),
            loop_ends: BTreeMap::new(),
            dependences: Dependences::default(),
            done: Vec::new(),
            heavy_count: 0,
        }
    }

    /// `thunk` is the set of the region that holds these steps, if one does.
    fn sequence(&mut self, steps: &[Step], thunk: Option<&Heavy>) {
        for Step { work, .. } in steps {
            let is_thunk = matches!(work, Work::Region(_)) || work.sequences().is_empty();
            let done = thunk.cloned().or_else(|| is_thunk.then(|| self.add_thunk(work)));
            self.position += 1;
            let start = self.position;
            if let Work::While(_) = work {
                self.open_loops.push(start);
            }
            // A loop writes its counter before a trip. It reads its flag after the steps that set it.
            if !matches!(work, Work::While(repeat) if matches!(repeat.test, LoopTest::Condition { .. })) {
                self.own_uses(work, done.clone().unwrap_or_default());
            }
            work.sequences().into_iter().for_each(|nested| self.sequence(nested, done.as_ref()));
            if let Work::While(repeat) = work {
                if let LoopTest::Condition { .. } = repeat.test {
                    self.own_uses(work, done.unwrap_or_default());
                }
                self.open_loops.pop();
                self.loop_ends.insert(start, self.position);
            }
        }
    }

    fn add_thunk(&mut self, work: &Work) -> Heavy {
        let mut done = self
            .dependences
            .add(work)
            .into_iter()
            .fold(Heavy::default(), |all, earlier| all.union(&self.done[earlier]));
        if self.heavy_count < MAX_TRACKED && work.nanoseconds(self.target) >= HEAVY_NS {
            done = done.union(&Heavy::only(self.heavy_count));
            self.heavy_count += 1;
        }
        self.done.push(done.clone());
        done
    }

    fn own_uses(&mut self, work: &Work, done: Heavy) {
        work.for_each_own_use(&mut |used| {
            let (first, before_birth) = (self.position, done.clone());
            let born = Life { first, last: first, outlives: None, before_birth, before_death: Heavy::default() };
            let life = self.lives[used.buffer.index()].get_or_insert(born);
            life.last = self.position;
            life.outlives = self.open_loops.iter().copied().find(|&start| start > life.first).or(life.outlives);
            life.before_death = life.before_death.union(&done);
        });
    }

    fn finish(mut self) -> Vec<Option<Life>> {
        for life in self.lives.iter_mut().flatten() {
            life.last = life.last.max(life.outlives.map_or(0, |start| self.loop_ends[&start]));
        }
        self.lives
    }
}

#[derive(Default)]
struct Arena {
    /// By offset: where each free range ends, and the heavy steps that its next user will have to wait for.
    free: BTreeMap<usize, (usize, Heavy)>,
    end: usize,
}

impl Arena {
    /// The lowest place for a buffer whose first user waits for `waited` anyway.
    fn take(&mut self, size: usize, waited: &Heavy) -> usize {
        let (size, alignment) = (padded(size), alignment(size));
        let suits =
            |(_, (_, users)): &(&usize, &(usize, Heavy))| size >= ALWAYS_REUSED_BYTES || users.is_within(waited);
        let mut run = self.end..self.end;
        for (&start, &(end, _)) in self.free.iter().take(MAX_CANDIDATES).filter(suits) {
            run = if run.end == start { run.start..end } else { start..end };
            if run.start.next_multiple_of(alignment) + size <= run.end {
                break;
            }
        }
        let fits = run.start.next_multiple_of(alignment) + size <= run.end || run.end == self.end;
        let start = if fits { run.start } else { self.end }.next_multiple_of(alignment);
        if start > self.end {
            self.give_back(self.end, start - self.end, Heavy::default());
        }
        self.end = self.end.max(start + size);
        while let Some((&from, (to, users))) =
            self.free.range(..start + size).next_back().filter(|(_, (to, _))| *to > start)
        {
            let (to, users) = (*to, users.clone());
            self.free.remove(&from);
            let rests = [(from, start), (start + size, to)].into_iter().filter(|(from, to)| from < to);
            self.free.extend(rests.map(|(from, to)| (from, (to, users.clone()))));
        }
        start
    }

    fn give_back(&mut self, mut start: usize, size: usize, users: Heavy) {
        let mut end = start + size;
        if let Some((after, _)) = self.free.get(&end).filter(|(_, others)| *others == users).cloned() {
            self.free.remove(&end);
            end = after;
        }
        if let Some((&before, _)) =
            self.free.range(..start).next_back().filter(|(_, (to, others))| *to == start && *others == users)
        {
            start = before;
        }
        self.free.insert(start, (end, users));
    }
}
