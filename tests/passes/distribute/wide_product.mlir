// The product's result is large for a chunk, but the matrix that each trip no longer reads is larger.
func.func @main(%start: tensor<1024xf32>, %inputs: tensor<16x80xf32>, %w: tensor<80x1024xf32>) -> tensor<1024xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %end = stablehlo.constant dense<16> : tensor<i32>
  %last:2 = stablehlo.while(%i = %zero, %h = %start) : tensor<i32>, tensor<1024xf32>
  cond {
    %more = stablehlo.compare LT, %i, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %row = stablehlo.dynamic_slice %inputs, %i, %zero, sizes = [1, 80] : (tensor<16x80xf32>, tensor<i32>, tensor<i32>) -> tensor<1x80xf32>
    %x = stablehlo.reshape %row : (tensor<1x80xf32>) -> tensor<80xf32>
    %y = stablehlo.dot_general %x, %w, contracting_dims = [0] x [0] : (tensor<80xf32>, tensor<80x1024xf32>) -> tensor<1024xf32>
    %z = stablehlo.maximum %y, %h : tensor<1024xf32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %z : tensor<i32>, tensor<1024xf32>
  }
  return %last#1 : tensor<1024xf32>
}

// after distribute
//   module main, entry @0
//   @0 main(%0: f32[1024], %1: f32[16,80], %2: f32[80,1024]) {
//     %3: i32[] = constant 0
//     %4: f32[16,1024] = dot (DotDimensions { lhs_batch: [], rhs_batch: [], lhs_contracting: [1], rhs_contracting: [0] }) %1, %2
//     %10: f32[1024] = for { trips: 16 } %0
//       (%6: f32[1024], %5: i32[]) {
//         %7: f32[1,1024] = dynamic_slice %4, %5, %3
//         %8: f32[1024] = reshape %7
//         %9: f32[1024] = maximum %8, %6
//         return %9
//       }
//     return %10
//   }
