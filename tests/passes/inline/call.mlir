// A call is replaced by the body of its function.
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = func.call @twice(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %z = func.call @twice(%y) : (tensor<4xf32>) -> tensor<4xf32>
  return %z : tensor<4xf32>
}
func.func private @twice(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = stablehlo.add %x, %x : tensor<4xf32>
  return %y : tensor<4xf32>
}

// after inline
//   module main, entry @0
//   @0 main(%0: f32[4]) {
//     %1: f32[4] = add %0, %0
//     %2: f32[4] = add %1, %1
//     return %2
//   }
