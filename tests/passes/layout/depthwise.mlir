// Channels come last between the convolutions, and the transposition that followed them vanishes.
func.func @main(%x: tensor<1x16x50xf32>, %w: tensor<16x16x1xf32>, %d: tensor<16x1x3xf32>, %b: tensor<16xf32>) -> tensor<1x48x16xf32> {
  %y = stablehlo.convolution(%x, %w) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x16x50xf32>, tensor<16x16x1xf32>) -> tensor<1x16x50xf32>
  %bias = stablehlo.broadcast_in_dim %b, dims = [1] : (tensor<16xf32>) -> tensor<1x16x50xf32>
  %sum = stablehlo.add %y, %bias : tensor<1x16x50xf32>
  %z = stablehlo.convolution(%sum, %d) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {}
    {batch_group_count = 1 : i64, feature_group_count = 16 : i64} : (tensor<1x16x50xf32>, tensor<16x1x3xf32>) -> tensor<1x16x48xf32>
  %t = stablehlo.transpose %z, dims = [0, 2, 1] : (tensor<1x16x48xf32>) -> tensor<1x48x16xf32>
  return %t : tensor<1x48x16xf32>
}

// after layout
//   module main, entry @0
//   @0 main(%0: f32[1,16,50], %1: f32[16,16,1], %2: f32[16,1,3], %3: f32[16]) {
//     %4: f32[1,50,16] = convolution (ConvolutionDimensions { input: [0, 1, 2], kernel: [0, 1, 2], output: [0, 2, 1], window: [WindowDimension { size: 1, stride: 1, padding: (0, 0), input_dilation: 1, window_dilation: 1, reversed: false }], feature_groups: 1, batch_groups: 1 }) %0, %1
//     %7: f32[1,50,16] = broadcast { dimensions: [2] } %3
//     %8: f32[1,50,16] = add %4, %7
//     %9: f32[1,16,50] = transpose { permutation: [0, 2, 1] } %8
//     %10: f32[1,48,16] = convolution (ConvolutionDimensions { input: [0, 1, 2], kernel: [0, 1, 2], output: [0, 2, 1], window: [WindowDimension { size: 3, stride: 1, padding: (0, 0), input_dilation: 1, window_dilation: 1, reversed: false }], feature_groups: 16, batch_groups: 1 }) %9, %2
//     return %10
//   }
