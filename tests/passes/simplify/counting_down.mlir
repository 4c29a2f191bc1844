// A loop that counts down by two becomes a `for`. Its counter, and the final value of that, come from the trip's
// number.
func.func @main(%x: tensor<f32>) -> (tensor<i32>, tensor<f32>) {
  %first = stablehlo.constant dense<41> : tensor<i32>
  %two = stablehlo.constant dense<2> : tensor<i32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %r:2 = stablehlo.while(%i = %first, %s = %x) : tensor<i32>, tensor<f32> cond {
    %more = stablehlo.compare GT, %i, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %j = stablehlo.subtract %i, %two : tensor<i32>
    %f = stablehlo.convert %i : (tensor<i32>) -> tensor<f32>
    %t = stablehlo.divide %f, %s : tensor<f32>
    stablehlo.return %j, %t : tensor<i32>, tensor<f32>
  }
  return %r#0, %r#1 : tensor<i32>, tensor<f32>
}

// after simplify
//   module main, entry @0
//   @0 main(%0: f32[]) {
//     %1: i32[] = constant 41
//     %2: i32[] = constant 2
//     %3: i32[] = constant -1
//     %10: f32[] = for { trips: 21 } %0
//       (%5: f32[], %4: i32[]) {
//         %6: i32[] = multiply %4, %2
//         %7: i32[] = subtract %1, %6
//         %8: f32[] = convert %7
//         %9: f32[] = divide %8, %5
//         return %9
//       }
//     return %3, %10
//   }

// after lower
//   plan main
//   allocation 0: parameter, 4 bytes
//   allocation 1: result, 4 bytes
//   allocation 2: result, 4 bytes
//   allocation 3: temporary, 4 bytes
//   allocation 4: temporary, 4 bytes
//   allocation 5: temporary, 4 bytes
//   allocation 6: temporary, 4 bytes
//   b0 = allocation 0 [0, 4)
//   b1 = allocation 1 [0, 4)
//   b2 = allocation 2 [0, 4)
//   b3 = allocation 3 [0, 4)
//   b4 = allocation 4 [0, 4)
//   b5 = allocation 5 [0, 4)
//   b6 = allocation 6 [0, 4)
//   copy b0:f32[] -> b2:f32[]  // copy, line 7
//   repeat 21 -> b6:i32[]  // for, line 7
//   {
//     nest [], 0 ordered  // divide, line 13
//       n0: i32 = 41
//       n1: i32 = b6[0 + []]
//       n2: i32 = 2
//       n3: i32 = Multiply n1 n2
//       n4: i32 = Subtract n0 n3
//       n5: f32 = Convert n4
//       n6: f32 = b2[0 + []]
//       n7: f32 = Divide n5 n6
//       b2[0 + []] = n7
//   }
//   nest [], 0 ordered  // copy, line 7
//     n0: i32 = -1
//     b1[0 + []] = n0
