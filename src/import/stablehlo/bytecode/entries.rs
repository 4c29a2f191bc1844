//! The binary encodings of the attributes and types of the builtin, VHLO and Shardy dialects.
//!
//! Each starts with a code that its dialect defines. Entries are decoded when first used.

use std::borrow::Cow;
use std::rc::Rc;
use std::sync::Arc;

use super::reader::{ByteReader, damaged};
use super::{File, RawEntry, lookup};
use crate::import::Result;
use crate::import::stablehlo::text::attribute as text;
use crate::import::xla_common::cursor::{Cursor, lossy};
use crate::import::xla_common::location::{Location, LocationId, Locations};
use crate::import::xla_common::sharding::{Mesh, MeshAxis, MeshGroups, REDUCTIONS, Sharding};
use crate::import::xla_common::syntax::{Attribute, Type};
use crate::import::xla_common::{MAX_DEPTH, MAX_NODES, literal};
use crate::tensor::{ElementType, Scalar, Shape};

/// How large an entry would be if the entries that it refers to were written out. Sharing makes that exponential.
#[derive(Clone, Copy, Default)]
struct ExpandedSize {
    height: usize,
    nodes: usize,
}

/// The entries that have been decoded, by index.
type Cache<T> = Vec<Option<(T, ExpandedSize)>>;

pub(super) struct Entries<'a> {
    file: &'a File<'a>,
    attributes: Cache<Attribute<'a>>,
    types: Cache<Type>,
    /// The size of all that the entry being decoded has referred to so far.
    extent: ExpandedSize,
    depth: usize,
}

impl<'a> Entries<'a> {
    pub fn new(file: &'a File<'a>) -> Self {
        let (attributes, types) = (vec![None; file.attributes.len()], vec![None; file.types.len()]);
        Self { file, attributes, types, extent: ExpandedSize::default(), depth: 0 }
    }

    fn cached<T: Clone>(
        &mut self,
        index: usize,
        cache: fn(&mut Self) -> &mut Cache<T>,
        decode: fn(&mut Self, usize) -> Result<T>,
    ) -> Result<T> {
        let too_large = || damaged("an attribute or a type nests too deep, or is too large");
        let (value, extent) = match lookup(cache(self), index, "an attribute or a type")?.clone() {
            Some(known) => known,
            None if self.depth > MAX_DEPTH => return Err(too_large()),
            None => {
                let outer = std::mem::take(&mut self.extent);
                self.depth += 1;
                let value = decode(self, index)?;
                self.depth -= 1;
                let ExpandedSize { height, nodes } = std::mem::replace(&mut self.extent, outer);
                if height > MAX_DEPTH || nodes > MAX_NODES {
                    return Err(too_large());
                }
                cache(self)[index].insert((value, ExpandedSize { height: height + 1, nodes: nodes + 1 })).clone()
            }
        };
        self.extent = ExpandedSize {
            height: self.extent.height.max(extent.height),
            nodes: self.extent.nodes.saturating_add(extent.nodes),
        };
        Ok(value)
    }

    pub fn type_at(&mut self, index: usize) -> Result<Type> {
        self.cached(index, |entries| &mut entries.types, Self::decode_type)
    }

    pub fn type_(&mut self, reader: &mut ByteReader<'a>) -> Result<Type> {
        self.type_at(reader.index()?)
    }

    fn attribute_at(&mut self, index: usize) -> Result<Attribute<'a>> {
        self.cached(index, |entries| &mut entries.attributes, Self::decode_attribute)
    }

    pub fn attribute(&mut self, reader: &mut ByteReader<'a>) -> Result<Attribute<'a>> {
        self.attribute_at(reader.index()?)
    }

    pub fn optional_attribute(&mut self, reader: &mut ByteReader<'a>) -> Result<Attribute<'a>> {
        reader
            .flagged()
            .and_then(|(index, is_present)| if is_present { self.attribute_at(index) } else { Ok(Attribute::Unit) })
    }

    fn decode_type(&mut self, index: usize) -> Result<Type> {
        use ElementType::*;
        let entry = self.file.types[index];
        if !entry.is_binary {
            return text::parse_type(&mut as_text(entry)?).map_err(|fault| damaged(&fault.message));
        }
        let reader = &mut ByteReader(entry.bytes);
        Ok(Type::Element(match (entry.dialect, reader.index()?) {
            ("vhlo", 0) => Bool,
            ("vhlo", code @ 2..=5) => [BF16, F16, F32, F64][code - 2],
            ("builtin", code @ 3..=6) => [BF16, F16, F32, F64][code - 3],
            ("vhlo", 9) | ("builtin", 1) => I64,
            ("vhlo", code @ 10..=19) => [I4, I8, I16, I32, I64, U4, U8, U16, U32, U64][code - 10],
            ("vhlo", code @ 6..=7) => [F8E4M3FN, F8E5M2][code - 6],
            ("vhlo", code @ 27..=29) => [F8E4M3FNUZ, F8E5M2FNUZ, F8E4M3B11FNUZ][code - 27],
            ("vhlo", code @ 31..=32) => [I2, U2][code - 31],
            ("vhlo", code @ 35..=40) => [F8E4M3, F8E3M4, F4E2M1FN, F6E2M3FN, F6E3M2FN, F8E8M0FNU][code - 35],
            ("builtin", code @ 22..=27) => [F8E5M2, F8E4M3, F8E4M3FN, F8E5M2FNUZ, F8E4M3FNUZ, F8E4M3B11FNUZ][code - 22],
            ("builtin", code @ 28..=32) => [F8E3M4, F4E2M1FN, F6E2M3FN, F6E3M2FN, F8E8M0FNU][code - 28],
            // A width, and two bits of which the upper means unsigned.
            ("builtin", 0) => match reader.index().map(|both| (both >> 2, both & 2 != 0))? {
                (1, _) => Bool,
                (width @ (2 | 4 | 8 | 16 | 32 | 64), false) => [I2, I4, I8, I16, I32, I64][width.ilog2() as usize - 1],
                (width @ (2 | 4 | 8 | 16 | 32 | 64), true) => [U2, U4, U8, U16, U32, U64][width.ilog2() as usize - 1],
                (width, _) => return Ok(Type::unsupported_element(&format!("i{width}"))),
            },
            (dialect, code) => return self.compound_type(dialect, code, reader),
        }))
    }

    fn compound_type(&mut self, dialect: &str, code: usize, reader: &mut ByteReader<'a>) -> Result<Type> {
        Ok(match (dialect, code) {
            ("vhlo", 1) | ("builtin", 9) => Type::complex(&self.type_(reader)?),
            ("vhlo", 8) | ("builtin", 2) => Type::Function(Rc::new((
                reader.list(|reader| self.type_(reader))?,
                reader.list(|reader| self.type_(reader))?,
            ))),
            ("vhlo", 20) | ("builtin", 13) => {
                let dims: Vec<_> = reader.list(|reader| Ok(usize::try_from(reader.signed()?).ok()))?;
                Type::tensor(&self.type_(reader)?, &dims)
            }
            // An encoding gives the bounds of dynamic dimensions.
            ("vhlo", 21 | 25) | ("builtin", 14 | 18) => Type::dynamic(),
            // Shardy's ops keep StableHLO's own types.
            ("vhlo", 22) | ("stablehlo", 0) => Type::Token,
            // The last is a future, which stands for the values that it will have.
            ("vhlo", 23) | ("builtin", 15) | ("vhlo", 42) => Type::Tuple(reader.list(|reader| self.type_(reader))?),
            ("vhlo", 24 | 30) | ("quant", _) => Type::quantised(),
            _ => Type::unsupported_element(&format!("{dialect} type {code}")),
        })
    }

    fn decode_attribute(&mut self, index: usize) -> Result<Attribute<'a>> {
        let entry = self.file.attributes[index];
        if !entry.is_binary {
            return Ok(text::attribute(&mut as_text(entry)?, &text::Aliases::default()).unwrap_or(Attribute::Opaque));
        }
        let reader = &mut ByteReader(entry.bytes);
        Ok(match (entry.dialect, reader.index()?) {
            ("vhlo", 1) | ("builtin", 0) | ("sdy", 0 | 5 | 7 | 16) => {
                Attribute::Array(reader.list(|reader| self.attribute(reader))?)
            }
            ("vhlo", 6) | ("builtin", 1) => {
                Attribute::Dictionary(reader.list(|reader| Ok((self.name(reader)?, self.attribute(reader)?)))?)
            }
            ("vhlo", 14) | ("builtin", 2 | 3) => {
                Attribute::String(Cow::Borrowed(lookup(&self.file.strings, reader.index()?, "a string")?))
            }
            ("builtin", 4) => self.attribute(reader)?,
            ("builtin", 7) => Attribute::Unit,
            ("vhlo", 17) | ("builtin", 6) => self.type_attribute(reader.index()?)?,
            ("vhlo", 2) => Attribute::Bool(reader.unsigned()? != 0),
            ("vhlo", 8 | 9) | ("builtin", 8 | 9) => self.number(reader)?,
            ("vhlo", 15) | ("builtin", 18) => match self.type_(reader)? {
                Type::Tensor(shape) => dense(shape, reader)?,
                Type::Unsupported(message) => Attribute::Unsupported(message),
                _ => return Err(damaged("a constant is not a tensor")),
            },
            ("builtin", 17) => match self.type_(reader)? {
                Type::Element(element) => dense(Shape::new(element, &[reader.count()?])?, reader)?,
                _ => Attribute::Opaque,
            },
            ("builtin", 16) => {
                Attribute::elided("`dense_resource` keeps them elsewhere. Save the program with `jax.export`")
            }
            ("vhlo", 3) => enumerator(reader, &["EQ", "NE", "GE", "GT", "LE", "LT"])?,
            ("vhlo", 4) => enumerator(reader, &["NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"])?,
            ("vhlo", 7) => enumerator(reader, &["FFT", "IFFT", "RFFT", "IRFFT"])?,
            ("vhlo", 12) => enumerator(reader, &["DEFAULT", "THREE_FRY", "PHILOX"])?,
            ("vhlo", 13) => enumerator(reader, &["INVALID", "UNIFORM", "NORMAL"])?,
            ("vhlo", 16) => enumerator(reader, &["INVALID", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"])?,
            ("vhlo", 11) => enumerator(reader, &["DEFAULT", "HIGH", "HIGHEST"])?,
            ("vhlo", 19) => enumerator(reader, &["DEFAULT", "HIGHEST", "TOLERANCE"])?,
            ("vhlo", 10) => {
                Attribute::alias(reader.list(ByteReader::signed)?, reader.signed()?, reader.list(ByteReader::signed)?)
            }
            ("vhlo", 20) => Attribute::Struct(vec![
                ("atol", Attribute::Float(f64::from_bits(reader.signed()? as u64))),
                ("rtol", Attribute::Float(f64::from_bits(reader.signed()? as u64))),
                ("ulps", Attribute::Integer(reader.signed()?)),
                ("mode", self.attribute(reader)?),
            ]),
            (dialect, code) => self.mesh_attribute(dialect, code, reader)?,
        })
    }

    /// Two of VHLO's types serve only a product's algorithm: `none`, for a field that is not set, and `tf32`.
    fn type_attribute(&mut self, index: usize) -> Result<Attribute<'a>> {
        let entry = *lookup(&self.file.types, index, "a type")?;
        Ok(match (entry.dialect, entry.is_binary, ByteReader(entry.bytes).index()) {
            ("vhlo", true, Ok(33)) => Attribute::Unit,
            ("vhlo", true, Ok(34)) => Attribute::word("tf32"),
            _ => Attribute::Type(self.type_at(index)?),
        })
    }

    /// The parts of meshes and shardings are read as arrays of a name and numbers, and the wholes are built from those.
    fn mesh_attribute(&mut self, dialect: &str, code: usize, reader: &mut ByteReader<'a>) -> Result<Attribute<'a>> {
        let pair = |first, second| Attribute::Array(Rc::new([first, second]));
        Ok(match (dialect, code) {
            ("sdy", 1) => {
                pair(Attribute::word(self.file.string(reader.index()?)?), Attribute::Integer(reader.signed()?))
            }
            ("sdy", 2) => {
                let axes = reader.list(|reader| {
                    let (name, size) = named(&self.attribute(reader)?)?;
                    Ok((name, size.integer().unwrap_or(0)))
                })?;
                Attribute::Mesh(Rc::new(Mesh { axes, device_ids: reader.list(ByteReader::signed)? }))
            }
            ("sdy", 3) | ("vhlo", 21) => {
                pair(Attribute::Integer(reader.signed()?), Attribute::Integer(reader.signed()?))
            }
            ("sdy", 4) => pair(Attribute::word(self.file.string(reader.index()?)?), self.optional_attribute(reader)?),
            ("vhlo", 22) => pair(self.attribute(reader)?, self.optional_attribute(reader)?),
            // Each version of a sharding adds a field: the unreduced axes, and then a reduction other than a sum.
            ("sdy", 6 | 15 | 17) => {
                let (mesh, dimensions) = (self.attribute(reader)?, reader.list(|reader| self.axes(reader))?);
                let _replicated: Vec<_> = reader.list(|reader| self.attribute(reader))?;
                let unreduced =
                    if code == 6 { Vec::new() } else { reader.list(|reader| axis(&self.attribute(reader)?))? };
                let reduction = if code == 17 { reader.index()? } else { 0 };
                let &(_, reduction) = lookup(&REDUCTIONS, reduction, "a reduction")?;
                Attribute::Sharding(Rc::new(Sharding { mesh, dimensions, unreduced, reduction }))
            }
            ("vhlo", 23) => {
                Attribute::MeshGroups(Rc::new(MeshGroups { mesh: self.attribute(reader)?, axes: self.axes(reader)? }))
            }
            _ => Attribute::Opaque,
        })
    }

    fn axes(&mut self, reader: &mut ByteReader<'a>) -> Result<Vec<MeshAxis<'a>>> {
        self.attribute(reader)?.items().iter().map(axis).collect()
    }

    fn name(&mut self, reader: &mut ByteReader<'a>) -> Result<&'a str> {
        name(&self.attribute(reader)?)
    }

    fn number(&mut self, reader: &mut ByteReader<'a>) -> Result<Attribute<'a>> {
        let Type::Element(element) = self.type_(reader)? else { return Ok(Attribute::Opaque) };
        let bits = if element.size() == 1 { reader.byte()?.into() } else { reader.signed()? as u128 };
        Ok(Attribute::number(Scalar::from_bits(element, bits)).unwrap_or(Attribute::Opaque))
    }

    /// A location for each attribute, so that an attribute's index is its location's id.
    pub fn locations(&mut self) -> Result<Locations<'a>> {
        let mut locations = Locations::default();
        for entry in &self.file.attributes {
            let is_builtin = entry.dialect == "builtin" && entry.is_binary;
            locations.add(if is_builtin { self.location(&mut ByteReader(entry.bytes))? } else { Location::Unknown });
        }
        Ok(locations)
    }

    fn location(&mut self, reader: &mut ByteReader<'a>) -> Result<Location<'a>> {
        let id = |reader: &mut ByteReader<'_>| Ok(reader.index()? as LocationId);
        let mut text = |reader: &mut ByteReader<'a>| match self.attribute(reader)? {
            Attribute::String(bytes) => Ok(lossy(bytes)),
            _ => Err(damaged("a location's name is not a string")),
        };
        Ok(match reader.index()? {
            10 => Location::Several(vec![id(reader)?, id(reader)?]),
            11 => Location::File { file: text(reader)?, line: reader.unsigned()?, column: reader.unsigned()? },
            12 | 13 => Location::Several(reader.list(id)?),
            14 => Location::Named(text(reader)?, Some(id(reader)?)),
            22 => {
                let (file, range) = (text(reader)?, reader.list::<_, Vec<_>>(ByteReader::unsigned)?);
                let [line, column] = [0, 1].map(|position| range.get(position).copied().unwrap_or(0));
                Location::File { file, line, column }
            }
            _ => Location::Unknown,
        })
    }
}

fn as_text(entry: RawEntry<'_>) -> Result<Cursor<'_>> {
    str::from_utf8(ByteReader(entry.bytes).terminated()?).map(Cursor::new).map_err(|_| damaged("an entry is not text"))
}

fn name<'a>(attribute: &Attribute<'a>) -> Result<&'a str> {
    let text = if let Attribute::String(Cow::Borrowed(bytes)) = attribute { str::from_utf8(bytes).ok() } else { None };
    text.ok_or_else(|| damaged("a name is not text"))
}

fn named<'a>(pair: &Attribute<'a>) -> Result<(&'a str, Attribute<'a>)> {
    let [first, second] = pair.items() else { return Err(damaged("an axis of a mesh has no name")) };
    Ok((name(first)?, second.clone()))
}

fn axis<'a>(pair: &Attribute<'a>) -> Result<MeshAxis<'a>> {
    let (name, part) = named(pair)?;
    Ok(MeshAxis { name, part: part.integers().and_then(|numbers| Some((*numbers.first()?, *numbers.get(1)?))) })
}

fn dense<'a>(shape: Shape, reader: &mut ByteReader<'_>) -> Result<Attribute<'a>> {
    let data = literal::from_raw(reader.blob()?, &shape).map_err(|fault| damaged(&fault.message))?;
    Ok(Attribute::Dense(shape, Arc::new(data)))
}

fn enumerator<'a>(reader: &mut ByteReader<'_>, names: &[&'a str]) -> Result<Attribute<'a>> {
    Ok(Attribute::word(lookup(names, reader.index()?, "an enumerator")?))
}
