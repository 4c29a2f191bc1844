// A scalar that follows a reduction along rows has no rows, so it stays a nest of its own.
func.func @main(%x: tensor<200x300xf32>) -> tensor<1xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %s = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<200x300xf32>, tensor<f32>) -> tensor<200xf32>
  %one = stablehlo.slice %s [7:8] : (tensor<200xf32>) -> tensor<1xf32>
  %y = stablehlo.tanh %one : tensor<1xf32>
  return %y : tensor<1xf32>
}

// after form-regions
//   plan main
//   allocation 0: parameter, 240000 bytes
//   allocation 1: result, 4 bytes
//   allocation 2: temporary, 4 bytes
//   allocation 3: temporary, 800 bytes
//   b0 = allocation 0 [0, 240000)
//   b1 = allocation 1 [0, 4)
//   b2 = allocation 2 [0, 4)
//   b3 = allocation 3 [0, 800)
//   region  // region(reduce), line 4
//   {
//     nest [200, 300], 0 ordered  // reduce, line 4
//       n0: f32 = b0[0 + [300, 1]]
//       b3[0 + [1, 0]] = n0 Reduce { op: Add, initial: 0.0 }
//     nest [], 0 ordered  // tanh, line 6
//       n0: f32 = b3[7 + []]
//       n1: f32 = Tanh n0
//       b1[0 + []] = n1
//   }
