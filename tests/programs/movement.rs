//! Views, updates, gathers and scatters.

use thunkrt::tensor::ElementType::{self, *};

use crate::generator::{Generator, MAX_LEN, SMALL, Value, array, like, limit};

/// The attributes and shapes that a gather and a scatter share.
struct Indexing {
    indices: Value,
    slice_sizes: Vec<usize>,
    /// Of the gather's result or the scatter's update.
    dims: Vec<usize>,
    /// The window, collapsed, operand batching and index batching dimensions, and the index map.
    lists: [Vec<usize>; 5],
    index_vector_dim: usize,
}

impl Indexing {
    fn attribute(&self, kind: &str, names: &str) -> String {
        let fields: String =
            names.split_whitespace().zip(&self.lists).map(|(name, list)| format!("{name} = {list:?}, ")).collect();
        format!("#stablehlo.{kind}<{fields}index_vector_dim = {}>", self.index_vector_dim)
    }
}

impl Generator {
    pub fn movement(&mut self) -> Value {
        let x = self.any();
        match self.random.below(14) {
            0 | 1 => self.dynamic_slice(&x),
            2 => self.update(&x),
            3 | 4 if x.rank() > 0 => self.concatenate(&x),
            5 => self.pad(&x),
            6 | 7 if x.len() > 0 => self.gather(&x),
            8 | 9 if x.len() > 0 => self.scatter(&x),
            _ => self.view(&x),
        }
    }

    pub fn reshape(&mut self, x: &Value, dims: &[usize]) -> Value {
        self.op("reshape", &[x], "", &x.with_dims(dims))
    }

    fn transpose(&mut self, x: &Value, permutation: &[usize]) -> Value {
        let dims: Vec<usize> = permutation.iter().map(|&dimension| x.dims[dimension]).collect();
        self.op("transpose", &[x], &array("permutation", permutation), &x.with_dims(&dims))
    }

    fn reverse(&mut self, x: &Value) -> Value {
        let dimensions = self.random.subset(x.rank());
        self.op("reverse", &[x], &array("dimensions", &dimensions), x)
    }

    pub fn broadcast(&mut self, x: &Value, dims: &[usize], places: &[usize]) -> Value {
        self.op("broadcast_in_dim", &[x], &array("broadcast_dimensions", places), &x.with_dims(dims))
    }

    /// A part of `x` with these dimensions, from anywhere and with any strides.
    fn part(&mut self, x: &Value, dims: &[usize]) -> Value {
        let (mut starts, mut limits, mut strides) = (Vec::new(), Vec::new(), Vec::new());
        for (&whole, &len) in x.dims.iter().zip(dims) {
            let stride =
                if len > 1 && self.random.one_in(2) { 1 + self.random.below((whole - 1) / (len - 1)) } else { 1 };
            let span = (len * stride).saturating_sub(stride - 1);
            let start = self.random.below(whole - span + 1);
            starts.push(start);
            limits.push(start + span);
            strides.push(stride);
        }
        let ranges = [array("start_indices", &starts), array("limit_indices", &limits), array("strides", &strides)];
        self.op("slice", &[x], &ranges.join(", "), &x.with_dims(dims))
    }

    /// Sizes that fit in `dims`, and are seldom empty.
    fn smaller(&mut self, dims: &[usize]) -> Vec<usize> {
        let size = |&len: &usize| match self.random.below(60) {
            0 => 0,
            1..=24 => len,
            25..=36 => len.min(1),
            37..=44 if len > 1 => len - 1,
            _ => len.min(1 + self.random.below(len.max(1))),
        };
        dims.iter().map(size).collect()
    }

    /// Makes any dimensions out of a value that is not empty.
    pub fn resize(&mut self, x: &Value, dims: &[usize]) -> Value {
        let len: usize = dims.iter().product();
        if x.rank() == dims.len() && x.dims.iter().zip(dims).all(|(whole, len)| len <= whole) {
            return self.part(x, dims);
        }
        let mut free = self.random.permutation(dims.len());
        let place = |&size: &usize| {
            free.iter().position(|&place| size == 1 || dims[place] == size).map(|found| free.remove(found))
        };
        if let Some(places) = x.dims.iter().map(place).collect::<Option<Vec<_>>>() {
            return self.broadcast(x, dims, &places);
        }
        let mut flat = self.reshape(x, &[x.len()]);
        if x.len() < len {
            let copies = self.broadcast(&flat, &[len.div_ceil(x.len()), x.len()], &[1]);
            flat = self.reshape(&copies, &[copies.len()]);
        }
        let cut = self.part(&flat, &[len]);
        self.reshape(&cut, dims)
    }

    pub fn view(&mut self, x: &Value) -> Value {
        match self.random.below(6) {
            0 => {
                let permutation = self.random.permutation(x.rank());
                self.transpose(x, &permutation)
            }
            1 => self.reverse(x),
            2 => {
                let dims = self.smaller(&x.dims);
                self.part(x, &dims)
            }
            3 => {
                let rank = x.rank() + self.random.below(3);
                let mut dims = self.dims(rank, (MAX_LEN >> self.depth) / x.len().max(1));
                let places = if self.random.one_in(3) {
                    self.random.permutation(rank)[..x.rank()].to_vec()
                } else {
                    self.random.choose(rank, x.rank())
                };
                x.dims.iter().zip(&places).filter(|(len, _)| **len != 1).for_each(|(&len, &place)| dims[place] = len);
                self.broadcast(x, &dims, &places)
            }
            _ => {
                let (mut dims, mut rest) = (Vec::new(), x.len());
                for _ in 0..self.random.below(4) {
                    let divisors: Vec<usize> =
                        (1..=rest.max(3)).filter(|&divisor| rest.is_multiple_of(divisor)).collect();
                    dims.push(self.random.pick(&divisors));
                    rest /= dims[dims.len() - 1];
                }
                dims.extend((rest != 1).then_some(rest));
                self.reshape(x, &dims)
            }
        }
    }

    /// Start indices: constants, data, or what loops make of their counters. Many are out of range.
    fn starts(&mut self, rank: usize) -> Vec<Value> {
        let counter = (!self.counters.is_empty()).then(|| self.random.pick(&self.counters));
        let other = self.random.pick(&[I32, I32, I32, I64, U32, U8, I8, U64]);
        let element = counter.as_ref().map_or(other, |counter| counter.element);
        let start = |_| match (self.random.below(8), &counter, self.random.between(-1, 3) as i32) {
            (0..=2, Some(counter), _) => counter.clone(),
            (3, Some(counter), number) => {
                let (op, number) = (self.random.word("add subtract multiply remainder"), self.splat(counter, number));
                if self.random.one_in(2) {
                    self.binary(op, counter, &number)
                } else {
                    self.binary(op, &number, counter)
                }
            }
            (4, Some(counter), len) => {
                // This is how JAX wraps a negative index.
                let (zero, wrapped) = (self.splat(counter, 0), self.with_number("add", counter, len + 2));
                let is_negative = self.compare("LT", counter, &zero, false);
                self.select(&is_negative, &wrapped, counter)
            }
            (0 | 5 | 6, _, number) => self.splat(&like(element, &[]), number),
            _ => self.shaped(element, &[]),
        };
        (0..rank).map(start).collect()
    }

    fn dynamic_part(&mut self, x: &Value, dims: &[usize], starts: &[Value]) -> Value {
        let operands: Vec<&Value> = std::iter::once(x).chain(starts).collect();
        self.op("dynamic_slice", &operands, &array("slice_sizes", dims), &x.with_dims(dims))
    }

    fn dynamic_slice(&mut self, x: &Value) -> Value {
        let (dims, starts) = (self.smaller(&x.dims), self.starts(x.rank()));
        self.dynamic_part(x, &dims, &starts)
    }

    pub fn update_in_place(&mut self) -> Value {
        let x = self.of_rank(1);
        self.update(&x)
    }

    /// Overwrites part of `x`, mostly with something made from a part of it that overlaps.
    pub fn update(&mut self, x: &Value) -> Value {
        let (dims, starts) = (self.smaller(&x.dims), self.starts(x.rank()));
        let mut update = match self.random.below(5) {
            0 => self.part(x, &dims),
            1 => self.dynamic_part(x, &dims, &starts),
            2 => {
                let elsewhere = self.starts(x.rank());
                self.dynamic_part(x, &dims, &elsewhere)
            }
            _ => self.shaped(x.element, &dims),
        };
        for _ in 0..self.random.below(3) {
            update = self.rearrange(&update);
        }
        let operands: Vec<&Value> = [x, &update].into_iter().chain(&starts).collect();
        self.op("dynamic_update_slice", &operands, "", &x.with_bound(x.bound.max(update.bound)))
    }

    /// Another value of the type of `x`, whose elements may depend on other elements of `x`.
    pub fn rearrange(&mut self, x: &Value) -> Value {
        match self.random.below(8) {
            0 => self.reverse(x),
            1 => {
                let permutation = self.random.permutation(x.rank());
                let transposed = self.transpose(x, &permutation);
                self.reshape(&transposed, &x.dims)
            }
            2 if x.len() > 0 => {
                let moved = if x.rank() > 0 && self.random.one_in(2) { self.concatenate(x) } else { self.view(x) };
                let moved = if moved.len() > 0 { self.resize(&moved, &x.dims) } else { x.clone() };
                self.exactly(if x.element == Bool { "add" } else { "subtract" }, x, &moved)
            }
            3 | 4 if x.rank() > 0 => {
                let x = if self.random.one_in(3) { self.normalise(x) } else { x.clone() };
                self.normalise(&x)
            }
            _ => self.alike(x),
        }
    }

    /// Combines each element with a reduction of its row or its column, as softmax does.
    fn normalise(&mut self, x: &Value) -> Value {
        let dimension = if self.random.one_in(4) { self.random.below(x.rank()) } else { x.rank() - 1 };
        let mut places: Vec<usize> = (0..x.rank()).filter(|&place| place != dimension).collect();
        let reduced = self.reduce_along(x, &[dimension]);
        // Some read the reduction of another row.
        let reduced = if self.random.one_in(4) { self.reverse(&reduced) } else { reduced };
        if x.rank() == 2 && x.dims[0] == x.dims[1] && self.random.one_in(3) {
            places[0] = dimension;
        }
        let spread = self.broadcast(&reduced, &x.dims, &places);
        self.exactly("add", x, &spread)
    }

    fn concatenate(&mut self, x: &Value) -> Value {
        let (dimension, mut parts) = (self.random.below(x.rank()), vec![x.clone()]);
        for _ in 0..self.random.pick(&[0, 1, 1, 1, 2, 3, 9]).min(MAX_LEN / x.len().max(1)) {
            let mut dims = x.dims.clone();
            dims[dimension] = self.random.pick(&[1, 2, 0, dims[dimension], dims[dimension]]);
            let (part, position) = (self.shaped(x.element, &dims), self.random.below(parts.len() + 1));
            parts.insert(position, part);
        }
        let mut result = x.with_bound(parts.iter().map(|part| part.bound).fold(0.0, f64::max));
        result.dims[dimension] = parts.iter().map(|part| part.dims[dimension]).sum();
        self.op("concatenate", &parts.iter().collect::<Vec<_>>(), &format!("dimension = {dimension}"), &result)
    }

    fn pad(&mut self, x: &Value) -> Value {
        let fill = self.shaped(x.element, &[]);
        let (mut result, mut lists) = (x.with_bound(x.bound.max(fill.bound)), [const { Vec::new() }; 3]);
        for len in &mut result.dims {
            let interior = if x.len() < 100 { self.random.pick(&[0, 0, 0, 1, 2]) } else { 0 };
            let (low, dilated) =
                (self.random.pick(&[0, 0, 1, 2, -1, -2]), (*len + len.saturating_sub(1) * interior as usize) as i64);
            let high = self.random.pick(&[0, 0, 1, 2, -1, -low]).max(-low - dilated);
            *len = (low + dilated + high) as usize;
            lists.iter_mut().zip([low, high, interior]).for_each(|(list, number)| list.push(number));
        }
        let names = ["edge_padding_low", "edge_padding_high", "interior_padding"];
        let attributes: Vec<String> = names.iter().zip(&lists).map(|(name, list)| array(name, list)).collect();
        self.op("pad", &[x, &fill], &attributes.join(", "), &result)
    }

    /// With `windows_last`, the windows follow one another in row-major order.
    fn indexing(&mut self, x: &Value, windows_last: bool) -> Indexing {
        let batching: Vec<usize> = (0..x.rank()).filter(|_| self.random.one_in(6)).collect();
        let free: Vec<usize> = (0..x.rank()).filter(|dimension| !batching.contains(dimension)).collect();
        let collapsed: Vec<usize> = free.iter().copied().filter(|_| self.random.one_in(2)).collect();
        let mut map: Vec<usize> =
            self.random.permutation(free.len()).into_iter().map(|position| free[position]).collect();
        map.truncate(1 + self.random.below(free.len().max(1)));
        let mut slice_sizes = self.smaller(&x.dims);
        batching.iter().chain(&collapsed).for_each(|&dimension| slice_sizes[dimension] = 1);
        let windows: Vec<usize> =
            free.iter().filter(|dimension| !collapsed.contains(dimension)).map(|&d| slice_sizes[d]).collect();

        let taken: usize = windows.iter().chain(batching.iter().map(|&d| &x.dims[d])).map(|&len| len.max(1)).product();
        let extra = self.random.below(3);
        let mut batch = self.dims(extra, (MAX_LEN >> self.depth) / taken);
        let mut paired = self.random.choose(extra + batching.len(), batching.len());
        paired.iter().zip(&batching).for_each(|(&place, &dimension)| batch.insert(place, x.dims[dimension]));
        let (mut index_dims, index_vector_dim) = (batch.clone(), self.random.below(batch.len() + 1));
        if map.len() != 1 || index_vector_dim < batch.len() || self.random.one_in(2) {
            index_dims.insert(index_vector_dim, map.len());
        }
        paired.iter_mut().filter(|place| **place >= index_vector_dim).for_each(|place| *place += 1);
        let element: ElementType = self.random.pick(&[I32, I32, I32, I64, U32, U8, I16, U64]);
        let mut indices = self.shaped(element, &index_dims);
        if self.random.one_in(2) {
            indices = self.with_number("and", &indices, 1);
        }

        let rank = batch.len() + windows.len();
        let window_dims =
            if windows_last { (batch.len()..rank).collect() } else { self.random.choose(rank, windows.len()) };
        window_dims.iter().zip(windows).for_each(|(&place, len)| batch.insert(place, len));
        Indexing {
            indices,
            slice_sizes,
            dims: batch,
            lists: [window_dims, collapsed, batching, paired, map],
            index_vector_dim,
        }
    }

    fn gather(&mut self, x: &Value) -> Value {
        let indexing = self.indexing(x, false);
        let names =
            "offset_dims collapsed_slice_dims operand_batching_dims start_indices_batching_dims start_index_map";
        let attributes = format!(
            "dimension_numbers = {}, {}",
            indexing.attribute("gather", names),
            array("slice_sizes", &indexing.slice_sizes)
        );
        self.op("gather", &[x, &indexing.indices], &attributes, &x.with_dims(&indexing.dims))
    }

    /// Scatters into `x`, which is not empty.
    pub fn scatter(&mut self, x: &Value) -> Value {
        let ordered = if x.element.is_complex() { "set add" } else { "set set add add maximum minimum keep" };
        let mut op = self.random.word(ordered);
        let indexing = self.indexing(x, op == "set");
        let mut operands = vec![x.clone(), self.shaped(x.element, &indexing.dims)];
        let mut bound = x.bound.max(operands[1].bound);
        if op == "add" {
            operands = operands.iter().map(|operand| self.within(operand, SMALL)).collect();
            bound = SMALL * (1 + indexing.indices.len().max(operands[1].len())) as f64;
            op = if bound > limit(x.element) { "keep" } else { op };
            bound = bound.min(limit(x.element));
        }
        let mut results = vec![x.with_bound(bound)];
        // A second operand is scattered with the first.
        if op != "add" && self.random.one_in(6) {
            operands.insert(1, self.shaped(x.element, &x.dims));
            operands.push(self.shaped(x.element, &indexing.dims));
            results = vec![x.with_bound(operands.iter().map(|operand| operand.bound).fold(0.0, f64::max)); 2];
        }
        let count = results.len();
        let region = self.region(&vec![x.with_dims(&[]); 2 * count], |generator, scalars| {
            let combine = |(old, new): (&Value, &Value)| match op {
                "set" => new.clone(),
                "keep" => old.clone(),
                _ => generator.binary(op, old, new),
            };
            scalars[..count].iter().zip(&scalars[count..]).map(combine).collect()
        });
        let names = "update_window_dims inserted_window_dims input_batching_dims scatter_indices_batching_dims scatter_dims_to_operand_dims";
        let rest = format!("({region}) {{scatter_dimension_numbers = {}}}", indexing.attribute("scatter", names));
        operands.insert(count, indexing.indices);
        let results = self.several("scatter", &operands, &rest, &results);
        self.visible.extend_from_slice(&results[1..]);
        results[0].clone()
    }
}
