// No problem of the batch reads another, so the loop becomes two that threads can run side by side.
func.func @main(%start: tensor<256xf32>, %rate: tensor<256xf32>) -> tensor<256xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %end = stablehlo.constant dense<5000> : tensor<i32>
  %last:2 = stablehlo.while(%i = %zero, %x = %start) : tensor<i32>, tensor<256xf32>
  cond {
    %more = stablehlo.compare LT, %i, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %y = stablehlo.multiply %x, %rate : tensor<256xf32>
    %z = stablehlo.maximum %y, %start : tensor<256xf32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %z : tensor<i32>, tensor<256xf32>
  }
  return %last#1 : tensor<256xf32>
}

// after distribute
//   module main, entry @0
//   @0 main(%0: f32[256], %1: f32[256]) {
//     %2: f32[128] = slice { starts: [0], strides: [1] } %0
//     %5: f32[128] = slice { starts: [0], strides: [1] } %1
//     %8: f32[128] = for { trips: 5000 } %2
//       (%4: f32[128], %3: i32[]) {
//         %6: f32[128] = multiply %4, %5
//         %7: f32[128] = maximum %6, %2
//         return %7
//       }
//     %9: f32[128] = slice { starts: [128], strides: [1] } %0
//     %12: f32[128] = slice { starts: [128], strides: [1] } %1
//     %15: f32[128] = for { trips: 5000 } %9
//       (%11: f32[128], %10: i32[]) {
//         %13: f32[128] = multiply %11, %12
//         %14: f32[128] = maximum %13, %9
//         return %14
//       }
//     %16: f32[256] = concatenate { dimension: 0 } %8, %15
//     return %16
//   }
