//! Puts a step that saves its target before each write to a donated input, and sizes the journals.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Protection, Protections, add_allocation, add_buffer, stage};
use crate::codegen::Journal;
use crate::plan::{BufferId, Indirect, LoopTest, Origin, Plan, RunIndex, Runs, Save, Step, View, Work};
use crate::tensor::{ALIGNMENT, Allocation, AllocationKind, Dims, ElementType, Shape, Slice};

/// A step that saves takes about as long as copying this many bytes more.
const STEP_BYTES: usize = 256;

/// A log that may overflow has room for this part of its input. The copy that follows is then in proportion to the
/// updates that filled it.
const LOG_FRACTION: usize = 4;

/// Edits the plan for those of the `donated` allocations that it writes.
pub(super) fn add_saves(plan: &mut Plan, donated: &[usize]) -> Protections {
    let mut steps = std::mem::take(&mut plan.steps);
    let mut editor = Editor { plan, accounts: FxHashMap::default(), staging: None };
    editor.sequence(&mut steps, donated.iter().copied().collect(), Setting { trips: 1, in_region: false });

    let mut protections = Protections::new();
    for (input, account) in editor.accounts {
        let size = plan.allocations[input].size();
        let (log_bytes, snapshot_bytes) = match account.saves_all || account.logged_bytes > size {
            true => (account.logged_bytes.min(size / LOG_FRACTION).next_multiple_of(ALIGNMENT), size),
            false => (account.logged_bytes, 0),
        };
        let allocation = plan.buffers[account.journal.index()].allocation();
        let bytes = Journal::HEADER_BYTES + log_bytes + snapshot_bytes;
        plan.allocations[allocation] = Allocation::new(bytes, AllocationKind::Temporary);
        plan.buffers[account.journal.index()] = Slice::new(allocation, 0, bytes);
        protections.insert(input, Protection::Journal { allocation, log_bytes });
    }
    view_whole_buffers(&mut steps, &plan.buffers);
    plan.steps = steps;
    protections
}

/// Completes the saves, now that the sizes of the journals are known.
fn view_whole_buffers(steps: &mut [Step], buffers: &[Slice]) {
    for Step { work, .. } in steps {
        if let Work::Save(save) = work {
            for view in [&mut save.state, &mut save.journal] {
                let shape = Shape::new(ElementType::U8, &[buffers[view.buffer.index()].size()]);
                // A journal too large to have a shape is too large for any runner, so the step never runs.
                *view = shape.map_or_else(|_| view.clone(), |shape| View::dense(view.buffer, shape));
            }
        }
        work.sequences_mut().into_iter().for_each(|nested| view_whole_buffers(nested, buffers));
    }
}

/// The bytes of an input that one store or one result of a step may overwrite.
struct Target {
    input: usize,
    runs: Runs,
    /// For each axis of the runs, the axis of the nest.
    axes: Vec<usize>,
    /// With strides in bytes.
    indirect: Vec<Indirect>,
}

impl Target {
    /// From a box of elements of `size` bytes. `is_indexed` marks the axes along which an index changes.
    fn new(buffer: Slice, size: usize, offset: i64, extents: &[usize], strides: &[i64], is_indexed: &[bool]) -> Self {
        let stride = |axis: usize| strides[axis] * size as i64;
        let is_fixed = |axis: usize| is_indexed.get(axis) != Some(&true);
        let moves = |&axis: &usize| extents[axis] > 1 && (strides[axis] != 0 || !is_fixed(axis));
        let mut axes: Vec<usize> = (0..extents.len()).filter(moves).collect();
        let (mut start, mut bytes) = (buffer.offset() as i64 + offset * size as i64, size);
        while let Some(at) = axes.iter().position(|&axis| is_fixed(axis) && stride(axis).abs() == bytes as i64) {
            let axis = axes.remove(at);
            start += stride(axis).min(0) * (extents[axis] as i64 - 1);
            bytes *= extents[axis];
        }
        let runs = Runs { start, bytes, axes: axes.iter().map(|&axis| (extents[axis], stride(axis))).collect() };
        Self { input: buffer.allocation(), runs, axes, indirect: Vec::new() }
    }

    fn of_range(buffer: Slice, bytes: std::ops::Range<usize>) -> Self {
        Self::new(buffer, 1, bytes.start as i64, &[bytes.len()], &[1], &[])
    }
}

/// What is known of the journal of one input.
struct Account {
    state: BufferId,
    journal: BufferId,
    /// The most that a run can add to the log. It saturates.
    logged_bytes: usize,
    /// Whether some step saves the whole input.
    saves_all: bool,
}

/// Where a sequence stands.
#[derive(Clone, Copy)]
struct Setting {
    /// How often it may run. It saturates.
    trips: usize,
    in_region: bool,
}

struct Editor<'a> {
    plan: &'a mut Plan,
    accounts: FxHashMap<usize, Account>,
    /// The allocation that holds the staged indices.
    staging: Option<usize>,
}

impl Editor<'_> {
    /// `exposed` holds the inputs that have not been saved whole when the steps begin.
    fn sequence(&mut self, steps: &mut Vec<Step>, mut exposed: FxHashSet<usize>, setting: Setting) {
        for mut step in std::mem::take(steps) {
            let mut saves = Vec::new();
            let mut traffic = FxHashMap::default();
            self.add_sure_traffic(&step.work, 1, &exposed, &mut traffic);
            for (input, bytes) in traffic {
                let size = self.plan.allocations[input].size();
                if bytes >= size / 2 {
                    exposed.remove(&input);
                    self.account(input).saves_all = true;
                    let runs = Runs { start: 0, bytes: size, axes: Vec::new() };
                    saves.push(self.save(input, runs, Vec::new(), setting, &step.origin));
                }
            }
            let targets = self.targets(&step.work, &exposed);
            self.save_targets(&mut step, targets, setting, &mut saves);

            let inside = Setting {
                trips: setting.trips.saturating_mul(most_trips(&step.work)),
                in_region: setting.in_region || matches!(step.work, Work::Region(_)),
            };
            for nested in step.work.sequences_mut() {
                self.sequence(nested, exposed.clone(), inside);
            }
            steps.extend(saves.into_iter().map(|work| saving_step(work, &step.origin)));
            steps.push(step);
        }
    }

    /// Adds up, by input, what saving the slices of this work is sure to cost, in bytes copied.
    fn add_sure_traffic(
        &self,
        work: &Work,
        trips: usize,
        exposed: &FxHashSet<usize>,
        traffic: &mut FxHashMap<usize, usize>,
    ) {
        for Target { input, runs, .. } in self.targets(work, exposed) {
            let total = traffic.entry(input).or_default();
            *total = total.saturating_add(runs.logged_bytes().saturating_add(STEP_BYTES).saturating_mul(trips));
        }
        let (steps, trips) = match work {
            Work::Region(region) => (&region.steps, trips),
            Work::While(repeat) if matches!(repeat.test, LoopTest::Counted { .. }) => {
                (&repeat.body, trips.saturating_mul(most_trips(work)))
            }
            _ => return,
        };
        steps.iter().for_each(|step| self.add_sure_traffic(&step.work, trips, exposed, traffic));
    }

    /// What a work itself, without its nested steps, may overwrite of the `exposed` inputs.
    fn targets(&self, work: &Work, exposed: &FxHashSet<usize>) -> Vec<Target> {
        let slice = |buffer: BufferId| self.plan.buffers[buffer.index()];
        let is_exposed = |buffer: BufferId| exposed.contains(&slice(buffer).allocation());
        let mut targets = Vec::new();
        for (view, writes) in work.views() {
            if writes && is_exposed(view.buffer) && !view.shape.is_empty() {
                let (size, dims) = (view.shape.element_type().size(), view.shape.dims());
                targets.push(Target::new(slice(view.buffer), size, view.offset as i64, dims, &view.strides, &[]));
            }
        }
        for (nest, buffers) in work.nests() {
            for store in nest.stores.iter().filter(|store| is_exposed(buffers[store.target.slot])) {
                let (access, element) = (&store.target, nest.element_of(store.value));
                let overlap = |a: usize, b: usize| slice(buffers[a]).overlaps(slice(buffers[b]));
                let is_known_ahead = |term: &Indirect| {
                    matches!(work, Work::Nest { .. }) && !stage::follows_own_stores(nest, term.index, overlap)
                };
                if !access.indirect.iter().all(is_known_ahead) {
                    targets.push(Target::of_range(slice(buffers[access.slot]), access.span(&nest.extents, element)));
                    continue;
                }
                let mut is_indexed = vec![false; nest.extents.len()];
                for term in &access.indirect {
                    is_indexed.iter_mut().zip(nest.axes_of(term.index)).for_each(|(any, this)| *any |= this);
                }
                let (buffer, size, position) = (slice(buffers[access.slot]), element.size(), &access.position);
                let in_bytes = |term: &Indirect| Indirect { stride: term.stride * size as i64, ..*term };
                targets.push(Target {
                    indirect: access.indirect.iter().map(in_bytes).collect(),
                    ..Target::new(buffer, size, position.offset, &nest.extents, &position.strides, &is_indexed)
                });
            }
        }
        targets
    }

    /// Adds the work that saves a step's targets to `saves`.
    fn save_targets(&mut self, step: &mut Step, targets: Vec<Target>, setting: Setting, saves: &mut Vec<Work>) {
        let mut staged = FxHashMap::default();
        for Target { input, runs, axes, indirect } in targets {
            let mut indices = Vec::new();
            for Indirect { index, max, stride } in indirect {
                let Work::Nest { nest, buffers } = &mut step.work else { unreachable!("only a nest has indices") };
                let element = nest.element_of(index);
                let (buffer, strides) = staged.entry(index).or_insert_with(|| {
                    let extents = stage::extents_of(nest, index);
                    let buffer = self.staging_buffer(extents.iter().product::<usize>() * element.size());
                    let first = stage::stage(nest, buffers, index, buffer);
                    saves.push(Work::Nest { nest: first, buffers: buffers.clone() });
                    (buffer, stage::strides_of(&extents))
                });
                let dims: Dims = runs.axes.iter().map(|&(extent, _)| extent).collect();
                let shape = Shape::new(element, &dims).expect("the indices are smaller than the input");
                let strides = axes.iter().map(|&axis| strides[axis]).collect();
                indices.push(RunIndex { values: View { buffer: *buffer, shape, offset: 0, strides }, max, stride });
            }
            let account = self.account(input);
            account.logged_bytes =
                account.logged_bytes.saturating_add(runs.logged_bytes().saturating_mul(setting.trips));
            saves.push(self.save(input, runs, indices, setting, &step.origin));
        }
        if let Work::Nest { nest, .. } = &mut step.work
            && !staged.is_empty()
        {
            stage::remove_unused_nodes(nest);
        }
    }

    fn save(&mut self, input: usize, runs: Runs, indices: Vec<RunIndex>, setting: Setting, origin: &Origin) -> Work {
        let &mut Account { state, journal, .. } = self.account(input);
        let first_byte = |buffer| View::dense(buffer, Shape::scalar(ElementType::U8));
        let save = Work::Save(Box::new(Save { state: first_byte(state), journal: first_byte(journal), runs, indices }));
        if !setting.in_region || setting.trips <= 1 {
            return save;
        }
        // A trip of a loop in a region may cost less than a call, so it makes none once the journal has closed.
        let selector = View { offset: Journal::IS_OPEN, ..View::dense(journal, Shape::scalar(ElementType::Bool)) };
        Work::Conditional { selector, branches: vec![vec![saving_step(save, origin)], Vec::new()] }
    }

    fn account(&mut self, input: usize) -> &mut Account {
        self.accounts.entry(input).or_insert_with(|| {
            let state = Slice::new(input, 0, self.plan.allocations[input].size());
            let journal = Slice::new(add_allocation(self.plan, 0, AllocationKind::Temporary), 0, 0);
            let [state, journal] = [state, journal].map(|slice| add_buffer(self.plan, slice));
            Account { state, journal, logged_bytes: 0, saves_all: false }
        })
    }

    fn staging_buffer(&mut self, bytes: usize) -> BufferId {
        let allocation = *self.staging.get_or_insert_with(|| add_allocation(self.plan, 0, AllocationKind::Temporary));
        let offset = self.plan.allocations[allocation].size().next_multiple_of(ALIGNMENT);
        self.plan.allocations[allocation] = Allocation::new(offset + bytes, AllocationKind::Temporary);
        add_buffer(self.plan, Slice::new(allocation, offset, bytes))
    }
}

/// How often a work may run each of its sequences.
fn most_trips(work: &Work) -> usize {
    match work {
        Work::While(repeat) => match repeat.test {
            LoopTest::Counted { trips, .. } => usize::try_from(trips).unwrap_or(usize::MAX),
            LoopTest::Condition { .. } => usize::MAX,
        },
        _ => 1,
    }
}

fn saving_step(work: Work, update: &Origin) -> Step {
    Step { work, origin: Origin { op: format!("save({})", update.op), place: update.place.clone() } }
}
