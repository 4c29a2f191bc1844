// Constant indices that fill a box are a slice update. Those in another order are not.
func.func @main(%x: tensor<4x5xf32>, %u: tensor<4xf32>) -> (tensor<4x5xf32>, tensor<4x5xf32>) {
  %box = stablehlo.constant dense<[[1, 2], [1, 3], [2, 2], [2, 3]]> : tensor<4x2xi32>
  %mixed = stablehlo.constant dense<[[1, 2], [2, 2], [1, 3], [2, 3]]> : tensor<4x2xi32>
  %a = func.call @set(%x, %box, %u) : (tensor<4x5xf32>, tensor<4x2xi32>, tensor<4xf32>) -> tensor<4x5xf32>
  %b = func.call @set(%x, %mixed, %u) : (tensor<4x5xf32>, tensor<4x2xi32>, tensor<4xf32>) -> tensor<4x5xf32>
  return %a, %b : tensor<4x5xf32>, tensor<4x5xf32>
}
func.func private @set(%x: tensor<4x5xf32>, %at: tensor<4x2xi32>, %u: tensor<4xf32>) -> tensor<4x5xf32> {
  %y = "stablehlo.scatter"(%x, %at, %u) ({ ^bb0(%old: tensor<f32>, %new: tensor<f32>): stablehlo.return %new : tensor<f32> })
    {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0, 1], scatter_dims_to_operand_dims = [0, 1], index_vector_dim = 1>}
    : (tensor<4x5xf32>, tensor<4x2xi32>, tensor<4xf32>) -> tensor<4x5xf32>
  return %y : tensor<4x5xf32>
}

// after simplify
//   module main, entry @0
//   @0 main(%0: f32[4,5], %1: f32[4]) {
//     %3: i32[4,2] = constant [1, 2, 2, 2, 1, 3, 2, 3]
//     %4: i64[] = constant 1
//     %5: i64[] = constant 2
//     %6: f32[2,2] = reshape %1
//     %7: f32[4,5] = dynamic_update_slice %0, %6, %4, %5
//     %10: f32[4,5] = scatter (Indexing { window_dims: [], collapsed_dims: [0, 1], operand_batching_dims: [], indices_batching_dims: [], index_map: [0, 1], index_vector_dim: 1 }) %0, %3, %1
//       (%8: f32[], %9: f32[]) {
//         return %9
//       }
//     return %7, %10
//   }
