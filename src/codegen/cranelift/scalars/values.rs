//! The scalars of a function under construction: constants stay symbolic, and nothing is computed twice.

use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, types};
use rustc_hash::FxHashMap;

use super::Scalars;
use super::arithmetic::machine_type;
use super::bounds::{Bounds, Integers};
use super::narrow::held_bits;
use crate::codegen::native::Table;
use crate::codegen::prepare::evaluate;
use crate::plan::{Expr, Node, NodeId};
use crate::tensor::{BinaryOp, ElementType, Scalar};

/// A scalar. Expressions name their operands by it as they do a nest's nodes.
pub(in crate::codegen::cranelift) type Val = NodeId;

#[derive(Clone, Copy)]
enum Form {
    Constant(Scalar),
    Computed(ir::Value, ElementType),
}

/// What a scalar was computed as.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Known {
    Node(Node),
    /// An index, with the most that it may be.
    Clamp(Val, usize),
}

#[derive(Default)]
pub(in crate::codegen::cranelift) struct Values {
    forms: Vec<Form>,
    constants: FxHashMap<Scalar, Val>,
    /// What has been computed in the blocks that dominate the current one, and in what order.
    known: FxHashMap<Known, Val>,
    history: Vec<Known>,
    /// A predicate that is known to be true here.
    assumed: Option<Val>,
    /// It has the floating-point constants, which instructions read from memory, and `pooled` says where.
    pub(super) table: Table,
    pooled: FxHashMap<u64, usize>,
    pub integers: Integers,
}

impl Values {
    fn add(&mut self, form: Form) -> Val {
        self.forms.push(form);
        NodeId(self.forms.len() as u32 - 1)
    }

    pub(in crate::codegen::cranelift) fn computed(&mut self, value: ir::Value, element: ElementType) -> Val {
        self.add(Form::Computed(value, element))
    }

    pub(in crate::codegen::cranelift) fn constant(&mut self, scalar: Scalar) -> Val {
        self.constants.get(&scalar).copied().unwrap_or_else(|| {
            let val = self.add(Form::Constant(scalar));
            self.constants.insert(scalar, val);
            val
        })
    }

    pub(in crate::codegen::cranelift) fn integer(&mut self, element: ElementType, value: i128) -> Val {
        self.constant(Scalar::from_integer(element, value))
    }

    pub(in crate::codegen::cranelift) fn as_constant(&self, val: Val) -> Option<Scalar> {
        match self.forms[val.index()] {
            Form::Constant(scalar) => Some(scalar),
            Form::Computed(..) => None,
        }
    }

    pub(in crate::codegen::cranelift) fn element(&self, val: Val) -> ElementType {
        match self.forms[val.index()] {
            Form::Constant(scalar) => scalar.element_type(),
            Form::Computed(_, element) => element,
        }
    }

    pub(in crate::codegen::cranelift) fn checkpoint(&self) -> usize {
        self.history.len()
    }

    /// Forgets what was computed since a checkpoint, on leaving the blocks that it was computed in.
    pub(in crate::codegen::cranelift) fn roll_back(&mut self, checkpoint: usize) {
        self.assumed = None;
        for node in self.history.drain(checkpoint..) {
            self.known.remove(&node);
        }
    }

    /// Takes a predicate as true until the next roll-back.
    pub(in crate::codegen::cranelift) fn assume(&mut self, predicate: Val) {
        self.assumed = Some(predicate);
    }

    /// The value of a predicate, if that is known here.
    pub(super) fn truth(&self, predicate: Val) -> Option<bool> {
        let assumed = (self.assumed == Some(predicate)).then_some(true);
        assumed.or_else(|| self.as_constant(predicate).map(|constant| constant.bits() != 0))
    }

    /// Adds words to the constants, and returns the position of the first.
    pub(super) fn add_table(&mut self, words: impl Iterator<Item = u64>) -> usize {
        let start = self.table.words.len();
        self.table.words.extend(words);
        start
    }

    /// An operand that is the result already.
    fn shortcut(&self, element: ElementType, expr: &Expr) -> Option<Val> {
        match *expr {
            Expr::Select(_, a, b) if a == b => Some(a),
            Expr::Select(predicate, a, b) => self.truth(predicate).map(|holds| if holds { a } else { b }),
            Expr::Binary(op @ (BinaryOp::Minimum | BinaryOp::Maximum), a, b) if !element.is_float() => {
                self.certain_extreme(op, a, b)
            }
            Expr::Binary(op, a, b) if op.is_reduction() => [(a, b), (b, a)].into_iter().find_map(|(operand, other)| {
                let constant = self.as_constant(other)?;
                let absorbs =
                    constant.bits() == 0 && !element.is_float() && matches!(op, BinaryOp::And | BinaryOp::Multiply);
                (constant == Scalar::identity(op, element)).then_some(operand).or(absorbs.then_some(other))
            }),
            Expr::Convert(a) if self.element(a) == element => Some(a),
            Expr::Binary(BinaryOp::Subtract | BinaryOp::ShiftRightLogical | BinaryOp::ShiftRightArithmetic, a, b) => {
                self.as_constant(b).filter(|b| b.bits() == 0).map(|_| a)
            }
            _ => None,
        }
    }
}

impl Scalars<'_> {
    /// The value of an expression that touches no memory.
    pub(in crate::codegen::cranelift) fn compute(&mut self, element: ElementType, expr: Expr) -> Val {
        if let Some(val) = self.values.shortcut(element, &expr) {
            return val;
        }
        let mut is_constant = true;
        expr.for_each_operand(|operand| is_constant &= self.values.as_constant(operand).is_some());
        if is_constant && let Some(scalar) = evaluate(&expr, element, |operand| self.values.as_constant(operand)) {
            return self.values.constant(scalar);
        }
        let node = Node { element, expr };
        self.remembered(Known::Node(node.clone()), |scalars| scalars.compute_anew(&node))
    }

    /// What `make` gave for the same key, if that can be used here, or else what it gives now.
    pub(super) fn remembered(&mut self, key: Known, make: impl FnOnce(&mut Self) -> Val) -> Val {
        if let Some(&val) = self.values.known.get(&key) {
            return val;
        }
        let val = make(self);
        self.values.history.push(key.clone());
        self.values.known.insert(key, val);
        val
    }

    fn compute_anew(&mut self, node: &Node) -> Val {
        let bounds = self.values.bounds_of(node);
        if let Some(value) = bounds.and_then(Bounds::single_value) {
            return self.values.integer(node.element, value);
        }
        let first_new = self.values.forms.len();
        let val = self.instructions_for(node);
        // The result may be an older value that equals this one only inside the current branch. Its own bounds must stay.
        if val.index() >= first_new && !node.element.is_float() {
            if let Some(bounds) = bounds {
                self.values.narrow(val, bounds);
            }
            self.values.define(val, &node.expr);
        }
        val
    }

    /// A scalar as the operand that x86 can take from memory. Cranelift does that only for constants of its own.
    pub(super) fn last_operand(&mut self, val: Val) -> ir::Value {
        match self
            .values
            .as_constant(val)
            .filter(|_| self.machine.is_x86())
            .map(|scalar| (scalar.element_type(), scalar.bits()))
        {
            Some((ElementType::F32, bits)) => self.builder.ins().f32const(f32::from_bits(bits as u32)),
            Some((ElementType::F64, bits)) => self.builder.ins().f64const(f64::from_bits(bits as u64)),
            _ => self.operand(val),
        }
    }

    /// A scalar as an instruction's operand. A constant is made anew for each use, so that it holds no register.
    pub(in crate::codegen::cranelift) fn operand(&mut self, val: Val) -> ir::Value {
        let scalar = match self.values.forms[val.index()] {
            Form::Computed(value, _) => return value,
            Form::Constant(scalar) => scalar,
        };
        let bits = held_bits(scalar);
        match machine_type(scalar.element_type()) {
            types::F32 if bits == 0 => self.builder.ins().f32const(0.0),
            types::F64 if bits == 0 => self.builder.ins().f64const(0.0),
            float @ (types::F32 | types::F64) => {
                let Values { table: Table { words: pool, .. }, pooled, .. } = &mut self.values;
                let position = *pooled.entry(bits).or_insert_with(|| {
                    pool.push(bits);
                    pool.len() - 1
                });
                self.builder.ins().load(float, MemFlagsData::trusted(), self.constants, position as i32 * 8)
            }
            integer => self.builder.ins().iconst(integer, bits as i64),
        }
    }
}
