// A scalar that follows a reduction along rows has no rows, so it stays a nest of its own.
func.func @main(%x: tensor<200x300xf32>) -> tensor<1xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %s = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<200x300xf32>, tensor<f32>) -> tensor<200xf32>
  %one = stablehlo.slice %s [7:8] : (tensor<200xf32>) -> tensor<1xf32>
  %y = stablehlo.tanh %one : tensor<1xf32>
  return %y : tensor<1xf32>
}

// after form-regions
