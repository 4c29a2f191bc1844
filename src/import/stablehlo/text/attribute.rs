//! The text of types and attributes.

use std::rc::Rc;
use std::sync::Arc;

use smallvec::SmallVec;

pub(in crate::import) use super::aliases::Aliases;
use crate::import::Result;
use crate::import::xla_common::cursor::{ANGLE, CURLY, Cursor, ROUND, SQUARE, is_word};
use crate::import::xla_common::literal;
use crate::import::xla_common::sharding::{Mesh, MeshAxis, MeshGroups, REDUCTIONS, Sharding};
use crate::import::xla_common::syntax::{Attribute, Fields, Type};
use crate::tensor::{BinaryOp, ElementType, Scalar, Shape, Strides, Tensor};

pub(in crate::import) fn parse_type(cursor: &mut Cursor<'_>) -> Result<Type> {
    if cursor.eat_word("tensor") {
        cursor.expect("<")?;
        return tensor(cursor);
    }
    if cursor.at("(") {
        let inputs = cursor.list(ROUND, parse_type)?;
        cursor.expect("->")?;
        let outputs = if cursor.at("(") { cursor.list(ROUND, parse_type)? } else { vec![parse_type(cursor)?] };
        return Ok(Type::Function(Rc::new((inputs, outputs))));
    }
    // A future stands for the values that it will have.
    if cursor.eat_word("tuple") || cursor.eat_word("!stablehlo.future") {
        return Ok(Type::Tuple(cursor.list::<_, Vec<_>>(ANGLE, parse_type)?.into()));
    }
    element(cursor)
}

fn tensor(cursor: &mut Cursor<'_>) -> Result<Type> {
    let mut dims = SmallVec::<[Option<usize>; 6]>::new();
    let is_unranked = cursor.peek() == b'*';
    loop {
        match cursor.peek() {
            b'0'..=b'9' => dims.push(Some(usize::try_from(cursor.integer()?).unwrap_or(usize::MAX))),
            b'?' | b'*' => {
                cursor.advance(1);
                dims.push(None);
            }
            _ => break,
        }
        cursor.expect("x")?;
    }
    let element = element(cursor)?;
    // An encoding says how the elements are stored, or bounds a dynamic dimension.
    let has_encoding = cursor.eat(",");
    if has_encoding {
        cursor.expect("#")?;
        cursor.word();
        cursor.skip_group()?;
    }
    cursor.expect(">")?;
    Ok(if is_unranked || has_encoding && dims.contains(&None) {
        Type::dynamic()
    } else {
        Type::tensor(&element, &dims)
    })
}

fn element(cursor: &mut Cursor<'_>) -> Result<Type> {
    use ElementType::*;
    let is_dialect = cursor.eat("!");
    if !cursor.peek().is_ascii_alphabetic() {
        return Err(cursor.expected("a type"));
    }
    Ok(Type::Element(match cursor.word() {
        "f32" => F32,
        "f64" => F64,
        "i1" => Bool,
        "i32" | "si32" => I32,
        "i64" | "si64" | "index" => I64,
        "ui32" => U32,
        "ui64" => U64,
        "i8" | "si8" => I8,
        "i16" | "si16" => I16,
        "ui8" => U8,
        "ui16" => U16,
        "i4" | "si4" => I4,
        "i2" | "si2" => I2,
        "ui4" => U4,
        "ui2" => U2,
        "f16" => F16,
        "bf16" => BF16,
        "stablehlo.token" | "mhlo.token" if is_dialect => return Ok(Type::Token),
        "complex" => {
            let parts: Vec<Type> = cursor.list(ANGLE, element)?;
            let [part] = &parts[..] else { return Err(cursor.error("`complex` takes one type")) };
            return Ok(Type::complex(part));
        }
        name => {
            if cursor.at("<") {
                cursor.skip_group()?;
            }
            return Ok(if name.starts_with("quant.") { Type::quantised() } else { Type::other_element(name) });
        }
    }))
}

pub(super) fn symbol<'a>(cursor: &mut Cursor<'a>) -> Result<Attribute<'a>> {
    cursor.expect("@")?;
    if cursor.at("\"") {
        return Ok(Attribute::String(cursor.string(16)?));
    }
    Ok(Attribute::word(cursor.take_while(|byte| is_word(byte) || byte == b'-')))
}

pub(in crate::import) fn attribute<'a>(cursor: &mut Cursor<'a>, aliases: &Aliases<'a>) -> Result<Attribute<'a>> {
    match cursor.peek() {
        b'"' => Ok(Attribute::String(cursor.string(16)?)),
        b'@' => symbol(cursor),
        b'[' => array(cursor, aliases),
        b'{' => Ok(Attribute::Dictionary(fields(cursor, CURLY, aliases)?.into())),
        b'#' => dialect_attribute(cursor, aliases),
        b'<' => enumerator(cursor),
        b'-' | b'0'..=b'9' => number(cursor, true),
        b'(' | b'!' => Ok(Attribute::Type(parse_type(cursor)?)),
        _ if cursor.at_word("tensor") || cursor.at_word("tuple") => Ok(Attribute::Type(parse_type(cursor)?)),
        _ => keyword_attribute(cursor),
    }
}

/// Such as `<HIGHEST>` or `<precision HIGHEST>`.
fn enumerator<'a>(cursor: &mut Cursor<'a>) -> Result<Attribute<'a>> {
    let mut inside = cursor.clone();
    inside.expect("<")?;
    cursor.skip_group()?;
    let word = match [inside.word(), inside.word()] {
        [word, ""] | [_, word] => word,
    };
    Ok(if inside.at(">") { Attribute::word(word) } else { Attribute::Opaque })
}

fn array<'a>(cursor: &mut Cursor<'a>, aliases: &Aliases<'a>) -> Result<Attribute<'a>> {
    // Most arrays are dimension numbers, which need no allocation.
    let mut trial = cursor.clone();
    if matches!(trial.rest().as_bytes().get(1), Some(b'0'..=b'9' | b']'))
        && let Ok(integers) = trial.list(SQUARE, Cursor::integer)
    {
        *cursor = trial;
        return Ok(Attribute::Integers(integers));
    }
    Ok(Attribute::Array(cursor.list::<_, Vec<_>>(SQUARE, |cursor| attribute(cursor, aliases))?.into()))
}

fn keyword_attribute<'a>(cursor: &mut Cursor<'a>) -> Result<Attribute<'a>> {
    Ok(match cursor.word() {
        "" => return Err(cursor.expected("an attribute")),
        "true" => Attribute::Bool(true),
        "false" => Attribute::Bool(false),
        "unit" => Attribute::Unit,
        "dense" => dense(cursor)?,
        "array" => dense_array(cursor)?,
        "dense_resource" => {
            cursor.skip_group()?;
            cursor.expect(":")?;
            parse_type(cursor)?;
            Attribute::elided(
                "`dense_resource` keeps them elsewhere. Print the module without `large_elements_limit`, or save it with `jax.export`",
            )
        }
        _ if cursor.at("<") || cursor.at("(") => {
            cursor.skip_group()?;
            Attribute::Opaque
        }
        word => Attribute::word(word),
    })
}

/// A number. Where it is `typed`, a type may follow it.
pub(super) fn number<'a>(cursor: &mut Cursor<'a>, typed: bool) -> Result<Attribute<'a>> {
    let start = cursor.clone();
    let text = cursor.number();
    let element = match (typed && cursor.eat(":")).then(|| element(cursor)).transpose()? {
        Some(Type::Element(element)) => element,
        _ if text.contains('.') => ElementType::F64,
        _ => ElementType::I64,
    };
    let number = literal::parse_scalar(&text, element).and_then(Attribute::number);
    number.ok_or_else(|| start.expected(&format!("a value of type {element}")))
}

/// What follows the word in `array<i64: 1, 2>`.
fn dense_array<'a>(cursor: &mut Cursor<'a>) -> Result<Attribute<'a>> {
    cursor.expect("<")?;
    let Type::Element(element) = element(cursor)? else { return Err(cursor.error("an array must hold numbers")) };
    let scalars: SmallVec<[Scalar; 6]> = match cursor.eat(">") {
        true => SmallVec::new(),
        false => cursor.list([":", ">"], |cursor| literal::scalar(cursor, element))?,
    };
    if element == ElementType::I64 {
        return Ok(Attribute::Integers(scalars.iter().map(|scalar| scalar.bits() as i64).collect()));
    }
    let bytes: Vec<u8> = scalars.iter().flat_map(|scalar| scalar.to_bytes().into_iter().take(element.size())).collect();
    let shape = Shape::new(element, &[scalars.len()])?;
    Ok(Attribute::Dense(shape.clone(), Arc::new(Tensor::from_bytes(shape, &bytes)?)))
}

fn dense<'a>(cursor: &mut Cursor<'a>) -> Result<Attribute<'a>> {
    // The values cannot be read before their type, which follows them.
    let mut values = cursor.clone();
    values.expect("<")?;
    let is_hex = values.at("\"");
    cursor.skip_group()?;
    cursor.expect(":")?;
    let shape = match parse_type(cursor)? {
        Type::Tensor(shape) => shape,
        Type::Unsupported(message) => return Ok(Attribute::Unsupported(message)),
        other => return Err(values.error(format!("a constant cannot have the type {other}"))),
    };
    let data = if is_hex {
        let start = values.clone();
        let digits = values.raw_string()?.strip_prefix("0x").ok_or_else(|| start.expected("hexadecimal digits"))?;
        literal::from_hex(digits, &shape).map_err(|error| start.error(error.message))?
    } else if values.at(">") && shape.is_empty() {
        Tensor::zeros(Shape::scalar(shape.element_type()))?
    } else if values.at("...") || values.at("{...}") {
        return Ok(Attribute::elided("print the module in full, or save it with `jax.export`"));
    } else {
        literal::elements(&mut values, &shape, SQUARE)?
    };
    values.expect(">")?;
    Ok(Attribute::Dense(shape, Arc::new(data)))
}

pub(super) fn fields<'a>(cursor: &mut Cursor<'a>, brackets: [&str; 2], aliases: &Aliases<'a>) -> Result<Fields<'a>> {
    cursor.list(brackets, |cursor| {
        let name = if cursor.at("\"") { cursor.raw_string()? } else { cursor.word() };
        if name.is_empty() {
            return Err(cursor.expected("the name of an attribute"));
        }
        Ok((name, if cursor.eat("=") { attribute(cursor, aliases)? } else { Attribute::Unit }))
    })
}

fn dialect_attribute<'a>(cursor: &mut Cursor<'a>, aliases: &Aliases<'a>) -> Result<Attribute<'a>> {
    cursor.expect("#")?;
    let name = cursor.word();
    if !cursor.at("<") {
        return aliases.expand(name).map_err(|fault| cursor.error(fault.message));
    }
    Ok(match name.strip_prefix("stablehlo").or(name.strip_prefix("mhlo")).unwrap_or(name) {
        "" | "chlo" | ".result_accuracy_mode" => enumerator(cursor)?,
        ".dot" | ".gather" | ".scatter" | ".channel_handle" | ".dot_algorithm" | ".result_accuracy" => {
            Attribute::Struct(fields(cursor, ANGLE, aliases)?)
        }
        ".conv" => {
            cursor.expect("<")?;
            let dimensions = convolution_dimensions(cursor, aliases)?;
            cursor.expect(">")?;
            dimensions
        }
        ".replica_group_mesh_axes" => mesh_groups(cursor, aliases)?,
        ".axis_ref" | ".mesh" | ".mesh_axis" | ".output_operand_alias" => {
            Attribute::Dictionary(fields(cursor, ANGLE, aliases)?.into())
        }
        "sdy.mesh" => mesh(cursor)?,
        "sdy.sharding" => sharding(cursor)?,
        "sdy.sharding_per_value" => {
            cursor.expect("<")?;
            let each = shardings(cursor)?;
            cursor.expect(">")?;
            each
        }
        "sdy" if cursor.rest()[1..].trim_start().starts_with("manual_axes") => {
            cursor.expect("<")?;
            cursor.word();
            let axes = manual_axes(cursor)?;
            cursor.expect(">")?;
            axes
        }
        _ => {
            cursor.skip_group()?;
            Attribute::Opaque
        }
    })
}

/// For the input, the kernel and the output: the letters of the two special dimensions, and the attributes to set.
pub(in crate::import) const CONVOLUTION_ROLES: [([u8; 2], [&str; 3]); 3] = [
    (*b"bf", ["input_batch_dimension", "input_feature_dimension", "input_spatial_dimensions"]),
    (*b"oi", ["kernel_output_feature_dimension", "kernel_input_feature_dimension", "kernel_spatial_dimensions"]),
    (*b"bf", ["output_batch_dimension", "output_feature_dimension", "output_spatial_dimensions"]),
];

/// The attributes that labels such as `b01f` stand for, or `None` if one is missing or repeated.
pub(in crate::import) fn convolution_roles<'a>(labels: [&[u8]; 3]) -> Option<Attribute<'a>> {
    let mut fields = Fields::new();
    for (labels, (letters, names)) in labels.into_iter().zip(CONVOLUTION_ROLES) {
        let position = |label| Some(labels.iter().position(|&other| other == label)? as i64);
        for (letter, name) in letters.into_iter().zip(names) {
            fields.push((name, Attribute::Integer(position(letter)?)));
        }
        let spatial = (b'0'..=b'9').take(labels.len() - 2).map(position).collect::<Option<Strides>>()?;
        fields.push((names[2], Attribute::Integers(spatial)));
    }
    Some(Attribute::Struct(fields))
}

pub(super) fn convolution_dimensions<'a>(cursor: &mut Cursor<'a>, aliases: &Aliases<'a>) -> Result<Attribute<'a>> {
    let start = cursor.clone();
    let mut labels = [const { Vec::new() }; 3];
    if cursor.eat_word("raw") {
        let mut fields = Fields::new();
        while fields.is_empty() || cursor.eat(",") && !cursor.at(">") {
            let name = cursor.word();
            cursor.expect("=")?;
            fields.push((name, if cursor.at("[") { array(cursor, aliases)? } else { number(cursor, false)? }));
        }
        return Ok(Attribute::Struct(fields));
    }
    for (labels, separator) in labels.iter_mut().zip(["", "x", "->"]) {
        cursor.expect(separator)?;
        *labels = cursor.list(SQUARE, |cursor| match cursor.word().as_bytes() {
            &[label] => Ok(label),
            _ => Err(cursor.expected("the label of a dimension")),
        })?;
    }
    convolution_roles(labels.each_ref().map(Vec::as_slice))
        .ok_or_else(|| start.error("the convolution's dimensions must each have one label"))
}

/// Such as `<["x"=2, "y"=4]>`.
pub(super) fn mesh<'a>(cursor: &mut Cursor<'a>) -> Result<Attribute<'a>> {
    let mut mesh = Mesh::default();
    cursor.list::<(), ()>(ANGLE, |cursor| {
        if cursor.eat_word("device_ids") {
            cursor.expect("=")?;
            mesh.device_ids = cursor.list(SQUARE, Cursor::integer)?;
        } else {
            mesh.axes = cursor.list(SQUARE, |cursor| {
                let name = cursor.raw_string()?;
                cursor.expect("=")?;
                Ok((name, cursor.integer()?))
            })?;
        }
        Ok(())
    })?;
    Ok(Attribute::Mesh(Rc::new(mesh)))
}

/// Such as `<@mesh, [{"x"}, {}]>`.
pub(super) fn sharding<'a>(cursor: &mut Cursor<'a>) -> Result<Attribute<'a>> {
    cursor.expect("<")?;
    let mesh = if cursor.eat_word("mesh") { mesh(cursor)? } else { symbol(cursor)? };
    cursor.expect(",")?;
    let dimensions = cursor.list(SQUARE, |cursor| {
        let axes: Vec<_> = cursor.list(CURLY, |cursor| (!cursor.eat("?")).then(|| axis(cursor)).transpose())?;
        // A priority, which only guides propagation.
        cursor.word();
        Ok(axes.into_iter().flatten().collect())
    })?;
    let mut sharding = Sharding { mesh, dimensions, unreduced: Vec::new(), reduction: BinaryOp::Add };
    while cursor.eat(",") {
        let is_unreduced = cursor.eat_word("unreduced");
        // Axes that are not named are replicated too. Naming them only guides propagation.
        if !is_unreduced && !cursor.eat_word("replicated") {
            return Err(cursor.expected("`replicated` or `unreduced` in a sharding"));
        }
        cursor.expect("=")?;
        if let Some(&(_, reduction)) = REDUCTIONS.iter().find(|(name, _)| cursor.eat_word(name)) {
            sharding.reduction = reduction;
        }
        let axes: Vec<_> = cursor.list(CURLY, axis)?;
        if is_unreduced {
            sharding.unreduced.extend(axes);
        }
    }
    cursor.expect(">")?;
    Ok(Attribute::Sharding(Rc::new(sharding)))
}

pub(super) fn shardings<'a>(cursor: &mut Cursor<'a>) -> Result<Attribute<'a>> {
    Ok(Attribute::Array(cursor.list::<_, Vec<_>>(SQUARE, sharding)?.into()))
}

pub(super) fn manual_axes<'a>(cursor: &mut Cursor<'a>) -> Result<Attribute<'a>> {
    Ok(Attribute::Array(cursor.list::<_, Vec<_>>(CURLY, |cursor| Ok(Attribute::word(cursor.raw_string()?)))?.into()))
}

fn axis<'a>(cursor: &mut Cursor<'a>) -> Result<MeshAxis<'a>> {
    let name = cursor.raw_string()?;
    Ok(MeshAxis { name, part: cursor.eat(":").then(|| axis_part(cursor)).transpose()? })
}

/// Such as `(2)4`.
pub(in crate::import) fn axis_part(cursor: &mut Cursor<'_>) -> Result<(i64, i64)> {
    cursor.expect("(")?;
    let before = cursor.integer()?;
    cursor.expect(")")?;
    Ok((before, cursor.integer()?))
}

fn mesh_groups<'a>(cursor: &mut Cursor<'a>, aliases: &Aliases<'a>) -> Result<Attribute<'a>> {
    let mut groups = MeshGroups { mesh: Attribute::Unit, axes: Vec::new() };
    cursor.list::<(), ()>(ANGLE, |cursor| {
        let is_mesh = cursor.eat_word("mesh");
        if !is_mesh {
            cursor.expect_word("axes")?;
        }
        cursor.expect("=")?;
        if is_mesh {
            groups.mesh = attribute(cursor, aliases)?;
            return Ok(());
        }
        groups.axes = cursor.list(SQUARE, |cursor| {
            if cursor.at("\"") {
                return axis(cursor);
            }
            for token in ["#stablehlo.axis_ref", "<", "name", "="] {
                cursor.expect(token)?;
            }
            let mut axis = MeshAxis { name: cursor.raw_string()?, part: None };
            if cursor.eat(",") {
                cursor.expect_word("sub_axis_info")?;
                cursor.expect("=")?;
                axis.part = Some(axis_part(cursor)?);
            }
            cursor.expect(">")?;
            Ok(axis)
        })?;
        Ok(())
    })?;
    Ok(Attribute::MeshGroups(Rc::new(groups)))
}

/// The type at the end of a constant whose values could not be read.
pub(super) fn type_of_constant(mut cursor: Cursor<'_>) -> Result<Type> {
    cursor.word();
    cursor.skip_group()?;
    cursor.expect(":")?;
    parse_type(&mut cursor)
}
