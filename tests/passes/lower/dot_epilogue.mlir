// A product takes its transposed operand, its bias and its activation, and is the only step.
func.func @main(%x: tensor<40x50xf32>, %w: tensor<60x50xf32>, %b: tensor<60xf32>) -> tensor<40x60xf32> {
  %t = stablehlo.transpose %w, dims = [1, 0] : (tensor<60x50xf32>) -> tensor<50x60xf32>
  %p = stablehlo.dot_general %x, %t, contracting_dims = [1] x [0] : (tensor<40x50xf32>, tensor<50x60xf32>) -> tensor<40x60xf32>
  %bb = stablehlo.broadcast_in_dim %b, dims = [1] : (tensor<60xf32>) -> tensor<40x60xf32>
  %s = stablehlo.add %bb, %p : tensor<40x60xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<40x60xf32>
  %y = stablehlo.maximum %s, %zero : tensor<40x60xf32>
  return %y : tensor<40x60xf32>
}

// after lower
//   plan main
//   allocation 0: parameter, 8000 bytes
//   allocation 1: parameter, 12000 bytes
//   allocation 2: parameter, 240 bytes
//   allocation 3: result, 9600 bytes
//   allocation 4: temporary, 9600 bytes
//   b0 = allocation 0 [0, 8000)
//   b1 = allocation 1 [0, 12000)
//   b2 = allocation 2 [0, 240)
//   b3 = allocation 3 [0, 9600)
//   b4 = allocation 4 [0, 9600)
//   dot b0:f32[40,50] b1:f32[50,60]@0+[1, 50] b2:f32[40,60]@0+[0, 1] -> b3:f32[40,60]  // dot, line 4
