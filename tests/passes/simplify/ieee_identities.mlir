// Adding zero stays, since it turns −0 into +0, and so does dividing by 3. A quarter is exact, so that division is a
// product.
func.func @main(%x: tensor<9xf32>) -> tensor<9xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<9xf32>
  %one = stablehlo.constant dense<1.0> : tensor<9xf32>
  %three = stablehlo.constant dense<3.0> : tensor<9xf32>
  %four = stablehlo.add %three, %one : tensor<9xf32>
  %a = stablehlo.multiply %x, %one : tensor<9xf32>
  %b = stablehlo.subtract %a, %zero : tensor<9xf32>
  %c = stablehlo.add %b, %zero : tensor<9xf32>
  %d = stablehlo.divide %c, %three : tensor<9xf32>
  %e = stablehlo.divide %d, %four : tensor<9xf32>
  return %e : tensor<9xf32>
}

// after simplify
//   module main, entry @0
//   @0 main(%0: f32[9]) {
//     %1: f32[9] = constant 0.0
//     %3: f32[9] = constant 3.0
//     %5: f32[9] = add %0, %1
//     %6: f32[9] = divide %5, %3
//     %7: f32[9] = constant 0.25
//     %8: f32[9] = multiply %6, %7
//     return %8
//   }
