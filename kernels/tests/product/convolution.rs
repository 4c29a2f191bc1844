//! Convolutions of every type, layout and window.

use proptest::prelude::*;
use thunkrt_kernels::ElementType::{self, *};
use thunkrt_kernels::{Convolution, ConvolutionDimensions};

use crate::harness::Case;
use crate::reference::Sum;
use crate::tensor::{Random, Tensor, indices};

#[derive(Clone, Copy, Debug)]
struct Window {
    input: usize,
    kernel: usize,
    stride: usize,
    padding: (i64, i64),
    input_dilation: usize,
    kernel_dilation: usize,
    reversed: bool,
}

impl Window {
    fn same(input: usize, kernel: usize) -> Self {
        let padding = (kernel as i64 / 2, kernel as i64 / 2);
        Self { input, kernel, stride: 1, padding, input_dilation: 1, kernel_dilation: 1, reversed: false }
    }

    fn random(random: &mut Random, longest: usize) -> Self {
        let mut size = |limit: usize| if random.one_in(30) { 0 } else { 1 + random.below(limit) };
        let (input, kernel) = (size(longest), size(3));
        let [stride, input_dilation, kernel_dilation] = [(); 3].map(|()| random.pick(&[1, 1, 1, 1, 2, 2, 3, 4]));
        let [low, high] = [(); 2].map(|()| random.pick(&[0, 0, 0, 1, 1, 2, 5, -1, -2]));
        Self {
            input,
            kernel,
            stride,
            padding: (low, high),
            input_dilation,
            kernel_dilation,
            reversed: random.one_in(3),
        }
    }

    /// The input's index at each place of the dilated and padded input.
    fn spread(&self) -> Vec<Option<usize>> {
        let dilation = self.input_dilation as i64;
        let dilated = ((self.input as i64 - 1) * dilation + 1).max(0);
        let index =
            |place: i64| ((0..dilated).contains(&place) && place % dilation == 0).then(|| (place / dilation) as usize);
        (-self.padding.0..dilated + self.padding.1).map(index).collect()
    }

    /// For each output, the indices of the input and the kernel that meet.
    fn meetings(&self) -> Vec<Vec<(usize, usize)>> {
        let (spread, width) =
            (self.spread(), (self.kernel * self.kernel_dilation + 1).saturating_sub(self.kernel_dilation));
        let starts =
            (0..=spread.len()).step_by(self.stride).filter(|start| !spread.is_empty() && start + width <= spread.len());
        let meet = |start: usize, tap: usize| {
            Some((spread[start + tap * self.kernel_dilation]?, if self.reversed { self.kernel - 1 - tap } else { tap }))
        };
        starts.map(|start| (0..self.kernel).filter_map(|tap| meet(start, tap)).collect()).collect()
    }
}

#[derive(Clone, Debug)]
struct Shape {
    /// The batch of the output, and the input and output features of a group.
    sizes: [usize; 3],
    feature_groups: usize,
    batch_groups: usize,
    windows: Vec<Window>,
}

/// The dimensions that have each role, for the input, the kernel and the output.
type Roles = [Vec<usize>; 3];

fn features_last(rank: usize) -> Roles {
    let image: Vec<usize> = [0, rank + 1].into_iter().chain(1..=rank).collect();
    [image.clone(), [rank + 1, rank].into_iter().chain(0..rank).collect(), image]
}

fn features_first(rank: usize) -> Roles {
    [(); 3].map(|()| (0..rank + 2).collect())
}

fn check(random: &mut Random, shape: &Shape, roles: &Roles, types: (ElementType, ElementType), dense: bool) -> usize {
    let Shape { sizes: [batch, features, filters], feature_groups, batch_groups, ref windows } = *shape;
    let meetings: Vec<_> = windows.iter().map(Window::meetings).collect();
    let channels = filters * feature_groups * batch_groups;
    let mut tensor = |roles: &[usize], element, leading: [usize; 2], space: Vec<usize>| {
        let mut dims = vec![0; roles.len()];
        roles.iter().zip(leading.into_iter().chain(space)).for_each(|(&dimension, size)| dims[dimension] = size);
        if dense { Tensor::row_major(random, element, &dims) } else { Tensor::any_layout(random, element, &dims) }
    };
    let each = |field: fn(&Window) -> usize| windows.iter().map(field).collect::<Vec<_>>();
    let input =
        tensor(&roles[0], types.0, [batch * batch_groups, features * feature_groups], each(|window| window.input));
    let kernel = tensor(&roles[1], types.0, [channels, features], each(|window| window.kernel));
    let output = tensor(&roles[2], types.1, [batch, channels], meetings.iter().map(Vec::len).collect());
    let (specials, odds) = (random.one_in(5), if dense { usize::MAX } else { 20 });
    let operands =
        [input.broadcast(random, odds).fill(random, specials), kernel.broadcast(random, odds).fill(random, false)];
    let case = Case::plain(operands, output).with_random_options(random);

    let [input, kernel] = &case.operands;
    let (a, b) = (input.values(), kernel.values());
    let [input_strides, kernel_strides] =
        [0, 1].map(|at| roles[at].iter().map(|&role| case.operands[at].strides[role]).collect::<Vec<_>>());
    let sum = |index: Vec<usize>| {
        let (image, channel) = (index[roles[2][0]], index[roles[2][1]]);
        let (image_group, feature_group) =
            if batch_groups > 1 { (channel / filters, 0) } else { (0, channel / filters) };
        let start = (image_group * batch + image) * input_strides[0] + feature_group * features * input_strides[1];
        let mut pairs = vec![(start, channel * kernel_strides[0])];
        for (role, meetings) in (2..).zip(&meetings) {
            let (taps, steps) = (&meetings[index[roles[2][role]]], (input_strides[role], kernel_strides[role]));
            pairs = pairs
                .iter()
                .flat_map(|&(x, w)| taps.iter().map(move |tap| (x + tap.0 * steps.0, w + tap.1 * steps.1)))
                .collect();
        }
        let mut sum = Sum::default();
        for (x, w) in pairs {
            for feature in 0..features {
                sum.add(a[x + feature * input_strides[1]], b[w + feature * kernel_strides[1]], types.0.is_complex());
            }
        }
        sum
    };
    let sums: Vec<Sum> = indices(&case.output.dims).into_iter().map(sum).collect();

    let dimensions = ConvolutionDimensions::new(&roles[0], &roles[1], &roles[2])
        .strides(&each(|window| window.stride))
        .padding(&windows.iter().map(|window| window.padding).collect::<Vec<_>>())
        .input_dilation(&each(|window| window.input_dilation))
        .kernel_dilation(&each(|window| window.kernel_dilation))
        .reversed(&windows.iter().map(|window| window.reversed).collect::<Vec<_>>())
        .feature_groups(feature_groups)
        .batch_groups(batch_groups);
    case.check(random, &sums, &format!("{dimensions:?}"), |options| {
        Convolution::new(&input.layout(), &kernel.layout(), &case.output.layout(), &dimensions, options).unwrap()
    })
}

fn check_random(random: &mut Random, rank: usize, sizes: [usize; 3], groups: usize) {
    let windows = (0..rank).map(|_| Window::random(random, [1, 24, 7, 3][rank])).collect();
    let (feature_groups, batch_groups) = if random.one_in(3) { (1, groups) } else { (groups, 1) };
    let roles = match random.below(3) {
        0 => features_last(rank),
        1 => features_first(rank),
        _ => [(); 3].map(|()| random.permutation(rank + 2)),
    };
    let (types, dense) = (random.types(), random.one_in(2));
    check(random, &Shape { sizes, feature_groups, batch_groups, windows }, &roles, types, dense);
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn convolutions_of_any_form_agree(seed: u64, rank in 0..4usize, features in 0..10usize, filters in 1..12usize) {
        let random = &mut Random::new(seed);
        let (batch, groups) = (random.pick(&[1, 1, 1, 1, 2, 2, 3, 0]), random.pick(&[1, 1, 2, 3]));
        check_random(random, rank, [batch, features, filters], groups);
    }

    #[test]
    fn depthwise_convolutions_agree(seed: u64, rank in 1..4usize, groups in 3..36usize) {
        let random = &mut Random::new(seed);
        let sizes = random.pick(&[[1, 1, 1], [1, 1, 1], [2, 1, 1], [1, 1, 2], [1, 3, 1]]);
        check_random(random, rank, sizes, groups);
    }
}

#[test]
fn depthwise_layers_agree_for_every_mix_of_vectors_and_pixels() {
    let random = &mut Random::new(3);
    for (feature_groups, width) in [64, 70, 90, 100, 120, 131].into_iter().zip(4..) {
        let windows = vec![Window::same(3, 3), Window::same(width + 2, 3 + width % 2 * 2)];
        let shape = Shape { sizes: [1; 3], feature_groups, batch_groups: 1, windows };
        for element in [F32, F32, F32, F64] {
            check(random, &shape, &features_last(2), (element, element), true);
        }
    }
}

#[test]
fn first_layers_agree() {
    let random = &mut Random::new(4);
    for round in 0..24 {
        let across =
            Window { stride: 1 + round % 2, kernel_dilation: 1 + round % 5 / 4, ..Window::same(35 + round, 3) };
        let down = if round % 3 == 0 { Window::same(3, 3) } else { Window::random(random, 4) };
        let sizes = [1 + round % 2, 1 + round % 4, random.pick(&[32, 40, 70])];
        let shape = Shape { sizes, feature_groups: 1, batch_groups: 1, windows: vec![down, across] };
        // The input and the kernel may lie in any order.
        let mut roles = features_last(2);
        if random.one_in(2) {
            roles[..2].fill_with(|| random.permutation(4));
        }
        let element = random.pick(&[F32, F32, F64]);
        check(random, &shape, &roles, (element, element), true);
    }
}

#[test]
fn layers_of_networks_agree_across_chunks() {
    let random = &mut Random::new(1);
    let (same, image) = (Window::same, |window: Window| vec![window, Window { input: window.input + 1, ..window }]);
    let layers = [
        ([1, 8, 17], 1, image(same(14, 3))),
        ([2, 3, 16], 1, image(Window { stride: 2, ..same(20, 5) })),
        ([1, 32, 24], 1, image(same(15, 1))),
        ([2, 32, 40], 1, image(same(12, 3))),
        ([1, 96, 80], 1, image(Window { kernel_dilation: 2, ..same(6, 3) })),
        ([1, 1, 1], 40, image(same(20, 3))),
        ([1, 8, 8], 1, image(Window { input_dilation: 2, ..same(9, 4) })),
        ([1, 48, 2], 1, vec![Window { stride: 5, ..same(2000, 3) }]),
    ];
    for (sizes, feature_groups, windows) in layers {
        let shape = Shape { sizes, feature_groups, batch_groups: 1, windows };
        for roles in [features_last, features_first].map(|roles| roles(shape.windows.len())) {
            assert!(check(random, &shape, &roles, (F32, F32), true) > 1, "{shape:?} should be split into chunks");
        }
    }
}

#[test]
fn quantised_layers_agree() {
    let random = &mut Random::new(2);
    let layers = [
        ([1, 18, 20], 1, vec![Window::same(7, 3); 2]),
        ([2, 3, 16], 1, vec![Window { stride: 2, ..Window::same(12, 5) }; 2]),
        ([1, 20, 17], 2, vec![Window::same(6, 1); 2]),
        ([1, 8, 16], 1, vec![Window { input_dilation: 2, ..Window::same(20, 4) }]),
    ];
    for (sizes, feature_groups, windows) in layers {
        let shape = Shape { sizes, feature_groups, batch_groups: 1, windows };
        for roles in [features_last, features_first].map(|roles| roles(shape.windows.len())) {
            for element in [I8, U8] {
                check(random, &shape, &roles, (element, I32), true);
            }
        }
    }
}
