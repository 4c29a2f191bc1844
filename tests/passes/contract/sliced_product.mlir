// Slices that do not overlap use each element of a product once, so a short sum of products is fused.
func.func @main(%a: tensor<20x2xf32>, %b: tensor<20x2xf32>) -> tensor<20xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %p = stablehlo.multiply %a, %b : tensor<20x2xf32>
  %s = stablehlo.reduce(%p init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<20x2xf32>, tensor<f32>) -> tensor<20xf32>
  return %s : tensor<20xf32>
}

// after contract
