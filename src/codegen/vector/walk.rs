//! Follows a schedule through a nest's axes, and builds the body for each group of vectors.

use smallvec::SmallVec;
use thunkrt_kernels::map::{Kind, Operation};

use super::builder::{CodeBuilder, Group, MEMBERS};
use super::ir::Width::W32;
use super::ir::{Layout, Primitive, VectorCode};
use super::memory::Elements;
use super::program::{Address, Lane, Op, Value, Word};
use super::schedule::Schedule;
use crate::codegen::prepare::multiply_add::factors_of_term;
use crate::codegen::prepare::{Body, Computed, Role};
use crate::ops::{BLOCK_TERMS, LONGEST_CHAIN, Signs};
use crate::plan::{Access, Affine, NodeId, Store, StoreMode};
use crate::tensor::{BinaryOp, Dims, ElementType, Scalar, Strides, is_storage_type};

pub(super) fn lower(body: &Body, schedule: &Schedule) -> VectorCode {
    let rank = body.nest.extents.len();
    let mut walk = Walk {
        body,
        schedule,
        builder: CodeBuilder::new(schedule.bytes, schedule.lane),
        origin: Dims::from_elem(0, rank),
        widths: Dims::from_elem(1, rank),
        members: SmallVec::new(),
        values: vec![Group::default(); body.nodes.len()],
        totals: vec![[None; MEMBERS]; body.nest.stores.len()],
    };
    walk.enter(0);
    walk.builder.code.finish()
}

/// One of the vectors that are computed side by side.
struct Member {
    /// Its first point, less the steps that the open loops have taken.
    point: Dims,
    /// Which running total it adds to.
    total: usize,
    /// Which result it belongs to. Members that differ only along reduced axes have the same, and their totals are merged.
    result: usize,
}

struct Walk<'a> {
    body: &'a Body<'a>,
    schedule: &'a Schedule,
    builder: CodeBuilder,
    /// Where the current group starts along each axis, less the steps that the open loops have taken.
    origin: Dims,
    /// How many points the current group covers along each axis.
    widths: Dims,
    members: SmallVec<[Member; MEMBERS]>,
    values: Vec<Group>,
    /// The running totals of each store that reduces. `None` stands for the identity.
    totals: Vec<[Option<Value>; MEMBERS]>,
}

fn reduction(store: &Store) -> Option<(BinaryOp, Scalar)> {
    if let StoreMode::Reduce { op, initial } = store.mode { Some((op, initial)) } else { None }
}

impl Walk<'_> {
    /// Covers this axis and those inside it.
    fn enter(&mut self, axis: usize) {
        let roles = &self.body.roles;
        let reduces =
            axis > 0 && roles[axis - 1] != Role::Reduced && roles.get(axis).is_none_or(|&role| role == Role::Reduced);
        if axis == roles.len() {
            self.group();
        } else {
            self.steps(axis);
        }
        if reduces {
            self.store_totals();
        }
    }

    fn steps(&mut self, axis: usize) {
        let (plan, extent) = (self.schedule.axes[axis], self.body.nest.extents[axis]);
        let step = plan.members * plan.unit;
        let cover = |walk: &mut Self| {
            let trips = if plan.looped { extent / step } else { 0 };
            walk.repeat(axis, 0, trips);
            for start in (trips * step..extent).step_by(step) {
                (walk.origin[axis], walk.widths[axis]) = (start, step.min(extent - start));
                walk.enter(axis + 1);
            }
        };
        if self.is_too_long(axis, extent.div_ceil(step)) { self.in_subtotals(cover) } else { cover(self) }
    }

    /// Takes some whole steps along an axis in a loop. A long sum gets loops within loops, each with totals of its own:
    /// 5,000 trips become 4 blocks of 32 blocks of 32, and then the 904 that are left over, cut in the same way.
    fn repeat(&mut self, axis: usize, start: usize, trips: usize) {
        let step = self.schedule.axes[axis].members * self.schedule.axes[axis].unit;
        let one_step = |walk: &mut Self| {
            (walk.origin[axis], walk.widths[axis]) = (start, step);
            walk.enter(axis + 1);
        };
        match trips {
            0 => {}
            1 => one_step(self),
            _ if !self.is_too_long(axis, trips) => self.in_loop(axis, step, trips, one_step),
            _ => {
                let mut block = (BLOCK_TERMS / self.chain(axis + 1)).max(1);
                while trips / block > LONGEST_CHAIN {
                    block *= BLOCK_TERMS;
                }
                // Blocks that leave nothing over spare a copy of the body.
                let mut similar = (block / 2 + 1..=block).rev().take(BLOCK_TERMS);
                let block = similar.find(|&block| trips.is_multiple_of(block)).unwrap_or(block);
                let (blocks, rest) = (trips / block, trips % block);
                self.in_loop(axis, block * step, blocks, |walk| {
                    walk.in_subtotals(|walk| walk.repeat(axis, start, block));
                });
                self.in_subtotals(|walk| walk.repeat(axis, start + (trips - rest) * step, rest));
            }
        }
    }

    fn in_loop(&mut self, axis: usize, step: usize, trips: usize, body: impl FnOnce(&mut Self)) {
        if self.body.roles[axis] == Role::Reduced {
            self.start_totals(axis);
        }
        self.builder.code.begin(axis, step, trips, self.totals.iter_mut().flatten().flatten());
        body(self);
        self.builder.code.end(self.totals.iter_mut().flatten().flatten());
    }

    /// Whether so many steps along an axis would add too many terms to one running total.
    fn is_too_long(&self, axis: usize, steps: usize) -> bool {
        self.body.roles[axis] == Role::Reduced
            && self.body.nest.stores.iter().any(Store::accumulates_error)
            && steps.saturating_mul(self.chain(axis + 1)) > LONGEST_CHAIN
    }

    /// How many terms a reduced axis and those inside it add to a running total. A subtotal is one term.
    fn chain(&self, axis: usize) -> usize {
        let axes = self.schedule.axes[axis..].iter().zip(&self.body.nest.extents[axis..]);
        axes.rev().fold(1, |inner, (plan, extent)| {
            let terms = extent.div_ceil(plan.members * plan.unit).saturating_mul(inner);
            if terms > LONGEST_CHAIN { 1 } else { terms }
        })
    }

    /// Has `cover` add to fresh totals, and then adds those to the running ones.
    fn in_subtotals(&mut self, cover: impl FnOnce(&mut Self)) {
        let fresh = vec![[None; MEMBERS]; self.totals.len()];
        let outer = std::mem::replace(&mut self.totals, fresh);
        cover(self);
        let inner = std::mem::replace(&mut self.totals, outer);
        self.builder.counts = [self.builder.lanes()].into_iter().collect();
        for (index, store) in self.body.nest.stores.iter().enumerate() {
            let Some((op, initial)) = reduction(store) else { continue };
            for (member, subtotal) in inner[index].into_iter().enumerate() {
                self.totals[index][member] = match (self.totals[index][member], subtotal) {
                    (Some(total), Some(subtotal)) => {
                        Some(self.combine(op, initial.element_type(), [[total; MEMBERS], [subtotal; MEMBERS]])[0])
                    }
                    (total, subtotal) => total.or(subtotal),
                };
            }
        }
    }

    /// Lists the vectors of the current group, in row-major order.
    fn list_members(&mut self) {
        self.members.clear();
        self.builder.counts.clear();
        let all: usize = self.schedule.axes.iter().map(|axis| axis.members).product();
        'members: for total in 0..all {
            let (mut member, mut count, mut scale) = (Member { point: self.origin.clone(), total, result: 0 }, 1, 1);
            for (index, axis) in self.schedule.axes.iter().enumerate().rev() {
                let number = total / scale % axis.members;
                let Some(rest @ 1..) = self.widths[index].checked_sub(number * axis.unit) else { continue 'members };
                member.point[index] += number * axis.unit;
                member.result += if self.body.roles[index] == Role::Reduced { 0 } else { number * scale };
                count *= rest.min(axis.unit);
                scale *= axis.members;
            }
            self.members.push(member);
            self.builder.counts.push(count);
        }
    }

    fn group(&mut self) {
        self.list_members();
        for (index, node) in self.body.nodes.iter().enumerate() {
            let element = self.body.nest.nodes[index].element;
            self.values[index] = match node {
                Computed::Unused => continue,
                Computed::Constant(value) => self.builder.scalar(*value),
                Computed::Index(position) => self.index(position, self.body.varies[index]),
                Computed::Load(access) => {
                    let depth = self.builder.code.depth_along(self.body.varies[index]);
                    let elements = self.elements(access, element, Some(depth));
                    let stored = self.builder.load_group(&elements);
                    self.builder.decode(stored, element)
                }
                Computed::Operation(operation, operands) => {
                    let operands: SmallVec<[Group; 3]> =
                        operands.iter().map(|node| self.values[node.index()]).collect();
                    match self.schedule.by_reciprocal.contains(&index) {
                        true => self.builder.divide_by_reciprocal(*operation, operands[0], operands[1]),
                        false => self.builder.operation(*operation, &operands),
                    }
                }
            };
        }
        let mut stores = self.body.nest.stores.iter().enumerate().peekable();
        while let Some((index, store)) = stores.next() {
            if let Some((_, second)) = stores.next_if(|(_, next)| self.interleave(store, next)) {
                let targets = self.elements(&store.target, self.body.nest.element_of(store.value), None);
                for (member, elements) in targets.iter().enumerate() {
                    self.builder
                        .store_pairs(elements, [store, second].map(|store| self.values[store.value.index()][member]));
                }
                continue;
            }
            match store.mode {
                StoreMode::Assign => self.assign(store, self.values[store.value.index()]),
                StoreMode::Reduce { op, .. } => self.accumulate(index, op, store.value),
                StoreMode::Scatter { combine, guard } => self.scatter(store, combine, guard),
            }
        }
    }

    /// Whether two stores fill in each other's gaps, as those of a complex number's parts do.
    fn interleave(&self, first: &Store, second: &Store) -> bool {
        let [a, b] = [first, second].map(|store| {
            (
                &store.mode,
                store.target.slot,
                &store.target.position.strides,
                &store.target.indirect,
                self.body.nest.element_of(store.value),
            )
        });
        let (mode, _, strides, _, element) = a;
        let adjacent = second.target.position.offset == first.target.position.offset + 1;
        a == b && adjacent && *mode == StoreMode::Assign && strides[self.schedule.vector] == 2 && element.size() >= 4
    }

    /// The word that follows a function of the point through the loops, times `scale`.
    fn cursor(&mut self, position: &Affine, scale: usize) -> Option<u32> {
        let strides = position.strides.iter().zip(&self.schedule.axes);
        let strides: Strides =
            strides.map(|(stride, axis)| if axis.looped { stride * scale as i64 } else { 0 }).collect();
        strides.iter().any(|&stride| stride != 0).then(|| self.builder.code.word(Word::Cursor(strides)))
    }

    fn index(&mut self, position: &Affine, varies: u64) -> Group {
        let (stride, lane) = (position.strides[self.schedule.vector], self.builder.lane);
        let offsets = self.builder.each(|builder, member| {
            let at = |index: usize| start(position, &self.members[member]).wrapping_add(stride * index as i64);
            builder.code.constant(|byte| at(byte / lane).to_le_bytes()[byte % lane])
        });
        let Some(cursor) = self.cursor(position, 1) else { return offsets };
        let steps = self.builder.code.pure(Op::Word(cursor), self.builder.code.depth_along(varies));
        self.builder.apply(Primitive::IntegerAdd, self.builder.lane_width(), [[steps; MEMBERS], offsets])
    }

    /// The indirect part of an access, as an `i32` number of elements.
    fn offsets(&mut self, access: &Access) -> Option<Group> {
        let builder = &mut self.builder;
        access.indirect.iter().fold(None, |sum, term| {
            let element = self.body.nest.element_of(term.index);
            let mut index = self.values[term.index.index()];
            for (op, limit) in [(BinaryOp::Maximum, 0), (BinaryOp::Minimum, term.max as i128)] {
                let limit = builder.scalar(Scalar::from_integer(element, limit));
                index =
                    builder.integer_binary(op, element, index, limit).expect("integers have a minimum and a maximum");
            }
            if term.stride != 1 {
                index = builder.apply_bits(Primitive::IntegerMultiply, W32, index, term.stride as u64);
            }
            Some(sum.map_or(index, |sum| builder.apply(Primitive::IntegerAdd, W32, [sum, index])))
        })
    }

    fn elements(
        &mut self,
        access: &Access,
        element: ElementType,
        depth: Option<usize>,
    ) -> SmallVec<[Elements; MEMBERS]> {
        let (size, vector) = (element.size(), self.schedule.vector);
        let (base, cursor) = (self.builder.code.word(Word::Base(access.slot)), self.cursor(&access.position, size));
        let (offsets, scattered) = (self.offsets(access), self.body.indirect_axes(access) >> vector & 1 == 1);
        let stride = access.position.strides[vector] as i32;
        let reach = access.indirect.iter().map(|term| Some(usize::try_from(term.stride).ok()? * term.max));
        let reach = reach.sum::<Option<usize>>().filter(|_| scattered && stride == 0);
        let table = reach.and_then(|reach| u8::try_from(reach + 1).ok());
        let elements = self.members.iter().zip(&self.builder.counts).enumerate().map(|(index, (member, &count))| {
            let displacement = (start(&access.position, member) * size as i64) as i32;
            let dynamic = offsets.map(|offsets| (Lane { value: offsets[index], byte: 0 }, size as u8));
            let address = Address { base, cursor, displacement, dynamic };
            Elements {
                address,
                layout: Layout { size: size as u8, count: count as u8, stride, scattered, table },
                depth,
            }
        });
        elements.collect()
    }

    fn assign(&mut self, store: &Store, value: Group) {
        let element = self.body.nest.element_of(store.value);
        let stored = self.builder.encode(value, element);
        let targets = self.elements(&store.target, element, None);
        self.builder.store_group(&targets, stored);
    }

    fn combine(&mut self, op: BinaryOp, element: ElementType, operands: [Group; 2]) -> Group {
        // A lane holds a storage type as an `f32`.
        let wide = if is_storage_type(element) { ElementType::F32 } else { element };
        let operation = Operation { kind: Kind::Binary(op), operand: wide, result: wide, isa: self.body.isa };
        let combined = self.builder.operation(operation, &operands);
        if wide == element { combined } else { self.builder.narrow(combined, element) }
    }

    /// Where the guard is false, the element is stored back as it was. No other thread runs a scatter's nest.
    fn scatter(&mut self, store: &Store, combine: Option<BinaryOp>, guard: Option<NodeId>) {
        let (element, width) = (self.body.nest.element_of(store.value), self.builder.lane);
        let targets = self.elements(&store.target, element, None);
        let counts = self.builder.counts.clone();
        let (mut values, mut masks) = (self.values[store.value.index()], guard.map(|guard| self.values[guard.index()]));
        // Combining with the identity does as well, and keeps the guard out of the chain from a store to the next load.
        if let Some(op) = combine.filter(|op| op.is_reduction() && element.size() >= 4)
            && let Some(mask) = masks.take()
        {
            let identity = self.builder.scalar(Scalar::identity(op, element));
            values = self.builder.select(element, [mask, values, identity]);
        }
        for (member, whole) in targets.iter().enumerate() {
            // Lanes that may share an element take their turns.
            let turns = if whole.layout.scattered || whole.layout.stride == 0 { whole.count() } else { 1 };
            for lane in 0..turns {
                let elements = if turns > 1 { whole.only(lane, width) } else { *whole };
                self.builder.counts = [elements.count()].into_iter().collect();
                let mut turn = |group: Group| {
                    [if lane > 0 { self.builder.repeat_lane(group[member], lane) } else { group[member] }; MEMBERS]
                };
                let (mut value, mask) = (turn(values), masks.map(turn));
                let old = [self.builder.load(&elements); MEMBERS];
                if let Some(op) = combine {
                    let old = self.builder.decode(old, element);
                    value = self.combine(op, element, [old, value]);
                }
                value = self.builder.encode(value, element);
                if let Some(mask) = mask {
                    value = self.builder.choose(self.builder.width(element), mask, value, old);
                }
                self.builder.store(&elements, value[0]);
            }
        }
        self.builder.counts = counts;
    }

    /// Gives a value to every total that a loop along `axis` will carry.
    fn start_totals(&mut self, axis: usize) {
        for inner in axis..self.widths.len() {
            let plan = self.schedule.axes[inner];
            self.widths[inner] = self.body.nest.extents[inner].min(plan.members * plan.unit);
        }
        self.list_members();
        for (store, totals) in self.body.nest.stores.iter().zip(&mut self.totals) {
            if let Some((op, initial)) = reduction(store) {
                let identity = self.builder.scalar(Scalar::identity(op, initial.element_type()))[0];
                for member in &self.members {
                    totals[member.total].get_or_insert(identity);
                }
            }
        }
    }

    fn accumulate(&mut self, store: usize, op: BinaryOp, node: NodeId) {
        let element = self.body.nest.element_of(node);
        let identity = self.builder.scalar(Scalar::identity(op, element));
        let old = self.builder.each(|_, member| self.totals[store][self.members[member].total].unwrap_or(identity[0]));
        let new = match factors_of_term(self.body.nest, &self.body.nest.stores[store]) {
            _ if old == identity => self.values[node.index()],
            Some(factors) => {
                let [a, b] = factors.map(|factor| self.values[factor.index()]);
                self.builder.apply(Primitive::MultiplyAdd(Signs::Add), self.builder.width(element), [a, b, old])
            }
            None => self.combine(op, element, [old, self.values[node.index()]]),
        };
        let folds = self.body.roles[self.schedule.vector] == Role::Reduced;
        for (index, member) in self.members.iter().enumerate() {
            let count = if folds { self.builder.counts[index] } else { usize::MAX };
            self.totals[store][member.total] = Some(self.builder.blend(old[index], new[index], |lane| lane < count));
        }
    }

    /// Folds the running totals into one for each result, and stores them.
    fn store_totals(&mut self) {
        for (index, store) in self.body.nest.stores.iter().enumerate() {
            let Some((op, initial)) = reduction(store) else { continue };
            let (element, totals) = (initial.element_type(), std::mem::take(&mut self.totals[index]));
            let reduced = || (0..self.body.roles.len()).filter(|&axis| self.body.roles[axis] == Role::Reduced);
            reduced().for_each(|axis| self.widths[axis] = usize::MAX);
            self.list_members();
            let all: SmallVec<[_; MEMBERS]> =
                self.members.iter().filter_map(|member| Some((member.result, totals[member.total]?))).collect();
            reduced().for_each(|axis| self.widths[axis] = 1);
            self.list_members();
            let counts = self.builder.counts.clone();
            let folds = self.body.roles[self.schedule.vector] == Role::Reduced;
            if folds {
                self.builder.counts.fill(self.schedule.bytes / self.schedule.lane);
            }
            // Every result has as many totals, which are combined pairwise.
            let nth =
                |result: usize, n: usize| all.iter().filter(|total| total.0 == result).nth(n).map(|total| total.1);
            let mut parts: SmallVec<[Group; MEMBERS]> = (0..all.len() / self.members.len())
                .map(|n| self.builder.each(|_, member| nth(self.members[member].result, n).unwrap_or_default()))
                .collect();
            while parts.len() > 1 {
                let pair = [parts.remove(0), parts.remove(0)];
                parts.push(self.combine(op, element, pair));
            }
            let mut total = if folds { self.fold_lanes(op, element, parts[0]) } else { parts[0] };
            if initial != Scalar::identity(op, element) {
                let initial = self.builder.scalar(initial);
                total = self.combine(op, element, [initial, total]);
            }
            self.builder.counts = counts;
            self.assign(store, total);
        }
    }

    /// Combines the lanes into the first.
    fn fold_lanes(&mut self, op: BinaryOp, element: ElementType, mut total: Group) -> Group {
        let used = self.body.nest.extents[self.schedule.vector].saturating_mul(self.schedule.lane);
        for bytes in [32, 16, 8, 4] {
            if bytes >= self.schedule.lane && bytes < used.min(self.schedule.bytes) {
                let other = self.builder.apply(Primitive::MoveDown(bytes as u8), self.builder.lane_width(), [total]);
                total = self.combine(op, element, [total, other]);
            }
        }
        total
    }
}

fn start(position: &Affine, member: &Member) -> i64 {
    let steps = position.strides.iter().zip(&member.point);
    steps.fold(position.offset, |sum, (stride, &index)| sum.wrapping_add(stride * index as i64))
}
