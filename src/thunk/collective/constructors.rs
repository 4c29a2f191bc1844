//! The six collectives.

#![forbid(unsafe_code)]

use super::thunk::{CollectiveThunk, Pattern};
use super::{GroupMode, Groups, Reduction};
use crate::Error;
use crate::thunk::{Buffer, Thunk};

/// Gives every member of a group the element-wise reduction of all their sources. It may work in place.
///
/// # Errors
///
/// If the buffers differ in shape or are not row-major, or the reduction does not take their elements.
pub fn all_reduce(
    groups: Groups,
    reduction: Reduction,
    source: &Buffer,
    result: &Buffer,
) -> Result<impl Thunk + use<>, Error> {
    CollectiveThunk::new(Pattern::AllReduce(reduction.fold(source.shape().element_type())?), groups, source, result)
}

/// Gives every member of a group all their sources, joined in rank order.
///
/// # Errors
///
/// If the buffers differ in type or are not row-major. Making a runner checks their sizes against the group's.
pub fn all_gather(groups: Groups, source: &Buffer, result: &Buffer) -> Result<impl Thunk + use<>, Error> {
    CollectiveThunk::new(Pattern::AllGather, groups, source, result)
}

/// Cuts each source into a part for each member, and gives rank `r` the reduction of everybody's part `r`.
///
/// # Errors
///
/// As for [`all_gather`], or if the reduction does not take the elements.
pub fn reduce_scatter(
    groups: Groups,
    reduction: Reduction,
    source: &Buffer,
    result: &Buffer,
) -> Result<impl Thunk + use<>, Error> {
    CollectiveThunk::new(Pattern::ReduceScatter(reduction.fold(source.shape().element_type())?), groups, source, result)
}

/// Cuts each source into a part for each member, and gives rank `r` everybody's part `r`, joined in rank order.
///
/// # Errors
///
/// As for [`all_gather`].
pub fn all_to_all(groups: Groups, source: &Buffer, result: &Buffer) -> Result<impl Thunk + use<>, Error> {
    CollectiveThunk::new(Pattern::AllToAll, groups, source, result)
}

/// Sends each source to its targets, given as pairs of source and target in the numbering of `mode`. A device that
/// nobody targets gets zeros.
///
/// # Errors
///
/// If two pairs have one target, or as for [`all_gather`].
pub fn collective_permute(
    mode: GroupMode,
    pairs: &[(u32, u32)],
    source: &Buffer,
    result: &Buffer,
) -> Result<impl Thunk + use<>, Error> {
    CollectiveThunk::new(Pattern::Permute(pairs.to_vec()), Groups::all(mode), source, result)
}

/// Gives every member of a group the source of its first member. A device in no group gets zeros.
///
/// # Errors
///
/// As for [`all_gather`].
pub fn collective_broadcast(groups: Groups, source: &Buffer, result: &Buffer) -> Result<impl Thunk + use<>, Error> {
    CollectiveThunk::new(Pattern::Broadcast, groups, source, result)
}
