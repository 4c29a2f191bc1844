//! Translates a nest's body into the interpreter's instructions, and gives their values registers.

#![forbid(unsafe_code)]

use rustc_hash::FxHashMap;
use thunkrt_kernels::map::{Along, BLOCK, Fold, Kind, Map, Operation};

use super::{
    Action, FIRST_TILE, IndexTerm, Instruction, Loop, Operand, Position, TileAxes, TileProgram, Touched, Value, tiling,
};
use crate::codegen::SCRATCH_ALIGNMENT;
use crate::codegen::prepare::{Body, Computed, Role, widened};
use crate::ops::{BLOCK_TERMS, LONGEST_CHAIN};
use crate::plan::{Access, Affine, NodeId, Store, StoreMode};
use crate::tensor::{ElementType, Scalar};

impl TileProgram {
    pub(in crate::codegen) fn new(body: &Body) -> Self {
        let (loops, tile) = tiling::choose(body);
        let mut builder = TileBuilder {
            body,
            loops,
            tile,
            instructions: Vec::with_capacity(body.nodes.len() + 4),
            values: Vec::with_capacity(body.nodes.len()),
            spreads: FxHashMap::default(),
        };
        for index in 0..body.nodes.len() {
            let value = builder.node(NodeId(index as u32));
            builder.values.push(value);
        }
        let stores: Vec<Instruction> = body.nest.stores.iter().map(|store| builder.store(store)).collect();
        builder.finish(stores)
    }
}

struct TileBuilder<'a> {
    body: &'a Body<'a>,
    loops: Vec<Loop>,
    tile: [Option<usize>; 2],
    instructions: Vec<Instruction>,
    /// The value of each node.
    values: Vec<Value>,
    spreads: FxHashMap<(Value, TileAxes), Value>,
}

impl TileBuilder<'_> {
    fn span(&self, axes: u64) -> TileAxes {
        let [rows, columns] = self.tile.map(|at| at.is_some_and(|at| axes >> self.loops[at].axis & 1 == 1));
        TileAxes { rows, columns }
    }

    fn push(&mut self, depends: u64, span: TileAxes, size: usize, action: Action) -> Value {
        self.instructions.push(Instruction { depends: depends | FIRST_TILE, span, size, register: 0, action });
        self.instructions.len() - 1
    }

    fn node(&mut self, node: NodeId) -> Value {
        let (element, varies) = (self.body.nest.element_of(node), self.body.varies[node.index()]);
        let action = match &self.body.nodes[node.index()] {
            Computed::Unused => return Value::MAX,
            Computed::Constant(value) => Action::Constant(splat(*value)),
            Computed::Index(position) => Action::Index(self.position(position), element),
            Computed::Load(access) => Action::Load { site: self.site(access), borrow: true },
            Computed::Operation(operation, operands) => {
                let operands: Vec<Value> = operands.iter().map(|operand| self.values[operand.index()]).collect();
                return self.operation(*operation, &operands);
            }
        };
        let loads = matches!(action, Action::Load { .. });
        let value = self.push(varies, self.span(varies), element.size(), action);
        if loads && element == ElementType::Bool { self.convert(value, ElementType::U8, element) } else { value }
    }

    fn convert(&mut self, value: Value, operand: ElementType, result: ElementType) -> Value {
        self.operation(Operation { kind: Kind::Convert, operand, result, isa: self.body.isa }, &[value])
    }

    fn operation(&mut self, operation: Operation, operands: &[Value]) -> Value {
        let Operation { kind, operand, result, .. } = operation;
        if kind == Kind::Bitcast || (kind == Kind::Convert && operand == result) {
            return operands[0];
        }
        if let Some(map) = Map::vector(operation) {
            return self.map(map, result, operands);
        }
        let is_quick =
            |wide: &Operation| Map::vector(*wide).is_some() || (kind == Kind::Convert && wide.operand == wide.result);
        let Some(wide) = widened(&operation).filter(is_quick) else {
            return self.map(Map::new(operation), result, operands);
        };
        let operands: Vec<Value> = operands.iter().map(|&value| self.convert(value, operand, wide.operand)).collect();
        let value = self.operation(wide, &operands);
        self.convert(value, wide.result, result)
    }

    fn map(&mut self, map: Map, result: ElementType, operands: &[Value]) -> Value {
        let depends = operands.iter().fold(0, |axes, &value| axes | self.instructions[value].depends);
        let span = self.span(depends);
        let mut inputs = [Operand { value: operands[0], mask: 0 }; 3];
        for (input, &value) in inputs.iter_mut().zip(operands) {
            *input = self.operand(value, span);
        }
        self.push(depends, span, result.size(), Action::Map(map, inputs, None))
    }

    fn operand(&mut self, value: Value, span: TileAxes) -> Operand {
        if self.instructions[value].span == TileAxes::UNIFORM {
            return Operand { value, mask: 0 };
        }
        Operand { value: self.spread(value, span), mask: usize::MAX }
    }

    /// Repeats a value along the tile's axes that it lacks. The copies need not be made again when such an axis moves:
    /// they are all equal, and no later tile is larger than the first.
    fn spread(&mut self, value: Value, span: TileAxes) -> Value {
        let Instruction { depends, span: from, size, .. } = self.instructions[value];
        if from == span {
            return value;
        }
        if let Some(&spread) = self.spreads.get(&(value, span)) {
            return spread;
        }
        let spread = self.push(depends, span, size, Action::Spread(value, [from.rows.into(), from.columns.into()]));
        self.spreads.insert((value, span), spread);
        spread
    }

    fn position(&self, affine: &Affine) -> Position {
        let stride = |each: &Loop| affine.strides[each.axis];
        Position {
            offset: affine.offset,
            strides: self
                .loops
                .iter()
                .map(stride)
                .enumerate()
                .filter(|&(at, stride)| stride != 0 && self.loops[at].step < self.loops[at].extent)
                .collect(),
            tile: self.tile.map(|at| at.map_or(0, |at| stride(&self.loops[at]) as isize)),
        }
    }

    fn site(&mut self, access: &Access) -> Touched {
        let offsets = (!access.indirect.is_empty()).then(|| {
            let depends = self.body.indirect_axes(access);
            let span = self.span(depends);
            let terms = access.indirect.iter().map(|term| IndexTerm {
                index: self.operand(self.values[term.index.index()], span),
                wide: self.body.nest.element_of(term.index).size() == 8,
                max: i64::try_from(term.max).unwrap_or(i64::MAX),
                stride: term.stride,
            });
            let action = Action::Offsets(terms.collect());
            (self.push(depends, span, size_of::<i64>(), action), span)
        });
        Touched { slot: access.slot, position: self.position(&access.position), offsets }
    }

    fn store(&mut self, store: &Store) -> Instruction {
        let element = self.body.nest.element_of(store.value);
        let whole = self.span(u64::MAX);
        let site = self.site(&store.target);
        let value = self.spread(self.values[store.value.index()], whole);
        let fold = |op| Fold::new(op, element, self.body.isa);
        let (span, action) = match store.mode {
            StoreMode::Assign => (whole, Action::Assign(site, value)),
            StoreMode::Scatter { combine, guard } => {
                let combine = combine.map(fold);
                let guard = guard.map(|guard| self.spread(self.values[guard.index()], whole));
                (whole, Action::Scatter { site, value, guard, combine })
            }
            StoreMode::Reduce { op, initial } => {
                let span = self.span(self.body.access_axes(&store.target));
                let along = if span.columns { Along::Columns } else { Along::Rows };
                let (initial, identity) = (initial.bits(), Scalar::identity(op, element).bits());
                let levels = if store.accumulates_error() { self.levels_of_totals() } else { 1 };
                (span, Action::Reduce { site, value, fold: fold(op), along, initial, identity, levels })
            }
        };
        Instruction { depends: u64::MAX, span, size: element.size(), register: 0, action }
    }

    /// How many levels of totals it takes for none to have too many terms.
    fn levels_of_totals(&self) -> usize {
        let reduced = self.loops.iter().filter(|each| self.body.roles[each.axis] == Role::Reduced);
        let mut terms: usize = reduced.map(|each| each.extent.div_ceil(each.step)).product();
        let mut levels = 1;
        while terms > LONGEST_CHAIN {
            terms = terms.div_ceil(BLOCK_TERMS);
            levels += 1;
        }
        levels
    }

    fn finish(mut self, mut stores: Vec<Instruction>) -> TileProgram {
        // One store could overwrite what another has borrowed.
        if stores.len() > 1 || self.body.scatters {
            for store in &stores {
                store.action.for_each_operand(|value| {
                    if let Action::Load { borrow, .. } = &mut self.instructions[value].action {
                        *borrow = false;
                    }
                });
            }
        }
        // Only the last computation can write to memory, since every load has been used by then.
        let last = self.instructions.len().saturating_sub(1);
        if let Some(Instruction { action: Action::Map(_, _, direct), depends, .. }) = self.instructions.last_mut()
            && let Some(at) =
                stores.iter().position(|store| matches!(store.action, Action::Assign(_, value) if value == last))
        {
            stores[..=at].rotate_right(1);
            if let Action::Assign(site, _) = &stores[0].action {
                *direct = Some(Box::new(site.clone()));
                *depends = u64::MAX;
            }
        }
        self.instructions.append(&mut stores);
        let scratch = self.allocate_registers();
        let reduced = self.loops.iter().take_while(|each| self.body.roles[each.axis] != Role::Reduced).count();
        TileProgram { loops: self.loops, tile: self.tile, reduced, instructions: self.instructions, scratch }
    }

    /// The scratch space starts with a word for each loop and for each instruction. Returns its size.
    fn allocate_registers(&mut self) -> usize {
        let mut last_use = vec![0; self.instructions.len()];
        for (index, instruction) in self.instructions.iter().enumerate() {
            instruction.action.for_each_operand(|value| last_use[value] = index);
        }
        // What runs in every tile can share registers. The rest must keep their values from one tile to the next.
        let fastest = self.loops.iter().rfind(|each| each.step < each.extent);
        let every_tile = fastest.map_or(FIRST_TILE, |each| 1 << each.axis);
        let [rows, columns] = self.tile.map(|at| at.map_or(1, |at| self.loops[at].step));
        let bytes = |instruction: &Instruction| {
            let count = [1, columns, rows, rows * columns][instruction.span.index()];
            let levels = if let Action::Reduce { levels, .. } = instruction.action { levels } else { 1 };
            (levels * count.next_multiple_of(BLOCK) * instruction.size).next_multiple_of(SCRATCH_ALIGNMENT)
        };
        let needs_none =
            |action: &Action| matches!(action, Action::Constant(_) | Action::Assign(..) | Action::Scatter { .. });
        let shares = |instruction: &Instruction| {
            instruction.depends & every_tile != 0
                && !matches!(instruction.action, Action::Reduce { .. } | Action::Constant(_))
        };
        let mut end = ((self.loops.len() + last_use.len()) * size_of::<usize>()).next_multiple_of(SCRATCH_ALIGNMENT);
        let mut free: Vec<(usize, usize)> = Vec::new();
        for index in 0..last_use.len() {
            let instruction = &self.instructions[index];
            let size = if needs_none(&instruction.action) { 0 } else { bytes(instruction) };
            let spare = free.iter().rposition(|&(_, spare)| spare == size).filter(|_| shares(instruction));
            self.instructions[index].register = spare.map(|at| free.remove(at).0).unwrap_or_else(|| {
                end += size;
                end - size
            });
            self.instructions[index].action.for_each_operand(|value| {
                let operand = &self.instructions[value];
                if last_use[value] == index && shares(operand) {
                    last_use[value] = 0;
                    free.push((operand.register, bytes(operand)));
                }
            });
        }
        end
    }
}

impl Action {
    fn for_each_operand(&self, mut visit: impl FnMut(Value)) {
        let site = match self {
            Self::Constant(_) | Self::Index(..) => return,
            Self::Spread(value, _) => return visit(*value),
            Self::Offsets(terms) => return terms.iter().for_each(|term| visit(term.index.value)),
            Self::Map(_, inputs, _) => return inputs.iter().for_each(|input| visit(input.value)),
            Self::Load { site, .. } => site,
            Self::Assign(site, value) | Self::Reduce { site, value, .. } => {
                visit(*value);
                site
            }
            Self::Scatter { site, value, guard, .. } => {
                [*value].into_iter().chain(*guard).for_each(&mut visit);
                site
            }
        };
        site.offsets.iter().for_each(|&(value, _)| visit(value));
    }
}

fn splat(value: Scalar) -> Box<[u128; BLOCK]> {
    let (mut block, size) = (Box::new([0; BLOCK]), value.element_type().size());
    let elements = bytemuck::bytes_of_mut(&mut *block).chunks_exact_mut(size).take(BLOCK);
    elements.for_each(|element| element.copy_from_slice(&value.to_bytes()[..size]));
    block
}
