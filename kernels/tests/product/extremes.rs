//! The safe interface with absurd sizes, strides and windows. A plan is refused, or else is right on slices that are
//! only just long enough, and refuses shorter ones.

use thunkrt_kernels::ElementType::F32;
use thunkrt_kernels::{Convolution, ConvolutionDimensions, Dot, DotDimensions, Layout, ProductError, ProductOptions};

use crate::harness::instruction_sets;
use crate::tensor::{Random, indices};

const HUGE: [usize; 6] = [1 << 31, 1 << 40, (1 << 55) - 1, 1 << 62, usize::MAX / 2, usize::MAX];

/// What the gaps of an output hold.
const UNTOUCHED: f32 = -0.5;

fn size(random: &mut Random, small: &[usize], odds: usize) -> usize {
    if random.one_in(odds) { random.pick(&HUGE) } else { random.pick(small) }
}

struct Strided {
    dims: Vec<usize>,
    strides: Vec<usize>,
}

impl Strided {
    /// Its elements may repeat or overlap.
    fn operand(random: &mut Random, dims: &[usize]) -> Self {
        Self { dims: dims.to_vec(), strides: dims.iter().map(|_| size(random, &[0, 1, 1, 2, 3, 17, 64], 30)).collect() }
    }

    fn output(random: &mut Random, dims: &[usize]) -> Self {
        let (mut output, mut next) = (Self::operand(random, dims), 1_usize);
        for axis in if random.one_in(8) { Vec::new() } else { random.permutation(dims.len()) } {
            output.strides[axis] = next;
            next = next.saturating_mul(dims[axis]).saturating_add(random.below(2));
        }
        output
    }

    fn layout(&self) -> Layout {
        Layout::strided(F32, &self.dims, &self.strides)
    }

    fn position(&self, index: &[usize]) -> usize {
        index.iter().zip(&self.strides).map(|(index, stride)| index * stride).sum()
    }

    /// The shortest slice that holds it, if that and its dimensions are small. The layout has been accepted.
    fn contents(&self, value: impl FnMut() -> f32) -> Option<Box<[f32]>> {
        let last: Option<Vec<_>> = self.dims.iter().map(|dim| dim.checked_sub(1)).collect();
        let len = last.map_or(0, |last| self.position(&last) + 1);
        (len < 1 << 16 && self.dims.iter().all(|&dim| dim < 100))
            .then(|| std::iter::repeat_with(value).take(len).collect())
    }
}

/// Runs an accepted plan if its tensors are small, and says whether they were. `terms` lists the pairs of indices
/// whose products make up one element of the output.
fn check(
    random: &mut Random,
    [lhs, rhs, output]: &[Strided; 3],
    terms: impl Fn(&[usize]) -> Vec<[Vec<usize>; 2]>,
    mut run: impl FnMut(&[f32], &[f32], &mut [f32]) -> Result<(), ProductError>,
) -> bool {
    let mut value = || random.below(7) as f32 - 3.0;
    let (Some(a), Some(b), Some(mut c)) =
        (lhs.contents(&mut value), rhs.contents(&mut value), output.contents(|| UNTOUCHED))
    else {
        return false;
    };
    let lengths = [a.len(), b.len(), c.len()];
    for short in (0..3).filter(|&tensor| lengths[tensor] > 0) {
        let [cut_a, cut_b, cut_c] = [0, 1, 2].map(|tensor| usize::from(tensor == short));
        assert!(matches!(run(&a[cut_a..], &b[cut_b..], &mut c[cut_c..]), Err(ProductError::SliceLength { .. })));
    }
    let mut expected = c.clone();
    for index in indices(&output.dims) {
        let product = |[left, right]: &[Vec<usize>; 2]| a[lhs.position(left)] * b[rhs.position(right)];
        expected[output.position(&index)] = terms(&index).iter().map(product).sum();
    }
    run(&a, &b, &mut c).unwrap();
    assert_eq!(c, expected, "{:?}", [lhs, rhs, output].map(Strided::layout));
    true
}

#[test]
fn a_product_is_refused_or_right() {
    let (mut random, mut checked) = (Random::new(0), 0);
    for _ in 0..1500 {
        let [batch, m, n, k] =
            [&[1, 1, 2][..], &[0, 1, 2, 9], &[0, 1, 3, 19], &[0, 1, 4, 21]].map(|small| size(&mut random, small, 12));
        let tensors = [
            Strided::operand(&mut random, &[batch, m, k]),
            Strided::operand(&mut random, &[batch, k, n]),
            Strided::output(&mut random, &[batch, m, n]),
        ];
        let [lhs, rhs, output] = tensors.each_ref().map(Strided::layout);
        let options = ProductOptions::new().isa(random.pick(instruction_sets()));
        let Ok(dot) = Dot::new(&lhs, &rhs, &output, &DotDimensions::new().batch(0, 0).contract(2, 1), &options) else {
            continue;
        };
        let terms = |at: &[usize]| (0..k).map(|step| [vec![at[0], at[1], step], vec![at[0], step, at[2]]]).collect();
        checked += usize::from(check(&mut random, &tensors, terms, |a, b, c| dot.run(a, b, c, &mut dot.workspace()?)));
    }
    assert!(checked > 500, "only {checked} products ran");
}

/// One spatial dimension, whose few outputs may lie very far apart.
#[derive(Clone, Copy)]
struct Window {
    input: usize,
    kernel: usize,
    output: usize,
    stride: usize,
    padding: (i64, i64),
    input_dilation: usize,
    kernel_dilation: usize,
}

impl Window {
    fn new(random: &mut Random) -> Self {
        loop {
            let (input, kernel) = (random.below(6), random.below(4));
            let [stride, input_dilation, kernel_dilation] = [2, 5, 5].map(|odds| size(random, &[1, 1, 2, 3], odds));
            let [before, after] = [(); 2].map(|()| {
                let amount = i64::try_from(size(random, &[0, 1, 2], 4)).unwrap_or(i64::MAX);
                if random.one_in(4) { !amount } else { amount }
            });
            let spread = |len: usize, by: usize| if len == 0 { 0 } else { (len as i128 - 1) * by as i128 + 1 };
            let padded = spread(input, input_dilation) + i128::from(before) + i128::from(after);
            let room = padded - spread(kernel, kernel_dilation);
            if padded > 0 && room >= 0 && room / (stride as i128) < 8 {
                let output = (room / stride as i128) as usize + 1;
                return Self {
                    input,
                    kernel,
                    output,
                    stride,
                    padding: (before, after),
                    input_dilation,
                    kernel_dilation,
                };
            }
        }
    }

    /// Each tap that meets the input at this output, with the index that it meets.
    fn taps(self, output: usize) -> impl Iterator<Item = (usize, usize)> {
        (0..self.kernel).filter_map(move |tap| {
            let place = output as i128 * self.stride as i128 + tap as i128 * self.kernel_dilation as i128
                - i128::from(self.padding.0);
            (0..self.input).find(|&index| index as i128 * self.input_dilation as i128 == place).map(|at| (tap, at))
        })
    }
}

#[test]
fn a_convolution_is_refused_or_right() {
    let (mut random, mut checked) = (Random::new(1), 0);
    for _ in 0..1500 {
        let windows @ [down, across] = [(); 2].map(|()| Window::new(&mut random));
        let (groups, features, filters) = (random.pick(&[1, 1, 2, 5]), random.below(3), 1 + random.below(2));
        let tensors = [
            Strided::operand(&mut random, &[2, groups * features, down.input, across.input]),
            Strided::operand(&mut random, &[groups * filters, features, down.kernel, across.kernel]),
            Strided::output(&mut random, &[2, groups * filters, down.output, across.output]),
        ];
        let dimensions = ConvolutionDimensions::new(&[0, 1, 2, 3], &[0, 1, 2, 3], &[0, 1, 2, 3])
            .strides(&windows.map(|window| window.stride))
            .padding(&windows.map(|window| window.padding))
            .input_dilation(&windows.map(|window| window.input_dilation))
            .kernel_dilation(&windows.map(|window| window.kernel_dilation))
            .feature_groups(groups);
        let [input, kernel, output] = tensors.each_ref().map(Strided::layout);
        let options = ProductOptions::new().isa(random.pick(instruction_sets()));
        let Ok(plan) = Convolution::new(&input, &kernel, &output, &dimensions, &options) else { continue };
        // A padded copy of the input can be as large as the padding.
        if thunkrt_kernels::routine::Routine::scratch(&plan).shared > 1 << 20 {
            continue;
        }
        let terms = |at: &[usize]| {
            let pairs = down.taps(at[2]).flat_map(|row| across.taps(at[3]).map(move |column| (row, column)));
            let first_feature = at[1] / filters * features;
            let over_features = |((tap_row, row), (tap_column, column))| {
                (0..features).map(move |feature| {
                    [vec![at[0], first_feature + feature, row, column], vec![at[1], feature, tap_row, tap_column]]
                })
            };
            pairs.flat_map(over_features).collect()
        };
        checked +=
            usize::from(check(&mut random, &tensors, terms, |a, b, c| plan.run(a, b, c, &mut plan.workspace()?)));
    }
    assert!(checked > 300, "only {checked} convolutions ran");
}
