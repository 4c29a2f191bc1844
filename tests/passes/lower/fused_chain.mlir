// A chain with a slice and a broadcast is one nest, and needs no temporary.
func.func @main(%x: tensor<64x130xf32>, %b: tensor<128xf32>) -> tensor<64x128xf32> {
  %s = stablehlo.slice %x [0:64, 1:129] : (tensor<64x130xf32>) -> tensor<64x128xf32>
  %w = stablehlo.broadcast_in_dim %b, dims = [1] : (tensor<128xf32>) -> tensor<64x128xf32>
  %y = stablehlo.add %s, %w : tensor<64x128xf32>
  %t = stablehlo.tanh %y : tensor<64x128xf32>
  %z = stablehlo.multiply %t, %y : tensor<64x128xf32>
  return %z : tensor<64x128xf32>
}

// after lower
