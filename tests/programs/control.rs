//! Loops, branches and calls.

use thunkrt::tensor::ElementType::*;

use crate::generator::{Generator, SMALL, Value, declarations, like, types};

impl Generator {
    pub fn control(&mut self) -> Vec<Value> {
        match self.random.below(8) {
            0 => self.call(),
            1..=3 => self.case(),
            4 if self.depth == 0 => self.scan(),
            _ => self.while_loop(),
        }
    }

    pub fn steps(&mut self, at_most: usize) {
        (0..self.random.below(at_most + 1)).for_each(|_| self.step());
    }

    /// A few values, of which some are likely to have one type or to be the same.
    fn some_values(&mut self) -> Vec<Value> {
        let mut values = vec![self.any()];
        for _ in 0..self.random.below(4) {
            let model = self.random.pick(&values);
            values.push(if self.random.one_in(2) { self.any() } else { self.shaped(model.element, &model.dims) });
        }
        values
    }

    /// What a block makes of each of `values`: itself, another of them, an earlier result, an update, or anything.
    fn successors(&mut self, values: &[Value]) -> Vec<Value> {
        let mut results: Vec<Value> = Vec::new();
        for value in values {
            let alike: Vec<Value> =
                values.iter().chain(&results).filter(|other| other.type_() == value.type_()).cloned().collect();
            let source = if self.random.one_in(3) { self.random.pick(&alike) } else { value.clone() };
            let result = match self.random.below(12) {
                0 => source,
                1 | 2 => self.random.pick(&alike),
                3..=5 => self.update(&source),
                6 if source.len() > 0 => self.scatter(&source),
                7 | 8 => self.rearrange(&source),
                9 => {
                    let combined = if self.random.one_in(2) { self.dot(&source) } else { self.reduce(&source) };
                    let combined = if combined.len() > 0 { self.resize(&combined, &value.dims) } else { source };
                    self.convert(&combined, value.element)
                }
                _ => self.shaped(value.element, &value.dims),
            };
            results.push(self.within(&result, value.bound));
            // Later results may read the old value or the new one.
            self.visible.extend([result, value.clone()]);
        }
        results
    }

    /// Describes values that may be replaced by any of the others, or by tamed ones.
    pub fn roomy(values: &[Value]) -> Vec<Value> {
        let greatest = |value: &Value| {
            values.iter().filter(|other| other.element == value.element).map(|other| other.bound).fold(SMALL, f64::max)
        };
        values.iter().map(|value| value.with_bound(greatest(value))).collect()
    }

    fn while_loop(&mut self) -> Vec<Value> {
        let counter = like(self.random.pick(&[I32, I32, I32, I64, I64, U8, I16]), &[]);
        let (low, stride) = (
            if counter.element == U8 { 3 } else { self.random.pick(&[0, 0, 0, 0, 1, -2]) },
            self.random.pick(&[1, 1, 1, 2, 3]),
        );
        let trips = if self.depth == 0 {
            self.random.pick(&[0, 1, 2, 3, 4, 9, 9, 10])
        } else {
            self.random.pick(&[0, 1, 2, 3])
        };
        let (lowest, mut highest) = (self.splat(&counter, low), self.splat(&counter, low + trips * stride));
        // The compiler unrolls short loops whose length it knows.
        if trips < 9 && self.random.one_in(2) {
            let data = self.shaped(counter.element, &[]);
            let even = self.with_number("and", &data, 2);
            highest = self.with_number("add", &even, low + 1);
        }
        let (start, end, step, direction) = match self.random.below(6) {
            0 => (highest, lowest, "subtract", self.random.word("GT GE")),
            1 => (lowest, highest, "add", "LE"),
            _ => (lowest, highest, "add", "LT"),
        };
        let mut initial = self.some_values();
        let position = self.random.below(initial.len() + 1);
        initial.insert(position, start);
        let carried = Self::roomy(&initial);
        let condition = self.region(&carried, |generator, state| {
            let more = generator.compare(direction, &state[position], &end, false);
            if !generator.random.one_in(5) {
                return vec![more];
            }
            generator.visible.extend_from_slice(state);
            generator.steps(1);
            let goes_on = generator.shaped(Bool, &[]);
            vec![generator.binary("and", &more, &goes_on)]
        });
        let body = self.region(&carried, |generator, state| {
            generator.visible.extend_from_slice(state);
            generator.counters.push(state[position].clone());
            let next = generator.with_number(step, &state[position], stride);
            generator.steps(4);
            let mut results = generator.successors(state);
            generator.counters.pop();
            results[position] = next;
            results
        });
        self.several("while", &initial, &format!("({condition}, {body})"), &carried)
    }

    fn case(&mut self) -> Vec<Value> {
        let (op, count) = self.random.pick(&[("if", 2), ("case", 2), ("case", 2), ("case", 3), ("case", 1)]);
        let element = if op == "if" || self.random.one_in(2) { Bool } else { I32 };
        let selector = self.shaped(element, &[]);
        let selector = if op == "case" { self.convert(&selector, I32) } else { selector };
        let values = Self::roomy(&self.some_values());
        let branch = |_| {
            self.region(&[], |generator, _| {
                generator.steps(2);
                generator.successors(&values)
            })
        };
        let branches: Vec<String> = (0..count).map(branch).collect();
        self.several(op, &[selector], &format!("({})", branches.join(", ")), &values)
    }

    /// Calls a new function twice, the second time on its own results.
    fn call(&mut self) -> Vec<Value> {
        let arguments = Self::roomy(&self.some_values());
        let outer = (std::mem::take(&mut self.visible), std::mem::take(&mut self.counters), self.in_function);
        self.in_function = true;
        let (parameters, body) = self.block(&arguments, |generator, parameters| {
            generator.visible.extend_from_slice(parameters);
            generator.steps(3);
            generator.successors(parameters)
        });
        (self.visible, self.counters, self.in_function) = outer;
        let name = parameters[0].name.replace('%', "@f");
        self.functions += &format!(
            "func.func private {name}({}) -> ({}) {{\n{body}}}\n",
            declarations(&parameters),
            types(&parameters)
        );
        (0..2).fold(arguments, |values, _| self.several("func.call", &values, &format!("{{callee = {name}}}"), &values))
    }
}
