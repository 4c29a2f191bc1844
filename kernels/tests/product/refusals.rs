//! The safe interface: what it computes, and what it refuses.

use thunkrt_kernels::ElementType::*;
use thunkrt_kernels::{
    Activation, Convolution, ConvolutionDimensions, Dot, DotDimensions, Isa, Layout, ProductError, ProductOptions,
};

fn dense(dims: &[usize]) -> Layout {
    Layout::row_major(F32, dims)
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, ProductError>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message:?} does not say {words:?}");
}

#[test]
fn a_layer_runs_on_slices() {
    let weights = [1.0f32, 2.0, 3.0, -1.0, -2.0, -3.0];
    let options = ProductOptions::new()
        .scale(2.0)
        .bias(Layout::strided(F32, &[2, 2], &[0, 1]))
        .activation(Activation::Relu)
        .constant_rhs(&weights);
    let transposed = Layout::column_major(F32, &[3, 2]);
    let dot = Dot::new(&dense(&[2, 3]), &transposed, &dense(&[2, 2]), &DotDimensions::matmul(), &options).unwrap();
    let (input, mut output, workspace) =
        ([1.0f32, 1.0, 1.0, 0.0, 0.0, -1.0], [9.0f32; 4], &mut dot.workspace().unwrap());
    assert_eq!(dot.run(&input, &weights, &mut output, workspace), Err(ProductError::Bias));
    dot.run_with_bias(&input, &weights, &[0.5f32, 1.0], &mut output, workspace).unwrap();
    assert_eq!(output, [12.5, 0.0, 0.0, 7.0]);
}

#[test]
fn shapes_that_disagree_are_refused() {
    let plan = |lhs: Layout, rhs: Layout, output: Layout, dimensions: DotDimensions| {
        Dot::new(&lhs, &rhs, &output, &dimensions, &ProductOptions::new())
    };
    let (square, matmul) = (|| dense(&[2, 2]), DotDimensions::matmul);
    assert_refused(
        plan(dense(&[2, 3]), square(), square(), matmul()),
        "has size 3, but dimension 0 of the right has size 2",
    );
    assert_refused(plan(square(), square(), dense(&[2, 3]), matmul()), "[2, 2], but the output has [2, 3]");
    assert_refused(
        plan(square(), square(), square(), matmul().batch(1, 1)),
        "dimension 1 of the left operand is paired twice",
    );
    assert_refused(plan(square(), square(), square(), matmul().batch(0, 2)), "no dimension 2");
    assert_refused(plan(square(), square(), Layout::strided(F32, &[2, 2], &[1, 1]), matmul()), "overlap");
    assert_refused(
        plan(Layout::strided(F32, &[2, 2], &[1]), square(), square(), matmul()),
        "2 dimensions but 1 strides",
    );
    assert_refused(plan(Layout::strided(F32, &[2, 2], &[usize::MAX, 1]), square(), square(), matmul()), "too large");
    assert_refused(Dot::matmul::<f32>(usize::MAX / 2, 3, 0), "too large");
    assert_refused(
        Dot::new(&square(), &square(), &square(), &matmul(), &ProductOptions::new().bias(dense(&[2]))),
        "the bias has",
    );
}

#[test]
fn types_and_options_that_disagree_are_refused() {
    let plan = |operands, output, options: ProductOptions<'_>| {
        let [operand, output] = [operands, output].map(|element| Layout::row_major(element, &[2, 2]));
        Dot::new(&operand, &operand, &output, &DotDimensions::matmul(), &options)
    };
    let plain = ProductOptions::new;
    assert_refused(plan(F64, F32, plain()), "an output of f32 cannot hold a product with f64");
    assert_refused(plan(I32, F32, plain()), "cannot hold a product with i32");
    assert_refused(plan(F32, C64, plain()), "cannot hold a product with f32");
    assert_refused(plan(C64, C64, plain().activation(Activation::Relu)), "activation");
    assert_refused(plan(U8, U8, plain().activation(Activation::Relu)), "activation");
    assert_refused(plan(I32, I32, plain().scale(0.5)), "whole number");
    assert_refused(plan(F32, F32, plain().constant_lhs(&[0.0f32; 3])), "the left operand needs 4 elements");
    let foreign = Isa::ALL.iter().find(|isa| !isa.is_supported()).unwrap();
    assert_refused(plan(F32, F32, plain().isa(*foreign)), "does not support");
}

#[test]
fn slices_that_disagree_are_refused_before_anything_is_written() {
    let dot = Dot::matmul::<half::f16>(2, 2, 2).unwrap();
    let (ones, mut output, workspace) = ([half::f16::ONE; 4], [half::f16::MAX; 4], &mut dot.workspace().unwrap());
    assert_refused(
        dot.run(&ones, &ones[1..], &mut output, workspace),
        "the right operand needs 4 elements, but its slice holds 3",
    );
    assert_refused(dot.run(&ones, &ones, &mut output[1..], workspace), "the output needs 4");
    assert_refused(dot.run(&[0u16; 4], &ones, &mut output, workspace), "planned as f16, but its slice holds u16");
    assert_refused(dot.run_with_bias(&ones, &ones, &ones, &mut output, workspace), "bias");
    let small = &mut Dot::matmul::<f32>(0, 0, 0).unwrap().workspace().unwrap();
    assert_refused(dot.run(&ones, &ones, &mut output, small), "workspace");
    assert_eq!(output, [half::f16::MAX; 4]);
}

#[test]
fn convolutions_that_disagree_are_refused() {
    let plan = |input: &[usize], kernel: &[usize], output: &[usize], dimensions: ConvolutionDimensions| {
        Convolution::new(&dense(input), &dense(kernel), &dense(output), &dimensions, &ProductOptions::new())
    };
    let roles = || ConvolutionDimensions::new(&[0, 1, 2], &[0, 1, 2], &[0, 1, 2]);
    let (input, kernel, output) = (&[2, 4, 9], &[6, 4, 3], &[2, 6, 7]);
    assert!(plan(input, kernel, output, roles()).is_ok());
    assert_refused(
        plan(input, &[6, 4], output, roles()),
        "the kernel has dimensions [6, 4], but the convolution has rank 3",
    );
    assert_refused(plan(input, kernel, output, ConvolutionDimensions::new(&[0], &[0], &[0])), "a batch and a feature");
    assert_refused(plan(input, kernel, output, ConvolutionDimensions::new(&[0, 1, 2], &[0, 1, 1], &[0, 1, 2])), "once");
    assert_refused(plan(input, kernel, output, roles().padding(&[])), "0 entries for the padding");
    assert_refused(plan(input, kernel, output, roles().strides(&[0])), "the strides must be positive");
    assert_refused(plan(input, kernel, output, roles().kernel_dilation(&[0])), "the kernel dilation must be positive");
    assert_refused(plan(input, kernel, output, roles().feature_groups(0)), "the fewer must be 1");
    assert_refused(plan(input, kernel, output, roles().feature_groups(2).batch_groups(2)), "the fewer must be 1");
    assert_refused(
        plan(input, kernel, output, roles().feature_groups(3)),
        "3 groups do not divide the input's features",
    );
    assert_refused(
        plan(input, kernel, output, roles().feature_groups(4)),
        "do not divide the kernel's output features",
    );
    assert_refused(
        plan(input, kernel, output, roles().feature_groups(2)),
        "takes 4 features, but a group of the input has 2",
    );
    for wrong in [[3, 6, 7], [2, 5, 7], [2, 6, 8]] {
        assert_refused(plan(input, kernel, &wrong, roles()), "must be [2, 6, 7]");
    }
    assert_refused(
        plan(input, kernel, &[2, 6, 2], roles().padding(&[(i64::MAX, i64::MAX)]).strides(&[usize::MAX])),
        "too large",
    );
}
