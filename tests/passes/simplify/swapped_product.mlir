// The product with its sides swapped has the order that is wanted.
func.func @main(%a: tensor<2x32x8xf32>, %b: tensor<2x8x5xf32>) -> tensor<2x5x32xf32> {
  %y = stablehlo.dot_general %a, %b, batching_dims = [0] x [0], contracting_dims = [2] x [1] : (tensor<2x32x8xf32>, tensor<2x8x5xf32>) -> tensor<2x32x5xf32>
  %t = stablehlo.transpose %y, dims = [0, 2, 1] : (tensor<2x32x5xf32>) -> tensor<2x5x32xf32>
  return %t : tensor<2x5x32xf32>
}

// after simplify
