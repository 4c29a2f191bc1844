// Both calls use the other triangle, and neither transposition is left.
func.func @main(%a: tensor<3x3xf32>, %b: tensor<3x1xf32>) -> tensor<3x1xf32> {
  %at = stablehlo.transpose %a, dims = [1, 0] : (tensor<3x3xf32>) -> tensor<3x3xf32>
  %l = stablehlo.cholesky %at, lower = true : tensor<3x3xf32>
  %x = "stablehlo.triangular_solve"(%l, %b) {left_side = true, lower = true, unit_diagonal = false,
    transpose_a = #stablehlo<transpose NO_TRANSPOSE>} : (tensor<3x3xf32>, tensor<3x1xf32>) -> tensor<3x1xf32>
  return %x : tensor<3x1xf32>
}

// after simplify
//   module main, entry @0
//   @0 main(%0: f32[3,3], %1: f32[3,1]) {
//     %2: f32[3,3], %3: i32[] = cholesky (Cholesky { lower: false }) %0
//     %4: i32[] = constant 0
//     %5: bool[] = compare Equal %3, %4
//     %6: bool[3,3] = broadcast { dimensions: [] } %5
//     %7: f32[3,3] = constant NaN
//     %8: f32[3,3] = constant 0.0
//     %9: f32[3,3] = select %6, %2, %7
//     %10: bool[3,3] = constant [1, 1, 1, 0, 1, 1, 0, 0, 1]
//     %11: f32[3,3] = select %10, %9, %8
//     %12: f32[3,1] = triangular_solve (TriangularSolve { left: true, lower: false, transposition: Transpose, unit_diagonal: false }) %11, %1
//     return %12
//   }
