// A bias, a scale and an offset by channel become new weights and one bias. An offset that could round stays.
func.func @main(%x: tensor<1x2x40xf32>) -> tensor<1x2x39xf32> {
  %w = stablehlo.constant dense<[[[1.0, 2.0], [3.0, 4.0]], [[5.0, 6.0], [7.0, 8.0]]]> : tensor<2x2x2xf32>
  %y = stablehlo.convolution(%x, %w) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x2x40xf32>, tensor<2x2x2xf32>) -> tensor<1x2x39xf32>
  %m = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %s = stablehlo.constant dense<[10.0, 100.0]> : tensor<2xf32>
  %mean = stablehlo.broadcast_in_dim %m, dims = [1] : (tensor<2xf32>) -> tensor<1x2x39xf32>
  %scale = stablehlo.broadcast_in_dim %s, dims = [1] : (tensor<2xf32>) -> tensor<1x2x39xf32>
  %centred = stablehlo.subtract %y, %mean : tensor<1x2x39xf32>
  %scaled = stablehlo.multiply %scale, %centred : tensor<1x2x39xf32>
  %shifted = stablehlo.add %scaled, %mean : tensor<1x2x39xf32>
  %large = stablehlo.constant dense<12582912.0> : tensor<1x2x39xf32>
  %raised = stablehlo.add %shifted, %large : tensor<1x2x39xf32>
  %rounded = stablehlo.subtract %raised, %large : tensor<1x2x39xf32>
  return %rounded : tensor<1x2x39xf32>
}

// after weights
//   module main, entry @0
//   @0 main(%0: f32[1,2,40]) {
//     %1: f32[2,2,2] = constant [10.0, 20.0, 30.0, 40.0, 500.0, 600.0, 700.0, 800.0]
//     %2: f32[1,2,39] = convolution (ConvolutionDimensions { input: [0, 1, 2], kernel: [0, 1, 2], output: [0, 1, 2], window: [WindowDimension { size: 2, stride: 1, padding: (0, 0), input_dilation: 1, window_dilation: 1, reversed: false }], feature_groups: 1, batch_groups: 1 }) %0, %1
//     %3: f32[2] = constant [-9.0, -198.0]
//     %4: f32[1,2,39] = broadcast { dimensions: [1] } %3
//     %5: f32[1,2,39] = add %2, %4
//     %6: f32[1,2,39] = constant 12582912.0
//     %7: f32[1,2,39] = add %5, %6
//     %8: f32[1,2,39] = subtract %7, %6
//     return %8
//   }
