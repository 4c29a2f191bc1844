//! Dots, convolutions and library fusions, built by hand.

use thunkrt::ErrorKind;
use thunkrt::thunk::{
    self, ConvolutionDimensions, DotDimensions, FusedOp, Products, Subgraph, ThunkKind, ThunkSequence, Window,
};

use crate::support::*;

/// A row-major matrix as it is stored in a layout.
fn stored(rows: &[f32], columns: usize, layout: [usize; 2]) -> Vec<f32> {
    let by_columns = (0..columns).flat_map(|column| rows.iter().skip(column).step_by(columns).copied());
    if layout == [1, 0] { rows.to_vec() } else { by_columns.collect() }
}

#[test]
fn a_dot_contracts_either_dimension_in_all_eight_layouts() {
    let (left, right) = ([1., 2., 3., 4., 5., 6.], [7., 8., 9., 10., 11., 12.]);
    let cases: [(_, usize, &[f32]); 2] =
        [((1, 0), 2, &[58., 64., 139., 154.]), ((0, 1), 3, &[39., 49., 59., 54., 68., 82., 69., 87., 105.])];
    for (((lhs, rhs), size, expected), choice) in
        cases.into_iter().flat_map(|case| (0..8).map(move |choice| (case, choice)))
    {
        let layouts = [0, 1, 2].map(|bit| if choice >> bit & 1 == 0 { [1, 0] } else { [0, 1] });
        let mut program = builder();
        let a = program.input("a", shape::<f32>(&[2, 3])).with_layout(&layouts[0]).unwrap();
        let b = program.input("b", shape::<f32>(&[3, 2])).with_layout(&layouts[1]).unwrap();
        let c = program.output("c", shape::<f32>(&[size, size])).with_layout(&layouts[2]).unwrap();
        let inputs = [tensor(&[2, 3], &stored(&left, 3, layouts[0])), tensor(&[3, 2], &stored(&right, 2, layouts[1]))];
        let runner = run(program, thunk::dot(&a, &b, &c, DotDimensions::new().contract(lhs, rhs)), &inputs);
        assert_eq!(runner.output::<f32>(0).unwrap(), stored(expected, size, layouts[2]), "{layouts:?}");
    }
}

#[test]
fn large_matrices_of_ones_multiply_to_their_size() {
    const SIZE: usize = 1024;
    let mut program = builder();
    let (a, c) = (program.input("a", shape::<f32>(&[SIZE; 2])), program.output("c", shape::<f32>(&[SIZE; 2])));
    let ones = tensor(&[SIZE; 2], &vec![1_f32; SIZE * SIZE]);
    let runner = run(program, thunk::dot(&a, &a, &c, DotDimensions::new().contract(1, 0)), &[ones]);
    assert!(runner.output::<f32>(0).unwrap().iter().all(|&element| element == 1024.));
}

#[test]
fn independent_thunks_that_need_shared_scratch_space_do_not_disturb_each_other() {
    const LEN: usize = 40_000;
    let (mut program, mut thunks) = (builder(), ThunkSequence::new());
    let buffers = ["a", "b", "c"].map(|name| program.in_place(name, shape::<i32>(&[200, 200])));
    for buffer in buffers.iter().cycle().take(12) {
        thunks.push("transpose in place", thunk::copy(&buffer.with_layout(&[0, 1]).unwrap(), buffer).unwrap());
    }
    let executable = program.build(thunks).unwrap();
    assert!((3 * 4 * LEN..4 * 4 * LEN).contains(&executable.memory().scratch(5)), "three lanes serve twelve thunks");
    let inputs = [0, 1, 2].map(|seed| tensor(&[200, 200], &(seed * LEN as i32..).take(LEN).collect::<Vec<_>>()));
    for threads in [2, 5] {
        let mut runner = executable.runner(&pool(threads)).unwrap();
        runner.set_inputs(&inputs).unwrap();
        (0..5).for_each(|_| runner.run().unwrap());
        assert!((0..3).all(|index| runner.output_tensor(index).unwrap() == inputs[index]));
    }
}

#[test]
fn dots_are_checked() {
    let mut program = builder();
    let mut matrix = |dims: [usize; 2]| program.temporary(shape::<f32>(&dims));
    let (a, b, c, square) = (matrix([2, 3]), matrix([3, 2]), matrix([2, 2]), matrix([2, 2]));
    let product = || DotDimensions::new().contract(1, 0);
    refused(thunk::dot(&a, &a, &c, product()), "dot");
    refused(thunk::dot(&b, &a, &c, product()), "dot");
    refused(thunk::dot(&a, &b, &c, DotDimensions::new().contract(2, 0)), "dot");
    refused(thunk::dot(&a, &program.temporary(shape::<f64>(&[3, 2])), &c, product()), "dot");
    refused(thunk::dot(&square, &c, &c, product()), "overlaps");
}

#[test]
fn a_convolution_strides_pads_and_mirrors() {
    let mut program = builder();
    let (x, kernel) =
        (program.input("x", shape::<f32>(&[1, 5, 1])), program.constant(tensor(&[2, 1, 1], &[1_f32, 10.])));
    let y = program.output("y", shape::<f32>(&[1, 3, 1]));
    let plain = ConvolutionDimensions::new(&[0, 2, 1], &[2, 1, 0], &[0, 2, 1]);
    let with = |window| plain.clone().with_windows(&[window]);
    refused(thunk::convolution(&x, &kernel, &y, &plain), "convolution");
    refused(thunk::convolution(&x, &kernel, &y, &with(Window::default().stride(0))), "convolution");
    refused(thunk::convolution(&x, &kernel, &y, &plain.clone().with_windows(&[])), "0 windows do not fit");
    refused(
        thunk::convolution(&x, &kernel, &y, &ConvolutionDimensions::new(&[0, 2, 1], &[2, 1, 7], &[0, 2, 1])),
        "roles",
    );
    let dimensions = with(Window::default().stride(2).padding(1, 0).reversed(true));
    refused(thunk::convolution(&x, &kernel, &y, &dimensions.clone().with_groups(2, 1)), "convolution");
    let runner =
        run(program, thunk::convolution(&x, &kernel, &y, &dimensions), &[tensor(&[1, 5, 1], &[1_f32, 2., 3., 4., 5.])]);
    assert_eq!(runner.output::<f32>(0).unwrap(), [1., 23., 45.]);
}

#[test]
fn our_library_runs_a_dot_with_its_epilogue_as_one_thunk() {
    let (mut program, mut subgraph, matrix) = (builder(), Subgraph::new(), shape::<f32>(&[2, 2]));
    let (x, y) = (program.input("x", matrix.clone()), program.output("y", matrix.clone()));
    let weights = program.constant(tensor(&[2, 2], &[1_f32, -1., 2., -2.]));
    let bias = program.constant(tensor(&[1, 2], &[0.5_f32, 12.]));
    let [x, weights, bias] =
        [x, weights, bias].map(|buffer| subgraph.argument(program.allocations(), &buffer).unwrap());
    assert_eq!(subgraph.nodes()[x].constant_bytes(), None);
    assert_eq!(subgraph.nodes()[bias].constant_bytes().map(<[u8]>::len), Some(8));
    let product =
        subgraph.apply(FusedOp::Dot(DotDimensions::new().contract(1, 0)), &[x, weights], matrix.clone()).unwrap();
    let scaled = subgraph.apply(FusedOp::Scale(2.), &[product], matrix.clone()).unwrap();
    let sum = subgraph.apply(FusedOp::Add, &[bias, scaled], matrix.clone()).unwrap();
    refused(subgraph.apply(FusedOp::Relu, &[99], matrix.clone()), "1 earlier nodes");

    let ending_in = |op| {
        let mut subgraph = subgraph.clone();
        let last = subgraph.apply(op, &[sum], matrix.clone()).unwrap();
        subgraph.result(last, &y).unwrap();
        thunk::library_fusion(&Products, &subgraph)
    };
    assert_eq!(refused(ending_in(FusedOp::Other("gelu".into())), "does not claim").kind(), ErrorKind::NotFound);
    let runner = run(program, ending_in(FusedOp::Relu), &[tensor(&[2, 2], &[1_f32, 2., 3., 4.])]);
    assert_eq!(runner.executable().thunks()[0].kind(), ThunkKind::LibraryFusion);
    assert_eq!(runner.output::<f32>(0).unwrap(), [10.5, 2., 22.5, 0.]);
}
