// Uses the small types and packed weights. `thunkrt compile` saved it as format-3-small-types.thunkrt.
func.func @main(%x: tensor<128xf32>) -> (
    tensor<64xf32>, tensor<1xi2>, tensor<1xi4>, tensor<1xui2>, tensor<1xui4>, tensor<1xf4E2M1FN>,
    tensor<1xf6E2M3FN>, tensor<1xf6E3M2FN>, tensor<1xf8E3M4>, tensor<1xf8E4M3>, tensor<1xf8E4M3FN>,
    tensor<1xf8E4M3FNUZ>, tensor<1xf8E4M3B11FNUZ>, tensor<1xf8E5M2>, tensor<1xf8E5M2FNUZ>, tensor<1xf8E8M0FNU>) {
  %rows = stablehlo.iota dim = 0 : tensor<128x64xi32>
  %codes = stablehlo.convert %rows : (tensor<128x64xi32>) -> tensor<128x64xi4>
  %y = stablehlo.dot_general %x, %codes, contracting_dims = [0] x [0] : (tensor<128xf32>, tensor<128x64xi4>) -> tensor<64xf32>
  %first = stablehlo.slice %x [0:1] : (tensor<128xf32>) -> tensor<1xf32>
  %0 = stablehlo.convert %first : (tensor<1xf32>) -> tensor<1xi2>
  %1 = stablehlo.convert %first : (tensor<1xf32>) -> tensor<1xi4>
  %2 = stablehlo.convert %first : (tensor<1xf32>) -> tensor<1xui2>
  %3 = stablehlo.convert %first : (tensor<1xf32>) -> tensor<1xui4>
  %4 = stablehlo.convert %first : (tensor<1xf32>) -> tensor<1xf4E2M1FN>
  %5 = stablehlo.convert %first : (tensor<1xf32>) -> tensor<1xf6E2M3FN>
  %6 = stablehlo.convert %first : (tensor<1xf32>) -> tensor<1xf6E3M2FN>
  %7 = stablehlo.convert %first : (tensor<1xf32>) -> tensor<1xf8E3M4>
  %8 = stablehlo.convert %first : (tensor<1xf32>) -> tensor<1xf8E4M3>
  %9 = stablehlo.convert %first : (tensor<1xf32>) -> tensor<1xf8E4M3FN>
  %10 = stablehlo.convert %first : (tensor<1xf32>) -> tensor<1xf8E4M3FNUZ>
  %11 = stablehlo.convert %first : (tensor<1xf32>) -> tensor<1xf8E4M3B11FNUZ>
  %12 = stablehlo.convert %first : (tensor<1xf32>) -> tensor<1xf8E5M2>
  %13 = stablehlo.convert %first : (tensor<1xf32>) -> tensor<1xf8E5M2FNUZ>
  %14 = stablehlo.convert %first : (tensor<1xf32>) -> tensor<1xf8E8M0FNU>
  return %y, %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14 :
    tensor<64xf32>, tensor<1xi2>, tensor<1xi4>, tensor<1xui2>, tensor<1xui4>, tensor<1xf4E2M1FN>,
    tensor<1xf6E2M3FN>, tensor<1xf6E3M2FN>, tensor<1xf8E3M4>, tensor<1xf8E4M3>, tensor<1xf8E4M3FN>,
    tensor<1xf8E4M3FNUZ>, tensor<1xf8E4M3B11FNUZ>, tensor<1xf8E5M2>, tensor<1xf8E5M2FNUZ>, tensor<1xf8E8M0FNU>
}
