//! Ops that combine many elements: reductions, windows, products and sorts.

use thunkrt::tensor::ElementType::{self, *};

use crate::generator::{Generator, MAX_LEN, SMALL, Value, array, like, limit};

/// One dimension of a window.
#[derive(Clone, Copy)]
struct Slide {
    size: usize,
    stride: usize,
    padding: [i64; 2],
    dilations: [usize; 2],
}

impl Slide {
    const STILL: Self = Self { size: 1, stride: 1, padding: [0, 0], dilations: [1, 1] };

    fn count(&self, len: usize) -> usize {
        let dilated = |len: usize, dilation: usize| (len * dilation).saturating_sub(dilation - 1) as i64;
        let room =
            self.padding[0] + dilated(len, self.dilations[0]) + self.padding[1] - dilated(self.size, self.dilations[1]);
        usize::try_from(room).map_or(0, |room| room / self.stride + 1)
    }
}

/// `names` are those of the attributes for the sizes and the two dilations.
fn window_attributes(window: &[Slide], names: [&str; 3]) -> String {
    let list = |name, field: fn(&Slide) -> usize| array(name, &window.iter().map(field).collect::<Vec<_>>());
    let padding: Vec<_> = window.iter().map(|slide| slide.padding).collect();
    [
        list(names[0], |slide| slide.size),
        list(names[1], |slide| slide.dilations[0]),
        list(names[2], |slide| slide.dilations[1]),
        list("window_strides", |slide| slide.stride),
        format!("padding = dense<{padding:?}> : tensor<{}x2xi64>", window.len()),
    ]
    .join(", ")
}

const POOLING: [&str; 3] = ["window_dimensions", "base_dilations", "window_dilations"];

impl Generator {
    pub fn reduction(&mut self) -> Vec<Value> {
        let x = self.of_rank(1);
        let is_ordered = !x.element.is_complex() && x.len() <= 1200;
        match self.random.below(14) {
            0 | 1 if x.len() <= 1200 => vec![self.reduce_window(&x)],
            2 if is_ordered && x.element != Bool => vec![self.select_and_scatter(&x)],
            3 if is_ordered => self.arg_max(&x),
            4 if is_ordered => self.sort(&x),
            5 if is_ordered && x.element != Bool => self.top_k(&x),
            6..=8 => vec![self.dot(&x)],
            9 => vec![self.convolution()],
            _ => vec![self.reduce(&x)],
        }
    }

    /// Chooses how to combine `count` elements of `x`. Returns the operands, the region, and the result's bound.
    fn combining(&mut self, x: &Value, count: usize) -> ([Value; 2], String, f64) {
        let op = self.random.word(match x.element {
            Bool => "and or xor",
            element if element.is_integer() => "add add multiply maximum minimum and or xor",
            element if element.is_complex() => "add",
            element if SMALL * count as f64 > limit(element) => "maximum minimum",
            _ => "add add add maximum minimum",
        });
        let x = if op == "add" { self.within(x, limit(x.element) / count.max(1) as f64) } else { x.clone() };
        let scalar = x.with_dims(&[]);
        // An initial value may be used any number of times, so that must make no difference.
        let initial = match op {
            "add" | "xor" => self.splat(&scalar, 0),
            "multiply" => self.splat(&scalar, 1),
            _ => self.shaped(x.element, &[]),
        };
        let (first, is_spelled_out) = (self.random.below(2), self.random.one_in(5));
        let region = self.region(&[scalar.clone(), scalar], |generator, pair| {
            let combined = generator.binary(op, &pair[first], &pair[1 - first]);
            vec![if is_spelled_out && x.element != Bool {
                (0..2).fold(combined, |value, _| generator.unary("negate", &value))
            } else {
                combined
            }]
        });
        let bound = if op == "add" { x.bound * count as f64 } else { x.bound.max(initial.bound) };
        ([x, initial], region, bound)
    }

    pub fn reduce(&mut self, x: &Value) -> Value {
        let (order, count) =
            (self.random.permutation(x.rank()), self.random.below(x.rank().max(1)) + usize::from(x.rank() > 0));
        let count = if self.random.one_in(20) { 0 } else { count };
        self.reduce_along(x, &order[..count])
    }

    pub fn reduce_along(&mut self, x: &Value, reduced: &[usize]) -> Value {
        let dims: Vec<usize> =
            (0..x.rank()).filter(|dimension| !reduced.contains(dimension)).map(|d| x.dims[d]).collect();
        let (operands, region, bound) = self.combining(x, reduced.iter().map(|&dimension| x.dims[dimension]).product());
        let rest = format!("({region}) {{{}}}", array("dimensions", reduced));
        self.several("reduce", &operands, &rest, &[x.with_dims(&dims).with_bound(bound)]).remove(0)
    }

    /// The greatest element along a dimension, with its first position.
    fn arg_max(&mut self, x: &Value) -> Vec<Value> {
        let (x, dimension) = (self.within(x, limit(x.element)), self.random.below(x.rank()));
        let positions = self.op("iota", &[], &format!("iota_dimension = {dimension}"), &x.with_element(I32));
        let initial = [&x, &positions].map(|input| self.splat(&input.with_dims(&[]), -1));
        let region = self.region(&[initial.clone(), initial.clone()].concat(), |generator, scalars| {
            let [greater, equal] =
                ["GT", "EQ"].map(|direction| generator.compare(direction, &scalars[0], &scalars[2], false));
            let earlier = generator.compare("LT", &scalars[1], &scalars[3], false);
            let wins_tie = generator.binary("and", &equal, &earlier);
            let wins = generator.binary("or", &greater, &wins_tie);
            vec![
                generator.select(&greater, &scalars[0], &scalars[2]),
                generator.select(&wins, &scalars[1], &scalars[3]),
            ]
        });
        let mut result = x.with_bound(x.bound.max(1.0));
        result.dims.remove(dimension);
        let rest = format!("({region}) {{{}}}", array("dimensions", &[dimension]));
        self.several("reduce", &[[x, positions], initial].concat(), &rest, &[result.clone(), result.with_element(I32)])
    }

    fn slide(&mut self, is_plain: bool) -> Slide {
        let low = if is_plain { 0 } else { -1 };
        Slide {
            size: 1 + self.random.below(3),
            stride: self.random.pick(&[1, 1, 2, 3]),
            padding: [0, 1].map(|_| if self.random.one_in(2) { 0 } else { self.random.between(low, 2) }),
            dilations: [0, 1].map(|_| if is_plain { 1 } else { self.random.pick(&[1, 1, 1, 2]) }),
        }
    }

    /// A window that slides along one or two dimensions.
    fn window(&mut self, rank: usize, is_plain: bool) -> Vec<Slide> {
        let mut window = vec![Slide::STILL; rank];
        (0..2).for_each(|_| window[self.random.below(rank)] = self.slide(is_plain));
        window
    }

    fn reduce_window(&mut self, x: &Value) -> Value {
        let (mut window, along) = (self.window(x.rank(), false), self.random.below(x.rank()));
        // This is how JAX writes a cumulative sum.
        if let (size @ 1..=40, true) = (x.dims[along], self.random.one_in(2)) {
            window.fill(Slide::STILL);
            window[along].size = size;
            window[along].padding[self.random.below(2)] = size as i64 - 1;
        }
        let dims: Vec<usize> = window.iter().zip(&x.dims).map(|(slide, &len)| slide.count(len)).collect();
        let (operands, region, bound) = self.combining(x, window.iter().map(|slide| slide.size).product());
        let rest = format!("({region}) {{{}}}", window_attributes(&window, POOLING));
        self.several("reduce_window", &operands, &rest, &[x.with_dims(&dims).with_bound(bound)]).remove(0)
    }

    fn select_and_scatter(&mut self, x: &Value) -> Value {
        let (x, window) = (self.within(x, limit(x.element)), self.window(x.rank(), true));
        let dims: Vec<usize> = window.iter().zip(&x.dims).map(|(slide, &len)| slide.count(len)).collect();
        let (source, scalar, direction) = (self.shaped(x.element, &dims), x.with_dims(&[]), self.random.word("GE LE"));
        let (source, zero, pair) = (self.within(&source, SMALL), self.splat(&scalar, 0), [scalar.clone(), scalar]);
        let select =
            self.region(&pair, |generator, pair| vec![generator.compare(direction, &pair[0], &pair[1], false)]);
        let scatter = self.region(&pair, |generator, pair| vec![generator.binary("add", &pair[0], &pair[1])]);
        let rest = format!("({select}, {scatter}) {{{}}}", window_attributes(&window, POOLING));
        self.several("select_and_scatter", &[x.clone(), source, zero], &rest, &[x.with_bound(9.0 * SMALL)]).remove(0)
    }

    fn sort(&mut self, x: &Value) -> Vec<Value> {
        let (is_total, direction, dimension) =
            (self.random.one_in(2), self.random.word("LT GT"), self.random.below(x.rank()));
        let mut operands = vec![if is_total { self.settled(x) } else { self.within(x, limit(x.element)) }];
        for _ in 0..self.random.below(3) {
            let element = if self.random.one_in(2) { I32 } else { self.element() };
            operands.push(self.shaped(element, &x.dims));
        }
        let has_second_key = operands.get(1).is_some_and(|second| !second.is_fractional()) && self.random.one_in(2);
        let scalars: Vec<Value> =
            operands.iter().flat_map(|operand| [operand.with_dims(&[]), operand.with_dims(&[])]).collect();
        let region = self.region(&scalars, |generator, scalars| {
            let first = generator.compare(direction, &scalars[0], &scalars[1], is_total);
            if !has_second_key {
                return vec![first];
            }
            let tie = generator.compare("EQ", &scalars[0], &scalars[1], is_total);
            let second = generator.compare("LT", &scalars[2], &scalars[3], false);
            vec![generator.select(&tie, &second, &first)]
        });
        self.several("sort", &operands, &format!("({region}) {{dimension = {dimension}, is_stable = true}}"), &operands)
    }

    fn top_k(&mut self, x: &Value) -> Vec<Value> {
        let x = self.settled(x);
        let (mut values, k) = (x.clone(), self.random.below(x.dims[x.rank() - 1] + 1));
        values.dims[x.rank() - 1] = k;
        self.several("chlo.top_k", &[x], &format!("{{k = {k}}}"), &[values.clone(), values.with_element(I32)])
    }

    /// Prepares the factors of sums of `depth` products, and describes the sums.
    fn factors(&mut self, factors: [&Value; 2], depth: usize, dims: &[usize]) -> ([Value; 2], Value) {
        let (element, terms) = (factors[0].element, (2 * depth.max(1)) as f64);
        let result: ElementType = match element {
            F16 | BF16 if SMALL * SMALL * terms > limit(element) || self.random.one_in(2) => F32,
            I8 | U8 | I16 if self.random.one_in(2) => I32,
            _ => element,
        };
        let factors = factors.map(|factor| self.within(factor, (limit(result) / terms).sqrt()));
        let bound = terms * factors[0].bound * factors[1].bound;
        (factors, like(result, dims).with_bound(bound))
    }

    /// Applies what a product's kernel can take over: a scale, a bias and a rectifier.
    fn epilogue(&mut self, mut product: Value) -> Value {
        if product.element.is_float() && product.len() <= MAX_LEN {
            if self.random.one_in(4) {
                let scale = self.splat(&product, -2);
                product = self.exactly("multiply", &product, &scale);
            }
            if self.random.one_in(2) {
                let kept: Vec<usize> =
                    product.dims.iter().map(|&len| if self.random.one_in(2) { len.max(1) } else { 1 }).collect();
                let bias = self.shaped(product.element, &kept);
                let bias = self.resize(&bias, &product.dims);
                product = self.exactly("add", &product, &bias);
            }
            if self.random.one_in(3) {
                product = self.with_number("maximum", &product, 0);
            }
        }
        product
    }

    pub fn dot(&mut self, x: &Value) -> Value {
        let (order, batched) = (self.random.permutation(x.rank()), usize::from(x.rank() > 1 && self.random.one_in(3)));
        let shared = &order[..(batched + self.random.pick(&[0, 1, 1, 1, 1, 2])).min(x.rank())];
        let sizes = |dimensions: &[usize]| dimensions.iter().map(|&dimension| x.dims[dimension]).collect::<Vec<_>>();
        let free = self.random.pick(&[0, 1, 1, 1, 2]);
        let columns =
            self.dims(free, ((2 * MAX_LEN) >> self.depth) / x.dims.iter().map(|&len| len.max(1)).product::<usize>());
        let places = self.random.permutation(shared.len() + free);
        let (partners, mut other_dims) = (&places[..shared.len()], vec![0; places.len()]);
        places.iter().zip([sizes(shared), columns].concat()).for_each(|(&place, len)| other_dims[place] = len);
        let other = self.shaped(x.element, &other_dims);
        let mut sides = [(x, shared), (&other, partners)];
        sides.rotate_left(self.random.below(2));
        let kept = sides.map(|(side, listed)| {
            (0..side.rank()).filter(|d| !listed.contains(d)).map(|d| side.dims[d]).collect::<Vec<_>>()
        });
        let dims = [sizes(&shared[..batched]), kept.concat()].concat();
        let ([lhs, rhs], result) =
            self.factors(sides.map(|(side, _)| side), sizes(&shared[batched..]).iter().product(), &dims);
        let numbers = ["lhs", "rhs"].iter().zip(sides).map(|(name, (_, listed))| {
            format!(
                "{name}_batching_dimensions = {:?}, {name}_contracting_dimensions = {:?}",
                &listed[..batched],
                &listed[batched..]
            )
        });
        let attributes = format!("dot_dimension_numbers = #stablehlo.dot<{}>", numbers.collect::<Vec<_>>().join(", "));
        let product = self.op("dot_general", &[&lhs, &rhs], &attributes, &result);
        self.epilogue(product)
    }

    fn convolution(&mut self) -> Value {
        let (element, spatial) = (self.element(), self.random.pick(&[0, 1, 1, 2, 2, 3]));
        let (lens, window) = (self.dims(spatial, 36), (0..spatial).map(|_| self.slide(false)).collect::<Vec<_>>());
        let [batch, inputs, outputs] = [2, 3, 3].map(|max| self.size().min(max));
        let (feature_groups, batch_groups) = self.random.pick(&[(1, 1), (1, 1), (2, 1), (3, 1), (1, 2)]);
        let outputs = outputs * feature_groups * batch_groups;
        let sizes: Vec<usize> = window.iter().map(|slide| slide.size).collect();
        let counts = window.iter().zip(&lens).map(|(slide, &len)| slide.count(len)).collect();
        let depth = inputs * sizes.iter().product::<usize>();
        let roles = [
            ("bf", [batch * batch_groups, inputs * feature_groups], lens),
            ("oi", [outputs, inputs], sizes),
            ("bf", [batch, outputs], counts),
        ];
        let [input, kernel, output] = roles.map(|(letters, leading, rest)| {
            let (labels, dims): (Vec<char>, Vec<usize>) =
                (letters.chars().chain('0'..='9').collect(), [&leading[..], &rest].concat());
            let order = self.random.permutation(dims.len());
            let labels: Vec<String> = order.iter().map(|&role| labels[role].to_string()).collect();
            (labels.join(", "), order.iter().map(|&role| dims[role]).collect::<Vec<_>>())
        });
        let operands = [&input.1, &kernel.1].map(|dims| self.shaped(element, dims));
        let ([lhs, rhs], result) = self.factors(operands.each_ref(), depth, &output.1);
        let attributes = format!(
            "dimension_numbers = #stablehlo.conv<[{}]x[{}]->[{}]>, {}, {}, feature_group_count = {feature_groups}, batch_group_count = {batch_groups}",
            input.0,
            kernel.0,
            output.0,
            window_attributes(&window, ["window_dimensions", "lhs_dilation", "rhs_dilation"]),
            array("window_reversal", &(0..spatial).map(|_| self.random.below(2)).collect::<Vec<_>>()),
        );
        let product = self.op("convolution", &[&lhs, &rhs], &attributes, &result);
        self.epilogue(product)
    }
}

#[test]
fn running_sums_of_rows_that_crowd_the_cache_are_right() {
    for (element, zero, backwards) in [("i32", "0", false), ("f32", "0.0", true), ("f64", "0.0", false)] {
        let (whole, rows, scalar) =
            ("tensor<17x256xi32>", format!("tensor<17x256x{element}>"), format!("tensor<{element}>"));
        let padding = if backwards { [0, 255] } else { [255, 0] };
        let text = format!(
            "func.func @main(%given: {whole}) -> {whole} {{ %zero = stablehlo.constant dense<{zero}> : {scalar}
               %x = stablehlo.convert %given : ({whole}) -> {rows}
               %y = \"stablehlo.reduce_window\"(%x, %zero) ({{ ^bb0(%a: {scalar}, %b: {scalar}):
                 %c = stablehlo.add %a, %b : {scalar} stablehlo.return %c : {scalar} }}) {{window_dimensions = array<i64: 1, 256>,
                 padding = dense<[[0, 0], {padding:?}]> : tensor<2x2xi64>}} : ({rows}, {scalar}) -> {rows}
               %sums = stablehlo.convert %y : ({rows}) -> {whole} return %sums : {whole} }}"
        );
        let input: Vec<i32> = (0..17 * 256).map(|at| at * at % 101).collect();
        let sum = |at: usize| input[if backwards { at..(at | 255) + 1 } else { at & !255..at + 1 }].iter().sum::<i32>();
        let executable = thunkrt::Executable::from_bytes(text.as_bytes()).unwrap();
        let mut runner = executable.runner(&thunkrt::Pool::inline()).unwrap();
        runner.input_mut::<i32>(0).unwrap().copy_from_slice(&input);
        runner.run().unwrap();
        assert!(runner.output::<i32>(0).unwrap().iter().copied().eq((0..input.len()).map(sum)), "{element}");
    }
}
