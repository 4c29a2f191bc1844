//! Groups the steps that are too small for threads, whole loops included, into regions that run as one kernel.

use rustc_hash::{FxHashMap, FxHashSet};

use super::dependences::Dependences;
use super::rows::join_rows;
use crate::plan::{BufferId, Origin, Plan, Region, Step, Target, Work};
use crate::tensor::AllocationKind;

/// A step this short costs about as much to schedule as to run.
const SMALL_STEP_NS: u64 = 300;

/// A sequence this short gains nothing from a second thread.
const SMALL_SEQUENCE_NS: u64 = 8_000;

/// A loop of steps this short stays on one thread however many there are, since each would wait for the last's data.
const SERIAL_STEP_NS: u64 = 2_000;

/// Longer runs of small steps are cut, which keeps the time to compile them linear.
const MAX_RUN: usize = 2_000;

pub(in crate::compiler) fn form_regions(mut plan: Plan, target: Target) -> Plan {
    join_rows(&mut plan.steps, target);
    group(&mut plan.steps, target);
    let mut homes = vec![Home::Unused; plan.buffers.len()];
    find_homes(&plan.steps, &mut homes, &mut 0);
    let mut locals = Vec::new();
    for (buffer, home) in homes.into_iter().enumerate() {
        let allocation = plan.allocations.get(plan.buffers[buffer].allocation());
        if let (Home::Region(region), Some(AllocationKind::Temporary)) =
            (home, allocation.map(|allocation| allocation.kind()))
        {
            locals.resize(locals.len().max(region + 1), Vec::new());
            locals[region].push(BufferId(buffer as u32));
        }
    }
    set_locals(&mut plan.steps, &mut locals.into_iter());
    plan
}

fn can_be_confined(work: &Work) -> bool {
    !work.any(&|work| matches!(work, Work::External { .. } | Work::Region(_)))
}

/// Whether a loop or a branch is better run whole on one thread.
fn is_serial(work: &Work, target: Target) -> bool {
    let is_serial_sequence = |steps: &[Step]| {
        let (mut total, mut longest) = (0, 0);
        for Step { work, .. } in steps {
            if work.sequences().is_empty() {
                (total, longest) =
                    (work.nanoseconds(target).saturating_add(total), work.nanoseconds(target).max(longest));
            } else if !is_serial(work, target) {
                return false;
            }
        }
        total <= SMALL_SEQUENCE_NS || longest <= SERIAL_STEP_NS
    };
    work.sequences().into_iter().all(is_serial_sequence)
}

fn region_of(mut steps: Vec<Step>, target: Target) -> Step {
    if let [only] = &steps[..]
        && !needs_region(&only.work)
    {
        return steps.remove(0);
    }
    let longest = steps
        .iter()
        .max_by_key(|step| step.work.nanoseconds(target))
        .map(|step| step.origin.clone())
        .unwrap_or_default();
    let origin = Origin { op: format!("region({})", longest.op), ..longest };
    Step { work: Work::Region(Region { steps, locals: Vec::new() }), origin }
}

/// Whether a step gains from a region even alone: it has control flow, or is a nest with too little width for vectors.
fn needs_region(work: &Work) -> bool {
    match work {
        Work::Nest { nest, .. } => nest.ordered > 0 && nest.width() < 4,
        _ => !work.sequences().is_empty(),
    }
}

fn group(steps: &mut Vec<Step>, target: Target) {
    let costs: Vec<Option<u64>> =
        steps.iter().map(|step| can_be_confined(&step.work).then(|| step.work.nanoseconds(target))).collect();
    let total = costs.iter().try_fold(0, |total: u64, &cost| total.checked_add(cost?));
    let is_small = |cost: u64| cost <= SMALL_STEP_NS || total.is_some_and(|total| total <= SMALL_SEQUENCE_NS);

    // A small step joins the others that wait for the same large step, so that no region ties two branches together.
    // Entry 0 holds those that wait for none.
    let mut groups: Vec<(Option<Step>, Vec<Step>)> = vec![(None, Vec::new())];
    let mut dependences = Dependences::default();
    let earlier: Vec<Vec<usize>> = steps.iter().map(|step| dependences.add(&step.work)).collect();
    let is_small_at = |position: usize| costs[position].is_some_and(is_small);
    let is_alone: Vec<bool> = (0..steps.len())
        .map(|at| !is_small_at(at) && costs[at].is_some() && is_serial(&steps[at].work, target))
        .collect();
    let owners = loops_started_by(steps, &earlier, is_small_at, &is_alone);
    let (mut group_of, mut preludes) = (Vec::new(), FxHashMap::<usize, Vec<Step>>::default());
    for (position, mut step) in std::mem::take(steps).into_iter().enumerate() {
        let latest = earlier[position].iter().map(|&earlier| group_of[earlier]).max().unwrap_or(0);
        if is_small_at(position) {
            owners[position].map_or(&mut groups[latest].1, |owner| preludes.entry(owner).or_default()).push(step);
            group_of.push(latest);
            continue;
        }
        if is_alone[position] {
            let mut whole = preludes.remove(&position).unwrap_or_default();
            whole.push(step);
            step = region_of(whole, target);
        } else if !matches!(step.work, Work::Region(_)) {
            step.work.sequences_mut().into_iter().for_each(|nested| group(nested, target));
        }
        group_of.push(groups.len());
        groups.push((Some(step), Vec::new()));
    }
    for (large, small) in groups {
        steps.extend(large);
        let mut small = small.into_iter().peekable();
        while small.peek().is_some() {
            steps.push(region_of(small.by_ref().take(MAX_RUN).collect(), target));
        }
    }
}

/// For each small step that only sets the state of a loop with a region of its own: that loop. In one region, the
/// state need not be in memory.
fn loops_started_by(
    steps: &[Step],
    earlier: &[Vec<usize>],
    is_small: impl Fn(usize) -> bool,
    is_alone: &[bool],
) -> Vec<Option<usize>> {
    let (mut followers, mut owners) = (vec![0; steps.len()], vec![None; steps.len()]);
    earlier.iter().flatten().for_each(|&step| followers[step] += 1);
    let written_by = |step: usize| {
        let mut written = FxHashSet::default();
        steps[step].work.for_each_use(&mut |used| {
            if used.writes {
                written.insert(used.buffer);
            }
        });
        written
    };
    for owner in (0..steps.len()).filter(|&step| is_alone[step] && matches!(steps[step].work, Work::While(_))) {
        let state = written_by(owner);
        let starts = |&&step: &&usize| is_small(step) && followers[step] == 1 && written_by(step).is_subset(&state);
        earlier[owner].iter().filter(starts).for_each(|&step| owners[step] = Some(owner));
    }
    owners
}

/// Where a buffer is used.
#[derive(Clone, Copy, PartialEq)]
enum Home {
    Unused,
    Region(usize),
    Shared,
}

fn find_homes(steps: &[Step], homes: &mut [Home], regions: &mut usize) {
    for Step { work, .. } in steps {
        if let Work::Region(_) = work {
            let here = Home::Region(*regions);
            *regions += 1;
            work.for_each_use(&mut |used| {
                let home = &mut homes[used.buffer.index()];
                *home = if [Home::Unused, here].contains(home) { here } else { Home::Shared };
            });
        } else {
            work.for_each_own_use(&mut |used| homes[used.buffer.index()] = Home::Shared);
            work.sequences().into_iter().for_each(|nested| find_homes(nested, homes, regions));
        }
    }
}

fn set_locals(steps: &mut [Step], locals: &mut impl Iterator<Item = Vec<BufferId>>) {
    for step in steps {
        match &mut step.work {
            Work::Region(region) => region.locals = locals.next().unwrap_or_default(),
            work => work.sequences_mut().into_iter().for_each(|nested| set_locals(nested, locals)),
        }
    }
}
