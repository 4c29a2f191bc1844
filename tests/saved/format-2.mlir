// Uses everything that format 2 added. `thunkrt compile format-2.mlir --feed-back 0=0 -o format-2.thunkrt` saved it.
func.func @main(%x: tensor<f32>) -> (tensor<f32>, tensor<f32>) {
  %first = stablehlo.constant dense<20> : tensor<i32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %half = stablehlo.constant dense<0.5> : tensor<f32>
  %r:2 = stablehlo.while(%i = %first, %state = %x) : tensor<i32>, tensor<f32> cond {
    %more = stablehlo.compare GT, %i, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.subtract %i, %one : tensor<i32>
    %count = stablehlo.convert %i : (tensor<i32>) -> tensor<f32>
    %p = stablehlo.multiply %state, %half : tensor<f32>
    %a = stablehlo.add %p, %count : tensor<f32>
    %q = stablehlo.multiply %a, %half : tensor<f32>
    %b = stablehlo.subtract %q, %x : tensor<f32>
    %s = stablehlo.multiply %b, %x : tensor<f32>
    %c = stablehlo.subtract %count, %s : tensor<f32>
    stablehlo.return %next, %c : tensor<i32>, tensor<f32>
  }
  %rest = stablehlo.constant dense<8189.0> : tensor<f32>
  %power = stablehlo.add %x, %rest : tensor<f32>
  %exponent = stablehlo.log2 %power : tensor<f32>
  return %r#1, %exponent : tensor<f32>, tensor<f32>
}
