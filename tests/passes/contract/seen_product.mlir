// A product that something else sees stays rounded, even if it is written twice. So does one behind a barrier.
func.func @main(%a: tensor<8xf32>, %b: tensor<8xf32>, %c: tensor<8xf32>) -> (tensor<8xf32>, tensor<8xf32>) {
  %p = stablehlo.multiply %a, %b : tensor<8xf32>
  %again = stablehlo.multiply %a, %b : tensor<8xf32>
  %most = stablehlo.maximum %p, %c : tensor<8xf32>
  %x = stablehlo.subtract %again, %most : tensor<8xf32>
  %q = stablehlo.multiply %a, %c : tensor<8xf32>
  %kept = stablehlo.optimization_barrier %q : tensor<8xf32>
  %y = stablehlo.add %kept, %b : tensor<8xf32>
  return %x, %y : tensor<8xf32>, tensor<8xf32>
}

// after contract
//   module main, entry @0
//   @0 main(%0: f32[8], %1: f32[8], %2: f32[8]) {
//     %3: f32[8] = multiply %0, %1
//     %4: f32[8] = maximum %3, %2
//     %5: f32[8] = subtract %3, %4
//     %6: f32[8] = multiply %0, %2
//     %7: f32[8] = barrier %6
//     %8: f32[8] = add %7, %1
//     return %5, %8
//   }
