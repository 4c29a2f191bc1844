//! Rebuilds a function with identities applied, common subexpressions shared and loop invariants hoisted.

mod arithmetic;
mod control;
mod counting;
mod emit;
mod idioms;
mod joins;
mod movement;
mod narrow;
mod scatters;
mod search;
mod triangles;
mod updates;

use rustc_hash::{FxHashMap, FxHashSet};

use super::dead_code::remove_dead_code;
use super::fold::{Evaluator, Folder};
use super::legalize::legalize;
use super::pack::pack_weights;
use crate::compiler::analysis::{self, Definitions, combiner, count_uses, for_each_use, is_pure, is_view};
use crate::diagnostic::{Diagnostic, Place};
use crate::ir::{Block, Function, Instruction, Op, Value, Values};
use crate::ops::LibraryOp;
use crate::tensor::{BinaryOp, Scalar, Shape};

/// Each round can expose work for the next, but little is left after a few.
const MAX_ROUNDS: usize = 5;

pub(in crate::compiler) fn simplify(
    mut function: Function,
    mut folder: Option<Folder>,
) -> Result<Function, Diagnostic> {
    legalize(&mut function)?;
    for round in 1..=MAX_ROUNDS {
        let (simpler, restructured) = Simplifier::run(&function, folder.as_ref().map(|folder| folder.evaluator))?;
        function = simpler;
        remove_dead_code(&mut function);
        // This has to come before folding widens the weights. Another round takes the packing out of any loop.
        if folder.is_some() && round + 1 < MAX_ROUNDS && pack_weights(&mut function)? {
            continue;
        }
        let folded =
            folder.as_mut().filter(|_| round < MAX_ROUNDS).map_or(Ok(false), |folder| folder.fold(&mut function))?;
        if !folded && !restructured {
            break;
        }
    }
    Ok(function)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ScopeKind {
    Function,
    Loop,
    Branch,
    /// The region of a reduction, a scatter or a sort.
    Element,
}

/// An op, its operands, its first result's shape, and what its region computes.
type Key = (Op, Values, Shape, Option<BinaryOp>);

/// A block under construction.
struct Scope {
    kind: ScopeKind,
    instructions: Vec<Instruction>,
    known: FxHashMap<Key, Values>,
}

/// Where a new value is defined.
#[derive(Clone, Copy)]
struct DefinedAt {
    depth: usize,
    /// The position in its scope. A parameter has none.
    instruction: Option<usize>,
    /// Whether it derives from constants alone.
    constant: bool,
}

struct Simplifier<'f> {
    old: &'f Function,
    old_definitions: Definitions<'f>,
    old_uses: Vec<usize>,
    /// The old function's results.
    returned: FxHashSet<Value>,
    /// The new value for each old one.
    renamed: Vec<Value>,
    new: Function,
    sites: Vec<DefinedAt>,
    scopes: Vec<Scope>,
    /// The new values that are sums of small tensors and zero elsewhere, each with its terms.
    sparse_sums: FxHashMap<Value, Vec<updates::Update>>,
    place: Place,
    evaluator: Option<Evaluator>,
    /// Whether a loop or a branch changed in a way that another round can build on.
    restructured: bool,
}

impl<'f> Simplifier<'f> {
    fn run(old: &'f Function, evaluator: Option<Evaluator>) -> Result<(Function, bool), Diagnostic> {
        let mut simplifier = Self {
            old,
            old_definitions: Definitions::of(old),
            old_uses: count_uses(old),
            returned: old.body.results.iter().copied().collect(),
            renamed: vec![Value(0); old.values.len()],
            new: Function { name: old.name.clone(), ..Function::default() },
            sites: Vec::new(),
            scopes: Vec::new(),
            sparse_sums: FxHashMap::default(),
            place: Place::default(),
            evaluator,
            restructured: false,
        };
        let body = simplifier.region(&old.body, ScopeKind::Function, &[])?;
        Ok((Function { body, ..simplifier.new }, simplifier.restructured))
    }

    /// Rebuilds a block in a scope of its own. A parameter with an entry in `fixed` is replaced by that value.
    fn region(&mut self, old: &'f Block, kind: ScopeKind, fixed: &[Option<Value>]) -> Result<Block, Diagnostic> {
        let site = self.open_scope(kind);
        let (mut parameters, mut arguments) = (Vec::new(), Vec::new());
        for (position, &parameter) in old.parameters.iter().enumerate() {
            arguments.push(fixed.get(position).copied().flatten().unwrap_or_else(|| {
                parameters.push(self.new_value(self.old.shape(parameter).clone(), site));
                parameters[parameters.len() - 1]
            }));
        }
        let results = self.splice(old, &arguments)?.into_vec();
        Ok(Block { parameters, instructions: self.close_scope(), results })
    }

    /// Starts a block, and returns the site of its parameters.
    fn open_scope(&mut self, kind: ScopeKind) -> DefinedAt {
        self.scopes.push(Scope { kind, instructions: Vec::new(), known: FxHashMap::default() });
        DefinedAt { depth: self.scopes.len() - 1, instruction: None, constant: false }
    }

    fn close_scope(&mut self) -> Vec<Instruction> {
        self.scopes.pop().map(|scope| scope.instructions).unwrap_or_default()
    }

    /// Rebuilds a block's instructions in the current scope, and returns its results.
    fn splice(&mut self, old: &'f Block, arguments: &[Value]) -> Result<Values, Diagnostic> {
        self.bind(&old.parameters, arguments);
        for instruction in &old.instructions {
            self.place = instruction.place.clone();
            let results = self.instruction(instruction).map_err(|error| error.or_at(&instruction.place))?;
            self.bind(&instruction.results, &results);
        }
        Ok(self.renamed(&old.results))
    }

    fn bind(&mut self, old: &[Value], new: &[Value]) {
        old.iter().zip(new).for_each(|(old, &new)| self.renamed[old.index()] = new);
    }

    fn renamed(&self, old: &[Value]) -> Values {
        old.iter().map(|value| self.renamed[value.index()]).collect()
    }

    fn instruction(&mut self, old: &'f Instruction) -> Result<Values, Diagnostic> {
        let mut operands = self.renamed(&old.operands);
        if let Op::Dot(_) = old.op {
            self.lay_out_invariant_matrix(&mut operands)?;
        }
        let mut shapes = old.results.iter().map(|&result| self.old.shape(result).clone());
        let replacement = match &old.op {
            Op::While | Op::For { .. } => return self.repeat(old, operands),
            Op::Case => return self.case(old, operands[0]),
            &Op::Library(LibraryOp::Linalg(op)) => {
                if let Some(results) = self.with_other_triangle(op, &operands, &shapes.clone().collect::<Vec<_>>())? {
                    return Ok(results);
                }
                None
            }
            Op::Reduce { dimensions } => self.short_reduction(old, &operands, dimensions)?,
            Op::Transpose { permutation } => self.with_sides_swapped(old, permutation)?,
            Op::Scatter(indexing) => self.scatter_as_update(old, &operands, indexing)?,
            // A result is written out anyway, so it may as well be joined from the parts.
            op @ Op::Slice { .. } if self.returned.contains(&old.results[0]) => {
                self.slice_of_parts(op, operands[0], self.old.shape(old.results[0]).dims(), usize::MAX)?
            }
            _ => None,
        };
        let replacement = match (replacement, shapes.next()) {
            (None, Some(shape)) if old.regions.is_empty() && old.results.len() == 1 => {
                Some(self.emit(old.op.clone(), &operands, shape)?)
            }
            _ => replacement,
        };
        if let Some(value) = replacement {
            return Ok(Values::from_slice(&[value]));
        }
        let regions = old.regions.iter().map(|region| self.region(region, ScopeKind::Element, &[]));
        let regions = regions.collect::<Result<_, _>>()?;
        let shapes: Vec<Shape> = old.results.iter().map(|&result| self.old.shape(result).clone()).collect();
        self.place = old.place.clone();
        let mut results = self.insert(old.op.clone(), operands.clone(), regions, &shapes);
        if let Op::Reduce { dimensions } = &old.op
            && let Some(position) = self.position_of_extreme(old, &operands, dimensions)?
        {
            results[1] = position;
        }
        Ok(results)
    }

    fn new_value(&mut self, shape: Shape, site: DefinedAt) -> Value {
        self.sites.push(site);
        self.new.new_value(shape)
    }

    /// The instruction behind a value that is in scope.
    fn definition(&self, value: Value) -> Option<&Instruction> {
        let site = self.sites[value.index()];
        self.scopes.get(site.depth)?.instructions.get(site.instruction?)
    }

    fn splat_of(&self, value: Value) -> Option<Scalar> {
        analysis::splat(&self.definition(value)?.op)
    }

    /// Adds an instruction as far out as it belongs, unless an equal one is in scope.
    fn insert(&mut self, op: Op, operands: Values, regions: Vec<Block>, shapes: &[Shape]) -> Values {
        let mut instruction = Instruction { op, operands, results: Values::new(), regions, place: self.place.clone() };
        let region = instruction.regions.first().and_then(combiner);
        let is_movable = !shapes.is_empty() && instruction.op != Op::Case && is_pure(&instruction);
        let mut site = DefinedAt { depth: self.scopes.len() - 1, instruction: None, constant: false };
        let mut key = None;
        if is_movable {
            let (mut outermost, mut constant) = (0, self.evaluator.is_some() && instruction.op != Op::Barrier);
            let mut needs = |value: Value| {
                let used = self.sites[value.index()];
                // Those of its own region are deeper.
                if used.depth <= site.depth {
                    (outermost, constant) = (outermost.max(used.depth), constant && used.constant);
                }
            };
            match region {
                Some(_) => instruction.operands.iter().copied().for_each(needs),
                None => for_each_use(&instruction, &mut needs),
            }
            if instruction.regions.is_empty() || region.is_some() {
                let wanted = (instruction.op.clone(), instruction.operands.clone(), shapes[0].clone(), region);
                if let Some(known) = self.scopes[outermost..].iter().find_map(|scope| scope.known.get(&wanted)) {
                    return known.clone();
                }
                key = Some(wanted);
            }
            site.constant = constant;
            // Work leaves a branch only if it costs nothing in a run.
            let is_free = is_view(&instruction.op) || instruction.operands.is_empty() || site.constant;
            while site.depth > outermost && (is_free || self.scopes[site.depth].kind != ScopeKind::Branch) {
                site.depth -= 1;
            }
        }
        site.instruction = Some(self.scopes[site.depth].instructions.len());
        instruction.results = shapes.iter().map(|shape| self.new_value(shape.clone(), site)).collect();
        let (scope, results) = (&mut self.scopes[site.depth], instruction.results.clone());
        scope.known.extend(key.map(|key| (key, results.clone())));
        scope.instructions.push(instruction);
        results
    }
}
