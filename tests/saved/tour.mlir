module @jit_tour attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<12x12xf32>) -> (tensor<9xf32> {jax.result_info = "result"}) {
    %cst = stablehlo.constant dense<"0x00000000A56A573FCFBD41BF3101D33E116893BE388707BE38E57DBF222974BFD4866B3F574021BF2EA101BF5BB27F3F2F67FBBEAA1C1ABF0B85703FB31A6EBF19CC7FBF9C42D9BCA3E1CEBEC10B8F3EDAD559BF88686C3FA425463EAABC6F3FCDCD62BF9C3D343E517507BF0989193EDE317CBFEFC24FBF09707F3F77A0A4BE935622BE78D1673FD6E0D8BDE39960BE9CE47E3F478E2BBFA1D067BF067EE73E111D4DBFA4497BBE67FF7FBFD9307C3F06D8333F2572783FD2967DBFF977E3BE21C06FBFC4BB3B3FC26E26BF9E2172BE26504A3FEFFACE3E75F9103FAE5AB13EF90E233F8B1B0F3F770E1A3F4CB1EB3DDE2F86BE1B067A3FE24D77BF578F6BBF753A18BFE90FDB3E20C87B3F11C4A83E64D2D2BEC11A7FBF2E0C46BFC46F733FD028BA3E2CD1413F75744FBEA6F07F3FB2C67B3F0F3D3ABF081F743F9C7A793FCD620BBF80097A3F9D43563FC725FB3E7A138CBCB3951DBF3E21233F2B0E49BF8113D43C12695DBF96C4533FC3A671BECFAC053FF1D746BE1CAE763F98DF363F67917DBFE43C8F3D594C1ABE940A32BF7D799CBE7A017CBEF7F450BFE783213E320AF73EBFCF69BF72DF7E3FBC4D5C3FBC632B3FD0FFF6BE3FE57CBFBA28A4BE41A8BD3EA2FF7F3FCCFD313F2DBC64BFA5B107BFEFE061BFC2ECE33E2EA676BFDF695FBFCE866C3F500143BFC1254ABFE37D5D3F596375BF80CF7FBFE495813D21580FBFD868853CAD037BBFACAD7F3F462C2A3FED39773FF56B79BFEBF414BF49F27DBFC708673F182BA8BE37A2503EF0C2C53E56A6573F069B733F0BC7BABE"> : tensor<12x12xf32>
    %cst_0 = stablehlo.constant dense<[[0.000000e+00, 8.414710e-01, -0.756802499], [-0.491021603, -0.601999879, 0.939530074], [-0.88595277, 0.176016271, -0.529133856]]> : tensor<3x3xf32>
    %0 = stablehlo.broadcast_in_dim %cst_0, dims = [2, 3] : (tensor<3x3xf32>) -> tensor<1x1x3x3xf32>
    %1 = stablehlo.dot_general %arg0, %cst, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12x12xf32>, tensor<12x12xf32>) -> tensor<12x12xf32>
    %cst_1 = stablehlo.constant dense<5.000000e-01> : tensor<f32>
    %2 = stablehlo.broadcast_in_dim %cst_1, dims = [] : (tensor<f32>) -> tensor<12x12xf32>
    %3 = stablehlo.add %1, %2 : tensor<12x12xf32>
    %4 = call @relu(%3) : (tensor<12x12xf32>) -> tensor<12x12xf32>
    %5 = stablehlo.broadcast_in_dim %4, dims = [2, 3] : (tensor<12x12xf32>) -> tensor<1x1x12x12xf32>
    %6 = stablehlo.convolution(%5, %0) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {stride = [1, 1], pad = [[1, 1], [1, 1]], lhs_dilate = [1, 1], rhs_dilate = [1, 1], reverse = [false, false]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64, precision_config = [#stablehlo<precision DEFAULT>, #stablehlo<precision DEFAULT>]} : (tensor<1x1x12x12xf32>, tensor<1x1x3x3xf32>) -> tensor<1x1x12x12xf32>
    %7 = stablehlo.reshape %6 : (tensor<1x1x12x12xf32>) -> tensor<12x12xf32>
    %values, %indices = chlo.top_k(%7, k = 3) : tensor<12x12xf32> -> (tensor<12x3xf32>, tensor<12x3xi32>)
    %8 = stablehlo.slice %indices [0:12, 0:1] : (tensor<12x3xi32>) -> tensor<12x1xi32>
    %9 = stablehlo.reshape %8 : (tensor<12x1xi32>) -> tensor<12xi32>
    %10 = stablehlo.slice %values [0:12, 1:2] : (tensor<12x3xf32>) -> tensor<12x1xf32>
    %11 = stablehlo.reshape %10 : (tensor<12x1xf32>) -> tensor<12xf32>
    %12 = stablehlo.slice %values [0:12, 2:3] : (tensor<12x3xf32>) -> tensor<12x1xf32>
    %13 = stablehlo.reshape %12 : (tensor<12x1xf32>) -> tensor<12xf32>
    %14:3 = "stablehlo.sort"(%9, %11, %13) <{dimension = 0 : i64, is_stable = true}> ({
    ^bb0(%arg1: tensor<i32>, %arg2: tensor<i32>, %arg3: tensor<f32>, %arg4: tensor<f32>, %arg5: tensor<f32>, %arg6: tensor<f32>):
      %cst_16 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
      %147 = stablehlo.compare EQ, %arg3, %cst_16, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %cst_17 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
      %148 = stablehlo.select %147, %cst_17, %arg3 : tensor<i1>, tensor<f32>
      %149 = stablehlo.compare NE, %arg3, %arg3, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %cst_18 = stablehlo.constant dense<0x7FC00000> : tensor<f32>
      %150 = stablehlo.select %149, %cst_18, %148 : tensor<i1>, tensor<f32>
      %cst_19 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
      %151 = stablehlo.compare EQ, %arg4, %cst_19, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %cst_20 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
      %152 = stablehlo.select %151, %cst_20, %arg4 : tensor<i1>, tensor<f32>
      %153 = stablehlo.compare NE, %arg4, %arg4, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %cst_21 = stablehlo.constant dense<0x7FC00000> : tensor<f32>
      %154 = stablehlo.select %153, %cst_21, %152 : tensor<i1>, tensor<f32>
      %155 = stablehlo.compare LT, %150, %154, TOTALORDER : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %156 = stablehlo.compare LT, %arg1, %arg2, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      %157 = stablehlo.compare EQ, %arg1, %arg2, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      %158 = stablehlo.and %157, %155 : tensor<i1>
      %159 = stablehlo.or %156, %158 : tensor<i1>
      stablehlo.return %159 : tensor<i1>
    }) : (tensor<12xi32>, tensor<12xf32>, tensor<12xf32>) -> (tensor<12xi32>, tensor<12xf32>, tensor<12xf32>)
    %15 = stablehlo.transpose %arg0, dims = [1, 0] : (tensor<12x12xf32>) -> tensor<12x12xf32>
    %16 = stablehlo.dot_general %arg0, %15, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12x12xf32>, tensor<12x12xf32>) -> tensor<12x12xf32>
    %17 = stablehlo.iota dim = 0 : tensor<12x12xi32>
    %18 = stablehlo.iota dim = 1 : tensor<12x12xi32>
    %c = stablehlo.constant dense<0> : tensor<i32>
    %19 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i32>) -> tensor<12x12xi32>
    %20 = stablehlo.add %17, %19 : tensor<12x12xi32>
    %21 = stablehlo.compare EQ, %20, %18, SIGNED : (tensor<12x12xi32>, tensor<12x12xi32>) -> tensor<12x12xi1>
    %22 = stablehlo.convert %21 : (tensor<12x12xi1>) -> tensor<12x12xf32>
    %23 = stablehlo.add %16, %22 : tensor<12x12xf32>
    %24 = stablehlo.slice %23 [0:1, 0:12] : (tensor<12x12xf32>) -> tensor<1x12xf32>
    %25 = stablehlo.reshape %24 : (tensor<1x12xf32>) -> tensor<12xf32>
    %26 = stablehlo.while(%iterArg = %25) : tensor<12xf32>
    cond {
      %cst_16 = stablehlo.constant dense<0xFF800000> : tensor<f32>
      %147 = stablehlo.reduce(%iterArg init: %cst_16) applies stablehlo.maximum across dimensions = [0] : (tensor<12xf32>, tensor<f32>) -> tensor<f32>
      %cst_17 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
      %148 = stablehlo.compare GT, %147, %cst_17, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      stablehlo.return %148 : tensor<i1>
    } do {
      %cst_16 = stablehlo.constant dense<2.000000e+00> : tensor<f32>
      %147 = stablehlo.broadcast_in_dim %cst_16, dims = [] : (tensor<f32>) -> tensor<12xf32>
      %148 = stablehlo.divide %iterArg, %147 : tensor<12xf32>
      stablehlo.return %148 : tensor<12xf32>
    }
    %27 = stablehlo.slice %arg0 [0:1, 0:12] : (tensor<12x12xf32>) -> tensor<1x12xf32>
    %28 = stablehlo.reshape %27 : (tensor<1x12xf32>) -> tensor<12xf32>
    %cst_2 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %29 = stablehlo.broadcast_in_dim %cst_2, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %c_3 = stablehlo.constant dense<0> : tensor<i32>
    %30:4 = stablehlo.while(%iterArg = %arg0, %iterArg_16 = %c_3, %iterArg_17 = %28, %iterArg_18 = %29) : tensor<12x12xf32>, tensor<i32>, tensor<12xf32>, tensor<12xf32>
    cond {
      %c_19 = stablehlo.constant dense<12> : tensor<i32>
      %147 = stablehlo.compare LT, %iterArg_16, %c_19, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %147 : tensor<i1>
    } do {
      %147 = func.call @dynamic_index_in_dim(%iterArg, %iterArg_16) : (tensor<12x12xf32>, tensor<i32>) -> tensor<12xf32>
      %148 = stablehlo.add %iterArg_17, %147 : tensor<12xf32>
      %149 = stablehlo.tanh %148 : tensor<12xf32>
      %cst_19 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
      %150 = stablehlo.reduce(%iterArg_17 init: %cst_19) applies stablehlo.add across dimensions = [0] : (tensor<12xf32>, tensor<f32>) -> tensor<f32>
      %151 = func.call @dynamic_update_index_in_dim(%iterArg_18, %150, %iterArg_16) : (tensor<12xf32>, tensor<f32>, tensor<i32>) -> tensor<12xf32>
      %c_20 = stablehlo.constant dense<1> : tensor<i32>
      %152 = stablehlo.add %iterArg_16, %c_20 : tensor<i32>
      stablehlo.return %iterArg, %152, %149, %151 : tensor<12x12xf32>, tensor<i32>, tensor<12xf32>, tensor<12xf32>
    }
    %31 = stablehlo.slice %arg0 [1:2, 0:12] : (tensor<12x12xf32>) -> tensor<1x12xf32>
    %32 = stablehlo.reshape %31 : (tensor<1x12xf32>) -> tensor<12xf32>
    %33 = call @sort(%32) : (tensor<12xf32>) -> tensor<12xf32>
    %34 = stablehlo.slice %arg0 [2:3, 0:12] : (tensor<12x12xf32>) -> tensor<1x12xf32>
    %35 = stablehlo.reshape %34 : (tensor<1x12xf32>) -> tensor<12xf32>
    %36 = call @fft(%35) : (tensor<12xf32>) -> tensor<7xcomplex<f32>>
    %37 = stablehlo.real %36 : (tensor<7xcomplex<f32>>) -> tensor<7xf32>
    %38 = stablehlo.imag %36 : (tensor<7xcomplex<f32>>) -> tensor<7xf32>
    %39 = stablehlo.abs %37 : tensor<7xf32>
    %40 = stablehlo.abs %38 : tensor<7xf32>
    %41 = stablehlo.maximum %39, %40 : tensor<7xf32>
    %cst_4 = stablehlo.constant dense<9.22337203E+18> : tensor<f32>
    %42 = stablehlo.broadcast_in_dim %cst_4, dims = [] : (tensor<f32>) -> tensor<7xf32>
    %43 = stablehlo.compare GE, %41, %42, FLOAT : (tensor<7xf32>, tensor<7xf32>) -> tensor<7xi1>
    %cst_5 = stablehlo.constant dense<2.44140625E-4> : tensor<f32>
    %44 = stablehlo.broadcast_in_dim %cst_5, dims = [] : (tensor<f32>) -> tensor<7xf32>
    %45 = stablehlo.compare LE, %41, %44, FLOAT : (tensor<7xf32>, tensor<7xf32>) -> tensor<7xi1>
    %cst_6 = stablehlo.constant dense<2.64697796E-23> : tensor<f32>
    %46 = stablehlo.broadcast_in_dim %cst_6, dims = [] : (tensor<f32>) -> tensor<7xf32>
    %cst_7 = stablehlo.constant dense<3.77789319E+22> : tensor<f32>
    %47 = stablehlo.broadcast_in_dim %cst_7, dims = [] : (tensor<f32>) -> tensor<7xf32>
    %cst_8 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %48 = stablehlo.broadcast_in_dim %cst_8, dims = [] : (tensor<f32>) -> tensor<7xf32>
    %49 = stablehlo.select %45, %46, %48 : tensor<7xi1>, tensor<7xf32>
    %50 = stablehlo.select %43, %47, %49 : tensor<7xi1>, tensor<7xf32>
    %51 = stablehlo.select %45, %47, %48 : tensor<7xi1>, tensor<7xf32>
    %52 = stablehlo.select %43, %46, %51 : tensor<7xi1>, tensor<7xf32>
    %53 = stablehlo.multiply %37, %52 : tensor<7xf32>
    %54 = stablehlo.multiply %38, %52 : tensor<7xf32>
    %55 = chlo.square %53 : tensor<7xf32> -> tensor<7xf32>
    %56 = chlo.square %54 : tensor<7xf32> -> tensor<7xf32>
    %57 = stablehlo.add %55, %56 : tensor<7xf32>
    %58 = stablehlo.sqrt %57 : tensor<7xf32>
    %59 = stablehlo.multiply %58, %50 : tensor<7xf32>
    %60 = stablehlo.divide %53, %58 : tensor<7xf32>
    %61 = stablehlo.divide %54, %58 : tensor<7xf32>
    %cst_9 = stablehlo.constant dense<0x7F800000> : tensor<f32>
    %62 = stablehlo.broadcast_in_dim %cst_9, dims = [] : (tensor<f32>) -> tensor<7xf32>
    %63 = stablehlo.compare EQ, %39, %62, FLOAT : (tensor<7xf32>, tensor<7xf32>) -> tensor<7xi1>
    %64 = stablehlo.compare EQ, %40, %62, FLOAT : (tensor<7xf32>, tensor<7xf32>) -> tensor<7xi1>
    %65 = stablehlo.or %63, %64 : tensor<7xi1>
    %66 = stablehlo.select %65, %62, %59 : tensor<7xi1>, tensor<7xf32>
    %67 = stablehlo.compare LT, %40, %62, FLOAT : (tensor<7xf32>, tensor<7xf32>) -> tensor<7xi1>
    %68 = stablehlo.and %63, %67 : tensor<7xi1>
    %69 = stablehlo.sign %53 : tensor<7xf32>
    %70 = stablehlo.select %68, %69, %60 : tensor<7xi1>, tensor<7xf32>
    %71 = stablehlo.compare LT, %39, %62, FLOAT : (tensor<7xf32>, tensor<7xf32>) -> tensor<7xi1>
    %72 = stablehlo.and %64, %71 : tensor<7xi1>
    %73 = stablehlo.sign %54 : tensor<7xf32>
    %74 = stablehlo.select %72, %73, %61 : tensor<7xi1>, tensor<7xf32>
    %75 = stablehlo.slice %arg0 [3:4, 0:12] : (tensor<12x12xf32>) -> tensor<1x12xf32>
    %76 = stablehlo.reshape %75 : (tensor<1x12xf32>) -> tensor<12xf32>
    %77 = call @solve(%23, %76) : (tensor<12x12xf32>, tensor<12xf32>) -> tensor<12xf32>
    %78 = call @cholesky(%23) : (tensor<12x12xf32>) -> tensor<12x12xf32>
    %79 = call @eigvalsh(%23) : (tensor<12x12xf32>) -> tensor<12xf32>
    %80 = stablehlo.slice %arg0 [0:1, 1:2] : (tensor<12x12xf32>) -> tensor<1x1xf32>
    %81 = stablehlo.reshape %80 : (tensor<1x1xf32>) -> tensor<f32>
    %cst_10 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %82 = stablehlo.compare GT, %81, %cst_10, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %83 = stablehlo.convert %82 : (tensor<i1>) -> tensor<i32>
    %84 = "stablehlo.case"(%83) ({
      %147 = stablehlo.cosine %26 : tensor<12xf32>
      stablehlo.return %147 : tensor<12xf32>
    }, {
      %147 = stablehlo.exponential %26 : tensor<12xf32>
      stablehlo.return %147 : tensor<12xf32>
    }) : (tensor<i32>) -> tensor<12xf32>
    %85 = stablehlo.slice %indices [0:1, 0:3] : (tensor<12x3xi32>) -> tensor<1x3xi32>
    %86 = stablehlo.reshape %85 : (tensor<1x3xi32>) -> tensor<3xi32>
    %87 = stablehlo.slice %indices [1:2, 0:3] : (tensor<12x3xi32>) -> tensor<1x3xi32>
    %88 = stablehlo.reshape %87 : (tensor<1x3xi32>) -> tensor<3xi32>
    %c_11 = stablehlo.constant dense<0> : tensor<i32>
    %89 = stablehlo.broadcast_in_dim %c_11, dims = [] : (tensor<i32>) -> tensor<3xi32>
    %90 = stablehlo.compare LT, %88, %89, SIGNED : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi1>
    %c_12 = stablehlo.constant dense<12> : tensor<i32>
    %91 = stablehlo.broadcast_in_dim %c_12, dims = [] : (tensor<i32>) -> tensor<3xi32>
    %92 = stablehlo.add %88, %91 : tensor<3xi32>
    %93 = stablehlo.select %90, %92, %88 : tensor<3xi1>, tensor<3xi32>
    %c_13 = stablehlo.constant dense<4> : tensor<i32>
    %94 = stablehlo.broadcast_in_dim %c_13, dims = [] : (tensor<i32>) -> tensor<3xi32>
    %95 = stablehlo.convert %94 : tensor<3xi32>
    %96 = stablehlo.broadcast_in_dim %95, dims = [0] : (tensor<3xi32>) -> tensor<3x1xi32>
    %97 = stablehlo.broadcast_in_dim %93, dims = [0] : (tensor<3xi32>) -> tensor<3x1xi32>
    %98 = stablehlo.concatenate %96, %97, dim = 1 : (tensor<3x1xi32>, tensor<3x1xi32>) -> tensor<3x2xi32>
    %99 = "stablehlo.gather"(%arg0, %98) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0, 1], start_index_map = [0, 1], index_vector_dim = 1>, indices_are_sorted = false, slice_sizes = array<i64: 1, 1>}> : (tensor<12x12xf32>, tensor<3x2xi32>) -> tensor<3xf32>
    %c_14 = stablehlo.constant dense<0> : tensor<i32>
    %100 = stablehlo.broadcast_in_dim %c_14, dims = [] : (tensor<i32>) -> tensor<3xi32>
    %101 = stablehlo.compare LT, %86, %100, SIGNED : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi1>
    %c_15 = stablehlo.constant dense<12> : tensor<i32>
    %102 = stablehlo.broadcast_in_dim %c_15, dims = [] : (tensor<i32>) -> tensor<3xi32>
    %103 = stablehlo.add %86, %102 : tensor<3xi32>
    %104 = stablehlo.select %101, %103, %86 : tensor<3xi1>, tensor<3xi32>
    %105 = stablehlo.broadcast_in_dim %104, dims = [0] : (tensor<3xi32>) -> tensor<3x1xi32>
    %106 = "stablehlo.scatter"(%30#3, %105, %99) <{indices_are_sorted = false, scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>, unique_indices = false}> ({
    ^bb0(%arg1: tensor<f32>, %arg2: tensor<f32>):
      %147 = stablehlo.add %arg1, %arg2 : tensor<f32>
      stablehlo.return %147 : tensor<f32>
    }) : (tensor<12xf32>, tensor<3x1xi32>, tensor<3xf32>) -> tensor<12xf32>
    %107 = stablehlo.transpose %7, dims = [1, 0] : (tensor<12x12xf32>) -> tensor<12x12xf32>
    %108 = stablehlo.iota dim = 0 : tensor<12xf32>
    %109 = stablehlo.cosine %108 : tensor<12xf32>
    %110 = stablehlo.dot_general %14#2, %109, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %111 = stablehlo.iota dim = 0 : tensor<12xf32>
    %112 = stablehlo.cosine %111 : tensor<12xf32>
    %113 = stablehlo.dot_general %33, %112, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %114 = stablehlo.iota dim = 0 : tensor<7xf32>
    %115 = stablehlo.cosine %114 : tensor<7xf32>
    %116 = stablehlo.dot_general %66, %115, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<7xf32>, tensor<7xf32>) -> tensor<f32>
    %117 = stablehlo.iota dim = 0 : tensor<12xf32>
    %118 = stablehlo.cosine %117 : tensor<12xf32>
    %119 = stablehlo.dot_general %77, %118, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %120 = stablehlo.reshape %78 : (tensor<12x12xf32>) -> tensor<144xf32>
    %121 = stablehlo.iota dim = 0 : tensor<144xf32>
    %122 = stablehlo.cosine %121 : tensor<144xf32>
    %123 = stablehlo.dot_general %120, %122, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<144xf32>, tensor<144xf32>) -> tensor<f32>
    %124 = stablehlo.iota dim = 0 : tensor<12xf32>
    %125 = stablehlo.cosine %124 : tensor<12xf32>
    %126 = stablehlo.dot_general %79, %125, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %127 = stablehlo.iota dim = 0 : tensor<12xf32>
    %128 = stablehlo.cosine %127 : tensor<12xf32>
    %129 = stablehlo.dot_general %84, %128, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %130 = stablehlo.iota dim = 0 : tensor<12xf32>
    %131 = stablehlo.cosine %130 : tensor<12xf32>
    %132 = stablehlo.dot_general %106, %131, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %133 = stablehlo.reshape %107 : (tensor<12x12xf32>) -> tensor<144xf32>
    %134 = stablehlo.iota dim = 0 : tensor<144xf32>
    %135 = stablehlo.cosine %134 : tensor<144xf32>
    %136 = stablehlo.dot_general %133, %135, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<144xf32>, tensor<144xf32>) -> tensor<f32>
    %137 = stablehlo.broadcast_in_dim %110, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %138 = stablehlo.broadcast_in_dim %113, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %139 = stablehlo.broadcast_in_dim %116, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %140 = stablehlo.broadcast_in_dim %119, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %141 = stablehlo.broadcast_in_dim %123, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %142 = stablehlo.broadcast_in_dim %126, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %143 = stablehlo.broadcast_in_dim %129, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %144 = stablehlo.broadcast_in_dim %132, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %145 = stablehlo.broadcast_in_dim %136, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %146 = stablehlo.concatenate %137, %138, %139, %140, %141, %142, %143, %144, %145, dim = 0 : (tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<9xf32>
    return %146 : tensor<9xf32>
  }
  func.func private @relu(%arg0: tensor<12x12xf32>) -> tensor<12x12xf32> {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %0 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<12x12xf32>
    %1 = stablehlo.maximum %arg0, %0 : tensor<12x12xf32>
    return %1 : tensor<12x12xf32>
  }
  func.func private @dynamic_index_in_dim(%arg0: tensor<12x12xf32>, %arg1: tensor<i32>) -> tensor<12xf32> {
    %c = stablehlo.constant dense<0> : tensor<i32>
    %0 = stablehlo.dynamic_slice %arg0, %arg1, %c, sizes = [1, 12] : (tensor<12x12xf32>, tensor<i32>, tensor<i32>) -> tensor<1x12xf32>
    %1 = stablehlo.reshape %0 : (tensor<1x12xf32>) -> tensor<12xf32>
    return %1 : tensor<12xf32>
  }
  func.func private @dynamic_update_index_in_dim(%arg0: tensor<12xf32>, %arg1: tensor<f32>, %arg2: tensor<i32>) -> tensor<12xf32> {
    %0 = stablehlo.broadcast_in_dim %arg1, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1 = stablehlo.dynamic_update_slice %arg0, %0, %arg2 : (tensor<12xf32>, tensor<1xf32>, tensor<i32>) -> tensor<12xf32>
    return %1 : tensor<12xf32>
  }
  func.func private @sort(%arg0: tensor<12xf32>) -> tensor<12xf32> {
    %0 = "stablehlo.sort"(%arg0) <{dimension = 0 : i64, is_stable = true}> ({
    ^bb0(%arg1: tensor<f32>, %arg2: tensor<f32>):
      %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
      %1 = stablehlo.compare EQ, %arg1, %cst, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
      %2 = stablehlo.select %1, %cst_0, %arg1 : tensor<i1>, tensor<f32>
      %3 = stablehlo.compare NE, %arg1, %arg1, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %cst_1 = stablehlo.constant dense<0x7FC00000> : tensor<f32>
      %4 = stablehlo.select %3, %cst_1, %2 : tensor<i1>, tensor<f32>
      %cst_2 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
      %5 = stablehlo.compare EQ, %arg2, %cst_2, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %cst_3 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
      %6 = stablehlo.select %5, %cst_3, %arg2 : tensor<i1>, tensor<f32>
      %7 = stablehlo.compare NE, %arg2, %arg2, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %cst_4 = stablehlo.constant dense<0x7FC00000> : tensor<f32>
      %8 = stablehlo.select %7, %cst_4, %6 : tensor<i1>, tensor<f32>
      %9 = stablehlo.compare LT, %4, %8, TOTALORDER : (tensor<f32>, tensor<f32>) -> tensor<i1>
      stablehlo.return %9 : tensor<i1>
    }) : (tensor<12xf32>) -> tensor<12xf32>
    return %0 : tensor<12xf32>
  }
  func.func private @fft(%arg0: tensor<12xf32>) -> tensor<7xcomplex<f32>> {
    %0 = stablehlo.fft %arg0, type = RFFT, length = [12] : (tensor<12xf32>) -> tensor<7xcomplex<f32>>
    return %0 : tensor<7xcomplex<f32>>
  }
  func.func private @solve(%arg0: tensor<12x12xf32>, %arg1: tensor<12xf32>) -> tensor<12xf32> {
    %0:3 = stablehlo.custom_call @lapack_sgetrf_ffi(%arg0) {backend_config = "", mhlo.backend_config = {}, mhlo.frontend_attributes = {num_batch_dims = "0"}, operand_layouts = [dense<[0, 1]> : tensor<2xindex>], output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [0], operand_index = 0, operand_tuple_indices = []>], result_layouts = [dense<[0, 1]> : tensor<2xindex>, dense<0> : tensor<1xindex>, dense<> : tensor<0xindex>], sdy.sharding_rule = #sdy.op_sharding_rule<([i, j])->([k, l], [m], []) {i=12, j=12, k=12, l=12, m=12}, custom>} : (tensor<12x12xf32>) -> (tensor<12x12xf32>, tensor<12xi32>, tensor<i32>)
    %c = stablehlo.constant dense<1> : tensor<i32>
    %1 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %2 = stablehlo.subtract %0#1, %1 : tensor<12xi32>
    %c_0 = stablehlo.constant dense<0> : tensor<i32>
    %3 = stablehlo.broadcast_in_dim %c_0, dims = [] : (tensor<i32>) -> tensor<i32>
    %4 = stablehlo.compare GE, %0#2, %3, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %5 = stablehlo.broadcast_in_dim %4, dims = [] : (tensor<i1>) -> tensor<1x1xi1>
    %cst = stablehlo.constant dense<0x7FC00000> : tensor<f32>
    %6 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<12x12xf32>
    %7 = stablehlo.broadcast_in_dim %5, dims = [0, 1] : (tensor<1x1xi1>) -> tensor<12x12xi1>
    %8 = stablehlo.select %7, %0#0, %6 : tensor<12x12xi1>, tensor<12x12xf32>
    %9 = stablehlo.iota dim = 0 : tensor<12xi32>
    %c_1 = stablehlo.constant dense<0> : tensor<i32>
    %c_2 = stablehlo.constant dense<0> : tensor<i32>
    %10:4 = stablehlo.while(%iterArg = %2, %iterArg_3 = %c_2, %iterArg_4 = %c_1, %iterArg_5 = %9) : tensor<12xi32>, tensor<i32>, tensor<i32>, tensor<12xi32>
    cond {
      %c_6 = stablehlo.constant dense<12> : tensor<i32>
      %12 = stablehlo.compare LT, %iterArg_3, %c_6, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %12 : tensor<i1>
    } do {
      %c_6 = stablehlo.constant dense<1> : tensor<i32>
      %12 = stablehlo.add %iterArg_4, %c_6 : tensor<i32>
      %c_7 = stablehlo.constant dense<0> : tensor<i32>
      %13 = stablehlo.compare LT, %iterArg_4, %c_7, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      %14 = stablehlo.convert %iterArg_4 : tensor<i32>
      %c_8 = stablehlo.constant dense<12> : tensor<i32>
      %15 = stablehlo.add %14, %c_8 : tensor<i32>
      %16 = stablehlo.select %13, %15, %iterArg_4 : tensor<i1>, tensor<i32>
      %17 = stablehlo.dynamic_slice %iterArg, %16, sizes = [1] : (tensor<12xi32>, tensor<i32>) -> tensor<1xi32>
      %18 = stablehlo.reshape %17 : (tensor<1xi32>) -> tensor<i32>
      %c_9 = stablehlo.constant dense<0> : tensor<i32>
      %19 = stablehlo.compare LT, %iterArg_4, %c_9, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      %20 = stablehlo.convert %iterArg_4 : tensor<i32>
      %c_10 = stablehlo.constant dense<12> : tensor<i32>
      %21 = stablehlo.add %20, %c_10 : tensor<i32>
      %22 = stablehlo.select %19, %21, %iterArg_4 : tensor<i1>, tensor<i32>
      %23 = stablehlo.dynamic_slice %iterArg_5, %22, sizes = [1] : (tensor<12xi32>, tensor<i32>) -> tensor<1xi32>
      %24 = stablehlo.reshape %23 : (tensor<1xi32>) -> tensor<i32>
      %c_11 = stablehlo.constant dense<0> : tensor<i32>
      %25 = stablehlo.compare LT, %18, %c_11, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      %c_12 = stablehlo.constant dense<12> : tensor<i32>
      %26 = stablehlo.add %18, %c_12 : tensor<i32>
      %27 = stablehlo.select %25, %26, %18 : tensor<i1>, tensor<i32>
      %28 = stablehlo.dynamic_slice %iterArg_5, %27, sizes = [1] : (tensor<12xi32>, tensor<i32>) -> tensor<1xi32>
      %29 = stablehlo.reshape %28 : (tensor<1xi32>) -> tensor<i32>
      %c_13 = stablehlo.constant dense<0> : tensor<i32>
      %30 = stablehlo.compare LT, %iterArg_4, %c_13, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      %c_14 = stablehlo.constant dense<12> : tensor<i32>
      %31 = stablehlo.add %iterArg_4, %c_14 : tensor<i32>
      %32 = stablehlo.select %30, %31, %iterArg_4 : tensor<i1>, tensor<i32>
      %33 = stablehlo.convert %32 : tensor<i32>
      %34 = stablehlo.broadcast_in_dim %33, dims = [] : (tensor<i32>) -> tensor<1xi32>
      %35 = "stablehlo.scatter"(%iterArg_5, %34, %29) <{indices_are_sorted = true, scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0]>, unique_indices = true}> ({
      ^bb0(%arg2: tensor<i32>, %arg3: tensor<i32>):
        stablehlo.return %arg3 : tensor<i32>
      }) : (tensor<12xi32>, tensor<1xi32>, tensor<i32>) -> tensor<12xi32>
      %c_15 = stablehlo.constant dense<0> : tensor<i32>
      %36 = stablehlo.compare LT, %18, %c_15, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      %c_16 = stablehlo.constant dense<12> : tensor<i32>
      %37 = stablehlo.add %18, %c_16 : tensor<i32>
      %38 = stablehlo.select %36, %37, %18 : tensor<i1>, tensor<i32>
      %39 = stablehlo.broadcast_in_dim %38, dims = [] : (tensor<i32>) -> tensor<1xi32>
      %40 = "stablehlo.scatter"(%35, %39, %24) <{indices_are_sorted = true, scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0]>, unique_indices = true}> ({
      ^bb0(%arg2: tensor<i32>, %arg3: tensor<i32>):
        stablehlo.return %arg3 : tensor<i32>
      }) : (tensor<12xi32>, tensor<1xi32>, tensor<i32>) -> tensor<12xi32>
      %c_17 = stablehlo.constant dense<1> : tensor<i32>
      %41 = stablehlo.add %iterArg_3, %c_17 : tensor<i32>
      stablehlo.return %iterArg, %41, %12, %40 : tensor<12xi32>, tensor<i32>, tensor<i32>, tensor<12xi32>
    }
    %11 = call @_lu_solve(%8, %10#3, %arg1) : (tensor<12x12xf32>, tensor<12xi32>, tensor<12xf32>) -> tensor<12xf32>
    return %11 : tensor<12xf32>
  }
  func.func private @_lu_solve(%arg0: tensor<12x12xf32>, %arg1: tensor<12xi32>, %arg2: tensor<12xf32>) -> tensor<12xf32> {
    %0 = stablehlo.broadcast_in_dim %arg2, dims = [0] : (tensor<12xf32>) -> tensor<12x1xf32>
    %c = stablehlo.constant dense<0> : tensor<i32>
    %1 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %2 = stablehlo.compare LT, %arg1, %1, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %c_0 = stablehlo.constant dense<12> : tensor<i32>
    %3 = stablehlo.broadcast_in_dim %c_0, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %4 = stablehlo.add %arg1, %3 : tensor<12xi32>
    %5 = stablehlo.select %2, %4, %arg1 : tensor<12xi1>, tensor<12xi32>
    %6 = stablehlo.broadcast_in_dim %5, dims = [0] : (tensor<12xi32>) -> tensor<12x1xi32>
    %7 = "stablehlo.gather"(%0, %6) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, indices_are_sorted = false, slice_sizes = array<i64: 1, 1>}> : (tensor<12x1xf32>, tensor<12x1xi32>) -> tensor<12x1xf32>
    %8 = stablehlo.custom_call @lapack_strsm_ffi(%arg0, %7) {backend_config = "", mhlo.backend_config = {diag = 85 : ui8, side = 76 : ui8, trans_x = 78 : ui8, uplo = 76 : ui8}, mhlo.frontend_attributes = {num_batch_dims = "0"}, operand_layouts = [dense<[0, 1]> : tensor<2xindex>, dense<[0, 1]> : tensor<2xindex>], output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [], operand_index = 1, operand_tuple_indices = []>], result_layouts = [dense<[0, 1]> : tensor<2xindex>], sdy.sharding_rule = #sdy.op_sharding_rule<([i, j], [k, l])->([m, n]) {i=12, j=12, k=12, l=1, m=12, n=1}, custom>} : (tensor<12x12xf32>, tensor<12x1xf32>) -> tensor<12x1xf32>
    %9 = stablehlo.custom_call @lapack_strsm_ffi(%arg0, %8) {backend_config = "", mhlo.backend_config = {diag = 78 : ui8, side = 76 : ui8, trans_x = 78 : ui8, uplo = 85 : ui8}, mhlo.frontend_attributes = {num_batch_dims = "0"}, operand_layouts = [dense<[0, 1]> : tensor<2xindex>, dense<[0, 1]> : tensor<2xindex>], output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [], operand_index = 1, operand_tuple_indices = []>], result_layouts = [dense<[0, 1]> : tensor<2xindex>], sdy.sharding_rule = #sdy.op_sharding_rule<([i, j], [k, l])->([m, n]) {i=12, j=12, k=12, l=1, m=12, n=1}, custom>} : (tensor<12x12xf32>, tensor<12x1xf32>) -> tensor<12x1xf32>
    %10 = stablehlo.reshape %9 : (tensor<12x1xf32>) -> tensor<12xf32>
    return %10 : tensor<12xf32>
  }
  func.func private @cholesky(%arg0: tensor<12x12xf32>) -> tensor<12x12xf32> {
    %0 = stablehlo.transpose %arg0, dims = [1, 0] : (tensor<12x12xf32>) -> tensor<12x12xf32>
    %1 = stablehlo.add %arg0, %0 : tensor<12x12xf32>
    %cst = stablehlo.constant dense<2.000000e+00> : tensor<f32>
    %2 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<12x12xf32>
    %3 = stablehlo.divide %1, %2 : tensor<12x12xf32>
    %4:2 = stablehlo.custom_call @lapack_spotrf_ffi(%3) {backend_config = "", mhlo.backend_config = {uplo = 76 : ui8}, mhlo.frontend_attributes = {num_batch_dims = "0"}, operand_layouts = [dense<[0, 1]> : tensor<2xindex>], output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [0], operand_index = 0, operand_tuple_indices = []>], result_layouts = [dense<[0, 1]> : tensor<2xindex>, dense<> : tensor<0xindex>], sdy.sharding_rule = #sdy.op_sharding_rule<([i, j])->([k, l], []) {i=12, j=12, k=12, l=12}, custom>} : (tensor<12x12xf32>) -> (tensor<12x12xf32>, tensor<i32>)
    %c = stablehlo.constant dense<0> : tensor<i32>
    %5 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i32>) -> tensor<i32>
    %6 = stablehlo.compare EQ, %4#1, %5, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %7 = stablehlo.broadcast_in_dim %6, dims = [] : (tensor<i1>) -> tensor<1x1xi1>
    %cst_0 = stablehlo.constant dense<0x7FC00000> : tensor<f32>
    %8 = stablehlo.broadcast_in_dim %cst_0, dims = [] : (tensor<f32>) -> tensor<12x12xf32>
    %9 = stablehlo.broadcast_in_dim %7, dims = [0, 1] : (tensor<1x1xi1>) -> tensor<12x12xi1>
    %10 = stablehlo.select %9, %4#0, %8 : tensor<12x12xi1>, tensor<12x12xf32>
    %11 = stablehlo.iota dim = 0 : tensor<12x12xi32>
    %c_1 = stablehlo.constant dense<0> : tensor<i32>
    %12 = stablehlo.broadcast_in_dim %c_1, dims = [] : (tensor<i32>) -> tensor<12x12xi32>
    %13 = stablehlo.add %11, %12 : tensor<12x12xi32>
    %14 = stablehlo.iota dim = 1 : tensor<12x12xi32>
    %15 = stablehlo.compare GE, %13, %14, SIGNED : (tensor<12x12xi32>, tensor<12x12xi32>) -> tensor<12x12xi1>
    %cst_2 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %16 = stablehlo.broadcast_in_dim %cst_2, dims = [] : (tensor<f32>) -> tensor<12x12xf32>
    %17 = stablehlo.select %15, %10, %16 : tensor<12x12xi1>, tensor<12x12xf32>
    return %17 : tensor<12x12xf32>
  }
  func.func private @eigvalsh(%arg0: tensor<12x12xf32>) -> tensor<12xf32> {
    %0 = call @eigh(%arg0) : (tensor<12x12xf32>) -> tensor<12xf32>
    return %0 : tensor<12xf32>
  }
  func.func private @eigh(%arg0: tensor<12x12xf32>) -> tensor<12xf32> {
    %0 = stablehlo.transpose %arg0, dims = [1, 0] : (tensor<12x12xf32>) -> tensor<12x12xf32>
    %1 = stablehlo.add %arg0, %0 : tensor<12x12xf32>
    %cst = stablehlo.constant dense<2.000000e+00> : tensor<f32>
    %2 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<12x12xf32>
    %3 = stablehlo.divide %1, %2 : tensor<12x12xf32>
    %4:3 = stablehlo.custom_call @lapack_ssyevd_ffi(%3) {backend_config = "", mhlo.backend_config = {mode = 86 : ui8, uplo = 76 : ui8}, mhlo.frontend_attributes = {num_batch_dims = "0"}, operand_layouts = [dense<[0, 1]> : tensor<2xindex>], output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [0], operand_index = 0, operand_tuple_indices = []>], result_layouts = [dense<[0, 1]> : tensor<2xindex>, dense<0> : tensor<1xindex>, dense<> : tensor<0xindex>], sdy.sharding_rule = #sdy.op_sharding_rule<([i, j])->([k, l], [m], []) {i=12, j=12, k=12, l=12, m=12}, custom>} : (tensor<12x12xf32>) -> (tensor<12x12xf32>, tensor<12xf32>, tensor<i32>)
    %c = stablehlo.constant dense<0> : tensor<i32>
    %5 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i32>) -> tensor<i32>
    %6 = stablehlo.compare EQ, %4#2, %5, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %7 = stablehlo.broadcast_in_dim %6, dims = [] : (tensor<i1>) -> tensor<1x1xi1>
    %cst_0 = stablehlo.constant dense<0x7FC00000> : tensor<f32>
    %8 = stablehlo.broadcast_in_dim %cst_0, dims = [] : (tensor<f32>) -> tensor<12x12xf32>
    %9 = stablehlo.broadcast_in_dim %7, dims = [0, 1] : (tensor<1x1xi1>) -> tensor<12x12xi1>
    %10 = stablehlo.select %9, %4#0, %8 : tensor<12x12xi1>, tensor<12x12xf32>
    %11 = stablehlo.broadcast_in_dim %6, dims = [] : (tensor<i1>) -> tensor<1xi1>
    %cst_1 = stablehlo.constant dense<0x7FC00000> : tensor<f32>
    %12 = stablehlo.broadcast_in_dim %cst_1, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %13 = stablehlo.broadcast_in_dim %11, dims = [0] : (tensor<1xi1>) -> tensor<12xi1>
    %14 = stablehlo.select %13, %4#1, %12 : tensor<12xi1>, tensor<12xf32>
    return %14 : tensor<12xf32>
  }
}
