//! Each computing kind, built by hand on seeded random shapes, against the reference interpreter.
//!
//! Elements are small integers, so sums are exact in any order.

use num_complex::Complex64;
use proptest::collection::vec;
use proptest::prelude::*;
use thunkrt::tensor::{ElementType, Shape, Tensor};
use thunkrt::thunk::{
    self, Alignments, Buffer, ConvolutionDimensions, DotDimensions, FftKind, FunctionLibrary, KernelArguments,
    SortDirection, Thunk, ThunkSequence, Window,
};

use crate::support::*;

fn mlir(shape: &Shape) -> String {
    let element = match shape.element_type() {
        ElementType::C128 => "complex<f64>",
        other => other.name(),
    };
    format!("tensor<{}{element}>", shape.dims().iter().map(|dim| format!("{dim}x")).collect::<String>())
}

fn sample(shape: &Shape, seed: usize) -> Tensor {
    let values = (1..).map(|index: usize| ((index + 977 * seed).wrapping_mul(0x9e37_79b9) >> 13) as i32 % 5 + 2);
    let values = values.take(shape.byte_len() / shape.element_type().real().size());
    let bytes: Vec<u8> = match shape.element_type().real() {
        ElementType::F32 => values.flat_map(|value| (value as f32).to_le_bytes()).collect(),
        ElementType::F64 => values.flat_map(|value| f64::from(value).to_le_bytes()).collect(),
        _ => values.flat_map(i32::to_le_bytes).collect(),
    };
    Tensor::from_bytes(shape.clone(), &bytes).unwrap()
}

/// Compares hand-built thunks with `body`, which computes `%r#0`, `%r#1`, … from `%a0`, `%a1`, …. In it, `TYPES`
/// stands for the type of the whole function, and `T0` for that of the first argument.
fn compare<T: Thunk>(body: &str, inputs: &[Shape], outputs: &[Shape], build: impl FnOnce(&[Buffer], &[Buffer]) -> T) {
    let list = |items: &mut dyn Iterator<Item = String>| items.collect::<Vec<_>>().join(", ");
    let (operands, results) = (list(&mut inputs.iter().map(mlir)), list(&mut outputs.iter().map(mlir)));
    let text = format!(
        "func.func @main({}) -> ({results}) {{\n{}\nreturn {} : {results}\n}}",
        list(&mut inputs.iter().enumerate().map(|(index, shape)| format!("%a{index}: {}", mlir(shape)))),
        body.replace("TYPES", &format!("({operands}) -> ({results})")).replace("T0", &mlir(&inputs[0])),
        list(&mut (0..outputs.len()).map(|index| format!("%r#{index}"))),
    );
    let values: Vec<_> = inputs.iter().enumerate().map(|(seed, shape)| sample(shape, seed)).collect();
    let expected =
        thunkrt::evaluate_reference(text.as_bytes(), &values).unwrap_or_else(|error| panic!("{error}\n{text}"));

    let mut program = builder();
    let inputs: Vec<_> = inputs.iter().map(|shape| program.input("a", shape.clone())).collect();
    let outputs: Vec<_> = outputs.iter().map(|shape| program.output("r", shape.clone())).collect();
    let runner = run(program, Ok(build(&inputs, &outputs)), &values);
    for (index, expected) in expected.iter().enumerate() {
        let actual = runner.output_tensor(index).unwrap();
        let doubles =
            |tensor: &Tensor| tensor.bytes().as_chunks().0.iter().copied().map(f64::from_le_bytes).collect::<Vec<_>>();
        let is_close = expected.shape().element_type().real() == ElementType::F64
            && doubles(&actual).iter().zip(doubles(expected)).all(|(a, b)| (a - b).abs() < 1e-9);
        assert!(is_close || actual == *expected, "result {index} of\n{text}");
    }
}

fn permutation(len: usize) -> impl Strategy<Value = Vec<usize>> {
    Just(Vec::from_iter(0..len)).prop_shuffle()
}

/// The dimensions in which the one at `roles[i]` has `sizes[i]`.
fn placed(roles: &[usize], sizes: &[usize]) -> Shape {
    let mut dims = vec![0; roles.len()];
    roles.iter().zip(sizes).for_each(|(&axis, &size)| dims[axis] = size);
    shape::<f32>(&dims)
}

#[test]
fn copy() {
    let cases = (0..5_usize).prop_flat_map(|rank| (vec(0..9_usize, rank), permutation(rank)));
    seeded(40, cases, |(dims, order)| {
        let (input, output) =
            (shape::<i32>(&dims), shape::<i32>(&order.iter().map(|&axis| dims[axis]).collect::<Vec<_>>()));
        let body = format!("%r = stablehlo.transpose %a0, dims = {order:?} : TYPES");
        compare(&body, std::slice::from_ref(&input), &[output], |a, r| {
            let layout: Vec<_> = order.iter().rev().copied().collect();
            thunk::copy(&a[0], &Buffer::new(r[0].slice(), input.clone()).unwrap().with_layout(&layout).unwrap())
                .unwrap()
        });
    });
}

#[test]
fn dot() {
    seeded(
        30,
        (1..3_usize, [0..20_usize, 0..20, 0..20], permutation(3), permutation(3)),
        |(batch, [m, n, k], left, right)| {
            let body = format!(
                "%r = stablehlo.dot_general %a0, %a1, batching_dims = [{}] x [{}], contracting_dims = [{}] x [{}] : TYPES",
                left[0], right[0], left[2], right[2]
            );
            let dimensions = DotDimensions::new().batch(left[0], right[0]).contract(left[2], right[2]);
            let inputs = [placed(&left, &[batch, m, k]), placed(&right, &[batch, n, k])];
            compare(&body, &inputs, &[shape::<f32>(&[batch, m, n])], |a, r| {
                thunk::dot(&a[0], &a[1], &r[0], dimensions).unwrap()
            });
        },
    );
}

#[test]
fn convolution() {
    let window = (1..3_usize, 0..3_i64, -1..2_i64, 1..3_usize, 1..3_usize, any::<bool>()).prop_map(
        |(stride, low, high, input, kernel, reversed)| {
            Window::default().stride(stride).padding(low, high).dilation(input, kernel).reversed(reversed)
        },
    );
    let spatial = vec((2..5_usize, 1..3_usize, window), 1..4);
    let cases = spatial.prop_flat_map(|spatial| {
        let roles = vec(permutation(spatial.len() + 2), 3);
        (Just(spatial), roles, prop::sample::select(&[(1, 1), (3, 1), (1, 2)][..]), 1..3_usize, 1..3_usize)
    });
    seeded(30, cases, |(spatial, roles, (feature_groups, batch_groups), features, filters)| {
        let filters = filters * feature_groups * batch_groups;
        let mut sizes = [vec![batch_groups, features * feature_groups], vec![filters, features], vec![1, filters]];
        for &(input, kernel, window) in &spatial {
            let padded = ((input - 1) * window.input_dilation + 1) as i64 + window.padding.0 + window.padding.1;
            let room = usize::try_from(padded - ((kernel - 1) * window.kernel_dilation + 1) as i64);
            let output = room.map_or(0, |room| room / window.stride + 1);
            sizes.iter_mut().zip([input, kernel, output]).for_each(|(sizes, size)| sizes.push(size));
        }
        let labels = |side: usize, names: &str| {
            let label = |axis| names.chars().nth(roles[side].iter().position(|&other| other == axis).unwrap()).unwrap();
            format!("{:?}", (0..roles[side].len()).map(label).collect::<Vec<_>>()).replace('\'', "")
        };
        let windows: Vec<_> = spatial.iter().map(|&(_, _, window)| window).collect();
        let each = |field: fn(&Window) -> String| windows.iter().map(field).collect::<Vec<_>>().join(", ");
        let body = format!(
            "%r = stablehlo.convolution(%a0, %a1) dim_numbers = {}x{}->{}, window = {{stride = [{}], pad = [{}], \
             lhs_dilate = [{}], rhs_dilate = [{}], reverse = [{}]}} \
             {{batch_group_count = {batch_groups} : i64, feature_group_count = {feature_groups} : i64}} : TYPES",
            labels(0, "bf012"),
            labels(1, "oi012"),
            labels(2, "bf012"),
            each(|window| window.stride.to_string()),
            each(|window| format!("[{}, {}]", window.padding.0, window.padding.1)),
            each(|window| window.input_dilation.to_string()),
            each(|window| window.kernel_dilation.to_string()),
            each(|window| window.reversed.to_string()),
        );
        let dimensions = ConvolutionDimensions::new(&roles[0], &roles[1], &roles[2]);
        let dimensions = dimensions.with_windows(&windows).with_groups(feature_groups, batch_groups);
        let [input, kernel, output] = [0, 1, 2].map(|side| placed(&roles[side], &sizes[side]));
        compare(&body, &[input, kernel], &[output], |a, r| {
            thunk::convolution(&a[0], &a[1], &r[0], &dimensions).unwrap()
        });
    });
}

/// Copies the inputs to the outputs, and then runs a thunk that works on those in place.
fn after_copies(inputs: &[Buffer], outputs: &[Buffer], last: impl Thunk) -> ThunkSequence {
    let mut thunks = ThunkSequence::new();
    for (input, output) in inputs.iter().zip(outputs) {
        thunks.push("copy", thunk::copy(input, output).unwrap());
    }
    thunks.push("in place", last);
    thunks
}

#[test]
fn sort() {
    seeded(20, (vec(0..9_usize, 1..4), 0..3_usize), |(dims, axis)| {
        let (axis, shapes) = (axis % dims.len(), [shape::<f32>(&dims), shape::<i32>(&dims)]);
        let body = format!(
            "%r:2 = \"stablehlo.sort\"(%a0, %a1) ({{
             ^bb0(%x: tensor<f32>, %y: tensor<f32>, %i: tensor<i32>, %j: tensor<i32>):
               %first = stablehlo.compare GT, %x, %y : (tensor<f32>, tensor<f32>) -> tensor<i1>
               stablehlo.return %first : tensor<i1>
             }}) {{dimension = {axis} : i64, is_stable = true}} : TYPES"
        );
        compare(&body, &shapes, &shapes, |a, r| {
            thunk::call(after_copies(a, r, thunk::sort(r, axis as isize, SortDirection::Descending).unwrap()))
        });
        compare(&body, &shapes, &shapes, |a, r| {
            let by = thunk::sort_by(r, axis as isize, |pair| pair.get::<f32>(0).0 > pair.get::<f32>(0).1);
            thunk::call(after_copies(a, r, by.unwrap()))
        });
    });
}

#[test]
fn top_k() {
    seeded(20, (1..4_usize, 1..60_usize, 0..60_usize), |(batch, len, k)| {
        let (k, [values, indices]) = (k % len + 1, [shape::<f32>, shape::<i32>].map(|of| of(&[batch, k % len + 1])));
        let body = format!("%r:2 = \"chlo.top_k\"(%a0) {{k = {k} : i64}} : TYPES");
        compare(&body, &[shape::<f32>(&[batch, len])], &[values, indices], |a, r| {
            thunk::top_k(&a[0], &r[0], &r[1]).unwrap()
        });
    });
}

#[test]
fn fft() {
    seeded(32, (1..3_usize, vec(1..7_usize, 1..4), 0..4_usize), |(batch, lengths, kind)| {
        let whole = [&[batch], &lengths[..]].concat();
        let half = [&whole[..lengths.len()], &[lengths[lengths.len() - 1] / 2 + 1]].concat();
        let (complex, real, half) = (shape::<Complex64>(&whole), shape::<f64>(&whole), shape::<Complex64>(&half));
        let (kind, name, input, output) = match kind {
            0 => (FftKind::Forward, "FFT", complex.clone(), complex),
            1 => (FftKind::Inverse, "IFFT", complex.clone(), complex),
            2 => (FftKind::RealToComplex, "RFFT", real, half),
            _ => (FftKind::ComplexToReal, "IRFFT", half, real),
        };
        let body = format!("%r = stablehlo.fft %a0, type = {name}, length = {lengths:?} : TYPES");
        compare(&body, &[input], &[output], |a, r| thunk::fft(kind, &lengths, &a[0], &r[0]).unwrap());
    });
}

#[test]
fn a_kernel_in_a_conditional_in_a_loop() {
    let mut library = FunctionLibrary::new();
    library.add("double", |_, _, mut writes| {
        writes.get::<i32>(0)?.iter_mut().for_each(|x| *x += *x);
        Ok(())
    });
    seeded(
        20,
        (vec(1..9_usize, 0..3), 0..5_u64, [1..4_usize, 1..4, 1..4], 2..9_usize),
        |(dims, trips, grid, branches)| {
            let (idle, doubles) =
                ("{ stablehlo.return %x : T0 }", "{ %d = stablehlo.add %x, %x : T0\n stablehlo.return %d : T0 }");
            let body = format!(
                "%zero = stablehlo.constant dense<0> : tensor<i32>
             %one = stablehlo.constant dense<1> : tensor<i32>
             %trips = stablehlo.constant dense<{trips}> : tensor<i32>
             %r:2 = stablehlo.while(%x = %a0, %i = %zero) : T0, tensor<i32> cond {{
               %go = stablehlo.compare LT, %i, %trips : (tensor<i32>, tensor<i32>) -> tensor<i1>
               stablehlo.return %go : tensor<i1>
             }} do {{
               %y = \"stablehlo.case\"(%a1) ({}, {doubles}) : (tensor<i32>) -> T0
               %next = stablehlo.add %i, %one : tensor<i32>
               stablehlo.return %y, %next : T0, tensor<i32>
             }}",
                vec![idle; branches - 1].join(", ")
            );
            let inputs = [shape::<i32>(&dims), shape::<i32>(&[])];
            compare(&body, &inputs, &inputs[..1], |a, r| {
                let mut stand_in = builder();
                let flag = [&a[0], &a[1], &r[0]].map(|buffer| stand_in.input("a", buffer.shape().clone()))[1].slice();
                let arguments = KernelArguments::new(stand_in.allocations(), Alignments::default(), &[], r).unwrap();
                let mut choices = vec![ThunkSequence::new(); branches - 1];
                choices.push(only(thunk::kernel(&library, "double", arguments, grid).unwrap()));
                let (flag, trip) =
                    (Buffer::new(flag, predicate()).unwrap(), only(thunk::conditional(&a[1], choices).unwrap()));
                thunk::call(after_copies(
                    a,
                    r,
                    thunk::while_loop(&flag, ThunkSequence::new(), trip, Some(trips)).unwrap(),
                ))
            });
        },
    );
}
