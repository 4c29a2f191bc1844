//! Random loops that each touch a few elements of their tensors on each trip. Ten times the size may cost only about
//! ten times as much, and the results must be the reference's.

#[allow(clippy::duplicate_mod, reason = "tests in different layers share no module")]
#[path = "../../../tests/support/random.rs"]
mod random;

use self::random::Random;
use super::{compile, spelled_out};
use crate::tensor::Tensor;
use crate::{Executable, Pool, evaluate_reference};

/// The body of a loop over `%i`, with the tensors `%x` and `%y`, the total `%s` and the indices `%j`.
/// `W` stands for the type of a whole tensor, and `S` for that of a scalar.
struct Body {
    random: Random,
    text: String,
    count: usize,
    /// Every value that each tensor has had in this trip, the latest last.
    versions: [Vec<String>; 2],
    scalars: Vec<String>,
}

impl Body {
    fn op(&mut self, text: String) -> String {
        self.count += 1;
        self.text += &format!("%v{} = {text}\n", self.count);
        format!("%v{}", self.count)
    }

    fn read(&mut self, tensor: &str, at: &str) -> String {
        let slice = self.op(format!("$dynamic_slice {tensor}, {at}, sizes = [1] : (W, S) -> T<1xi32>"));
        self.op(format!("$reshape {slice} : (T<1xi32>) -> S"))
    }

    /// Some are out of range.
    fn index(&mut self) -> String {
        (0..self.random.below(3)).fold("%i".to_owned(), |at, _| self.read("%j", &at))
    }

    fn scalar(&mut self) -> String {
        self.random.pick(&self.scalars)
    }

    fn predicate(&mut self) -> String {
        let (a, b) = (self.scalar(), self.scalar());
        self.op(format!("$compare LT, {a}, {b} : (S, S) -> T<i1>"))
    }

    fn update(&mut self, tensor: &str) -> String {
        let (at, value) = (self.index(), self.scalar());
        if self.random.one_in(3) {
            let pair = self.op(format!("$broadcast_in_dim {value}, dims = [] : (S) -> T<2xi32>"));
            return self.op(format!("$dynamic_update_slice {tensor}, {pair}, {at} : (W, T<2xi32>, S) -> W"));
        }
        let region = self.random.pick(&["$return %given : S", "%sum = $add %held, %given : S $return %sum : S"]);
        self.op(format!(
            "\"$scatter\"({tensor}, {at}, {value}) ({{ ^bb0(%held: S, %given: S): {region} }}) {{scatter_dimension_numbers = \
             #$scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 0>}} : (W, S, S) -> W"
        ))
    }

    /// Up to two updates in a row.
    fn updates(&mut self, tensor: &str) -> String {
        (0..self.random.below(3)).fold(tensor.to_owned(), |tensor, _| self.update(&tensor))
    }

    /// Zeros but for a few elements, as the gradient of a read is.
    fn sparse(&mut self) -> String {
        match self.random.below(5) {
            0 => {
                let (name, a, b) = (self.random.pick(&["add", "subtract"]), self.sparse(), self.sparse());
                self.op(format!("${name} {a}, {b} : W"))
            }
            1 => {
                let value = self.scalar();
                let one = self.op(format!("$reshape {value} : (S) -> T<1xi32>"));
                self.op(format!("$pad {one}, %zero, low = [LAST], high = [0], interior = [0] : (T<1xi32>, S) -> W"))
            }
            _ => self.update("%zeros"),
        }
    }

    fn step(&mut self) {
        let which = self.random.below(2);
        let (latest, any) = (self.versions[which].last().unwrap().clone(), self.random.pick(&self.versions[which]));
        let next = match self.random.below(7) {
            0 => self.update(&latest),
            1 => {
                let (p, a, b) = (self.predicate(), self.updates(&latest), self.updates(&latest));
                self.op(format!("$select {p}, {a}, {b} : T<i1>, W"))
            }
            2 => {
                let sparse = self.sparse();
                let forms = [
                    format!("$add {latest}, {sparse}"),
                    format!("$add {sparse}, {latest}"),
                    format!("$subtract {latest}, {sparse}"),
                ];
                let sum = self.random.pick(&forms);
                self.op(format!("{sum} : W"))
            }
            3 => {
                let (p, outer) = (self.predicate(), std::mem::take(&mut self.text));
                let changed = self.update(&latest);
                let branch = std::mem::replace(&mut self.text, outer);
                self.op(format!(
                    "\"$if\"({p}) ({{ {branch} $return {changed} : W }}, {{ $return {latest} : W }}) : (T<i1>) -> W"
                ))
            }
            _ => {
                let (at, other) = (self.index(), self.scalar());
                let read = self.read(&any, &at);
                let sum = self.op(format!("$add {read}, {other} : S"));
                return self.scalars.push(sum);
            }
        };
        self.versions[which].push(next);
    }
}

fn random_loop(seed: u64, size: usize) -> String {
    let (versions, scalars) = (["%x", "%y"].map(|name| vec![name.to_owned()]), vec!["%s".to_owned(), "%i".to_owned()]);
    let mut body = Body { random: Random(seed), text: String::new(), count: 0, versions, scalars };
    (0..8).for_each(|_| body.step());
    let [x, y, s] = [&body.versions[0], &body.versions[1], &body.scalars].map(|values| values.last().unwrap());
    let text = format!(
        "(%j: W) -> (W, W, S) {{
           %zero = $constant dense<0> : S  %one = $constant dense<1> : S  %size = $constant dense<{size}> : S
           %zeros = $constant dense<0> : W  %counting = $iota dim = 0 : W
           %r:4 = $while(%i = %zero, %x = %j, %y = %counting, %s = %one) : S, W, W, S cond {{
             %go = $compare LT, %i, %size : (S, S) -> T<i1>  $return %go : T<i1> }} do {{
             {} %next = $add %i, %one : S  $return %next, {x}, {y}, {s} : S, W, W, S }}
           return %r#1, %r#2, %r#3 : W, W, S }}",
        body.text
    );
    text.replace("LAST", &(size - 1).to_string()).replace('W', &format!("T<{size}xi32>")).replace('S', "T<i32>")
}

/// How many times the cost grows with ten times the size.
fn growth(program: impl Fn(usize) -> String) -> u64 {
    let cost = |size| {
        compile(&program(size)).steps.iter().map(|step| step.work.nanoseconds(crate::codegen::TARGET)).sum::<u64>()
    };
    cost(100_000) / cost(10_000)
}

fn assert_right(function: &str, size: usize) {
    let random = &mut Random(0);
    let input: Vec<i32> = (0..size).map(|_| random.between(-9, size as i64 + 9) as i32).collect();
    let (text, inputs) = (spelled_out(function), [Tensor::from_slice(&[size], &input).unwrap()]);
    let mut runner = Executable::from_bytes(text.as_bytes()).unwrap().runner(&Pool::inline()).unwrap();
    runner.set_inputs(&inputs).unwrap();
    runner.run().unwrap();
    for (index, expected) in evaluate_reference(text.as_bytes(), &inputs).unwrap().iter().enumerate() {
        assert!(runner.output_tensor(index).unwrap() == *expected, "result {index} of\n{text}");
    }
}

#[test]
fn loops_of_small_updates_take_linear_time() {
    for seed in 0..200 {
        assert!(growth(|size| random_loop(seed, size)) < 15, "seed {seed}:\n{}", compile(&random_loop(seed, 10_000)));
    }
}

#[test]
fn loops_of_small_updates_give_the_results_of_the_reference() {
    (0..30).for_each(|seed| assert_right(&random_loop(seed, 128), 128));
}

#[test]
fn a_running_reduction_is_linear_at_any_offset() {
    // The window's length and its padding, each as a number of sizes and a rest.
    let windows = [
        [(1, 0), (1, 0), (0, 0)],
        [(1, 0), (0, 0), (1, 0)],
        [(1, 5), (1, 2), (0, 0)],
        [(1, 3), (0, -2), (1, 0)],
        [(1, 0), (1, 4), (0, -5)],
    ];
    for window in windows {
        let program = |size: usize| {
            let [len, low, high] = window.map(|(sizes, rest): (i64, i64)| sizes * size as i64 + rest);
            let (whole, result) = (format!("T<{size}xi32>"), format!("T<{}xi32>", size as i64 + low + high - len + 1));
            format!(
                "(%x: {whole}) -> {result} {{ %zero = $constant dense<0> : T<i32>
                   %y = \"$reduce_window\"(%x, %zero) ({{ ^bb0(%a: T<i32>, %b: T<i32>): %c = $add %a, %b : T<i32> $return %c : T<i32> }})
                     {{window_dimensions = array<i64: {len}>, padding = dense<[[{low}, {high}]]> : T<1x2xi64>}} : ({whole}, T<i32>) -> {result}
                   return %y : {result} }}"
            )
        };
        assert!(growth(program) < 15, "{window:?}");
        assert_right(&program(100), 100);
    }
}
