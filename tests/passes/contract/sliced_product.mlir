// Slices that do not overlap use each element of a product once, so a short sum of products is fused.
func.func @main(%a: tensor<20x2xf32>, %b: tensor<20x2xf32>) -> tensor<20xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %p = stablehlo.multiply %a, %b : tensor<20x2xf32>
  %s = stablehlo.reduce(%p init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<20x2xf32>, tensor<f32>) -> tensor<20xf32>
  return %s : tensor<20xf32>
}

// after contract
//   module main, entry @0
//   @0 main(%0: f32[20,2], %1: f32[20,2]) {
//     %4: f32[20] = constant 0.0
//     %11: f32[20,1] = slice { starts: [0, 0], strides: [1, 1] } %0
//     %12: f32[20] = reshape %11
//     %13: f32[20,1] = slice { starts: [0, 0], strides: [1, 1] } %1
//     %14: f32[20] = reshape %13
//     %7: f32[20] = multiply_add (Add) %12, %14, %4
//     %15: f32[20,1] = slice { starts: [0, 1], strides: [1, 1] } %0
//     %16: f32[20] = reshape %15
//     %17: f32[20,1] = slice { starts: [0, 1], strides: [1, 1] } %1
//     %18: f32[20] = reshape %17
//     %10: f32[20] = multiply_add (Add) %16, %18, %7
//     return %10
//   }
