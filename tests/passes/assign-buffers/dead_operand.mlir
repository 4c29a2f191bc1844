// An element-wise step overwrites its dead operand, so the arena holds one matrix.
func.func @main(%x: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %a = stablehlo.dot %x, %x : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
  %b = stablehlo.tanh %a : tensor<64x64xf32>
  %c = stablehlo.dot %b, %x : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
  return %c : tensor<64x64xf32>
}

// after assign-buffers
//   plan main
//   allocation 0: parameter, 16384 bytes
//   allocation 1: result, 16384 bytes
//   allocation 2: temporary, 16384 bytes
//   b0 = allocation 0 [0, 16384)
//   b1 = allocation 1 [0, 16384)
//   b4 = allocation 2 [0, 16384)
//   dot b0:f32[64,64] b0:f32[64,64] -> b4:f32[64,64]  // dot, line 3
//   nest [4096], 0 ordered  // tanh, line 4
//     n0: f32 = b4[0 + [1]]
//     n1: f32 = Tanh n0
//     b4[0 + [1]] = n1
//   dot b4:f32[64,64] b0:f32[64,64] -> b1:f32[64,64]  // dot, line 5
