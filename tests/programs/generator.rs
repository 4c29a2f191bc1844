//! Writes a random StableHLO program.
//!
//! Sums may be rounded in any order, so a difference between two right answers would grow without bound. To rule that
//! out, floating-point arithmetic is done only on whole numbers small enough to be exact. Each value carries a bound,
//! and is tamed when an op would pass the limit of its type. Values with no bound hold anything, NaN included, and go
//! only through ops that do not round. Ops that must round feed nothing but an output, which gets a tolerance.

use thunkrt::tensor::ElementType::{self, *};
use thunkrt::tensor::{Shape, Tensor};

use crate::random::Random;

pub const UNBOUNDED: f64 = f64::INFINITY;

/// The bound of fresh and of tamed values.
pub const SMALL: f64 = 4.0;

/// No tensor has more elements.
pub const MAX_LEN: usize = 6000;

pub struct Case {
    pub text: String,
    pub inputs: Vec<Tensor>,
    pub outputs: Vec<Output>,
}

pub struct Output {
    pub name: String,
    pub is_rounded: bool,
}

#[derive(Clone, Debug)]
pub struct Value {
    pub name: String,
    pub element: ElementType,
    pub dims: Vec<usize>,
    /// Of each part of each element, if the type is floating-point.
    pub bound: f64,
}

impl Value {
    pub fn len(&self) -> usize {
        self.dims.iter().product()
    }

    pub fn rank(&self) -> usize {
        self.dims.len()
    }

    pub fn is_fractional(&self) -> bool {
        self.element.real().is_float()
    }

    pub fn type_(&self) -> String {
        let element = match self.element {
            Bool => "i1".to_owned(),
            element if element.is_complex() => format!("complex<{}>", element.real()),
            element => element.name().replace('u', "ui"),
        };
        format!("tensor<{}{element}>", self.dims.iter().map(|len| format!("{len}x")).collect::<String>())
    }

    pub fn with_dims(&self, dims: &[usize]) -> Self {
        Self { dims: dims.to_vec(), ..self.clone() }
    }

    pub fn with_bound(&self, bound: f64) -> Self {
        Self { bound, ..self.clone() }
    }

    pub fn with_element(&self, element: ElementType) -> Self {
        Self { element, ..self.clone() }
    }
}

/// A description of a value that has no name yet.
pub fn like(element: ElementType, dims: &[usize]) -> Value {
    Value { name: String::new(), element, dims: dims.to_vec(), bound: SMALL }
}

/// Whole numbers up to this are exact.
pub fn limit(element: ElementType) -> f64 {
    match element.real() {
        BF16 => 256.0,
        F16 => 2048.0,
        _ => 16_777_216.0,
    }
}

pub fn joined<T>(items: impl IntoIterator<Item = T>, text: impl FnMut(T) -> String) -> String {
    items.into_iter().map(text).collect::<Vec<_>>().join(", ")
}

pub fn names(values: &[Value]) -> String {
    joined(values, |value| value.name.clone())
}

pub fn types(values: &[Value]) -> String {
    joined(values, Value::type_)
}

pub fn declarations(values: &[Value]) -> String {
    joined(values, |value| format!("{}: {}", value.name, value.type_()))
}

pub fn array<T: ToString>(name: &str, items: &[T]) -> String {
    format!("{name} = array<i64{}{}>", if items.is_empty() { "" } else { ": " }, joined(items, T::to_string))
}

fn mentions(text: &str, name: &str) -> bool {
    text.match_indices(name)
        .any(|(start, _)| !text[start + name.len()..].starts_with(|next: char| next.is_ascii_digit()))
}

struct Statement {
    results: Vec<String>,
    text: String,
}

pub struct Generator {
    pub random: Random,
    /// What ops can choose their operands from, oldest first.
    pub visible: Vec<Value>,
    /// The counters of the enclosing loops.
    pub counters: Vec<Value>,
    pub depth: usize,
    /// Whether the inputs are out of reach.
    pub in_function: bool,
    pub functions: String,
    pub rounded: Vec<Value>,
    inputs: Vec<(Value, Tensor)>,
    statements: Vec<Statement>,
    /// Each program keeps to a few types and sizes, so that its values fit together.
    elements: Vec<ElementType>,
    sizes: Vec<usize>,
    prunes: bool,
    next_name: usize,
}

/// With `dropped`, the program lacks those outputs and all dead code.
pub fn generate(seed: u64, dropped: Option<&[String]>) -> Case {
    let mut random = Random(seed);
    let mut elements: Vec<_> = (0..random.below(3)).map(|_| random.pick(&crate::usual_types())).collect();
    elements.push(random.pick(&[F32, F32, F64, I32]));
    let mut sizes: Vec<_> = (0..1 + random.below(3)).map(|_| 2 + random.below(5)).collect();
    match random.below(8) {
        0 => sizes.push(0),
        1 => sizes.push(random.pick(&[100, 257, 1030])),
        2 | 3 => sizes.push(random.pick(&[8, 9, 16, 17, 33])),
        // These are past the sizes at which the compiler stops unrolling, and starts to share work between threads.
        4 => sizes = vec![random.pick(&[32, 40, 64, 67]), random.pick(&[25, 48, 64, 75])],
        _ => {}
    }
    sizes.extend(random.one_in(3).then_some(1));
    let mut generator = Generator::new(random, elements, sizes, dropped.is_some());
    (0..2 + generator.random.below(14)).for_each(|_| generator.step());
    generator.finish(dropped.unwrap_or_default())
}

impl Generator {
    pub fn new(random: Random, elements: Vec<ElementType>, sizes: Vec<usize>, prunes: bool) -> Self {
        Self {
            random,
            visible: Vec::new(),
            counters: Vec::new(),
            depth: 0,
            in_function: false,
            functions: String::new(),
            rounded: Vec::new(),
            inputs: Vec::new(),
            statements: Vec::new(),
            elements,
            sizes,
            prunes,
            next_name: 0,
        }
    }

    pub fn step(&mut self) {
        let results = match self.random.below(24) {
            0..=5 => vec![self.arithmetic()],
            6..=12 => vec![self.movement()],
            13..=15 => self.reduction(),
            16 if self.depth == 0 => return self.rounding(),
            17 | 18 => {
                let x = self.of_rank(2);
                vec![self.rearrange(&x)]
            }
            _ if self.depth < 3 && self.random.one_in(self.depth + 1) => self.control(),
            _ => vec![self.update_in_place()],
        };
        self.visible.extend(results.into_iter().filter(|value| value.len() <= MAX_LEN && value.rank() <= 5));
    }

    pub fn finish(mut self, dropped: &[String]) -> Case {
        let is_used = |value: &Value| {
            self.statements.iter().filter(|statement| mentions(&statement.text, &value.name)).count() > 1
        };
        let mut outputs: Vec<Value> =
            self.visible.iter().filter(|value| !is_used(value) || self.random.one_in(6)).cloned().collect();
        outputs.extend(self.random.one_in(4).then(|| self.any()));
        outputs.append(&mut self.rounded.clone());
        let donations: Vec<usize> = self.inputs.iter().map(|_| self.random.below(6)).collect();
        outputs.retain(|output| !dropped.contains(&output.name));
        let body = self.close(0, "return", &outputs);
        let mut free: Vec<Option<String>> = outputs.iter().map(|output| Some(output.type_())).collect();
        let parameters = joined(self.inputs.iter().zip(donations), |((input, _), donation)| {
            let attribute = match (donation, free.iter().position(|type_| *type_ == Some(input.type_()))) {
                (0, _) => " {jax.buffer_donor = true}".to_owned(),
                (1, Some(result)) => {
                    free[result].take().map(|_| format!(" {{tf.aliasing_output = {result} : i32}}")).unwrap()
                }
                _ => String::new(),
            };
            format!("{}: {}{attribute}", input.name, input.type_())
        });
        let is_rounded = |name: &String| self.rounded.iter().any(|rounded| rounded.name == *name);
        Case {
            text: format!("func.func @main({parameters}) -> ({}) {{\n{body}}}\n{}", types(&outputs), self.functions),
            outputs: outputs
                .into_iter()
                .map(|Value { name, .. }| Output { is_rounded: is_rounded(&name), name })
                .collect(),
            inputs: self.inputs.into_iter().map(|(_, tensor)| tensor).collect(),
        }
    }

    /// The text of the statements from `start` on, and of a return.
    fn close(&mut self, start: usize, terminator: &str, results: &[Value]) -> String {
        let colon = if results.is_empty() { "" } else { " : " };
        let mut text = format!("{terminator} {}{colon}{}\n", names(results), types(results));
        for statement in self.statements.drain(start..).rev() {
            if !self.prunes || statement.results.iter().any(|name| mentions(&text, name)) {
                text.insert_str(0, &statement.text);
            }
        }
        text.lines().map(|line| format!("  {line}\n")).collect()
    }

    pub fn named(&mut self, value: &Value) -> Value {
        self.next_name += 1;
        Value { name: format!("%{}", self.next_name), ..value.clone() }
    }

    /// Writes a block, and returns its parameters and its text.
    pub fn block(
        &mut self,
        parameters: &[Value],
        fill: impl FnOnce(&mut Self, &[Value]) -> Vec<Value>,
    ) -> (Vec<Value>, String) {
        let parameters: Vec<Value> = parameters.iter().map(|parameter| self.named(parameter)).collect();
        let (start, visible) = (self.statements.len(), self.visible.len());
        self.depth += 1;
        let results = fill(self, &parameters);
        self.depth -= 1;
        self.visible.truncate(visible);
        (parameters, self.close(start, "stablehlo.return", &results))
    }

    pub fn region(&mut self, parameters: &[Value], fill: impl FnOnce(&mut Self, &[Value]) -> Vec<Value>) -> String {
        let (parameters, text) = self.block(parameters, fill);
        format!("{{\n^bb0({}):\n{text}}}", declarations(&parameters))
    }

    /// Writes an op in the generic form. `rest` holds its regions and attributes.
    pub fn several(&mut self, op: &str, operands: &[Value], rest: &str, results: &[Value]) -> Vec<Value> {
        let results: Vec<Value> = results.iter().map(|result| self.named(result)).collect();
        let dialect = if op.contains('.') { "" } else { "stablehlo." };
        let text = format!(
            "{} = \"{dialect}{op}\"({}) {rest} : ({}) -> ({})\n",
            names(&results),
            names(operands),
            types(operands),
            types(&results)
        );
        self.statements.push(Statement { results: results.iter().map(|result| result.name.clone()).collect(), text });
        results
    }

    pub fn op(&mut self, op: &str, operands: &[&Value], attributes: &str, result: &Value) -> Value {
        let operands: Vec<Value> = operands.iter().copied().cloned().collect();
        let rest = if attributes.is_empty() { String::new() } else { format!("{{{attributes}}}") };
        self.several(op, &operands, &rest, std::slice::from_ref(result)).remove(0)
    }

    pub fn element(&mut self) -> ElementType {
        self.random.pick(&self.elements)
    }

    pub fn size(&mut self) -> usize {
        self.random.pick(&self.sizes)
    }

    /// Sizes whose product, counting an empty one as 1, is at most `max_len`.
    pub fn dims(&mut self, rank: usize, mut max_len: usize) -> Vec<usize> {
        let fitting = |_| {
            let size = Some(self.size()).filter(|&size| size <= max_len).unwrap_or(1);
            max_len /= size.max(1);
            size
        };
        (0..rank).map(fitting).collect()
    }

    /// A constant that holds `number` everywhere.
    pub fn splat(&mut self, like: &Value, number: impl Into<f64>) -> Value {
        let number = number.into();
        let literal = match like.element {
            element if element.is_complex() => format!("({number:?}, 0.0)"),
            element if element.is_float() => format!("{number:?}"),
            Bool => (number != 0.0).to_string(),
            element if element.is_unsigned() => number.abs().to_string(),
            _ => (number as i64).to_string(),
        };
        self.op(
            "constant",
            &[],
            &format!("value = dense<{literal}> : {}", like.type_()),
            &like.with_bound(number.abs()),
        )
    }

    fn data(&mut self, element: ElementType, dims: &[usize]) -> (Value, Tensor) {
        const SPECIAL: [f64; 12] =
            [f64::NAN, UNBOUNDED, -UNBOUNDED, -0.0, 0.0, 0.5, -0.5, 1.5, -2.5, 384.0, -49152.0, 1.0];
        let (is_wild, size) = (!element.is_complex() && self.random.one_in(4), element.real().size());
        let shape = Shape::new(element, dims).unwrap();
        let part = |_| {
            let small = self.random.between(if element.is_unsigned() { 0 } else { -4 }, 4);
            let float = if is_wild { self.random.pick(&SPECIAL) } else { small as f64 };
            let (top, noise) = (1u64 << (8 * size - 1), self.random.bits());
            let bits = match element.real() {
                Bool => noise % 2,
                F16 => half::f16::from_f64(float).to_bits().into(),
                BF16 => half::bf16::from_f64(float).to_bits().into(),
                F32 => (float as f32).to_bits().into(),
                F64 => float.to_bits(),
                _ if is_wild => self.random.pick(&[top, top - 1, u64::MAX, 0, 8 * size as u64, noise, noise]),
                _ => small as u64,
            };
            bits.to_le_bytes().into_iter().take(size)
        };
        let bytes: Vec<u8> = (0..shape.byte_len() / size).flat_map(part).collect();
        (
            like(element, dims).with_bound(if is_wild { UNBOUNDED } else { SMALL }),
            Tensor::from_bytes(shape, &bytes).unwrap(),
        )
    }

    pub fn input(&mut self, like: &Value) -> Value {
        let (value, tensor) = self.data(like.element, &like.dims);
        self.declare(&value, tensor)
    }

    fn declare(&mut self, value: &Value, tensor: Tensor) -> Value {
        let input = self.named(value);
        self.inputs.push((input.clone(), tensor));
        input
    }

    /// A new input, constant or iota.
    pub fn fresh(&mut self, element: ElementType, dims: &[usize]) -> Value {
        let (value, tensor) = self.data(element, dims);
        let dimension = self.random.below(dims.len().max(1));
        match self.random.below(10) {
            0 => {
                let number = self.random.between(-1, 2);
                self.splat(&value, number as i32)
            }
            1 if element != Bool && dims.get(dimension).is_some_and(|&len| len < 128) => self.op(
                "iota",
                &[],
                &format!("iota_dimension = {dimension}"),
                &value.with_bound(dims[dimension] as f64),
            ),
            choice if choice == 2 || choice == 3 && element.is_integer() || self.in_function => {
                let digits: String = tensor.bytes().iter().map(|byte| format!("{byte:02X}")).collect();
                self.op("constant", &[], &format!("value = dense<\"0x{digits}\"> : {}", value.type_()), &value)
            }
            _ => self.declare(&value, tensor),
        }
    }

    /// A value that `fits`, likely a recent one.
    pub fn existing(&mut self, fits: impl Fn(&Value) -> bool) -> Option<Value> {
        let fitting: Vec<&Value> = self.visible.iter().rev().filter(|value| fits(value)).collect();
        let reach = self.random.pick(&[1, 2, 4, usize::MAX]).min(fitting.len());
        (reach > 0).then(|| self.random.pick(&fitting[..reach]).clone())
    }

    pub fn any(&mut self) -> Value {
        self.of_rank(0)
    }

    /// A value with at least `rank` dimensions.
    pub fn of_rank(&mut self, rank: usize) -> Value {
        let existing = self.existing(|value| value.rank() >= rank).filter(|_| !self.random.one_in(8));
        existing.unwrap_or_else(|| {
            let (element, rank) = (self.element(), rank.max(self.random.pick(&[0, 1, 1, 2, 2, 2, 3, 3, 4])));
            let dims = self.dims(rank, MAX_LEN >> self.depth);
            let value = self.fresh(element, &dims);
            self.visible.push(value.clone());
            value
        })
    }

    /// A value of this type: an existing one, one that is made from another, or a new one.
    pub fn shaped(&mut self, element: ElementType, dims: &[usize]) -> Value {
        let value = match self.random.below(8) {
            0..=3 if let Some(value) = self.existing(|value| value.dims == dims) => value,
            0..=5 if let Some(value) = self.existing(|value| value.len() > 0) => self.resize(&value, dims),
            _ => self.fresh(element, dims),
        };
        self.convert(&value, element)
    }
}
