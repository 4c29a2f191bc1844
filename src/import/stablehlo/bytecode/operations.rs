//! The operations, regions and values of a file.

use std::ops::Range;
use std::rc::Rc;

use super::entries::Entries;
use super::reader::{ByteReader, damaged};
use super::{File, lookup, properties, since};
use crate::import::Result;
use crate::import::xla_common::location::LocationId;
use crate::import::xla_common::syntax::{Attribute, Operation, Region, SyntaxTree, Type, ValueId};
use crate::import::xla_common::{MAX_DEPTH, too_deep};
use crate::ir::ensure;

/// The bits that say which parts an operation has.
mod has {
    pub const ATTRIBUTES: u8 = 0x01;
    pub const RESULTS: u8 = 0x02;
    pub const OPERANDS: u8 = 0x04;
    pub const SUCCESSORS: u8 = 0x08;
    pub const REGIONS: u8 = 0x10;
    pub const USE_ORDERS: u8 = 0x20;
    pub const PROPERTIES: u8 = 0x40;
}

pub(super) fn read<'a>(file: &'a File<'a>) -> Result<SyntaxTree<'a>> {
    let mut entries = Entries::new(file);
    let program = SyntaxTree { locations: entries.locations()?, ..SyntaxTree::default() };
    let kinds = file.operation_names.iter().map(|name| (Operation::named(name), properties::names(name))).collect();
    let mut parser =
        BytecodeParser { file, entries, kinds, program, slots: Vec::new(), scope: 0, free: 0..0, depth: 0 };
    let operations = parser.block(&mut file.operations.clone())?.operations;
    Ok(SyntaxTree { operations, ..parser.program })
}

struct BytecodeParser<'a> {
    file: &'a File<'a>,
    entries: Entries<'a>,
    /// For each name: an empty operation, and the names of its properties.
    kinds: Vec<(Operation<'a>, &'static str)>,
    program: SyntaxTree<'a>,
    /// Each open region reserves a slot for each of its values. Operands are positions here, counted from `scope`.
    slots: Vec<Option<ValueId>>,
    /// Where the slots of the innermost isolated region start.
    scope: usize,
    /// The slots that the innermost region has yet to fill.
    free: Range<usize>,
    depth: usize,
}

impl<'a> BytecodeParser<'a> {
    fn define(&mut self, type_: Type) -> Result<ValueId> {
        let slot = self.free.next().ok_or_else(|| damaged("a region has more values than it says"))?;
        let value = self.program.new_values([type_]).start;
        self.slots[slot] = Some(value);
        Ok(value)
    }

    fn regions(&mut self, reader: &mut ByteReader<'a>) -> Result<Vec<Rc<Region<'a>>>> {
        ensure!(self.depth <= MAX_DEPTH, "{}", too_deep("regions nest"));
        let (count, is_isolated) = reader.flagged()?;
        let mut section =
            (is_isolated && self.file.version >= since::REGION_SECTIONS).then(|| reader.section()).transpose()?;
        let reader = section.as_mut().map_or(reader, |(_, contents)| contents);
        let outer = (self.scope, self.free.clone(), self.depth);
        if is_isolated {
            self.scope = self.slots.len();
        }
        self.depth += 1;
        let mut regions = Vec::new();
        for _ in 0..count {
            match reader.index()? {
                0 => regions.push(Rc::default()),
                1 => {
                    let first = self.slots.len();
                    self.free = first..first + reader.count()?;
                    self.slots.resize(self.free.end, None);
                    regions.push(Rc::new(self.block(reader)?));
                    if !self.free.is_empty() {
                        return Err(damaged("a region has fewer values than it says"));
                    }
                    self.slots.truncate(first);
                }
                _ => return Err(damaged("a region has several blocks")),
            }
        }
        (self.scope, self.free, self.depth) = outer;
        Ok(regions)
    }

    fn block(&mut self, reader: &mut ByteReader<'a>) -> Result<Region<'a>> {
        let ((count, has_parameters), mut region) = (reader.flagged()?, Region::default());
        if has_parameters {
            region.parameters = reader.list(|reader| self.parameter(reader))?;
            if self.file.version >= since::USE_ORDERS && reader.byte()? != 0 {
                skip_use_orders(reader, region.parameters.len())?;
            }
        }
        for _ in 0..count {
            let (mut operation, parts) = self.operation(reader)?;
            if parts & has::REGIONS != 0 {
                operation.regions = self.regions(reader)?;
            }
            region.operations.push(operation);
        }
        Ok(region)
    }

    fn parameter(&mut self, reader: &mut ByteReader<'a>) -> Result<(ValueId, Option<LocationId>)> {
        let is_flagged = self.file.version >= since::OPTIONAL_LOCATIONS;
        let (type_, has_location) = if is_flagged { reader.flagged()? } else { (reader.index()?, true) };
        let (type_, location) = (self.entries.type_at(type_)?, has_location.then(|| reader.index()).transpose()?);
        Ok((self.define(type_)?, location.map(|location| location as LocationId)))
    }

    /// Reads an operation up to its regions, and returns the bits that say which parts it has.
    fn operation(&mut self, reader: &mut ByteReader<'a>) -> Result<(Operation<'a>, u8)> {
        let &(Operation { name, kind, .. }, properties) = lookup(&self.kinds, reader.index()?, "an op")?;
        let (parts, location) = (reader.byte()?, Some(reader.index()? as LocationId));
        let mut operation = Operation { name, kind, location, ..Operation::default() };
        if parts & has::ATTRIBUTES != 0 {
            let Attribute::Dictionary(fields) = self.entries.attribute(reader)? else {
                return Err(damaged("an op's attributes are not a dictionary"));
            };
            for (name, value) in fields.iter() {
                operation.set(name, value.clone());
            }
        }
        if parts & has::PROPERTIES != 0 {
            let mut values = ByteReader(lookup(&self.file.properties, reader.index()?, "a property")?);
            for name in properties.split_ascii_whitespace() {
                match name.strip_prefix('?') {
                    Some(name) => operation.set(name, self.entries.optional_attribute(&mut values)?),
                    None => operation.set(name, self.entries.attribute(&mut values)?),
                }
            }
            // A newer version of the op may have more, whose names the file does not hold.
            if !values.is_empty() {
                operation.set("(an unknown property)", Attribute::Opaque);
            }
        }
        let first = self.program.types.len() as ValueId;
        if parts & has::RESULTS != 0 {
            for _ in 0..reader.count()? {
                let type_ = self.entries.type_(reader)?;
                self.define(type_)?;
            }
        }
        operation.results = first..self.program.types.len() as ValueId;
        if parts & has::OPERANDS != 0 {
            operation.operands = reader.list(|reader| {
                let value = self.slots[self.scope..].get(reader.index()?).copied().flatten();
                value.filter(|&value| value < first).ok_or_else(|| damaged("an operand is not defined"))
            })?;
        }
        if parts & has::SUCCESSORS != 0 {
            return Err(damaged("an op branches to another block"));
        }
        if parts & has::USE_ORDERS != 0 {
            skip_use_orders(reader, operation.results.len())?;
        }
        Ok((operation, parts))
    }
}

/// The order of each value's uses makes no difference to the results.
fn skip_use_orders(reader: &mut ByteReader<'_>, values: usize) -> Result<()> {
    for _ in 0..if values > 1 { reader.count()? } else { 1 } {
        if values > 1 {
            reader.unsigned()?;
        }
        let (uses, _) = reader.flagged()?;
        for _ in 0..uses {
            reader.unsigned()?;
        }
    }
    Ok(())
}
