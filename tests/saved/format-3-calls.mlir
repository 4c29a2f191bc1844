// What format 3 added to a custom call: the types of its attributes, its tokens and its layouts.
module @calls {
  func.func public @main(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
    %token = stablehlo.create_token : !stablehlo.token
    %0 = stablehlo.custom_call @scale(%token, %x) {
      api_version = 4 : i32,
      backend_config = {factor = 0.5 : f32, more = array<i16: 1, -2>, on = true, times = -3 : i8, unit = "m"},
      operand_layouts = [dense<> : tensor<0xindex>, dense<[0, 1]> : tensor<2xindex>],
      result_layouts = [dense<[1, 0]> : tensor<2xindex>]
    } : (!stablehlo.token, tensor<2x2xf32>) -> tensor<2x2xf32>
    return %0 : tensor<2x2xf32>
  }
}
