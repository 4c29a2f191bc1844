module @jit_tour attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func private @tour(%arg0: tensor<12x12xf32>) -> (tensor<93xf32> {jax.result_info = "result"}) {
    %cst = stablehlo.constant dense<"0x00000000A56A573FCFBD41BF3101D33E116893BE388707BE38E57DBF222974BFD4866B3F574021BF2EA101BF5BB27F3F2F67FBBEAA1C1ABF0B85703FB31A6EBF19CC7FBF9C42D9BCA3E1CEBEC10B8F3EDAD559BF88686C3FA425463EAABC6F3FCDCD62BF9C3D343E517507BF0989193EDE317CBFEFC24FBF09707F3F77A0A4BE935622BE78D1673FD6E0D8BDE39960BE9CE47E3F478E2BBFA1D067BF067EE73E111D4DBFA4497BBE67FF7FBFD9307C3F06D8333F2572783FD2967DBFF977E3BE21C06FBFC4BB3B3FC26E26BF9E2172BE26504A3FEFFACE3E75F9103FAE5AB13EF90E233F8B1B0F3F770E1A3F4CB1EB3DDE2F86BE1B067A3FE24D77BF578F6BBF753A18BFE90FDB3E20C87B3F11C4A83E64D2D2BEC11A7FBF2E0C46BFC46F733FD028BA3E2CD1413F75744FBEA6F07F3FB2C67B3F0F3D3ABF081F743F9C7A793FCD620BBF80097A3F9D43563FC725FB3E7A138CBCB3951DBF3E21233F2B0E49BF8113D43C12695DBF96C4533FC3A671BECFAC053FF1D746BE1CAE763F98DF363F67917DBFE43C8F3D594C1ABE940A32BF7D799CBE7A017CBEF7F450BFE783213E320AF73EBFCF69BF72DF7E3FBC4D5C3FBC632B3FD0FFF6BE3FE57CBFBA28A4BE41A8BD3EA2FF7F3FCCFD313F2DBC64BFA5B107BFEFE061BFC2ECE33E2EA676BFDF695FBFCE866C3F500143BFC1254ABFE37D5D3F596375BF80CF7FBFE495813D21580FBFD868853CAD037BBFACAD7F3F462C2A3FED39773FF56B79BFEBF414BF49F27DBFC708673F182BA8BE37A2503EF0C2C53E56A6573F069B733F0BC7BABE"> : tensor<12x12xf32>
    %cst_0 = stablehlo.constant dense<[[0.000000e+00, 8.414710e-01, -0.756802499], [-0.491021603, -0.601999879, 0.939530074], [-0.88595277, 0.176016271, -0.529133856]]> : tensor<3x3xf32>
    %0 = stablehlo.broadcast_in_dim %cst_0, dims = [2, 3] : (tensor<3x3xf32>) -> tensor<1x1x3x3xf32>
    %1 = stablehlo.dot_general %arg0, %cst, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12x12xf32>, tensor<12x12xf32>) -> tensor<12x12xf32>
    %cst_1 = stablehlo.constant dense<2.000000e+00> : tensor<f32>
    %2 = stablehlo.broadcast_in_dim %cst_1, dims = [] : (tensor<f32>) -> tensor<12x12xf32>
    %3 = stablehlo.multiply %1, %2 : tensor<12x12xf32>
    %4 = stablehlo.slice %arg0 [0:1, 0:12] : (tensor<12x12xf32>) -> tensor<1x12xf32>
    %5 = stablehlo.reshape %4 : (tensor<1x12xf32>) -> tensor<12xf32>
    %6 = stablehlo.broadcast_in_dim %5, dims = [1] : (tensor<12xf32>) -> tensor<1x12xf32>
    %7 = stablehlo.broadcast_in_dim %6, dims = [0, 1] : (tensor<1x12xf32>) -> tensor<12x12xf32>
    %8 = stablehlo.add %3, %7 : tensor<12x12xf32>
    %9 = call @relu(%8) : (tensor<12x12xf32>) -> tensor<12x12xf32>
    %10 = stablehlo.broadcast_in_dim %9, dims = [2, 3] : (tensor<12x12xf32>) -> tensor<1x1x12x12xf32>
    %11 = stablehlo.convolution(%10, %0) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {stride = [1, 1], pad = [[1, 1], [1, 1]], lhs_dilate = [1, 1], rhs_dilate = [1, 1], reverse = [false, false]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64, precision_config = [#stablehlo<precision DEFAULT>, #stablehlo<precision DEFAULT>]} : (tensor<1x1x12x12xf32>, tensor<1x1x3x3xf32>) -> tensor<1x1x12x12xf32>
    %12 = stablehlo.reshape %11 : (tensor<1x1x12x12xf32>) -> tensor<12x12xf32>
    %values, %indices = chlo.top_k(%12, k = 3) : tensor<12x12xf32> -> (tensor<12x3xf32>, tensor<12x3xi32>)
    %13 = stablehlo.slice %indices [0:12, 0:1] : (tensor<12x3xi32>) -> tensor<12x1xi32>
    %14 = stablehlo.reshape %13 : (tensor<12x1xi32>) -> tensor<12xi32>
    %15 = stablehlo.slice %values [0:12, 1:2] : (tensor<12x3xf32>) -> tensor<12x1xf32>
    %16 = stablehlo.reshape %15 : (tensor<12x1xf32>) -> tensor<12xf32>
    %17 = stablehlo.slice %values [0:12, 2:3] : (tensor<12x3xf32>) -> tensor<12x1xf32>
    %18 = stablehlo.reshape %17 : (tensor<12x1xf32>) -> tensor<12xf32>
    %19:3 = "stablehlo.sort"(%14, %16, %18) <{dimension = 0 : i64, is_stable = true}> ({
    ^bb0(%arg1: tensor<i32>, %arg2: tensor<i32>, %arg3: tensor<f32>, %arg4: tensor<f32>, %arg5: tensor<f32>, %arg6: tensor<f32>):
      %cst_220 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
      %1152 = stablehlo.compare EQ, %arg3, %cst_220, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %cst_221 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
      %1153 = stablehlo.select %1152, %cst_221, %arg3 : tensor<i1>, tensor<f32>
      %1154 = stablehlo.compare NE, %arg3, %arg3, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %cst_222 = stablehlo.constant dense<0x7FC00000> : tensor<f32>
      %1155 = stablehlo.select %1154, %cst_222, %1153 : tensor<i1>, tensor<f32>
      %cst_223 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
      %1156 = stablehlo.compare EQ, %arg4, %cst_223, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %cst_224 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
      %1157 = stablehlo.select %1156, %cst_224, %arg4 : tensor<i1>, tensor<f32>
      %1158 = stablehlo.compare NE, %arg4, %arg4, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %cst_225 = stablehlo.constant dense<0x7FC00000> : tensor<f32>
      %1159 = stablehlo.select %1158, %cst_225, %1157 : tensor<i1>, tensor<f32>
      %1160 = stablehlo.compare LT, %1155, %1159, TOTALORDER : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %1161 = stablehlo.compare LT, %arg1, %arg2, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      %1162 = stablehlo.compare EQ, %arg1, %arg2, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      %1163 = stablehlo.and %1162, %1160 : tensor<i1>
      %1164 = stablehlo.or %1161, %1163 : tensor<i1>
      stablehlo.return %1164 : tensor<i1>
    }) : (tensor<12xi32>, tensor<12xf32>, tensor<12xf32>) -> (tensor<12xi32>, tensor<12xf32>, tensor<12xf32>)
    %20 = stablehlo.slice %9 [0:1, 0:12] : (tensor<12x12xf32>) -> tensor<1x12xf32>
    %21 = stablehlo.reshape %20 : (tensor<1x12xf32>) -> tensor<12xf32>
    %22 = stablehlo.while(%iterArg = %21) : tensor<12xf32>
    cond {
      %cst_220 = stablehlo.constant dense<0xFF800000> : tensor<f32>
      %1152 = stablehlo.reduce(%iterArg init: %cst_220) applies stablehlo.maximum across dimensions = [0] : (tensor<12xf32>, tensor<f32>) -> tensor<f32>
      %cst_221 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
      %1153 = stablehlo.compare GT, %1152, %cst_221, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      stablehlo.return %1153 : tensor<i1>
    } do {
      %cst_220 = stablehlo.constant dense<2.000000e+00> : tensor<f32>
      %1152 = stablehlo.broadcast_in_dim %cst_220, dims = [] : (tensor<f32>) -> tensor<12xf32>
      %1153 = stablehlo.divide %iterArg, %1152 : tensor<12xf32>
      stablehlo.return %1153 : tensor<12xf32>
    }
    %23 = stablehlo.slice %arg0 [0:1, 0:12] : (tensor<12x12xf32>) -> tensor<1x12xf32>
    %24 = stablehlo.reshape %23 : (tensor<1x12xf32>) -> tensor<12xf32>
    %cst_2 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %25 = stablehlo.broadcast_in_dim %cst_2, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %c = stablehlo.constant dense<0> : tensor<i64>
    %26:4 = stablehlo.while(%iterArg = %arg0, %iterArg_220 = %c, %iterArg_221 = %24, %iterArg_222 = %25) : tensor<12x12xf32>, tensor<i64>, tensor<12xf32>, tensor<12xf32>
    cond {
      %c_223 = stablehlo.constant dense<12> : tensor<i64>
      %1152 = stablehlo.compare LT, %iterArg_220, %c_223, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
      stablehlo.return %1152 : tensor<i1>
    } do {
      %1152 = func.call @dynamic_index_in_dim(%iterArg, %iterArg_220) : (tensor<12x12xf32>, tensor<i64>) -> tensor<12xf32>
      %1153 = stablehlo.add %iterArg_221, %1152 : tensor<12xf32>
      %1154 = stablehlo.tanh %1153 : tensor<12xf32>
      %cst_223 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
      %1155 = stablehlo.reduce(%iterArg_221 init: %cst_223) applies stablehlo.add across dimensions = [0] : (tensor<12xf32>, tensor<f32>) -> tensor<f32>
      %1156 = func.call @dynamic_update_index_in_dim(%iterArg_222, %1155, %iterArg_220) : (tensor<12xf32>, tensor<f32>, tensor<i64>) -> tensor<12xf32>
      %c_224 = stablehlo.constant dense<1> : tensor<i64>
      %1157 = stablehlo.add %iterArg_220, %c_224 : tensor<i64>
      stablehlo.return %iterArg, %1157, %1154, %1156 : tensor<12x12xf32>, tensor<i64>, tensor<12xf32>, tensor<12xf32>
    }
    %27 = stablehlo.reshape %arg0 : (tensor<12x12xf32>) -> tensor<1x12x1x12xf32>
    %28 = stablehlo.broadcast_in_dim %27, dims = [0, 1, 2, 3] : (tensor<1x12x1x12xf32>) -> tensor<8x12x16x12xf32>
    %29 = stablehlo.reshape %28 : (tensor<8x12x16x12xf32>) -> tensor<96x192xf32>
    %30 = stablehlo.optimization_barrier %29 : tensor<96x192xf32>
    %31 = stablehlo.slice %arg0 [2:3, 0:12] : (tensor<12x12xf32>) -> tensor<1x12xf32>
    %32 = stablehlo.reshape %31 : (tensor<1x12xf32>) -> tensor<12xf32>
    %33 = call @fft(%32) : (tensor<12xf32>) -> tensor<7xcomplex<f32>>
    %34 = stablehlo.slice %arg0 [1:2, 0:12] : (tensor<12x12xf32>) -> tensor<1x12xf32>
    %35 = stablehlo.reshape %34 : (tensor<1x12xf32>) -> tensor<12xf32>
    %36 = call @sort(%35) : (tensor<12xf32>) -> tensor<12xf32>
    %cst_3 = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %37 = stablehlo.reduce(%30 init: %cst_3) applies stablehlo.maximum across dimensions = [1] : (tensor<96x192xf32>, tensor<f32>) -> tensor<96xf32>
    %cst_4 = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %38 = stablehlo.broadcast_in_dim %cst_4, dims = [] : (tensor<f32>) -> tensor<96xf32>
    %39 = stablehlo.maximum %38, %37 : tensor<96xf32>
    %40 = stablehlo.broadcast_in_dim %39, dims = [0] : (tensor<96xf32>) -> tensor<96x1xf32>
    %41 = stablehlo.broadcast_in_dim %40, dims = [0, 1] : (tensor<96x1xf32>) -> tensor<96x192xf32>
    %42 = stablehlo.subtract %30, %41 : tensor<96x192xf32>
    %43 = stablehlo.exponential %42 : tensor<96x192xf32>
    %cst_5 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %44 = stablehlo.reduce(%43 init: %cst_5) applies stablehlo.add across dimensions = [1] : (tensor<96x192xf32>, tensor<f32>) -> tensor<96xf32>
    %45 = stablehlo.broadcast_in_dim %44, dims = [0] : (tensor<96xf32>) -> tensor<96x1xf32>
    %46 = stablehlo.broadcast_in_dim %45, dims = [0, 1] : (tensor<96x1xf32>) -> tensor<96x192xf32>
    %47 = stablehlo.divide %43, %46 : tensor<96x192xf32>
    %cst_6 = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %48 = stablehlo.reduce(%47 init: %cst_6) applies stablehlo.maximum across dimensions = [0] : (tensor<96x192xf32>, tensor<f32>) -> tensor<192xf32>
    %49 = call @fft_0(%33) : (tensor<7xcomplex<f32>>) -> tensor<7xcomplex<f32>>
    %50 = stablehlo.multiply %49, %49 : tensor<7xcomplex<f32>>
    %51 = call @fft_1(%50) : (tensor<7xcomplex<f32>>) -> tensor<7xcomplex<f32>>
    %52 = stablehlo.real %51 : (tensor<7xcomplex<f32>>) -> tensor<7xf32>
    %53 = stablehlo.imag %51 : (tensor<7xcomplex<f32>>) -> tensor<7xf32>
    %54 = stablehlo.abs %52 : tensor<7xf32>
    %55 = stablehlo.abs %53 : tensor<7xf32>
    %56 = stablehlo.maximum %54, %55 : tensor<7xf32>
    %cst_7 = stablehlo.constant dense<9.22337203E+18> : tensor<f32>
    %57 = stablehlo.broadcast_in_dim %cst_7, dims = [] : (tensor<f32>) -> tensor<7xf32>
    %58 = stablehlo.compare GE, %56, %57, FLOAT : (tensor<7xf32>, tensor<7xf32>) -> tensor<7xi1>
    %cst_8 = stablehlo.constant dense<2.44140625E-4> : tensor<f32>
    %59 = stablehlo.broadcast_in_dim %cst_8, dims = [] : (tensor<f32>) -> tensor<7xf32>
    %60 = stablehlo.compare LE, %56, %59, FLOAT : (tensor<7xf32>, tensor<7xf32>) -> tensor<7xi1>
    %cst_9 = stablehlo.constant dense<2.64697796E-23> : tensor<f32>
    %61 = stablehlo.broadcast_in_dim %cst_9, dims = [] : (tensor<f32>) -> tensor<7xf32>
    %cst_10 = stablehlo.constant dense<3.77789319E+22> : tensor<f32>
    %62 = stablehlo.broadcast_in_dim %cst_10, dims = [] : (tensor<f32>) -> tensor<7xf32>
    %cst_11 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %63 = stablehlo.broadcast_in_dim %cst_11, dims = [] : (tensor<f32>) -> tensor<7xf32>
    %64 = stablehlo.select %60, %61, %63 : tensor<7xi1>, tensor<7xf32>
    %65 = stablehlo.select %58, %62, %64 : tensor<7xi1>, tensor<7xf32>
    %66 = stablehlo.select %60, %62, %63 : tensor<7xi1>, tensor<7xf32>
    %67 = stablehlo.select %58, %61, %66 : tensor<7xi1>, tensor<7xf32>
    %68 = stablehlo.multiply %52, %67 : tensor<7xf32>
    %69 = stablehlo.multiply %53, %67 : tensor<7xf32>
    %70 = chlo.square %68 : tensor<7xf32> -> tensor<7xf32>
    %71 = chlo.square %69 : tensor<7xf32> -> tensor<7xf32>
    %72 = stablehlo.add %70, %71 : tensor<7xf32>
    %73 = stablehlo.sqrt %72 : tensor<7xf32>
    %74 = stablehlo.multiply %73, %65 : tensor<7xf32>
    %75 = stablehlo.divide %68, %73 : tensor<7xf32>
    %76 = stablehlo.divide %69, %73 : tensor<7xf32>
    %cst_12 = stablehlo.constant dense<0x7F800000> : tensor<f32>
    %77 = stablehlo.broadcast_in_dim %cst_12, dims = [] : (tensor<f32>) -> tensor<7xf32>
    %78 = stablehlo.compare EQ, %54, %77, FLOAT : (tensor<7xf32>, tensor<7xf32>) -> tensor<7xi1>
    %79 = stablehlo.compare EQ, %55, %77, FLOAT : (tensor<7xf32>, tensor<7xf32>) -> tensor<7xi1>
    %80 = stablehlo.or %78, %79 : tensor<7xi1>
    %81 = stablehlo.select %80, %77, %74 : tensor<7xi1>, tensor<7xf32>
    %82 = stablehlo.compare LT, %55, %77, FLOAT : (tensor<7xf32>, tensor<7xf32>) -> tensor<7xi1>
    %83 = stablehlo.and %78, %82 : tensor<7xi1>
    %84 = stablehlo.sign %68 : tensor<7xf32>
    %85 = stablehlo.select %83, %84, %75 : tensor<7xi1>, tensor<7xf32>
    %86 = stablehlo.compare LT, %54, %77, FLOAT : (tensor<7xf32>, tensor<7xf32>) -> tensor<7xi1>
    %87 = stablehlo.and %79, %86 : tensor<7xi1>
    %88 = stablehlo.sign %69 : tensor<7xf32>
    %89 = stablehlo.select %87, %88, %76 : tensor<7xi1>, tensor<7xf32>
    %cst_13 = stablehlo.constant dense<1.000000e+02> : tensor<f32>
    %90 = stablehlo.broadcast_in_dim %cst_13, dims = [] : (tensor<f32>) -> tensor<7xf32>
    %91 = stablehlo.divide %81, %90 : tensor<7xf32>
    %92 = stablehlo.reverse %33, dims = [0] : tensor<7xcomplex<f32>>
    %93 = call @fft_2(%92) : (tensor<7xcomplex<f32>>) -> tensor<12xf32>
    %94 = stablehlo.slice %arg0 [0:1, 1:2] : (tensor<12x12xf32>) -> tensor<1x1xf32>
    %95 = stablehlo.reshape %94 : (tensor<1x1xf32>) -> tensor<f32>
    %cst_14 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %96 = stablehlo.compare GT, %95, %cst_14, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %97 = stablehlo.convert %96 : (tensor<i1>) -> tensor<i32>
    %98 = "stablehlo.case"(%97) ({
      %1152 = stablehlo.cosine %22 : tensor<12xf32>
      stablehlo.return %1152 : tensor<12xf32>
    }, {
      %1152 = stablehlo.exponential %22 : tensor<12xf32>
      stablehlo.return %1152 : tensor<12xf32>
    }) : (tensor<i32>) -> tensor<12xf32>
    %99 = stablehlo.slice %indices [0:1, 0:3] : (tensor<12x3xi32>) -> tensor<1x3xi32>
    %100 = stablehlo.reshape %99 : (tensor<1x3xi32>) -> tensor<3xi32>
    %101 = stablehlo.slice %indices [1:2, 0:3] : (tensor<12x3xi32>) -> tensor<1x3xi32>
    %102 = stablehlo.reshape %101 : (tensor<1x3xi32>) -> tensor<3xi32>
    %c_15 = stablehlo.constant dense<0> : tensor<i32>
    %103 = stablehlo.broadcast_in_dim %c_15, dims = [] : (tensor<i32>) -> tensor<3xi32>
    %104 = stablehlo.compare LT, %102, %103, SIGNED : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi1>
    %c_16 = stablehlo.constant dense<12> : tensor<i32>
    %105 = stablehlo.broadcast_in_dim %c_16, dims = [] : (tensor<i32>) -> tensor<3xi32>
    %106 = stablehlo.add %102, %105 : tensor<3xi32>
    %107 = stablehlo.select %104, %106, %102 : tensor<3xi1>, tensor<3xi32>
    %c_17 = stablehlo.constant dense<4> : tensor<i64>
    %108 = stablehlo.broadcast_in_dim %c_17, dims = [] : (tensor<i64>) -> tensor<3xi64>
    %109 = stablehlo.convert %108 : (tensor<3xi64>) -> tensor<3xi32>
    %110 = stablehlo.broadcast_in_dim %109, dims = [0] : (tensor<3xi32>) -> tensor<3x1xi32>
    %111 = stablehlo.broadcast_in_dim %107, dims = [0] : (tensor<3xi32>) -> tensor<3x1xi32>
    %112 = stablehlo.concatenate %110, %111, dim = 1 : (tensor<3x1xi32>, tensor<3x1xi32>) -> tensor<3x2xi32>
    %113 = "stablehlo.gather"(%arg0, %112) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0, 1], start_index_map = [0, 1], index_vector_dim = 1>, indices_are_sorted = false, slice_sizes = array<i64: 1, 1>}> : (tensor<12x12xf32>, tensor<3x2xi32>) -> tensor<3xf32>
    %c_18 = stablehlo.constant dense<0> : tensor<i32>
    %114 = stablehlo.broadcast_in_dim %c_18, dims = [] : (tensor<i32>) -> tensor<3xi32>
    %115 = stablehlo.compare LT, %100, %114, SIGNED : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi1>
    %c_19 = stablehlo.constant dense<12> : tensor<i32>
    %116 = stablehlo.broadcast_in_dim %c_19, dims = [] : (tensor<i32>) -> tensor<3xi32>
    %117 = stablehlo.add %100, %116 : tensor<3xi32>
    %118 = stablehlo.select %115, %117, %100 : tensor<3xi1>, tensor<3xi32>
    %119 = stablehlo.broadcast_in_dim %118, dims = [0] : (tensor<3xi32>) -> tensor<3x1xi32>
    %120 = "stablehlo.scatter"(%26#3, %119, %113) <{indices_are_sorted = false, scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>, unique_indices = false}> ({
    ^bb0(%arg1: tensor<f32>, %arg2: tensor<f32>):
      %1152 = stablehlo.add %arg1, %arg2 : tensor<f32>
      stablehlo.return %1152 : tensor<f32>
    }) : (tensor<12xf32>, tensor<3x1xi32>, tensor<3xf32>) -> tensor<12xf32>
    %121 = stablehlo.transpose %12, dims = [1, 0] : (tensor<12x12xf32>) -> tensor<12x12xf32>
    %122 = stablehlo.optimization_barrier %121 : tensor<12x12xf32>
    %123 = stablehlo.transpose %arg0, dims = [1, 0] : (tensor<12x12xf32>) -> tensor<12x12xf32>
    %124 = stablehlo.dot_general %arg0, %123, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12x12xf32>, tensor<12x12xf32>) -> tensor<12x12xf32>
    %125 = stablehlo.iota dim = 0 : tensor<12x12xi64>
    %126 = stablehlo.iota dim = 1 : tensor<12x12xi64>
    %c_20 = stablehlo.constant dense<0> : tensor<i64>
    %127 = stablehlo.broadcast_in_dim %c_20, dims = [] : (tensor<i64>) -> tensor<12x12xi64>
    %128 = stablehlo.add %125, %127 : tensor<12x12xi64>
    %129 = stablehlo.compare EQ, %128, %126, SIGNED : (tensor<12x12xi64>, tensor<12x12xi64>) -> tensor<12x12xi1>
    %130 = stablehlo.convert %129 : (tensor<12x12xi1>) -> tensor<12x12xf32>
    %131 = stablehlo.add %124, %130 : tensor<12x12xf32>
    %132 = call @cholesky(%131) : (tensor<12x12xf32>) -> tensor<12x12xf32>
    %133:2 = call @qr(%131) : (tensor<12x12xf32>) -> (tensor<12x12xf32>, tensor<12xf32>)
    %134 = stablehlo.slice %arg0 [3:4, 0:12] : (tensor<12x12xf32>) -> tensor<1x12xf32>
    %135 = stablehlo.reshape %134 : (tensor<1x12xf32>) -> tensor<12xf32>
    %136 = call @solve(%131, %135) : (tensor<12x12xf32>, tensor<12xf32>) -> tensor<12xf32>
    %137 = stablehlo.custom_call @lapack_strsm_ffi(%132, %arg0) {backend_config = "", mhlo.backend_config = {diag = 78 : ui8, side = 82 : ui8, trans_x = 84 : ui8, uplo = 76 : ui8}, mhlo.frontend_attributes = {num_batch_dims = "0"}, operand_layouts = [dense<[0, 1]> : tensor<2xindex>, dense<[0, 1]> : tensor<2xindex>], output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [], operand_index = 1, operand_tuple_indices = []>], result_layouts = [dense<[0, 1]> : tensor<2xindex>], sdy.sharding_rule = #sdy.op_sharding_rule<([i, j], [k, l])->([m, n]) {i=12, j=12, k=12, l=12, m=12, n=12}, custom>} : (tensor<12x12xf32>, tensor<12x12xf32>) -> tensor<12x12xf32>
    %cst_21 = stablehlo.constant dense<(1.000000e+00,1.000000e+00)> : tensor<complex<f32>>
    %138 = stablehlo.real %cst_21 : (tensor<complex<f32>>) -> tensor<f32>
    %139 = stablehlo.broadcast_in_dim %138, dims = [] : (tensor<f32>) -> tensor<12x12xf32>
    %140 = stablehlo.multiply %132, %139 : tensor<12x12xf32>
    %cst_22 = stablehlo.constant dense<(1.000000e+00,1.000000e+00)> : tensor<complex<f32>>
    %141 = stablehlo.imag %cst_22 : (tensor<complex<f32>>) -> tensor<f32>
    %142 = stablehlo.broadcast_in_dim %141, dims = [] : (tensor<f32>) -> tensor<12x12xf32>
    %143 = stablehlo.multiply %132, %142 : tensor<12x12xf32>
    %144 = stablehlo.complex %140, %143 : tensor<12x12xcomplex<f32>>
    %cst_23 = stablehlo.constant dense<(0.000000e+00,0.000000e+00)> : tensor<complex<f32>>
    %145 = stablehlo.real %cst_23 : (tensor<complex<f32>>) -> tensor<f32>
    %146 = stablehlo.broadcast_in_dim %145, dims = [] : (tensor<f32>) -> tensor<12x12xf32>
    %147 = stablehlo.add %arg0, %146 : tensor<12x12xf32>
    %cst_24 = stablehlo.constant dense<(0.000000e+00,0.000000e+00)> : tensor<complex<f32>>
    %148 = stablehlo.imag %cst_24 : (tensor<complex<f32>>) -> tensor<f32>
    %149 = stablehlo.broadcast_in_dim %148, dims = [] : (tensor<f32>) -> tensor<12x12xf32>
    %150 = stablehlo.complex %147, %149 : tensor<12x12xcomplex<f32>>
    %151 = stablehlo.custom_call @lapack_ctrsm_ffi(%144, %150) {backend_config = "", mhlo.backend_config = {diag = 78 : ui8, side = 82 : ui8, trans_x = 67 : ui8, uplo = 76 : ui8}, mhlo.frontend_attributes = {num_batch_dims = "0"}, operand_layouts = [dense<[0, 1]> : tensor<2xindex>, dense<[0, 1]> : tensor<2xindex>], output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [], operand_index = 1, operand_tuple_indices = []>], result_layouts = [dense<[0, 1]> : tensor<2xindex>], sdy.sharding_rule = #sdy.op_sharding_rule<([i, j], [k, l])->([m, n]) {i=12, j=12, k=12, l=12, m=12, n=12}, custom>} : (tensor<12x12xcomplex<f32>>, tensor<12x12xcomplex<f32>>) -> tensor<12x12xcomplex<f32>>
    %152 = stablehlo.imag %151 : (tensor<12x12xcomplex<f32>>) -> tensor<12x12xf32>
    %153 = call @qr_3(%131) : (tensor<12x12xf32>) -> tensor<12x12xf32>
    %154 = stablehlo.abs %153 : tensor<12x12xf32>
    %155 = stablehlo.add %131, %arg0 : tensor<12x12xf32>
    %c_25 = stablehlo.constant dense<0> : tensor<i32>
    %156 = stablehlo.broadcast_in_dim %c_25, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %157:3 = stablehlo.custom_call @lapack_sgeqp3_ffi(%155, %156) {backend_config = "", mhlo.backend_config = {}, mhlo.frontend_attributes = {num_batch_dims = "0"}, operand_layouts = [dense<[0, 1]> : tensor<2xindex>, dense<0> : tensor<1xindex>], output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [0], operand_index = 0, operand_tuple_indices = []>, #stablehlo.output_operand_alias<output_tuple_indices = [1], operand_index = 1, operand_tuple_indices = []>], result_layouts = [dense<[0, 1]> : tensor<2xindex>, dense<0> : tensor<1xindex>, dense<0> : tensor<1xindex>], sdy.sharding_rule = #sdy.op_sharding_rule<([i, j], [k])->([l, m], [n], [o]) {i=12, j=12, k=12, l=12, m=12, n=12, o=12}, custom>} : (tensor<12x12xf32>, tensor<12xi32>) -> (tensor<12x12xf32>, tensor<12xi32>, tensor<12xf32>)
    %c_26 = stablehlo.constant dense<1> : tensor<i32>
    %158 = stablehlo.broadcast_in_dim %c_26, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %159 = stablehlo.subtract %157#1, %158 : tensor<12xi32>
    %cst_27 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %160 = stablehlo.pad %157#0, %cst_27, low = [0, 0], high = [0, 0], interior = [0, 0] : (tensor<12x12xf32>, tensor<f32>) -> tensor<12x12xf32>
    %161 = stablehlo.custom_call @lapack_sorgqr_ffi(%160, %157#2) {backend_config = "", mhlo.backend_config = {}, mhlo.frontend_attributes = {num_batch_dims = "0"}, operand_layouts = [dense<[0, 1]> : tensor<2xindex>, dense<0> : tensor<1xindex>], output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [], operand_index = 0, operand_tuple_indices = []>], result_layouts = [dense<[0, 1]> : tensor<2xindex>], sdy.sharding_rule = #sdy.op_sharding_rule<([i, j], [k])->([l, m]) {i=12, j=12, k=12, l=12, m=12}, custom>} : (tensor<12x12xf32>, tensor<12xf32>) -> tensor<12x12xf32>
    %162 = stablehlo.iota dim = 0 : tensor<12x12xi64>
    %c_28 = stablehlo.constant dense<-1> : tensor<i64>
    %163 = stablehlo.broadcast_in_dim %c_28, dims = [] : (tensor<i64>) -> tensor<12x12xi64>
    %164 = stablehlo.add %162, %163 : tensor<12x12xi64>
    %165 = stablehlo.iota dim = 1 : tensor<12x12xi64>
    %166 = stablehlo.compare GE, %164, %165, SIGNED : (tensor<12x12xi64>, tensor<12x12xi64>) -> tensor<12x12xi1>
    %cst_29 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %167 = stablehlo.broadcast_in_dim %cst_29, dims = [] : (tensor<f32>) -> tensor<12x12xf32>
    %168 = stablehlo.select %166, %167, %157#0 : tensor<12x12xi1>, tensor<12x12xf32>
    %169 = stablehlo.abs %168 : tensor<12x12xf32>
    %170 = stablehlo.transpose %133#0, dims = [1, 0] : (tensor<12x12xf32>) -> tensor<12x12xf32>
    %171 = stablehlo.custom_call @lapack_sormqr_ffi(%170, %133#1, %arg0) {backend_config = "", mhlo.backend_config = {left = true, transpose = false}, mhlo.frontend_attributes = {num_batch_dims = "0"}, operand_layouts = [dense<[0, 1]> : tensor<2xindex>, dense<0> : tensor<1xindex>, dense<[0, 1]> : tensor<2xindex>], output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [], operand_index = 2, operand_tuple_indices = []>], result_layouts = [dense<[0, 1]> : tensor<2xindex>], sdy.sharding_rule = #sdy.op_sharding_rule<([i, j], [k], [l, m])->([n, o]) {i=12, j=12, k=12, l=12, m=12, n=12, o=12}, custom>} : (tensor<12x12xf32>, tensor<12xf32>, tensor<12x12xf32>) -> tensor<12x12xf32>
    %172 = stablehlo.abs %171 : tensor<12x12xf32>
    %173 = stablehlo.slice %arg0 [0:1, 0:12] : (tensor<12x12xf32>) -> tensor<1x12xf32>
    %174 = stablehlo.reshape %173 : (tensor<1x12xf32>) -> tensor<12xf32>
    %c_30 = stablehlo.constant dense<0> : tensor<i32>
    %175 = stablehlo.broadcast_in_dim %c_30, dims = [] : (tensor<i32>) -> tensor<1xi32>
    %cst_31 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %176 = "stablehlo.scatter"(%174, %175, %cst_31) <{indices_are_sorted = true, scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0]>, unique_indices = true}> ({
    ^bb0(%arg1: tensor<f32>, %arg2: tensor<f32>):
      stablehlo.return %arg2 : tensor<f32>
    }) : (tensor<12xf32>, tensor<1xi32>, tensor<f32>) -> tensor<12xf32>
    %177 = stablehlo.slice %arg0 [1:2, 0:12] : (tensor<12x12xf32>) -> tensor<1x12xf32>
    %178 = stablehlo.reshape %177 : (tensor<1x12xf32>) -> tensor<12xf32>
    %cst_32 = stablehlo.constant dense<4.000000e+00> : tensor<f32>
    %179 = stablehlo.broadcast_in_dim %cst_32, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %180 = stablehlo.add %178, %179 : tensor<12xf32>
    %181 = stablehlo.slice %arg0 [2:3, 0:12] : (tensor<12x12xf32>) -> tensor<1x12xf32>
    %182 = stablehlo.reshape %181 : (tensor<1x12xf32>) -> tensor<12xf32>
    %c_33 = stablehlo.constant dense<11> : tensor<i32>
    %183 = stablehlo.broadcast_in_dim %c_33, dims = [] : (tensor<i32>) -> tensor<1xi32>
    %cst_34 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %184 = "stablehlo.scatter"(%182, %183, %cst_34) <{indices_are_sorted = true, scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0]>, unique_indices = true}> ({
    ^bb0(%arg1: tensor<f32>, %arg2: tensor<f32>):
      stablehlo.return %arg2 : tensor<f32>
    }) : (tensor<12xf32>, tensor<1xi32>, tensor<f32>) -> tensor<12xf32>
    %185:5 = stablehlo.custom_call @lapack_sgtsv_ffi(%176, %180, %184, %arg0) {backend_config = "", mhlo.backend_config = {}, mhlo.frontend_attributes = {num_batch_dims = "0"}, operand_layouts = [dense<0> : tensor<1xindex>, dense<0> : tensor<1xindex>, dense<0> : tensor<1xindex>, dense<[0, 1]> : tensor<2xindex>], output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [0], operand_index = 0, operand_tuple_indices = []>, #stablehlo.output_operand_alias<output_tuple_indices = [1], operand_index = 1, operand_tuple_indices = []>, #stablehlo.output_operand_alias<output_tuple_indices = [2], operand_index = 2, operand_tuple_indices = []>, #stablehlo.output_operand_alias<output_tuple_indices = [3], operand_index = 3, operand_tuple_indices = []>], result_layouts = [dense<0> : tensor<1xindex>, dense<0> : tensor<1xindex>, dense<0> : tensor<1xindex>, dense<[0, 1]> : tensor<2xindex>, dense<> : tensor<0xindex>], sdy.sharding_rule = #sdy.op_sharding_rule<([i], [j], [k], [l, m])->([n], [o], [p], [q, r], []) {i=12, j=12, k=12, l=12, m=12, n=12, o=12, p=12, q=12, r=12}, custom>} : (tensor<12xf32>, tensor<12xf32>, tensor<12xf32>, tensor<12x12xf32>) -> (tensor<12xf32>, tensor<12xf32>, tensor<12xf32>, tensor<12x12xf32>, tensor<i32>)
    %c_35 = stablehlo.constant dense<0> : tensor<i32>
    %186 = stablehlo.broadcast_in_dim %c_35, dims = [] : (tensor<i32>) -> tensor<i32>
    %187 = stablehlo.compare EQ, %185#4, %186, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %188 = stablehlo.broadcast_in_dim %187, dims = [] : (tensor<i1>) -> tensor<1x1xi1>
    %cst_36 = stablehlo.constant dense<0x7FC00000> : tensor<f32>
    %189 = stablehlo.broadcast_in_dim %cst_36, dims = [] : (tensor<f32>) -> tensor<12x12xf32>
    %190 = stablehlo.broadcast_in_dim %188, dims = [0, 1] : (tensor<1x1xi1>) -> tensor<12x12xi1>
    %191 = stablehlo.select %190, %185#3, %189 : tensor<12x12xi1>, tensor<12x12xf32>
    %192 = call @eigvalsh(%131) : (tensor<12x12xf32>) -> tensor<12xf32>
    %193 = call @eigvals(%131) : (tensor<12x12xf32>) -> tensor<12xcomplex<f32>>
    %194 = stablehlo.real %193 : (tensor<12xcomplex<f32>>) -> tensor<12xf32>
    %195 = stablehlo.imag %193 : (tensor<12xcomplex<f32>>) -> tensor<12xf32>
    %196 = stablehlo.abs %194 : tensor<12xf32>
    %197 = stablehlo.abs %195 : tensor<12xf32>
    %198 = stablehlo.maximum %196, %197 : tensor<12xf32>
    %cst_37 = stablehlo.constant dense<9.22337203E+18> : tensor<f32>
    %199 = stablehlo.broadcast_in_dim %cst_37, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %200 = stablehlo.compare GE, %198, %199, FLOAT : (tensor<12xf32>, tensor<12xf32>) -> tensor<12xi1>
    %cst_38 = stablehlo.constant dense<2.44140625E-4> : tensor<f32>
    %201 = stablehlo.broadcast_in_dim %cst_38, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %202 = stablehlo.compare LE, %198, %201, FLOAT : (tensor<12xf32>, tensor<12xf32>) -> tensor<12xi1>
    %cst_39 = stablehlo.constant dense<2.64697796E-23> : tensor<f32>
    %203 = stablehlo.broadcast_in_dim %cst_39, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_40 = stablehlo.constant dense<3.77789319E+22> : tensor<f32>
    %204 = stablehlo.broadcast_in_dim %cst_40, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_41 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %205 = stablehlo.broadcast_in_dim %cst_41, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %206 = stablehlo.select %202, %203, %205 : tensor<12xi1>, tensor<12xf32>
    %207 = stablehlo.select %200, %204, %206 : tensor<12xi1>, tensor<12xf32>
    %208 = stablehlo.select %202, %204, %205 : tensor<12xi1>, tensor<12xf32>
    %209 = stablehlo.select %200, %203, %208 : tensor<12xi1>, tensor<12xf32>
    %210 = stablehlo.multiply %194, %209 : tensor<12xf32>
    %211 = stablehlo.multiply %195, %209 : tensor<12xf32>
    %212 = chlo.square %210 : tensor<12xf32> -> tensor<12xf32>
    %213 = chlo.square %211 : tensor<12xf32> -> tensor<12xf32>
    %214 = stablehlo.add %212, %213 : tensor<12xf32>
    %215 = stablehlo.sqrt %214 : tensor<12xf32>
    %216 = stablehlo.multiply %215, %207 : tensor<12xf32>
    %217 = stablehlo.divide %210, %215 : tensor<12xf32>
    %218 = stablehlo.divide %211, %215 : tensor<12xf32>
    %cst_42 = stablehlo.constant dense<0x7F800000> : tensor<f32>
    %219 = stablehlo.broadcast_in_dim %cst_42, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %220 = stablehlo.compare EQ, %196, %219, FLOAT : (tensor<12xf32>, tensor<12xf32>) -> tensor<12xi1>
    %221 = stablehlo.compare EQ, %197, %219, FLOAT : (tensor<12xf32>, tensor<12xf32>) -> tensor<12xi1>
    %222 = stablehlo.or %220, %221 : tensor<12xi1>
    %223 = stablehlo.select %222, %219, %216 : tensor<12xi1>, tensor<12xf32>
    %224 = stablehlo.compare LT, %197, %219, FLOAT : (tensor<12xf32>, tensor<12xf32>) -> tensor<12xi1>
    %225 = stablehlo.and %220, %224 : tensor<12xi1>
    %226 = stablehlo.sign %210 : tensor<12xf32>
    %227 = stablehlo.select %225, %226, %217 : tensor<12xi1>, tensor<12xf32>
    %228 = stablehlo.compare LT, %196, %219, FLOAT : (tensor<12xf32>, tensor<12xf32>) -> tensor<12xi1>
    %229 = stablehlo.and %221, %228 : tensor<12xi1>
    %230 = stablehlo.sign %211 : tensor<12xf32>
    %231 = stablehlo.select %229, %230, %218 : tensor<12xi1>, tensor<12xf32>
    %232 = call @sort(%223) : (tensor<12xf32>) -> tensor<12xf32>
    %233 = call @svd(%131) : (tensor<12x12xf32>) -> tensor<12xf32>
    %234 = stablehlo.slice %arg0 [5:6, 0:12] : (tensor<12x12xf32>) -> tensor<1x12xf32>
    %235 = stablehlo.reshape %234 : (tensor<1x12xf32>) -> tensor<12xf32>
    %cst_43 = stablehlo.constant dense<4.000000e+00> : tensor<f32>
    %236 = stablehlo.broadcast_in_dim %cst_43, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %237 = stablehlo.divide %235, %236 : tensor<12xf32>
    %cst_44 = stablehlo.constant dense<5.000000e-01> : tensor<f32>
    %238 = stablehlo.broadcast_in_dim %cst_44, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %239 = stablehlo.add %237, %238 : tensor<12xf32>
    %240 = stablehlo.slice %arg0 [6:7, 0:12] : (tensor<12x12xf32>) -> tensor<1x12xf32>
    %241 = stablehlo.reshape %240 : (tensor<1x12xf32>) -> tensor<12xf32>
    %cst_45 = stablehlo.constant dense<2.000000e+00> : tensor<f32>
    %242 = stablehlo.broadcast_in_dim %cst_45, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %243 = stablehlo.add %241, %242 : tensor<12xf32>
    %244 = stablehlo.slice %arg0 [7:8, 0:12] : (tensor<12x12xf32>) -> tensor<1x12xf32>
    %245 = stablehlo.reshape %244 : (tensor<1x12xf32>) -> tensor<12xf32>
    %cst_46 = stablehlo.constant dense<1.000000e+03> : tensor<f32>
    %246 = stablehlo.broadcast_in_dim %cst_46, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %247 = stablehlo.multiply %245, %246 : tensor<12xf32>
    %248 = stablehlo.convert %247 : (tensor<12xf32>) -> tensor<12xi32>
    %249 = stablehlo.slice %arg0 [8:9, 0:12] : (tensor<12x12xf32>) -> tensor<1x12xf32>
    %250 = stablehlo.reshape %249 : (tensor<1x12xf32>) -> tensor<12xf32>
    %cst_47 = stablehlo.constant dense<8.000000e+00> : tensor<f32>
    %251 = stablehlo.broadcast_in_dim %cst_47, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %252 = stablehlo.multiply %250, %251 : tensor<12xf32>
    %cst_48 = stablehlo.constant dense<9.000000e+00> : tensor<f32>
    %253 = stablehlo.broadcast_in_dim %cst_48, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %254 = stablehlo.add %252, %253 : tensor<12xf32>
    %255 = stablehlo.convert %254 : (tensor<12xf32>) -> tensor<12xi32>
    %256 = stablehlo.complex %239, %243 : tensor<12xcomplex<f32>>
    %257 = stablehlo.optimization_barrier %256 : tensor<12xcomplex<f32>>
    %258 = stablehlo.abs %239 : tensor<12xf32>
    %259 = chlo.acos %239 : tensor<12xf32> -> tensor<12xf32>
    %260 = chlo.asin %239 : tensor<12xf32> -> tensor<12xf32>
    %261 = chlo.asinh %239 : tensor<12xf32> -> tensor<12xf32>
    %262 = chlo.atan %239 : tensor<12xf32> -> tensor<12xf32>
    %263 = chlo.atanh %239 : tensor<12xf32> -> tensor<12xf32>
    %264 = stablehlo.abs %239 : tensor<12xf32>
    %cst_49 = stablehlo.constant dense<5.000000e-01> : tensor<f32>
    %265 = stablehlo.broadcast_in_dim %cst_49, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %266 = stablehlo.compare LE, %264, %265, FLOAT : (tensor<12xf32>, tensor<12xf32>) -> tensor<12xi1>
    %cst_50 = stablehlo.constant dense<2.625000e+00> : tensor<f32>
    %267 = stablehlo.broadcast_in_dim %cst_50, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %268 = stablehlo.compare LE, %264, %267, FLOAT : (tensor<12xf32>, tensor<12xf32>) -> tensor<12xi1>
    %cst_51 = stablehlo.constant dense<8.000000e+00> : tensor<f32>
    %269 = stablehlo.broadcast_in_dim %cst_51, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %270 = stablehlo.compare LE, %264, %269, FLOAT : (tensor<12xf32>, tensor<12xf32>) -> tensor<12xi1>
    %271 = stablehlo.not %266 : tensor<12xi1>
    %272 = stablehlo.convert %271 : (tensor<12xi1>) -> tensor<12xi32>
    %273 = stablehlo.not %268 : tensor<12xi1>
    %274 = stablehlo.convert %273 : (tensor<12xi1>) -> tensor<12xi32>
    %275 = stablehlo.add %272, %274 : tensor<12xi32>
    %276 = stablehlo.not %270 : tensor<12xi1>
    %277 = stablehlo.convert %276 : (tensor<12xi1>) -> tensor<12xi32>
    %278 = stablehlo.add %275, %277 : tensor<12xi32>
    %cst_52 = stablehlo.constant dense<8.000000e+00> : tensor<f32>
    %279 = stablehlo.broadcast_in_dim %cst_52, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %280 = stablehlo.select %270, %279, %264 : tensor<12xi1>, tensor<12xf32>
    %cst_53 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %281 = stablehlo.broadcast_in_dim %cst_53, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %282 = stablehlo.divide %281, %280 : tensor<12xf32>
    %cst_54 = stablehlo.constant dense<1.500000e+00> : tensor<f32>
    %283 = stablehlo.broadcast_in_dim %cst_54, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %284 = stablehlo.subtract %264, %283 : tensor<12xf32>
    %cst_55 = stablehlo.constant dense<5.250000e+00> : tensor<f32>
    %285 = stablehlo.broadcast_in_dim %cst_55, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %286 = stablehlo.subtract %264, %285 : tensor<12xf32>
    %c_56 = stablehlo.constant dense<2> : tensor<i32>
    %287 = stablehlo.broadcast_in_dim %c_56, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %288 = stablehlo.compare LT, %278, %287, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %c_57 = stablehlo.constant dense<1> : tensor<i32>
    %289 = stablehlo.broadcast_in_dim %c_57, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %290 = stablehlo.compare LT, %278, %289, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %291 = stablehlo.select %290, %264, %284 : tensor<12xi1>, tensor<12xf32>
    %c_58 = stablehlo.constant dense<3> : tensor<i32>
    %292 = stablehlo.broadcast_in_dim %c_58, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %293 = stablehlo.compare LT, %278, %292, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %294 = stablehlo.select %293, %286, %282 : tensor<12xi1>, tensor<12xf32>
    %295 = stablehlo.select %288, %291, %294 : tensor<12xi1>, tensor<12xf32>
    %cst_59 = stablehlo.constant dense<5.000000e-01> : tensor<f32>
    %296 = stablehlo.broadcast_in_dim %cst_59, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_60 = stablehlo.constant dense<0.219039381> : tensor<f32>
    %297 = stablehlo.broadcast_in_dim %cst_60, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_61 = stablehlo.constant dense<0.160753205> : tensor<f32>
    %298 = stablehlo.broadcast_in_dim %cst_61, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_62 = stablehlo.constant dense<0.398925781> : tensor<f32>
    %299 = stablehlo.broadcast_in_dim %cst_62, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %c_63 = stablehlo.constant dense<2> : tensor<i32>
    %300 = stablehlo.broadcast_in_dim %c_63, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %301 = stablehlo.compare LT, %278, %300, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %c_64 = stablehlo.constant dense<1> : tensor<i32>
    %302 = stablehlo.broadcast_in_dim %c_64, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %303 = stablehlo.compare LT, %278, %302, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %304 = stablehlo.select %303, %296, %297 : tensor<12xi1>, tensor<12xf32>
    %c_65 = stablehlo.constant dense<3> : tensor<i32>
    %305 = stablehlo.broadcast_in_dim %c_65, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %306 = stablehlo.compare LT, %278, %305, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %307 = stablehlo.select %306, %298, %299 : tensor<12xi1>, tensor<12xf32>
    %308 = stablehlo.select %301, %304, %307 : tensor<12xi1>, tensor<12xf32>
    %cst_66 = stablehlo.constant dense<-4.13444337E-14> : tensor<f32>
    %309 = stablehlo.broadcast_in_dim %cst_66, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_67 = stablehlo.constant dense<6.94984025E-9> : tensor<f32>
    %310 = stablehlo.broadcast_in_dim %cst_67, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_68 = stablehlo.constant dense<1.89544136E-9> : tensor<f32>
    %311 = stablehlo.broadcast_in_dim %cst_68, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_69 = stablehlo.constant dense<1.6499187E-5> : tensor<f32>
    %312 = stablehlo.broadcast_in_dim %cst_69, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %c_70 = stablehlo.constant dense<2> : tensor<i32>
    %313 = stablehlo.broadcast_in_dim %c_70, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %314 = stablehlo.compare LT, %278, %313, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %c_71 = stablehlo.constant dense<1> : tensor<i32>
    %315 = stablehlo.broadcast_in_dim %c_71, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %316 = stablehlo.compare LT, %278, %315, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %317 = stablehlo.select %316, %309, %310 : tensor<12xi1>, tensor<12xf32>
    %c_72 = stablehlo.constant dense<3> : tensor<i32>
    %318 = stablehlo.broadcast_in_dim %c_72, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %319 = stablehlo.compare LT, %278, %318, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %320 = stablehlo.select %319, %311, %312 : tensor<12xi1>, tensor<12xf32>
    %321 = stablehlo.select %314, %317, %320 : tensor<12xi1>, tensor<12xf32>
    %cst_73 = stablehlo.constant dense<-5.000000e-01> : tensor<f32>
    %322 = stablehlo.broadcast_in_dim %cst_73, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_74 = stablehlo.constant dense<0.00236796378> : tensor<f32>
    %323 = stablehlo.broadcast_in_dim %cst_74, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_75 = stablehlo.constant dense<-0.012534623> : tensor<f32>
    %324 = stablehlo.broadcast_in_dim %cst_75, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_76 = stablehlo.constant dense<-0.149603397> : tensor<f32>
    %325 = stablehlo.broadcast_in_dim %cst_76, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %c_77 = stablehlo.constant dense<2> : tensor<i32>
    %326 = stablehlo.broadcast_in_dim %c_77, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %327 = stablehlo.compare LT, %278, %326, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %c_78 = stablehlo.constant dense<1> : tensor<i32>
    %328 = stablehlo.broadcast_in_dim %c_78, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %329 = stablehlo.compare LT, %278, %328, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %330 = stablehlo.select %329, %322, %323 : tensor<12xi1>, tensor<12xf32>
    %c_79 = stablehlo.constant dense<3> : tensor<i32>
    %331 = stablehlo.broadcast_in_dim %c_79, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %332 = stablehlo.compare LT, %278, %331, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %333 = stablehlo.select %332, %324, %325 : tensor<12xi1>, tensor<12xf32>
    %334 = stablehlo.select %327, %330, %333 : tensor<12xi1>, tensor<12xf32>
    %cst_80 = stablehlo.constant dense<3.125000e-01> : tensor<f32>
    %335 = stablehlo.broadcast_in_dim %cst_80, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_81 = stablehlo.constant dense<-0.0274949986> : tensor<f32>
    %336 = stablehlo.broadcast_in_dim %cst_81, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_82 = stablehlo.constant dense<0.00133466464> : tensor<f32>
    %337 = stablehlo.broadcast_in_dim %cst_82, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_83 = stablehlo.constant dense<-0.0467434786> : tensor<f32>
    %338 = stablehlo.broadcast_in_dim %cst_83, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %c_84 = stablehlo.constant dense<2> : tensor<i32>
    %339 = stablehlo.broadcast_in_dim %c_84, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %340 = stablehlo.compare LT, %278, %339, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %c_85 = stablehlo.constant dense<1> : tensor<i32>
    %341 = stablehlo.broadcast_in_dim %c_85, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %342 = stablehlo.compare LT, %278, %341, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %343 = stablehlo.select %342, %335, %336 : tensor<12xi1>, tensor<12xf32>
    %c_86 = stablehlo.constant dense<3> : tensor<i32>
    %344 = stablehlo.broadcast_in_dim %c_86, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %345 = stablehlo.compare LT, %278, %344, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %346 = stablehlo.select %345, %337, %338 : tensor<12xi1>, tensor<12xf32>
    %347 = stablehlo.select %340, %343, %346 : tensor<12xi1>, tensor<12xf32>
    %cst_87 = stablehlo.constant dense<-0.145833328> : tensor<f32>
    %348 = stablehlo.broadcast_in_dim %cst_87, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_88 = stablehlo.constant dense<0.0191193093> : tensor<f32>
    %349 = stablehlo.broadcast_in_dim %cst_88, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_89 = stablehlo.constant dense<-1.26470477E-4> : tensor<f32>
    %350 = stablehlo.broadcast_in_dim %cst_89, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_90 = stablehlo.constant dense<-0.041419033> : tensor<f32>
    %351 = stablehlo.broadcast_in_dim %cst_90, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %c_91 = stablehlo.constant dense<2> : tensor<i32>
    %352 = stablehlo.broadcast_in_dim %c_91, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %353 = stablehlo.compare LT, %278, %352, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %c_92 = stablehlo.constant dense<1> : tensor<i32>
    %354 = stablehlo.broadcast_in_dim %c_92, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %355 = stablehlo.compare LT, %278, %354, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %356 = stablehlo.select %355, %348, %349 : tensor<12xi1>, tensor<12xf32>
    %c_93 = stablehlo.constant dense<3> : tensor<i32>
    %357 = stablehlo.broadcast_in_dim %c_93, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %358 = stablehlo.compare LT, %278, %357, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %359 = stablehlo.select %358, %350, %351 : tensor<12xi1>, tensor<12xf32>
    %360 = stablehlo.select %353, %356, %359 : tensor<12xi1>, tensor<12xf32>
    %cst_94 = stablehlo.constant dense<0.0546873473> : tensor<f32>
    %361 = stablehlo.broadcast_in_dim %cst_94, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_95 = stablehlo.constant dense<-0.00895298924> : tensor<f32>
    %362 = stablehlo.broadcast_in_dim %cst_95, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_96 = stablehlo.constant dense<4.35911124E-6> : tensor<f32>
    %363 = stablehlo.broadcast_in_dim %cst_96, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_97 = stablehlo.constant dense<-0.0409907512> : tensor<f32>
    %364 = stablehlo.broadcast_in_dim %cst_97, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %c_98 = stablehlo.constant dense<2> : tensor<i32>
    %365 = stablehlo.broadcast_in_dim %c_98, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %366 = stablehlo.compare LT, %278, %365, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %c_99 = stablehlo.constant dense<1> : tensor<i32>
    %367 = stablehlo.broadcast_in_dim %c_99, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %368 = stablehlo.compare LT, %278, %367, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %369 = stablehlo.select %368, %361, %362 : tensor<12xi1>, tensor<12xf32>
    %c_100 = stablehlo.constant dense<3> : tensor<i32>
    %370 = stablehlo.broadcast_in_dim %c_100, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %371 = stablehlo.compare LT, %278, %370, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %372 = stablehlo.select %371, %363, %364 : tensor<12xi1>, tensor<12xf32>
    %373 = stablehlo.select %366, %369, %372 : tensor<12xi1>, tensor<12xf32>
    %cst_101 = stablehlo.constant dense<-0.0171855371> : tensor<f32>
    %374 = stablehlo.broadcast_in_dim %cst_101, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_102 = stablehlo.constant dense<0.00330839306> : tensor<f32>
    %375 = stablehlo.broadcast_in_dim %cst_102, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_103 = stablehlo.constant dense<2.53441453E-6> : tensor<f32>
    %376 = stablehlo.broadcast_in_dim %cst_103, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_104 = stablehlo.constant dense<-0.389021575> : tensor<f32>
    %377 = stablehlo.broadcast_in_dim %cst_104, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %c_105 = stablehlo.constant dense<2> : tensor<i32>
    %378 = stablehlo.broadcast_in_dim %c_105, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %379 = stablehlo.compare LT, %278, %378, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %c_106 = stablehlo.constant dense<1> : tensor<i32>
    %380 = stablehlo.broadcast_in_dim %c_106, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %381 = stablehlo.compare LT, %278, %380, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %382 = stablehlo.select %381, %374, %375 : tensor<12xi1>, tensor<12xf32>
    %c_107 = stablehlo.constant dense<3> : tensor<i32>
    %383 = stablehlo.broadcast_in_dim %c_107, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %384 = stablehlo.compare LT, %278, %383, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %385 = stablehlo.select %384, %376, %377 : tensor<12xi1>, tensor<12xf32>
    %386 = stablehlo.select %379, %382, %385 : tensor<12xi1>, tensor<12xf32>
    %cst_108 = stablehlo.constant dense<0.00464113709> : tensor<f32>
    %387 = stablehlo.broadcast_in_dim %cst_108, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_109 = stablehlo.constant dense<-0.00102222443> : tensor<f32>
    %388 = stablehlo.broadcast_in_dim %cst_109, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_110 = stablehlo.constant dense<-1.09712971E-6> : tensor<f32>
    %389 = stablehlo.broadcast_in_dim %cst_110, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_111 = stablehlo.constant dense<2.12737918> : tensor<f32>
    %390 = stablehlo.broadcast_in_dim %cst_111, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %c_112 = stablehlo.constant dense<2> : tensor<i32>
    %391 = stablehlo.broadcast_in_dim %c_112, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %392 = stablehlo.compare LT, %278, %391, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %c_113 = stablehlo.constant dense<1> : tensor<i32>
    %393 = stablehlo.broadcast_in_dim %c_113, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %394 = stablehlo.compare LT, %278, %393, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %395 = stablehlo.select %394, %387, %388 : tensor<12xi1>, tensor<12xf32>
    %c_114 = stablehlo.constant dense<3> : tensor<i32>
    %396 = stablehlo.broadcast_in_dim %c_114, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %397 = stablehlo.compare LT, %278, %396, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %398 = stablehlo.select %397, %389, %390 : tensor<12xi1>, tensor<12xf32>
    %399 = stablehlo.select %392, %395, %398 : tensor<12xi1>, tensor<12xf32>
    %cst_115 = stablehlo.constant dense<-0.00104986608> : tensor<f32>
    %400 = stablehlo.broadcast_in_dim %cst_115, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_116 = stablehlo.constant dense<2.72323552E-4> : tensor<f32>
    %401 = stablehlo.broadcast_in_dim %cst_116, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_117 = stablehlo.constant dense<2.8758393E-7> : tensor<f32>
    %402 = stablehlo.broadcast_in_dim %cst_117, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_118 = stablehlo.constant dense<-9.566473> : tensor<f32>
    %403 = stablehlo.broadcast_in_dim %cst_118, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %c_119 = stablehlo.constant dense<2> : tensor<i32>
    %404 = stablehlo.broadcast_in_dim %c_119, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %405 = stablehlo.compare LT, %278, %404, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %c_120 = stablehlo.constant dense<1> : tensor<i32>
    %406 = stablehlo.broadcast_in_dim %c_120, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %407 = stablehlo.compare LT, %278, %406, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %408 = stablehlo.select %407, %400, %401 : tensor<12xi1>, tensor<12xf32>
    %c_121 = stablehlo.constant dense<3> : tensor<i32>
    %409 = stablehlo.broadcast_in_dim %c_121, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %410 = stablehlo.compare LT, %278, %409, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %411 = stablehlo.select %410, %402, %403 : tensor<12xi1>, tensor<12xf32>
    %412 = stablehlo.select %405, %408, %411 : tensor<12xi1>, tensor<12xf32>
    %cst_122 = stablehlo.constant dense<8.24422822E-5> : tensor<f32>
    %413 = stablehlo.broadcast_in_dim %cst_122, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_123 = stablehlo.constant dense<-6.36640107E-5> : tensor<f32>
    %414 = stablehlo.broadcast_in_dim %cst_123, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_124 = stablehlo.constant dense<-4.92821783E-8> : tensor<f32>
    %415 = stablehlo.broadcast_in_dim %cst_124, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_125 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %416 = stablehlo.broadcast_in_dim %cst_125, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %c_126 = stablehlo.constant dense<2> : tensor<i32>
    %417 = stablehlo.broadcast_in_dim %c_126, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %418 = stablehlo.compare LT, %278, %417, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %c_127 = stablehlo.constant dense<1> : tensor<i32>
    %419 = stablehlo.broadcast_in_dim %c_127, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %420 = stablehlo.compare LT, %278, %419, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %421 = stablehlo.select %420, %413, %414 : tensor<12xi1>, tensor<12xf32>
    %c_128 = stablehlo.constant dense<3> : tensor<i32>
    %422 = stablehlo.broadcast_in_dim %c_128, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %423 = stablehlo.compare LT, %278, %422, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %424 = stablehlo.select %423, %415, %416 : tensor<12xi1>, tensor<12xf32>
    %425 = stablehlo.select %418, %421, %424 : tensor<12xi1>, tensor<12xf32>
    %cst_129 = stablehlo.constant dense<1.9796555E-4> : tensor<f32>
    %426 = stablehlo.broadcast_in_dim %cst_129, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_130 = stablehlo.constant dense<1.34992752E-5> : tensor<f32>
    %427 = stablehlo.broadcast_in_dim %cst_130, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_131 = stablehlo.constant dense<1.10144116E-8> : tensor<f32>
    %428 = stablehlo.broadcast_in_dim %cst_131, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_132 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %429 = stablehlo.broadcast_in_dim %cst_132, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %c_133 = stablehlo.constant dense<2> : tensor<i32>
    %430 = stablehlo.broadcast_in_dim %c_133, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %431 = stablehlo.compare LT, %278, %430, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %c_134 = stablehlo.constant dense<1> : tensor<i32>
    %432 = stablehlo.broadcast_in_dim %c_134, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %433 = stablehlo.compare LT, %278, %432, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %434 = stablehlo.select %433, %426, %427 : tensor<12xi1>, tensor<12xf32>
    %c_135 = stablehlo.constant dense<3> : tensor<i32>
    %435 = stablehlo.broadcast_in_dim %c_135, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %436 = stablehlo.compare LT, %278, %435, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %437 = stablehlo.select %436, %428, %429 : tensor<12xi1>, tensor<12xf32>
    %438 = stablehlo.select %431, %434, %437 : tensor<12xi1>, tensor<12xf32>
    %cst_136 = stablehlo.constant dense<-2.07106423E-4> : tensor<f32>
    %439 = stablehlo.broadcast_in_dim %cst_136, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_137 = stablehlo.constant dense<-2.78474636E-6> : tensor<f32>
    %440 = stablehlo.broadcast_in_dim %cst_137, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_138 = stablehlo.constant dense<-3.90354504E-9> : tensor<f32>
    %441 = stablehlo.broadcast_in_dim %cst_138, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_139 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %442 = stablehlo.broadcast_in_dim %cst_139, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %c_140 = stablehlo.constant dense<2> : tensor<i32>
    %443 = stablehlo.broadcast_in_dim %c_140, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %444 = stablehlo.compare LT, %278, %443, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %c_141 = stablehlo.constant dense<1> : tensor<i32>
    %445 = stablehlo.broadcast_in_dim %c_141, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %446 = stablehlo.compare LT, %278, %445, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %447 = stablehlo.select %446, %439, %440 : tensor<12xi1>, tensor<12xf32>
    %c_142 = stablehlo.constant dense<3> : tensor<i32>
    %448 = stablehlo.broadcast_in_dim %c_142, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %449 = stablehlo.compare LT, %278, %448, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %450 = stablehlo.select %449, %441, %442 : tensor<12xi1>, tensor<12xf32>
    %451 = stablehlo.select %444, %447, %450 : tensor<12xi1>, tensor<12xf32>
    %cst_143 = stablehlo.constant dense<8.01177084E-5> : tensor<f32>
    %452 = stablehlo.broadcast_in_dim %cst_143, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_144 = stablehlo.constant dense<4.34243589E-7> : tensor<f32>
    %453 = stablehlo.broadcast_in_dim %cst_144, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_145 = stablehlo.constant dense<5.81171056E-10> : tensor<f32>
    %454 = stablehlo.broadcast_in_dim %cst_145, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_146 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %455 = stablehlo.broadcast_in_dim %cst_146, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %c_147 = stablehlo.constant dense<2> : tensor<i32>
    %456 = stablehlo.broadcast_in_dim %c_147, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %457 = stablehlo.compare LT, %278, %456, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %c_148 = stablehlo.constant dense<1> : tensor<i32>
    %458 = stablehlo.broadcast_in_dim %c_148, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %459 = stablehlo.compare LT, %278, %458, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %460 = stablehlo.select %459, %452, %453 : tensor<12xi1>, tensor<12xf32>
    %c_149 = stablehlo.constant dense<3> : tensor<i32>
    %461 = stablehlo.broadcast_in_dim %c_149, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %462 = stablehlo.compare LT, %278, %461, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %463 = stablehlo.select %462, %454, %455 : tensor<12xi1>, tensor<12xf32>
    %464 = stablehlo.select %457, %460, %463 : tensor<12xi1>, tensor<12xf32>
    %465 = stablehlo.fma %464, %295, %451 : tensor<12xf32>
    %466 = stablehlo.fma %465, %295, %438 : tensor<12xf32>
    %467 = stablehlo.fma %466, %295, %425 : tensor<12xf32>
    %468 = stablehlo.fma %467, %295, %412 : tensor<12xf32>
    %469 = stablehlo.fma %468, %295, %399 : tensor<12xf32>
    %470 = stablehlo.fma %469, %295, %386 : tensor<12xf32>
    %471 = stablehlo.fma %470, %295, %373 : tensor<12xf32>
    %472 = stablehlo.fma %471, %295, %360 : tensor<12xf32>
    %473 = stablehlo.fma %472, %295, %347 : tensor<12xf32>
    %474 = stablehlo.fma %473, %295, %334 : tensor<12xf32>
    %475 = stablehlo.fma %474, %295, %321 : tensor<12xf32>
    %476 = stablehlo.rsqrt %280 : tensor<12xf32>
    %cst_150 = stablehlo.constant dense<4.097000e+03> : tensor<f32>
    %477 = stablehlo.broadcast_in_dim %cst_150, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %478 = stablehlo.multiply %476, %477 : tensor<12xf32>
    %479 = stablehlo.subtract %478, %476 : tensor<12xf32>
    %480 = stablehlo.subtract %478, %479 : tensor<12xf32>
    %481 = stablehlo.subtract %476, %480 : tensor<12xf32>
    %482 = stablehlo.multiply %308, %480 : tensor<12xf32>
    %483 = stablehlo.multiply %308, %481 : tensor<12xf32>
    %484 = stablehlo.multiply %475, %476 : tensor<12xf32>
    %485 = stablehlo.add %483, %484 : tensor<12xf32>
    %486 = stablehlo.add %482, %485 : tensor<12xf32>
    %487 = stablehlo.add %308, %475 : tensor<12xf32>
    %488 = stablehlo.select %270, %487, %486 : tensor<12xi1>, tensor<12xf32>
    %cst_151 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %489 = stablehlo.broadcast_in_dim %cst_151, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %490 = stablehlo.compare LT, %239, %489, FLOAT : (tensor<12xf32>, tensor<12xf32>) -> tensor<12xi1>
    %cst_152 = stablehlo.constant dense<-1.000000e+00> : tensor<f32>
    %491 = stablehlo.broadcast_in_dim %cst_152, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_153 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %492 = stablehlo.broadcast_in_dim %cst_153, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %493 = stablehlo.select %490, %491, %492 : tensor<12xi1>, tensor<12xf32>
    %494 = stablehlo.multiply %239, %488 : tensor<12xf32>
    %495 = stablehlo.multiply %493, %488 : tensor<12xf32>
    %496 = stablehlo.select %266, %494, %495 : tensor<12xi1>, tensor<12xf32>
    %497 = stablehlo.cbrt %239 : tensor<12xf32>
    %498 = stablehlo.ceil %239 : tensor<12xf32>
    %499 = stablehlo.cosine %239 : tensor<12xf32>
    %500 = chlo.cosh %239 : tensor<12xf32> -> tensor<12xf32>
    %501 = stablehlo.custom_call @cpu_digamma_ffi(%239) {backend_config = "", mhlo.backend_config = {}, mhlo.frontend_attributes = {num_batch_dims = "1"}, operand_layouts = [dense<0> : tensor<1xindex>], result_layouts = [dense<0> : tensor<1xindex>], sdy.sharding_rule = #sdy.op_sharding_rule<([i])->([i]) {i=12}, custom>} : (tensor<12xf32>) -> tensor<12xf32>
    %502 = chlo.erf %239 : tensor<12xf32> -> tensor<12xf32>
    %503 = stablehlo.abs %239 : tensor<12xf32>
    %cst_154 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %504 = stablehlo.broadcast_in_dim %cst_154, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %505 = stablehlo.compare GT, %503, %504, FLOAT : (tensor<12xf32>, tensor<12xf32>) -> tensor<12xi1>
    %506 = stablehlo.compare NE, %239, %239, FLOAT : (tensor<12xf32>, tensor<12xf32>) -> tensor<12xi1>
    %507 = stablehlo.or %505, %506 : tensor<12xi1>
    %cst_155 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %508 = stablehlo.broadcast_in_dim %cst_155, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %509 = stablehlo.compare EQ, %503, %508, FLOAT : (tensor<12xf32>, tensor<12xf32>) -> tensor<12xi1>
    %510 = stablehlo.or %507, %509 : tensor<12xi1>
    %cst_156 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %511 = stablehlo.broadcast_in_dim %cst_156, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %512 = stablehlo.select %510, %511, %239 : tensor<12xi1>, tensor<12xf32>
    %513 = stablehlo.abs %512 : tensor<12xf32>
    %cst_157 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %514 = stablehlo.broadcast_in_dim %cst_157, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %515 = stablehlo.subtract %514, %513 : tensor<12xf32>
    %516 = stablehlo.abs %512 : tensor<12xf32>
    %cst_158 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %517 = stablehlo.broadcast_in_dim %cst_158, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %518 = stablehlo.add %517, %516 : tensor<12xf32>
    %519 = stablehlo.multiply %515, %518 : tensor<12xf32>
    %520 = stablehlo.log %519 : tensor<12xf32>
    %521 = stablehlo.negate %520 : tensor<12xf32>
    %cst_159 = stablehlo.constant dense<3.500000e+00> : tensor<f32>
    %522 = stablehlo.broadcast_in_dim %cst_159, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %523 = stablehlo.compare LT, %521, %522, FLOAT : (tensor<12xf32>, tensor<12xf32>) -> tensor<12xi1>
    %524 = stablehlo.not %523 : tensor<12xi1>
    %cst_160 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %525 = stablehlo.broadcast_in_dim %cst_160, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %526 = stablehlo.select %523, %525, %521 : tensor<12xi1>, tensor<12xf32>
    %527 = stablehlo.sqrt %526 : tensor<12xf32>
    %528 = stablehlo.bitcast_convert %527 : (tensor<12xf32>) -> tensor<12xi32>
    %c_161 = stablehlo.constant dense<-4096> : tensor<i32>
    %529 = stablehlo.broadcast_in_dim %c_161, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %530 = stablehlo.and %528, %529 : tensor<12xi32>
    %531 = stablehlo.bitcast_convert %530 : (tensor<12xi32>) -> tensor<12xf32>
    %532 = stablehlo.subtract %527, %531 : tensor<12xf32>
    %533 = stablehlo.multiply %531, %531 : tensor<12xf32>
    %534 = stablehlo.subtract %526, %533 : tensor<12xf32>
    %535 = stablehlo.add %527, %531 : tensor<12xf32>
    %536 = stablehlo.divide %534, %535 : tensor<12xf32>
    %cst_162 = stablehlo.constant dense<3.000000e+00> : tensor<f32>
    %537 = stablehlo.broadcast_in_dim %cst_162, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_163 = stablehlo.constant dense<1.750000e+00> : tensor<f32>
    %538 = stablehlo.broadcast_in_dim %cst_163, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %539 = stablehlo.subtract %521, %538 : tensor<12xf32>
    %540 = stablehlo.subtract %527, %537 : tensor<12xf32>
    %541 = stablehlo.select %523, %539, %540 : tensor<12xi1>, tensor<12xf32>
    %cst_164 = stablehlo.constant dense<1.31467748> : tensor<f32>
    %542 = stablehlo.broadcast_in_dim %cst_164, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_165 = stablehlo.constant dense<-0.167197958> : tensor<f32>
    %543 = stablehlo.broadcast_in_dim %cst_165, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %544 = stablehlo.select %524, %543, %542 : tensor<12xi1>, tensor<12xf32>
    %cst_166 = stablehlo.constant dense<0.250421584> : tensor<f32>
    %545 = stablehlo.broadcast_in_dim %cst_166, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_167 = stablehlo.constant dense<0.00266256672> : tensor<f32>
    %546 = stablehlo.broadcast_in_dim %cst_167, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %547 = stablehlo.select %524, %546, %545 : tensor<12xi1>, tensor<12xf32>
    %cst_168 = stablehlo.constant dense<-6.19600236E-4> : tensor<f32>
    %548 = stablehlo.broadcast_in_dim %cst_168, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_169 = stablehlo.constant dense<0.00684198458> : tensor<f32>
    %549 = stablehlo.broadcast_in_dim %cst_169, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %550 = stablehlo.select %524, %549, %548 : tensor<12xi1>, tensor<12xf32>
    %cst_170 = stablehlo.constant dense<-0.00190193101> : tensor<f32>
    %551 = stablehlo.broadcast_in_dim %cst_170, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_171 = stablehlo.constant dense<-0.0034470004> : tensor<f32>
    %552 = stablehlo.broadcast_in_dim %cst_171, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %553 = stablehlo.select %524, %552, %551 : tensor<12xi1>, tensor<12xf32>
    %cst_172 = stablehlo.constant dense<2.01806368E-4> : tensor<f32>
    %554 = stablehlo.broadcast_in_dim %cst_172, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_173 = stablehlo.constant dense<0.00115094346> : tensor<f32>
    %555 = stablehlo.broadcast_in_dim %cst_173, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %556 = stablehlo.select %524, %555, %554 : tensor<12xi1>, tensor<12xf32>
    %cst_174 = stablehlo.constant dense<1.5402964E-5> : tensor<f32>
    %557 = stablehlo.broadcast_in_dim %cst_174, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_175 = stablehlo.constant dense<-2.16608154E-4> : tensor<f32>
    %558 = stablehlo.broadcast_in_dim %cst_175, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %559 = stablehlo.select %524, %558, %557 : tensor<12xi1>, tensor<12xf32>
    %cst_176 = stablehlo.constant dense<-5.30976786E-6> : tensor<f32>
    %560 = stablehlo.broadcast_in_dim %cst_176, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_177 = stablehlo.constant dense<-5.21765432E-5> : tensor<f32>
    %561 = stablehlo.broadcast_in_dim %cst_177, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %562 = stablehlo.select %524, %561, %560 : tensor<12xi1>, tensor<12xf32>
    %cst_178 = stablehlo.constant dense<8.1217145E-8> : tensor<f32>
    %563 = stablehlo.broadcast_in_dim %cst_178, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_179 = stablehlo.constant dense<5.37958113E-5> : tensor<f32>
    %564 = stablehlo.broadcast_in_dim %cst_179, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %565 = stablehlo.select %524, %564, %563 : tensor<12xi1>, tensor<12xf32>
    %cst_180 = stablehlo.constant dense<9.39520248E-8> : tensor<f32>
    %566 = stablehlo.broadcast_in_dim %cst_180, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_181 = stablehlo.constant dense<-1.19642737E-5> : tensor<f32>
    %567 = stablehlo.broadcast_in_dim %cst_181, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %568 = stablehlo.select %524, %567, %566 : tensor<12xi1>, tensor<12xf32>
    %569 = stablehlo.fma %568, %541, %565 : tensor<12xf32>
    %570 = stablehlo.fma %569, %541, %562 : tensor<12xf32>
    %571 = stablehlo.fma %570, %541, %559 : tensor<12xf32>
    %572 = stablehlo.fma %571, %541, %556 : tensor<12xf32>
    %573 = stablehlo.fma %572, %541, %553 : tensor<12xf32>
    %574 = stablehlo.fma %573, %541, %550 : tensor<12xf32>
    %575 = stablehlo.fma %574, %541, %547 : tensor<12xf32>
    %576 = stablehlo.fma %575, %541, %544 : tensor<12xf32>
    %cst_182 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %577 = stablehlo.broadcast_in_dim %cst_182, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %578 = stablehlo.multiply %577, %536 : tensor<12xf32>
    %579 = stablehlo.add %578, %576 : tensor<12xf32>
    %cst_183 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %580 = stablehlo.broadcast_in_dim %cst_183, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %581 = stablehlo.multiply %580, %531 : tensor<12xf32>
    %582 = stablehlo.add %581, %579 : tensor<12xf32>
    %cst_184 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %583 = stablehlo.broadcast_in_dim %cst_184, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %584 = stablehlo.compare LT, %512, %583, FLOAT : (tensor<12xf32>, tensor<12xf32>) -> tensor<12xi1>
    %cst_185 = stablehlo.constant dense<-1.000000e+00> : tensor<f32>
    %585 = stablehlo.broadcast_in_dim %cst_185, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_186 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %586 = stablehlo.broadcast_in_dim %cst_186, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %587 = stablehlo.select %584, %585, %586 : tensor<12xi1>, tensor<12xf32>
    %588 = stablehlo.multiply %512, %576 : tensor<12xf32>
    %589 = stablehlo.multiply %587, %582 : tensor<12xf32>
    %590 = stablehlo.select %523, %588, %589 : tensor<12xi1>, tensor<12xf32>
    %cst_187 = stablehlo.constant dense<0x7FC00000> : tensor<f32>
    %591 = stablehlo.broadcast_in_dim %cst_187, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %cst_188 = stablehlo.constant dense<0x7F800000> : tensor<f32>
    %592 = stablehlo.broadcast_in_dim %cst_188, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %593 = stablehlo.multiply %239, %592 : tensor<12xf32>
    %594 = stablehlo.select %509, %593, %590 : tensor<12xi1>, tensor<12xf32>
    %595 = stablehlo.select %507, %591, %594 : tensor<12xi1>, tensor<12xf32>
    %596 = stablehlo.abs %239 : tensor<12xf32>
    %cst_189 = stablehlo.constant dense<1.050000e+01> : tensor<f32>
    %597 = stablehlo.broadcast_in_dim %cst_189, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %598 = stablehlo.minimum %596, %597 : tensor<12xf32>
    %cst_190 = stablehlo.constant dense<4.915200e+04> : tensor<f32>
    %599 = stablehlo.broadcast_in_dim %cst_190, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %600 = stablehlo.add %598, %599 : tensor<12xf32>
    %cst_191 = stablehlo.constant dense<4.915200e+04> : tensor<f32>
    %601 = stablehlo.broadcast_in_dim %cst_191, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %602 = stablehlo.subtract %600, %601 : tensor<12xf32>
    %603 = stablehlo.subtract %598, %602 : tensor<12xf32>
    %604 = stablehlo.multiply %602, %602 : tensor<12xf32>
    %605 = stablehlo.add %598, %602 : tensor<12xf32>
    %606 = stablehlo.multiply %603, %605 : tensor<12xf32>
    %607 = stablehlo.negate %604 : tensor<12xf32>
    %608 = stablehlo.exponential %607 : tensor<12xf32>
    %609 = stablehlo.negate %606 : tensor<12xf32>
    %cst_192 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %cst_193 = stablehlo.constant dense<0.50005281> : tensor<f32>
    %cst_194 = stablehlo.constant dense<0.166673735> : tensor<f32>
    %610 = stablehlo.broadcast_in_dim %cst_194, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %611 = stablehlo.broadcast_in_dim %cst_193, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %612 = stablehlo.fma %610, %609, %611 : tensor<12xf32>
    %613 = stablehlo.broadcast_in_dim %cst_192, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %614 = stablehlo.fma %612, %609, %613 : tensor<12xf32>
    %615 = stablehlo.multiply %609, %614 : tensor<12xf32>
    %cst_195 = stablehlo.constant dense<2.000000e+00> : tensor<f32>
    %616 = stablehlo.broadcast_in_dim %cst_195, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %617 = stablehlo.add %598, %616 : tensor<12xf32>
    %cst_196 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %618 = stablehlo.broadcast_in_dim %cst_196, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %619 = stablehlo.divide %618, %617 : tensor<12xf32>
    %cst_197 = stablehlo.constant dense<0.564175904> : tensor<f32>
    %cst_198 = stablehlo.constant dense<1.12936091> : tensor<f32>
    %cst_199 = stablehlo.constant dense<1.94741154> : tensor<f32>
    %cst_200 = stablehlo.constant dense<3.21784306> : tensor<f32>
    %cst_201 = stablehlo.constant dense<-0.709048152> : tensor<f32>
    %cst_202 = stablehlo.constant dense<17.3069077> : tensor<f32>
    %cst_203 = stablehlo.constant dense<-61.3700523> : tensor<f32>
    %cst_204 = stablehlo.constant dense<71.7574615> : tensor<f32>
    %cst_205 = stablehlo.constant dense<-29.7377338> : tensor<f32>
    %620 = stablehlo.broadcast_in_dim %cst_205, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %621 = stablehlo.broadcast_in_dim %cst_204, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %622 = stablehlo.fma %620, %619, %621 : tensor<12xf32>
    %623 = stablehlo.broadcast_in_dim %cst_203, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %624 = stablehlo.fma %622, %619, %623 : tensor<12xf32>
    %625 = stablehlo.broadcast_in_dim %cst_202, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %626 = stablehlo.fma %624, %619, %625 : tensor<12xf32>
    %627 = stablehlo.broadcast_in_dim %cst_201, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %628 = stablehlo.fma %626, %619, %627 : tensor<12xf32>
    %629 = stablehlo.broadcast_in_dim %cst_200, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %630 = stablehlo.fma %628, %619, %629 : tensor<12xf32>
    %631 = stablehlo.broadcast_in_dim %cst_199, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %632 = stablehlo.fma %630, %619, %631 : tensor<12xf32>
    %633 = stablehlo.broadcast_in_dim %cst_198, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %634 = stablehlo.fma %632, %619, %633 : tensor<12xf32>
    %635 = stablehlo.broadcast_in_dim %cst_197, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %636 = stablehlo.fma %634, %619, %635 : tensor<12xf32>
    %637 = stablehlo.multiply %619, %636 : tensor<12xf32>
    %638 = stablehlo.multiply %637, %615 : tensor<12xf32>
    %639 = stablehlo.add %637, %638 : tensor<12xf32>
    %640 = stablehlo.multiply %608, %639 : tensor<12xf32>
    %cst_206 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %641 = stablehlo.broadcast_in_dim %cst_206, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %642 = stablehlo.compare LT, %239, %641, FLOAT : (tensor<12xf32>, tensor<12xf32>) -> tensor<12xi1>
    %cst_207 = stablehlo.constant dense<2.000000e+00> : tensor<f32>
    %643 = stablehlo.broadcast_in_dim %cst_207, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %644 = stablehlo.subtract %643, %640 : tensor<12xf32>
    %645 = stablehlo.select %642, %644, %640 : tensor<12xi1>, tensor<12xf32>
    %646 = stablehlo.exponential %239 : tensor<12xf32>
    %647 = stablehlo.exponential_minus_one %239 : tensor<12xf32>
    %648 = stablehlo.floor %239 : tensor<12xf32>
    %649 = stablehlo.is_finite %239 : (tensor<12xf32>) -> tensor<12xi1>
    %650 = stablehlo.custom_call @cpu_lgamma_ffi(%239) {backend_config = "", mhlo.backend_config = {}, mhlo.frontend_attributes = {num_batch_dims = "1"}, operand_layouts = [dense<0> : tensor<1xindex>], result_layouts = [dense<0> : tensor<1xindex>], sdy.sharding_rule = #sdy.op_sharding_rule<([i])->([i]) {i=12}, custom>} : (tensor<12xf32>) -> tensor<12xf32>
    %651 = stablehlo.log %239 : tensor<12xf32>
    %652 = stablehlo.log_plus_one %239 : tensor<12xf32>
    %653 = stablehlo.negate %239 : tensor<12xf32>
    %654 = stablehlo.round_nearest_afz %239 : tensor<12xf32>
    %655 = stablehlo.rsqrt %239 : tensor<12xf32>
    %656 = stablehlo.sign %239 : tensor<12xf32>
    %657 = stablehlo.sine %239 : tensor<12xf32>
    %658 = chlo.sinh %239 : tensor<12xf32> -> tensor<12xf32>
    %659 = stablehlo.sqrt %239 : tensor<12xf32>
    %660 = stablehlo.tan %239 : tensor<12xf32>
    %661 = stablehlo.tanh %239 : tensor<12xf32>
    %662 = stablehlo.add %239, %243 : tensor<12xf32>
    %663 = stablehlo.atan2 %239, %243 : tensor<12xf32>
    %664 = stablehlo.divide %239, %243 : tensor<12xf32>
    %665 = stablehlo.maximum %239, %243 : tensor<12xf32>
    %666 = stablehlo.minimum %239, %243 : tensor<12xf32>
    %667 = stablehlo.multiply %239, %243 : tensor<12xf32>
    %668 = chlo.next_after %239, %243 : tensor<12xf32>, tensor<12xf32> -> tensor<12xf32>
    %669 = stablehlo.power %239, %243 : tensor<12xf32>
    %670 = stablehlo.remainder %239, %243 : tensor<12xf32>
    %671 = stablehlo.subtract %239, %243 : tensor<12xf32>
    %672 = stablehlo.compare EQ, %239, %243, FLOAT : (tensor<12xf32>, tensor<12xf32>) -> tensor<12xi1>
    %673 = stablehlo.compare NE, %239, %243, FLOAT : (tensor<12xf32>, tensor<12xf32>) -> tensor<12xi1>
    %674 = stablehlo.compare LT, %239, %243, FLOAT : (tensor<12xf32>, tensor<12xf32>) -> tensor<12xi1>
    %675 = stablehlo.compare LE, %239, %243, FLOAT : (tensor<12xf32>, tensor<12xf32>) -> tensor<12xi1>
    %676 = stablehlo.compare GT, %239, %243, FLOAT : (tensor<12xf32>, tensor<12xf32>) -> tensor<12xi1>
    %677 = stablehlo.compare GE, %239, %243, FLOAT : (tensor<12xf32>, tensor<12xf32>) -> tensor<12xi1>
    %678 = stablehlo.and %248, %255 : tensor<12xi32>
    %c_208 = stablehlo.constant dense<101> : tensor<i64>
    %679 = call @remainder(%678, %c_208) : (tensor<12xi32>, tensor<i64>) -> tensor<12xi32>
    %680 = stablehlo.or %248, %255 : tensor<12xi32>
    %c_209 = stablehlo.constant dense<101> : tensor<i64>
    %681 = call @remainder(%680, %c_209) : (tensor<12xi32>, tensor<i64>) -> tensor<12xi32>
    %682 = stablehlo.xor %248, %255 : tensor<12xi32>
    %c_210 = stablehlo.constant dense<101> : tensor<i64>
    %683 = call @remainder(%682, %c_210) : (tensor<12xi32>, tensor<i64>) -> tensor<12xi32>
    %684 = chlo.mulhi %248, %255 : tensor<12xi32>, tensor<12xi32> -> tensor<12xi32>
    %c_211 = stablehlo.constant dense<101> : tensor<i64>
    %685 = call @remainder(%684, %c_211) : (tensor<12xi32>, tensor<i64>) -> tensor<12xi32>
    %686 = stablehlo.shift_left %248, %255 : tensor<12xi32>
    %c_212 = stablehlo.constant dense<101> : tensor<i64>
    %687 = call @remainder(%686, %c_212) : (tensor<12xi32>, tensor<i64>) -> tensor<12xi32>
    %688 = stablehlo.shift_right_arithmetic %248, %255 : tensor<12xi32>
    %c_213 = stablehlo.constant dense<101> : tensor<i64>
    %689 = call @remainder(%688, %c_213) : (tensor<12xi32>, tensor<i64>) -> tensor<12xi32>
    %690 = stablehlo.shift_right_logical %248, %255 : tensor<12xi32>
    %c_214 = stablehlo.constant dense<101> : tensor<i64>
    %691 = call @remainder(%690, %c_214) : (tensor<12xi32>, tensor<i64>) -> tensor<12xi32>
    %692 = stablehlo.convert %255 : (tensor<12xi32>) -> tensor<12xi8>
    %693 = stablehlo.optimization_barrier %692 : tensor<12xi8>
    %694 = stablehlo.convert %255 : (tensor<12xi32>) -> tensor<12xi16>
    %695 = stablehlo.optimization_barrier %694 : tensor<12xi16>
    %696 = stablehlo.convert %255 : (tensor<12xi32>) -> tensor<12xi64>
    %697 = stablehlo.optimization_barrier %696 : tensor<12xi64>
    %698 = stablehlo.convert %255 : (tensor<12xi32>) -> tensor<12xui8>
    %699 = stablehlo.optimization_barrier %698 : tensor<12xui8>
    %700 = stablehlo.convert %255 : (tensor<12xi32>) -> tensor<12xui16>
    %701 = stablehlo.optimization_barrier %700 : tensor<12xui16>
    %702 = stablehlo.convert %255 : (tensor<12xi32>) -> tensor<12xui32>
    %703 = stablehlo.optimization_barrier %702 : tensor<12xui32>
    %704 = stablehlo.convert %255 : (tensor<12xi32>) -> tensor<12xui64>
    %705 = stablehlo.optimization_barrier %704 : tensor<12xui64>
    %706 = stablehlo.convert %255 : (tensor<12xi32>) -> tensor<12xf16>
    %707 = stablehlo.optimization_barrier %706 : tensor<12xf16>
    %708 = stablehlo.convert %255 : (tensor<12xi32>) -> tensor<12xbf16>
    %709 = stablehlo.optimization_barrier %708 : tensor<12xbf16>
    %710 = stablehlo.convert %255 : (tensor<12xi32>) -> tensor<12xf64>
    %711 = stablehlo.optimization_barrier %710 : tensor<12xf64>
    %712 = stablehlo.convert %255 : (tensor<12xi32>) -> tensor<12xcomplex<f64>>
    %713 = stablehlo.optimization_barrier %712 : tensor<12xcomplex<f64>>
    %714 = stablehlo.real %713 : (tensor<12xcomplex<f64>>) -> tensor<12xf64>
    %cst_215 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %715 = stablehlo.broadcast_in_dim %cst_215, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %716 = stablehlo.add %243, %715 : tensor<12xf32>
    %717 = chlo.acosh %716 : tensor<12xf32> -> tensor<12xf32>
    %cst_216 = stablehlo.constant dense<4.000000e+00> : tensor<f32>
    %718 = stablehlo.broadcast_in_dim %cst_216, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %719 = stablehlo.multiply %718, %243 : tensor<12xf32>
    %720 = stablehlo.round_nearest_even %719 : tensor<12xf32>
    %cst_217 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %721 = stablehlo.broadcast_in_dim %cst_217, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %722 = chlo.polygamma %721, %243 : tensor<12xf32>, tensor<12xf32> -> tensor<12xf32>
    %cst_218 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %723 = stablehlo.broadcast_in_dim %cst_218, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %724 = stablehlo.add %243, %723 : tensor<12xf32>
    %725 = chlo.zeta %724, %243 : tensor<12xf32>, tensor<12xf32> -> tensor<12xf32>
    %726 = stablehlo.fma %239, %243, %239 : tensor<12xf32>
    %727 = stablehlo.reduce_precision %239, format = e5m2 : tensor<12xf32>
    %728 = stablehlo.bitcast_convert %239 : (tensor<12xf32>) -> tensor<12xi32>
    %c_219 = stablehlo.constant dense<20> : tensor<i32>
    %729 = stablehlo.broadcast_in_dim %c_219, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %730 = stablehlo.shift_right_arithmetic %728, %729 : tensor<12xi32>
    %731 = stablehlo.count_leading_zeros %255 : tensor<12xi32>
    %732 = stablehlo.not %248 : tensor<12xi32>
    %733 = stablehlo.popcnt %732 : tensor<12xi32>
    %734 = stablehlo.add %731, %733 : tensor<12xi32>
    %735 = stablehlo.real %257 : (tensor<12xcomplex<f32>>) -> tensor<12xf32>
    %736 = stablehlo.imag %257 : (tensor<12xcomplex<f32>>) -> tensor<12xf32>
    %737 = stablehlo.subtract %735, %736 : tensor<12xf32>
    %738 = stablehlo.reshape %122 : (tensor<12x12xf32>) -> tensor<144xf32>
    %739 = stablehlo.reshape %132 : (tensor<12x12xf32>) -> tensor<144xf32>
    %740 = stablehlo.reshape %137 : (tensor<12x12xf32>) -> tensor<144xf32>
    %741 = stablehlo.reshape %152 : (tensor<12x12xf32>) -> tensor<144xf32>
    %742 = stablehlo.reshape %154 : (tensor<12x12xf32>) -> tensor<144xf32>
    %743 = stablehlo.reshape %169 : (tensor<12x12xf32>) -> tensor<144xf32>
    %744 = stablehlo.reshape %172 : (tensor<12x12xf32>) -> tensor<144xf32>
    %745 = stablehlo.reshape %191 : (tensor<12x12xf32>) -> tensor<144xf32>
    %746 = stablehlo.convert %649 : (tensor<12xi1>) -> tensor<12xf32>
    %747 = stablehlo.convert %672 : (tensor<12xi1>) -> tensor<12xf32>
    %748 = stablehlo.convert %673 : (tensor<12xi1>) -> tensor<12xf32>
    %749 = stablehlo.convert %674 : (tensor<12xi1>) -> tensor<12xf32>
    %750 = stablehlo.convert %675 : (tensor<12xi1>) -> tensor<12xf32>
    %751 = stablehlo.convert %676 : (tensor<12xi1>) -> tensor<12xf32>
    %752 = stablehlo.convert %677 : (tensor<12xi1>) -> tensor<12xf32>
    %753 = stablehlo.convert %679 : (tensor<12xi32>) -> tensor<12xf32>
    %754 = stablehlo.convert %681 : (tensor<12xi32>) -> tensor<12xf32>
    %755 = stablehlo.convert %683 : (tensor<12xi32>) -> tensor<12xf32>
    %756 = stablehlo.convert %685 : (tensor<12xi32>) -> tensor<12xf32>
    %757 = stablehlo.convert %687 : (tensor<12xi32>) -> tensor<12xf32>
    %758 = stablehlo.convert %689 : (tensor<12xi32>) -> tensor<12xf32>
    %759 = stablehlo.convert %691 : (tensor<12xi32>) -> tensor<12xf32>
    %760 = stablehlo.convert %693 : (tensor<12xi8>) -> tensor<12xf32>
    %761 = stablehlo.convert %695 : (tensor<12xi16>) -> tensor<12xf32>
    %762 = stablehlo.convert %697 : (tensor<12xi64>) -> tensor<12xf32>
    %763 = stablehlo.convert %699 : (tensor<12xui8>) -> tensor<12xf32>
    %764 = stablehlo.convert %701 : (tensor<12xui16>) -> tensor<12xf32>
    %765 = stablehlo.convert %703 : (tensor<12xui32>) -> tensor<12xf32>
    %766 = stablehlo.convert %705 : (tensor<12xui64>) -> tensor<12xf32>
    %767 = stablehlo.convert %707 : (tensor<12xf16>) -> tensor<12xf32>
    %768 = stablehlo.convert %709 : (tensor<12xbf16>) -> tensor<12xf32>
    %769 = stablehlo.convert %711 : (tensor<12xf64>) -> tensor<12xf32>
    %770 = stablehlo.convert %714 : (tensor<12xf64>) -> tensor<12xf32>
    %771 = stablehlo.convert %730 : (tensor<12xi32>) -> tensor<12xf32>
    %772 = stablehlo.convert %734 : (tensor<12xi32>) -> tensor<12xf32>
    %773 = stablehlo.iota dim = 0 : tensor<12xf32>
    %774 = stablehlo.cosine %773 : tensor<12xf32>
    %775 = stablehlo.dot_general %19#2, %774, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %776 = stablehlo.iota dim = 0 : tensor<12xf32>
    %777 = stablehlo.cosine %776 : tensor<12xf32>
    %778 = stablehlo.dot_general %36, %777, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %779 = stablehlo.iota dim = 0 : tensor<192xf32>
    %780 = stablehlo.cosine %779 : tensor<192xf32>
    %781 = stablehlo.dot_general %48, %780, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<192xf32>, tensor<192xf32>) -> tensor<f32>
    %782 = stablehlo.iota dim = 0 : tensor<7xf32>
    %783 = stablehlo.cosine %782 : tensor<7xf32>
    %784 = stablehlo.dot_general %91, %783, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<7xf32>, tensor<7xf32>) -> tensor<f32>
    %785 = stablehlo.iota dim = 0 : tensor<12xf32>
    %786 = stablehlo.cosine %785 : tensor<12xf32>
    %787 = stablehlo.dot_general %93, %786, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %788 = stablehlo.iota dim = 0 : tensor<12xf32>
    %789 = stablehlo.cosine %788 : tensor<12xf32>
    %790 = stablehlo.dot_general %98, %789, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %791 = stablehlo.iota dim = 0 : tensor<12xf32>
    %792 = stablehlo.cosine %791 : tensor<12xf32>
    %793 = stablehlo.dot_general %120, %792, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %794 = stablehlo.iota dim = 0 : tensor<144xf32>
    %795 = stablehlo.cosine %794 : tensor<144xf32>
    %796 = stablehlo.dot_general %738, %795, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<144xf32>, tensor<144xf32>) -> tensor<f32>
    %797 = stablehlo.iota dim = 0 : tensor<144xf32>
    %798 = stablehlo.cosine %797 : tensor<144xf32>
    %799 = stablehlo.dot_general %739, %798, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<144xf32>, tensor<144xf32>) -> tensor<f32>
    %800 = stablehlo.iota dim = 0 : tensor<12xf32>
    %801 = stablehlo.cosine %800 : tensor<12xf32>
    %802 = stablehlo.dot_general %136, %801, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %803 = stablehlo.iota dim = 0 : tensor<144xf32>
    %804 = stablehlo.cosine %803 : tensor<144xf32>
    %805 = stablehlo.dot_general %740, %804, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<144xf32>, tensor<144xf32>) -> tensor<f32>
    %806 = stablehlo.iota dim = 0 : tensor<144xf32>
    %807 = stablehlo.cosine %806 : tensor<144xf32>
    %808 = stablehlo.dot_general %741, %807, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<144xf32>, tensor<144xf32>) -> tensor<f32>
    %809 = stablehlo.iota dim = 0 : tensor<144xf32>
    %810 = stablehlo.cosine %809 : tensor<144xf32>
    %811 = stablehlo.dot_general %742, %810, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<144xf32>, tensor<144xf32>) -> tensor<f32>
    %812 = stablehlo.iota dim = 0 : tensor<144xf32>
    %813 = stablehlo.cosine %812 : tensor<144xf32>
    %814 = stablehlo.dot_general %743, %813, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<144xf32>, tensor<144xf32>) -> tensor<f32>
    %815 = stablehlo.iota dim = 0 : tensor<144xf32>
    %816 = stablehlo.cosine %815 : tensor<144xf32>
    %817 = stablehlo.dot_general %744, %816, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<144xf32>, tensor<144xf32>) -> tensor<f32>
    %818 = stablehlo.iota dim = 0 : tensor<144xf32>
    %819 = stablehlo.cosine %818 : tensor<144xf32>
    %820 = stablehlo.dot_general %745, %819, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<144xf32>, tensor<144xf32>) -> tensor<f32>
    %821 = stablehlo.iota dim = 0 : tensor<12xf32>
    %822 = stablehlo.cosine %821 : tensor<12xf32>
    %823 = stablehlo.dot_general %192, %822, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %824 = stablehlo.iota dim = 0 : tensor<12xf32>
    %825 = stablehlo.cosine %824 : tensor<12xf32>
    %826 = stablehlo.dot_general %232, %825, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %827 = stablehlo.iota dim = 0 : tensor<12xf32>
    %828 = stablehlo.cosine %827 : tensor<12xf32>
    %829 = stablehlo.dot_general %233, %828, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %830 = stablehlo.iota dim = 0 : tensor<12xf32>
    %831 = stablehlo.cosine %830 : tensor<12xf32>
    %832 = stablehlo.dot_general %258, %831, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %833 = stablehlo.iota dim = 0 : tensor<12xf32>
    %834 = stablehlo.cosine %833 : tensor<12xf32>
    %835 = stablehlo.dot_general %259, %834, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %836 = stablehlo.iota dim = 0 : tensor<12xf32>
    %837 = stablehlo.cosine %836 : tensor<12xf32>
    %838 = stablehlo.dot_general %260, %837, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %839 = stablehlo.iota dim = 0 : tensor<12xf32>
    %840 = stablehlo.cosine %839 : tensor<12xf32>
    %841 = stablehlo.dot_general %261, %840, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %842 = stablehlo.iota dim = 0 : tensor<12xf32>
    %843 = stablehlo.cosine %842 : tensor<12xf32>
    %844 = stablehlo.dot_general %262, %843, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %845 = stablehlo.iota dim = 0 : tensor<12xf32>
    %846 = stablehlo.cosine %845 : tensor<12xf32>
    %847 = stablehlo.dot_general %263, %846, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %848 = stablehlo.iota dim = 0 : tensor<12xf32>
    %849 = stablehlo.cosine %848 : tensor<12xf32>
    %850 = stablehlo.dot_general %496, %849, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %851 = stablehlo.iota dim = 0 : tensor<12xf32>
    %852 = stablehlo.cosine %851 : tensor<12xf32>
    %853 = stablehlo.dot_general %497, %852, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %854 = stablehlo.iota dim = 0 : tensor<12xf32>
    %855 = stablehlo.cosine %854 : tensor<12xf32>
    %856 = stablehlo.dot_general %498, %855, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %857 = stablehlo.iota dim = 0 : tensor<12xf32>
    %858 = stablehlo.cosine %857 : tensor<12xf32>
    %859 = stablehlo.dot_general %499, %858, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %860 = stablehlo.iota dim = 0 : tensor<12xf32>
    %861 = stablehlo.cosine %860 : tensor<12xf32>
    %862 = stablehlo.dot_general %500, %861, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %863 = stablehlo.iota dim = 0 : tensor<12xf32>
    %864 = stablehlo.cosine %863 : tensor<12xf32>
    %865 = stablehlo.dot_general %501, %864, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %866 = stablehlo.iota dim = 0 : tensor<12xf32>
    %867 = stablehlo.cosine %866 : tensor<12xf32>
    %868 = stablehlo.dot_general %502, %867, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %869 = stablehlo.iota dim = 0 : tensor<12xf32>
    %870 = stablehlo.cosine %869 : tensor<12xf32>
    %871 = stablehlo.dot_general %595, %870, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %872 = stablehlo.iota dim = 0 : tensor<12xf32>
    %873 = stablehlo.cosine %872 : tensor<12xf32>
    %874 = stablehlo.dot_general %645, %873, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %875 = stablehlo.iota dim = 0 : tensor<12xf32>
    %876 = stablehlo.cosine %875 : tensor<12xf32>
    %877 = stablehlo.dot_general %646, %876, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %878 = stablehlo.iota dim = 0 : tensor<12xf32>
    %879 = stablehlo.cosine %878 : tensor<12xf32>
    %880 = stablehlo.dot_general %647, %879, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %881 = stablehlo.iota dim = 0 : tensor<12xf32>
    %882 = stablehlo.cosine %881 : tensor<12xf32>
    %883 = stablehlo.dot_general %648, %882, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %884 = stablehlo.iota dim = 0 : tensor<12xf32>
    %885 = stablehlo.cosine %884 : tensor<12xf32>
    %886 = stablehlo.dot_general %746, %885, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %887 = stablehlo.iota dim = 0 : tensor<12xf32>
    %888 = stablehlo.cosine %887 : tensor<12xf32>
    %889 = stablehlo.dot_general %650, %888, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %890 = stablehlo.iota dim = 0 : tensor<12xf32>
    %891 = stablehlo.cosine %890 : tensor<12xf32>
    %892 = stablehlo.dot_general %651, %891, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %893 = stablehlo.iota dim = 0 : tensor<12xf32>
    %894 = stablehlo.cosine %893 : tensor<12xf32>
    %895 = stablehlo.dot_general %652, %894, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %896 = stablehlo.iota dim = 0 : tensor<12xf32>
    %897 = stablehlo.cosine %896 : tensor<12xf32>
    %898 = stablehlo.dot_general %653, %897, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %899 = stablehlo.iota dim = 0 : tensor<12xf32>
    %900 = stablehlo.cosine %899 : tensor<12xf32>
    %901 = stablehlo.dot_general %654, %900, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %902 = stablehlo.iota dim = 0 : tensor<12xf32>
    %903 = stablehlo.cosine %902 : tensor<12xf32>
    %904 = stablehlo.dot_general %655, %903, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %905 = stablehlo.iota dim = 0 : tensor<12xf32>
    %906 = stablehlo.cosine %905 : tensor<12xf32>
    %907 = stablehlo.dot_general %656, %906, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %908 = stablehlo.iota dim = 0 : tensor<12xf32>
    %909 = stablehlo.cosine %908 : tensor<12xf32>
    %910 = stablehlo.dot_general %657, %909, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %911 = stablehlo.iota dim = 0 : tensor<12xf32>
    %912 = stablehlo.cosine %911 : tensor<12xf32>
    %913 = stablehlo.dot_general %658, %912, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %914 = stablehlo.iota dim = 0 : tensor<12xf32>
    %915 = stablehlo.cosine %914 : tensor<12xf32>
    %916 = stablehlo.dot_general %659, %915, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %917 = stablehlo.iota dim = 0 : tensor<12xf32>
    %918 = stablehlo.cosine %917 : tensor<12xf32>
    %919 = stablehlo.dot_general %660, %918, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %920 = stablehlo.iota dim = 0 : tensor<12xf32>
    %921 = stablehlo.cosine %920 : tensor<12xf32>
    %922 = stablehlo.dot_general %661, %921, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %923 = stablehlo.iota dim = 0 : tensor<12xf32>
    %924 = stablehlo.cosine %923 : tensor<12xf32>
    %925 = stablehlo.dot_general %662, %924, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %926 = stablehlo.iota dim = 0 : tensor<12xf32>
    %927 = stablehlo.cosine %926 : tensor<12xf32>
    %928 = stablehlo.dot_general %663, %927, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %929 = stablehlo.iota dim = 0 : tensor<12xf32>
    %930 = stablehlo.cosine %929 : tensor<12xf32>
    %931 = stablehlo.dot_general %664, %930, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %932 = stablehlo.iota dim = 0 : tensor<12xf32>
    %933 = stablehlo.cosine %932 : tensor<12xf32>
    %934 = stablehlo.dot_general %665, %933, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %935 = stablehlo.iota dim = 0 : tensor<12xf32>
    %936 = stablehlo.cosine %935 : tensor<12xf32>
    %937 = stablehlo.dot_general %666, %936, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %938 = stablehlo.iota dim = 0 : tensor<12xf32>
    %939 = stablehlo.cosine %938 : tensor<12xf32>
    %940 = stablehlo.dot_general %667, %939, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %941 = stablehlo.iota dim = 0 : tensor<12xf32>
    %942 = stablehlo.cosine %941 : tensor<12xf32>
    %943 = stablehlo.dot_general %668, %942, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %944 = stablehlo.iota dim = 0 : tensor<12xf32>
    %945 = stablehlo.cosine %944 : tensor<12xf32>
    %946 = stablehlo.dot_general %669, %945, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %947 = stablehlo.iota dim = 0 : tensor<12xf32>
    %948 = stablehlo.cosine %947 : tensor<12xf32>
    %949 = stablehlo.dot_general %670, %948, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %950 = stablehlo.iota dim = 0 : tensor<12xf32>
    %951 = stablehlo.cosine %950 : tensor<12xf32>
    %952 = stablehlo.dot_general %671, %951, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %953 = stablehlo.iota dim = 0 : tensor<12xf32>
    %954 = stablehlo.cosine %953 : tensor<12xf32>
    %955 = stablehlo.dot_general %747, %954, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %956 = stablehlo.iota dim = 0 : tensor<12xf32>
    %957 = stablehlo.cosine %956 : tensor<12xf32>
    %958 = stablehlo.dot_general %748, %957, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %959 = stablehlo.iota dim = 0 : tensor<12xf32>
    %960 = stablehlo.cosine %959 : tensor<12xf32>
    %961 = stablehlo.dot_general %749, %960, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %962 = stablehlo.iota dim = 0 : tensor<12xf32>
    %963 = stablehlo.cosine %962 : tensor<12xf32>
    %964 = stablehlo.dot_general %750, %963, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %965 = stablehlo.iota dim = 0 : tensor<12xf32>
    %966 = stablehlo.cosine %965 : tensor<12xf32>
    %967 = stablehlo.dot_general %751, %966, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %968 = stablehlo.iota dim = 0 : tensor<12xf32>
    %969 = stablehlo.cosine %968 : tensor<12xf32>
    %970 = stablehlo.dot_general %752, %969, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %971 = stablehlo.iota dim = 0 : tensor<12xf32>
    %972 = stablehlo.cosine %971 : tensor<12xf32>
    %973 = stablehlo.dot_general %753, %972, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %974 = stablehlo.iota dim = 0 : tensor<12xf32>
    %975 = stablehlo.cosine %974 : tensor<12xf32>
    %976 = stablehlo.dot_general %754, %975, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %977 = stablehlo.iota dim = 0 : tensor<12xf32>
    %978 = stablehlo.cosine %977 : tensor<12xf32>
    %979 = stablehlo.dot_general %755, %978, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %980 = stablehlo.iota dim = 0 : tensor<12xf32>
    %981 = stablehlo.cosine %980 : tensor<12xf32>
    %982 = stablehlo.dot_general %756, %981, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %983 = stablehlo.iota dim = 0 : tensor<12xf32>
    %984 = stablehlo.cosine %983 : tensor<12xf32>
    %985 = stablehlo.dot_general %757, %984, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %986 = stablehlo.iota dim = 0 : tensor<12xf32>
    %987 = stablehlo.cosine %986 : tensor<12xf32>
    %988 = stablehlo.dot_general %758, %987, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %989 = stablehlo.iota dim = 0 : tensor<12xf32>
    %990 = stablehlo.cosine %989 : tensor<12xf32>
    %991 = stablehlo.dot_general %759, %990, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %992 = stablehlo.iota dim = 0 : tensor<12xf32>
    %993 = stablehlo.cosine %992 : tensor<12xf32>
    %994 = stablehlo.dot_general %760, %993, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %995 = stablehlo.iota dim = 0 : tensor<12xf32>
    %996 = stablehlo.cosine %995 : tensor<12xf32>
    %997 = stablehlo.dot_general %761, %996, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %998 = stablehlo.iota dim = 0 : tensor<12xf32>
    %999 = stablehlo.cosine %998 : tensor<12xf32>
    %1000 = stablehlo.dot_general %762, %999, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %1001 = stablehlo.iota dim = 0 : tensor<12xf32>
    %1002 = stablehlo.cosine %1001 : tensor<12xf32>
    %1003 = stablehlo.dot_general %763, %1002, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %1004 = stablehlo.iota dim = 0 : tensor<12xf32>
    %1005 = stablehlo.cosine %1004 : tensor<12xf32>
    %1006 = stablehlo.dot_general %764, %1005, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %1007 = stablehlo.iota dim = 0 : tensor<12xf32>
    %1008 = stablehlo.cosine %1007 : tensor<12xf32>
    %1009 = stablehlo.dot_general %765, %1008, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %1010 = stablehlo.iota dim = 0 : tensor<12xf32>
    %1011 = stablehlo.cosine %1010 : tensor<12xf32>
    %1012 = stablehlo.dot_general %766, %1011, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %1013 = stablehlo.iota dim = 0 : tensor<12xf32>
    %1014 = stablehlo.cosine %1013 : tensor<12xf32>
    %1015 = stablehlo.dot_general %767, %1014, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %1016 = stablehlo.iota dim = 0 : tensor<12xf32>
    %1017 = stablehlo.cosine %1016 : tensor<12xf32>
    %1018 = stablehlo.dot_general %768, %1017, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %1019 = stablehlo.iota dim = 0 : tensor<12xf32>
    %1020 = stablehlo.cosine %1019 : tensor<12xf32>
    %1021 = stablehlo.dot_general %769, %1020, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %1022 = stablehlo.iota dim = 0 : tensor<12xf32>
    %1023 = stablehlo.cosine %1022 : tensor<12xf32>
    %1024 = stablehlo.dot_general %770, %1023, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %1025 = stablehlo.iota dim = 0 : tensor<12xf32>
    %1026 = stablehlo.cosine %1025 : tensor<12xf32>
    %1027 = stablehlo.dot_general %717, %1026, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %1028 = stablehlo.iota dim = 0 : tensor<12xf32>
    %1029 = stablehlo.cosine %1028 : tensor<12xf32>
    %1030 = stablehlo.dot_general %720, %1029, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %1031 = stablehlo.iota dim = 0 : tensor<12xf32>
    %1032 = stablehlo.cosine %1031 : tensor<12xf32>
    %1033 = stablehlo.dot_general %722, %1032, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %1034 = stablehlo.iota dim = 0 : tensor<12xf32>
    %1035 = stablehlo.cosine %1034 : tensor<12xf32>
    %1036 = stablehlo.dot_general %725, %1035, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %1037 = stablehlo.iota dim = 0 : tensor<12xf32>
    %1038 = stablehlo.cosine %1037 : tensor<12xf32>
    %1039 = stablehlo.dot_general %726, %1038, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %1040 = stablehlo.iota dim = 0 : tensor<12xf32>
    %1041 = stablehlo.cosine %1040 : tensor<12xf32>
    %1042 = stablehlo.dot_general %727, %1041, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %1043 = stablehlo.iota dim = 0 : tensor<12xf32>
    %1044 = stablehlo.cosine %1043 : tensor<12xf32>
    %1045 = stablehlo.dot_general %771, %1044, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %1046 = stablehlo.iota dim = 0 : tensor<12xf32>
    %1047 = stablehlo.cosine %1046 : tensor<12xf32>
    %1048 = stablehlo.dot_general %772, %1047, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %1049 = stablehlo.iota dim = 0 : tensor<12xf32>
    %1050 = stablehlo.cosine %1049 : tensor<12xf32>
    %1051 = stablehlo.dot_general %737, %1050, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<12xf32>, tensor<12xf32>) -> tensor<f32>
    %1052 = stablehlo.broadcast_in_dim %775, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1053 = stablehlo.broadcast_in_dim %778, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1054 = stablehlo.broadcast_in_dim %781, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1055 = stablehlo.broadcast_in_dim %784, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1056 = stablehlo.broadcast_in_dim %787, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1057 = stablehlo.broadcast_in_dim %790, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1058 = stablehlo.broadcast_in_dim %793, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1059 = stablehlo.broadcast_in_dim %796, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1060 = stablehlo.broadcast_in_dim %799, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1061 = stablehlo.broadcast_in_dim %802, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1062 = stablehlo.broadcast_in_dim %805, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1063 = stablehlo.broadcast_in_dim %808, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1064 = stablehlo.broadcast_in_dim %811, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1065 = stablehlo.broadcast_in_dim %814, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1066 = stablehlo.broadcast_in_dim %817, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1067 = stablehlo.broadcast_in_dim %820, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1068 = stablehlo.broadcast_in_dim %823, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1069 = stablehlo.broadcast_in_dim %826, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1070 = stablehlo.broadcast_in_dim %829, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1071 = stablehlo.broadcast_in_dim %832, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1072 = stablehlo.broadcast_in_dim %835, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1073 = stablehlo.broadcast_in_dim %838, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1074 = stablehlo.broadcast_in_dim %841, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1075 = stablehlo.broadcast_in_dim %844, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1076 = stablehlo.broadcast_in_dim %847, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1077 = stablehlo.broadcast_in_dim %850, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1078 = stablehlo.broadcast_in_dim %853, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1079 = stablehlo.broadcast_in_dim %856, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1080 = stablehlo.broadcast_in_dim %859, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1081 = stablehlo.broadcast_in_dim %862, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1082 = stablehlo.broadcast_in_dim %865, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1083 = stablehlo.broadcast_in_dim %868, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1084 = stablehlo.broadcast_in_dim %871, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1085 = stablehlo.broadcast_in_dim %874, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1086 = stablehlo.broadcast_in_dim %877, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1087 = stablehlo.broadcast_in_dim %880, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1088 = stablehlo.broadcast_in_dim %883, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1089 = stablehlo.broadcast_in_dim %886, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1090 = stablehlo.broadcast_in_dim %889, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1091 = stablehlo.broadcast_in_dim %892, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1092 = stablehlo.broadcast_in_dim %895, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1093 = stablehlo.broadcast_in_dim %898, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1094 = stablehlo.broadcast_in_dim %901, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1095 = stablehlo.broadcast_in_dim %904, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1096 = stablehlo.broadcast_in_dim %907, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1097 = stablehlo.broadcast_in_dim %910, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1098 = stablehlo.broadcast_in_dim %913, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1099 = stablehlo.broadcast_in_dim %916, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1100 = stablehlo.broadcast_in_dim %919, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1101 = stablehlo.broadcast_in_dim %922, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1102 = stablehlo.broadcast_in_dim %925, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1103 = stablehlo.broadcast_in_dim %928, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1104 = stablehlo.broadcast_in_dim %931, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1105 = stablehlo.broadcast_in_dim %934, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1106 = stablehlo.broadcast_in_dim %937, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1107 = stablehlo.broadcast_in_dim %940, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1108 = stablehlo.broadcast_in_dim %943, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1109 = stablehlo.broadcast_in_dim %946, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1110 = stablehlo.broadcast_in_dim %949, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1111 = stablehlo.broadcast_in_dim %952, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1112 = stablehlo.broadcast_in_dim %955, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1113 = stablehlo.broadcast_in_dim %958, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1114 = stablehlo.broadcast_in_dim %961, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1115 = stablehlo.broadcast_in_dim %964, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1116 = stablehlo.broadcast_in_dim %967, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1117 = stablehlo.broadcast_in_dim %970, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1118 = stablehlo.broadcast_in_dim %973, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1119 = stablehlo.broadcast_in_dim %976, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1120 = stablehlo.broadcast_in_dim %979, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1121 = stablehlo.broadcast_in_dim %982, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1122 = stablehlo.broadcast_in_dim %985, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1123 = stablehlo.broadcast_in_dim %988, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1124 = stablehlo.broadcast_in_dim %991, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1125 = stablehlo.broadcast_in_dim %994, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1126 = stablehlo.broadcast_in_dim %997, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1127 = stablehlo.broadcast_in_dim %1000, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1128 = stablehlo.broadcast_in_dim %1003, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1129 = stablehlo.broadcast_in_dim %1006, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1130 = stablehlo.broadcast_in_dim %1009, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1131 = stablehlo.broadcast_in_dim %1012, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1132 = stablehlo.broadcast_in_dim %1015, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1133 = stablehlo.broadcast_in_dim %1018, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1134 = stablehlo.broadcast_in_dim %1021, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1135 = stablehlo.broadcast_in_dim %1024, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1136 = stablehlo.broadcast_in_dim %1027, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1137 = stablehlo.broadcast_in_dim %1030, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1138 = stablehlo.broadcast_in_dim %1033, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1139 = stablehlo.broadcast_in_dim %1036, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1140 = stablehlo.broadcast_in_dim %1039, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1141 = stablehlo.broadcast_in_dim %1042, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1142 = stablehlo.broadcast_in_dim %1045, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1143 = stablehlo.broadcast_in_dim %1048, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1144 = stablehlo.broadcast_in_dim %1051, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1145 = stablehlo.concatenate %1052, %1053, %1054, %1055, %1056, %1057, %1058, %1059, %1060, %1061, %1062, %1063, %1064, %1065, %1066, %1067, dim = 0 : (tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<16xf32>
    %1146 = stablehlo.concatenate %1068, %1069, %1070, %1071, %1072, %1073, %1074, %1075, %1076, %1077, %1078, %1079, %1080, %1081, %1082, %1083, dim = 0 : (tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<16xf32>
    %1147 = stablehlo.concatenate %1084, %1085, %1086, %1087, %1088, %1089, %1090, %1091, %1092, %1093, %1094, %1095, %1096, %1097, %1098, %1099, dim = 0 : (tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<16xf32>
    %1148 = stablehlo.concatenate %1100, %1101, %1102, %1103, %1104, %1105, %1106, %1107, %1108, %1109, %1110, %1111, %1112, %1113, %1114, %1115, dim = 0 : (tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<16xf32>
    %1149 = stablehlo.concatenate %1116, %1117, %1118, %1119, %1120, %1121, %1122, %1123, %1124, %1125, %1126, %1127, %1128, %1129, %1130, %1131, dim = 0 : (tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<16xf32>
    %1150 = stablehlo.concatenate %1132, %1133, %1134, %1135, %1136, %1137, %1138, %1139, %1140, %1141, %1142, %1143, %1144, dim = 0 : (tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<13xf32>
    %1151 = stablehlo.concatenate %1145, %1146, %1147, %1148, %1149, %1150, dim = 0 : (tensor<16xf32>, tensor<16xf32>, tensor<16xf32>, tensor<16xf32>, tensor<16xf32>, tensor<13xf32>) -> tensor<93xf32>
    return %1151 : tensor<93xf32>
  }
  func.func private @relu(%arg0: tensor<12x12xf32>) -> tensor<12x12xf32> {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %0 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<12x12xf32>
    %1 = stablehlo.maximum %arg0, %0 : tensor<12x12xf32>
    return %1 : tensor<12x12xf32>
  }
  func.func private @dynamic_index_in_dim(%arg0: tensor<12x12xf32>, %arg1: tensor<i64>) -> tensor<12xf32> {
    %c = stablehlo.constant dense<0> : tensor<i64>
    %0 = stablehlo.dynamic_slice %arg0, %arg1, %c, sizes = [1, 12] : (tensor<12x12xf32>, tensor<i64>, tensor<i64>) -> tensor<1x12xf32>
    %1 = stablehlo.reshape %0 : (tensor<1x12xf32>) -> tensor<12xf32>
    return %1 : tensor<12xf32>
  }
  func.func private @dynamic_update_index_in_dim(%arg0: tensor<12xf32>, %arg1: tensor<f32>, %arg2: tensor<i64>) -> tensor<12xf32> {
    %0 = stablehlo.broadcast_in_dim %arg1, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1 = stablehlo.dynamic_update_slice %arg0, %0, %arg2 : (tensor<12xf32>, tensor<1xf32>, tensor<i64>) -> tensor<12xf32>
    return %1 : tensor<12xf32>
  }
  func.func private @fft(%arg0: tensor<12xf32>) -> tensor<7xcomplex<f32>> {
    %0 = stablehlo.fft %arg0, type = RFFT, length = [12] : (tensor<12xf32>) -> tensor<7xcomplex<f32>>
    return %0 : tensor<7xcomplex<f32>>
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
  func.func private @fft_0(%arg0: tensor<7xcomplex<f32>>) -> tensor<7xcomplex<f32>> {
    %0 = stablehlo.fft %arg0, type = FFT, length = [7] : (tensor<7xcomplex<f32>>) -> tensor<7xcomplex<f32>>
    return %0 : tensor<7xcomplex<f32>>
  }
  func.func private @fft_1(%arg0: tensor<7xcomplex<f32>>) -> tensor<7xcomplex<f32>> {
    %0 = stablehlo.fft %arg0, type = IFFT, length = [7] : (tensor<7xcomplex<f32>>) -> tensor<7xcomplex<f32>>
    return %0 : tensor<7xcomplex<f32>>
  }
  func.func private @fft_2(%arg0: tensor<7xcomplex<f32>>) -> tensor<12xf32> {
    %0 = stablehlo.fft %arg0, type = IRFFT, length = [12] : (tensor<7xcomplex<f32>>) -> tensor<12xf32>
    return %0 : tensor<12xf32>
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
    %11 = stablehlo.iota dim = 0 : tensor<12x12xi64>
    %c_1 = stablehlo.constant dense<0> : tensor<i64>
    %12 = stablehlo.broadcast_in_dim %c_1, dims = [] : (tensor<i64>) -> tensor<12x12xi64>
    %13 = stablehlo.add %11, %12 : tensor<12x12xi64>
    %14 = stablehlo.iota dim = 1 : tensor<12x12xi64>
    %15 = stablehlo.compare GE, %13, %14, SIGNED : (tensor<12x12xi64>, tensor<12x12xi64>) -> tensor<12x12xi1>
    %cst_2 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %16 = stablehlo.broadcast_in_dim %cst_2, dims = [] : (tensor<f32>) -> tensor<12x12xf32>
    %17 = stablehlo.select %15, %10, %16 : tensor<12x12xi1>, tensor<12x12xf32>
    return %17 : tensor<12x12xf32>
  }
  func.func private @qr(%arg0: tensor<12x12xf32>) -> (tensor<12x12xf32>, tensor<12xf32>) {
    %0:2 = stablehlo.custom_call @lapack_sgeqrf_ffi(%arg0) {backend_config = "", mhlo.backend_config = {}, mhlo.frontend_attributes = {num_batch_dims = "0"}, operand_layouts = [dense<[0, 1]> : tensor<2xindex>], output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [0], operand_index = 0, operand_tuple_indices = []>], result_layouts = [dense<[0, 1]> : tensor<2xindex>, dense<0> : tensor<1xindex>], sdy.sharding_rule = #sdy.op_sharding_rule<([i, j])->([k, l], [m]) {i=12, j=12, k=12, l=12, m=12}, custom>} : (tensor<12x12xf32>) -> (tensor<12x12xf32>, tensor<12xf32>)
    %1 = stablehlo.transpose %0#0, dims = [1, 0] : (tensor<12x12xf32>) -> tensor<12x12xf32>
    return %1, %0#1 : tensor<12x12xf32>, tensor<12xf32>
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
    %c_1 = stablehlo.constant dense<0> : tensor<i64>
    %c_2 = stablehlo.constant dense<0> : tensor<i64>
    %10:4 = stablehlo.while(%iterArg = %2, %iterArg_3 = %c_2, %iterArg_4 = %c_1, %iterArg_5 = %9) : tensor<12xi32>, tensor<i64>, tensor<i64>, tensor<12xi32>
    cond {
      %c_6 = stablehlo.constant dense<12> : tensor<i64>
      %12 = stablehlo.compare LT, %iterArg_3, %c_6, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
      stablehlo.return %12 : tensor<i1>
    } do {
      %c_6 = stablehlo.constant dense<1> : tensor<i64>
      %12 = stablehlo.add %iterArg_4, %c_6 : tensor<i64>
      %c_7 = stablehlo.constant dense<0> : tensor<i64>
      %13 = stablehlo.compare LT, %iterArg_4, %c_7, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
      %14 = stablehlo.convert %iterArg_4 : tensor<i64>
      %c_8 = stablehlo.constant dense<12> : tensor<i64>
      %15 = stablehlo.add %14, %c_8 : tensor<i64>
      %16 = stablehlo.select %13, %15, %iterArg_4 : tensor<i1>, tensor<i64>
      %17 = stablehlo.dynamic_slice %iterArg, %16, sizes = [1] : (tensor<12xi32>, tensor<i64>) -> tensor<1xi32>
      %18 = stablehlo.reshape %17 : (tensor<1xi32>) -> tensor<i32>
      %c_9 = stablehlo.constant dense<0> : tensor<i64>
      %19 = stablehlo.compare LT, %iterArg_4, %c_9, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
      %20 = stablehlo.convert %iterArg_4 : tensor<i64>
      %c_10 = stablehlo.constant dense<12> : tensor<i64>
      %21 = stablehlo.add %20, %c_10 : tensor<i64>
      %22 = stablehlo.select %19, %21, %iterArg_4 : tensor<i1>, tensor<i64>
      %23 = stablehlo.dynamic_slice %iterArg_5, %22, sizes = [1] : (tensor<12xi32>, tensor<i64>) -> tensor<1xi32>
      %24 = stablehlo.reshape %23 : (tensor<1xi32>) -> tensor<i32>
      %c_11 = stablehlo.constant dense<0> : tensor<i32>
      %25 = stablehlo.compare LT, %18, %c_11, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      %c_12 = stablehlo.constant dense<12> : tensor<i32>
      %26 = stablehlo.add %18, %c_12 : tensor<i32>
      %27 = stablehlo.select %25, %26, %18 : tensor<i1>, tensor<i32>
      %28 = stablehlo.dynamic_slice %iterArg_5, %27, sizes = [1] : (tensor<12xi32>, tensor<i32>) -> tensor<1xi32>
      %29 = stablehlo.reshape %28 : (tensor<1xi32>) -> tensor<i32>
      %c_13 = stablehlo.constant dense<0> : tensor<i64>
      %30 = stablehlo.compare LT, %iterArg_4, %c_13, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
      %c_14 = stablehlo.constant dense<12> : tensor<i64>
      %31 = stablehlo.add %iterArg_4, %c_14 : tensor<i64>
      %32 = stablehlo.select %30, %31, %iterArg_4 : tensor<i1>, tensor<i64>
      %33 = stablehlo.convert %32 : (tensor<i64>) -> tensor<i32>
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
      %c_17 = stablehlo.constant dense<1> : tensor<i64>
      %41 = stablehlo.add %iterArg_3, %c_17 : tensor<i64>
      stablehlo.return %iterArg, %41, %12, %40 : tensor<12xi32>, tensor<i64>, tensor<i64>, tensor<12xi32>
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
  func.func private @qr_3(%arg0: tensor<12x12xf32>) -> tensor<12x12xf32> {
    %0:2 = stablehlo.custom_call @lapack_sgeqrf_ffi(%arg0) {backend_config = "", mhlo.backend_config = {}, mhlo.frontend_attributes = {num_batch_dims = "0"}, operand_layouts = [dense<[0, 1]> : tensor<2xindex>], output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [0], operand_index = 0, operand_tuple_indices = []>], result_layouts = [dense<[0, 1]> : tensor<2xindex>, dense<0> : tensor<1xindex>], sdy.sharding_rule = #sdy.op_sharding_rule<([i, j])->([k, l], [m]) {i=12, j=12, k=12, l=12, m=12}, custom>} : (tensor<12x12xf32>) -> (tensor<12x12xf32>, tensor<12xf32>)
    %1 = stablehlo.custom_call @lapack_sorgqr_ffi(%0#0, %0#1) {backend_config = "", mhlo.backend_config = {}, mhlo.frontend_attributes = {num_batch_dims = "0"}, operand_layouts = [dense<[0, 1]> : tensor<2xindex>, dense<0> : tensor<1xindex>], output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [], operand_index = 0, operand_tuple_indices = []>], result_layouts = [dense<[0, 1]> : tensor<2xindex>], sdy.sharding_rule = #sdy.op_sharding_rule<([i, j], [k])->([l, m]) {i=12, j=12, k=12, l=12, m=12}, custom>} : (tensor<12x12xf32>, tensor<12xf32>) -> tensor<12x12xf32>
    %2 = stablehlo.iota dim = 0 : tensor<12x12xi64>
    %c = stablehlo.constant dense<-1> : tensor<i64>
    %3 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i64>) -> tensor<12x12xi64>
    %4 = stablehlo.add %2, %3 : tensor<12x12xi64>
    %5 = stablehlo.iota dim = 1 : tensor<12x12xi64>
    %6 = stablehlo.compare GE, %4, %5, SIGNED : (tensor<12x12xi64>, tensor<12x12xi64>) -> tensor<12x12xi1>
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %7 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<12x12xf32>
    %8 = stablehlo.select %6, %7, %0#0 : tensor<12x12xi1>, tensor<12x12xf32>
    return %1 : tensor<12x12xf32>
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
  func.func private @eigvals(%arg0: tensor<12x12xf32>) -> tensor<12xcomplex<f32>> {
    %0:5 = stablehlo.custom_call @lapack_sgeev_ffi(%arg0) {backend_config = "", mhlo.backend_config = {compute_left = 78 : ui8, compute_right = 78 : ui8}, mhlo.frontend_attributes = {num_batch_dims = "0"}, operand_layouts = [dense<[0, 1]> : tensor<2xindex>], result_layouts = [dense<0> : tensor<1xindex>, dense<0> : tensor<1xindex>, dense<[0, 1]> : tensor<2xindex>, dense<[0, 1]> : tensor<2xindex>, dense<> : tensor<0xindex>], sdy.sharding_rule = #sdy.op_sharding_rule<([i, j])->([k], [l], [m, n], [o, p], []) {i=12, j=12, k=12, l=12, m=12, n=12, o=12, p=12}, custom>} : (tensor<12x12xf32>) -> (tensor<12xf32>, tensor<12xf32>, tensor<12x12xcomplex<f32>>, tensor<12x12xcomplex<f32>>, tensor<i32>)
    %1 = stablehlo.complex %0#0, %0#1 : tensor<12xcomplex<f32>>
    %c = stablehlo.constant dense<0> : tensor<i32>
    %2 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i32>) -> tensor<i32>
    %3 = stablehlo.compare EQ, %0#4, %2, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %4 = stablehlo.broadcast_in_dim %3, dims = [] : (tensor<i1>) -> tensor<1xi1>
    %cst = stablehlo.constant dense<(0x7FC00000,0x7FC00000)> : tensor<complex<f32>>
    %5 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<complex<f32>>) -> tensor<12xcomplex<f32>>
    %6 = stablehlo.broadcast_in_dim %4, dims = [0] : (tensor<1xi1>) -> tensor<12xi1>
    %7 = stablehlo.select %6, %1, %5 : tensor<12xi1>, tensor<12xcomplex<f32>>
    return %7 : tensor<12xcomplex<f32>>
  }
  func.func private @svd(%arg0: tensor<12x12xf32>) -> tensor<12xf32> {
    %0:5 = stablehlo.custom_call @lapack_sgesdd_ffi(%arg0) {backend_config = "", mhlo.backend_config = {mode = 78 : ui8}, mhlo.frontend_attributes = {num_batch_dims = "0"}, operand_layouts = [dense<[0, 1]> : tensor<2xindex>], output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [0], operand_index = 0, operand_tuple_indices = []>], result_layouts = [dense<[0, 1]> : tensor<2xindex>, dense<0> : tensor<1xindex>, dense<[0, 1]> : tensor<2xindex>, dense<[0, 1]> : tensor<2xindex>, dense<> : tensor<0xindex>], sdy.sharding_rule = #sdy.op_sharding_rule<([i, j])->([k, l], [m], [n, o], [p, q], []) {i=12, j=12, k=12, l=12, m=12, n=12, o=12, p=12, q=12}, custom>} : (tensor<12x12xf32>) -> (tensor<12x12xf32>, tensor<12xf32>, tensor<12x12xf32>, tensor<12x12xf32>, tensor<i32>)
    %c = stablehlo.constant dense<0> : tensor<i32>
    %1 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i32>) -> tensor<i32>
    %2 = stablehlo.compare EQ, %0#4, %1, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %3 = stablehlo.broadcast_in_dim %2, dims = [] : (tensor<i1>) -> tensor<1xi1>
    %cst = stablehlo.constant dense<0x7FC00000> : tensor<f32>
    %4 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %5 = stablehlo.broadcast_in_dim %3, dims = [0] : (tensor<1xi1>) -> tensor<12xi1>
    %6 = stablehlo.select %5, %0#1, %4 : tensor<12xi1>, tensor<12xf32>
    return %6 : tensor<12xf32>
  }
  func.func private @remainder(%arg0: tensor<12xi32>, %arg1: tensor<i64>) -> tensor<12xi32> {
    %0 = stablehlo.convert %arg1 : (tensor<i64>) -> tensor<i32>
    %c = stablehlo.constant dense<0> : tensor<i32>
    %1 = stablehlo.compare EQ, %0, %c, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %c_0 = stablehlo.constant dense<1> : tensor<i32>
    %2 = call @_where(%1, %c_0, %0) : (tensor<i1>, tensor<i32>, tensor<i32>) -> tensor<i32>
    %3 = stablehlo.broadcast_in_dim %2, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %4 = stablehlo.remainder %arg0, %3 : tensor<12xi32>
    %c_1 = stablehlo.constant dense<0> : tensor<i32>
    %5 = stablehlo.broadcast_in_dim %c_1, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %6 = stablehlo.compare NE, %4, %5, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %c_2 = stablehlo.constant dense<0> : tensor<i32>
    %7 = stablehlo.broadcast_in_dim %c_2, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %8 = stablehlo.compare LT, %4, %7, SIGNED : (tensor<12xi32>, tensor<12xi32>) -> tensor<12xi1>
    %c_3 = stablehlo.constant dense<0> : tensor<i32>
    %9 = stablehlo.compare LT, %2, %c_3, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %10 = stablehlo.broadcast_in_dim %9, dims = [] : (tensor<i1>) -> tensor<12xi1>
    %11 = stablehlo.compare NE, %8, %10, UNSIGNED : (tensor<12xi1>, tensor<12xi1>) -> tensor<12xi1>
    %12 = stablehlo.and %11, %6 : tensor<12xi1>
    %13 = stablehlo.broadcast_in_dim %2, dims = [] : (tensor<i32>) -> tensor<12xi32>
    %14 = stablehlo.add %4, %13 : tensor<12xi32>
    %15 = stablehlo.select %12, %14, %4 : tensor<12xi1>, tensor<12xi32>
    return %15 : tensor<12xi32>
  }
  func.func private @_where(%arg0: tensor<i1>, %arg1: tensor<i32>, %arg2: tensor<i32>) -> tensor<i32> {
    %0 = stablehlo.select %arg0, %arg1, %arg2 : tensor<i1>, tensor<i32>
    return %0 : tensor<i32>
  }
  // What JAX does not export, or cannot run for us. It takes a pair from the infeed, and gives the outfeed the logistic
  // function of three times each, the greater first.
  func.func public @main(%x: tensor<12x12xf32>) -> tensor<93xf32> {
    %token = stablehlo.after_all : !stablehlo.token
    %fed:2 = "stablehlo.infeed"(%token) : (!stablehlo.token) -> (tensor<2xf32>, !stablehlo.token)
    %0 = stablehlo.custom_call @scale(%fed#0) {
      backend_config = {factor = 1.5 : f64, times = 2, on = true, unit = "m", more = {list = [1, 2]}}
    } : (tensor<2xf32>) -> tensor<2xf32>

    // With one device, each collective is an identity.
    %1 = "stablehlo.all_reduce"(%0) ({ ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %c = stablehlo.add %a, %b : tensor<f32>
      stablehlo.return %c : tensor<f32>
    }) {replica_groups = [[0]]} : (tensor<2xf32>) -> tensor<2xf32>
    %2 = "stablehlo.reduce_scatter"(%1) ({ ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %c = stablehlo.maximum %a, %b : tensor<f32>
      stablehlo.return %c : tensor<f32>
    }) {replica_groups = [[0]], scatter_dimension = 0} : (tensor<2xf32>) -> tensor<2xf32>
    %3 = "stablehlo.all_gather"(%2) {replica_groups = [[0]], all_gather_dim = 0} : (tensor<2xf32>) -> tensor<2xf32>
    %4 = "stablehlo.all_to_all"(%3) {replica_groups = [[0]], split_dimension = 0, concat_dimension = 0}
      : (tensor<2xf32>) -> tensor<2xf32>
    %5 = "stablehlo.collective_permute"(%4) {source_target_pairs = [[0, 0]]} : (tensor<2xf32>) -> tensor<2xf32>
    %6 = "stablehlo.collective_broadcast"(%5) {replica_groups = [[0]]} : (tensor<2xf32>) -> tensor<2xf32>
    %7 = "stablehlo.sort"(%6) ({ ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %c = stablehlo.subtract %a, %b : tensor<f32>
      %d = stablehlo.constant dense<0.25> : tensor<f32>
      %e = stablehlo.compare GT, %c, %d : (tensor<f32>, tensor<f32>) -> tensor<i1>
      stablehlo.return %e : tensor<i1>
    }) {dimension = 0} : (tensor<2xf32>) -> tensor<2xf32>

    // Both ids are zero, and so is a number drawn from 0..1, so the callback is not reached.
    %replica = stablehlo.replica_id : tensor<ui32>
    %partition = stablehlo.partition_id : tensor<ui32>
    %one = stablehlo.constant dense<1> : tensor<ui32>
    %scalar = stablehlo.constant dense<> : tensor<0xi64>
    %drawn = stablehlo.rng %replica, %one, %scalar, distribution = UNIFORM
      : (tensor<ui32>, tensor<ui32>, tensor<0xi64>) -> tensor<ui32>
    %sum = stablehlo.add %drawn, %partition : tensor<ui32>
    %branch = stablehlo.convert %sum : (tensor<ui32>) -> tensor<i32>
    %8 = "stablehlo.case"(%branch) ({
      %a = stablehlo.logistic %7 : tensor<2xf32>
      stablehlo.return %a : tensor<2xf32>
    }, {
      %a = stablehlo.custom_call @xla_ffi_python_cpu_callback(%7) {mhlo.backend_config = {index = 0}}
        : (tensor<2xf32>) -> tensor<2xf32>
      stablehlo.return %a : tensor<2xf32>
    }) : (tensor<i32>) -> tensor<2xf32>

    // JAX spells these functions out. Together they change nothing.
    %9 = chlo.erf_inv %8 : tensor<2xf32> -> tensor<2xf32>
    %10 = chlo.erfc %9 : tensor<2xf32> -> tensor<2xf32>
    %11 = chlo.bessel_i1e %7 : tensor<2xf32> -> tensor<2xf32>
    %12 = stablehlo.constant dense<[0.7809606, 1.0]> : tensor<2xf32>
    %13 = stablehlo.subtract %11, %10 : tensor<2xf32>
    %14 = stablehlo.add %12, %13 : tensor<2xf32>
    %done = "stablehlo.outfeed"(%14, %fed#1) : (tensor<2xf32>, !stablehlo.token) -> !stablehlo.token

    %result = call @tour(%x) : (tensor<12x12xf32>) -> tensor<93xf32>
    return %result : tensor<93xf32>
  }
}
