module @jit__lambda attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<2xi4>, %arg1: tensor<2xf8E4M3FN>, %arg2: tensor<2xf8E5M2>) -> (tensor<2xi4> {jax.result_info = "result[0]"}, tensor<2xf8E4M3FN> {jax.result_info = "result[1]"}, tensor<2xf8E5M2> {jax.result_info = "result[2]"}) {
    %0 = stablehlo.add %arg0, %arg0 : tensor<2xi4>
    %1 = stablehlo.add %arg1, %arg1 : tensor<2xf8E4M3FN>
    %2 = stablehlo.add %arg2, %arg2 : tensor<2xf8E5M2>
    return %0, %1, %2 : tensor<2xi4>, tensor<2xf8E4M3FN>, tensor<2xf8E5M2>
  }
}
