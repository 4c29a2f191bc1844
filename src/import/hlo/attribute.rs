//! The attributes of HLO's modules and instructions.

use std::rc::Rc;

use super::{HloParser, name};
use crate::import::Result;
use crate::import::stablehlo::text::attribute::{self as mlir, Aliases};
use crate::import::stablehlo::text::{slice_attributes, slice_range};
use crate::import::xla_common::cursor::{CURLY, Cursor, ROUND, SQUARE, lossy};
use crate::import::xla_common::location::Location;
use crate::import::xla_common::sharding::{Mesh, MeshAxis, MeshGroups, counted_devices};
use crate::import::xla_common::syntax::{ASYNC_CONFIG, Attribute, Fields, Operation, field};
use crate::tensor::Strides;

/// Reads a string, a number, a word or a list of integers, and skips anything else.
pub(super) fn plain<'a>(cursor: &mut Cursor<'a>) -> Result<Attribute<'a>> {
    let mut trial = cursor.clone();
    match cursor.peek() {
        b'"' => Ok(Attribute::String(cursor.string(8)?)),
        b'{' if let Ok(integers) = trial.list(CURLY, Cursor::integer) => {
            *cursor = trial;
            Ok(Attribute::Integers(integers))
        }
        b'{' | b'(' | b'[' => cursor.skip_group().map(|()| Attribute::Opaque),
        _ => Ok(match token(cursor)? {
            word @ ("true" | "false") => Attribute::Bool(word == "true"),
            word if let Ok(integer) = word.parse() => Attribute::Integer(integer),
            word => word.parse().map_or(Attribute::word(word), Attribute::Float),
        }),
    }
}

/// Everything up to a space, a comma or a closing brace.
fn token<'a>(cursor: &mut Cursor<'a>) -> Result<&'a str> {
    let token = cursor.take_while(|byte| byte.is_ascii_graphic() && !b",}".contains(&byte));
    if token.is_empty() { Err(cursor.expected("a value")) } else { Ok(token) }
}

/// Reads a table such as `1_2x3_4`, in which `x` separates dimensions.
fn by_dimension(cursor: &mut Cursor<'_>) -> Result<Vec<Strides>> {
    let start = cursor.clone();
    let row = |row: &str| row.split('_').map(|number| number.parse::<i64>().ok()).collect();
    token(cursor)?
        .split('x')
        .map(row)
        .collect::<Option<_>>()
        .ok_or_else(|| start.expected("integers for each dimension"))
}

fn generic_name<'a>(kind: &str, name: &'a str) -> &'a str {
    match (kind, name) {
        ("broadcast_in_dim", "dimensions") => "broadcast_dimensions",
        ("transpose", "dimensions") => "permutation",
        ("convolution", "lhs_dilate") => "lhs_dilation",
        ("convolution", "rhs_dilate") => "rhs_dilation",
        (_, "lhs_dilate") => "base_dilations",
        (_, "rhs_dilate") => "window_dilations",
        (_, "rhs_reversal") => "window_reversal",
        (_, "size") => "window_dimensions",
        (_, "stride") => "window_strides",
        (_, "pad") => "padding",
        (_, "lhs_batch_dims") => "lhs_batching_dimensions",
        (_, "rhs_batch_dims") => "rhs_batching_dimensions",
        (_, "lhs_contracting_dims") => "lhs_contracting_dimensions",
        (_, "rhs_contracting_dims") => "rhs_contracting_dimensions",
        (_, "dynamic_slice_sizes") => "slice_sizes",
        (_, "direction") => "comparison_direction",
        (_, "type") => "compare_type",
        (_, "custom_call_target") => "call_target_name",
        (_, "custom_call_has_side_effect") => "has_side_effect",
        _ => name,
    }
}

/// The attributes that an op's list of one dimension stands for.
fn single_dimension_names(kind: &str) -> &'static [&'static str] {
    match kind {
        "concatenate" | "sort" | "get_dimension_size" => &["dimension"],
        "all_gather" => &["all_gather_dim"],
        "reduce_scatter" => &["scatter_dimension"],
        "all_to_all" => &["split_dimension", "concat_dimension"],
        _ => &[],
    }
}

impl<'a> HloParser<'a> {
    pub(super) fn module_attribute(&mut self, module: &mut Operation<'a>) -> Result<()> {
        let name = self.cursor.word();
        self.cursor.expect("=")?;
        match name {
            "replica_count" => module.set("mhlo.num_replicas", plain(&mut self.cursor)?),
            "num_partitions" => self.stated_partitions = self.cursor.integer()?,
            "input_output_alias" | "buffer_donor" => {
                let donations = self.cursor.list::<_, Vec<_>>(CURLY, donation)?;
                self.donations.extend(donations);
            }
            "frontend_attributes" => self.frontend_attributes(module)?,
            _ => module.set(name, plain(&mut self.cursor)?),
        }
        Ok(())
    }

    pub(super) fn attribute(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        let (key, kind) = (name(&mut self.cursor)?, operation.kind);
        self.cursor.expect("=")?;
        let cursor = &mut self.cursor;
        match key {
            "to_apply" | "calls" if kind == "call" => operation.set("callee", Attribute::word(name(cursor)?)),
            "to_apply" if kind == "custom_call" => {
                operation.set("called_computations", Attribute::Array(Rc::new([Attribute::word(name(cursor)?)])));
            }
            "called_computations" => {
                operation.set(
                    key,
                    Attribute::Array(
                        cursor.list::<_, Vec<_>>(CURLY, |cursor| name(cursor).map(Attribute::word))?.into(),
                    ),
                );
            }
            "condition" | "select" | "true_computation" => operation.regions.insert(0, self.region()?),
            "to_apply" | "body" | "scatter" | "false_computation" => operation.regions.push(self.region()?),
            "branch_computations" => {
                cursor.expect("{")?;
                let mut first = true;
                while self.cursor.next_item(&mut first, "}")? {
                    operation.regions.push(self.region()?);
                }
            }
            "dimensions" if !single_dimension_names(kind).is_empty() => {
                cursor.expect("{")?;
                let dimension = cursor.integer()?;
                for name in single_dimension_names(kind) {
                    operation.set(name, Attribute::Integer(dimension));
                }
                cursor.expect("}")?;
            }
            "slice" => {
                let range =
                    |cursor: &mut Cursor<'_>| Ok((cursor.expect("[")?, slice_range(cursor)?, cursor.expect("]")?).1);
                slice_attributes(operation, cursor.list(CURLY, range)?);
            }
            "padding" => {
                let rows = by_dimension(cursor)?;
                for (column, name) in
                    ["edge_padding_low", "edge_padding_high", "interior_padding"].into_iter().enumerate()
                {
                    operation.set(
                        name,
                        Attribute::Integers(rows.iter().map(|row| row.get(column).copied().unwrap_or(0)).collect()),
                    );
                }
            }
            "window" => {
                cursor.expect("{")?;
                while !cursor.eat("}") {
                    let name = generic_name(kind, cursor.word());
                    cursor.expect("=")?;
                    operation.set(name, Attribute::Integers(by_dimension(cursor)?.into_iter().flatten().collect()));
                }
            }
            "dim_labels" => {
                let start = cursor.clone();
                let labels = token(cursor)?.split_once("->").and_then(|(operands, output)| {
                    let (input, kernel) = operands.split_once('_')?;
                    mlir::convolution_roles([input, kernel, output].map(str::as_bytes))
                });
                operation.set(key, labels.ok_or_else(|| start.expected("labels such as `b01f_01io->b01f`"))?);
            }
            "order" => match token(cursor)? {
                "PARTIAL" => {}
                "TOTAL" => {
                    operation.attributes.remove("compare_type");
                    operation.set("compare_type", Attribute::word("TOTALORDER"));
                }
                other => operation.set(key, Attribute::word(other)),
            },
            "algorithm" | "distribution" if kind.starts_with("rng") => {
                let choice = token(cursor)?.trim_start_matches("rng_").to_ascii_uppercase();
                let name = if key == "algorithm" { "rng_algorithm" } else { "rng_distribution" };
                operation.set(name, Attribute::String(choice.into_bytes().into()));
            }
            "algorithm" => operation.set(key, algorithm(token(cursor)?)),
            "operand_precision" => {
                let precision = |cursor: &mut Cursor<'_>| {
                    Ok(Attribute::String(token(cursor)?.to_ascii_uppercase().into_bytes().into()))
                };
                operation.set("precision_config", Attribute::Array(cursor.list::<_, Vec<_>>(CURLY, precision)?.into()));
            }
            "result_accuracy" => operation.set(key, Attribute::Struct(accuracy(cursor)?)),
            "output_to_operand_aliasing" if kind == "custom_call" => {
                operation
                    .set("output_operand_aliases", Attribute::Array(cursor.list::<_, Vec<_>>(CURLY, alias)?.into()));
            }
            "operand_layout_constraints" => {
                let each: Vec<_> = cursor.list(CURLY, layouts)?;
                operation.set("operand_layouts", Attribute::Array(each.concat().into()));
            }
            "replica_groups" | "source_target_pairs" => operation.set(key, groups(cursor)?),
            "backend_config" if kind == "custom_call" => operation.set(key, backend_config(cursor)?),
            "frontend_attributes" => self.frontend_attributes(operation)?,
            "sharding" => operation.set("mhlo.sharding", Attribute::word(self.sharding()?)),
            "metadata" => self.metadata(operation)?,
            _ => operation.set(generic_name(kind, key), plain(cursor)?),
        }
        Ok(())
    }

    /// Returns the text of a sharding, and notes how many devices it is over.
    fn sharding(&mut self) -> Result<&'a str> {
        let mut inside = self.cursor.clone();
        if inside.eat("{") && inside.eat_word("devices") && inside.eat("=") {
            let tiles: Strides = inside.list(SQUARE, Cursor::integer)?;
            self.partitions = self.partitions.max(tiles.into_iter().fold(1, i64::saturating_mul));
        }
        self.cursor.group()
    }

    fn metadata(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        let fields = self.record()?;
        let number = |name| field(&fields, name).and_then(Attribute::integer).unwrap_or(0);
        let text = |name| {
            if let Some(Attribute::String(bytes)) = field(&fields, name) { Some(lossy(bytes.clone())) } else { None }
        };
        let location = match (text("op_name"), text("source_file")) {
            (Some(name), _) if operation.kind == "parameter" => Location::Named(name, None),
            (_, Some(file)) => {
                Location::File { file, line: number("source_line") as u64, column: number("source_column") as u64 }
            }
            _ => Location::Several(self.frames.get(&number("stack_frame_id")).copied().into_iter().collect()),
        };
        let mut id = self.program.locations.add(location);
        if let Some(name) = text("op_name").filter(|_| operation.kind != "parameter") {
            // The list keeps the name from being taken for that of a function.
            let frames = self.program.locations.add(Location::Several(vec![id]));
            id = self.program.locations.add(Location::Named(name, Some(frames)));
        }
        operation.location = Some(id);
        Ok(())
    }

    /// Shardy keeps its meshes and shardings here, as MLIR text.
    fn frontend_attributes(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        self.cursor.expect("{")?;
        let mut first = true;
        while self.cursor.next_item(&mut first, "}")? {
            let name = self.cursor.take_while(|byte| byte.is_ascii_graphic() && byte != b'=');
            self.cursor.expect("=")?;
            if name == ASYNC_CONFIG && self.cursor.at("{") {
                let config = [(name, Attribute::word(self.cursor.group()?))];
                operation.set("mhlo.frontend_attributes", Attribute::Dictionary(config.into()));
                continue;
            }
            let Some(name @ ("meshes" | "sharding" | "in_shardings" | "out_shardings" | "manual_axes")) =
                name.strip_prefix("xla.sdy.")
            else {
                plain(&mut self.cursor)?;
                continue;
            };
            let value = match self.cursor.at("\"") {
                true => mlir::attribute(&mut Cursor::new(self.cursor.raw_string()?), &Aliases::default()),
                false => mlir::attribute(&mut self.cursor, &Aliases::default()),
            };
            match value.map_err(|fault| self.cursor.error(fault.message))? {
                Attribute::Dictionary(meshes) => {
                    for (name, mesh) in meshes.iter() {
                        self.define_mesh(name, mesh);
                    }
                }
                value => operation.set(if name == "sharding" { "sdy.sharding" } else { name }, value),
            }
        }
        Ok(())
    }

    fn define_mesh(&mut self, name: &'a str, mesh: &Attribute<'a>) {
        if let Attribute::Mesh(mesh) = mesh {
            self.partitions = self.partitions.max(mesh.axes.iter().map(|(_, size)| *size).fold(1, i64::saturating_mul));
        }
        let mut symbol = Operation::named("sdy.mesh");
        symbol.attributes.extend([("sym_name", Attribute::word(name)), ("mesh", mesh.clone())]);
        self.symbols.push(symbol);
    }
}

/// Reads `{result}: (argument, {}, may-alias)` or `(argument, {})`.
fn donation(cursor: &mut Cursor<'_>) -> Result<(i64, Option<i64>)> {
    let path = cursor.at("{").then(|| cursor.list::<_, Strides>(CURLY, Cursor::integer)).transpose()?;
    cursor.eat(":");
    let mut inside = cursor.clone();
    inside.expect("(")?;
    cursor.skip_group()?;
    Ok((inside.integer()?, path.map(|path| path.first().copied().unwrap_or(0))))
}

/// Reads `{result}: (operand, {member})`.
fn alias<'a>(cursor: &mut Cursor<'a>) -> Result<Attribute<'a>> {
    let result_path = cursor.list(CURLY, Cursor::integer)?;
    cursor.expect(":")?;
    cursor.expect("(")?;
    let operand = cursor.integer()?;
    cursor.expect(",")?;
    let operand_path = cursor.list(CURLY, Cursor::integer)?;
    cursor.expect(")")?;
    Ok(Attribute::alias(result_path, operand, operand_path))
}

/// Reads a shape such as `f32[2,3]{0,1}` for its order of dimensions, or a tuple for that of each member.
pub(super) fn layouts<'a>(cursor: &mut Cursor<'a>) -> Result<Vec<Attribute<'a>>> {
    if cursor.at("(") {
        return cursor.list::<_, Vec<_>>(ROUND, layouts).map(|members| members.concat());
    }
    cursor.word();
    cursor.skip_group()?;
    Ok(vec![if cursor.at("{") { plain(cursor)? } else { Attribute::Integers(Strides::new()) }])
}

/// The fields that a name such as `dot_bf16_bf16_f32_x3` stands for.
fn algorithm(name: &str) -> Attribute<'_> {
    let (lhs, rhs, sum, products) = match name.split('_').collect::<Vec<_>>()[..] {
        ["unset"] => return Attribute::Struct(Fields::new()),
        ["dot", lhs, rhs, sum] => (lhs, rhs, sum, 1),
        ["dot", lhs, rhs, sum, count] if let Some(Ok(count)) = count.strip_prefix('x').map(str::parse) => {
            (lhs, rhs, sum, count)
        }
        _ => return Attribute::Opaque,
    };
    Attribute::Struct(vec![
        ("lhs_precision_type", Attribute::word(lhs)),
        ("rhs_precision_type", Attribute::word(rhs)),
        ("accumulation_type", Attribute::word(sum)),
        ("num_primitive_operations", Attribute::Integer(products)),
    ])
}

/// Reads `{mode=highest}` or `{tolerance={atol=0,rtol=0,ulps=1}}`.
fn accuracy<'a>(cursor: &mut Cursor<'a>) -> Result<Fields<'a>> {
    let groups: Vec<Fields<'a>> = cursor.list(CURLY, |cursor| {
        let name = cursor.word();
        cursor.expect("=")?;
        Ok(match name {
            "tolerance" => [vec![("mode", Attribute::word("TOLERANCE"))], accuracy(cursor)?].concat(),
            "mode" => vec![(name, Attribute::String(token(cursor)?.to_ascii_uppercase().into_bytes().into()))],
            _ => vec![(name, plain(cursor)?)],
        })
    })?;
    Ok(groups.concat())
}

/// A typed call's configuration is an MLIR dictionary. Any other is a string, which is not quoted if it is JSON.
fn backend_config<'a>(cursor: &mut Cursor<'a>) -> Result<Attribute<'a>> {
    let mut ahead = cursor.clone();
    if ahead.eat("{") && ahead.raw_string().is_ok() && ahead.at(":") {
        return cursor.group().map(Attribute::word);
    }
    if !cursor.at("\"") {
        return mlir::attribute(cursor, &Aliases::default());
    }
    // Older versions quote the dictionary.
    let dictionary = mlir::attribute(&mut Cursor::new(cursor.clone().raw_string()?), &Aliases::default());
    let string = plain(cursor)?;
    Ok(dictionary.ok().filter(|value| matches!(value, Attribute::Dictionary(_))).unwrap_or(string))
}

/// Reads groups of devices: a table, a transposed count such as `[2,2]<=[2,2]T(1,0)`, or axes of a mesh.
fn groups<'a>(cursor: &mut Cursor<'a>) -> Result<Attribute<'a>> {
    let table = |rows: Vec<Strides>| Attribute::Array(rows.into_iter().map(Attribute::Integers).collect());
    if cursor.at("{") {
        return cursor.list(CURLY, |cursor| cursor.list::<_, Strides>(CURLY, Cursor::integer)).map(table);
    }
    if cursor.eat_word("mesh") {
        let quoted = |cursor: &mut Cursor<'a>| -> Result<&'a str> {
            Ok((cursor.expect("'")?, cursor.take_while(|byte| !b"'\n".contains(&byte)), cursor.expect("'")?).1)
        };
        let axes =
            cursor.list(SQUARE, |cursor| Ok((quoted(cursor)?, cursor.expect("=").and_then(|()| cursor.integer())?)))?;
        let mesh = Attribute::Mesh(Rc::new(Mesh { axes, device_ids: Vec::new() }));
        let axis = |cursor: &mut Cursor<'a>| {
            Ok(MeshAxis { name: quoted(cursor)?, part: cursor.eat(":").then(|| mlir::axis_part(cursor)).transpose()? })
        };
        return Ok(Attribute::MeshGroups(Rc::new(MeshGroups { mesh, axes: cursor.list(CURLY, axis)? })));
    }
    let start = cursor.clone();
    let sizes: Strides = cursor.list(SQUARE, Cursor::integer)?;
    let devices = counted_devices(cursor)?;
    let size = sizes.last().and_then(|&size| usize::try_from(size).ok()).filter(|&size| size > 0);
    Ok(table(
        devices.chunks(size.ok_or_else(|| start.expected("the size of a group"))?).map(Strides::from_slice).collect(),
    ))
}
