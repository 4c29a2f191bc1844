// A product with one use is fused, whichever side it is on and whatever its sign.
func.func @main(%a: tensor<8xf32>, %b: tensor<8xf32>, %c: tensor<8xf32>) -> tensor<8xf32> {
  %p = stablehlo.multiply %a, %b : tensor<8xf32>
  %x = stablehlo.add %c, %p : tensor<8xf32>
  %q = stablehlo.multiply %x, %b : tensor<8xf32>
  %y = stablehlo.subtract %q, %c : tensor<8xf32>
  %r = stablehlo.multiply %y, %a : tensor<8xf32>
  %n = stablehlo.negate %r : tensor<8xf32>
  %z = stablehlo.add %n, %c : tensor<8xf32>
  return %z : tensor<8xf32>
}

// after contract
