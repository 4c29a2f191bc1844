// Bytes that are widened and scaled by column reach the product as they are. A scale along the sum stays where it is.
func.func @main(%x: tensor<1x128xf32>, %w: tensor<64x128xi8>, %by_column: tensor<64xf32>, %by_term: tensor<128xf32>) -> (tensor<1x64xf32>, tensor<1x64xf32>) {
  %wide = stablehlo.convert %w : (tensor<64x128xi8>) -> tensor<64x128xf32>
  %s = stablehlo.broadcast_in_dim %by_column, dims = [0] : (tensor<64xf32>) -> tensor<64x128xf32>
  %scaled = stablehlo.multiply %s, %wide : tensor<64x128xf32>
  %turned = stablehlo.transpose %scaled, dims = [1, 0] : (tensor<64x128xf32>) -> tensor<128x64xf32>
  %a = stablehlo.dot_general %x, %turned, contracting_dims = [1] x [0] : (tensor<1x128xf32>, tensor<128x64xf32>) -> tensor<1x64xf32>
  %t = stablehlo.broadcast_in_dim %by_term, dims = [1] : (tensor<128xf32>) -> tensor<64x128xf32>
  %other = stablehlo.multiply %wide, %t : tensor<64x128xf32>
  %b = stablehlo.dot_general %x, %other, contracting_dims = [1] x [1] : (tensor<1x128xf32>, tensor<64x128xf32>) -> tensor<1x64xf32>
  return %a, %b : tensor<1x64xf32>, tensor<1x64xf32>
}

// after simplify
//   module main, entry @0
//   @0 main(%0: f32[1,128], %1: i8[64,128], %2: f32[64], %3: f32[128]) {
//     %4: f32[64,128] = convert %1
//     %5: f32[64,128] = broadcast { dimensions: [0] } %2
//     %8: f32[1,64] = dot (DotDimensions { lhs_batch: [], rhs_batch: [], lhs_contracting: [1], rhs_contracting: [1] }) %0, %1
//     %9: f32[64,1] = slice { starts: [0, 0], strides: [1, 1] } %5
//     %11: f32[1,64] = reshape %9
//     %12: f32[1,64] = multiply %8, %11
//     %13: f32[64,128] = broadcast { dimensions: [1] } %3
//     %14: f32[64,128] = multiply %4, %13
//     %15: f32[1,64] = dot (DotDimensions { lhs_batch: [], rhs_batch: [], lhs_contracting: [1], rhs_contracting: [1] }) %0, %14
//     return %12, %15
//   }
