// The logarithms wait for no state, so they leave the loop and are taken for all its trips at once, here backwards.
func.func @main(%xs: tensor<100xf32>, %start: tensor<1xf32>) -> tensor<1xf32> {
  %last = stablehlo.constant dense<99> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %r:2 = stablehlo.while(%i = %last, %s = %start) : tensor<i32>, tensor<1xf32> cond {
    %more = stablehlo.compare GE, %i, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %j = stablehlo.subtract %i, %one : tensor<i32>
    %x = stablehlo.dynamic_slice %xs, %i, sizes = [1] : (tensor<100xf32>, tensor<i32>) -> tensor<1xf32>
    %early = stablehlo.log %x : tensor<1xf32>
    %t = stablehlo.divide %early, %s : tensor<1xf32>
    stablehlo.return %j, %t : tensor<i32>, tensor<1xf32>
  }
  return %r#1 : tensor<1xf32>
}

// after distribute
