module @layer {
  func.func public @main(%w: tensor<2x3xf32> loc("params['w']"), %b: tensor<3xf32> loc("params['b']"), %x: tensor<2xf32> loc("x"))
      -> (tensor<3xf32> {jax.result_info = "y"}) {
    %0 = stablehlo.dot_general %x, %w, contracting_dims = [0] x [0] : (tensor<2xf32>, tensor<2x3xf32>) -> tensor<3xf32> loc("layer.py":3:12)
    %1 = stablehlo.add %0, %b : tensor<3xf32> loc("layer.py":3:12)
    return %1 : tensor<3xf32>
  }
}
