// An update of a donated tensor that reads from its own target goes through a temporary of the slice's size.
func.func @main(%x: tensor<1000xf32> {tf.aliasing_output = 0 : i32}, %i: tensor<i32>, %j: tensor<i32>) -> tensor<1000xf32> {
  %u = stablehlo.dynamic_slice %x, %i, sizes = [500] : (tensor<1000xf32>, tensor<i32>) -> tensor<500xf32>
  %y = stablehlo.dynamic_update_slice %x, %u, %j : (tensor<1000xf32>, tensor<500xf32>, tensor<i32>) -> tensor<1000xf32>
  return %y : tensor<1000xf32>
}

// after lower
