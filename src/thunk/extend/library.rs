//! Library fusions: subgraphs that a library prepares once and runs as one thunk.

use std::fmt;
use std::sync::Arc;

use crate::ops::Activation;
use crate::plan::{self, Epilogue, Plan, View, Work};
use crate::sched::{RunError, Step};
use crate::tensor::{Scalar, Shape};
use crate::thunk::internals::one_step::OneStep;
use crate::thunk::kinds::ordered::Adapted;
use crate::thunk::{
    CodeThunk, Declaration, FusedNode, FusedOp, Subgraph, Thunk, ThunkContext, ThunkInfo, ThunkKind, ThunkSequence,
};
use crate::{Error, ErrorKind};

/// Something that can run some subgraphs whole, in the role that XNNPACK and oneDNN have in XLA.
pub trait Library: Send + Sync + 'static {
    /// A prepared subgraph. Like any thunk it has a state for each runner, and may finish at once or later.
    type Fusion: Thunk;

    /// Prepares a subgraph, or returns `None` to leave it to others. [`Subgraph::declare`] declares its buffers.
    ///
    /// # Errors
    ///
    /// If the library takes such subgraphs, but this one is malformed or cannot be prepared.
    fn claim(&self, subgraph: &Subgraph) -> Result<Option<Self::Fusion>, Error>;
}

/// Has a library prepare a subgraph now, to run as one thunk.
///
/// # Errors
///
/// If the library does not claim it, or fails.
pub fn library_fusion<L: Library>(library: &L, subgraph: &Subgraph) -> Result<impl Thunk + use<L>, Error> {
    let unclaimed =
        || Error::new(ErrorKind::NotFound, format!("{} does not claim this subgraph", std::any::type_name::<L>()));
    claim(library, subgraph)?.ok_or_else(unclaimed)
}

fn claim<L: Library>(library: &L, subgraph: &Subgraph) -> Result<Option<Adapted<L::Fusion>>, Error> {
    Ok(library.claim(subgraph)?.map(|thunk| Adapted { thunk, kind: ThunkKind::LibraryFusion, resources: Vec::new() }))
}

type Claimant = dyn Fn(&Subgraph, &mut ThunkSequence, &ThunkInfo) -> Result<bool, Error> + Send + Sync;

/// The libraries that a program's steps are offered to.
#[derive(Clone, Default)]
pub(crate) struct Libraries(Vec<Arc<Claimant>>);

impl Libraries {
    pub(crate) fn add(&mut self, library: impl Library) {
        self.0.push(Arc::new(move |subgraph, sequence, info| {
            Ok(claim(&library, subgraph)?.map(|fusion| sequence.push(info.clone(), fusion)).is_some())
        }));
    }

    /// Appends the fusion of the first library that claims the work, and returns whether one did.
    pub(crate) fn offer(
        &self,
        plan: &Plan,
        work: &Work,
        sequence: &mut ThunkSequence,
        info: &ThunkInfo,
    ) -> Result<bool, Error> {
        let Some(subgraph) = self.0.first().and_then(|_| Subgraph::of_step(plan, work)) else { return Ok(false) };
        self.0.iter().try_fold(false, |claimed, library| Ok(claimed || library(&subgraph, sequence, info)?))
    }
}

impl fmt::Debug for Libraries {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} libraries", self.0.len())
    }
}

/// Our own library. It claims a dot or a convolution of arguments, followed by any of a scale, the sum with an argument
/// and a ReLU, in that order. Constant operands are packed once.
#[derive(Clone, Copy, Debug, Default)]
pub struct Products;

/// A subgraph that [`Products`] has prepared.
pub struct ProductFusion(CodeThunk);

impl Library for Products {
    type Fusion = ProductFusion;

    fn claim(&self, subgraph: &Subgraph) -> Result<Option<ProductFusion>, Error> {
        let ([(last, result)], nodes) = (subgraph.results(), subgraph.nodes()) else { return Ok(None) };
        let (mut step, mut epilogue, mut node) = (OneStep::default(), Epilogue::default(), &nodes[*last]);
        let output = step.view(result);
        let mut argument = |node: &FusedNode| match node.op() {
            FusedOp::Argument(buffer) => Some(step.view_in(buffer, node.constant.clone())),
            _ => None,
        };
        let operand = |node: &FusedNode, index: usize| &nodes[node.operands()[index]];
        let is = |node: &FusedNode, wanted: &FusedOp| node.op() == wanted && *node.shape() == output.shape;

        if is(node, &FusedOp::Relu) {
            (epilogue.activation, node) = (Some(Activation::Relu), operand(node, 0));
        }
        if is(node, &FusedOp::Add) {
            let side = usize::from(matches!(operand(node, 1).op(), FusedOp::Argument(_)));
            let Some(bias) = argument(operand(node, side)) else { return Ok(None) };
            (epilogue.bias, node) = (Some(broadcast(bias, &output.shape)?), operand(node, 1 - side));
        }
        if let FusedOp::Scale(scale) = *node.op()
            && *node.shape() == output.shape
        {
            (epilogue.scale, node) = (Some(Scalar::from_float(output.shape.element_type(), scale)), operand(node, 0));
        }
        let takes_epilogue = output.shape.element_type().is_float() || epilogue == Epilogue::default();
        let (&[lhs, rhs], true) = (node.operands(), takes_epilogue && *node.shape() == output.shape) else {
            return Ok(None);
        };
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

fn broadcast(mut view: View, shape: &Shape) -> Result<View, Error> {
    let pairs = view.shape.dims().iter().zip(shape.dims());
    if view.shape.rank() != shape.rank() || pairs.clone().any(|(&from, &to)| from != to && from != 1) {
        return Err(Error::thunk(format!("{} cannot be added to {shape}", view.shape)));
    }
    view.strides.iter_mut().zip(pairs).filter(|(_, (from, to))| from != to).for_each(|(stride, _)| *stride = 0);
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
