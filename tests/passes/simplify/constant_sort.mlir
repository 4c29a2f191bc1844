// A sort of constants leaves the loop and is folded, so the scatter has known places and becomes an update of a slice.
// Reading part of that slice needs no update at all.
func.func @main(%start: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %end = stablehlo.constant dense<20> : tensor<i32>
  %last:2 = stablehlo.while(%i = %zero, %x = %start) : tensor<i32>, tensor<2x2xf32>
  cond {
    %more = stablehlo.compare LT, %i, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %unsorted = stablehlo.constant dense<[[2], [1]]> : tensor<2x1xi32>
    %places = "stablehlo.sort"(%unsorted) ({ ^bb0(%a: tensor<i32>, %b: tensor<i32>):
      %less = stablehlo.compare LT, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %less : tensor<i1> }) {dimension = 0 : i64} : (tensor<2x1xi32>) -> tensor<2x1xi32>
    %zeros = stablehlo.constant dense<0.0> : tensor<2x4xf32>
    %wide = "stablehlo.scatter"(%zeros, %places, %x) ({ ^bb0(%old: tensor<f32>, %new: tensor<f32>):
      stablehlo.return %new : tensor<f32> }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [0],
      inserted_window_dims = [1], scatter_dims_to_operand_dims = [1], index_vector_dim = 1>} : (tensor<2x4xf32>, tensor<2x1xi32>, tensor<2x2xf32>) -> tensor<2x4xf32>
    %set = stablehlo.slice %wide [0:2, 2:3] : (tensor<2x4xf32>) -> tensor<2x1xf32>
    %unset = stablehlo.slice %wide [0:2, 3:4] : (tensor<2x4xf32>) -> tensor<2x1xf32>
    %y = stablehlo.concatenate %set, %unset, dim = 1 : (tensor<2x1xf32>, tensor<2x1xf32>) -> tensor<2x2xf32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %y : tensor<i32>, tensor<2x2xf32>
  }
  return %last#1 : tensor<2x2xf32>
}

// after simplify
//   module main, entry @0
//   @0 main(%0: f32[2,2]) {
//     %9: f32[2,1] = constant 0.0
//     %11: f32[2,2] = for { trips: 20 } %0
//       (%4: f32[2,2], %3: i32[]) {
//         %8: f32[2,1] = slice { starts: [0, 1], strides: [1, 1] } %4
//         %10: f32[2,2] = concatenate { dimension: 1 } %8, %9
//         return %10
//       }
//     return %11
//   }
