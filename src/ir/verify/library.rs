//! The rules of the ops that library kernels and the world outside the program carry out.

use super::ops::{Site, window_counts};
use super::{Result, are_dimensions};
use crate::ir::ensure;
use crate::plan::{Collective, CollectiveKind, ConvolutionDimensions, Devices, Diagnostic, DotDimensions};
use crate::plan::{External, FftKind, LinalgOp};
use crate::tensor::{Dims, ElementType, Shape};

pub(super) fn dot(site: &Site<'_>, dimensions: &DotDimensions) -> Result {
    let [lhs, rhs] = site.operands()?;
    let split = |operand: &Shape, batch: &Dims, contracting: &Dims| {
        let distinct = are_dimensions(batch.iter().chain(contracting), operand.rank());
        ensure!(distinct, "the batching and contracting dimensions must be distinct dimensions of {operand}");
        let free: Dims = (0..operand.rank()).filter(|d| !batch.contains(d) && !contracting.contains(d)).collect();
        Ok([batch, contracting, &free]
            .map(|dimensions| dimensions.iter().map(|&d| operand.dims()[d]).collect::<Dims>()))
    };
    let [batch, contracted, rows] = split(lhs, &dimensions.lhs_batch, &dimensions.lhs_contracting)?;
    let [rhs_batch, rhs_contracted, columns] = split(rhs, &dimensions.rhs_batch, &dimensions.rhs_contracting)?;
    ensure!(batch == rhs_batch, "the batching dimensions have sizes {batch:?} and {rhs_batch:?}");
    ensure!(
        contracted == rhs_contracted,
        "the contracting dimensions have sizes {contracted:?} and {rhs_contracted:?}"
    );
    site.gives(site.result()?.element_type(), &batch.into_iter().chain(rows).chain(columns).collect::<Dims>())
}

pub(super) fn convolution(site: &Site<'_>, dimensions: &ConvolutionDimensions) -> Result {
    let ConvolutionDimensions { window, feature_groups, batch_groups, .. } = dimensions;
    let ([input, kernel], result, rank) = (site.operands()?, site.result()?, window.len() + 2);
    let in_roles = |shape: &Shape, roles: &Dims| {
        let complete = shape.rank() == rank && roles.len() == rank && are_dimensions(roles, rank);
        ensure!(complete, "{shape} must have {rank} dimensions, each with one role");
        Ok(roles.iter().map(|&dimension| shape.dims()[dimension]).collect::<Dims>())
    };
    let (input, kernel) = (in_roles(input, &dimensions.input)?, in_roles(kernel, &dimensions.kernel)?);
    in_roles(result, &dimensions.output)?;
    ensure!(feature_groups.min(batch_groups) == &1, "one group count must be 1, and the other positive");
    ensure!(
        kernel[1].checked_mul(*feature_groups) == Some(input[1]),
        "the kernel must take the input features of one group"
    );
    let divided = input[0] % batch_groups == 0 && kernel[0] % batch_groups == 0 && kernel[0] % feature_groups == 0;
    ensure!(divided, "the group counts must divide the batch and the output features");
    ensure!(window.iter().map(|window| &window.size).eq(&kernel[2..]), "the window must have the kernel's sizes");
    let sizes = [input[0] / batch_groups, kernel[0]].into_iter().chain(window_counts(&input[2..], window)?);
    let mut dims = Dims::from_elem(0, rank);
    dimensions.output.iter().zip(sizes).for_each(|(&dimension, size)| dims[dimension] = size);
    site.gives(result.element_type(), &dims)
}

pub(super) fn top_k(site: &Site<'_>) -> Result {
    let [input] = site.operands()?;
    let mut dims = Dims::from_slice(input.dims());
    let (len, k) = (dims.pop(), site.results.first().and_then(|values| values.dims().last().copied()));
    ensure!(
        k.is_some() && k <= len && len <= Some(i32::MAX as usize),
        "k must be at most the size of the last dimension"
    );
    ensure!(!input.element_type().is_complex(), "complex numbers have no order");
    dims.extend(k);
    site.gives_all(&[Shape::new(input.element_type(), &dims)?, Shape::new(ElementType::I32, &dims)?])
}

fn complex_of(element: ElementType) -> Result<ElementType> {
    match element.real() {
        ElementType::F32 => Ok(ElementType::C64),
        ElementType::F64 => Ok(ElementType::C128),
        _ => Err(Diagnostic::new(format!("it is not defined on {element}: convert to f32 or f64"))),
    }
}

pub(super) fn fft(site: &Site<'_>, kind: FftKind, lengths: &[usize]) -> Result {
    let [input] = site.operands()?;
    ensure!(
        (1..=input.rank().min(3)).contains(&lengths.len()),
        "it transforms one to three of the operand's dimensions"
    );
    let complex = complex_of(input.element_type())?;
    let full: Dims = input.dims()[..input.rank() - lengths.len()].iter().chain(lengths).copied().collect();
    let mut half = full.clone();
    half.last_mut().into_iter().filter(|len| **len > 0).for_each(|len| *len = *len / 2 + 1);
    let (from, to) = match kind {
        FftKind::Forward | FftKind::Inverse => ((complex, &full), (complex, &full)),
        FftKind::RealToComplex => ((complex.real(), &full), (complex, &half)),
        FftKind::ComplexToReal => ((complex, &half), (complex.real(), &full)),
    };
    let expected = Shape::new(from.0, from.1)?;
    ensure!(*input == expected, "for lengths {lengths:?} the operand should be {expected}");
    site.gives(to.0, to.1)
}

pub(super) fn linalg(site: &Site<'_>, op: LinalgOp) -> Result {
    use ElementType::I32;
    let matrix = if op == LinalgOp::TridiagonalSolve { site.operands.last() } else { site.operands.first() };
    let Some((batch, &[m, n])) = matrix.and_then(|matrix| matrix.dims().split_last_chunk()) else {
        return Err(Diagnostic::new("it takes a matrix"));
    };
    ensure!(m.max(n) <= i32::MAX as usize, "the matrix is too large");
    let (element, k) = (site.operands[0].element_type(), m.min(n));
    let (real, complex) = (element.real(), complex_of(element)?);
    // The size of a dimension that the routine leaves free, counted from the end.
    let free = |shapes: &[&Shape], position: usize, from_end: usize| {
        shapes.get(position).and_then(|shape| shape.dims().iter().rev().nth(from_end).copied()).unwrap_or(0)
    };
    let scalar = |element| (element, vec![]);
    let vector = |element, len| (element, vec![len]);
    let matrix = |rows, columns| (element, vec![rows, columns]);
    let other_side = |position, left| match left {
        true => matrix(m, free(&site.operands, position, 0)),
        false => matrix(free(&site.operands, position, 1), m),
    };
    let (operands, results) = match op {
        LinalgOp::Cholesky { .. } => (vec![matrix(m, m)], vec![matrix(m, m), scalar(I32)]),
        LinalgOp::Lu => (vec![matrix(m, n)], vec![matrix(m, n), vector(I32, k), scalar(I32)]),
        LinalgOp::TriangularSolve { left, .. } => (vec![matrix(m, m), other_side(1, left)], vec![other_side(1, left)]),
        LinalgOp::Qr => (vec![matrix(m, n)], vec![matrix(m, n), vector(element, k)]),
        LinalgOp::PivotedQr => {
            (vec![matrix(m, n), vector(I32, n)], vec![matrix(m, n), vector(I32, n), vector(element, k)])
        }
        LinalgOp::FormQ => (vec![matrix(m, k), vector(element, free(&site.operands, 1, 0).min(k))], vec![matrix(m, k)]),
        LinalgOp::ApplyQ { left, .. } => {
            let reflectors = vector(element, free(&site.operands, 1, 0).min(k));
            (vec![matrix(m, n), reflectors, other_side(2, left)], vec![other_side(2, left)])
        }
        LinalgOp::TridiagonalSolve => {
            let system = vec![vector(element, m), vector(element, m), vector(element, m), matrix(m, n)];
            (system.clone(), [system, vec![scalar(I32)]].concat())
        }
        LinalgOp::Eigh { .. } => (vec![matrix(m, m)], vec![matrix(m, m), vector(real, m), scalar(I32)]),
        LinalgOp::Eig { .. } => {
            let values = vec![vector(element, m); if element == real { 2 } else { 1 }];
            (vec![matrix(m, m)], [values, vec![(complex, vec![m, m]); 2], vec![scalar(I32)]].concat())
        }
        LinalgOp::Svd { vectors, full } => {
            // Vectors that are not computed may have either size.
            let full = if vectors { full } else { (free(&site.results, 2, 0), free(&site.results, 3, 1)) == (m, n) };
            let (u, vt) = if full { (matrix(m, m), matrix(n, n)) } else { (matrix(m, k), matrix(k, n)) };
            (vec![matrix(m, n)], vec![matrix(m, n), vector(real, k), u, vt, scalar(I32)])
        }
    };
    let batched = |shapes: Vec<(ElementType, Vec<usize>)>| -> Result<Vec<Shape>> {
        shapes.into_iter().map(|(element, dims)| Ok(Shape::new(element, &[batch, &dims].concat())?)).collect()
    };
    let operands = batched(operands)?;
    ensure!(site.operands.iter().copied().eq(&operands), "the operands should be ({})", super::list(&operands));
    site.gives_all(&batched(results)?)
}

pub(super) fn external(site: &Site<'_>, op: &External, devices: Devices) -> Result {
    match op {
        External::CustomCall { .. } => Ok(()),
        External::Infeed => site.operands::<0>().map(drop),
        External::Outfeed => site.gives_all(&[]),
        External::ReplicaId | External::PartitionId => site.operands::<0>().and(site.gives(ElementType::U32, &[])),
        External::RngState { .. } => site.operands::<0>().and(site.gives(ElementType::U64, &[2])),
        External::Collective(op) => collective(site, op, devices),
    }
}

fn collective(site: &Site<'_>, op: &Collective, devices: Devices) -> Result {
    let [operand] = site.operands()?;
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
        return site.gives(operand.element_type(), &dims);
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
    site.gives(operand.element_type(), &dims)
}
