//! The library that comes with the runtime: products with a fused epilogue.

#![forbid(unsafe_code)]

use crate::Error;
use crate::ops::Activation;
use crate::plan::{self, Epilogue, View, Work};
use crate::sched::{RunError, Step};
use crate::tensor::{Scalar, Shape};
use crate::thunk::internals::one_step::OneStep;
use crate::thunk::{CodeThunk, Declaration, FusedNode, FusedOp, Library, Subgraph, Thunk, ThunkContext, ThunkKind};

/// Our own library. It claims a dot or a convolution of arguments, followed by any of a scale, the sum with an argument
/// and a ReLU, in that order. Constant operands are packed once.
#[derive(Clone, Copy, Debug, Default)]
pub struct Products;

/// A subgraph that [`Products`] has prepared.
pub struct ProductFusion(CodeThunk);

impl Library for Products {
    type Fusion = ProductFusion;

    fn claim(&self, subgraph: &Subgraph) -> Result<Option<ProductFusion>, Error> {
        let [(last, result)] = subgraph.results() else { return Ok(None) };
        let nodes = subgraph.nodes();
        let mut step = OneStep::default();
        let output = step.view(result);
        let mut argument = |node: &FusedNode| match node.op() {
            FusedOp::Argument(buffer) => Some(step.view_in(buffer, node.constant.clone())),
            _ => None,
        };
        let operand = |node: &FusedNode, index: usize| &nodes[node.operands()[index]];
        let is = |node: &FusedNode, wanted: &FusedOp| node.op() == wanted && *node.shape() == output.shape;

        // Walks back from the result, moving each part of an epilogue off the subgraph until the product is left.
        let mut epilogue = Epilogue::default();
        let mut node = &nodes[*last];
        if is(node, &FusedOp::Relu) {
            epilogue.activation = Some(Activation::Relu);
            node = operand(node, 0);
        }
        if is(node, &FusedOp::Add) {
            let side = usize::from(matches!(operand(node, 1).op(), FusedOp::Argument(_)));
            let Some(bias) = argument(operand(node, side)) else { return Ok(None) };
            epilogue.bias = Some(broadcast(bias, &output.shape)?);
            node = operand(node, 1 - side);
        }
        if let FusedOp::Scale(scale) = *node.op()
            && *node.shape() == output.shape
        {
            epilogue.scale = Some(Scalar::from_float(output.shape.element_type(), scale));
            node = operand(node, 0);
        }
        let takes_epilogue = output.shape.element_type().is_float() || epilogue == Epilogue::default();
        if !takes_epilogue || *node.shape() != output.shape {
            return Ok(None);
        }
        let &[lhs, rhs] = node.operands() else { return Ok(None) };
        let (Some(lhs), Some(rhs)) = (argument(&nodes[lhs]), argument(&nodes[rhs])) else { return Ok(None) };
        let work = match node.op() {
            FusedOp::Dot(dimensions) => {
                Work::Dot(Box::new(plan::Dot { lhs, rhs, output, dimensions: dimensions.0.clone(), epilogue }))
            }
            FusedOp::Convolution(dimensions) => {
                let dimensions = dimensions.to_plan(&rhs.shape)?;
                Work::Convolution(Box::new(plan::Convolution { input: lhs, kernel: rhs, output, dimensions, epilogue }))
            }
            _ => return Ok(None),
        };
        step.link(work).map(|thunk| Some(ProductFusion(thunk)))
    }
}

/// Repeats a view along each of its dimensions of size 1 where `shape` is larger.
fn broadcast(mut view: View, shape: &Shape) -> Result<View, Error> {
    let pairs = view.shape.dims().iter().zip(shape.dims());
    if view.shape.rank() != shape.rank() || pairs.clone().any(|(&from, &to)| from != to && from != 1) {
        return Err(Error::thunk(format!("{} cannot be added to {shape}", view.shape)));
    }
    for (stride, (from, to)) in view.strides.iter_mut().zip(pairs) {
        if from != to {
            *stride = 0;
        }
    }
    Ok(View { shape: shape.with_element(view.shape.element_type()), ..view })
}

impl Thunk for ProductFusion {
    type State = ();

    fn kind(&self) -> ThunkKind {
        ThunkKind::LibraryFusion
    }

    fn declare(&self, declaration: &mut Declaration) {
        self.0.declare(declaration);
    }

    fn execute(&self, state: &mut (), context: ThunkContext<'_>) -> Result<Step, RunError> {
        self.0.execute(state, context)
    }
}
