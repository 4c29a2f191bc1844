// The batch of 64 goes last all through the loop, and the small products become arithmetic along it.
func.func @main(%start: tensor<64x3xf32>, %a: tensor<64x3x3xf32>) -> tensor<64x3xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %end = stablehlo.constant dense<20> : tensor<i32>
  %last:2 = stablehlo.while(%i = %zero, %x = %start) : tensor<i32>, tensor<64x3xf32>
  cond {
    %more = stablehlo.compare LT, %i, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %y = stablehlo.dot_general %a, %x, batching_dims = [0] x [0], contracting_dims = [2] x [1] : (tensor<64x3x3xf32>, tensor<64x3xf32>) -> tensor<64x3xf32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %y : tensor<i32>, tensor<64x3xf32>
  }
  return %last#1 : tensor<64x3xf32>
}

// after layout
//   module main, entry @0
//   @0 main(%0: f32[64,3], %1: f32[64,3,3]) {
//     %2: f32[3,64] = transpose { permutation: [1, 0] } %0
//     %3: f32[3,64] = barrier %2
//     %4: f32[3,3,64] = transpose { permutation: [1, 2, 0] } %1
//     %5: f32[3,3,64] = barrier %4
//     %20: f32[3,64] = for { trips: 20 } %3
//       (%7: f32[3,64], %6: i32[]) {
//         %8: f32[3,3,64] = broadcast { dimensions: [1, 2] } %7
//         %9: f32[3,3,64] = multiply %5, %8
//         %12: f32[3,1,64] = slice { starts: [0, 0, 0], strides: [1, 1, 1] } %9
//         %13: f32[3,64] = reshape %12
//         %14: f32[3,1,64] = slice { starts: [0, 1, 0], strides: [1, 1, 1] } %9
//         %15: f32[3,64] = reshape %14
//         %16: f32[3,64] = add %13, %15
//         %17: f32[3,1,64] = slice { starts: [0, 2, 0], strides: [1, 1, 1] } %9
//         %18: f32[3,64] = reshape %17
//         %19: f32[3,64] = add %16, %18
//         return %19
//       }
//     %21: f32[64,3] = transpose { permutation: [1, 0] } %20
//     return %21
//   }
