// Scores of 1.1 MB are made and used up in pieces. The queries are the result's last axis, and each head has two runs of them.
func.func @main(%q: tensor<2x192x8xf32>, %k: tensor<2x720x8xf32>, %v: tensor<2x720x8xf32>) -> tensor<2x8x192xf32> {
  %scores = stablehlo.dot_general %q, %k, batching_dims = [0] x [0], contracting_dims = [2] x [2] : (tensor<2x192x8xf32>, tensor<2x720x8xf32>) -> tensor<2x192x720xf32>
  %weights = stablehlo.exponential %scores : tensor<2x192x720xf32>
  %y = stablehlo.dot_general %v, %weights, batching_dims = [0] x [0], contracting_dims = [1] x [2] : (tensor<2x720x8xf32>, tensor<2x192x720xf32>) -> tensor<2x8x192xf32>
  return %y : tensor<2x8x192xf32>
}

// after tile
//   module main, entry @0
//   @0 main(%0: f32[2,192,8], %1: f32[2,720,8], %2: f32[2,720,8]) {
//     %5: f32[1,96,8] = slice { starts: [0, 0, 0], strides: [1, 1, 1] } %0
//     %6: f32[1,720,8] = slice { starts: [0, 0, 0], strides: [1, 1, 1] } %1
//     %7: f32[1,96,720] = dot (DotDimensions { lhs_batch: [0], rhs_batch: [0], lhs_contracting: [2], rhs_contracting: [2] }) %5, %6
//     %8: f32[1,96,720] = exp %7
//     %9: f32[1,720,8] = slice { starts: [0, 0, 0], strides: [1, 1, 1] } %2
//     %10: f32[1,8,96] = dot (DotDimensions { lhs_batch: [0], rhs_batch: [0], lhs_contracting: [1], rhs_contracting: [2] }) %9, %8
//     %11: f32[1,96,8] = slice { starts: [0, 96, 0], strides: [1, 1, 1] } %0
//     %12: f32[1,96,720] = dot (DotDimensions { lhs_batch: [0], rhs_batch: [0], lhs_contracting: [2], rhs_contracting: [2] }) %11, %6
//     %13: f32[1,96,720] = exp %12
//     %14: f32[1,8,96] = dot (DotDimensions { lhs_batch: [0], rhs_batch: [0], lhs_contracting: [1], rhs_contracting: [2] }) %9, %13
//     %15: f32[1,96,8] = slice { starts: [1, 0, 0], strides: [1, 1, 1] } %0
//     %16: f32[1,720,8] = slice { starts: [1, 0, 0], strides: [1, 1, 1] } %1
//     %17: f32[1,96,720] = dot (DotDimensions { lhs_batch: [0], rhs_batch: [0], lhs_contracting: [2], rhs_contracting: [2] }) %15, %16
//     %18: f32[1,96,720] = exp %17
//     %19: f32[1,720,8] = slice { starts: [1, 0, 0], strides: [1, 1, 1] } %2
//     %20: f32[1,8,96] = dot (DotDimensions { lhs_batch: [0], rhs_batch: [0], lhs_contracting: [1], rhs_contracting: [2] }) %19, %18
//     %21: f32[1,96,8] = slice { starts: [1, 96, 0], strides: [1, 1, 1] } %0
//     %22: f32[1,96,720] = dot (DotDimensions { lhs_batch: [0], rhs_batch: [0], lhs_contracting: [2], rhs_contracting: [2] }) %21, %16
//     %23: f32[1,96,720] = exp %22
//     %24: f32[1,8,96] = dot (DotDimensions { lhs_batch: [0], rhs_batch: [0], lhs_contracting: [1], rhs_contracting: [2] }) %19, %23
//     %25: f32[1,8,192] = concatenate { dimension: 2 } %10, %14
//     %26: f32[1,8,192] = concatenate { dimension: 2 } %20, %24
//     %27: f32[2,8,192] = concatenate { dimension: 0 } %25, %26
//     return %27
//   }
