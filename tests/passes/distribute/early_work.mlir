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
//   module main, entry @0
//   @0 main(%0: f32[100], %1: f32[1]) {
//     %2: i32[] = constant 0
//     %3: f32[100] = reverse { dimensions: [0] } %0
//     %4: f32[100,1] = reshape %3
//     %5: f32[100,1] = log %4
//     %11: f32[1] = for { trips: 100 } %1
//       (%7: f32[1], %6: i32[]) {
//         %8: f32[1,1] = dynamic_slice %5, %6, %2
//         %9: f32[1] = reshape %8
//         %10: f32[1] = divide %9, %7
//         return %10
//       }
//     return %11
//   }
