// A loop that counts down by two becomes a `for`. Its counter, and the final value of that, come from the trip's
// number.
func.func @main(%x: tensor<f32>) -> (tensor<i32>, tensor<f32>) {
  %first = stablehlo.constant dense<41> : tensor<i32>
  %two = stablehlo.constant dense<2> : tensor<i32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %r:2 = stablehlo.while(%i = %first, %s = %x) : tensor<i32>, tensor<f32> cond {
    %more = stablehlo.compare GT, %i, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %j = stablehlo.subtract %i, %two : tensor<i32>
    %f = stablehlo.convert %i : (tensor<i32>) -> tensor<f32>
    %t = stablehlo.divide %f, %s : tensor<f32>
    stablehlo.return %j, %t : tensor<i32>, tensor<f32>
  }
  return %r#0, %r#1 : tensor<i32>, tensor<f32>
}

// after simplify

// after lower
