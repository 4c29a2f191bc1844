// A product takes its transposed operand, its bias and its activation, and is the only step.
func.func @main(%x: tensor<40x50xf32>, %w: tensor<60x50xf32>, %b: tensor<60xf32>) -> tensor<40x60xf32> {
  %t = stablehlo.transpose %w, dims = [1, 0] : (tensor<60x50xf32>) -> tensor<50x60xf32>
  %p = stablehlo.dot_general %x, %t, contracting_dims = [1] x [0] : (tensor<40x50xf32>, tensor<50x60xf32>) -> tensor<40x60xf32>
  %bb = stablehlo.broadcast_in_dim %b, dims = [1] : (tensor<60xf32>) -> tensor<40x60xf32>
  %s = stablehlo.add %bb, %p : tensor<40x60xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<40x60xf32>
  %y = stablehlo.maximum %s, %zero : tensor<40x60xf32>
  return %y : tensor<40x60xf32>
}

// after lower
