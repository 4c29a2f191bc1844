//! The custom syntax of operations, read into their generic form.

use std::rc::Rc;

use smallvec::SmallVec;

use super::attribute::{self, attribute, convolution_dimensions, fields, number, parse_type, symbol};
use super::{PendingParameter, TextParser};
use crate::import::Result;
use crate::import::xla_common::cursor::{ANGLE, CURLY, Cursor, SQUARE};
use crate::import::xla_common::syntax::{Attribute, Operation, Region, Type};
use crate::tensor::{Shape, Strides};

/// The attribute that a keyword of the custom syntax stands for.
fn generic_name<'a>(kind: &str, keyword: &'a str) -> &'a str {
    match (kind, keyword) {
        ("broadcast_in_dim" | "dynamic_broadcast_in_dim", "dims") => "broadcast_dimensions",
        ("transpose", "dims") => "permutation",
        (_, "dims") => "dimensions",
        ("iota" | "dynamic_iota", "dim") => "iota_dimension",
        (_, "dim") => "dimension",
        ("broadcast", "sizes") => "broadcast_sizes",
        (_, "sizes") => "slice_sizes",
        (_, "low") => "edge_padding_low",
        (_, "high") => "edge_padding_high",
        (_, "interior") => "interior_padding",
        ("fft", "type") => "fft_type",
        ("fft", "length") => "fft_length",
        ("rng", "distribution") => "rng_distribution",
        ("rng_bit_generator", "algorithm") => "rng_algorithm",
        (_, "precision") => "precision_config",
        (_, "stride") => "window_strides",
        (_, "pad") => "padding",
        (_, "lhs_dilate") => "lhs_dilation",
        (_, "rhs_dilate") => "rhs_dilation",
        (_, "reverse") => "window_reversal",
        _ => keyword,
    }
}

impl<'a> TextParser<'a> {
    /// Reads what follows the name of an operation that has `count` named results.
    pub(super) fn pretty(&mut self, operation: &mut Operation<'a>, count: usize) -> Result<()> {
        match operation.kind {
            "module" => self.module(operation),
            "func" => self.function(operation),
            "while" => self.while_loop(operation),
            "reduce" => self.reduce(operation),
            "sdy.manual_computation" | "sdy.named_computation" => self.computation(operation),
            _ => self.without_regions(operation, count),
        }
    }

    fn without_regions(&mut self, operation: &mut Operation<'a>, count: usize) -> Result<()> {
        match operation.kind {
            "constant" | "chlo.constant" | "sdy.constant" | "arith.constant" => return self.constant(operation),
            "sdy.mesh" => {
                operation.set("sym_name", symbol(&mut self.cursor)?);
                self.cursor.expect("=")?;
                operation.set("mesh", attribute::mesh(&mut self.cursor)?);
                return self.attributes(operation);
            }
            "return" | "sdy.return" if !self.cursor.at("%") => return Ok(()),
            "call" => operation.set("callee", symbol(&mut self.cursor)?),
            "custom_call" => operation.set("call_target_name", symbol(&mut self.cursor)?),
            "composite" => operation.set("name", Attribute::String(self.cursor.string(16)?)),
            _ => {}
        }
        self.items(operation)?;
        self.attributes(operation)?;
        if operation.kind == "optimization_barrier" && operation.operands.is_empty() {
            if self.cursor.eat("(") {
                self.cursor.expect(")")?;
            }
            return Ok(());
        }
        self.cursor.expect(":")?;
        if self.cursor.at("(") {
            return self.function_type(operation);
        }
        let types = self.types()?;
        if self.cursor.eat("->") {
            self.check_operands(operation, &types)?;
            return self.results(operation);
        }
        if matches!(operation.kind, "return" | "sdy.return" | "sdy.sharding_group") {
            return self.check_operands(operation, &types);
        }
        // The short form ends with the types of the results.
        let count = if operation.kind == "optimization_barrier" { types.len() } else { count.max(1) };
        let skipped = types.len().saturating_sub(count);
        operation.results = self.program.new_values(types.into_iter().skip(skipped));
        Ok(())
    }

    fn types(&mut self) -> Result<SmallVec<[Type; 2]>> {
        let mut types = SmallVec::new();
        while types.is_empty() || self.cursor.eat(",") {
            types.push(parse_type(&mut self.cursor)?);
        }
        Ok(types)
    }

    /// Reads the mixture of operands and keywords that most operations have before their attributes and types.
    fn items(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        loop {
            match self.cursor.peek() {
                b'%' => operation.operands.push(self.operand()?),
                b',' | b'(' | b')' => self.cursor.advance(1),
                b'[' if operation.kind == "slice" => self.slice_ranges(operation)?,
                b'[' if operation.kind == "get_tuple_element" => {
                    self.cursor.advance(1);
                    operation.set("index", Attribute::Integer(self.cursor.integer()?));
                    self.cursor.expect("]")?;
                }
                b'<' if matches!(operation.kind, "sdy.sharding_constraint" | "sdy.reshard") => {
                    operation.set("sharding", attribute::sharding(&mut self.cursor)?);
                }
                b'[' | b'<' => {
                    operation.set(if self.cursor.at("[") { "[…]" } else { "<…>" }, Attribute::Opaque);
                    self.cursor.skip_group()?;
                }
                b'a'..=b'z' | b'A'..=b'Z' => self.keyword(operation)?,
                _ => return Ok(()),
            }
        }
    }

    fn keyword(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        let start = self.cursor.clone();
        let keyword = self.cursor.word();
        if !self.cursor.eat("=") {
            match operation.kind {
                "compare" if operation.operands.is_empty() => {
                    operation.set("comparison_direction", Attribute::word(keyword))
                }
                "compare" => operation.set("compare_type", Attribute::word(keyword)),
                _ => return Err(start.expected(&format!("an operand, an attribute or `:` in `{}`", operation.name))),
            }
            return Ok(());
        }
        match keyword {
            "batching_dims" => self.pair(operation, ["lhs_batching_dimensions", "rhs_batching_dimensions"])?,
            "contracting_dims" => self.pair(operation, ["lhs_contracting_dimensions", "rhs_contracting_dimensions"])?,
            "dim_numbers" => operation.set(keyword, convolution_dimensions(&mut self.cursor, &self.aliases)?),
            "window" => {
                for (name, value) in fields(&mut self.cursor, CURLY, &self.aliases)? {
                    operation.set(generic_name(operation.kind, name), value);
                }
            }
            "format" => {
                for (letter, name) in [("e", "exponent_bits"), ("m", "mantissa_bits")] {
                    self.cursor.expect(letter)?;
                    operation.set(name, Attribute::Integer(self.cursor.integer()?));
                }
            }
            "algorithm" if self.cursor.at("<") => {
                operation.set(keyword, Attribute::Struct(fields(&mut self.cursor, ANGLE, &self.aliases)?));
            }
            "sharding" => operation.set(keyword, attribute::sharding(&mut self.cursor)?),
            _ => {
                let value = match self.cursor.peek() {
                    b'-' | b'0'..=b'9' => number(&mut self.cursor, false)?,
                    _ => attribute(&mut self.cursor, &self.aliases)?,
                };
                operation.set(generic_name(operation.kind, keyword), value);
            }
        }
        Ok(())
    }

    /// Reads `[0] x [1]`.
    fn pair(&mut self, operation: &mut Operation<'a>, names: [&'a str; 2]) -> Result<()> {
        for (name, separator) in names.into_iter().zip(["", "x"]) {
            self.cursor.expect(separator)?;
            operation.set(name, Attribute::Integers(self.cursor.list(SQUARE, Cursor::integer)?));
        }
        Ok(())
    }

    fn slice_ranges(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        slice_attributes(operation, self.cursor.list(SQUARE, slice_range)?);
        Ok(())
    }

    fn constant(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        self.attributes(operation)?;
        let start = self.cursor.clone();
        let value = attribute(&mut self.cursor, &self.aliases)?;
        operation.results = self.program.new_values([match &value {
            Attribute::Dense(shape, _) => Type::Tensor(shape.clone()),
            Attribute::Unsupported(_) => attribute::type_of_constant(start)?,
            _ => return Err(start.expected("a constant such as `dense<1.0> : tensor<f32>`")),
        }]);
        operation.set("value", value);
        Ok(())
    }

    fn keyword_attributes(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        if self.cursor.eat_word("attributes") { self.attributes(operation) } else { Ok(()) }
    }

    fn module(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        if self.cursor.at("@") {
            operation.set("sym_name", symbol(&mut self.cursor)?);
        }
        self.keyword_attributes(operation)?;
        operation.regions.push(self.region(Vec::new())?);
        Ok(())
    }

    fn function(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        let parameters = self.function_header(operation)?;
        if self.cursor.at("{") {
            operation.regions.push(self.region(parameters)?);
        }
        Ok(())
    }

    fn function_header(&mut self, operation: &mut Operation<'a>) -> Result<Vec<PendingParameter<'a>>> {
        operation.set("sym_visibility", Attribute::word(self.cursor.word()));
        operation.set("sym_name", symbol(&mut self.cursor)?);
        self.cursor.expect("(")?;
        let (mut parameters, mut attributes, mut first) = (Vec::new(), Vec::new(), true);
        while self.cursor.next_item(&mut first, ")")? {
            let declaration = match self.cursor.at("%") {
                true => self.declaration()?,
                false => PendingParameter { name: "", type_: parse_type(&mut self.cursor)?, location: None },
            };
            attributes.push(self.port_attributes()?);
            parameters.push(PendingParameter { location: self.trailing_location()?, ..declaration });
        }
        operation.set("arg_attrs", Attribute::Array(attributes.into()));
        let (mut results, mut attributes, mut first) = (Vec::new(), Vec::new(), true);
        if self.cursor.eat("->") {
            if self.cursor.eat("(") {
                while self.cursor.next_item(&mut first, ")")? {
                    results.push(parse_type(&mut self.cursor)?);
                    attributes.push(self.port_attributes()?);
                }
            } else {
                results.push(parse_type(&mut self.cursor)?);
            }
        }
        operation.set("res_attrs", Attribute::Array(attributes.into()));
        let inputs = parameters.iter().map(|parameter| parameter.type_.clone()).collect();
        operation.set("function_type", Attribute::Type(Type::Function(Rc::new((inputs, results)))));
        self.keyword_attributes(operation)?;
        Ok(parameters)
    }

    fn port_attributes(&mut self) -> Result<Attribute<'a>> {
        if self.cursor.at("{") { attribute(&mut self.cursor, &self.aliases) } else { Ok(Attribute::Unit) }
    }

    fn while_loop(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        self.cursor.expect("(")?;
        let (mut names, mut first) = (Vec::new(), true);
        while self.cursor.next_item(&mut first, ")")? {
            names.push(self.value_name()?);
            self.cursor.expect("=")?;
            operation.operands.push(self.operand()?);
        }
        let types = if self.cursor.eat(":") { self.types()? } else { SmallVec::new() };
        self.check_operands(operation, &types)?;
        self.keyword_attributes(operation)?;
        let declare = |(name, type_): (_, &Type)| PendingParameter { name, type_: type_.clone(), location: None };
        let parameters: Vec<_> = names.into_iter().zip(&types).map(declare).collect();
        for keyword in ["cond", "do"] {
            self.cursor.expect_word(keyword)?;
            operation.regions.push(self.region(parameters.clone())?);
        }
        operation.results = self.program.new_values(types);
        Ok(())
    }

    fn reduce(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        let mut initial = Vec::new();
        while initial.is_empty() || self.cursor.eat(",") {
            self.cursor.expect("(")?;
            operation.operands.push(self.operand()?);
            self.cursor.expect_word("init")?;
            self.cursor.expect(":")?;
            initial.push(self.operand()?);
            self.cursor.expect(")")?;
        }
        operation.operands.extend(initial);
        let applied = self.cursor.eat_word("applies").then(|| self.cursor.word());
        self.cursor.expect_word("across")?;
        self.items(operation)?;
        self.attributes(operation)?;
        self.cursor.expect(":")?;
        self.function_type(operation)?;
        let region = match applied {
            Some(name) => self.applied_region(operation, name),
            None => {
                self.cursor.expect_word("reducer")?;
                // The text pairs each accumulator with its element, and the region takes all accumulators first.
                let (mut accumulators, mut elements) = (Vec::new(), Vec::new());
                while self.cursor.at("(") {
                    let mut pair = self.declarations()?.into_iter();
                    accumulators.extend(pair.next());
                    elements.extend(pair);
                }
                accumulators.extend(elements);
                self.region(accumulators)?
            }
        };
        operation.regions.push(region);
        Ok(())
    }

    /// The region that `applies name` stands for.
    fn applied_region(&mut self, reduce: &Operation<'a>, name: &'a str) -> Rc<Region<'a>> {
        let scalar = match &self.program.types[reduce.operands[0] as usize] {
            Type::Tensor(shape) => Type::Tensor(Shape::scalar(shape.element_type())),
            Type::Open(element, _) => Type::Tensor(Shape::scalar(*element)),
            other => other.clone(),
        };
        let parameters = self.program.new_values([scalar.clone(), scalar.clone()]);
        let results = self.program.new_values([scalar]);
        let like = |name| Operation { line: reduce.line, column: reduce.column, ..Operation::named(name) };
        let operations = vec![
            Operation { operands: parameters.clone().collect(), results: results.clone(), ..like(name) },
            Operation { operands: results.collect(), ..like("stablehlo.return") },
        ];
        Rc::new(Region { parameters: parameters.map(|value| (value, None)).collect(), operations })
    }

    /// Shardy's operations that wrap a region.
    fn computation(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        if self.cursor.at("<") {
            self.cursor.skip_group()?;
        }
        self.operands(operation)?;
        while !self.cursor.at("(") {
            let name = self.cursor.word();
            self.cursor.expect("=")?;
            let read = if name == "manual_axes" { attribute::manual_axes } else { attribute::shardings };
            operation.set(name, read(&mut self.cursor)?);
        }
        let parameters = self.declarations()?;
        operation.regions.push(self.region(parameters)?);
        self.attributes(operation)?;
        self.cursor.expect(":")?;
        self.function_type(operation)
    }
}

/// Reads `start:limit` or `start:limit:stride`.
pub(in crate::import) fn slice_range(cursor: &mut Cursor<'_>) -> Result<[i64; 3]> {
    let start = cursor.integer()?;
    cursor.expect(":")?;
    Ok([start, cursor.integer()?, if cursor.eat(":") { cursor.integer()? } else { 1 }])
}

pub(in crate::import) fn slice_attributes(operation: &mut Operation<'_>, ranges: SmallVec<[[i64; 3]; 4]>) {
    for (column, name) in ["start_indices", "limit_indices", "strides"].into_iter().enumerate() {
        operation.set(name, Attribute::Integers(ranges.iter().map(|range| range[column]).collect::<Strides>()));
    }
}
