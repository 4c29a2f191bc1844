// Scores of 9 MB are made and used up in pieces: each head is cut into two runs of rows.
func.func @main(%q: tensor<2x1100x8xf32>, %k: tensor<2x1100x8xf32>, %v: tensor<2x1100x8xf32>) -> tensor<2x1100x8xf32> {
  %scores = stablehlo.dot_general %q, %k, batching_dims = [0] x [0], contracting_dims = [2] x [2] : (tensor<2x1100x8xf32>, tensor<2x1100x8xf32>) -> tensor<2x1100x1100xf32>
  %weights = stablehlo.exponential %scores : tensor<2x1100x1100xf32>
  %y = stablehlo.dot_general %weights, %v, batching_dims = [0] x [0], contracting_dims = [2] x [1] : (tensor<2x1100x1100xf32>, tensor<2x1100x8xf32>) -> tensor<2x1100x8xf32>
  return %y : tensor<2x1100x8xf32>
}

// after tile
//   module main, entry @0
//   @0 main(%0: f32[2,1100,8], %1: f32[2,1100,8], %2: f32[2,1100,8]) {
//     %5: f32[1,550,8] = slice { starts: [0, 0, 0], strides: [1, 1, 1] } %0
//     %6: f32[1,1100,8] = slice { starts: [0, 0, 0], strides: [1, 1, 1] } %1
//     %7: f32[1,550,1100] = dot (DotDimensions { lhs_batch: [0], rhs_batch: [0], lhs_contracting: [2], rhs_contracting: [2] }) %5, %6
//     %8: f32[1,550,1100] = exp %7
//     %9: f32[1,1100,8] = slice { starts: [0, 0, 0], strides: [1, 1, 1] } %2
//     %10: f32[1,550,8] = dot (DotDimensions { lhs_batch: [0], rhs_batch: [0], lhs_contracting: [2], rhs_contracting: [1] }) %8, %9
//     %11: f32[4400] = reshape %10
//     %12: f32[1,550,8] = slice { starts: [0, 550, 0], strides: [1, 1, 1] } %0
//     %13: f32[1,550,1100] = dot (DotDimensions { lhs_batch: [0], rhs_batch: [0], lhs_contracting: [2], rhs_contracting: [2] }) %12, %6
//     %14: f32[1,550,1100] = exp %13
//     %15: f32[1,550,8] = dot (DotDimensions { lhs_batch: [0], rhs_batch: [0], lhs_contracting: [2], rhs_contracting: [1] }) %14, %9
//     %16: f32[4400] = reshape %15
//     %17: f32[1,550,8] = slice { starts: [1, 0, 0], strides: [1, 1, 1] } %0
//     %18: f32[1,1100,8] = slice { starts: [1, 0, 0], strides: [1, 1, 1] } %1
//     %19: f32[1,550,1100] = dot (DotDimensions { lhs_batch: [0], rhs_batch: [0], lhs_contracting: [2], rhs_contracting: [2] }) %17, %18
//     %20: f32[1,550,1100] = exp %19
//     %21: f32[1,1100,8] = slice { starts: [1, 0, 0], strides: [1, 1, 1] } %2
//     %22: f32[1,550,8] = dot (DotDimensions { lhs_batch: [0], rhs_batch: [0], lhs_contracting: [2], rhs_contracting: [1] }) %20, %21
//     %23: f32[4400] = reshape %22
//     %24: f32[1,550,8] = slice { starts: [1, 550, 0], strides: [1, 1, 1] } %0
//     %25: f32[1,550,1100] = dot (DotDimensions { lhs_batch: [0], rhs_batch: [0], lhs_contracting: [2], rhs_contracting: [2] }) %24, %18
//     %26: f32[1,550,1100] = exp %25
//     %27: f32[1,550,8] = dot (DotDimensions { lhs_batch: [0], rhs_batch: [0], lhs_contracting: [2], rhs_contracting: [1] }) %26, %21
//     %28: f32[4400] = reshape %27
//     %29: f32[17600] = concatenate { dimension: 0 } %11, %16, %23, %28
//     %30: f32[2,1100,8] = reshape %29
//     return %30
//   }
