// A gather of evenly spaced constants is a strided load, with no index to clamp.
func.func @main(%x: tensor<500xf32>) -> tensor<100xf32> {
  %i = stablehlo.iota dim = 0 : tensor<100xi32>
  %three = stablehlo.constant dense<3> : tensor<100xi32>
  %at = stablehlo.multiply %i, %three : tensor<100xi32>
  %y = "stablehlo.gather"(%x, %at) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0],
    index_vector_dim = 1>, slice_sizes = array<i64: 1>}> : (tensor<500xf32>, tensor<100xi32>) -> tensor<100xf32>
  return %y : tensor<100xf32>
}

// after lower
//   plan main
//   allocation 0: parameter, 2000 bytes
//   allocation 1: result, 400 bytes
//   allocation 2: temporary, 400 bytes
//   b0 = allocation 0 [0, 2000)
//   b1 = allocation 1 [0, 400)
//   b2 = allocation 2 [0, 400)
//   nest [100], 0 ordered  // gather, line 6
//     n0: f32 = b0[0 + [3]]
//     b1[0 + [1]] = n0
