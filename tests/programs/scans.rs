//! Long counted loops that read a row and write a row on each trip, with work that the compiler takes out of them.

use thunkrt::Pool;
use thunkrt::tensor::ElementType::*;
use thunkrt::tensor::Tensor;

use crate::generator::{Case, Generator, Output, Value, array, like};
use crate::random::Random;
use crate::{SETTINGS, fault};

/// Counting as this much deeper keeps a body's tensors small, and further loops out of it.
const EXTRA_DEPTH: usize = 4;

impl Generator {
    pub fn scan(&mut self) -> Vec<Value> {
        // One chunk, several, and several with trips left over.
        let trips = self.random.pick(&[50, 64, 260, 263]);
        let counter = like(self.random.pick(&[I32, I32, I64, I16]), &[]);
        let (first, stride) = (self.random.pick(&[0, 0, 0, 2, -1]), self.random.pick(&[1, 1, 1, 1, 2]));
        let (start, end) = (self.splat(&counter, first), self.splat(&counter, first + trips * stride));
        let [inputs, state, outputs] = [Some(trips), None, Some(trips)].map(|rows| {
            let (element, rank) = (self.element(), self.random.below(3));
            let rows = rows.map(|rows| rows as usize + self.random.pick(&[0, 0, 3]));
            let dims: Vec<usize> =
                rows.into_iter().chain(self.dims(rank, 12).into_iter().map(|len| len.max(1))).collect();
            self.fresh(element, &dims)
        });
        let initial = [start, state, outputs];
        let carried = Self::roomy(&initial);
        let condition = self.region(&carried, |generator, state| vec![generator.compare("LT", &state[0], &end, false)]);
        let body = self.region(&carried, |generator, carried| {
            let [counter, state, outputs] = carried else { unreachable!() };
            let outer = generator.visible.clone();
            generator.visible.retain(|value| value.len() <= 64);
            generator.depth += EXTRA_DEPTH;
            generator.counters.push(counter.clone());

            let (starts, row) = generator.row_of(&inputs, counter, trips);
            let operands: Vec<&Value> = [&inputs].into_iter().chain(&starts).collect();
            let input = generator.op("dynamic_slice", &operands, &array("slice_sizes", &row), &inputs.with_dims(&row));
            let early = generator.dear(&input);
            let early = generator.fitted(&early, state);
            let next = generator.exactly(if state.element == Bool { "xor" } else { "subtract" }, &early, state);
            let next = generator.within(&next, state.bound);

            let reported = generator.random.pick(&[&next, &next, state, &early]);
            let late = generator.dear(reported);
            generator.visible.push(late);
            generator.steps(4);
            let (starts, row) = generator.row_of(outputs, counter, trips);
            let last = generator.existing(|value| value.len() > 0).unwrap();
            let update = generator.fitted(&last, &outputs.with_dims(&row));
            let operands: Vec<&Value> = [outputs, &update].into_iter().chain(&starts).collect();
            let outputs = generator.op("dynamic_update_slice", &operands, "", outputs);

            generator.counters.pop();
            generator.depth -= EXTRA_DEPTH;
            generator.visible = outer;
            vec![generator.with_number("add", counter, stride), next, outputs]
        });
        self.several("while", &initial, &format!("({condition}, {body})"), &carried)
    }

    /// Where a trip's row starts, counted from either end, and its dimensions.
    fn row_of(&mut self, rows: &Value, counter: &Value, trips: i32) -> (Vec<Value>, Vec<usize>) {
        let (zero, last) = (self.splat(counter, 0), self.splat(counter, trips - 1));
        let row = match self.random.below(4) {
            0 => self.binary("subtract", &last, counter),
            1 => {
                let (is_negative, wrapped) =
                    (self.compare("LT", counter, &zero, false), self.with_number("add", counter, trips));
                self.select(&is_negative, &wrapped, counter)
            }
            _ => counter.clone(),
        };
        let starts = [row].into_iter().chain(std::iter::repeat_n(zero, rows.rank() - 1));
        (starts.collect(), [&[1], &rows.dims[1..]].concat())
    }

    /// Something that takes a few random steps from `x`, and then a remainder, which is worth computing in vectors.
    fn dear(&mut self, x: &Value) -> Value {
        self.visible.push(x.clone());
        self.steps(4);
        let last = self.existing(|value| value.len() > 0).unwrap();
        let len = 1 + self.random.below(6);
        let whole = self.fitted(&last, &like(I32, &[len]));
        self.with_number("remainder", &whole, 5)
    }

    fn fitted(&mut self, x: &Value, model: &Value) -> Value {
        let resized = self.resize(x, &model.dims);
        let converted = self.convert(&resized, model.element);
        self.within(&converted, model.bound)
    }
}

/// Random programs seldom have products large enough to stay products, nor every rearrangement, ahead of the state.
#[test]
fn products_and_rearrangements_of_many_trips_match_those_of_one() {
    let text = "func.func @main(%xs: T<45x2x8x6xf32>, %w: T<2x6x9x50xf32>, %v: T<70x96xf32>) -> T<45x70xf32> {
      %zero = $constant dense<0> : T<i32>
      %one = $constant dense<1> : T<i32>
      %last = $constant dense<44> : T<i32>
      %three = $constant dense<3.0> : T<f32>
      %none = $constant dense<0.0> : T<45x70xf32>
      %r:2 = $while(%i = %zero, %ys = %none) : T<i32>, T<45x70xf32> cond {
        %more = $compare LE, %i, %last : (T<i32>, T<i32>) -> T<i1>
        $return %more : T<i1>
      } do {
        %back = $subtract %last, %i : T<i32>
        %row = $dynamic_slice %xs, %back, %zero, %zero, %zero, sizes = [1, 2, 8, 6]
          : (T<45x2x8x6xf32>, T<i32>, T<i32>, T<i32>, T<i32>) -> T<1x2x8x6xf32>
        %x = $reshape %row : (T<1x2x8x6xf32>) -> T<2x8x6xf32>
        %both = $dot_general %x, %x, batching_dims = [0] x [0], contracting_dims = [1] x [1]
          : (T<2x8x6xf32>, T<2x8x6xf32>) -> T<2x6x6xf32>
        %padded = $pad %both, %three, low = [0, 1, -1], high = [0, 1, 1], interior = [0, 0, 0]
          : (T<2x6x6xf32>, T<f32>) -> T<2x8x6xf32>
        %turned = $transpose %padded, dims = [2, 0, 1] : (T<2x8x6xf32>) -> T<6x2x8xf32>
        %flat = $reshape %turned : (T<6x2x8xf32>) -> T<96xf32>
        %right = $dot_general %v, %flat, contracting_dims = [1] x [0] : (T<70x96xf32>, T<96xf32>) -> T<70xf32>
        %wide = $reshape %w : (T<2x6x9x50xf32>) -> T<2x54x50xf32>
        %twice = $concatenate %flat, %flat, dim = 0 : (T<96xf32>, T<96xf32>) -> T<192xf32>
        %part = $slice %twice [3:111] : (T<192xf32>) -> T<108xf32>
        %halves = $reshape %part : (T<108xf32>) -> T<2x54xf32>
        %left = $dot_general %halves, %wide, batching_dims = [0] x [0], contracting_dims = [1] x [1]
          : (T<2x54xf32>, T<2x54x50xf32>) -> T<2x50xf32>
        %long = $reshape %left : (T<2x50xf32>) -> T<100xf32>
        %some = $slice %long [20:90] : (T<100xf32>) -> T<70xf32>
        %sum = $add %some, %right : T<70xf32>
        %y = $reshape %sum : (T<70xf32>) -> T<1x70xf32>
        %zs = $dynamic_update_slice %ys, %y, %i, %zero : (T<45x70xf32>, T<1x70xf32>, T<i32>, T<i32>) -> T<45x70xf32>
        %j = $add %i, %one : T<i32>
        $return %j, %zs : T<i32>, T<45x70xf32>
      }
      return %r#1 : T<45x70xf32>
    }";
    let mut random = Random(1);
    let input = |dims: &[usize]| {
        let numbers: Vec<_> = (0..dims.iter().product()).map(|_: usize| random.between(-4, 4) as f32).collect();
        Tensor::from_slice(dims, &numbers).unwrap()
    };
    let case = Case {
        text: text.replace("T<", "tensor<").replace('$', "stablehlo."),
        inputs: [&[45, 2, 8, 6][..], &[2, 6, 9, 50], &[70, 96]].map(input).into(),
        outputs: vec![Output { name: "%r#1".to_owned(), is_rounded: false }],
    };
    let pools = [1, 2].map(|threads| Pool::builder().threads(threads).build().unwrap());
    assert_eq!(fault(&case, &SETTINGS, &pools).map(|(_, message)| message), None);
}
