// Eight independent calls of one function on short operands become one call on a vector.
func.func @main(%x0: tensor<f32>, %x1: tensor<f32>, %x2: tensor<f32>, %x3: tensor<f32>, %x4: tensor<f32>, %x5: tensor<f32>, %x6: tensor<f32>, %x7: tensor<f32>) -> tensor<f32> {
  %y0 = stablehlo.tanh %x0 : tensor<f32>
  %y1 = stablehlo.tanh %x1 : tensor<f32>
  %y2 = stablehlo.tanh %x2 : tensor<f32>
  %y3 = stablehlo.tanh %x3 : tensor<f32>
  %y4 = stablehlo.tanh %x4 : tensor<f32>
  %y5 = stablehlo.tanh %x5 : tensor<f32>
  %y6 = stablehlo.tanh %x6 : tensor<f32>
  %y7 = stablehlo.tanh %x7 : tensor<f32>
  %s1 = stablehlo.maximum %y0, %y1 : tensor<f32>
  %s2 = stablehlo.maximum %s1, %y2 : tensor<f32>
  %s3 = stablehlo.maximum %s2, %y3 : tensor<f32>
  %s4 = stablehlo.maximum %s3, %y4 : tensor<f32>
  %s5 = stablehlo.maximum %s4, %y5 : tensor<f32>
  %s6 = stablehlo.maximum %s5, %y6 : tensor<f32>
  %s7 = stablehlo.maximum %s6, %y7 : tensor<f32>
  return %s7 : tensor<f32>
}

// after batch
//   module main, entry @0
//   @0 main(%0: f32[], %1: f32[], %2: f32[], %3: f32[], %4: f32[], %5: f32[], %6: f32[], %7: f32[]) {
//     %23: f32[1] = reshape %0
//     %24: f32[1] = reshape %1
//     %25: f32[1] = reshape %2
//     %26: f32[1] = reshape %3
//     %27: f32[1] = reshape %4
//     %28: f32[1] = reshape %5
//     %29: f32[1] = reshape %6
//     %30: f32[1] = reshape %7
//     %31: f32[8] = concatenate { dimension: 0 } %23, %24, %25, %26, %27, %28, %29, %30
//     %32: f32[8] = tanh %31
//     %33: f32[1] = slice { starts: [0], strides: [1] } %32
//     %8: f32[] = reshape %33
//     %34: f32[1] = slice { starts: [1], strides: [1] } %32
//     %9: f32[] = reshape %34
//     %35: f32[1] = slice { starts: [2], strides: [1] } %32
//     %10: f32[] = reshape %35
//     %36: f32[1] = slice { starts: [3], strides: [1] } %32
//     %11: f32[] = reshape %36
//     %37: f32[1] = slice { starts: [4], strides: [1] } %32
//     %12: f32[] = reshape %37
//     %38: f32[1] = slice { starts: [5], strides: [1] } %32
//     %13: f32[] = reshape %38
//     %39: f32[1] = slice { starts: [6], strides: [1] } %32
//     %14: f32[] = reshape %39
//     %40: f32[1] = slice { starts: [7], strides: [1] } %32
//     %15: f32[] = reshape %40
//     %16: f32[] = maximum %8, %9
//     %17: f32[] = maximum %16, %10
//     %18: f32[] = maximum %17, %11
//     %19: f32[] = maximum %18, %12
//     %20: f32[] = maximum %19, %13
//     %21: f32[] = maximum %20, %14
//     %22: f32[] = maximum %21, %15
//     return %22
//   }
