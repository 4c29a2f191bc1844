// Many updates of 16 bits are added up in `f32`, and rounded once.
func.func @main(%totals: tensor<4xf16>, %places: tensor<100x1xi32>, %terms: tensor<100xf16>) -> tensor<4xf16> {
  %sums = "stablehlo.scatter"(%totals, %places, %terms) ({ ^bb0(%old: tensor<f16>, %new: tensor<f16>):
    %sum = stablehlo.add %old, %new : tensor<f16>
    stablehlo.return %sum : tensor<f16> }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0],
    scatter_dims_to_operand_dims = [0], index_vector_dim = 1>} : (tensor<4xf16>, tensor<100x1xi32>, tensor<100xf16>) -> tensor<4xf16>
  return %sums : tensor<4xf16>
}

// after simplify
//   module main, entry @0
//   @0 main(%0: f16[4], %1: i32[100,1], %2: f16[100]) {
//     %3: f32[4] = convert %0
//     %4: f32[100] = convert %2
//     %8: f32[4] = scatter (Indexing { window_dims: [], collapsed_dims: [0], operand_batching_dims: [], indices_batching_dims: [], index_map: [0], index_vector_dim: 1 }) %3, %1, %4
//       (%5: f32[], %6: f32[]) {
//         %7: f32[] = add %5, %6
//         return %7
//       }
//     %9: f16[4] = convert %8
//     return %9
//   }
