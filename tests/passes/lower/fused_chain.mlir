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
//   plan main
//   allocation 0: parameter, 33280 bytes
//   allocation 1: parameter, 512 bytes
//   allocation 2: result, 32768 bytes
//   allocation 3: temporary, 32768 bytes
//   b0 = allocation 0 [0, 33280)
//   b1 = allocation 1 [0, 512)
//   b2 = allocation 2 [0, 32768)
//   b3 = allocation 3 [0, 32768)
//   nest [64, 128], 0 ordered  // multiply, line 7
//     n0: f32 = b0[1 + [130, 1]]
//     n1: f32 = b1[0 + [0, 1]]
//     n2: f32 = Add n0 n1
//     n3: f32 = Tanh n2
//     n4: f32 = Multiply n3 n2
//     b2[0 + [128, 1]] = n4
