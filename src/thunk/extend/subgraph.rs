//! A few connected operations, described for a library that may run them as one.

#![forbid(unsafe_code)]

use std::sync::Arc;

use super::kernel_arguments::allocation_of;
use crate::Error;
use crate::ops::Activation;
use crate::plan::{Plan, View, Work};
use crate::tensor::{Allocation, AllocationKind, Shape, Tensor};
use crate::thunk::{Buffer, ConvolutionDimensions, Declaration, DotDimensions, slice_of};

/// What a node of a [`Subgraph`] computes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum FusedOp {
    /// A buffer that the subgraph reads.
    Argument(Buffer),
    /// The product of two operands.
    Dot(DotDimensions),
    /// The convolution of an input with a kernel.
    Convolution(ConvolutionDimensions),
    /// One operand times a number.
    Scale(f64),
    /// The sum of two operands of the node's rank. A dimension of size 1 is broadcast.
    Add,
    /// The maximum of one operand and zero, which keeps NaN.
    Relu,
    /// An operation that you and your library agree on.
    Other(String),
}

/// One operation of a [`Subgraph`].
#[derive(Clone, Debug)]
pub struct FusedNode {
    op: FusedOp,
    operands: Vec<usize>,
    shape: Shape,
    /// The whole allocation of a constant argument.
    pub(in crate::thunk) constant: Option<Arc<Tensor>>,
}

impl FusedNode {
    /// What it computes.
    pub fn op(&self) -> &FusedOp {
        &self.op
    }

    /// The positions of the nodes that it reads, which come before it.
    pub fn operands(&self) -> &[usize] {
        &self.operands
    }

    /// The shape of its value.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// The bytes of an argument that never changes, in the buffer's layout, for a library to pack ahead.
    pub fn constant_bytes(&self) -> Option<&[u8]> {
        let (FusedOp::Argument(buffer), Some(whole)) = (&self.op, &self.constant) else { return None };
        Some(&whole.bytes()[buffer.slice().offset()..][..buffer.slice().size()])
    }
}

/// Operations on some arguments, and the buffers that their results go to. Nodes are named by position.
#[derive(Clone, Debug, Default)]
pub struct Subgraph {
    nodes: Vec<FusedNode>,
    results: Vec<(usize, Buffer)>,
}

impl Subgraph {
    /// An empty subgraph.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a node that reads a buffer, and notes whether these allocations make it a constant.
    ///
    /// # Errors
    ///
    /// If the buffer is not within its allocation.
    pub fn argument(&mut self, allocations: &[Allocation], buffer: &Buffer) -> Result<usize, Error> {
        let kind = (buffer.slice().size() != 0).then(|| allocation_of(allocations, buffer.slice())).transpose()?;
        let node = self.apply(FusedOp::Argument(buffer.clone()), &[], buffer.shape().clone())?;
        if let Some(AllocationKind::Constant(whole)) = kind {
            self.nodes[node].constant = Some(whole.clone());
        }
        Ok(node)
    }

    /// Adds a node. The library that claims it checks the shapes.
    ///
    /// # Errors
    ///
    /// If an operand is not an earlier node, or the operation takes another number of them.
    pub fn apply(&mut self, op: FusedOp, operands: &[usize], shape: Shape) -> Result<usize, Error> {
        let arity = match op {
            FusedOp::Argument(_) => 0,
            FusedOp::Scale(_) | FusedOp::Relu => 1,
            FusedOp::Dot(_) | FusedOp::Convolution(_) | FusedOp::Add => 2,
            FusedOp::Other(_) => operands.len(),
        };
        if operands.len() != arity || operands.iter().any(|&operand| operand >= self.nodes.len()) {
            return Err(Error::thunk(format!("{op:?} takes {arity} earlier nodes, not {operands:?}")));
        }
        self.nodes.push(FusedNode { op, operands: operands.to_vec(), shape, constant: None });
        Ok(self.nodes.len() - 1)
    }

    /// Stores a node's value in a buffer.
    ///
    /// # Errors
    ///
    /// If there is no such node, or the buffer has another shape.
    pub fn result(&mut self, node: usize, buffer: &Buffer) -> Result<(), Error> {
        let value = self.nodes.get(node).ok_or_else(|| Error::thunk(format!("the subgraph has no node {node}")))?;
        buffer.expect("the buffer for a subgraph's result", &value.shape)?;
        self.results.push((node, buffer.clone()));
        Ok(())
    }

    /// The nodes, each after its operands.
    pub fn nodes(&self) -> &[FusedNode] {
        &self.nodes
    }

    /// Each result's node and buffer.
    pub fn results(&self) -> &[(usize, Buffer)] {
        &self.results
    }

    /// Declares the arguments as reads and the results as writes, both in order.
    pub fn declare(&self, declaration: &mut Declaration) {
        for node in &self.nodes {
            if let FusedOp::Argument(buffer) = &node.op {
                declaration.read(buffer);
            }
        }
        for (_, buffer) in &self.results {
            declaration.write(buffer);
        }
    }

    /// Describes a dot or a convolution with its epilogue, unless one of its views has gaps.
    pub(super) fn of_step(plan: &Plan, work: &Work) -> Option<Self> {
        let (op, [lhs, rhs, output], epilogue) = match work {
            Work::Dot(dot) => {
                (FusedOp::Dot(DotDimensions(dot.dimensions.clone())), [&dot.lhs, &dot.rhs, &dot.output], &dot.epilogue)
            }
            Work::Convolution(conv) => {
                let op = FusedOp::Convolution(ConvolutionDimensions::of_plan(&conv.dimensions));
                (op, [&conv.input, &conv.kernel, &conv.output], &conv.epilogue)
            }
            _ => return None,
        };
        let buffer = |view: &View| Buffer::of_view(slice_of(plan, view.buffer, view.span()).ok()?, view);
        let whole = |view: &View| buffer(view).filter(|buffer| *buffer.shape() == view.shape);
        let (mut subgraph, shape) = (Self::new(), || output.shape.clone());
        let lhs = subgraph.argument(&plan.allocations, &whole(lhs)?).ok()?;
        let rhs = subgraph.argument(&plan.allocations, &whole(rhs)?).ok()?;
        let mut value = subgraph.apply(op, &[lhs, rhs], shape()).ok()?;
        if let Some(scale) = epilogue.scale {
            value = subgraph.apply(FusedOp::Scale(scale.float()?), &[value], shape()).ok()?;
        }
        if let Some(bias) = &epilogue.bias {
            let bias = subgraph.argument(&plan.allocations, &buffer(bias)?).ok()?;
            value = subgraph.apply(FusedOp::Add, &[value, bias], shape()).ok()?;
        }
        match epilogue.activation {
            Some(Activation::Relu) => value = subgraph.apply(FusedOp::Relu, &[value], shape()).ok()?,
            None => {}
        }
        subgraph.result(value, &whole(output)?).ok().map(|()| subgraph)
    }
}
