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
//   module main, entry @0
//   @0 main(%0: f32[8], %1: f32[8], %2: f32[8]) {
//     %4: f32[8] = multiply_add (Add) %0, %1, %2
//     %6: f32[8] = multiply_add (Subtract) %4, %1, %2
//     %9: f32[8] = multiply_add (SubtractFrom) %6, %0, %2
//     return %9
//   }
