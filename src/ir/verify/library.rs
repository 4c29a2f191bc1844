//! Checks the ops that library kernels carry out, by their rules in [`crate::ops`], and those that reach outside.

use super::Result;
use super::ops::{InstructionShapes, check_window_size};
use crate::diagnostic::{Diagnostic, ensure};
use crate::ops::{Collective, CollectiveKind, ConvolutionDimensions, Devices, DotDimensions, External, LibraryOp};
use crate::tensor::{Dims, ElementType};

pub(super) fn dot(shapes: &InstructionShapes<'_>, dimensions: &DotDimensions) -> Result {
    let [lhs, rhs] = shapes.operands()?;
    dimensions.check(lhs, rhs, shapes.result()?)
}

pub(super) fn convolution(shapes: &InstructionShapes<'_>, dimensions: &ConvolutionDimensions) -> Result {
    let [input, kernel] = shapes.operands()?;
    dimensions.check(input, kernel, shapes.result()?)?;
    let spatial: Dims = dimensions.input[2..].iter().map(|&dimension| input.dims()[dimension]).collect();
    check_window_size(&spatial, &dimensions.window)
}

pub(super) fn call(shapes: &InstructionShapes<'_>, op: &LibraryOp) -> Result {
    // The kernel takes any number of dimensions, but StableHLO does not.
    if let LibraryOp::Fft { lengths, .. } = op {
        ensure!(lengths.len() <= 3, "it transforms one to three of the operand's dimensions");
    }
    op.check(&shapes.operands, &shapes.results)
}

pub(super) fn external(shapes: &InstructionShapes<'_>, op: &External, devices: Devices) -> Result {
    match op {
        External::CustomCall { .. } => Ok(()),
        External::Infeed => shapes.operands::<0>().map(drop),
        External::Outfeed => shapes.gives_all(&[]),
        External::ReplicaId | External::PartitionId => shapes.operands::<0>().and(shapes.gives(ElementType::U32, &[])),
        External::RngState { .. } => shapes.operands::<0>().and(shapes.gives(ElementType::U64, &[2])),
        External::Collective(op) => collective(shapes, op, devices),
    }
}

fn collective(shapes: &InstructionShapes<'_>, op: &Collective, devices: Devices) -> Result {
    let [operand] = shapes.operands()?;
    let Devices { replicas, partitions } = devices;
    // How many ids there are, and how many devices each stands for.
    let (ids, devices_each) = match (op.channel.is_some(), op.global_ids) {
        (false, Some(true)) => return Err(Diagnostic::new("global device ids need a channel")),
        (false, _) => (replicas, 1),
        (true, None) => (partitions, 1),
        (true, Some(false)) => (replicas, partitions),
        (true, Some(true)) => (replicas * partitions, 1),
    };
    let distinct = |members: &mut dyn Iterator<Item = &u32>| {
        let mut seen = vec![false; ids];
        for &id in members {
            ensure!((id as usize) < ids, "it names device {id}, but the program has {ids}");
            ensure!(!std::mem::replace(&mut seen[id as usize], true), "it names device {id} twice");
        }
        Ok(seen.into_iter().all(|seen| seen))
    };
    let mut dims = Dims::from_slice(operand.dims());
    if op.kind == CollectiveKind::Permute {
        ensure!(op.groups.iter().all(|pair| pair.len() == 2), "it takes pairs of a source and a target");
        (0..2).try_for_each(|side| distinct(&mut op.groups.iter().map(|pair| &pair[side])).map(drop))?;
        return shapes.gives(operand.element_type(), &dims);
    }
    let everyone = distinct(&mut op.groups.iter().flatten())? || op.groups.is_empty();
    ensure!(everyone || op.kind == CollectiveKind::Broadcast, "the groups must hold each of the {ids} devices");
    ensure!(!op.groups.iter().any(Vec::is_empty), "a group is empty");
    if let CollectiveKind::AllReduce(reduction) | CollectiveKind::ReduceScatter(reduction) = op.kind {
        let defined = reduction.is_reduction() && reduction.result_type(operand.element_type()).is_some();
        ensure!(defined, "{reduction:?} cannot reduce {}", operand.element_type());
    }
    if !matches!(op.kind, CollectiveKind::AllReduce(_) | CollectiveKind::Broadcast) {
        let members = op.groups.first().map_or(ids, Vec::len);
        ensure!(op.groups.iter().all(|group| group.len() == members), "the groups must be of one size");
        let (size, first) =
            (members * devices_each, dims.first_mut().ok_or_else(|| Diagnostic::new("a scalar has no parts"))?);
        ensure!(
            op.kind == CollectiveKind::AllGather || *first % size == 0,
            "{first} cannot be split among {size} devices"
        );
        match op.kind {
            CollectiveKind::AllGather => *first = first.saturating_mul(size),
            CollectiveKind::ReduceScatter(_) => *first /= size,
            _ => {}
        }
    }
    shapes.gives(operand.element_type(), &dims)
}
