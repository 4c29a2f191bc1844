// A softmax is one pass over rows, and subtracts the maximum only once.
func.func @main(%x: tensor<200x300xf32>) -> tensor<200x300xf32> {
  %low = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %m = stablehlo.reduce(%x init: %low) applies stablehlo.maximum across dimensions = [1] : (tensor<200x300xf32>, tensor<f32>) -> tensor<200xf32>
  %mm = stablehlo.broadcast_in_dim %m, dims = [0] : (tensor<200xf32>) -> tensor<200x300xf32>
  %d = stablehlo.subtract %x, %mm : tensor<200x300xf32>
  %e = stablehlo.exponential %d : tensor<200x300xf32>
  %s = stablehlo.reduce(%e init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<200x300xf32>, tensor<f32>) -> tensor<200xf32>
  %ss = stablehlo.broadcast_in_dim %s, dims = [0] : (tensor<200xf32>) -> tensor<200x300xf32>
  %y = stablehlo.divide %e, %ss : tensor<200x300xf32>
  return %y : tensor<200x300xf32>
}

// after form-regions
//   plan main
//   allocation 0: parameter, 240000 bytes
//   allocation 1: result, 240000 bytes
//   allocation 2: temporary, 240000 bytes
//   allocation 3: temporary, 800 bytes
//   allocation 4: temporary, 240000 bytes
//   allocation 5: temporary, 800 bytes
//   b0 = allocation 0 [0, 240000)
//   b1 = allocation 1 [0, 240000)
//   b2 = allocation 2 [0, 240000)
//   b3 = allocation 3 [0, 800)
//   b4 = allocation 4 [0, 240000)
//   b5 = allocation 5 [0, 800)
//   200 rows  // rows, line 11
//     n0: f32 = b0[0 + [300, 1]]
//     b5[0 + [1, 0]] = n0 Reduce { op: Maximum, initial: -inf }
//     n0: f32 = b0[0 + [300, 1]]
//     n1: f32 = b5[0 + [1, 0]]
//     n2: f32 = Subtract n0 n1
//     n3: f32 = Exp n2
//     b3[0 + [1, 0]] = n3 Reduce { op: Add, initial: 0.0 }
//     b4[0 + [300, 1]] = n3
//     n0: f32 = b4[0 + [300, 1]]
//     n1: f32 = b3[0 + [1, 0]]
//     n2: f32 = Divide n0 n1
//     b1[0 + [300, 1]] = n2
