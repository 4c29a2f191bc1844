//! Random networks with frozen weights, which the phases `weights` and `layout` rewrite, give the reference's results.
//!
//! Every number is whole or a half and every layer is clamped, so the results are exact in any order.

use thunkrt::compile::PhaseCompiler;
use thunkrt::tensor::ElementType::F32;
use thunkrt::tensor::Tensor;
use thunkrt::{CompileOptions, Pool, Program, evaluate_reference};

use crate::generator::{Value, array, declarations, joined, like, names, types};
use crate::random::Random;

struct Network {
    random: Random,
    body: String,
    /// Each with whether it is frozen.
    inputs: Vec<(Value, Tensor, bool)>,
    count: usize,
}

impl Network {
    fn named(&mut self, dims: &[usize]) -> Value {
        self.count += 1;
        Value { name: format!("%v{}", self.count), ..like(F32, dims) }
    }

    fn input(&mut self, dims: &[usize], numbers: &[f32], is_frozen: bool) -> Value {
        let value = self.named(dims);
        let elements: Vec<f32> = (0..value.len()).map(|_| self.random.pick(numbers)).collect();
        self.inputs.push((value.clone(), Tensor::from_slice(dims, &elements).unwrap(), is_frozen));
        value
    }

    fn data(&mut self, dims: &[usize], is_frozen: bool) -> Value {
        self.input(dims, &[-2.0, -1.0, 0.0, 1.0, 3.0], is_frozen)
    }

    fn op(&mut self, name: &str, operands: &[Value], attributes: &str, dims: &[usize]) -> Value {
        let result = self.named(dims);
        let (given, from, to) = (names(operands), types(operands), result.type_());
        self.body += &format!("{} = \"stablehlo.{name}\"({given}) {attributes} : ({from}) -> {to}\n", result.name);
        result
    }

    fn binary(&mut self, name: &str, operands: [Value; 2]) -> Value {
        self.op(name, &operands, "", &operands[0].dims)
    }

    fn splat(&mut self, number: i32, dims: &[usize]) -> Value {
        self.op("constant", &[], &format!("{{value = dense<{number}.0> : {}}}", like(F32, dims).type_()), dims)
    }

    /// Scales and offsets along `axis`, along another axis or by a scalar, and then a clamp to whole numbers.
    fn activate(&mut self, mut x: Value, axis: usize) -> Value {
        for _ in 0..self.random.below(4) {
            let along = if self.random.one_in(8) { self.random.below(x.rank()) } else { axis };
            let axes = &[along][..usize::from(!self.random.one_in(3))];
            let small =
                self.input(&axes.iter().map(|&at| x.dims[at]).collect::<Vec<_>>(), &[-2.0, 0.5, 1.0, 2.0], true);
            let spread =
                self.op("broadcast_in_dim", &[small], &format!("{{{}}}", array("broadcast_dimensions", axes)), &x.dims);
            let name = self.random.pick(&["add", "subtract", "multiply", "divide"]);
            let is_swapped = name != "divide" && self.random.one_in(3);
            x = self.binary(name, if is_swapped { [spread, x] } else { [x, spread] });
        }
        let (low, high) = (self.splat(0, &x.dims), self.splat(7, &x.dims));
        let rectified = self.binary("maximum", [x, low]);
        let whole = self.op("floor", std::slice::from_ref(&rectified), "", &rectified.dims);
        self.binary("remainder", [whole, high])
    }

    fn convolve(&mut self, x: &Value, filters: usize, groups: usize, [size, dilation, padding]: [usize; 3]) -> Value {
        let kernel = self.data(&[filters, x.dims[1] / groups, size, size], true);
        let [height, width] = [2, 3].map(|axis| x.dims[axis] + 2 * padding - (size - 1) * dilation);
        let attributes = format!(
            "{{dimension_numbers = #stablehlo.conv<[b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1]>, feature_group_count = {groups} : i64, \
             batch_group_count = 1 : i64, padding = dense<{padding}> : tensor<2x2xi64>, {}}}",
            array("rhs_dilation", &[dilation; 2])
        );
        let y = self.op("convolution", &[x.clone(), kernel], &attributes, &[x.dims[0], filters, height, width]);
        self.activate(y, 1)
    }

    fn concatenate(&mut self, parts: [Value; 2], axis: usize) -> Value {
        let mut dims = parts[0].dims.clone();
        dims[axis] += parts[1].dims[axis];
        self.op("concatenate", &parts, &format!("{{dimension = {axis} : i64}}"), &dims)
    }

    fn slice(&mut self, x: Value, axis: usize) -> Value {
        let (mut starts, mut strides, mut dims) = (vec![0; x.rank()], vec![1; x.rank()], x.dims.clone());
        (starts[axis], strides[axis]) = (self.random.below(dims[axis].div_ceil(2)), 1 + self.random.below(2));
        dims[axis] = (dims[axis] - starts[axis]).div_ceil(strides[axis]);
        let lists = [array("start_indices", &starts), array("limit_indices", &x.dims), array("strides", &strides)];
        self.op("slice", &[x], &format!("{{{}}}", lists.join(", ")), &dims)
    }

    fn layer(&mut self, x: Value) -> Value {
        let (channels, axis) = (x.dims[1], 1 + self.random.below(3));
        match self.random.below(8) {
            0 => self.convolve(&x, channels, channels, [3, 1, 1]),
            1 => {
                let branch = self.convolve(&x, channels, 1, [1, 1, 0]);
                self.binary("add", [x, branch])
            }
            2 => {
                let (fresh, is_sliced) = (self.data(&x.dims, false), self.random.one_in(2));
                let whole = self.concatenate([fresh, x], axis);
                if is_sliced { self.slice(whole, axis) } else { whole }
            }
            3 => self.slice(x, axis),
            4 => {
                let (lowest, dims) = (self.splat(-9, &[]), [x.dims[0], channels, x.dims[2], x.dims[3].div_ceil(2)]);
                let attributes = "({ ^bb0(%a: tensor<f32>, %b: tensor<f32>): %m = stablehlo.maximum %a, %b : tensor<f32> \
                    stablehlo.return %m : tensor<f32> }) {window_dimensions = array<i64: 1, 1, 2, 3>, window_strides = \
                    array<i64: 1, 1, 1, 2>, padding = dense<[[0, 0], [0, 0], [0, 1], [1, 1]]> : tensor<4x2xi64>}";
                self.op("reduce_window", &[x, lowest], attributes, &dims)
            }
            5 => {
                let dims = [x.dims[0], channels, x.dims[3], x.dims[2]];
                self.op("transpose", &[x], "{permutation = array<i64: 0, 1, 3, 2>}", &dims)
            }
            _ => {
                let (filters, size) = (self.random.pick(&[3, 16, 17]), self.random.pick(&[1, 3, 5]));
                self.convolve(&x, filters, 1, [size, 1, size / 2])
            }
        }
    }

    /// A dilated convolution of a cache and a few new samples.
    fn stream(&mut self) -> Value {
        let (dilation, new) = (self.random.pick(&[2, 4, 9]), 1 + self.random.below(2));
        let parts = [2 * dilation, new].map(|len| self.data(&[1, 2, 2 * dilation + 1, len], false));
        let whole = self.concatenate(parts, 3);
        self.convolve(&whole, 3, 1, [3, dilation, 0])
    }

    /// A sum of products, as a recurrent cell has.
    fn cell(&mut self, x: &Value) -> Value {
        let (rows, mut sum) = (x.dims[0], None);
        let mut input = self.op("reshape", std::slice::from_ref(x), "", &[rows, x.len() / rows]);
        for _ in 0..1 + self.random.below(3) {
            let (summed, mut dims) = (self.random.below(2), [20; 2]);
            dims[summed] = input.dims[1];
            let weights = self.data(&dims, true);
            let attributes = format!(
                "{{dot_dimension_numbers = #stablehlo.dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [{summed}]>}}"
            );
            let mut term = self.op("dot_general", &[input, weights], &attributes, &[rows, 20]);
            if self.random.one_in(2) {
                let (name, constant) = (self.random.pick(&["add", "add", "multiply"]), self.data(&term.dims, true));
                term = self.binary(name, [term, constant]);
            }
            sum = Some(sum.map_or(term.clone(), |sum| self.binary("add", [sum, term])));
            let width = 5 + self.random.below(20);
            input = self.data(&[rows, width], false);
        }
        self.activate(sum.unwrap(), 1)
    }
}

fn generate(seed: u64) -> (String, Vec<Tensor>, CompileOptions) {
    let mut network = Network { random: Random(seed), body: String::new(), inputs: Vec::new(), count: 0 };
    let dims = [2, 18, 5, 5].map(|most| 1 + network.random.below(most));
    let mut layers = vec![network.data(&dims, false)];
    for _ in 0..5 {
        layers.push(network.layer(layers[layers.len() - 1].clone()));
    }
    let outputs = [network.cell(&layers[5]), network.stream(), network.random.pick(&layers)];
    let arguments: Vec<Value> = network.inputs.iter().map(|(value, ..)| value.clone()).collect();
    let (results, body) = (joined(&outputs, Value::type_), network.body);
    let text = format!(
        "func.func @main({}) -> ({results}) {{\n{body}return {} : {results}\n}}",
        declarations(&arguments),
        names(&outputs)
    );
    let frozen = network.inputs.iter().enumerate().filter(|(_, (.., is_frozen))| *is_frozen);
    let options =
        frozen.fold(CompileOptions::new(), |options, (at, (_, tensor, _))| options.freeze(at, tensor.clone()));
    (text, network.inputs.into_iter().map(|(_, tensor, _)| tensor).collect(), options)
}

#[test]
fn rewritten_networks_agree_with_the_reference_interpreter() {
    let (compiler, mut rewritten) = (PhaseCompiler::standard(), [("weights", 0), ("layout", 0)]);
    let seeds = crate::seeds().step_by(3);
    for seed in seeds.clone() {
        let (text, inputs, options) = generate(seed);
        let expected = evaluate_reference(text.as_bytes(), &inputs).unwrap_or_else(|error| panic!("{error}\n{text}"));
        let mut program =
            compiler.run(Program::parse(text.as_bytes()).unwrap(), &["inline", "simplify"], &options).unwrap();
        for (phase, count) in &mut rewritten {
            let before = program.to_string();
            program = compiler.run(program, &[phase], &options).unwrap();
            *count += usize::from(program.to_string() != before);
        }
        let mut runner = program.compile(&options).unwrap().runner(&Pool::inline()).unwrap();
        runner.set_inputs(&inputs).unwrap();
        runner.run().unwrap();
        for (index, expected) in expected.iter().enumerate() {
            let (found, expected) = (runner.output::<f32>(index).unwrap(), expected.elements::<f32>().unwrap());
            assert!(found == expected, "seed {seed}, result {index}: {found:?} is not {expected:?}\n{text}");
        }
    }
    assert!(rewritten.iter().all(|(_, count)| 8 * count >= seeds.clone().count()), "{rewritten:?}");
}
