//! Random nests whose results do not depend on what linking may choose: the order of sums, fused products, and the
//! payloads of NaNs.

use super::random::Random;
use crate::ops::Signs;
use crate::plan::{Access, Affine, Expr, Indirect, Nest, Node, NodeId, Store, StoreMode};
use crate::tensor::ElementType::{self, Bool, F32, F64, I8, I16, I32, I64, U8, U16, U32};
use crate::tensor::{BinaryOp, Comparison, Dims, Relation, Scalar, Strides, UnaryOp};

impl Random {
    pub(super) fn scalar(&mut self, element: ElementType) -> Scalar {
        if element.is_complex() {
            let [re, im] = [(); 2].map(|()| self.scalar(element.real()).bits());
            return Scalar::from_bits(element, re | im << (4 * element.size()));
        }
        let edges = [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, 3e9, -1e19, 1e-40];
        match self.below(8) {
            0 if element.is_float() => Scalar::from_float(element, self.pick(&edges)),
            0 => Scalar::from_integer(element, (1 << (8 * element.size() - 1)) - self.below(2) as i128),
            1 if element != Bool => Scalar::from_bits(element, self.bits().into()),
            _ if element.is_float() => Scalar::from_float(element, self.below(8001) as f64 / 1000.0 - 4.0),
            _ if element == Bool => Scalar::from_integer(element, self.below(2) as i128),
            _ => Scalar::from_integer(element, self.below(40) as i128 - 6),
        }
    }
}

/// A nest, with the type and the length of the buffer in each slot.
#[derive(Debug, Default)]
pub(super) struct Case {
    pub nest: Nest,
    pub buffers: Vec<(ElementType, usize)>,
}

struct Generator<'a> {
    random: &'a mut Random,
    case: Case,
    types: Vec<ElementType>,
}

/// A nest of up to about `points` points.
pub(super) fn case(random: &mut Random, points: usize) -> Case {
    let usual: Vec<_> = ElementType::ALL.iter().copied().filter(|element| !element.is_small()).collect();
    let types = match random.below(7) {
        5 => vec![I8, U8, Bool],
        6 => vec![I8, U8, I16, U16, Bool],
        0 => vec![F32, F32, I32, U32, Bool],
        1 => vec![F32, F64, F64, I32, I64, Bool],
        2 => vec![F32],
        3 => vec![random.pick(&[ElementType::C64, ElementType::C128]), F32],
        _ => (0..3).map(|_| random.pick(&usual)).collect(),
    };
    let (mut extents, mut room) = (Dims::new(), points);
    for _ in 0..random.below(5) {
        let usual = random.pick(&[1, 2, 3, 4, 7, 8, 10, 16, 17, 32, 33, 64, 100, 257]);
        let extent = if random.one_in(5) { 1 + random.below(room) } else { usual.min(room) };
        extents.insert(random.below(extents.len() + 1), extent);
        room /= extent;
    }
    let mut generator =
        Generator { random, case: Case { nest: Nest { extents, ..Nest::default() }, ..Case::default() }, types };
    generator.stores();
    generator.case
}

impl Generator<'_> {
    fn element(&mut self) -> ElementType {
        self.random.pick(&self.types)
    }

    fn push(&mut self, element: ElementType, expr: Expr) -> NodeId {
        self.case.nest.nodes.push(Node { element, expr });
        NodeId(self.case.nest.nodes.len() as u32 - 1)
    }

    /// Gives each point along the `moving` axes an element of its own. Returns the number of elements too.
    fn layout(&mut self, moving: &[bool]) -> (Affine, usize) {
        let extents = self.case.nest.extents.clone();
        let mut order: Vec<usize> = (0..extents.len()).rev().filter(|&axis| moving[axis]).collect();
        if order.len() > 1 && self.random.one_in(4) {
            let other = self.random.below(order.len());
            order.swap(0, other);
        }
        let mut affine = Affine { offset: self.random.below(3) as i64, strides: Strides::from_elem(0, extents.len()) };
        let mut stride = self.random.pick(&[1, 1, 1, 1, 1, 1, 2, 3]);
        for axis in order {
            let sign = if self.random.one_in(10) { -1 } else { 1 };
            affine.strides[axis] = sign * stride;
            affine.offset += if sign < 0 { stride * (extents[axis] as i64 - 1) } else { 0 };
            stride = stride * extents[axis] as i64 + self.random.pick(&[0, 0, 0, 2]);
        }
        let length = affine.bounds(&extents).1 as usize + 1;
        (affine, length)
    }

    fn some_axes(&mut self) -> Vec<bool> {
        let all = self.random.one_in(2);
        (0..self.case.nest.extents.len()).map(|_| all || self.random.one_in(2)).collect()
    }

    fn access(&mut self, element: ElementType, moving: &[bool], indices: &[NodeId]) -> Access {
        let (position, mut length) = self.layout(moving);
        let mut indirect = Vec::new();
        for &index in indices {
            let (max, stride) = (self.random.below(12), self.random.pick(&[1, 1, 5, length.min(2000)]));
            indirect.push(Indirect { index, max, stride: stride as i64 });
            length += max * stride;
        }
        self.case.buffers.push((element, length));
        Access { slot: self.case.buffers.len() - 1, position, indirect }
    }

    fn load(&mut self, element: ElementType, indices: &[NodeId]) -> NodeId {
        let moving = self.some_axes();
        let access = self.access(element, &moving, indices);
        self.push(element, Expr::Load(access))
    }

    fn indices(&mut self) -> Vec<NodeId> {
        let element = if self.types.contains(&I64) { self.random.pick(&[I32, I64]) } else { I32 };
        (0..self.random.pick(&[1, 1, 2])).map(|_| self.value(element, 0)).collect()
    }

    /// A whole number from 0 to `max`, whose sums and products are exact.
    fn small(&mut self, element: ElementType, max: i128) -> NodeId {
        let (bits, mask) = (self.value(I32, 1), self.push(I32, Expr::Constant(Scalar::from_integer(I32, max))));
        let integer = self.push(I32, Expr::Binary(BinaryOp::And, bits, mask));
        self.push(element, Expr::Convert(integer))
    }

    fn value(&mut self, element: ElementType, depth: usize) -> NodeId {
        loop {
            if let Some(node) = self.try_value(element, depth) {
                return node;
            }
        }
    }

    fn try_value(&mut self, element: ElementType, depth: usize) -> Option<NodeId> {
        let other = self.element();
        let operand = if self.random.one_in(4) { other } else { element };
        let below = depth.saturating_sub(1);
        let expr = match if depth == 0 { self.random.below(6) } else { 5 + self.random.below(14) } {
            0 => Expr::Constant(self.random.scalar(element)),
            1 if matches!(element, I32 | I64) => {
                let moving = self.some_axes();
                Expr::Index(self.layout(&moving).0)
            }
            1 => return None,
            2..5 => return Some(self.load(element, &[])),
            5 => {
                let nodes = &self.case.nest.nodes;
                let at = self.random.below(nodes.len() + 1);
                return nodes.get(at).is_some_and(|node| node.element == element).then_some(NodeId(at as u32));
            }
            6 => {
                let indices = self.indices();
                return Some(self.load(element, &indices));
            }
            7..10 => {
                let op = Some(self.random.pick(UnaryOp::ALL)).filter(|op| op.result_type(operand) == Some(element))?;
                Expr::Unary(op, self.value(operand, below))
            }
            10..14 => {
                let op = Some(self.random.pick(BinaryOp::ALL)).filter(|op| op.result_type(operand) == Some(element))?;
                Expr::Binary(op, self.value(operand, below), self.value(operand, below))
            }
            14 => {
                let comparison =
                    Comparison { relation: self.random.pick(Relation::ALL), total_order: self.random.one_in(4) };
                let [a, b] = [(); 2]
                    .map(|()| if comparison.total_order { self.load(other, &[]) } else { self.value(other, below) });
                let test = self.push(Bool, Expr::Compare(comparison, a, b));
                Expr::Select(test, self.value(element, below), self.value(element, 0))
            }
            15 => Expr::Convert(self.value(other, below)),
            16 if other.size() == element.size() && other != Bool && element != Bool => {
                Expr::Bitcast(self.load(other, &[]))
            }
            17 if element.is_float() && self.random.one_in(4) => {
                let (exponent_bits, mantissa_bits) = (1 + self.random.below(9) as u32, self.random.below(25) as u32);
                Expr::ReducePrecision { operand: self.value(element, below), exponent_bits, mantissa_bits }
            }
            17 if element.is_float() => {
                Expr::Fma(self.value(element, below), self.value(element, 0), self.value(element, 0))
            }
            18 if matches!(element, F32 | F64) => {
                let signs = self.random.pick(&[Signs::Add, Signs::Subtract, Signs::SubtractFrom]);
                Expr::MultiplyAdd(signs, self.value(element, 0), self.value(element, 0), self.value(element, below))
            }
            _ => return None,
        };
        // These are written in real operations, which round otherwise than the kernels. The tests of whole programs have them.
        let is_expanded = matches!(
            expr,
            Expr::Unary(UnaryOp::Exp | UnaryOp::Abs | UnaryOp::Log | UnaryOp::Sqrt, _)
                | Expr::Binary(BinaryOp::Divide, ..)
        );
        (!is_expanded || !operand.is_complex()).then(|| self.push(element, expr))
    }

    /// An operation, with a value that it combines alike in any order.
    fn combination(&mut self) -> (BinaryOp, NodeId) {
        loop {
            let reductions: Vec<_> = BinaryOp::ALL.iter().copied().filter(|op| op.is_reduction()).collect();
            let (op, element) = (self.random.pick(&reductions), self.element());
            if op.result_type(element).is_none() || element.is_complex() || (element.is_float() && element.size() == 2)
            {
                self.types.push(F32);
            } else if element.is_float() && matches!(op, BinaryOp::Add | BinaryOp::Multiply) {
                return (op, self.small(element, if op == BinaryOp::Add { 7 } else { 1 }));
            } else {
                return (op, self.value(element, 2));
            }
        }
    }

    fn assign(&mut self) {
        let (element, depth) = (self.element(), self.random.below(5));
        let target = self.access(element, &[true; 8], &[]);
        let mut value = self.value(element, depth);
        if self.random.one_in(3) {
            let old = self.push(element, Expr::Load(target.clone()));
            value = self.push(element, Expr::Binary(BinaryOp::Add, old, value));
        }
        self.case.nest.stores.push(Store { target, value, mode: StoreMode::Assign });
    }

    fn reduce(&mut self) {
        let kept: Vec<bool> = (0..8).map(|_| self.random.one_in(2)).collect();
        for _ in 0..1 + self.random.below(3) {
            let (op, value) = self.combination();
            let element = self.case.nest.element_of(value);
            let initial =
                if self.random.one_in(2) { Scalar::identity(op, element) } else { Scalar::from_integer(element, 3) };
            let target = self.access(element, &kept, &[]);
            self.case.nest.stores.push(Store { target, value, mode: StoreMode::Reduce { op, initial } });
        }
    }

    fn scatter(&mut self) {
        let (combine, value) = if self.random.one_in(2) {
            let element = self.element();
            (None, self.value(element, 2))
        } else {
            let (op, value) = self.combination();
            (Some(op), value)
        };
        let (moving, indices) = (self.some_axes(), self.indices());
        let guard = self.random.one_in(2).then(|| self.value(Bool, 1));
        let target = self.access(self.case.nest.element_of(value), &moving, &indices);
        self.case.nest.stores.push(Store { target, value, mode: StoreMode::Scatter { combine, guard } });
    }

    /// A running total along the last ordered axis, in a buffer that has one more step or no such axis.
    fn recurrence(&mut self) {
        let (element, axis) = (self.element(), self.random.below(self.case.nest.extents.len()));
        self.case.nest.ordered = axis + 1;
        let mut moving = [true; 8];
        moving[axis] = self.random.one_in(2);
        self.case.nest.extents[axis] += 1;
        let mut target = self.access(element, &moving, &[]);
        self.case.nest.extents[axis] -= 1;
        let previous = self.push(element, Expr::Load(target.clone()));
        target.position.offset += target.position.strides[axis];
        let next = self.value(element, 1);
        let value = self.push(element, Expr::Binary(BinaryOp::Add, previous, next));
        self.case.nest.stores.push(Store { target, value, mode: StoreMode::Assign });
    }

    fn stores(&mut self) {
        match self.random.below(8) {
            0..3 => self.assign(),
            3..6 => self.reduce(),
            6 if !self.case.nest.extents.is_empty() => self.recurrence(),
            _ => return self.scatter(),
        }
        for _ in 0..self.random.pick(&[0, 0, 0, 1, 2, 9]) {
            self.assign();
        }
    }
}
