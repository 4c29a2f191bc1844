// Small parts of one size are written by one nest, so what they share is never stored.
func.func @main(%x: tensor<1x32xf32>, %y: tensor<1x32xf32>) -> tensor<2x32xf32> {
  %shared = stablehlo.exponential %x : tensor<1x32xf32>
  %low = stablehlo.minimum %shared, %y : tensor<1x32xf32>
  %high = stablehlo.maximum %shared, %y : tensor<1x32xf32>
  %both = stablehlo.concatenate %low, %high, dim = 0 : (tensor<1x32xf32>, tensor<1x32xf32>) -> tensor<2x32xf32>
  return %both : tensor<2x32xf32>
}

// after lower
//   plan main
//   allocation 0: parameter, 128 bytes
//   allocation 1: parameter, 128 bytes
//   allocation 2: result, 256 bytes
//   allocation 3: temporary, 256 bytes
//   b0 = allocation 0 [0, 128)
//   b1 = allocation 1 [0, 128)
//   b2 = allocation 2 [0, 256)
//   b3 = allocation 3 [0, 256)
//   nest [32], 0 ordered  // concatenate, line 6
//     n0: f32 = b0[0 + [1]]
//     n1: f32 = Exp n0
//     n2: f32 = b1[0 + [1]]
//     n3: f32 = Minimum n1 n2
//     n4: f32 = Maximum n1 n2
//     b2[0 + [1]] = n3
//     b2[32 + [1]] = n4
