// Eight independent calls of one function on short operands become one call on a vector.
func.func @main(%x0: tensor<f32>, %x1: tensor<f32>, %x2: tensor<f32>, %x3: tensor<f32>, %x4: tensor<f32>, %x5: tensor<f32>, %x6: tensor<f32>, %x7: tensor<f32>) -> tensor<f32> {
  %y0 = stablehlo.tanh %x0 : tensor<f32>
  %y1 = stablehlo.tanh %x1 : tensor<f32>
  %y2 = stablehlo.tanh %x2 : tensor<f32>
  %y3 = stablehlo.tanh %x3 : tensor<f32>
  %y4 = stablehlo.tanh %x4 : tensor<f32>
  %y5 = stablehlo.tanh %x5 : tensor<f32>
  %y6 = stablehlo.tanh %x6 : tensor<f32>
  %y7 = stablehlo.tanh %x7 : tensor<f32>
  %s1 = stablehlo.maximum %y0, %y1 : tensor<f32>
  %s2 = stablehlo.maximum %s1, %y2 : tensor<f32>
  %s3 = stablehlo.maximum %s2, %y3 : tensor<f32>
  %s4 = stablehlo.maximum %s3, %y4 : tensor<f32>
  %s5 = stablehlo.maximum %s4, %y5 : tensor<f32>
  %s6 = stablehlo.maximum %s5, %y6 : tensor<f32>
  %s7 = stablehlo.maximum %s6, %y7 : tensor<f32>
  return %s7 : tensor<f32>
}

// after batch
