//! The speed of each path of the product and the convolution, on one thread. The throughput counts multiply-adds.

#![allow(missing_docs, reason = "criterion declares a public function")]

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use num_complex::Complex;
use thunkrt_kernels::{Convolution, ConvolutionDimensions, Dot, DotDimensions, Element, Layout, ProductOptions};

/// Every byte is the same, which gives a normal number of any type.
fn values<T: Element>(dims: &[usize]) -> Vec<T> {
    vec![bytemuck::pod_read_unaligned(&[0x3e; 16][..size_of::<T>()]); dims.iter().product()]
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Plain,
    TransposedLhs,
    TransposedRhs,
    ConstantRhs,
}

fn dot<T: Element, Sum: Element>(criterion: &mut Criterion, [batch, m, n, k]: [usize; 4], form: Form) {
    let layout = |rows: usize, columns: usize, transposed: bool| {
        let strides = if transposed { [rows * columns, 1, rows] } else { [rows * columns, columns, 1] };
        Layout::strided(T::TYPE, &[batch, rows, columns], &strides)
    };
    let (lhs, rhs) = (layout(m, k, form == Form::TransposedLhs), layout(k, n, form == Form::TransposedRhs));
    let (a, b, mut c) = (values::<T>(&[batch, m, k]), values::<T>(&[batch, k, n]), values::<Sum>(&[batch, m, n]));
    let options =
        if form == Form::ConstantRhs { ProductOptions::new().constant_rhs(&b) } else { ProductOptions::new() };
    let dimensions = DotDimensions::new().batch(0, 0).contract(2, 1);
    let dot = Dot::new(&lhs, &rhs, &Layout::row_major(Sum::TYPE, &[batch, m, n]), &dimensions, &options).unwrap();
    let mut workspace = dot.workspace().unwrap();
    criterion
        .benchmark_group("dot")
        .throughput(Throughput::Elements((batch * m * n * k) as u64))
        .bench_function(format!("{}/{batch}x{m}x{n}x{k}/{form:?}", T::TYPE), |bencher| {
            bencher.iter(|| dot.run(&a, &b, &mut c, &mut workspace).unwrap())
        });
}

fn dots(criterion: &mut Criterion) {
    for sizes in [[1, 4, 4, 4], [1, 12, 12, 12], [1000, 3, 3, 3], [64, 32, 32, 32], [1, 1000, 1, 8], [1, 1, 8, 1000]] {
        dot::<f32, f32>(criterion, sizes, Form::Plain);
    }
    for m in [1, 8, 32] {
        for form in [Form::Plain, Form::TransposedRhs, Form::ConstantRhs] {
            dot::<f32, f32>(criterion, [1, m, 768, 768], form);
        }
    }
    let square = [1, 256, 256, 256];
    for form in [Form::Plain, Form::TransposedLhs, Form::TransposedRhs] {
        dot::<f32, f32>(criterion, square, form);
    }
    dot::<f64, f64>(criterion, square, Form::Plain);
    dot::<Complex<f32>, Complex<f32>>(criterion, square, Form::Plain);
    dot::<Complex<f64>, Complex<f64>>(criterion, square, Form::Plain);
    dot::<half::f16, half::f16>(criterion, square, Form::Plain);
    dot::<half::bf16, half::bf16>(criterion, square, Form::Plain);
    dot::<i32, i32>(criterion, square, Form::Plain);
    dot::<i8, i32>(criterion, square, Form::Plain);
    for m in [1, 16, 128] {
        dot::<i8, i32>(criterion, [1, m, 768, 768], Form::ConstantRhs);
    }
}

fn convolutions(criterion: &mut Criterion) {
    let layers = [
        ("first", 96, 3, 32, 3, 1),
        ("middle", 28, 64, 64, 3, 1),
        ("deep", 7, 256, 256, 3, 1),
        ("pointwise", 28, 64, 128, 1, 1),
        ("depthwise", 28, 64, 64, 3, 64),
    ];
    for (name, side, features, filters, window, groups) in layers {
        for (order, image, weights) in
            [("features last", [0, 3, 1, 2], [3, 2, 0, 1]), ("features first", [0, 1, 2, 3], [0, 1, 2, 3])]
        {
            let tensor = |roles: [usize; 4], sizes: [usize; 4]| {
                let dims = [0, 1, 2, 3].map(|dimension| sizes[roles.iter().position(|&at| at == dimension).unwrap()]);
                (Layout::row_major(f32::TYPE, &dims), values::<f32>(&dims))
            };
            let input = tensor(image, [1, features, side, side]);
            let kernel = tensor(weights, [filters, features / groups, window, window]);
            let mut output = tensor(image, [1, filters, side, side]);
            let half = window as i64 / 2;
            let dimensions =
                ConvolutionDimensions::new(&image, &weights, &image).padding(&[(half, half); 2]).feature_groups(groups);
            let convolution =
                Convolution::new(&input.0, &kernel.0, &output.0, &dimensions, &ProductOptions::new()).unwrap();
            let mut workspace = convolution.workspace().unwrap();
            let terms = Throughput::Elements((side * side * kernel.1.len()) as u64);
            criterion.benchmark_group("convolution").throughput(terms).bench_function(
                format!("{name}/{order}"),
                |bencher| {
                    bencher.iter(|| convolution.run(&input.1, &kernel.1, &mut output.1, &mut workspace).unwrap());
                },
            );
        }
    }
}

criterion_group!(benches, dots, convolutions);
criterion_main!(benches);
