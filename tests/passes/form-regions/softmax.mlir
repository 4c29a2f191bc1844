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
