// Small parts of one size are written by one nest, so what they share is never stored.
func.func @main(%x: tensor<1x32xf32>, %y: tensor<1x32xf32>) -> tensor<2x32xf32> {
  %shared = stablehlo.exponential %x : tensor<1x32xf32>
  %low = stablehlo.minimum %shared, %y : tensor<1x32xf32>
  %high = stablehlo.maximum %shared, %y : tensor<1x32xf32>
  %both = stablehlo.concatenate %low, %high, dim = 0 : (tensor<1x32xf32>, tensor<1x32xf32>) -> tensor<2x32xf32>
  return %both : tensor<2x32xf32>
}

// after lower
