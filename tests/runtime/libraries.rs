//! A library of the user's, offered the products of a compiled program.

use std::sync::{Arc, Mutex};

use thunkrt::thunk::{
    Declaration, Entry, FusedOp, Library, ProductFusion, Products, Step, Subgraph, Thunk, ThunkContext, ThunkKind,
};
use thunkrt::{CompileOptions, Error, Program, RunError};

use crate::support::*;

/// Claims what ours does, notes what it saw, and asks to be polled once before it computes.
struct Unhurried(Arc<Mutex<Vec<FusedOp>>>);

struct UnhurriedFusion(ProductFusion);

impl Library for Unhurried {
    type Fusion = UnhurriedFusion;

    fn claim(&self, subgraph: &Subgraph) -> Result<Option<UnhurriedFusion>, Error> {
        self.0.lock().unwrap().extend(subgraph.nodes().iter().map(|node| node.op().clone()));
        Ok(Products.claim(subgraph)?.map(UnhurriedFusion))
    }
}

impl Thunk for UnhurriedFusion {
    type State = ();

    fn kind(&self) -> ThunkKind {
        ThunkKind::Other("unhurried")
    }

    fn declare(&self, declaration: &mut Declaration) {
        self.0.declare(declaration);
    }

    fn execute(&self, state: &mut (), context: ThunkContext<'_>) -> Result<Step, RunError> {
        if context.entry() == Entry::Start { Ok(Step::Poll) } else { self.0.execute(state, context) }
    }
}

#[test]
fn a_library_claims_the_dots_of_a_compiled_program() {
    let text =
        "func.func @main(%x: tensor<96x80xf32>, %w: tensor<96x64xf32>, %b: tensor<64xf32>) -> tensor<80x64xf32> {
        %t = stablehlo.transpose %x, dims = [1, 0] : (tensor<96x80xf32>) -> tensor<80x96xf32>
        %p = stablehlo.dot_general %t, %w, contracting_dims = [1] x [0]
            : (tensor<80x96xf32>, tensor<96x64xf32>) -> tensor<80x64xf32>
        %c = stablehlo.broadcast_in_dim %b, dims = [1] : (tensor<64xf32>) -> tensor<80x64xf32>
        %y = stablehlo.add %p, %c : tensor<80x64xf32>
        return %y : tensor<80x64xf32>
    }";
    let ramp = |dims: &[usize]| {
        tensor(dims, &(0..dims.iter().product()).map(|index: usize| (index % 7) as f32).collect::<Vec<_>>())
    };
    let (inputs, seen) = ([ramp(&[96, 80]), ramp(&[96, 64]), ramp(&[64])], Arc::default());
    let options = CompileOptions::new().library(Unhurried(Arc::clone(&seen))).freeze(1, inputs[1].clone());
    let executable = Program::parse(text.as_bytes()).unwrap().compile(&options).unwrap();
    assert_eq!(seen.lock().unwrap().iter().filter(|op| matches!(op, FusedOp::Dot(_))).count(), 1);
    assert!(executable.thunks().iter().any(|thunk| thunk.kind() == ThunkKind::LibraryFusion));
    let mut runner = executable.runner(&pool(2)).unwrap();
    runner.set_inputs(&inputs).unwrap();
    runner.run().unwrap();
    assert_eq!(runner.output_tensor(0).unwrap(), thunkrt::evaluate_reference(text.as_bytes(), &inputs).unwrap()[0]);
}
