// The product with its sides swapped has the order that is wanted.
func.func @main(%a: tensor<2x32x8xf32>, %b: tensor<2x8x5xf32>) -> tensor<2x5x32xf32> {
  %y = stablehlo.dot_general %a, %b, batching_dims = [0] x [0], contracting_dims = [2] x [1] : (tensor<2x32x8xf32>, tensor<2x8x5xf32>) -> tensor<2x32x5xf32>
  %t = stablehlo.transpose %y, dims = [0, 2, 1] : (tensor<2x32x5xf32>) -> tensor<2x5x32xf32>
  return %t : tensor<2x5x32xf32>
}

// after simplify
//   module main, entry @0
//   @0 main(%0: f32[2,32,8], %1: f32[2,8,5]) {
//     %3: f32[2,5,32] = dot (DotDimensions { lhs_batch: [0], rhs_batch: [0], lhs_contracting: [1], rhs_contracting: [2] }) %1, %0
//     return %3
//   }
