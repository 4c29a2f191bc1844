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
