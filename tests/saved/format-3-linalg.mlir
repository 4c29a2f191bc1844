// The linear algebra that format 3 added. `thunkrt compile format-3-linalg.mlir -o format-3-linalg.thunkrt` saved it.
func.func public @main(%a: tensor<3x3xf32>) -> (tensor<3xf32>, tensor<3x3xf32>, tensor<2xf32>, tensor<3x3xf32>, tensor<3x3xf32>) {
  %schur:6 = stablehlo.custom_call @lapack_sgees_ffi(%a) {mhlo.backend_config = {mode = 86 : ui8, sort = 78 : ui8}} : (tensor<3x3xf32>) -> (tensor<3x3xf32>, tensor<3x3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<i32>, tensor<i32>)
  %hessenberg:3 = stablehlo.custom_call @lapack_sgehrd_ffi(%a) {mhlo.backend_config = {low = 1 : i32, high = 3 : i32}} : (tensor<3x3xf32>) -> (tensor<3x3xf32>, tensor<2xf32>, tensor<i32>)
  %bands:5 = stablehlo.custom_call @lapack_ssytrd_ffi(%a) {mhlo.backend_config = {uplo = 76 : ui8}} : (tensor<3x3xf32>) -> (tensor<3x3xf32>, tensor<3xf32>, tensor<2xf32>, tensor<2xf32>, tensor<i32>)
  %zeros = stablehlo.constant dense<0.0> : tensor<3xf32>
  %values = stablehlo.constant dense<[1.0, 2.0, 4.0]> : tensor<3xf32>
  %solved = stablehlo.custom_call @tridiagonal_solve_perturbed_ffi(%zeros, %values, %zeros, %a) : (tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3x3xf32>) -> tensor<3x3xf32>
  %starts = stablehlo.constant dense<[0, 2, 2, 3]> : tensor<4xi32>
  %columns = stablehlo.constant dense<[0, 2, 1]> : tensor<3xi32>
  %product = stablehlo.custom_call @cpu_csr_sparse_dense_ffi(%values, %starts, %columns, %a) : (tensor<3xf32>, tensor<4xi32>, tensor<3xi32>, tensor<3x3xf32>) -> tensor<3x3xf32>
  return %schur#2, %hessenberg#0, %bands#2, %solved, %product : tensor<3xf32>, tensor<3x3xf32>, tensor<2xf32>, tensor<3x3xf32>, tensor<3x3xf32>
}
