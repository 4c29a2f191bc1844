// A low-pass filter of four channels: each run moves the state a quarter of the way to the sample.
module @smooth {
  func.func public @main(%state: tensor<4xf32> loc("state"), %sample: tensor<4xf32> loc("sample"))
      -> (tensor<4xf32> {jax.result_info = "next"}) {
    %rate = stablehlo.constant dense<0.25> : tensor<4xf32>
    %gap = stablehlo.subtract %sample, %state : tensor<4xf32>
    %step = stablehlo.multiply %rate, %gap : tensor<4xf32>
    %next = stablehlo.add %state, %step : tensor<4xf32>
    return %next : tensor<4xf32>
  }
}
