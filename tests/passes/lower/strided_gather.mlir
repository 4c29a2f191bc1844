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
