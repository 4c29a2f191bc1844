//! XLA's HLO text.
//!
//! Its ops mean what StableHLO's do, so this folder only parses. It builds a syntax tree with StableHLO's names, and
//! hands that to StableHLO's translation.

mod attribute;

use std::borrow::Cow;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::Limits;
use crate::diagnostic::{Diagnostic, Place};
use crate::import::faults::alone;
use crate::import::xla_common::cursor::{CURLY, Cursor, ROUND, SQUARE, is_word, lossy};
use crate::import::xla_common::location::{Location, LocationId};
use crate::import::xla_common::syntax::{Attribute, Fields, Operation, Region, SyntaxTree, Type, ValueId, field};
use crate::import::xla_common::{MAX_DEPTH, literal, suspect_truncation, too_deep};
use crate::import::{Imported, Result, stablehlo};
use crate::tensor::ElementType;

pub(super) fn is_hlo(text: &str) -> bool {
    let mut cursor = Cursor::new(text);
    cursor.eat_word("HloModule") || cursor.eat_word("ENTRY")
}

pub(super) fn import(text: &str, limits: &Limits) -> Imported {
    let program = parse(text).map_err(|fault| alone(suspect_truncation(fault, text)))?;
    stablehlo::translate_fixed(&program, limits)
}

fn parse(text: &str) -> Result<SyntaxTree<'_>> {
    let mut parser = HloParser {
        cursor: Cursor::new(text),
        program: SyntaxTree::default(),
        symbols: Vec::new(),
        computations: FxHashMap::default(),
        values: FxHashMap::default(),
        height: 0,
        donations: Vec::new(),
        partitions: 1,
        stated_partitions: 1,
        is_from_jit: false,
        files: FxHashMap::default(),
        positions: FxHashMap::default(),
        frames: FxHashMap::default(),
    };
    let mut module = Operation { line: parser.cursor.line(), column: 1, ..Operation::named("builtin.module") };
    if parser.cursor.eat_word("HloModule") {
        let name = name(&mut parser.cursor)?;
        parser.is_from_jit = name.starts_with("jit_");
        module.set("sym_name", Attribute::word(name));
        while parser.cursor.eat(",") {
            parser.module_attribute(&mut module)?;
        }
    }
    parser.source_tables()?;
    let mut entry = None;
    while !parser.cursor.at_end() {
        let is_entry = parser.cursor.eat_word("ENTRY");
        let name = parser.computation(is_entry)?;
        if is_entry && entry.is_none() {
            entry = Some(name);
        }
    }
    let entry = entry.ok_or_else(|| parser.cursor.expected("the `ENTRY` computation"))?;
    let is_compiled = module.get("is_scheduled").and_then(Attribute::integer) == Some(1) || entry.contains("_spmd");
    if is_compiled && parser.stated_partitions > 1 {
        return Err(Diagnostic::at(
            &Place { line: module.line, column: 1, ..Place::default() },
            "this is HLO that XLA has compiled and partitioned (SPMD), so its arguments and results are one device's \
             shards of tensors that it does not describe: save `lower(...).as_text(\"hlo\")` before `compile()`, \
             with `jax.shard_map` over every axis",
        ));
    }
    module.set("entry", Attribute::word(entry));
    module.set("mhlo.num_partitions", Attribute::Integer(parser.partitions.max(parser.stated_partitions)));
    module.regions.push(Rc::new(Region { parameters: Vec::new(), operations: parser.symbols }));
    Ok(SyntaxTree { operations: vec![module], ..parser.program })
}

struct HloParser<'a> {
    cursor: Cursor<'a>,
    program: SyntaxTree<'a>,
    /// The module's functions and meshes.
    symbols: Vec<Operation<'a>>,
    /// Each computation, with how deep its regions nest.
    computations: FxHashMap<&'a str, (Rc<Region<'a>>, usize)>,
    /// The instructions of the computation being read.
    values: FxHashMap<&'a str, ValueId>,
    /// How deep its regions nest so far.
    height: usize,
    /// Arguments, with the result that each is donated to, if that is stated.
    donations: Vec<(i64, Option<i64>)>,
    /// The size of the largest mesh or sharding.
    partitions: i64,
    /// What the header says. JAX's does so only once it has been compiled.
    stated_partitions: i64,
    /// Whether the module has the name that `jax.jit` gives one.
    is_from_jit: bool,
    files: FxHashMap<i64, Cow<'a, str>>,
    positions: FxHashMap<i64, LocationId>,
    frames: FxHashMap<i64, LocationId>,
}

fn name<'a>(cursor: &mut Cursor<'a>) -> Result<&'a str> {
    cursor.eat("%");
    Some(cursor.take_while(|byte| is_word(byte) || byte == b'-'))
        .filter(|name| !name.is_empty())
        .ok_or_else(|| cursor.expected("a name"))
}

fn shape(cursor: &mut Cursor<'_>) -> Result<Type> {
    use ElementType::*;
    if cursor.at("(") {
        return Ok(Type::Tuple(cursor.list::<_, Vec<_>>(ROUND, shape)?.into()));
    }
    let element = cursor.word();
    if !cursor.at("[") {
        return Err(cursor.expected("a shape such as `f32[2,3]`"));
    }
    let dims: Vec<_> = cursor.list(SQUARE, |cursor| match cursor.peek() {
        b'?' | b'<' => Ok(cursor.take_while(|byte| !b",]\n".contains(&byte))).map(|_| None),
        _ => Ok(Some(usize::try_from(cursor.integer()?).unwrap_or(usize::MAX))),
    })?;
    // A layout makes no difference to the values, so it is skipped. Its brace follows the shape directly, whereas the
    // brace of a computation's body follows a space.
    if cursor.at("{") && cursor.follows(b']') {
        cursor.skip_group()?;
    }
    let names = "pred s2 s4 s8 s16 s32 s64 u2 u4 u8 u16 u32 u64 f16 bf16 f32 f64 c64 c128";
    let types = [Bool, I2, I4, I8, I16, I32, I64, U2, U4, U8, U16, U32, U64, F16, BF16, F32, F64, C64, C128];
    let element = match names.split(' ').position(|name| name == element) {
        Some(position) => Type::Element(types[position]),
        None if element == "token" => return Ok(Type::Token),
        None => Type::other_element(element),
    };
    Ok(if dims.contains(&None) { Type::dynamic() } else { Type::tensor(&element, &dims) })
}

/// The name that StableHLO has for an opcode.
fn kind(opcode: &str) -> &str {
    const HYPHENATED: &str = "after_all all_gather all_reduce all_to_all batch_norm_grad batch_norm_inference \
        batch_norm_training bitcast_convert collective_broadcast collective_permute count_leading_zeros custom_call \
        dynamic_slice dynamic_update_slice exponential_minus_one get_dimension_size get_tuple_element is_finite \
        log_plus_one partition_id reduce_precision reduce_scatter reduce_window replica_id rng_bit_generator \
        round_nearest_afz round_nearest_even select_and_scatter set_dimension_size shift_left shift_right_arithmetic \
        shift_right_logical triangular_solve";
    let matches = |kind: &&str| kind.len() == opcode.len() && kind.split('_').eq(opcode.split('-'));
    match opcode {
        "get-tuple-element" => "get_tuple_element",
        "broadcast" => "broadcast_in_dim",
        "dot" => "dot_general",
        "conditional" => "case",
        "fusion" => "call",
        "opt-barrier" => "optimization_barrier",
        "add-dependency" | "domain" => "copy",
        _ if opcode.contains('-') => HYPHENATED.split(' ').find(matches).unwrap_or(opcode),
        _ => opcode,
    }
}

impl<'a> HloParser<'a> {
    /// Reads the tables of files and stack frames that a module with debugging information starts with.
    fn source_tables(&mut self) -> Result<()> {
        for table in ["FileNames", "FunctionNames", "FileLocations", "StackFrames"] {
            let is_present = self.cursor.eat_word(table);
            while is_present && self.cursor.peek().is_ascii_digit() {
                let id = self.cursor.integer()?;
                if self.cursor.at("\"") {
                    let text = lossy(self.cursor.string(8)?);
                    if table == "FileNames" {
                        self.files.insert(id, text);
                    }
                    continue;
                }
                let fields = self.record()?;
                let number = |name| field(&fields, name).and_then(Attribute::integer).unwrap_or(0);
                if let Some(file) = self.files.get(&number("file_name_id")).cloned() {
                    let position =
                        Location::File { file, line: number("line") as u64, column: number("column") as u64 };
                    self.positions.insert(id, self.program.locations.add(position));
                } else {
                    let frames = [
                        self.positions.get(&number("file_location_id")),
                        self.frames.get(&number("parent_frame_id").saturating_sub(1)),
                    ];
                    let frames = Location::Several(frames.into_iter().flatten().copied().collect());
                    self.frames.insert(id, self.program.locations.add(frames));
                }
            }
        }
        Ok(())
    }

    /// Reads fields that spaces separate, such as `{op_name="x" source_line=3}`.
    fn record(&mut self) -> Result<Fields<'a>> {
        self.cursor.expect("{")?;
        let mut fields = Fields::new();
        while !self.cursor.eat("}") {
            let name = self.cursor.word();
            self.cursor.expect("=")?;
            fields.push((name, attribute::plain(&mut self.cursor)?));
        }
        Ok(fields)
    }

    /// Reads a computation into a function, and returns its name.
    fn computation(&mut self, is_entry: bool) -> Result<&'a str> {
        let mut function = Operation { line: self.cursor.line(), column: 1, ..Operation::named("func.func") };
        let name = name(&mut self.cursor)?;
        if self.cursor.at("(") {
            self.cursor.skip_group()?;
            self.cursor.expect("->")?;
            shape(&mut self.cursor)?;
        }
        let (region, parameters) = self.body(is_entry)?;
        let region = Rc::new(region);
        while self.cursor.eat(",") {
            let key = self.cursor.word();
            self.cursor.expect("=")?;
            function.set(key, attribute::plain(&mut self.cursor)?);
        }
        function.set("sym_name", Attribute::word(name));
        function.set("arg_attrs", self.argument_attributes(&parameters, is_entry));
        self.computations.insert(name, (region.clone(), std::mem::take(&mut self.height) + 1));
        function.regions.push(region);
        self.symbols.push(function);
        Ok(name)
    }

    /// What StableHLO would say of each parameter.
    fn argument_attributes(&self, parameters: &[Operation<'a>], is_entry: bool) -> Attribute<'a> {
        // JAX names all of a function's own arguments or none, and what it adds to them comes first and has no name.
        let first_named = parameters.iter().position(|parameter| {
            parameter.location.is_some_and(|location| self.program.locations.name(location).is_some())
        });
        let added = first_named.filter(|_| is_entry && self.is_from_jit).unwrap_or(0);
        let describe = |(position, parameter): (usize, &Operation<'a>)| {
            let own = parameter.attributes.iter().filter(|(name, _)| *name != "number");
            let mut fields: Fields<'a> = own.map(|(name, value)| (name, value.clone())).collect();
            match self.donations.iter().find(|(argument, _)| is_entry && *argument == position as i64) {
                Some((_, Some(result))) => fields.push(("tf.aliasing_output", Attribute::Integer(*result))),
                Some((_, None)) => fields.push(("jax.buffer_donor", Attribute::Bool(true))),
                None => {}
            }
            if position < added && self.program.types[parameter.results.start as usize] != Type::Token {
                fields.push(("hlo.added_by_jax", Attribute::Bool(true)));
            }
            if fields.is_empty() { Attribute::Unit } else { Attribute::Dictionary(fields.into()) }
        };
        Attribute::Array(parameters.iter().enumerate().map(describe).collect())
    }

    /// Returns the `parameter` instructions too, in order.
    fn body(&mut self, is_entry: bool) -> Result<(Region<'a>, Vec<Operation<'a>>)> {
        self.cursor.expect("{")?;
        self.values = FxHashMap::default();
        let (mut region, mut parameters, mut root, mut last) = (Region::default(), Vec::new(), None, None);
        while !self.cursor.at("}") {
            let is_root = self.cursor.eat_word("ROOT");
            let operation = self.instruction()?;
            last = Some(operation.results.start);
            root = if is_root { last } else { root };
            match operation.get("number").and_then(Attribute::integer).filter(|_| operation.kind == "parameter") {
                Some(number) => parameters.push((number, operation)),
                None => region.operations.push(operation),
            }
        }
        parameters.sort_by_key(|(number, _)| *number);
        if !parameters.iter().map(|parameter| parameter.0).eq(0..parameters.len() as i64) {
            return Err(self.cursor.error("the parameters of a computation must be numbered from 0, once each"));
        }
        let parameters: Vec<_> = parameters.into_iter().map(|(_, parameter)| parameter).collect();
        region.parameters = parameters.iter().map(|parameter| (parameter.results.start, parameter.location)).collect();
        let root = root.or(last).ok_or_else(|| self.cursor.expected("an instruction"))?;
        let mut results = vec![root];
        // Donations count the members of the entry's tuple, tokens included, so those are its results.
        if let (Type::Tuple(members), true) = (self.program.types[root as usize].clone(), is_entry) {
            results.clear();
            for (index, member) in members.iter().enumerate() {
                let mut element = Operation::named("stablehlo.get_tuple_element");
                (element.operands, element.results) =
                    ([root].into_iter().collect(), self.program.new_values([member.clone()]));
                element.set("index", Attribute::Integer(index as i64));
                results.push(element.results.start);
                region.operations.push(element);
            }
        }
        region.operations.push(Operation { operands: results.into(), ..Operation::named("func.return") });
        self.cursor.expect("}")?;
        Ok((region, parameters))
    }

    fn instruction(&mut self) -> Result<Operation<'a>> {
        let start = self.cursor.clone();
        let own_name = name(&mut self.cursor)?;
        self.cursor.expect("=")?;
        let mut stated_shape = self.cursor.clone();
        let type_ = shape(&mut self.cursor)?;
        let opcode = name(&mut self.cursor)?;
        let mut operation = Operation {
            name: opcode,
            kind: kind(opcode),
            line: start.line(),
            column: start.column(),
            ..Operation::default()
        };
        match opcode {
            "constant" => operation.set("value", self.literal(&type_)?),
            "parameter" => {
                self.cursor.expect("(")?;
                operation.set("number", Attribute::Integer(self.cursor.integer()?));
                self.cursor.expect(")")?;
                // JAX names a parameter after its argument, and adds a number.
                let stem = own_name.rsplit_once('.').map_or(own_name, |(stem, _)| stem);
                operation.location =
                    (!stem.starts_with("Arg_")).then(|| self.program.locations.add(Location::Named(stem.into(), None)));
            }
            _ => operation.operands = self.cursor.list(ROUND, |cursor| operand(cursor, &self.values))?,
        }
        while self.cursor.eat(",") {
            self.attribute(&mut operation)?;
        }
        // A call that fixes the layouts of its operands fixes those of its results, which are part of its shape.
        if operation.attributes.iter().any(|(name, _)| name == "operand_layouts") {
            operation.set("result_layouts", Attribute::Array(attribute::layouts(&mut stated_shape)?.into()));
        }
        operation.results = self.program.new_values([type_]);
        if self.values.insert(own_name, operation.results.start).is_some() {
            return Err(start.error(format!("`{own_name}` is defined twice")));
        }
        Ok(operation)
    }

    fn literal(&mut self, type_: &Type) -> Result<Attribute<'a>> {
        let mut values = self.cursor.clone();
        values.expect("(")?;
        let value = match type_ {
            Type::Tensor(_) if values.at("{...}") => Attribute::elided(
                "`as_hlo_text()` writes `{...}` for large ones. Save `lower(...).as_text(\"hlo\")`, or use `jax.export`",
            ),
            Type::Tensor(shape) => {
                let data = literal::elements(&mut values, shape, CURLY)?;
                values.expect(")")?;
                self.cursor = values;
                return Ok(Attribute::Dense(shape.clone(), Arc::new(data)));
            }
            _ => Attribute::Unsupported("a constant must be a tensor".into()),
        };
        self.cursor.skip_group()?;
        Ok(value)
    }

    /// Reads the name of a computation, to be a region.
    fn region(&mut self) -> Result<Rc<Region<'a>>> {
        let start = self.cursor.clone();
        let name = name(&mut self.cursor)?;
        let (region, height) =
            self.computations.get(name).ok_or_else(|| start.error(format!("`{name}` is not defined")))?;
        self.height = self.height.max(*height);
        if self.height > MAX_DEPTH {
            return Err(start.error(too_deep("computations nest")));
        }
        Ok(region.clone())
    }
}

fn operand(cursor: &mut Cursor<'_>, values: &FxHashMap<&str, ValueId>) -> Result<ValueId> {
    let mut ahead = cursor.clone();
    ahead.word();
    if cursor.at("(") || ahead.at("[") {
        shape(cursor)?;
    }
    let start = cursor.clone();
    let name = name(cursor)?;
    values.get(name).copied().ok_or_else(|| start.error(format!("`{name}` is not defined")))
}
