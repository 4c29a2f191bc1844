// What format 3 added: the scopes and the functions that a step is in.
#line = loc("arm.py":7:11)
#traceback = loc(callsite("norm"(#line) at "limit"(#line)))
module @scoped {
  func.func public @main(%x: tensor<4xf32>) -> tensor<4xf32> {
    %0 = stablehlo.multiply %x, %x : tensor<4xf32> loc("jit(control)/while/body/limit/mul"(#traceback))
    return %0 : tensor<4xf32>
  }
}
