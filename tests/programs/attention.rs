//! Attention over a long sequence gives the same results whether or not the phase `tile` cuts it into pieces.

use thunkrt::compile::PhaseCompiler;
use thunkrt::tensor::Tensor;
use thunkrt::{CompileOptions, Pool, Program};

use crate::random::Random;

/// Scores less their greatest along `axis`, and masked. They stay small whole numbers, so every sum is exact.
fn attention(axis: usize) -> String {
    let (rows, keys, scores) = ("tensor<2x1001x2xf32>", "tensor<2x1100x2xf32>", "tensor<2x1001x1100xf32>");
    let (kept, len) = if axis == 2 { (1, 1001) } else { (2, 1100) };
    format!(
        "func.func @main(%q: {rows}, %k: {keys}, %v: {keys}, %mask: tensor<1100xf32>) -> {rows} {{
           %s = stablehlo.dot_general %q, %k, batching_dims = [0] x [0], contracting_dims = [2] x [2] : ({rows}, {keys}) -> {scores}
           %low = stablehlo.constant dense<-100.0> : tensor<f32>
           %top = stablehlo.reduce(%s init: %low) applies stablehlo.maximum across dimensions = [{axis}] : ({scores}, tensor<f32>) -> tensor<2x{len}xf32>
           %tops = stablehlo.broadcast_in_dim %top, dims = [0, {kept}] : (tensor<2x{len}xf32>) -> {scores}
           %masks = stablehlo.broadcast_in_dim %mask, dims = [2] : (tensor<1100xf32>) -> {scores}
           %less = stablehlo.subtract %s, %tops : {scores}
           %p = stablehlo.multiply %less, %masks : {scores}
           %y = stablehlo.dot_general %p, %v, batching_dims = [0] x [0], contracting_dims = [2] x [1] : ({scores}, {keys}) -> {rows}
           return %y : {rows}
         }}"
    )
}

#[test]
fn attention_in_pieces_agrees_with_the_whole() {
    let (compiler, options, mut random) = (PhaseCompiler::standard(), CompileOptions::new(), Random(1));
    let inputs = [&[2, 1001, 2][..], &[2, 1100, 2], &[2, 1100, 2], &[1100]].map(|dims| {
        let numbers: Vec<f32> = (0..dims.iter().product()).map(|_| random.below(7) as f32 - 3.0).collect();
        Tensor::from_slice(dims, &numbers).unwrap()
    });
    // A reduction across the rows needs all of them, so only the heads are cut.
    for (axis, pieces) in [(2, 4), (1, 2)] {
        let [whole, tiled] = [(&["inline"][..], 1), (&["inline", "tile"], pieces)].map(|(phases, pieces)| {
            let program = compiler.run(Program::parse(attention(axis).as_bytes()).unwrap(), phases, &options).unwrap();
            assert_eq!(program.to_string().matches("= dot").count(), 2 * pieces, "{program}");
            let plan = compiler.run(program, &["lower", "form-regions", "assign-buffers"], &options).unwrap();
            let mut runner = plan.compile(&options).unwrap().runner(&Pool::inline()).unwrap();
            runner.set_inputs(&inputs).unwrap();
            runner.run().unwrap();
            runner.output::<f32>(0).unwrap().to_vec()
        });
        assert!(whole == tiled && whole.iter().any(|&sum| sum != 0.0), "with the reduction along axis {axis}");
    }
}
