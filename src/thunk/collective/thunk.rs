//! The thunk behind every collective, which works out each device's rounds.

#![forbid(unsafe_code)]

use std::ops::Range;
use std::time::Duration;

use thunkrt_kernels::map::Fold;

use super::round::Round;
use super::state::{CollectiveKey, CollectiveState};
use super::{GroupMode, Groups, Reduction, Route};
use crate::Error;
use crate::graph::{Resource, ResourceKind, ResourceUse};
use crate::ops::{self, CollectiveKind, Devices};
use crate::sched::{RunError, Step};
use crate::thunk::assignment::first_repeat;
use crate::thunk::views::share;
use crate::thunk::{Buffer, Declaration, Device, DeviceAssignment, Thunk, ThunkContext, ThunkKind};

/// An all-reduce of more than two ranks that would read more than this on each has every rank fold only its share.
const SPLIT_REDUCTION_BYTES: usize = 64 << 10;

/// The groups of a launch with more devices than this are checked only when a runner is made, since it takes long.
const MOST_DEVICES_CHECKED_AT_LOAD: usize = 1024;

pub(super) enum Pattern {
    AllReduce(Fold),
    AllGather,
    ReduceScatter(Fold),
    AllToAll,
    Permute(Vec<(u32, u32)>),
    Broadcast,
}

pub(crate) struct CollectiveThunk {
    pattern: Pattern,
    groups: Groups,
    source: Buffer,
    result: Buffer,
}

impl CollectiveThunk {
    pub(super) fn new(pattern: Pattern, groups: Groups, source: &Buffer, result: &Buffer) -> Result<Self, Error> {
        source.expect_dense("a collective's source", source.shape())?;
        let expected = match pattern {
            Pattern::AllReduce(_) | Pattern::Permute(_) | Pattern::Broadcast => source.shape().clone(),
            _ => result.shape().with_element(source.shape().element_type()),
        };
        result.expect_dense("a collective's result", &expected)?;
        if let Pattern::Permute(pairs) = &pattern
            && let Some(target) = first_repeat(pairs.iter().map(|&(_, target)| target))
        {
            return Err(Error::thunk(format!("two pairs of the permutation have the target {target}")));
        }
        Ok(Self { pattern, groups, source: source.clone(), result: result.clone() })
    }

    /// The thunk for a plan's collective. The devices are known, so this checks the groups too.
    pub(crate) fn of_plan(
        collective: &ops::Collective,
        devices: Devices,
        source: &Buffer,
        result: &Buffer,
    ) -> Result<Self, Error> {
        let fold = |op| Reduction::of_op(op)?.fold(source.shape().element_type());
        let pair = |pair: &Vec<u32>| match pair[..] {
            [source, target] => Ok((source, target)),
            _ => Err(Error::thunk(format!("{pair:?} is not a pair of source and target"))),
        };
        let pattern = match collective.kind {
            CollectiveKind::AllReduce(op) => Pattern::AllReduce(fold(op)?),
            CollectiveKind::AllGather => Pattern::AllGather,
            CollectiveKind::ReduceScatter(op) => Pattern::ReduceScatter(fold(op)?),
            CollectiveKind::AllToAll => Pattern::AllToAll,
            CollectiveKind::Permute => Pattern::Permute(collective.groups.iter().map(pair).collect::<Result<_, _>>()?),
            CollectiveKind::Broadcast => Pattern::Broadcast,
        };
        let mode = GroupMode::of(collective.channel.is_some(), collective.global_ids)?;
        let groups = if matches!(pattern, Pattern::Permute(_)) {
            Groups::all(mode)
        } else {
            Groups::new(mode, &collective.groups)?
        };
        let thunk = Self::new(pattern, groups, source, result)?;
        if matches!(devices.replicas.checked_mul(devices.partitions), Some(1..=MOST_DEVICES_CHECKED_AT_LOAD)) {
            let assignment = DeviceAssignment::in_order(devices);
            for &id in assignment.devices() {
                thunk.rounds(&assignment, id, 0)?;
            }
        }
        Ok(thunk)
    }

    /// What a device does for the collective with this number. Its rounds have the ids `2 * number` and the next.
    fn rounds(&self, assignment: &DeviceAssignment, id: u32, number: u32) -> Result<Vec<Round>, Error> {
        let (offered, whole) = (self.source.slice().size(), 0..self.result.slice().size());
        let group = match self.groups.members(assignment, id)? {
            Some(group) => group,
            None if matches!(self.pattern, Pattern::Broadcast) => {
                // A round in which nothing arrives fills the result with zeros.
                let route = Route::new(2 * number, &[id], 0, 0, |_, _| None);
                return Ok(vec![Round { route, fold: None, target: whole }]);
            }
            None => return Err(Error::thunk(format!("device {id} is in none of the collective's groups"))),
        };
        let (ranks, rank) = (group.len(), group.iter().position(|&member| member == id).unwrap_or_default());
        self.check_sizes(ranks)?;

        let size = self.source.shape().element_type().size();
        let part = |rank: usize| {
            let elements = share(offered / size, rank, ranks);
            elements.start * size..elements.end * size
        };
        // `wanted(from, to)` says which of the bytes that rank `from` offers go to rank `to`.
        let round = |wanted: &dyn Fn(usize, usize) -> Option<Range<usize>>, fold, target| Round {
            route: Route::new(2 * number, &group, rank, offered, wanted),
            fold,
            target,
        };
        Ok(match &self.pattern {
            &Pattern::AllReduce(fold) if ranks > 2 && offered.saturating_mul(ranks) > SPLIT_REDUCTION_BYTES => {
                // Each rank folds its own part, as a reduce-scatter does, and then all gather the folded parts.
                let scatter = round(&|_, to| Some(part(to)), Some(fold), part(rank));
                let folded = |from, _| Some(0..part(from).len());
                let route = Route::new(2 * number + 1, &group, rank, part(rank).len(), folded);
                vec![scatter, Round { route, fold: None, target: whole }]
            }
            &Pattern::AllReduce(fold) => vec![round(&|_, _| Some(0..offered), Some(fold), whole)],
            Pattern::AllGather => vec![round(&|_, _| Some(0..offered), None, whole)],
            &Pattern::ReduceScatter(fold) => vec![round(&|_, to| Some(part(to)), Some(fold), whole)],
            Pattern::AllToAll => vec![round(&|_, to| Some(part(to)), None, whole)],
            Pattern::Broadcast => vec![round(&|from, _| (from == 0).then_some(0..offered), None, whole)],
            Pattern::Permute(pairs) => {
                if let Some(pair) = pairs.iter().find(|&&(from, to)| from.max(to) as usize >= ranks) {
                    return Err(Error::thunk(format!("the pair {pair:?} is out of range for {ranks} devices")));
                }
                vec![round(&|from, to| pairs.contains(&(from as u32, to as u32)).then_some(0..offered), None, whole)]
            }
        })
    }

    fn check_sizes(&self, ranks: usize) -> Result<(), Error> {
        let (source, result) = (self.source.shape(), self.result.shape());
        let fits = match self.pattern {
            Pattern::AllGather => source.len().checked_mul(ranks) == Some(result.len()),
            Pattern::ReduceScatter(_) => result.len().checked_mul(ranks) == Some(source.len()),
            Pattern::AllToAll => source.len() == result.len() && source.len().is_multiple_of(ranks),
            _ => true,
        };
        if !fits {
            return Err(Error::thunk(format!(
                "a collective from {source} to {result} does not fit a group of {ranks}"
            )));
        }
        Ok(())
    }
}

impl Thunk for CollectiveThunk {
    type State = CollectiveKey;

    fn kind(&self) -> ThunkKind {
        ThunkKind::Collective
    }

    fn declare(&self, declaration: &mut Declaration) {
        let bytes = self.source.slice().size() as u64 + self.result.slice().size() as u64;
        declaration.read(&self.source).write(&self.result).cost(Duration::from_nanos(200 + bytes / 8));
        declaration.resource(ResourceUse::write(Resource::new(ResourceKind::Communicator, 0)));
    }

    fn prepare(&self, device: &Device) -> Result<CollectiveKey, Error> {
        device.collectives.add(|number| {
            let connect = |round: Round| device.communicator().connect(&round.route).map(|exchange| (round, exchange));
            let rounds = self.rounds(device.assignment(), device.id(), number)?;
            rounds.into_iter().map(connect).collect::<Result<_, _>>().map(CollectiveState::new)
        })
    }

    fn execute(&self, key: &mut CollectiveKey, context: ThunkContext<'_>) -> Result<Step, RunError> {
        key.advance(context)
    }
}
