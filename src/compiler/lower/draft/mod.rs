//! A nest under construction, and the index arithmetic that fusion does in it.
//!
//! Fusion works from consumers to producers, so a node is first reserved and later defined.

mod tidy;

use smallvec::smallvec;

pub(super) use self::tidy::{as_copy, tidy};
use crate::plan::{Access, Affine, BufferId, Expr, Indirect, Nest, Node, NodeId, Store, StoreMode, Work};
use crate::tensor::{Dims, ElementType, Strides, row_major_strides};

/// A coordinate, or a row-major position in a tensor, as a function of the nest's point.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Index {
    /// Its strides may date from before some of the draft's axes were split.
    pub position: Affine,
    pub indirect: Vec<Indirect>,
}

impl Index {
    pub(super) fn constant(offset: i64) -> Self {
        Self { position: Affine { offset, strides: Strides::new() }, indirect: Vec::new() }
    }

    /// The value of a node, clamped to `0..=max`.
    pub(super) fn dynamic(index: NodeId, max: usize) -> Self {
        Self { position: Affine::default(), indirect: vec![Indirect { index, max, stride: 1 }] }
    }

    /// The offset, if there is nothing else.
    pub(super) fn as_constant(&self) -> Option<i64> {
        let is_constant = self.indirect.is_empty() && self.position.strides.iter().all(|&stride| stride == 0);
        is_constant.then_some(self.position.offset)
    }

    /// The slot holds the buffer's id until the draft is finished.
    pub(super) fn within(self, buffer: BufferId) -> Access {
        Access { slot: buffer.index(), position: self.position, indirect: self.indirect }
    }
}

#[derive(Clone)]
enum DraftNode {
    Reserved,
    Same(NodeId),
    Defined(Node),
}

pub(super) struct Draft {
    extents: Dims,
    /// For each axis that was added, the axis whose inner part it is.
    split_from: Dims,
    /// The axes, outermost first.
    order: Dims,
    ordered: usize,
    entries: Vec<DraftNode>,
    stores: Vec<Store>,
    /// The size of each added axis when it was added.
    split_sizes: Dims,
    /// Whether it must store nothing but what it was made for.
    pub is_closed: bool,
}

impl Draft {
    pub(super) fn new(extents: &[usize], ordered: usize) -> Self {
        let (order, entries, stores) = ((0..extents.len()).collect(), Vec::new(), Vec::new());
        Self {
            extents: extents.into(),
            split_from: Dims::new(),
            split_sizes: Dims::new(),
            is_closed: false,
            order,
            ordered,
            entries,
            stores,
        }
    }

    pub(super) fn points(&self) -> usize {
        self.extents.iter().fold(1, |points: usize, &extent| points.saturating_mul(extent))
    }

    /// How many points share each value of an up-to-date index, as far as its strides show.
    pub(super) fn repeats(&self, index: &Index) -> usize {
        let unused = self.extents.iter().zip(&index.position.strides).filter(|(_, stride)| **stride == 0);
        if index.indirect.is_empty() {
            unused.fold(1, |repeats: usize, (&extent, _)| repeats.saturating_mul(extent))
        } else {
            1
        }
    }

    pub(super) fn node_count(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn is_split(&self) -> bool {
        !self.split_from.is_empty()
    }

    /// Whether a store at [`Self::identity`] can be added.
    pub(super) fn takes_more_stores(&self) -> bool {
        !self.is_closed
            && self.ordered == 0
            && self.stores.iter().all(|store| !matches!(store.mode, StoreMode::Scatter { .. }))
    }

    fn first_axes(&self) -> usize {
        self.extents.len() - self.split_from.len()
    }

    /// The coordinates along the axes that the draft began with.
    pub(super) fn point(&self) -> Vec<Index> {
        let along = |axis: usize| {
            let mut strides: Strides = smallvec![0; self.first_axes()];
            strides[axis] = i64::from(self.extents[axis] > 1);
            Index { position: Affine { offset: 0, strides }, indirect: Vec::new() }
        };
        (0..self.first_axes()).map(along).collect()
    }

    /// The point's row-major position in the box.
    pub(super) fn identity(&self) -> Index {
        let (mut strides, mut stride): (Strides, _) = (smallvec![0; self.extents.len()], 1);
        for &axis in self.order.iter().rev().filter(|&&axis| self.extents[axis] > 1) {
            strides[axis] = stride;
            stride = stride.saturating_mul(self.extents[axis] as i64);
        }
        Index { position: Affine { offset: 0, strides }, indirect: Vec::new() }
    }

    /// Gives a function of the point a stride for every axis that there is now.
    pub(super) fn update(&self, position: &mut Affine) {
        let strides = &mut position.strides;
        strides.resize(strides.len().max(self.first_axes()), 0);
        for added in strides.len() - self.first_axes()..self.split_from.len() {
            strides.push(strides[self.split_from[added]]);
            strides[self.split_from[added]] *= self.split_sizes[added] as i64;
        }
    }

    fn split(&mut self, axis: usize, inner: usize) {
        let place = self.order.iter().position(|&listed| listed == axis).unwrap_or(0);
        self.order.insert(place + 1, self.extents.len());
        self.ordered += usize::from(place < self.ordered);
        self.extents[axis] /= inner;
        self.extents.push(inner);
        self.split_from.push(axis);
        self.split_sizes.push(inner);
    }

    /// `offset` plus each index times its factor.
    pub(super) fn sum<'a>(&self, offset: i64, terms: impl IntoIterator<Item = (&'a Index, i64)>) -> Index {
        let mut total = Index::constant(offset);
        self.update(&mut total.position);
        for (index, factor) in terms.into_iter().filter(|&(_, factor)| factor != 0) {
            let mut position = index.position.clone();
            self.update(&mut position);
            total.position.offset += position.offset * factor;
            total.position.strides.iter_mut().zip(position.strides).for_each(|(sum, stride)| *sum += stride * factor);
            total.indirect.extend(index.indirect.iter().map(|&term| Indirect { stride: term.stride * factor, ..term }));
        }
        total
    }

    /// The position that has these coordinates in a tensor.
    pub(super) fn flatten(&self, coordinates: &[Index], dims: &[usize]) -> Index {
        self.sum(0, coordinates.iter().zip(row_major_strides(dims)))
    }

    pub(super) fn bounds(&self, index: &Index) -> (i64, i64) {
        let reaches = index.indirect.iter().map(|term| term.stride * term.max as i64);
        reaches
            .fold(index.position.bounds(&self.extents), |(low, high), reach| (low + reach.min(0), high + reach.max(0)))
    }

    /// The coordinates of a position in a tensor, unless they would need a division. An axis that runs through several
    /// dimensions is split.
    pub(super) fn coordinates(&mut self, index: &Index, dims: &[usize]) -> Option<Vec<Index>> {
        let units = row_major_strides(dims);
        let mut position = index.position.clone();
        self.update(&mut position);
        while let Some((axis, inner)) = self.crossing_axis(&position, dims, &units) {
            self.split(axis, inner);
            self.update(&mut position);
        }
        let coordinate = |(&unit, &dim): (&i64, &usize)| {
            let digit = |number: i64| number / unit % dim as i64;
            let strides = position.strides.iter().map(|&stride| digit(stride)).collect();
            let indirect = index.indirect.iter().map(|&term| Indirect { stride: digit(term.stride), ..term });
            let indirect = indirect.filter(|term| term.stride != 0).collect();
            let coordinate = Index { position: Affine { offset: digit(position.offset), strides }, indirect };
            let (low, high) = self.bounds(&coordinate);
            (low >= 0 && high < dim as i64).then_some(coordinate)
        };
        units.iter().zip(dims).map(coordinate).collect()
    }

    /// An axis that runs past the end of a dimension a whole number of times, and after how many steps.
    fn crossing_axis(&self, position: &Affine, dims: &[usize], units: &[i64]) -> Option<(usize, usize)> {
        position.strides.iter().zip(&self.extents).enumerate().find_map(|(axis, (stride, &extent))| {
            let dim = units.iter().position(|&unit| unit <= stride.abs())?;
            let span = units[dim] * dims[dim] as i64;
            let inner = (span % stride.abs() == 0).then_some((span / stride.abs()) as usize)?;
            (inner > 1 && extent > inner && extent % inner == 0).then_some((axis, inner))
        })
    }

    pub(super) fn reserve(&mut self) -> NodeId {
        self.entries.push(DraftNode::Reserved);
        NodeId(self.entries.len() as u32 - 1)
    }

    pub(super) fn define(&mut self, node: NodeId, element: ElementType, expr: Expr) {
        self.entries[node.index()] = DraftNode::Defined(Node { element, expr });
    }

    pub(super) fn define_as(&mut self, node: NodeId, same: NodeId) {
        self.entries[node.index()] = DraftNode::Same(same);
    }

    pub(super) fn push(&mut self, element: ElementType, expr: Expr) -> NodeId {
        let node = self.reserve();
        self.define(node, element, expr);
        node
    }

    pub(super) fn store(&mut self, buffer: BufferId, index: Index, value: NodeId, mode: StoreMode) {
        self.stores.push(Store { target: index.within(buffer), value, mode });
    }

    /// The nest, once every reserved node is defined.
    pub(super) fn finish(mut self) -> Work {
        let mut nest = Nest { stores: std::mem::take(&mut self.stores), ordered: self.ordered, ..Nest::default() };
        let mut placed: Vec<Option<NodeId>> = vec![None; self.entries.len()];
        let mut pending = Vec::new();
        nest.stores.iter().for_each(|store| store.for_each_operand(|operand| pending.push(operand)));
        pending.reverse();
        while let Some(&id) = pending.last() {
            let waiting = pending.len();
            let mut await_operand = |operand: NodeId| {
                if placed[operand.index()].is_none() {
                    pending.push(operand);
                }
            };
            match &self.entries[id.index()] {
                DraftNode::Same(same) => await_operand(*same),
                DraftNode::Defined(node) => node.expr.for_each_operand(await_operand),
                DraftNode::Reserved => {}
            }
            if pending.len() > waiting {
                pending[waiting..].reverse();
                continue;
            }
            pending.pop();
            // An entry is taken when it is placed, so a second visit finds it reserved.
            match std::mem::replace(&mut self.entries[id.index()], DraftNode::Reserved) {
                DraftNode::Same(same) => placed[id.index()] = placed[same.index()],
                DraftNode::Defined(mut node) => {
                    node.expr.map_operands(|operand| placed[operand.index()].expect("every node is defined"));
                    placed[id.index()] = Some(NodeId(nest.nodes.len() as u32));
                    nest.nodes.push(node);
                }
                DraftNode::Reserved => {}
            }
        }
        for store in &mut nest.stores {
            store.map_operands(|operand| placed[operand.index()].expect("every node is defined"));
        }
        nest.extents = self.order.iter().map(|&axis| self.extents[axis]).collect();
        for position in nest.affines_mut() {
            self.update(position);
            position.strides = self.order.iter().map(|&axis| position.strides[axis]).collect();
        }
        tidy(nest, |slot| BufferId(slot as u32))
    }
}
