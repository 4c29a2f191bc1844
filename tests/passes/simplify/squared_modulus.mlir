func.func @main(%z: tensor<8xcomplex<f32>>) -> tensor<8xf32> {
  %size = stablehlo.abs %z : (tensor<8xcomplex<f32>>) -> tensor<8xf32>
  %power = stablehlo.multiply %size, %size : tensor<8xf32>
  return %power : tensor<8xf32>
}

// after simplify
//   module main, entry @0
//   @0 main(%0: complex64[8]) {
//     %2: f32[8] = constant inf
//     %3: f32[8] = real %0
//     %4: f32[8] = abs %3
//     %5: f32[8] = multiply %3, %3
//     %6: bool[8] = compare Equal %4, %2
//     %7: f32[8] = imag %0
//     %8: f32[8] = abs %7
//     %9: f32[8] = multiply %7, %7
//     %10: bool[8] = compare Equal %8, %2
//     %11: f32[8] = add %5, %9
//     %12: bool[8] = or %6, %10
//     %13: f32[8] = select %12, %2, %11
//     return %13
//   }
