// An update of a donated tensor that reads from its own target goes through a temporary of the slice's size.
func.func @main(%x: tensor<1000xf32> {tf.aliasing_output = 0 : i32}, %i: tensor<i32>, %j: tensor<i32>) -> tensor<1000xf32> {
  %u = stablehlo.dynamic_slice %x, %i, sizes = [500] : (tensor<1000xf32>, tensor<i32>) -> tensor<500xf32>
  %y = stablehlo.dynamic_update_slice %x, %u, %j : (tensor<1000xf32>, tensor<500xf32>, tensor<i32>) -> tensor<1000xf32>
  return %y : tensor<1000xf32>
}

// after lower
//   plan main
//   allocation 0: parameter, 4000 bytes
//   allocation 1: parameter, 4 bytes
//   allocation 2: parameter, 4 bytes
//   allocation 3: temporary, 4000 bytes
//   allocation 4: temporary, 2000 bytes
//   b0 = allocation 0 [0, 4000)
//   b1 = allocation 1 [0, 4)
//   b2 = allocation 2 [0, 4)
//   b3 = allocation 3 [0, 4000)
//   b4 = allocation 4 [0, 2000)
//   nest [500], 0 ordered  // dynamic_update_slice, line 4
//     n0: i32 = b1[0 + [0]]
//     n1: f32 = b0[0 + [1] + clamp(n0, 500) * 1]
//     b4[0 + [1]] = n1
//   nest [500], 0 ordered  // dynamic_update_slice, line 4
//     n0: f32 = b4[0 + [1]]
//     n1: i32 = b2[0 + [0]]
//     b0[0 + [1] + clamp(n1, 500) * 1] = n0
